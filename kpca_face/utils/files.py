"""Atomic file writes, and the removal of incomplete files when a signal ends the process."""

import glob
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import IO, Any

PARTIAL_SUFFIX = ".kpca-face-partial"  # The suffix of a file that is still being written.
MAX_FILENAME_BYTES = 255
MAX_PARTIAL_STEM_BYTES = 200  # It leaves room for a process ID and `PARTIAL_SUFFIX`.
MAX_WINDOWS_PATH_LENGTH = 259  # Unless long paths are enabled, or the path has `EXTENDED_PATH_PREFIX`.
EXTENDED_PATH_PREFIX = "\\\\?\\"
PRIVATE_FILE_MODE = 0o600
DEFAULT_FILE_MODE = 0o666  # The umask restricts it further.

_CLEANUP_LOCK = threading.Lock()
_CLEANUPS: list[Callable[[], object]] = []


@contextmanager
def register_cleanup(cleanup: Callable[[], object]) -> Iterator[None]:
    """Have `run_cleanups_before_exit` call `cleanup` if a signal ends the process during the block."""
    with _CLEANUP_LOCK:
        _CLEANUPS.append(cleanup)
    try:
        yield
    finally:
        with _CLEANUP_LOCK:
            _CLEANUPS.remove(cleanup)


def run_cleanups_before_exit() -> None:
    """Delete the files that other threads are writing. The caller must then call `os._exit`.

    The lock is never released, so that no thread can create another file in the meantime.
    """
    _CLEANUP_LOCK.acquire()
    for cleanup in reversed(_CLEANUPS):
        with suppress(OSError):
            cleanup()


@contextmanager
def open_atomic(path: Path, *, binary: bool = False, private: bool = False) -> Iterator[IO[Any]]:
    """Yield a writable stream whose content replaces `path` only if the `with` block raises no exception.

    The stream writes to a hidden temporary file beside `path`, which is deleted after an exception or a handled signal.

    Parameters
    ----------
    path : Path
        The destination. An OSError names it instead of the temporary file.
    binary : bool
        Whether the stream takes bytes. Otherwise it writes UTF-8 without newline translation.
    private : bool
        Whether to create the file with owner-only permissions, and to sync it to disk before it replaces `path`.
        This is for models, which cannot be regenerated as tables can.
    """
    partial_path = path.with_name(f".{_get_partial_stem(path.name)}.{os.getpid()}{PARTIAL_SUFFIX}")
    if exceeds_windows_path_limit(partial_path):  # `path` is shorter, and may be within the limit.
        partial_path = Path(format_extended_path(partial_path.resolve()))
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    mode = PRIVATE_FILE_MODE if private else DEFAULT_FILE_MODE
    try:
        with ExitStack() as stack:
            stack.enter_context(register_cleanup(partial_path.unlink))
            stack.callback(partial_path.unlink, missing_ok=True)
            partial_path.unlink(missing_ok=True)
            with _CLEANUP_LOCK:
                descriptor = os.open(partial_path, flags, mode)
            stream = os.fdopen(descriptor, "wb") if binary else os.fdopen(descriptor, "w", encoding="utf-8", newline="")
            with register_cleanup(stream.close), stream:  # Windows cannot delete an open file.
                yield stream
                if private:
                    stream.flush()
                    os.fsync(descriptor)
            partial_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial_path), partial_path):
            error.filename = str(path)
        raise


def exceeds_windows_path_limit(path: Path) -> bool:
    """Return whether this is Windows, and the absolute form of `path` is longer than its default limit."""
    return sys.platform == "win32" and len(str(path.absolute())) > MAX_WINDOWS_PATH_LENGTH


def format_extended_path(resolved_path: os.PathLike[str]) -> str:
    """Return the extended-length form of a resolved Windows path, to which `MAX_WINDOWS_PATH_LENGTH` does not apply."""
    text = str(PureWindowsPath(resolved_path))
    if text.startswith(EXTENDED_PATH_PREFIX):
        return text
    if text.startswith("\\\\"):  # A network share.
        return EXTENDED_PATH_PREFIX + "UNC" + text[1:]
    return EXTENDED_PATH_PREFIX + text


def remove_partial_files(directory: Path, filename: str | None = None) -> None:
    """Delete the temporary files that killed writers left in `directory`: those of `filename`, or all if it is None."""
    prefix = f".{glob.escape(_get_partial_stem(filename))}." if filename else "."
    for partial_path in directory.glob(f"{prefix}*{PARTIAL_SUFFIX}"):
        partial_path.unlink(missing_ok=True)


def _get_partial_stem(filename: str) -> str:
    """Return the part of a temporary file's name that identifies `filename`, which is hashed if it is too long."""
    encoded_name = os.fsencode(filename)
    if len(encoded_name) > MAX_PARTIAL_STEM_BYTES:
        return hashlib.sha256(encoded_name).hexdigest()
    return filename


def write_text(path: Path, text: str) -> None:
    """Atomically write `text` to `path` as UTF-8."""
    with open_atomic(path) as stream:
        stream.write(text)
