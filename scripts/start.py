"""Create .venv if necessary, then run the demo, the tests or the linters in it.

Usage: python3 scripts/start.py demo | test [PYTEST ARGUMENTS] | lint | install
On Windows, write py instead of python3.
"""

# Any Python 3 may start this script, so it uses only the standard library and no recent syntax.
from __future__ import annotations

import hashlib
import os
import subprocess
import sys
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
VENV_DIRECTORY = PROJECT_DIRECTORY / ".venv"
EXECUTABLE_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
EXTRAS_BY_TASK = {"install": "", "demo": "", "test": "[test]", "lint": "[test,lint]"}
COMMANDS_BY_TASK = {
    "install": [],
    "demo": [["kpca-face", "run", "demo"]],
    "test": [["pytest", "--numprocesses", "auto", "--maxprocesses", "4"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports", "--no-logo"]],
}


def parse_version(text: str) -> tuple[int, ...]:
    """Return (3, 14) for the text "3.14"."""
    return tuple(int(number) for number in text.split("."))


def query_version(interpreter: list[str]) -> tuple[int, ...] | None:
    """Return the major and minor version of the `interpreter` command, or None if it does not run."""
    command = [*interpreter, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
    try:
        output = subprocess.check_output(command, cwd=PROJECT_DIRECTORY, stderr=subprocess.DEVNULL, text=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return parse_version(output)


def choose_interpreter() -> list[str]:
    """Return the command for the Python in .python-version, or else for the running one if it is newer."""
    pinned_text = (PROJECT_DIRECTORY / ".python-version").read_text(encoding="utf-8-sig").strip()
    pinned_version = parse_version(pinned_text)
    candidates = [[sys.executable], [f"python{pinned_text}"], ["py", f"-{pinned_text}"], ["python3"], ["python"]]
    for candidate in candidates:
        if query_version(candidate) == pinned_version:
            return candidate
    running_text = f"{sys.version_info[0]}.{sys.version_info[1]}"
    if parse_version(running_text) < pinned_version:
        sys.exit(
            f"kpca-face requires Python {pinned_text} or later. This is Python {running_text}, "
            f"and python{pinned_text} is not on PATH. Install Python {pinned_text}, then run this script again."
        )
    print(f"Python {pinned_text} was not found, so .venv uses Python {running_text}.", file=sys.stderr)
    return [sys.executable]


def run_command(command: list[str]) -> None:
    """Run `command` in the project directory, and exit with its status if it fails."""
    status = subprocess.run(command, cwd=PROJECT_DIRECTORY, check=False).returncode
    if status != 0:
        sys.exit(status)


def ensure_venv() -> None:
    """Create .venv, and replace one that is incomplete or that another Python version created."""
    interpreter = choose_interpreter()
    venv_version = query_version([str(EXECUTABLE_DIRECTORY / "python")])
    has_pip = any(EXECUTABLE_DIRECTORY.glob("pip*"))
    if has_pip and venv_version == query_version(interpreter):
        return
    if any(VENV_DIRECTORY.glob("*")) and not (VENV_DIRECTORY / "pyvenv.cfg").exists():
        sys.exit(f"{VENV_DIRECTORY} is not a virtual environment. Move or delete it, then run this script again.")
    print("Creating .venv ...", file=sys.stderr)
    run_command([*interpreter, "-m", "venv", "--clear", str(VENV_DIRECTORY)])


def install_project(extras: str) -> None:
    """Install the project with `extras` once per revision of pyproject.toml, so that later runs work offline."""
    requirements = (PROJECT_DIRECTORY / "pyproject.toml").read_bytes() + extras.encode()
    stamp_file = VENV_DIRECTORY / f"installed-{hashlib.sha256(requirements).hexdigest()[:16]}"
    if stamp_file.exists():
        return
    print("Installing into .venv ...", file=sys.stderr)
    pip = [str(EXECUTABLE_DIRECTORY / "python"), "-m", "pip"]
    run_command([*pip, "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extras}"])
    stamp_file.touch()


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS_BY_TASK:
        sys.exit(__doc__)
    task, *extra_arguments = sys.argv[1:]
    ensure_venv()
    install_project(EXTRAS_BY_TASK[task])
    for tool, *arguments in COMMANDS_BY_TASK[task]:
        run_command([str(EXECUTABLE_DIRECTORY / tool), *arguments, *extra_arguments])


if __name__ == "__main__":
    main()
