"""Score fusion against scikit-learn's estimators on each term, with the fusion formulas written out."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import zscore
from sklearn.decomposition import KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel
from sklearn.preprocessing import KernelCenterer

from engine_helpers import CLASS_COUNT, TRAIN_COUNT, fit_and_embed, flatten_images, generate_random_images
from kpca_face.engine.registry import REGISTRY

EXPRESSION = "3*gaussian(sigma2=2) + linear + 0*laplacian + 4*polynomial(degree=3)"
WEIGHT_TOTAL = 8  # The variance of the balanced kernel.
WEIGHTS = np.array([3, 1, 4]) / WEIGHT_TOTAL
IMAGES = generate_random_images(seed=3)
LABELS = np.arange(TRAIN_COUNT) % CLASS_COUNT
DEFAULT_PENALTY = 0.005


def compute_fused_scores(rule, **options):
    """Return the engine's scores of the images that it was not trained on."""
    model, embeddings = fit_and_embed(
        EXPRESSION, IMAGES, balance=True, fusion_rule=REGISTRY["fusion rule"][rule], **options
    )
    return model.compute_class_scores(embeddings[TRAIN_COUNT:])


def iter_term_matrices(training_images):
    """Yield the centered training and test matrices of each term of nonzero weight, scaled to unit variance."""
    train = flatten_images(training_images)
    samples = np.vstack([train, flatten_images(IMAGES[TRAIN_COUNT:])])
    for matrix in (
        rbf_kernel(samples, train, gamma=1 / 4),
        linear_kernel(samples, train),
        polynomial_kernel(samples, train, degree=3, gamma=1, coef0=1),
    ):
        centered = KernelCenterer().fit(matrix[: len(train)]).transform(matrix)
        yield np.split(centered / centered.diagonal().mean(), [len(train)])


def compute_ridge_scores(training_images, labels):
    """Return scikit-learn's kernel ridge scores, of shape (terms, test images, classes)."""
    targets = np.eye(labels.max() + 1)[labels]
    priors = targets.mean(axis=0)
    scores = []
    for train, test in iter_term_matrices(training_images):
        ridge = KernelRidge(alpha=DEFAULT_PENALTY, kernel="precomputed").fit(train, targets - priors)
        scores.append(ridge.predict(test) + priors)
    return np.array(scores)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("sharpness", [1, 2.5])
def test_softmax_fusion_matches_kernel_ridge_per_term(sharpness, mirror):
    """The score is the weighted mean of each term's softmax of standardized scores."""
    training_images = IMAGES[:TRAIN_COUNT]
    labels = LABELS
    if mirror:
        training_images = np.concatenate([training_images, training_images[:, :, ::-1]])
        labels = np.tile(labels, 2)
    probabilities = softmax(sharpness * zscore(compute_ridge_scores(training_images, labels), axis=2), axis=2)
    scores = compute_fused_scores(
        "softmax", classifier="ridge", threshold=1, mirror=mirror, settings={"sharpness": sharpness}
    )
    np.testing.assert_allclose(scores, np.average(probabilities, axis=0, weights=WEIGHTS), atol=1e-8)


@pytest.mark.parametrize(("rule", "class_count"), [("sum", 4), ("softmax", 2)])
def test_scores_are_averaged_by_sum_rule_and_for_two_people(rule, class_count):
    """Two people's standardized scores are always 1 and -1, so softmax then keeps the classifiers' scores."""
    labels = LABELS % class_count
    expected = np.average(compute_ridge_scores(IMAGES[:TRAIN_COUNT], labels), axis=0, weights=WEIGHTS)
    scores = compute_fused_scores(rule, classifier="ridge", threshold=1, labels=labels)
    np.testing.assert_allclose(scores, expected, atol=1e-8)


def test_each_term_keeps_component_count_of_summed_kernel():
    """Distances are in units of each term's variance, and the variance threshold applies to the summed kernel."""
    matrices = list(iter_term_matrices(IMAGES[:TRAIN_COUNT]))
    summed_matrix = np.average([train for train, _ in matrices], axis=0, weights=WEIGHTS)
    eigenvalues = np.linalg.eigvalsh(summed_matrix)[::-1]
    component_count = 1 + np.searchsorted(eigenvalues.cumsum() / eigenvalues.sum(), 0.7)
    term_scores = []
    for train, test in matrices:
        kpca = KernelPCA(component_count, kernel="precomputed", eigen_solver="dense").fit(train)
        distances = cdist(kpca.transform(test), kpca.transform(train), "sqeuclidean")
        term_scores.append([-distances[:, label == LABELS].min(axis=1) for label in range(CLASS_COUNT)])
    expected = np.average(term_scores, axis=0, weights=WEIGHTS).T
    scores = compute_fused_scores("sum", threshold=0.7)
    np.testing.assert_allclose(scores / WEIGHT_TOTAL, expected, atol=1e-8)
