"""Enumeration of the ways to interpret an array as a stack of images, or as their labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kpca_face.datasets.images import ImageSize
from kpca_face.datasets.inference.flattening import MAX_ASPECT_RATIO, infer_line_length
from kpca_face.utils.arrays import Array

# Each value is an array, a list for a MATLAB cell array, or None for Python objects, which are not loaded.
type NamedArrays = dict[str, Any]

MIN_FACE_PIXELS = 100  # This applies only if the array has another interpretation.
CHANNEL_COUNTS = (1, 3, 4)  # gray, RGB and RGBA
MIN_PIXEL_AXIS_EVIDENCE = 2  # Each indicator alone also occurs in some plain stacks of images.
MIN_DIFFERENCE_RATIO = 1.2  # Adjacent images differ at least this many times as much as adjacent pixels.
MIN_CHANNEL_CORRELATION = 0.8  # Between the vertical gradients of two channels of one color image.
MAX_CHANNEL_TEST_SAMPLES = 20
MAX_DIFFERENCE_SAMPLES = 100


@dataclass(frozen=True)
class ArrayLayout:
    """One interpretation of a named array as images.

    Attributes
    ----------
    array : str
        The name of the image array.
    axis : {"first", "last"}
        The axis of the stored array that indexes the images.
    images : array of shape (image_count, pixel_count), (image_count, height, width) or (image_count, height, width, 3)
    labels : str
        The name of the array that gives the labels, or "" if there is none.
    person_names : sequence of str
        The label of each image, or empty if the labels are not yet known.
    """

    array: str
    axis: str
    images: Array
    labels: str = ""
    person_names: Sequence[str] = ()


def iter_array_layouts(
    arrays: NamedArrays, size: ImageSize | None = None, per_person: int | None = None
) -> Iterator[ArrayLayout]:
    """Yield every interpretation of each of `arrays` as images.

    Parameters
    ----------
    arrays : dict of str to array or list
        A list is a MATLAB cell array.
    size : (width, height), optional
        `dataset.size`, which helps to recognize an axis of flattened pixels.
    per_person : int, optional
        `dataset.per_person`, which distinguishes the shot axis from the person axis.
    """
    label_counts = set()
    for value in arrays.values():
        vector = as_label_vector(value)
        if vector is not None and has_duplicates(vector):
            label_counts.add(len(vector))
    for key, value in arrays.items():
        if isinstance(value, list) and value:
            yield from _iter_cell_layouts(key, value)
        elif is_image_array(value) and as_label_vector(value) is None:
            yield from _iter_dense_layouts(key, value, size, per_person, label_counts)


def normalize_image_axes(array: Array, axis: str) -> Array:
    """Return `array` with its image axis first and any color axis last.

    Parameters
    ----------
    array : array with 2 to 4 dimensions
    axis : {"first", "last"}
        The axis of `array` that indexes the images.

    Returns
    -------
    array of shape (image_count, pixel_count), (image_count, height, width) or (image_count, height, width, 3)
        An alpha channel is dropped, and separate person and shot axes are merged.
    """
    if axis == "last":
        array = np.moveaxis(array, -1, 0)
    if array.ndim < 4:
        return array
    if array.shape[3] not in CHANNEL_COUNTS and (array.shape[1] in (1, 3) or axis == "first"):
        array = np.moveaxis(array, 1, 3)
    if array.shape[3] == 1:
        return array[..., 0]
    if array.shape[3] in CHANNEL_COUNTS:
        return array[..., :3]
    # The last axis indexes each person's shots.
    return np.moveaxis(array, 3, 1).reshape(-1, *array.shape[1:3])


def has_likelier_sample_axis(layout: ArrayLayout, other: ArrayLayout) -> bool:
    """Return whether `layout` and `other` use opposite axes of one array, and `layout.axis` clearly indexes the images.

    Both ends are documented as image axes: NumPy users put the images first, and MATLAB users put them last.
    A plausible image shape decides. Failing that, adjacent images differ more than adjacent pixels do.
    """
    if layout.array != other.array or layout.axis == other.axis:
        return False
    is_plausible = _has_face_shape(layout.images)
    if is_plausible != _has_face_shape(other.images):
        return is_plausible
    return _has_larger_differences(layout.images, other.images)


def as_label_vector(value: Any) -> Array | None:
    """Return `value` as a 1-D array of possible labels, or None if it cannot be one.

    The documented forms are a vector or cell array of numbers or text, and a one-hot matrix, whose classes are
    numbered from 1. Text loses the trailing spaces with which MATLAB pads it.
    """
    if isinstance(value, list):
        if not value or not all(isinstance(cell, np.ndarray) and cell.size == 1 for cell in value):
            return None
        value = np.array([cell.item() for cell in value])
    if value is None or value.dtype.kind not in "buifUS":
        return None
    array = np.squeeze(value)
    if array.ndim == 2:
        return _decode_one_hot(array)
    if array.ndim != 1:
        return None
    return np.char.rstrip(array) if array.dtype.kind == "U" else array


def is_image_array(value: Any) -> bool:
    """Return whether `value` is a non-empty numeric array with 2 to 4 dimensions."""
    return isinstance(value, np.ndarray) and value.dtype.kind in "buif" and value.ndim in (2, 3, 4) and value.size > 0


def is_integer_valued(vector: Array) -> bool:
    """Return whether `vector` is non-empty and holds only finite numbers without a fractional part."""
    return vector.dtype.kind in "buif" and len(vector) > 0 and not (vector % 1).any()


def is_binary_mask(vector: Array) -> bool:
    """Return whether `vector` holds both 0 and 1, and no other value. Two entries count as indices, not as a mask."""
    return is_integer_valued(vector) and len(vector) > 2 and set(vector.tolist()) == {0, 1}


def has_duplicates(vector: Array) -> bool:
    """Return whether a value occurs more than once in `vector`."""
    return len(np.unique(vector)) < len(vector)


def generate_labels_from_counts(image_counts: list[int]) -> list[str]:
    """Return one label per image: `image_counts[0]` times "person1", then "person2", and so on."""
    labels = []
    for person_number, image_count in enumerate(image_counts, 1):
        labels.extend([f"person{person_number}"] * image_count)
    return labels


def _decode_one_hot(matrix: Array) -> Array | None:
    """Return the 1-based class of each sample along the longer axis of `matrix`, or None if it is not one-hot."""
    if not is_image_array(matrix) or np.count_nonzero(matrix) != max(matrix.shape):
        return None
    class_axis = matrix.shape.index(min(matrix.shape))
    if not (matrix.sum(axis=class_axis) == 1).all() or matrix.max() != 1:
        return None
    return matrix.argmax(axis=class_axis) + 1


def _iter_cell_layouts(key: str, cells: list[Any]) -> Iterator[ArrayLayout]:
    """Yield the layouts of a MATLAB cell array, whose cells each hold one image or all images of one person."""
    arrays = [np.array(cell) if isinstance(cell, list) and _are_same_shape_arrays(cell) else cell for cell in cells]
    if _are_same_shape_arrays(arrays) and _is_single_image(arrays[0]):
        yield ArrayLayout(key, "first", normalize_image_axes(np.array(arrays), "first"))
    elif all(map(is_image_array, arrays)):
        # Nested cells were stacked along the first axis above.
        axes = ["first"] if isinstance(cells[0], list) else ["first", "last"]
        for axis in axes:
            stacks = [normalize_image_axes(array, axis) for array in arrays]
            if len({stack.shape[1:] for stack in stacks}) == 1:
                labels = generate_labels_from_counts([len(stack) for stack in stacks])
                yield ArrayLayout(key, axis, np.concatenate(stacks), labels=key, person_names=labels)


def _iter_dense_layouts(
    key: str, array: Array, size: ImageSize | None, per_person: int | None, label_counts: set[int]
) -> Iterator[ArrayLayout]:
    """Yield a layout for each end of `array` that may index the images, or the people.

    The person axis is the outermost one, unless `per_person` shows that the shot axis is. There is none if the length
    of an end of `array` is in `label_counts`, since that end then indexes the images.
    """
    view_by_axis = {"first": array, "last": np.moveaxis(array, (-1, -2), (0, 1))}
    person_axes = []
    if label_counts.isdisjoint(map(len, view_by_axis.values())):
        person_axes = [axis for axis, view in view_by_axis.items() if _has_person_axis(view, size)]
    for axis, view in view_by_axis.items():
        if axis in person_axes:
            if per_person == len(view) and per_person != view.shape[1]:
                view = view.swapaxes(0, 1)
            person_count, shot_count = view.shape[:2]
            labels = generate_labels_from_counts([shot_count] * person_count)
            yield ArrayLayout(key, axis, view.reshape(-1, *view.shape[2:]), labels=key, person_names=labels)
        elif array.ndim == 4 or not person_axes:
            yield ArrayLayout(key, axis, normalize_image_axes(array, axis))


def _has_person_axis(array: Array, size: ImageSize | None) -> bool:
    """Return whether `array` has the documented axes (person, shot, pixels) or (person, shot, height, width)."""
    if array.ndim == 3:
        return _has_pixel_axis(array, size)
    if array.ndim != 4 or array.shape[1] == 1 or array.shape[3] in CHANNEL_COUNTS:
        return False
    if array.shape[1] not in CHANNEL_COUNTS:
        return True
    # The second axis has 3 or 4 planes, which could be either shots or color channels.
    sample = array[:: 1 + len(array) // MAX_CHANNEL_TEST_SAMPLES, :3]
    planes_last = np.moveaxis(sample, 1, -1)
    return _has_independent_planes(np.concatenate(planes_last))


def _has_pixel_axis(array: Array, size: ImageSize | None) -> bool:
    """Return whether the last axis of the 3-D `array` holds flattened images, as in pixels x shot x person files."""
    pixel_count = array.shape[2]
    if pixel_count < max(MIN_FACE_PIXELS, *array.shape[:2]):
        return False
    if size and sorted(size) in (sorted(array.shape[:2]), sorted(array.shape[1:])):
        return False
    if _has_face_shape(array):
        return False
    evidence = [
        size is not None and math.prod(size) == pixel_count,
        not _has_face_shape(array.T),  # The other two axes are not a plausible height and width.
        _has_larger_differences(array, array.T),  # People differ more than adjacent pixels do.
        infer_line_length(array[:, 0]) is not None,
    ]
    return evidence.count(True) >= MIN_PIXEL_AXIS_EVIDENCE


def _are_same_shape_arrays(cells: list[Any]) -> bool:
    """Return whether all `cells` are image arrays of one shape."""
    return all(map(is_image_array, cells)) and len({cell.shape for cell in cells}) == 1


def _is_single_image(cell: Array) -> bool:
    """Return whether `cell` is one gray or RGB image, and not a stack of images."""
    is_gray_or_rgb = cell.shape[2:] in ((), (3,))
    return is_gray_or_rgb and _has_face_aspect_ratio(cell.shape[:2]) and not _has_independent_planes(cell)


def _has_independent_planes(array: Array) -> bool:
    """Return whether a (height, width, 3) `array` holds three gray images. The edges of color channels coincide."""
    if array.ndim != 3:
        return False
    gradients = np.diff(array.astype(float), axis=0).reshape(-1, 3)
    if not gradients.std(axis=0).all():  # A constant plane has no correlation coefficient.
        return False
    return bool(np.corrcoef(gradients.T).min() < MIN_CHANNEL_CORRELATION)


def _has_face_shape(images: Array) -> bool:
    """Return whether the entries along the first axis of `images` have a plausible size and shape for a face."""
    image_shape = images.shape[1:3]
    return math.prod(image_shape) >= MIN_FACE_PIXELS and _has_face_aspect_ratio(image_shape)


def _has_face_aspect_ratio(image_shape: tuple[int, ...]) -> bool:
    """Return whether the aspect ratio of `image_shape` is at most `MAX_ASPECT_RATIO`."""
    return max(image_shape) <= MAX_ASPECT_RATIO * min(image_shape)


def _has_larger_differences(array: Array, other: Array) -> bool:
    """Return whether adjacent entries along the first axis differ clearly more in `array` than in `other`."""
    return _compute_adjacent_difference(array) > MIN_DIFFERENCE_RATIO * _compute_adjacent_difference(other)


def _compute_adjacent_difference(array: Array) -> float:
    """Return the mean absolute difference of a sample of adjacent entries along the first axis of `array`."""
    if len(array) <= 1:
        return 0
    stride = 1 + len(array) // MAX_DIFFERENCE_SAMPLES
    differences = array[1::stride].astype(np.float32) - array[:-1:stride]
    return float(np.abs(differences).mean())
