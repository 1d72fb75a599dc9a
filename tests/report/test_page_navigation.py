"""The title, table of contents, file links and file index of report.html."""

import base64
import html
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest

import kpca_face
from helpers import assert_cli_succeeds, write_config, write_pairs
from kpca_face.report.file_index import describe_result_files
from kpca_face.result_store.columns import COLUMNS_BY_FILE
from kpca_face.result_store.writer import REPORT_FILES
from report_helpers import COMBINED_METHOD

FIGURE_FONT_SIZES_SCRIPT = """() => [...document.querySelectorAll('img.figure')].map(image => {
    const svg = atob(image.src.split(',')[1]);
    const widthInPoints = parseFloat(svg.match(/<svg[^>]* width="([\\d.]+)pt"/)[1]);
    const sizes = [...svg.matchAll(/font(?:-size)?: (?:\\d+ )?([\\d.]+)px/g)].map(match => parseFloat(match[1]));
    return Math.max(...sizes) * image.getBoundingClientRect().width / widthInPoints;
})"""


@pytest.fixture(scope="module")
def full_directory(tmp_path_factory):
    """The result directory of a run with impostors, learned weights, scores and timings."""
    config = {
        "dataset": {"name": "synthetic", "people": 7, "images": 5, "size": "16x16"},
        "split": {"train": 3, "repeats": 2, "strangers": 2, "false_accept": 0.2},
        "methods": {"pca": "linear", "combined": {"kernel": "gaussian + linear", "weights": "alignf"}},
        "threshold": [0.9],
        "scores": True,
        "timing": 1,
    }
    return kpca_face.run(config, out=tmp_path_factory.mktemp("full") / "out", report=True).folder


def read_page(directory):
    """Return the text of report.html in `directory`."""
    return Path(directory, "report.html").read_text(encoding="utf-8")


def list_linked_files(markup):
    """Return the targets of the relative links in `markup`."""
    return [unquote(target) for target in re.findall(r'<a href="([^#"][^"]*)"', markup)]


def assert_index_lists_directory(directory):
    """Assert that the page's file index has each file of `directory` once, and no other."""
    file_index = read_page(directory).partition('<h2 id="files">')[2]
    assert sorted(list_linked_files(file_index)) == sorted(path.name for path in Path(directory).iterdir())


def test_index_lists_every_file_of_run(full_directory):
    """A file that is written without a description is missing from the index."""
    assert_index_lists_directory(full_directory)


def test_index_lists_every_file_of_sweep_and_verification(no_figures, faces, face_directory):
    """These experiments write other files, among them pairs.txt and the backup of an edited config."""
    config = write_config({"pca": "linear", "combined": COMBINED_METHOD}, sweep={"b": [0.1, 1]})
    assert_cli_succeeds("run", config, "--out", "sweep")
    assert_index_lists_directory("sweep")
    config = write_config(split={"kind": "pairs", "file": write_pairs(faces.people, folds=3)})
    assert_cli_succeeds("run", config, "--data", face_directory, "--out", "pairs", "--no-report")
    Path("pairs/config.yaml").write_text("name: edited", encoding="utf-8")
    assert_cli_succeeds("run", config, "--data", face_directory, "--out", "pairs")
    assert Path("pairs/config-1.yaml").exists()
    assert_index_lists_directory("pairs")


def test_every_declared_file_has_description():
    """This covers the files that the other tests' experiments do not write."""
    described_paths = set()
    for group in describe_result_files(Path(), "report.html"):
        for stem in group.description_by_stem:
            described_paths.update(stem + suffix for suffix in group.suffixes)
    assert {*REPORT_FILES, *COLUMNS_BY_FILE} - described_paths == set()


def test_each_table_and_figure_links_to_its_files(full_directory):
    """Above the index, the page links to every file of a table or figure, and to no missing file."""
    linked_files = set(list_linked_files(read_page(full_directory).partition('<h2 id="files">')[0]))
    filenames = {path.name for path in full_directory.iterdir()}
    assert linked_files <= filenames
    assert (filenames & set(REPORT_FILES)) - linked_files <= {"report.html", "tables.docx"}


def test_contents_list_every_section_in_order(full_directory):
    """Each entry has the anchor and the text of one heading."""
    page = read_page(full_directory)
    entries = re.findall(r'<a href="#(.+?)">(.+?)</a>', page)
    assert entries == re.findall(r'<h2(?: id="(.+?)")?>(.+?)</h2>', page)
    assert ("rates", "Rates") in entries


def test_titles_distinguish_runs_with_one_name(no_figures):
    """Two seeds give two titles, each with the hash of its default result directory."""
    titles = set()
    for seed in 0, 1:
        results = kpca_face.run(
            write_config(name="<trial>", split={"train": 4, "repeats": 1, "seed": seed}), report=True
        )
        title = re.search(r"<title>(.+?)</title>", read_page(results.folder))[1]
        assert title == f"&lt;trial&gt; on generated faces (experiment {results.folder.name.rpartition('-')[2]})"
        titles.add(title)
    assert len(titles) == 2


def test_command_repeats_report_options(no_figures, monkeypatch):
    """With the embedded files alone, the command gives the same tables: in Chinese, and against the reference."""
    Path("my style.mplstyle").write_text("font.size: 8\n", encoding="utf-8")
    config = write_config({"pca": "linear", "-my $kernel": "gaussian", "cosine": {"kernel": "linear", "components": 3}})
    options = ["--reference=-my $kernel", "--style", "my style.mplstyle", "--language", "zh"]
    assert_cli_succeeds("run", config, *options, "--out", "out")
    page = read_page("out")
    assert '<html lang="zh">' in page
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for filename, content in re.findall(r'download="(.+?)" href="data:.+?,(.+?)"', page):
        Path(filename).write_bytes(base64.b64decode(content))
    _, *arguments = shlex.split(html.unescape(re.search(r'id="command">(.+?)<', page)[1]))
    assert_cli_succeeds(*arguments)
    assert Path(arguments[arguments.index("--style") + 1]).read_text(encoding="utf-8") == "font.size: 8\n"
    assert Path("again/comparisons.md").read_bytes() == Path("../out/comparisons.md").read_bytes()


@pytest.mark.parametrize("viewport_width", [1280, 360])
def test_figure_text_has_size_of_table_text(browser, full_directory, viewport_width):
    """The largest text of each figure, as displayed, is within a pixel of a table's, and the page does not overflow."""
    page = browser.new_page(viewport={"width": viewport_width, "height": 740})
    page.goto((full_directory / "report.html").as_uri())
    table_font_size = page.evaluate("parseFloat(getComputedStyle(document.querySelector('td')).fontSize)")
    font_sizes = page.evaluate(FIGURE_FONT_SIZES_SCRIPT)
    assert len(font_sizes) == len(list(full_directory.glob("*.png")))
    assert font_sizes == pytest.approx([table_font_size] * len(font_sizes), abs=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport_width
