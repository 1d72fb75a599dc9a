"""Labels that the user supplies through `dataset.per_person` or a `dataset.labels` file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kpca_face.config import Dataset
from kpca_face.datasets.inference.keywords import matches_pattern
from kpca_face.datasets.inference.paths import get_natural_sort_key
from kpca_face.datasets.inference.spelling import convert_labels_to_strings
from kpca_face.datasets.sources.array_files import load_arrays
from kpca_face.datasets.sources.image_lists import LABEL_COLUMN_NAME, read_image_list
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.utils.csv_files import read_table

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".h5")
COMMON_COLUMN_NAME = rf"(?:{LABEL_COLUMN_NAME}|name|people|id|gnd|index)(?:e?s)?(?:[ _-]?(?:id|name|label))?"
MAX_LISTED_DIVISORS = 12


def resolve_configured_labels(image_count: int, dataset: Dataset, paths: Sequence[str] = ()) -> list[str]:
    """Return one label per image, from `dataset.labels` or else from `dataset.per_person`.

    With `per_person`, each run of that many images is one person: person1, person2 and so on. If neither key is set,
    each image is its own person.

    Parameters
    ----------
    image_count : int
    dataset : Dataset
    paths : sequence of str, optional
        The images' paths. If they are given, `dataset.labels` may also be an image list.

    Raises
    ------
    UserError
        If the setting does not give exactly one label per image.
    """
    if dataset.labels:
        return _read_label_file(dataset.labels, image_count, paths)
    per_person = dataset.per_person or 1
    if image_count % per_person:
        divisors = [str(number) for number in range(2, image_count // 2 + 1) if image_count % number == 0]
        if divisors:
            hint = f"Use one of {format_truncated_list(divisors, MAX_LISTED_DIVISORS)}."
        else:
            hint = "Set dataset.labels instead."
        raise UserError(f"dataset.per_person is {per_person}, which does not divide the {image_count} images. {hint}")
    return [f"person{index // per_person + 1}" for index in range(image_count)]


def _read_label_file(path: Path, image_count: int, image_paths: Sequence[str]) -> list[str]:
    """Return the labels in `path`, which is an array file, an image list, or a column or row of text."""
    if not path.is_file():
        raise UserError(f"dataset.labels: there is no file {path}")
    if path.suffix.lower() in ARRAY_SUFFIXES:
        arrays = [array for array in load_arrays(path).values() if np.size(array) == image_count]
        candidates = [convert_labels_to_strings(array, str(path)) for array in arrays]
    else:
        labeled_paths = read_image_list(path) if image_paths else []
        if labeled_paths:
            return _match_listed_labels(path, labeled_paths, image_paths)
        candidates = _read_label_columns(path, image_count)
    if len(candidates) != 1 or not all(candidates[0]):
        raise UserError(
            f"{path} must hold one label for each of the {image_count} images, in exactly one column or row."
        )
    return candidates[0]


def _match_listed_labels(path: Path, labeled_paths: list[tuple[str, str]], image_paths: Sequence[str]) -> list[str]:
    """Return the label of each image, from the rows with its exact path, or else the rows that end with it.

    `labeled_paths` holds the rows of the file `path`. An unlisted image, or one with two labels, raises `UserError`.
    """
    labels_by_path = defaultdict(set)
    labels_by_suffix = defaultdict(set)
    for listed_path, label in labeled_paths:
        labels_by_path[listed_path].add(label)
        parts = listed_path.split("/")
        for start in range(len(parts)):
            labels_by_suffix["/".join(parts[start:])].add(label)
    missing_paths = [image_path for image_path in image_paths if image_path not in labels_by_suffix]
    if missing_paths:
        raise UserError(
            f"{path} does not list {format_truncated_list(missing_paths)}. Add them, or give the list as --data."
        )
    labels = []
    for image_path in image_paths:
        label, *other_labels = sorted(labels_by_path.get(image_path) or labels_by_suffix[image_path])
        if other_labels:
            raise UserError(f"{path} labels {image_path} both '{label}' and '{other_labels[0]}'. Keep one line.")
        labels.append(label)
    return labels


def _read_label_columns(path: Path, image_count: int) -> list[list[str]]:
    """Return the columns of the text file `path` that could be its labels, without the header."""
    header, columns = _read_columns(path, image_count)
    unique_columns = [column for column in columns if len(set(column)) == image_count]
    label_columns = [
        column for name, column in zip(header, columns, strict=False) if matches_pattern(LABEL_COLUMN_NAME, name)
    ]
    if not label_columns:
        row_numbers = list(map(str, range(image_count + 1)))
        if columns in ([row_numbers[:-1]], [row_numbers[1:]]):
            raise UserError(f"{path} holds only row numbers. Add the labels, or give this column the header 'label'.")
        label_columns = [column for column in columns if column not in unique_columns] or columns
    for column in unique_columns:
        if column not in label_columns and column != sorted(column, key=get_natural_sort_key):
            raise UserError(
                f"{path}: the column {format_truncated_list(column)} is not in ascending order, so the rows may not "
                "follow the images. Sort the rows, or list each image's path."
            )
    if not header:
        for column in label_columns:
            _reject_possible_header(column, path)
    return label_columns


def _read_columns(path: Path, image_count: int) -> tuple[list[str], list[list[str]]]:
    """Return the header of `path`, which may be empty, and its columns of `image_count` cells.

    The header is detected from the content alone. Choosing it to match `image_count` would shift every label.
    """
    rows = [cells for _, cells in read_table(path, split_on_whitespace=False)]
    if len(rows) == 1:  # A single row is read as a column.
        cells = rows[0][0].split() if len(rows[0]) == 1 else rows[0]
        rows = [[cell] for cell in cells]
    has_header = any(_has_header_cell(column) for column in zip(*rows, strict=True))
    header = rows.pop(0) if has_header else []
    if len(rows) != image_count:
        header_note = "after its header" if has_header else "and no recognized header, such as 'label'"
        raise UserError(
            f"{path} holds {len(rows)} labels for {image_count} images, {header_note}. Give one label per image."
        )
    return header, [list(column) for column in zip(*rows, strict=True)]


def _has_header_cell(column: Sequence[str]) -> bool:
    """Return whether the first cell is unique and, as documented, a common column name or text above numbers."""
    first_cell, *other_cells = column
    if first_cell in other_cells or _is_number(first_cell):
        return False
    return matches_pattern(COMMON_COLUMN_NAME, first_cell) or all(map(_is_number, other_cells))


def _reject_possible_header(column: list[str], path: Path) -> None:
    """Raise `UserError`, as documented, if the first cell is text and is the only label that occurs once."""
    singletons = [label for label, count in Counter(column).items() if count == 1]
    if singletons == column[:1] and not _is_number(column[0]):
        raise UserError(
            f"{path}: '{column[0]}' could be a header, since it is the only label that occurs once. That would "
            f"leave {len(column) - 1} labels for {len(column)} images. If it is a person, add the header 'label'."
        )


def _is_number(cell: str) -> bool:
    """Return whether `cell` is a decimal number, with a decimal point or comma."""
    return re.fullmatch(r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?", cell) is not None
