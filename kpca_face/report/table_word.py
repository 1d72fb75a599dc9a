"""The Word form of a report's tables: one A4 document of three-line tables."""

import io
import re
from collections.abc import Sequence
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor
from docx.styles.style import ParagraphStyle

from kpca_face.report.language import translate
from kpca_face.report.table import BestCell, Table
from kpca_face.report.table_layout import COLUMN_GAP, TablePart, lay_out_table
from kpca_face.report.text_width import measure_fallback_text
from kpca_face.utils.text import escape_control_characters

PAGE_WIDTH = Mm(210)
PAGE_HEIGHT = Mm(297)
PAGE_MARGIN = Mm(25)
TEXT_WIDTH_TWIPS = PAGE_WIDTH.twips - 2 * PAGE_MARGIN.twips
LATIN_FONT = "Times New Roman"
EAST_ASIAN_FONT = "SimSun"
TABLE_FONT_SIZE = Pt(9)
EM_TWIPS = TABLE_FONT_SIZE.twips
CELL_TOLERANCE_TWIPS = 5  # taken from each margin, because Word breaks a number that just exceeds its cell
CAPTION_FONT_SIZE = Pt(10.5)
CELL_SPACING = Pt(2)
CAPTION_SPACE_BEFORE = Pt(18)
CAPTION_SPACE_AFTER = Pt(6)
CELL_STYLE = "TableText"
NOTE_STYLE = "TableNote"
OUTER_RULE = 'w:val="single" w:sz="12" w:color="000000"'  # The unit of w:sz is an eighth of a point.
INNER_RULE = 'w:val="single" w:sz="6" w:color="000000"'
MAX_UNBROKEN_ROWS = 20  # A table with more rows may break across pages.
XML_NONCHARACTER = re.compile("[\ufffe\uffff]")


def build_word_document(tables: Sequence[Table]) -> bytes:
    """Return the content of a .docx file with `tables`. Notes for the author become comments on the caption."""
    document = _create_document()
    # Each cell has half of the gap on both sides, also at the edges of the table.
    line_width = TEXT_WIDTH_TWIPS / EM_TWIPS - COLUMN_GAP
    for number, table in enumerate(tables, start=1):
        _add_caption(document, table, number)
        for index, part in enumerate(lay_out_table(table, line_width, measure_fallback_text)):
            if index > 0:  # Word merges tables that no paragraph separates.
                separator = document.add_paragraph(translate("(continued)"), NOTE_STYLE)
                separator.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                separator.paragraph_format.keep_with_next = True
            # The cell objects of python-docx are too slow for a sweep with thousands of rows.
            document.element.body.sectPr.addprevious(parse_xml(_format_table_xml(part)))
        for note in table.reader_notes:
            document.add_paragraph(_escape_invalid_characters(note), NOTE_STYLE)
    return _save_reproducibly(document)


def _create_document() -> Document:
    """Return an empty A4 document with the styles of captions, cells and notes."""
    document = docx.Document()
    document.core_properties.author = ""
    document.core_properties.comments = ""
    section = document.sections[0]
    section.page_width = PAGE_WIDTH
    section.page_height = PAGE_HEIGHT
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = PAGE_MARGIN
    for name in CELL_STYLE, NOTE_STYLE:
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        _set_font(style, TABLE_FONT_SIZE)
        style.paragraph_format.space_before = CELL_SPACING
        style.paragraph_format.space_after = CELL_SPACING
        style.paragraph_format.line_spacing = 1
    caption_style = document.styles["Caption"]
    _set_font(caption_style, CAPTION_FONT_SIZE)
    caption_style.paragraph_format.alignment = WD_ALIGN_PARAGRAPH.CENTER
    caption_style.paragraph_format.space_before = CAPTION_SPACE_BEFORE
    caption_style.paragraph_format.space_after = CAPTION_SPACE_AFTER
    caption_style.paragraph_format.keep_with_next = True
    return document


def _set_font(style: ParagraphStyle, size: Pt) -> None:
    """Give `style` the regular black Latin and East Asian fonts at `size`."""
    style.font.name = LATIN_FONT
    style.font.size = size
    style.font.bold = False
    style.font.color.rgb = RGBColor(0, 0, 0)
    style.element.rPr.rFonts.set(qn("w:eastAsia"), EAST_ASIAN_FONT)


def _add_caption(document: Document, table: Table, number: int) -> None:
    """Append the caption of `table`. Its `number` is a field, which Word renumbers in another document."""
    sequence_name = translate("Table")
    paragraph = document.add_paragraph(f"{sequence_name} ", "Caption")
    field = (
        rf'<w:fldSimple {nsdecls("w")} w:instr="SEQ {sequence_name} \* ARABIC">'
        f"<w:r><w:t>{number}</w:t></w:r></w:fldSimple>"
    )
    paragraph.paragraph_format.element.append(parse_xml(field))
    run = paragraph.add_run(f"  {_escape_invalid_characters(table.caption)}")
    if table.author_notes:
        text = "\n".join(map(_escape_invalid_characters, table.author_notes))
        comment = document.add_comment(run, text, author="kpca-face")
        del comment._element.attrib[qn("w:date")]  # The current time would make each file differ.


