"""Tables fit an A4 page in LaTeX and Word, and keep users' text in every format."""

import io
import json
import re
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

import docx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib import get_data_path
from PIL import ImageFont

from helpers import SMALL_DATASET, assert_cli_succeeds, write_config
from kpca_face.report.compare import load_study
from kpca_face.report.comparisons import compare_methods
from kpca_face.report.language import use_language
from kpca_face.report.summary import ResultSummary
from kpca_face.report.table import AuthorNote, BestCell, ReportTable, Table
from kpca_face.report.table_files import write_tables
from kpca_face.report.table_latex import MAX_FLOAT_LINES
from kpca_face.report.table_layout import COLUMN_GAP, lay_out_table
from kpca_face.report.table_markdown import format_markdown_table
from kpca_face.report.table_word import TABLE_FONT_SIZE, build_word_document
from kpca_face.report.tables import build_report_tables
from kpca_face.result_store.reader import Results

LONG_NAMES = [
    "W" * 100,
    "kernel_fisher_" * 7,
    "0.25*gaussian(sigma2=auto, features=gabor) + 0.75*polynomial(degree=3, features=lbp) + 0.1*linear",
    "[α] <50%> & $x^2$ #1 ~{a|b}\\",
]
CHINESE_NAMES = ["核主成分分析" * 16, "基于Gabor特征的2D核方法v2" * 4, "主成分"]
SHORT_NAMES = ["pca", "KPCA-MKL"]
ACCURACY_TEXT = "93.5 ± 1.2 (40)"
LATEX_PROBLEM = re.compile(r"^.*(?:Overfull|Float too large|multiply.defined|Missing character).*$", re.MULTILINE)

requires_pdflatex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def build_stress_tables(names):
    """Return tables with `names` in every position, and with many rows, value columns, label columns and groups."""
    caption = f"Recognition rate in % on {names[0]} (400 images of 40 people), 10 random splits."
    notes = [f"{names[1]}: mean ± standard deviation.", AuthorNote(names[0])]
    accuracy_cells = [BestCell(ACCURACY_TEXT), ACCURACY_TEXT]
    paired_groups = [name for name in names * 2 for _ in range(2)]
    study_groups = [name for name in names for _ in range(5)]
    return [
        Table(
            caption, ["method", "threshold 95%", "tuned threshold"], [[name, *accuracy_cells] for name in names], notes
        ),
        Table(caption, ["threshold", *names * 3], [["95%", *[BestCell(ACCURACY_TEXT)] * 3 * len(names)]] * 3, notes),
        Table(
            caption, ["method", "against", "a", "b"], [[name, name, *accuracy_cells] for name in names] * 12, notes, 2
        ),
        Table(caption, [*["threshold"] * 9, "rate"], [[*[name] * 9, ACCURACY_TEXT] for name in names], notes, 9),
        Table(caption, ["method", *names], [[BestCell(name)] * (1 + len(names)) for name in names], notes),
        Table(
            caption,
            ["threshold", *["ms", "rate"] * 2 * len(names)],
            [["95%", *accuracy_cells * 2 * len(names)]],
            notes,
            1,
            paired_groups,
        ),
        Table(
            caption,
            ["method", *["train 2"] * len(study_groups)],
            [[name, *["93.52 ± 1.25"] * len(study_groups)] for name in names],
            notes,
            1,
            study_groups,
        ),
        *(Table("Rates.", ["method", "rate"], [["pca", ACCURACY_TEXT]] * count) for count in (MAX_FLOAT_LINES - 4, 45)),
    ]


def write_stress_tables(directory_name, names):
    """Write the result of `build_stress_tables` to a new directory, and return the paths of its .tex files."""
    directory = Path(directory_name)
    directory.mkdir()
    tables = [ReportTable(f"table{index}", table, []) for index, table in enumerate(build_stress_tables(names))]
    write_tables(tables, directory, "stress")
    return sorted(directory.glob("*.tex"))


def write_result_tables(directory_name, *arguments):
    """Run the command in `arguments`, and write its report's tables without the figures, which are slow."""
    assert_cli_succeeds(*arguments, "--no-report", "--out", directory_name)
    summary = ResultSummary(Results(Path(directory_name)))
    write_tables(list(build_report_tables(summary, compare_methods(summary))), Path(directory_name), "preset-orl")


def find_latex_problems(paths, font_size, engine="pdflatex", packages="booktabs,longtable"):
    """Compile `paths` in one A4 article, and return the log's lines on overflows, duplicate labels and lost glyphs."""
    inputs = [rf"\input{{{path.as_posix()}}}" for path in paths]
    preamble = rf"\documentclass[a4paper,{font_size}pt]{{article}}\usepackage{{{packages}}}\begin{{document}}"
    Path("thesis.tex").write_text("\n".join([preamble, *inputs, r"\end{document}"]), encoding="utf-8")
    Path("thesis.aux").unlink(missing_ok=True)
    for _ in range(2):  # The second pass reads the labels.
        process = subprocess.run([engine, "-halt-on-error", "-interaction=nonstopmode", "thesis"], capture_output=True)
        assert process.returncode == 0, process.stdout.decode(errors="replace")[-1500:]
    return LATEX_PROBLEM.findall(Path("thesis.log").read_text(encoding="utf-8", errors="replace"))


