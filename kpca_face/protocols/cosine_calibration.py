"""Decision thresholds for SFace's cosine. They were measured on LFW, so they apply from the first enrolled photo."""

import math

import numpy as np

from kpca_face.protocols.calibration import Calibration
from kpca_face.protocols.quality import is_enrollable
from kpca_face.utils.arrays import Array, Indices

# The cosine that each fraction of LFW's impostor pairs exceeds, from benchmarks/cutoffs.py.
# The last entry is extrapolated, because LFW's label errors dominate the tail beyond 1e-5.
LFW_IMPOSTOR_COSINES = {0.5: 0.094, 1e-1: 0.206, 1e-2: 0.297, 1e-3: 0.363, 1e-4: 0.421, 1e-5: 0.483, 1e-12: 0.91}
FALSE_ACCEPT_RATES = 10 ** (np.arange(-1, -281, -1) / 40)  # 40 per decade, down to 1e-7.
EXTRA_REFERENCE_COUNT = 20  # A margin for faces that resemble many others, which a small gallery does not average out.
MIN_PEOPLE_FOR_OFFSET = 10
TAIL_PAIR_COUNT = 10  # Pairs of people. With fewer, one look-alike or one wrong label would set the threshold.
MIN_TAIL_FRACTION = 1e-4
MAX_SAMPLED_REFERENCES = 2000


def calibrate_sface_thresholds(embeddings: Array, qualities: Array, labels: Indices) -> Calibration:
    """Return the threshold for each of `FALSE_ACCEPT_RATES`, for a gallery of the enrollable references.

    An impostor can match any reference, so each rate is divided among the references (Bonferroni correction).
    Quality penalties are left out: they only lower scores, so these rates remain upper bounds.

    Parameters
    ----------
    embeddings : ndarray of shape (reference_count, dimension_count)
        Rows of unit length.
    qualities : ndarray of shape (reference_count,)
    labels : ndarray of shape (reference_count,)
        The person in each reference.
    """
    is_enrolled = is_enrollable(qualities)
    enrolled_labels = labels[is_enrolled]
    pair_rates = FALSE_ACCEPT_RATES / (len(enrolled_labels) + EXTRA_REFERENCE_COUNT)
    offset = _estimate_threshold_offset(embeddings[is_enrolled], enrolled_labels)
    return Calibration(_interpolate_lfw_cosine(pair_rates) + offset, FALSE_ACCEPT_RATES)


def _interpolate_lfw_cosine(pair_rate: Array | float) -> Array:
    """Return the cosine that the fraction `pair_rate` of LFW's impostor pairs exceeds."""
    log_rate = np.log(pair_rate)
    measured_log_rates = np.log(list(LFW_IMPOSTOR_COSINES))
    cosine = np.interp(-log_rate, -measured_log_rates, list(LFW_IMPOSTOR_COSINES.values()))
    return np.asarray(cosine)


def _estimate_threshold_offset(embeddings: Array, labels: Indices) -> float:
    """Return how far the tail of the gallery's impostor cosines exceeds LFW's, or 0.

    A shared camera, light or family makes the enrolled people more similar, and probably unknown people too.
    """
    stride = max(math.ceil(len(labels) / MAX_SAMPLED_REFERENCES), 1)
    embeddings = embeddings[::stride]
    labels = labels[::stride]
    person_count = len(np.unique(labels))
    if person_count < MIN_PEOPLE_FOR_OFFSET:
        return 0
    tail_fraction = max(TAIL_PAIR_COUNT / math.comb(person_count, 2), MIN_TAIL_FRACTION)
    is_impostor_pair = labels[:, None] < labels
    impostor_cosines = (embeddings @ embeddings.T)[is_impostor_pair]
    tail_cosine = np.quantile(impostor_cosines, 1 - tail_fraction)
    return max(float(tail_cosine - _interpolate_lfw_cosine(tail_fraction)), 0)
