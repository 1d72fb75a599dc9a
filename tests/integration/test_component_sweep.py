"""Sweeps over the number of principal components."""

from unittest.mock import Mock

import numpy as np
import pytest

from helpers import run_and_read_rows, write_config
from protocol_helpers import extract_outcomes


@pytest.mark.parametrize("classifier", ["nearest", "ridge", "lda"])
def test_component_sweep_equals_separate_runs_with_one_decomposition_per_fit(classifier, monkeypatch):
    """An explicit variance threshold, as an option or a setting, still limits a larger component count."""
    eigh_spy = Mock(wraps=np.linalg.eigh)
    monkeypatch.setattr(np.linalg, "eigh", eigh_spy)
    config = write_config(classifier=classifier)
    sweep_rows = run_and_read_rows("sweep", config, "--components", "2,9,500")
    assert eigh_spy.call_count == 2 * 3  # methods × splits

    for count in ["2", "9", "500"]:
        options = ["--set", f"components={count}", "--set", "threshold=1"]
        run_rows = run_and_read_rows("run", config, *options, output_directory=count)
        point_rows = [row for row in sweep_rows if row["max_components"] == count]
        assert extract_outcomes(point_rows) == extract_outcomes(run_rows)

    expected_rows = run_and_read_rows("run", config, "--set", "threshold=0.8", output_directory="plain")
    for directory, options in [("option", ["--threshold", "0.8"]), ("setting", ["--set", "threshold=0.8"])]:
        capped_rows = run_and_read_rows("sweep", config, "--components", "500", *options, output_directory=directory)
        assert extract_outcomes(capped_rows) == extract_outcomes(expected_rows)
