"""The values of a sweep's axes, and the method specs at its grid points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, cast

import numpy as np

from kpca_face.config import Config
from kpca_face.config.sweep_axes import is_categorical_axis, list_axis_choices
from kpca_face.config.sweep_variants import build_sweep_variants
from kpca_face.config.swept_parameters import get_parameters_by_axis, list_degradation_axes, split_axis
from kpca_face.config.values import parse_setting
from kpca_face.datasets.face_set import FaceSet
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.kernel_fitting import fit_kernel
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import AUTO, AutoMultiple
from kpca_face.errors import KernelError, UserError
from kpca_face.experiment.parameter_columns import get_axis_column
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Indices

DEFAULT_THRESHOLDS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99)
DEFAULT_TRAINING_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 24, 32)
DEFAULT_COMPONENT_COUNTS = (1, 2, 3, 5, 10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 500)
DEFAULT_DEGRADATION_LEVELS = {
    "noise": (0, 0.05, 0.1, 0.2, 0.3, 0.5),
    "occlusion": (0, 0.1, 0.2, 0.3, 0.4, 0.5),
    "blur": (0, 1, 2, 3, 5, 8),
    "shrink": (1, 2, 4, 6, 8, 12),
}
MAX_SCALE_SAMPLES = 500  # enough images to estimate the value of `auto`
WIDE_RANGE_RATIO = 1e5  # A range at least this wide gets one value per decade, and not two.


def list_training_sizes(config: Config, faces: FaceSet) -> Sequence[float | None]:
    """Return the values of the `train` axis, or `[None]` if it is not swept."""
    sweep = config.sweep or {}
    if "train" not in sweep:
        return [None]
    max_size = np.bincount(faces.labels).min() - (config.split.test or 1)
    return sweep["train"] or [float(size) for size in DEFAULT_TRAINING_SIZES if size <= max_size] or [1.0]


def resolve_sweep(
    config: Config, specs: Sequence[MethodSpec], faces: FaceSet, splits: Mapping[float | None, list[Split]]
) -> Config:
    """Return `config` with explicit values on every sweep axis, and with each method's name as `methods` has it.

    Defaults that depend on the data come from the first of the `splits` of the last training size.
    """
    if config.sweep is None:
        return config
    train = list(splits.values())[-1][0].train
    defaults: dict[str, tuple[float, ...]] = {
        "threshold": DEFAULT_THRESHOLDS,
        "components": tuple(count for count in DEFAULT_COMPONENT_COUNTS if count < len(train)),
    }
    for axis in list_degradation_axes(config, specs):
        defaults[axis] = DEFAULT_DEGRADATION_LEVELS[axis]
    sweep: dict[str, tuple[Any, ...]] = {}
    for axis, values in config.sweep.items():
        method_name, key = split_axis(config, axis)
        swept_specs = [spec for spec in specs if axis in get_parameters_by_axis(config, spec)]
        is_method_parameter = method_name is not None and bool(swept_specs)
        resolved_values: tuple[Any, ...]
        if axis == "train":
            resolved_values = tuple(splits)
        elif is_categorical_axis(axis):
            resolved_values = list_axis_choices(axis, values)
        elif key in defaults and not is_method_parameter and (values or defaults[key]):
            resolved_values = values or defaults[key]
        elif swept_specs and all(spec.parameters[key][0].spec.is_boolean for spec in swept_specs):
            resolved_values = tuple(map(bool, values or (False, True)))
        else:
            resolved_values = _resolve_parameter_axis(key, values or (), swept_specs, faces, train)
        sweep[key if method_name is None else f"{method_name}.{key}"] = resolved_values
    return config.model_copy(update={"sweep": sweep})


def iter_grid_specs(config: Config, degradation_axes: Sequence[str]) -> Iterator[MethodSpec]:
    """Yield each method at each combination of the axes that apply to it. `config` comes from `resolve_sweep`.

    The axes `threshold` and `components` become `MethodSpec.selections`, since one fit serves all their values.
    An axis applies to a method if any of its variants has the parameter. The other variants repeat along that axis,
    so that the method's grid is complete.
    """
    sweep = config.sweep or {}
    for name in config.methods:
        variants = build_sweep_variants(config, name)
        parameter_axes = {axis for variant in variants for axis in get_parameters_by_axis(config, variant)}
        axes = [axis for axis in sweep if axis in ("train", *degradation_axes, *parameter_axes)]
        grid = product(*(sweep[axis] or () for axis in axes))
        for variant, values in product(variants, grid):
            point = dict(zip(axes, values, strict=True))
            parameters_by_axis = get_parameters_by_axis(config, variant)
            settings = {parameter: float(point[axis]) for axis, parameter in parameters_by_axis.items()}
            sweep_point = {get_axis_column(axis): to_axis_cell(value) for axis, value in point.items()}
            yield replace(variant.copy_with_settings(settings), sweep_point={**variant.sweep_point, **sweep_point})


def to_axis_cell(value: Any) -> Any:
    """Return an axis `value` as the row files hold it: a boolean as "true" or "false", and any other unchanged."""
    if isinstance(value, bool):
        return str(value).lower()
    return value


def _resolve_parameter_axis(
    axis: str, values: tuple[float, ...], specs: Sequence[MethodSpec], faces: FaceSet, train: Indices
) -> tuple[float, ...]:
    """Return numbers for `axis` that cover all `specs`: the requested `values`, or else the candidates of `tune`."""
    requested = [parse_setting(value) for value in values]
    if requested and not any(isinstance(setting, AutoMultiple) for setting in requested):
        return values
    absolute_values: set[float] = set()
    scaled_values: list[float] = []
    for spec in specs:
        auto_values = _estimate_auto_values(spec, axis, faces, train)
        for parameter, auto_value in zip(spec.parameters[axis], auto_values, strict=True):
            for setting in requested or parameter.spec.candidates:
                if isinstance(setting, AutoMultiple):
                    scaled_values.append(setting.factor * auto_value)
                else:
                    absolute_values.add(setting)
    if not all(map(math.isfinite, scaled_values)):
        raise UserError(f"sweep.{axis}: this plug-in parameter has no numeric default. Replace auto with a number.")
    if not absolute_values and not scaled_values:
        raise UserError(
            f"sweep.{axis}: this plug-in parameter has no default range. Specify values, as in --{axis} 1,2,4"
        )
    if requested or not scaled_values:
        rounded_values = [float(f"{value:.3g}") for value in scaled_values]
    else:
        rounded_values = _list_round_numbers(min(scaled_values), max(scaled_values))
    return tuple(sorted(absolute_values.union(rounded_values)))


def _estimate_auto_values(spec: MethodSpec, axis: str, faces: FaceSet, train: Indices) -> list[float]:
    """Return the value of `auto` for each of `spec.parameters[axis]`, from a subsample of the images `train`."""
    parameters = spec.parameters[axis]
    if not any(parameter.is_data_dependent for parameter in parameters):
        return [cast(float, parameter.resolve_setting({axis: AUTO})) for parameter in parameters]
    spec = replace(spec, mirror=False, weight_learner=None, parameter_grid={})
    sample = train[:: math.ceil(len(train) / MAX_SCALE_SAMPLES)]
    inputs = {name: rows[sample] for name, rows in faces.inputs.items()}
    cache = PairwiseCache(FeatureStore.from_inputs(inputs, spec.features))
    try:
        kernel, _ = fit_kernel(spec, cache, np.arange(len(sample)), faces.labels[sample])
    except KernelError as error:
        raise UserError(f"methods.{spec.name}: no range can be found for {axis}, since {error}") from None
    return [kernel.parameter_values[parameter] for parameter in parameters]


def _list_round_numbers(low: float, high: float) -> list[float]:
    """Return 1, 3, 10, 30, ... from about `low` to about `high`, or only the powers of ten if the range is wide."""
    exponents = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1)
    digits = (1, 3) if high / low < WIDE_RANGE_RATIO else (1,)
    numbers = [float(f"{digit}e{exponent}") for exponent, digit in product(exponents, digits)]
    return [number for number in numbers if low / 2 <= number <= high * 2]
