"""Writing the tables of a report in every file format."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from kpca_face.report.table import ReportTable
from kpca_face.report.table_latex import format_latex_table
from kpca_face.report.table_markdown import format_markdown_table
from kpca_face.report.table_word import build_word_document
from kpca_face.utils.csv_files import write_rows
from kpca_face.utils.files import open_atomic, write_text

LABEL_DIGEST_LENGTH = 6


def write_tables(
    tables: Sequence[ReportTable], output_directory: Path, label_prefix: str, document_filename: str = "tables.docx"
) -> None:
    """Write NAME.md, NAME.tex and, if it has records, NAME.csv for each of `tables`, and one Word file of all.

    A LaTeX label consists of `label_prefix`, the table's name and a digest of the path of `output_directory`. It thus
    differs between directories, and a thesis's references survive a new report or run in the same directory.
    """
    directory_digest = hashlib.sha256(os.fsencode(output_directory.resolve())).hexdigest()[:LABEL_DIGEST_LENGTH]
    for report_table in tables:
        name = report_table.name
        slug = re.sub(r"[^a-z0-9]+", "-", f"{label_prefix}-{name}".lower()).strip("-")
        label = f"tab:{slug}-{directory_digest}"
        write_text(output_directory / f"{name}.md", format_markdown_table(report_table.table))
        write_text(output_directory / f"{name}.tex", format_latex_table(report_table.table, label))
        if records := report_table.records:
            write_rows(output_directory / f"{name}.csv", list(records[0]), (record.values() for record in records))
    with open_atomic(output_directory / document_filename, binary=True) as stream:
        stream.write(build_word_document([report_table.table for report_table in tables]))
