"""Choosing and locking an experiment's output directory, without overwriting unrelated files or results."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from kpca_face.errors import KernelError, UserError, format_truncated_list
from kpca_face.experiment.journal import (
    JOURNAL_FILENAME,
    Journal,
    create_read_only_error,
    discard_journal,
    open_journal,
)
from kpca_face.result_store.manifest import MANIFEST_FILENAME, Manifest
from kpca_face.result_store.migrations import read_manifest
from kpca_face.result_store.study_manifest import is_study_directory
from kpca_face.utils.files import PARTIAL_SUFFIX, remove_partial_files
from kpca_face.utils.shell import quote_argument

SYSTEM_FILENAMES = (".DS_Store", "Thumbs.db", "desktop.ini")
MAX_NAME_LENGTH = 50
FINGERPRINT_PREFIX_LENGTH = 10


def choose_output_directory(manifest: Manifest) -> Path:
    """Return the default output directory, results/runs/NAME-FINGERPRINT.

    A number is appended if that directory holds results that were finished with other software versions.
    """
    candidates = iter_default_directories(manifest.name, manifest.fingerprint)
    return next(directory for directory in candidates if not find_version_mismatch(directory, manifest))


def iter_default_directories(name: str, fingerprint: str) -> Iterator[Path]:
    """Yield results/runs/NAME-FINGERPRINT, and then that path with the suffixes -2, -3 and so on."""
    safe_name = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:MAX_NAME_LENGTH] or "experiment"
    directory = Path("results", "runs", f"{safe_name}-{fingerprint[:FINGERPRINT_PREFIX_LENGTH]}")
    yield directory
    for number in count(2):
        yield directory.with_name(f"{directory.name}-{number}")


@contextmanager
def lock_output_directory(directory: Path, manifest: Manifest) -> Iterator[Journal]:
    """Create `directory` for the experiment `manifest`, lock it against other processes, and yield its journal.

    The journal is deleted on success, and after a `KernelError`, which resuming would only repeat. After any other
    exception it is kept.

    Raises
    ------
    UserError
        If `directory` is read-only or locked, or holds anything but this experiment.
    """
    check_directory_available(directory, manifest)
    existed_before = directory.exists()
    create_directory(directory)
    try:
        with open_journal(directory) as journal:
            check_directory_available(directory, manifest)  # Another process may have written before the lock.
            remove_partial_files(directory)
            if not has_finished_results(directory):
                manifest.write_json(directory)
            yield journal
    except KernelError:
        _remove_unfinished_experiment(directory, existed_before)
        raise
    discard_journal(directory)


def create_directory(directory: Path) -> None:
    """Create `directory` if it is missing, or raise `UserError` if it is on a read-only path."""
    existing_ancestor = next(path for path in (directory, *directory.parents) if path.exists())
    if existing_ancestor.is_dir() and not os.access(existing_ancestor, os.W_OK):
        raise create_read_only_error(existing_ancestor.absolute())
    directory.mkdir(parents=True, exist_ok=True)


def check_directory_available(directory: Path, manifest: Manifest) -> None:
    """Raise `UserError` unless `directory` is missing, is empty, or holds the experiment `manifest`."""
    if not (directory / MANIFEST_FILENAME).exists():
        require_empty_directory(directory)
        return
    saved_version = find_version_mismatch(directory, manifest)
    if saved_version:
        raise UserError(
            f"{directory} holds results finished with {saved_version}, which are not overwritten. Choose another --out."
        )
    if read_manifest(directory).fingerprint != manifest.fingerprint:
        reuse_directory = directory.parent if is_study_directory(directory.parent) else directory
        raise UserError(
            f"{directory} holds another experiment: its settings or images differ. Choose another --out. "
            f"To take its matching fits, add --reuse {quote_argument(str(reuse_directory))}."
        )


def require_empty_directory(directory: Path) -> None:
    """Raise `UserError` unless `directory` is missing, or holds only files that can be ignored."""
    if not directory.exists():
        return
    if not directory.is_dir():
        raise UserError(f"{directory} is a file. Choose a directory for --out.")
    filenames = sorted(path.name for path in directory.iterdir() if not _is_ignorable_file(path.name))
    if filenames:
        raise UserError(
            f"{directory} already holds other files ({format_truncated_list(filenames)}). "
            "Choose a new or empty directory for --out."
        )


def has_finished_results(directory: Path) -> bool:
    """Return whether an experiment in `directory` has run to completion."""
    return (directory / MANIFEST_FILENAME).exists() and (directory / "runs.csv").exists()


def find_version_mismatch(directory: Path, manifest: Manifest) -> str | None:
    """Return "NAME VERSION" of any software that has changed since the results in `directory` were finished."""
    if not has_finished_results(directory):
        return None
    for name, saved_version in read_manifest(directory).versions.items():
        if manifest.versions.get(name, saved_version) != saved_version:
            return f"{name} {saved_version}"
    return None


def _is_ignorable_file(filename: str) -> bool:
    """Return whether `filename` is a file manager's metadata, a journal or a partially written file."""
    return filename in SYSTEM_FILENAMES or filename.startswith(JOURNAL_FILENAME) or filename.endswith(PARTIAL_SUFFIX)


def _remove_unfinished_experiment(directory: Path, existed_before: bool) -> None:
    """Delete what a failed experiment created, so that a corrected command can use the same `directory`."""
    discard_journal(directory)
    if has_finished_results(directory):
        return
    (directory / MANIFEST_FILENAME).unlink()
    if not existed_before:
        with suppress(OSError):
            directory.rmdir()
