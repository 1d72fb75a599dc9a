"""Detection of numeric data that is neither pixels nor features: labels, row numbers, indices and kernel matrices.

Each of these is documented as never being read as an image or a feature. Labels, and row numbers of sorted data, would
reveal the class of a test sample, and the rows of a kernel matrix would leak the test samples into training.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array

MIN_SAMPLE_COUNT = 4  # With fewer samples, these patterns occur by chance.
OUTER_COLUMN_COUNT = 2  # At each end of a table: a row number and a label.
MIN_LABEL_AGREEMENT = 0.9  # A label column may disagree with a few of the true labels.
SYMMETRY_TOLERANCE = 1e-3  # As a fraction of the value range; it allows for rounding.
MAX_SAMPLES_PER_INDEX = 100  # A partition holds at least 1% of the samples.
PAIRWISE_DESCRIPTION = "a kernel matrix or distance matrix, whose rows would leak the test samples into training"


def is_row_number(column: Array) -> bool:
    """Return whether `column` holds consecutive integers, in any order.

    A column with fewer than `MIN_SAMPLE_COUNT` values gives False.
    """
    if len(column) < MIN_SAMPLE_COUNT or not _has_integer_values(column):
        return False
    sorted_values = np.sort(column)
    return bool((np.diff(sorted_values) == 1).all())


def is_sorted_label(column: Array) -> bool:
    """Return whether `column` holds integers that each occur in one run, with a mean run length of 2 or more.

    A constant column, or one with fewer than `MIN_SAMPLE_COUNT` values, gives False.
    """
    if len(column) < MIN_SAMPLE_COUNT or not _has_integer_values(column):
        return False
    differences = np.diff(column)
    run_count = 1 + np.count_nonzero(differences)
    return bool(1 < run_count <= len(column) // 2 and run_count == len(np.unique(column)))


def matches_labels(column: Array, labels: Sequence[str]) -> bool:
    """Return whether `column` holds one integer per class of `labels`, with few exceptions.

    The result is False if there is one class, or fewer than `MIN_SAMPLE_COUNT` samples repeat a class.
    """
    class_count = len(set(labels))
    repeat_count = len(labels) - class_count
    if class_count < 2 or repeat_count < MIN_SAMPLE_COUNT or not _has_integer_values(column):
        return False
    histograms: dict[str, Counter[float]] = defaultdict(Counter)
    for label, value in zip(labels, column.tolist(), strict=True):
        histograms[label][value] += 1
    modes = [histogram.most_common(1)[0] for histogram in histograms.values()]
    # The most frequent value must differ between classes, and must recur within each class.
    is_injective = len({value for value, _ in modes}) >= MIN_LABEL_AGREEMENT * class_count
    is_constant = sum(count - 1 for _, count in modes) >= MIN_LABEL_AGREEMENT * repeat_count
    return is_injective and is_constant


def find_label_columns(vectors: Array, labels: Sequence[str]) -> list[int]:
    """Return the indices of the outer columns of `vectors` that encode `labels`.

    If the middle column matches too, each class is just constant, and no column is returned.
    """
    column_count = vectors.shape[1]
    if column_count > 2 and matches_labels(vectors[:, column_count // 2], labels):
        return []
    return [index for index in list_outer_columns(column_count) if matches_labels(vectors[:, index], labels)]


def list_outer_columns(column_count: int) -> list[int]:
    """Return the column indices at both ends of a table, where metadata may be stored."""
    indices = range(column_count)
    return sorted({*indices[:OUTER_COLUMN_COUNT], *indices[-OUTER_COLUMN_COUNT:]})


def reject_label_columns(vectors: Array, labels: Sequence[str], source: str) -> None:
    """Raise `UserError`, naming the file or dataset `source`, if an outer column of `vectors` encodes `labels`."""
    indices = find_label_columns(vectors, labels)
    if indices:
        raise UserError(f"{source}: column {indices[0] + 1} holds each row's label, not a feature. Remove that column.")


def is_pairwise_matrix(value: Any) -> bool:
    """Return whether `value` is a symmetric matrix, or a stack or list of them.

    Symmetry is tested within `SYMMETRY_TOLERANCE`. A diagonal or constant matrix, or one with fewer than
    `MIN_SAMPLE_COUNT` rows, gives False.
    """
    if isinstance(value, list):
        return bool(value) and all(map(is_pairwise_matrix, value))
    if not _is_numeric_array(value):
        return False
    if value.ndim == 3:
        return all(map(is_pairwise_matrix, value)) or all(map(is_pairwise_matrix, value.T))
    if value.ndim != 2 or value.shape[0] != value.shape[1] or len(value) < MIN_SAMPLE_COUNT:
        return False
    if np.count_nonzero(value) == np.count_nonzero(value.diagonal()):  # One-hot rows relate no two samples.
        return False
    matrix = value.astype(np.float32)
    max_asymmetry = np.abs(matrix - matrix.T).max()
    return bool(max_asymmetry < SYMMETRY_TOLERANCE * np.ptp(matrix))


def reject_pairwise_matrix(vectors: Array, source: str) -> None:
    """Raise `UserError`, naming the file or dataset `source`, if `vectors` is a kernel or distance matrix."""
    if is_pairwise_matrix(vectors):
        raise UserError(f"{source} is {PAIRWISE_DESCRIPTION}. Supply the images or their feature vectors.")


def is_index_table(value: Any) -> bool:
    """Return whether every row, or every column, of `value` is a list of distinct sample indices.

    MATLAB collections for subspace learning store their random splits in such tables, beside the faces.
    """
    if not _is_numeric_array(value) or value.ndim != 2 or min(value.shape) < 2:
        return False
    return any(all(map(_is_index_list, table)) for table in (value, value.T))


def _is_index_list(values: Array) -> bool:
    """Return whether `values` are distinct non-negative integers, small enough to be sample indices."""
    if len(values) < MIN_SAMPLE_COUNT or not _has_integer_values(values):
        return False
    is_in_range = values.min() >= 0 and float(values.max()) <= MAX_SAMPLES_PER_INDEX * len(values)
    return bool(is_in_range and len(np.unique(values)) == len(values))


def _has_integer_values(values: Array) -> bool:
    """Return whether `values` is numeric and has no fractional part."""
    return values.dtype.kind in "buif" and bool((values == np.floor(values)).all())


def _is_numeric_array(value: Any) -> bool:
    """Return whether `value` is a non-empty array of booleans, integers or floats."""
    return isinstance(value, np.ndarray) and value.dtype.kind in "buif" and value.size > 0
