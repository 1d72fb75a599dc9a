"""Each classifier's predictions on the command line, compared with an independent implementation."""

import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from engine_helpers import flatten_images, generate_small_dataset
from helpers import compute_feature, get_within_class_indices, read_csv_rows, run_and_read_rows, write_config

FACES = generate_small_dataset()
CLASS_COUNT = len(FACES.people)
SPLIT = {"kind": "first", "train": 3}
IS_TRAIN = get_within_class_indices(FACES) < SPLIT["train"]
TRAIN_LABELS = FACES.labels[IS_TRAIN]

CRC_PENALTY = 0.001
SVM_COST = 3
NEIGHBOR_COUNT = 4


def predict_with_crc(train, labels, test):
    """Return the labels predicted by collaborative representation (Zhang, Yang and Feng, 2011)."""
    dictionary = (train / np.linalg.norm(train, axis=1, keepdims=True)).T
    regularized_gram = dictionary.T @ dictionary + CRC_PENALTY * np.eye(len(train))
    codes = np.linalg.solve(regularized_gram, dictionary.T @ test.T)
    class_errors = []
    for label in range(CLASS_COUNT):
        is_in_class = labels == label
        class_codes = codes[is_in_class]
        residuals = test.T - dictionary[:, is_in_class] @ class_codes
        class_errors.append(np.linalg.norm(residuals, axis=0) / np.linalg.norm(class_codes, axis=0))
    return np.argmin(class_errors, axis=0)


def predict_with_fisherfaces(train, labels, test):
    """Return the labels predicted by Fisherfaces (Belhumeur, Hespanha and Kriegman, 1997) from PCA projections."""
    within_class_rank = len(train) - CLASS_COUNT
    train = train[:, :within_class_rank]
    test = test[:, :within_class_rank]
    class_means = np.array([train[labels == label].mean(axis=0) for label in labels])  # One row per sample.
    deviations = train - class_means
    _, eigenvectors = scipy.linalg.eigh(class_means.T @ class_means, deviations.T @ deviations)
    discriminant_count = CLASS_COUNT - 1
    axes = eigenvectors[:, -discriminant_count:]
    axes /= np.linalg.norm(axes, axis=0)
    return labels[cdist(test @ axes, train @ axes).argmin(axis=1)]


def predict_with_svm(train, labels, test):
    """Return the labels predicted by a linear SVM, on samples that are scaled to a mean squared norm of 1."""
    scale = np.sqrt((train**2).sum(axis=1).mean())
    svm = SVC(C=SVM_COST, kernel="linear", break_ties=True).fit(train / scale, labels)
    return svm.predict(test / scale)


def predict_with_knn(train, labels, test):
    """Return the majority label of the nearest neighbors. Among tied classes, the nearest sample decides."""
    votes = KNeighborsClassifier(NEIGHBOR_COUNT).fit(train, labels).predict_proba(test)
    has_max_votes = votes == votes.max(axis=1, keepdims=True)
    candidate_distances = np.where(has_max_votes[:, labels], cdist(test, train), np.inf)
    return labels[candidate_distances.argmin(axis=1)]


def read_predicted_people():
    """Return the `predicted` column of out/predictions.csv."""
    return [row["predicted"] for row in read_csv_rows("out/predictions.csv")]


@pytest.mark.parametrize(
    ("classifier_settings", "predict_labels"),
    [
        pytest.param({"classifier": "crc"}, predict_with_crc, id="crc"),
        pytest.param({"classifier": "fisher"}, predict_with_fisherfaces, id="fisher"),
        pytest.param({"classifier": "svm", "cost": SVM_COST}, predict_with_svm, id="svm"),
        pytest.param({"classifier": "knn", "neighbours": NEIGHBOR_COUNT}, predict_with_knn, id="knn"),
    ],
)
@pytest.mark.parametrize("settings_level", ["method", "top_level"])
def test_classifier_matches_reference(classifier_settings, predict_labels, settings_level):
    """Every prediction agrees, whether the classifier is configured in the method or at the top level."""
    thresholds = [0.8, 0.99]
    method = {"kernel": "linear"}
    top_level_settings = {"split": SPLIT, "threshold": thresholds}
    if settings_level == "method":
        method |= classifier_settings
    else:
        top_level_settings |= classifier_settings
    run_and_read_rows("run", write_config({"pca": method}, **top_level_settings))

    pixels = flatten_images(FACES.images)
    expected_people = []
    for threshold in thresholds:
        projections = PCA(threshold, svd_solver="full").fit(pixels[IS_TRAIN]).transform(pixels)
        predicted_labels = predict_labels(projections[IS_TRAIN], TRAIN_LABELS, projections[~IS_TRAIN])
        expected_people += [FACES.people[label] for label in predicted_labels]
    assert read_predicted_people() == expected_people


def test_chi2_kernel_on_lbp_predicts_nearest_histogram():
    run_and_read_rows("run", write_config({"lbp": "chi2(lbp_histograms)"}, split=SPLIT, threshold=1))
    histograms = compute_feature("lbp", FACES.images).reshape(len(FACES), -1).astype(float) ** 2
    nearest_indices = additive_chi2_kernel(histograms[~IS_TRAIN], histograms[IS_TRAIN]).argmax(axis=1)
    assert read_predicted_people() == [FACES.people[label] for label in TRAIN_LABELS[nearest_indices]]
