"""The decision threshold of an SFace model depends on its gallery."""

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from kpca_face.protocols.cosine_calibration import calibrate_sface_thresholds

EMBEDDING_DIMENSION = 128
CLEAN_FACE_QUALITY = 12.5
FALSE_ACCEPT_RATE = 0.01


def compute_threshold(gallery_size, component_mean=0.0):
    """Return the threshold for one random embedding per person. A nonzero `component_mean` makes them similar."""
    vectors = np.random.default_rng(0).normal(component_mean, 1, (gallery_size, EMBEDDING_DIMENSION))
    qualities = np.full(gallery_size, CLEAN_FACE_QUALITY)
    calibration = calibrate_sface_thresholds(normalize(vectors), qualities, np.arange(gallery_size))
    return calibration.get_decision_threshold(FALSE_ACCEPT_RATE)


def test_threshold_increases_with_gallery_size_and_similarity():
    thresholds = [compute_threshold(gallery_size) for gallery_size in (1, 80, 980)]
    assert thresholds == pytest.approx([0.383, 0.421, 0.483], abs=0.01)
    assert compute_threshold(100, component_mean=0.6) > 0.55
    assert compute_threshold(9, component_mean=0.6) == compute_threshold(9)  # Too few people to measure similarity.
