"""A disk cache of the networks' outputs for each image.

It holds biometric data, so only experiments enable it. SQLite keeps it consistent under concurrent processes and
after a kill. Any error disables the cache for the rest of the command, and never fails the command.
"""

import hashlib
import io
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.utils.arrays import Array
from kpca_face.version import __version__

CACHE_VARIABLE = "KPCA_FACE_CACHE"
CACHE_FILENAME = "features.sqlite"
MAX_CACHE_BYTES = 500_000_000
WRITE_BATCH_SIZE = 200  # entries per transaction
TRANSIENT_ERROR_PREFIXES = ("SQLITE_BUSY", "SQLITE_IOERR", "SQLITE_FULL")  # These do not imply a corrupt file.

# The table's name, `found`, is part of the file format.
SETUP_SQL = """
    PRAGMA synchronous = OFF;
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS found (key BLOB UNIQUE, value BLOB, checksum INTEGER);
"""
SELECT_ENTRY_SQL = "SELECT CAST(value AS BLOB), checksum FROM found WHERE key = ?"
REPLACE_ENTRY_SQL = "REPLACE INTO found VALUES (?, ?, ?)"
SELECT_USED_BYTES_SQL = """
    SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
DELETE_OLDEST_QUARTER_SQL = """
    DELETE FROM found WHERE rowid IN (SELECT rowid FROM found ORDER BY rowid LIMIT (SELECT count(*) / 4 + 1 FROM found))
"""

_ACTIVE_CACHE: ContextVar[Cache | None] = ContextVar("cache", default=None)


def get_user_cache_directory() -> Path:
    """Return the platform's per-user cache directory for kpca-face. It may not exist yet."""
    from platformdirs import user_cache_path

    return user_cache_path("kpca-face", appauthor=False)


def get_cache_path() -> Path | None:
    """Return the path of the cache database, or None if the environment variable KPCA_FACE_CACHE is "off"."""
    directory = os.environ.get(CACHE_VARIABLE, "").strip()
    if directory.lower() == "off":
        return None
    if directory:
        return Path(directory).expanduser() / CACHE_FILENAME
    return get_user_cache_directory() / CACHE_FILENAME


def clear_cache(path: Path) -> None:
    """Delete the cache database at `path` and its rollback journal, if they exist."""
    path.unlink(missing_ok=True)
    path.with_name(f"{CACHE_FILENAME}-journal").unlink(missing_ok=True)


@contextmanager
def enable_cache() -> Iterator[None]:
    """Make `get_or_compute` use the disk cache within the `with` block.

    The database is opened on the first lookup, and queued entries are written on exit. Nothing is cached if
    KPCA_FACE_CACHE is "off".
    """
    cache = Cache()
    token = _ACTIVE_CACHE.set(cache)
    try:
        yield
    finally:
        _ACTIVE_CACHE.reset(token)
        cache.close()


def get_or_compute(namespace: str, content: bytes | Array, compute: Callable[[], Array]) -> Array:
    """Return the cached result of `compute()`, or call it and store the result.

    Parameters
    ----------
    namespace : str
        Identifies the computation and all of its parameters. With `content` and the versions of kpca-face and
        NumPy, it must determine the result.
    content : bytes or ndarray
        The input image.
    compute : callable
        Called on a cache miss, and always outside `enable_cache`.
    """
    cache = _ACTIVE_CACHE.get()
    if cache is None:
        return compute()
    key = _compute_key(namespace, content)
    serialized_value = cache.get_value(key)
    if serialized_value is not None:
        return np.load(io.BytesIO(serialized_value), allow_pickle=False)
    value = compute()
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    cache.store_value(key, buffer.getvalue())
    return value


def _compute_key(namespace: str, content: bytes | Array) -> bytes:
    """Return the SHA-256 digest of the library versions, `namespace`, and the shape and bytes of `content`."""
    shape = getattr(content, "shape", "")
    digest = hashlib.sha256(f"{__version__} {np.__version__} {namespace} {shape}".encode())
    digest.update(content if isinstance(content, bytes) else np.ascontiguousarray(content).data)
    return digest.digest()


class CacheEntry(NamedTuple):
    """One row of the cache table."""

    key: bytes
    value: bytes
    checksum: int  # CRC-32 of key + value


class Cache:
    """A thread-safe key-value store. The first lookup opens the database, so a run without networks never does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._should_connect = True
        self._connection: sqlite3.Connection | None = None
        self._pending_entries: list[CacheEntry] = []

    def get_value(self, key: bytes) -> bytes | None:
        """Return the value stored under `key`, or None if it is missing or corrupt, or the cache is disabled."""
        with self._lock, self._disable_on_error():
            if self._should_connect:
                self._open_database()
            if self._connection is None:
                return None
            for value, checksum in self._connection.execute(SELECT_ENTRY_SQL, [key]):
                if value and zlib.crc32(key + value) == checksum:
                    return value
        return None

    def store_value(self, key: bytes, value: bytes) -> None:
        """Queue `value` under `key`. The queue is written when it has `WRITE_BATCH_SIZE` entries, and on `close`."""
        with self._lock:
            self._pending_entries.append(CacheEntry(key, value, zlib.crc32(key + value)))
            if len(self._pending_entries) >= WRITE_BATCH_SIZE:
                self._flush_entries()

    def close(self) -> None:
        """Write the queued entries and close the database permanently."""
        with self._lock:
            self._flush_entries()
            if self._connection is not None:
                self._connection.close()
            self._connection = None
            self._should_connect = False

    def _open_database(self) -> None:
        """Connect to the database, which is created with owner-only permissions if it is missing."""
        self._should_connect = False
        path = get_cache_path()
        if path is None:
            return
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)  # SQLite gives the journal the same mode.
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.executescript(SETUP_SQL)

    def _flush_entries(self) -> None:
        """Write the queued entries, then evict the oldest quarter until the size is within `MAX_CACHE_BYTES`."""
        entries = self._pending_entries
        self._pending_entries = []
        connection = self._connection
        if not entries or connection is None:
            return
        with self._disable_on_error(), connection:
            connection.executemany(REPLACE_ENTRY_SQL, entries)
            while connection.execute(SELECT_USED_BYTES_SQL).fetchone()[0] > MAX_CACHE_BYTES:
                deleted_count = connection.execute(DELETE_OLDEST_QUARTER_SQL).rowcount
                if deleted_count == 0:
                    break

    @contextmanager
    def _disable_on_error(self) -> Iterator[None]:
        """Suppress a database error and disconnect. A corrupt file is deleted, so that the next run recreates it."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            if self._connection is not None:
                self._connection.close()  # Windows cannot delete an open file.
            self._connection = None
            is_transient = getattr(error, "sqlite_errorname", "").startswith(TRANSIENT_ERROR_PREFIXES)
            if is_transient:
                return
            path = get_cache_path()
            if path is not None:
                with suppress(OSError):
                    clear_cache(path)
