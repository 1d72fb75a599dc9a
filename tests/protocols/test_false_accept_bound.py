"""Calibrated decision thresholds must bound the false-accept rate on small and unbalanced galleries."""

from itertools import cycle

import numpy as np
import pytest

import kpca_face
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import REGISTRY
from kpca_face.protocols.calibration import calibrate_decision_thresholds, compute_best_scores
from kpca_face.protocols.closed_set import ClosedSetScorer
from kpca_face.protocols.split import Split


@pytest.mark.parametrize(
    ("person_count", "image_counts", "classifier"), [(5, [6], "ridge"), (6, [4], "lda"), (10, [1, 1, 2, 10], "nearest")]
)
def test_mean_false_accept_rate_on_orl_stays_within_target(data, person_count, image_counts, classifier):
    """Over 300 galleries calibrated for 5%, the mean rate is at most 5%, and above 1%."""
    orl = kpca_face.load_faces("orl")
    spec = MethodSpec(parse_expression("gaussian"), classifier=REGISTRY["classifier"][classifier])
    store = FeatureStore.from_inputs(orl.inputs, spec.features)
    cache = PairwiseCache.from_quantities(store, spec.pairwise_quantities, np.arange(400))
    false_accept_rates = []
    for seed in range(300):
        enrolled_classes = np.random.default_rng(seed).permutation(40)[:person_count]
        counts_by_class = zip(enrolled_classes, cycle(image_counts), strict=False)
        train = np.concatenate([orl.indices_by_class[label][:count] for label, count in counts_by_class])
        impostors = np.flatnonzero(~np.isin(orl.labels, enrolled_classes))
        split = Split(orl.labels, orl.first_duplicate_indices, train, impostors)
        model = ClosedSetScorer().fit_model(spec, cache, split)
        [calibration] = calibrate_decision_thresholds(model, spec, cache, split)
        [impostor_scores] = compute_best_scores(model, spec, cache, split)
        false_accept_rates.append(np.mean(impostor_scores > calibration.get_decision_threshold(0.05)))
    assert 0.01 < np.mean(false_accept_rates) <= 0.05
