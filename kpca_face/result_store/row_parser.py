"""Parsing the row files into typed values, also after a spreadsheet has reordered or reformatted them."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from kpca_face.errors import UserError
from kpca_face.result_store.columns import (
    INTEGER_COLUMNS,
    REJECTION_LABELS,
    ROLES,
    TEXT_COLUMNS,
    TUNED_THRESHOLD,
    Row,
    Threshold,
    get_columns,
)
from kpca_face.result_store.manifest import Manifest
from kpca_face.result_store.split_set import SplitSet
from kpca_face.utils.csv_files import read_rows

RESTORE_FILE_HINT = "Restore the file, or run the experiment again."
BOOLEAN_BY_DIGIT = {"0": "false", "1": "true"}


def parse_rows(directory: Path, manifest: Manifest, file_name: str) -> Iterator[Row]:
    """Yield the rows of `file_name` in file order, or none if the experiment does not write that file.

    Raises
    ------
    UserError
        If the file is missing, or a cell is invalid.
    """
    path = directory / file_name
    columns = get_columns(file_name, manifest.axes, manifest.has_saved_weights)
    if not manifest.has_file(file_name):
        return
    if file_name == "projections.csv" and not path.exists():  # It is written only with a report.
        return
    if not path.is_file():
        raise UserError(f"{path} is missing. {RESTORE_FILE_HINT}")
    column_by_header = {column.strip().lower(): column for column in columns}  # An axis may name a method.
    parsers = [
        (column, header, cache(_select_cell_parser(manifest, column))) for header, column in column_by_header.items()
    ]
    for line_number, cells in read_rows(path, list(column_by_header)):
        try:
            row = {column: parse_cell(cells[header]) for column, header, parse_cell in parsers}
            _require_values(manifest, file_name, row)
        except ValueError as error:
            raise UserError(f"{path}, line {line_number}: {error}. {RESTORE_FILE_HINT}") from None
        if file_name == "runs.csv":
            row |= {
                header: _parse_number_or_text(cell) for header, cell in cells.items() if header not in column_by_header
            }
        yield row


def read_split_sets(directory: Path, manifest: Manifest) -> dict[float | None, SplitSet]:
    """Return the splits in splits.csv by swept `train` value, or under None if it is not swept."""
    person_by_image: dict[str, str] = {}
    split_sets: defaultdict[float | None, SplitSet] = defaultdict(lambda: SplitSet(person_by_image))
    for row in parse_rows(directory, manifest, "splits.csv"):
        if person_by_image.setdefault(row["image"], row["person"]) != row["person"]:
            raise UserError(f"{directory / 'splits.csv'} gives {row['image']} to two people. {RESTORE_FILE_HINT}")
        splits = split_sets[row.get("train")].splits
        if row["split"] not in splits:
            splits[row["split"]] = {role: [] for role in ROLES}
        splits[row["split"]][row["role"]].append(row["image"])
    return dict(split_sets)


def _select_cell_parser(manifest: Manifest, column: str) -> Callable[[str], Any]:
    """Return the function that parses a cell of `column`."""
    if column in manifest.axes:
        choices = manifest.choices_by_axis.get(column)
        return _create_choice_parser(choices) if choices else _parse_number
    if column == "threshold" and any(TUNED_THRESHOLD in method.own_thresholds for method in manifest.methods.values()):
        return _parse_threshold
    if column == "method":
        return _create_name_parser(manifest.methods)
    if column == "person" and manifest.people:
        return _create_name_parser(manifest.people)
    if column == "predicted" and manifest.people:
        return _create_name_parser([*manifest.people, *REJECTION_LABELS])
    if column == "role":
        return _create_name_parser(ROLES)
    if column == "group":
        return _create_name_parser(manifest.groups)
    if column == "match":
        return lambda cell: sys.intern(cell.strip()) or None
    if column in TEXT_COLUMNS:
        return lambda cell: sys.intern(cell.strip())
    return _parse_count if column in INTEGER_COLUMNS else _parse_number


def _require_values(manifest: Manifest, file_name: str, row: Row) -> None:
    """Raise `ValueError` if `row` has an empty cell that the writer would have filled."""
    if None not in row.values():
        return
    empty_columns = {column for column, value in row.items() if value is None}
    empty_columns -= {"tar@1%", "tar@0.1%"}  # These may be finer than one impostor trial.
    if "method" in row:
        method = manifest.methods[row["method"]]
        empty_columns -= set(manifest.axes) - set(method.axes)
        if method.is_plugin:
            empty_columns.discard("match")
        if not method.has_scores:
            empty_columns.discard("rank")
    # A plug-in method has no components, and a degenerate kernel has no counts at all.
    if file_name == "runs.csv" and empty_columns in ({"components"}, {"components", "correct", "total"}):
        return
    if empty_columns:
        raise ValueError(f"{min(empty_columns)} is empty")


def _parse_number(cell: str) -> float | None:
    """Return the finite number in `cell`, which may have a decimal comma, or None if it is empty."""
    if not cell.strip():
        return None
    with suppress(ValueError):
        value = float(cell.replace(",", "."))
        if math.isfinite(value):
            return value
    raise ValueError(f"{cell!r} is not a plain number")


def _parse_threshold(cell: str) -> Threshold | None:
    """Return `TUNED_THRESHOLD` or the number in `cell`, or None if it is empty."""
    if cell.strip().lower() == TUNED_THRESHOLD:
        return TUNED_THRESHOLD
    return _parse_number(cell)


def _parse_count(cell: str) -> int | None:
    """Return the non-negative integer in `cell`, or None if it is empty."""
    value = _parse_number(cell)
    if value is None:
        return None
    if value < 0 or not value.is_integer():
        raise ValueError(f"{cell!r} is not a count")
    return int(value)


def _parse_number_or_text(cell: str) -> float | str | None:
    """Return the number in `cell` if there is one, else its text, or None if it is empty."""
    try:
        return _parse_number(cell)
    except ValueError:
        return cell


def _create_choice_parser(choices: Iterable[str]) -> Callable[[str], str | None]:
    """Return a parser for one of the `choices` of a categorical axis, which gives None for an empty cell."""
    parse_name = _create_name_parser(choices)

    def parse_choice(cell: str) -> str | None:
        if not cell.strip():
            return None
        return parse_name(BOOLEAN_BY_DIGIT.get(cell, cell))

    return parse_choice


def _create_name_parser(names: Iterable[str]) -> Callable[[str], str]:
    """Return a parser for one of `names`, which also accepts a spreadsheet's 7 for 007 and TRUE for true."""
    exact_names = set(names)
    names_by_key = defaultdict(list)
    for name in exact_names:
        names_by_key[_parse_number_or_text(name.strip().lower())].append(name)

    def parse_name(cell: str) -> str:
        if cell in exact_names:
            return cell
        matches = names_by_key[_parse_number_or_text(cell.strip().lower())]
        if len(matches) != 1:
            raise ValueError(f"{cell!r} is not a name in this experiment")
        return matches[0]

    return parse_name
