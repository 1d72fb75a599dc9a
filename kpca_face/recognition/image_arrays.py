"""Validation of image arrays, and their conversion to the inputs of features."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from kpca_face.datasets.images import ImageSize, LazyImage, stack_images
from kpca_face.datasets.preprocessing import PreprocessedFace, Preprocessor
from kpca_face.engine.features.base import FeatureInputs
from kpca_face.errors import UserError
from kpca_face.utils.arrays import UINT8_MAX, Array
from kpca_face.utils.parallel import ThreadWorkers

FLOAT_RANGE_TOLERANCE = 1e-3  # Allows for rounding errors outside 0..1.
MAX_CHANNELS = 4  # A last axis up to this length holds channels, not the columns of an image.


def validate_images(images: Any, size: ImageSize | None = None) -> Array:
    """Return `images` as one array, of uint8 in 0..255 or of floats in 0..1.

    Parameters
    ----------
    images : array-like of shape (count, height, width) or (count, height, width, 3)
    size
        The required width and height. If it is given, the images must be grayscale.

    Raises
    ------
    UserError
        If the shape or the range of values is invalid.
    """
    array = np.asarray(images)
    if size and array.shape[1:] != size[::-1]:
        width, height = size
        raise UserError(f"expected grayscale images shaped (count, {height}, {width}), not {array.shape}")
    if array.ndim != 3 and array.shape[3:] != (3,):
        raise UserError(f"expected photos shaped (height, width) or (height, width, 3), not {array.shape[1:]}")
    return validate_pixel_values(array, "the input")


def validate_pixel_values(array: Array, name: str) -> Array:
    """Return `array` as uint8 in 0..255 or as floats in 0..1, or raise a `UserError` about the image `name`."""
    if array.dtype == np.uint8:
        return array
    expectation = "expected images of integers in 0..255, or of floats in 0..1"
    if array.dtype.kind not in "iuf":
        raise UserError(f"{expectation}, but {name} has the dtype {array.dtype}. Convert it to uint8.")
    minimum = array.min()
    maximum = array.max()
    if array.dtype.kind == "f":
        if minimum >= -FLOAT_RANGE_TOLERANCE and maximum <= 1 + FLOAT_RANGE_TOLERANCE:
            return array
    elif minimum >= 0 and maximum <= UINT8_MAX:
        return array.astype(np.uint8)
    is_8_bit_range = minimum >= 0 and maximum <= UINT8_MAX
    remedy = "Divide floats by 255." if is_8_bit_range else "Scale them to 0..1."
    raise UserError(f"{expectation}, but {name} has {array.dtype} values from {minimum:g} to {maximum:g}. {remedy}")


def validate_image(image: Any) -> Array:
    """Return one grayscale or RGB `image` of any size as an array, under the rules of `validate_images`."""
    return validate_images([image])[0]


def build_cropped_inputs(images: Any, preprocessor: Preprocessor) -> FeatureInputs:
    """Return the inputs for vectors, or for one or more images that already have the size of `preprocessor`."""
    size = cast(ImageSize, preprocessor.size)
    if preprocessor.is_vectors:
        shape = np.shape(images)
        if shape[1:] != size[:1]:
            raise UserError(f"expected vectors shaped (count, {size[0]}), not {shape}")
        rows = np.asarray(images, np.float64)
        return {"pixels": rows[:, None]}  # Each vector is an image with one row.
    if not _is_single_image(images, size):
        return {"pixels": validate_images(images, size)}
    photo = LazyImage("the image", validate_image(images))
    inputs = {"pixels": validate_images([photo.decode_gray()], size)}
    if preprocessor.color:
        inputs["colour"] = np.asarray(photo.decode_rgb(1))[None]
    return inputs


def extract_main_faces(images: Any, preprocessor: Preprocessor) -> list[PreprocessedFace]:
    """Return the main face in each of `images`, which is one array or an iterable of arrays of any size."""
    if _is_single_image(images):
        images = [images]
    photos = (LazyImage("the image", validate_image(image)) for image in images)
    return list(ThreadWorkers().map_lazily(lambda photo: preprocessor.extract_faces(photo)[0], photos))


def stack_views(faces: list[PreprocessedFace]) -> FeatureInputs:
    """Return one array per view, with a row for each of `faces`."""
    inputs = {}
    for name in faces[0].views:
        inputs[name] = stack_images([face.views[name] for face in faces])
    return inputs


def _is_single_image(images: Any, size: ImageSize | None = None) -> bool:
    """Return whether the elements of `images` are rows of pixels rather than images. One of `size` is an image."""
    if not isinstance(images, np.ndarray | Sequence) or not len(images):
        return False
    element_shape = np.shape(images[0])
    if size and element_shape == size[::-1]:
        return False
    return len(element_shape) == 1 or (len(element_shape) == 2 and element_shape[1] <= MAX_CHANNELS)
