"""Writing the report of a study or of `compare`: its tables, its diagram and one page that links to each directory."""

import os
from itertools import product
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

# This module must be the first to import Matplotlib, because it handles an unavailable MPLBACKEND.
from kpca_face.utils import fonts  # noqa: F401

# isort: split
from kpca_face.report.compare import Comparison
from kpca_face.report.figure_style import use_figure_style
from kpca_face.report.file_index import (
    TABLE_SUFFIXES,
    FileGroup,
    describe_document_files,
    describe_figure_files,
    describe_table_files,
    find_existing_paths,
)
from kpca_face.report.formatting import describe_experiment
from kpca_face.report.html_page import write_figures, write_page
from kpca_face.report.language import join_names, join_sentences, translate, translate_plural, use_language
from kpca_face.report.options import ReportOptions
from kpca_face.report.rank_figures import plot_critical_difference
from kpca_face.report.reproduction import list_study_commands, read_style_attachment
from kpca_face.report.table_files import write_tables
from kpca_face.result_store.manifest import MANIFEST_FILENAME
from kpca_face.result_store.study_manifest import STUDY_FILENAME, is_study_directory
from kpca_face.utils.files import open_atomic
from kpca_face.utils.open_files import require_closed_files

PAGE_FILENAME = "report.html"
DIAGRAM_NAME = "critical-difference"
COMPARISON_SUBDIRECTORY = "comparison"


class ReportLink(NamedTuple):
    """A result directory on the page. `url` is that of its report, or "" if it has none."""

    name: str
    url: str
    description: str


def write_comparison_report(comparison: Comparison, output_directory: Path, options: ReportOptions) -> Path:
    """Replace the tables, the diagram and the page of `comparison` in `output_directory`, and return the page's path.

    `output_directory` is created if necessary. If it is the directory of an experiment or of another study, its own
    report is kept: it gets only compare.* and compare-tests.*, and the whole report is in `COMPARISON_SUBDIRECTORY`.
    """
    has_own_report = is_study_directory(output_directory) or (output_directory / MANIFEST_FILENAME).exists()
    if comparison.study_name is not None or not has_own_report:
        return _write_report_files(comparison, output_directory, options)
    filenames = [name + suffix for name, suffix in product(("compare", "compare-tests"), TABLE_SUFFIXES)]
    require_closed_files(output_directory, filenames)
    page_path = _write_report_files(comparison, output_directory / COMPARISON_SUBDIRECTORY, options)
    for filename in filenames:
        source = page_path.with_name(filename)
        if source.exists():
            with open_atomic(output_directory / filename, binary=True) as stream:
                stream.write(source.read_bytes())
        else:
            (output_directory / filename).unlink(missing_ok=True)
    return page_path


def _write_report_files(comparison: Comparison, directory: Path, options: ReportOptions) -> Path:
    """Write the report of `comparison` into `directory`, and return the path of its page."""
    with use_language(options.language):
        tables = comparison.build_tables()
        file_groups = _describe_report_files(comparison)
        directory.mkdir(parents=True, exist_ok=True)
        existing_paths = sorted(find_existing_paths(directory, file_groups))
        require_closed_files(directory, existing_paths)
        for path in existing_paths:  # An earlier report may have had more files.
            (directory / path).unlink()
        write_tables(tables, directory, label_prefix=comparison.study_name or directory.absolute().name)
        figures = {}
        if comparison.ranking:
            with use_figure_style("".join(comparison.ranking.methods), options.style):
                figures = write_figures({DIAGRAM_NAME: plot_critical_difference(comparison.ranking)}, directory)
        study_commands = []
        if comparison.study_name is not None:
            file_groups += _describe_study_files(comparison)
            results_by_dataset = {name: summary.results for name, summary in comparison.summaries.items()}
            study_commands = list_study_commands(results_by_dataset, options)
        write_page(
            directory / PAGE_FILENAME,
            "comparison.html",
            title=_build_title(comparison),
            tables=tables,
            figures=figures,
            file_groups=file_groups,
            ranking_summary=_describe_ranking(comparison),
            report_links=_list_report_links(comparison, directory),
            study_commands=study_commands,
            attachments=read_style_attachment(options),
        )
    return directory / PAGE_FILENAME


def _describe_report_files(comparison: Comparison) -> list[FileGroup]:
    """Return the groups of all files that the report of `comparison` can consist of."""
    if comparison.study_name is None:
        table_descriptions = {
            "compare": translate("The main table: each method's rate in each result directory."),
            "compare-tests": translate("Paired tests between results with the same images and splits."),
        }
    else:
        table_descriptions = {
            "study": translate("The main table: each method's rate by data set and training size."),
            "study-tests": translate("Paired tests against the reference, on each data set."),
        }
    table_descriptions["ranks"] = translate("Each method's mean rank over the data sets.")
    table_descriptions["friedman"] = translate("The Friedman test, and the critical difference.")
    return [
        describe_document_files(PAGE_FILENAME),
        describe_table_files(table_descriptions),
        describe_figure_files({DIAGRAM_NAME: translate("The critical-difference diagram of the mean ranks.")}),
    ]


def _describe_study_files(comparison: Comparison) -> list[FileGroup]:
    """Return the groups of a study's result directories and of its manifest, which are not part of its report."""
    directory_description = translate("The saved rows, config and report of one data set.")
    directory_descriptions = {f"{name}/": directory_description for name in comparison.summaries}
    manifest_descriptions = {STUDY_FILENAME: translate("The names of the study's result directories.")}
    return [
        FileGroup(translate("Result directories"), directory_descriptions),
        FileGroup(translate("Inputs and provenance"), manifest_descriptions),
    ]


def _build_title(comparison: Comparison) -> str:
    """Return the title of the page."""
    count = len(comparison.summaries)
    if comparison.study_name is None:
        return translate_plural("Comparison of {count:,} result", "Comparison of {count:,} results", count)
    return translate_plural(
        "{name}: a study on {count:,} data set",
        "{name}: a study on {count:,} data sets",
        count,
        name=comparison.study_name,
    )


def _describe_ranking(comparison: Comparison) -> str:
    """Return the opening paragraph: the methods with the best mean rank, and the outcome of the test."""
    if comparison.ranking is None:
        return comparison.describe_ranking()
    mean_ranks = comparison.ranking.mean_ranks
    best_rank = min(mean_ranks.values())
    best_methods = [method for method, rank in mean_ranks.items() if rank == best_rank]
    sentence = translate(
        "The best mean rank is {rank:.2f}: {methods}.", rank=best_rank, methods=join_names(best_methods)
    )
    return join_sentences([sentence, comparison.describe_ranking()])


def _list_report_links(comparison: Comparison, directory: Path) -> list[ReportLink]:
    """Return a link from a page in `directory` to the report of each result directory."""
    links = []
    for name, summary in comparison.summaries.items():
        path = summary.results.folder / PAGE_FILENAME
        url = build_link_url(path.resolve(), directory.resolve()) if path.is_file() else ""
        links.append(ReportLink(name, url, describe_experiment(summary.manifest)))
    return links


def build_link_url(path: Path, page_directory: Path) -> str:
    """Return the URL of the absolute `path`: relative to `page_directory`, unless they are on different drives."""
    if path.anchor != page_directory.anchor:
        return path.as_uri()
    return quote(os.fsencode(path.relative_to(page_directory, walk_up=True).as_posix()))
