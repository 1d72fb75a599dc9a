"""Choosing and locking a study's output directory, without overwriting unrelated files or results."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kpca_face.errors import UserError
from kpca_face.experiment.journal import discard_journal, open_journal
from kpca_face.experiment.output_directory import (
    check_directory_available,
    create_directory,
    find_version_mismatch,
    has_finished_results,
    iter_default_directories,
    require_empty_directory,
)
from kpca_face.result_store.manifest import Manifest
from kpca_face.result_store.study_manifest import (
    StudyManifest,
    is_study_directory,
    read_study_manifest,
    remove_study_report,
)
from kpca_face.utils.files import remove_partial_files
from kpca_face.utils.shell import quote_argument

type ManifestsByDataset = Mapping[str, Manifest]


def choose_study_directory(name: str, manifests: ManifestsByDataset) -> Path:
    """Return the default output directory of the study `name`, by the rules of `choose_output_directory`."""
    return next(
        directory
        for directory in iter_default_directories(name, _compute_fingerprint(manifests))
        if not any(find_version_mismatch(directory / dataset, manifest) for dataset, manifest in manifests.items())
    )


@contextmanager
def lock_study_directory(directory: Path, name: str, manifests: ManifestsByDataset) -> Iterator[None]:
    """Create `directory` for the study `name`, lock it against other processes, and write its study.json.

    If that changes the study's name or datasets, its earlier report is deleted.

    Raises
    ------
    UserError
        If `directory` is read-only or locked, or holds anything but this study or a subset of its datasets.
    """
    _check_study_directory(directory, manifests)
    create_directory(directory)
    with open_journal(directory):  # It records no task, and serves as the lock.
        _check_study_directory(directory, manifests)  # Another process may have written before the lock.
        remove_partial_files(directory)
        study_manifest = StudyManifest(name=name, datasets=list(manifests))
        if is_study_directory(directory) and read_study_manifest(directory) != study_manifest:
            remove_study_report(directory)
        study_manifest.write_json(directory)
        yield
    discard_journal(directory)


def _compute_fingerprint(manifests: ManifestsByDataset) -> str:
    """Return the SHA-256 of the name and the experiment fingerprint of each dataset."""
    fingerprints = {dataset: manifest.fingerprint for dataset, manifest in manifests.items()}
    return hashlib.sha256(json.dumps(fingerprints).encode()).hexdigest()


def _check_study_directory(directory: Path, manifests: ManifestsByDataset) -> None:
    """Raise `UserError` unless `directory` is missing or empty, or all its results belong to `manifests`."""
    if not is_study_directory(directory):
        require_empty_directory(directory)
        return
    for dataset in read_study_manifest(directory).datasets:
        if dataset not in manifests and has_finished_results(directory / dataset):
            raise UserError(
                f"{directory} holds another study, which has the dataset '{dataset}'. "
                f"Choose another --out. To take its matching fits, add --reuse {quote_argument(str(directory))}."
            )
    for dataset, manifest in manifests.items():
        check_directory_available(directory / dataset, manifest)
