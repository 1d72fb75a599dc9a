"""Macro precision, recall and F1, and fit and predict times."""

import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from helpers import read_csv_rows, run_and_read_rows, write_config
from kpca_face.report.fit_times import compute_fit_and_predict_seconds
from kpca_face.report.macro_metrics import METRIC_NAMES, build_macro_table
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.reader import Results


@pytest.mark.parametrize("open_set", [{}, {"strangers": 2, "false_accept": 0.3}])
def test_macro_metrics_match_scikit_learn(open_set):
    """The reference reads predictions.csv, and averages over the enrolled people."""
    split = {"train": 3, "repeats": 3, **open_set}
    run_and_read_rows("run", write_config({"pca": "linear"}, split=split, threshold=0.4))
    metrics_by_split = []
    for number in {row["split"] for row in read_csv_rows("out/runs.csv")}:
        rows = [row for row in read_csv_rows("out/predictions.csv") if row["split"] == number]
        split_rows = [row for row in read_csv_rows("out/splits.csv") if row["split"] == number]
        *metrics, _ = precision_recall_fscore_support(
            [row["person"] for row in rows],
            [row["predicted"] for row in rows],
            labels=sorted({row["person"] for row in split_rows if row["role"] == "train"}),
            average="macro",
            zero_division=0,
        )
        metrics_by_split.append(metrics)

    [record] = build_macro_table(ResultSummary(Results("out"))).records

    assert len({record[name] for name in METRIC_NAMES}) == 3
    for name, values in zip(METRIC_NAMES, 100 * np.transpose(metrics_by_split), strict=True):
        assert record[name] == pytest.approx(values.mean(), abs=1e-4)
        assert record[f"{name}_deviation"] == pytest.approx(values.std(ddof=1), abs=1e-4)


def test_sweep_has_no_macro_table():
    """A sweep saves no predictions, which must not be read as no errors."""
    run_and_read_rows("sweep", write_config(), "--sigma2", "1,2")

    assert build_macro_table(ResultSummary(Results("out"))) is None


def test_fit_and_predict_times_exclude_geometry():
    """Each other stage counts exactly once."""
    timing = {"geometry": 1, "tuning": 2, "kernel": 4, "decomposition": 8, "classification": 16}

    assert compute_fit_and_predict_seconds(timing) == {"fit_seconds": 14, "predict_seconds": 16}
