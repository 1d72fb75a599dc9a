"""The interface that built-in and plug-in weight learners share, and the validation of their results.

A learner is a function ``f(gram_matrices, labels, ...)`` that returns one non-negative weight per term. It also
receives each of `OPTIONAL_INPUTS` that its signature names. If it has nothing to learn from, it returns the object
``initial_weights`` itself.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kpca_face.engine.registry import ParameterSpec, register_operator
from kpca_face.errors import KernelError
from kpca_face.utils.arrays import Array, Indices

type LearnerFunction = Callable[..., Any]

MAX_SAMPLES = 800  # Sufficient for a few weights. The cost of most learners is cubic in the number of samples.
OPTIONAL_INPUTS = ("initial_weights", "variance_ratios")


@dataclass(frozen=True)
class LearningProblem:
    """The inputs of a weight learner. Terms without variance are omitted.

    Attributes
    ----------
    gram_matrices : ndarray of shape (n_terms, n_samples, n_samples)
        Each term's kernel matrix on training images, centered and scaled to a mean diagonal of 1.
    labels : ndarray of shape (n_samples,)
        Consecutive class indices from 0.
    initial_weights : ndarray of shape (n_terms,)
        The weights in the expression.
    variance_ratios : ndarray of shape (n_terms,)
        Each term's variance on these samples, divided by its variance on the whole training set. It differs from 1
        if mirror images were merged, or if the samples are a subset.
    """

    gram_matrices: Array
    labels: Indices
    initial_weights: Array
    variance_ratios: Array


class WeightLearner:
    """A learner's `function` with its parameters bound, and the largest number of samples that it receives."""

    def __init__(self, name: str, function: LearnerFunction, max_samples: int = MAX_SAMPLES) -> None:
        self.name = name
        self.function = function
        self.max_samples = max_samples

    def learn_weights(self, problem: LearningProblem) -> Array | None:
        """Return weights of shape (n_terms,) that sum to 1, or None if the learner keeps the initial weights.

        Raises
        ------
        KernelError
            If the result has the wrong shape, or a weight is negative or not finite, or all weights are 0.
        """
        parameters = inspect.signature(self.function).parameters
        inputs = {name: getattr(problem, name).copy() for name in OPTIONAL_INPUTS if name in parameters}
        output = self.call_function(problem.gram_matrices, problem.labels, **inputs)
        weights = self._validate_weights(output, term_count=len(problem.initial_weights))
        if output is inputs.get("initial_weights") and np.array_equal(weights, problem.initial_weights):
            return None
        relative_weights = weights / weights.max()  # The sum of very large weights would overflow.
        return relative_weights / relative_weights.sum()

    def call_function(self, gram_matrices: Array, labels: Indices, **optional_inputs: Array) -> Any:
        """Return the unvalidated result of `function`."""
        return self.function(gram_matrices, labels, **optional_inputs)

    def make_error(self, description: str) -> KernelError:
        """Return an error that names the learner."""
        return KernelError(f"the weight learner {self.name} {description}")

    def _validate_weights(self, output: Any, term_count: int) -> Array:
        """Return `output` as a float64 array, if it is a valid weight for each of `term_count` terms."""
        try:
            weights = np.asarray(output).astype(np.float64, casting="same_kind")
        except ValueError, TypeError:
            raise self.make_error(f"returned {type(output).__name__}, not an array of real numbers") from None
        if weights.shape != (term_count,):
            raise self.make_error(
                f"returned shape {weights.shape}, not ({term_count},). Return one weight for each of gram_matrices."
            )
        if not np.isfinite(weights).all():
            raise self.make_error("returned NaN or infinity. Return finite weights.")
        if weights.min() < 0:
            raise self.make_error(
                f"returned the negative weight {weights.min():g} at index {weights.argmin()}. "
                "Clip the weights, as in np.maximum(weights, 0)."
            )
        if not weights.any():
            raise self.make_error("returned 0 for every term. At least one weight must be positive.")
        return weights


def register_weight_learner[T: LearnerFunction](
    name: str, /, *, max_samples: int = MAX_SAMPLES, **specs: ParameterSpec
) -> Callable[[T], T]:
    """Return a decorator that registers a built-in learner, as an operator that creates a `WeightLearner`."""

    def register_function(function: T) -> T:
        operator_specs: dict[str, Any] = dict(specs)
        factory = partial(_create_learner, name, function, max_samples)
        register_operator("weight learner", name, **operator_specs)(factory)
        return function

    return register_function


def has_class_structure(labels: Indices) -> bool:
    """Return whether there are two classes, and two samples of one class.

    Otherwise a supervised criterion is undefined, or rewards the kernel that finds no two images similar.
    """
    class_count = len(np.unique(labels))
    return 1 < class_count < len(labels)


def _create_learner(name: str, function: LearnerFunction, max_samples: int, /, **values: float) -> WeightLearner:
    """Return the learner of `function` with the parameter `values`."""
    return WeightLearner(name, partial(function, **values), max_samples)
