"""Writing a report: every table and figure file, and the self-contained page report.html."""

import io
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

# This module must be the first to import Matplotlib, because it handles an unavailable MPLBACKEND.
from kpca_face.utils import fonts  # noqa: F401

# isort: split
from kpca_face.report.comparisons import PairedComparison, compare_methods, describe_significance
from kpca_face.report.diagnostic_figures import plot_diagnostic_figures
from kpca_face.report.error_analysis import ErrorAnalysis, build_error_analyses
from kpca_face.report.face_figures import plot_face_figures
from kpca_face.report.figure_rendering import start_workers
from kpca_face.report.figure_style import CaptionedFigure, use_figure_style
from kpca_face.report.file_index import describe_result_files
from kpca_face.report.formatting import describe_experiment, format_dataset_name, uses_landmarks
from kpca_face.report.html_page import write_figures, write_page
from kpca_face.report.language import translate, use_language
from kpca_face.report.open_set import describe_calibration, describe_operating_points
from kpca_face.report.options import ReportOptions
from kpca_face.report.protocol_figures import plot_protocol_figures
from kpca_face.report.rate_figures import plot_accuracy_figures
from kpca_face.report.reproduction import collect_reproduction_inputs, format_report_arguments
from kpca_face.report.summary import ResultSummary
from kpca_face.report.summary_paragraph import build_summary_paragraphs
from kpca_face.report.table_files import write_tables
from kpca_face.report.tables import build_report_tables
from kpca_face.report.weight_figures import plot_weight_figures
from kpca_face.result_store.manifest import Manifest
from kpca_face.result_store.thumbnails import DEGRADED_PATH_SUFFIX
from kpca_face.result_store.writer import remove_report
from kpca_face.utils.resources import count_usable_cores

PAGE_FILENAME = "report.html"
DEFAULT_OPTIONS = ReportOptions()
TITLE_HASH_LENGTH = 10
MAX_WORKERS = 3  # A report has about seven figures, and each worker must import Matplotlib.
MAX_SHOWN_MISCLASSIFICATIONS = 500  # per method; mistakes.csv lists all of them
MAX_SHOWN_CONFUSIONS = 8
THUMBNAIL_JPEG_QUALITY = 88


class EmbeddedThumbnail(NamedTuple):
    """A face as the content of a JPEG file. It is embedded only once, as the background of `css_class`."""

    css_class: str
    jpeg: bytes


def write_report(summary: ResultSummary, options: ReportOptions = DEFAULT_OPTIONS) -> str:
    """Replace the tables, figures and report.html in the result directory of `summary`.

    Parameters
    ----------
    summary : ResultSummary
        It determines the reference method. `options.reference` is only repeated in the page's command.
    options : ReportOptions

    Returns
    -------
    str
        The result of `describe_significance`, which the command line prints.
    """
    directory = summary.results.folder
    manifest = summary.manifest
    with use_language(options.language), start_workers(_count_workers(summary, options)) as workers:
        comparisons = compare_methods(summary)
        tables = list(build_report_tables(summary, comparisons))
        best = summary.find_best_accuracy()
        analyses = []
        if best is not None and manifest.has_file("mistakes.csv"):
            analyses = build_error_analyses(summary, best.threshold)
        remove_report(directory)  # An earlier report may have files that this one does not overwrite.
        write_tables(tables, directory, label_prefix=f"{manifest.name}-{manifest.data.name}")
        with use_figure_style(_collect_label_text(summary), options.style):
            figures = write_figures(_plot_figures(summary, analyses), directory, workers)
        write_page(
            directory / PAGE_FILENAME,
            "report.html",
            title=_format_title(manifest),
            tables=tables,
            figures=figures,
            file_groups=describe_result_files(directory, PAGE_FILENAME),
            **_build_template_variables(summary, comparisons, analyses, options),
        )
        return describe_significance(summary, comparisons)


