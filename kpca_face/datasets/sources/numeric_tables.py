"""Text tables of numbers with a few other columns at either end, read without holding all cells as strings."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from kpca_face.utils.arrays import Array
from kpca_face.utils.csv_files import CsvRow, CsvTable, parse_numeric_cells


class NumericTable:
    """The data rows of `table`. Only `outer_count` columns at each end are kept as text.

    Attributes
    ----------
    header : list of str
        The cells of the first row if `has_header`, and otherwise empty.
    line_numbers : list of int
        The line number of each data row.
    column_count : int
        The number of columns, or 0 if there is no data row.
    outer_columns : dict of int to list of str
        The cells of each outer column, by its index.
    """

    def __init__(self, table: CsvTable, *, has_header: bool, outer_count: int) -> None:
        self._table = table
        self.header = next(iter(table)).cells if has_header else []
        first_row = next(self._iter_data_rows(), None)
        self.column_count = len(first_row.cells) if first_row else 0
        indices = range(self.column_count)
        outer_indices = sorted({*indices[:outer_count], *indices[-outer_count:]})
        self.outer_columns: dict[int, list[str]] = {index: [] for index in outer_indices}
        self.line_numbers: list[int] = []
        for line_number, cells in self._iter_data_rows():
            self.line_numbers.append(line_number)
            for index, column in self.outer_columns.items():
                column.append(cells[index])

    def parse_columns(self, indices: Sequence[int]) -> Array:
        """Return the columns `indices` as a float64 array of shape (rows, len(indices)).

        Raises
        ------
        UserError
            If a cell is not a number. The message names its line.
        """
        values = np.empty((len(self.line_numbers), len(indices)))
        for row, (line_number, cells) in zip(values, self._iter_data_rows(), strict=True):
            selected_cells = [cells[index] for index in indices]
            row[:] = parse_numeric_cells(selected_cells, f"{self._table.path}, line {line_number}")
        return values

    def _iter_data_rows(self) -> Iterator[CsvRow]:
        """Return an iterator that reads the rows after the header from the file."""
        return islice(self._table, 1 if self.header else 0, None)
