"""Open-set identification, in which some test images show impostors."""

from collections import Counter

import numpy as np

from helpers import assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config
from protocol_helpers import OPEN_SET_DATASET, read_split_paths


def test_impostors_are_excluded_from_training_and_expected_to_be_unknown(no_figures):
    """Each split has different impostors, under 7% are accepted, and the saved splits reproduce the results."""
    split = {"train": 4, "repeats": 8, "strangers": 6}
    config = write_config({"m": "gaussian"}, dataset=OPEN_SET_DATASET, split=split, threshold=1)
    run_rows = run_and_read_rows("run", config)

    paths = read_split_paths()
    enrolled_people = []
    for number in range(8):
        enrolled_people.append(frozenset(path.split("/")[0] for path in paths[number, "train"]))
    assert {len(people) for people in enrolled_people} == {18}
    assert len(set(enrolled_people)) == 8

    correct_counts = Counter()
    false_accept_flags = []
    for row in read_csv_rows("out/predictions.csv"):
        expected_prediction = row["person"]
        if row["person"] not in enrolled_people[int(row["split"])]:
            expected_prediction = "unknown"
            false_accept_flags.append(row["predicted"] != "unknown")
        if row["predicted"] == expected_prediction:
            correct_counts[row["split"]] += 1
    assert [int(row["correct"]) for row in run_rows] == [correct_counts[str(number)] for number in range(8)]
    assert 0 < np.mean(false_accept_flags) < 0.07

    assert_cli_succeeds("report", "out")
    rerun_arguments = ["run", "out/config.yaml", "--set", "split.file=out/splits.csv"]
    assert run_and_read_rows(*rerun_arguments, output_directory="rerun") == run_rows
