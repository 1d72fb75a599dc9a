"""Decoding of images to upright arrays, and operations on those arrays.

A grayscale array is uint8, or float32 in 0..1 if 8 bits cannot represent its values.
"""

import math
import threading
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image

from kpca_face.datasets.image_formats import DECODING_ERRORS, open_image, translate_decoding_errors
from kpca_face.datasets.image_formats import NotAnImageError as NotAnImageError
from kpca_face.datasets.jpeg_files import REDUCTION_FACTORS, JpegFile, find_min_reduction, reduce_size
from kpca_face.datasets.jpeg_segments import parse_jpeg_header
from kpca_face.engine.features.filters import to_uint8_if_exact
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array, to_unit_float32

type ImageSize = tuple[int, int]  # width, height
type BoundingBox = tuple[int, int, int, int]  # left, top, width, height

UPRIGHT = 1  # The EXIF orientation that needs no correction.
TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
WHITE_IS_ZERO = 0  # A value of the TIFF tag PhotometricInterpretation.

MIN_REDUCED_JPEG_SIZE = 1000  # Pixels on the longer edge. Decoding at a lower resolution is no faster.
JPEG_SCALE_TOLERANCE = 0.9  # A decoded JPEG may be this fraction of the requested size.
MAX_THUMBNAIL_SIZE = 128

WHITE_LEVELS = (1, 255, 65535)
MAX_OVERSHOOT = 0.25  # How far resampling may ring beyond black or white, as a fraction of the white level.
MAX_CLIPPED_FRACTION = 0.01  # Of an image's total intensity.
CLIPPING_TOLERANCE = 1e-6  # It allows for rounding in a black image.
MIN_PEAK_FRACTION = 1 / 16  # Non-integer values below this fraction of the white level suggest another scale.

HIGH_BIT_DEPTH_MODES = ("I", "F")  # Prefixes of Pillow's modes.
_PILLOW_LOADING_LOCK = threading.Lock()  # Pillow loads lazily, and two threads may be given the same image.


class LazyImage:
    """An image that is decoded on request, and for a JPEG only at the requested resolution.

    Parameters
    ----------
    name : str
        The name of the image in error messages.
    content : bytes or ndarray of shape (height, width) or (height, width, 3)
        The bytes of an image file, or its pixels.
    size : tuple of int, optional
        The width and height at full resolution, if `content` holds the pixels of an image that was reduced.

    Attributes
    ----------
    size : tuple of int
        The width and height of the upright image at full resolution. All boxes are in these coordinates.
    decoded_size : tuple of int
        The largest size at which it is decoded. It is smaller than `size` only for a JPEG past the limit of pixels.
    """

    def __init__(self, name: str, content: bytes | Array, size: ImageSize | None = None) -> None:
        self.name = name
        self.content = content
        self._jpeg: JpegFile | None = None
        self._rgb_by_reduction: dict[int, Image.Image] = {}
        if isinstance(content, bytes):
            with translate_decoding_errors(name, content):
                if header := parse_jpeg_header(content):
                    self._jpeg = JpegFile(name, content, header)
                self._image = self._jpeg.open_metadata() if self._jpeg else open_image(content, name)
                self._orientation = _read_orientation(self._image)
            self.decoded_size = self._orient_size(self._image.size)
            if self._jpeg:
                size = self._orient_size(self._jpeg.size)
        else:
            height, width = content.shape[:2]
            self.decoded_size = (width, height)
        self.size: ImageSize = size or self.decoded_size

    def decode_gray(self) -> Array:
        """Return the upright grayscale array, with the shape (height, width) of `decoded_size`."""
        if isinstance(self.content, bytes):
            with translate_decoding_errors(self.name, self.content):
                image = self._jpeg.decode_image(self._jpeg.min_reduction) if self._jpeg else self._image
                gray = _convert_to_gray(image, self.name)
                if self._orientation == UPRIGHT:
                    return gray
                return np.asarray(_apply_orientation(Image.fromarray(gray), self._orientation))
        if self.content.ndim == 2:
            return to_uint8_if_exact(self.content)
        return np.asarray(self.decode_rgb(1).convert("L"))

    def decode_rgb(self, scale: float) -> Image.Image:
        """Return the upright image in 8-bit RGB, at about `scale` times its size or larger, up to `decoded_size`."""
        reduction = self._select_reduction(scale)
        # A cached higher resolution is not reused, since the result would then depend on earlier calls.
        if reduction not in self._rgb_by_reduction:
            self._rgb_by_reduction[reduction] = self._decode_reduced_rgb(reduction)
        return self._rgb_by_reduction[reduction]

    def crop_region(self, box: BoundingBox, color: bool) -> LazyImage:
        """Return the region `box`, in RGB if `color` and otherwise in gray."""
        left, top, width, height = box
        pixels = np.asarray(self.decode_rgb(1)) if color else self.decode_gray()
        if self.decoded_size == self.size:
            return LazyImage(self.name, pixels[top : top + height, left : left + width])
        # The region is resampled, so that its shape does not depend on the size of the image around it.
        region_size = reduce_size((width, height), find_min_reduction((width, height)))
        region = Image.fromarray(pixels).resize(region_size, Image.Resampling.LANCZOS, self.scale_edges(box))
        return LazyImage(self.name, np.asarray(region), (width, height))

    def scale_edges(self, box: BoundingBox) -> tuple[float, float, float, float]:
        """Return the left, top, right and bottom edges of `box` in the coordinates of `decoded_size`."""
        left, top, width, height = box
        full_width, full_height = self.size
        decoded_width, decoded_height = self.decoded_size
        return (
            left * decoded_width / full_width,
            top * decoded_height / full_height,
            (left + width) * decoded_width / full_width,
            (top + height) * decoded_height / full_height,
        )

    def _orient_size(self, size: ImageSize) -> ImageSize:
        """Return the stored width and height `size` as those of the upright image."""
        return size[::-1] if self._orientation in AXIS_SWAPPING_ORIENTATIONS else size

    def _select_reduction(self, scale: float) -> int:
        """Return the largest factor by which the decoder can reduce the image and still reach `scale`."""
        if not self._jpeg:
            return 1
        min_scale = max(JPEG_SCALE_TOLERANCE * scale, JPEG_SCALE_TOLERANCE * MIN_REDUCED_JPEG_SIZE / max(self.size))
        sufficient_factors = [factor for factor in REDUCTION_FACTORS if 1 / factor >= min_scale]
        return max([self._jpeg.min_reduction, *sufficient_factors])

    def _decode_reduced_rgb(self, reduction: int) -> Image.Image:
        """Return the upright RGB image, with its width and height divided by `reduction`."""
        if not isinstance(self.content, bytes):
            return _convert_array_to_rgb(self.content)
        if self._image.mode.startswith((*HIGH_BIT_DEPTH_MODES, "LAB")):
            return _convert_array_to_rgb(self.decode_gray())
        with translate_decoding_errors(self.name, self.content):
            image = self._jpeg.decode_image(reduction) if self._jpeg else self._image
            image = _remove_transparency(image)
            if image.mode != "RGB":
                image = image.convert("RGB")
            image.load()
        return _apply_orientation(image, self._orientation)


