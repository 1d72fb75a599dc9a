"""Pairwise quantities: the expensive part of each kernel, which depends on no fitted value and can be cached."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.patches import NormalizedPatches
from kpca_face.errors import KernelError
from kpca_face.utils.arrays import Array, to_unit_float64
from kpca_face.utils.libraries import IMPORT_LOCK

# float32 represents every integer up to 2**24, and a sum of 1,024 products of values in -128..127 is within that.
EXACT_CHUNK_COLUMNS = 1024
FLOAT_CHUNK_COLUMNS = 4096  # The number of columns that are converted to float64 at a time.
UINT32_CHUNK_COLUMNS = 2**16  # A uint32 holds the sum of this many squared bytes.
CPU_CACHE_ENTRIES = 2**16  # The size of a work buffer that stays in the CPU cache.
MAX_INVERSE_SIGMA2 = 1e30  # Keeps 1 / sigma2 finite in float32.


@dataclass(frozen=True)
class PairwiseQuantity(ABC):
    """A function of two images' vectors of `feature`. Equal instances share one cached matrix of type `dtype`."""

    feature: Feature
    dtype: ClassVar[type] = np.float64

    @property
    def may_be_mirror_invariant(self) -> bool:
        """Whether mirroring both images may leave the value unchanged. The cache verifies this on a sample."""
        return False

    @abstractmethod
    def __call__(self, left: Array, right: Array) -> Array:
        """Return the quantity for each row of `left` with each row of `right`, in shape (n_left, n_right)."""


class InnerProducts(PairwiseQuantity):
    """The inner product, x·y."""

    @property
    def may_be_mirror_invariant(self) -> bool:
        return self.feature.is_mirror_equivariant

    def __call__(self, left: Array, right: Array) -> Array:
        return compute_inner_products(left, right)


class Manhattan(PairwiseQuantity):
    """The Manhattan distance, Σ |xᵢ−yᵢ|."""

    def __call__(self, left: Array, right: Array) -> Array:
        with IMPORT_LOCK:
            from scipy.spatial.distance import cdist, pdist, squareform

        if right is left:
            return squareform(pdist(to_unit_float64(left), "cityblock"))
        return cdist(to_unit_float64(left), to_unit_float64(right), "cityblock")


class HistogramIntersection(Manhattan):
    """The histogram intersection, Σ min(xᵢ, yᵢ), computed as (Σ xᵢ + Σ yᵢ − Σ |xᵢ−yᵢ|) / 2."""

    def __call__(self, left: Array, right: Array) -> Array:
        left_sums = _to_histograms(left, "intersection").sum(axis=1)
        right_sums = _to_histograms(right, "intersection").sum(axis=1)
        return (np.add.outer(left_sums, right_sums) - super().__call__(left, right)) / 2


class ChiSquare(PairwiseQuantity):
    """The χ² distance, Σ (xᵢ−yᵢ)² / (xᵢ+yᵢ).

    It is computed as Σ xᵢ + Σ yᵢ − 4·Σ 1 / (1/xᵢ + 1/yᵢ), which takes fewer operations and has no 0/0 case.
    """

    def __call__(self, left: Array, right: Array) -> Array:
        left_histograms = _to_histograms(left, "chi2")
        right_histograms = _to_histograms(right, "chi2")
        harmonic_sums = _compute_harmonic_sums(left_histograms, right_histograms, is_symmetric=right is left)
        left_sums = left_histograms.sum(axis=1)
        right_sums = right_histograms.sum(axis=1)
        distances = np.add.outer(left_sums, right_sums) - 4 * harmonic_sums
        return np.maximum(distances, 0)


@dataclass(frozen=True)
class PatchGaussians(PairwiseQuantity):
    """The mean over patches p of exp((xₚ·yₚ − 1) / sigma2), for inputs of shape (n_images, n_patches, n_values).

    Patches have unit length, so `sigma2` needs no fitting, and one cached matrix replaces one per patch. The matrix has
    full rank, so float32 rounding adds no spurious components, as it would to a matrix of inner products.
    """

    feature: NormalizedPatches
    sigma2: float
    dtype = np.float32

    @property
    def may_be_mirror_invariant(self) -> bool:
        return self.feature.source.is_mirror_equivariant

    def __call__(self, left: Array, right: Array) -> Array:
        patch_count = left.shape[1]
        inverse_sigma2 = np.float32(min(1 / self.sigma2, MAX_INVERSE_SIGMA2))
        total = np.zeros((len(left), len(right)), np.float32)
        exponents = np.empty_like(total)
        for patch in range(patch_count):
            left_patches: Array = left[:, patch]
            right_patches: Array = right[:, patch]
            np.matmul(left_patches, right_patches.T, out=exponents)
            exponents -= 1
            exponents *= inverse_sigma2
            np.minimum(exponents, 0, out=exponents)  # Rounding can make a cosine exceed 1.
            total += np.exp(exponents, out=exponents)
        return total / np.float32(patch_count)


