"""What every HTML page shares: embedded figures, table of contents and file links."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

# This module must be the first to import Matplotlib, because it handles an unavailable MPLBACKEND.
from kpca_face.utils import fonts  # noqa: F401

# isort: split
from matplotlib import rcParams

from kpca_face.report.figure_rendering import Worker, render_figures
from kpca_face.report.figure_style import CaptionedFigure
from kpca_face.report.file_index import FIGURE_SUFFIXES, FileGroup, find_existing_paths
from kpca_face.report.table import ReportTable
from kpca_face.report.template_environment import create_environment
from kpca_face.utils.files import open_atomic, write_text

POINTS_PER_INCH = 72


class EmbeddedFigure(NamedTuple):
    """A figure as the content of an SVG file, with its caption.

    `width_em` is its width in units of its own font size, from which the page scales its text to match the page's.
    """

    svg: bytes
    caption: str
    width_em: float


class TableOfContents:
    """The sections of a page. Each is recorded when its heading is rendered, so the two cannot disagree."""

    def __init__(self) -> None:
        self.heading_by_anchor: dict[str, str] = {}

    def add_section(self, anchor: str, heading: str) -> Markup:
        """Record a section whose element ID is `anchor`, and return its heading element."""
        self.heading_by_anchor[anchor] = heading
        return Markup('<h2 id="{anchor}">{heading}</h2>').format(anchor=anchor, heading=heading)


def write_figures(
    figures: Mapping[str, CaptionedFigure], output_directory: Path, workers: Sequence[Worker] = ()
) -> dict[str, EmbeddedFigure]:
    """Write each of `figures` as STEM.png and STEM.pdf, and return them for embedding, keyed by the same stems.

    Call it within the `use_figure_style` block that created the figures. `workers` share the rendering.
    """
    contents = render_figures({stem: captioned.figure for stem, captioned in figures.items()}, workers)
    embedded_figures = {}
    for stem, (figure, caption) in figures.items():
        for suffix in FIGURE_SUFFIXES:
            with open_atomic(output_directory / f"{stem}{suffix}", binary=True) as stream:
                stream.write(contents[stem][suffix.removeprefix(".")])
        width_em = POINTS_PER_INCH * figure.get_figwidth() / rcParams["font.size"]
        embedded_figures[stem] = EmbeddedFigure(contents[stem]["svg"], caption, width_em)
    return embedded_figures


def write_page(
    path: Path,
    template_name: str,
    *,
    title: str,
    tables: Sequence[ReportTable],
    figures: Mapping[str, EmbeddedFigure],
    file_groups: Sequence[FileGroup],
    **variables: Any,
) -> None:
    """Write a self-contained page to `path`, after the files that it links to.

    Parameters
    ----------
    path : Path
    template_name : str
        A template that extends base.html.
    title : str
    tables, figures
        What the macros `render_table` and `render_figure` can show, by file stem.
    file_groups : sequence of FileGroup
        The files that may be beside the page. Those that exist are linked and listed.
    **variables
        The template's other variables.
    """
    template = create_environment().get_template(template_name)
    page = template.render(
        title=title,
        tables={report_table.name: report_table.table for report_table in tables},
        figures=figures,
        file_groups=file_groups,
        existing_paths=find_existing_paths(path.parent, file_groups) | {path.name},
        contents=TableOfContents(),
        **variables,
    )
    write_text(path, page)
