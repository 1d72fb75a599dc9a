"""Readers for the index lists and masks in which splits are published, as arrays or as text."""

import re
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from kpca_face.config.values import parse_integer
from kpca_face.datasets.inference.array_layouts import NamedArrays
from kpca_face.datasets.inference.keywords import matches_pattern
from kpca_face.datasets.inference.partitions import has_index_name, infer_partition, is_sample_selector
from kpca_face.datasets.inference.split_indices import SplitTable
from kpca_face.datasets.sources.array_files import ARRAY_READERS, load_arrays
from kpca_face.datasets.sources.image_lists import TEXT_SUFFIXES
from kpca_face.errors import UserError
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array
from kpca_face.utils.csv_files import read_cells

BINARY_SUFFIXES = ARRAY_READERS.keys() - TEXT_SUFFIXES
TRAINING_DIRECTORY_PATTERN = re.compile(r"\d+[ _-]?train", re.IGNORECASE)  # Deng Cai's 2Train, 3Train and so on.
NUMBER_START_PATTERN = re.compile(r"[-+]?\d")
ROW_LABEL_PATTERN = r"(?:split|fold|run|trial)[ _-]?\d+:?"
FIELD_SEPARATOR_PATTERN = re.compile(r"[\s;|]+")
MASK_VALUE_BY_WORD = {"true": "1", "false": "0"}

type _TextRow = list[int | None]  # None is an empty cell.


def read_split_tables(path: Path) -> list[SplitTable]:
    """Return the index lists and masks in the file `path` that are named after a partition.

    The name is that of the array or the column, or else that of the file, or of a directory such as `2Train`.

    Raises
    ------
    UserError
        If the file is damaged, or a text table has a cell that is not an integer.
    """
    if path.suffix.lower() in BINARY_SUFFIXES:
        return _select_array_tables(load_arrays(path), path)
    return _read_text_tables(path)


def infer_file_partition(path: Path) -> str:
    """Return the partition that the name of the file `path` or of its directory refers to, or "" for none."""
    if partition := infer_partition(path.stem):
        return partition
    return "train" if TRAINING_DIRECTORY_PATTERN.fullmatch(path.parent.name) else ""


def _select_array_tables(arrays: NamedArrays, path: Path) -> list[SplitTable]:
    """Return the tables among the `arrays` of the file `path`. Names such as `trainIdx` outrank names like `train`."""
    default_partition = infer_file_partition(path) if len(arrays) == 1 else ""
    tables = []
    for key, value in arrays.items():
        partition = infer_partition(key) or default_partition
        if partition and is_sample_selector(key, value):
            tables.append(_convert_array(value, path, key, partition))
    indexed_partitions = {table.partition for table in tables if has_index_name(table.name)}
    return [table for table in tables if has_index_name(table.name) or table.partition not in indexed_partitions]


def _convert_array(value: Any, path: Path, key: str, partition: str) -> SplitTable:
    """Return the vector, matrix or MATLAB cell array `value` as a table."""
    if isinstance(value, list):
        cells = [cell.ravel().astype(np.int64) for cell in value]
        return SplitTable(path, key, partition, cells, cells)
    matrix: Array = np.atleast_2d(value.squeeze()).astype(np.int64)
    rows = list(matrix)
    return SplitTable(path, key, partition, rows, rows if len(rows) == 1 else list(matrix.T))


def _read_text_tables(path: Path) -> list[SplitTable]:
    """Return the tables of a text file: one per partition that labels its columns or rows, or else one in all."""
    header, row_labels, rows = _parse_text(path)
    columns = [_drop_empty_cells(list(column)) for column in zip_longest(*rows)]
    row_vectors = list(map(_drop_empty_cells, rows))
    column_labels = header if len(header) >= len(columns) else []  # A shorter row is a title.
    tables = _group_by_partition(path, column_labels, columns) or _group_by_partition(path, row_labels, row_vectors)
    if tables:
        return tables
    partition = infer_file_partition(path)
    columns = [column for column in columns if len(column)]
    if not partition or not columns:
        return []
    if len(columns) == 1:
        row_vectors = columns
    elif len(rows) == 1:
        columns = row_vectors
    return [SplitTable(path, "", partition, row_vectors, columns)]


