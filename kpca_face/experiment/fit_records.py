"""The stored form of completed fits, which a journal and a finished result directory's fits.sqlite share.

A record is a CRC-32 of its key and payload, then compressed JSON, then the raw bytes of any float64 arrays.
"""

import json
import math
import os
import sqlite3
import zlib
from collections.abc import Container, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from kpca_face.result_store.manifest import FITS_FILENAME
from kpca_face.utils.arrays import Array
from kpca_face.utils.files import PARTIAL_SUFFIX

type Records = dict[bytes, bytes]  # by a key of `FitKeys`

CREATE_TABLE_SQL = "CREATE TABLE IF NOT EXISTS fits (key BLOB, record BLOB);"
INSERT_RECORD_SQL = "INSERT INTO fits VALUES (?, ?)"
SELECT_RECORDS_SQL = "SELECT CAST(key AS BLOB), CAST(record AS BLOB) FROM fits WHERE is_requested(CAST(key AS BLOB))"
ARRAY_OFFSET_KEY = "float64 offset"
CHECKSUM_BYTES = 4


def encode_record(key: bytes, value: Any) -> bytes:
    """Return the record of `value`, which consists of JSON types and arrays. Every bit of a float is preserved."""
    array_bytes = bytearray()

    def encode_array(array: Array) -> dict[str, Any]:
        reference = {ARRAY_OFFSET_KEY: len(array_bytes), "shape": array.shape}
        array_bytes.extend(array.astype("<f8").tobytes())
        return reference

    text = json.dumps(value, default=encode_array, separators=(",", ":"), check_circular=False)
    payload = zlib.compress(text.encode(), zlib.Z_BEST_SPEED) + array_bytes
    return _compute_checksum(key, payload) + payload


def decode_record(record: bytes) -> Any:
    """Invert `encode_record`, except that tuples become lists."""
    decompressor = zlib.decompressobj()
    text = decompressor.decompress(record[CHECKSUM_BYTES:])

    def decode_array(json_object: dict[str, Any]) -> Any:
        if ARRAY_OFFSET_KEY not in json_object:
            return json_object
        shape = json_object["shape"]
        return np.frombuffer(decompressor.unused_data, "<f8", math.prod(shape), json_object[ARRAY_OFFSET_KEY]).reshape(
            shape
        )

    return json.loads(text, object_hook=decode_array)


def select_records(connection: sqlite3.Connection, keys: Container[bytes]) -> Records:
    """Return the records in the database that have one of `keys` and a correct checksum."""
    connection.create_function("is_requested", 1, keys.__contains__)
    return {
        key: record
        for key, record in connection.execute(SELECT_RECORDS_SQL)
        if record and record[:CHECKSUM_BYTES] == _compute_checksum(key, record[CHECKSUM_BYTES:])
    }


def read_fits_file(directory: Path, keys: Container[bytes]) -> Records:
    """Return the records with one of `keys` from fits.sqlite in `directory`, without locking or changing it."""
    with _connect_without_locks(directory / FITS_FILENAME, "immutable=1") as connection:
        return select_records(connection, keys)


def write_fits_file(directory: Path, records: Mapping[bytes, bytes]) -> None:
    """Replace fits.sqlite in `directory` atomically with `records`, sorted so that its content is reproducible."""
    partial_path = directory / f".{FITS_FILENAME}.{os.getpid()}{PARTIAL_SUFFIX}"
    try:
        with _connect_without_locks(partial_path, "nolock=1") as connection, connection:
            connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {CREATE_TABLE_SQL}")
            connection.executemany(INSERT_RECORD_SQL, sorted(records.items()))
        partial_path.replace(directory / FITS_FILENAME)
    finally:
        partial_path.unlink(missing_ok=True)


def _connect_without_locks(path: Path, uri_option: str) -> closing[sqlite3.Connection]:
    """Return a context with a connection to `path`. `Path.as_uri` is avoided, since it imports urllib.request."""
    quoted_path = quote(os.fsencode(path), safe="")
    return closing(sqlite3.connect(f"file:{quoted_path}?{uri_option}", uri=True))


def _compute_checksum(key: bytes, payload: bytes) -> bytes:
    """Return the CRC-32 of `key` followed by `payload`."""
    return zlib.crc32(payload, zlib.crc32(key)).to_bytes(CHECKSUM_BYTES)
