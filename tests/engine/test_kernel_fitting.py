"""Resolving a kernel expression into a kernel with numeric weights and parameters."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine_helpers import KERNEL_EXPRESSIONS, SEEDS, fit_and_embed, generate_random_images, read_term_shares
from helpers import run_and_read_rows, write_config
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.kernel_fitting import FittedKernel


@given(seed=SEEDS, term=st.sampled_from(["linear", "polynomial", "polynomial(pixels, degree=999)"]))
def test_term_with_zero_weight_has_no_effect(seed, term):
    """This includes a term that overflows, where 0·inf would be NaN."""
    images = generate_random_images(seed)
    actual = fit_and_embed(f"a*gaussian + b*{term}", images, settings={"a": 1, "b": 0})
    expected = fit_and_embed("gaussian", images)
    np.testing.assert_array_equal(actual.embeddings, expected.embeddings)


@given(seed=SEEDS, kernel=KERNEL_EXPRESSIONS)
def test_formatted_expression_parses_to_identical_kernel(seed, kernel):
    images = generate_random_images(seed)
    model, embeddings = fit_and_embed(kernel, images, balance=True)
    literal_expression = model.kernel.format_expression()

    parsed_kernel = FittedKernel.from_literal_expression(parse_expression(literal_expression))

    assert parsed_kernel.kernel == model.kernel.kernel
    np.testing.assert_array_equal(fit_and_embed(literal_expression, images).embeddings, embeddings)


def test_balance_makes_variance_shares_proportional_to_weights():
    method = {"kernel": "3*gaussian + polynomial", "balance": True}
    run_and_read_rows("run", write_config({"balanced": method}, threshold=0.9))
    assert read_term_shares() == [0.75, 0.25]
