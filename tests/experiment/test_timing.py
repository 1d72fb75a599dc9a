"""The timing of methods."""

from itertools import product

from helpers import read_csv_rows, run_and_read_rows, write_config


def test_timing_has_row_per_method_and_threshold_and_does_not_change_results():
    """Each row also has a median between its extremes, a positive stage time, and the requested repeat count."""
    timed_rows = run_and_read_rows("run", write_config(timing=3), output_directory="timed")
    assert timed_rows == run_and_read_rows("run", write_config())
    timings = read_csv_rows("timed/timing.csv")
    assert [(row["method"], row["threshold"]) for row in timings] == list(product(("pca", "kpca"), ("0.8", "0.95")))
    for row in timings:
        assert 0 < float(row["fastest"]) <= float(row["seconds"]) <= float(row["slowest"])
        assert float(row["geometry"]) > 0
        assert row["repeats"] == "3"
