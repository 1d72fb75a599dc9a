"""Aggregation of saved runs into one accuracy per cell.

A *run* is one row of runs.csv. A *cell* is one method at one grid point and variance threshold, with a run for each
split. A swept axis is either a *condition*, which changes the images, or a *setting*, which changes a method.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kpca_face.errors import UserError
from kpca_face.result_store.columns import TUNED_THRESHOLD, UNTUNABLE_NOTE_PREFIX, Row, Threshold
from kpca_face.result_store.reader import Results

if TYPE_CHECKING:  # The statistics module imports SciPy, which printing a table does not need.
    from kpca_face.report.statistics import CorrectCounts

ACCURACY_DECIMALS = 9  # Rounding removes summation error, so that equal accuracies compare and print equal.

TUNED_THRESHOLD_RANK = 2.0  # above every fraction, so that a tuned threshold is listed last

type GridPoint = Mapping[str, Any]  # a number for each numeric axis, and a name for each categorical axis
type Condition = tuple[tuple[str, float], ...]  # (axis, value) for each condition axis


def get_threshold_rank(threshold: Threshold) -> float:
    """Return a number for ordering `threshold` and for measuring its distance from another."""
    return TUNED_THRESHOLD_RANK if threshold == TUNED_THRESHOLD else float(threshold)


def validate_reference(reference: str | None, methods: Collection[str]) -> None:
    """Raise `UserError` unless `reference` is None or one of `methods`."""
    if reference is not None and reference not in methods:
        raise UserError(f"reference '{reference}' is not one of the methods. Choose from: {', '.join(methods)}.")


class UnitCounts(NamedTuple):
    """Prediction counts over all splits for each sampling unit: a person, or a fold of pairs."""

    correct: list[int]
    total: list[int]
    case_count: int  # distinct test images or pairs


@dataclass(frozen=True, eq=False)
class Accuracy:
    """The accuracy of one cell over all splits, in percent.

    Attributes
    ----------
    threshold : float or str
        The share of the variance that the kept components carry, or `TUNED_THRESHOLD`.
    runs : list of dict
        The cell's rows of runs.csv, one per split.
    is_pooled : bool
        Whether `mean` weights each split by its number of predictions, because the splits differ in size.
    is_verification : bool
        Whether the splits are folds of image pairs.
    """

    method: str
    grid_point: GridPoint
    threshold: Threshold
    runs: list[Row]
    is_pooled: bool
    is_verification: bool

    @cached_property
    def degenerate_reason(self) -> str:
        """The reason why the cell has no accuracy, or "" if it has one.

        One failed split invalidates the cell, because a mean over the remaining splits would be biased.
        """
        for run in self.runs:
            if run["correct"] is None:
                return run.get("note") or "no result"
        return "" if self.total else "no test image"

    @property
    def is_untunable(self) -> bool:
        """Whether the cell has no accuracy because its training images give no cross-validation folds."""
        return self.degenerate_reason.startswith(UNTUNABLE_NOTE_PREFIX)

    @cached_property
    def split_accuracies(self) -> np.ndarray:
        """The accuracy of each split that scored at least one image."""
        return np.array([100 * run["correct"] / run["total"] for run in self.runs if run["total"]])

    @property
    def correct(self) -> int:
        """The number of correct predictions over all splits."""
        return sum(run["correct"] for run in self.runs)

    @property
    def total(self) -> int:
        """The number of predictions over all splits."""
        return sum(run["total"] for run in self.runs)

    @property
    def is_resampled(self) -> bool:
        """Whether a spread over splits is meaningful. It is not for a single split or for leave-one-out."""
        return 1 < len(self.split_accuracies) < self.total

    @cached_property
    def mean(self) -> float:
        """The mean of `split_accuracies`, or `correct` as a percentage of `total` if `is_pooled`."""
        mean = 100 * self.correct / self.total if self.is_pooled else float(self.split_accuracies.mean())
        return round(mean, ACCURACY_DECIMALS)

    @property
    def standard_deviation(self) -> float | None:
        """The sample standard deviation of `split_accuracies`, or None unless `is_resampled`."""
        return float(self.split_accuracies.std(ddof=1)) if self.is_resampled else None

    @property
    def standard_error(self) -> float | None:
        """The standard error of the mean over folds of pairs. None for other splits, whose test sets may overlap."""
        if self.standard_deviation is None or not self.is_verification:
            return None
        return self.standard_deviation / math.sqrt(len(self.split_accuracies))

    @property
    def spread(self) -> float | None:
        """The value after ±: the standard deviation, or for pairs the standard error that LFW's protocol requires."""
        return self.standard_error if self.is_verification else self.standard_deviation

    def compute_mean_components(self, max_components: float = math.inf) -> float:
        """Return the mean number of kept components, with each split's count limited to `max_components`."""
        return sum(min(run["components"] or 0, max_components) for run in self.runs) / len(self.runs)


