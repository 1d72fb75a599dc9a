"""Formatting an experiment's results as CSV rows, in a fixed order, so that equal experiments give equal files.

The large files are formatted as text directly, from cells that are escaped once, which is faster than a CSV writer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kpca_face.config import Config, dump_config, load_config
from kpca_face.datasets.images import create_thumbnail
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.errors import UserError
from kpca_face.experiment.breakdowns import (
    ResultsBySplit,
    compute_roc_curves,
    compute_roc_metrics,
    count_correct_by_class,
    group_test_results,
    sample_roc_curve,
)
from kpca_face.experiment.parameter_columns import list_saved_thresholds
from kpca_face.experiment.plan import ExperimentPlan, TaskKey
from kpca_face.experiment.timing import MethodTiming
from kpca_face.protocols.roc import RocCurve
from kpca_face.protocols.scorer import SplitResult
from kpca_face.protocols.split import Split
from kpca_face.result_store.columns import REJECTION_LABELS
from kpca_face.result_store.manifest import CONFIG_FILENAME, PAIRS_FILENAME, Manifest
from kpca_face.result_store.thumbnails import DEGRADED_PATH_SUFFIX
from kpca_face.result_store.writer import ResultContents
from kpca_face.utils.csv_files import format_csv_cell

MAX_THUMBNAILS = 2000
VARIANCE_SHARE_DECIMALS = 6


class Evaluation(NamedTuple):
    """A method at one grid point and one component selection, with its result on each split."""

    spec: MethodSpec
    results: ResultsBySplit

    @property
    def is_degenerate(self) -> bool:
        """Whether the kernel was degenerate on any split."""
        return any(result.degeneracy_reason for _, result in self.results)


class RowBuilder:
    """Builds the rows of every result file from the `SplitResult`s of an experiment."""

    def __init__(self, plan: ExperimentPlan, manifest: Manifest, results: Mapping[TaskKey, list[SplitResult]]) -> None:
        self._plan = plan
        self._manifest = manifest
        self._evaluations = list(_iter_evaluations(plan, results))
        self._valid_evaluations = [evaluation for evaluation in self._evaluations if not evaluation.is_degenerate]
        self._evaluations_with_scores = [
            evaluation for evaluation in self._valid_evaluations if manifest.methods[evaluation.spec.name].has_scores
        ]
        self._person_cells = [format_csv_cell(person) for person in (*plan.faces.people, *REJECTION_LABELS)]
        self._path_cells = [format_csv_cell(path) for path in plan.faces.paths]
        self._image_cells = [  # the columns `image` and `person`, with a trailing comma
            f"{path},{self._person_cells[label]},"
            for path, label in zip(self._path_cells, plan.faces.labels, strict=True)
        ]

    def build_contents(self, directory: Path, timings: list[MethodTiming], with_faces: bool) -> ResultContents:
        """Return everything to save in `directory`. The rows are generated lazily, as they are written."""
        config = self._plan.config
        extra_run_columns = self._list_extra_run_columns()
        return ResultContents(
            manifest=replace(self._manifest, has_timings=bool(timings)),
            config_text=None if _has_equivalent_config(directory, config) else _format_saved_config(config, directory),
            pairs_path=config.split.file if config.split.is_verification else None,
            lines_by_file=self._build_line_iterators(timings),
            extra_run_columns=extra_run_columns,
            run_rows=self._iter_run_rows(extra_run_columns),
            thumbnails=self._build_thumbnails() if with_faces and not self._plan.axes else {},
        )

    def _build_line_iterators(self, timings: list[MethodTiming]) -> dict[str, Iterator[str]]:
        """Return a generator of CSV text for each row file except runs.csv, by file name."""
        return {
            "splits.csv": self._iter_split_lines(),
            "terms.csv": self._iter_term_lines(),
            "weights.csv": self._iter_weight_lines(),
            "people.csv": self._iter_person_lines(),
            "predictions.csv": self._iter_prediction_lines(),
            "mistakes.csv": self._iter_misclassification_lines(),
            "spectrum.csv": self._iter_spectrum_lines(),
            "groups.csv": self._iter_group_lines(),
            "group-people.csv": self._iter_group_person_lines(),
            "measures.csv": self._iter_roc_metric_lines(),
            "curves.csv": self._iter_roc_curve_lines(),
            "scores.csv": self._iter_score_lines(),
            "timing.csv": self._iter_timing_lines(timings),
        }

    def _build_thumbnails(self) -> dict[str, Any]:
        """Return the paths and thumbnails of the images in misclassifications, so that a report needs no face set."""
        faces = self._plan.faces
        degraded_indices = self._plan.get_splits(self._plan.method_specs[0])[0].degraded_indices
        probe_suffix = DEGRADED_PATH_SUFFIX if len(degraded_indices) else ""
        probe_counts: Counter[tuple[int, str]] = Counter()
        match_counts: Counter[tuple[int, str]] = Counter()
        for _, _, result in self._iter_valid_results():
            for image_index, _, _, match_index in result.misclassifications:
                probe_counts[image_index, probe_suffix] += 1
                if match_index is not None:
                    match_counts[match_index, ""] += 1
        most_frequent = [] if faces.is_vectors else (probe_counts + match_counts).most_common(MAX_THUMBNAILS)
        paths = []
        thumbnails = []
        for image_index, suffix in sorted(key for key, _ in most_frequent):
            input_index = degraded_indices[image_index] if suffix else image_index
            paths.append(faces.paths[image_index] + suffix)
            thumbnails.append(create_thumbnail(self._plan.inputs["pixels"][input_index]))
        return {"paths": np.array(paths, str), "images": np.array(thumbnails, np.uint8)}

    def _list_extra_run_columns(self) -> list[str]:
        """Return the columns of runs.csv for the sweep's axes, the recorded parameters and any note."""
        columns = dict.fromkeys(self._plan.axes)
        for _, results in self._evaluations:
            for _, result in results:
                columns.update(dict.fromkeys(result.parameters))
        has_degenerate_results = len(self._valid_evaluations) < len(self._evaluations)
        return [*columns, "note"] if has_degenerate_results else list(columns)

    def _iter_run_rows(self, extra_columns: list[str]) -> Iterator[list[Any]]:
        """Yield the rows of runs.csv. A degenerate or untunable result has a note instead of counts."""
        for spec, results in self._evaluations:
            [variance_threshold] = list_saved_thresholds(spec)
            for split, result in results:
                counts: list[int | None] = [None, None, None]
                if not result.degeneracy_reason:
                    total_count = split.test_case_count
                    counts = [result.component_count or None, total_count - len(result.error_indices), total_count]
                extra_values = {"note": result.degeneracy_reason or None, **result.parameters, **spec.sweep_point}
                yield [spec.name, split.number, variance_threshold, *counts, *map(extra_values.get, extra_columns)]

    def _format_prefix(self, spec: MethodSpec) -> str:
        """Return the cells `method` and `threshold` that start a line, with a trailing comma."""
        [variance_threshold] = list_saved_thresholds(spec)
        return f"{format_csv_cell(spec.name)},{format_csv_cell(variance_threshold)},"

    def _format_suffix(self, spec: MethodSpec) -> str:
        """Return the cells of the sweep's axes that end a line, each after a comma, and the newline."""
        return "".join(f",{format_csv_cell(spec.sweep_point.get(axis))}" for axis in self._plan.axes) + "\n"

    def _format_line(self, spec: MethodSpec, *values: Any) -> str:
        """Return a CSV line with `values` between the prefix and the suffix of `spec`."""
        return self._format_prefix(spec) + ",".join(map(format_csv_cell, values)) + self._format_suffix(spec)

    def _iter_valid_results(self) -> Iterator[tuple[MethodSpec, Split, SplitResult]]:
        """Yield each result that is not degenerate, with its method spec and split."""
        for spec, results in self._evaluations:
            for split, result in results:
                if not result.degeneracy_reason:
                    yield spec, split, result

    def _iter_split_lines(self) -> Iterator[str]:
        """Yield the text of splits.csv: the role of each image in each split."""
        for training_size, splits in self._plan.splits.items():
            suffix = f",{training_size:g}\n" if training_size else "\n"
            for split in splits:
                for role, indices in (("train", split.train), ("test", split.test), ("duplicate", split.duplicates)):
                    lines = [f"{split.number},{self._image_cells[index]}{role}{suffix}" for index in indices.tolist()]
                    yield "".join(lines)

    def _iter_prediction_lines(self) -> Iterator[str]:
        """Yield the text of predictions.csv: the predicted person for each test image."""
        for spec, split, result in self._iter_valid_results():
            prefix = f"{self._format_prefix(spec)}{split.number},"
            predictions = zip(split.test.tolist(), result.predictions, strict=True)
            lines = [f"{prefix}{self._image_cells[index]}{self._person_cells[label]}\n" for index, label in predictions]
            yield "".join(lines)

    def _iter_misclassification_lines(self) -> Iterator[str]:
        """Yield the text of mistakes.csv: each wrong prediction, the true person's rank, and the matched image."""
        for spec, split, result in self._iter_valid_results():
            prefix = f"{self._format_prefix(spec)}{split.number},"
            has_scores = self._manifest.methods[spec.name].has_scores
            for image_index, label, rank, match_index in result.misclassifications:
                rank_cell = rank if has_scores else ""
                match_cell = "" if match_index is None else self._path_cells[match_index]
                yield f"{prefix}{self._image_cells[image_index]}{self._person_cells[label]},{rank_cell},{match_cell}\n"

    def _iter_person_lines(self) -> Iterator[str]:
        """Yield the text of people.csv: each person's correct and total counts over all splits."""
        for spec, results in self._valid_evaluations:
            test_indices = [split.test for split, _ in results]
            error_indices = [split.test[result.error_indices] for split, result in results]
            counts = count_correct_by_class(self._plan.faces.labels, test_indices, error_indices)
            prefix = self._format_prefix(spec)
            suffix = self._format_suffix(spec)
            lines = [
                f"{prefix}{self._person_cells[label]},{correct},{total}{suffix}" for label, correct, total in counts
            ]
            yield "".join(lines)

    def _iter_group_lines(self) -> Iterator[str]:
        """Yield the text of groups.csv: each group's correct and total counts on each split."""
        for spec, results in self._valid_evaluations:
            for name, group_results in group_test_results(self._plan.scorer, results, self._plan.groups).items():
                for split, test_indices, error_indices in group_results:
                    correct_count = len(test_indices) - len(error_indices)
                    yield self._format_line(spec, split.number, name, correct_count, len(test_indices))

    def _iter_group_person_lines(self) -> Iterator[str]:
        """Yield the text of group-people.csv: each person's counts and distinct test images within each group."""
        faces = self._plan.faces
        for spec, results in self._valid_evaluations:
            for name, group_results in group_test_results(self._plan.scorer, results, self._plan.groups).items():
                test_indices = [result.test_indices for result in group_results]
                error_indices = [result.error_indices for result in group_results]
                all_test_indices = np.concatenate(test_indices)
                distinct_image_labels = faces.labels[np.unique(all_test_indices)]
                image_counts = np.bincount(distinct_image_labels)
                for label, correct, total in count_correct_by_class(faces.labels, test_indices, error_indices):
                    yield self._format_line(spec, name, faces.people[label], correct, total, image_counts[label])

    @cached_property
    def _roc_curves(self) -> list[tuple[MethodSpec, str, RocCurve]]:
        """The method spec, name and curve of each ROC curve. It is computed only if a file needs it."""
        curves = []
        for spec, results in self._evaluations_with_scores:
            for name, roc in compute_roc_curves(self._plan.scorer, results).items():
                curves.append((spec, name, roc))
        return curves

    def _iter_roc_metric_lines(self) -> Iterator[str]:
        """Yield the text of measures.csv: the summary metrics of each ROC curve."""
        for spec, name, roc in self._roc_curves:
            yield self._format_line(spec, name, *compute_roc_metrics(roc))

    def _iter_roc_curve_lines(self) -> Iterator[str]:
        """Yield the text of curves.csv: sampled points of each ROC curve."""
        for spec, name, roc in self._roc_curves:
            for point in sample_roc_curve(roc):
                yield self._format_line(spec, name, *point)

    def _iter_score_lines(self) -> Iterator[str]:
        """Yield the text of scores.csv, at full precision, because rounding would create ties."""
        for spec, results in self._evaluations_with_scores:
            suffix = self._format_suffix(spec)
            for split, result in results:
                prefix = f"{self._format_prefix(spec)}{split.number},"
                comparisons = self._plan.scorer.iter_comparisons(split, self._path_cells, self._person_cells)
                trials = zip(comparisons, result.scores.ravel().tolist(), strict=True)
                lines = [
                    f"{prefix}{probe},{reference},{is_genuine:d},{score!r}{suffix}"
                    for (probe, reference, is_genuine), score in trials
                ]
                yield "".join(lines)

    def _iter_term_lines(self) -> Iterator[str]:
        """Yield the text of terms.csv: each term's share of the centered variance, averaged over the splits."""
        for spec, results in self._valid_evaluations:
            shares_by_split = [result.variance_shares for _, result in results]
            shares = np.mean(shares_by_split, axis=0).round(VARIANCE_SHARE_DECIMALS)
            for number, (term, share) in enumerate(zip(spec.expression.terms, shares, strict=True), start=1):
                yield self._format_line(spec, number, term.label, share)

    def _iter_weight_lines(self) -> Iterator[str]:
        """Yield the text of weights.csv: each split's learned weights of the terms at unit variance, with sum 1."""
        for spec, results in self._valid_evaluations:
            if not self._manifest.has_learned_weights({"method": spec.name, **spec.sweep_point}):
                continue
            for split, result in results:
                term_shares = zip(spec.expression.terms, result.variance_shares, strict=True)
                for number, (term, share) in enumerate(term_shares, start=1):
                    rounded_share = round(share, VARIANCE_SHARE_DECIMALS)
                    yield self._format_line(spec, split.number, number, term.label, rounded_share)

    def _iter_timing_lines(self, timings: list[MethodTiming]) -> Iterator[str]:
        """Yield the text of timing.csv. The time of weight learning is saved only if some method learned weights."""
        for timing in timings:
            *statistics, learning_seconds = timing.statistics
            if self._manifest.has_saved_weights:
                statistics.append(learning_seconds)
            yield self._format_line(timing.spec, *statistics)

    def _iter_spectrum_lines(self) -> Iterator[str]:
        """Yield the text of spectrum.csv: each method's normalized eigenvalues on the first split."""
        spectra = {}
        for spec, results in self._evaluations:
            _, first_result = results[0]
            spectra[spec.name] = first_result.spectrum  # Of separately tuned selections, the last one is saved.
        for name, spectrum in spectra.items():
            for component, share in enumerate(spectrum, start=1):
                yield f"{format_csv_cell(name)},{component},{share:.6g}\n"


