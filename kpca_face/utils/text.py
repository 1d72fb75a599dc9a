"""Escaping users' text for terminals, Markdown, LaTeX and spreadsheets, and formatting counts."""

import re
import unicodedata

CONTROL_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")  # Controls, surrogates, and line and paragraph separators.
# The prefixes that start a spreadsheet formula, and the apostrophe, so that escaping is reversible.
ESCAPED_CELL_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "'")
LATEX_REPLACEMENTS = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After the \\ that ends a row, LaTeX would parse a bracket or a star as its argument.
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
    "²": r"$^2$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
# pdfLaTeX has Greek letters only as math symbols, which it names as Unicode does, except for "lamda".
LATEX_REPLACEMENTS |= {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
LATEX_TRANSLATION_TABLE = str.maketrans(LATEX_REPLACEMENTS)
# The position of the backslash that keeps a paragraph from being a heading, a list item or a horizontal rule.
MARKDOWN_BLOCK_MARKER = re.compile(r"^(?=[#+-])|^\d+(?=[.)](?: |$))")


def escape_control_characters(text: str) -> str:
    """Replace the characters that could control a terminal or split a row with Python escape sequences."""
    if text.isprintable():
        return text
    return "".join(map(_escape_control_character, text))


def _escape_control_character(character: str) -> str:
    """Return the escape sequence of a control character, and any other character unchanged."""
    if unicodedata.category(character) in CONTROL_CATEGORIES:
        return character.encode("unicode_escape").decode("ascii")
    return character


def escape_markdown(text: str) -> str:
    """Return Markdown that renders as the literal `text`, also in a table cell."""
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", escape_control_characters(text))


def escape_markdown_paragraph(text: str) -> str:
    """Return Markdown that renders as one paragraph of the literal `text`, without its leading spaces."""
    return MARKDOWN_BLOCK_MARKER.sub(r"\g<0>\\", escape_markdown(text).lstrip(" "), count=1)


def escape_latex(text: str) -> str:
    """Return LaTeX that renders as the literal `text`, also in a table cell."""
    return escape_control_characters(text).translate(LATEX_TRANSLATION_TABLE)


def escape_spreadsheet_cell(text: str) -> str:
    """Return `text` with a leading apostrophe if a spreadsheet would otherwise evaluate it as a formula."""
    if text.startswith(ESCAPED_CELL_PREFIXES):
        return "'" + text
    return text


def decode_spreadsheet_cell(cell: str) -> str:
    """Return `cell` without the apostrophe that `escape_spreadsheet_cell` added, if it has one."""
    if cell.startswith("'") and cell[1:].startswith(ESCAPED_CELL_PREFIXES):
        return cell[1:]
    return cell


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return `count` with its noun, as in "1 image" or "1,200 images". `plural` defaults to `singular` + "s"."""
    if count == 1:
        return f"{count:,} {singular}"
    return f"{count:,} {plural or singular + 's'}"