class ResultSummary:
    """The accuracies of all cells of one result directory.

    Parameters
    ----------
    results : Results
    group : str, optional
        The name of a group of test images to restrict the accuracies to. The default is all test images.
    reference : str, optional
        The method that all others are tested against. The default is the config's `reference`, if it has one.

    Attributes
    ----------
    all_thresholds : list
        The thresholds of all methods, in ascending order.
    thresholds : list
        The thresholds at which methods are plotted and tested together. A method's single own threshold is not among
        them, because that method takes part at each of them.

    Raises
    ------
    UserError
        If runs.csv lacks a cell, if the cells differ in their number of splits, or if `reference` is unknown.
    """

    def __init__(self, results: Results, group: str | None = None, reference: str | None = None) -> None:
        self.results = results
        self.manifest = results.manifest
        self.group = group
        self.methods = list(self.manifest.methods)
        self.reference = self.manifest.reference if reference is None else reference
        validate_reference(self.reference, self.methods)
        self.axes = self.manifest.axes
        self.condition_axes = self.manifest.condition_axes or []
        runs_by_cell = defaultdict(list)
        for run in results.runs if group is None else results.get_group_runs(group):
            runs_by_cell[self.manifest.get_cell_key(run)].append(run)
        self._accuracy_by_cell = {cell: self._build_accuracy(runs) for cell, runs in runs_by_cell.items()}
        self.accuracies = list(self._accuracy_by_cell.values())
        self.thresholds_by_method = self._collect_thresholds_by_method()
        self.all_thresholds = self._merge_thresholds(self.methods)
        varying_methods = [name for name, method in self.manifest.methods.items() if len(method.own_thresholds) != 1]
        self.thresholds = self._merge_thresholds(varying_methods or self.methods[:1])
        self.axis_values = {axis: self._list_axis_values(axis) for axis in self.axes}
        self.correct_counts_cache: dict[Accuracy, CorrectCounts] = {}  # filled by `comparisons.get_correct_counts`
        self._require_complete_grid()

    @property
    def baseline_method(self) -> str:
        """The method from which figures measure differences: `reference`, or else the first method."""
        return self.reference or self.methods[0]

    @cached_property
    def valid_accuracies(self) -> list[Accuracy]:
        """The accuracies of the cells that are not degenerate."""
        return [accuracy for accuracy in self.accuracies if not accuracy.degenerate_reason]

    @cached_property
    def groups(self) -> list[ResultSummary]:
        """One summary for each group of test images."""
        return [ResultSummary(self.results, group, self.reference) for group in self.manifest.groups]

    def get_condition(self, grid_point: GridPoint) -> Condition:
        """Return the test condition of `grid_point`. Accuracies are comparable only within one condition."""
        return tuple((axis, grid_point[axis]) for axis in self.condition_axes)

    def get_setting_axes(self, method: str) -> list[str]:
        """Return the swept axes that are parameters of `method`."""
        return [axis for axis in self.manifest.methods[method].axes if axis not in self.condition_axes]

    def get_accuracy(self, method: str, threshold: Threshold, grid_point: GridPoint | None = None) -> Accuracy:
        """Return the accuracy of one cell. Axes of `grid_point` that do not apply to `method` are ignored."""
        row = {**(grid_point or {}), "method": method, "threshold": threshold}
        return self._accuracy_by_cell[self.manifest.get_cell_key(row)]

    def find_accuracy(self, method: str, threshold: Threshold, grid_point: GridPoint | None = None) -> Accuracy | None:
        """Return the result of `get_accuracy`, or None if `method` is not evaluated at `threshold`."""
        if threshold not in self.thresholds_by_method[method]:
            return None
        return self.get_accuracy(method, threshold, grid_point)

    def get_nearest_accuracy(self, method: str, threshold: Threshold, grid_point: GridPoint | None = None) -> Accuracy:
        """Return the accuracy of `method` at the one of its thresholds that is nearest to `threshold`."""
        rank = get_threshold_rank(threshold)
        nearest = min(self.thresholds_by_method[method], key=lambda other: abs(get_threshold_rank(other) - rank))
        return self.get_accuracy(method, nearest, grid_point)

    def find_plotted_accuracy(
        self, method: str, threshold: Threshold, grid_point: GridPoint | None = None
    ) -> Accuracy | None:
        """Return the cell of `method` that a figure shows at `threshold`, which is ignored if it has only one."""
        if len(self.thresholds_by_method[method]) == 1:
            return self.get_nearest_accuracy(method, threshold, grid_point)
        return self.find_accuracy(method, threshold, grid_point)

    def get_unit_counts(self, accuracy: Accuracy) -> UnitCounts:
        """Return the prediction counts of `accuracy` per person, or per fold for a pairs protocol."""
        if self.manifest.split.pair_count:
            return UnitCounts(
                correct=[run["correct"] for run in accuracy.runs],
                total=[run["total"] for run in accuracy.runs],
                case_count=accuracy.total,
            )
        cell = self.manifest.get_cell_key(accuracy.runs[0])
        if self.group is None:
            split_set = self.results.get_split_set(accuracy.runs[0])
            correct_by_person = self.results.correct_by_person[cell]
            return UnitCounts(
                correct=[correct_by_person[person] for person in split_set.test_counts_by_person],
                total=list(split_set.test_counts_by_person.values()),
                case_count=split_set.test_image_count,
            )
        person_rows = self.results.person_rows_by_group[cell, self.group]
        return UnitCounts(
            correct=[row["correct"] for row in person_rows],
            total=[row["total"] for row in person_rows],
            case_count=sum(row["images"] for row in person_rows),
        )

    def list_grid_points(self, method: str | None = None) -> list[GridPoint]:
        """Return every combination of swept values, over the axes of `method` or by default over all axes."""
        axes = self.axes if method is None else self.manifest.methods[method].axes
        values_by_axis = [self.axis_values[axis] for axis in axes]
        return [dict(zip(axes, values, strict=True)) for values in product(*values_by_axis)]

    def find_best_accuracy(self, method: str | None = None, threshold: Threshold | None = None) -> Accuracy | None:
        """Return the highest accuracy, optionally of one `method` or `threshold`, or None if all are degenerate.

        The cell is selected on the test images, so its accuracy is optimistically biased.
        """
        candidates = [
            accuracy
            for accuracy in self.valid_accuracies
            if method in (None, accuracy.method) and threshold in (None, accuracy.threshold)
        ]
        return max(candidates, key=lambda accuracy: accuracy.mean, default=None)

    def find_best_accuracies(self) -> list[Accuracy]:
        """Return all cells that tie for the highest accuracy."""
        best = self.find_best_accuracy()
        if best is None:
            return []
        return [accuracy for accuracy in self.valid_accuracies if accuracy.mean == best.mean]

    def find_best_per_method(self, condition: Condition) -> list[Accuracy]:
        """Return each method's highest accuracy in `condition`, over all thresholds and settings."""
        best_by_method: dict[str, Accuracy] = {}
        for accuracy in self.valid_accuracies:
            if self.get_condition(accuracy.grid_point) != condition:
                continue
            best = best_by_method.get(accuracy.method)
            if best is None or accuracy.mean > best.mean:
                best_by_method[accuracy.method] = accuracy
        return list(best_by_method.values())

    def compute_classifier_dimensions(self, accuracy: Accuracy) -> float:
        """Return the mean number of dimensions that the classifier uses.

        This is the number of kept components, except that C classes define at most C − 1 Fisher discriminants.
        """
        if not self.manifest.has_discriminants(accuracy.runs[0]):
            return accuracy.compute_mean_components()
        return accuracy.compute_mean_components(max_components=max(self.manifest.split.enrolled_person_count - 1, 1))

    def _build_accuracy(self, runs: list[Row]) -> Accuracy:
        """Return the accuracy of the cell that consists of `runs`."""
        first_run = runs[0]
        method = first_run["method"]
        test_sizes = [run["total"] or 0 for run in runs]
        # Unscored duplicates alone do not make the splits unequal.
        has_unequal_splits = max(test_sizes) - min(test_sizes) > self.manifest.split.duplicate_count
        return Accuracy(
            method=method,
            grid_point={axis: first_run[axis] for axis in self.manifest.methods[method].axes},
            threshold=first_run["threshold"],
            runs=runs,
            is_pooled=self.group is not None or has_unequal_splits,
            is_verification=bool(self.manifest.split.pair_count),
        )

    def _collect_thresholds_by_method(self) -> dict[str, list[Threshold]]:
        """Return each method's own thresholds, or else those that occur in the rows of the methods without any."""
        methods = self.manifest.methods
        shared_thresholds = {cell.threshold for cell in self.accuracies if not methods[cell.method].own_thresholds}
        return {
            name: sorted(method.own_thresholds or shared_thresholds, key=get_threshold_rank)
            for name, method in methods.items()
        }

    def _merge_thresholds(self, methods: list[str]) -> list[Threshold]:
        """Return the distinct thresholds of `methods` in ascending order."""
        thresholds = {threshold for method in methods for threshold in self.thresholds_by_method[method]}
        return sorted(thresholds, key=get_threshold_rank)

    def _list_axis_values(self, axis: str) -> list[Any]:
        """Return the distinct values of a swept axis: names in the config's order, or numbers in ascending order."""
        if axis in self.manifest.choices_by_axis:
            return self.manifest.choices_by_axis[axis]
        return sorted({accuracy.grid_point[axis] for accuracy in self.accuracies if axis in accuracy.grid_point})

    def _require_complete_grid(self) -> None:
        """Raise UserError unless every cell is present and all cells have the same number of runs."""
        expected_cells = set()
        for method, thresholds in self.thresholds_by_method.items():
            for threshold, grid_point in product(thresholds, self.list_grid_points(method)):
                expected_cells.add((method, threshold, *grid_point.values()))
        has_all_methods = {accuracy.method for accuracy in self.accuracies} == set(self.methods)
        run_counts = {len(accuracy.runs) for accuracy in self.accuracies}
        if self._accuracy_by_cell.keys() != expected_cells or not has_all_methods or len(run_counts) != 1:
            raise UserError(
                f"{self.results.folder / 'runs.csv'} is missing rows: it requires one for each method, grid point, "
                "threshold and split. Run the experiment again."
            )
