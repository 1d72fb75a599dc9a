"""Histograms of oriented gradients (HOG).

Source: Dalal and Triggs, "Histograms of oriented gradients for human detection" (2005).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kpca_face.engine.features.base import Batch, Feature
from kpca_face.engine.features.filters import Resize
from kpca_face.engine.registry import make_count_spec, make_grid_specs, register_operator
from kpca_face.utils.arrays import Array

CELLS_PER_BLOCK = 2  # Along each axis.
L2_HYS_LIMIT = 0.2  # L2-Hys normalization clips a normalized block at this value, and normalizes it again.
SQUARED_NORM_EPSILON = 1e-10


@register_operator(
    "descriptor", "hog", **make_grid_specs(rows=8, columns=4), orientations=make_count_spec(9, 6, 12, high=18)
)
@dataclass(frozen=True)
class Hog(Feature):
    """HOG on `rows` × `columns` cells, normalized in overlapping blocks of 2 × 2 cells, as in scikit-image.

    The values have shape (n_images, n_block_rows, n_block_columns, n_values_per_block).
    """

    source: Feature
    rows: int
    columns: int
    orientations: int

    def compute_values(self, batch: Batch) -> Array:
        magnitudes, angles = _compute_gradients(batch.get_values(Resize(self.source)))
        orientation_bins = (angles * (self.orientations / 180)).astype(np.intp)
        histograms = self._compute_cell_histograms(magnitudes, orientation_bins)
        block_shape = (min(self.rows, CELLS_PER_BLOCK), min(self.columns, CELLS_PER_BLOCK))
        windows = sliding_window_view(histograms, block_shape, axis=(1, 2))
        blocks = np.moveaxis(windows, 3, -1).reshape(*windows.shape[:3], -1)
        clipped_blocks = np.minimum(_normalize_blocks(blocks), L2_HYS_LIMIT)
        return _normalize_blocks(clipped_blocks).astype(np.float32)

    def _compute_cell_histograms(self, magnitudes: Array, orientation_bins: Array) -> Array:
        """Return the mean magnitude per image, cell and orientation. Pixels beyond the last full cell are ignored."""
        image_count, height, width = magnitudes.shape
        cell_height = max(height // self.rows, 1)
        cell_width = max(width // self.columns, 1)
        row_count = height // cell_height
        column_count = width // cell_width
        grid_shape = (image_count, row_count, column_count)
        cell_count = math.prod(grid_shape)

        covered_pixels = np.s_[:, : row_count * cell_height, : column_count * cell_width]
        covered_magnitudes: Array = magnitudes[covered_pixels]
        covered_bins: Array = orientation_bins[covered_pixels]
        clipped_bins: Array = covered_bins.clip(max=self.orientations - 1)
        cell_indices = np.arange(cell_count).reshape(grid_shape).repeat(cell_height, axis=1).repeat(cell_width, axis=2)
        bin_indices = cell_indices * self.orientations + clipped_bins
        sums = np.bincount(bin_indices.ravel(), covered_magnitudes.ravel(), cell_count * self.orientations)
        return sums.reshape(*grid_shape, -1) / (cell_height * cell_width)


def _compute_gradients(images: Array) -> tuple[Array, Array]:
    """Return the magnitudes and the unsigned angles, from 0 to 180 degrees, of the central differences of `images`."""
    horizontal = np.zeros(images.shape)
    vertical = np.zeros(images.shape)
    horizontal[:, :, 1:-1] = images[:, :, 2:] - images[:, :, :-2]
    vertical[:, 1:-1] = images[:, 2:] - images[:, :-2]
    radians = np.arctan2(vertical, horizontal)
    angles = np.rad2deg(radians)
    # These two steps compute angles % 180 without the slow floating-point remainder.
    angles[angles == 180] = 0
    angles += np.where(angles < 0, 180.0, 0.0)
    return np.sqrt(horizontal**2 + vertical**2), angles


def _normalize_blocks(blocks: Array) -> Array:
    """Return `blocks` scaled to unit length along the last axis."""
    squared_norms = (blocks**2).sum(axis=3, keepdims=True)
    return blocks / np.sqrt(squared_norms + SQUARED_NORM_EPSILON)
