"""Cross-validation folds of a split's gallery."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from helpers import make_full_split


@given(st.lists(st.integers(1, 9), min_size=2, max_size=6), st.integers(0, 99))
def test_folds_test_each_image_once_and_train_on_every_class(class_sizes, seed):
    """A class's only image is never tested, and each fold trains on all images that it does not test."""
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    all_indices = list(range(len(labels)))
    folds = make_full_split(labels).make_folds(seed)

    tested_indices = []
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == all_indices
        assert set(labels[fold.train]) == set(labels)
        tested_indices.extend(fold.test)
    assert sorted(tested_indices) == [index for index in all_indices if class_sizes[labels[index]] > 1]
