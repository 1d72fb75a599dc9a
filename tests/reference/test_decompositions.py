"""Exact and Nyström kernel PCA, compared with scikit-learn."""

from hypothesis import given
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem

from engine_helpers import (
    SEEDS,
    TRAIN_COUNT,
    VARIANCE_THRESHOLDS,
    assert_equal_up_to_sign,
    fit_and_embed,
    flatten_images,
    generate_random_images,
)


@given(seed=SEEDS, threshold=VARIANCE_THRESHOLDS)
def test_linear_kernel_matches_pca(seed, threshold):
    images = generate_random_images(seed)
    pixels = flatten_images(images)
    pca = PCA(threshold, svd_solver="full").fit(pixels[:TRAIN_COUNT])
    embeddings = fit_and_embed("linear", images, threshold=threshold).embeddings
    assert_equal_up_to_sign(embeddings, pca.transform(pixels))


def test_landmarks_match_nystroem_followed_by_pca():
    """Also, every landmark is a training image."""
    train_count = 600
    images = generate_random_images(seed=4, image_count=700)
    model, embeddings = fit_and_embed(
        "gaussian(pixels, sigma2=4)", images, threshold=0.9, train_count=train_count, landmarks=40
    )
    assert model.basis_indices.max() < train_count

    pixels = flatten_images(images)
    nystroem = Nystroem(gamma=1 / 8, n_components=40).fit(pixels[model.basis_indices])  # gamma = 1 / (2·sigma2)
    features = nystroem.transform(pixels)
    pca = PCA(0.9, svd_solver="full").fit(features[:train_count])
    assert_equal_up_to_sign(embeddings, pca.transform(features))
