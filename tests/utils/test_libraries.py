"""Commands that need a library which is missing or cannot be loaded."""

import os
from pathlib import Path

import pytest

from helpers import SMALL_DATASET, run_cli_subprocess, write_config

IMPORT_ERRORS = {
    "not installed": "raise ModuleNotFoundError('No module named x')",
    "cannot be loaded (DLL load failed)": "raise ImportError('DLL load failed')",
}
COMMANDS = {
    "train": ("onnxruntime", "onnxruntime", ["train", "--data", "faces", "--model", "model.npz"]),
    "own network": ("onnxruntime", "onnxruntime", ["run", "network.yaml", "--out", "out"]),
    "hdf5": ("h5py", "h5py", ["data", "faces.h5"]),
    "equalize": ("skimage", "scikit-image", ["run", "equalize.yaml", "--out", "out"]),
}


@pytest.mark.parametrize("expected_cause", IMPORT_ERRORS)
@pytest.mark.parametrize("command_name", COMMANDS)
def test_unavailable_library_is_named_with_remedy(face_directory, command_name, expected_cause):
    """The command exits with status 2 and no results, and one line names the library, the cause and Python 3.14."""
    module_name, library, arguments = COMMANDS[command_name]
    Path("shadow").mkdir()
    Path(f"shadow/{module_name}.py").write_text(IMPORT_ERRORS[expected_cause], encoding="utf-8")
    Path("faces.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    Path("net.onnx").touch()
    write_config({"m": "linear(equalize)"}, "equalize.yaml")
    write_config({"m": "linear(net)"}, "network.yaml", dataset=SMALL_DATASET, networks={"net": {"path": "net.onnx"}})
    search_path = os.pathsep.join(["shadow", os.environ.get("PYTHONPATH", "")])
    result = run_cli_subprocess(*arguments, env=os.environ | {"PYTHONPATH": search_path})
    assert result.returncode == 2
    [message] = result.stderr.splitlines()
    assert f"requires {library}, which is " in message
    assert expected_cause in message
    assert "Use Python 3.14" in message
    assert not Path("out").exists()
