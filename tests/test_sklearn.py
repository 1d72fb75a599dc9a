"""`CombinedKernelPCA`, the scikit-learn transformer."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import oracle
from helpers import get_within_class_indices, run_and_read_rows, write_config
from kpca_face.engine.registry import REGISTRY
from kpca_face.sklearn import CombinedKernelPCA

IMAGE_SHAPE = (24, 20)
TRAIN_COUNT = 24
FEATURE_NAMES = [name for name in REGISTRY["image"] | REGISTRY["descriptor"] if name != "sface"]


@pytest.fixture
def pixel_rows(faces):
    """The flattened images, with values in 0..255."""
    return faces.images.reshape(len(faces), -1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "a*gaussian + b*linear"},
        {"kernel": "gaussian + linear", "weights": "learn"},
        {"kernel": "a*gaussian + (1-a)*linear", "weights": "easymkl", "whiten": True},
    ],
)
def test_estimator_passes_scikit_learn_checks(options):
    """More than 40 checks run, and each one passes or is skipped."""
    checks = check_estimator(CombinedKernelPCA(**options), on_fail=None, on_skip=None)
    assert len(checks) > 40
    failed_checks = [check for check in checks if check["status"] not in ("passed", "skipped")]
    assert [(check["check_name"], check["exception"]) for check in failed_checks] == []


@pytest.mark.parametrize("divisor", [255, 300, 200])
def test_transform_matches_reference_kernel_pca(pixel_rows, divisor):
    """The divisors give exact 8-bit levels, other values in 0..1, and values above 1."""

    def compute_kernel(left, right):
        return oracle.compute_gaussian_kernel(left, right, 5) + 0.02 * left @ right.T

    train, test = np.split(pixel_rows / divisor, [TRAIN_COUNT])
    estimator = CombinedKernelPCA("a*gaussian + b*linear", 0.9, sigma2=5, b=0.02).fit(train)
    _, expected = oracle.project_with_kernel_pca(compute_kernel, train, test, 0.9)
    np.testing.assert_allclose(np.abs(estimator.transform(test)), np.abs(expected), atol=1e-9)


def test_multiple_of_auto_scales_median_squared_distance(pixel_rows):
    """`sigma2="0.5*auto"` resolves to half of the median squared distance between samples."""
    samples = pixel_rows / 255
    estimator = CombinedKernelPCA(sigma2="0.5*auto").fit(samples)
    assert estimator.parameters_["sigma2"] == pytest.approx(oracle.compute_median_squared_distance(samples) / 2)


def test_n_components_sets_column_count_unless_threshold_is_reached_first(pixel_rows):
    """The default threshold of 0.95 applies only if `n_components` is not given."""
    samples = pixel_rows / 255

    def count_columns(**options):
        return CombinedKernelPCA("linear", **options).fit(samples).transform(samples).shape[1]

    projections, _ = oracle.project_with_kernel_pca(lambda left, right: left @ right.T, samples, samples, 0.95)
    default_count = projections.shape[1]
    assert default_count < 33
    assert count_columns() == default_count
    assert count_columns(n_components=33) == 33
    assert count_columns(n_components=33, threshold=0.95) == default_count
    assert count_columns(n_components=2, threshold=0.95) == 2


@pytest.mark.parametrize(
    "kernel", [*(f"gaussian({name})" for name in FEATURE_NAMES), "local", "linear(lbp(tan_triggs(equalize)))"]
)
def test_projection_is_independent_of_batch(pixel_rows, kernel):
    """The batch mixes exact 8-bit images with one that is not, so it cannot be converted to uint8 as a whole."""
    train, test = np.split(pixel_rows // 2 / 255, [TRAIN_COUNT])
    estimator = CombinedKernelPCA(kernel, image_shape=IMAGE_SHAPE).fit(train)
    float_image = np.random.default_rng(0).random((1, pixel_rows.shape[1]))
    batch = np.vstack([test, float_image])
    expected = np.vstack([estimator.transform(row[None]) for row in batch])
    np.testing.assert_allclose(estimator.transform(batch), expected, atol=1e-5 * np.abs(expected).max())


def test_pipeline_matches_run_command_and_supports_grid_search(faces, pixel_rows, face_directory):
    """With one nearest neighbor the accuracy equals that of `run`, and a search prefers threshold 0.95 to 0.05."""
    samples = pixel_rows / 255
    is_train = get_within_class_indices(faces) < 3
    kernel = "gaussian(hog) + 0.01*linear"
    config_path = write_config({"m": kernel}, dataset="faces", split={"kind": "first", "train": 3}, threshold=0.9)
    [run] = run_and_read_rows("run", config_path)

    pipeline = make_pipeline(CombinedKernelPCA(kernel, 0.9, image_shape=IMAGE_SHAPE), KNeighborsClassifier(1))
    pipeline.fit(samples[is_train], faces.labels[is_train])
    assert pipeline.score(samples[~is_train], faces.labels[~is_train]) == int(run["correct"]) / 18

    search = GridSearchCV(pipeline, {"combinedkernelpca__threshold": [0.05, 0.95]}, cv=2).fit(samples, faces.labels)
    assert search.best_params_ == {"combinedkernelpca__threshold": 0.95}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "gausian"}, "Did you mean"),
        ({"kernel": "linear(lbp)"}, "image_shape"),
        ({"threshold": 90}, "threshold"),
        ({"n_components": 0.95}, "For a fraction of the variance, use threshold"),
        ({"kernel": "polynomial", "degree": "2*auto"}, "takes no multiple"),
        ({"parameters": {"gamma": 1}}, r"1/\(2\*gamma\)"),
        ({"kernel": "gaussian(tan_triggs)", "parameters": {"gamma": 0.01}}, "the kernel's or tan_triggs's"),
        ({"sigma2": -1}, "sigma2"),
        ({"parameters": {"sigma": 1}}, "Did you mean 'sigma2'"),
    ],
)
def test_invalid_option_raises_value_error(options, message):
    """`fit` raises the error, whose message names the parameter or suggests the remedy."""
    with pytest.raises(ValueError, match=message):
        CombinedKernelPCA(**options).fit(np.eye(4))
