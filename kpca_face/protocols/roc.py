"""The receiver operating characteristic (ROC): true-accept rate against false-accept rate, over all thresholds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from kpca_face.utils.arrays import Array

VERIFICATION_CURVE = "verification"
OPEN_SET_CURVE = "open set"
RELATIVE_RATE_TOLERANCE = 1e-12  # Absorbs rounding error when two rates are compared.


class Trials(NamedTuple):
    """The scores of one split's comparisons.

    Attributes
    ----------
    genuine : ndarray of shape (genuine_count,)
        The scores that should be accepted.
    impostor : ndarray of shape (impostor_count,)
        The scores that should be rejected.
    misidentified_count : int
        The number of further genuine trials that selected the wrong person, and so are errors at every threshold.
    """

    genuine: Array
    impostor: Array
    misidentified_count: int = 0


class RocCurve(NamedTuple):
    """The vertices of a ROC curve, from the threshold that accepts no trial to the one that accepts all.

    Source: Fawcett, "An introduction to ROC analysis" (2006).

    Attributes
    ----------
    false_accept_rates, true_accept_rates : ndarray of shape (vertex_count,)
        The fractions of the impostor trials and of the genuine trials that are accepted, in ascending order.
    impostor_count : int
        The number of impostor trials. A false-accept rate below its reciprocal cannot be measured.
    """

    false_accept_rates: Array
    true_accept_rates: Array
    impostor_count: int

    @classmethod
    def from_trials(cls, trials_by_split: Sequence[Trials]) -> Self:
        """Return the curve of the pooled `trials_by_split`.

        The curve changes direction only at genuine scores, so the far more numerous impostor scores add no vertices.
        """
        genuine_scores = np.concatenate([trials.genuine for trials in trials_by_split])
        genuine_scores.sort()
        impostor_scores = np.concatenate([trials.impostor for trials in trials_by_split])
        impostor_scores.sort()
        thresholds = np.unique(genuine_scores)[::-1]
        genuine_count = len(genuine_scores) + sum(trials.misidentified_count for trials in trials_by_split)
        return cls(
            false_accept_rates=_count_accepted(impostor_scores, thresholds) / max(len(impostor_scores), 1),
            true_accept_rates=_count_accepted(genuine_scores, thresholds) / max(genuine_count, 1),
            impostor_count=len(impostor_scores),
        )

    def compute_auc(self) -> float:
        """Return the area under the curve, by the trapezoidal rule."""
        return float(np.trapezoid(self.true_accept_rates, self.false_accept_rates))

    def compute_equal_error_rate(self) -> float:
        """Return the false-accept rate that equals 1 − the true-accept rate, by linear interpolation."""
        return float(np.interp(1, self.false_accept_rates + self.true_accept_rates, self.false_accept_rates))

    def get_true_accept_rate(self, false_accept: float) -> float:
        """Return the highest true-accept rate of any threshold whose false-accept rate is at most `false_accept`."""
        max_rate = false_accept * (1 + RELATIVE_RATE_TOLERANCE)
        vertex_index = self.false_accept_rates.searchsorted(max_rate, "right") - 1
        return float(self.true_accept_rates[vertex_index])


def _count_accepted(sorted_scores: Array, thresholds: Array) -> Array:
    """Return 0, then the number of scores > and ≥ each of the descending `thresholds`, then the total number."""
    inclusive_counts = sorted_scores.searchsorted(thresholds, "right")
    exclusive_counts = sorted_scores.searchsorted(thresholds, "left")
    rejected_counts = np.column_stack([inclusive_counts, exclusive_counts]).ravel()
    return np.r_[0, len(sorted_scores) - rejected_counts, len(sorted_scores)]
