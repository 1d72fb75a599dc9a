"""Writing CSV files that are safe to open in a spreadsheet, and reading files that a spreadsheet has saved."""

import codecs
import csv
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from kpca_face.errors import UserError
from kpca_face.utils.files import PARTIAL_SUFFIX, open_atomic
from kpca_face.utils.text import decode_spreadsheet_cell, escape_spreadsheet_cell

QUOTED_CHARACTERS = frozenset(',;"\r\n\t')  # Some spreadsheets also split at semicolons and tabs.
DELIMITER_DECLARATION = re.compile(r"sep=([,;|\t])\s*")  # Excel's optional first line.
MAX_BUFFERED_BYTES = 2**22  # The text of a larger CSV file is buffered on disk.


class CsvRow(NamedTuple):
    """The cells of one row, with the one-based number of the line on which the row ends."""

    line_number: int
    cells: list[str]


def format_csv_cell(value: Any) -> str:
    """Return `value` as a CSV cell: a string escaped and quoted, a number to 12 significant digits, None as empty.

    Writers of large files call it once per distinct value, which `csv.writer` does not allow.
    """
    if value is None:
        return ""
    if not isinstance(value, str):
        return f"{value:.12g}"
    text = escape_spreadsheet_cell(value)
    if QUOTED_CHARACTERS.isdisjoint(text) and not text.startswith(" "):
        return text
    return '"' + text.replace('"', '""') + '"'


def format_csv_line(values: Iterable[Any]) -> str:
    """Return `values` as one comma-separated line that ends with a newline."""
    return ",".join(map(format_csv_cell, values)) + "\n"


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Atomically write a CSV file with `header` and the values in `rows`."""
    write_lines(path, header, map(format_csv_line, rows))


def write_lines(path: Path, header: Sequence[str], lines: Iterable[str]) -> None:
    """Atomically write a CSV file with `header` and `lines`, which are already formatted and end with a newline.

    The encoding is UTF-8. A file with non-ASCII text starts with a byte-order mark, without which Excel would decode
    it in the system's legacy code page.
    """
    with (
        open_atomic(path, binary=True) as stream,
        tempfile.SpooledTemporaryFile(MAX_BUFFERED_BYTES, suffix=PARTIAL_SUFFIX, dir=str(path.parent)) as buffer,
    ):
        is_ascii = True
        for line in chain([format_csv_line(header)], lines):
            if not line.isascii():
                is_ascii = False
            buffer.write(line.encode())
        if not is_ascii:
            stream.write(codecs.BOM_UTF8)
        buffer.seek(0)
        shutil.copyfileobj(buffer, stream)


def read_cells(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each non-blank row. The delimiter is detected.

    Excel's `sep=` line is skipped, and the apostrophes that `escape_spreadsheet_cell` adds are removed.

    Raises
    ------
    UserError
        If the file is not UTF-8 text or cannot be parsed as CSV.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            leading_lines, delimiter = _detect_delimiter(stream)
            reader = csv.reader(chain(leading_lines, stream), delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                row_text = "".join(cells)
                if not row_text.strip():
                    continue
                if "'" in row_text:  # Most rows have no escaped cell, and skip this slower step.
                    cells = [decode_spreadsheet_cell(cell) for cell in cells]
                yield reader.line_num, cells
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file ({error})") from None


def _detect_delimiter(stream: TextIO) -> tuple[list[str], str]:
    """Read through the first non-blank line. Return the lines read, and the delimiter that this line implies."""
    lines = [stream.readline()]
    while lines[-1].isspace():
        lines.append(stream.readline())
    first_line = lines[-1]
    declaration = DELIMITER_DECLARATION.fullmatch(first_line)
    if declaration:
        lines[-1] = "\n"  # A blank line preserves the line numbers.
        return lines, declaration[1]
    # With decimal commas, a row of n numbers has n commas but only n - 1 delimiters.
    min_delimiter_count = max(first_line.count(",") - 1, 1)
    for delimiter in "\t", ";":
        if first_line.count(delimiter) >= min_delimiter_count:
            return lines, delimiter
    return lines, ","


class CsvTable:
    """The non-blank rows of a CSV file, with stripped cells and without the columns that are empty.

    Each iteration reads the file again and holds one row, since a cell takes about 50 bytes as a Python string.

    Parameters
    ----------
    path : Path
        The CSV file.
    split_on_whitespace : bool
        Whether whitespace separates the cells if no row contains a delimiter.
    """

    def __init__(self, path: Path, split_on_whitespace: bool = True) -> None:
        self.path = path
        self._is_whitespace_separated = split_on_whitespace and all(len(cells) == 1 for _, cells in read_cells(path))
        nonempty_columns: set[int] = set()
        for row in self._iter_stripped_rows():
            nonempty_columns.update(compress(count(), row.cells))
        self._column_indices = sorted(nonempty_columns)

    def __iter__(self) -> Iterator[CsvRow]:
        """Yield each row. `UserError` is raised at a row that ends before the last non-empty column."""
        column_count = max(self._column_indices, default=-1) + 1
        for line_number, cells in self._iter_stripped_rows():
            if len(cells) < column_count:
                raise UserError(
                    f"{self.path}, line {line_number}: expected {column_count} columns, not {len(cells)}. "
                    "Remove any title, note or total, so that only the header and the data rows remain."
                )
            yield CsvRow(line_number, [cells[index] for index in self._column_indices])

    def _iter_stripped_rows(self) -> Iterator[CsvRow]:
        """Yield each row with all of its cells."""
        for line_number, cells in read_cells(self.path):
            stripped_cells = list(map(str.strip, cells))
            if self._is_whitespace_separated:
                stripped_cells = _split_on_whitespace(stripped_cells[0])
            yield CsvRow(line_number, stripped_cells)


def read_table(path: Path, split_on_whitespace: bool = True) -> list[tuple[int, list[str]]]:
    """Return the line number and the cells of each row of the `CsvTable` with these arguments."""
    return list(CsvTable(path, split_on_whitespace))


def _split_on_whitespace(text: str) -> list[str]:
    """Split `text` at whitespace, but only at the last gap if it has a path, since a path may contain spaces."""
    if "/" in text:
        return text.rsplit(maxsplit=1)
    return text.split()


def read_rows(path: Path, required_columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number of each data row, and its cells by lowercase column name.

    Raises
    ------
    UserError
        If one of `required_columns` is missing or duplicated, or a row is shorter than the header.
    """
    rows = read_cells(path)
    _, header_cells = next(rows, (1, []))
    header = [name.strip().lower() for name in header_cells]
    missing_columns = [name for name in required_columns if name not in header]
    if missing_columns:
        raise UserError(f"{path}, line 1: no column named {', '.join(missing_columns)}. The header must come first.")
    duplicate_columns = [name for name in required_columns if header.count(name) > 1]
    if duplicate_columns:
        raise UserError(f"{path}, line 1: two columns are named {duplicate_columns[0]}. Rename the one that was added.")
    for line_number, cells in rows:
        if len(cells) < len(header):
            raise UserError(f"{path}, line {line_number}: expected {len(header)} columns, not {len(cells)}")
        yield line_number, dict(zip(header, cells, strict=False))


def parse_numeric_cells(cells: Iterable[str], location: str) -> list[float]:
    """Return `cells` as floats, reading a comma as a decimal separator.

    Raises
    ------
    UserError
        If a cell is not a number. The message starts with `location`.
    """
    try:
        return [float(cell.replace(",", ".")) for cell in cells]
    except ValueError as error:
        quoted_cell = str(error).rpartition(": ")[2]
        raise UserError(f"{location}: {quoted_cell} is not a number") from None
