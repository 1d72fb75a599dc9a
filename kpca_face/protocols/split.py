"""A division of a face set into training and test samples, as indices."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kpca_face.utils.arrays import Indices, rank_within_class

MAX_FOLDS = 5


def _create_empty_indices() -> Indices:
    """Return an index array of length 0."""
    return np.empty(0, np.intp)


@dataclass(frozen=True)
class Split:
    """The indices of the training and test images of one evaluation.

    Attributes
    ----------
    labels
        The class index of every image in the face set.
    original_indices
        For every image in the face set, the index of the first image with the same pixels.
    train, test
        The sorted indices of the training images and of the test images.
    duplicates
        Held-out images that are not tested, because they are identical to a training image.
    number
        The value of the `split` column in the result files.
    no_face_indices
        Images in which no face was detected. They are not trained on, and count as errors when tested.
    degraded_indices
        For every image in the face set, the index of the degraded copy that replaces it in tests. Empty without any.
    pairs, training_pairs
        For verification, the image pairs to test and those that choose the decision threshold, of shape (pairs, 2).
    """

    labels: Indices
    original_indices: Indices
    train: Indices
    test: Indices = field(default_factory=_create_empty_indices)
    duplicates: Indices = field(default_factory=_create_empty_indices)
    number: int = 0
    no_face_indices: Indices = field(default_factory=_create_empty_indices)
    degraded_indices: Indices = field(default_factory=_create_empty_indices)
    pairs: Indices = field(default_factory=_create_empty_indices)
    training_pairs: Indices = field(default_factory=_create_empty_indices)

    @property
    def test_case_count(self) -> int:
        """The number of test pairs, or of test images if there are no pairs."""
        return len(self.pairs) or len(self.test)

    @property
    def probe_indices(self) -> Indices:
        """The samples that a model is tested on: the test images, or their degraded copies."""
        return self.degraded_indices[self.test] if len(self.degraded_indices) else self.test

    @property
    def gallery_indices(self) -> Indices:
        """The samples that a model is fitted to: the training images in which a face was detected."""
        return np.setdiff1d(self.train, self.no_face_indices) if len(self.no_face_indices) else self.train

    @property
    def enrolled_labels(self) -> Indices:
        """The sorted class indices that occur in the gallery."""
        labels = self.labels[self.gallery_indices]
        return np.unique(labels)

    def partition_samples(self, number: int, train: Indices, held_out: Indices, keep_duplicates: bool = False) -> Self:
        """Return a split of the same face set that trains on `train` and tests `held_out`.

        Unless `keep_duplicates` is set, held-out images that are identical to a training image are not tested.
        """
        train = np.sort(train)
        held_out = np.sort(held_out)
        is_excluded = np.zeros(len(self.original_indices), bool)
        if not keep_duplicates:
            is_excluded[self.original_indices[train]] = True
        is_duplicate = is_excluded[self.original_indices[held_out]]
        return replace(
            self, number=number, train=train, test=held_out[~is_duplicate], duplicates=held_out[is_duplicate]
        )

    def get_training_split(self) -> Split:
        """Return a split that holds only the gallery, to be partitioned again."""
        return Split(self.labels, self.original_indices, self.gallery_indices)

    def make_folds(self, seed: int, *, keep_within_class_variation: bool = False) -> list[Split]:
        """Return cross-validation folds of the gallery, each of which trains on every person.

        Two images per person give two folds that train on one image each. With `keep_within_class_variation`
        they give `MAX_FOLDS` folds instead, in each of which most people keep both images.
        """
        training_split = self.get_training_split()
        train = training_split.train
        labels = self.labels[train]
        class_sizes = np.bincount(labels)
        ranks = rank_within_class(labels, np.random.default_rng(seed).random(len(train)))
        fold_count = min(MAX_FOLDS, int(class_sizes.max()))
        if keep_within_class_variation and class_sizes.max() == 2:
            fold_count = MAX_FOLDS
            pair_indices = np.cumsum(class_sizes == 2) - 1
            ranks = ranks + 2 * pair_indices[labels]
        can_be_held_out = class_sizes[labels] > 1
        fold_numbers = np.where(can_be_held_out, ranks % fold_count, -1)
        folds = [
            training_split.partition_samples(number, train[fold_numbers != number], train[fold_numbers == number])
            for number in range(fold_count)
        ]
        return [fold for fold in folds if len(fold.test)]
