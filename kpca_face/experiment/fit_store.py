"""An experiment's completed fits, whether they are reused from other directories, resumed or new."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from kpca_face.errors import UserError
from kpca_face.experiment.fit_keys import FitKeys
from kpca_face.experiment.fit_records import Records, decode_record, encode_record, read_fits_file
from kpca_face.experiment.journal import JOURNAL_FILENAME, Journal, read_journal_copy
from kpca_face.experiment.plan import ExperimentPlan, TaskKey
from kpca_face.protocols.scorer import SplitResult
from kpca_face.result_store.manifest import FITS_FILENAME, MANIFEST_FILENAME
from kpca_face.result_store.study_manifest import is_study_directory, list_result_directories
from kpca_face.utils.progress import print_notice


class FitStore:
    """The results of the tasks of `plan` that are complete, and their records.

    Attributes
    ----------
    results
        The results of each completed task.
    scale_warnings
        The scale warnings that are known, by the index of the last spec of their method.
    records
        The stored form of both.
    """

    def __init__(self, plan: ExperimentPlan, keys: FitKeys) -> None:
        self.results: dict[TaskKey, list[SplitResult]] = {}
        self.scale_warnings: dict[int, list[str]] = {}
        self.records: Records = {}
        self._allows_degenerate = plan.config.sweep is not None
        self._keys_by_task = {task: keys.list_keys(task) for task in plan.tasks}
        self._warning_keys = {index: keys.compute_warnings_key(index) for index in plan.last_spec_indices}
        self._requested_keys = set(self._warning_keys.values()).union(*self._keys_by_task.values())

    def load_directories(self, directories: Sequence[Path]) -> None:
        """Take the matching fits of result directories and studies, and print how many each of `directories` gave.

        Call this before the output directory is locked, since closing a copied journal would release its lock.
        """
        validate_reuse_directories(directories)
        for directory in directories:
            reused_count = 0
            for result_directory in list_result_directories(directory):
                reused_count += self._add_records(self._read_directory(result_directory))
            print_notice(f"Reused {reused_count:,} of {len(self._keys_by_task):,} fits from {directory}.")

    def load_journal(self, journal: Journal) -> None:
        """Take the fits that an interrupted process has recorded in `journal`."""
        if self._add_records(journal.load_records(self._requested_keys)):
            print_notice(
                f"Resuming the experiment: {len(self.results):,} of {len(self._keys_by_task):,} fits are done."
            )

    def add_results(self, task: TaskKey, results: list[SplitResult], journal: Journal) -> None:
        """Add the `results` of a new fit, and record them in `journal`."""
        key = self._keys_by_task[task][0]
        self.results[task] = results
        self.records[key] = encode_record(key, results)
        journal.record_task(key, self.records[key])

    def add_scale_warnings(self, spec_index: int, warnings: list[str]) -> None:
        """Add the scale `warnings` of a method, so that reusing its fits requires none of its features."""
        key = self._warning_keys[spec_index]
        self.scale_warnings[spec_index] = warnings
        self.records[key] = encode_record(key, warnings)

    def _add_records(self, records: Records) -> int:
        """Complete each pending task that has one of `records`, and return the number of such tasks."""
        previous_count = len(self.results)
        for task, keys in self._keys_by_task.items():
            key = next((key for key in keys if key in records), None)
            if key is None or task in self.results:
                continue
            results = [SplitResult(*fields) for fields in decode_record(records[key])]
            has_failed = any(result.degeneracy_reason and result.has_scores for result in results)
            if has_failed and not self._allows_degenerate:  # Only a sweep records this. A run must raise its error.
                continue
            self.results[task] = results
            self.records[key] = records[key]
        for spec_index, key in self._warning_keys.items():
            if key in records:
                self.add_scale_warnings(spec_index, decode_record(records[key]))
        return len(self.results) - previous_count

    def _read_directory(self, directory: Path) -> Records:
        """Return the requested records of one result directory, and print a notice for a missing or damaged file."""
        records: Records = {}
        for filename, read_records in (FITS_FILENAME, read_fits_file), (JOURNAL_FILENAME, read_journal_copy):
            if not (directory / filename).exists():
                continue
            try:
                records |= read_records(directory, self._requested_keys)
            except (sqlite3.Error, OSError, UnicodeError) as error:
                print_notice(f"{directory / filename} is ignored: it is damaged, or from an older release ({error}).")
        if (directory / "runs.csv").exists() and not (directory / FITS_FILENAME).exists():
            print_notice(f"{directory} has no {FITS_FILENAME} to reuse: an older release wrote it, or it was deleted.")
        return records


def validate_reuse_directories(directories: Sequence[Path]) -> None:
    """Raise `UserError` if any of `directories` is neither a result directory nor a study's directory."""
    for directory in directories:
        if not ((directory / MANIFEST_FILENAME).is_file() or is_study_directory(directory)):
            raise UserError(
                f"--reuse {directory} is not a result directory: it has no {MANIFEST_FILENAME}. "
                "Give the directory that an earlier run, sweep or study wrote."
            )
