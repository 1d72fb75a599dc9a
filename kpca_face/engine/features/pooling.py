"""Spatial pooling over a grid of overlapping triangular windows, which tolerates small shifts of the face."""

import numpy as np

from kpca_face.utils.arrays import Array


def pool_over_grid(maps: Array, rows: int, columns: int) -> Array:
    """Return the weighted mean of `maps` around each cell of a grid.

    Parameters
    ----------
    maps : ndarray of shape (n_images, n_channels, height, width)
    rows, columns : int
        The size of the grid.

    Returns
    -------
    ndarray of shape (n_images, rows, columns, n_channels)
    """
    *leading_shape, height, width = maps.shape
    pooled_lines = maps.reshape(-1, width) @ build_triangular_windows(width, columns).T
    pooled = build_triangular_windows(height, rows) @ pooled_lines.reshape(*leading_shape, height, columns)
    return np.moveaxis(pooled, 1, -1)


def build_triangular_windows(length: int, window_count: int) -> Array:
    """Return the float32 weights of evenly spaced windows over `length` pixels.

    The shape is (min(window_count, length), length). Each row sums to 1, and each pixel is in at most two windows.
    """
    window_count = min(window_count, length)
    pixel_centers = (np.arange(length) + 0.5) * window_count / length
    window_centers = np.arange(window_count)[:, None] + 0.5
    distances = np.abs(pixel_centers - window_centers)
    weights = np.maximum(1 - distances, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
