"""Result files in Excel and Word: their encoding, and commands that must replace one while it is open."""

import codecs
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kpca_face
from helpers import (
    SMALL_DATASET,
    assert_cli_fails,
    assert_cli_succeeds,
    invoke_cli,
    write_config,
    write_image_directory,
)
from kpca_face.experiment import runner
from kpca_face.utils import csv_files

FILE_SHARE_READ = 1  # Excel and Word let other programs read an open file, but not write or delete it.
CELL_TEXTS = st.text("aé张, ", max_size=3).map(lambda text: f"a{text}")

pytestmark = pytest.mark.usefixtures("no_figures")


@contextmanager
def hold_file_open(path, share_mode=FILE_SHARE_READ):
    """Hold a Windows handle on `path`. On other systems, where a handle prevents nothing, mock its detection."""
    if sys.platform != "win32":
        with patch("kpca_face.utils.open_files.is_open_elsewhere", Path(path).__eq__):
            yield
        return
    import _winapi

    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    handle = _winapi.CreateFile(str(path), access, share_mode, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


def read_all_files(directory):
    """Return the modification time and the content of each file under `directory`, except for a journal."""
    paths = [path for path in Path(directory).rglob("*") if path.is_file() and "unfinished" not in path.name]
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def assert_open_file_is_reported(path, *arguments):
    """Assert that the command names `path` and changes nothing in out/ while it is open, and succeeds afterward."""
    expected_files = read_all_files("out")
    with hold_file_open(path):
        result = invoke_cli(*arguments)
    assert result.exit_code == 2
    assert f"Excel or Word, has {Path(path)} open" in result.stderr
    assert read_all_files("out") == expected_files
    assert_cli_succeeds(*arguments)


@given(st.lists(st.lists(CELL_TEXTS, min_size=2, max_size=2), min_size=1, max_size=6))
def test_csv_has_byte_order_mark_only_with_non_ascii_text(rows):
    """The cells are read back unchanged, also if the buffer is on disk."""
    path = Path("table.csv")
    with patch.object(csv_files, "MAX_BUFFERED_BYTES", 20):
        csv_files.write_rows(path, rows[0], rows[1:])
    assert path.read_bytes().startswith(codecs.BOM_UTF8) != str(rows).isascii()
    assert [cells for _, cells in csv_files.read_cells(path)] == rows


def test_chinese_names_are_marked_in_files_and_read_back(faces):
    """`report`, the Python API and `split.file` read the marked files, and the CSV on stdout has no mark."""
    write_image_directory(faces, "faces", name="张{person}/{shot}.png")
    assert_cli_succeeds("run", write_config(), "--data", "faces", "--out", "out", "--no-report")
    assert Path("out/people.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"method,")
    assert Path("out/runs.csv").read_bytes().startswith(b"method,")
    assert_cli_succeeds("report", "out")
    repeated = kpca_face.run("config.yaml", data="faces", settings={"split": {"file": "out/splits.csv"}}, out="again")
    assert {row["person"] for row in repeated.rows("people")} == {f"张{person}" for person in faces.people}
    assert_cli_succeeds("train", "config.yaml", "--method", "pca", "--data", "faces", "--model", "model.npz")
    stdout = assert_cli_succeeds("predict", "model.npz", "faces", "--format", "csv").stdout
    assert stdout.startswith("image,")
    assert "张" in stdout


def test_open_file_stops_run_report_and_compare():
    """An open row file does not prevent a report, which only reads it. Nor does a file of the user's prevent a run."""
    run_arguments = ("run", write_config(), "--out", "out")
    assert_cli_succeeds(*run_arguments)
    assert_open_file_is_reported("out/runs.csv", *run_arguments)
    assert_open_file_is_reported("out/tables.docx", "report", "out")
    with hold_file_open("out/runs.csv"):
        assert_cli_succeeds("report", "out")
    Path("out/notes.csv").touch()
    with hold_file_open("out/notes.csv"):
        assert_cli_succeeds(*run_arguments)
    assert_cli_succeeds(*run_arguments[:-1], "other", "--no-report")
    compare_arguments = ("compare", "out", "other", "--out", "out")
    assert_cli_succeeds(*compare_arguments)
    for path in "out/compare.csv", "out/comparison/compare.csv":
        assert_open_file_is_reported(path, *compare_arguments)


def test_open_file_stops_study_before_any_dataset_changes():
    """The files of the study and those of its last dataset are checked before the first dataset is written."""
    datasets = {"first": SMALL_DATASET, "last": SMALL_DATASET | {"seed": 2}}
    Path("study.yaml").write_text(f"datasets: {datasets}\nsplit: {{repeats: 2}}\nmethods: {{pca: linear}}", "utf-8")
    assert_cli_succeeds("run", "study.yaml", "--out", "out")
    for path in "out/study.csv", "out/last/rates.csv":
        assert_open_file_is_reported(path, "run", "study.yaml", "--out", "out", "--set", f"name={Path(path).stem}")
        assert_open_file_is_reported(path, "report", "out")


def test_file_opened_during_run_keeps_old_results_and_new_fits(monkeypatch):
    """The directory is unchanged, and the repeated command fits nothing."""
    arguments = ("run", write_config(), "--out", "out")
    assert_cli_succeeds(*arguments)
    expected_files = read_all_files("out")
    monkeypatch.setattr("kpca_face.experiment.journal.WRITE_DELAY_SECONDS", -1)
    with hold_file_open("out/rates.csv"), patch.object(runner, "require_closed_files"):  # Skips the initial check.
        assert "rates.csv open" in assert_cli_fails(*arguments)
    assert read_all_files("out") == expected_files
    with patch.object(runner, "_run_task") as run_task:
        assert_cli_succeeds(*arguments)
    run_task.assert_not_called()


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has exclusive handles")
def test_exclusive_handle_is_reported_for_reads_and_single_writes():
    """The message replaces "Permission denied"."""
    assert_cli_succeeds("run", write_config(), "--out", "out", "--no-report")
    with hold_file_open("out/runs.csv", share_mode=0):
        assert "runs.csv open" in assert_cli_fails("report", "out")
    train_arguments = ("train", "config.yaml", "--method", "pca", "--data", "synthetic", "--model", "model.npz")
    assert_cli_succeeds(*train_arguments)
    with hold_file_open("model.npz", share_mode=0):
        assert "model.npz open" in invoke_cli(*train_arguments).stderr
