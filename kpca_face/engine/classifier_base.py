"""The classifier interface, with base classes for classifiers on components and for external estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from kpca_face.engine.components import Components
from kpca_face.engine.pairwise.quantities import compute_squared_norms
from kpca_face.engine.registry import make_boolean_spec
from kpca_face.engine.spectrum import ComponentSelection, Spectrum
from kpca_face.utils.arrays import Array, ClassGroups, Indices, to_unit_float64

NO_SCORES = "the plug-in's estimator has neither decision_function nor predict_proba"
WHITEN_SPEC = replace(make_boolean_spec(), is_secondary=True)  # `whiten`, which every `ComponentClassifier` takes.

type Scorer = Callable[[Array], Array]  # Maps the projections of test images to scores.


class Classifier(ABC):
    """A fitted map from the kernel values of test images to scores. The highest score gives the prediction.

    Attributes
    ----------
    labels : ndarray of shape (n_train,)
        The class of each training image.
    class_groups : ClassGroups
        The training images, grouped by class.
    spectrum : Spectrum
        The eigenvalues of the training kernel.
    has_per_sample_scores : bool
        Whether scores have one column per training image. Otherwise they have one per class.
    has_scores : bool
        If False, the scores are only a one-hot encoding of the predicted class.
    has_discriminants : bool
        Whether the components are reduced to Fisher's discriminants.
    """

    spectrum: Spectrum
    has_per_sample_scores = False
    has_scores = True
    has_discriminants = False

    def __init__(self, labels: Indices) -> None:
        self.labels = labels
        self.class_groups = ClassGroups(labels)

    @abstractmethod
    def embed_kernel_rows(self, rows: Array) -> Array:
        """Return the embeddings that `iter_scores` takes, from kernel `rows` of shape (n_test, n_basis)."""

    @abstractmethod
    def count_components(self, selection: ComponentSelection) -> int:
        """Return the number of components that the classifier uses under `selection`."""

    @abstractmethod
    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        """Yield the scores of `embeddings` for each of the ascending `component_counts`.

        Each array has shape (n_test, n_train) if `has_per_sample_scores` is set, and otherwise (n_test, n_classes).
        The next iteration may overwrite it.
        """

    def compute_negative_distances(self, embeddings: Array, component_count: int) -> Array:
        """Return values of shape (n_test, n_train) that are higher for nearer training images.

        `find_matching_samples` requires this method unless `has_per_sample_scores` is set.
        """
        raise NotImplementedError

    def promote_predictions(self, scores: Array, embeddings: Array) -> Array:
        """Return `scores`, adjusted if necessary so that the maximum of each row is at the predicted class."""
        return scores

    def require_reproducible_fit(self) -> None:  # noqa: B027  Built-in classifiers are deterministic.
        """Raise a `KernelError` if fitting again, as loading a saved model does, would change the scores."""

    def predict_labels(self, scores: Array) -> Indices:
        """Return the label of the highest score in each row of `scores`."""
        column_labels = self.labels if self.has_per_sample_scores else self.class_groups.classes
        return column_labels[scores.argmax(axis=1)]

    def aggregate_by_class(self, scores: Array) -> Array:
        """Return the highest of `scores` for each class, with columns in the order of `class_groups.classes`."""
        return self.class_groups.compute_class_maxima(scores) if self.has_per_sample_scores else scores

    def find_matching_samples(self, scores: Array, embeddings: Array, component_count: int) -> Indices | None:
        """Return the index of the best matching training image for each test image.

        If `scores` are per class, it is the nearest training image of the predicted class.
        """
        if self.has_per_sample_scores:
            return scores.argmax(axis=1)
        is_predicted_class = self.labels == self.predict_labels(scores)[:, None]
        negative_distances = self.compute_negative_distances(embeddings, component_count)
        return np.where(is_predicted_class, negative_distances, -np.inf).argmax(axis=1)


class ComponentClassifier(Classifier):
    """A classifier whose embeddings are projections onto kernel principal components.

    Parameters
    ----------
    components : Components
    labels : ndarray of shape (n_train,)
    whiten : bool
        Whether the embeddings are scaled to unit sample variance on each component.

    Attributes
    ----------
    components : Components
        The components as fitted. They and `spectrum` are never whitened, so `whiten` does not change how many are kept.
    training_projections : ndarray of shape (n_train, n_components)
        The embeddings of the training images.
    component_scatters : ndarray of shape (n_components,)
        The sum of squares of each column of `training_projections`. Without `whiten`, these are the eigenvalues.
    kernel_variance : float
        The scale of squared distances and of penalties. It does not depend on how many components are kept.
    """

    def __init__(self, components: Components, labels: Indices, whiten: bool = False) -> None:
        super().__init__(labels)
        self.components = components
        self.spectrum = components.spectrum
        if whiten:
            self._embedding = components.whiten_components()
        else:
            self._embedding = components
        self.training_projections = self._embedding.training_projections
        self.component_scatters = self._embedding.spectrum.eigenvalues[: self.training_projections.shape[1]]
        self.kernel_variance = self._embedding.spectrum.total_variance / len(labels)

    def embed_kernel_rows(self, rows: Array) -> Array:
        return self._embedding.project_kernel_rows(rows)

    def count_components(self, selection: ComponentSelection) -> int:
        return self.spectrum.count_components(selection)

    def compute_negative_distances(self, embeddings: Array, component_count: int) -> Array:
        return compute_negative_squared_distances(
            embeddings[:, :component_count], self.training_projections[:, :component_count]
        )


class RefittingClassifier(ComponentClassifier):
    """A classifier that is fitted separately for each component count, on first use."""

    def __init__(self, components: Components, labels: Indices, whiten: bool = False, **parameters: float) -> None:
        super().__init__(components, labels, whiten)
        self.parameters = parameters
        self._scorers: dict[int, Scorer] = {}

    @abstractmethod
    def fit_scorer(self, projections: Array) -> Scorer:
        """Return a scorer fitted to the training `projections`, of shape (n_train, n_components)."""

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        for count in component_counts:
            if count not in self._scorers:
                self._scorers[count] = self.fit_scorer(self.training_projections[:, :count])
            yield self._scorers[count](embeddings[:, :count])


class ExternalEstimator(Classifier):
    """A user's estimator, which predicts labels from pixels with no kernel and no components."""

    def __init__(self, training_images: Array, labels: Indices) -> None:
        super().__init__(labels)
        self.training_vectors = to_unit_float64(training_images).reshape(len(labels), -1)
        self.spectrum = Spectrum(np.empty(0), total_variance=1)

    @abstractmethod
    def predict(self, vectors: Array, /) -> Indices:
        """Return the predicted label of each row of `vectors`."""

    @abstractmethod
    def compute_class_scores(self, vectors: Array, /) -> Array:
        """Return scores of shape (n_test, n_classes), in the order of `class_groups.classes`. Requires `has_scores`."""

    def embed_kernel_rows(self, rows: Array) -> Array:
        return to_unit_float64(rows)

    def count_components(self, selection: ComponentSelection) -> int:
        return 0

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        if self.has_scores:
            yield self.compute_class_scores(embeddings)
        else:
            yield encode_one_hot(self.predict(embeddings), self.class_groups.classes)

    def promote_predictions(self, scores: Array, embeddings: Array) -> Array:
        """Raise the predicted class's score just above the others in rows where `predict` and `scores` disagree."""
        if not self.has_scores:
            return scores
        return promote_columns(scores, self.class_groups.classes.searchsorted(self.predict(embeddings)))

    def find_matching_samples(self, scores: Array, embeddings: Array, component_count: int) -> None:
        """Return None, because an external estimator identifies no training image."""


