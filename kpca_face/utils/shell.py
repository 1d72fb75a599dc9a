"""Quoting for the commands that messages and reports suggest, which users paste into bash, cmd or PowerShell."""

import re
import shlex
import sys
from collections.abc import Iterable

IS_WINDOWS = sys.platform == "win32"

# PowerShell splits an unquoted argument such as -a.b in two.
LITERAL_ARGUMENT_PATTERN = re.compile(r"(?!-[^-])[\w+=:./-]+")

# What each shell interprets within double quotes. A final "$" is literal, and a final backslash escapes the quote.
POSIX_SPECIAL_PATTERN = re.compile(r'["`!]|\$(?!\Z)|\\(?=[\\$\n]|\Z)')
POWERSHELL_SPECIAL_PATTERN = re.compile(r'["“”„`]|\$(?!\Z)|\\\Z')
POWERSHELL_SINGLE_QUOTE_PATTERN = re.compile("['‘’‚‛]")


def quote_argument(argument: str) -> str:
    """Return `argument` in a form that a shell passes to a program unchanged.

    Double quotes are preferred, because bash, cmd and PowerShell all accept them. If the current platform's shell
    would interpret `argument` within them, as in "$a", the result has single quotes, which cmd does not support.
    """
    if LITERAL_ARGUMENT_PATTERN.fullmatch(argument):
        return argument
    if IS_WINDOWS and POWERSHELL_SPECIAL_PATTERN.search(argument):
        escaped_argument = POWERSHELL_SINGLE_QUOTE_PATTERN.sub(r"\g<0>\g<0>", argument)
        return f"'{escaped_argument}'"
    if not IS_WINDOWS and POSIX_SPECIAL_PATTERN.search(argument):
        return shlex.quote(argument)
    return f'"{argument}"'


def join_arguments(arguments: Iterable[str]) -> str:
    """Return `arguments` separated by spaces, each quoted by `quote_argument`."""
    return " ".join(map(quote_argument, arguments))
