"""The training matrices of a kernel's terms, either held in memory or evaluated in chunks of rows."""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Protocol, override

import numpy as np

from kpca_face.engine.kernels import Kernel
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.utils.arrays import Array, Indices

VARIANCE_TOLERANCE = 1e-13  # A variance below this fraction of the mean diagonal entry is rounding error.


class TermMatrices(Protocol):
    """The square kernel matrix of each term, on the same training samples."""

    def compute_variances(self) -> Array:
        """Return the variance of the samples in each term's feature space: trace(K) / n − sum(K) / n²."""

    def iter_submatrices(self, positions: Indices) -> Iterator[Array]:
        """Yield the rows and columns `positions` of each term's matrix."""

    def compute_weighted_sum(self, weights: Array) -> Array:
        """Return the sum of the matrices times `weights`. It may overwrite the matrices, so call it last."""


class DenseTermMatrices(TermMatrices):
    """Matrices that are held in memory. A read-only one is shared with the cache, and is never overwritten."""

    def __init__(self, matrices: list[Array]) -> None:
        self.matrices = matrices

    @override
    def compute_variances(self) -> Array:
        variances = [
            compute_variance(float(matrix.trace()), float(matrix.sum()), len(matrix)) for matrix in self.matrices
        ]
        return np.array(variances)

    @override
    def iter_submatrices(self, positions: Indices) -> Iterator[Array]:
        for matrix in self.matrices:
            yield matrix.take(positions, axis=0).take(positions, axis=1)

    @override
    def compute_weighted_sum(self, weights: Array) -> Array:
        weighted_matrices = []
        for weight, matrix in zip(weights, self.matrices, strict=True):
            if weight:
                output = matrix if matrix.flags.writeable else None
                weighted_matrices.append(np.multiply(matrix, weight, out=output))
        if not weighted_matrices:
            return np.zeros(self.matrices[0].shape)
        return reduce(operator.iadd, weighted_matrices)


class ChunkedTermMatrices(TermMatrices):
    """The matrices of `kernels` on the samples `indices`, evaluated from the tables of `cache` on each use.

    With several terms and many samples, reading the tables twice is faster than filling a matrix for each term.
    """

    def __init__(self, kernels: Sequence[Kernel], cache: PairwiseCache, indices: Indices) -> None:
        self.kernels = kernels
        self.cache = cache
        self.indices = indices

    @override
    def compute_variances(self) -> Array:
        traces = np.zeros(len(self.kernels))
        totals = np.zeros(len(self.kernels))
        for rows, chunks in self._iter_row_chunks(self.indices, self.kernels):
            traces += [chunk[:, rows].trace() for chunk in chunks]
            totals += [chunk.sum() for chunk in chunks]
        sample_count = len(self.indices)
        variances = [compute_variance(trace, total, sample_count) for trace, total in zip(traces, totals, strict=True)]
        return np.array(variances)

    @override
    def iter_submatrices(self, positions: Indices) -> Iterator[Array]:
        indices = self.indices[positions]
        for kernel in self.kernels:
            yield np.concatenate([chunk for _, [chunk] in self._iter_row_chunks(indices, [kernel])])

    @override
    def compute_weighted_sum(self, weights: Array) -> Array:
        sample_count = len(self.indices)
        weighted_sum = np.zeros((sample_count, sample_count))
        active_terms = np.flatnonzero(weights).tolist()
        active_kernels = [self.kernels[index] for index in active_terms]
        active_weights = weights[active_terms]
        for rows, chunks in self._iter_row_chunks(self.indices, active_kernels):
            for weight, chunk in zip(active_weights, chunks, strict=True):
                weighted_sum[rows] += weight * chunk
        return weighted_sum

    def _iter_row_chunks(self, indices: Indices, kernels: Sequence[Kernel]) -> Iterator[tuple[slice, list[Array]]]:
        """Yield consecutive slices of `indices`, each with those rows of the matrix of each of `kernels`."""
        for rows, pairs in self.cache.iter_row_chunks(indices):
            shape = (len(indices[rows]), len(indices))
            yield rows, [np.broadcast_to(kernel(pairs), shape) for kernel in kernels]


def compute_variance(trace: float, total: float, sample_count: int) -> float:
    """Return the mean squared norm of the centered samples from a kernel matrix's `trace` and sum, or 0 if tiny."""
    mean_diagonal = trace / sample_count
    variance = mean_diagonal - total / sample_count**2
    if abs(variance) < VARIANCE_TOLERANCE * abs(mean_diagonal):
        return 0
    return variance
