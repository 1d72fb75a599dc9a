"""The Python API for comparing result directories, and for the results of a study."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kpca_face.api.arguments import PATH_TYPES, StrPath, validate_optional_arguments
from kpca_face.api.reports import build_report_options
from kpca_face.api.results import Results
from kpca_face.errors import UserError, format_suggestion
from kpca_face.report.options import DEFAULT_LANGUAGE
from kpca_face.report.table import ReportTable
from kpca_face.result_store.columns import Row

if TYPE_CHECKING:  # It imports SciPy's statistics, which a single experiment does not need.
    from kpca_face.report.compare import Comparison

type ResultSource = StrPath | Results | ComparisonResults

RANK_TABLE_NAMES = ("ranks", "friedman")


class ComparisonResults:
    """The tables of a study, or of `compare_results`. In a notebook, it displays the main table.

    Attributes
    ----------
    folder : Path or None
        The directory of the study, or `out` of `compare_results`.
    results : dict of str to Results
        Each result directory, by the name that the tables use.
    """

    def __init__(self, comparison: Comparison, folder: Path | None) -> None:
        self._comparison = comparison
        self.folder = folder
        self.results = {
            name: Results(summary.results.folder, skip_validation=True)
            for name, summary in comparison.summaries.items()
        }

    def __repr__(self) -> str:
        """Return the names of the result directories."""
        return f"<ComparisonResults of {', '.join(self.results)}>"

    def _repr_html_(self) -> str:
        """Return the main table for a notebook."""
        from kpca_face.report.template_environment import create_environment

        return create_environment().get_template("notebook_table.html").render(table=self._tables[0].table)

    def rows(self, name: str) -> list[Row]:
        """Return the rows of a table. They are computed on demand, so no report is needed.

        Parameters
        ----------
        name : str
            ``"ranks"`` or ``"friedman"``; for a study ``"study"`` or ``"study-tests"``, and otherwise ``"compare"``
            or ``"compare-tests"``. It may end in ``.csv``.

        Returns
        -------
        list of dict
            Typed values by column, with None for an empty cell. Empty if the table does not apply.

        Raises
        ------
        UserError
            If `name` is not the name of a table.
        """
        table_name = str(name).removesuffix(".csv")
        records_by_name = {table.name: table.records for table in self._tables}
        main_name = self._tables[0].name
        valid_names = [main_name, f"{main_name}-tests", *RANK_TABLE_NAMES]
        if table_name not in valid_names:
            raise UserError(f"there is no table named '{name}'. {format_suggestion(table_name, valid_names)}")
        return records_by_name.get(table_name, [])

    @cached_property
    def _tables(self) -> list[ReportTable]:
        """All tables that apply, with the main table first."""
        return self._comparison.build_tables()


def compare_results(
    directories: ResultSource | Iterable[ResultSource],
    *,
    out: StrPath | None = None,
    reference: str | None = None,
    style: StrPath | None = None,
    language: str = DEFAULT_LANGUAGE,
) -> ComparisonResults:
    """Compare finished experiments, as the command ``compare`` does.

    Parameters
    ----------
    directories : list of str, path or Results
        The result directories. A study stands for the directories of its datasets.
    out : str or path, optional
        The directory for the report. By default no file is written.
    reference : str, optional
        The method that all others are tested against.
    style : str or path, optional
        A Matplotlib style file for the diagram.
    language : {"en", "zh"}, default="en"
        The language of the report.

    Returns
    -------
    ComparisonResults

    Raises
    ------
    UserError
        If an argument or a result directory is invalid.
    """
    from kpca_face.report.compare import load_comparison

    validate_optional_arguments(out=out)
    options = build_report_options(reference, style, language)
    paths = _list_directories(directories)
    if not paths:
        raise UserError("directories is empty. Pass at least one result directory.")
    comparison = load_comparison(paths, reference)
    if out is None:
        return ComparisonResults(comparison, folder=None)
    from kpca_face.report.comparison_page import write_comparison_report

    write_comparison_report(comparison, Path(out), options)
    return ComparisonResults(comparison, Path(out))


def _list_directories(source: object) -> list[Path]:
    """Return the paths in `source`, which is a `ResultSource` or an iterable of them."""
    if isinstance(source, PATH_TYPES):
        return [Path(source)]
    if isinstance(source, Results):
        return [source.folder]
    if isinstance(source, ComparisonResults):
        return _list_directories(source.results.values())
    if isinstance(source, Iterable):
        return [path for item in source for path in _list_directories(item)]
    raise UserError(f"directories must be a list of paths or Results, not {type(source).__name__}")
