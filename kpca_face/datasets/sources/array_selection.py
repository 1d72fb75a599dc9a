"""Selection of the array that holds the images, and of their labels, among the arrays of a file.

Shapes decide, and array names only break ties. The rules are specified in docs/data.md, under "Arrays".
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kpca_face.config import Dataset
from kpca_face.config.schema import ArrayNames
from kpca_face.datasets.images import ImageSize
from kpca_face.datasets.inference.array_layouts import (
    ArrayLayout,
    NamedArrays,
    as_label_vector,
    generate_labels_from_counts,
    has_likelier_sample_axis,
    is_binary_mask,
    is_integer_valued,
    iter_array_layouts,
)
from kpca_face.datasets.inference.partitions import infer_partition, is_split_table
from kpca_face.datasets.inference.spelling import convert_labels_to_strings
from kpca_face.datasets.inference.tabular import PAIRWISE_DESCRIPTION, is_pairwise_matrix
from kpca_face.datasets.sources.configured_labels import resolve_configured_labels
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.utils.arrays import Array

VECTORS_KEY = "vectors"  # An array of this name holds features instead of pixels.
# Both are in order of priority. "fea" and "gnd" are the names in Deng Cai's ORL and Yale files.
CONVENTIONAL_IMAGE_KEYS = (VECTORS_KEY, "images", "fea", "x", "data", "faces")
CONVENTIONAL_LABEL_KEYS = ("labels", "gnd", "y", "target", "people")
MAX_LISTED_ARRAYS = 12
MAX_LISTED_CHOICES = 6


def exclude_non_images(arrays: NamedArrays, name: str, images_key: str | None) -> NamedArrays:
    """Return `arrays` without kernel matrices and split tables.

    Raises
    ------
    UserError
        If `images_key` names one of those, or no images remain. The message starts with `name`.
    """
    descriptions = {}
    for key, value in arrays.items():
        if is_pairwise_matrix(value):
            descriptions[key] = PAIRWISE_DESCRIPTION
        elif key != VECTORS_KEY and is_split_table(key, value):
            descriptions[key] = "a table of indices or masks"
    remaining = {key: value for key, value in arrays.items() if key not in descriptions}
    if descriptions and (images_key in descriptions or not any(iter_array_layouts(remaining))):
        key = images_key if images_key in descriptions else next(iter(descriptions))
        raise UserError(
            f"{name}: {key} ({_describe_array_value(arrays[key])}) is {descriptions[key]}. "
            "Supply the images or their feature vectors."
        )
    return remaining


def select_layout(arrays: NamedArrays, name: str, dataset: Dataset) -> ArrayLayout:
    """Return the only labeled layout of `arrays` that is consistent with the options in `dataset`.

    Raises
    ------
    UserError
        If there is none, or there are several. The message names the source `name`, its arrays and the choices.
    """
    options = dataset.arrays or ArrayNames()
    contents = _describe_arrays(arrays)
    layouts = [
        layout
        for layout in iter_array_layouts(arrays, dataset.size, dataset.per_person)
        if options.images in (None, layout.array) and options.axis in (None, layout.axis)
    ]
    if not layouts:
        requested = options.model_dump(exclude_none=True, exclude={"order"})
        qualifier = f" named {requested}" if requested else ""
        raise UserError(f"{name} has no array of images{qualifier}. It holds {contents}.")
    if dataset.size:
        layouts = _filter_by_size(layouts, dataset.size)

    if dataset.per_person or dataset.labels:
        candidates = _apply_configured_labels(layouts, dataset)
    else:
        candidates = []
        for layout in layouts:
            candidates.extend(_list_labeled_layouts(layout, arrays, name))
        candidates = [layout for layout in candidates if options.labels in (None, layout.labels)]
    if not candidates:
        raise UserError(
            f"no array in {name} has a label for each image. It holds {contents}. "
            "If each run of N images is one person, use --set dataset.per_person=N, "
            "or else give a file of labels with --set dataset.labels=FILE"
        )
    candidates = _filter_by_key(candidates, lambda layout: layout.array, CONVENTIONAL_IMAGE_KEYS)
    candidates = _filter_by_key(candidates, lambda layout: layout.labels, CONVENTIONAL_LABEL_KEYS)
    candidates = _filter_by_sample_axis(candidates)
    _reject_ambiguity(candidates, name, contents)
    return candidates[0]


def has_generated_names(layout: ArrayLayout, arrays: NamedArrays, dataset: Dataset) -> bool:
    """Return whether the people of `layout`, which `select_layout` returned, are numbered instead of named."""
    if dataset.labels:
        return False
    if dataset.per_person:
        return True
    label_vectors = _collect_label_vectors(arrays)
    return not _has_label_per_image(layout, label_vectors) and _find_name_list(layout, label_vectors) is None


def _reject_ambiguity(layouts: list[ArrayLayout], name: str, contents: str) -> None:
    """Raise `UserError` with the values of the first `dataset.arrays` option in which `layouts` differ."""
    values_by_option = {
        "images": [layout.array for layout in layouts],
        "labels": [layout.labels for layout in layouts],
        "axis": [layout.axis for layout in layouts],
    }
    for option, values in values_by_option.items():
        choices = list(dict.fromkeys(values))
        if len(choices) > 1:
            advice = ", or ".join(f"--set dataset.arrays.{option}={choice}" for choice in choices[:MAX_LISTED_CHOICES])
            raise UserError(f"{name} can be read in several ways. It holds {contents}. Choose with {advice}")


def _filter_by_size(layouts: list[ArrayLayout], size: ImageSize) -> list[ArrayLayout]:
    """Of each array's layouts, keep those whose images have `size`, if there are any."""
    matching_shapes = ((math.prod(size),), size[::-1])
    matches = {(layout.array, layout.axis) for layout in layouts if layout.images.shape[1:3] in matching_shapes}
    matched_keys = {key for key, _ in matches}
    return [layout for layout in layouts if layout.array not in matched_keys or (layout.array, layout.axis) in matches]


