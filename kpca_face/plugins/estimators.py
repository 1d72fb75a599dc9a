"""Plug-in estimators, as the engine's classifiers."""

from functools import partial

import numpy as np

from kpca_face.engine.classifier_base import (
    ExternalEstimator,
    RefittingClassifier,
    Scorer,
    encode_one_hot,
    promote_columns,
)
from kpca_face.engine.components import Components
from kpca_face.plugins.plugin import Plugin
from kpca_face.utils.arrays import Array, Indices

SCORE_METHODS = ("decision_function", "predict_proba")  # in order of preference
ESTIMATOR_SEED = 0
REFIT_PROBE_COUNT = 256
REFIT_TOLERANCE = 1e-6  # Relative to the largest score. A parallel estimator may sum in another order.


class FittedEstimator:
    """The estimator that `plugin` returns, fitted on `training` and `labels`. Its outputs are validated."""

    def __init__(self, training: Array, labels: Indices, plugin: Plugin) -> None:
        self._plugin = plugin
        self._classes = np.unique(labels)
        self._estimator = plugin()
        if not (self._has_method("fit") and self._has_method("predict")):
            raise plugin.make_error(f"returned {type(self._estimator).__name__}, which lacks fit(X, y) or predict(X)")
        with plugin.translate_errors():
            self._seed_estimator()
            self._estimator.fit(training.copy(), labels.copy())
            # Checked after fit, because a meta-estimator may only then know its methods.
            score_methods = [name for name in SCORE_METHODS if self._has_method(name)]
        self._score_method = score_methods[0] if score_methods else ""
        self.has_scores = bool(score_methods)

    def _seed_estimator(self) -> None:
        """Set each ``random_state`` that is None in a scikit-learn estimator, including those of nested estimators."""
        if not (self._has_method("get_params") and self._has_method("set_params")):
            return
        for name, value in self._estimator.get_params().items():
            if name.split("__")[-1] == "random_state" and value is None:
                self._estimator.set_params(**{name: ESTIMATOR_SEED})

    def _has_method(self, name: str) -> bool:
        """Return whether the user's estimator has a method called `name`."""
        return callable(getattr(self._estimator, name, None))

    def compute_class_scores(self, test: Array) -> Array:
        """Return scores of shape (len(test), n_classes) from the estimator's `decision_function` or `predict_proba`."""
        method_name = self._score_method
        classes = self._classes
        with self._plugin.translate_errors():
            output = getattr(self._estimator, method_name)(test.copy())
            estimator_classes = np.asarray(getattr(self._estimator, "classes_", classes))
        if estimator_classes.shape != classes.shape or not np.isin(classes, estimator_classes).all():
            raise self._plugin.make_error("has a classes_ attribute that does not list each label of y once")
        scores = self._plugin.validate_array(output, f"has a {method_name} that returned")
        if len(classes) == 2 and scores.shape in ((len(test),), (len(test), 1)):
            # By scikit-learn's convention, a binary classifier returns only the score of classes_[1].
            first_class_scores = -scores if method_name == "decision_function" else 1 - scores
            scores = np.column_stack([first_class_scores, scores])
        expected_shape = (len(test), len(classes))
        if scores.shape != expected_shape:
            raise self._plugin.make_error(
                f"has a {method_name} that returned shape {scores.shape}, not len(X) × classes = {expected_shape}"
            )
        return scores[:, estimator_classes.argsort()]

    def predict(self, test: Array) -> Indices:
        """Return the estimator's predicted label for each row of `test`."""
        with self._plugin.translate_errors():
            predictions = np.asarray(self._estimator.predict(test.copy()))
        if predictions.shape != (len(test),):
            raise self._plugin.make_error(
                f"predicted shape {predictions.shape}, not one label for each of {len(test)} rows"
            )
        if predictions.dtype.kind not in "iuf" or not np.isin(predictions, self._classes).all():
            raise self._plugin.make_error("predicted a label that was not in y")
        return predictions.astype(np.intp)


class PluginMethod(ExternalEstimator):
    """The estimator that `plugin` returns, fitted on the pixels `training` and on `labels`."""

    def __init__(self, training: Array, labels: Indices, plugin: Plugin) -> None:
        super().__init__(training, labels)
        self._estimator = FittedEstimator(self.training_vectors, labels, plugin)
        self.has_scores = self._estimator.has_scores

    def compute_class_scores(self, test: Array) -> Array:
        return self._estimator.compute_class_scores(test)

    def predict(self, test: Array) -> Indices:
        return self._estimator.predict(test)


class PluginClassifier(RefittingClassifier):
    """The estimator that `plugin` returns, fitted on the projections once for each component count.

    Where its ``predict`` disagrees with its scores, the predicted class's score is raised just above the others.
    """

    def __init__(self, components: Components, labels: Indices, plugin: Plugin, whiten: bool = False) -> None:
        super().__init__(components, labels, whiten)
        self._plugin = plugin
        # Only a fitted estimator shows whether it has scores, so the fit on all kept components is not deferred.
        estimator = FittedEstimator(self.training_projections, labels, plugin)
        self.has_scores = estimator.has_scores
        self._scorers[self.training_projections.shape[1]] = partial(self._compute_scores, estimator)

    def fit_scorer(self, projections: Array) -> Scorer:
        return partial(self._compute_scores, FittedEstimator(projections, self.labels, self._plugin))

    def _compute_scores(self, estimator: FittedEstimator, embeddings: Array) -> Array:
        """Return class scores whose maximum is at the prediction of `estimator`. They are one-hot if it has none."""
        classes = self.class_groups.classes
        predictions = estimator.predict(embeddings)
        if not estimator.has_scores:
            return encode_one_hot(predictions, classes)
        return promote_columns(estimator.compute_class_scores(embeddings), classes.searchsorted(predictions))

    def require_reproducible_fit(self) -> None:
        # Most fits agree on the training images. Midpoints of random pairs are near the decision boundaries.
        pairs = np.random.default_rng(ESTIMATOR_SEED).integers(len(self.labels), size=(2, REFIT_PROBE_COUNT))
        probes = self.training_projections[pairs].mean(axis=0)
        scores = next(self.iter_scores(probes, [probes.shape[1]]))
        refitted_scorer = self.fit_scorer(self.training_projections)
        differences = np.abs(refitted_scorer(probes) - scores)
        if differences.max() > REFIT_TOLERANCE * np.abs(scores).max():
            raise self._plugin.make_error(
                "gives other scores each time it is fitted, and a saved model fits it again when it is loaded. "
                "Give its random number generator a fixed seed."
            )


def create_plugin_classifier(
    plugin: Plugin, components: Components, labels: Indices, /, whiten: bool = False, **values: float
) -> PluginClassifier:
    """Return the classifier for `plugin` with the parameter `values`. The user's function does not receive `whiten`."""
    return PluginClassifier(components, labels, plugin.bind_arguments(values), whiten)
