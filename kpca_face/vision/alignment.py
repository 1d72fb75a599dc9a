"""Detected faces, and their alignment to a template of five facial landmarks.

A point (x, y) is the complex number x + iy. A similarity transform is then ``scale * point + offset``, where the
complex `scale` holds both the rotation and the magnification.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from PIL import Image

from kpca_face.utils.arrays import Array

ALIGNED_FACE_SIZE = 112
# The two eyes, the nose and the two mouth corners in an aligned face, as SFace expects them.
LANDMARK_TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)
MIRRORED_LANDMARK_ORDER = [1, 0, 2, 4, 3]
# Decoded pixels per crop pixel. A higher resolution would cost a second decoding, and does not improve accuracy.
MIN_DECODE_RESOLUTION = 0.8
MIN_CLOSE_UP_AREA = 0.4  # The face's fraction of the image area: at most 0.33 in portraits, at least 0.47 in crops.
SAME_FACE_DISTANCE = 0.4  # Between box centers, in box widths.
PROMINENCE_DECAY = 4  # Prominence falls to 1/e at 1/4 of the image's long side from its center.
INTERPOLATION_MARGIN = 2  # Crop pixels.
TARGET_MEDIAN_BRIGHTNESS = 0.45
WHITE_POINT_QUANTILE = 0.995


class ScalableImage(Protocol):
    """An image that can be decoded at a reduced resolution. Its `size` is (width, height)."""

    size: tuple[int, int]

    def decode_rgb(self, scale: float) -> Image.Image:
        """Return the upright RGB image, at approximately `scale` times its full resolution or more."""


@dataclass(frozen=True)
class Detection:
    """A detected face.

    Attributes
    ----------
    score
        The detector's confidence, from 0 to 1.
    points : complex array of shape (7,)
        The top left and bottom right corners of the bounding box, followed by the five facial landmarks.
    """

    score: float
    points: Array

    @property
    def corners(self) -> Array:
        """The top left and bottom right corners of the bounding box."""
        return self.points[:2]

    @property
    def facial_landmarks(self) -> Array:
        """The eyes, nose and mouth corners, in the order of `LANDMARK_TEMPLATE`."""
        return self.points[2:]

    @cached_property
    def center(self) -> complex:
        """The center of the bounding box."""
        return complex(self.points[0] + self.points[1]) / 2

    @cached_property
    def width(self) -> float:
        """The width of the bounding box, in pixels."""
        return complex(self.points[1] - self.points[0]).real

    def transform_coordinates(self, scale: complex, offset: complex) -> Detection:
        """Return the detection after the transform ``scale * point + offset``. The box stays axis-aligned."""
        points = scale * self.points + offset
        half_diagonal = abs(scale) * (self.points[1] - self.points[0]) / 2
        center = points[:2].mean()
        return Detection(self.score, np.r_[center - half_diagonal, center + half_diagonal, points[2:]])

    def flip_horizontally(self, image_width: int) -> Detection:
        """Return the corresponding detection in the mirror image, with left and right landmarks exchanged."""
        points = image_width - 1 - self.points.conj()
        top_right, bottom_left = points[:2]
        top_left = complex(bottom_left.real, top_right.imag)
        bottom_right = complex(top_right.real, bottom_left.imag)
        facial_landmarks = points[2:][MIRRORED_LANDMARK_ORDER]
        return Detection(self.score, np.r_[top_left, bottom_right, facial_landmarks])

    def get_bounding_box(self, image_size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return (left, top, width, height) in whole pixels, clipped to the image."""
        limits = np.reshape(image_size, (2, 1))
        clipped = np.clip([self.corners.real, self.corners.imag], 0, limits)
        (left, right), (top, bottom) = np.rint(clipped).astype(int).tolist()
        return left, top, right - left, bottom - top

    def is_close_up(self, image_size: tuple[int, int]) -> bool:
        """Return whether the box covers more than `MIN_CLOSE_UP_AREA` of the image."""
        _, _, width, height = self.get_bounding_box(image_size)
        return width * height > MIN_CLOSE_UP_AREA * math.prod(image_size)

    def is_same_face(self, other: Detection) -> bool:
        """Return whether the two box centers are close, relative to the wider box."""
        return abs(self.center - other.center) < SAME_FACE_DISTANCE * max(self.width, other.width)

    def compute_prominence(self, image_size: tuple[int, int]) -> float:
        """Return the squared width, weighted by a Gaussian of the distance from the image center.

        The main subject of a photo is usually large and central, so it has the highest prominence.
        """
        relative_distance = abs(self.center - complex(*image_size) / 2) / max(image_size)
        return self.width**2 * math.exp(-((PROMINENCE_DECAY * relative_distance) ** 2))

    def estimate_similarity_transform(self, margin: int = 0) -> tuple[complex, complex]:
        """Return the (scale, offset) that map the aligned face, padded by `margin` pixels, to the image.

        This is the inverse of the least-squares fit of the facial landmarks to `LANDMARK_TEMPLATE`.
        """
        template = LANDMARK_TEMPLATE + margin * (1 + 1j)
        centroid = self.facial_landmarks.mean()
        centered_landmarks = self.facial_landmarks - centroid
        centered_template = template - template.mean()
        scale = np.vdot(centered_landmarks, centered_landmarks) / np.vdot(centered_landmarks, centered_template)
        return scale, centroid - scale * template.mean()


