"""Histograms of uniform local binary patterns (LBP).

Source: Ahonen, Hadid and Pietikäinen, "Face description with local binary patterns" (2006).
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from kpca_face.engine.features.base import Batch, Feature
from kpca_face.engine.features.filters import Resize
from kpca_face.engine.features.pooling import build_triangular_windows
from kpca_face.engine.registry import ParameterSpec, make_grid_specs, register_operator
from kpca_face.utils.arrays import Array

NEIGHBOR_COUNT = 8
CODE_COUNT = 59  # The 58 uniform patterns of 8 neighbors, and one code for all other patterns.
MAX_GRAY_LEVEL = 1023  # Images are quantized to integers, so that rounding noise in a flat region makes no pattern.
OFFSET_DECIMALS = 5  # scikit-image rounds the neighbors' coordinates to this precision.
LBP_SPECS: dict[str, Any] = {
    **make_grid_specs(rows=6, columns=6),
    "radius": ParameterSpec(default=2, candidates=(1, 2, 3, 4), low=0.5, high=16, is_recorded=False),
}


@register_operator("descriptor", "lbp", **LBP_SPECS)
@dataclass(frozen=True)
class Lbp(Feature):
    """Square roots of LBP histograms on a grid, of shape (n_images, rows, columns, 59).

    Each pixel is compared with 8 neighbors on a circle of `radius` pixels.
    """

    source: Feature
    rows: int
    columns: int
    radius: float

    def compute_values(self, batch: Batch) -> Array:
        images = batch.get_values(Resize(self.source))
        gray_levels = np.rint(images * MAX_GRAY_LEVEL).astype(np.float64)
        codes = compute_lbp_codes(gray_levels, self.radius)
        image_count, height, width = codes.shape
        column_windows = build_triangular_windows(width, self.columns)
        histograms = build_triangular_windows(height, self.rows) @ _compute_line_histograms(codes, column_windows)
        return np.sqrt(histograms).reshape(image_count, -1, len(column_windows), CODE_COUNT)


@register_operator("descriptor", "lbp_histograms", **LBP_SPECS)
class LbpHistograms(Lbp):
    """LBP histograms without the square root, for the χ² and intersection kernels."""

    def compute_values(self, batch: Batch) -> Array:
        return batch.get_values(Lbp(self.source, self.rows, self.columns, self.radius)) ** 2


def compute_lbp_codes(images: Array, radius: float) -> Array:
    """Return the uint8 LBP code of each pixel of `images`, of shape (n_images, height, width).

    The codes equal scikit-image's "nri_uniform" codes for 8 neighbors, including ties, for a whole batch at once.
    """
    margin = math.ceil(radius) + 1
    padded = np.pad(images, ((0, 0), (margin, margin), (margin, margin)))
    angles = 2 * np.pi * np.arange(NEIGHBOR_COUNT) / NEIGHBOR_COUNT
    row_offsets = (radius * -np.sin(angles)).round(OFFSET_DECIMALS).tolist()
    column_offsets = (radius * np.cos(angles)).round(OFFSET_DECIMALS).tolist()
    # Neighbors with equal column offsets share the horizontal interpolation.
    shifted_by_column_offset = {
        offset: _sample_at_offset(padded, offset, margin, axis=2) for offset in set(column_offsets)
    }
    patterns = np.zeros(images.shape, np.uint8)
    for bit, (row_offset, column_offset) in enumerate(zip(row_offsets, column_offsets, strict=True)):
        neighbors = _sample_at_offset(shifted_by_column_offset[column_offset], row_offset, margin, axis=1)
        patterns |= (neighbors >= images).view(np.uint8) << np.uint8(bit)
    return _build_code_table().take(patterns)


def _sample_at_offset(padded: Array, offset: float, margin: int, axis: int) -> Array:
    """Sample `padded` at `offset` pixels along `axis` (1 or 2) by linear interpolation, and remove that `margin`."""
    length = padded.shape[axis] - 2 * margin
    start = margin + math.floor(offset)
    leading_axes = (slice(None),) * axis
    floor_values = padded[*leading_axes, start : start + length]
    if offset.is_integer():
        return floor_values
    ceiling_values = padded[*leading_axes, start + 1 : start + 1 + length]
    # The fraction is computed per pixel to reproduce scikit-image's rounding, which decides ties.
    positions = np.arange(length)
    fractions = (positions + offset) - (positions + math.floor(offset))
    if axis == 1:
        fractions = fractions[:, None]
    return (1 - fractions) * floor_values + fractions * ceiling_values


@cache
def _build_code_table() -> Array:
    """Return the code of each 8-bit pattern. A pattern is uniform if its ones form a single circular run."""
    codes = np.full(2**NEIGHBOR_COUNT, CODE_COUNT - 1, np.uint8)
    codes[0x00] = 0
    codes[0xFF] = CODE_COUNT - 2
    for run_length, rotation in product(range(1, NEIGHBOR_COUNT), range(NEIGHBOR_COUNT)):
        run_bits = 2**run_length - 1
        pattern = ((run_bits >> rotation) | (run_bits << (NEIGHBOR_COUNT - rotation))) & 0xFF
        codes[pattern] = 1 + NEIGHBOR_COUNT * (run_length - 1) + rotation
    return codes


def _compute_line_histograms(codes: Array, column_windows: Array) -> Array:
    """Return a histogram per pixel row and column window, in shape (n_images, height, n_windows * CODE_COUNT)."""
    image_count, height, width = codes.shape
    window_count = len(column_windows)
    line_offsets = np.arange(image_count * height).reshape(image_count, height, 1) * window_count
    histograms = np.zeros(image_count * height * window_count * CODE_COUNT)
    pixel_columns = np.arange(width)
    for window_indices in np.argsort(-column_windows, axis=0)[:2]:  # Each pixel is in at most two windows.
        column_weights: Array = column_windows[window_indices, pixel_columns]
        weights = np.broadcast_to(column_weights, codes.shape).ravel()
        bin_indices: Array = ((line_offsets + window_indices) * CODE_COUNT + codes).ravel()
        histograms += np.bincount(bin_indices, weights, len(histograms))
    return histograms.astype(np.float32).reshape(image_count, height, -1)
