"""MATLAB files that hold objects beside their arrays, and the size limit on their variables."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
from scipy.sparse import csc_array

import kpca_face
from kpca_face.datasets.sources.array_files import load_arrays
from kpca_face.errors import UserError
from kpca_face.utils import limits

SCIPY_SAMPLES = Path(scipy.io.matlab.__file__).parent / "tests/data"  # MATLAB itself wrote these files.
HEADER_BYTES = 128


@pytest.mark.parametrize("filename", ["testmatlabstring_7_WIN64.mat", "testfunc_7.4_GLNX86.mat", "parabola.mat"])
def test_faces_are_read_beside_matlab_object(faces, filename, capsys):
    """The faces are appended to a file with strings or a function handle, which a notice reports."""
    scipy.io.savemat("faces.mat", {"images": faces.images, "labels": faces.labels}, do_compression=True)
    variables = Path("faces.mat").read_bytes()[HEADER_BYTES:]
    Path("faces.mat").write_bytes((SCIPY_SAMPLES / filename).read_bytes() + variables)
    assert list(load_arrays(Path("faces.mat"))) == ["images", "labels"]
    assert "only MATLAB can read" in capsys.readouterr().err
    np.testing.assert_array_equal(kpca_face.load_faces("faces.mat").images, faces.images)


def test_every_valid_scipy_sample_is_read():
    """They cover MATLAB 4 to 7.4 in both byte orders. Each variable is returned, unless it is an object."""
    paths = sorted(SCIPY_SAMPLES.glob("test*.mat"))
    empty_files = [path.name for path in paths if not load_arrays(path)]
    assert len(paths) > 80
    assert empty_files == ["testfunc_7.4_GLNX86.mat", "testmatlabstring_7_WIN64.mat"]


def test_object_in_hdf5_file_is_omitted():
    """A v7.3 file stores a string as six integers, which could be mistaken for labels."""
    h5py = pytest.importorskip("h5py")
    with h5py.File("faces.h5", "w") as file:
        file["names"] = np.arange(6, dtype=np.uint32)
        file["names"].attrs["MATLAB_object_decode"] = 3
        file["handle/file"] = np.arange(6)
        file["handle"].attrs["MATLAB_object_decode"] = 1
        file["names_2"] = np.arange(6)
    assert list(load_arrays(Path("faces.h5"))) == ["names_2"]


@pytest.mark.parametrize("options", [{"do_compression": True}, {"do_compression": False}])
@pytest.mark.parametrize("value", [np.zeros((100, 200)), {"field": np.zeros((100, 200))}])
def test_oversized_variable_is_refused_before_loading(monkeypatch, options, value):
    """160,000 bytes exceed the limit, also as the field of a struct that follows another variable."""
    scipy.io.savemat("large.mat", {"first": 1, "second": value}, **options)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 150_000)
    monkeypatch.delattr("scipy.io.matlab._mio.mat_reader_factory")
    with pytest.raises(UserError, match=r"bytes unpacked: 160,\d+ is past the limit"):
        load_arrays(Path("large.mat"))


def test_sparse_matrix_is_refused_by_its_dense_size():
    """An empty matrix in a struct would take 80 GB as an array."""
    scipy.io.savemat("sparse.mat", {"data": {"images": csc_array((10**7, 1000))}})
    with pytest.raises(UserError, match="bytes unpacked: 80,000,"):
        load_arrays(Path("sparse.mat"))
