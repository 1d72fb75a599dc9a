"""scripts/reproduce.py and its shell wrappers, in a copy of the project's scripts."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import PROJECT_ROOT, read_csv_rows, write_image_directory
from kpca_face.config import load_config_or_study
from kpca_face.datasets.sources.synthetic import generate_faces

SCRIPT_PATH = Path("project/scripts/reproduce.py")


@pytest.fixture(autouse=True)
def copy_project():
    """Copy the scripts and the presets to project/, so that the published results are not replaced."""
    Path("project/results").mkdir(parents=True)
    for name in "scripts", "configs":
        shutil.copytree(PROJECT_ROOT / name, Path("project", name), copy_function=shutil.copyfile)


def run_script(*targets):
    """Run the script with the datasets in data/, and return the `CompletedProcess`."""
    environment = os.environ | {"KPCA_FACE_DATA": "data"}
    return subprocess.run([sys.executable, SCRIPT_PATH, *targets], env=environment, capture_output=True, check=False)


def test_table_is_published_under_its_usual_names():
    """A relative KPCA_FACE_DATA works, and a file in the working directory does not shadow the preset."""
    write_image_directory(generate_faces(person_count=4, images_per_person=6, size=(20, 24), seed=1), "data/orl")
    Path("table1").touch()
    assert run_script("table1").returncode == 0
    expected_names = {path.name for path in PROJECT_ROOT.glob("results/table1*")}
    assert {path.name for path in Path("project/results").iterdir()} == expected_names
    assert "combination-2" in {row["method"] for row in read_csv_rows("project/results/table1.csv")}


def test_failed_experiment_publishes_nothing():
    """The script exits with the status and the message of kpca-face."""
    result = run_script("table1")
    assert result.returncode == 2
    assert b"has no directory orl/" in result.stderr
    assert b"Traceback" not in result.stderr
    assert list(Path("project/results").iterdir()) == []


@pytest.mark.parametrize(("target", "presets"), [("ablation", ["ablation"]), ("one-shot", ["one-shot", "best"])])
def test_held_out_study_has_methods_of_presets_and_other_seed(target, presets, monkeypatch):
    """The generated config is valid. Its experiments take minutes, and are not run."""
    publisher = runpy.run_path(SCRIPT_PATH)["PUBLISHERS_BY_TARGET"][target]
    studies = []

    def load_study(_name, config_path, _option, setting):
        studies.append(load_config_or_study(config_path, settings=[setting]))

    monkeypatch.setitem(publisher.func.__globals__, "publish_study", load_study)
    publisher()
    expected_methods = {}
    for preset in presets:
        expected_methods |= load_config_or_study(preset).methods
    for config in studies[0].configs.values():
        assert config.methods == expected_methods
        assert config.split.seed == 2027


def test_each_shell_wrapper_names_its_target():
    """The target is the wrapper's stem, and exists."""
    targets = [*runpy.run_path(SCRIPT_PATH)["PUBLISHERS_BY_TARGET"], "all"]
    wrappers = list(SCRIPT_PATH.parent.glob("*.sh"))
    assert wrappers
    for wrapper in wrappers:
        assert re.findall(r'reproduce\.py" (\S+)', wrapper.read_text(encoding="utf-8")) == [wrapper.stem]
        assert wrapper.stem in targets
