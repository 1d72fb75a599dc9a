"""Conversion of a numeric image array, on any common intensity scale, to gray and color images."""

import numpy as np
from PIL import Image

from kpca_face.datasets.images import infer_white_level, normalize_intensity, stack_images
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array

LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in Pillow's mode "L".


def convert_to_gray_and_color(images: Array, image_names: list[str], source: str) -> tuple[Array, dict[str, Array]]:
    """Return `images` in gray, and also in color if they have color channels.

    Parameters
    ----------
    images : array of shape (image_count, height, width) or (image_count, height, width, 3)
        White may be 1, 255 or 65535.
    image_names : list of str
        The name of each image, for error messages.
    source : str
        The name of the dataset, for error messages.

    Returns
    -------
    gray_images : array of shape (image_count, height, width)
        Either uint8, or float32 from 0 to 1.
    extra_inputs : dict of str to array
        The uint8 color images under their stored key, or empty for gray input.

    Raises
    ------
    UserError
        If the white level is ambiguous, or differs between images.
    """
    if images.dtype != np.uint8:
        white_level = _infer_common_white_level(images, image_names, source)
        # Each image is normalized separately, so that a test image cannot affect a training image.
        images = stack_images([normalize_intensity(image, source, white_level) for image in images])
    if images.ndim == 3:
        return np.ascontiguousarray(images), {}
    color_images = images if images.dtype == np.uint8 else (255 * images + 0.5).astype(np.uint8)
    gray_images = stack_images([_convert_to_gray(image) for image in images])
    return gray_images, {"colour": np.ascontiguousarray(color_images)}


def _infer_common_white_level(images: Array, image_names: list[str], source: str) -> int:
    """Return the white level that all `images` share. As documented, a minority with only 0 and 1 counts as black."""
    binary_indices = {index for index, image in enumerate(images) if ((image == 0) | (image == 1)).all()}
    black_indices = binary_indices if len(binary_indices) < len(images) / 2 else set()
    example_by_level: dict[int, str] = {}
    for index, (image, name) in enumerate(zip(images, image_names, strict=True)):
        if index not in black_indices:
            example_by_level.setdefault(infer_white_level(image, f"{source}, {name}"), name)
    white_level, *other_levels = sorted(example_by_level)
    if other_levels:
        other_level = other_levels[0]
        raise UserError(
            f"{source}: {example_by_level[white_level]} fits 0..{white_level} but {example_by_level[other_level]} "
            f"fits 0..{other_level}, so it is unclear which value is white. Scale all the images to 0..1."
        )
    return white_level


def _convert_to_gray(image: Array) -> Array:
    """Return the luma of an RGB `image` of shape (height, width, 3), in the same dtype."""
    if image.dtype == np.uint8:
        return np.asarray(Image.fromarray(image).convert("L"))
    return image @ LUMA_WEIGHTS
