"""Conversion of a config's values to the settings, candidates and ranges of a method spec."""

import inspect
import math
import re
from annotationlib import Format
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

from kpca_face.config.schema import Config
from kpca_face.config.swept_parameters import get_axes_by_key
from kpca_face.config.values import get_scalar, parse_setting
from kpca_face.engine.expression.tree import Parameter
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.registry import AUTO, AutoMultiple, Operator, Setting
from kpca_face.engine.search_range import SearchRange
from kpca_face.errors import KernelError
from kpca_face.utils import limits

SELECTION_CANDIDATES: dict[str, tuple[float, ...]] = {
    "threshold": (0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1),
    "components": (5, 10, 15, 20, 30, 40, 60, 80, 100, 150, 200, 300, 500, 1000),
}
RANGE_SAMPLE_COUNT = 9  # Checks of bounds and scale use this many settings of a range that an optimizer searches.


def apply_parameter_values(spec: MethodSpec, values: dict[str, Any]) -> MethodSpec:
    """Return `spec` with `values` parsed into its settings, its parameter grid and its ranges."""
    parameter_grid = {}
    parameter_ranges = {}
    for name in spec.parameters:
        match values.get(name):
            case "tune":
                parameter_grid[name] = spec.get_default_candidates(name)
            case {"tune": list(candidates)}:
                parameter_grid[name] = [parse_setting(candidate) for candidate in candidates]
            case {"tune": bounds}:
                parameter_ranges[name] = _build_parameter_range(spec, name, bounds)
                parameter_grid[name] = parameter_ranges[name].list_settings(RANGE_SAMPLE_COUNT)
    settings = {}
    for name, value in values.items():
        if name in parameter_ranges:
            settings[name] = _select_initial_setting(spec, name, parameter_ranges[name])
        elif name in parameter_grid:
            settings[name] = _select_initial_candidate(spec, name, parameter_grid[name])
        else:
            settings[name] = parse_setting(value)
    return replace(spec, settings=settings, parameter_grid=parameter_grid, parameter_ranges=parameter_ranges)


def build_selection_grid(config: Config, method_name: str) -> dict[str, list[float]]:
    """Return the ascending candidates of `threshold` and `components`, where they are tuned and not swept.

    One fit serves all candidates, so a range needs no optimizer: it becomes `trials` evenly spaced candidates.
    """
    method = config.methods[method_name]
    if method.method:
        return {}
    values = {"threshold": method.threshold or config.threshold, "components": method.components or config.components}
    grid = {}
    for name, value in values.items():
        if name in get_axes_by_key(config, method_name):
            continue
        match value:
            case "tune":
                grid[name] = list(SELECTION_CANDIDATES[name])
            case {"tune": list(candidates)}:
                grid[name] = candidates
            case {"tune": bounds}:
                search_range = _build_search_range(bounds, is_integer=name == "components")
                grid[name] = list(map(get_scalar, search_range.list_settings(search_range.trial_count)))
    combination_count = math.prod(map(len, grid.values()))
    if combination_count > limits.MAX_GRID_POINTS:
        raise KernelError(
            f"threshold and components have {combination_count:,} combinations of candidates, past the limit of "
            f"{limits.MAX_GRID_POINTS:,}. Use fewer candidates."
        )
    return grid


def _build_parameter_range(spec: MethodSpec, name: str, bounds: dict[str, Any]) -> SearchRange:
    """Return the range in the config's `bounds`, after checking it against each occurrence of the parameter `name`."""
    parameters = spec.parameters[name]
    for parameter in parameters:
        if parameter.spec.is_boolean:
            raise KernelError(f"{parameter.name} is true or false, so it has no range. Write {parameter.name}: tune")
        parameter.validate_setting(parse_setting(bounds["low"]))
        parameter.validate_setting(parse_setting(bounds["high"]))
    is_integer = any(parameter.spec.is_integer for parameter in parameters)
    if all(not isinstance(bound, str) and bound == int(bound) for bound in (bounds["low"], bounds["high"])):
        is_integer = is_integer or any(_is_integer_argument(spec.plugins, parameter) for parameter in parameters)
    return _build_search_range(bounds, is_integer=is_integer)


def _is_integer_argument(plugins: Sequence[Operator], parameter: Parameter) -> bool:
    """Return whether `parameter` is an argument of one of `plugins` whose default is an `int`, such as a count.

    If the default is None, the annotation decides, as in ``max_depth: int | None = None``.
    """
    for plugin in plugins:
        function = cast(Callable[..., Any], plugin.plugin_function)
        arguments = inspect.signature(function, annotation_format=Format.STRING).parameters
        for name, argument in arguments.items():
            if plugin.specs.get(name.lower()) is not parameter.spec:
                continue
            if argument.default is None:
                return re.findall(r"\b(?:int|float)\b", str(argument.annotation)) == ["int"]
            return isinstance(argument.default, int)
    return False


def _build_search_range(bounds: dict[str, Any], *, is_integer: bool) -> SearchRange:
    """Return the range in the config's `bounds`."""
    low = parse_setting(bounds["low"])
    high = parse_setting(bounds["high"])
    return SearchRange(
        get_scalar(low),
        get_scalar(high),
        is_logarithmic=bounds["log"],
        trial_count=bounds["trials"],
        is_auto_multiple=isinstance(low, AutoMultiple),
        is_integer=is_integer,
    )


def _select_initial_candidate(spec: MethodSpec, name: str, candidates: list[Setting]) -> Setting:
    """Return `auto` if it is among `candidates`, else the default of the parameter `name`, else the first one."""
    default = spec.parameters[name][0].spec.default
    return next(value for value in (AUTO, default, candidates[0]) if value in candidates)


def _select_initial_setting(spec: MethodSpec, name: str, search_range: SearchRange) -> Setting:
    """Return `auto` if it is in `search_range`, else the default of the parameter `name`, else the midpoint."""
    default = spec.parameters[name][0].spec.default
    return next(value for value in (AUTO, default, search_range.compute_setting(0.5)) if value in search_range)
