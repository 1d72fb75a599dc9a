"""Weights from the centered alignment between kernels and labels.

The target Y is the centered matrix that is 1 for two samples of one class, and 0 otherwise. Products and norms of
matrices are those of Frobenius.

Source: Cortes, Mohri and Rostamizadeh, "Algorithms for learning kernels based on centered alignment" (2012).
"""

import numpy as np

from kpca_face.engine.weight_learning.learner import has_class_structure, register_weight_learner
from kpca_face.utils.arrays import Array, Indices
from kpca_face.utils.libraries import IMPORT_LOCK

RANK_TOLERANCE = 1e-12  # An eigenvalue below this fraction of the largest indicates linearly dependent terms.


@register_weight_learner("alignment")
def compute_alignment_weights(gram_matrices: Array, labels: Indices, initial_weights: Array) -> Array:
    """Return ⟨K, Y⟩ / ‖K‖ for each matrix K. It is clipped at 0, because K may be indefinite."""
    target_products = _compute_target_products(gram_matrices, labels)
    if not has_class_structure(labels) or target_products.max() <= 0:
        return initial_weights
    norms = np.linalg.norm(gram_matrices, axis=(1, 2))
    return target_products.clip(min=0) / norms


@register_weight_learner("alignf")
def maximize_joint_alignment(gram_matrices: Array, labels: Indices, initial_weights: Array) -> Array:
    """Return the v ≥ 0 that minimizes ‖Σ vᵣKᵣ − Y‖, and so maximizes the alignment of the weighted sum."""
    with IMPORT_LOCK:
        from scipy.optimize import nnls

    target_products = _compute_target_products(gram_matrices, labels)
    if not has_class_structure(labels) or target_products.max() <= 0:
        return initial_weights
    # In an orthonormal basis of the matrices' span, the least-squares problem has at most n_terms rows instead of n².
    flattened_matrices = gram_matrices.reshape(len(gram_matrices), -1)
    eigenvalues, eigenvectors = np.linalg.eigh(flattened_matrices @ flattened_matrices.T)
    is_independent = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
    singular_values = eigenvalues[is_independent] ** 0.5
    axes = eigenvectors.T[is_independent]
    term_coordinates = singular_values[:, None] * axes
    target_coordinates = axes @ target_products / singular_values
    weights, _ = nnls(term_coordinates, target_coordinates)
    return weights


def _compute_target_products(gram_matrices: Array, labels: Indices) -> Array:
    """Return ⟨K, Y⟩ for each matrix K. Since K is centered, centering Y would not change the product."""
    is_same_class = np.equal.outer(labels, labels)
    return gram_matrices[:, is_same_class].sum(axis=1)
