"""Learning the weights of kernel terms by minimizing the leave-one-out loss of ridge regression."""

import numpy as np

from kpca_face.engine.cholesky import invert_symmetric
from kpca_face.engine.classifiers import RIDGE_PENALTY
from kpca_face.engine.components import center_kernel
from kpca_face.engine.weight_learning.learner import register_weight_learner
from kpca_face.utils.arrays import Array, Indices
from kpca_face.utils.libraries import IMPORT_LOCK

PRIOR_STRENGTH = 1 / 16  # The penalty for changing a weight by a factor of e, in units of one sample's squared error.
MIN_INITIAL_WEIGHT = 0.07  # For the margin loss. Updates are multiplicative, so an initial weight of 0 could not grow.
MAX_LOG_FACTOR = 20
MAX_ITERATIONS = 20
LOSS_TOLERANCE = 1e-4
MAX_MARGIN_SAMPLES = 400  # The margin loss needs more iterations.
TEMPERATURE = 0.025  # Of the softmax over ridge scores. A margin of a few times this value has almost no loss.
DUPLICATE_TOLERANCE = 1e-3  # A squared distance in feature space, where distinct images are typically 2 apart.


@register_weight_learner("learn")
def minimize_squared_error(
    gram_matrices: Array, labels: Indices, initial_weights: Array, variance_ratios: Array
) -> Array:
    """Return the weights that minimize the leave-one-out squared error."""
    matrices = gram_matrices * variance_ratios[:, None, None]
    return _minimize_loss(matrices, labels, initial_weights, use_margin_loss=False)


@register_weight_learner("margin", max_samples=MAX_MARGIN_SAMPLES)
def minimize_cross_entropy(
    gram_matrices: Array, labels: Indices, initial_weights: Array, variance_ratios: Array
) -> Array:
    """Return the weights that minimize the cross-entropy of the leave-one-out scores."""
    matrices = gram_matrices * variance_ratios[:, None, None]
    return _minimize_loss(matrices, labels, initial_weights, use_margin_loss=True)


def _minimize_loss(matrices: Array, labels: Indices, initial_weights: Array, use_margin_loss: bool) -> Array:
    """Return the weights of the sum of `matrices` that minimize its regularized leave-one-out loss.

    The weights are proportional to initial_weights·exp(s). The penalty `PRIOR_STRENGTH`·‖s‖² on the log factors s
    keeps them near `initial_weights` if there are few samples.

    Parameters
    ----------
    matrices : ndarray of shape (n_terms, n_samples, n_samples)
        Each term's kernel matrix at the scale that the classifier uses, to which the ridge penalty is relative.
    labels : ndarray of shape (n_samples,)
    initial_weights : ndarray of shape (n_terms,)
    use_margin_loss : bool
        Whether the loss is cross-entropy instead of squared error.

    Returns
    -------
    ndarray of shape (n_terms,)
        Non-negative weights, or `initial_weights` if no class has two distinct samples or only one term can have a
        nonzero weight.
    """
    with IMPORT_LOCK:
        from scipy.optimize import minimize

    mean_matrix = matrices.mean(axis=0)
    distinct_indices = _find_distinct_samples(mean_matrix)
    if len(distinct_indices) < len(labels):
        matrices = matrices.take(distinct_indices, axis=1).take(distinct_indices, axis=2)
        labels = labels[distinct_indices]
    _, class_indices, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    is_evaluated = class_sizes[class_indices] > 1  # The only sample of a class cannot be predicted when left out.
    prior = initial_weights / initial_weights.sum()
    if use_margin_loss:
        prior = np.maximum(prior, MIN_INITIAL_WEIGHT)
    if np.count_nonzero(prior) == 1 or not is_evaluated.any():
        return initial_weights
    flattened_matrices = np.array([center_kernel(matrix).ravel() for matrix in matrices])
    classes = np.arange(len(class_sizes))
    targets = np.equal.outer(class_indices, classes).astype(float)

    def compute_weights(log_factors: Array) -> Array:
        weights = prior * np.exp(log_factors)
        return weights / weights.sum()

    def compute_loss_and_gradient(log_factors: Array) -> tuple[float, Array]:
        weights = compute_weights(log_factors)
        combined_matrix = (weights @ flattened_matrices).reshape(matrices[0].shape)
        loss, matrix_gradient = compute_leave_one_out_loss(combined_matrix, targets, is_evaluated, use_margin_loss)
        weight_gradient = flattened_matrices @ matrix_gradient.ravel()
        log_factor_gradient = weights * (weight_gradient - weights @ weight_gradient)
        penalty = PRIOR_STRENGTH * float(log_factors @ log_factors)
        return loss + penalty, log_factor_gradient + 2 * PRIOR_STRENGTH * log_factors

    solution = minimize(
        compute_loss_and_gradient,
        np.zeros(len(prior)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-MAX_LOG_FACTOR, MAX_LOG_FACTOR)] * len(prior),
        options={"maxiter": MAX_ITERATIONS, "ftol": LOSS_TOLERANCE},
    )
    return compute_weights(solution.x)


