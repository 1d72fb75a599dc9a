"""The classifiers' parameters, SRC and 2DPCA, against scikit-learn and against their papers' definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from engine_helpers import fit_and_embed, flatten_images, generate_small_dataset
from kpca_face.engine import sparse_representation
from kpca_face.engine.two_dimensional_pca import TwoDimensionalPca
from kpca_face.errors import DegenerateKernelError, KernelError

TRAIN_COUNT = 32
COMPONENT_COUNT = 12
FACES = generate_small_dataset()
ORDER = np.argsort(np.arange(len(FACES)) % 8, kind="stable")  # The first half has four images of each person.
IMAGES = FACES.images[ORDER]
LABELS = FACES.labels[ORDER][:TRAIN_COUNT]
CLASSES = np.unique(LABELS)
TARGETS = np.equal.outer(LABELS, CLASSES).astype(float)


def compute_scores(classifier, settings, component_count=COMPONENT_COUNT, **options):
    """Return the class scores of the test half of `IMAGES`, from `classifier` on a linear kernel."""
    model, embeddings = fit_and_embed(
        "linear",
        IMAGES,
        threshold=1,
        max_components=component_count,
        train_count=TRAIN_COUNT,
        labels=LABELS,
        classifier=classifier,
        settings=settings,
        **options,
    )
    return model.compute_class_scores(embeddings[TRAIN_COUNT:])


def project_with_pca(whiten, component_count=COMPONENT_COUNT):
    """Return scikit-learn's projections of the training half and of the test half of `IMAGES`."""
    vectors = flatten_images(IMAGES)
    pca = PCA(component_count or TRAIN_COUNT - 1, whiten=whiten, svd_solver="full").fit(vectors[:TRAIN_COUNT])
    return np.split(pca.transform(vectors), [TRAIN_COUNT])


def compute_class_maxima(sample_scores):
    """Return the highest score of each class, from one column per training image."""
    return np.column_stack([sample_scores[:, label == LABELS].max(axis=1) for label in CLASSES])


def test_whitened_nearest_and_cosine_match_whitened_pca():
    """Distances and cosines are those of scikit-learn's whitened projections."""
    train, test = project_with_pca(whiten=True)
    distance_scores = compute_class_maxima(-cdist(test, train, "sqeuclidean"))
    np.testing.assert_allclose(compute_scores("nearest", {"whiten": 1}), distance_scores, rtol=1e-7)
    cosine_scores = compute_class_maxima(cosine_similarity(test, train))
    np.testing.assert_allclose(compute_scores("cosine", {"whiten": 1}), cosine_scores, atol=1e-7)


def test_whitened_svm_and_knn_match_whitened_pca():
    """The SVM's decision values and the votes of the neighbors are those of scikit-learn."""
    train, test = project_with_pca(whiten=True)
    scale = np.sqrt(np.square(train).sum(axis=1).mean())
    decisions = SVC(C=100, kernel="linear").fit(train / scale, LABELS).decision_function(test / scale)
    np.testing.assert_allclose(compute_scores("svm", {"whiten": 1}), decisions, atol=1e-3)
    votes = 3 * KNeighborsClassifier(3).fit(train, LABELS).predict_proba(test)
    np.testing.assert_allclose(np.floor(compute_scores("knn", {"whiten": 1})), votes)


@pytest.mark.parametrize("component_count", [COMPONENT_COUNT, None])
@pytest.mark.parametrize("whiten", [False, True])
def test_ridge_penalty_matches_sklearn(whiten, component_count):
    """It holds on all components too, where the unwhitened fit needs no eigendecomposition."""
    train, test = project_with_pca(whiten, component_count)
    kernel_variance = TRAIN_COUNT - 1 if whiten else flatten_images(IMAGES[:TRAIN_COUNT]).var(axis=0).sum()
    expected = Ridge(alpha=0.5 * kernel_variance).fit(train, TARGETS).predict(test)
    actual = compute_scores("ridge", {"penalty": 0.5, "whiten": whiten}, component_count)
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_ridge_rejects_penalty_below_rounding_error():
    """A constant dominates this kernel, so centering leaves negative eigenvalues that exceed the penalty."""
    with pytest.raises(DegenerateKernelError, match="raise penalty"):
        fit_and_embed(
            "polynomial(degree=1, coef0=1e9)",
            IMAGES[:, :2, :2],
            threshold=1,
            classifier="ridge",
            settings={"penalty": 1e-9},
        )


