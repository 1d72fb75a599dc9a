"""The commands in the manual and in `--help` mean the same in bash, PowerShell and cmd."""

import re

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from helpers import PROJECT_ROOT
from kpca_face.cli.app import app

# The changelog quotes the commands of earlier releases.
PAGES = [PROJECT_ROOT / "README.md", PROJECT_ROOT / "results/README.md", *sorted(PROJECT_ROOT.glob("docs/*.md"))]
COMMAND_START = re.compile(r"(kpca-face|pip|python3?|py|dask) |\"?--\w|scripts/")
PLACEHOLDER_CHOICE = re.compile(r"[A-Z]+\|[A-Z]+")
# No quoted character may be special in any of the shells. A final "$" is literal, and so is the backslash of "\d".
QUOTED_ARGUMENT = re.compile(r'"(?:[^"`!%$\\]|\\(?![\\$"]))*\$?"')
UNQUOTED_TEXT = re.compile(r"[\w ./:=+>-]*")
POSIX_ONLY_PROGRAM = re.compile(r"(export|source|cp|mv|rm|cat|ls) |\w+=|\S+\.sh\b|python3 (?!scripts/start\.py)")


def is_portable(command):
    """Return whether `command` uses only syntax that the three shells share."""
    if POSIX_ONLY_PROGRAM.match(command):
        return False
    unquoted_text = QUOTED_ARGUMENT.sub("", PLACEHOLDER_CHOICE.sub("", command))
    return UNQUOTED_TEXT.fullmatch(unquoted_text) is not None


def list_commands(page):
    """Return the lines of the shell blocks in `page`, and its inline code that is a command or an option."""
    commands = []
    for token in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        if token.info in ("sh", "bash", "console"):
            commands += [line.removeprefix("$ ") for line in token.content.splitlines()]
        for child in token.children or []:
            if child.type == "code_inline" and COMMAND_START.match(child.content):
                commands.append(child.content)
    return commands


@pytest.mark.parametrize(
    "command",
    [
        "kpca-face run --set 'a=b c'",
        "kpca-face run  # comment",
        "kpca-face run \\",
        "kpca-face compare runs/*",
        "kpca-face run --set split={train:2}",
        "kpca-face sweep --train 2,4",
        "kpca-face run --set split.train=60%",
        'kpca-face run --data "$HOME"',
        'kpca-face run --set "a={b: \\"c\\"}"',
        "KPCA_FACE_CACHE=off kpca-face run",
        "python3 benchmarks/race.py",
        "scripts/table1.sh",
    ],
)
def test_shell_specific_syntax_is_detected(command):
    """Each of these commands fails, or has another meaning, in at least one shell."""
    assert not is_portable(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT_ROOT).as_posix())
def test_manual_commands_are_portable(page):
    """This covers code blocks and inline code."""
    assert [command for command in list_commands(page) if not is_portable(command)] == []


def test_help_examples_are_portable():
    """This covers the examples of the program and of each command."""
    program = get_command(app)
    epilogs = [command.epilog or "" for command in (program, *program.commands.values())]
    commands = re.findall(r"kpca-face .*", "\n".join(epilogs))
    assert len(commands) > len(program.commands)
    assert [command for command in commands if not is_portable(command)] == []
