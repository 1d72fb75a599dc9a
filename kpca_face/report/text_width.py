"""Upper bounds on the width of typeset text in em, and the positions at which a line may break.

The widths are those of Computer Modern, the default font of LaTeX. Times New Roman is narrower. A Word file is
measured in DejaVu Serif, the wider font that LibreOffice substitutes where Times New Roman is missing.
"""

import re
from functools import lru_cache
from string import ascii_uppercase, digits

from kpca_face.report.table import BestCell
from kpca_face.utils.text import escape_control_characters

CHARACTERS_BY_WIDTH = {
    0.28: "il.,:;!'|[]",
    0.34: " -fj",
    0.40: "rst()I",
    0.45: "cez",
    0.50: digits + "ago*/",
    0.56: "bdhknpquvxy",
    0.79: re.sub("[IMW]", "", ascii_uppercase) + "w_+=<>±−×",
    0.84: "m%",
}
WIDTH_BY_CHARACTER = {character: width for width, group in CHARACTERS_BY_WIDTH.items() for character in group}
FALLBACK_CHARACTERS_BY_WIDTH = {
    0.32: " .,ijl",
    0.41: "ft()-:;",
    0.53: "rsz",
    0.605: "aceovxy",
    0.637: digits,
    0.645: "bdghknpqu",
    0.84: "+=<>±−×",
    0.88: re.sub("[MW]", "", ascii_uppercase),
}
FALLBACK_WIDTH_BY_CHARACTER = {
    character: width for width, group in FALLBACK_CHARACTERS_BY_WIDTH.items() for character in group
}
FALLBACK_BOLD_WIDTH_RATIO = 1.095
MAX_CHARACTER_WIDTH = 1.03
BOLD_WIDTH_RATIO = 1.16
SCRIPT_CHANGE_WIDTH = 0.34  # the space that is inserted between Chinese and Latin text
MAX_CACHED_TEXTS = 65_536  # Each cell is measured several times for each format.

CJK_RANGES = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
CJK_CHARACTER = re.compile(f"[{CJK_RANGES}]")
SCRIPT_CHANGE = re.compile(f"[{CJK_RANGES}](?=[!-~])|[!-~](?=[{CJK_RANGES}])")
WORD = re.compile(f"[{CJK_RANGES}]|[^ {CJK_RANGES}]+| ")
AFTER_PUNCTUATION = re.compile(r"(?<=[-_+*/,(=@:])(?=.)")


@lru_cache(maxsize=MAX_CACHED_TEXTS, typed=True)
def measure_text(text: str) -> float:
    """Return the width of `text` on one line. A `BestCell` is measured in bold."""
    visible_text = escape_control_characters(text)
    width = sum(WIDTH_BY_CHARACTER.get(character, MAX_CHARACTER_WIDTH) for character in visible_text)
    if not text.isascii():
        width += SCRIPT_CHANGE_WIDTH * len(SCRIPT_CHANGE.findall(text))
    return width * BOLD_WIDTH_RATIO if isinstance(text, BestCell) else width


@lru_cache(maxsize=MAX_CACHED_TEXTS, typed=True)
def measure_fallback_text(text: str) -> float:
    """Return the result of `measure_text` for DejaVu Serif."""
    visible_text = escape_control_characters(text)
    width = sum(FALLBACK_WIDTH_BY_CHARACTER.get(character, MAX_CHARACTER_WIDTH) for character in visible_text)
    return width * FALLBACK_BOLD_WIDTH_RATIO if isinstance(text, BestCell) else width


def split_words(text: str) -> list[str]:
    """Return the words, spaces and Chinese characters of `text`, between which any typesetter may break a line."""
    return WORD.findall(escape_control_characters(text))


def split_long_word(word: str, max_width: float) -> list[str]:
    """Split `word` into fragments within `max_width`: after punctuation if that suffices, or else into characters."""
    if measure_text(word) <= max_width:
        return [word]
    fragments = []
    for fragment in AFTER_PUNCTUATION.split(word):
        fragments += [fragment] if measure_text(fragment) <= max_width else list(fragment)
    return fragments


def count_lines(text: str, line_width: float) -> int:
    """Return the number of lines of `text` in a paragraph of `line_width`."""
    if measure_text(text) <= line_width:
        return 1
    line_count = 1
    position = 0.0
    for word in split_words(text):
        for fragment in split_long_word(word, line_width):
            fragment_width = measure_text(fragment)
            position += fragment_width
            if position > line_width and fragment != " ":
                line_count += 1
                position = fragment_width
    return line_count
