"""The built-in classifiers on kernel principal components.

The first k components do not depend on how many more are kept, so one fit is scored at several component counts. In
the formulas, z is the projection of a test image and tᵢ is that of training image i.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from kpca_face.engine.classifier_base import (
    WHITEN_SPEC,
    ComponentClassifier,
    RefittingClassifier,
    Scorer,
    compute_negative_squared_distances,
)
from kpca_face.engine.components import Components
from kpca_face.engine.pairwise.quantities import compute_squared_norms
from kpca_face.engine.registry import ParameterSpec, make_count_spec, register_operator
from kpca_face.utils.arrays import Array, Indices
from kpca_face.utils.libraries import IMPORT_LOCK
from kpca_face.utils.warning_filters import ignore_warnings

RIDGE_PENALTY = 0.005  # Relative to the kernel's variance, so that the scale of the kernel has no effect.
LDA_SHRINKAGE = 1e-3  # Relative to the mean eigenvalue. The within-class scatter is often singular without it.
RIDGE_PENALTY_SPEC = ParameterSpec(
    RIDGE_PENALTY,
    candidates=(0.0005, RIDGE_PENALTY, 0.05, 0.5, 5),
    low=1e-9,  # A smaller penalty can be lost in the rounding error of a singular kernel matrix.
    high=1e9,
    is_recorded=False,
    is_secondary=True,
)
LDA_SHRINKAGE_SPEC = ParameterSpec(
    LDA_SHRINKAGE,
    candidates=(0.0001, LDA_SHRINKAGE, 0.01, 0.1, 1),
    low=1e-9,  # With less shrinkage, a canonical correlation can round to 1.
    high=1e9,
    is_recorded=False,
    is_secondary=True,
)
# Lower bounds on denominators, for zero vectors.
MIN_NORM = 1e-150
MIN_SQUARED_NORM = 1e-300


def register_classifier[T: type[ComponentClassifier]](name: str, **specs: ParameterSpec) -> Callable[[T], T]:
    """Return a decorator that registers a classifier with the parameters `specs`, and with ``whiten``."""
    parameter_specs: dict[str, Any] = {**specs, "whiten": WHITEN_SPEC}
    return register_operator("classifier", name, **parameter_specs)


def _iter_cumulative_scores(
    compare: Callable[[Array, Array], Array], queries: Array, references: Array, component_counts: Sequence[int]
) -> Iterator[Array]:
    """Yield `compare` on the first k columns for each count k. It must be additive over columns."""
    first_count = component_counts[0]
    scores = compare(queries[:, :first_count], references[:, :first_count])
    yield scores
    for start, stop in pairwise(component_counts):
        scores += compare(queries[:, start:stop], references[:, start:stop])
        yield scores


@register_classifier("nearest")
class Nearest(ComponentClassifier):
    """The nearest neighbor classifier. The score of training image i is −‖z − tᵢ‖²."""

    has_per_sample_scores = True

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        return _iter_cumulative_scores(
            compute_negative_squared_distances, embeddings, self.training_projections, component_counts
        )


@register_classifier("cosine")
class Cosine(Nearest):
    """The nearest neighbor classifier by angle. The score of training image i is z·tᵢ / (‖z‖·‖tᵢ‖)."""

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        inner_products = _iter_cumulative_scores(np.inner, embeddings, self.training_projections, component_counts)
        for count, products in zip(component_counts, inner_products, strict=True):
            test_norms = _compute_norms(embeddings[:, :count])
            training_norms = _compute_norms(self.training_projections[:, :count])
            norm_products = np.outer(test_norms, training_norms)
            yield products / np.maximum(norm_products, np.finfo(float).tiny)


@register_classifier("ridge", penalty=RIDGE_PENALTY_SPEC)
class Ridge(ComponentClassifier):
    """Ridge regression (Hoerl and Kennard, 1970) onto one-hot class labels.

    The components are orthogonal, so the coefficient of class c on component j is Σ_{i∈c} tᵢⱼ / (λⱼ + p), where λⱼ is
    the component's scatter, and p is ``penalty`` times the kernel's variance. The score is about 1 for the correct
    class and about 0 for the others.
    """

    def __init__(
        self, components: Components, labels: Indices, whiten: bool = False, penalty: float = RIDGE_PENALTY
    ) -> None:
        super().__init__(components, labels, whiten)
        regularized_scatters = self.component_scatters + penalty * self.kernel_variance
        self._coefficients = self.class_groups.sum_rows_by_class(self.training_projections) / regularized_scatters

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        class_priors = self.class_groups.class_sizes / len(self.labels)
        training_mean = self.training_projections.mean(axis=0, keepdims=True)  # It is 0 for a centered kernel.
        test_outputs = _iter_cumulative_scores(np.inner, embeddings, self._coefficients, component_counts)
        mean_outputs = _iter_cumulative_scores(np.inner, training_mean, self._coefficients, component_counts)
        for test_output, mean_output in zip(test_outputs, mean_outputs, strict=True):
            intercepts = class_priors - mean_output
            yield test_output + intercepts


@register_classifier("lda", shrinkage=LDA_SHRINKAGE_SPEC)
class Lda(RefittingClassifier):
    """The nearest neighbor classifier after regularized linear discriminant analysis (Fisher, 1936).

    The score of training image i is −‖Wᵀ(z − tᵢ)‖². The columns of W maximize the ratio of between-class scatter to
    within-class scatter, which is regularized by ``shrinkage``. There are at most n_classes − 1 of them.
    """

    has_per_sample_scores = True

    def __init__(
        self, components: Components, labels: Indices, whiten: bool = False, shrinkage: float = LDA_SHRINKAGE
    ) -> None:
        super().__init__(components, labels, whiten, shrinkage=shrinkage)
        # With one image per class the within-class scatter is zero, and this is the nearest neighbor classifier.
        self.has_discriminants = len(labels) > len(self.class_groups.classes)

    def fit_scorer(self, projections: Array) -> Scorer:
        axes = self._compute_axes(projections)
        return partial(_score_along_axes, axes, projections @ axes)

    def _compute_axes(self, projections: Array) -> Array:
        """Return the discriminants as columns, scaled to unit within-class scatter."""
        axes, correlations = self._compute_discriminants(projections, self.parameters["shrinkage"])
        return axes / np.sqrt(1 - correlations**2)

    def _compute_discriminants(self, projections: Array, shrinkage: float) -> tuple[Array, Array]:
        """Return the discriminants as columns with unit total scatter, and their canonical correlations."""
        # The total scatter is already diagonal, so one small SVD of the whitened class means is sufficient.
        scatters = self.component_scatters[: projections.shape[1]]
        whitening = 1 / np.sqrt(scatters + shrinkage * scatters.mean())
        class_sums = self.class_groups.sum_rows_by_class(projections)
        weighted_means = class_sums / np.sqrt(self.class_groups.class_sizes)[:, None]
        _, correlations, directions = np.linalg.svd(weighted_means * whitening, full_matrices=False)
        discriminant_count = max(len(weighted_means) - 1, 1)
        return whitening[:, None] * directions[:discriminant_count].T, correlations[:discriminant_count]


def _score_along_axes(axes: Array, training_coordinates: Array, embeddings: Array) -> Array:
    """Project `embeddings` onto `axes`, and return their negative squared distances to `training_coordinates`."""
    return compute_negative_squared_distances(embeddings @ axes, training_coordinates)


@register_classifier("fisher")
class Fisher(Lda):
    """Fisherfaces: `Lda` on at most n_train − n_classes components, with no shrinkage and unit-length discriminants.

    Source: Belhumeur, Hespanha and Kriegman, "Eigenfaces vs. Fisherfaces" (1997).
    """

    def _compute_axes(self, projections: Array) -> Array:
        """Return the unit-length discriminants as columns, with zeros for the unused components."""
        component_count = projections.shape[1]
        within_class_rank = len(self.labels) - len(self.class_groups.classes)
        if within_class_rank == 0:
            return np.eye(component_count)
        axes, _ = self._compute_discriminants(projections[:, :within_class_rank], shrinkage=0)
        unit_axes = axes / np.linalg.norm(axes, axis=0)
        return np.pad(unit_axes, ((0, component_count - len(axes)), (0, 0)))


@register_classifier("knn", neighbours=make_count_spec(3, 1, 5, 7, high=10**6, is_recorded=True))
class Knn(RefittingClassifier):
    """The k-nearest neighbors classifier (Cover and Hart, 1967), with k = ``neighbours``.

    The score of a class is its vote count plus 1 / (2 + d² / variance), where d is the distance to its nearest image.
    The second term is at most 1/2, so it only breaks ties.
    """

    def fit_scorer(self, projections: Array) -> Scorer:
        return partial(self._count_votes, projections)

    def _count_votes(self, projections: Array, embeddings: Array) -> Array:
        """Return the votes for each class, including the tie-breaking term."""
        negative_distances = compute_negative_squared_distances(embeddings, projections)
        neighbor_count = min(int(self.parameters["neighbours"]), len(projections))
        neighbor_indices = np.argpartition(-negative_distances, neighbor_count - 1, axis=1)[:, :neighbor_count]
        neighbor_labels = self.labels[neighbor_indices]
        class_maxima = self.class_groups.compute_class_maxima(negative_distances)
        votes = 1 / (2 - class_maxima / self.kernel_variance)
        rows = np.arange(len(embeddings))[:, None]
        columns = self.class_groups.classes.searchsorted(neighbor_labels)
        np.add.at(votes, (rows, columns), 1)
        return votes


@register_classifier("svm", cost=ParameterSpec(default=100, candidates=(1, 10, 100, 1000)))
class Svm(RefittingClassifier):
    """A linear one-versus-one support vector machine (Cortes and Vapnik, 1995): scikit-learn's SVC with C = ``cost``.

    Its kernel is z·tᵢ / mean(‖tᵢ‖²), so that ``cost`` does not depend on the scale of the projections.
    """

    def fit_scorer(self, projections: Array) -> Scorer:
        with IMPORT_LOCK:
            from sklearn.svm import SVC

        scaled_projections = projections / compute_squared_norms(projections).mean()
        estimator = SVC(C=self.parameters["cost"], kernel="precomputed")
        with ignore_warnings(UserWarning, r"sklearn\."):  # scikit-learn warns if there are few samples per class.
            estimator.fit(projections @ scaled_projections.T, self.labels)
        return partial(_compute_svm_scores, estimator, scaled_projections)


def _compute_svm_scores(estimator: Any, scaled_projections: Array, embeddings: Array) -> Array:
    """Return the decision function of the fitted SVC, with one column per class even for two classes."""
    decisions = estimator.decision_function(embeddings @ scaled_projections.T)
    if decisions.ndim == 1:
        return np.column_stack([-decisions, decisions])
    return decisions


@register_classifier("crc", penalty=ParameterSpec(default=0.001, candidates=(0.0001, 0.001, 0.01, 0.1, 1)))
class Crc(RefittingClassifier):
    """Collaborative representation: each test image is encoded as a combination of all training images.

    The code is a = argmin ‖z − Dᵀa‖² + penalty·‖a‖², where z and the rows tᵢ of the dictionary D have unit length. The
    score of class c is −‖z − D_cᵀa_c‖ / ‖a_c‖. Source: Zhang, Yang and Feng, "Sparse representation or collaborative
    representation: which helps face recognition?" (2011).
    """

    def fit_scorer(self, projections: Array) -> Scorer:
        dictionary = normalize_rows(projections)
        regularized_scatter = dictionary.T @ dictionary + self.parameters["penalty"] * np.eye(dictionary.shape[1])
        encoder = np.linalg.solve(regularized_scatter, dictionary.T)
        return partial(self._score_residuals, dictionary, encoder)

    def _score_residuals(self, dictionary: Array, encoder: Array, embeddings: Array) -> Array:
        """Return the negative ratio of residual norm to code norm, for each test image and class."""
        unit_embeddings = normalize_rows(embeddings)
        codes = unit_embeddings @ encoder
        inner_products = unit_embeddings @ dictionary.T
        class_scores = []
        for members in self.class_groups.list_member_indices():
            class_codes = codes[:, members]
            class_gram = dictionary[members] @ dictionary[members].T
            # ‖z − Dᵀa‖² = 1 + (D·Dᵀa − 2·D·z)·a, because z has unit length.
            summands = (class_codes @ class_gram - 2 * inner_products[:, members]) * class_codes
            squared_residuals = np.maximum(1 + summands.sum(axis=1), 0)
            squared_code_norms = np.maximum(compute_squared_norms(class_codes), MIN_SQUARED_NORM)
            class_scores.append(-np.sqrt(squared_residuals / squared_code_norms))
        return np.column_stack(class_scores)


def _compute_norms(vectors: Array) -> Array:
    """Return the Euclidean norm of each row of `vectors`."""
    return np.sqrt(compute_squared_norms(vectors))


def normalize_rows(vectors: Array) -> Array:
    """Return `vectors` with each nonzero row scaled to unit length."""
    return vectors / np.maximum(_compute_norms(vectors), MIN_NORM)[:, None]
