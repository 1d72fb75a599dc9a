"""A fitted model, and the one fitting function behind runs, sweeps, tuning, trained models and the estimator."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kpca_face.engine.classifier_base import Classifier, ComponentClassifier
from kpca_face.engine.classifiers import Ridge
from kpca_face.engine.components import compute_exact_components, compute_nystrom_components
from kpca_face.engine.fusion import FusedClassifier, Fusion
from kpca_face.engine.kernel_fitting import FittedKernel, fit_kernel
from kpca_face.engine.kernels import Constant, Kernel, Product
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.ridge import KernelRidge
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import DegenerateKernelError
from kpca_face.utils.arrays import Array, Indices, iter_row_blocks

type StageTimer = Callable[[str], None]  # It is called with the name of each stage when that stage ends.


def skip_timing(stage: str) -> None:
    """Do nothing. This is the `StageTimer` of a fit that is not timed."""


@dataclass(frozen=True)
class Model:
    """A kernel and a classifier that were fitted to training images.

    Attributes
    ----------
    kernel : FittedKernel
    classifier : Classifier
    basis_indices : ndarray of shape (basis_count,)
        The samples that a new image is compared with: all training samples, or the Nyström landmarks.
    classifier_parameters : mapping of str to float
        The values with which `classifier` was fitted.
    """

    kernel: FittedKernel
    classifier: Classifier
    basis_indices: Indices
    classifier_parameters: Mapping[str, float]

    def embed_samples(self, basis_pairs: SamplePairs) -> Array:
        """Return the classifier's input for each row of `basis_pairs`, whose columns are the basis samples.

        Raises
        ------
        DegenerateKernelError
            If an embedding is not finite.
        """
        with np.errstate(all="ignore"):
            embeddings = self.classifier.embed_kernel_rows(self._compute_kernel_rows(basis_pairs))
        if not np.isfinite(embeddings).all():
            raise DegenerateKernelError("the kernel overflows on a new image: lower its degree, scale or weights")
        return embeddings

    def iter_embeddings(self, cache: PairwiseCache, indices: Indices) -> Iterator[tuple[slice, Array]]:
        """Yield consecutive slices of the samples `indices`, each with its embeddings.

        The slices are small enough that the kernel terms and the scores of one fit in memory.
        """
        term_count = max(len(self.kernel.weights), 1)
        entries_per_row = len(self.classifier.labels) * term_count
        for rows in iter_row_blocks(len(indices), entries_per_row):
            yield rows, self.embed_samples(cache.get_pairs(indices[rows], self.basis_indices))

    def compute_class_scores(self, embeddings: Array) -> Array:
        """Return the scores of `embeddings` with all components, in a column for each class in ascending order."""
        component_count = embeddings.shape[1]
        scores = next(self.classifier.iter_scores(embeddings, [component_count]))
        promoted_scores = self.classifier.promote_predictions(scores, embeddings)
        return self.classifier.aggregate_by_class(promoted_scores)

    def _compute_kernel_rows(self, basis_pairs: SamplePairs) -> Array:
        """Return the kernel matrix of `basis_pairs`, or for score fusion a stack of the matrices of its terms."""
        if isinstance(self.classifier, FusedClassifier):
            return np.stack([kernel(basis_pairs) for kernel in _list_weighted_terms(self.kernel)])
        return self.kernel.kernel(basis_pairs)


class _TrainingSet(NamedTuple):
    """The indices of the training samples in `cache`, their labels, and the indices of the basis samples."""

    cache: PairwiseCache
    train: Indices
    labels: Indices
    basis: Indices


def fit_model(
    spec: MethodSpec, cache: PairwiseCache, train: Indices, labels: Indices, stage_timer: StageTimer = skip_timing
) -> Model:
    """Return the model of `spec`, fitted to the samples `train`. It reads no sample but those and their mirror images.

    Parameters
    ----------
    spec : MethodSpec
        The method. Its `parameter_grid` is ignored, so tuning must precede this call.
    cache : PairwiseCache
    train : ndarray of shape (sample_count,)
        Indices into `cache`.
    labels : ndarray of shape (sample_count,)
        The class of each training sample.
    stage_timer : StageTimer
        Called after the stages "kernel" and "decomposition". An external estimator has neither.

    Raises
    ------
    DegenerateKernelError
        If there are fewer than 2 samples, or if the kernel matrix is degenerate.
    """
    if len(train) < 2:
        raise DegenerateKernelError("there is only 1 sample to train on, and at least 2 are needed")
    basis_positions = select_basis_positions(len(train), spec)
    basis = train[basis_positions]
    basis_labels = labels[basis_positions]
    if spec.mirror:
        basis = cache.store.append_mirror_indices(basis)
        basis_labels = np.tile(basis_labels, 2)
        train = cache.store.append_mirror_indices(train)
        labels = np.tile(labels, 2)
    parameters = spec.classifier_parameters
    if spec.is_external_estimator:
        estimator = spec.classifier(cache.store.get_images(train), labels, **parameters)
        return Model(FittedKernel.from_literal_expression(spec.expression), estimator, train, parameters)

    fitted_kernel, matrix = fit_kernel(spec, cache, basis, basis_labels, stage_timer)
    stage_timer("kernel")
    training_set = _TrainingSet(cache, train, labels, basis)
    classifier = _fit_classifier(spec, training_set, fitted_kernel.kernel, matrix)
    if spec.fusion_rule:
        # A constant term has no variance to classify by.
        term_weights = np.where(fitted_kernel.variance_shares > 0, fitted_kernel.weights, 0)
        fitted_kernel = replace(fitted_kernel, weights=term_weights)
        shares = fitted_kernel.variance_shares[term_weights > 0]
        fusion = Fusion(spec.fusion_rule, spec.get_operator_parameters(spec.fusion_rule), shares)
        classifier = _fit_fused_classifier(spec, training_set, fitted_kernel, classifier, fusion)
    stage_timer("decomposition")
    return Model(fitted_kernel, classifier, basis, parameters)


def _fit_classifier(spec: MethodSpec, training_set: _TrainingSet, kernel: Kernel, matrix: Array) -> Classifier:
    """Return the classifier of `spec` for `kernel`, whose `matrix` on the basis it may overwrite."""
    cache, train, labels, basis = training_set
    parameters = spec.classifier_parameters

    def iter_training_rows() -> Iterator[Array]:
        """Yield the kernel matrix of `train` against `basis`, in blocks of rows."""
        for rows in iter_row_blocks(len(train), len(basis)):
            yield kernel(cache.get_pairs(train[rows], basis))

    uses_all_components = spec.selections == (ComponentSelection(),)
    is_plain_ridge = spec.classifier.factory is Ridge and not parameters["whiten"]
    if len(basis) < len(train):
        components = compute_nystrom_components(matrix, iter_training_rows, spec.widest_selection, spec.center)
    elif is_plain_ridge and uses_all_components and kernel.is_mercer:
        return KernelRidge.fit(matrix, labels, spec.center, parameters["penalty"])  # It needs no eigendecomposition.
    else:
        components = compute_exact_components(matrix, spec.widest_selection, kernel.is_mercer, spec.center)
    return spec.classifier(components, labels, **parameters)


def _fit_fused_classifier(
    spec: MethodSpec, training_set: _TrainingSet, kernel: FittedKernel, joint_classifier: Classifier, fusion: Fusion
) -> FusedClassifier:
    """Fit a classifier to each term of `kernel`, on at most as many components as `joint_classifier` has."""
    cache, _, _, basis = training_set
    if isinstance(joint_classifier, ComponentClassifier):
        component_count = joint_classifier.training_projections.shape[1]
        spec = replace(spec, selections=(ComponentSelection(1, component_count),))
    basis_pairs = cache.get_pairs(basis, basis)
    term_classifiers = []
    for weighted_term, share in zip(_list_weighted_terms(kernel), fusion.weights, strict=True):
        term = Product(Constant(float(1 / share)), weighted_term)
        [matrix] = cache.compute_kernel_matrices([term], basis, basis_pairs)
        term_classifiers.append(_fit_classifier(spec, training_set, term, matrix))
    return FusedClassifier(joint_classifier, term_classifiers, fusion)


def _list_weighted_terms(kernel: FittedKernel) -> list[Kernel]:
    """Return each term of `kernel` times its weight, except those of weight 0."""
    return [
        Product(Constant(float(weight)), term.body.bind_parameters(kernel.parameter_values))
        for weight, term in zip(kernel.weights, kernel.expression.terms, strict=True)
        if weight
    ]


def select_basis_positions(sample_count: int, spec: MethodSpec) -> Indices:
    """Return the sorted positions of the basis among `sample_count` training samples: all, or random landmarks."""
    if spec.is_external_estimator or spec.landmarks is None or spec.landmarks >= sample_count:
        return np.arange(sample_count)
    positions = np.random.default_rng(spec.seed).choice(sample_count, spec.landmarks, replace=False)
    return np.sort(positions)
