"""Detecting files that another program has open. Windows cannot replace or delete such a file."""

import sys
from collections.abc import Iterable
from pathlib import Path

from kpca_face.errors import UserError, format_truncated_list

ERROR_SHARING_VIOLATION = 32  # From winerror.h.


def is_open_elsewhere(path: Path) -> bool:
    """Return whether an open handle prevents the replacement of `path`. It is False on POSIX systems."""
    if sys.platform == "win32" and path.is_file():
        try:
            path.rename(path)  # It changes nothing, but requires the same access as a deletion.
        except OSError as error:
            return error.winerror == ERROR_SHARING_VIOLATION
    return False


def require_closed_files(directory: Path, filenames: Iterable[str]) -> None:
    """Raise `UserError` if another program has one of `filenames` in `directory` open. Missing files are ignored.

    Call it before replacing a set of files, so that the replacement does not stop halfway.
    """
    open_paths = [directory / filename for filename in filenames if is_open_elsewhere(directory / filename)]
    if open_paths:
        raise UserError(describe_open_files(open_paths))


def describe_open_files(paths: Iterable[Path]) -> str:
    """Return the error message for `paths`, which another program has open."""
    return (
        f"another program, such as Excel or Word, has {format_truncated_list(map(str, paths))} open. "
        "Close it there, then run the same command again."
    )
