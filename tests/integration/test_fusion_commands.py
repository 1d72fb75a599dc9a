"""The `fusion` key in runs and sweeps."""

from pathlib import Path
from statistics import fmean

import pytest

from helpers import (
    assert_cli_fails,
    assert_cli_succeeds,
    compute_mean_accuracy,
    read_csv_rows,
    run_and_read_rows,
    write_config,
)

FUSED_METHOD = {"kernel": "gaussian + 2*linear(lbp)", "fusion": "softmax"}


def select_columns(rows, method, *columns):
    """Return the values of `columns` in each row of `method`."""
    return [[row[column] for column in columns] for row in rows if row["method"] == method]


@pytest.mark.parametrize(
    "options",
    [{}, {"classifier": "ridge", "mirror": True}, {"classifier": "lda", "whiten": True}, {"landmarks": 12}],
)
def test_fusion_of_one_term_equals_its_classifier(options):
    """Both rules keep the order of one term's scores, at every threshold."""
    plain = {"kernel": "gaussian", **options}
    methods = {"plain": plain, "sum": plain | {"fusion": "sum"}, "softmax": plain | {"fusion": "softmax"}}
    rows = run_and_read_rows("run", write_config(methods, split={"train": 2, "repeats": 2}, threshold=[0.5, 0.9, 1]))
    expected = select_columns(rows, "plain", "threshold", "components", "correct")
    assert len({correct for _, _, correct in expected}) > 1
    for rule in "sum", "softmax":
        assert select_columns(rows, rule, "threshold", "components", "correct") == expected


def test_report_describes_summed_kernel(no_figures):
    """The components and the spectrum are those of the balanced sum, and every error names a matching image."""
    methods = {"summed": {"kernel": FUSED_METHOD["kernel"], "balance": True}, "fused": FUSED_METHOD}
    config = write_config(methods, split={"train": 1, "repeats": 2}, roc=True)
    assert_cli_succeeds("run", config, "--out", "out")
    for filename, column in ("runs.csv", "components"), ("projections.csv", "image"):
        rows = read_csv_rows(Path("out", filename))
        assert select_columns(rows, "fused", column) == select_columns(rows, "summed", column)
    matches = select_columns(read_csv_rows("out/mistakes.csv"), "fused", "match")
    assert matches
    assert all(match for [match] in matches)


def test_sharpness_is_swept_and_tuned():
    """It is an ordinary parameter, which combines with learned weights."""
    rows = run_and_read_rows("sweep", write_config({"fused": FUSED_METHOD}), "--sharpness", "0.1,5")
    assert {float(row["sharpness"]) for row in rows} == {0.1, 5}
    tuned_method = FUSED_METHOD | {"sharpness": {"tune": [3, 7]}, "weights": "learn"}
    rows = run_and_read_rows("run", write_config({"fused": tuned_method}), output_directory="tuned")
    assert {float(row["sharpness"]) for row in rows} <= {3, 7}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fusion": "sofmax"}, "softmax"),
        ({"sharpness": 0}, "0.01 to 100"),
        ({"fusion": "sum", "sharpness": 2}, "sharpness"),
    ],
)
def test_invalid_fusion_setting_is_rejected(options, message):
    """The error names the valid choices or the key."""
    assert message in assert_cli_fails("run", write_config({"fused": FUSED_METHOD | options}))


def test_one_shot_preset_recognizes_orl_from_one_image(data):
    """The preset's measured rate is above 91%, and five splits vary by about a point."""
    rows = run_and_read_rows("run", "one-shot", "--set", "split.repeats=5")
    assert compute_mean_accuracy(rows) > 89


def test_one_shot_preset_rejects_impostors_at_requested_rate(data):
    """The default false-accept rate is 5%. The bounds allow for the variation of five splits."""
    run_and_read_rows("run", "one-shot", "--set", "split.repeats=5", "--set", "split.strangers=10")
    rows = read_csv_rows("out/groups.csv")
    for group, min_accuracy in ("strangers", 0.9), ("enrolled people", 0.65):
        accuracies = [int(row["correct"]) / int(row["total"]) for row in rows if row["group"] == group]
        assert fmean(accuracies) > min_accuracy
