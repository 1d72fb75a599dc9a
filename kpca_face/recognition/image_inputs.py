"""The images that the Python API accepts: paths, arrays, Pillow images and encoded bytes, one or many."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kpca_face.datasets.images import LazyImage, convert_pillow_image
from kpca_face.errors import UserError
from kpca_face.recognition.image_arrays import validate_pixel_values
from kpca_face.utils import limits
from kpca_face.utils.arrays import UINT8_MAX, Array

type ImageInput = str | PathLike[str] | Array | Image.Image | bytes | bytearray | memoryview
type ImageInputs = ImageInput | Iterable[ImageInput]

BYTES_TYPES = (bytes, bytearray, memoryview)
CHANNEL_COUNTS = (1, 3, 4)  # Gray, RGB and RGBA.
RGBA_CHANNEL_COUNT = 4
NUMERIC_KINDS = "biufc"


@dataclass(frozen=True)
class MemoryImage:
    """An image that is not a file. `name` identifies it in answers and error messages."""

    name: str
    content: Array | Image.Image | bytes

    def open_image(self) -> LazyImage:
        """Return the image for preprocessing, or raise `UserError` if it cannot be decoded."""
        if isinstance(self.content, Image.Image):
            return LazyImage(self.name, convert_pillow_image(self.content, self.name))
        return LazyImage(self.name, self.content)


type ImageSource = Path | MemoryImage


def group_image_sources(images: ImageInputs) -> Iterable[list[ImageSource]]:
    """Return the validated `images`, in groups that may be read together.

    A collection is one group, and is validated immediately. An iterator gives one group per item, on demand: it may
    be endless, may block until its next frame, and may reuse one buffer for all frames.

    Raises
    ------
    UserError
        If an image has an invalid type, shape or range of values.
    """
    items = _split_images(images)
    sources = (parse_image_source(item, f"<image {index}>") for index, item in enumerate(items))
    if isinstance(items, Iterator):
        return ([source] for source in sources)
    return [list(sources)]


def parse_image_source(image: Any, name: str) -> ImageSource:
    """Return one `image` as a path, or as a `MemoryImage` called `name`.

    Raises
    ------
    UserError
        If `image` has an invalid type, shape or range of values.
    """
    if isinstance(image, str | PathLike):
        if image == "":
            raise UserError(f"{name} is an empty string. Pass the path of an image or a directory.")
        return Path(image)
    if isinstance(image, BYTES_TYPES):
        return MemoryImage(name, bytes(image))
    if isinstance(image, Image.Image):
        _validate_pixel_count(image.width * image.height, name)
        return MemoryImage(name, image)
    if hasattr(image, "__array__") and not np.isscalar(image):
        return MemoryImage(name, _parse_array(np.asarray(image), name))
    remedy = " Pass the result of its read()." if hasattr(image, "read") else ""
    raise UserError(
        f"{name} must be a path, a NumPy array, a Pillow image or the bytes of an image file, "
        f"not {type(image).__name__}.{remedy}"
    )


def _split_images(images: Any) -> Iterable[Any]:
    """Return `images` if its elements are images, and otherwise a list of that one image."""
    if hasattr(images, "__array__"):
        array = np.asarray(images)
        return array if _is_image_stack(array) else [images]
    is_iterable_image = isinstance(images, (str, Mapping, *BYTES_TYPES)) or hasattr(images, "read")
    if isinstance(images, Iterable) and not is_iterable_image:
        return images
    return [images]


def _is_image_stack(array: Array) -> bool:
    """Return whether the first axis of `array` counts images or paths. A length of 3 or 4 could count channels."""
    if array.dtype.kind not in NUMERIC_KINDS:
        return array.ndim == 1
    if array.ndim == 3:
        could_be_channel_first = len(array) > 1 and len(array) in CHANNEL_COUNTS
        return array.size > 0 and array.shape[2] not in CHANNEL_COUNTS and not could_be_channel_first
    return array.ndim == 4


def _parse_array(array: Array, name: str) -> Array | Image.Image:
    """Return `array` as gray or RGB pixels, or as a Pillow image if it has an alpha channel to composite."""
    _validate_shape(array.shape, name)
    height, width = array.shape[:2]
    _validate_pixel_count(height * width, name)
    pixels = validate_pixel_values(array, name)
    if pixels.dtype != np.uint8:
        pixels = pixels.astype(np.float32).clip(0, 1)
    if pixels.size == height * width:
        return pixels.reshape(height, width)
    if pixels.shape[2] != RGBA_CHANNEL_COUNT:
        return pixels
    if pixels.dtype != np.uint8:
        pixels = np.rint(UINT8_MAX * pixels).astype(np.uint8)
    return Image.fromarray(pixels)


def _validate_shape(shape: tuple[int, ...], name: str) -> None:
    """Raise `UserError` unless `shape` is (height, width) or (height, width, channels)."""
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in CHANNEL_COUNTS):
        return
    message = f"{name} has the shape {shape}, but (height, width) or (height, width, 3) is expected."
    if len(shape) == 3 and shape[0] in CHANNEL_COUNTS:
        message += " If its channels come first, pass np.moveaxis(array, 0, -1). For gray images, pass list(array)."
    elif len(shape) == 1:
        message += " If it holds an encoded image file, pass array.tobytes()."
    raise UserError(message)


def _validate_pixel_count(pixel_count: int, name: str) -> None:
    """Raise `UserError` if the image `name` is empty, or larger than an image file may be."""
    if pixel_count == 0:
        raise UserError(f"{name} is empty: its width or height is 0. Check the code that captures or crops it.")
    limits.enforce_limit(f"{name}: pixels", pixel_count, limits.MAX_PIXELS_PER_IMAGE, "Shrink it.")
