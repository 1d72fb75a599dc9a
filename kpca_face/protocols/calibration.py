"""Decision thresholds by false-accept rate, and their calibration on training people who are left out in turn."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.errors import UserError
from kpca_face.protocols.closed_set import ClosedSetScorer
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array, Indices, Mapper

DEFAULT_FALSE_ACCEPT_RATE = 0.05
MIN_CALIBRATION_PEOPLE = 5  # With fewer, a model that omits one person is not representative of the full model.
MAX_FOLDS = 20
MAX_FOLDS_OF_LARGE_GALLERY = 5  # Each fold requires a fit.
LARGE_GALLERY_IMAGE_COUNT = 1000
RATE_SAFETY_FACTOR = 0.9  # Target this fraction of the requested rate, because the impostors are a small sample.
THRESHOLD_MARGIN = 3  # In standard deviations of the upper half of the scores, divided by the number of people.
RATE_TOLERANCE = 1e-9  # Absorbs rounding error when two rates are compared.


@dataclass(frozen=True)
class Calibration:
    """A table of decision thresholds and their false-accept rates.

    Attributes
    ----------
    decision_thresholds : ndarray of shape (threshold_count,)
        In ascending order. It is empty if calibration was not possible.
    false_accept_rates : ndarray of shape (threshold_count,)
        The estimated fraction of impostor images whose best score exceeds each threshold.
    """

    decision_thresholds: Array
    false_accept_rates: Array

    @classmethod
    def create_empty(cls) -> Self:
        """Return the calibration of a model that cannot be calibrated."""
        return cls(np.empty(0), np.empty(0))

    @classmethod
    def from_impostor_scores(cls, scores: Array, labels: Indices, enrolled_fraction: float) -> Self:
        """Return a calibration with one threshold for each of `scores`.

        Each person has the same total weight, because the scores of one person's images are correlated. The rates are
        divided by `enrolled_fraction`, because the full gallery has more people whom an impostor can match. The
        thresholds are raised by a margin, because a sample of few people underestimates the tail of the scores.

        Parameters
        ----------
        scores : ndarray of shape (image_count,)
            The best score of each image while its person was not enrolled.
        labels : ndarray of shape (image_count,)
            The person in each image.
        enrolled_fraction : float
            The fraction of the people who were enrolled when a score was computed.
        """
        sort_order = scores.argsort()
        sorted_scores = scores[sort_order]
        class_sizes = np.bincount(labels)
        person_count = np.count_nonzero(class_sizes)

        image_weights = 1 / class_sizes[labels[sort_order]]
        tail_weights = image_weights[::-1].cumsum()[::-1]
        false_accept_rates = tail_weights / person_count / enrolled_fraction / RATE_SAFETY_FACTOR
        # A new score exceeds the maximum of n exchangeable scores with probability 1 / (n + 1).
        false_accept_rates[-1] = min(false_accept_rates[-1], 1 / (len(scores) + 1))

        upper_scores = sorted_scores[len(scores) // 2 :]
        squared_deviations = (upper_scores - upper_scores[0]) ** 2
        upper_deviation = math.sqrt(np.mean(squared_deviations))
        return cls(sorted_scores + THRESHOLD_MARGIN * upper_deviation / person_count, false_accept_rates)

    def get_decision_threshold(self, false_accept: float) -> float:
        """Return the lowest threshold whose false-accept rate is at most `false_accept`.

        Raises
        ------
        UserError
            If there are too few people or images to estimate that rate. The caller appends the remedy.
        """
        if not len(self.decision_thresholds):
            raise UserError(
                f"too few people to calibrate a cut-off for strangers: at least {MIN_CALIBRATION_PEOPLE} are required"
            )
        validate_false_accept_rate(false_accept)
        valid_thresholds = self.decision_thresholds[self.false_accept_rates <= false_accept + RATE_TOLERANCE]
        if not len(valid_thresholds):
            required_count = math.ceil(1 / false_accept - 1)
            raise UserError(
                f"too few photos to calibrate a {100 * false_accept:g}% false-accept rate: "
                f"{len(self.decision_thresholds)} of {required_count} required"
            )
        return float(valid_thresholds[0])


def validate_false_accept_rate(false_accept: float) -> float:
    """Return `false_accept`, or raise a `UserError` unless it is strictly between 0 and 1."""
    if not 0 < false_accept < 1:
        raise UserError(f"the false-accept rate must lie between 0 and 1, not {false_accept:g}. Write 0.05 or 5%.")
    return false_accept


def compute_best_scores(model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split) -> list[Array]:
    """Return the highest score of each test image of `split`, for each of `spec.selections`."""
    scorer = ClosedSetScorer()
    counts = scorer.count_components(model, spec)
    best_scores = {count: np.empty(len(split.test)) for count in counts}
    for block in scorer.iter_scores(model, cache, split, counts):
        best_scores[block.component_count][block.rows] = block.scores.max(axis=1)
    return [best_scores[count] for count in counts]


def calibrate_decision_thresholds(
    model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split, mapper: Mapper = map
) -> list[Calibration]:
    """Return a calibration of `model` for each of `spec.selections`, from the gallery of `split` alone.

    The people are divided into folds. Each fold's images are scored as impostors by a model that is fitted to the other
    folds, with the kernel parameters and weights of `model`. `mapper` may process the folds in parallel.

    The calibrations are empty if the gallery has fewer than `MIN_CALIBRATION_PEOPLE` people.
    """
    if len(split.enrolled_labels) < MIN_CALIBRATION_PEOPLE:
        return [Calibration.create_empty()] * len(spec.selections)
    fixed_spec = replace(
        spec, expression=model.kernel.to_literal_expression(), parameter_grid={}, balance=False, weight_learner=None
    )

    def score_impostors(fold: Split) -> list[Array]:
        """Return the best scores of the people whom `fold` leaves out, for each selection."""
        fold_model = ClosedSetScorer().fit_model(fixed_spec, cache, fold)
        return compute_best_scores(fold_model, fixed_spec, cache, fold)

    folds = _make_person_folds(split, spec.seed)
    scores_by_fold = list(mapper(score_impostors, folds))
    impostor_indices = np.concatenate([fold.test for fold in folds])
    impostor_labels = split.labels[impostor_indices]
    enrolled_fraction = 1 - 1 / len(folds)
    return [
        Calibration.from_impostor_scores(np.concatenate(selection_scores), impostor_labels, enrolled_fraction)
        for selection_scores in zip(*scores_by_fold, strict=True)
    ]


def _make_person_folds(split: Split, seed: int) -> list[Split]:
    """Return random folds of the gallery of `split`, each of which tests all images of some people."""
    training_split = split.get_training_split()
    train = training_split.train
    training_labels = split.labels[train]
    people, person_indices = np.unique(training_labels, return_inverse=True)
    max_folds = MAX_FOLDS if len(train) < LARGE_GALLERY_IMAGE_COUNT else MAX_FOLDS_OF_LARGE_GALLERY
    fold_count = min(len(people), max_folds)
    person_ranks = np.random.default_rng(seed).permutation(len(people))
    fold_numbers = person_ranks[person_indices] % fold_count
    return [
        training_split.partition_samples(number, train[fold_numbers != number], train[fold_numbers == number])
        for number in range(fold_count)
    ]
