"""Confidence intervals, paired tests and Holm's adjustment, on simulated counts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

from kpca_face.report.statistics import (
    CorrectCounts,
    adjust_p_values,
    compute_paired_difference,
    compute_wilson_interval,
)

LEAVE_ONE_OUT = 0  # as a split count


def make_single_split_counts(correct, total):
    """Return the counts of one split from per-person counts. Either argument may be a scalar."""
    correct, total = np.broadcast_arrays(correct, total)
    return CorrectCounts(correct.sum() / total.sum(), correct, total, total.sum())


def simulate_equal_methods(rng, images_per_person, split_count):
    """Yield the counts of two equally accurate methods, each with random effects of person, image and split."""
    labels = np.repeat(np.arange(len(images_per_person)), images_per_person)
    shape = (max(split_count, 1), len(labels))
    is_tested = np.ones(shape, bool) if split_count == LEAVE_ONE_OUT else rng.random(shape) < 0.5
    is_tested[:, np.cumsum(images_per_person) - 1] = True  # Every person is tested in every split.

    def sample_image_effects():
        """Return a random logit offset per image: its person's effect plus its own."""
        return rng.normal(size=len(images_per_person))[labels] + rng.normal(size=len(labels))

    shared_logits = 2 + sample_image_effects()
    for _ in range(2):
        # A test on one split makes no claim about other splits, so it has no split effect.
        split_effects = rng.normal(0, 0.3, (split_count, 1)) if split_count > 1 else np.zeros((1, 1))
        is_correct = is_tested & (rng.random(shape) < expit(shared_logits + sample_image_effects() + split_effects))
        split_accuracies = is_correct.sum(axis=1) / is_tested.sum(axis=1)
        yield CorrectCounts(
            accuracy=split_accuracies.mean(),
            correct=np.bincount(labels, is_correct.sum(axis=0)),
            total=np.bincount(labels, is_tested.sum(axis=0)),
            case_count=is_tested.any(axis=0).sum(),
            split_accuracies=split_accuracies,
            repeat_counts=np.ones(len(split_accuracies)),
        )


@pytest.mark.parametrize("split_count", [1, 3, 20, LEAVE_ONE_OUT])
@pytest.mark.parametrize(
    "images_per_person", [[10] * 40, [4] * 5, [3, 5, 8, 12, 30] * 3], ids=["orl", "tiny", "unequal"]
)
def test_false_positive_rate_is_at_most_5_percent(images_per_person, split_count):
    """In 1000 simulations of two equally accurate methods, at most 5% of the paired tests give p < 0.05."""
    rng = np.random.default_rng(0)
    is_significant = []
    for _ in range(1000):
        first, second = simulate_equal_methods(rng, images_per_person, split_count)
        is_significant.append(compute_paired_difference(first, second).p_value < 0.05)
    assert np.mean(is_significant) <= 0.05


@pytest.mark.parametrize("person_count", range(2, 9))
@pytest.mark.parametrize("image_count", [1, 100])
def test_unanimous_difference_agrees_with_sign_test(person_count, image_count):
    """If one method is always right and one always wrong, p < 0.05 exactly when a sign test over people gives that."""
    all_incorrect = make_single_split_counts([0] * person_count, image_count)
    all_correct = make_single_split_counts([image_count] * person_count, image_count)
    p_value = compute_paired_difference(all_incorrect, all_correct).p_value
    assert (p_value < 0.05) == (stats.binomtest(person_count, person_count).pvalue < 0.05)


def test_interval_is_wide_for_six_correct_predictions():
    """With 6 of 6 predictions correct, the lower limit of the Wilson interval is below 55%."""
    low, _ = compute_wilson_interval(make_single_split_counts([2, 2, 2], 2))
    assert low < 0.55


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=8))
def test_intervals_contain_estimate_and_stay_in_range(person_counts):
    """Both intervals are also wider than 0.01; a difference is antisymmetric, and excludes 0 exactly if p < 0.05."""
    total, first_correct, second_correct = np.transpose(person_counts)
    methods = [
        make_single_split_counts(np.minimum(correct, total), total)
        for correct in (first_correct, second_correct, total, 0)
    ]
    for first in methods:
        low, high = compute_wilson_interval(first)
        assert 0 <= low <= first.accuracy <= high <= 1
        assert high - low > 0.01
        for second in methods:
            forward = compute_paired_difference(first, second)
            backward = compute_paired_difference(second, first)
            assert -1 <= forward.low <= forward.mean <= forward.high <= 1
            assert forward.high - forward.low > 0.01
            assert (forward.p_value < 0.05) == (forward.low > 0 or forward.high < 0)
            assert backward == pytest.approx((-forward.mean, -forward.high, -forward.low, forward.p_value))


def test_holm_adjustment_matches_worked_example():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
