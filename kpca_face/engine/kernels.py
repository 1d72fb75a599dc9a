"""Kernels as immutable values. A sum or product of kernels is a kernel.

In the formulas, x and y are the feature vectors of two images. The linear, Gaussian, polynomial and sigmoid kernels are
those of Schölkopf, Smola and Müller, "Nonlinear component analysis as a kernel eigenvalue problem" (1998).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from kpca_face.engine import auto_values
from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.patches import NormalizedPatches
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.pairwise.quantities import (
    ChiSquare,
    HistogramIntersection,
    InnerProducts,
    Manhattan,
    PairwiseQuantity,
    PatchGaussians,
)
from kpca_face.engine.registry import (
    AUTO,
    MAX_FINITE_VALUE,
    ParameterSpec,
    make_auto_multiples,
    make_count_spec,
    make_grid_specs,
    register_operator,
)
from kpca_face.utils.arrays import Array

SIGMA2_SPEC = ParameterSpec(
    default=AUTO,
    candidates=make_auto_multiples(1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 16, 64),
    auto_estimator=auto_values.compute_median_squared_distance,
    recommended_range=(0.1, 1e4),
)
SCALE_SPEC = ParameterSpec(
    default=AUTO,
    candidates=make_auto_multiples(0.03, 0.1, 0.3, 1, 3),
    auto_estimator=auto_values.compute_inverse_mean_squared_norm,
    recommended_range=(1e-3, 3),
)
DEGREE_SPEC = ParameterSpec(default=2, candidates=(1, 2, 3, 4), low=0.01, high=1000)


class Kernel(ABC):
    """A similarity function k(x, y) whose parameters all have values."""

    @abstractmethod
    def __call__(self, pairs: SamplePairs) -> Array:
        """Return the kernel matrix of `pairs`, of shape (n_left, n_right).

        The array may be shared with a cache, so the caller must not modify it.
        """

    @property
    def is_mercer(self) -> bool:
        """Whether its matrices are guaranteed to be positive semi-definite."""
        return True


@dataclass(frozen=True)
class FeatureKernel(Kernel):
    """A kernel on the feature `source`, computed as an inexpensive function of one pairwise quantity."""

    source: Feature

    @property
    def pairwise_quantity(self) -> PairwiseQuantity:
        """The expensive part of the kernel. It is cached for all splits, so it must not depend on fitted values."""
        return InnerProducts(self.source)

    def __call__(self, pairs: SamplePairs) -> Array:
        return pairs.get_matrix(self.pairwise_quantity)


@register_operator("kernel", "linear")
class Linear(FeatureKernel):
    """The linear kernel, k(x, y) = x·y. Kernel PCA with this kernel is ordinary PCA."""


@register_operator("kernel", "gaussian", sigma2=SIGMA2_SPEC)
@dataclass(frozen=True)
class Gaussian(FeatureKernel):
    """The Gaussian kernel, k(x, y) = exp(−‖x−y‖² / (2·sigma2))."""

    sigma2: float

    def __call__(self, pairs: SamplePairs) -> Array:
        exponents = pairs.get_squared_distances(self.source) * (-0.5 / self.sigma2)
        return np.exp(exponents, out=exponents)


@register_operator(
    "kernel",
    "polynomial",
    scale=replace(SCALE_SPEC, default=1, recommended_range=(1e-3, 1e6)),
    coef0=ParameterSpec(default=1, candidates=(0, 0.3, 1, 3, 10), low=-MAX_FINITE_VALUE),
    degree=DEGREE_SPEC,
)
@dataclass(frozen=True)
class Polynomial(FeatureKernel):
    """The polynomial kernel, k(x, y) = s^degree with s = scale·x·y + coef0.

    For a fractional degree it is sign(s)·|s|^degree, which need not be positive semi-definite.
    """

    scale: float
    coef0: float
    degree: float

    def __call__(self, pairs: SamplePairs) -> Array:
        base = self.scale * pairs.get_matrix(self.pairwise_quantity) + self.coef0
        if self.degree.is_integer():
            return base ** int(self.degree)
        magnitudes = np.abs(base) ** self.degree
        return np.copysign(magnitudes, base)

    @property
    def is_mercer(self) -> bool:
        return self.coef0 >= 0 and self.degree.is_integer()


@register_operator(
    "kernel",
    "sigmoid",
    scale=SCALE_SPEC,
    coef0=ParameterSpec(default=0, candidates=(-2, -1, -0.5, 0, 0.5), low=-MAX_FINITE_VALUE),
)
@dataclass(frozen=True)
class Sigmoid(FeatureKernel):
    """The sigmoid kernel, k(x, y) = tanh(scale·x·y + coef0). It need not be positive semi-definite."""

    scale: float
    coef0: float
    is_mercer = False

    def __call__(self, pairs: SamplePairs) -> Array:
        return np.tanh(self.scale * pairs.get_matrix(self.pairwise_quantity) + self.coef0)


@register_operator(
    "kernel", "rational_quadratic", sigma2=SIGMA2_SPEC, alpha=ParameterSpec(default=1, candidates=(0.1, 0.3, 1, 3, 10))
)
@dataclass(frozen=True)
class RationalQuadratic(FeatureKernel):
    """The rational quadratic kernel, k(x, y) = (1 + ‖x−y‖² / (2·alpha·sigma2))^(−alpha).

    Source: Rasmussen and Williams, "Gaussian Processes for Machine Learning" (2006), chapter 4.
    """

    sigma2: float
    alpha: float

    def __call__(self, pairs: SamplePairs) -> Array:
        log_base = np.log1p(pairs.get_squared_distances(self.source) / (2 * self.alpha * self.sigma2))
        return np.exp(-self.alpha * log_base)


@register_operator(
    "kernel",
    "laplacian",
    width=replace(SIGMA2_SPEC, auto_estimator=partial(auto_values.compute_median_distance, Manhattan)),
)
@dataclass(frozen=True)
class Laplacian(FeatureKernel):
    """The Laplacian kernel, k(x, y) = exp(−‖x−y‖₁ / width): scikit-learn's, with gamma = 1 / width."""

    width: float

    @property
    def pairwise_quantity(self) -> PairwiseQuantity:
        return Manhattan(self.source)

    def __call__(self, pairs: SamplePairs) -> Array:
        return np.exp(pairs.get_matrix(self.pairwise_quantity) / -self.width)


