"""The cumulative match curve and the confusion matrix, against independent computations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import confusion_matrix

import kpca_face
from kpca_face.report.diagnostic_figures import plot_cumulative_match
from kpca_face.report.error_analysis import build_error_analyses, compute_confusion_matrix
from kpca_face.report.summary import ResultSummary
from report_helpers import run_and_summarize


def test_cumulative_match_follows_true_rank_and_never_counts_impostor(faces, face_directory):
    """The curve matches ranks by pixel distance, and the errors on an unenrolled person are misses at every rank."""
    config = {"methods": {"pca": "linear"}, "split": {"kind": "first", "train": 1}, "threshold": 1}
    [analysis] = build_error_analyses(ResultSummary(kpca_face.run(config, data=face_directory)), 1)
    pixels = faces.images.reshape(36, -1).astype(float)
    is_test = np.arange(36) % 6 > 0
    ranked_labels = cdist(pixels[is_test], pixels[~is_test]).argsort(axis=1)
    is_within_rank = (ranked_labels == faces.labels[is_test, None]).cumsum(axis=1)
    [line] = plot_cumulative_match([analysis], 6, ["pca"]).axes[0].lines
    assert line.get_ydata() == pytest.approx(100 * is_within_rank.mean(axis=0))
    assert is_within_rank[:, 0].mean() < 1

    impostor = analysis.misclassifications[0]["person"]
    impostor_errors = [row for row in analysis.misclassifications if row["person"] == impostor]
    open_set_analysis = replace(analysis, enrolled_people={0: set(faces.people) - {impostor}})
    assert open_set_analysis.compute_cumulative_match(6)[-1] == pytest.approx(100 - 100 * len(impostor_errors) / 30)


@pytest.mark.parametrize(("person_count", "impostor_count"), [(8, None), (12, 3), (45, None)])
def test_confusion_matrix_matches_scikit_learn(person_count, impostor_count):
    """The counts match, with rows for at most 40 people and other predictions pooled as "someone else"."""
    dataset = {"name": "synthetic", "people": person_count, "images": 6, "size": "16x16"}
    split = {"train": 3, "repeats": 3, "strangers": impostor_count}
    summary = run_and_summarize({"m": "linear"}, dataset=dataset, threshold=1, split=split)
    [analysis] = build_error_analyses(summary, 1)
    matrix = compute_confusion_matrix(summary, analysis)
    rows = [row for row in summary.results.rows("predictions") if row["person"] in matrix.people]
    true_labels = [row["person"] for row in rows]
    predictions = [row["predicted"] if row["predicted"] in matrix.predicted_labels else "someone else" for row in rows]
    expected = confusion_matrix(true_labels, predictions, labels=matrix.predicted_labels)
    np.testing.assert_array_equal(matrix.counts, expected[: min(person_count, 40)])
