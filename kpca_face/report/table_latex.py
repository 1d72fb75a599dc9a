"""The LaTeX form of a table, which fits the text block of an A4 article at 10, 11 and 12 points.

A table that fits one page is a float and needs only booktabs. Any other is a longtable.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kpca_face.report.language import translate
from kpca_face.report.table import BestCell, Table
from kpca_face.report.table_layout import COLUMN_GAP, TablePart, lay_out_table
from kpca_face.report.text_width import (
    BOLD_WIDTH_RATIO,
    CJK_CHARACTER,
    count_lines,
    measure_text,
    split_long_word,
    split_words,
)
from kpca_face.utils.text import escape_control_characters, escape_latex


class FontSize(NamedTuple):
    """A LaTeX size command, and the least text width of the article class in em of that size."""

    command: str
    line_width: float


# The second size is used only if it gives fewer parts or fewer lines.
TABLE_FONT_SIZES = (FontSize(r"\small", 35.4), FontSize(r"\footnotesize", 38.6))
NOTE_FONT_SIZE = TABLE_FONT_SIZES[-1]
UNSPLIT_FONT_SIZE = FontSize(r"\scriptsize", 42.3)  # used only if no other size keeps all columns in one part
CAPTION_LINE_WIDTH = 28  # in em, less an allowance for "Table 1:"
MAX_PARAGRAPH_WORD_WIDTH = 12  # in em. A longer word in a caption or note may be broken.
MAX_FLOAT_LINES = 30  # A page at 12 points has 40 lines, or 31 with the line spacing of ctex.
FRACTION_STEPS = 10_000  # A width is rounded down to this resolution, so that a row cannot exceed the line.
RULE_LINES = 2  # the height of one part's rules and the space around it
WRAPPED_ROW_SPACE = r"\addlinespace[0.3em]"
WRAPPED_ROW_SPACE_LINES = 0.25
PARAGRAPH_ALIGNMENTS = {"left": r"\raggedright", "right": r"\raggedleft"}
# Unlike a float's caption, a longtable's inherits the size of the cells. The size is reset before its first word.
NORMAL_CAPTION_SIZE = r"\let\originaltablename\tablename\def\tablename{\normalsize\originaltablename}"
FLUSH_FLOATS = (
    "% A longtable overruns a page that it shares with a float, so any pending floats are printed first.",
    r"\makeatletter\edef\@tempa{\@toplist\@botlist\@deferlist}\ifx\@tempa\@empty\else\clearpage\fi\makeatother",
)


def format_latex_table(table: Table, label: str) -> str:
    """Return the content of a .tex file, which starts with the author's notes and the required packages as comments."""
    font_size, parts = _choose_layout(table)
    caption = rf"\caption{{{_escape_paragraph(table.caption)}}}\label{{{label}}}"
    settings = rf"{font_size.command}\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2}em}}"
    formatters = [_PartFormatter(part, font_size.line_width) for part in parts]
    if _is_within_one_page(table, parts):
        packages = "booktabs"
        lines = [r"\begin{table}[htbp]", rf"\centering{settings}", caption]
        for formatter in formatters:
            lines += [r"\par\medskip", *formatter.format_tabular()]
        lines += [*_format_notes(table), r"\end{table}"]
    else:
        packages = "booktabs,longtable"
        lines = [
            r"\par\begingroup",
            *FLUSH_FLOATS,
            settings,
            NORMAL_CAPTION_SIZE,
            r"\setlength{\LTcapwidth}{\linewidth}\setlength{\LTpost}{0pt}",
        ]
        lines += formatters[0].format_longtable(caption)
        for formatter in formatters[1:]:
            lines += [r"\addtocounter{table}{-1}", *formatter.format_longtable(_format_continued_caption())]
        lines += [*_format_notes(table), r"\endgroup\bigskip"]
    comments = [f"% {escape_control_characters(note)}" for note in table.author_notes]
    comments.append(rf"% Requires \usepackage{{{packages}}}")
    if any(map(CJK_CHARACTER.search, lines)):
        comments.append(r"% Requires \usepackage{ctex} and XeLaTeX for the Chinese text")
    return "\n".join([*comments, *lines]) + "\n"


