"""Comparison of several result directories. It implements both the command `compare` and the tables of a study."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from kpca_face.errors import UserError
from kpca_face.report.dataset_identity import NamedSummaries
from kpca_face.report.directory_pairing import build_directory_test_table, build_study_test_table
from kpca_face.report.directory_tables import build_compare_table, build_study_table
from kpca_face.report.language import translate
from kpca_face.report.rank_tables import build_rank_tables, describe_rank_test
from kpca_face.report.ranking import Ranking, rank_methods
from kpca_face.report.summary import ResultSummary, validate_reference
from kpca_face.report.table import ReportTable
from kpca_face.result_store.reader import Results
from kpca_face.result_store.study_manifest import list_result_directories, read_study_manifest
from kpca_face.result_store.validation import validate_results


@dataclass(frozen=True)
class Comparison:
    """Several result directories that are reported together. Its text is in the language that is current at each call.

    Attributes
    ----------
    summaries : mapping
        The summary of each directory, by the name that tables display.
    reference : str, optional
        The method that all others are tested against.
    study_name : str, optional
        The name of the study, if the directories are its datasets.
    """

    summaries: NamedSummaries
    reference: str | None = None
    study_name: str | None = None

    @cached_property
    def ranking(self) -> Ranking | None:
        """The ranks of the methods, or None unless two methods can be ranked."""
        return rank_methods(self.summaries, self.reference)

    def build_tables(self) -> list[ReportTable]:
        """Return the table of accuracies, followed by any tables of paired tests, ranks and the Friedman test."""
        tables = self._build_main_tables()
        if self.study_name is not None and self.reference:
            test_table = build_study_test_table(self.summaries, self.reference)
            if test_table:
                tables.insert(1, test_table)
        return tables

    def describe_ranking(self) -> str:
        """Return the outcome of the test of the ranks, or the reason why there is none."""
        if self.ranking is None:
            return translate(
                "There are no ranks: they require two methods with rates in the same test conditions on every data set."
            )
        return describe_rank_test(self.ranking)

    def format_text(self) -> str:
        """Return the tables for a terminal. A study's paired tests are omitted, to keep its main table in view."""
        paragraphs = [report_table.table.to_text(mark_best=True) for report_table in self._build_main_tables()]
        if self.ranking is None:
            paragraphs.append(self.describe_ranking())
        return "\n\n".join(paragraphs)

    def _build_main_tables(self) -> list[ReportTable]:
        """Return the result of `build_tables` without a study's paired tests."""
        if self.study_name is None:
            test_table = build_directory_test_table(self.summaries, self.reference)
            notes = [] if test_table else [self._describe_missing_tests()]
            tables = [build_compare_table(self.summaries, notes)]
            if test_table:
                tables.append(test_table)
        else:
            tables = [build_study_table(self.summaries)]
        if self.ranking:
            tables += build_rank_tables(self.ranking)
        return tables

    def _describe_missing_tests(self) -> str:
        """Return the reason why `compare` has no paired test."""
        if self.reference:
            return translate(
                "No other method has the same images and splits as {method}, so there is no paired test.",
                method=self.reference,
            )
        return translate("No two directories have the same images and splits, so there is no paired test.")


def load_comparison(directories: Sequence[Path], reference: str | None = None) -> Comparison:
    """Load and validate `directories`. A study's directory is replaced by the result directories of its datasets.

    Raises
    ------
    UserError
        If a directory is given twice or is not a valid result directory, or if none has the method `reference`.
    """
    directory_by_path: dict[PurePath, Path] = {}
    for argument in directories:
        for directory in list_result_directories(argument):
            # Path.resolve would replace the name of a symbolic link with that of its target.
            path = Path(os.path.abspath(directory))  # noqa: PTH100
            if path in directory_by_path:
                raise UserError(f"the result directory {directory} is given twice. List each directory once.")
            directory_by_path[path] = directory
    names = build_directory_names(list(directory_by_path))
    all_results = [Results(directory) for directory in directory_by_path.values()]
    validate_reference(reference, dict.fromkeys(name for results in all_results for name in results.manifest.methods))
    summaries = {name: _summarize_results(results) for name, results in zip(names, all_results, strict=True)}
    return Comparison(summaries, reference)


def load_study(directory: Path, reference: str | None = None, skip_validation: bool = False) -> Comparison:
    """Load the study in `directory`. `reference` replaces that of its config, and `skip_validation` is for `Results`.

    Raises
    ------
    UserError
        If a dataset's result directory is missing, unfinished or invalid, or if `reference` is unknown.
    """
    manifest = read_study_manifest(directory)
    summaries = {
        name: _summarize_results(Results(directory / name, skip_validation=skip_validation), reference)
        for name in manifest.datasets
    }
    first_summary = summaries[manifest.datasets[0]]
    return Comparison(summaries, first_summary.reference, manifest.name)


def build_directory_names(paths: Sequence[PurePath]) -> list[str]:
    """Return each of the absolute `paths` relative to their common parent, or whole if they are on several drives."""
    for parent in paths[0].parents:
        if all(parent in path.parents for path in paths):
            return [path.relative_to(parent).as_posix() for path in paths]
    return [path.as_posix() for path in paths]


def _summarize_results(results: Results, reference: str | None = None) -> ResultSummary:
    """Validate `results`, and return their summary."""
    validate_results(results)
    return ResultSummary(results, reference=reference)
