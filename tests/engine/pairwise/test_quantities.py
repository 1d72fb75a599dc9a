"""Inner products and norms of feature vectors."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine_helpers import SEEDS
from kpca_face.engine.pairwise.quantities import compute_inner_products, compute_squared_norms


@given(
    seed=SEEDS,
    length=st.sampled_from([1, 1023, 1024, 1025, 70_000]),
    value_range=st.sampled_from([(0, 256), (0, 1), (255, 256)]),
)
def test_uint8_inner_products_are_exact(seed, length, value_range):
    vectors = np.random.default_rng(seed).integers(*value_range, (4, length), np.uint8)
    int64_vectors = vectors.astype(np.int64)
    expected = int64_vectors @ int64_vectors.T / 255**2
    np.testing.assert_array_equal(compute_inner_products(vectors, vectors), expected)
    np.testing.assert_array_equal(compute_inner_products(vectors[:1], vectors), expected[:1])
    np.testing.assert_array_equal(compute_squared_norms(vectors), expected.diagonal())
