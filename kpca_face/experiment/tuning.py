"""Choosing parameters by cross-validation within the training images.

Parameters with candidate lists are searched by coordinate descent in three stages, as in the paper:

1. each kernel parameter, with only the terms that use it;
2. the weights and the other operators' parameters, with the full expression;
3. each kernel parameter again, among the neighbors of its first choice, with the full expression.

Parameters with ranges are then searched jointly, and those with lists once more. A tuned `threshold` or `components`
needs no fit of its own: each fit is scored at all their candidates, and the best counts. See docs/tuning.md.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import product
from typing import cast

from kpca_face.config.values import get_scalar
from kpca_face.engine.expression.tree import Expression, ParameterSettings, ParameterValues, Term
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import Setting
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import DegenerateKernelError, UntunableSplitError
from kpca_face.experiment.range_search import search_ranges
from kpca_face.protocols.closed_set import ClosedSetScorer
from kpca_face.protocols.split import Split

type ErrorCounts = list[float]  # on one fold, for each component selection; infinite if the kernel is degenerate


def tune_parameters(spec: MethodSpec, cache: PairwiseCache, split: Split) -> list[MethodSpec]:
    """Return copies of `spec` with the best value of each parameter in `spec.parameter_grid`.

    Each component selection is tuned separately, on folds of the training images of `split`. Selections with the
    same best values share a copy, so the copies partition `spec.selections` by their `requested_selections`.
    Their `selections` differ from those only by a tuned threshold or component limit.

    Raises
    ------
    UntunableSplitError
        If no folds can be made.
    DegenerateKernelError
        If every candidate gives a degenerate kernel.
    """
    if not spec.parameter_grid:
        return [replace(spec, requested_selections=spec.selections)]
    folds = split.make_folds(spec.seed, keep_within_class_variation=spec.needs_within_class_variation)
    search = ParameterSearch(spec, cache, folds)
    selections_by_settings = defaultdict(list)
    for selection in spec.selections:
        settings = search.find_best_settings(selection)
        selections_by_settings[tuple(settings.items())].append(selection)
    tuned_specs = []
    for setting_items, selections in selections_by_settings.items():
        settings = dict(setting_items)
        search.check_not_degenerate(settings)
        tied_parameters = tuple(name for name in settings if search.is_tied(settings, name, selections))
        tuned_specs.append(replace(apply_tuned_settings(spec, settings, selections), tied_parameters=tied_parameters))
    return tuned_specs


def apply_tuned_settings(
    spec: MethodSpec, settings: ParameterSettings, selections: Sequence[ComponentSelection]
) -> MethodSpec:
    """Return a copy of `spec` with nothing left to tune, given the best `settings` for `selections`."""
    selection_settings = {name: settings[name] for name in spec.selection_grid}
    return replace(
        spec.copy_with_settings(settings),
        selections=tuple(_override_selection(selection, selection_settings) for selection in selections),
        requested_selections=tuple(selections),
        parameter_grid={},
        parameter_ranges={},
    )


class ParameterSearch:
    """A search of `spec.parameter_grid` for the fewest classification errors on `folds`.

    Each component selection has its own best settings, so its result does not depend on which other selections were
    requested. A candidate is still fitted only once per fold, because its error counts for all selections are stored
    in `cache`. Methods that evaluate the same expression share those counts.
    """

    def __init__(self, spec: MethodSpec, cache: PairwiseCache, folds: Sequence[Split]) -> None:
        if not folds:
            raise UntunableSplitError(
                "tune needs two different training images of at least one person. "
                f"Give {', '.join(spec.parameter_grid)} a fixed value, or use more training images."
            )
        self._selection_grid = spec.selection_grid
        # The order is descending, so that a tie keeps the most components.
        combinations = product(*map(reversed, self._selection_grid.values()))
        self._selection_candidates = [dict(zip(self._selection_grid, values, strict=True)) for values in combinations]
        scored_selections = dict.fromkeys(
            _override_selection(selection, candidate)
            for selection, candidate in product(spec.selections, self._selection_candidates)
        )
        self._selection_indices = {selection: index for index, selection in enumerate(scored_selections)}
        self._spec = replace(spec, selections=tuple(scored_selections))
        self._cache = cache
        self._folds = folds
        options = replace(
            self._spec,
            expression=Expression(()),
            settings={},
            parameter_grid={},
            parameter_ranges={},
            name="",
            sweep_point={},
        )
        self._options_key = repr(options)
        folds_key = b"".join(fold.train.tobytes() for fold in folds)
        self._error_futures: dict[object, Future[ErrorCounts]] = cache.get_search_cache(folds_key)

    def find_best_settings(self, selection: ComponentSelection) -> dict[str, Setting]:
        """Return the best setting of each tuned parameter, for one of `spec.selections`."""
        spec = self._spec
        indices = [self._get_selection_index(selection, candidate) for candidate in self._selection_candidates]
        ranges = {name: spec.parameter_ranges[name] for name in spec.parameter_grid if name in spec.parameter_ranges}
        grid = {
            name: candidates
            for name, candidates in spec.parameter_grid.items()
            if name not in ranges and name not in self._selection_grid
        }
        settings = self._search_grid(grid, {name: spec.settings[name] for name in spec.parameter_grid}, indices)
        if ranges:
            count_errors = partial(self._count_errors, spec.expression, selection_indices=indices)
            settings = search_ranges(count_errors, ranges, settings, spec.seed)
            for name, candidates in grid.items():
                settings[name] = self._select_candidate(spec.expression, settings, name, candidates, indices)
        if self._selection_grid:
            fold_errors = list(self._iter_fold_errors(spec.expression, settings))
            error_counts = [sum(errors[index] for errors in fold_errors) for index in indices]
            settings |= self._selection_candidates[error_counts.index(min(error_counts))]
        return settings

    def check_not_degenerate(self, best_settings: ParameterSettings) -> None:
        """Raise `DegenerateKernelError` if `best_settings`, and so every candidate, is degenerate on some fold."""
        spec = self._spec.copy_with_settings(best_settings)
        for fold, errors in zip(self._folds, self._iter_fold_errors(spec.expression, best_settings), strict=True):
            if math.inf not in errors:
                continue
            try:
                ClosedSetScorer().fit_and_score(spec, self._cache, fold)  # Refit to obtain the cause.
            except DegenerateKernelError as error:
                raise DegenerateKernelError(
                    f"tune found no candidate for {', '.join(best_settings)} that works on every cross-validation "
                    f"fold, because {error}"
                ) from None

    def is_tied(self, best_settings: ParameterSettings, name: str, selections: Sequence[ComponentSelection]) -> bool:
        """Return whether all usable candidates for `name` have the error counts of `best_settings` on every fold."""
        if best_settings[name] != self._spec.settings[name]:
            return False
        has_alternative = False
        for candidate in self._spec.parameter_grid[name]:
            if candidate == best_settings[name]:
                continue
            candidate_fold_errors = self._iter_selected_errors({**best_settings, name: candidate}, selections)
            best_fold_errors = self._iter_selected_errors(best_settings, selections)
            for errors, best_errors in zip(candidate_fold_errors, best_fold_errors, strict=True):
                if math.inf in errors:
                    break
                if errors != best_errors:
                    return False
            else:
                has_alternative = True
        return has_alternative

    def _search_grid(
        self, grid: Mapping[str, Sequence[Setting]], initial_settings: ParameterSettings, indices: Sequence[int]
    ) -> dict[str, Setting]:
        """Return `initial_settings` after the three stages of coordinate descent over `grid`."""
        expression = self._spec.expression
        kernel_parameters = [name for name in grid if name in expression.parameters and not expression.is_weight(name)]
        other_parameters = [name for name in grid if name not in kernel_parameters]
        settings = dict(initial_settings)
        for name in kernel_parameters:
            subexpression = expression.select_terms_using(name)
            settings[name] = self._select_candidate(subexpression, settings, name, grid[name], indices)
        for name in other_parameters:
            settings[name] = self._select_candidate(expression, settings, name, grid[name], indices)
        if len(expression.terms) > 1:
            for name in kernel_parameters:
                index = grid[name].index(settings[name])
                neighbors = grid[name][max(index - 1, 0) : index + 2]
                settings[name] = self._select_candidate(expression, settings, name, neighbors, indices)
        return settings

    def _select_candidate(
        self,
        expression: Expression,
        settings: ParameterSettings,
        name: str,
        candidates: Sequence[Setting],
        selection_indices: Sequence[int],
    ) -> Setting:
        """Return the candidate for `name` with the fewest errors. In a tie, the nearest to `settings[name]` wins."""
        current_index = candidates.index(settings[name])
        best_candidate = settings[name]
        min_error_count = math.inf
        for candidate in sorted(candidates, key=lambda value: abs(candidates.index(value) - current_index)):
            candidate_settings = {**settings, name: candidate}
            error_count = self._count_errors(expression, candidate_settings, selection_indices, min_error_count)
            if error_count < min_error_count:
                best_candidate = candidate
                min_error_count = error_count
        return best_candidate

    def _count_errors(
        self,
        expression: Expression,
        settings: ParameterSettings,
        selection_indices: Sequence[int],
        cutoff_count: float = math.inf,
    ) -> float:
        """Return the number of errors on all folds, at the best of `selection_indices`.

        Once the count reaches `cutoff_count`, it is returned without fitting the remaining folds.
        """
        totals = [0.0] * len(selection_indices)
        for errors in self._iter_fold_errors(expression, settings):
            totals = [total + errors[index] for total, index in zip(totals, selection_indices, strict=True)]
            if min(totals) >= cutoff_count:
                break
        return min(totals)

    def _get_selection_index(self, selection: ComponentSelection, settings: ParameterSettings) -> int:
        """Return the index in `ErrorCounts` of `selection`, with any tuned threshold and limit from `settings`."""
        selection_settings = {name: settings[name] for name in self._selection_grid}
        return self._selection_indices[_override_selection(selection, selection_settings)]

    def _iter_selected_errors(
        self, settings: ParameterSettings, selections: Sequence[ComponentSelection]
    ) -> Iterator[ErrorCounts]:
        """Yield the error counts of the full expression on each fold, at `selections` only."""
        indices = [self._get_selection_index(selection, settings) for selection in selections]
        for errors in self._iter_fold_errors(self._spec.expression, settings):
            yield [errors[index] for index in indices]

    def _iter_fold_errors(self, expression: Expression, settings: ParameterSettings) -> Iterator[ErrorCounts]:
        """Yield the error counts on each fold. The first thread to request a fold fits it, and others wait for it."""
        spec = replace(self._spec.copy_with_settings(settings), expression=expression)
        term_keys = [_build_term_key(spec, term) for term in expression.terms]
        operator_values = [tuple(spec.get_operator_parameters(operator).items()) for operator in spec.operators]
        candidate_key = (*term_keys, self._options_key, *operator_values)
        for fold in self._folds:
            new_future = Future[ErrorCounts]()
            future = self._error_futures.setdefault((candidate_key, fold.number), new_future)
            if future is new_future:
                try:
                    future.set_result(self._count_fold_errors(spec, fold))
                except BaseException as error:
                    future.set_exception(error)
            yield future.result()

    def _count_fold_errors(self, spec: MethodSpec, fold: Split) -> ErrorCounts:
        """Fit `spec` on `fold`, and return its error counts."""
        try:
            results = ClosedSetScorer().fit_and_score(spec, self._cache, fold)
        except DegenerateKernelError:
            return [math.inf] * len(spec.selections)
        return [float(len(result.error_indices)) for result in results]


def _override_selection(selection: ComponentSelection, settings: ParameterSettings) -> ComponentSelection:
    """Return `selection` with the `threshold` and `components` of `settings`, where it has them."""
    if "threshold" in settings:
        selection = selection._replace(variance_threshold=get_scalar(settings["threshold"]))
    if "components" in settings:
        selection = selection._replace(max_components=int(get_scalar(settings["components"])))
    return selection


def _build_term_key(spec: MethodSpec, term: Term) -> tuple[object, ...]:
    """Return a cache key for `term` with the settings of `spec`. It omits parameter names, and weights of 1."""
    parameters = term.factors + term.kernel_parameters
    values = {parameter: parameter.resolve_setting(spec.settings) for parameter in parameters}
    weights = [values[factor] for factor in term.factors if values[factor] != 1]
    return (term.body.format_expression(cast(ParameterValues, values)), *weights)
