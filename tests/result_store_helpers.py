"""Snapshots of result directories."""

from pathlib import Path


def read_files(directory, exclude=()):
    """Return the bytes of each file in `directory` by name, except the names in `exclude`."""
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.name not in exclude}