def _format_table_xml(part: TablePart) -> str:
    """Return a `w:tbl` element as wide as the text, with a rule at the top, below the header and at the bottom."""
    table = part.table
    padded_widths = [(width + COLUMN_GAP) * EM_TWIPS for width in part.column_widths]
    spare_width = (TEXT_WIDTH_TWIPS - sum(padded_widths)) / len(padded_widths)
    widths = [int(width + spare_width) for width in padded_widths]
    margin = f'w:w="{int(COLUMN_GAP / 2 * EM_TWIPS) - CELL_TOLERANCE_TWIPS}" w:type="dxa"'
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    rows = _format_header_xml(table, widths)
    alignments = table.alignments
    for row_number, row in enumerate(table.rows, start=1):
        keep_with_next = row_number < len(table.rows) <= MAX_UNBROKEN_ROWS
        cells = [
            _format_cell_xml(cell, width, alignment, keep_with_next=keep_with_next)
            for cell, width, alignment in zip(row, widths, alignments, strict=True)
        ]
        rows.append(f"<w:tr><w:trPr><w:cantSplit/></w:trPr>{''.join(cells)}</w:tr>")
    return (
        f"<w:tbl {nsdecls('w')}><w:tblPr>"
        f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/><w:jc w:val="center"/>'
        f"<w:tblBorders><w:top {OUTER_RULE}/><w:bottom {OUTER_RULE}/></w:tblBorders>"
        f'<w:tblLayout w:type="fixed"/><w:tblCellMar><w:left {margin}/><w:right {margin}/></w:tblCellMar>'
        f"</w:tblPr><w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


def _format_header_xml(table: Table, widths: Sequence[int]) -> list[str]:
    """Return the rows of group headings, if any, and of column headings, which Word repeats on each page."""
    bottom_alignment = '<w:vAlign w:val="bottom"/>'
    rows = []
    if table.column_groups:
        cells = [_format_cell_xml("", width, "left") for width in widths[: table.label_column_count]]
        for heading, indices in table.list_column_groups():
            width = sum(widths[index] for index in indices)
            span = f'<w:gridSpan w:val="{len(indices)}"/>{bottom_alignment}'
            cells.append(_format_cell_xml(heading, width, "center", span, is_underlined=bool(heading)))
        rows.append(cells)
    rule = f"<w:tcBorders><w:bottom {INNER_RULE}/></w:tcBorders>{bottom_alignment}"
    columns = zip(table.header, widths, table.alignments, strict=True)
    rows.append([_format_cell_xml(heading, width, alignment, rule) for heading, width, alignment in columns])
    return [f"<w:tr><w:trPr><w:cantSplit/><w:tblHeader/></w:trPr>{''.join(cells)}</w:tr>" for cells in rows]


def _format_cell_xml(
    text: str,
    width: int,
    alignment: str,
    cell_properties: str = "",
    *,
    keep_with_next: bool = True,
    is_underlined: bool = False,
) -> str:
    """Return a `w:tc` element of `width` twips, in bold if `text` is a `BestCell`. `cell_properties` is XML."""
    paragraph_properties = f'<w:pStyle w:val="{CELL_STYLE}"/>'
    if keep_with_next:
        paragraph_properties += "<w:keepNext/>"
    if is_underlined:  # Unlike a cell's border, a paragraph's leaves a gap between adjacent groups.
        paragraph_properties += f'<w:pBdr><w:bottom {INNER_RULE} w:space="2"/></w:pBdr>'
    run_properties = "<w:rPr><w:b/></w:rPr>" if isinstance(text, BestCell) else ""
    return (
        f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{cell_properties}</w:tcPr>'
        f'<w:p><w:pPr>{paragraph_properties}<w:jc w:val="{alignment}"/></w:pPr>'
        f'<w:r>{run_properties}<w:t xml:space="preserve">{escape(_escape_invalid_characters(text))}</w:t></w:r>'
        "</w:p></w:tc>"
    )


def _escape_invalid_characters(text: str) -> str:
    """Replace the characters that XML cannot hold, and other control characters, with Python escape sequences."""
    return XML_NONCHARACTER.sub(lambda match: rf"\u{ord(match[0]):04x}", escape_control_characters(text))


def _save_reproducibly(document: Document) -> bytes:
    """Return the content of the file of `document`, with a constant time stamp on each member of the archive."""
    saved_buffer = io.BytesIO()
    document.save(saved_buffer)
    output_buffer = io.BytesIO()
    with ZipFile(saved_buffer) as saved_archive, ZipFile(output_buffer, "w") as output_archive:
        for name in saved_archive.namelist():
            output_archive.writestr(ZipInfo(name), saved_archive.read(name), ZIP_DEFLATED)
    return output_buffer.getvalue()
