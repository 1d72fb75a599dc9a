"""Reports and reruns of result directories whose files were reformatted, edited, deleted or saved in format 1."""

import csv
import json
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_npz
from kpca_face.result_store.columns import COLUMNS_BY_FILE
from kpca_face.result_store.migrations import read_manifest
from result_store_helpers import read_files

VALIDATED_FILES = [name for name in COLUMNS_BY_FILE if name not in ("scores.csv", "projections.csv")]
KEYS_ADDED_IN_FORMAT_2 = ("people", "timed", "tested", "enrolled", "classifier", "landmarks", "misfits")


@pytest.fixture(scope="module")
def results_root(faces, tmp_path_factory):
    """A directory with the results `run` and `sweep`, whose person and method names look like numbers."""
    directory = tmp_path_factory.mktemp("results")
    person_names = [f"{label:03}" for label in faces.labels]
    dataset_path = write_npz(replace(faces, owners=person_names), directory / "set.npz")
    run_config = {
        "methods": {"01": "linear", "both": "gaussian + 0.1*linear"},
        "split": {"train": 1, "repeats": 3},
        "threshold": [0.7, 0.9],
        "timing": 1,
        "groups": {"late": "[56]$"},
        "roc": True,
    }
    sweep_config = run_config | {"sweep": {"sigma2": [2.5, 10], "train": [1, 2]}}
    kpca_face.run(run_config, data=dataset_path, out=directory / "run", report=True)
    kpca_face.run(sweep_config, data=dataset_path, out=directory / "sweep", report=True)
    return directory


@pytest.fixture
def run_directory(results_root):
    """A copy of the run's result directory, which a test may modify."""
    return shutil.copytree(results_root / "run", Path("out"))


def read_files_without_labels(directory, exclude):
    """Return the result of `read_files` without the LaTeX labels, which depend on the path of `directory`."""
    return {
        name: re.sub(rb"\\label\{tab:.*?\}", b"", content) for name, content in read_files(directory, exclude).items()
    }


def downgrade_to_format_1(directory):
    """Remove from `directory` the manifest keys and the file that format 2 added."""
    manifest_path = directory / "experiment.json"
    manifest = json.loads(manifest_path.read_text(encoding="utf-8"))
    for record in manifest, manifest["split"], *manifest["methods"].values():
        for key in KEYS_ADDED_IN_FORMAT_2:
            record.pop(key, None)
    manifest_path.write_text(json.dumps(manifest | {"format": 1}), encoding="utf-8")
    (directory / "people.csv").unlink()


def format_spreadsheet_cell(cell):
    """Return a numeric `cell` with 12 significant digits and a decimal comma, and any other unchanged."""
    if re.fullmatch(r"[\d.]+(e-\d+)?", cell):
        return f"{float(cell):.12G}".replace(".", ",")
    return cell


