"""The optimizer of parameter ranges, on error counts whose minimum is known."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kpca_face.engine.registry import AUTO
from kpca_face.engine.search_range import SearchRange
from kpca_face.errors import KernelError
from kpca_face.experiment.range_search import search_ranges

UNIT_RANGE = SearchRange(0, 1, is_logarithmic=False, trial_count=60)


def record_search(count_errors, ranges, initial_settings, seed=0):
    """Return the best settings, and all settings that the search evaluated."""
    evaluated_settings = []

    def record_trial(trial_settings):
        evaluated_settings.append(trial_settings)
        return count_errors(trial_settings)

    return search_ranges(record_trial, ranges, initial_settings, seed), evaluated_settings


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 50), st.integers(1, 200), st.booleans(), st.booleans(), st.integers(2, 40), st.integers(0, 9))
def test_search_respects_bounds_and_budget(low, width, is_logarithmic, is_integer, trial_count, seed):
    """Trials are distinct, in the range, within `trial_count` and repeatable, and the best of them is returned."""
    ranges = {"x": SearchRange(low, low + width, is_logarithmic, trial_count, is_integer=is_integer)}

    def count_errors(trial_settings):
        return round(5 * math.sin(trial_settings["x"]))

    best, trials = record_search(count_errors, ranges, {"x": low}, seed)
    values = [trial["x"] for trial in trials]
    assert len(set(values)) == len(values) <= trial_count
    assert all(low <= value <= low + width for value in values)
    assert not is_integer or all(value == int(value) for value in values)
    assert count_errors(best) == min(map(count_errors, trials))
    assert record_search(count_errors, ranges, {"x": low}, seed) == (best, trials)


def test_joint_search_finds_minimum_of_diagonal_valley():
    """No change of one parameter improves the initial point, so only a joint search reaches (0.8, 0.8)."""

    def count_errors(trial):
        return 3 * abs(trial["x"] - trial["y"]) + abs(trial["x"] + trial["y"] - 1.6)

    search_range = SearchRange(0, 1, is_logarithmic=False, trial_count=200)
    best, _ = record_search(count_errors, {"x": search_range, "y": search_range}, {"x": 0.1, "y": 0.1})
    assert best == pytest.approx({"x": 0.8, "y": 0.8}, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_tie_selects_interior_of_plateau(seed):
    """With no errors from 0.5 to 0.9, the choice is near 0.7."""
    best, _ = record_search(lambda trial: 0 if 0.5 < trial["x"] < 0.9 else 1, {"x": UNIT_RANGE}, {"x": 0}, seed)
    assert 0.58 < best["x"] < 0.82


@pytest.mark.parametrize("error_count", [3, math.inf])
def test_constant_error_count_keeps_initial_value(error_count):
    """This holds also if every trial is degenerate."""
    ranges = {"x": SearchRange(0.1, 100, is_logarithmic=True, trial_count=20, is_auto_multiple=True)}
    best, trials = record_search(lambda trial: error_count, ranges, {"x": AUTO, "fixed": 2})
    assert best == {"x": AUTO, "fixed": 2}
    assert len(trials) == 20


@pytest.mark.parametrize("is_logarithmic", [False, True])
def test_small_integer_range_is_enumerated(is_logarithmic):
    """Every integer is evaluated once."""
    ranges = {"x": SearchRange(1, 20, is_logarithmic, trial_count=20, is_integer=True)}
    best, trials = record_search(lambda trial: abs(trial["x"] - 19), ranges, {"x": 2})
    assert sorted(trial["x"] for trial in trials) == list(range(1, 21))
    assert best == {"x": 19}


def test_error_of_trial_reaches_caller():
    """A plug-in that fails at one value is reported as a user error, and not as SciPy's RuntimeError."""

    def count_errors(trial):
        if trial["x"] > 0:
            raise KernelError("the plug-in failed")
        return 1

    with pytest.raises(KernelError, match="the plug-in failed"):
        record_search(count_errors, {"x": UNIT_RANGE}, {"x": 0})
