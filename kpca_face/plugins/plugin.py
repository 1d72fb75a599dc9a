"""A user's function with its arguments, and the errors that name it."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kpca_face.errors import KernelError
from kpca_face.utils.arrays import Array

type Function = Callable[..., Any]


@dataclass(frozen=True)
class Plugin:
    """A user's function, and the (name, value) pairs that it receives as keyword arguments."""

    name: str
    function: Function = field(compare=False, repr=False)
    arguments: tuple[tuple[str, Any], ...] = ()

    def bind_arguments(self, values: Mapping[str, float]) -> Plugin:
        """Return a copy whose arguments are `values`, which a config gives as floats under lowercase names."""
        signature = inspect.signature(self.function)
        parameters = {name.lower(): parameter for name, parameter in signature.parameters.items()}
        arguments = []
        for name, value in values.items():
            parameter = parameters[name]
            arguments.append((parameter.name, _cast_argument(value, parameter.default)))
        return replace(self, arguments=tuple(arguments))

    def __call__(self, *inputs: Array) -> Any:
        """Call the function with `inputs` and the bound arguments. Any exception becomes a KernelError."""
        with self.translate_errors():
            return self.function(*inputs, **dict(self.arguments))

    def compute_array(self, *inputs: Array) -> Array:
        """Call the function, and return its result as a finite float64 array."""
        return self.validate_array(self(*inputs), "returned")

    def validate_array(self, output: Any, error_prefix: str) -> Array:
        """Return `output` as a finite float64 array, or raise an error that starts with `error_prefix`."""
        try:
            values = np.asarray(output).astype(np.float64, casting="same_kind")
        except ValueError, TypeError:
            values = np.empty(0)
        if values.ndim == 0 or values.size == 0:
            raise self.make_error(f"{error_prefix} {type(output).__name__}, not an array of real numbers")
        if not np.isfinite(values).all():
            raise self.make_error(f"{error_prefix} NaN or infinity")
        return values

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert any exception in the `with` block into a KernelError that names the line of the user's code."""
        try:
            with np.errstate(all="ignore"):  # The result is checked for NaN and infinity instead.
                yield
        except Exception as error:
            raise self.make_error(f"raised {type(error).__name__}: {error}", error) from error

    def make_error(self, description: str, cause: Exception | None = None) -> KernelError:
        """Return an error that names the plug-in, its file, and the line that raised `cause` or else its first line."""
        code = inspect.unwrap(self.function).__code__
        line_number = find_error_line(cause, code.co_filename) or code.co_firstlineno
        return KernelError(f"the plug-in {self.name} ({code.co_filename}, line {line_number}) {description}")


def _cast_argument(value: float, default: Any) -> float:
    """Return `value` as an int if it is integral and the parameter's `default` is not a float."""
    if isinstance(default, float) or value != int(value):
        return value
    return int(value)


def find_error_line(error: Exception | None, filename: str) -> int | None:
    """Return the line number of the innermost frame of `error`'s traceback that is in `filename`, if any."""
    if error is None:
        return None
    for stack_frame in reversed(traceback.extract_tb(error.__traceback__)):
        if stack_frame.filename == filename:
            return stack_frame.lineno
    return None