def compute_inner_products(left: Array, right: Array) -> Array:
    """Return ``left @ right.T`` in float64, with each uint8 value read as value / 255.

    If `right` is the same object as `left`, NumPy uses a symmetric product at half the cost.
    """
    if left.dtype == right.dtype == np.uint8:
        return _compute_uint8_inner_products(left, right)
    products = np.zeros((len(left), len(right)))
    for start in range(0, left.shape[1], FLOAT_CHUNK_COLUMNS):
        columns = slice(start, start + FLOAT_CHUNK_COLUMNS)
        left_chunk = to_unit_float64(left[:, columns])
        right_chunk = left_chunk if right is left else to_unit_float64(right[:, columns])
        products += left_chunk @ right_chunk.T
    return products


def compute_squared_norms(vectors: Array) -> Array:
    """Return ‖x‖² in float64 for each row of `vectors`, with each uint8 value read as value / 255."""
    if vectors.dtype != np.uint8:
        return np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
    squared_norms = np.zeros(len(vectors))
    for start in range(0, vectors.shape[1], UINT32_CHUNK_COLUMNS):
        chunk = vectors[:, start : start + UINT32_CHUNK_COLUMNS]
        squared_norms += np.einsum("ij,ij->i", chunk, chunk, dtype=np.uint32)  # Twice as fast as 64-bit sums.
    return squared_norms / 255**2


def _compute_uint8_inner_products(left: Array, right: Array) -> Array:
    """Return the inner products of uint8 rows by exact integer sums in float32, which is twice as fast as float64."""
    products = np.zeros((len(left), len(right)))
    chunk_products = np.empty(products.shape, np.float32)
    left_sums = np.zeros(len(left))
    right_sums = np.zeros(len(right))
    for start in range(0, left.shape[1], EXACT_CHUNK_COLUMNS):
        columns = slice(start, start + EXACT_CHUNK_COLUMNS)
        left_chunk = _to_signed_float32(left[:, columns])
        right_chunk = left_chunk if right is left else _to_signed_float32(right[:, columns])
        products += np.matmul(left_chunk, right_chunk.T, out=chunk_products)
        ones = np.ones(left_chunk.shape[1], np.float32)
        left_sums += left_chunk @ ones
        right_sums += right_chunk @ ones
    # With a = x − 128 and b = y − 128:  x·y = a·b + 128·Σa + 128·Σb + 128²·length
    products += 128 * left_sums[:, None] + 128**2 * left.shape[1]
    products += 128 * right_sums
    products /= 255**2
    return products


def _to_signed_float32(pixels: Array) -> Array:
    """Return the uint8 `pixels` minus 128, as float32. Flipping the top bit subtracts before the bytes are widened."""
    return (pixels ^ 128).view(np.int8).astype(np.float32)


def _to_histograms(vectors: Array, kernel_name: str) -> Array:
    """Return `vectors` in float64, or raise a `KernelError` if any value is negative."""
    if vectors.min() < 0:
        raise KernelError(
            f"{kernel_name} requires a feature with no negative values, but the minimum is {vectors.min():g}. "
            "Use a histogram feature such as lbp_histograms, or another kernel."
        )
    return to_unit_float64(vectors)


def _compute_harmonic_sums(left: Array, right: Array, *, is_symmetric: bool) -> Array:
    """Return Σ 1 / (1/xᵢ + 1/yᵢ) for each row x of `left` and each row y of `right`."""
    with np.errstate(divide="ignore", over="ignore"):
        # abs() turns -0.0 into 0.0, whose reciprocal is +inf.
        left_reciprocals = 1 / np.abs(left)
        right_reciprocals = 1 / np.abs(right)
    sums = np.zeros((len(left), len(right)))
    chunk_size = max(CPU_CACHE_ENTRIES // left.shape[1], 1)
    for start in range(0, len(right), chunk_size):
        columns = slice(start, start + chunk_size)
        right_chunk: Array = right_reciprocals[columns]
        buffer = np.empty_like(right_chunk)
        first_row = start if is_symmetric else 0
        for row in range(first_row, len(left)):
            np.add(left_reciprocals[row], right_chunk, out=buffer)
            np.reciprocal(buffer, out=buffer)
            sums[row, columns] = buffer.sum(axis=1)
    if is_symmetric:
        return np.tril(sums) + np.tril(sums, -1).T
    return sums
