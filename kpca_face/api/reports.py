"""Validating report options and writing a study's reports, for both the Python API and the command line."""

from pathlib import Path
from typing import TYPE_CHECKING

from kpca_face.api.arguments import StrPath, validate_optional_arguments, validate_required_arguments
from kpca_face.errors import UserError
from kpca_face.experiment.runner import add_figure_data
from kpca_face.report.language import LANGUAGES
from kpca_face.report.options import ReportOptions
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.reader import Results
from kpca_face.result_store.study_manifest import STUDY_REPORT_FILES, list_result_directories
from kpca_face.result_store.writer import REPORT_FILES
from kpca_face.utils.open_files import require_closed_files

if TYPE_CHECKING:
    from kpca_face.report.compare import Comparison


def build_report_options(reference: str | None, style: StrPath | None, language: str) -> ReportOptions:
    """Return the options of a report. `reference` is validated later, when the methods are known.

    Raises
    ------
    UserError
        If `language` is not one of `LANGUAGES`, or `style` is not a usable Matplotlib style file.
    """
    validate_optional_arguments(reference=reference, style=style)
    validate_required_arguments(language=language)
    language_code = language.strip().lower()
    if language_code not in LANGUAGES:
        raise UserError(f"language is '{language}', which has no translation. Choose from: {', '.join(LANGUAGES)}.")
    if style is None:
        return ReportOptions(reference, None, language_code)
    from kpca_face.report.style_file import validate_style

    style_path = Path(style).expanduser()
    validate_style(style_path)
    return ReportOptions(reference, style_path, language_code)


def write_study_reports(comparison: Comparison, directory: Path, options: ReportOptions) -> None:
    """Write the report of each dataset of the study in `directory`, and then that of their `comparison`."""
    from kpca_face.report.comparison_page import write_comparison_report
    from kpca_face.report.page import write_report

    result_directories = list_result_directories(directory)
    require_closed_files(directory, STUDY_REPORT_FILES)
    for result_directory in result_directories:
        require_closed_files(result_directory, REPORT_FILES)
    for result_directory in result_directories:
        results = Results(result_directory, skip_validation=True)  # Loading `comparison` has validated it.
        add_figure_data(results)
        write_report(ResultSummary(results, reference=options.reference), options)
    write_comparison_report(comparison, directory, options)
