"""Plug-ins and callable kernels that follow scikit-learn's conventions: None defaults, and kernels of two vectors."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

import kpca_face
from helpers import SMALL_DATASET
from kpca_face.errors import UserError
from kpca_face.sklearn import CombinedKernelPCA

METHODS_BY_KIND = {
    "kernel": {"kernel": "optional_kernel"},
    "feature": {"kernel": "linear(optional_feature)"},
    "weight_learner": {"kernel": "gaussian + linear", "weights": "optional_learner"},
    "classifier": {"kernel": "linear", "classifier": "optional_classifier"},
    "method": {"method": "optional_method"},
}
for_each_kind = pytest.mark.parametrize("method", METHODS_BY_KIND.values(), ids=list(METHODS_BY_KIND))


@pytest.fixture
def received_levels():
    """Register a plug-in of each kind with the parameter ``level=None``, and return the set of values it receives."""
    levels = set()

    @kpca_face.kernel
    def optional_kernel(x, y, level=None):
        levels.add(level)
        return np.exp(-cdist(x, y) / (level or 5))

    @kpca_face.feature
    def optional_feature(image, level=None):
        levels.add(level)
        return image[level:]

    @kpca_face.weight_learner
    def optional_learner(gram_matrices, labels, level=None):
        levels.add(level)
        return [1, level or 1]

    @kpca_face.classifier
    def optional_classifier(level: int | None = None):
        levels.add(level)
        return KNeighborsClassifier(level or 1)

    @kpca_face.method
    def optional_method(level=None):
        levels.add(level)
        return KNeighborsClassifier(level or 1)

    return levels


def run_method(method, **keys):
    """Return the rows of one split of `method`, with the top-level config `keys`."""
    config = {"dataset": SMALL_DATASET, "methods": {"mine": method}, "split": {"kind": "first"}, "threshold": 1}
    return kpca_face.run(config | keys).runs


@for_each_kind
def test_parameter_with_none_default_is_unset_set_swept_and_tuned(received_levels, method):
    """The function receives None or exactly the given numbers, and the rows record only numbers."""
    [row] = run_method(method)
    assert received_levels == {None}
    assert "level" not in row

    received_levels.clear()
    [row] = run_method(method | {"level": 2})
    assert received_levels == {2}
    assert row["level"] == 2

    received_levels.clear()
    rows = run_method(method, sweep={"level": [1, 3]})
    assert received_levels - {None} == {1, 3}
    assert [row["level"] for row in rows] == [1, 3]

    received_levels.clear()
    [row] = run_method(method | {"level": {"tune": [2, 3]}})
    assert received_levels == {2, 3}
    assert row["level"] in (2, 3)


@for_each_kind
def test_auto_is_none_as_value_and_as_candidate(received_levels, method):
    """It means the default, as for any parameter that is not estimated from the data."""
    [row] = run_method(method | {"level": "auto"})
    assert received_levels == {None}
    assert "level" not in row
    [row] = run_method(method | {"level": {"tune": ["auto", 2]}})
    assert received_levels == {None, 2}
    assert row.get("level") in (None, 2)


@for_each_kind
@pytest.mark.parametrize("level", [None, 3])
def test_saved_model_keeps_parameter_with_none_default(received_levels, faces, method, level):
    """The loaded model gives the scores of the trained one, and the function never receives another value."""
    config = {"methods": {"mine": method if level is None else method | {"level": level}}, "threshold": 1}
    trained_model = kpca_face.train(config, data=faces, model="model.npz")
    images = list(faces.images[:4])
    np.testing.assert_allclose(
        kpca_face.load_model("model.npz").scores(images), trained_model.scores(images), atol=1e-5
    )
    assert received_levels == {level}


def test_annotation_makes_range_of_optional_parameter_integral(received_levels):
    """`KNeighborsClassifier` would reject a fractional count."""
    run_method(METHODS_BY_KIND["classifier"] | {"level": {"tune": {"low": 1, "high": 4, "trials": 4}}})
    assert len(received_levels) > 1
    assert received_levels <= {1, 2, 3, 4}


def test_swept_auto_and_none_candidate_are_refused_for_optional_parameter(received_levels):
    """Neither stands for a number that a row could record."""
    with pytest.raises(UserError, match="has no numeric default"):
        run_method(METHODS_BY_KIND["kernel"], sweep={"level": ["auto", 2]})
    with pytest.raises(UserError, match="has None among the candidates of gamma"):
        kpca_face.kernel(exponential, tune={"gamma": [None, 1]})


def exponential(x, y, gamma=0.1):
    """Return a kernel of two vectors, which is a scalar or an exception for matrices."""
    return np.exp(-gamma * np.abs(x - y).sum())


def quadratic(x, y):
    """Return a kernel of two vectors, which has the right shape but wrong values for square matrices."""
    return (np.dot(x, y) + 1) ** 2


def minimum_sum(x, y):
    """Return a kernel of two vectors, which is a vector for matrices."""
    return np.minimum(x, y).sum(axis=-1)


@pytest.mark.parametrize("function", [exponential, quadratic, minimum_sum])
@pytest.mark.parametrize("shape", [(12, 5), (12, 12), (3, 3)])
def test_plugin_kernel_of_two_vectors_gets_matrix_form(function, shape):
    """This holds for a scalar result, a shape error, a wrong shape, and a square result that is asymmetric."""
    kpca_face.kernel(function)
    with pytest.raises(UserError, match=r"is a kernel of two single vectors.*cdist\(x, y"):
        CombinedKernelPCA(function.__name__).fit(np.random.default_rng(0).random(shape))


def test_matrix_kernel_that_also_accepts_vectors_keeps_its_own_error():
    """``x @ y.T`` is a number for two vectors, but its form is not the fault."""

    @kpca_face.kernel
    def logarithm(x, y):
        return np.log(-x @ y.T)

    with pytest.raises(UserError, match="returned NaN"):
        run_method("logarithm")


@pytest.mark.parametrize("shape", [(20, 3), (12, 12)])
@pytest.mark.parametrize(
    ("function", "parameters", "reference_options"),
    [
        (exponential, {"gamma": 0.5}, {"kernel": exponential, "kernel_params": {"gamma": 0.5}}),
        (partial(exponential, gamma=0.3), None, {"kernel": partial(exponential, gamma=0.3)}),
        (quadratic, None, {"kernel": quadratic}),
        (minimum_sum, None, {"kernel": minimum_sum}),
        (rbf_kernel, {"gamma": 0.2}, {"kernel": "rbf", "gamma": 0.2}),
        (RBF(1.0), None, {"kernel": "rbf", "gamma": 0.5}),
    ],
)
def test_callable_kernel_matches_kernel_pca_after_clone_and_pickle(function, parameters, reference_options, shape):
    """Both forms give its eigenvalues and, up to sign, its projections of new samples."""
    train, test = np.random.default_rng(0).random((2, *shape))
    reference = KernelPCA(3, **reference_options).fit(train)
    estimator = clone(CombinedKernelPCA(function, n_components=3, parameters=parameters)).fit(train)
    restored = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_allclose(restored.eigenvalues_, reference.eigenvalues_)
    np.testing.assert_allclose(np.abs(restored.transform(test)), np.abs(reference.transform(test)), atol=1e-9)


def test_grid_search_over_callable_parameters_scores_like_kernel_pca():
    """Each candidate has the score of the same pipeline with `KernelPCA`."""
    rng = np.random.default_rng(0)
    labels = np.arange(30) % 3
    samples = rng.normal(size=(30, 4)) + labels[:, None]
    candidates = [{"gamma": 0.01}, {"gamma": 1}]

    def compute_scores(transformer, key):
        pipeline = Pipeline([("kpca", transformer), ("nearest", KNeighborsClassifier(1))])
        search = GridSearchCV(pipeline, {f"kpca__{key}": candidates}, cv=3, error_score="raise")
        return search.fit(samples, labels).cv_results_["mean_test_score"].tolist()

    expected = compute_scores(KernelPCA(3, kernel=exponential), "kernel_params")
    assert expected[0] != expected[1]
    assert compute_scores(CombinedKernelPCA(exponential, n_components=3), "parameters") == expected


def test_callable_kernel_error_names_function_and_cause():
    """A misspelled parameter fails in both forms."""
    with pytest.raises(ValueError, match=r"the kernel exponential raised TypeError.*'gama'"):
        CombinedKernelPCA(exponential, parameters={"gama": 1}).fit(np.eye(5))
