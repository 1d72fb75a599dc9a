"""Text tables with one image per row: separating the pixels from the header, labels and row numbers."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np

from kpca_face.datasets.inference.tabular import is_row_number, is_sorted_label
from kpca_face.datasets.sources.numeric_tables import NumericTable
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array
from kpca_face.utils.csv_files import CsvTable, parse_numeric_cells

MAX_METADATA_COLUMNS = 3  # At each end of a row.
NEIGHBOR_COUNT = 2  # The inner columns with which a possible metadata column is compared.
MIN_COLUMN_COUNT = 6
MIN_DISCONTINUITY_RATIO = 3  # A label differs from the adjacent pixel this many times more than adjacent pixels do.


def read_pixel_table(path: Path) -> dict[str, Array]:
    """Return the table at `path` as named arrays: each metadata column, then "pixels" with shape (images, pixels).

    A metadata column is named by its heading, or else "column1", "column2" and so on. The accepted layouts are
    specified in docs/data.md, under "A CSV of pixels".
    """
    rows = CsvTable(path)
    first_rows = list(islice(rows, 2))
    has_header = len(first_rows) > 1 and _is_header(first_rows[0].cells)
    table = NumericTable(rows, has_header=has_header, outer_count=MAX_METADATA_COLUMNS + NEIGHBOR_COUNT)
    header = table.header
    column_count = table.column_count
    if column_count < MIN_COLUMN_COUNT:
        raise UserError(f"{path} is neither a table of pixels nor a list of images with their people")
    start = 0
    stop = column_count
    for _ in range(MAX_METADATA_COLUMNS):
        if _is_metadata_column(table, start, inward_step=1):
            start += 1
        if _is_metadata_column(table, stop - 1, inward_step=-1):
            stop -= 1

    arrays = {}
    for index in (*range(start), *range(stop, column_count)):
        heading = header[index] if header else ""
        arrays[heading or f"column{index + 1}"] = _parse_column(table.outer_columns[index])
    pixels = table.parse_columns(range(start, stop))
    is_finite = np.isfinite(pixels).all(axis=1)
    if not is_finite.all():
        line = table.line_numbers[is_finite.argmin()]
        raise UserError(f"{path}, line {line}: a pixel is NaN or infinite")
    arrays["pixels"] = _sort_columns_by_heading(pixels, header[start:stop])
    return arrays


def _sort_columns_by_heading(pixels: Array, headings: list[str]) -> Array:
    """Order the columns by the number in each heading, if there is one.

    Spreadsheets and pandas sort headings as text, which puts p10 before p2 and would scramble the pixels.
    """
    numbers = [re.findall(r"\d+", heading) for heading in headings]
    if {len(matches) for matches in numbers} != {1}:
        return pixels
    order = np.argsort([int(number) for [number] in numbers], kind="stable")
    return pixels[:, order]


def _is_header(cells: list[str]) -> bool:
    """Return whether the inner `cells` are all text, or are consecutive column numbers as pandas writes them."""
    inner_cells = cells[2:-2]
    if all(map(str.isdecimal, inner_cells)):
        steps = np.diff(list(map(int, inner_cells)))
        return bool((steps == 1).all())
    return not any(cell.lstrip("-+.")[:1].isdigit() for cell in inner_cells)


def _parse_column(column: list[str]) -> Array:
    """Return the cells of `column` as numbers, or as strings if any is not a number."""
    try:
        return np.array(parse_numeric_cells(column, ""))
    except UserError:
        return np.array(column)


def _is_metadata_column(table: NumericTable, index: int, inward_step: int) -> bool:
    """Return whether the outer column `index` holds labels or row numbers, judged by its two inner neighbors.

    `inward_step` is 1 at the left end of the table and -1 at the right. If its headings repeat a pattern, such
    as pixel1 and pixel2, the heading alone decides.
    """
    if table.header:
        patterns = [re.sub(r"\d+", "0", heading) for heading in table.header]
        [(pixel_pattern, count)] = Counter(patterns).most_common(1)
        if count < len(patterns):
            return patterns[index] != pixel_pattern
    indices = [index + offset * inward_step for offset in range(1 + NEIGHBOR_COUNT)]
    columns = [_parse_column(table.outer_columns[column_index]) for column_index in indices]
    text_columns = [column for column in columns if column.dtype.kind == "U"]
    if text_columns:
        return any(map(_is_mostly_text, text_columns))
    outer, middle, inner = columns
    if is_row_number(outer):
        return True
    if is_sorted_label(outer) and not is_sorted_label(inner):
        return True
    is_integer_beside_fractions = not (outer % 1).any() and outer.max() > 1 and (inner % 1).any()
    if is_integer_beside_fractions:
        return True
    return bool(np.abs(outer - middle).mean() > MIN_DISCONTINUITY_RATIO * np.abs(middle - inner).mean())


def _is_mostly_text(column: Array) -> bool:
    """Return whether most cells are text. Otherwise `column` holds pixels with a few invalid values."""
    text_cells = [cell for cell in column if re.search(r"[^\d.,]", cell)]
    return 2 * len(text_cells) > len(column)
