"""Invariants of a fitted model that hold for any data."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine_helpers import (
    CLASS_COUNT,
    IMAGE_COUNT,
    KERNEL_EXPRESSIONS,
    SEEDS,
    TRAIN_COUNT,
    assert_equal_up_to_sign,
    fit_and_embed,
    generate_random_images,
)
from kpca_face.engine.registry import REGISTRY
from kpca_face.engine.spectrum import ComponentSelection

CLASSIFIER_NAMES = st.sampled_from(list(REGISTRY["classifier"]))


def fit_and_predict(kernel, images, classifier):
    """Return the predicted class index of each of `images`."""
    model, embeddings = fit_and_embed(kernel, images, classifier=classifier)
    return model.compute_class_scores(embeddings).argmax(axis=1).tolist()


@given(seed=SEEDS, kernel=KERNEL_EXPRESSIONS, exponent=st.floats(-12, 12), classifier=CLASSIFIER_NAMES)
def test_predictions_are_invariant_to_kernel_scale(seed, kernel, exponent, classifier):
    images = generate_random_images(seed)
    scaled_kernel = f"{10**exponent!r}*({kernel})"
    assert fit_and_predict(scaled_kernel, images, classifier) == fit_and_predict(kernel, images, classifier)


@given(seed=SEEDS, kernel=KERNEL_EXPRESSIONS, distinct_count=st.integers(3, 8), classifier=CLASSIFIER_NAMES)
def test_scores_are_finite_for_rank_deficient_and_indefinite_kernels(seed, kernel, distinct_count, classifier):
    """Also, there are fewer components than distinct images."""
    repeated_images = generate_random_images(seed)[np.arange(IMAGE_COUNT) % distinct_count]
    model, embeddings = fit_and_embed(kernel, repeated_images, threshold=1, classifier=classifier)
    assert model.classifier.count_components(ComponentSelection()) < distinct_count
    assert np.isfinite(model.compute_class_scores(embeddings)).all()


@given(seed=SEEDS)
def test_mirror_option_equals_training_on_mirrored_copies(seed):
    images = generate_random_images(seed)
    train_images, test_images = np.split(images, [TRAIN_COUNT])
    augmented_images = np.concatenate([train_images, train_images[:, :, ::-1], test_images])
    augmented_labels = np.tile(np.arange(TRAIN_COUNT) % CLASS_COUNT, 2)
    augmented_count = len(augmented_labels)

    actual = fit_and_embed("gaussian", images, mirror=True)
    expected = fit_and_embed("gaussian", augmented_images, train_count=augmented_count, labels=augmented_labels)

    assert_equal_up_to_sign(actual.embeddings[TRAIN_COUNT:], expected.embeddings[augmented_count:])
