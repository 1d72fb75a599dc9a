"""User-supplied names remain plain text in CSV, Markdown, LaTeX, HTML and the terminal."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import kpca_face
from helpers import assert_cli_succeeds, read_csv_rows, write_npz
from kpca_face.utils.csv_files import read_rows, write_rows

METHOD_NAMES = ["_a_b 50% & $x^$", "=SUM(1,2)", "[bold]*a|b* <i>#1~\\{"]
PERSON_NAMES = ["<b>x</b>", "=1+1", "@me", "'+quoted", "[red]\x1b[2J", '"><img src=x>']
DATASET_FILENAME = "a_&.npz"
NAME_COLUMNS = {"method", "against", "person", "image", "match"}


@pytest.fixture(scope="module")
def markup_results(faces, tmp_path_factory):
    """A full report in which every name contains markup of some output format."""
    directory = tmp_path_factory.mktemp("markup")
    renamed_faces = replace(faces, owners=[PERSON_NAMES[label] for label in faces.labels])
    methods = dict(zip(METHOD_NAMES, ["linear", "gaussian", "gaussian + 0.1*linear"], strict=True))
    config = {"methods": methods, "split": {"train": 1, "repeats": 4}, "timing": 1, "name": "</title><b>x</b>"}
    dataset_path = write_npz(renamed_faces, directory / DATASET_FILENAME)
    return kpca_face.run(config, data=dataset_path, out=directory / "out", report=True)


def test_csv_names_are_not_formulas_and_load_unchanged(markup_results):
    """No name in a CSV file starts with =, +, - or @, and `Results.rows` returns the original names."""
    for path in markup_results.folder.glob("*.csv"):
        names = []
        for row in read_csv_rows(path):
            names += [row[column] for column in row.keys() & NAME_COLUMNS]
        assert names
        assert not [name for name in names if name.startswith(("=", "+", "-", "@"))], path
    assert {row["person"] for row in markup_results.rows("predictions.csv")} == set(PERSON_NAMES)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_name_round_trips_through_csv(name):
    write_rows(Path("names.csv"), ["name", "number"], [[name, 1]])
    assert [row for _, row in read_rows(Path("names.csv"), [])] == [{"name": name, "number": "1"}]


def test_names_are_escaped_in_markdown_and_terminal(markup_results):
    """rates.md has literal names and no markup but the bold cells of rates.tex; `data` escapes control characters."""
    markdown = (markup_results.folder / "rates.md").read_text(encoding="utf-8")
    latex = (markup_results.folder / "rates.tex").read_text(encoding="utf-8")
    inline_tokens = []
    for token in MarkdownIt().enable(["table", "strikethrough"]).parse(markdown):
        inline_tokens += token.children or []
    token_types = [token.type for token in inline_tokens]
    assert set(token_types) == {"text", "strong_open", "strong_close"}
    assert token_types.count("strong_open") == latex.count("textbf")
    assert set(METHOD_NAMES) <= {token.content for token in inline_tokens}
    output = assert_cli_succeeds("data", markup_results.folder.parent / DATASET_FILENAME).stdout
    assert "[red]\\x1b[2J" in output


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_tables_compile(markup_results):
    """The report has exactly eight .tex tables, and pdflatex compiles them with booktabs and longtable."""
    paths = list(markup_results.folder.glob("*.tex"))
    expected_names = {"rates", "comparisons", "best-comparisons", "times", "stages", "shares", "parameters", "macro"}
    assert {path.stem for path in paths} == expected_names
    tables = [path.read_text(encoding="utf-8") for path in paths]
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    Path("all.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), encoding="utf-8")
    process = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all"], capture_output=True)
    assert process.returncode == 0, process.stdout.decode(errors="replace")[-1500:]


def test_page_renders_names_as_text_without_network_requests(markup_results, browser):
    """The page also logs no error, shows its result, seven figures and thumbnails, and fits a width of 360 pixels."""
    page_url = (markup_results.folder / "report.html").as_uri()
    errors = []
    requested_urls = []
    page = browser.new_page()
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requested_urls.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(page_url)
    assert errors == []
    assert [url for url in requested_urls if not url.startswith("data:")] == [page_url]
    assert "<b>x</b>" in page.inner_text("details[open] .gallery")
    assert "significant" in page.inner_text(".result")
    assert page.locator("b, i, img:not(.figure)").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7
    assert "data:image/jpeg" in page.evaluate("getComputedStyle(document.querySelector('.face')).backgroundImage")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
