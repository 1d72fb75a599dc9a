"""Learning the weights of kernel terms from the leave-one-out loss."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given

import oracle
from engine_helpers import SEEDS, flatten_images, generate_random_images, read_term_shares
from helpers import run_and_read_rows, write_config
from kpca_face.engine.classifiers import RIDGE_PENALTY
from kpca_face.engine.weight_learning.inputs import merge_mirrors, subsample_by_class
from kpca_face.engine.weight_learning.leave_one_out import compute_leave_one_out_loss

IMAGE_COUNT = 12
ONE_HOT_TARGETS = np.eye(3)[np.arange(IMAGE_COUNT) % 3]
NOISE_TERM = "linear(lbp(pixels, rows=32, columns=32, radius=1))"  # The cells are too small to describe a face.


def test_leave_one_out_loss_omits_image_and_its_mirror_together():
    images = generate_random_images(seed=2, image_count=IMAGE_COUNT)
    pixels = flatten_images(np.concatenate([images, images[:, :, ::-1]]))
    matrix = oracle.compute_gaussian_kernel(pixels, pixels, sigma2=3)
    source_indices = np.arange(len(pixels)) % IMAGE_COUNT
    expected_loss = 0
    for omitted_index in range(IMAGE_COUNT):
        train_indices = np.flatnonzero(source_indices != omitted_index)
        # The penalty is doubled because each image occurs twice. The constant 1 models the intercept.
        penalty_matrix = 2 * RIDGE_PENALTY * np.eye(len(train_indices))
        system_matrix = matrix[np.ix_(train_indices, train_indices)] + 1 + penalty_matrix
        coefficients = scipy.linalg.solve(system_matrix, ONE_HOT_TARGETS[source_indices[train_indices]])
        prediction = (matrix[omitted_index, train_indices] + 1) @ coefficients
        expected_loss += ((prediction - ONE_HOT_TARGETS[omitted_index]) ** 2).sum()

    is_evaluated = np.ones(IMAGE_COUNT, bool)
    loss, _ = compute_leave_one_out_loss(merge_mirrors(matrix), ONE_HOT_TARGETS, is_evaluated)

    assert loss == pytest.approx(expected_loss)


@given(seed=SEEDS)
def test_leave_one_out_gradient_matches_central_difference(seed):
    pixels = flatten_images(generate_random_images(seed, IMAGE_COUNT))
    matrix = oracle.compute_gaussian_kernel(pixels, pixels, sigma2=1)
    is_evaluated = np.arange(IMAGE_COUNT) > 1
    direction = pixels @ pixels.T
    step = 1e-6
    backward_loss, _ = compute_leave_one_out_loss(matrix - step * direction, ONE_HOT_TARGETS, is_evaluated)
    forward_loss, _ = compute_leave_one_out_loss(matrix + step * direction, ONE_HOT_TARGETS, is_evaluated)
    expected_derivative = (forward_loss - backward_loss) / (2 * step)

    _, gradient = compute_leave_one_out_loss(matrix, ONE_HOT_TARGETS, is_evaluated)

    assert (gradient * direction).sum() == pytest.approx(expected_derivative, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("class_count", "class_size", "expected_sizes"),
    [(30, 5, [5] * 30), (300, 8, [8] * 100), (2, 900, [80, 80])],
)
def test_subsample_keeps_complete_classes_up_to_size_limit(class_count, class_size, expected_sizes):
    """At most 800 samples are kept in total, and at most 80 of one class."""
    labels = np.arange(class_count * class_size) % class_count
    selected_indices = subsample_by_class(labels, max_samples=800, seed=0)
    _, class_sizes = np.unique(labels[selected_indices], return_counts=True)
    assert class_sizes.tolist() == expected_sizes


@pytest.mark.parametrize("balance", [True, False])
def test_learned_weights_are_recorded_and_reproduce_run(balance):
    """The informative term gets over twice the noise term's share, and fixing the weights gives the same row."""
    method = {"kernel": f"a*gaussian(gabor(pixels)) + b*{NOISE_TERM}", "balance": balance, "classifier": "ridge"}
    options = {"split": {"kind": "first", "train": 4}, "threshold": 0.95}
    learning_config = write_config({"combined": method | {"weights": "learn"}}, **options)
    [learned_row] = run_and_read_rows("run", learning_config)
    informative_share, noise_share = read_term_shares()
    assert informative_share > 2 * noise_share > 0

    learned_weights = {"a": learned_row["a"], "b": learned_row["b"]}
    fixed_config = write_config({"combined": method | learned_weights}, **options)
    assert run_and_read_rows("run", fixed_config, output_directory="fixed") == [learned_row]


def test_initial_weights_are_kept_with_one_image_per_person():
    method = {"kernel": "3*gaussian + linear", "balance": True, "weights": "learn", "mirror": True}
    rows = run_and_read_rows("run", write_config({"combined": method}, split={"train": 1, "repeats": 2}))
    assert {(row["weight@1"], row["weight@2"]) for row in rows} == {("0.75", "0.25")}
