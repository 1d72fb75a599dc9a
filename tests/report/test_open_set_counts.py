"""The counts of accepted impostors and identified people that an open-set report states."""

import html
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

import kpca_face
from helpers import PROJECT_ROOT, assert_cli_succeeds, read_csv_rows, write_config
from kpca_face.datasets.face_set import FaceSet

OPEN_SPLIT = {"train": 4, "repeats": 3, "strangers": 2, "false_accept": 0.3}
COUNT_COLUMNS = ("accepted", "stranger_images", "identified", "enrolled_images")


def count_predictions(directory):
    """Return the values of `COUNT_COLUMNS` by method and threshold, from predictions.csv and splits.csv alone."""
    split_rows = read_csv_rows(Path(directory, "splits.csv"))
    enrolled_people = {(row["split"], row["person"]) for row in split_rows if row["role"] == "train"}
    counts_by_cell = defaultdict(Counter)
    for row in read_csv_rows(Path(directory, "predictions.csv")):
        counts = counts_by_cell[row["method"], float(row["threshold"])]
        if (row["split"], row["person"]) in enrolled_people:
            counts["enrolled_images"] += 1
            if row["predicted"] == row["person"]:
                counts["identified"] += 1
        else:
            counts["stranger_images"] += 1
            if row["predicted"] not in ("unknown", "no face"):
                counts["accepted"] += 1
    return {cell: [counts[column] for column in COUNT_COLUMNS] for cell, counts in counts_by_cell.items()}


def get_counts(rows):
    """Return the values of `COUNT_COLUMNS` in `rows` of the open-set table, by method and threshold."""
    return {(row["method"], float(row["threshold"])): [int(row[column]) for column in COUNT_COLUMNS] for row in rows}


def read_statement(directory):
    """Return the text of the open-set statement in the header of the page."""
    header = Path(directory, "report.html").read_text(encoding="utf-8").partition("</header>")[0]
    return html.unescape(re.search(r'id="operating-points">(.+?)</div>', header, re.DOTALL)[1])


def assert_report_matches_predictions(directory):
    """Assert that open-set.csv and the page's statement on each method have the counts of predictions.csv."""
    expected_counts = count_predictions(directory)
    rows = read_csv_rows(Path(directory, "open-set.csv"))
    assert get_counts(rows) == expected_counts
    sentences = re.findall(r"<li>(.+?) at (\d+)% (.+?)</li>", read_statement(directory))
    assert {method for method, _, _ in sentences} == {method for method, _ in expected_counts}
    for method, threshold_percent, text in sentences:
        accepted, stranger_images, identified, enrolled_images = expected_counts[method, int(threshold_percent) / 100]
        assert text == (
            f"accepted {accepted} of {stranger_images} photos of strangers ({100 * accepted / stranger_images:.2f}%), "
            f"and named {identified} of {enrolled_images} photos of enrolled people correctly "
            f"({100 * identified / enrolled_images:.1f}%)."
        )


@pytest.fixture
def failed_detections(monkeypatch):
    """Treat the first image of each person of `SMALL_DATASET` as one in which no face was found."""
    monkeypatch.setattr(FaceSet, "no_face_indices", property(lambda faces: np.arange(0, len(faces), 8)))


def test_run_states_target_and_counts(no_figures):
    """The page states the configured target, the number of splits, and the counts of predictions.csv."""
    assert_cli_succeeds("run", write_config(split=OPEN_SPLIT), "--out", "out")
    assert_report_matches_predictions("out")
    assert "target false-accept rate of 30%. Counts are summed over 3 splits" in read_statement("out")
    rows = read_csv_rows("out/open-set.csv")
    assert {float(row["target_false_accept_rate"]) for row in rows} == {30}
    assert any(0 < int(row["accepted"]) < int(row["stranger_images"]) for row in rows)


def test_default_target_is_stated_without_config_file(no_figures):
    """The target is that of the run, even if config.yaml was deleted afterward."""
    config = write_config(split={"train": 4, "repeats": 1, "strangers": 2})
    assert_cli_succeeds("run", config, "--out", "out", "--no-report")
    Path("out/config.yaml").unlink()
    assert_cli_succeeds("report", "out")
    assert "rate of 5%. Counts are those of 1 split." in read_statement("out")


@pytest.mark.parametrize("stored_name", ["results-2", "results-3"])
def test_stored_directory_states_target_and_counts(no_figures, stored_name):
    """An earlier release's directory has its target only in config.yaml. Without that file, it is unknown."""
    shutil.copytree(PROJECT_ROOT / "tests/stored" / stored_name, "out")
    assert_cli_succeeds("report", "out")
    assert_report_matches_predictions("out")
    assert "target false-accept rate of 20%." in read_statement("out")
    Path("out/config.yaml").unlink()
    assert_cli_succeeds("report", "out")
    assert "target false-accept rate is unknown" in read_statement("out")


def test_sweep_counts_equal_predictions_of_single_runs():
    """A sweep saves no predictions, so each grid point is compared with a run at that point."""
    sweep_rows = kpca_face.run(write_config(split=OPEN_SPLIT, sweep={"train": [3, 5]})).rows("open-set")
    for training_size in 3, 5:
        results = kpca_face.run(write_config(split=OPEN_SPLIT | {"train": training_size}))
        rows = [row for row in sweep_rows if row["train"] == training_size]
        assert get_counts(rows) == count_predictions(results.folder)


def test_impostor_image_without_face_is_not_accepted(no_figures, failed_detections):
    """Such an image is an error in groups.csv, but it gets no name."""
    assert_cli_succeeds("run", write_config(split=OPEN_SPLIT), "--out", "out")
    assert any(row["predicted"] == "no face" for row in read_csv_rows("out/predictions.csv"))
    assert_report_matches_predictions("out")


def test_sweep_with_failed_detections_states_upper_bound(no_figures, failed_detections):
    """Without predictions, a false accept cannot be distinguished from a failed detection."""
    config = write_config(split=OPEN_SPLIT, sweep={"train": [3, 5]})
    results = kpca_face.run(config, report=True)
    assert "accepted ≤ " in read_statement(results.folder)
    assert any(row["accepted_is_upper_bound"] for row in results.rows("open-set"))


def test_closed_set_has_no_statement(no_figures):
    """A page without impostors has neither the statement nor the table."""
    assert_cli_succeeds("run", write_config(), "--out", "out")
    assert "strangers" not in Path("out/report.html").read_text(encoding="utf-8").partition("<pre>")[0]
    assert not Path("out/open-set.csv").exists()
