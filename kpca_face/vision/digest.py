"""The digest of an ONNX network, including the files that hold its external weights."""

import hashlib
import sys
from collections.abc import Hashable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from kpca_face.errors import KernelError

LOCATION_KEY = "location"  # The key in TensorProto.external_data whose value is a path relative to the graph file.


def compute_network_digest(path: Path) -> str:
    """Return the SHA-256 that identifies a network.

    Parameters
    ----------
    path
        The graph file.

    Returns
    -------
    str
        Without external weights, the file's own digest. Otherwise the digest of all the files' digests.
    """
    file_digests = [compute_file_digest(file) for file in list_network_files(path)]
    if len(file_digests) == 1:
        return file_digests[0]
    return hashlib.sha256(" ".join(file_digests).encode()).hexdigest()


def list_network_files(path: Path) -> list[Path]:
    """Return the graph file `path`, followed by its external weight files in sorted order.

    Raises
    ------
    KernelError
        If a weight file is missing.
    """
    files = [path]
    for location in _read_external_locations(path, _get_file_version(path)):
        weights_path = path.parent / location
        if not weights_path.is_file() and path.is_symlink():
            weights_path = path.resolve().parent / location
        if not weights_path.is_file():
            raise KernelError(f"{path} stores its weights in {weights_path}, which does not exist. Copy it there.")
        files.append(weights_path)
    return files


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of one file, which is cached by `_get_file_version`."""
    return _hash_file(path, _get_file_version(path))


def _get_file_version(path: Path) -> Hashable:
    """Return a cache key for the file's content. `cp -p` and `rsync -t` preserve the mtime, but not the ctime."""
    if sys.platform == "win32":
        return object()  # A key that never matches, because the ctime is the creation time there.
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _hash_file(path: Path, version: Hashable) -> str:
    """Return the SHA-256 of the file. `version` is only part of the cache key."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def _read_external_locations(path: Path, version: Hashable) -> list[str]:
    """Return the sorted relative paths of a graph's weight files. `version` is only part of the cache key."""
    content = path.read_bytes()
    if LOCATION_KEY.encode() not in content:  # Avoids parsing a large single-file network.
        return []
    import onnx

    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # Not ONNX protobuf. onnxruntime either supports the format or reports the error.
        return []
    return sorted(set(_find_locations(model)))


def _find_locations(message: Any) -> Iterator[str]:
    """Yield the weight file of each tensor in `message`, including those in attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield from (entry.value for entry in message.external_data if entry.key == LOCATION_KEY)
        return
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        children = value if field.is_repeated else [value]
        for child in children:
            yield from _find_locations(child)
