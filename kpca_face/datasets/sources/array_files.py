"""Readers for NumPy, MATLAB and HDF5 files. Each returns the arrays by name, without interpreting them."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from kpca_face.datasets.inference.array_layouts import NamedArrays
from kpca_face.datasets.sources.pixel_tables import read_pixel_table
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array
from kpca_face.utils.libraries import IMPORT_LOCK, require_library
from kpca_face.utils.progress import print_notice

FILE_SIGNATURES = (b"MATLAB", b"PK", b"\x93NUMPY", b"\x89HDF")
# SciPy's major version numbers for MATLAB v4 and v7.3 files.
MATLAB_4_VERSION = 0
MATLAB_HDF5_VERSION = 2
MATLAB_OBJECT_ATTRIBUTE = "MATLAB_object_decode"  # It marks an object or a function handle in a v7.3 file.


def load_arrays(path: Path) -> NamedArrays:
    """Return the arrays in the file at `path`, by name. Its suffix selects the reader.

    A MATLAB cell array becomes a list, and a struct field is named `struct.field`. An array of pickled objects is not
    loaded, and has the value None. A MATLAB string, table or function handle is omitted, with a notice. A text file is
    read as a table of pixels.

    Raises
    ------
    UserError
        If the file is damaged, too large, or not in the format of its suffix.
    """
    try:
        return ARRAY_READERS[path.suffix.lower()](path)
    except UserError, MemoryError, PermissionError:
        raise
    except Exception as error:  # The four libraries share no base exception.
        reason = str(error)
    with path.open("rb") as stream:
        prefix = stream.read(max(map(len, FILE_SIGNATURES)))
    if prefix.startswith(FILE_SIGNATURES):
        raise UserError(f"{path} is damaged ({reason}). Get another copy.")
    raise UserError(f"{path} is not in the {path.suffix} format. Save it with numpy.savez, or with MATLAB's save -v7.")


def _check_unpacked_size(path: Path, byte_count: int) -> None:
    """Raise `UserError` if `byte_count` exceeds the limit for one file's arrays."""
    limits.enforce_limit(f"{path}: bytes unpacked", byte_count, limits.MAX_UNPACKED_BYTES, "Use fewer images.")


def _read_npy(path: Path) -> NamedArrays:
    """Return the one array of a .npy file, under the file's stem."""
    _check_unpacked_size(path, path.stat().st_size)
    with path.open("rb") as stream:
        return {path.stem: _read_unpickled_array(stream)}


def _read_npz(path: Path) -> NamedArrays:
    """Return the arrays of a .npz archive."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        _check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as stream:
                arrays[name.removesuffix(".npy")] = _read_unpickled_array(stream)
    return arrays


def _read_unpickled_array(stream: IO[bytes]) -> Array | None:
    """Return the .npy array in `stream`, or None if it holds pickled objects, which could run code."""
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
    return None


def _read_mat(path: Path) -> NamedArrays:
    """Return the variables of a MATLAB file of any version."""
    with IMPORT_LOCK:
        from scipy.io import loadmat, matlab

        from kpca_face.datasets.sources import matlab_files

    major_version, _ = matlab.matfile_version(path)
    if major_version == MATLAB_HDF5_VERSION:
        return _read_hdf5(path)
    byte_count = path.stat().st_size if major_version == MATLAB_4_VERSION else matlab_files.count_unpacked_bytes(path)
    _check_unpacked_size(path, byte_count)
    variables = {name: value for name, value in loadmat(path, spmatrix=False).items() if not name.startswith("__")}
    _check_unpacked_size(path, byte_count + sum(map(matlab_files.count_dense_bytes, variables.values())))
    arrays, object_names = matlab_files.convert_variables(variables)
    _report_ignored_objects(path, object_names)
    return arrays


def _report_ignored_objects(path: Path, names: list[str]) -> None:
    """Print a notice about the MATLAB objects `names`, if there are any, since they may hold the labels."""
    if names:
        print_notice(
            f"{path}: ignored {format_truncated_list(names)}, since only MATLAB can read a string, table or function "
            "handle. To use such data, convert it with cellstr or table2array."
        )


def _read_hdf5(path: Path) -> NamedArrays:
    """Return the datasets of an HDF5 or MATLAB v7.3 file, without MATLAB's internal "#refs#" group."""
    with require_library("h5py", f"the HDF5 file {path}"):
        import h5py

    def read_dataset(item: Any) -> Any:
        """Return the value of `item`, or None if it is a group or refers to other files."""
        if not isinstance(item, h5py.Dataset) or item.is_virtual or item.external:
            return None
        matlab_class = item.attrs.get("MATLAB_class")
        array = np.asarray(item[()])
        if not matlab_class:
            return array.astype(bytes) if array.dtype == object else array
        array = array.T  # MATLAB stores its axes in reverse order.
        if matlab_class == b"char":
            return np.array(["".join(map(chr, row)) for row in array])
        if array.dtype == object:
            return [read_dataset(file[reference]) for reference in array.ravel()]
        return array

    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
        _check_unpacked_size(path, sum(dataset.nbytes for dataset in datasets.values()))
        variable_names = [name for name in names if not name.startswith("#")]
        object_names = [name for name in variable_names if MATLAB_OBJECT_ATTRIBUTE in file[name].attrs]
        _report_ignored_objects(path, object_names)
        omitted_prefixes = ("#", *(f"{name}/" for name in object_names))
        return {
            name: read_dataset(dataset)
            for name, dataset in datasets.items()
            if not f"{name}/".startswith(omitted_prefixes)
        }


ARRAY_READERS: dict[str, Callable[[Path], NamedArrays]] = {
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".mat": _read_mat,
    ".h5": _read_hdf5,
    ".hdf5": _read_hdf5,
    ".csv": read_pixel_table,
    ".tsv": read_pixel_table,
    ".txt": read_pixel_table,
}
