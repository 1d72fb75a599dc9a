"""Accuracy by group of test images."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, write_config
from protocol_helpers import FIXED_SPLIT

GROUP_PATTERNS = {"early": "/[45]$", "late": "/[6-8]$", "=one": "^person1/"}


@pytest.mark.parametrize("split", [FIXED_SPLIT, {"train": 4, "repeats": 5}])
def test_group_accuracy_is_pooled_over_predictions(split):
    """Groups also appear in the output, a CSV file and a figure, and `report` rejects a truncated groups.csv."""
    output = assert_cli_succeeds("run", write_config(split=split, groups=GROUP_PATTERNS), "--out", "out").stdout

    results = kpca_face.Results("out")
    correct_flags = defaultdict(list)
    for row in results.rows("predictions"):
        for group, pattern in GROUP_PATTERNS.items():
            if re.search(pattern, row["image"]):
                correct_flags[row["method"], row["threshold"], group].append(row["predicted"] == row["person"])
    expected_accuracies = {key: 100 * np.mean(flags) for key, flags in correct_flags.items()}
    accuracies = {(row["method"], row["threshold"], row["group"]): row["rate"] for row in results.rows("group-rates")}
    assert accuracies == pytest.approx(expected_accuracies, abs=1e-4)

    groups_file = Path("out/groups.csv")
    assert list(read_csv_rows(groups_file)[0]) == ["method", "threshold", "split", "group", "correct", "total"]
    assert f"{accuracies['pca', 0.8, 'late']:.2f}" in output
    assert Path("out/group-rates.png").exists()
    assert assert_cli_succeeds("report", "out").stdout == output

    lines = groups_file.read_text(encoding="utf-8").splitlines(keepends=True)
    groups_file.write_text("".join(lines[:-1]), encoding="utf-8")
    assert "groups.csv disagrees" in assert_cli_fails("report", "out")


def test_group_of_all_images_matches_overall_statistics():
    results = kpca_face.run(write_config(groups={"all": "."}))
    for table in ["rates", "comparisons"]:
        assert results.rows(f"group-{table}") == [{"group": "all"} | row for row in results.rows(table)]