def compute_leave_one_out_loss(
    matrix: Array, targets: Array, is_evaluated: Array, use_margin_loss: bool = False
) -> tuple[float, Array]:
    """Return the total leave-one-out loss of kernel ridge regression, and its gradient with respect to `matrix`.

    With H = (K + 1 + λI)⁻¹, the leave-one-out residual of sample i is (H·targets)ᵢ / Hᵢᵢ. The constant 1 models the
    intercept. Source: Rifkin and Lippert, "Notes on regularized least squares" (2007).

    Parameters
    ----------
    matrix : ndarray of shape (n_samples, n_samples)
        The kernel matrix K.
    targets : ndarray of shape (n_samples, n_classes)
        One-hot labels.
    is_evaluated : bool ndarray of shape (n_samples,)
        The samples whose losses are summed.
    use_margin_loss : bool
        Whether the loss is cross-entropy instead of squared error. Cross-entropy depends only on the margins between
        classes, whereas squared error also requires easy samples to score exactly 1.
    """
    regularized = matrix + 1
    regularized[np.diag_indices_from(regularized)] += RIDGE_PENALTY
    inverse = invert_symmetric(regularized)
    inverse_diagonal = inverse.diagonal()[:, None]
    dual_coefficients = inverse @ targets
    residuals = dual_coefficients / inverse_diagonal
    if use_margin_loss:
        losses, residual_gradient = _compute_cross_entropy(residuals, targets)
    else:
        losses = (residuals**2).sum(axis=1)
        residual_gradient = 2 * residuals

    # Apply the chain rule through the numerator and denominator of each residual, with dH = −H·dK·H.
    dual_gradient = residual_gradient * np.where(is_evaluated[:, None], 1 / inverse_diagonal, 0)
    denominator_term = (dual_gradient * residuals).sum(axis=1)[:, None] * inverse
    numerator_term = dual_gradient @ dual_coefficients.T
    return float(losses[is_evaluated].sum()), inverse @ (denominator_term - numerator_term)


def _find_distinct_samples(matrix: Array) -> Indices:
    """Return the indices of the samples that duplicate no earlier sample under the kernel `matrix`."""
    # A duplicate would replace the sample that is left out, and every kernel would then have a perfect score.
    squared_distances = matrix.diagonal()[:, None] + matrix.diagonal() - 2 * matrix
    is_duplicate_pair = np.abs(squared_distances) < DUPLICATE_TOLERANCE
    has_earlier_duplicate = np.tril(is_duplicate_pair, -1).any(axis=1)
    return np.flatnonzero(~has_earlier_duplicate)


def _compute_cross_entropy(residuals: Array, targets: Array) -> tuple[Array, Array]:
    """Return each sample's softmax cross-entropy of the scores targets − residuals, and its gradient by residual."""
    log_probabilities = (targets - residuals) / TEMPERATURE
    log_probabilities -= log_probabilities.max(axis=1, keepdims=True)
    normalizers = np.exp(log_probabilities).sum(axis=1, keepdims=True)
    log_probabilities -= np.log(normalizers)
    losses = -(log_probabilities * targets).sum(axis=1)
    return losses, (targets - np.exp(log_probabilities)) / TEMPERATURE
