"""The preprocessing of every image, for training and prediction alike: decode, crop, detect, align and resize."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import PIL
from PIL import Image

from kpca_face.datasets.images import BoundingBox, ImageSize, LazyImage, resize_image
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array, to_unit_float64
from kpca_face.utils.cache import get_or_compute
from kpca_face.vision.alignment import ALIGNED_FACE_SIZE, Detection, align_face
from kpca_face.vision.model_zoo import SFACE, YUNET
from kpca_face.vision.orientation import OrientedFaces, RotatedImage, find_oriented_faces

ALIGNED_GRAY_SHAPE = (ALIGNED_FACE_SIZE, ALIGNED_FACE_SIZE)
ALIGNED_COLOR_SHAPE = (ALIGNED_FACE_SIZE, ALIGNED_FACE_SIZE, 3)
ASPECT_RATIO_TOLERANCE = 1.05  # Aspect ratios within this factor count as equal.
MAX_BORDER_DEVIATION = 0.02  # The mean absolute deviation, in 0..1, that compression leaves in a uniform border.
MAX_BORDER_SAMPLES = 256  # Per row.
MAX_PROMINENCE_RATIO = 0.5  # Of the second face to the first. Above it, the main face is ambiguous.
UNDEREXPOSURE_LEVEL = 32  # Of 255. An image is underexposed if its brightest pixel is below this.
MIN_THREADED_FILE_BYTES = 100_000  # Smaller files spend most of their decoding time holding the GIL.

NO_FACE = "no face"
NO_MAIN_FACE = "no clear main face"


@dataclass(frozen=True)
class PreprocessedFace:
    """One face, ready for feature extraction.

    Attributes
    ----------
    views : dict
        The arrays of the face by feature name: "pixels", and optionally "colour" and "closeup".
    original_size : tuple of int
        The width and height of the source image, after any fixed crop.
    box : tuple of int, optional
        The bounding box in the source image as it is displayed, if the face was detected.
    rejection_reason : str
        `NO_FACE`, `NO_MAIN_FACE`, or empty if the face is usable.
    """

    views: dict[str, Array]
    original_size: ImageSize
    box: BoundingBox | None = None
    rejection_reason: str = ""


@dataclass(frozen=True)
class Preprocessor:
    """The steps that convert an image to a face. A model stores them, to treat new images like its training images.

    Attributes
    ----------
    size : tuple of int, optional
        The width and height of the output.
    fit : {"crop", "stretch"}, optional
        How to resize an image of another aspect ratio. Without it, callers reject such images.
    crop : tuple of int, optional
        A fixed region (left, top, width, height) that is cropped first.
    align : bool
        Whether to detect and align the face.
    color : bool
        Whether to keep a color image too, as a network needs.
    original_size : tuple of int, optional
        The most common size of the training images before resizing.
    is_vectors : bool
        Whether the samples are feature vectors instead of images.
    pixel_order : {"rows", "columns"}, optional
        The order of the pixels, if the training images were stored flattened.
    """

    size: ImageSize | None = None
    fit: str | None = None
    crop: BoundingBox | None = None
    align: bool = False
    color: bool = False
    original_size: ImageSize | None = None
    is_vectors: bool = False
    pixel_order: str | None = None

    @property
    def view_shapes(self) -> dict[str, tuple[int, ...]]:
        """The array shape of "pixels" and of the views that alignment adds, by feature name."""
        pixels_shape = self.size[::-1] if self.size else ALIGNED_GRAY_SHAPE
        if self.align:
            return {"pixels": pixels_shape, "colour": ALIGNED_COLOR_SHAPE, "closeup": ALIGNED_GRAY_SHAPE}
        return {"pixels": pixels_shape}

    def extract_faces(self, image: LazyImage, all_faces: bool = False) -> list[PreprocessedFace]:
        """Return the main face of `image`, or with `all_faces` every face, the most prominent first.

        The list is never empty: if no face is detected, it holds a blank face with the rejection reason `NO_FACE`.
        Without `align`, the entire image is the face.

        With `align`, a nearly black image is brightened first, the faces of a rotated image are made upright, and
        detections use the disk cache if it is enabled. If a second face is more than `MAX_PROMINENCE_RATIO` times as
        prominent as the first, every returned face has the rejection reason `NO_MAIN_FACE`.
        """
        image = self.crop_image(image)
        if self.align:
            return self._extract_aligned_faces(normalize_exposure(image), all_faces)
        views = {"pixels": self.resize_to_target(image.decode_gray())}
        if self.color:
            views["colour"] = self.resize_to_target(np.asarray(image.decode_rgb(1)))
        return [PreprocessedFace(views, image.size)]

    def crop_image(self, image: LazyImage) -> LazyImage:
        """Return the region `crop` of `image`, or `image` itself if `crop` is not set.

        `UserError` is raised if the region extends beyond the image.
        """
        if not self.crop:
            return image
        left, top, width, height = self.crop
        image_width, image_height = image.size
        if left + width > image_width or top + height > image_height:
            raise UserError(
                f"{image.name} is {image_width}x{image_height}, too small for dataset.crop {list(self.crop)}"
            )
        return image.crop_region(self.crop, color=self.align or self.color)

    def resize_to_target(self, image: Array) -> Array:
        """Return `image` resized to `size` as `fit` specifies, or unchanged if `size` is not set."""
        if not self.size:
            return image
        if self.fit == "crop":
            image = crop_center(image, self.size)
        return resize_image(image, self.size)

    def should_use_threads(self, file_sizes: list[int]) -> bool:
        """Return whether threads speed up the preprocessing of files with `file_sizes` bytes."""
        return self.align or sum(file_sizes) > MIN_THREADED_FILE_BYTES * len(file_sizes)

    def supports_size(self, size: ImageSize) -> bool:
        """Return whether an image of `size` can be resized with no more distortion than the training images.

        Any size is supported if `fit` or `align` is set, or if the preprocessor has no target size.
        """
        if self.size is None or self.fit or self.align:
            return True
        return has_same_aspect_ratio(size, self.size) or has_same_aspect_ratio(size, self.original_size or self.size)

    def describe_shape_mismatch(self, name: str, size: ImageSize) -> str:
        """Return the error message for the image `name`, whose `size` fails `supports_size`."""
        width, height = size
        training_width, training_height = self.original_size or self.size or size
        return (
            f"{name} is {width}x{height}, another shape than the training photos' {training_width}x{training_height}. "
            "Crop it around the face as they are, or train with --set dataset.fit=crop."
        )

    def _extract_aligned_faces(self, image: LazyImage, all_faces: bool) -> list[PreprocessedFace]:
        """Detect and align the main face of `image`, or with `all_faces` every face."""
        oriented = _detect_with_cache(image, all_faces)
        detections = oriented.faces
        if not detections:
            blank = np.zeros(ALIGNED_COLOR_SHAPE, np.uint8)
            return [PreprocessedFace(self._build_views(blank, None), image.size, rejection_reason=NO_FACE)]
        prominences = [detection.compute_prominence(oriented.image.size) for detection in detections[:2]]
        is_ambiguous = len(detections) > 1 and prominences[1] > MAX_PROMINENCE_RATIO * prominences[0]
        rejection_reason = NO_MAIN_FACE if is_ambiguous else ""
        if not all_faces:
            detections = detections[:1]
        return [self._align_detection(oriented.image, detection, rejection_reason) for detection in detections]

    def _align_detection(self, image: RotatedImage, detection: Detection, rejection_reason: str) -> PreprocessedFace:
        """Return the aligned face of `detection`, with its box in the coordinates of the uncropped, unrotated image."""
        left, top, width, height = image.get_source_box(detection)
        if self.crop:
            left += self.crop[0]
            top += self.crop[1]
        close_up = None
        if detection.is_close_up(image.size):
            close_up = image.decode_rgb(ALIGNED_FACE_SIZE / min(image.size)).convert("L")
        views = self._build_views(align_face(image, detection), close_up)
        return PreprocessedFace(views, image.source.size, (left, top, width, height), rejection_reason)

    def _build_views(self, aligned_rgb: Array, close_up: Image.Image | None) -> dict[str, Array]:
        """Return a face's views. A close-up is not aligned, since its crop is usually more exact than five points."""
        gray = np.asarray(Image.fromarray(aligned_rgb).convert("L"))
        close_up_view = gray if close_up is None else resize_image(np.asarray(close_up), ALIGNED_GRAY_SHAPE)
        return {"pixels": self.resize_to_target(gray), "colour": aligned_rgb, "closeup": close_up_view}


