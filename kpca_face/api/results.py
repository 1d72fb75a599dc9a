"""The tables of a finished experiment, as the Python API returns them."""

from functools import cached_property
from pathlib import Path

from kpca_face.api.arguments import StrPath, validate_required_arguments
from kpca_face.errors import UserError, format_suggestion
from kpca_face.report.rate_table import build_accuracy_table
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store import reader
from kpca_face.result_store.columns import COLUMNS_BY_FILE, Row
from kpca_face.result_store.study_manifest import is_study_directory
from kpca_face.result_store.validation import validate_results
from kpca_face.result_store.writer import REPORT_TABLE_NAMES

# Tables that the report formats from the rows of another table.
SOURCE_TABLE_NAMES = {"roc": "measures", "stages": "times"}


class Results(reader.Results):
    """The tables of a finished experiment. In a notebook or at a prompt, it displays its rate table.

    Parameters
    ----------
    folder : str or path
        The result directory.
    skip_validation : bool, default=False
        Whether to omit the consistency check of the files before a report table is derived from them.

    Attributes
    ----------
    folder : Path
        The result directory.
    runs : list of dict
        One row per method, grid point, threshold and split.

    Raises
    ------
    UserError
        If `folder` does not contain a finished experiment.
    """

    def __init__(self, folder: StrPath, *, skip_validation: bool = False) -> None:
        validate_required_arguments(folder=folder)
        if is_study_directory(Path(folder)):
            raise UserError(
                f"folder '{folder}' contains a study, and not one experiment. "
                "Pass it to compare_results, or pass one of its subdirectories to Results."
            )
        super().__init__(Path(folder), skip_validation=skip_validation)

    def __repr__(self) -> str:
        """Return the directory and the rate table, or the reason why the files give no table."""
        heading = f"Results({str(self.folder)!r})"
        try:
            table = build_accuracy_table(self._summary)
        except UserError as error:
            return f"{heading}\n{error}"
        return f"{heading}\n{table.to_text()}"

    def _repr_html_(self) -> str | None:
        """Return the rate table for a notebook, or None if there is none, so that the notebook shows `repr`."""
        from kpca_face.report.template_environment import create_environment

        try:
            table = build_accuracy_table(self._summary)
        except UserError:
            return None
        return create_environment().get_template("notebook_table.html").render(table=table)

    def rows(self, name: str) -> list[Row]:
        """Return the rows of a table. Report tables are computed on demand, so no report is needed.

        Parameters
        ----------
        name : str
            A table such as ``"predictions"``, ``"rates"`` or ``"comparisons"``, with or without ``.csv``.

        Returns
        -------
        list of dict
            Typed values by column, with None for an empty cell. Empty if the experiment has no such rows.

        Raises
        ------
        UserError
            If `name` is not the name of a table.
        """
        table_name = str(name).removesuffix(".csv")
        table_name = SOURCE_TABLE_NAMES.get(table_name, table_name)
        if f"{table_name}.csv" in COLUMNS_BY_FILE:
            return super().rows(f"{table_name}.csv")
        if table_name not in REPORT_TABLE_NAMES:
            stored_names = [filename.removesuffix(".csv") for filename in COLUMNS_BY_FILE]
            suggestion = format_suggestion(table_name, [*stored_names, *REPORT_TABLE_NAMES])
            raise UserError(f"there is no table named '{name}'. {suggestion}")
        return self._report_tables.get(table_name, [])

    @cached_property
    def _summary(self) -> ResultSummary:
        """The accuracies of all cells, from validated files."""
        validate_results(self)
        return ResultSummary(self)

    @cached_property
    def _report_tables(self) -> dict[str, list[Row]]:
        """The rows of each table that the report derives from the stored rows."""
        from kpca_face.report.comparisons import compare_methods
        from kpca_face.report.tables import build_report_tables

        tables = build_report_tables(self._summary, compare_methods(self._summary))
        return {table.name: table.records for table in tables}
