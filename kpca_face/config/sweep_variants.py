"""The variants of a method that a sweep's axes select: one for each classifier, weight learner or component limit."""

from dataclasses import replace
from itertools import product
from typing import Any

from kpca_face.config.method_specs import build_method_spec
from kpca_face.config.schema import Config
from kpca_face.config.sweep_axes import is_categorical_axis, list_axis_choices
from kpca_face.config.swept_parameters import get_axes_by_key
from kpca_face.engine.method_spec import MethodSpec


def build_sweep_variants(config: Config, name: str) -> list[MethodSpec]:
    """Return a spec of the method `name` for each combination of the axes that replace one of its keys.

    Each spec has its values on those axes in `sweep_point`. Without such an axis there is one spec, as written.
    """
    values_by_key = _list_values_by_key(config, name)
    axes_by_key = get_axes_by_key(config, name)
    variants = []
    for values in product(*values_by_key.values()):
        value_by_key = dict(zip(values_by_key, values, strict=True))
        spec = _build_variant(config, name, value_by_key)
        sweep_point = {axes_by_key[key]: value for key, value in value_by_key.items()}
        variants.append(replace(spec, sweep_point=sweep_point))
    return variants


def build_all_sweep_variants(config: Config) -> list[MethodSpec]:
    """Return the result of `build_sweep_variants` for each method of `config`, in order."""
    return [spec for name in config.methods for spec in build_sweep_variants(config, name)]


def _list_values_by_key(config: Config, name: str) -> dict[str, tuple[Any, ...]]:
    """Return the swept values of each key of the method `name` that is not a parameter."""
    values_by_key: dict[str, tuple[Any, ...]] = {}
    if not config.sweep or config.methods[name].method:
        return values_by_key
    for key, axis in get_axes_by_key(config, name).items():
        values = config.sweep[axis]
        if key == "weights" and len(build_method_spec(config, name).expression.terms) == 1:
            continue
        if is_categorical_axis(axis):
            values_by_key[key] = list_axis_choices(axis, values)
        elif key == "components" and axis != key and values:  # The shared axis sets the selections of one fit.
            values_by_key[key] = tuple(int(value) for value in values)
    return values_by_key


def _build_variant(config: Config, name: str, value_by_key: dict[str, Any]) -> MethodSpec:
    """Return the spec of the method `name` with `value_by_key` in place of its keys, without conflicting settings."""
    method_updates = dict(value_by_key)
    config_updates: dict[str, Any] = {}
    if "classifier" in value_by_key:
        config_updates["classifier"] = value_by_key["classifier"]  # The top-level parameters apply to the default only.
        if value_by_key["classifier"] != "ridge":
            method_updates["centre"] = True
    if "components" in value_by_key and config.sweep:
        config_updates["sweep"] = {axis: values for axis, values in config.sweep.items() if axis != "components"}
    config_updates["methods"] = config.methods | {name: config.methods[name].model_copy(update=method_updates)}
    spec = build_method_spec(config.model_copy(update=config_updates), name)
    if "weights" not in value_by_key or not spec.learns_weights:
        return spec
    is_weight = spec.expression.is_weight
    parameter_grid = {key: candidates for key, candidates in spec.parameter_grid.items() if not is_weight(key)}
    return replace(spec, parameter_grid=parameter_grid)
