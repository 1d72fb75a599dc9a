"""A table of text cells, and its plain-text form. The modules `table_*` write it in the other formats."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from tabulate import tabulate

from kpca_face.report.language import join_phrases
from kpca_face.result_store.columns import Row
from kpca_face.utils.text import escape_control_characters

MAX_VALUE_COLUMNS = 6  # that fit the width of the HTML page
CAPACITY_REDUCTION = 0.95  # per step of the search for parts of similar width
CSV_DECIMALS = 4
LEADING_NUMBER = re.compile(r"\d+\.\d+")


class BestCell(str):
    """The text of a cell that holds the best value, and is set in bold."""


class AuthorNote(str):
    """A note for the author only. In LaTeX and Word it becomes a comment instead of a note below the table."""


class ColumnGroup(NamedTuple):
    """The indices of adjacent value columns, and the heading that spans them."""

    heading: str
    indices: range


@dataclass(frozen=True)
class Table:
    """A table of unescaped text.

    The first `label_column_count` columns identify a row and are left-aligned. The others hold right-aligned values.
    `column_groups` is empty, or has a heading for each value column. Adjacent equal headings span their columns.
    A format without spanning headings shows `flat_header`, which `compact_header` overrides.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    label_column_count: int = 1
    column_groups: Sequence[str] = ()
    compact_header: Sequence[str] = ()

    @property
    def flat_header(self) -> list[str]:
        """The header as one row, in which each value column's name starts with the heading of its group."""
        if self.compact_header:
            return list(self.compact_header)
        header = list(self.header)
        for index, group in enumerate(self.column_groups, start=self.label_column_count):
            if group and header[index]:
                header[index] = join_phrases([group, header[index]])
            elif group:
                header[index] = group
        return header

    @property
    def alignments(self) -> list[str]:
        """The alignment of each column: "left" or "right"."""
        return ["left" if index < self.label_column_count else "right" for index in range(len(self.header))]

    @property
    def reader_notes(self) -> list[str]:
        """The notes that a publication prints."""
        return [note for note in self.notes if not isinstance(note, AuthorNote)]

    @property
    def author_notes(self) -> list[str]:
        """The notes that a publication omits."""
        return [note for note in self.notes if isinstance(note, AuthorNote)]

    def to_text(self, mark_best: bool = False) -> str:
        """Return the table for a terminal. With `mark_best`, each `BestCell` is prefixed with an asterisk."""
        format_cell = _format_marked_text_cell if mark_best else escape_control_characters
        lines = [escape_control_characters(self.caption), "", self.format_grid(format_cell, "simple")]
        if self.notes:
            lines += ["", *map(escape_control_characters, self.notes)]
        return "\n".join(lines)

    def format_grid(self, format_cell: Callable[[str], str], table_format: str) -> str:
        """Return the header and rows in one of the formats of `tabulate`."""
        header = list(map(format_cell, self.flat_header))
        rows = [list(map(format_cell, row)) for row in self.rows]
        return tabulate(rows, header, table_format, disable_numparse=True, colalign=self.alignments)

    def list_column_groups(self) -> list[ColumnGroup]:
        """Return the groups of value columns. A column without a heading forms a group of its own."""
        value_indices = range(self.label_column_count, len(self.header))
        if not self.column_groups:
            return [ColumnGroup("", range(index, index + 1)) for index in value_indices]
        groups = []
        for heading, members in groupby(value_indices, lambda index: self.column_groups[index - value_indices.start]):
            indices = list(members)
            if heading:
                groups.append(ColumnGroup(heading, range(indices[0], indices[-1] + 1)))
            else:
                groups += [ColumnGroup("", range(index, index + 1)) for index in indices]
        return groups

    def select_columns(self, value_indices: Sequence[int]) -> Table:
        """Return a table of the label columns and the columns at `value_indices`."""
        indices = [*range(self.label_column_count), *value_indices]
        header, *rows = ([row[index] for index in indices] for row in (self.header, *self.rows))
        groups = []
        if self.column_groups:
            groups = [self.column_groups[index - self.label_column_count] for index in value_indices]
        return replace(self, header=header, rows=rows, column_groups=groups, compact_header=())

    def partition_columns(self, widths: Sequence[float], capacity: float) -> list[list[int]]:
        """Return the indices of the value columns in the fewest parts whose `widths` sum to at most `capacity`.

        The parts have similar widths, and a group is divided only if it exceeds `capacity` by itself.
        """
        blocks: list[Sequence[int]] = []
        for _, indices in self.list_column_groups():
            if sum(widths[index] for index in indices) <= capacity:
                blocks.append(indices)
            else:
                blocks += [[index] for index in indices]
        parts = _pack_blocks(blocks, widths, capacity)
        while True:
            capacity *= CAPACITY_REDUCTION
            narrower_parts = _pack_blocks(blocks, widths, capacity)
            if len(narrower_parts) > len(parts) or len(parts) == len(blocks):
                return parts
            parts = narrower_parts

    def split_columns(self) -> list[Table]:
        """Return tables of at most `MAX_VALUE_COLUMNS` value columns, each with the label columns."""
        return list(map(self.select_columns, self.partition_columns([1] * len(self.header), MAX_VALUE_COLUMNS)))


@dataclass(frozen=True)
class ReportTable:
    """A table with the numeric records that it displays.

    `name` is the stem of its file names. `records` is empty if another CSV file already contains the numbers.
    """

    name: str
    table: Table
    records: list[Row]


def round_values(record: Row) -> Row:
    """Return `record` with each float rounded to `CSV_DECIMALS`."""
    return {
        column: round(value, CSV_DECIMALS) if isinstance(value, float) else value for column, value in record.items()
    }


def mark_best(
    cells: Sequence[str], conditions: Sequence[Hashable] | None = None, *, lower_is_better: bool = False
) -> list[str]:
    """Return `cells`, with those that display the best number converted to `BestCell`.

    The displayed numbers are compared, so cells with equal text are marked alike.

    Parameters
    ----------
    cells : sequence of str
        A cell that does not start with a decimal number is ignored.
    conditions : sequence, optional
        Each cell's test condition. A cell competes only within its condition, and is not marked if it is alone there.
    lower_is_better : bool
        True for times and error rates.
    """
    values_by_condition: defaultdict[Hashable, dict[int, float]] = defaultdict(dict)
    for index, cell in enumerate(cells):
        if match := LEADING_NUMBER.match(cell):
            condition = conditions[index] if conditions else None
            values_by_condition[condition][index] = float(match[0])
    select_best = min if lower_is_better else max
    marked_cells = list(cells)
    for values in values_by_condition.values():
        best_value = select_best(values.values())
        for index, value in values.items():
            if len(values) > 1 and value == best_value:
                marked_cells[index] = BestCell(cells[index])
    return marked_cells


def _format_marked_text_cell(cell: str) -> str:
    """Escape `cell` for a terminal, with a leading asterisk if it is a `BestCell`."""
    text = escape_control_characters(cell)
    return f"* {text}" if isinstance(cell, BestCell) else text


def _pack_blocks(blocks: Sequence[Sequence[int]], widths: Sequence[float], capacity: float) -> list[list[int]]:
    """Concatenate `blocks` of column indices, and start a new part where their `widths` would exceed `capacity`."""
    parts: list[list[int]] = []
    for block in blocks:
        if parts and sum(widths[index] for index in (*parts[-1], *block)) <= capacity:
            parts[-1] += block
        else:
            parts.append(list(block))
    return parts
