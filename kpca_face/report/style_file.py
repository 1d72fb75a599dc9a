"""Reading and validating the Matplotlib style file of `--style`.

Matplotlib's own reader accepts only UTF-8 without a byte order mark, and skips an invalid line with a warning.
"""

import json
import re
from pathlib import Path
from typing import Any

# This module must be the first to import Matplotlib, because it handles an unavailable MPLBACKEND.
from kpca_face.utils.fonts import find_family_paths

# isort: split
from matplotlib import RcParams, rc_context, rcParams, rcParamsDefault

from kpca_face.errors import UserError, format_suggestion
from kpca_face.report.figure_layout import get_figure_height, get_figure_width, get_line_height, get_panel_width

# These are the colors of the Okabe–Ito palette.
DEFAULT_COLORS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DEFAULT_RC_PARAMS: dict[str, Any] = {
    "figure.figsize": (6.4, 3.6),  # The width is a page's text width.
    "font.family": ["DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.prop_cycle": f"cycler(color={DEFAULT_COLORS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
}
FIXED_RC_PARAMS: dict[str, Any] = {  # These override a style file.
    "text.parse_math": False,  # A $ in a method's name must not start mathematical text.
    "axes.formatter.use_mathtext": False,
    "savefig.bbox": "standard",  # "tight" would change the width. The constrained layout already trims the margins.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,  # This would recompute the layout that `render_figure` freezes.
    "pdf.use14corefonts": False,  # The core fonts have only Latin characters.
    "svg.fonttype": "none",  # Text stays text, because the browser has fonts for every script.
    "svg.image_inline": True,
    "svg.hashsalt": "kpca-face",
}
COMMENT_PATTERN = re.compile(r'("[^"]*")|#.*')  # A # between double quotes does not start a comment.
MAX_FILE_BYTES = 1_000_000
MIN_WIDTH_CHARACTERS = 40
MIN_HEIGHT_LINES = 10
MAX_SIDE_INCHES = 30
MIN_DPI = 30
MAX_DPI = 1200


def validate_style(path: Path) -> None:
    """Raise `UserError` if the figures cannot be drawn with the style file at `path`."""
    load_rc_params(path)


def load_rc_params(path: Path | None) -> dict[str, Any]:
    """Return the default rcParams of all figures, updated with those of the style file at `path`, if there is one.

    Raises
    ------
    UserError
        If the file is unreadable, has an invalid line, names no installed font, or leaves no space for the axes.
    """
    if path is None:
        return DEFAULT_RC_PARAMS | FIXED_RC_PARAMS
    rc_params = DEFAULT_RC_PARAMS | _parse_style_file(path) | FIXED_RC_PARAMS
    with rc_context(rcParamsDefault), rc_context(rc_params):  # type: ignore[arg-type]
        _validate_fonts(path)
        _validate_size(path)
    return rc_params


def get_saved_dpi() -> float:
    """Return the resolution of PNG files under the current rcParams."""
    dpi = rcParams["savefig.dpi"]
    return rcParams["figure.dpi"] if dpi == "figure" else dpi


def _read_style_file(path: Path) -> str:
    """Return the text of the file at `path`, which is encoded in UTF-8, UTF-16 or UTF-32."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the style file {path}: {error.strerror}. Pass a .mplstyle file.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"The style file {path} exceeds {MAX_FILE_BYTES:,} bytes. Pass a .mplstyle file.")
    return content.decode(json.detect_encoding(content), errors="replace")


def _parse_style_file(path: Path) -> dict[str, Any]:
    """Return the validated rcParams that the file at `path` sets. The last value of a repeated key applies."""
    rc_params = {}
    for line_number, line in enumerate(_read_style_file(path).splitlines(), start=1):
        setting = COMMENT_PATTERN.sub(r"\1", line).strip()
        if setting:
            key, value = _parse_setting(setting, f"{path}, line {line_number}")
            rc_params[key] = value
    if not rc_params:
        raise UserError(f"The style file {path} has no settings. Add lines such as 'font.size: 8'.")
    rc_params.pop("backend", None)  # The file format selects the backend.
    return rc_params


def _parse_setting(setting: str, location: str) -> tuple[str, Any]:
    """Return the key and the converted value of a "key: value" line. `location` starts each error message."""
    key, colon, text = (part.strip() for part in setting.partition(":"))
    if not colon:
        raise UserError(f"{location}: expected 'key: value', such as 'font.size: 8', but found {setting[:60]!r}.")
    if key not in RcParams.validate:
        suggestion = format_suggestion(key.lower(), RcParams.validate)
        if not suggestion.endswith("?"):  # Matplotlib has too many keys to list.
            suggestion = "Remove it."
        raise UserError(f"{location}: {key!r} is not a Matplotlib setting. {suggestion}")
    if text.startswith('"') and text.endswith('"'):
        text = text[1:-1]
    try:
        value = RcParams.validate[key](text)
    except (ValueError, TypeError, RuntimeError) as error:
        hint = ' A # starts a comment, so write a color as "#0072b2" or 0072b2.' if "color" in setting else ""
        raise UserError(f"{location}: {text!r} is invalid for {key}: {str(error).rstrip('.')}.{hint}") from None
    if key == "text.usetex" and value:
        raise UserError(
            f"{location}: text.usetex is not supported, because LaTeX would interpret the names of methods and people. "
            "Remove it, and set font.family to your document's font."
        )
    return key, value


def _validate_fonts(path: Path) -> None:
    """Raise `UserError` if the current rcParams select no installed font."""
    families = rcParams["font.family"]
    if find_family_paths(families):
        return
    names = []
    for family in families:
        names += rcParams.get(f"font.{family}", [family])  # type: ignore[call-overload]
    raise UserError(
        f"{path}: font.family selects no installed font ({', '.join(map(repr, names))}). Install the font, "
        "or use one that Matplotlib includes: DejaVu Sans, DejaVu Serif, or STIXGeneral, which resembles Times."
    )


def _validate_size(path: Path) -> None:
    """Raise `UserError` if the current figure size, font size or resolution is out of range."""
    width = get_figure_width()
    height = get_figure_height()
    setting = f"{path}: figure.figsize {width:g}, {height:g}"
    if not (0 < width <= MAX_SIDE_INCHES and 0 < height <= MAX_SIDE_INCHES):
        raise UserError(f"{setting} is out of range. Give both sides in inches, above 0 and up to {MAX_SIDE_INCHES}.")
    if not 0 < rcParams["font.size"] < float("inf"):
        raise UserError(f"{path}: font.size {rcParams['font.size']:g} is out of range. Give a positive size in points.")
    if get_panel_width() < MIN_WIDTH_CHARACTERS or height < MIN_HEIGHT_LINES * get_line_height():
        raise UserError(
            f"{setting} is too small for its text: a figure needs the width of {MIN_WIDTH_CHARACTERS} characters "
            f"and the height of {MIN_HEIGHT_LINES} lines. Increase it, or reduce font.size and the label sizes."
        )
    dpi = get_saved_dpi()
    if not MIN_DPI <= dpi <= MAX_DPI:
        raise UserError(f"{path}: savefig.dpi {dpi:g} is out of range. Use a value from {MIN_DPI} to {MAX_DPI}.")
