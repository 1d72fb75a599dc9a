"""Splits that are published as files of indices or masks: finding them, and applying them to a `FaceSet`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.datasets.face_set import FaceSet
from kpca_face.datasets.inference.array_layouts import has_duplicates
from kpca_face.datasets.inference.partitions import remove_partition_keywords
from kpca_face.datasets.inference.paths import get_natural_sort_key
from kpca_face.datasets.inference.split_indices import IndexSplit, SplitTable, TableGroup, resolve_splits
from kpca_face.datasets.sources.image_lists import TEXT_SUFFIXES, read_image_list
from kpca_face.datasets.sources.split_tables import BINARY_SUFFIXES, infer_file_partition, read_split_tables
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.utils.shell import quote_argument

MAX_LISTED_FAMILIES = 8
UNLOADED_INDEX = -1


class SplitFamily(NamedTuple):
    """The splits of one experiment, such as those with two training images per person.

    `path` is the file or directory that holds them.
    """

    path: Path
    groups: list[TableGroup]


def find_split_families(path: Path) -> list[SplitFamily]:
    """Return the families of splits in the file `path`, or in the directory `path` and its subdirectories.

    The files of one directory are one family, in natural order, unless several of them hold a table of splits.
    """
    if not path.is_dir():
        groups = _group_tables(read_split_tables(path))
        return [SplitFamily(path, groups)] if groups else []
    families = _find_directory_families(path)
    for subdirectory in filter(Path.is_dir, _list_directory(path)):
        families.extend(_find_directory_families(subdirectory))
    return families


def select_split_family(families: Sequence[SplitFamily], source: Path) -> SplitFamily:
    """Return the only one of `families`, which were found in `source`, or raise a `UserError` with the choices."""
    if not families:
        raise UserError(
            f"{source} holds no splits. Give the splits.csv of an earlier run, or indices or masks with train or test "
            "in the name of their array, column or file, such as trainIdx or test.txt."
        )
    if len(families) > 1:
        choices = format_truncated_list((quote_argument(str(family.path)) for family in families), MAX_LISTED_FAMILIES)
        raise UserError(f"{source} holds {len(families)} families of splits. Set split.file to one of {choices}")
    return families[0]


def resolve_split_family(
    family: SplitFamily, faces: FaceSet, index_base: int | None = None, axis: str | None = None
) -> list[IndexSplit]:
    """Return the splits of `family`, as indices into `faces`.

    The files' indices refer to `faces.source_order`. Images that were not loaded are left out of each split.
    `index_base` and `axis` are the config's `split.index_base` and `split.axis`.

    Raises
    ------
    UserError
        If the splits are ambiguous, do not fit the dataset, or mix training sizes.
    """
    source_order = faces.dataset_index.get_source_order()
    _, labels = np.unique(source_order.person_names, return_inverse=True)
    splits_by_group = resolve_splits(family.groups, labels, index_base, axis)
    _reject_mixed_training_sizes(family, splits_by_group)
    index_by_path = {path: index for index, path in enumerate(faces.paths)}
    # With `pop`, an image that a list names twice is loaded for its first line only.
    loaded_indices = np.array([index_by_path.pop(path, UNLOADED_INDEX) for path in source_order.paths])
    splits = []
    for group_splits in splits_by_group:
        for split in group_splits:
            train = loaded_indices[split.train]
            held_out = loaded_indices[split.held_out]
            splits.append(IndexSplit(train[train != UNLOADED_INDEX], held_out[held_out != UNLOADED_INDEX]))
    return splits


def _list_directory(directory: Path) -> list[Path]:
    """Return the entries of `directory` that are not hidden, in natural order."""
    entries = [entry for entry in directory.iterdir() if not entry.name.startswith((".", "~$"))]
    return sorted(entries, key=lambda entry: get_natural_sort_key(entry.name))


def _find_directory_families(directory: Path) -> list[SplitFamily]:
    """Return a family for each file in `directory` that holds several splits, and one for all other split files."""
    tables = []
    for file in filter(_may_hold_splits, _list_directory(directory)):
        tables.extend(read_split_tables(file))
    groups = _group_tables(tables)
    groups_by_path = defaultdict(list)
    for group in groups:
        has_several_splits = any(len(table.rows) > 1 for table in group)
        is_one_file = len({table.path for table in group}) == 1
        groups_by_path[group[0].path if has_several_splits and is_one_file else directory].append(group)
    return [SplitFamily(path, path_groups) for path, path_groups in groups_by_path.items()]


def _may_hold_splits(path: Path) -> bool:
    """Return whether `path` is an array file, or a text file that is named after a partition or by a number."""
    suffix = path.suffix.lower()
    if not path.is_file() or suffix not in TEXT_SUFFIXES:
        return path.is_file() and suffix in BINARY_SUFFIXES
    has_split_name = infer_file_partition(path) or re.fullmatch(r"(split|fold)?[ _-]?\d+", path.stem, re.IGNORECASE)
    return bool(has_split_name) and not read_image_list(path)


def _group_tables(tables: list[SplitTable]) -> list[TableGroup]:
    """Return `tables` in groups that describe the same splits, as `train_2.txt` and `test_2.txt` do, in natural order.

    Raises
    ------
    UserError
        If a group has two tables for one partition.
    """
    tables_by_key: defaultdict[str, dict[str, SplitTable]] = defaultdict(dict)
    for table in tables:
        key_parts = [remove_partition_keywords(table.path.stem)]
        if table.name != table.path.stem:  # The array of a .npy file has the file's name.
            key_parts.extend(re.findall(r"\d+", table.name))
        other = tables_by_key["/".join(key_parts)].setdefault(table.partition, table)
        if other is not table:
            raise UserError(f"{other.location} and {table.location} list the same partition. Remove one.")
    keys = sorted(tables_by_key, key=get_natural_sort_key)
    return [list(tables_by_key[key].values()) for key in keys]


def _reject_mixed_training_sizes(family: SplitFamily, splits_by_group: list[list[IndexSplit]]) -> None:
    """Raise `UserError` if the groups of `family` differ in training size, unless they are the folds of one test."""
    sizes = [len(splits[0].train) for splits in splits_by_group]
    held_out = np.concatenate([splits[0].held_out for splits in splits_by_group])
    if min(sizes) == max(sizes) or not has_duplicates(held_out):
        return
    smallest = family.groups[sizes.index(min(sizes))][0]
    largest = family.groups[sizes.index(max(sizes))][0]
    raise UserError(
        f"{smallest.location} trains on {min(sizes)} images, but {largest.location} on {max(sizes)}. "
        "Set split.file to a file or directory that has only one of these sizes."
    )
