"""Eigenpairs, pre-images and the report's face images, against scikit-learn's PCA and KernelPCA."""

import numpy as np
import pytest
from sklearn.decomposition import PCA, KernelPCA

import kpca_face
from helpers import get_within_class_indices
from kpca_face.sklearn import CombinedKernelPCA


def flatten_images(faces):
    """Return one row of pixel values from 0 to 1 per image."""
    return faces.images.reshape(len(faces), -1) / 255


def reconstruct_samples(estimator, samples):
    """Project `samples` onto the components of a fitted `estimator`, and map them back to pixels."""
    return estimator.inverse_transform(estimator.transform(samples))


@pytest.mark.parametrize(
    ("options", "tolerance"), [({}, 1e-6), ({"landmarks": 23}, 0.1), ({"kernel": "3*linear"}, 1e-6)]
)
def test_linear_kernel_reconstruction_matches_pca(faces, options, tolerance):
    """Test images reconstruct as by PCA within `tolerance`, and a wrong component count raises ValueError."""
    train_samples, test_samples = np.split(flatten_images(faces), [24])
    estimator = CombinedKernelPCA(**{"kernel": "linear"} | options, n_components=7).fit(train_samples)
    expected = reconstruct_samples(PCA(7).fit(train_samples), test_samples)
    np.testing.assert_allclose(reconstruct_samples(estimator, test_samples), expected, atol=tolerance)
    with pytest.raises(ValueError, match="7 components"):
        estimator.inverse_transform(np.zeros((1, 3)))


def test_eigenpairs_match_kernel_pca(faces):
    """The Gaussian kernel's eigenvalues and, up to sign, eigenvectors equal those of scikit-learn's KernelPCA."""
    samples = flatten_images(faces)
    estimator = CombinedKernelPCA(sigma2=5, n_components=9).fit(samples)
    reference = KernelPCA(9, kernel="rbf", gamma=0.1).fit(samples)
    np.testing.assert_allclose(estimator.eigenvalues_, reference.eigenvalues_)
    np.testing.assert_allclose(np.abs(estimator.eigenvectors_), np.abs(reference.eigenvectors_), atol=1e-9)


@pytest.mark.parametrize("noise", [0.1, 0.2, 0.3])
def test_gaussian_preimages_denoise_as_well_as_tuned_kernel_pca(data, noise):
    """On ORL, the error is under 0.95 times KernelPCA's best at equal gamma, and under 1.02 times at gamma / 10."""
    orl = kpca_face.load_faces("orl", size="46x56")
    samples = flatten_images(orl)
    is_train = get_within_class_indices(orl) >= 5
    clean = samples[~is_train][::5]
    noisy = (clean + np.random.default_rng(1).normal(0, noise, clean.shape)).clip(0, 1)

    def compute_denoising_error(model):
        """Fit `model`, and return the mean squared error of its reconstructions against the clean images."""
        model.fit(samples[is_train])
        return np.mean((reconstruct_samples(model, noisy) - clean) ** 2)

    def compute_best_reference_error(gamma):
        """Return the lowest denoising error of KernelPCA with `gamma`, over seven values of alpha."""
        options = {"kernel": "rbf", "gamma": gamma, "fit_inverse_transform": True}
        models = [KernelPCA(estimator.n_components_, alpha=10.0**-power, **options) for power in range(2, 9)]
        return min(map(compute_denoising_error, models))

    estimator = CombinedKernelPCA()
    error = compute_denoising_error(estimator)
    equivalent_gamma = 0.5 / estimator.parameters_["sigma2"]
    assert error < 0.95 * compute_best_reference_error(equivalent_gamma)
    # This reference has an advantage: both its gamma and its alpha were selected on the test images.
    assert error < 1.02 * compute_best_reference_error(equivalent_gamma / 10)


@pytest.mark.parametrize("sigma2", ["0.3*auto", "auto", "1e4*auto"])
def test_preimage_of_training_image_is_close_to_it(faces, sigma2):
    """With all components, the mean absolute error is below a quarter of that of the mean face."""
    samples = flatten_images(faces)
    estimator = CombinedKernelPCA(sigma2=sigma2, threshold=1).fit(samples)
    reconstruction_error = np.abs(reconstruct_samples(estimator, samples) - samples).mean()
    mean_face_error = np.abs(samples - samples.mean(axis=0)).mean()
    assert reconstruction_error < 0.25 * mean_face_error


@pytest.mark.parametrize("classifier", ["nearest", "ridge"])
def test_report_images_and_projections_match_pca(faces, classifier):
    """The stored mean, eigenfaces, noisy-probe reconstructions and projections match PCA; HOG has no eigenfaces."""
    config = {
        "methods": {"hog": "linear(hog)", "pca": "linear"},
        "classifier": classifier,
        "split": {"kind": "first", "train": 4},
        "threshold": [0.8, 1],
        "degrade": {"noise": 0.1},
    }
    hog_index, pca_index = range(2)
    results = kpca_face.run(config, data=faces, report=True)
    get_array = results.image_store.get_method_array
    samples = flatten_images(faces)
    train_samples = samples[get_within_class_indices(faces) < 4]
    pca = PCA(svd_solver="full").fit(train_samples)

    [eigenfaces] = get_array("components", pca_index).reshape(1, 8, -1)
    np.testing.assert_allclose(get_array("mean", pca_index).ravel(), pca.mean_, atol=1e-3)
    np.testing.assert_allclose(np.abs(eigenfaces @ pca.components_[:8].T), np.eye(8), atol=1e-3)
    assert get_array("components", hog_index) is None

    clean, degraded = get_array("tested", pca_index).reshape(2, 4, -1).astype(float)
    np.testing.assert_allclose(clean[0], samples[4], atol=1e-3)
    assert (degraded - clean).std() == pytest.approx(0.1, rel=0.15)
    for reconstructions, n_components in zip(get_array("rebuilt", pca_index), (0.8, 23), strict=True):
        expected = reconstruct_samples(PCA(n_components, svd_solver="full").fit(train_samples), degraded)
        np.testing.assert_allclose(reconstructions.reshape(4, -1), expected, atol=2e-3)

    rows = [row for row in results.rows("projections") if (row["method"], row["role"]) == ("pca", "train")]
    projections = [[row["first"], row["second"]] for row in rows]
    np.testing.assert_allclose(np.abs(projections), np.abs(pca.transform(train_samples)[:, :2]), atol=1e-5)
