"""The fonts, line styles and shared labels of all figures.

Figures are legible in grayscale, treat labels as plain text, and render to reproducible bytes. They have captions
instead of titles.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

# This module must be the first to import Matplotlib, because it handles an unavailable MPLBACKEND.
from kpca_face.utils.fonts import find_family_paths, find_fonts, register_fonts

# isort: split
from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.style import context as style_context

from kpca_face.report.formatting import describe_threshold, get_metric_name
from kpca_face.report.language import SOURCE_LANGUAGE, get_language, load_catalog, mark_for_translation, translate
from kpca_face.report.style_file import load_rc_params
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.columns import Threshold
from kpca_face.utils.text import escape_control_characters

MARKERS = "os^DvPX*<>"
LINE_STYLES = ("-", "--", "-.", ":")
NEUTRAL_COLOR = "0.45"  # visible on light and dark backgrounds
BEST_MARKER_SCALE = 2.9  # relative to `lines.markersize`
THIN_LINE_SCALE = 0.7  # relative to `lines.linewidth`
AXIS_LABELS = {
    "sigma2": "σ²",
    "train": mark_for_translation("Training images per person"),
    "max_components": mark_for_translation("Components"),
    "classifier": mark_for_translation("Classifier"),
    "weights": mark_for_translation("Weight learner"),
    "noise": mark_for_translation("Deviation of the noise"),
    "occlusion": mark_for_translation("Share of the face that is covered"),
    "blur": mark_for_translation("Blur, pixels"),
    "shrink": mark_for_translation("Shrinking factor"),
}
MAX_BASELINE_NAME_CHARACTERS = 11
IGNORED_WARNINGS = "Glyph .* missing from|Matplotlib currently does not support|Style includes a parameter"


class CaptionedFigure(NamedTuple):
    """A figure with the caption that the HTML report shows below it."""

    figure: Figure
    caption: str


@contextmanager
def use_figure_style(label_text: str, style: Path | None = None) -> Iterator[None]:
    """Apply the figures' rcParams within the context. Create and render figures inside it.

    Parameters
    ----------
    label_text : str
        The users' text in the figures. Fallback fonts cover it, and the messages of the current language.
    style : Path, optional
        A Matplotlib style file, which overrides the defaults.
    """
    if get_language() != SOURCE_LANGUAGE:
        label_text += "".join(load_catalog(get_language()).values())
    logger = logging.getLogger("matplotlib")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", IGNORED_WARNINGS)
        original_level = logger.level
        logger.setLevel(logging.ERROR)  # Matplotlib logs a warning about the weight of each fallback font.
        try:
            with style_context(load_rc_params(style), after_reset=True):
                _add_fallback_fonts(escape_control_characters(label_text))
                yield
        finally:
            logger.setLevel(original_level)


def get_color(index: int) -> Any:
    """Return the color at `index` in the style's color cycle, which repeats."""
    colors = rcParams["axes.prop_cycle"].by_key().get("color", [rcParams["text.color"]])
    return colors[index % len(colors)]


def get_line_style(method_index: int, connected: bool = True) -> dict[str, Any]:
    """Return the `Axes.plot` options for a method: its color, its marker and, if `connected`, its line style.

    The style's `axes.prop_cycle` overrides each property that it cycles.
    """
    line_style = {
        "color": get_color(method_index),
        "marker": MARKERS[method_index % len(MARKERS)],
        "linestyle": LINE_STYLES[method_index % len(LINE_STYLES)],
        "markerfacecolor": rcParams["axes.facecolor"],
    }
    cycle = list(rcParams["axes.prop_cycle"])
    line_style |= cycle[method_index % len(cycle)]
    if not connected:
        line_style["linestyle"] = ""
    return line_style


def get_thin_line_width() -> float:
    """Return the width in points of interval bars and reference lines."""
    return THIN_LINE_SCALE * rcParams["lines.linewidth"]


def get_zero_line_style() -> dict[str, Any]:
    """Return the options of the line that marks a difference of zero."""
    return {"color": rcParams["text.color"], "linewidth": get_thin_line_width()}


def get_best_marker_style() -> dict[str, Any]:
    """Return the `Axes.plot` options of the ring around the highest accuracy."""
    size = BEST_MARKER_SCALE * rcParams["lines.markersize"]
    return {"marker": "o", "markersize": size, "markerfacecolor": "none", "color": NEUTRAL_COLOR, "linestyle": ""}


def get_axis_label(axis: str) -> str:
    """Return the label of a swept axis. A user's parameter is labeled with its name."""
    return translate(AXIS_LABELS[axis]) if axis in AXIS_LABELS else axis


def format_metric_label(summary: ResultSummary) -> str:
    """Return the label of an accuracy axis, such as "Recognition rate, %"."""
    return translate("{metric}, %", metric=get_metric_name(summary.manifest))


def format_difference_label(summary: ResultSummary) -> str:
    """Return the label of an axis of differences from the baseline method, which it names if the name is short."""
    if len(summary.baseline_method) <= MAX_BASELINE_NAME_CHARACTERS:
        return translate("Lead over {method}, points", method=summary.baseline_method)
    if summary.baseline_method == summary.methods[0]:
        return translate("Lead over the first, points")
    return translate("Lead over the reference, points")


def format_threshold_title(threshold: Threshold) -> str:
    """Return a panel title such as "Threshold 95%"."""
    return describe_threshold(threshold).capitalize()


def _add_fallback_fonts(text: str) -> None:
    """Append fonts to the current `font.family` until it covers every character of `text`."""
    families = rcParams["font.family"]
    font_paths = find_fonts(text, find_family_paths(families))
    register_fonts(font_paths)
    fallback_families = [font_manager.get_font(path).family_name for path in font_paths]
    rcParams["font.family"] = list(dict.fromkeys([*families, *fallback_families, "sans-serif"]))
    if any(Path(path).suffix.lower() != ".ttf" for path in font_paths):
        rcParams["pdf.fonttype"] = 3  # Type 42 supports only TrueType outlines.