def _filter_by_key(
    layouts: list[ArrayLayout], get_key: Callable[[ArrayLayout], str], preferred_keys: Sequence[str]
) -> list[ArrayLayout]:
    """Keep the layouts with the first of `preferred_keys` that occurs, ignoring case, or all if none occurs."""
    for key in preferred_keys:
        if matches := [layout for layout in layouts if get_key(layout).lower() == key]:
            return matches
    return layouts


def _filter_by_sample_axis(layouts: list[ArrayLayout]) -> list[ArrayLayout]:
    """Drop each layout for which another axis of the same array is clearly the sample axis."""
    return [layout for layout in layouts if not any(has_likelier_sample_axis(other, layout) for other in layouts)]


def _apply_configured_labels(layouts: list[ArrayLayout], dataset: Dataset) -> list[ArrayLayout]:
    """Label the layouts whose image count fits `dataset.labels` or `dataset.per_person`, and raise if none does."""
    labeled_layouts = []
    errors = []
    for layout in _filter_by_sample_axis(layouts):
        try:
            person_names = resolve_configured_labels(len(layout.images), dataset)
        except UserError as error:
            errors.append(error)
        else:
            labeled_layouts.append(replace(layout, labels="", person_names=person_names))
    if not labeled_layouts:
        raise errors[0]
    return labeled_layouts


def _list_labeled_layouts(layout: ArrayLayout, arrays: NamedArrays, name: str) -> list[ArrayLayout]:
    """Return `layout` once for each source of labels: its person axis, a label per image, or a count per person."""
    label_vectors = _collect_label_vectors(arrays)
    image_count = len(layout.images)
    candidates = [layout] if layout.person_names else []
    for key, vector in label_vectors.items():
        if len(vector) == image_count and not (is_binary_mask(vector) and infer_partition(key)):
            person_names = convert_labels_to_strings(vector, f"{name}: {key}")
        elif is_integer_valued(vector) and vector.min() > 0 and vector.sum() == image_count and not layout.person_names:
            person_names = generate_labels_from_counts(vector.astype(int).tolist())
        else:
            continue
        candidates.append(replace(layout, labels=key, person_names=person_names))
    # Labels that are all equal or all distinct are a last resort, unless their array has a conventional name.
    preferred = [
        candidate
        for candidate in candidates
        if 1 < len(set(candidate.person_names)) < image_count or candidate.labels.lower() in CONVENTIONAL_LABEL_KEYS
    ]
    if len(preferred) > 1 and isinstance(arrays[layout.array], np.ndarray):  # Labels outrank a person axis.
        preferred = [candidate for candidate in preferred if candidate is not layout]
    return [_apply_name_list(candidate, label_vectors) for candidate in preferred or candidates]


def _collect_label_vectors(arrays: NamedArrays) -> dict[str, Array]:
    """Return the arrays that could be labels, as vectors."""
    vectors = {key: as_label_vector(value) for key, value in arrays.items()}
    return {key: vector for key, vector in vectors.items() if vector is not None}


def _has_label_per_image(layout: ArrayLayout, label_vectors: dict[str, Array]) -> bool:
    """Return whether the labels of `layout` come from a vector with one entry per image."""
    return len(label_vectors.get(layout.labels, ())) == len(layout.person_names)


def _find_name_list(layout: ArrayLayout, label_vectors: dict[str, Array]) -> Array | None:
    """Return the only vector with one distinct string per person of `layout`, or None."""
    person_count = len(set(layout.person_names))
    name_lists = [
        vector
        for vector in label_vectors.values()
        if vector.dtype.kind in "US" and len(vector) == len(set(vector.tolist())) == person_count
    ]
    return name_lists[0] if len(name_lists) == 1 else None


def _apply_name_list(layout: ArrayLayout, label_vectors: dict[str, Array]) -> ArrayLayout:
    """Replace the generated names in `layout` with the file's list of names, if it has one."""
    name_list = _find_name_list(layout, label_vectors)
    if name_list is None or _has_label_per_image(layout, label_vectors):
        return layout
    generated_names = dict.fromkeys(layout.person_names)
    new_names = dict(zip(generated_names, convert_labels_to_strings(name_list, "the names"), strict=True))
    return replace(layout, person_names=[new_names[person] for person in layout.person_names])


def _describe_arrays(arrays: NamedArrays) -> str:
    """Return the names and shapes of `arrays`, for an error message."""
    descriptions = [f"{key} ({_describe_array_value(value)})" for key, value in arrays.items()]
    return format_truncated_list(descriptions, MAX_LISTED_ARRAYS) or "nothing"


def _describe_array_value(value: Any) -> str:
    """Return, for an error message, the shape of an array, the cell count of a list, or why a None was not loaded."""
    if value is None:
        return "Python objects, which are not loaded for safety: save them as numbers or text"
    if isinstance(value, list):
        return f"{len(value)} cells"
    return "×".join(map(str, value.shape)) or "one value"