def _count_workers(summary: ResultSummary, options: ReportOptions) -> int:
    """Return the number of processes that render figures beside this one. A sweep has too few figures for any."""
    if summary.axes:
        return 0
    core_count = options.jobs or count_usable_cores()
    return min(core_count - 1, MAX_WORKERS)


def _format_title(manifest: Manifest) -> str:
    """Return the page's title. The hash distinguishes experiments with one name, as in the default directory name."""
    return translate(
        "{name} on {dataset} (experiment {hash})",
        name=manifest.name,
        dataset=format_dataset_name(manifest),
        hash=manifest.fingerprint[:TITLE_HASH_LENGTH],
    )


def _collect_label_text(summary: ResultSummary) -> str:
    """Return all of the user's text that the figures can show, so that fonts for it can be found."""
    manifest = summary.manifest
    labels = [*manifest.methods, *manifest.groups, *manifest.axes, *manifest.plugins]
    if not summary.axes:  # The figures of a sweep name no people.
        labels += manifest.people
    return "".join(labels)


def _build_template_variables(
    summary: ResultSummary, comparisons: list[PairedComparison], analyses: list[ErrorAnalysis], options: ReportOptions
) -> dict[str, Any]:
    """Return the variables that report.html needs in addition to those of base.html."""
    return {
        "manifest": summary.manifest,
        "experiment_description": describe_experiment(summary.manifest),
        "uses_landmarks": uses_landmarks(summary.manifest),
        "summary_paragraphs": build_summary_paragraphs(summary, comparisons),
        "calibration_description": describe_calibration(summary),
        "operating_points": describe_operating_points(summary),
        "analyses": analyses,
        "best_accuracy": summary.find_best_accuracy(),
        "thumbnails": _encode_thumbnails(summary, analyses),
        "reproduction": collect_reproduction_inputs(summary.results.folder, options),
        "report_arguments": format_report_arguments(options),
        "degraded_path_suffix": DEGRADED_PATH_SUFFIX,
        "max_misclassifications": MAX_SHOWN_MISCLASSIFICATIONS,
        "max_confusions": MAX_SHOWN_CONFUSIONS,
    }


def _plot_figures(summary: ResultSummary, analyses: list[ErrorAnalysis]) -> dict[str, CaptionedFigure]:
    """Return every figure of the report, keyed by file stem."""
    figures: dict[str, CaptionedFigure] = {}
    if not summary.axes or summary.valid_accuracies:  # A sweep with only degenerate cells has nothing to plot.
        figures |= plot_accuracy_figures(summary)
        figures |= plot_protocol_figures(summary)
    figures |= plot_weight_figures(summary)
    figures |= plot_face_figures(summary)
    figures |= plot_diagnostic_figures(summary, analyses)
    return figures


def _encode_thumbnails(summary: ResultSummary, analyses: list[ErrorAnalysis]) -> dict[str, EmbeddedThumbnail]:
    """Return the saved thumbnails of the misclassifications that the page shows, keyed by image path."""
    if not analyses:
        return {}
    images_by_path = summary.results.image_store.load_thumbnails()
    thumbnails: dict[str, EmbeddedThumbnail] = {}
    for analysis in analyses:
        for error, _ in analysis.count_misclassifications()[:MAX_SHOWN_MISCLASSIFICATIONS]:
            for path in error.image, error.image + DEGRADED_PATH_SUFFIX, error.match:
                if path in images_by_path and path not in thumbnails:
                    thumbnails[path] = EmbeddedThumbnail(f"f{len(thumbnails)}", _encode_jpeg(images_by_path[path]))
    return thumbnails


def _encode_jpeg(gray_image: np.ndarray) -> bytes:
    """Return an 8-bit image of shape (height, width) as the content of a JPEG file."""
    buffer = io.BytesIO()
    Image.fromarray(gray_image).save(buffer, "JPEG", quality=THUMBNAIL_JPEG_QUALITY)
    return buffer.getvalue()
