"""Array type aliases, pixel scaling, and reductions over class labels."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Indices = NDArray[np.intp]
type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # The built-in `map`, or a parallel one.

BLOCK_ENTRIES = 2**22  # 32 MB of float64: large enough for efficient BLAS calls, and small for any machine.
MIN_BLOCK_ROWS = 256
UINT8_MAX = 255


def iter_row_blocks(row_count: int, column_count: int) -> Iterator[slice]:
    """Return slices that divide the rows of a `row_count` × `column_count` matrix into consecutive blocks.

    A block has about `BLOCK_ENTRIES` entries, or `MIN_BLOCK_ROWS` rows if that is larger.
    """
    rows_per_block = max(MIN_BLOCK_ROWS, BLOCK_ENTRIES // max(column_count, 1))
    return (slice(start, start + rows_per_block) for start in range(0, row_count, rows_per_block))


def to_unit_float64(values: Array) -> Array:
    """Return `values` as float64, with uint8 scaled to [0, 1]. A float64 array is returned without a copy."""
    if values.dtype == np.uint8:
        return values / UINT8_MAX
    return values.astype(np.float64, copy=False)


def to_unit_float32(values: Array) -> Array:
    """Return `values` as float32, with uint8 scaled to [0, 1]. A float32 array is returned without a copy."""
    if values.dtype == np.uint8:
        return np.divide(values, UINT8_MAX, dtype=np.float32)
    return values.astype(np.float32, copy=False)


class ClassGroups:
    """Sample indices grouped by class, for per-class reductions.

    Parameters
    ----------
    labels : ndarray of shape (n_samples,)
        Non-negative class indices. They need not be consecutive.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The distinct labels in ascending order. Every method returns its classes in this order.
    class_sizes : ndarray of shape (n_classes,)
        The number of samples in each class.
    """

    def __init__(self, labels: Indices) -> None:
        self._sort_order = labels.argsort(kind="stable")
        sorted_labels = labels[self._sort_order]
        self.classes = np.bincount(labels).nonzero()[0]
        self._class_starts = sorted_labels.searchsorted(self.classes)
        class_ends = sorted_labels.searchsorted(self.classes, "right")
        self.class_sizes = class_ends - self._class_starts

    def list_member_indices(self) -> list[Indices]:
        """Return the ascending sample indices of each class."""
        split_points = self._class_starts[1:]
        return np.split(self._sort_order, split_points)

    def sum_rows_by_class(self, matrix: Array) -> Array:
        """Sum the rows of each class: shape (n_samples, n_columns) becomes (n_classes, n_columns)."""
        sorted_rows = matrix[self._sort_order]
        return np.add.reduceat(sorted_rows, self._class_starts)

    def compute_class_maxima(self, matrix: Array) -> Array:
        """Return the maximum over each class's columns: shape (n_rows, n_samples) becomes (n_rows, n_classes)."""
        sorted_columns = matrix[:, self._sort_order]
        return np.maximum.reduceat(sorted_columns, self._class_starts, axis=1)


def rank_within_class(labels: Indices, sort_keys: Array) -> Indices:
    """Return each sample's zero-based rank among the samples of its class, in ascending order of `sort_keys`."""
    sort_order = np.lexsort((sort_keys, labels))
    sorted_labels = labels[sort_order]
    class_starts = sorted_labels.searchsorted(sorted_labels)
    ranks = np.empty(len(labels), np.intp)
    ranks[sort_order] = np.arange(len(labels)) - class_starts
    return ranks
