"""The tutorial's commands, and the links between the pages of the manual."""

import re
import shlex
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from helpers import PROJECT_ROOT, assert_cli_succeeds, read_csv_rows, write_image_directory

PAGES = sorted([*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md"), PROJECT_ROOT / "results/README.md"])
TUTORIAL = PROJECT_ROOT / "docs/tutorial.md"


def parse_page(page):
    """Return the Markdown tokens of the file `page`."""
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def list_anchors(page):
    """Return the anchor that GitHub generates for each heading of `page`."""
    tokens = parse_page(page)
    anchors = []
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[index + 1].content.lower()
            anchors.append(re.sub(r"[^\w\- ]", "", heading).replace(" ", "-"))
    return anchors


def list_local_links(page):
    """Return the parsed URL of each link and image in `page` that has no scheme."""
    links = []
    for token in parse_page(page):
        for child in token.children or []:
            target = child.attrs.get("href") or child.attrs.get("src")
            if target:
                links.append(urlsplit(target))
    return [link for link in links if not link.scheme]


def follow_tutorial():
    """Save each code block that has a title under that file name, and run each `sh` block, in page order."""
    for token in parse_page(TUTORIAL):
        title_match = re.search(r'title="(.+)"', token.info)
        if title_match:
            Path(title_match[1]).write_text(token.content, encoding="utf-8")
        elif token.info == "sh":
            for line in token.content.splitlines():
                program, *arguments = shlex.split(line)
                assert program == "kpca-face"
                assert_cli_succeeds(*arguments)


def test_tutorial_compares_plugin_kernel_on_user_images(faces):
    """Every command succeeds; they write the sheet and report, compare four methods, and tune and sweep `width`."""
    write_image_directory(faces, "faces")

    follow_tutorial()

    assert Path("sheet.png").is_file()
    for filename in ["report.html", "comparisons.md", "rates.tex", "rates.pdf"]:
        assert Path("my_results", filename).is_file()
    run_rows = read_csv_rows("my_results/runs.csv")
    assert {row["method"] for row in run_rows} == {"pca", "gaussian", "cauchy", "combined"}
    tuned_widths = [float(row["width"]) for row in run_rows if row["method"] == "cauchy"]
    assert len(tuned_widths) == 10
    assert set(tuned_widths) <= {10, 30, 100, 300, 1000}
    sweep_rows = read_csv_rows("my_sweep/runs.csv")
    assert {float(row["width"]) for row in sweep_rows if row["method"] == "cauchy"} == {10, 100, 1000}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT_ROOT).as_posix())
def test_links_resolve_to_existing_files_and_headings(page):
    for link in list_local_links(page):
        target_path = page.parent / link.path if link.path else page
        assert target_path.exists(), link.geturl()
        if link.fragment:
            assert link.fragment in list_anchors(target_path), link.geturl()


def test_readme_links_to_every_manual_page():
    linked_paths = {PROJECT_ROOT / link.path for link in list_local_links(PROJECT_ROOT / "README.md")}
    assert set(PROJECT_ROOT.glob("docs/*.md")) <= linked_paths
