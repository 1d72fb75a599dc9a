"""The convex form a*first + (1-a)*second."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kpca_face
import oracle
from engine_helpers import flatten_images, generate_random_images, read_term_shares
from helpers import assert_cli_fails, compute_kernel_matrix, run_and_read_rows, write_config
from kpca_face.sklearn import CombinedKernelPCA

CONVEX_KERNEL = "a*gaussian + (1-a)*polynomial"
TENTHS = {tenths / 10 for tenths in range(11)}


def write_convex_config(**keys):
    """Write a config with one split of `CONVEX_KERNEL`, and return its name."""
    method = {"kernel": CONVEX_KERNEL, **keys}
    return write_config({"convex": method}, threshold=0.95, split={"kind": "first", "train": 4})


@given(a=st.floats(0, 1))
def test_complement_is_one_minus_weight_also_inside_parentheses(a):
    """The kernel matrix equals that of the formula."""
    images = generate_random_images(seed=0, image_count=6)
    pixels = flatten_images(images)
    linear = pixels @ pixels.T
    expected = a * oracle.compute_gaussian_kernel(pixels, pixels, 3) + (1 - a) * linear
    expression = f"{a}*gaussian(sigma2=3) + (1 - {a})*linear"
    np.testing.assert_allclose(compute_kernel_matrix(expression, images), expected)
    np.testing.assert_allclose(compute_kernel_matrix(f"({expression})*linear", images), expected * linear)


@pytest.mark.parametrize("a", [0, 0.1, 0.7, 1])
def test_balanced_terms_have_shares_a_and_complement(a):
    """The results record a once."""
    [row] = run_and_read_rows("run", write_convex_config(a=a, balance=True))
    assert read_term_shares() == pytest.approx([a, 1 - a], abs=1e-4)
    assert {name: float(value) for name, value in row.items() if name in ("a", "a@1")} == {"a": a}


def test_auto_gives_both_terms_equal_variance(faces):
    """The estimator's default is auto, too."""
    run_and_read_rows("run", write_convex_config(a="auto"))
    assert read_term_shares() == pytest.approx([0.5, 0.5])
    estimator = CombinedKernelPCA("(1-a)*linear + a*gaussian").fit(flatten_images(faces.images))
    assert estimator.term_shares_ == pytest.approx([0.5, 0.5])
    assert 0.5 < estimator.parameters_["a"] < 1


def test_sweep_and_tune_cover_unit_interval():
    """The tuned value is one of the swept values."""
    rows = run_and_read_rows("sweep", write_convex_config(a="tune", balance=True), "--a", "auto")
    assert {float(row["a"]) for row in rows} == TENTHS
    [tuned_row] = run_and_read_rows("run", "config.yaml", output_directory="tuned")
    assert tuned_row["correct"] == next(row["correct"] for row in rows if float(row["a"]) == float(tuned_row["a"]))


def test_learned_weights_are_recorded_as_a():
    """The column a holds the learned value, and not the initial one."""
    [row] = run_and_read_rows("run", write_convex_config(a=0.9, balance=True, weights="alignment"))
    assert float(row["a"]) == pytest.approx(read_term_shares()[0], abs=1e-3)
    assert float(row["a"]) < 0.8


def test_saved_model_keeps_convex_weights(faces):
    """Its scores equal those of a model with both weights written out."""
    scores = []
    for kernel in (CONVEX_KERNEL, "a*gaussian + 0.75*polynomial"):
        kpca_face.train(write_convex_config(kernel=kernel, a=0.25, balance=True), data=faces, model="model.npz")
        scores.append(kpca_face.load_model("model.npz").scores(list(faces.images)))
    np.testing.assert_allclose(*scores)


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        ({"a": 1.5}, "a must be a number from 0 to 1, not 1.5"),
        ({"a": "2*auto"}, "(1-a) requires a value from 0 to 1"),
        ({}, "'a', which has no value"),
        ({"kernel": "a*gaussian + (2-a)*linear", "a": 0.5}, "weights such as (1-a)"),
    ],
)
def test_invalid_convex_weight_is_refused(keys, expected_text):
    """The error states the valid values."""
    assert expected_text in assert_cli_fails("run", write_convex_config(**keys))
