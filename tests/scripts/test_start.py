"""scripts/start.py: the choice of interpreter, and the replacement of .venv."""

import importlib.util
import os
import sys
import tomllib

import pytest

from helpers import PROJECT_ROOT

RUNNING_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture
def start_script(tmp_path, monkeypatch):
    """The script as a module, in a project directory of its own and with an empty PATH."""
    script_path = tmp_path / "scripts/start.py"
    script_path.parent.mkdir()
    (PROJECT_ROOT / "scripts/start.py").copy(script_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    spec = importlib.util.spec_from_file_location("start", script_path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def write_fake_interpreter(path, shell_command):
    """Write an executable script at `path` that runs `shell_command`. Skip the test on Windows."""
    if os.name == "nt":
        pytest.skip("on Windows, a shell script cannot act as an interpreter")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{shell_command}\n", encoding="utf-8")
    path.chmod(0o755)


def test_pinned_version_is_minimum_required_version():
    """`requires-python` in pyproject.toml is ">=" followed by the version in .python-version."""
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["requires-python"] == ">=" + (PROJECT_ROOT / ".python-version").read_text("utf-8").strip()


@pytest.mark.parametrize("pinned_version", ["3.2", "3.99"])
def test_pinned_interpreter_is_preferred_to_running_one(start_script, tmp_path, pinned_version):
    (tmp_path / ".python-version").write_text(f"{pinned_version}\r\n", encoding="utf-8")
    write_fake_interpreter(tmp_path / f"bin/python{pinned_version}", f"echo {pinned_version}")
    assert start_script.choose_interpreter() == [f"python{pinned_version}"]


def test_newer_running_interpreter_is_used_when_pinned_one_fails(start_script, tmp_path):
    (tmp_path / ".python-version").write_text("3.2\n", encoding="utf-8")
    write_fake_interpreter(tmp_path / "bin/python3.2", "exit 127")
    assert start_script.choose_interpreter() == [sys.executable]


def test_older_running_interpreter_is_refused(start_script, tmp_path):
    """If the pinned version is newer and not on PATH, the script exits with a message that names both versions."""
    (tmp_path / ".python-version").write_text("3.99\n", encoding="utf-8")
    with pytest.raises(SystemExit, match=f"requires Python 3.99 or later. This is Python {RUNNING_VERSION}"):
        start_script.choose_interpreter()


@pytest.mark.parametrize(("venv_version", "is_replaced"), [("3.11", True), (RUNNING_VERSION, False)])
def test_venv_is_replaced_only_if_version_differs(start_script, tmp_path, venv_version, is_replaced):
    """A .venv of another Python version is recreated with the pinned one; a matching .venv keeps its files."""
    (tmp_path / ".python-version").write_text(RUNNING_VERSION, encoding="utf-8")
    write_fake_interpreter(tmp_path / ".venv/bin/python", f"echo {venv_version}")
    for name in "pyvenv.cfg", "bin/pip", "installed-stamp":
        (tmp_path / ".venv" / name).touch()
    start_script.ensure_venv()
    assert (tmp_path / ".venv/installed-stamp").exists() != is_replaced
    assert start_script.query_version([str(tmp_path / ".venv/bin/python")]) == sys.version_info[:2]


def test_windows_launcher_supplies_pinned_interpreter(start_script, tmp_path, monkeypatch):
    """Windows has no python3.2 on PATH, so the pinned version is requested from `py`."""
    (tmp_path / ".python-version").write_text("3.2\n", encoding="utf-8")
    versions_by_command = {("py", "-3.2"): (3, 2)}
    monkeypatch.setattr(start_script, "query_version", lambda command: versions_by_command.get(tuple(command)))
    assert start_script.choose_interpreter() == ["py", "-3.2"]


def test_directory_that_is_not_venv_is_preserved(start_script, tmp_path):
    """If .venv is not a virtual environment, the script exits with that message and keeps its files."""
    (tmp_path / ".python-version").write_text(RUNNING_VERSION, encoding="utf-8")
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/notes.txt").touch()
    with pytest.raises(SystemExit, match="not a virtual environment"):
        start_script.ensure_venv()
    assert (tmp_path / ".venv/notes.txt").exists()
