"""Writing and rebuilding the files of a report from the command line."""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from helpers import (
    PROJECT_ROOT,
    assert_cli_fails,
    assert_cli_succeeds,
    run_and_read_rows,
    run_cli_subprocess,
    write_config,
)
from kpca_face.utils import fonts
from report_helpers import COMBINED_METHOD

FILES_WITHOUT_FACES = ["rates.md", "tables.docx", "rates.csv", "rates.png", "rates.pdf", "comparisons.md"]
FILES_WITH_FACES = ["thumbnails.npz", "components.png", "rebuilt.pdf"]
FUTURE_FORMAT = 1000


def detect_saved_faces(directory):
    """Return, for the page's thumbnails, its figures and each of `FILES_WITH_FACES`, whether it holds faces."""
    page = Path(directory, "report.html").read_text(encoding="utf-8")
    svg_files = map(base64.b64decode, re.findall(r'svg\+xml;base64,([^"]+)', page))
    raster_figures = [svg for svg in svg_files if b"<image" in svg]
    has_face_figure = len(raster_figures) > 1  # One is always the confusion matrix.
    return ["jpeg" in page, has_face_figure, *(Path(directory, name).exists() for name in FILES_WITH_FACES)]


def test_report_rebuilds_identical_files_from_saved_rows(face_directory):
    """`report` writes the same bytes as `run`; with the dataset deleted, it notes any face figures it cannot draw."""
    assert_cli_succeeds("run", write_config(), "--data", face_directory, "--out", "original")
    run_and_read_rows("run", write_config(), "--data", face_directory, output_directory="rebuilt")
    shutil.copytree("rebuilt", "without-dataset")
    assert_cli_succeeds("report", "rebuilt")
    shutil.rmtree(face_directory)
    assert "no pictures of the components" in assert_cli_succeeds("report", "without-dataset").stderr
    assert "no pictures" not in assert_cli_succeeds("report", "original").stderr
    for name in [*FILES_WITHOUT_FACES, "report.html", "components.png", "projections.png"]:
        assert Path("rebuilt", name).read_bytes() == Path("original", name).read_bytes(), name
    for name in FILES_WITHOUT_FACES:
        assert Path("without-dataset", name).read_bytes() == Path("original", name).read_bytes(), name


def test_sweep_of_two_parameters_writes_heatmap():
    config = write_config({"pca": "linear", "combined": COMBINED_METHOD})
    assert_cli_succeeds("sweep", config, "--sigma2", "1e-6,10", "--b", "0,0.1,1", "--out", "out")
    assert Path("out/heatmap.png").read_bytes().startswith(b"\x89PNG")
    assert Path("out/heatmap.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["results-1", "results-2", "results-3"])
def test_report_opens_result_directory_of_earlier_release(name):
    """`report` on a stored directory of each format begins with the output that is stored beside it."""
    shutil.copytree(PROJECT_ROOT / "tests/stored" / name, "old")
    expected_output = (PROJECT_ROOT / "tests/stored" / f"{name}.txt").read_text(encoding="utf-8")
    assert assert_cli_succeeds("report", "old").stdout.startswith(expected_output)


@pytest.mark.parametrize(
    ("filename", "corrupt_text", "expected_message"),
    [
        ("experiment.json", lambda text: text[:50], "is damaged"),
        ("experiment.json", lambda text: json.dumps(json.loads(text) | {"format": FUTURE_FORMAT}), "newer kpca-face"),
        ("runs.csv", lambda text: text.replace("pca,1,", "pca,one,", 1), "runs.csv, line 3"),
        ("runs.csv", lambda text: "".join(text.splitlines(True)[:-1]), "runs.csv disagrees with splits.csv"),
    ],
)
def test_report_rejects_corrupt_result_directory(filename, corrupt_text, expected_message):
    """A corrupted `filename` fails with `expected_message`; a directory without experiment.json also fails."""
    run_and_read_rows("run", write_config())
    path = Path("out", filename)
    path.write_text(corrupt_text(path.read_text(encoding="utf-8")), encoding="utf-8")
    assert expected_message in assert_cli_fails("report", "out")
    assert "has no experiment.json" in assert_cli_fails("report", ".")


def test_no_faces_option_removes_faces_from_directory_and_page():
    """On `report` or `run`, it keeps the other figures (300 dpi), and a later `report` does not restore the faces."""
    config = write_config({"m": "gaussian"}, threshold=0.9)
    for command in ["report", "out"], ["run", config, "--out", "out"]:
        assert_cli_succeeds("run", config, "--out", "out")
        assert all(detect_saved_faces("out"))
        assert_cli_succeeds(*command, "--no-faces")
        assert not any(detect_saved_faces("out"))
        assert Path("out/projections.png").exists()
    assert_cli_succeeds("report", "out")
    assert not any(detect_saved_faces("out"))
    assert round(Image.open("out/rates.png").info["dpi"][0]) == 300


def test_chinese_names_are_rendered_or_missing_font_is_reported_once(monkeypatch):
    config = write_config({"高斯核": "gaussian", "pca": "linear"}, threshold=0.9)
    process = run_cli_subprocess("run", config, "--out", "out")
    has_chinese_font = len(fonts.find_fonts("高斯核")) > 1
    assert len(process.stderr.splitlines()) == (1 if has_chinese_font else 2)
    if has_chinese_font and shutil.which("pdftotext"):
        assert "高斯核" in subprocess.check_output(["pdftotext", "out/rates.pdf", "-"], text=True)
    monkeypatch.setattr(fonts.font_manager, "findSystemFonts", list)
    assert assert_cli_succeeds("report", "out").stderr.count("fonts-noto-cjk") == 1
