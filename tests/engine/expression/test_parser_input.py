"""The expression parser on typeset and arbitrary text."""

from hypothesis import given, settings

from expression_strategies import arbitrary_expressions, well_formed_expressions
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.kernel_fitting import FittedKernel
from kpca_face.errors import KernelError


def test_parser_ignores_case_and_accepts_multiplication_sign():
    actual = FittedKernel.from_literal_expression(parse_expression("2 × Gaussian(PIXELS, Sigma2=3)"))
    expected = FittedKernel.from_literal_expression(parse_expression("2*gaussian(sigma2=3)"))
    assert actual.kernel == expected.kernel


@settings(max_examples=600)
@given(arbitrary_expressions | well_formed_expressions)
def test_arbitrary_text_parses_or_raises_kernel_error(text):
    """An accepted expression has a quantity to compute, and a rejected one gets a message of over 20 characters."""
    try:
        assert parse_expression(text).list_pairwise_quantities({"a": 2, "b": 2})
    except KernelError as error:
        assert len(str(error)) > 20
