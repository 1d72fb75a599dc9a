"""Features that map an image to an image: resizing, histogram equalization and illumination normalization."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from kpca_face.engine.features.base import EPSILON, Batch, Feature
from kpca_face.engine.registry import ParameterSpec, register_operator
from kpca_face.errors import KernelError
from kpca_face.utils.arrays import Array, to_unit_float32
from kpca_face.utils.libraries import require_library

TARGET_AREA = 5000  # Filters and descriptors process about this many pixels, whatever the stored image size.
TARGET_AREA_TOLERANCE = 1.25  # An area within this factor of the target needs no resizing.
LENGTH_MULTIPLE = 8  # The FFT is fast for multiples of 8.
MIN_LENGTH = 16
MAX_LENGTH = 320

GRAY_LEVEL_TOLERANCE = 1e-3  # The rounding error that is allowed in an 8-bit gray level stored as a float.
CONTRAST_EXPONENT = 0.1  # Tan and Triggs's α.
CONTRAST_LIMIT = 10  # Tan and Triggs's τ.
BLUR_RADIUS_IN_SIGMAS = 4  # The default `truncate` of scipy.ndimage.gaussian_filter.


@dataclass(frozen=True)
class SymmetricFilter(Feature):
    """A feature that commutes with horizontal mirroring of its `source`."""

    source: Feature

    @property
    def is_mirror_equivariant(self) -> bool:
        return self.source.is_mirror_equivariant


class Resize(SymmetricFilter):
    """The image at about `TARGET_AREA` pixels, as float32 in 0..1.

    Radii and wavelengths in later filters are then relative to the face, whatever the size of the file.
    """

    def compute_values(self, batch: Batch) -> Array:
        images = batch.get_values(self.source)
        if images.ndim != 3:
            raise KernelError(
                f"only an image can feed a built-in feature, and {self.source} gives shape {images.shape[1:]}. "
                "Use a source feature of shape (height, width)."
            )
        size = compute_target_size(*images.shape[1:])
        resized_images = []
        for image in to_unit_float32(images):
            resized = Image.fromarray(image).resize(size, Image.Resampling.LANCZOS)
            resized_images.append(np.asarray(resized))
        return np.clip(resized_images, 0, 1)


def compute_target_size(height: int, width: int) -> tuple[int, int]:
    """Return the (width, height) to which `Resize` scales an image, in Pillow's order.

    A size that is already near the target is kept, so that chained filters do not resample twice.
    """
    area = height * width
    is_aligned = height % LENGTH_MULTIPLE == 0 and width % LENGTH_MULTIPLE == 0
    if is_aligned and 1 / TARGET_AREA_TOLERANCE < area / TARGET_AREA < TARGET_AREA_TOLERANCE:
        return width, height
    scale = (TARGET_AREA / area) ** 0.5
    return _round_length(width * scale), _round_length(height * scale)


def _round_length(length: float) -> int:
    """Return the multiple of `LENGTH_MULTIPLE` nearest to `length`, from `MIN_LENGTH` to `MAX_LENGTH`."""
    rounded = LENGTH_MULTIPLE * round(length / LENGTH_MULTIPLE)
    return min(max(rounded, MIN_LENGTH), MAX_LENGTH)


@register_operator("image", "equalize")
@dataclass(frozen=True)
class Equalize(Feature):
    """Histogram equalization by scikit-image, at the stored image size."""

    source: Feature

    def compute_values(self, batch: Batch) -> Array:
        with require_library("scikit-image", "the equalize feature"):
            from skimage.exposure import equalize_hist

        # scikit-image bins floats and integers differently, and an image's dtype depends on the rest of its dataset.
        # Restoring uint8 makes the result depend on the image alone.
        equalized_images = [equalize_hist(to_uint8_if_exact(image)) for image in batch.get_values(self.source)]
        return np.array(equalized_images, np.float32)


def to_uint8_if_exact(image: Array) -> Array:
    """Return `image` as uint8 if all its values in 0..1 are 8-bit gray levels, and otherwise unchanged."""
    if image.dtype == np.uint8:
        return image
    levels = image * 255
    rounded_levels = np.rint(levels)
    if np.abs(levels - rounded_levels).max() < GRAY_LEVEL_TOLERANCE:
        return rounded_levels.astype(np.uint8)
    return image


@register_operator(
    "image",
    "tan_triggs",
    gamma=ParameterSpec(default=0.2, candidates=(0.1, 0.2, 0.4, 1), low=0.01, high=4, is_recorded=False),
    inner=ParameterSpec(default=1, candidates=(0.5, 0.75, 1, 1.5), low=0, high=20, is_recorded=False),
    outer=ParameterSpec(default=2, candidates=(2, 3, 4, 6), low=0.1, high=20, is_recorded=False),
)
@dataclass(frozen=True)
class TanTriggs(SymmetricFilter):
    """Illumination normalization: gamma correction, a difference of Gaussians, and contrast equalization.

    The output is in 0..1. Source: Tan and Triggs, "Enhanced local texture feature sets for face recognition under
    difficult lighting conditions" (2010).

    Attributes
    ----------
    gamma : float
        The exponent of the gamma correction.
    inner, outer : float
        The standard deviations of the two Gaussians, in pixels of the resized image.
    """

    gamma: float
    inner: float
    outer: float

    def compute_values(self, batch: Batch) -> Array:
        images = (batch.get_values(Resize(self.source)) + 1 / 255) ** self.gamma
        images -= images.mean(axis=(1, 2), keepdims=True)
        filtered = blur_images(images, self.inner) - blur_images(images, self.outer)
        filtered /= _compute_power_mean(np.abs(filtered))
        clipped_magnitudes = np.abs(filtered).clip(max=CONTRAST_LIMIT)
        filtered /= _compute_power_mean(clipped_magnitudes)
        return (np.tanh(filtered / CONTRAST_LIMIT) + 1) / 2


def _compute_power_mean(magnitudes: Array) -> Array:
    """Return each image's power mean with `CONTRAST_EXPONENT`, a measure of contrast that is robust to highlights."""
    powers = magnitudes**CONTRAST_EXPONENT
    return powers.mean(axis=(1, 2), keepdims=True) ** round(1 / CONTRAST_EXPONENT) + EPSILON