def _group_by_partition(path: Path, labels: list[str], vectors: list[Array]) -> list[SplitTable]:
    """Return a table for each partition that `labels` name, with those of `vectors` that have such a label."""
    vectors_by_partition: dict[str, list[Array]] = {}
    for label, vector in zip(labels, vectors, strict=False):
        if partition := infer_partition(label):
            vectors_by_partition.setdefault(partition, []).append(vector)
    return [SplitTable(path, name, name, lists, lists) for name, lists in vectors_by_partition.items()]


def _parse_text(path: Path) -> tuple[list[str], list[str], list[_TextRow]]:
    """Return the column labels, the row labels and the rows of numbers in `path`. Titles and comments are skipped."""
    lines = [(number, _split_fields(cells)) for number, cells in read_cells(path) if not cells[0].startswith("# ")]
    header: list[str] = []
    while lines and _is_header(lines[0][1]):
        _, header = lines.pop(0)
    has_row_numbers = bool(header) and not header[0]
    column_partitions = list(map(infer_partition, header))
    row_labels = []
    rows = []
    for line_number, fields in lines:
        has_label = has_row_numbers or infer_partition(fields[0]) or matches_pattern(ROW_LABEL_PATTERN, fields[0])
        row_labels.append(fields[0] if has_label else "")
        if any(column_partitions) and len(header) >= len(fields):
            fields = [field if partition else "" for field, partition in zip(fields, column_partitions, strict=False)]
        elif has_label:
            fields = ["", *fields[1:]]
        rows.append(_parse_row(fields, f"{path}, line {line_number}"))
    _reject_missing_cells(rows, [line_number for line_number, _ in lines], path)
    return header, row_labels, rows


def _reject_missing_cells(rows: list[_TextRow], line_numbers: list[int], path: Path) -> None:
    """Raise `UserError` for an empty cell with numbers to its right and below it, which ends no shorter list."""
    filled_columns: set[int] = set()
    for row, line_number in zip(reversed(rows), reversed(line_numbers), strict=True):
        row_columns = {column for column, index in enumerate(row) if index is not None}
        missing_columns = filled_columns - row_columns
        if missing_columns and min(missing_columns) < max(row_columns):
            raise UserError(f"{path}, line {line_number}: column {min(missing_columns) + 1} is empty. Fill it in.")
        filled_columns |= row_columns


def _split_fields(cells: list[str]) -> list[str]:
    """Return the fields of a row, which may be separated by spaces or enclosed in brackets. True becomes 1."""
    fields = [cell.strip().strip("[]").strip() for cell in cells]
    while len(fields) > 1 and not fields[-1]:
        fields.pop()
    if len(fields) == 1:
        fields = FIELD_SEPARATOR_PATTERN.split(fields[0])
    return [MASK_VALUE_BY_WORD.get(field.lower(), field) for field in fields]


def _is_header(fields: list[str]) -> bool:
    """Return whether `fields` are a title or a header, as opposed to numbers with an optional label."""
    if fields == ["", *map(str, range(len(fields) - 1))]:  # The default of pandas.
        return True
    is_text = [not NUMBER_START_PATTERN.match(field) for field in fields if field]
    if len(is_text) < 2:
        return all(is_text)
    return is_text[0] and any(is_text[1:])


def _parse_row(fields: list[str], location: str) -> _TextRow:
    """Return `fields` as integers, or raise a `UserError` that starts with `location`."""
    try:
        row = [parse_integer(field) if field else None for field in fields]
    except ValueError as error:
        raise UserError(f"{location}: expected image indices, but {error}") from None
    magnitudes = [abs(index) for index in row if index is not None]
    if not magnitudes:
        raise UserError(f"{location}: expected image indices. Remove any note or total below the header.")
    limits.enforce_limit(f"{location}: image index", max(magnitudes), limits.MAX_IMAGES, "Correct it.")
    return row


def _drop_empty_cells(row: _TextRow) -> Array:
    """Return the numbers in `row`."""
    return np.array([index for index in row if index is not None], np.int64)
