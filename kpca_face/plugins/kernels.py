"""Plug-in kernels and features, as the engine's kernels and features."""

from dataclasses import dataclass

import numpy as np

from kpca_face.engine.features.base import Batch, Feature
from kpca_face.engine.kernels import FeatureKernel
from kpca_face.engine.pairwise.quantities import PairwiseQuantity
from kpca_face.errors import KernelError
from kpca_face.plugins.plugin import Function, Plugin
from kpca_face.utils.arrays import Array, to_unit_float64

SYMMETRY_TOLERANCE = 1e-5  # Relative to the largest kernel value. It allows for single precision.
SUBMATRIX_TOLERANCE_FACTOR = 100  # A multiple of the symmetry tolerance, since rounding depends on the input shape.
SUBMATRIX_ROWS = slice(0, 2)
SUBMATRIX_COLUMNS = slice(1, 4)
PROBE_ROW_COUNTS = (2, 3, 4)  # At least two of these differ from the number of features.
MATRIX_FORM_HINT = (
    "is a kernel of two single vectors, but x and y are matrices with one vector per row. Return the len(x) × len(y) "
    'matrix, as in np.exp(-gamma * cdist(x, y, "sqeuclidean")), or keep your function k and return '
    "sklearn.metrics.pairwise_kernels(x, y, metric=k)."
)


@dataclass(frozen=True)
class PluginKernel(FeatureKernel):
    """The kernel k(x, y) = plugin(x, y). It is not assumed to be positive semi-definite."""

    plugin: Plugin
    is_mercer = False

    @property
    def pairwise_quantity(self) -> PairwiseQuantity:
        return PluginValues(self.source, self.plugin)


@dataclass(frozen=True)
class PluginValues(PairwiseQuantity):
    """A plug-in kernel's values as a pairwise quantity, so that they are computed once for all splits."""

    plugin: Plugin

    def __call__(self, left: Array, right: Array) -> Array:
        """Return the kernel matrix of shape (len(left), len(right))."""
        try:
            matrix = self._compute_matrix(left, right)
            if left is right:
                self._validate_gram_matrix(matrix, left)
        except KernelError as error:
            vector = to_unit_float64(left[0])
            if accepts_single_vectors(self.plugin, vector) and not _accepts_matrices(self.plugin, vector):
                raise self.plugin.make_error(MATRIX_FORM_HINT) from error
            raise
        return matrix

    def _compute_matrix(self, left: Array, right: Array) -> Array:
        """Call the plug-in on float64 copies, which it may modify, and check the shape of its result."""
        matrix = self.plugin.compute_array(to_unit_float64(left).copy(), to_unit_float64(right).copy())
        expected_shape = (len(left), len(right))
        if matrix.shape != expected_shape:
            raise self.plugin.make_error(f"returned shape {matrix.shape}, not len(x) × len(y) = {expected_shape}")
        return matrix

    def _validate_gram_matrix(self, matrix: Array, vectors: Array) -> None:
        """Raise KernelError if `matrix` is asymmetric, or if a submatrix changes when it is computed alone."""
        tolerance = SYMMETRY_TOLERANCE * np.abs(matrix).max()
        if np.abs(matrix - matrix.T).max() > tolerance:
            raise self.plugin.make_error("is not symmetric: k(x, y) must equal k(y, x)")
        if len(vectors) < SUBMATRIX_COLUMNS.stop:
            return
        submatrix = self._compute_matrix(vectors[SUBMATRIX_ROWS], vectors[SUBMATRIX_COLUMNS])
        differences = submatrix - matrix[SUBMATRIX_ROWS, SUBMATRIX_COLUMNS]
        if np.abs(differences).max() > SUBMATRIX_TOLERANCE_FACTOR * tolerance:
            raise self.plugin.make_error(
                "returns a value for a pair that depends on the other rows of x and y, which would let test images "
                "into the fit. Make any width or scale a parameter."
            )


def accepts_single_vectors(function: Function, vector: Array) -> bool:
    """Return whether `function` returns one number for two copies of `vector`, as a kernel for `KernelPCA` does."""
    try:
        output = np.asarray(function(vector.copy(), vector.copy()))
    except Exception:  # A function of matrices may fail in any way.
        return False
    return output.size == 1 and output.dtype.kind in "buif"


def _accepts_matrices(plugin: Plugin, vector: Array) -> bool:
    """Return whether `plugin` returns the right shape for two non-square matrices whose rows are `vector`."""
    left_count, right_count, *_ = (count for count in PROBE_ROW_COUNTS if count != len(vector))
    left = np.tile(vector, (left_count, 1))
    right = np.tile(vector, (right_count, 1))
    try:
        return np.shape(plugin(left, right)) == (left_count, right_count)
    except ValueError:
        return False


@dataclass(frozen=True)
class PluginFeature(Feature):
    """The feature that `plugin` computes from each image of `source`."""

    source: Feature
    plugin: Plugin

    def compute_values(self, batch: Batch) -> Array:
        """Return the plug-in's results for the images of `batch`, stacked along the first axis."""
        arrays = [self.plugin.compute_array(to_unit_float64(image).copy()) for image in batch.get_values(self.source)]
        shapes = sorted({array.shape for array in arrays})
        if len(shapes) > 1:
            raise self.plugin.make_error(f"returned arrays of different shapes: {shapes[0]} and {shapes[1]}")
        return np.array(arrays)
