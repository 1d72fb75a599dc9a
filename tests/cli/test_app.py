"""The version, the help texts and the `preset` command."""

import os
from pathlib import Path

import pytest

import kpca_face
from helpers import assert_cli_succeeds, run_cli_subprocess
from kpca_face.config import list_preset_names, load_config_or_study


def test_version_option_prints_package_version():
    assert assert_cli_succeeds("--version").stdout == f"kpca-face {kpca_face.__version__}\n"


def test_help_texts_include_examples():
    for command in [], ["run"], ["sweep"], ["preset"], ["report"], ["data"], ["train"], ["predict"]:
        assert "Examples:\n" in assert_cli_succeeds(*command, "--help").stdout


def test_help_does_not_import_numpy():
    """`--help` succeeds in a new process whose import log lists typer but not NumPy."""
    result = run_cli_subprocess("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    module_names = result.stderr.split()
    assert result.returncode == 0
    assert "typer" in module_names
    assert "numpy" not in module_names


@pytest.mark.parametrize("name", list_preset_names())
def test_printed_preset_loads_as_same_config(name):
    """`preset` lists `name`, and the YAML that `preset NAME` prints loads as the same config as `name`."""
    assert name in assert_cli_succeeds("preset").stdout
    Path(f"{name}.yaml").write_text(assert_cli_succeeds("preset", name).stdout, encoding="utf-8")
    assert load_config_or_study(f"{name}.yaml") == load_config_or_study(name)
