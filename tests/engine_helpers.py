"""Hypothesis strategies and functions that the tests of the engine share."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from helpers import read_csv_rows
from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model, fit_model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import REGISTRY
from kpca_face.engine.spectrum import ComponentSelection

IMAGE_COUNT = 30
TRAIN_COUNT = 20
CLASS_COUNT = 4

SEEDS = st.integers(0, 10**6)
VARIANCE_THRESHOLDS = st.floats(0.3, 0.99)
KERNEL_EXPRESSIONS = st.sampled_from(
    ["linear", "gaussian", "polynomial", "sigmoid", "gaussian + 0.1*linear", "gaussian*linear"]
)


class FitResult(NamedTuple):
    """A fitted model, and its embedding of every image, including those that it was not trained on."""

    model: Model
    embeddings: np.ndarray


def generate_random_images(seed, image_count=IMAGE_COUNT):
    """Return 8-bit images of uniform noise, with 5 rows and a random width of 2 to 11 columns."""
    rng = np.random.default_rng(seed)
    width = int(rng.integers(2, 12))
    return rng.integers(0, 256, (image_count, 5, width), np.uint8)


def generate_small_dataset():
    """Return the faces that a config loads for `helpers.SMALL_DATASET`."""
    return generate_faces(person_count=8, images_per_person=8, size=(20, 24), seed=0)


def flatten_images(images):
    """Return one row per 8-bit image, scaled to [0, 1]."""
    return images.reshape(len(images), -1) / 255


def fit_and_embed(
    kernel,
    images,
    *,
    threshold=0.9,
    max_components=None,
    train_count=TRAIN_COUNT,
    labels=None,
    classifier="nearest",
    **spec_options,
):
    """Fit a model to the first `train_count` of `images`, and return a `FitResult`.

    Parameters
    ----------
    kernel : str
        A kernel expression.
    images : ndarray of shape (n_images, height, width)
    threshold : float
        The share of the variance to keep.
    max_components : int, optional
    train_count : int
    labels : ndarray of shape (train_count,), optional
        By default, the labels cycle through `CLASS_COUNT` classes.
    classifier : str
        The name of a registered classifier.
    **spec_options
        Further fields of `MethodSpec`.
    """
    spec = MethodSpec(
        parse_expression(kernel),
        selections=(ComponentSelection(threshold, max_components),),
        classifier=REGISTRY["classifier"][classifier],
        **spec_options,
    )
    train_indices = np.arange(train_count)
    if labels is None:
        labels = train_indices % CLASS_COUNT
    store = FeatureStore.from_inputs({"pixels": images}, spec.features, spec.features, train_indices)
    cache = PairwiseCache(store)
    model = fit_model(spec, cache, train_indices, labels)
    pairs = cache.get_pairs(np.arange(len(images)), model.basis_indices)
    return FitResult(model, model.embed_samples(pairs))


def assert_equal_up_to_sign(actual, expected):
    """Assert that each column of `actual` equals that of `expected` or its negation, as eigenvectors have no sign."""
    column_signs = np.sign((actual * expected).sum(axis=0))
    np.testing.assert_allclose(actual * column_signs, expected, atol=1e-8)


def read_term_shares(output_directory="out"):
    """Return each kernel term's share of the variance from terms.csv, with 0 for an empty cell."""
    return [float(row["share"] or 0) for row in read_csv_rows(f"{output_directory}/terms.csv")]
