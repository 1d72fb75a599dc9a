"""ROC curves and their summary measures, compared with scikit-learn's."""

from collections import defaultdict
from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

import kpca_face
from helpers import write_config
from kpca_face.protocols.roc import RocCurve, Trials
from protocol_helpers import OPEN_SET_DATASET, assert_roc_measures_match_sklearn

TIED_SCORES = st.lists(st.integers(0, 6), min_size=1, max_size=20)

get_method_key = itemgetter("method", "threshold")
get_run_key = itemgetter("method", "threshold", "split")
get_probe_key = itemgetter("method", "threshold", "split", "image")


def group_by_probe(score_rows):
    """Return the rows of scores.csv by method, threshold, split and test image."""
    rows_by_probe = defaultdict(list)
    for row in score_rows:
        rows_by_probe[get_probe_key(row)].append(row)
    return rows_by_probe


def select_open_set_trials(score_rows):
    """Return the best row of each impostor and correctly identified probe, and the closed-set accuracy."""
    trial_rows = []
    identified_flags = []
    for probe_rows in group_by_probe(score_rows).values():
        best_row = max(probe_rows, key=itemgetter("score"))
        is_enrolled = any(row["same"] for row in probe_rows)
        if is_enrolled:
            identified_flags.append(best_row["same"])
        if best_row["same"] or not is_enrolled:
            trial_rows.append(best_row)
    return trial_rows, np.mean(identified_flags)


@given(TIED_SCORES, TIED_SCORES)
def test_roc_curve_with_ties_matches_sklearn(genuine_scores, impostor_scores):
    """The area, the equal error rate and the true-accept rate at each false-accept rate are compared."""
    curve = RocCurve.from_trials([Trials(np.array(genuine_scores), np.array(impostor_scores))])
    is_genuine = [1] * len(genuine_scores) + [0] * len(impostor_scores)
    scores = genuine_scores + impostor_scores
    measures = {"auc": curve.compute_auc(), "eer": curve.compute_equal_error_rate(), "tar@1%": None, "tar@0.1%": None}
    assert_roc_measures_match_sklearn(measures, is_genuine, scores)

    false_accept_rates, true_accept_rates, _ = roc_curve(is_genuine, scores, drop_intermediate=False)
    for max_rate in false_accept_rates:
        assert curve.get_true_accept_rate(max_rate) == true_accept_rates[false_accept_rates <= max_rate].max()


@pytest.mark.parametrize(("impostor_count", "curve_count"), [(None, 4), (8, 8)])
def test_measures_and_predictions_follow_from_saved_scores(impostor_count, curve_count):
    """Both are recomputed from scores.csv. The open-set figure exists only if there are impostors."""
    split = {"train": 4, "repeats": 4, "strangers": impostor_count}
    methods = {"pca": "linear", "ridge": {"kernel": "gaussian", "classifier": "ridge"}}
    config = write_config(methods, dataset=OPEN_SET_DATASET, split=split, scores=True, threshold=[0.9, 1])
    results = kpca_face.run(config, report=True)

    score_rows = results.rows("scores")
    assert len(results.rows("measures")) == curve_count
    for measures in results.rows("measures"):
        trial_rows = [row for row in score_rows if get_method_key(row) == get_method_key(measures)]
        identified_fraction = 1.0
        if measures["curve"] != "verification":
            trial_rows, identified_fraction = select_open_set_trials(trial_rows)
        is_genuine = [row["same"] for row in trial_rows]
        scores = [row["score"] for row in trial_rows]
        assert_roc_measures_match_sklearn(measures, is_genuine, scores, identified_fraction)

    rows_by_probe = group_by_probe(score_rows)
    decision_thresholds = {get_run_key(run): run.get("accept_above", -np.inf) for run in results.runs}
    for prediction in results.rows("predictions"):
        best_row = max(rows_by_probe[get_probe_key(prediction)], key=itemgetter("score"))
        is_accepted = best_row["score"] > decision_thresholds[get_run_key(prediction)]
        assert prediction["predicted"] == (best_row["against"] if is_accepted else "unknown")
    assert (results.folder / "open-set.png").exists() == bool(impostor_count)
