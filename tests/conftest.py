"""Fixtures and settings that every test module shares."""

import ctypes
import os
import shutil
import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from helpers import IS_WINDOWS, write_image_directory
from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.plugins.loading import load_plugins

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def copy_file_with_metadata(source, destination, _flags):
    """Substitute for the Windows function CopyFile2, which `shutil.copy2` and `Path.copy` call."""
    shutil.copyfile(source, destination)
    shutil.copystat(source, destination)


# Wine 8 lacks CopyFile2, and aborts a process that calls it.
if IS_WINDOWS and not hasattr(ctypes.WinDLL("kernel32"), "CopyFile2"):
    import _winapi

    _winapi.CopyFile2 = copy_file_with_metadata


def read_path_variable(variable):
    """Return the absolute path in the environment variable `variable`, or None if it is unset or empty."""
    value = os.environ.get(variable)
    if not value:
        return None
    return Path(value).resolve()


def require_directory(monkeypatch, variable, directory, description):
    """Set the environment variable `variable` to `directory` and return it. Skip the test if `directory` is None."""
    if directory is None:
        pytest.skip(f"{variable} is not set. Set it to a directory that contains {description}.")
    monkeypatch.setenv(variable, str(directory))
    return directory


# These are read at import time, because `isolate_environment` unsets the variables for each test.
DATA_DIRECTORY = read_path_variable("KPCA_FACE_DATA")
NETWORK_DIRECTORY = read_path_variable("KPCA_FACE_MODELS")

# The import name of each optional library, by distribution name.
OPTIONAL_LIBRARIES = {"h5py": "h5py", "onnxruntime": "onnxruntime", "scikit-image": "skimage"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test that fails only because an optional library is not installed for this Python version."""
    try:
        return (yield)
    except Exception as error:
        for library, module_name in OPTIONAL_LIBRARIES.items():
            if find_spec(module_name) is None and f"requires {library}, which is not installed" in str(error):
                pytest.skip(f"{library} is not installed")
        raise


@pytest.fixture(scope="session")
def closed_port():
    """A loopback port that this process binds without listening, so that connections are refused immediately."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        _, port = bound_socket.getsockname()
        yield port


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch, closed_port):
    """Give each test a separate working directory, cache and plug-in registry, and send downloads to `closed_port`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KPCA_FACE_DATA", raising=False)
    monkeypatch.delenv("KPCA_FACE_MODELS", raising=False)
    monkeypatch.delenv("KPCA_FACE_MEMORY_GB", raising=False)
    monkeypatch.setenv("KPCA_FACE_CACHE", str(tmp_path / "features"))
    monkeypatch.setenv("KPCA_FACE_MIRROR", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
    with load_plugins([]):  # Plug-ins that the test registers are unregistered on exit.
        yield


@pytest.fixture
def data(isolate_environment, monkeypatch):
    """The directory of real datasets. The test is skipped unless KPCA_FACE_DATA is set."""
    return require_directory(monkeypatch, "KPCA_FACE_DATA", DATA_DIRECTORY, "the real face datasets")


@pytest.fixture
def networks(isolate_environment, monkeypatch):
    """The directory of ONNX networks. The test is skipped without KPCA_FACE_MODELS or onnxruntime."""
    pytest.importorskip("onnxruntime")
    return require_directory(monkeypatch, "KPCA_FACE_MODELS", NETWORK_DIRECTORY, "the detection and embedding networks")


@pytest.fixture
def cases(data):
    """The directory of real sample files, beside `data`. The test is skipped if it does not exist."""
    cases_directory = data.parent / "cases"
    if not cases_directory.is_dir():
        pytest.skip("there is no cases/ directory beside KPCA_FACE_DATA")
    return cases_directory


@pytest.fixture
def symlinks(tmp_path_factory):
    """Skip the test unless this process can create symbolic links."""
    link = tmp_path_factory.mktemp("symlinks") / "link"
    with suppress(OSError):
        link.symlink_to("target")
    if not link.is_symlink():  # Wine reports success without creating the link.
        pytest.skip("symbolic links cannot be created: Windows requires Developer Mode, and Wine lacks them")


@pytest.fixture
def no_figures(monkeypatch):
    """Disable the report's figures, which take seconds to plot."""
    monkeypatch.setattr("kpca_face.report.page._plot_figures", lambda *_: {})


@pytest.fixture(scope="session")
def faces():
    """Six synthetic images of each of six people. They are not square, so that a transposition fails the test."""
    return generate_faces(person_count=6, images_per_person=6, size=(20, 24), seed=1)


@pytest.fixture
def face_directory(faces, tmp_path):
    """A directory that contains `faces` as PNG files, with one subdirectory per person."""
    return write_image_directory(faces, tmp_path / "faces")


@pytest.fixture
def browser():
    """A headless Chromium. The test is skipped unless chromium and pdftotext are on PATH."""
    chromium_path = shutil.which("chromium")
    if not chromium_path or not shutil.which("pdftotext"):
        pytest.skip("chromium or pdftotext is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path, args=["--disable-quic"])
