"""Fitting a kernel to training images: ``auto`` parameter values, balanced terms and learned weights."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self, cast

import numpy as np

from kpca_face.engine.convex_weights import compute_convex_parameter, resolve_convex_weights
from kpca_face.engine.diagnostics import (
    check_kernel_matrix,
    iter_parameter_scale_warnings,
    iter_weight_scale_warnings,
    make_degenerate_kernel_error,
)
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.expression.tree import ConvexWeight, Expression, Parameter, ParameterValues
from kpca_face.engine.features.base import PIXELS, Feature
from kpca_face.engine.kernels import Constant, Kernel, Passthrough, Product, Sum
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.pairwise.table_building import TILE_SIZE
from kpca_face.engine.registry import UNSET, AutoMultiple, Operator
from kpca_face.engine.term_matrices import ChunkedTermMatrices, DenseTermMatrices, TermMatrices
from kpca_face.engine.weight_learning.inputs import build_gram_matrices, subsample_by_class
from kpca_face.engine.weight_learning.learner import LearningProblem, WeightLearner
from kpca_face.utils.arrays import Array, Indices

MAX_SCALE_CHECK_SAMPLES = 500  # This is enough to estimate an order of magnitude.
WEIGHT_SIGNIFICANT_DIGITS = 3  # Learned weights are rounded, so that they are equal on every machine.


@dataclass(frozen=True)
class FittedKernel:
    """A kernel expression with a value for every parameter.

    Attributes
    ----------
    expression : Expression
    parameter_values : mapping of Parameter to float
    weights : ndarray of shape (term_count,)
        The coefficient of each term's unscaled kernel, which includes the balancing factor.
    variance_shares : ndarray of shape (term_count,)
        Each term's fraction of the variance of the training samples. It is empty if the kernel was not fitted.
    nominal_weights : ndarray of shape (term_count,), optional
        If weight learning was requested, the weights as a config would state them: without the balancing factor.
    has_learned_weights : bool
        Whether the weights were learned. If not, `nominal_weights` holds the initial weights.
    """

    expression: Expression
    parameter_values: ParameterValues
    weights: Array
    variance_shares: Array
    nominal_weights: Array | None
    has_learned_weights: bool = False

    @classmethod
    def from_literal_expression(cls, expression: Expression) -> Self:
        """Return the kernel of an `expression` whose parameters are all numbers.

        An omitted parameter takes its default, so a stored expression stays valid when an operator gains a parameter.
        """
        values = {parameter: cast(float, parameter.resolve_setting({})) for parameter in _iter_parameters(expression)}
        weights = np.array([term.compute_weight(values) for term in expression.terms])
        return cls(expression, values, weights, variance_shares=np.empty(0), nominal_weights=None)

    @cached_property
    def kernel(self) -> Kernel:
        """The weighted sum of the terms, to be evaluated on `SamplePairs`. Without terms, it returns the pixels."""
        if not self.expression.terms:
            return Passthrough(PIXELS)
        summands = []
        for weight, term in zip(self.weights, self.expression.terms, strict=True):
            term_kernel = term.body.bind_parameters(self.parameter_values)
            if weight == 1:
                summands.append(term_kernel)
            elif weight:
                summands.append(Product(Constant(float(weight)), term_kernel))
        return reduce(Sum, summands)

    @property
    def features(self) -> list[Feature]:
        """The features that the terms of nonzero weight read."""
        return MethodSpec(self.to_literal_expression()).features

    @property
    def weights_by_term(self) -> dict[str, float]:
        """The `nominal_weights` by term label. A repeated label gets its term's number as a suffix, such as ``@2``."""
        if self.nominal_weights is None:
            return {}
        labels = [term.label for term in self.expression.terms]
        names = [label if labels.count(label) == 1 else f"{label}@{number}" for number, label in enumerate(labels, 1)]
        return dict(zip(names, self.nominal_weights.tolist(), strict=True))

    def format_expression(self) -> str:
        """Return the text of this kernel with a number for every parameter, and without the terms of weight 0."""
        return " + ".join(
            f"{float(weight)!r}*{term.body.format_expression(self.parameter_values)}"
            for weight, term in zip(self.weights, self.expression.terms, strict=True)
            if weight
        )

    def to_literal_expression(self) -> Expression:
        """Return the parsed `format_expression`, which gives the same kernel on any training images."""
        text = self.format_expression()
        if not text:
            return self.expression
        operators = dict.fromkeys(call.operator for call in self.expression.calls)
        return parse_expression(text, operators)

    def get_recorded_parameters(self, spec: MethodSpec) -> dict[str, float]:
        """Return the parameter values and `nominal_weights` that the results record, by column name.

        A parameter is recorded if `spec` sets it, the expression names it, or its operator always records it. If the
        occurrences of a name have different values, they are numbered: ``sigma2@1``, ``sigma2@2`` and so on.
        """
        recorded_values: dict[str, float] = {}
        for name, occurrences in self.expression.parameters.items():
            is_recorded = any(parameter.is_explicit or parameter.spec.is_recorded for parameter in occurrences)
            if name not in spec.settings and not is_recorded:
                continue
            values = self._list_recorded_values(name)
            if len(set(values)) == 1:
                recorded_values[name] = values[0]
            else:
                recorded_values |= {f"{name}@{number}": value for number, value in enumerate(values, 1)}
        if self.nominal_weights is not None:
            for term_index, weight in enumerate(self.nominal_weights):
                recorded_values[self._get_weight_name(term_index)] = float(weight)
        return recorded_values

    def _list_recorded_values(self, name: str) -> list[float]:
        """Return the value of the parameter `name` at each occurrence, or the one value of a convex parameter."""
        occurrences = self.expression.parameters[name]
        if any(isinstance(parameter, ConvexWeight) for parameter in occurrences):
            return [compute_convex_parameter(self.expression, name, self.parameter_values, self.nominal_weights)]
        values = [self.parameter_values[parameter] for parameter in occurrences]
        return [value for value in values if value != UNSET]

    def _get_weight_name(self, term_index: int) -> str:
        """Return the name of a term's weight parameter if no other term uses it, or else ``weight@N``."""
        factors = list(self.expression.terms[term_index].factors)
        is_convex = any(isinstance(factor, ConvexWeight) for factor in factors)
        if factors and not is_convex and self.expression.parameters.get(factors[0].name) == factors:
            return factors[0].name
        return f"weight@{term_index + 1}"


