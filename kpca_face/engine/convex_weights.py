"""The parameter a of the convex form ``a*first + (1-a)*second``: its ``auto`` value and its recorded value."""

from kpca_face.engine.expression.tree import ConvexWeight, Expression, Parameter, ParameterValues
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.registry import AUTO
from kpca_face.utils.arrays import Array

EQUAL_SHARE = 0.5
COMPLEMENT_DECIMALS = 15  # Rounding removes the floating-point error of 1 - (1 - a).


def resolve_convex_weights(spec: MethodSpec, values: ParameterValues, variances: Array) -> dict[Parameter, float]:
    """Return the value of each convex weight factor that is ``auto``.

    ``auto`` gives the terms with the factor a the same total variance as those with (1-a). It is 0.5 if either side
    has no variance, and as the initial value for weight learning.

    Parameters
    ----------
    spec : MethodSpec
    values : mapping of Parameter to float
        The value of every weight factor, with 1 for ``auto``.
    variances : ndarray of shape (term_count,)
        The variances of the unweighted terms.
    """
    terms = spec.expression.terms
    weighted_variances = variances.clip(min=0) * [term.compute_weight(values) for term in terms]
    convex_values: dict[Parameter, float] = {}
    for term in terms:
        for factor in term.factors:
            if not isinstance(factor, ConvexWeight) or factor.resolve_setting(spec.settings) != AUTO:
                continue
            direct_variance, complement_variance = _sum_direct_and_complement_terms(
                spec.expression, factor.name, weighted_variances
            )
            if spec.learns_weights or not (direct_variance and complement_variance):
                convex_values[factor] = EQUAL_SHARE
                continue
            opposite_variance = direct_variance if factor.is_complement else complement_variance
            convex_values[factor] = opposite_variance / (direct_variance + complement_variance)
    return convex_values


def compute_convex_parameter(
    expression: Expression, name: str, values: ParameterValues, learned_weights: Array | None
) -> float:
    """Return the value of the convex parameter `name`.

    With `learned_weights`, it is the share of the terms with the factor a, among those with a or (1-a).
    """
    occurrences = expression.parameters[name]
    complement_flags = {parameter.is_complement for parameter in occurrences if isinstance(parameter, ConvexWeight)}
    if learned_weights is not None and complement_flags == {False, True}:
        direct_weight, complement_weight = _sum_direct_and_complement_terms(expression, name, learned_weights)
        if direct_weight or complement_weight:
            return direct_weight / (direct_weight + complement_weight)
    for parameter in occurrences:
        if not (isinstance(parameter, ConvexWeight) and parameter.is_complement):
            return values[parameter]
    return round(1 - values[occurrences[0]], COMPLEMENT_DECIMALS)


def _sum_direct_and_complement_terms(expression: Expression, name: str, term_values: Array) -> tuple[float, float]:
    """Return the sum of `term_values` over the terms with the factor `name`, and over those with (1-`name`)."""
    direct_sum = 0.0
    complement_sum = 0.0
    for term, value in zip(expression.terms, term_values.tolist(), strict=True):
        for factor in term.factors:
            if not isinstance(factor, ConvexWeight) or factor.name != name:
                continue
            if factor.is_complement:
                complement_sum += value
            else:
                direct_sum += value
    return direct_sum, complement_sum
