"""Pooled magnitudes of Gabor filter responses.

Source of the filter bank: Lades et al., "Distortion invariant object recognition in the dynamic link architecture"
(1993).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kpca_face.engine.features.base import EPSILON, Batch, Feature
from kpca_face.engine.features.filters import Resize, SymmetricFilter
from kpca_face.engine.features.pooling import pool_over_grid
from kpca_face.engine.registry import make_count_spec, make_grid_specs, register_operator
from kpca_face.utils.arrays import Array

MAX_FREQUENCY = 0.25  # In cycles per pixel. Each further scale is half an octave lower.
MIN_FILTER_GAIN = 1e-9  # Smaller gains are set to 0, because subnormal numbers slow the FFT.


@register_operator(
    "descriptor",
    "gabor",
    **make_grid_specs(rows=12, columns=8),
    scales=make_count_spec(4, 2, 3, 5, high=8),
    orientations=make_count_spec(8, 4, 6, 12, high=18),
)
@dataclass(frozen=True)
class Gabor(SymmetricFilter):
    """Square roots of Gabor magnitudes pooled on a grid, scaled to unit length per image.

    The values have shape (n_images, rows, columns, scales * orientations).
    """

    rows: int
    columns: int
    scales: int
    orientations: int

    def compute_values(self, batch: Batch) -> Array:
        magnitudes = batch.get_values(GaborMagnitudes(self.source, self.scales, self.orientations))
        roots = np.sqrt(pool_over_grid(magnitudes, self.rows, self.columns))
        squared_norms = (roots**2).sum(axis=(1, 2, 3), keepdims=True)
        return roots / (np.sqrt(squared_norms) + EPSILON)

    def mirror_values(self, values: Array) -> Array:
        """Flip the grid, and exchange each orientation θ with π − θ.

        This is exact except for the tails of the filters at the Nyquist frequency.
        """
        channels = np.arange(values.shape[3]).reshape(self.scales, -1)
        mirrored_orientations = -np.arange(self.orientations)
        mirrored_channels = channels[:, mirrored_orientations].ravel()
        return values[:, :, ::-1].take(mirrored_channels, axis=3)


@dataclass(frozen=True)
class GaborMagnitudes(Feature):
    """Unpooled Gabor magnitudes, of shape (n_images, scales * orientations, height, width).

    This is a separate feature so that `Gabor` features with different grids share the filtering.
    """

    source: Feature
    scales: int
    orientations: int

    def compute_values(self, batch: Batch) -> Array:
        images = batch.get_values(Resize(self.source))
        image_count, height, width = images.shape
        filters = _build_gabor_filters(height, width, self.scales, self.orientations)
        centered_images = images - images.mean(axis=(1, 2), keepdims=True)
        spectra = np.fft.fft2(centered_images)
        magnitudes = np.empty((image_count, *filters.shape), np.float32)
        for spectrum, image_magnitudes in zip(spectra, magnitudes, strict=True):
            responses = np.fft.ifft2(spectrum * filters)
            np.abs(responses, out=image_magnitudes)
        return magnitudes


@lru_cache(maxsize=8)
def _build_gabor_filters(height: int, width: int, scales: int, orientations: int) -> Array:
    """Return the frequency responses exp(−(π·|f − c| / |c|)² / 2), one for each center frequency c."""
    # A 2-D frequency is represented as the complex number horizontal + i·vertical.
    frequencies = np.fft.fftfreq(width) + 1j * np.fft.fftfreq(height)[:, None]
    radial_frequencies = MAX_FREQUENCY / np.sqrt(2) ** np.arange(scales)
    phases = 1j * np.pi * np.arange(orientations) / orientations
    directions = np.exp(phases)
    centers = np.outer(radial_frequencies, directions).reshape(-1, 1, 1)
    scaled_distances = np.pi * np.abs(frequencies - centers) / np.abs(centers)
    gains = np.exp(-0.5 * scaled_distances**2)
    return np.where(gains > MIN_FILTER_GAIN, gains, 0).astype(np.float32)
