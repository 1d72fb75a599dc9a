"""The registry of operators that a config can name, and the specifications of their parameters."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from kpca_face.errors import KernelError

GAMMA_HINT = (
    "For scikit-learn's gamma, set a Gaussian's sigma2 to 1/(2*gamma), or a polynomial's or sigmoid's scale to gamma."
)
PLUGIN_HINT = "If it is your own, load it with --plugin FILE.py, or define it first in Python."

# The default bounds of a parameter. They exclude 0 and infinity.
MIN_POSITIVE_VALUE = 1e-300
MAX_FINITE_VALUE = 1e300
# The value of an optional parameter that is not set. It is outside all bounds and, unlike NaN, equals itself.
UNSET = -math.inf


@dataclass(frozen=True)
class AutoMultiple:
    """The setting ``factor*auto``, where ``auto`` is a value that is estimated from the training images."""

    factor: float


AUTO = AutoMultiple(1)
Setting = float | AutoMultiple


@dataclass(frozen=True)
class ParameterSpec:
    """The default, bounds and tuning candidates of one numeric parameter.

    Attributes
    ----------
    default : Setting
        The setting that applies if the config has none. It is NaN if one is required, and `UNSET` if it is optional.
    candidates : tuple of Setting
        The settings that ``tune`` evaluates.
    low, high : float
        Inclusive bounds.
    is_integer : bool
        Whether the value must be an integer.
    is_boolean : bool
        Whether a config writes the values 0 and 1 as false and true. See `make_boolean_spec`.
    auto_estimator : callable, optional
        Computes the value of ``auto`` from the training `SamplePairs` and a `Feature`.
    recommended_range : tuple of float
        The lowest and highest multiples of ``auto`` that are known to work.
    is_recorded : bool
        Whether result rows include the parameter even when the config does not set it.
    is_secondary : bool
        Whether a sweep's axis of this name skips it if any method has a parameter of that name that is not secondary.
    """

    default: Setting
    candidates: tuple[Setting, ...]
    low: float = MIN_POSITIVE_VALUE
    high: float = MAX_FINITE_VALUE
    is_integer: bool = False
    is_boolean: bool = False
    auto_estimator: Callable[[Any, Any], float] | None = None
    recommended_range: tuple[float, float] = (0, math.inf)
    is_recorded: bool = True
    is_secondary: bool = False

    def cast_value(self, value: float) -> float:
        """Return `value` as the parameter's type: bool, int or float."""
        if self.is_boolean:
            return bool(value)
        if self.is_integer:
            return int(value)
        return float(value)

    def validate_value(self, name: str, value: float) -> None:
        """Raise a `KernelError` that quotes `name` if `value` is out of bounds or is not a required integer."""
        if not self.low <= value <= self.high or (self.is_integer and value != int(value)):
            raise KernelError(f"{name} must be {self._describe_valid_values()}, not {value:g}")

    def _describe_valid_values(self) -> str:
        """Return the bounds as a phrase for an error message."""
        if self.is_boolean:
            return "true or false"
        if self.high < MAX_FINITE_VALUE:
            noun = "whole number" if self.is_integer else "number"
            return f"a {noun} from {self.low:g} to {self.high:g}"
        if self.low < 0:
            return "a finite number"
        if self.low == 0:
            return "a finite number, 0 or more"
        return "a finite number above 0"


@dataclass(frozen=True, eq=False)
class Operator:
    """A named factory of kernels, features, classifiers, methods or splits.

    Attributes
    ----------
    kind : str
        "kernel", "image" (a feature that other features accept as their source), "descriptor", "classifier",
        "weight learner", "method" or "split".
    name : str
        The name in configs and expressions.
    factory : callable
        Takes the operator's inputs by position and its parameters by keyword.
    specs : mapping of str to ParameterSpec
        The parameters, by name.
    is_input : bool
        Whether it is a feature with no source feature, such as ``pixels``.
    plugin_function : callable, optional
        The user's function, if the operator is a plug-in.
    """

    kind: str
    name: str
    factory: Callable[..., Any]
    specs: Mapping[str, ParameterSpec] = field(default_factory=dict)
    is_input: bool = False
    plugin_function: Callable[..., Any] | None = None

    def __call__(self, *inputs: Any, **values: float) -> Any:
        """Call the factory with `inputs`, and with each of `values` that is set, cast to the type of its spec."""
        arguments = {name: self.specs[name].cast_value(value) for name, value in values.items() if value != UNSET}
        return self.factory(*inputs, **arguments)


REGISTRY: defaultdict[str, dict[str, Operator]] = defaultdict(dict)  # Indexed as REGISTRY[kind][name].


def register_operator[T: Callable[..., Any]](
    kind: str, name: str, /, *, is_input: bool = False, **specs: ParameterSpec
) -> Callable[[T], T]:
    """Return a decorator that adds a class or function to `REGISTRY` as the factory of an `Operator`."""

    def register_factory(factory: T) -> T:
        REGISTRY[kind][name] = Operator(kind, name, factory, specs, is_input)
        return factory

    return register_factory


def make_auto_multiples(*factors: float) -> tuple[Setting, ...]:
    """Return the setting ``factor*auto`` for each of `factors`."""
    return tuple(AutoMultiple(factor) for factor in factors)


def make_count_spec(default: int, *candidates: int, high: int = 32, is_recorded: bool = False) -> ParameterSpec:
    """Return the spec of an integer from 1 to `high`, which is tuned over `default` and `candidates`."""
    sorted_candidates = tuple(sorted({default, *candidates}))
    return ParameterSpec(default, sorted_candidates, low=1, high=high, is_integer=True, is_recorded=is_recorded)


def make_boolean_spec() -> ParameterSpec:
    """Return the spec of a boolean that is false by default, and that results record only if a config sets it."""
    return ParameterSpec(0, (0, 1), low=0, high=1, is_integer=True, is_boolean=True, is_recorded=False)


def make_grid_specs(rows: int, columns: int) -> dict[str, Any]:
    """Return the specs of a grid's ``rows`` and ``columns``, with these defaults, for `register_operator`."""
    return {"rows": make_count_spec(rows, 2, 4, 8, 12), "columns": make_count_spec(columns, 1, 2, 4, 8)}


def format_name_hint(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `known_names` to the unknown `name`, or lists them all."""
    if name == "gamma":
        return GAMMA_HINT
    close_matches = get_close_matches(name, known_names, n=1)
    if close_matches:
        return f"Did you mean '{close_matches[0]}'?"
    return f"Choose from: {', '.join(known_names) or 'none'}."
