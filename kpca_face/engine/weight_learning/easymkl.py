"""EasyMKL, for each class against the rest.

Source: Aiolli and Donini, "EasyMKL: a scalable multiple kernel learning algorithm" (2015).
"""

import numpy as np

from kpca_face.engine.registry import ParameterSpec
from kpca_face.engine.weight_learning.learner import has_class_structure, register_weight_learner
from kpca_face.utils.arrays import Array, Indices

LAMBDA_SPEC = ParameterSpec(default=0.1, candidates=(0.01, 0.1, 0.5, 0.9, 0.99, 1), low=0, high=1)
MIN_LAMBDA = 1e-4  # At 0, the problem has no solution if the convex hulls of a class and the rest intersect.
PENALTY_FACTOR = 4  # ADMM's ρ, as a multiple of the geometric mean eigenvalue. It affects only the iteration count.
RELAXATION = 1.8  # ADMM converges for any value in (0, 2), and faster above 1.
RESIDUAL_TOLERANCE = 1e-5  # Relative to the largest coefficient of the same problem.
MAX_ITERATIONS = 20_000


@register_weight_learner("easymkl", easymkl_lambda=LAMBDA_SPEC)
def compute_easymkl_weights(
    gram_matrices: Array, labels: Indices, initial_weights: Array, easymkl_lambda: float
) -> Array:
    """Return the mean over the classes of each class's normalized EasyMKL weights.

    With y = ±1 for the class and the rest, γ minimizes (1 − λ)·(yγ)ᵀ(Σ Kᵣ)(yγ) + λ·‖γ‖² over the pairs of probability
    distributions on the two sides. The weight of term r is proportional to (yγ)ᵀKᵣ(yγ).
    """
    if not has_class_structure(labels):
        return initial_weights
    classes = np.unique(labels)
    is_member = np.equal.outer(labels, classes)
    signs = np.where(is_member, 1.0, -1.0)
    regularization = max(easymkl_lambda, MIN_LAMBDA)
    matrix = (1 - regularization) * gram_matrices.sum(axis=0)
    coefficients = solve_hard_margin_duals(matrix, regularization, signs)

    squared_distances = (gram_matrices @ coefficients * coefficients).sum(axis=1)  # shape (n_terms, n_classes)
    squared_distances = squared_distances.clip(min=0)  # An indefinite kernel can give a negative value.
    class_totals = squared_distances.sum(axis=0)
    is_separated = class_totals > 0
    if not is_separated.any():
        return initial_weights
    class_weights = squared_distances[:, is_separated] / class_totals[is_separated]
    return class_weights.mean(axis=1)


def solve_hard_margin_duals(matrix: Array, regularization: float, signs: Array) -> Array:
    """Return, for each column y of `signs`, the z that minimizes zᵀQz/2 − yᵀz subject to Σz = 0 and y·z ≥ 0.

    Q is `matrix` + `regularization`·I. This is the dual of a hard-margin SVM, whose solution is a multiple of
    EasyMKL's yγ. In ADMM, only the projection onto y·z ≥ 0 depends on the class. All problems therefore share one
    eigendecomposition, and one matrix product per iteration.

    Parameters
    ----------
    matrix : ndarray of shape (n_samples, n_samples)
        A centered kernel matrix. Its negative eigenvalues are taken as 0.
    regularization : float
        A positive number.
    signs : ndarray of shape (n_samples, n_problems)
        The labels, +1 or −1.

    Returns
    -------
    ndarray of shape (n_samples, n_problems)
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    eigenvalues = eigenvalues.clip(min=0) + regularization
    log_eigenvalues = np.log(eigenvalues)
    penalty = PENALTY_FACTOR * np.exp(log_eigenvalues.mean())
    eigenvectors -= eigenvectors.mean(axis=0)  # This restricts the solutions to Σz = 0.
    inverse = (eigenvectors / (eigenvalues + penalty)) @ eigenvectors.T
    offsets = inverse @ signs
    inverse *= penalty

    state = offsets.copy()  # The sum of the feasible iterate and ADMM's scaled dual variable.
    for _ in range(MAX_ITERATIONS):
        feasible = signs * np.maximum(signs * state, 0)
        residuals = offsets + inverse @ (2 * feasible - state) - feasible
        tolerances = RESIDUAL_TOLERANCE * np.abs(feasible).max(axis=0)
        if (np.abs(residuals) <= tolerances).all():
            break
        state += RELAXATION * residuals
    return feasible
