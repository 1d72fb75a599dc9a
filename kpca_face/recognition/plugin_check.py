"""Detecting that a plug-in is missing, or differs from the one that a model was trained with.

Each check recomputes something that the model already stores, from the model's own gallery. It therefore works on
older model files, and an update leaves nothing of a removed person behind.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.engine.classifier_base import ComponentClassifier
from kpca_face.engine.features.base import Batch, Feature, InputFeature
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.fusion import get_joint_classifier
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.registry import REGISTRY
from kpca_face.engine.ridge import KernelRidge
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.plugins.kernels import PluginFeature
from kpca_face.recognition.descriptors import list_sources
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.utils.arrays import Array, Indices

SAMPLE_COUNT = 16
COMPONENT_COUNT = 5  # Later components amplify rounding errors.
RELATIVE_TOLERANCE = 1e-4  # Allows for single precision, and for another machine's BLAS.


def list_plugin_inputs(features: Iterable[Feature]) -> list[Feature]:
    """Return the inputs that a gallery must hold, so that the plug-ins among `features` can be recomputed."""
    return [input_feature for _, input_feature in _find_plugin_features(features)]


def require_registered_plugins(plugin_names: Iterable[str], model_path: Path) -> None:
    """Raise `UserError` unless each of `plugin_names`, which the model at `model_path` uses, is registered."""
    registered_names: set[str] = set()
    for operators in REGISTRY.values():
        registered_names.update(name for name, operator in operators.items() if operator.plugin_function)
    missing_names = [name for name in plugin_names if name not in registered_names]
    if missing_names:
        raise UserError(
            f"{model_path} needs the plug-in {format_truncated_list(missing_names)}. "
            "Load it with --plugin FILE.py, or define it first."
        )


def has_same_plugins(recognizer: Recognizer, stored_self_test_scores: Array) -> bool:
    """Return whether the registered plug-ins reproduce the values that `recognizer` stores.

    The self-test on a noise image covers a plug-in feature whose input is not in the gallery.
    """
    model = recognizer.model
    if not _can_reproduce_features(model, recognizer.gallery, recognizer.preprocessor):
        return False
    if not _can_reproduce_kernel(model, recognizer.gallery.to_feature_store(model.kernel.features)):
        return False
    try:
        self_test_scores = recognizer.compute_self_test_scores()
    except ValueError:  # The length of a feature vector has changed.
        return False
    return _is_close(self_test_scores, stored_self_test_scores)


def _can_reproduce_features(model: Model, gallery: Gallery, preprocessor: Preprocessor) -> bool:
    """Return whether each plug-in feature gives its stored vectors. One whose input is not stored passes."""
    for feature, input_feature in _find_plugin_features(model.kernel.features):
        if not gallery.has_features([input_feature]):
            continue
        vectors = gallery.to_feature_store([feature, input_feature]).vectors
        indices = _sample_indices(len(gallery.paths) or len(model.basis_indices))
        inputs = vectors[input_feature][indices]
        if isinstance(input_feature, InputFeature):
            inputs = inputs.reshape(-1, *preprocessor.view_shapes[input_feature.name])
        if not _is_close(feature.compute_vectors(Batch({}, {input_feature: inputs})), vectors[feature][indices]):
            return False
    return True


def _can_reproduce_kernel(model: Model, basis: FeatureStore) -> bool:
    """Return whether the kernel among the `basis` images gives the stored column means or projections."""
    indices = _sample_indices(len(model.basis_indices))
    rows = model.kernel.kernel(SamplePairs.from_stores(basis.select_samples(indices, basis.vectors), basis))
    classifier = get_joint_classifier(model.classifier)
    if isinstance(classifier, KernelRidge):
        mean_errors = np.abs(rows.mean(axis=1) - classifier.kernel_means[indices])
        return bool(mean_errors.max() <= RELATIVE_TOLERANCE * np.abs(rows).mean())
    if isinstance(classifier, ComponentClassifier):
        projections = classifier.embed_kernel_rows(rows)[:, :COMPONENT_COUNT]
        stored_projections = classifier.training_projections[:, :COMPONENT_COUNT]
        # A model does not record which training images are its landmarks, so each takes its nearest row.
        nearest_rows = np.abs(projections[:, None] - stored_projections).max(axis=2).argmin(axis=1)
        return _is_close(projections, stored_projections[nearest_rows])
    return True


def _find_plugin_features(features: Iterable[Feature]) -> Iterator[tuple[Feature, Feature]]:
    """Yield each of `features` that involves a plug-in, with the input at the start of its chain of sources."""
    for feature in features:
        chain = list_sources(feature)
        if any(isinstance(link, PluginFeature) for link in chain):
            yield feature, chain[-1]


def _sample_indices(count: int) -> Indices:
    """Return at most `SAMPLE_COUNT` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, SAMPLE_COUNT)).astype(np.intp)


def _is_close(actual: Array, expected: Array) -> bool:
    """Return whether the arrays are equal within `RELATIVE_TOLERANCE` of the largest magnitude in `expected`."""
    if actual.shape != expected.shape:
        return False
    return np.allclose(actual, expected, rtol=0, atol=RELATIVE_TOLERANCE * np.abs(expected).max())
