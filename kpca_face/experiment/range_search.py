"""A joint search of parameter ranges for the fewest errors, by SciPy's differential evolution.

Source: Storn and Price, "Differential evolution: a simple and efficient heuristic for global optimization over
continuous spaces" (1997).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from kpca_face.engine.expression.tree import ParameterSettings
from kpca_face.engine.registry import Setting
from kpca_face.engine.search_range import SearchRange
from kpca_face.utils.libraries import IMPORT_LOCK

POPULATION_PER_GENERATION = 2  # The trials are divided so that the population is this multiple of the generation count.

type ErrorCounter = Callable[[ParameterSettings], float]
type Point = tuple[Setting, ...]  # a setting for each range


class Trial(NamedTuple):
    """The error count at a point, and the point's position from 0 to 1 in each range."""

    error_count: float
    positions: Sequence[float]


def search_ranges(
    count_errors: ErrorCounter, ranges: Mapping[str, SearchRange], initial_settings: ParameterSettings, seed: int
) -> dict[str, Setting]:
    """Return `initial_settings` with the values within `ranges` that gave the fewest errors.

    Error counts have plateaus. The initial values are kept unless a trial has fewer errors. Of several best trials,
    the one nearest to their centroid wins, because it is least likely to be at the edge of the plateau.

    Parameters
    ----------
    count_errors : callable
        Returns the error count of complete settings, or infinity if they cannot be fitted.
    ranges : mapping of str to SearchRange
        The range of each parameter. Their largest `trial_count` limits the number of distinct points that are
        evaluated, including the initial one.
    initial_settings : mapping of str to Setting
        The initial value of each parameter in `ranges`, and the fixed values of any others.
    seed : int
        The seed of the optimizer.
    """
    trial_count = max(search_range.trial_count for search_range in ranges.values())
    initial_point = tuple(initial_settings[name] for name in ranges)
    initial_error_count = count_errors(initial_settings)
    trials: dict[Point, Trial] = {}

    def build_settings(point: Point) -> dict[str, Setting]:
        """Return `initial_settings` with the values of `point`."""
        return {**initial_settings, **dict(zip(ranges, point, strict=True))}

    def is_budget_spent() -> bool:
        """Return whether `trial_count` points have been evaluated."""
        return len(trials) + 1 >= trial_count

    def evaluate_positions(positions: Sequence[float]) -> float:
        """Return the error count at `positions`. No point is evaluated twice, and none beyond the budget."""
        positions = list(map(float, positions))
        point = tuple(map(SearchRange.compute_setting, ranges.values(), positions, strict=True))
        if point == initial_point:
            return initial_error_count
        if point not in trials:
            if is_budget_spent():
                return math.inf
            trials[point] = Trial(count_errors(build_settings(point)), positions)
        return trials[point].error_count

    if math.prod(search_range.setting_count for search_range in ranges.values()) <= trial_count:
        for positions in product(*(search_range.list_integer_positions() for search_range in ranges.values())):
            evaluate_positions(positions)
    else:
        _run_optimizer(evaluate_positions, is_budget_spent, len(ranges), trial_count, seed)

    if all(trial.error_count >= initial_error_count for trial in trials.values()):
        return dict(initial_settings)
    return build_settings(_select_central_best_point(trials))


def _run_optimizer(
    evaluate_positions: Callable[[Sequence[float]], float],
    is_budget_spent: Callable[[], bool],
    dimension_count: int,
    trial_count: int,
    seed: int,
) -> None:
    """Minimize `evaluate_positions` on the unit cube until `is_budget_spent`, for at most `trial_count` generations."""
    with IMPORT_LOCK:
        from scipy.optimize import differential_evolution

    population_size = math.sqrt(POPULATION_PER_GENERATION * trial_count)
    try:
        differential_evolution(
            evaluate_positions,
            bounds=[(0, 1)] * dimension_count,
            popsize=math.ceil(population_size / dimension_count),  # SciPy multiplies it by the number of dimensions.
            maxiter=trial_count,
            callback=lambda intermediate_result: is_budget_spent(),
            tol=0,
            atol=-1,  # Equal error counts indicate a plateau and not convergence, so that test is disabled.
            polish=False,  # Polishing requires gradients.
            rng=seed,
        )
    except RuntimeError as error:  # SciPy wraps a ValueError of the first generation, such as a plug-in's error.
        raise error.__cause__ or error from None


def _select_central_best_point(trials: Mapping[Point, Trial]) -> Point:
    """Return the point that is nearest to the centroid of those with the fewest errors."""
    min_error_count = min(trial.error_count for trial in trials.values())
    best_positions = {point: trial.positions for point, trial in trials.items() if trial.error_count == min_error_count}
    centroid = [fmean(coordinates) for coordinates in zip(*best_positions.values(), strict=True)]
    return min(best_positions, key=lambda point: math.dist(best_positions[point], centroid))