@requires_pdflatex
def test_all_tables_fit_one_a4_article():
    """The tables of runs, a sweep and a comparison, and extreme ones, compile together at each font size."""
    config = write_config({LONG_NAMES[1]: "linear", "pca": "linear", "sum": "gaussian + 0.1*linear"})
    write_result_tables("first/run", "run", config, "--set", "timing=1")
    write_result_tables("second/run", "run", config)
    write_result_tables("open-set", "run", config, "--set", "split.strangers=2")
    write_result_tables("sweep", "sweep", config, "--sigma2", "10,100", "--train", "2,3")
    assert_cli_succeeds("compare", "first/run", "second/run", "--out", "comparison")
    datasets = json.dumps({"small": SMALL_DATASET, LONG_NAMES[1][:50]: SMALL_DATASET | {"seed": 1}})
    Path("study.yaml").write_text(
        f"datasets: {datasets}\nmethods: {{pca: linear, {LONG_NAMES[1]}: gaussian}}", encoding="utf-8"
    )
    assert_cli_succeeds(
        "sweep", "study.yaml", "--set", "split.repeats=2", "--train", "2,3", "--no-report", "--out", "study"
    )
    write_tables(load_study(Path("study"), "pca").build_tables(), Path("study"), "study")
    write_stress_tables("long", LONG_NAMES)
    write_stress_tables("short", SHORT_NAMES)
    paths = sorted(Path().glob("*/**/*.tex"))
    expected_names = {"rates", "comparisons", "times", "stages", "shares", "roc", "compare", "study", "study-tests"}
    assert expected_names <= {path.stem for path in paths}
    for font_size in 10, 11, 12:
        assert find_latex_problems(paths, font_size) == []


@pytest.mark.skipif(not shutil.which("xelatex"), reason="xelatex is not installed")
def test_chinese_tables_fit_one_a4_article():
    """Chinese names wrap, and each file names the package for them."""
    if subprocess.run(["kpsewhich", "ctex.sty"], capture_output=True).returncode:
        pytest.skip("ctex is not installed")
    with use_language("zh"):
        paths = write_stress_tables("chinese", CHINESE_NAMES)
    assert r"% Requires \usepackage{ctex}" in paths[0].read_text(encoding="utf-8")
    assert find_latex_problems(paths, 12, "xelatex", "booktabs,longtable,ctex") == []


@requires_pdflatex
def test_tables_compile_with_the_packages_that_they_name():
    """A table that fits one page needs only booktabs, and a longer one names longtable."""
    paths = write_stress_tables("short", SHORT_NAMES)
    float_paths = [path for path in paths if "% Requires \\usepackage{booktabs}\n" in path.read_text(encoding="utf-8")]
    assert paths[0] in float_paths
    assert r"% Requires \usepackage{booktabs,longtable}" in paths[-1].read_text(encoding="utf-8")
    assert find_latex_problems(float_paths, 11, packages="booktabs") == []


@requires_pdflatex
def test_longtable_is_final_after_one_pass():
    """The second pass, which knows the widths of the body, moves nothing."""
    table = Table("Tests.", ["method", "p", "Holm p"], [[LONG_NAMES[2], "<0.001", "0.250"]] * 45)
    write_tables([ReportTable("tests", table, [])], Path(), "one-pass")
    Path("thesis.tex").write_text(
        r"\pdfinfoomitdate=1\pdftrailerid{}\documentclass{article}\usepackage{booktabs,longtable}"
        r"\begin{document}\input{tests}\end{document}",
        encoding="utf-8",
    )
    outputs = []
    for _ in range(2):
        subprocess.run(["pdflatex", "-interaction=nonstopmode", "thesis"], capture_output=True, check=True)
        outputs.append(Path("thesis.pdf").read_bytes())
    assert outputs[0] == outputs[1]


def test_word_values_and_headings_fit_their_cells_in_fallback_font():
    """Beside a long name, bold rates, an interval and a one-word heading stay on one line in DejaVu Serif."""
    values = [BestCell("97.50 ± 1.80"), BestCell("100.00 ± 0.00"), "94.67 ± 1.89", "−12.90 to +13.46"]
    table = Table("Rates.", ["method", *"abcd", "significant"], [[LONG_NAMES[2], *values, "no"]])
    (word_table,) = docx.Document(io.BytesIO(build_word_document([table]))).tables
    font_size = 1000
    for value, cell in zip([*values, "significant"], word_table.rows[1].cells[1:], strict=True):
        filename = "DejaVuSerif-Bold.ttf" if isinstance(value, BestCell) else "DejaVuSerif.ttf"
        font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf", filename), font_size)
        assert font.getlength(value) / font_size + COLUMN_GAP <= cell.width / TABLE_FONT_SIZE


