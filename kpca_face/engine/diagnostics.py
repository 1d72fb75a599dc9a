"""Detection of degenerate kernel matrices, and of parameters that are far from the scale of the data."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from kpca_face.engine.expression.tree import ConvexWeight, Expression, Parameter, ParameterValues, Term
from kpca_face.engine.kernels import DEGREE_SPEC
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.errors import DegenerateKernelError
from kpca_face.utils.arrays import Array

SAMPLED_ROW_COUNT = 15
MAX_MAGNITUDE = 1e150  # The square of a kernel value must be finite.
CONSTANT_TOLERANCE = 1e-11  # Differences below this fraction of the largest value are mostly rounding error.
ISOLATION_TOLERANCE = 1e-6  # Differences below this fraction of the range of a row are negligible.
MAX_ISOLATED_FRACTION = 0.5
MAX_AUTO_RATIO = 100  # A value that differs from auto by more than this factor gets a warning.
RECOMMENDED_WEIGHT_RANGE = (1e-20, 1e20)
RECOMMENDED_DEGREE_RANGE = (1, 5)


def check_kernel_matrix(
    matrix: Array, expression: Expression, values: ParameterValues, training_pairs: SamplePairs
) -> None:
    """Raise a `DegenerateKernelError` if the training `matrix` overflows, is constant or is nearly diagonal.

    Only the sum of the terms is checked, because a degenerate term is harmless beside an informative one. The other
    arguments identify the parameters that the error message names.
    """
    reason = _find_degeneracy(matrix)
    if reason:
        raise make_degenerate_kernel_error(reason, expression, values, training_pairs)


def make_degenerate_kernel_error(
    reason: str, expression: Expression, values: ParameterValues, training_pairs: SamplePairs
) -> DegenerateKernelError:
    """Return the error "the kernel `reason`", which lists the `values` that are outside their recommended ranges."""
    hints = dict.fromkeys(_iter_range_hints(expression, values, training_pairs))
    remedy = "; ".join(hints) or "check its parameters, and that the training images differ"
    return DegenerateKernelError(f"the kernel {reason}: {remedy}")


def iter_parameter_scale_warnings(
    parameters: Iterable[Parameter], values: ParameterValues, training_pairs: SamplePairs
) -> Iterator[str]:
    """Yield a warning for each of `parameters` whose value is far from its ``auto`` value on `training_pairs`."""
    for parameter in parameters:
        auto_value = _estimate_auto_value(parameter, values, training_pairs)
        if auto_value is None:
            continue
        low, high = parameter.spec.recommended_range
        ratio = values[parameter] / auto_value
        if not max(low, 1 / MAX_AUTO_RATIO) <= ratio <= min(high, MAX_AUTO_RATIO):
            yield _format_scale_warning(parameter.name, values[parameter], auto_value)


def iter_weight_scale_warnings(variance_shares: Mapping[Term, float], values: ParameterValues) -> Iterator[str]:
    """Yield a warning for each weight that makes its term's variance far from that of a reference term.

    The reference is the first term, as it is for ``auto``. If no later term has a weight, the first term is compared
    with the second instead.
    """
    terms = list(variance_shares)
    comparisons = [(term, terms[0]) for term in terms[1:] if term.factors]
    if not comparisons and len(terms) > 1:
        comparisons = [(terms[0], terms[1])]
    for term, reference in comparisons:
        ratio = variance_shares[term] / variance_shares[reference]
        if term.factors and not 1 / MAX_AUTO_RATIO <= ratio <= MAX_AUTO_RATIO:
            imbalance = f"{term.label} has {ratio:.2g} times the variance of {reference.label}"
            weight = term.factors[0]
            if isinstance(weight, ConvexWeight):
                yield f"{imbalance}, so the convex weights are not shares of the variance: set balance to true"
                continue
            name = weight.name if weight.literal is None else "the weight"
            warning = _format_scale_warning(name, values[weight], values[weight] / ratio)
            yield f"{warning}: {imbalance}"


def _find_degeneracy(matrix: Array) -> str | None:
    """Return a phrase that says how the kernel `matrix` is degenerate, or None if it is usable."""
    magnitude = max(matrix.max(), -matrix.min())
    if not magnitude < MAX_MAGNITUDE:  # This is also true for NaN.
        return "overflows"

    stride = max(len(matrix) // SAMPLED_ROW_COUNT, 1)
    rows = matrix[::stride]
    row_minima = rows.min(axis=1, keepdims=True)
    row_ranges = rows.max(axis=1, keepdims=True) - row_minima
    if magnitude < 1 / MAX_MAGNITUDE or row_ranges.max() <= CONSTANT_TOLERANCE * magnitude:
        return "gives every pair of images the same value"

    # An image is isolated if its nearest neighbor is no more similar than its farthest. Its duplicates are excluded,
    # because they are similar under any kernel.
    self_similarities = matrix.diagonal()[::stride, None]
    tolerances = ISOLATION_TOLERANCE * row_ranges
    is_distinct = np.abs(rows - self_similarities) > tolerances
    nearest_similarities = np.where(is_distinct, rows, row_minima).max(axis=1, keepdims=True)
    farthest_similarities = row_minima if len(matrix) > 2 else 0  # Of 2 images, the nearest is also the farthest.
    has_no_contrast = np.abs(nearest_similarities - farthest_similarities) <= tolerances
    is_isolated = has_no_contrast & (self_similarities > nearest_similarities)
    if is_isolated.mean() > MAX_ISOLATED_FRACTION:
        return "finds no image like any other"
    return None


def _format_scale_warning(name: str, value: float, auto_value: float) -> str:
    """Return the warning that the parameter `name` has a `value` far from `auto_value`."""
    rounded_auto_value = float(f"{auto_value:.3g}")
    return f"{name} is {value:g}, far from this data's scale, where auto gives {rounded_auto_value:g}"


def _iter_range_hints(expression: Expression, values: ParameterValues, training_pairs: SamplePairs) -> Iterator[str]:
    """Yield the value and recommended range of each parameter of `expression` that is outside that range."""
    for term in expression.terms:
        for parameter in term.factors + term.kernel_parameters:
            bounds: tuple[float, float] | None
            if isinstance(parameter, ConvexWeight):
                continue  # Its whole range is valid.
            if parameter in term.factors:
                bounds = RECOMMENDED_WEIGHT_RANGE
            else:
                bounds = _compute_recommended_range(parameter, values, training_pairs)
            value = values[parameter]
            if bounds and not bounds[0] <= value <= bounds[1]:
                low, high = (float(f"{bound:.1g}") for bound in bounds)
                yield f"{parameter.name} is {value:g}, and values from about {low:g} to {high:g} work here"


def _compute_recommended_range(
    parameter: Parameter, values: ParameterValues, training_pairs: SamplePairs
) -> tuple[float, float] | None:
    """Return the lowest and highest values of `parameter` that are known to work, or None if they are unknown."""
    spec = parameter.spec
    auto_value = _estimate_auto_value(parameter, values, training_pairs)
    if auto_value is not None:
        low, high = spec.recommended_range
        return auto_value * low, auto_value * high
    if spec == DEGREE_SPEC:
        return RECOMMENDED_DEGREE_RANGE
    candidates = [candidate for candidate in spec.candidates if isinstance(candidate, int | float)]
    if spec.is_integer or not candidates:
        return None
    return min(candidates), max(candidates)


def _estimate_auto_value(parameter: Parameter, values: ParameterValues, training_pairs: SamplePairs) -> float | None:
    """Return the ``auto`` value of `parameter` on `training_pairs`, or None if it has no estimator."""
    if parameter.spec.auto_estimator is None or parameter.source is None:
        return None
    feature = parameter.source.bind_parameters(values)
    return parameter.spec.auto_estimator(training_pairs, feature)
