"""Construction of a `FaceSet` from array files, or from arrays in memory."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kpca_face.config import Dataset
from kpca_face.config.schema import ArrayNames
from kpca_face.datasets.face_set import FaceSet, SourceOrder
from kpca_face.datasets.images import ImageSize
from kpca_face.datasets.inference.array_layouts import NamedArrays, is_image_array, normalize_image_axes
from kpca_face.datasets.inference.directory_partitions import resolve_partitions
from kpca_face.datasets.inference.flattening import unflatten_images
from kpca_face.datasets.inference.partitions import group_arrays_by_partition
from kpca_face.datasets.inference.pixel_rows import convert_to_gray_and_color
from kpca_face.datasets.inference.spelling import convert_labels_to_strings
from kpca_face.datasets.inference.tabular import reject_label_columns, reject_pairwise_matrix
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.datasets.sources.array_files import load_arrays
from kpca_face.datasets.sources.array_selection import (
    CONVENTIONAL_IMAGE_KEYS,
    VECTORS_KEY,
    exclude_non_images,
    has_generated_names,
    select_layout,
)
from kpca_face.errors import UserError
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array

IN_MEMORY_NAME = "an array"


class _LabeledSamples(NamedTuple):
    """The samples of an array file, along the first axis of `values`, before their conversion to images.

    `source_indices` has the index in `values` of each stored sample, and is empty unless they were reordered.
    """

    values: Array
    person_names: list[str]
    is_vectors: bool
    has_generated_names: bool
    partitions: Sequence[str] = ()
    source_indices: Sequence[int] = ()


def load_array_dataset(files: Sequence[Path], name: str, dataset: Dataset) -> tuple[FaceSet, ImageSize | None]:
    """Load the arrays in `files` as one dataset called `name`.

    `dataset` supplies the array selection, the labels and the size. With several `files`, each array's name is prefixed
    with its file's stem. `UserError` is raised if `dataset.label` is set, since arrays have no paths.

    Returns
    -------
    faces : FaceSet
        The images at their stored size, or feature vectors.
    pending_size : tuple of int or None
        The size to which the images must still be resized. It is None if `dataset.size` only gave the shape of
        flattened images.
    """
    if dataset.label:
        raise UserError(f"{name} holds arrays, which have no paths to pick from. Remove dataset.label.")
    samples = _read_samples(files, name, dataset)
    pending_size = dataset.size
    if samples.is_vectors:
        faces = build_vector_face_set(name, samples.values, samples.person_names)
        pending_size = None
    elif samples.values.ndim == 2:
        faces = _build_unflattened_face_set(name, samples, dataset)
        if dataset.size and math.prod(dataset.size) == samples.values.shape[1]:
            pending_size = None
    else:
        faces = _build_image_face_set(name, samples.values, samples.person_names)
    if samples.source_indices:
        stored_index = faces.dataset_index.select_samples(samples.source_indices)
        faces = replace(faces, source_order=SourceOrder(stored_index.paths, stored_index.person_names))
    return replace(faces, partitions=samples.partitions, has_generated_names=samples.has_generated_names), pending_size


def apply_pixel_order(dataset: Dataset, pixel_order: str | None) -> Dataset:
    """Return `dataset` with `pixel_order` as the default for `dataset.arrays.order`.

    `dataset` itself is returned if it already sets an order, or if `pixel_order` is None.
    """
    options = dataset.arrays or ArrayNames()
    if pixel_order is None or options.order:
        return dataset
    return dataset.model_copy(update={"arrays": options.model_copy(update={"order": pixel_order})})


def build_face_set_from_arrays(data: Any, labels: Any) -> FaceSet:
    """Return a dataset of in-memory arrays.

    Parameters
    ----------
    data : array-like
        Feature vectors with shape (samples, features), or images with shape (samples, height, width) and
        optionally a channel axis.
    labels : array-like of shape (samples,)
        The number or name of each sample's person.
    """
    try:
        values = np.asarray(data)
        label_list = np.asarray(labels).tolist()  # The round trip converts an object array, such as pandas holds.
        label_array = np.asarray(label_list)
    except ValueError:
        raise UserError("data: the images differ in size. Resize them, or save them in a directory.") from None
    person_names = convert_labels_to_strings(label_array, "labels")
    if values.ndim == 2:
        return build_vector_face_set(IN_MEMORY_NAME, values, person_names)
    if is_image_array(values):
        images = normalize_image_axes(values, "first")
        if len(images) == len(person_names):
            return _build_image_face_set(IN_MEMORY_NAME, images, person_names)
    raise UserError(f"data: expected one image of numbers for each of {len(person_names)} labels, not {values.shape}")


def build_vector_face_set(
    name: str, vectors: Array, person_names: list[str], paths: list[str] | None = None
) -> FaceSet:
    """Return a dataset of `vectors`, with shape (samples, features). `paths` are generated if not given.

    Raises
    ------
    UserError
        If `vectors` has another shape, is not finite, is a kernel matrix, or has a column of labels.
    """
    sample_count = len(person_names)
    if vectors.dtype.kind not in "buif" or vectors.ndim != 2 or len(vectors) != sample_count or not vectors.size:
        raise UserError(f"{name}: expected a row of numbers for each of {sample_count} labels, not {vectors.shape}")
    is_finite = np.isfinite(vectors).all(axis=1)
    if not is_finite.all():
        raise UserError(f"{name}: row {is_finite.argmin()} holds NaN or infinity")
    reject_pairwise_matrix(vectors, name)
    reject_label_columns(vectors, person_names, name)
    return FaceSet(
        name,
        images=vectors.astype(np.float64)[:, None],
        paths=paths or _generate_paths(person_names),
        owners=person_names,
        preprocessor=Preprocessor((vectors.shape[1], 1), is_vectors=True),
    )


def _read_samples(files: Sequence[Path], name: str, dataset: Dataset) -> _LabeledSamples:
    """Return the samples in `files`, from one array or from one array per partition."""
    arrays: NamedArrays = {}
    for file in files:
        prefix = f"{file.stem}." if len(files) > 1 else ""
        arrays |= {prefix + key: value for key, value in load_arrays(file).items()}
    options = dataset.arrays or ArrayNames()
    arrays = exclude_non_images(arrays, name, options.images)
    is_configured = options.images or options.labels or dataset.labels
    has_conventional_key = any(key.lower() in CONVENTIONAL_IMAGE_KEYS for key in arrays)
    if not is_configured and not has_conventional_key:
        arrays_by_partition = group_arrays_by_partition(arrays)
        if arrays_by_partition:
            return _merge_partitions(arrays_by_partition, name, dataset)
    layout = select_layout(arrays, name, dataset)
    return _LabeledSamples(
        values=layout.images,
        person_names=list(layout.person_names),
        is_vectors=layout.array == VECTORS_KEY,
        has_generated_names=has_generated_names(layout, arrays, dataset),
    )


def _merge_partitions(arrays_by_partition: dict[str, NamedArrays], name: str, dataset: Dataset) -> _LabeledSamples:
    """Concatenate the samples of all partitions, grouped by person like those of a directory."""
    layouts = [select_layout(arrays, name, dataset) for arrays in arrays_by_partition.values()]
    if len({layout.images.shape[1:] for layout in layouts}) > 1:
        raise UserError(f"{name}: its training and test images differ in size. Choose one with dataset.arrays.images.")
    person_names: list[str] = []
    partitions: list[str] = []
    for layout, partition in zip(layouts, resolve_partitions(list(arrays_by_partition)), strict=True):
        person_names.extend(layout.person_names)
        partitions.extend([partition] * len(layout.person_names))
    class_by_person = {person: index for index, person in enumerate(dict.fromkeys(person_names))}
    order = np.argsort([class_by_person[person] for person in person_names], kind="stable")
    values = np.concatenate([layout.images for layout in layouts])
    return _LabeledSamples(
        values=values[order],
        person_names=[person_names[index] for index in order],
        partitions=[partitions[index] for index in order],
        source_indices=order.argsort().tolist(),
        is_vectors=False,
        has_generated_names=all(
            has_generated_names(layout, arrays, dataset)
            for layout, arrays in zip(layouts, arrays_by_partition.values(), strict=True)
        ),
    )


def _build_unflattened_face_set(name: str, samples: _LabeledSamples, dataset: Dataset) -> FaceSet:
    """Return a dataset of the flattened images in `samples`, and record their pixel order in its preprocessor."""
    reject_label_columns(samples.values, samples.person_names, name)
    options = dataset.arrays or ArrayNames()
    images, pixel_order = unflatten_images(samples.values, name, dataset.size, options.order)
    faces = _build_image_face_set(name, images, samples.person_names)
    return replace(faces, preprocessor=replace(faces.preprocessor, pixel_order=pixel_order))


def _build_image_face_set(name: str, images: Array, person_names: list[str]) -> FaceSet:
    """Return a dataset of `images`, with shape (samples, height, width) and optionally a last axis of channels."""
    limits.enforce_limit(f"{name}: images", len(images), limits.MAX_IMAGES, "Use fewer.")
    paths = _generate_paths(person_names)
    size = (images.shape[2], images.shape[1])
    gray, extra_inputs = convert_to_gray_and_color(images, paths, name)
    return FaceSet(
        name,
        images=gray,
        paths=paths,
        owners=person_names,
        original_size_counts={size: len(gray)},
        extra_inputs=extra_inputs,
        preprocessor=Preprocessor(size, original_size=size),
    )


def _generate_paths(person_names: list[str]) -> list[str]:
    """Return a path such as `ann/image2` for each sample. Without "image", a spreadsheet would read 1/2 as a date."""
    counts: Counter[str] = Counter()
    paths = []
    for person in person_names:
        counts[person] += 1
        paths.append(f"{person}/image{counts[person]}")
    return paths
