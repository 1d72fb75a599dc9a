"""The definitions, layout and reproduction instructions of report.html."""

import base64
import html
import re
import shlex
import subprocess
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

import kpca_face
from helpers import assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config, write_npz
from kpca_face.datasets.sources.synthetic import generate_faces
from report_helpers import COMBINED_METHOD, LONG_METHOD_NAME

UNBREAKABLE_METHOD_NAME = "x" * 88
RIGHT_EDGE_SCRIPT = (
    "Math.max(...[...document.querySelectorAll('td, .result')].map(element => element.getBoundingClientRect().right))"
)


@pytest.fixture(scope="module")
def large_sweep(tmp_path_factory):
    """The results and report of a sweep with 12 methods, two of which have long names."""
    directory = tmp_path_factory.mktemp("sweep")
    methods = {LONG_METHOD_NAME: COMBINED_METHOD, UNBREAKABLE_METHOD_NAME: "linear"}
    methods |= {f"m{count}": {"kernel": "linear", "components": count} for count in range(3, 13)}
    sweep = {"sigma2": [1, 3, 10, 30], "b": [0, 1e-5, 0.1]}
    config = {"methods": methods, "split": {"train": 3, "repeats": 2}, "threshold": [0.8, 0.9], "sweep": sweep}
    dataset_path = write_npz(generate_faces(6, 5, (16, 16), 0), directory / "set.npz")
    return kpca_face.run(config, data=dataset_path, out=directory / "out", report=True)


def get_report_url(results):
    """Return the file URL of the report of `results`."""
    return (results.folder.absolute() / "report.html").as_uri()


def remove_whitespace(text):
    """Return `text` without whitespace, so that line breaks do not affect comparisons."""
    return "".join(text.split())


def test_page_defines_terms_before_tables_that_use_them(no_figures):
    """Each definition precedes the term's column header, and the unused term "fold" is not defined."""
    kpca_face.run(write_config(split={"train": 4, "repeats": 2, "strangers": 2}), out="out", report=True)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<dt>threshold</dt> <dd>The share of the variance that the kept components carry." in page
    for term in "threshold", "Holm p", "equal error":
        assert page.index(f"<dt>{term}</dt>") < page.index(f">{term}</th>")
    assert page.index("<dt>stranger</dt>") < page.index("<table")
    assert "<dt>fold</dt>" not in page


def test_page_contains_everything_needed_to_repeat_experiment(face_directory, monkeypatch):
    """The embedded files and the printed command reproduce runs.csv in another directory, with the dataset moved."""
    config = write_config(split={"train": 3, "repeats": 2, "seed": 5})
    run_and_read_rows("run", config, "--data", face_directory, output_directory="first")
    config = write_config({"m": "gaussian"}, split={"file": "first/splits.csv"})
    assert_cli_succeeds("run", config, "--data", face_directory, "--out", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    expected_rows = read_csv_rows("out/runs.csv")
    dataset_path = face_directory.rename(face_directory.with_name("moved"))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for filename, content in re.findall(r'download="(.+?)" href="data:.+?,(.+?)"', page):
        Path(filename).write_bytes(base64.b64decode(content))
    command = html.unescape(re.search(r'id="command">(.+?)<', page)[1])
    _, *arguments = shlex.split(command.replace("PATH", shlex.quote(str(dataset_path))))
    assert_cli_succeeds(*arguments, "--no-report")
    assert read_csv_rows("again/runs.csv") == expected_rows


@pytest.mark.parametrize(("experiment", "min_cell_count"), [("sweep", 2000), ("run", 50)])
def test_printed_page_contains_every_table_cell(browser, large_sweep, experiment, min_cell_count):
    """The text of the page printed as an A4 PDF contains every cell and the statement of significance."""
    results = large_sweep
    if experiment == "run":
        results = kpca_face.run(write_config({LONG_METHOD_NAME: "linear", "kpca": "gaussian"}), report=True)
    page = browser.new_page()
    page.goto(get_report_url(results))
    page.pdf(path="page.pdf", format="A4")
    printed_text = remove_whitespace(subprocess.check_output(["pdftotext", "-raw", "page.pdf", "-"], text=True))
    printed_text = printed_text.replace("-", "")  # A hyphen at a line break may be dropped.
    cell_counts = Counter(map(remove_whitespace, page.locator("td").all_text_contents()))
    assert cell_counts.total() > min_cell_count
    missing_cells = [cell for cell, count in cell_counts.items() if printed_text.count(cell.replace("-", "")) < count]
    assert missing_cells == []
    assert "significantatthe5%level" in printed_text


def test_tables_fit_desktop_and_phone_viewports(browser, large_sweep):
    """At widths of 1280, 800 and 360 pixels no cell overflows, and the result starts in the top 150 pixels."""
    methods = {UNBREAKABLE_METHOD_NAME: "linear", LONG_METHOD_NAME: "gaussian"}
    run_results = kpca_face.run(write_config(methods, threshold=[0.7, 0.8, 0.9, 0.95]), report=True)
    for results, width in product((large_sweep, run_results), (1280, 800, 360)):
        page = browser.new_page(viewport={"width": width, "height": 740})
        page.goto(get_report_url(results))
        assert page.evaluate(RIGHT_EDGE_SCRIPT) <= width
        assert page.locator(".result p").first.bounding_box()["y"] < 150