def normalize_exposure(image: LazyImage) -> LazyImage:
    """Stretch a nearly black image to 0..255, since 8-bit resampling would erase its few intensity levels.

    The behavior is specified in docs/photos.md.
    """
    channel_ranges = cast(list[tuple[int, int]], image.decode_rgb(0).getextrema())
    max_level = max(maximum for _, maximum in channel_ranges)
    if not 0 < max_level < UNDEREXPOSURE_LEVEL:
        return image
    stretched = image.decode_rgb(1).point(lambda level: level * 255 // max_level)
    return LazyImage(image.name, np.asarray(stretched), image.size)


def _detect_with_cache(image: LazyImage, all_faces: bool) -> OrientedFaces:
    """Return the faces in `image`, from the disk cache if they were detected before.

    `all_faces` is passed to `find_oriented_faces`, and is part of the cache key.
    """

    def compute_detection_rows() -> Array:
        """Return one row per face: the image's rotation, the score, then the points as complex numbers."""
        oriented = find_oriented_faces(image, all_faces)
        return np.array([[oriented.image.rotation, face.score, *face.points] for face in oriented.faces], complex)

    dtype = getattr(image.content, "dtype", "")
    cache_key = f"oriented faces {all_faces} {YUNET.sha256} {SFACE.sha256} {PIL.__version__} {dtype} {image.size}"
    rows = get_or_compute(cache_key, image.content, compute_detection_rows)
    rotation = int(rows[0, 0].real) if len(rows) else 0
    return OrientedFaces(RotatedImage(image, rotation), [Detection(row[1].real, row[2:]) for row in rows])


def has_same_aspect_ratio(first: ImageSize, second: ImageSize) -> bool:
    """Return whether two sizes have the same aspect ratio, within `ASPECT_RATIO_TOLERANCE`."""
    ratio = first[0] * second[1] / (first[1] * second[0])
    return 1 / ASPECT_RATIO_TOLERANCE <= ratio <= ASPECT_RATIO_TOLERANCE


def crop_center(image: Array, size: ImageSize) -> Array:
    """Return the largest central region of `image` with the aspect ratio of `size`."""
    height, width = image.shape[:2]
    excess_rows, excess_columns = _count_excess_lines(image, size)
    top = excess_rows // 2
    left = excess_columns // 2
    return image[top : top + height - excess_rows, left : left + width - excess_columns]


def crop_borders(gray: Array, size: ImageSize) -> Array | None:
    """Return `gray` cropped to the aspect ratio of `size`, or None if that would remove more than uniform padding.

    Prediction uses this for an image of another shape than the training images, as docs/models.md specifies.
    """
    excess_rows, excess_columns = _count_excess_lines(gray, size)
    if excess_rows:
        return _crop_border_rows(gray, excess_rows)
    cropped = _crop_border_rows(gray.T, excess_columns)
    return None if cropped is None else cropped.T


def _crop_border_rows(gray: Array, excess: int) -> Array | None:
    """Return `gray` without `excess` rows of its top and bottom borders, or None if the borders are too thin."""
    column_step = 1 + gray.shape[1] // MAX_BORDER_SAMPLES
    sampled = to_unit_float64(gray[:, ::column_step])
    top_border = _count_border_rows(sampled)
    bottom_border = _count_border_rows(sampled[::-1])
    if top_border + bottom_border < excess - len(gray) * (ASPECT_RATIO_TOLERANCE - 1):
        return None
    if min(top_border, bottom_border) >= excess // 2:
        top = excess // 2
    elif top_border > bottom_border:
        top = min(top_border, excess)
    else:
        top = max(excess - bottom_border, 0)
    return gray[top : top + len(gray) - excess]


def _count_border_rows(gray: Array) -> int:
    """Return the number of leading rows that are uniform, with the intensity of the first row."""
    deviations = np.abs(gray - gray[0].mean()).mean(axis=1)
    is_border = np.logical_and.accumulate(deviations < MAX_BORDER_DEVIATION)
    return int(np.count_nonzero(is_border))


def _count_excess_lines(image: Array, size: ImageSize) -> tuple[int, int]:
    """Return the numbers of rows and of columns to remove, for `image` to have the aspect ratio of `size`."""
    height, width = image.shape[:2]
    aspect_ratio = size[0] / size[1]
    target_height = max(round(width / aspect_ratio), 1)
    target_width = max(round(height * aspect_ratio), 1)
    return max(height - target_height, 0), max(width - target_width, 0)