def encode_one_hot(labels: Indices, classes: Indices) -> Array:
    """Return a row for each of `labels`, with 1 in the column of its class among `classes`, and 0 elsewhere."""
    return np.equal.outer(labels, classes).astype(float)


def promote_columns(scores: Array, columns: Indices) -> Array:
    """Return a copy of `scores` in which each row's entry in `columns` is raised, if necessary, to be its argmax."""
    rows = np.flatnonzero(columns != scores.argmax(axis=1))
    row_maxima = scores[rows].max(axis=1)
    promoted = scores.copy()
    promoted[rows, columns[rows]] = np.nextafter(row_maxima, np.inf)
    return promoted


def compute_negative_squared_distances(left: Array, right: Array) -> Array:
    """Return −‖x−y‖² for each row x of `left` and each row y of `right`.

    It is a single matrix product of augmented vectors: (2x, −1, −‖x‖²) · (y, ‖y‖², 1).
    """
    augmented_size = left.shape[1] + 2
    augmented_left = np.empty((len(left), augmented_size))
    augmented_left[:, :-2] = 2 * left
    augmented_left[:, -2] = -1
    augmented_left[:, -1] = -compute_squared_norms(left)
    augmented_right = np.empty((len(right), augmented_size))
    augmented_right[:, :-2] = right
    augmented_right[:, -2] = compute_squared_norms(right)
    augmented_right[:, -1] = 1
    return augmented_left @ augmented_right.T
