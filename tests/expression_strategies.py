"""Hypothesis strategies for kernel expressions."""

from hypothesis import strategies as st

PUNCTUATION = "()()+*+*,=-./[]'\\\0"  # Valid operators are repeated, so that they are drawn more often.
WORDS = ["gaussian", "linear", "local", "lbp", "pixels", "sigma2=", "rows=", "a", "b", "auto", "tune"]
TOKENS = [*PUNCTUATION, *WORDS, "2", "1e999", "1j", "**", "None"]
OPERANDS = ["gaussian", "linear", "a", "2", "sigmoid(hog, scale=a)", "local(lbp(pixels, rows=b))"]


def combine_operands(operands):
    """Return a strategy for the parenthesized sum or product of two `operands`."""
    return st.tuples(operands, st.sampled_from("+*"), operands).map(lambda parts: "({} {} {})".format(*parts))


arbitrary_expressions = st.lists(st.sampled_from(TOKENS), max_size=10).map("".join) | st.text(max_size=12)
well_formed_expressions = st.recursive(st.sampled_from(OPERANDS), combine_operands)
