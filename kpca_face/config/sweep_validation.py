"""The checks of a sweep's axes against the rest of the config."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from kpca_face.config.method_specs import check_boolean_value
from kpca_face.config.schema import Config, Degrade
from kpca_face.config.section import ConfigKeyError
from kpca_face.config.sweep_axes import CHOICE_TYPE_BY_KEY, is_categorical_axis
from kpca_face.config.swept_parameters import get_parameters_by_axis, list_degradation_axes, split_axis
from kpca_face.config.values import parse_setting
from kpca_face.engine.method_spec import MethodSpec, require_unambiguous_parameter
from kpca_face.engine.registry import format_name_hint
from kpca_face.errors import format_suggestion

SHARED_AXES = ("threshold", "train")  # A sweep varies these for every method.


def check_sweep_axes(config: Config, specs: Sequence[MethodSpec]) -> None:
    """Raise `ConfigKeyError` for the first axis of `config.sweep` that cannot vary `specs` over its values."""
    for axis, values in (config.sweep or {}).items():
        try:
            _check_axis(config, specs, axis, values or ())
        except ValueError as error:
            raise ConfigKeyError(["sweep", axis], str(error)) from None


def check_component_limits(config: Config) -> None:
    """Require that the values of each axis of `components` are positive integers."""
    for axis, values in (config.sweep or {}).items():
        _, key = split_axis(config, axis)
        if key == "components" and not _are_counts(values or ()):
            raise ConfigKeyError(["sweep", axis], "the values must be whole numbers from 1")


def _check_axis(config: Config, specs: Sequence[MethodSpec], axis: str, values: Sequence[Any]) -> None:
    """Raise `ValueError` if the sweep cannot vary `axis` over `values`."""
    method_name, key = split_axis(config, axis)
    if method_name is not None:
        _check_method_axis(config, axis, method_name, key)
        specs = [spec for spec in specs if spec.name == method_name]
    is_estimator_axis = method_name is not None and specs[0].is_external_estimator
    if axis == "train":
        _check_training_sizes(config, values)
    elif axis in list_degradation_axes(config, specs):
        _check_degradation_levels(axis, values)
    elif is_categorical_axis(axis):
        _check_categorical_axis(specs, axis, key)
    elif key not in ("threshold", "components") or is_estimator_axis:
        _check_parameter_values(config, specs, axis, values)


def _check_method_axis(config: Config, axis: str, method_name: str, key: str) -> None:
    """Require that `axis` names a method of `config`, and a `key` that can vary for that method alone."""
    lowercase_names = [name.lower() for name in config.methods]
    if method_name.lower() not in lowercase_names:
        raise ValueError(f"there is no method '{method_name}'. {format_suggestion(method_name, config.methods)}")
    if lowercase_names.count(method_name.lower()) > 1:
        raise ValueError(f"two methods are named '{method_name}', in different letter case. Rename one.")
    if key == "threshold":
        raise ValueError(f"list one method's thresholds in its own key, as in methods.{method_name}.threshold=0.8,0.9")
    if key == "train":
        raise ValueError("all methods share the splits. Sweep train without a method's name.")
    for other_axis in config.sweep or ():
        if other_axis != axis and split_axis(config, other_axis) == (method_name, key):
            raise ValueError(f"{other_axis} is the same axis. Keep one.")


def _check_categorical_axis(specs: Sequence[MethodSpec], axis: str, key: str) -> None:
    """Require that `axis` selects the classifier or the weight learner of any of `specs`."""
    if any(axis in spec.sweep_point for spec in specs):
        return
    requirement = "a kernel of two or more terms" if key == "weights" else "a kernel"
    raise ValueError(f"this axis applies to no method. It requires a method with {requirement}.")


def _check_training_sizes(config: Config, values: Sequence[Any]) -> None:
    """Require a split with a variable training size, and `values` that are all counts or all fractions."""
    if config.split.file or config.split.kind not in ("random", "first"):
        raise ValueError("only random and first splits have a number of training images to vary")
    if not _are_counts(values) and not all(0 < value < 1 for value in values):
        raise ValueError("the values must be whole numbers from 1, or all be shares")


def _check_degradation_levels(axis: str, values: Sequence[Any]) -> None:
    """Require `values` that are valid for the key `degrade.AXIS`."""
    for value in values:
        try:
            Degrade.model_validate({axis: value})
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].replace("Input should", "each value must")) from None


def _check_parameter_values(config: Config, specs: Sequence[MethodSpec], axis: str, values: Sequence[Any]) -> None:
    """Require a method with the parameter `axis`, and `values` that are valid in every such method."""
    method_name, name = split_axis(config, axis)
    swept_specs = [spec for spec in specs if axis in get_parameters_by_axis(config, spec)]
    if not swept_specs:
        valid_names = [*dict.fromkeys(other for spec in specs for other in spec.parameters if other != name)]
        if method_name is not None:
            raise ValueError(f"{method_name} has no such parameter to set. {format_name_hint(name, valid_names)}")
        valid_names += [*SHARED_AXES, "components", *CHOICE_TYPE_BY_KEY, *Degrade.model_fields]
        raise ValueError(f"no method has this parameter to set. {format_name_hint(name, valid_names)}")
    require_unambiguous_parameter(name, specs)
    for spec in swept_specs:
        for parameter in spec.parameters[name]:
            for value in values:
                check_boolean_value(parameter, value)
                parameter.validate_setting(parse_setting(value))


def _are_counts(values: Sequence[Any]) -> bool:
    """Return whether all `values` are positive integers."""
    return all(not isinstance(value, str) and value >= 1 and value == int(value) for value in values)
