"""Ranks, the Friedman test and critical differences, against published values and independent computations."""

from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from kpca_face.report.rank_statistics import (
    compute_critical_difference,
    compute_min_dataset_count,
    rank_scores,
    run_friedman_test,
)
from kpca_face.report.ranking import Ranking

# Table 6 of Demšar (2006), in thousandths. Its ranks separate the two values that it prints as 0.975.
DEMSAR_METHODS = ["C4.5", "C4.5+m", "C4.5+cf", "C4.5+m+cf"]
DEMSAR_SCORES = np.transpose(
    [
        [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
        [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
        [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
        [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
    ]
)


def build_ranking(scores, methods, reference=None):
    """Return the ranking of `scores`, which has one row per dataset."""
    datasets = [[str(index)] for index in range(len(scores))]
    return Ranking(list(methods), datasets, np.array(scores), reference, [], [])


def test_demsar_example_has_published_ranks_and_verdicts():
    """The Nemenyi test separates no pair, and the Bonferroni–Dunn test separates only C4.5+m+cf from C4.5."""
    ranking = build_ranking(DEMSAR_SCORES, DEMSAR_METHODS)
    expected_ranks = dict(zip(DEMSAR_METHODS, [3.143, 2.000, 2.893, 1.964], strict=True))
    assert ranking.mean_ranks == pytest.approx(expected_ranks, abs=5e-4)
    # The paper does not correct for ties. A tie of t methods removes t³ − t of the 60 that each dataset contributes.
    tie_correction = 1 - (60 + 3 * 6) / (14 * 60)
    assert ranking.friedman.statistic * tie_correction == pytest.approx(9.28, abs=0.01)
    assert ranking.friedman.is_significant
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)
    assert ranking.find_cliques() == [["C4.5+m+cf", "C4.5+m", "C4.5+cf", "C4.5"]]
    reference_ranking = build_ranking(DEMSAR_SCORES, DEMSAR_METHODS, reference="C4.5")
    assert reference_ranking.critical_difference == pytest.approx(1.16, abs=0.01)
    assert [method for method in DEMSAR_METHODS if reference_ranking.are_different("C4.5", method)] == ["C4.5+m+cf"]


@pytest.mark.parametrize(
    ("method_count", "has_reference", "quantile"),
    [(2, False, 1.960), (3, False, 2.343), (4, False, 2.569), (10, False, 3.164), (4, True, 2.394)],
)
def test_critical_difference_has_published_quantile(method_count, has_reference, quantile):
    """The quantiles are those of Table 5 of Demšar (2006). With N = k(k + 1), the standard error is 1/√6."""
    dataset_count = method_count * (method_count + 1)
    critical_difference = compute_critical_difference(method_count, dataset_count, has_reference)
    assert critical_difference * 6**0.5 == pytest.approx(quantile, abs=0.001)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 3), min_size=3, max_size=3), min_size=3, max_size=4))
def test_friedman_test_equals_scipy_and_enumeration(scores):
    """With ties too, the statistic is SciPy's, and the p-value is the share of all orders that are as extreme."""
    ranks = rank_scores(np.array(scores))
    result = run_friedman_test(ranks)
    observed = np.sum(ranks.sum(axis=0) ** 2)
    rank_sums = np.array(list(product(*map(permutations, ranks)))).sum(axis=1)
    assert result.p_value == pytest.approx(np.mean(np.sum(rank_sums**2, axis=1) >= observed))
    if np.ptp(ranks):
        expected = stats.friedmanchisquare(*np.transpose(scores))
        assert result.statistic == pytest.approx(expected.statistic)
        assert result.asymptotic_p_value == pytest.approx(expected.pvalue)


def test_two_methods_get_the_sign_test():
    """Seven wins, one loss and one tie give the binomial p-value of seven out of eight."""
    ranks = rank_scores(np.array([[2, 1]] * 7 + [[1, 2], [1, 1]]))
    assert run_friedman_test(ranks).p_value == pytest.approx(stats.binomtest(7, 8).pvalue)


@pytest.mark.parametrize(("method_count", "expected_count"), [(2, 6), (3, 3), (8, 3)])
def test_minimum_dataset_count_can_be_significant(method_count, expected_count):
    """Unanimous datasets are significant at the minimum count, and one dataset fewer gives no test."""
    assert compute_min_dataset_count(method_count) == expected_count
    scores = [list(range(method_count))] * expected_count
    methods = "abcdefgh"[:method_count]
    assert build_ranking(scores, methods).friedman.is_significant
    assert build_ranking(scores[1:], methods).friedman is None


def test_cliques_are_maximal_and_require_a_significant_friedman_test():
    """Mean ranks 1 to 4 over 6 datasets have a critical difference of 1.91, which joins only neighbors."""
    assert build_ranking([[4, 3, 2, 1]] * 6, "abcd").find_cliques() == [["a", "b"], ["b", "c"], ["c", "d"]]
    assert build_ranking([[4, 3, 2, 1]] * 3, "abcd").find_cliques() == [["a", "b", "c"], ["b", "c", "d"]]
    assert build_ranking([[3, 2, 1], [3, 2, 1], [1, 2, 3]], "abc").find_cliques() == [["a", "b", "c"]]