@pytest.mark.parametrize("whiten", [False, True])
def test_lda_shrinkage_matches_generalized_eigenproblem(whiten):
    """The discriminants solve S_b·w = λ·(S_w + shrinkage·mean eigenvalue·I)·w."""
    train, test = project_with_pca(whiten)
    class_means = np.array([train[label == LABELS].mean(axis=0) for label in LABELS])
    deviations = train - class_means
    regularization = 0.1 * np.square(train).sum(axis=0).mean() * np.eye(COMPONENT_COUNT)
    _, axes = eigh(class_means.T @ class_means, deviations.T @ deviations + regularization)
    axes = axes[:, 1 - len(CLASSES) :]
    expected = compute_class_maxima(-cdist(test @ axes, train @ axes, "sqeuclidean"))
    np.testing.assert_allclose(compute_scores("lda", {"shrinkage": 0.1, "whiten": whiten}), expected, rtol=1e-6)


def test_whitened_landmark_components_have_unit_variance():
    """Nyström's components are whitened over all training images, and not over the landmarks."""
    _, embeddings = fit_and_embed("gaussian", IMAGES, train_count=TRAIN_COUNT, landmarks=10, settings={"whiten": 1})
    covariance = np.cov(embeddings[:TRAIN_COUNT].T)
    np.testing.assert_allclose(covariance, np.eye(len(covariance)), atol=1e-8)


def solve_lasso(dictionary, vector, sparsity):
    """Return argmin ½‖vector − dictionaryᵀa‖² + sparsity·‖a‖₁, as a bounded smooth problem in a⁺ and a⁻."""
    signed_dictionary = np.vstack([dictionary, -dictionary])

    def compute_loss_and_gradient(parts):
        """Return the objective and its gradient."""
        residual = parts @ signed_dictionary - vector
        return residual @ residual / 2 + sparsity * parts.sum(), signed_dictionary @ residual + sparsity

    size = len(signed_dictionary)
    result = minimize(compute_loss_and_gradient, np.zeros(size), jac=True, bounds=[(0, None)] * size, tol=1e-14)
    positive_part, negative_part = np.split(result.x, 2)
    return positive_part - negative_part


@pytest.mark.parametrize(("whiten", "max_gram_size"), [(False, TRAIN_COUNT), (True, 0)])
def test_src_matches_algorithm_of_wright_et_al(monkeypatch, whiten, max_gram_size):
    """The scores are the class residuals of an independently solved code, with and without the Gram matrix."""
    monkeypatch.setattr(sparse_representation, "MAX_GRAM_SIZE", max_gram_size)
    train, test = map(normalize, project_with_pca(whiten))
    expected = []
    for vector in test[:8]:
        code = solve_lasso(train, vector, sparsity=0.05)
        expected.append([-np.linalg.norm(vector - np.where(label == LABELS, code, 0) @ train) for label in CLASSES])
    np.testing.assert_allclose(compute_scores("src", {"sparsity": 0.05, "whiten": whiten})[:8], expected, atol=5e-3)


@given(seed=st.integers(0, 1000), height=st.integers(2, 6), width=st.integers(1, 6), axis_count=st.integers(1, 8))
def test_2dpca_matches_definition_of_yang_et_al(seed, height, width, axis_count):
    """The score is the negative sum of distances between projected columns. The width limits the number of axes."""
    images = np.random.default_rng(seed).integers(0, 256, (12, height, width), np.uint8)
    train, test = np.split(images / 255, [9])
    covariance = np.mean([deviation.T @ deviation for deviation in train - train.mean(axis=0)], axis=0)
    axes = np.linalg.svd(covariance).U[:, :axis_count]
    expected = [[-np.linalg.norm(probe @ axes - image @ axes, axis=0).sum() for image in train] for probe in test]

    classifier = TwoDimensionalPca(images[:9], np.arange(9) % 3, axis_count)
    [scores] = classifier.iter_scores(classifier.embed_kernel_rows(images[9:].reshape(3, -1)), [axis_count])
    np.testing.assert_allclose(scores, expected, atol=1e-6)
    assert classifier.count_components(None) == min(axis_count, width)


def test_2dpca_rejects_vectors_and_equal_images():
    """Each error names its cause."""
    with pytest.raises(KernelError, match="vectors of length 480"):
        TwoDimensionalPca(IMAGES[:TRAIN_COUNT].reshape(TRAIN_COUNT, 1, -1), LABELS, 2)
    with pytest.raises(DegenerateKernelError, match="all training images are equal"):
        TwoDimensionalPca(IMAGES[[0] * 7], LABELS[:7], 2)