def _choose_layout(table: Table) -> tuple[FontSize, list[TablePart]]:
    """Return the font size for `table`, and its parts at that size."""
    layouts = {font_size: lay_out_table(table, font_size.line_width) for font_size in TABLE_FONT_SIZES}
    font_size = min(layouts, key=lambda size: (len(layouts[size]), sum(map(_count_body_lines, layouts[size]))))
    if len(layouts[font_size]) > 1:
        smallest_parts = lay_out_table(table, UNSPLIT_FONT_SIZE.line_width)
        if len(smallest_parts) == 1:
            return UNSPLIT_FONT_SIZE, smallest_parts
    return font_size, layouts[font_size]


class _PartFormatter(NamedTuple):
    """Formats one part of a table that was laid out for `line_width`."""

    part: TablePart
    line_width: float

    def format_tabular(self) -> list[str]:
        """Return the lines of a `tabular` environment."""
        begin = rf"\begin{{tabular}}{{{self._format_column_types()}}}"
        return [
            begin,
            *self._format_header(has_fixed_widths=False),
            *self._format_body(),
            r"\bottomrule",
            r"\end{tabular}",
        ]

    def format_longtable(self, first_caption: str) -> list[str]:
        """Return the lines of a `longtable` environment, which repeats its header on each page.

        LaTeX sets the header before it has measured the body. With fixed widths, one pass aligns the two.
        """
        header = self._format_header(has_fixed_widths=True)
        return [
            rf"\begin{{longtable}}{{{self._format_column_types()}}}",
            rf"{first_caption} \\",
            *header,
            r"\endfirsthead",
            rf"{_format_continued_caption()} \\",
            *header,
            r"\endhead",
            r"\bottomrule",
            r"\endfoot",
            *self._format_body(),
            r"\end{longtable}",
        ]

    def _format_column_types(self) -> str:
        """Return a column specification without outer padding, such as "@{}lrr@{}"."""
        return "@{}" + "".join(alignment[0] for alignment in self.part.table.alignments) + "@{}"

    def _format_header(self, has_fixed_widths: bool) -> list[str]:
        """Return the top rule, any group headings with their rules, the column headings and the middle rule."""
        table = self.part.table
        lines = [r"\toprule"]
        if table.column_groups:
            cells = [""] * table.label_column_count
            rules = []
            for heading, indices in table.list_column_groups():
                is_last = indices.stop == len(table.header)
                text = self._format_cell(heading, self.part.measure_span(indices), "b", r"\centering")
                cells.append(rf"\multicolumn{{{len(indices)}}}{{{'c@{}' if is_last else 'c'}}}{{{text}}}")
                if heading:
                    rules.append(rf"\cmidrule({'l' if is_last else 'lr'}){{{indices.start + 1}-{indices.stop}}}")
            lines += [" & ".join(cells) + r" \\", "".join(rules)]
        return [*lines, self._format_row(table.header, "b", has_fixed_widths), r"\midrule"]

    def _format_body(self) -> list[str]:
        """Return the rows. If any is wrapped, they are spaced so that each one's lines read as a unit."""
        rows = [self._format_row(row, "t") for row in self.part.table.rows]
        if _has_wrapped_rows(self.part):
            return [f"{row} {WRAPPED_ROW_SPACE}" for row in rows[:-1]] + rows[-1:]
        return rows

    def _format_row(self, row: Sequence[str], position: str, has_fixed_widths: bool = False) -> str:
        """Return one row, in which wrapped cells are aligned at `position`: "t" for top or "b" for bottom.

        If it `has_fixed_widths`, each cell is padded to the width of its column.
        """
        cells = []
        for cell, width, alignment in zip(row, self.part.column_widths, self.part.table.alignments, strict=True):
            text = self._format_cell(cell, width, position, PARAGRAPH_ALIGNMENTS[alignment])
            if has_fixed_widths:
                text = rf"\makebox[{self._format_width(width)}][{alignment[0]}]{{{text}}}"
            cells.append(text)
        return " & ".join(cells) + r" \\"

    def _format_cell(self, cell: str, width: float, position: str, alignment: str) -> str:
        """Escape `cell`, in bold if it is a `BestCell`, and in a paragraph box if it is wider than `width`."""
        is_wrapped = measure_text(cell) > width
        text = _escape_paragraph(cell, width) if is_wrapped else escape_latex(cell)
        if isinstance(cell, BestCell):
            text = rf"\textbf{{{text}}}"
        if not is_wrapped:
            return text
        return rf"\parbox[{position}]{{{self._format_width(width)}}}{{{alignment}\strut {text}\strut}}"

    def _format_width(self, width: float) -> str:
        """Return `width`, which is in em, as a LaTeX length relative to the line."""
        fraction = math.floor(FRACTION_STEPS * width / self.line_width) / FRACTION_STEPS
        return rf"{fraction}\linewidth"


