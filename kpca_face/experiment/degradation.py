"""Degrading test images by occlusion, low resolution, blur and noise.

Each image has its own random stream, so all methods and levels get the same random draws for it.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from kpca_face.config import Degrade
from kpca_face.datasets.images import resize_image
from kpca_face.engine.features.base import FeatureInputs
from kpca_face.utils.arrays import Array, Indices, to_unit_float64
from kpca_face.utils.libraries import IMPORT_LOCK

RANDOM_STREAM_ID = 2  # separates these draws from others that derive from the same seed


def append_degraded_images(
    inputs: FeatureInputs, image_indices: Indices, levels: Sequence[Degrade], seed: int
) -> FeatureInputs:
    """Return `inputs` with a degraded copy of the images `image_indices` appended for each of `levels`.

    Each array gains `len(levels) * len(image_indices)` rows, ordered by level and then by image. Rows that are
    vectors, and not images, are copied unchanged.
    """
    pixel_width = inputs["pixels"].shape[2]
    extended_inputs = {}
    for name, originals in inputs.items():
        copies = [originals[image_indices]] * len(levels)
        extended = np.concatenate([originals, *copies])
        if originals.ndim > 2:
            scale = originals.shape[2] / pixel_width
            for row, (level, index) in enumerate(product(levels, image_indices.tolist()), start=len(originals)):
                rng = np.random.default_rng([seed, index, RANDOM_STREAM_ID])
                extended[row] = degrade_image(originals[index], level, scale, rng)
        extended_inputs[name] = extended
    return extended_inputs


def degrade_image(image: Array, level: Degrade, scale: float, rng: np.random.Generator) -> Array:
    """Return a copy of `image` with occlusion, downsampling, blur and noise applied in that order, as in a camera.

    Parameters
    ----------
    image : ndarray of shape (height, width) or (height, width, channels)
        Either uint8, or floating point in [0, 1].
    level : Degrade
        The strength of each degradation, in pixels of the face set.
    scale : float
        The width of `image` divided by that of the face set's images. A network's input may have another size.
    rng : Generator
        The source of the occlusion's position and of the noise.

    Returns
    -------
    ndarray of float64, of the same shape and value range as `image`
    """
    height, width = image.shape[:2]
    degraded = _occlude_image(image, level.occlusion, rng)
    if level.shrink > 1:
        reduced_width = max(round(width / scale / level.shrink), 1)
        reduced_height = max(round(height / scale / level.shrink), 1)
        reduced = resize_image(degraded, (reduced_width, reduced_height))
        degraded = resize_image(reduced, (width, height))
    degraded = to_unit_float64(degraded)
    if level.blur:
        with IMPORT_LOCK:
            from scipy.ndimage import gaussian_filter

        degraded = gaussian_filter(degraded, level.blur * scale, axes=(0, 1))
    if level.noise:
        noise = rng.normal(0, level.noise, (height, width))
        if image.ndim == 3:  # All channels get the same noise, so that conversion to gray does not reduce it.
            noise = noise[:, :, np.newaxis]
        degraded = (degraded + noise).clip(0, 1)
    return np.rint(255 * degraded) if image.dtype == np.uint8 else degraded


def _occlude_image(image: Array, area_fraction: float, rng: np.random.Generator) -> Array:
    """Return a copy of `image` in which a black rectangle at a random position covers `area_fraction` of it."""
    height, width = image.shape[:2]
    box_height = round(height * math.sqrt(area_fraction))
    box_width = round(width * math.sqrt(area_fraction))
    offsets = rng.random(2) * (height - box_height + 1, width - box_width + 1)
    top, left = offsets.astype(int)
    occluded = image.copy()
    occluded[top : top + box_height, left : left + box_width] = 0
    return occluded