def _iter_evaluations(plan: ExperimentPlan, results: Mapping[TaskKey, list[SplitResult]]) -> Iterator[Evaluation]:
    """Regroup `results`, which are stored by task, by method spec and component selection."""
    for spec_index, spec in enumerate(plan.method_specs):
        for selection_index, selection_spec in enumerate(plan.expand_selections(spec)):
            results_by_split = [
                (split, results[spec_index, split_index][selection_index])
                for split_index, split in enumerate(plan.get_splits(spec))
            ]
            yield Evaluation(selection_spec, results_by_split)


def _has_equivalent_config(directory: Path, config: Config) -> bool:
    """Return whether `directory` has a config.yaml with the settings of `config`, perhaps with the user's comments."""
    path = directory / CONFIG_FILENAME
    if not path.exists():
        return False
    try:
        return _format_saved_config(load_config(path), directory) == _format_saved_config(config, directory)
    except UserError:
        return False


def _format_saved_config(config: Config, directory: Path) -> str:
    """Return `config` as YAML for `directory`, with any `split.file` replaced by the copy in that directory."""
    if config.split.file:
        saved_file = Path(PAIRS_FILENAME if config.split.is_verification else "splits.csv")
        config = config.model_copy(update={"split": config.split.model_copy(update={"file": saved_file})})
    return dump_config(config, directory)