def _escape_paragraph(text: str, max_word_width: float = MAX_PARAGRAPH_WORD_WIDTH) -> str:
    """Escape `text`, and allow line breaks without a hyphen in each word that is wider than `max_word_width`."""
    if isinstance(text, BestCell):
        max_word_width /= BOLD_WIDTH_RATIO
    words = []
    for word in split_words(text):
        fragments = split_long_word(word, max_word_width)
        words.append(r"\allowbreak ".join(map(escape_latex, fragments)))
    return "".join(words)


def _format_continued_caption() -> str:
    """Return the caption of a longtable's later pages and parts, which the list of tables omits."""
    return rf"\caption[]{{{escape_latex(translate('(continued)'))}}}"


def _format_notes(table: Table) -> list[str]:
    """Return the lines that set the notes for readers below the table."""
    if not table.reader_notes:
        return []
    notes = [rf"\noindent {_escape_paragraph(note)}\par" for note in table.reader_notes]
    return [rf"\par\nopagebreak\smallskip{{{NOTE_FONT_SIZE.command}\raggedright", *notes, "}"]


def _count_row_lines(row: Sequence[str], part: TablePart) -> int:
    """Return the number of lines of the tallest cell of `row` in the columns of `part`."""
    return max(map(count_lines, row, part.column_widths, strict=True))


def _count_body_lines(part: TablePart) -> int:
    """Return the number of lines below the header of `part`."""
    return sum(_count_row_lines(row, part) for row in part.table.rows)


def _has_wrapped_rows(part: TablePart) -> bool:
    """Return whether any row below the header has several lines."""
    return _count_body_lines(part) > len(part.table.rows)


def _is_within_one_page(table: Table, parts: Sequence[TablePart]) -> bool:
    """Return whether the caption, `parts` and notes of `table` have at most `MAX_FLOAT_LINES` lines."""
    if len(table.rows) > MAX_FLOAT_LINES:
        return False
    line_count: float = count_lines(table.caption, CAPTION_LINE_WIDTH)
    line_count += sum(count_lines(note, NOTE_FONT_SIZE.line_width) for note in table.reader_notes)
    for part in parts:
        line_count += RULE_LINES
        line_count += _count_row_lines(part.table.header, part) + _count_body_lines(part)
        if _has_wrapped_rows(part):
            line_count += WRAPPED_ROW_SPACE_LINES * len(table.rows)
        if table.column_groups:
            groups = part.table.list_column_groups()
            line_count += max(count_lines(heading, part.measure_span(indices)) for heading, indices in groups)
    return line_count <= MAX_FLOAT_LINES
