"""The wheel contains every file that a run requires."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from helpers import PROJECT_ROOT


def test_default_run_succeeds_from_unpacked_wheel():
    """The wheel contains py.typed, and the code imported from it runs the demo and writes report.html."""
    [wheel_path] = WheelBuilder(str(PROJECT_ROOT)).build(directory="dist", versions=["standard"])
    with zipfile.ZipFile(wheel_path) as archive:
        archive.extractall("site")
    assert Path("site/kpca_face/py.typed").exists()
    code = "import kpca_face.__main__ as program; print(program.__file__); program.main()"
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    stdout = subprocess.check_output([sys.executable, "-c", code, "run", "--out", "out"], env=environment, text=True)
    assert stdout.startswith(str(Path("site").absolute()))
    assert "combination-2" in stdout
    assert Path("out/report.html").exists()