def align_face(image: ScalableImage, face: Detection, margin: int = 0, max_decode_scale: float = 1) -> Array:
    """Return the crop of `image` in which the landmarks of `face` best match `LANDMARK_TEMPLATE`.

    Parameters
    ----------
    margin
        The number of additional pixels on each side of the aligned face.
    max_decode_scale
        The highest fraction of its full resolution at which `image` is requested.

    Returns
    -------
    uint8 array of shape (112 + 2 * margin, 112 + 2 * margin, 3)
    """
    scale, offset = face.estimate_similarity_transform(margin)
    return warp_square_crop(image, scale, offset, ALIGNED_FACE_SIZE + 2 * margin, max_decode_scale)


def warp_square_crop(
    image: ScalableImage, scale: complex, offset: complex, crop_size: int, max_decode_scale: float
) -> Array:
    """Return the square RGB crop whose pixel z is sampled at ``scale * z + offset`` in `image`.

    `scale` and `offset` are complex, in pixels of the full-resolution image. `crop_size` is the crop's side in pixels.
    Regions outside the image are black.

    Parameters
    ----------
    max_decode_scale
        The highest fraction of its full resolution at which `image` is requested.

    Returns
    -------
    uint8 array of shape (crop_size, crop_size, 3)
    """
    decoded = image.decode_rgb(min(MIN_DECODE_RESOLUTION / abs(scale), max_decode_scale))
    decode_scale = decoded.width / image.size[0]
    offset += (1 - scale) * (0.5 + 0.5j)  # Pillow's origin is the corner of the first pixel, not its center.
    scale *= decode_scale
    offset *= decode_scale

    reduction_factor = int(abs(scale))
    if reduction_factor > 1:  # Bilinear sampling would alias, so the source region is box-filtered first.
        center = offset + scale * crop_size * (0.5 + 0.5j)
        radius = (abs(scale.real) + abs(scale.imag)) * (crop_size / 2 + INTERPOLATION_MARGIN)
        left = max(int(center.real - radius), 0)
        top = max(int(center.imag - radius), 0)
        right = max(int(center.real + radius), left + 1)
        bottom = max(int(center.imag + radius), top + 1)
        decoded = decoded.crop((left, top, right, bottom)).reduce(reduction_factor)
        scale /= reduction_factor
        offset = (offset - complex(left, top)) / reduction_factor

    matrix = (scale.real, -scale.imag, offset.real, scale.imag, scale.real, offset.imag)
    crop = decoded.transform((crop_size, crop_size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return np.asarray(crop)


def brighten_image(pixels: Array, reference_pixels: Array) -> Array:
    """Return the uint8 `pixels` after a contrast stretch and a gamma correction, which never darken them.

    Both are computed from `reference_pixels`: their `WHITE_POINT_QUANTILE` becomes 255, and their median is raised to
    at least `TARGET_MEDIAN_BRIGHTNESS`.
    """
    cumulative_counts = np.bincount(reference_pixels.ravel(), minlength=256).cumsum()
    median = cumulative_counts.searchsorted(0.5 * cumulative_counts[-1])
    white_point = max(cumulative_counts.searchsorted(WHITE_POINT_QUANTILE * cumulative_counts[-1]), 1)
    relative_median = np.clip(median / white_point, 0.01, 0.99)  # Keeps the logarithm finite and nonzero.
    gamma = min(math.log(TARGET_MEDIAN_BRIGHTNESS) / math.log(relative_median), 1)
    if white_point == 255 and gamma == 1:
        return pixels

    levels = np.arange(256) / white_point
    levels = np.minimum(levels, 1) ** gamma
    lookup_table = np.rint(255 * levels).astype(np.uint8)
    # NumPy's indexing is slower, because it first converts each byte to a 64-bit index.
    brightened = pixels.tobytes().translate(lookup_table.data)
    return np.frombuffer(brightened, np.uint8).reshape(pixels.shape)