def test_terminal_table_aligns_chinese_text():
    """A Chinese character occupies two terminal columns."""
    text = Table("Rates.", ["method", "rate"], [["主成分分析", "90.0"], ["kernel-pca", "95.0"]]).to_text()
    assert text.splitlines()[-2:] == ["主成分分析    90.0", "kernel-pca    95.0"]


def test_label_survives_changed_table_in_same_directory():
    """A reference to a table stays valid when its directory gets other results, however the path is written."""
    labels = []
    for accuracy, directory in ("90.0", Path()), ("95.0", Path.cwd()):
        write_tables(
            [ReportTable("rates", Table("Rates.", ["method", "rate"], [["pca", accuracy]]), [])], directory, "orl"
        )
        labels += re.findall(r"\\label\{(tab:orl-rates-\w+)\}", Path("rates.tex").read_text(encoding="utf-8"))
    assert labels[0] == labels[1]


@given(st.lists(st.text("aW 核", min_size=1, max_size=60), min_size=1, max_size=9, unique=True), st.integers(1, 6))
def test_layout_keeps_each_time_beside_its_rate(methods, label_count):
    """Every part fits the line and has whole pairs, and the parts hold each column once and in order."""
    line_width = 36
    groups = [method for method in methods for _ in range(2)]
    header = [*["threshold"] * label_count, *["ms", "rate"] * len(methods)]
    table = Table("Times.", header, [[ACCURACY_TEXT] * len(header)], [], label_count, groups)
    parts = lay_out_table(table, line_width)
    assert [group for part in parts for group in part.table.column_groups] == groups
    for part in parts:
        assert sum(part.column_widths) + COLUMN_GAP * (len(part.column_widths) - 1) <= line_width + 1e-9
    for part_table in *(part.table for part in parts), *table.split_columns():
        assert (len(part_table.header) - label_count) % 2 == 0


@given(st.from_regex(r"[-#+>=*_1.) x]{0,6}x", fullmatch=True))
@example("# x")
@example("- x")
@example("1. x")
@example("> x")
@example("    x")
def test_markdown_caption_and_note_stay_paragraphs(text):
    """Text that starts like a heading, list, quotation or code block renders literally."""
    markdown = format_markdown_table(Table(text, ["method", "rate"], [["pca", ACCURACY_TEXT]], [text]))
    tokens = MarkdownIt().enable("table").parse(markdown)
    for opening, inline, _ in tokens[:3], tokens[-3:]:
        assert opening.type == "paragraph_open"
        assert [(child.type, child.content) for child in inline.children] == [("text", text.strip())]


def test_word_table_has_three_lines_and_its_text():
    """The document has the caption, spanning and repeated headings, bold best cells, notes and comments."""
    rows = [["<b>核</b> & \x1b\ufffe", BestCell("95.0"), "90.0"]]
    table = Table("Rates.", ["method", "2", "5"], rows, ["Mean.", AuthorNote("Give credit.")], 1, ["orl", "orl"])
    document = docx.Document(io.BytesIO(build_word_document([table])))
    (word_table,) = document.tables
    expected_cells = [["", "orl", "orl"], ["method", "2", "5"], [r"<b>核</b> & \x1b\ufffe", "95.0", "90.0"]]
    assert [[cell.text for cell in row.cells] for row in word_table.rows] == expected_cells
    assert [cell.paragraphs[0].runs[0].bold for cell in word_table.rows[2].cells] == [None, True, None]
    assert document.element.xpath("string(w:body/w:p[1])") == "Table 1  Rates."
    assert [paragraph.text for paragraph in document.paragraphs[1:]] == ["Mean."]
    assert [comment.text for comment in document.comments] == ["Give credit."]
    assert len(document.element.xpath("//w:tblHeader")) == 2
    borders = document.element.xpath("//w:tblBorders/* | //w:tr[2]/w:tc[1]//w:tcBorders/*")
    assert [border.tag.partition("}")[2] for border in borders] == ["top", "bottom", "bottom"]
    assert document.styles["TableText"].element.xpath(".//w:rFonts/@w:eastAsia") == ["SimSun"]


def test_word_tables_fit_a4_and_have_no_time_stamp():
    """No table is wider than the text, and neither the archive nor a comment records the current time."""
    content = build_word_document(build_stress_tables(LONG_NAMES + CHINESE_NAMES))
    document = docx.Document(io.BytesIO(content))
    section = document.sections[0]
    assert round(section.page_width.mm) == 210
    table_widths = [sum(column.width for column in table.columns) for table in document.tables]
    assert max(table_widths) <= section.page_width - section.left_margin - section.right_margin
    assert {member.date_time[0] for member in ZipFile(io.BytesIO(content)).infolist()} == {1980}
    assert {comment.timestamp for comment in document.comments} == {None}


@settings(max_examples=10)
@given(st.text(st.characters()))
def test_word_document_opens_with_any_text(text):
    """Control characters, surrogates and markup in any position leave the XML valid."""
    table = Table(text, [text, text], [[text, text]], [text, AuthorNote(text)], 1, [text])
    assert len(docx.Document(io.BytesIO(build_word_document([table]))).tables) == 1
