"""Penalties that are subtracted from the cosine between two faces, given the `FaceQuality` of each.

Degraded faces resemble each other whoever they show, so a high cosine between two of them is weak evidence.
A quality of NaN is unknown: a model of format 2 stores none. The constants were chosen on the people of
`benchmarks/poor_photos.py --tuning`.
"""

import numpy as np

from kpca_face.utils.arrays import Array, ClassGroups, Indices

MIN_ENROLLMENT_QUALITY = 6.0
MIN_PAIR_QUALITY = 9.5  # A pair is penalized unless its better face reaches this.
MAX_REQUIRED_QUALITY = 11.0  # A pair with a face this good never has a shortfall.
COHORT_COSINE_RANGE = (0.1, 0.4)  # The mean impostor cosine of clean faces, and of faces with one severe degradation.
REFERENCE_TOLERANCE = 1.25  # A reference is penalized if it is further below the best one of its person.
PENALTY_SLOPE = 0.3  # Cosine per unit of quality.


def is_enrollable(qualities: Array) -> Array:
    """Return a mask of the `qualities` that are unknown or at least `MIN_ENROLLMENT_QUALITY`."""
    return np.isnan(qualities) | (qualities >= MIN_ENROLLMENT_QUALITY)


def compute_penalties(cosines: Array, probe_qualities: Array, reference_qualities: Array, labels: Indices) -> Array:
    """Return the amount to subtract from each of `cosines`: `PENALTY_SLOPE` times the larger of two shortfalls.

    One is that of the pair's better face from the required quality. The other is that of the reference from its
    person's best reference, beyond `REFERENCE_TOLERANCE`: such a reference attracts degraded impostors, and adds
    little for its own person.

    A reference of unknown quality may be clean. For it, `MIN_PAIR_QUALITY` is the most that the probe must reach,
    and not the least.

    Parameters
    ----------
    cosines : ndarray of shape (probe_count, reference_count)
    probe_qualities : ndarray of shape (probe_count,)
    reference_qualities : ndarray of shape (reference_count,)
    labels : ndarray of shape (reference_count,)
        The person in each reference.

    Returns
    -------
    ndarray of shape (probe_count, reference_count)
        Non-negative penalties.
    """
    pair_qualities = np.fmax(probe_qualities[:, None], reference_qualities)
    estimated_qualities = _estimate_required_qualities(cosines, labels)
    required_if_known = estimated_qualities.clip(min=MIN_PAIR_QUALITY)
    required_if_unknown = estimated_qualities.clip(max=MIN_PAIR_QUALITY)
    required_qualities = np.where(np.isnan(reference_qualities), required_if_unknown, required_if_known)
    reference_shortfalls = _compute_reference_shortfalls(reference_qualities, labels)
    shortfalls = np.fmax(required_qualities - pair_qualities, reference_shortfalls)  # fmax ignores NaN.
    return PENALTY_SLOPE * np.maximum(shortfalls, 0)


def _compute_reference_shortfalls(qualities: Array, labels: Indices) -> Array:
    """Return how far each reference is below its person's best one, less `REFERENCE_TOLERANCE`."""
    best_qualities = np.zeros(labels.max() + 1, qualities.dtype)
    np.fmax.at(best_qualities, labels, qualities)
    return best_qualities[labels] - REFERENCE_TOLERANCE - qualities


def _estimate_required_qualities(cosines: Array, labels: Indices) -> Array:
    """Return the quality that each pair of a probe (row) and a reference (column) must reach, from `cosines` alone.

    It rises with the cohort cosine, the mean of the probe's best cosine with each other person. A probe that
    resembles everybody shares a degradation with the gallery, so this reference probably has it too.
    """
    groups = ClassGroups(labels)
    person_cosines = groups.compute_class_maxima(cosines)
    other_person_count = max(len(groups.classes) - 1, 1)
    cohort_cosines = (person_cosines.sum(axis=1, keepdims=True) - person_cosines) / other_person_count
    required_qualities = np.interp(cohort_cosines, COHORT_COSINE_RANGE, (MIN_ENROLLMENT_QUALITY, MAX_REQUIRED_QUALITY))
    person_columns = groups.classes.searchsorted(labels)
    return required_qualities[:, person_columns]
