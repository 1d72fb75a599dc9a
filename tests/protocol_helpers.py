"""Configs, readers and assertions that the tests of the evaluation protocols share."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve

from helpers import read_csv_rows

FIXED_SPLIT = {"kind": "fixed", "gallery": r"/[1-3]\b"}
OPEN_SET_DATASET = {"name": "synthetic", "people": 24, "images": 8, "size": "20x24"}


def read_split_paths(result_directory="out"):
    """Return the image paths in splits.csv, by split number and role."""
    paths = defaultdict(list)
    for row in read_csv_rows(f"{result_directory}/splits.csv"):
        paths[int(row["split"]), row["role"]].append(row["image"])
    return paths


def extract_outcomes(run_rows):
    """Return the columns of runs.csv that a sweep and an equivalent run have in common."""
    return [(row["method"], row["threshold"], row["split"], row["components"], row["correct"]) for row in run_rows]


def assert_roc_measures_match_sklearn(measures, is_genuine, scores, identified_fraction=1.0):
    """Check a row of measures.csv. `identified_fraction` of the genuine trials selected the correct person."""
    false_accept_rates, true_accept_rates, _ = roc_curve(is_genuine, scores, drop_intermediate=False)
    true_accept_rates = identified_fraction * true_accept_rates
    assert measures["auc"] == pytest.approx(identified_fraction * roc_auc_score(is_genuine, scores))

    vertices = np.arange(len(false_accept_rates))
    rate_sums = false_accept_rates + true_accept_rates
    crossing = brentq(lambda position: np.interp(position, vertices, rate_sums) - 1, 0, len(vertices))
    assert measures["eer"] == pytest.approx(np.interp(crossing, vertices, false_accept_rates), abs=1e-9)

    impostor_count = len(is_genuine) - sum(is_genuine)
    for column, max_rate in [("tar@1%", 0.01), ("tar@0.1%", 0.001)]:
        if max_rate * impostor_count >= 1:
            assert measures[column] == pytest.approx(true_accept_rates[false_accept_rates <= max_rate].max())
        else:
            assert measures[column] is None
