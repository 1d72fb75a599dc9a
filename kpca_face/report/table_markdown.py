"""The Markdown form of a table."""

from kpca_face.report.table import BestCell, Table
from kpca_face.utils.text import escape_markdown, escape_markdown_paragraph


def format_markdown_table(table: Table) -> str:
    """Return the caption, a pipe table and the notes."""
    caption = escape_markdown_paragraph(table.caption)
    notes = map(escape_markdown_paragraph, table.notes)
    return "\n\n".join([caption, table.format_grid(_format_cell, "pipe"), *notes]) + "\n"


def _format_cell(cell: str) -> str:
    """Escape `cell`, in bold if it is a `BestCell`."""
    text = escape_markdown(cell)
    return f"**{text}**" if isinstance(cell, BestCell) else text
