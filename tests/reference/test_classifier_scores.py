"""The scores of the ridge, cosine and LDA classifiers, compared with scikit-learn and SciPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from engine_helpers import SEEDS, TRAIN_COUNT, fit_and_embed, flatten_images, generate_random_images
from kpca_face.engine import classifiers

LABELS = np.arange(TRAIN_COUNT) % 3
ONE_HOT_TARGETS = np.eye(3)[LABELS]


@given(seed=SEEDS)
def test_ridge_scores_match_scikit_learn(seed):
    model, embeddings = fit_and_embed("gaussian", generate_random_images(seed), labels=LABELS, classifier="ridge")
    penalty = classifiers.RIDGE_PENALTY * model.classifier.components.spectrum.total_variance / TRAIN_COUNT
    ridge = Ridge(penalty).fit(embeddings[:TRAIN_COUNT], ONE_HOT_TARGETS)
    np.testing.assert_allclose(model.compute_class_scores(embeddings), ridge.predict(embeddings), atol=1e-9)


@given(seed=SEEDS, options=st.sampled_from([{}, {"max_components": 99}, {"landmarks": 12}]))
def test_uncentered_ridge_matches_kernel_ridge_plus_mean_residual(seed, options):
    """The options select the direct, spectral and Nyström solvers. Nyström is exact: 12 landmarks span 8 pixels."""
    images = generate_random_images(seed)[:, :4, :2]
    pixels = flatten_images(images)
    train_pixels = pixels[:TRAIN_COUNT]
    penalty = classifiers.RIDGE_PENALTY * (train_pixels**2).sum() / TRAIN_COUNT
    predictions = KernelRidge(penalty).fit(train_pixels, ONE_HOT_TARGETS).predict(pixels)
    mean_residual = (ONE_HOT_TARGETS - predictions[:TRAIN_COUNT]).mean(axis=0)

    model, embeddings = fit_and_embed(
        "linear", images, threshold=1, labels=LABELS, classifier="ridge", center=False, **options
    )

    np.testing.assert_allclose(model.compute_class_scores(embeddings), predictions + mean_residual, atol=1e-6)


@given(seed=SEEDS)
def test_cosine_scores_match_scipy(seed):
    model, embeddings = fit_and_embed("gaussian", generate_random_images(seed), classifier="cosine")
    component_counts = [2, 4]
    score_matrices = model.classifier.iter_scores(embeddings, component_counts)
    for component_count, scores in zip(component_counts, score_matrices, strict=True):
        projections = embeddings[:, :component_count]
        expected = 1 - cdist(projections, projections[:TRAIN_COUNT], "cosine")
        np.testing.assert_allclose(scores, expected, atol=1e-9)


def test_lda_distances_match_scikit_learn_up_to_scale():
    train_count = 60
    labels = np.arange(train_count) % 4
    images = generate_random_images(seed=1, image_count=80)
    model, embeddings = fit_and_embed(
        "linear",
        images,
        threshold=0.7,
        train_count=train_count,
        labels=labels,
        classifier="lda",
        settings={"shrinkage": 0},
    )
    train_embeddings, test_embeddings = np.split(embeddings, [train_count])
    lda = LinearDiscriminantAnalysis().fit(train_embeddings, labels)
    expected = cdist(lda.transform(test_embeddings), lda.transform(train_embeddings), "sqeuclidean")

    [scores] = model.classifier.iter_scores(test_embeddings, [embeddings.shape[1]])

    distances = -scores
    np.testing.assert_allclose(distances / distances.mean(), expected / expected.mean(), atol=1e-8)