def blur_images(images: Array, sigma: float) -> Array:
    """Return `images`, of shape (n_images, height, width), blurred by a Gaussian of standard deviation `sigma`.

    The result equals that of ``scipy.ndimage.gaussian_filter(images, sigma, axes=(1, 2))`` to within rounding.

    Two matrix products replace that call because importing SciPy is slow. With SciPy, the import and the filter take
    20% of the CPU time of a one-photo ``predict`` with a ``best`` model (0.34 s), and this function takes 0.1%. The
    total for ``run best`` does not change measurably, because weight learning imports SciPy anyway.
    """
    if _compute_blur_radius(sigma) == 0:
        return images
    _, height, width = images.shape
    # Like SciPy, round to the input dtype after each axis.
    vertically_blurred = (_build_blur_matrix(height, sigma) @ images).astype(images.dtype)
    return (vertically_blurred @ _build_blur_matrix(width, sigma).T).astype(images.dtype)


def _compute_blur_radius(sigma: float) -> int:
    """Return the distance in pixels at which the Gaussian is truncated."""
    return int(BLUR_RADIUS_IN_SIGMAS * sigma + 0.5)


@lru_cache(maxsize=32)
def _build_blur_matrix(length: int, sigma: float) -> Array:
    """Return the (length, length) matrix of a 1-D Gaussian filter with reflected borders."""
    radius = _compute_blur_radius(sigma)
    offsets = np.arange(-radius, radius + 1)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    identity = np.eye(length)
    padded_identity = np.pad(identity, [(radius, radius), (0, 0)], "symmetric")
    return sliding_window_view(padded_identity, len(weights), axis=0) @ (weights / weights.sum())
