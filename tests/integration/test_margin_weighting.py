"""The method options that the `photos` preset relies on: `weights: margin` and an uncentered kernel."""

import numpy as np
import pytest
from scipy.special import log_softmax

from helpers import assert_cli_fails, run_and_read_rows, write_config
from kpca_face.engine.classifiers import RIDGE_PENALTY
from kpca_face.engine.weight_learning.leave_one_out import TEMPERATURE, compute_leave_one_out_loss


def learn_second_weight(weighting, train_count):
    """Return the weight that `weighting` learns for a term of initial weight 0, with `train_count` per person."""
    method = {"kernel": "linear + 0*gaussian(gabor(pixels))", "balance": True, "weights": weighting}
    config_path = write_config({"m": method}, split={"train": train_count, "repeats": 1}, threshold=1)
    rows = run_and_read_rows("run", config_path, output_directory=f"{weighting}{train_count}")
    return float(rows[0]["weight@2"])


def compute_loss_by_refitting(matrix, targets):
    """Return the total cross-entropy of kernel ridge regression, refitted without each sample in turn."""
    sample_count = len(matrix)
    loss = 0
    for index in range(sample_count):
        is_train = np.arange(sample_count) != index
        regularized = matrix[is_train][:, is_train] + 1 + RIDGE_PENALTY * np.eye(sample_count - 1)
        dual_coefficients = np.linalg.solve(regularized, targets[is_train])
        scores = (matrix[index, is_train] + 1) @ dual_coefficients
        loss -= log_softmax(scores / TEMPERATURE)[targets[index].argmax()]
    return loss


def test_zero_weight_grows_only_with_margin_weighting_and_several_images_per_person():
    assert learn_second_weight("margin", train_count=1) == 0
    assert learn_second_weight("learn", train_count=3) == 0
    assert learn_second_weight("margin", train_count=3) > 0


def test_lda_rejects_uncentered_kernel():
    config_path = write_config({"m": {"kernel": "linear", "centre": False, "classifier": "lda"}})
    assert "lda needs centered" in assert_cli_fails("run", config_path)


def test_margin_loss_matches_refitting_and_gradient_matches_finite_difference():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(12, 5))
    matrix = samples @ samples.T
    targets = np.eye(4)[np.arange(12) % 4]
    is_evaluated = np.ones(12, bool)
    perturbation = 1e-7 * np.cov(rng.normal(size=(12, 20)))

    loss, gradient = compute_leave_one_out_loss(matrix, targets, is_evaluated, use_margin_loss=True)
    perturbed_loss, _ = compute_leave_one_out_loss(matrix + perturbation, targets, is_evaluated, use_margin_loss=True)

    assert loss == pytest.approx(compute_loss_by_refitting(matrix, targets))
    assert perturbed_loss - loss == pytest.approx((gradient * perturbation).sum(), rel=1e-2)
