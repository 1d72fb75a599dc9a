"""Fitting a table to the width of a page, by wrapping text and by splitting its columns into stacked parts.

All widths are in em.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kpca_face.report.table import Table
from kpca_face.report.text_width import measure_text, split_words

COLUMN_GAP = 0.9
SHORT_TEXT_WIDTH = 5.2  # Five Chinese characters. Such text is wrapped only if the labels leave no room for a value.
MIN_WRAPPED_WIDTH = 4.5
MAX_RESERVED_WIDTH = 8.0  # Longer text gets more only if the page has room.
MAX_NUMBER_WIDTH = 12.0  # A numeric cell up to this width, such as "93.5 ± 1.2 (40)", stays on one line.
PREFERRED_LINE_COUNT = 3
WIDTH_TOLERANCE = 0.001
NUMERIC_CELL = re.compile(r"[\W\d]+(?: \w{1,2} [\W\d]+)?")  # also an interval, such as "−1.5 to +2.5"

type TextMeasure = Callable[[str], float]


class TablePart(NamedTuple):
    """The label columns and some value columns of a table, with the width of each column's text."""

    table: Table
    column_widths: list[float]

    def measure_span(self, indices: range) -> float:
        """Return the width of the adjacent columns at `indices`, with the gaps between them."""
        return sum(self.column_widths[index] for index in indices) + COLUMN_GAP * (len(indices) - 1)


class _ColumnWidths(NamedTuple):
    """The widths of a column: the least that is legible, that with no wrapped cell, and that with no wrapped text."""

    minimum: float
    unwrapped_body: float
    unwrapped: float


def lay_out_table(table: Table, line_width: float, measure: TextMeasure = measure_text) -> list[TablePart]:
    """Return the fewest parts of `table` that fit `line_width` legibly. `measure` gives a text's width in its font."""
    columns = _measure_columns(table, measure)
    label_count = table.label_column_count
    required_widths = [column.minimum + COLUMN_GAP for column in columns]
    value_capacity = line_width + COLUMN_GAP - sum(required_widths[:label_count])
    # However wide the labels are, a part has room for a column, and for a pair such as a time and its rate.
    value_capacity = max(value_capacity, _measure_widest_pair(table, required_widths))
    parts = []
    for value_indices in table.partition_columns(required_widths, value_capacity):
        part_columns = [columns[index] for index in (*range(label_count), *value_indices)]
        text_width = line_width - COLUMN_GAP * (len(part_columns) - 1)
        parts.append(TablePart(table.select_columns(value_indices), _allocate_widths(part_columns, text_width)))
    return parts


def _measure_widest_pair(table: Table, widths: Sequence[float]) -> float:
    """Return the greatest sum of `widths` over the first two columns of a group, or over an ungrouped column."""
    return max(sum(widths[index] for index in group.indices[:2]) for group in table.list_column_groups())


def _measure_columns(table: Table, measure: TextMeasure) -> list[_ColumnWidths]:
    """Return the widths of each column, of which those in a group also make room for the group's heading."""
    columns = []
    for index, (heading, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        is_value_column = index >= table.label_column_count
        minimum = _measure_wrapped_text(heading, measure)
        body_width = 0.0
        for cell in cells:
            cell_width = measure(cell)
            body_width = max(body_width, cell_width)
            if cell_width <= minimum:
                continue
            if is_value_column and NUMERIC_CELL.fullmatch(cell):
                minimum = max(minimum, min(cell_width, MAX_NUMBER_WIDTH))
            else:
                minimum = max(minimum, _measure_wrapped_text(cell, measure))
        unwrapped_body = max(minimum, body_width)
        columns.append(_ColumnWidths(minimum, unwrapped_body, max(unwrapped_body, measure(heading))))
    for heading, indices in table.list_column_groups():
        gap_width = COLUMN_GAP * (len(indices) - 1)
        minimum_share = (_measure_wrapped_text(heading, measure) - gap_width) / len(indices)
        for index in indices:
            columns[index] = _ColumnWidths(*(max(width, minimum_share) for width in columns[index]))
    return columns


def _measure_wrapped_text(text: str, measure: TextMeasure) -> float:
    """Return the least width at which `text` is legible."""
    text_width = measure(text)
    if text_width <= SHORT_TEXT_WIDTH:
        return text_width
    word_width = max(map(measure, split_words(text)))
    return min(MAX_RESERVED_WIDTH, max(MIN_WRAPPED_WIDTH, word_width, text_width / PREFERRED_LINE_COUNT))


def _allocate_widths(columns: Sequence[_ColumnWidths], total_width: float) -> list[float]:
    """Share `total_width` among `columns`: first each minimum, then what unwraps the cells, then the headings."""
    widths = [0.0] * len(columns)
    for target_widths in zip(*columns, strict=True):
        if sum(target_widths) > total_width:
            return _widen_narrowest_columns(widths, target_widths, total_width)
        widths = list(target_widths)
    return widths


def _widen_narrowest_columns(widths: list[float], target_widths: Sequence[float], total_width: float) -> list[float]:
    """Raise `widths` to the highest common level, found by bisection, at which they fit. None exceeds its target."""
    low = 0.0
    high = total_width
    fitting_widths = widths
    while high - low > WIDTH_TOLERANCE:
        level = (low + high) / 2
        candidates = [min(max(width, level), target) for width, target in zip(widths, target_widths, strict=True)]
        if sum(candidates) <= total_width:
            low = level
            fitting_widths = candidates
        else:
            high = level
    return fitting_widths
