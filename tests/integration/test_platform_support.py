"""The environment markers of the dependencies, and the commands that work without the marked libraries."""

import os
import tomllib
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from helpers import PROJECT_ROOT, assert_cli_fails, run_cli_subprocess
from kpca_face.errors import KernelError
from kpca_face.utils import files, libraries

PLATFORMS = [("linux", "x86_64"), ("win32", "AMD64"), ("win32", "ARM64"), ("darwin", "arm64"), ("darwin", "x86_64")]


def list_omitted_libraries(python_version, system, machine):
    """Return the names of the dependencies whose markers exclude this environment."""
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    environment = {"python_version": python_version, "sys_platform": system, "platform_machine": machine}
    omitted_libraries = set()
    for requirement in map(Requirement, project["dependencies"]):
        if requirement.marker and not requirement.marker.evaluate(environment):
            omitted_libraries.add(requirement.name)
    return omitted_libraries


@pytest.mark.parametrize(("system", "machine"), PLATFORMS)
def test_markers_omit_only_libraries_without_wheels(system, machine):
    """The expected sets are those of docs/platforms.md."""
    expected_libraries = {"onnxruntime"} if (system, machine) == ("darwin", "x86_64") else set()
    assert list_omitted_libraries("3.14", system, machine) == expected_libraries
    assert list_omitted_libraries("3.15", system, machine) == {"h5py", "onnxruntime", "scikit-image"}


@pytest.mark.parametrize(("system", "machine"), PLATFORMS)
@pytest.mark.parametrize("library", ["h5py", "onnxruntime", "scikit-image"])
def test_error_suggests_python_version_only_if_it_has_library(library, system, machine, monkeypatch):
    """On an Intel Mac, Python 3.14 does not provide onnxruntime."""
    is_available = library not in list_omitted_libraries("3.14", system, machine)
    monkeypatch.setattr(libraries, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr("platform.machine", lambda: machine)
    expected_remedy = "Use Python 3.14" if is_available else "no build for Intel Macs"
    with pytest.raises(KernelError, match=expected_remedy), libraries.require_library(library, "this test"):
        raise ModuleNotFoundError(library)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "table1", "--set", "split.train=3", "--set", "split.repeats=2", "--set", "timing=1"],
        ["sweep", "table3", "--set", "split.repeats=2", "--no-report"],
        ["train", "best", "--model", "model.npz"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_command_succeeds_without_marked_libraries(face_directory, arguments):
    """The paper's experiments, their report and `best` import none of the libraries."""
    Path("shadow").mkdir()
    for module_name in "h5py", "onnxruntime", "skimage":
        Path(f"shadow/{module_name}.py").write_text("raise ModuleNotFoundError", encoding="utf-8")
    search_path = os.pathsep.join(["shadow", os.environ.get("PYTHONPATH", "")])
    result = run_cli_subprocess(*arguments, "--data", face_directory, env=os.environ | {"PYTHONPATH": search_path})
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("path", "expected_path"),
    [(r"C:\a\b", r"\\?\C:\a\b"), (r"\\host\share\b", r"\\?\UNC\host\share\b"), (r"\\?\C:\a", r"\\?\C:\a")],
)
def test_extended_path_has_prefix_for_drive_or_share(path, expected_path):
    """A path that has the prefix is unchanged."""
    assert files.format_extended_path(PureWindowsPath(path)) == expected_path


def test_file_is_written_at_windows_path_limit():
    """Its temporary file has a longer path, which is over the limit."""
    path = Path("a" * (files.MAX_WINDOWS_PATH_LENGTH - len(str(Path("a").absolute())) + 1))
    files.write_text(path, "content")
    assert path.read_text(encoding="utf-8") == "content"


def test_error_names_windows_path_limit(monkeypatch):
    """Windows reports a path that is too long as missing."""
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(files, "format_extended_path", str)
    sheet_path = Path("a" * 130, "b" * 130, "sheet.png")
    assert "at most 259 characters" in assert_cli_fails("data", "synthetic", "--sheet", sheet_path)