@register_operator(
    "kernel", "chi2", width=replace(SIGMA2_SPEC, auto_estimator=partial(auto_values.compute_median_distance, ChiSquare))
)
class Chi2(Laplacian):
    """The exponential χ² kernel for non-negative features, k(x, y) = exp(−Σ (xᵢ−yᵢ)² / (xᵢ+yᵢ) / width).

    It is scikit-learn's ``chi2_kernel`` with gamma = 1 / width.
    """

    @property
    def pairwise_quantity(self) -> PairwiseQuantity:
        return ChiSquare(self.source)


@register_operator("kernel", "intersection")
class Intersection(FeatureKernel):
    """The histogram intersection kernel for non-negative features, k(x, y) = Σ min(xᵢ, yᵢ).

    Source: Swain and Ballard, "Color indexing" (1991).
    """

    @property
    def pairwise_quantity(self) -> PairwiseQuantity:
        return HistogramIntersection(self.source)


@register_operator(
    "kernel",
    "local",
    **make_grid_specs(rows=6, columns=4),
    patch_sigma2=ParameterSpec(default=1, candidates=(0.25, 0.5, 1, 2, 4), is_recorded=False),
    local_degree=make_count_spec(1, 2, 3, high=8),
)
@dataclass(frozen=True)
class Local(FeatureKernel):
    """The mean of one Gaussian per patch, k(x, y) = (meanₚ exp((xₚ·yₚ − 1) / patch_sigma2))^local_degree.

    The patches xₚ and yₚ form a grid of `rows` × `columns`, and are centered and scaled to unit length. An occlusion
    affects only the patches that it covers. A `local_degree` above 1 suppresses weak matches relative to close ones.
    See docs/descriptors.md.
    """

    rows: int
    columns: int
    patch_sigma2: float
    local_degree: int

    @property
    def pairwise_quantity(self) -> PairwiseQuantity:
        patches = NormalizedPatches(self.source, self.rows, self.columns)
        return PatchGaussians(patches, self.patch_sigma2)

    def __call__(self, pairs: SamplePairs) -> Array:
        mean_similarities = pairs.get_matrix(self.pairwise_quantity)
        return reduce(np.multiply, [mean_similarities] * self.local_degree)


class Passthrough(FeatureKernel):
    """A placeholder for an external estimator, which takes feature vectors instead of a kernel matrix."""

    def __call__(self, pairs: SamplePairs) -> Array:
        return pairs.get_left_vectors(self.source)


@dataclass(frozen=True)
class Constant(Kernel):
    """The constant kernel, k(x, y) = value ≥ 0, as a 0-d array. A weighted kernel is a product with a constant."""

    value: float

    def __call__(self, pairs: SamplePairs) -> Array:
        return np.array(self.value)


@dataclass(frozen=True)
class Combination(Kernel):
    """A binary operation on two kernels that preserves positive semi-definiteness."""

    left: Kernel
    right: Kernel

    @property
    def is_mercer(self) -> bool:
        return self.left.is_mercer and self.right.is_mercer


class Sum(Combination):
    """The sum of two kernels, k(x, y) = left(x, y) + right(x, y)."""

    def __call__(self, pairs: SamplePairs) -> Array:
        return self.left(pairs) + self.right(pairs)


class Product(Combination):
    """The product of two kernels, k(x, y) = left(x, y) · right(x, y)."""

    def __call__(self, pairs: SamplePairs) -> Array:
        return self.left(pairs) * self.right(pairs)
