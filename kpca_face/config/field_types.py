"""The annotated types of config fields, with their parsers, serializers and JSON Schema input types.

Pydantic reads these aliases. They are plain assignments, because `type` statements would change the JSON Schema.
"""

import keyword
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
)

from kpca_face.config import tunable_values, values
from kpca_face.engine.registry import PLUGIN_HINT, REGISTRY, format_name_hint
from kpca_face.errors import format_suggestion
from kpca_face.utils import limits
from kpca_face.vision import embedding  # noqa: F401  Importing it registers the sface feature.
from kpca_face.vision.network_input import COLOR_CHANNEL_COUNT, ChannelValues

FIXED_WEIGHTS = "fixed"  # The value of `weights` that selects no weight learner.
RESERVED_INPUT_NAMES = ("auto", "tune", "colour")


class RangeInput(TypedDict):
    """A range within which a value is tuned."""

    low: float | str
    high: float | str
    log: NotRequired[bool]
    trials: NotRequired[Annotated[int, Field(ge=tunable_values.MIN_TRIAL_COUNT, le=limits.MAX_TRIALS)]]


def create_choice_validator(choices: Collection[str]) -> PlainValidator:
    """Return a validator that accepts one of `choices`, and suggests the nearest for any other value."""

    def parse_choice(name: Any) -> str:
        if not isinstance(name, str) or values.normalize_word(name) not in choices:
            raise ValueError(f"'{name}' is not a choice. {format_name_hint(str(name), choices)}")
        return values.normalize_word(name)

    return _create_validator(parse_choice, Literal[*choices])


def parse_operator_name(kind: str, value: Any) -> str:
    """Return the registered name of the operator `value` of this `kind`, or `FIXED_WEIGHTS` for no weight learner.

    Letter case is ignored, and a hyphen, a space and an underscore are equivalent.

    Raises
    ------
    ValueError
        If no built-in operator or plug-in has that name.
    """
    names = _list_operator_names(kind)
    for name in names:
        if values.normalize_word(name) == values.normalize_word(value):
            return name
    message = f"'{value}' is not a known {kind}. {format_suggestion(str(value), names)}"
    if kind == "fusion rule":  # There are no plug-ins of this kind.
        raise ValueError(message)
    raise ValueError(f"{message} {PLUGIN_HINT}")


def create_shorthand_validator(section_class: Any) -> BeforeValidator:
    """Return a validator that accepts a string in place of a section, through its `expand_shorthand`."""
    return BeforeValidator(section_class.expand_shorthand, json_schema_input_type=section_class | str)


def normalize_expression(text: Any) -> str:
    """Return the kernel expression `text` with collapsed whitespace. Its length is checked, but not its syntax."""
    if not isinstance(text, str):
        raise ValueError("expected an expression, such as a*gaussian + b*linear")
    limits.enforce_limit("characters", len(text), limits.MAX_EXPRESSION_LENGTH, "Shorten the expression.")
    return " ".join(text.split())


def _create_validator(parser: Callable[..., Any], input_type: Any = str) -> PlainValidator:
    """Return a validator that calls `parser`, and declares `input_type` in the JSON Schema."""
    return PlainValidator(parser, json_schema_input_type=input_type)


def _list_operator_names(kind: str) -> list[str]:
    """Return the names that a config can give for an operator of this `kind`."""
    names = list(REGISTRY[kind])
    if kind == "weight learner":
        return [FIXED_WEIGHTS, *names]
    return names


def _create_operator_validator(kind: str) -> PlainValidator:
    """Return a validator of operator names of this `kind`. Its JSON Schema accepts any string, for plug-ins."""
    input_type = Annotated[str, Field(examples=_list_operator_names(kind))]
    return _create_validator(partial(parse_operator_name, kind), input_type)


