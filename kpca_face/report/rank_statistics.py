"""Ranks of methods over datasets, the Friedman test and critical differences (Demšar, 2006)."""

import math
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import stats

from kpca_face.report.statistics import SIGNIFICANCE_LEVEL

MIN_DATASET_COUNT = 3  # Two datasets could be significant only because they agree on the order of many methods.
MAX_PERMUTATION_COUNT = 99_999
PERMUTATION_SEED = 0
RANKS_PER_BATCH = 1_000_000  # limits the memory of the permutation test


class FriedmanResult(NamedTuple):
    """The Friedman statistic with the correction for ties, and its permutation and chi-squared p-values."""

    statistic: float
    p_value: float
    asymptotic_p_value: float

    @property
    def is_significant(self) -> bool:
        """Whether `p_value` is below `SIGNIFICANCE_LEVEL`."""
        return self.p_value < SIGNIFICANCE_LEVEL


def rank_scores(scores: np.ndarray) -> np.ndarray:
    """Return the ranks within each row of `scores`. The highest score has rank 1, and ties share their mean rank."""
    return stats.rankdata(-scores, axis=1)


def compute_min_dataset_count(method_count: int) -> int:
    """Return the number of datasets that a test of `method_count` methods, at least 2, requires.

    If N datasets all order k methods alike, the p-value is (k!)^(1 − N). That must be below `SIGNIFICANCE_LEVEL`.
    """
    order_count = math.factorial(method_count)
    return next(size for size in count(MIN_DATASET_COUNT) if order_count ** (size - 1) > 1 / SIGNIFICANCE_LEVEL)


def run_friedman_test(ranks: np.ndarray) -> FriedmanResult:
    """Test whether all methods have the same expected rank.

    `ranks` has the shape (dataset_count, method_count). With d the ranks minus their mean, the statistic is::

        (method_count − 1) · Σ_method (Σ_dataset d)² / Σ d²

    It equals that of `scipy.stats.friedmanchisquare`, which does not accept two methods. The p-value permutes the ranks
    within each dataset: in all ways, or at random if there are more than `MAX_PERMUTATION_COUNT`.
    """
    method_count = ranks.shape[1]
    deviations = ranks - ranks.mean()
    sum_of_squares = float(np.vdot(deviations, deviations))
    if not sum_of_squares:
        return FriedmanResult(statistic=0.0, p_value=1.0, asymptotic_p_value=1.0)
    # The statistic does not depend on the order of the methods, so the first dataset needs no permutation.
    fixed_deviations = deviations[0]
    permuted_deviations = deviations[1:]

    def compute_statistic(*method_deviations: np.ndarray, axis: int) -> np.ndarray:
        totals = [fixed + other.sum(axis) for fixed, other in zip(fixed_deviations, method_deviations, strict=True)]
        return (method_count - 1) * sum(total**2 for total in totals) / sum_of_squares

    result = stats.permutation_test(
        list(permuted_deviations.T),
        compute_statistic,
        permutation_type="samples",
        vectorized=True,
        n_resamples=MAX_PERMUTATION_COUNT,
        batch=math.ceil(RANKS_PER_BATCH / ranks.size),
        alternative="greater",
        rng=PERMUTATION_SEED,
    )
    asymptotic_p_value = stats.chi2.sf(result.statistic, method_count - 1)
    return FriedmanResult(float(result.statistic), float(result.pvalue), float(asymptotic_p_value))


def compute_critical_difference(method_count: int, dataset_count: int, has_reference: bool) -> float:
    """Return the smallest significant difference of mean ranks.

    It is that of the Nemenyi test of all pairs, or if `has_reference` that of the Bonferroni–Dunn test.
    """
    if has_reference:
        quantile = stats.norm.isf(SIGNIFICANCE_LEVEL / (2 * (method_count - 1)))
    else:
        quantile = stats.studentized_range.isf(SIGNIFICANCE_LEVEL, method_count, math.inf) / math.sqrt(2)
    return float(quantile) * math.sqrt(method_count * (method_count + 1) / (6 * dataset_count))
