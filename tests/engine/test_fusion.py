"""Properties of the fusion rules."""

import numpy as np
from hypothesis import given

from engine_helpers import SEEDS
from kpca_face.engine.fusion import average_probabilities

EQUAL_WEIGHTS = np.full(3, 1 / 3)


@given(SEEDS)
def test_softmax_ignores_scale_and_offset_of_each_term_and_image(seed):
    """Any classifier's scores can therefore be fused. The result is a probability distribution."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(3, 5, 7))
    transformed_scores = 10 ** rng.uniform(-6, 6, (3, 5, 1)) * (scores + rng.normal(size=(3, 5, 1)))
    fused_scores = average_probabilities(transformed_scores, EQUAL_WEIGHTS, sharpness=1)
    np.testing.assert_allclose(fused_scores, average_probabilities(scores, EQUAL_WEIGHTS, sharpness=1))
    np.testing.assert_allclose(fused_scores.sum(axis=1), 1)


def test_decisive_term_outweighs_two_undecided_terms():
    """The undecided terms have larger scores, and agree with each other."""
    undecided = [9, 8, 8, 8, 8, 0, 0, 0, 0, 0]
    decisive = [0, 0, 0, 0, 0, 0, 0, 0, 0, 1]
    scores = np.array([[undecided], [undecided], [decisive]], float)
    assert average_probabilities(scores, EQUAL_WEIGHTS, sharpness=1).argmax() == 9


def test_equal_scores_give_equal_probabilities():
    """A standard deviation of 0 is not divided by."""
    np.testing.assert_allclose(average_probabilities(np.ones((3, 2, 4)), EQUAL_WEIGHTS, sharpness=100), 0.25)
