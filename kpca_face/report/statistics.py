"""Confidence intervals and paired tests, computed from prediction counts.

The sampling unit is a person, or a fold of pairs. Single predictions are not independent samples, because one
person's errors are correlated and random splits test the same images repeatedly.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

SIGNIFICANCE_LEVEL = 0.05
# The variance of this many typical units is added to that of a paired difference. With 3, a few unanimous units are
# significant exactly when the sign test finds them significant.
PRIOR_UNIT_COUNT = 3
MIN_SPLIT_RANGE = 1e-12  # A smaller range of per-split values is rounding error.


@dataclass(frozen=True)
class CorrectCounts:
    """The prediction counts of one method. Accuracies are fractions from 0 to 1.

    Attributes
    ----------
    accuracy : float
    correct, total : ndarray of shape (unit_count,)
        Each unit's correct predictions and all its predictions, summed over the splits.
    case_count : int
        The number of distinct test images or pairs.
    split_accuracies : ndarray of shape (split_count,)
        The accuracy on each distinct random split. Empty if the splits are not random.
    repeat_counts : ndarray of shape (split_count,)
        How often each of those splits was run.
    """

    accuracy: float
    correct: np.ndarray
    total: np.ndarray
    case_count: int
    split_accuracies: np.ndarray = field(default_factory=lambda: np.empty(0))
    repeat_counts: np.ndarray = field(default_factory=lambda: np.empty(0))


class MeanDifference(NamedTuple):
    """A difference of two accuracies as a fraction, with its 95% confidence interval and two-sided p-value."""

    mean: float
    low: float
    high: float
    p_value: float


def compute_wilson_interval(counts: CorrectCounts) -> tuple[float, float]:
    """Return the lower and upper 95% confidence limits of `counts.accuracy`.

    This is the score interval of Wilson (1927), with a Student's t quantile::

        (p + k/2 ± sqrt(k·p·(1 − p) + k²/4)) / (1 + k),  where k = t² / n

    p is the accuracy. n is the effective sample size p·(1 − p) / variance, and at most `counts.case_count`.
    With fewer than two units the variance is unknown, and the interval is (0, 1).
    """
    if len(counts.total) < 2:
        return 0.0, 1.0
    accuracy = counts.accuracy
    variance, degrees_of_freedom = _estimate_variance(
        counts.correct, counts.total, counts.split_accuracies, counts.repeat_counts
    )
    effective_size = min(accuracy * (1 - accuracy) / variance, counts.case_count) if variance else counts.case_count
    shrinkage = stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2) ** 2 / effective_size
    center = accuracy + shrinkage / 2
    margin = math.sqrt(shrinkage * accuracy * (1 - accuracy) + shrinkage**2 / 4)
    # The clipping only removes rounding error: the exact limits satisfy 0 <= low <= accuracy <= high <= 1.
    low = min((center - margin) / (1 + shrinkage), accuracy)
    high = max((center + margin) / (1 + shrinkage), accuracy)
    return float(max(low, 0)), float(min(high, 1))


def compute_paired_difference(first: CorrectCounts, second: CorrectCounts) -> MeanDifference:
    """Return `second.accuracy` minus `first.accuracy`, with a paired t-test (Student, 1908).

    The statistic is t = difference / sqrt(variance), where the variance is estimated from the per-unit and per-split
    differences. Both arguments must have the same units and splits. With fewer than two units, the interval is
    (−1, 1) and the p-value is 1.
    """
    mean = second.accuracy - first.accuracy
    unit_differences = second.correct - first.correct
    if len(unit_differences) < 2:
        return MeanDifference(mean, low=-1.0, high=1.0, p_value=1.0)
    # Units that agree by chance have no sample variance. The prior assumes that other units could have differed as
    # much as the observed ones do, or by one test case if none differs.
    if unit_differences.any():
        nonzero_differences = unit_differences[unit_differences != 0]
        typical_square = np.mean(nonzero_differences**2.0)
    else:
        typical_square = (first.total.sum() / first.case_count) ** 2
    variance, degrees_of_freedom = _estimate_variance(
        unit_differences,
        first.total,
        second.split_accuracies - first.split_accuracies,
        first.repeat_counts,
        prior_sum_of_squares=PRIOR_UNIT_COUNT * typical_square,
    )
    standard_error = math.sqrt(variance)
    margin = float(stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2)) * standard_error
    p_value = 2 * float(stdtr(degrees_of_freedom, -abs(mean) / standard_error))
    return MeanDifference(mean, low=max(mean - margin, -1.0), high=min(mean + margin, 1.0), p_value=p_value)


def adjust_p_values(p_values: list[float]) -> list[float]:
    """Return `p_values` in the same order, adjusted for multiple testing by the method of Holm (1979).

    The i-th smallest of m values becomes min(1, max over j <= i of (m − j + 1)·p_j).
    """
    order = np.argsort(p_values, kind="stable")
    multipliers = np.arange(len(order), 0, -1)
    scaled_p_values = np.sort(p_values) * multipliers
    adjusted_p_values = np.empty(len(order))
    adjusted_p_values[order] = np.maximum.accumulate(scaled_p_values)
    return np.minimum(adjusted_p_values, 1).tolist()


def _estimate_variance(
    unit_counts: np.ndarray,
    unit_totals: np.ndarray,
    split_values: np.ndarray,
    repeat_counts: np.ndarray,
    prior_sum_of_squares: float = 0,
) -> tuple[float, float]:
    """Return the variance of the ratio r = Σc / Σn, and its degrees of freedom by Satterthwaite (1946).

    For P units with counts c and totals n, and distinct splits that were each run w times::

        P/(P − 1) · (Σ(c − r·n)² + prior_sum_of_squares) / (Σn)²  +  var(split_values) · Σw² / (Σw)²
    """
    unit_count = len(unit_totals)
    prediction_count = unit_totals.sum()
    residuals = unit_counts - unit_totals * unit_counts.sum() / prediction_count
    sum_of_squares = residuals @ residuals + prior_sum_of_squares
    unit_variance = sum_of_squares / prediction_count**2 * unit_count / (unit_count - 1)
    split_count = len(split_values)
    if split_count < 2 or np.ptp(split_values) < MIN_SPLIT_RANGE:
        return unit_variance, unit_count - 1
    split_variance = split_values.var(ddof=1) * (repeat_counts @ repeat_counts) / repeat_counts.sum() ** 2
    variance = unit_variance + split_variance
    degrees_of_freedom = variance**2 / (unit_variance**2 / (unit_count - 1) + split_variance**2 / (split_count - 1))
    return variance, degrees_of_freedom