def fit_kernel(
    spec: MethodSpec,
    cache: PairwiseCache,
    train: Indices,
    labels: Indices,
    stage_timer: Callable[[str], None] = lambda stage: None,
) -> tuple[FittedKernel, Array]:
    """Fit the kernel of `spec` to the samples `train`, whose classes are `labels`.

    With `spec.mirror`, the second half of `train` must be the mirror images of the first half. If weights are
    learned, `stage_timer` is called with "kernel" before that step, and with "weight_learning" after it.

    Returns
    -------
    fitted_kernel : FittedKernel
    matrix : ndarray of shape (sample_count, sample_count)
        Its uncentered matrix on `train`, which the caller may overwrite.

    Raises
    ------
    DegenerateKernelError
        If the matrix overflows, is constant or is nearly diagonal.
    """
    terms = spec.expression.terms
    training_pairs = cache.get_pairs(train, train)
    values = _resolve_kernel_parameters(spec, training_pairs)
    with np.errstate(all="ignore"):  # check_kernel_matrix reports an overflow, and names the parameter that caused it.
        kernels = [term.body.bind_parameters(values) for term in terms]
        term_matrices = _build_term_matrices(kernels, cache, train, training_pairs)
        variances = term_matrices.compute_variances()
        inverse_variances = _invert_variances(variances)
        balancing_factors = inverse_variances if spec.balance else np.ones(len(terms))
        values |= _resolve_weight_parameters(spec, variances * balancing_factors)
        nominal_weights = np.array([term.compute_weight(values) for term in terms])
        has_learned_weights = False
        if spec.learns_weights:
            has_usable_term = (nominal_weights * inverse_variances).any()
            if not (has_usable_term and np.isfinite(variances).all()):
                raise make_degenerate_kernel_error("has no term to learn from", spec.expression, values, training_pairs)
            stage_timer("kernel")
            nominal_weights, has_learned_weights = _fit_weights(spec, term_matrices, variances, labels, nominal_weights)
            stage_timer("weight_learning")
        weights = nominal_weights * balancing_factors
        matrix = term_matrices.compute_weighted_sum(weights)
    check_kernel_matrix(matrix, spec.expression, values, training_pairs)
    weighted_variances = np.where(weights > 0, weights * variances, 0)
    fitted_kernel = FittedKernel(
        spec.expression,
        values,
        weights,
        variance_shares=weighted_variances / (weighted_variances.sum() or 1),
        nominal_weights=nominal_weights if spec.learns_weights else None,
        has_learned_weights=has_learned_weights,
    )
    return fitted_kernel, matrix


