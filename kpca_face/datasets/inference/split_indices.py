"""Interpretation of published index lists and masks: whether indices start at 0 or 1, and which axis holds a split."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.datasets.inference.array_layouts import has_duplicates
from kpca_face.datasets.inference.directory_partitions import resolve_partitions
from kpca_face.errors import UserError
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array, Indices

INDEX_BASES = (0, 1)
INDEX_BASE_BY_SUFFIX = {".mat": 1, ".npy": 0, ".npz": 0, ".h5": 0, ".hdf5": 0}
SPLIT_AXES = ("rows", "columns")
MIN_MASK_LENGTH = 3  # The vector (0, 1) is a list of indices.


@dataclass(frozen=True)
class SplitTable:
    """The images of one partition in one or more splits, as a file stores them.

    Attributes
    ----------
    path : Path
        The file.
    name : str
        The name of the array or column, or "" if the file has only one.
    partition : {"train", "test", "val"}
    rows, columns : list of integer arrays
        One index list or mask per split, if each split is a row and if each is a column. They are the same object if
        the table has only one interpretation, as a vector has.
    """

    path: Path
    name: str
    partition: str
    rows: list[Array]
    columns: list[Array]

    @property
    def location(self) -> str:
        """The file and the name, for messages."""
        return f"{self.path}: {self.name}" if self.name else str(self.path)

    @property
    def is_mask(self) -> bool:
        """Whether the table has a 0 or 1 for each image, rather than indices."""
        values = np.concatenate(self.rows)
        return len(values) >= MIN_MASK_LENGTH and values.min() >= 0 and values.max() <= 1


class IndexSplit(NamedTuple):
    """The zero-based indices of the training images and of the held-out images of one split."""

    train: Indices
    held_out: Indices


type TableGroup = Sequence[SplitTable]  # The tables that describe the same splits, with one for each partition.


def resolve_splits(
    groups: Sequence[TableGroup], labels: Indices, index_base: int | None = None, axis: str | None = None
) -> list[list[IndexSplit]]:
    """Return the splits that each of `groups` describes.

    Parameters
    ----------
    groups : sequence of sequences of SplitTable
    labels : ndarray of shape (images,)
        The class index of each image, in the order that the indices refer to.
    index_base : {0, 1}, optional
        The index of the first image. By default it is inferred, from all `groups` together.
    axis : {"rows", "columns"}, optional
        What holds one split in a matrix. By default it is inferred.

    Raises
    ------
    UserError
        If the tables do not fit the images or each other, or if `index_base` or `axis` is needed and ambiguous.
    """
    if index_base is None:
        index_base = _infer_index_base(groups, labels, axis)
    return [_resolve_group(group, labels, index_base, axis) for group in groups]


def _infer_index_base(groups: Sequence[TableGroup], labels: Indices, axis: str | None) -> int:
    """Return the first index: from the range, or else from equal counts per person, or else from the file format."""
    tables = [table for group in groups for table in group if not table.is_mask]
    if not tables:
        return 0
    indices = np.concatenate([row for table in tables for row in table.rows])
    if 0 in indices:
        return 0
    if indices.max(initial=0) >= len(labels):
        return 1
    balanced_bases = [base for base in INDEX_BASES if _has_equal_class_counts(groups, labels, base, axis)]
    if len(balanced_bases) == 1:
        return balanced_bases[0]
    path = tables[0].path
    if path.suffix.lower() in INDEX_BASE_BY_SUFFIX:
        return INDEX_BASE_BY_SUFFIX[path.suffix.lower()]
    raise UserError(
        f"{path}: the indices run from {indices.min()} to {indices.max()} for {len(labels)} images, so they could "
        "start at 0 or at 1. Choose with --set split.index_base=0, or --set split.index_base=1"
    )


def _has_equal_class_counts(groups: Sequence[TableGroup], labels: Indices, index_base: int, axis: str | None) -> bool:
    """Return whether, with `index_base`, every split trains on equally many images of each person, or tests so."""
    try:
        splits = [split for group in groups for split in _resolve_group(group, labels, index_base, axis)]
    except UserError:
        return False
    return all(_is_balanced(labels[split.train]) or _is_balanced(labels[split.held_out]) for split in splits)


def _is_balanced(labels: Indices) -> bool:
    """Return whether each class that occurs in `labels` occurs equally often."""
    _, class_sizes = np.unique(labels, return_counts=True)
    return len(set(class_sizes.tolist())) == 1


def _resolve_group(group: TableGroup, labels: Indices, index_base: int, axis: str | None) -> list[IndexSplit]:
    """Return the splits of `group` along `axis`, or else along the only axis that gives valid splits."""
    if axis or all(table.rows is table.columns for table in group):
        return _build_splits(group, labels, index_base, axis or "rows")
    candidates = []
    error_by_axis = {}
    for candidate_axis in SPLIT_AXES:
        try:
            candidates.append(_build_splits(group, labels, index_base, candidate_axis))
        except UserError as error:
            error_by_axis[candidate_axis] = error
    if not candidates:
        raise error_by_axis[_find_likelier_axis(group)]
    plausible_candidates = [splits for splits in candidates if _enrolls_tested_people(splits, labels)]
    if len(plausible_candidates) == 1:
        return plausible_candidates[0]
    if len(candidates) == 1 and _find_likelier_axis(group) in error_by_axis:
        raise error_by_axis[_find_likelier_axis(group)]
    if len(candidates) == 1:
        return candidates[0]
    table = group[0]
    raise UserError(
        f"{table.location} could hold {len(table.rows)} splits as rows, or {len(table.columns)} as columns. "
        "Choose with --set split.axis=rows, or --set split.axis=columns"
    )


def _find_likelier_axis(group: TableGroup) -> str:
    """Return the axis whose error is reported: that on which the tables agree in length, or else the shorter one."""
    row_counts = {len(table.rows) for table in group}
    column_counts = {len(table.columns) for table in group}
    if len(row_counts) != len(column_counts):
        return "rows" if len(row_counts) < len(column_counts) else "columns"
    return "rows" if max(row_counts) <= max(column_counts) else "columns"


def _enrolls_tested_people(splits: list[IndexSplit], labels: Indices) -> bool:
    """Return whether each of `splits` tests several people, and has a training image of each of them."""
    for split in splits:
        tested_classes = set(labels[split.held_out].tolist())
        if len(tested_classes) < 2 or not tested_classes <= set(labels[split.train].tolist()):
            return False
    return True


def _build_splits(group: TableGroup, labels: Indices, index_base: int, axis: str) -> list[IndexSplit]:
    """Return the splits along `axis`. A partition with only one list has the same images in every split."""
    lists_by_table = [_convert_to_indices(table, len(labels), index_base, axis) for table in group]
    split_count = max(map(len, lists_by_table))
    limits.enforce_limit(f"{group[0].location}: splits", split_count, limits.MAX_SPLITS, "Use fewer splits.")
    limits.enforce_limit("splits × images", split_count * len(labels), limits.MAX_SPLIT_ROWS, "Use fewer splits.")
    for table, index_lists in zip(group, lists_by_table, strict=True):
        if len(index_lists) == 1:
            index_lists *= split_count
        if len(index_lists) != split_count:
            raise UserError(
                f"{table.location} has {len(index_lists)} splits, but another partition has {split_count}. "
                "Give each partition one list per split."
            )
    partitions = resolve_partitions([table.partition for table in group])
    splits = []
    for number, partition_indices in enumerate(zip(*lists_by_table, strict=True), 1):
        location = f"{group[0].path}, split {number}" if split_count > 1 else str(group[0].path)
        counts = np.bincount(np.concatenate(partition_indices), minlength=len(labels))
        _reject_overlap(counts, index_base, location)
        indices_by_partition = dict(zip(partitions, partition_indices, strict=True))
        unlisted = np.flatnonzero(counts == 0)
        split = IndexSplit(indices_by_partition.get("train", unlisted), indices_by_partition.get("test", unlisted))
        if {"train", "test"} <= set(partitions):
            _reject_smaller_dataset(unlisted, labels, location)
        splits.append(split)
    return splits


def _convert_to_indices(table: SplitTable, image_count: int, index_base: int, axis: str) -> list[Indices]:
    """Return the zero-based indices of each list or mask along `axis` of `table`."""
    vectors = table.rows if axis == "rows" else table.columns
    if table.is_mask:
        for mask in vectors:
            if len(mask) != image_count:
                raise UserError(
                    f"{table.location} is a mask of {len(mask)} images, but the dataset has {image_count}. "
                    "Use the dataset that the splits were made for."
                )
        return [np.flatnonzero(mask) for mask in vectors]
    last_index = image_count - 1 + index_base
    for vector in vectors:
        outliers = vector[(vector < index_base) | (vector > last_index)]
        if len(outliers):
            raise UserError(
                f"{table.location} has the index {outliers[0]}, but the dataset's images are {index_base} to "
                f"{last_index}. Use the dataset that the splits were made for."
            )
        if has_duplicates(vector):
            values, counts = np.unique(vector, return_counts=True)
            raise UserError(f"{table.location} has the index {values[counts.argmax()]} twice in one split. Keep one.")
    return [vector - index_base for vector in vectors]


def _reject_overlap(counts: Indices, index_base: int, location: str) -> None:
    """Raise `UserError` if `counts`, the number of partitions that list each image, exceeds 1."""
    if counts.max() > 1:
        raise UserError(
            f"{location}: the partitions overlap in {np.count_nonzero(counts > 1)} of the images, such as index "
            f"{counts.argmax() + index_base}. Remove each from one partition."
        )


def _reject_smaller_dataset(unlisted: Indices, labels: Indices, location: str) -> None:
    """Raise `UserError` if a split lists exactly the first images, and ends in the middle of one person's."""
    listed_count = len(labels) - len(unlisted)
    if len(unlisted) > 1 and unlisted[0] == listed_count and labels[listed_count - 1] == labels[listed_count]:
        raise UserError(
            f"{location} divides {listed_count} images, but the dataset has {len(labels)}. "
            "Use the dataset that the splits were made for."
        )
