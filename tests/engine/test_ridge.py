"""Kernel ridge regression that is solved without an eigendecomposition."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine_helpers import IMAGE_COUNT, KERNEL_EXPRESSIONS, SEEDS, TRAIN_COUNT, fit_and_embed, generate_random_images
from kpca_face.engine.ridge import KernelRidge
from kpca_face.engine.spectrum import ComponentSelection


@given(
    seed=SEEDS,
    kernel=KERNEL_EXPRESSIONS,
    class_count=st.integers(2, TRAIN_COUNT),
    distinct_count=st.sampled_from([7, 19, 30]),
    center=st.booleans(),
)
def test_direct_solver_matches_ridge_on_all_components(seed, kernel, class_count, distinct_count, center):
    """The component count, the distances and the class scores all agree, including with duplicate images."""
    images = generate_random_images(seed)[np.arange(IMAGE_COUNT) % distinct_count]
    options = {"threshold": 1, "labels": np.arange(TRAIN_COUNT) % class_count, "classifier": "ridge", "center": center}
    # Any limit on the number of components forces an eigendecomposition, even one that exceeds the rank.
    spectral_model, projections = fit_and_embed(kernel, images, max_components=99, **options)
    direct_model, kernel_rows = fit_and_embed(kernel, images, **options)
    component_count = projections.shape[1]

    if kernel != "sigmoid":  # The direct solver requires a positive semidefinite kernel.
        assert isinstance(direct_model.classifier, KernelRidge)
    assert direct_model.classifier.count_components(ComponentSelection()) == component_count

    # Negative distances are defined up to a constant per row, so the first column is subtracted.
    actual = direct_model.classifier.compute_negative_distances(kernel_rows, component_count)
    expected = spectral_model.classifier.compute_negative_distances(projections, component_count)
    np.testing.assert_allclose(actual - actual[:, :1], expected - expected[:, :1], atol=1e-7 * np.ptp(expected))

    direct_scores = direct_model.compute_class_scores(kernel_rows)
    np.testing.assert_allclose(direct_scores, spectral_model.compute_class_scores(projections), atol=1e-7)