def iter_scale_warnings(spec: MethodSpec, cache: PairwiseCache, train: Indices) -> Iterator[str]:
    """Yield a warning for each value that `spec` fixes far from its ``auto`` value on the samples `train`."""
    fixed_parameters = {parameter for parameter in _iter_parameters(spec.expression) if _is_fixed(parameter, spec)}
    fixed_terms = [term for term in spec.expression.terms if fixed_parameters.issuperset(term.factors)]
    are_weights_rescaled = spec.balance or spec.learns_weights
    checks_weights = not are_weights_rescaled and len(fixed_terms) > 1 and any(term.factors for term in fixed_terms)
    checks_parameters = any(parameter.spec.auto_estimator for parameter in fixed_parameters)
    if not checks_weights and not checks_parameters:
        return

    stride = math.ceil(len(train) / MAX_SCALE_CHECK_SAMPLES)
    samples = train[::stride]
    sample_pairs = cache.get_pairs(samples, samples)
    values = _resolve_kernel_parameters(spec, sample_pairs)
    fixed_kernel_parameters = [parameter for parameter in values if parameter in fixed_parameters]
    yield from iter_parameter_scale_warnings(fixed_kernel_parameters, values, sample_pairs)
    if checks_weights:
        fixed_spec = replace(spec, expression=Expression(tuple(fixed_terms)))
        fitted_kernel, _ = fit_kernel(fixed_spec, cache, samples, labels=samples)  # Only weight learning reads labels.
        shares = {term: share for term, share in zip(fixed_terms, fitted_kernel.variance_shares, strict=True) if share}
        yield from iter_weight_scale_warnings(shares, fitted_kernel.parameter_values)


def _iter_parameters(expression: Expression) -> Iterator[Parameter]:
    """Yield the weight factors and the kernel parameters of each term of `expression`."""
    for term in expression.terms:
        yield from term.factors
        yield from term.kernel_parameters


def _is_fixed(parameter: Parameter, spec: MethodSpec) -> bool:
    """Return whether the user set `parameter` to a number, in the expression or in `spec.settings`."""
    is_set = parameter.literal is not None or parameter.name in spec.settings
    return is_set and not isinstance(parameter.resolve_setting(spec.settings), AutoMultiple)


def _build_term_matrices(
    kernels: list[Kernel], cache: PairwiseCache, train: Indices, training_pairs: SamplePairs
) -> TermMatrices:
    """Return the matrices of `kernels` on `train`, in the representation that is faster at this size."""
    if cache.tables is not None and len(kernels) > 1 and len(train) > TILE_SIZE:
        return ChunkedTermMatrices(kernels, cache, train)
    return DenseTermMatrices(cache.compute_kernel_matrices(kernels, train, training_pairs))


def _resolve_kernel_parameters(spec: MethodSpec, training_pairs: SamplePairs) -> dict[Parameter, float]:
    """Return the value of each parameter except the weights, with ``auto`` estimated on `training_pairs`."""
    values: dict[Parameter, float] = {}
    for term in spec.expression.terms:
        for parameter in term.kernel_parameters:
            setting = parameter.resolve_setting(spec.settings)
            if not isinstance(setting, AutoMultiple):
                values[parameter] = setting
            elif parameter.spec.auto_estimator and parameter.source:
                feature = parameter.source.bind_parameters(values)
                values[parameter] = setting.factor * parameter.spec.auto_estimator(training_pairs, feature)
            else:
                values[parameter] = setting.factor
    return values


