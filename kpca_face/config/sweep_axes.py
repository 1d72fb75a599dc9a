"""The `sweep` key of a config: its axes and their values."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError, WithJsonSchema

from kpca_face.config import values
from kpca_face.config.field_types import FIXED_WEIGHTS, ClassifierName, WeightLearnerName
from kpca_face.config.section import ConfigKeyError, normalize_keys
from kpca_face.engine.registry import REGISTRY

CHOICE_TYPE_BY_KEY: dict[str, Any] = {"classifier": ClassifierName, "weights": WeightLearnerName}
OPERATOR_KIND_BY_KEY = {"classifier": "classifier", "weights": "weight learner"}


def is_categorical_axis(axis: str) -> bool:
    """Return whether the values of `axis` are names of classifiers or weight learners."""
    return _get_axis_key(axis) in CHOICE_TYPE_BY_KEY


def list_axis_choices(axis: str, requested_choices: tuple[Any, ...] | None) -> tuple[Any, ...]:
    """Return the `requested_choices` of a categorical `axis` or, if there are none, all that are registered."""
    if requested_choices:
        return requested_choices
    if _get_axis_key(axis) == "classifier":
        return tuple(REGISTRY["classifier"])
    return (FIXED_WEIGHTS, *REGISTRY["weight learner"])


def list_swept_operator_parameters(sweep: Any) -> list[str]:
    """Return the parameter names of the classifiers and weight learners that the unvalidated `sweep` key selects."""
    names: list[str] = []
    if not isinstance(sweep, dict):
        return names
    for axis, value in _flatten_axes(sweep):
        kind = OPERATOR_KIND_BY_KEY.get(_get_axis_key(axis))
        if kind is None:
            continue
        requested_choices = None
        with suppress(ValueError):  # The validation of `sweep` reports the invalid value.
            requested_choices = _parse_axis_values(axis, value)
        for choice in list_axis_choices(axis, requested_choices):
            if choice in REGISTRY[kind]:
                names.extend(REGISTRY[kind][choice].specs)
    return names


def _get_axis_key(axis: str) -> str:
    """Return the key that `axis` varies, without the name of a method."""
    return axis.rpartition(".")[2]


def _flatten_axes(axes: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of each axis. Only the name of a method keeps its letter case."""
    for name, value in axes.items():
        dotted_name = prefix + str(name).strip()
        if isinstance(value, dict) and value and "tune" not in value:  # `--set sweep.METHOD.KEY` nests the keys.
            yield from _flatten_axes(value, f"{dotted_name}.")
            continue
        method_name, separator, key = dotted_name.rpartition(".")
        if method_name.lower() == "degrade":
            yield key.lower(), value
        else:
            yield method_name + separator + key.lower(), value


def _parse_sweep_axes(axes: Any) -> dict[str, tuple[Any, ...] | None]:
    """Return the values of each sweep axis, by its name without the optional `degrade.` prefix."""
    if not isinstance(axes, dict):
        raise ValueError("expected parameters with their values, such as {sigma2: [100, 1000]}")
    normalize_keys(axes)  # This rejects names that differ only in letter case.
    values_by_axis = {}
    for axis, value in _flatten_axes(axes):
        try:
            values_by_axis[axis] = _parse_axis_values(axis, value)
        except ValueError as error:
            raise ConfigKeyError([axis], str(error)) from None
    return values_by_axis


def _parse_axis_values(axis: str, value: Any) -> tuple[Any, ...] | None:
    """Return the values that `value` lists for `axis`, or None if it requests the default grid."""
    if values.normalize_word(value) in (None, "auto"):
        return None
    if is_categorical_axis(axis):
        return _parse_choices(_get_axis_key(axis), value)
    if axis == "threshold":
        return values.parse_thresholds(value)
    if axis == "train":
        return values.parse_number_list(value)
    return values.parse_parameter_grid(value)


def _parse_choices(key: str, value: Any) -> tuple[Any, ...]:
    """Return the distinct choices for the method key `key`, in the order of the list or comma-separated `value`."""
    items = value if isinstance(value, list | tuple) else str(value).strip("[] ").split(",")
    names = [str(item).strip() for item in items if str(item).strip()]
    if not names:
        raise ValueError("the list is empty. Give at least one value.")
    adapter = TypeAdapter(CHOICE_TYPE_BY_KEY[key])
    try:
        return tuple(dict.fromkeys(map(adapter.validate_python, names)))
    except ValidationError as error:
        raise error.errors()[0]["ctx"]["error"] from None


# A numeric axis holds numbers and multiples of auto. The experiment's plan resolves the latter to numbers.
SweepAxes = Annotated[
    dict[str, tuple[Any, ...] | None], BeforeValidator(_parse_sweep_axes), WithJsonSchema({"type": "object"})
]
