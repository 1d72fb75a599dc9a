"""Preparing a kernel's training matrices for its weight learner."""

from collections.abc import Iterator

import numpy as np

from kpca_face.engine.components import center_kernel
from kpca_face.engine.term_matrices import TermMatrices, compute_variance
from kpca_face.utils.arrays import Array, Indices, rank_within_class

MAX_SAMPLES_PER_CLASS = 80


def build_gram_matrices(
    term_matrices: TermMatrices, variances: Array, positions: Indices, mirror_offset: int | None
) -> tuple[Array, Array]:
    """Return the terms' matrices on the samples `positions`, centered and scaled to a mean diagonal of 1.

    Parameters
    ----------
    term_matrices : TermMatrices
    variances : ndarray of shape (n_terms,)
        Each term's variance on the whole training set.
    positions : ndarray of shape (n_samples,)
    mirror_offset : int, optional
        The position of the first mirror image. If it is given, each image is merged with its mirror image.

    Returns
    -------
    gram_matrices : ndarray of shape (n_usable_terms, n_samples, n_samples)
        The matrices of the terms whose variance ratio is positive.
    variance_ratios : ndarray of shape (n_terms,)
        Each term's variance on the samples divided by `variances`, or 0 if either is not positive.
    """
    matrices: Iterator[Array]
    if mirror_offset is None:
        matrices = term_matrices.iter_submatrices(positions)
    else:
        positions_with_mirrors = np.concatenate([positions, positions + mirror_offset])
        matrices = map(merge_mirrors, term_matrices.iter_submatrices(positions_with_mirrors))
    sample_count = len(positions)
    gram_matrices = np.empty((len(variances), sample_count, sample_count))
    variance_ratios = np.zeros(len(variances))
    usable_count = 0
    for term_index, matrix in enumerate(matrices):
        gram_matrix = gram_matrices[usable_count]
        gram_matrix[:] = matrix
        sample_variance = compute_variance(float(gram_matrix.trace()), float(gram_matrix.sum()), sample_count)
        if sample_variance <= 0 or variances[term_index] <= 0:
            continue
        center_kernel(gram_matrix, out=gram_matrix)
        gram_matrix /= gram_matrix.diagonal().mean()
        variance_ratios[term_index] = sample_variance / variances[term_index]
        usable_count += 1
    return gram_matrices[:usable_count], variance_ratios


def merge_mirrors(matrix: Array) -> Array:
    """Return the (n, n) kernel matrix of images that are each averaged with their mirror image in feature space.

    `matrix` has shape (2n, 2n), with the mirror images last. Merging makes leave-one-out omit both images together.
    """
    image_count = len(matrix) // 2
    return matrix.reshape(2, image_count, 2, image_count).mean(axis=(0, 2))


def subsample_by_class(labels: Indices, max_samples: int, seed: int) -> Indices:
    """Return the sorted indices of at most `max_samples` samples.

    Whole classes are drawn, up to `MAX_SAMPLES_PER_CLASS` samples each, because the optimal weights depend on the
    number of samples per class.
    """
    if len(labels) <= max_samples:
        return np.arange(len(labels))
    rng = np.random.default_rng(seed)
    sample_ranks = rank_within_class(labels, rng.random(len(labels)))
    eligible_indices = np.flatnonzero(sample_ranks < MAX_SAMPLES_PER_CLASS)
    class_ranks = rng.permutation(labels.max() + 1)
    order = class_ranks[labels[eligible_indices]].argsort(kind="stable")
    selected_indices: Indices = eligible_indices[order[:max_samples]]
    return np.sort(selected_indices)
