"""Detection of a stored split in an array file: separate arrays per partition, index lists or masks."""

import re
from typing import Any

import numpy as np

from kpca_face.datasets.inference.array_layouts import (
    NamedArrays,
    as_label_vector,
    has_duplicates,
    is_integer_valued,
    iter_array_layouts,
)
from kpca_face.datasets.inference.keywords import split_camel_case
from kpca_face.datasets.inference.tabular import is_index_table
from kpca_face.utils.arrays import Array

PARTITION_KEYWORDS = {"train": r"train|gallery|\btr\b", "test": r"test|probe|\bt[est]\b", "val": r"\bval"}
INDEX_KEYWORD = r"idx|index|indices|\binds?\b|\bmasks?\b|\bis\b"
LABEL_KEYWORD = r"label|gnd|target|class|\by\b"


def infer_partition(key: str) -> str:
    """Return the partition that the array name `key` refers to: "train", "test", "val", or "" for none.

    Abbreviations are recognized, such as `Tr_DAT` and `Tt_DAT` from the MATLAB code of Zhang, Yang and Feng (2011).
    Otherwise, a mask named `tr` could be read as the labels of two people.
    """
    words = _split_words(key)
    for partition, pattern in PARTITION_KEYWORDS.items():
        if re.search(pattern, words):
            return partition
    return ""


def remove_partition_keywords(name: str) -> str:
    """Return the words and numbers of `name` that do not refer to a partition: "idx 2" for `trainIdx2`."""
    words = re.findall(r"[^\W\d_]+|\d+", split_camel_case(name))
    return " ".join(word for word in words if not infer_partition(word))


def group_arrays_by_partition(arrays: NamedArrays) -> dict[str, NamedArrays]:
    """Return the arrays of each partition that has images, as in the documented `trainX`, `trainY`, `testX`, `testY`.

    The result is empty unless the training partition and at least one other have images.
    """
    arrays_by_partition = {}
    for partition in PARTITION_KEYWORDS:
        partition_arrays = {key: value for key, value in arrays.items() if infer_partition(key) == partition}
        if any(iter_array_layouts(partition_arrays)):
            arrays_by_partition[partition] = partition_arrays
    if "train" in arrays_by_partition and len(arrays_by_partition) > 1:
        return arrays_by_partition
    return {}


def is_split_table(key: str, value: Any) -> bool:
    """Return whether the array `value`, named `key`, holds several splits as index lists or masks."""
    if is_index_table(value):
        return True
    return bool(infer_partition(key)) and is_sample_selector(key, value) and as_label_vector(value) is None


def has_index_name(key: str) -> bool:
    """Return whether the array name `key` has a word for indices or masks, as `trainIdx` and `isTest` have."""
    return re.search(INDEX_KEYWORD, _split_words(key)) is not None


def is_sample_selector(key: str, value: Any) -> bool:
    """Return whether the array `value`, named `key`, holds index lists or masks: a vector, a matrix or cells.

    The name decides if it says so, which lets an invalid list be reported. Otherwise the values must be 0 and 1, or
    distinct within each list.
    """
    is_cell_array = isinstance(value, list)
    arrays = value if is_cell_array else [value]
    max_dimension_count = 1 if is_cell_array else 2
    if not arrays or not all(_is_integer_array(array, max_dimension_count) for array in arrays):
        return False
    if has_index_name(key):
        return True
    if re.search(LABEL_KEYWORD, _split_words(key)):
        return False
    return all(map(_has_selector_values, arrays))


def _split_words(key: str) -> str:
    """Return the lowercase words of the array name `key`, separated by spaces."""
    return re.sub(r"[^a-z]+", " ", split_camel_case(key))


def _is_integer_array(value: Any, max_dimension_count: int) -> bool:
    """Return whether `value` is an array of integers with at most `max_dimension_count` axes that are longer than 1."""
    if not isinstance(value, np.ndarray) or value.squeeze().ndim > max_dimension_count:
        return False
    return is_integer_valued(value.ravel())


def _has_selector_values(array: Array) -> bool:
    """Return whether `array` is a mask, a vector of distinct values or a table of them. A scalar is a count."""
    if ((array == 0) | (array == 1)).all():
        return array.size > 1
    squeezed = array.squeeze()
    if squeezed.ndim == 1:
        return not has_duplicates(squeezed)
    return is_index_table(squeezed)
