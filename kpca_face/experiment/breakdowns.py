"""Statistics of one method beyond its accuracy: counts by class and by group, and ROC curves."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kpca_face.protocols.roc import RocCurve
from kpca_face.protocols.scorer import Scorer, SplitResult
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array, Indices

type ResultsBySplit = Sequence[tuple[Split, SplitResult]]

REPORTED_FALSE_ACCEPT_RATES = (0.01, 0.001)
CURVE_FALSE_ACCEPT_RATES = 10 ** (np.arange(-120, 1) / 20)  # from 1e-6 to 1, with 20 points per decade


class ClassCounts(NamedTuple):
    """The number of correct predictions and of all predictions for the test images of one class."""

    label: int
    correct_count: int
    total_count: int


class GroupResult(NamedTuple):
    """The test images of a group on one split, and the misclassified ones, as indices into the face set."""

    split: Split
    test_indices: Indices
    error_indices: Indices


def count_correct_by_class(
    labels: Indices, test_indices: Sequence[Indices], error_indices: Sequence[Indices]
) -> Iterator[ClassCounts]:
    """Yield the counts of each class that has test images, summed over the splits.

    Parameters
    ----------
    labels : ndarray of shape (n_images,)
        The class of each image in the face set.
    test_indices, error_indices : sequence of ndarray
        For each split, the indices into `labels` of the test images, and of the misclassified ones.
    """
    test_labels = labels[np.concatenate(test_indices)]
    error_labels = labels[np.concatenate(error_indices)]
    total_counts = np.bincount(test_labels)
    correct_counts = total_counts - np.bincount(error_labels, minlength=len(total_counts))
    for label, (correct, total) in enumerate(zip(correct_counts.tolist(), total_counts.tolist(), strict=True)):
        if total:
            yield ClassCounts(label, correct, total)


def group_test_results(
    scorer: Scorer, results: ResultsBySplit, user_groups: Mapping[str, Array]
) -> dict[str, list[GroupResult]]:
    """Return the result on each split, by group name, for the groups of `scorer` and for `user_groups`.

    Each value of `user_groups` is a boolean mask over the whole face set.
    """
    results_by_group = defaultdict(list)
    for split, result in results:
        error_positions = np.array(result.error_indices, np.intp)
        user_masks = {name: mask[split.test] for name, mask in user_groups.items()}
        masks = scorer.get_group_masks(split) | user_masks
        for name, is_member in masks.items():
            member_errors = error_positions[is_member[error_positions]]
            results_by_group[name].append(GroupResult(split, split.test[is_member], split.test[member_errors]))
    return results_by_group


def compute_roc_curves(scorer: Scorer, results: ResultsBySplit) -> dict[str, RocCurve]:
    """Return each ROC curve that `scorer` defines, by name, from the trials of all splits in `results`."""
    trials_by_split = [scorer.collect_trials(split, result.scores) for split, result in results]
    curves = {}
    for name in trials_by_split[0]:
        curves[name] = RocCurve.from_trials([trials[name] for trials in trials_by_split])
    return curves


def compute_roc_metrics(roc: RocCurve) -> list[float | None]:
    """Return the AUC, the equal error rate, and the true accept rate at each of `REPORTED_FALSE_ACCEPT_RATES`.

    A true accept rate is None if `roc` has too few impostor trials to measure its false accept rate.
    """
    metrics: list[float | None] = [roc.compute_auc(), roc.compute_equal_error_rate()]
    for rate in REPORTED_FALSE_ACCEPT_RATES:
        metrics.append(roc.get_true_accept_rate(rate) if _is_measurable(roc, rate) else None)
    return metrics


def sample_roc_curve(roc: RocCurve) -> list[tuple[float, float]]:
    """Return (false accept rate, true accept rate) at each measurable rate in `CURVE_FALSE_ACCEPT_RATES`."""
    false_accept_rates = CURVE_FALSE_ACCEPT_RATES.tolist()
    return [(rate, roc.get_true_accept_rate(rate)) for rate in false_accept_rates if _is_measurable(roc, rate)]


def _is_measurable(roc: RocCurve, false_accept_rate: float) -> bool:
    """Return whether `false_accept_rate` amounts to at least one impostor trial of `roc`."""
    return false_accept_rate * roc.impostor_count >= 1
