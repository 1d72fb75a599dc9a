"""Font fallback for users' text: Matplotlib's default font, then system fonts for the characters that it lacks.

Import this module before Matplotlib, because it protects Matplotlib's import from an invalid MPLBACKEND.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kpca_face.utils.progress import print_notice


@contextmanager
def _mask_backend_variable() -> Iterator[None]:
    """Unset MPLBACKEND during Matplotlib's first import, which fails if a notebook exported an uninstalled backend."""
    backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    try:
        yield
    finally:
        if backend:
            os.environ["MPLBACKEND"] = backend
    if backend:
        with suppress(ValueError):  # Our figures need no backend, but the user's plots get theirs if it is valid.
            sys.modules["matplotlib"].rcParams["backend"] = backend


with _mask_backend_variable():
    from matplotlib import font_manager, get_data_path
    from matplotlib.ft2font import FT2Font

DEFAULT_FONT_PATH = f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf"
STYLE_KEYWORDS = ("bold", "italic", "light", "thin", "black")
SANS_SERIF_KEYWORDS = ("sans", "hei", "gothic", "msyh", "pingfang")  # "Hei" is the Chinese term.
MAX_REPORTED_CHARACTERS = 5


class FontPriority(NamedTuple):
    """A sort key that puts regular fonts before styled ones, and sans-serif fonts before serif ones."""

    is_styled: bool
    is_serif: bool
    path: str


def find_family_paths(families: Sequence[str]) -> list[str]:
    """Return the path of each of `families` that is installed. A generic family is resolved by the current rcParams."""
    paths: list[str] = []
    for family in families:
        with suppress(ValueError):
            paths.append(font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False))
    return paths


def find_fonts(text: str, preferred_paths: Sequence[str] = ()) -> list[str]:
    """Return the paths of fonts that together cover the characters of `text`, in fallback order.

    The list starts with `preferred_paths` and the default font. One notice is printed if some characters are in no
    installed font.
    """
    font_paths = [*preferred_paths, DEFAULT_FONT_PATH]
    missing_code_points = {ord(character) for character in text if character.isprintable()}
    for path in font_paths:
        missing_code_points -= _read_code_points(path)
    if not missing_code_points:
        return font_paths
    # The system is searched again, because Matplotlib's cached font list may be stale.
    system_paths = sorted(font_manager.findSystemFonts(), key=_get_font_priority)
    for path in system_paths:
        if missing_code_points <= _read_code_points(path):  # One font avoids mixing typefaces within a word.
            return [*font_paths, path]
    for path in system_paths:
        covered_code_points = missing_code_points & _read_code_points(path)
        if covered_code_points:
            font_paths.append(path)
            missing_code_points -= covered_code_points
        if not missing_code_points:
            return font_paths
    examples = "".join(map(chr, sorted(missing_code_points)[:MAX_REPORTED_CHARACTERS]))
    print_notice(
        f"No installed font has {examples}, so figures show boxes instead. "
        "Install one, such as Noto Sans CJK for Chinese (apt install fonts-noto-cjk), and run the command again."
    )
    return font_paths


def register_fonts(font_paths: Sequence[str]) -> None:
    """Add those of `font_paths` to Matplotlib's font list that it lacks, so that their family names resolve."""
    for path in font_paths:
        if not any(font.fname == path for font in font_manager.fontManager.ttflist):
            font_manager.fontManager.addfont(path)


def select_font(text: str, font_paths: list[str]) -> str:
    """Return the first of `font_paths` that covers the most characters of `text`, for renderers without fallback."""

    def count_covered_characters(path: str) -> int:
        code_points = _read_code_points(path)
        return sum(1 for character in text if ord(character) in code_points)

    return max(font_paths, key=count_covered_characters)


def _get_font_priority(path: str) -> FontPriority:
    """Return the sort key of a font, judged by its filename."""
    filename = Path(path).name.lower()
    is_styled = any(keyword in filename for keyword in STYLE_KEYWORDS)
    is_sans_serif = any(keyword in filename for keyword in SANS_SERIF_KEYWORDS)
    return FontPriority(is_styled, is_serif=not is_sans_serif, path=path)


@cache
def _read_code_points(path: str) -> frozenset[int]:
    """Return the code points that a font covers. A bitmap font or an unreadable file covers none."""
    with suppress(RuntimeError, OSError):
        font = FT2Font(path)
        if font.scalable:
            return frozenset(font.get_charmap())
    return frozenset()