def convert_pillow_image(image: Image.Image, name: str) -> Array:
    """Return the upright gray or RGB pixels of `image`, as if it were decoded from a file.

    Raises
    ------
    UserError
        If its pixels cannot be loaded. The message starts with `name`.
    """
    with _PILLOW_LOADING_LOCK:
        try:
            image.load()
        except (*DECODING_ERRORS, AssertionError, AttributeError) as error:  # The last two are from a closed file.
            raise UserError(
                f"{name} cannot be loaded ({error!r}). Check that its file is complete and still open."
            ) from None
        with translate_decoding_errors(name, b""):
            orientation = _read_orientation(image)
    if image.mode == "La":  # Pillow converts premultiplied gray to no other mode.
        image = image.convert("LA")
    if image.mode.startswith((*HIGH_BIT_DEPTH_MODES, "L")):
        image = Image.fromarray(_convert_to_gray(image, name))
    else:
        image = _remove_transparency(image).convert("RGB")
    return np.asarray(_apply_orientation(image, orientation))


def _apply_orientation(image: Image.Image, orientation: int) -> Image.Image:
    """Return `image` rotated or flipped as the EXIF `orientation` requires."""
    if orientation == UPRIGHT:
        return image
    return image.transpose(TRANSPOSE_BY_ORIENTATION[orientation])


def _read_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation. Pillow's `exif_transpose` is avoided, since it fails on malformed camera tags."""
    if image.format == "PPM":
        return UPRIGHT
    if image.format == "TIFF":
        image.load()  # Loading applies the orientation and clears the tag.
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if orientation in TRANSPOSE_BY_ORIENTATION else UPRIGHT


def _convert_array_to_rgb(pixels: Array) -> Image.Image:
    """Return a grayscale or color array as an 8-bit RGB image."""
    if pixels.dtype != np.uint8:
        pixels = (255 * pixels + 0.5).astype(np.uint8)
    return Image.fromarray(pixels).convert("RGB")


