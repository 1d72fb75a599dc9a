"""Saved scores in a run that is interrupted and resumed."""

from unittest.mock import Mock

import pytest

from helpers import assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config
from kpca_face.experiment import journal, runner


def test_resumed_run_restores_scores_from_journal(monkeypatch):
    """After a failure in writing the results, the rerun repeats no fit and writes the same runs.csv and scores.csv."""
    config = write_config(scores=True)
    expected_rows = run_and_read_rows("run", config)
    monkeypatch.setattr(journal, "WRITE_DELAY_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(runner, "write_results", Mock(side_effect=ZeroDivisionError))
        with pytest.raises(ZeroDivisionError):
            run_and_read_rows("run", config, output_directory="resumed")

    result = assert_cli_succeeds("run", config, "--out", "resumed", "--no-report")

    assert "6 of 6 fits are done" in result.stderr
    assert read_csv_rows("resumed/runs.csv") == expected_rows
    assert read_csv_rows("resumed/scores.csv") == read_csv_rows("out/scores.csv")
