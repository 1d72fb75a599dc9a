"""When a quality penalty overrules the classifier's choice of person."""

import numpy as np
import pytest

from kpca_face.engine.features.store import FeatureStore
from kpca_face.protocols.decision import CosinePolicy
from kpca_face.vision.embedding import Sface

POLICY = CosinePolicy(Sface())


def build_store(embeddings, qualities):
    """Return a store of the policy's features, with a row per image."""
    return FeatureStore({POLICY.embedding: np.array(embeddings), POLICY.quality: np.array(qualities)[:, None]})


@pytest.mark.parametrize(
    ("reference_quality", "clean_cosine", "expected_person", "expected_score"),
    [
        pytest.param(8.0, 0.45, 0, 0.45, id="degraded reference, high score"),
        pytest.param(8.0, 0.26, 0, 0.26, id="degraded reference, plausible score"),
        pytest.param(8.0, 0.24, 1, 0.5, id="degraded reference, implausible score"),
        pytest.param(10.25, 0.24, 0, 0.24, id="penalty within the tolerance, implausible score"),
    ],
)
def test_classifier_is_overruled_only_for_a_degraded_reference_and_an_implausible_score(
    reference_quality, clean_cosine, expected_person, expected_score
):
    """The classifier selects person 0, who has a clean and a penalized reference. Person 1 has the top score."""
    references = build_store(np.eye(3), [12.0, reference_quality, 12.0])
    probes = build_store([[clean_cosine, 0.3, 0.5]], [12.0])
    classifier_scores = np.array([[1.0, 0.0]])
    scores = POLICY.compute_scores(classifier_scores, probes, references, np.array([0, 0, 1]))
    assert scores.argmax() == expected_person
    assert scores.max() == pytest.approx(expected_score)
