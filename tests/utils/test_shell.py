"""The quoting of suggested commands, checked against the shells that are installed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import IS_WINDOWS, skip_on_windows
from kpca_face.utils.shell import join_arguments, quote_argument

PORTABLE_ARGUMENTS = [
    *("faces/1.png", "my model.npz", "O'Neil", "A & B", "a;b,c", "(a)|<b>", "@a", "#1", "~", "*", "{a}", "-a.b", "007"),
    *(r"C:\my data\1.png", r"dataset.label=^(.+)_[^_]*\.\w+$", "--reference=a.b", "--reference=k pca", "张 三"),
]
EXPANDABLE_ARGUMENTS = ["$HOME", "O'Neil/$(a); b.jpg", "`c`", "O’Neil $a", "“a b”", "a!b", r"\\server\share"]
ECHO_SCRIPT = "import json, sys; print(json.dumps(sys.argv[1:]))"


def echo_arguments(shell_prefix, arguments):
    """Return the arguments that a program receives from the command `shell_prefix`, or the default shell if None."""
    Path("echo.py").write_text(ECHO_SCRIPT, encoding="utf-8")
    command = join_arguments([sys.executable, "echo.py", *arguments])
    if shell_prefix is None:
        output = subprocess.check_output(command, shell=True)
    else:
        output = subprocess.check_output([*shell_prefix, command])
    return json.loads(output)


def test_default_shell_passes_portable_arguments_unchanged():
    """The default shell is cmd on Windows, and sh elsewhere."""
    assert echo_arguments(None, PORTABLE_ARGUMENTS) == PORTABLE_ARGUMENTS


@pytest.mark.parametrize("argument", PORTABLE_ARGUMENTS)
def test_portable_arguments_are_quoted_identically_on_every_platform(argument, monkeypatch):
    """The command in a report then also works on a reader's platform."""
    quoted_argument = quote_argument(argument)
    monkeypatch.setattr("kpca_face.utils.shell.IS_WINDOWS", not IS_WINDOWS)
    assert quote_argument(argument) == quoted_argument


@skip_on_windows("there is no POSIX shell")
@given(st.lists(st.text(st.sampled_from("a张 \n\\'\"“`$!%&;#~*-.={}()"), max_size=5), min_size=20, max_size=20))
def test_posix_shell_passes_any_argument_unchanged(arguments):
    """No variable, command substitution or glob is expanded."""
    command = join_arguments(["printf", r"%s\0", *arguments])
    output = subprocess.check_output(command, shell=True, encoding="utf-8")
    assert output.split("\0") == [*arguments, ""]


@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell 7 (pwsh) is not on PATH")
def test_powershell_passes_any_argument_unchanged(monkeypatch):
    """Arguments that PowerShell would expand within double quotes also stay literal."""
    monkeypatch.setattr("kpca_face.utils.shell.IS_WINDOWS", True)
    arguments = PORTABLE_ARGUMENTS + EXPANDABLE_ARGUMENTS
    assert echo_arguments(["pwsh", "-NoProfile", "-Command", "&"], arguments) == arguments