def _parse_input_name(value: Any) -> str:
    """Return the lowercase name of a precomputed feature or a network, which must be an unused identifier."""
    name = str(value).strip().lower()
    if not name.isidentifier() or keyword.iskeyword(name) or name in RESERVED_INPUT_NAMES:
        raise ValueError(f"'{name}' cannot stand in an expression. Use a name of letters, digits and _.")
    if any(name in REGISTRY[kind] for kind in ("kernel", "image", "descriptor")):
        raise ValueError(f"'{name}' is already a kernel or a feature. Choose another name.")
    return name


def _resolve_path(value: Any, info: ValidationInfo) -> Path:
    """Return the absolute path for `value`, which is relative to the context's `base_directory`."""
    context = info.context or {}
    return values.parse_path(value, context.get("base_directory", Path()))


def _parse_channel_values(value: Any) -> ChannelValues:
    """Return one number, or a tuple with one number per color channel. Equal numbers become one."""
    if not isinstance(value, list | tuple):
        return values.parse_number(value)
    if len(value) not in (1, COLOR_CHANNEL_COUNT):
        raise ValueError(f"expected one number, or a list of {COLOR_CHANNEL_COUNT} with one per channel, not {value}")
    numbers = tuple(map(values.parse_number, value))
    return numbers[0] if len(set(numbers)) == 1 else numbers


def _parse_channel_scales(value: Any) -> ChannelValues:
    """Return the result of `_parse_channel_values`, which must be positive."""
    scales = _parse_channel_values(value)
    min_scale = min(scales) if isinstance(scales, tuple) else scales
    if min_scale <= 0:
        raise ValueError(f"must be greater than 0, not {min_scale:g}")
    return scales


def _format_size(size: tuple[int, int]) -> str:
    """Return `size` as WIDTHxHEIGHT."""
    width, height = size
    return f"{width}x{height}"


WORD_PARSER = BeforeValidator(values.normalize_word)
INTEGER_PARSER = BeforeValidator(values.parse_integer)
NUMBER_PARSER = BeforeValidator(values.parse_number)

Count = Annotated[int, Field(ge=1, le=limits.MAX_COUNT), INTEGER_PARSER]
Seed = Annotated[int, Field(ge=0), INTEGER_PARSER]
LandmarkCount = Annotated[int, Field(ge=2), INTEGER_PARSER]
ChannelMeans = Annotated[Any, _create_validator(_parse_channel_values, float | list[float])]
ChannelScales = Annotated[Any, _create_validator(_parse_channel_scales, PositiveFloat | list[PositiveFloat])]
CountOrFraction = Annotated[Any, _create_validator(values.parse_count_or_fraction, PositiveFloat | str)]
ResolvedPath = Annotated[Path, _create_validator(_resolve_path), PlainSerializer(str)]
ImageSize = Annotated[
    tuple[int, int], _create_validator(values.parse_size, str | list[int]), PlainSerializer(_format_size)
]
CropBox = Annotated[tuple[int, int, int, int], _create_validator(values.parse_box, list[int]), PlainSerializer(list)]
TunedInput = dict[Literal["tune"], str | list[bool | float | str] | RangeInput]
Thresholds = Annotated[
    Any, _create_validator(tunable_values.parse_threshold_value, float | str | list[float | str] | TunedInput)
]
ComponentLimit = Annotated[
    Any, _create_validator(tunable_values.parse_components_value, PositiveInt | Literal["tune"] | TunedInput)
]
Parameter = Annotated[Any, _create_validator(tunable_values.parse_parameter, bool | float | str | TunedInput)]
Pattern = Annotated[str, _create_validator(values.parse_pattern)]
Encoding = Annotated[str, _create_validator(values.parse_encoding)]
InputName = Annotated[str, _create_validator(_parse_input_name)]
KernelExpression = Annotated[str, _create_validator(normalize_expression)]
MethodName = Annotated[str, _create_operator_validator("method")]
ClassifierName = Annotated[str, _create_operator_validator("classifier")]
WeightLearnerName = Annotated[str, _create_operator_validator("weight learner")]
FusionRuleName = Annotated[str, _create_operator_validator("fusion rule")]