def _convert_to_gray(image: Image.Image, name: str) -> Array:
    """Return `image` as a grayscale array: uint8 with transparency made white, or float32 in 0..1 for a deeper image.

    `name` identifies the image in error messages.
    """
    if image.mode.startswith(HIGH_BIT_DEPTH_MODES):
        return _convert_high_bit_depth(image, name)
    image = _remove_transparency(image)
    if image.mode == "LAB":
        image = image.getchannel("L")
    if image.mode != "L":
        image = image.convert("L")
    return np.asarray(image)


def _remove_transparency(image: Image.Image) -> Image.Image:
    """Return `image` composited on white. An alpha channel that is 0 throughout is unused, and is ignored."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    if image.getchannel("A").getbbox() is None:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)


def _convert_high_bit_depth(image: Image.Image, name: str) -> Array:
    """Return the grayscale array of an image above 8 bits, applying the TIFF tags that Pillow then ignores."""
    tags = getattr(image, "tag_v2", {})
    bit_depth = tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
    has_white_level = image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM")
    white_level = 2**bit_depth - 1 if has_white_level else None
    gray = normalize_intensity(np.asarray(image), name, white_level)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO:
        return ~gray if gray.dtype == np.uint8 else 1 - gray
    return gray


def normalize_intensity(values: Array, name: str, white_level: int | None = None) -> Array:
    """Return one image's `values` as uint8 if that is lossless, and otherwise as float32 in 0..1.

    `white_level` is inferred if it is not given. `name` identifies the image in error messages.
    """
    if values.dtype == np.uint8:
        return values
    white_level = white_level or infer_white_level(values, name)
    scaled = np.divide(values, white_level, dtype=np.float32)
    return to_uint8_if_exact(scaled.clip(0, 1))


def infer_white_level(values: Array, name: str) -> int:
    """Return the first of 1, 255 and 65535 that bounds one image's `values`, allowing for resampling overshoot.

    Arrays and 32-bit TIFF files do not store a white level. The rule is specified in docs/data.md, under "Images".

    Raises
    ------
    UserError
        If the values fit none of these ranges. The message starts with `name`.
    """
    values = values.astype(np.float64, copy=False)
    minimum = values.min()
    maximum = values.max()
    white_level = next((level for level in WHITE_LEVELS if maximum <= level * (1 + MAX_OVERSHOOT)), WHITE_LEVELS[-1])
    is_in_range = -MAX_OVERSHOOT * white_level <= minimum <= maximum <= (1 + MAX_OVERSHOOT) * white_level
    is_too_dark = white_level > 1 and maximum < MIN_PEAK_FRACTION * white_level and (values != np.rint(values)).any()
    if not is_in_range or is_too_dark or _has_excessive_clipping(values, white_level):
        raise UserError(
            f"{name}: its values run from {minimum:g} to {maximum:g}, so it is unclear which are black and white. "
            "Scale them to 0..1, or store them as 8-bit."
        )
    return white_level


def _has_excessive_clipping(values: Array, white_level: int) -> bool:
    """Return whether clipping to 0..`white_level` would remove more than `MAX_CLIPPED_FRACTION` of the intensity."""
    clipped = values.clip(0, white_level)
    return bool(np.abs(values - clipped).mean() > MAX_CLIPPED_FRACTION * clipped.mean() + CLIPPING_TOLERANCE)


def resize_image(image: Array, size: ImageSize) -> Array:
    """Return `image` resized to `size` (width, height) with a Lanczos filter, in the same dtype and range."""
    if image.shape[:2] == size[::-1]:
        return image
    resized = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS))
    return resized if resized.dtype == np.uint8 else np.clip(resized, 0, 1)


def concatenate_images(arrays: Sequence[Array], axis: int = 0) -> Array:
    """Concatenate `arrays` along `axis`. The result is uint8 if all of them are, and otherwise in 0..1."""
    if any(array.dtype != np.uint8 for array in arrays):
        # Floats keep their dtype, because a dataset of float64 vectors must not lose precision.
        arrays = [to_unit_float32(array) if array.dtype == np.uint8 else array for array in arrays]
    return np.concatenate(arrays, axis)


def stack_images(images: Sequence[Array]) -> Array:
    """Stack `images` along a new first axis. The result is uint8 if all of them are, and otherwise in 0..1."""
    return concatenate_images([image[None] for image in images])


def create_thumbnail(gray: Array) -> Array:
    """Return `gray` as a uint8 array for display, with at most `MAX_THUMBNAIL_SIZE` pixels per edge."""
    if gray.dtype != np.uint8:  # Float images are often dark, as after scaling to unit norm.
        gain = 255 / (gray.max() or 1)
        gray = np.rint(gray * gain).astype(np.uint8)
    reduction = math.ceil(max(gray.shape) / MAX_THUMBNAIL_SIZE)
    if reduction == 1:
        return gray
    return np.asarray(Image.fromarray(gray).reduce(reduction))
