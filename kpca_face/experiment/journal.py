"""A journal of completed tasks, from which an interrupted experiment resumes.

It is an SQLite database, whose writes survive SIGKILL or a full disk, and whose lock the operating system releases
when the process dies.
"""

import errno
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kpca_face.errors import UserError
from kpca_face.experiment.fit_records import CREATE_TABLE_SQL, INSERT_RECORD_SQL, Records, select_records
from kpca_face.utils.files import PARTIAL_SUFFIX
from kpca_face.utils.progress import print_notice

JOURNAL_FILENAME = "unfinished.sqlite"
LOCKS_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
WRITE_DELAY_SECONDS = 0.4  # An experiment that ends sooner is faster to repeat than to journal.
SETUP_SQL = f"""
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    {CREATE_TABLE_SQL}
"""


class Journal:
    """The records of the fits that have been completed in an output directory."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._buffer: Records = {}
        self._first_write_time = time.monotonic() + WRITE_DELAY_SECONDS

    def load_records(self, keys: Container[bytes]) -> Records:
        """Return the records with one of `keys` that an earlier process has written."""
        return select_records(self._connection, keys)

    def record_task(self, key: bytes, record: bytes) -> None:
        """Write the `record` of a task. It is only buffered during the first `WRITE_DELAY_SECONDS`."""
        self._buffer[key] = record
        if time.monotonic() > self._first_write_time:
            self._connection.executemany(INSERT_RECORD_SQL, self._buffer.items())
            self._buffer.clear()


@contextmanager
def open_journal(directory: Path) -> Iterator[Journal]:
    """Open or create the journal in `directory`, and hold its exclusive lock, if the file system has locks.

    Raises
    ------
    UserError
        If another process holds the lock, or the journal is read-only, damaged or on a full disk.
    """
    path = directory / JOURNAL_FILENAME
    has_locks = _supports_file_locks(directory)
    if has_locks:
        database = str(path.absolute())
    else:
        database = path.absolute().as_uri() + "?vfs=unix-none"
        print_notice(f"{directory} is on a file system without locks. Make sure that only one process writes to it.")
    try:
        with closing(sqlite3.connect(database, timeout=0, isolation_level=None, uri=not has_locks)) as connection:
            connection.executescript(SETUP_SQL)
            yield Journal(connection)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise UserError(
                f"another process is writing to {directory}. Wait until it finishes, or choose another --out."
            ) from None
        if error.sqlite_errorname.startswith("SQLITE_READONLY"):
            raise create_read_only_error(path) from None
        raise UserError(
            f"cannot write to {directory} ({error}). Free some space, then run the same command again to resume."
        ) from None
    except sqlite3.DatabaseError:
        raise UserError(f"{path} is damaged. Delete it to restart the experiment.") from None


def read_journal_copy(directory: Path, keys: Container[bytes]) -> Records:
    """Return the records with one of `keys` from the journal in `directory`.

    A copy is read, because the journal may be locked or read-only, and recovering its write-ahead log changes it.
    """
    with tempfile.TemporaryDirectory() as copy_directory:
        for path in directory.glob(f"{JOURNAL_FILENAME}*"):
            shutil.copyfile(path, Path(copy_directory, path.name))
        with closing(sqlite3.connect(Path(copy_directory, JOURNAL_FILENAME))) as connection:
            return select_records(connection, keys)


def discard_journal(directory: Path) -> None:
    """Delete the journal in `directory`, and SQLite's auxiliary files."""
    for path in directory.glob(f"{JOURNAL_FILENAME}*"):
        path.unlink(missing_ok=True)


def create_read_only_error(path: Path) -> UserError:
    """Return the error for an output `path` that cannot be written."""
    return UserError(f"{path} is read-only, or you have no write permission for it. Choose another --out.")


def _supports_file_locks(directory: Path) -> bool:
    """Test locking in `directory` directly, since SQLite reports a lack of locks as busy or as an I/O error."""
    if sys.platform != "win32":
        import fcntl

        with tempfile.TemporaryFile(dir=directory, suffix=PARTIAL_SUFFIX) as test_file:
            try:
                fcntl.lockf(test_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno not in LOCKS_UNSUPPORTED_ERRNOS
    return True