def resave_as_spreadsheet(path):
    """Rewrite a CSV file with shuffled rows, reversed columns, an extra column, semicolons and a byte order mark."""
    rows = []
    for row in read_csv_rows(path):
        cells = {column: format_spreadsheet_cell(row[column]) for column in reversed(row)}
        rows.append({"My notes": "see me"} | cells)
    random.Random(0).shuffle(rows)
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.DictWriter(stream, fieldnames=list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_report_is_unchanged_after_spreadsheet_resaves_files(results_root, kind):
    directory = shutil.copytree(results_root / kind, Path("out"))
    for file_name in COLUMNS_BY_FILE.keys() & read_files(directory):
        resave_as_spreadsheet(directory / file_name)
    assert_cli_succeeds("report", directory)
    assert read_files_without_labels(directory, COLUMNS_BY_FILE) == read_files_without_labels(
        results_root / kind, COLUMNS_BY_FILE
    )


@pytest.mark.parametrize("file_name", VALIDATED_FILES)
@pytest.mark.parametrize(
    "edit_lines",
    [
        pytest.param(lambda lines: None, id="file deleted"),
        pytest.param(lambda lines: lines[:1], id="header only"),
        pytest.param(lambda lines: lines[:1] + lines[2:], id="row deleted"),
        pytest.param(lambda lines: lines + lines[-1:], id="row repeated"),
    ],
)
def test_report_rejects_missing_or_repeated_rows(results_root, file_name, edit_lines):
    """The error names the file, and the directory is not modified."""
    for kind in "run", "sweep":
        directory = shutil.copytree(results_root / kind, Path(kind))
        path = directory / file_name
        if not path.exists():
            continue
        lines = edit_lines(path.read_text(encoding="utf-8").splitlines(keepends=True))
        if lines:
            path.write_text("".join(lines), encoding="utf-8")
        else:
            path.unlink()
        expected_files = read_files(directory)
        assert file_name in assert_cli_fails("report", directory)
        assert read_files(directory) == expected_files


@pytest.mark.parametrize(
    ("file_name", "column", "value"),
    [
        ("runs.csv", "correct", "1"),
        ("runs.csv", "correct", ""),
        ("runs.csv", "total", "99"),
        ("runs.csv", "method", "renamed"),
        ("people.csv", "correct", "0"),
        ("people.csv", "total", "99"),
        ("mistakes.csv", "split", "2"),
        ("mistakes.csv", "rank", ""),
        ("predictions.csv", "person", "005"),
        ("splits.csv", "role", "duplicate"),
        ("splits.csv", "person", "005"),
        ("terms.csv", "share", "0.5"),
        ("spectrum.csv", "method", "both"),
        ("timing.csv", "threshold", "0.5"),
    ],
)
def test_report_rejects_edited_cell(run_directory, file_name, column, value):
    """Setting `column` to `value` in the first row of a file makes `report` fail with that file's name."""
    path = run_directory / file_name
    rows = read_csv_rows(path)
    rows[0][column] = value
    header = ",".join(rows[0])
    lines = [",".join(row.values()) for row in rows]
    path.write_text("\n".join([header, *lines]), encoding="utf-8")
    assert file_name in assert_cli_fails("report", run_directory)


def test_report_rejects_duplicate_column_name(run_directory):
    """An added column `Share` conflicts with `share`, because column names are case-insensitive."""
    path = run_directory / "spectrum.csv"
    header, *lines = path.read_text(encoding="utf-8").splitlines()
    path.write_text(f"{header},Share\n" + "".join(f"{line},50\n" for line in lines), encoding="utf-8")
    assert "two columns are named share" in assert_cli_fails("report", run_directory)


def test_report_rebuilds_without_thumbnails(run_directory):
    """After thumbnails.npz is deleted, `report` succeeds and the page embeds no face images."""
    (run_directory / "thumbnails.npz").unlink()
    assert_cli_succeeds("report", run_directory)
    assert "image/jpeg" not in (run_directory / "report.html").read_text(encoding="utf-8")


def test_format_1_run_gives_same_report(results_root, run_directory):
    """Counts per person are derived from mistakes.csv, which is therefore required."""
    downgrade_to_format_1(run_directory)
    assert_cli_succeeds("report", run_directory)
    expected_files = read_files_without_labels(results_root / "run", exclude=["experiment.json", "people.csv"])
    index_entry = rb'<div><dt>\s*<a href="people.csv">.*\n'
    expected_files["report.html"] = re.sub(index_entry, b"", expected_files["report.html"])
    assert read_files_without_labels(run_directory, exclude=["experiment.json"]) == expected_files

    (run_directory / "mistakes.csv").unlink()
    assert "mistakes.csv is missing" in assert_cli_fails("report", run_directory)


def test_format_1_sweep_keeps_rates_and_explains_missing_comparisons(results_root):
    directory = shutil.copytree(results_root / "sweep", Path("old"))
    downgrade_to_format_1(directory)
    assert "no counts per person" in assert_cli_succeeds("report", directory).stdout
    for file_name in "rates.md", "heatmap.png":
        assert (directory / file_name).read_bytes() == (results_root / "sweep" / file_name).read_bytes()
    assert not (directory / "comparisons.md").exists()


def test_rerun_without_report_deletes_previous_report(results_root, run_directory):
    """Only the row files, the config, the manifest, the fits and the thumbnails remain."""
    shutil.copy(results_root / "set.npz", ".")
    run_and_read_rows("run", run_directory / "config.yaml", output_directory=run_directory)
    manifest = read_manifest(run_directory)
    row_files = {name for name in COLUMNS_BY_FILE if manifest.has_file(name)} - {"projections.csv"}
    other_files = {"config.yaml", "experiment.json", "fits.sqlite", "thumbnails.npz"}
    assert read_files(run_directory).keys() == row_files | other_files