def _resolve_weight_parameters(spec: MethodSpec, variances: Array) -> dict[Parameter, float]:
    """Return the value of each weight factor, given the `variances` of the unweighted terms.

    An ``auto`` weight gives its term the variance of the first term that has no ``auto`` weight, or else of the first
    term. Terms without variance are skipped. With weight learning, ``auto`` is an initial weight of 1.
    """
    terms = spec.expression.terms
    values: dict[Parameter, float] = {}
    auto_multiples: dict[Parameter, float] = {}
    for term in terms:
        for parameter in term.factors:
            setting = parameter.resolve_setting(spec.settings)
            if isinstance(setting, AutoMultiple):
                auto_multiples[parameter] = setting.factor
                values[parameter] = 1.0
            else:
                values[parameter] = setting
    convex_values = resolve_convex_weights(spec, values, variances)
    values |= convex_values
    auto_multiples = {
        parameter: factor for parameter, factor in auto_multiples.items() if parameter not in convex_values
    }

    weighted_variances = [
        term.compute_weight(values) * variance for term, variance in zip(terms, variances, strict=True)
    ]
    active_terms = [(term, variance) for term, variance in zip(terms, weighted_variances, strict=True) if variance > 0]
    if not active_terms:
        return values
    fixed_variances = (variance for term, variance in active_terms if auto_multiples.keys().isdisjoint(term.factors))
    _, first_variance = active_terms[0]
    reference_variance = next(fixed_variances, first_variance)

    for term, variance in active_terms:
        scale = 1 if spec.learns_weights else reference_variance / variance
        for parameter in term.factors:
            if parameter in auto_multiples:
                values[parameter] = float(auto_multiples[parameter] * scale)
                scale = 1  # The factors of a term are multiplied, so only one of them takes the scale.
    return values


def _fit_weights(
    spec: MethodSpec, term_matrices: TermMatrices, variances: Array, labels: Indices, initial_weights: Array
) -> tuple[Array, bool]:
    """Return the nominal weights, and whether they were learned. If not, they are the normalized `initial_weights`."""
    initial_weights = np.where(variances > 0, initial_weights, 0)
    learned_weights = _run_weight_learner(spec, term_matrices, variances, labels, initial_weights)
    weights = initial_weights / initial_weights.sum() if learned_weights is None else learned_weights
    if not spec.balance:
        weights = weights * _invert_variances(variances)
    rounded_weights = np.array([float(f"{weight:.{WEIGHT_SIGNIFICANT_DIGITS}g}") for weight in weights])
    return rounded_weights, learned_weights is not None


def _run_weight_learner(
    spec: MethodSpec, term_matrices: TermMatrices, variances: Array, labels: Indices, initial_weights: Array
) -> Array | None:
    """Return the variance share that the learner of `spec` gives each term, or None if it learns nothing."""
    operator = cast(Operator, spec.weight_learner)
    learner: WeightLearner = operator(**spec.get_operator_parameters(operator))
    image_count = len(labels) // 2 if spec.mirror else len(labels)
    positions = subsample_by_class(labels[:image_count], learner.max_samples, spec.seed)
    mirror_offset = image_count if spec.mirror else None
    gram_matrices, variance_ratios = build_gram_matrices(term_matrices, variances, positions, mirror_offset)
    is_usable = variance_ratios > 0
    if not initial_weights[is_usable].any():
        return None
    sample_labels = labels[positions]
    _, class_indices = np.unique(sample_labels, return_inverse=True)
    problem = LearningProblem(gram_matrices, class_indices, initial_weights[is_usable], variance_ratios[is_usable])
    usable_weights = learner.learn_weights(problem)
    if usable_weights is None:
        return None
    weights = np.zeros(len(variances))
    weights[is_usable] = usable_weights
    return weights


def _invert_variances(variances: Array) -> Array:
    """Return the factor that gives each term unit variance, or 0 for a term without variance."""
    return np.divide(1, variances, out=np.zeros(len(variances)), where=variances > 0)
