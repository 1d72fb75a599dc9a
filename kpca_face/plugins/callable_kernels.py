"""A callable that is passed as the `kernel` of the scikit-learn estimator, as a kernel expression."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, override

import numpy as np

from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.expression.tree import Expression
from kpca_face.engine.registry import Operator
from kpca_face.errors import KernelError
from kpca_face.plugins.kernels import PluginKernel, accepts_single_vectors
from kpca_face.plugins.plugin import Function, Plugin
from kpca_face.utils.arrays import Array

OPERATOR_NAME = "callable"


@dataclass(frozen=True)
class KernelCallable(Plugin):
    """A kernel of two vectors, as `KernelPCA` takes it, or else of two matrices.

    The vector form is tried first, because a function of vectors may return a wrong matrix without an error.
    """

    @override
    def __call__(self, *inputs: Array) -> Any:
        left, right = inputs
        with self.translate_errors():
            if not accepts_single_vectors(self.function, left[0]):
                return self.function(left, right)
            matrix = np.empty((len(left), len(right)))
            for row, left_vector in zip(matrix, left, strict=True):
                row[:] = np.ravel([self.function(left_vector, right_vector) for right_vector in right])
            return matrix

    @override
    def make_error(self, description: str, cause: Exception | None = None) -> KernelError:
        return KernelError(f"the kernel {self.name} {description}")


def build_callable_expression(function: Function, arguments: Mapping[str, Any]) -> Expression:
    """Return the expression whose only term is `function`, which also receives the keyword `arguments`."""
    plugin = KernelCallable(getattr(function, "__name__", repr(function)), partial(function, **arguments))
    operator = Operator("kernel", OPERATOR_NAME, partial(PluginKernel, plugin=plugin))
    return parse_expression(OPERATOR_NAME, [operator])
