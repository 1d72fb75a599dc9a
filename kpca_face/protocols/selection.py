"""The choice of the scorer that a config asks for."""

from kpca_face.config import Config
from kpca_face.protocols.calibration import DEFAULT_FALSE_ACCEPT_RATE
from kpca_face.protocols.closed_set import ClosedSetScorer
from kpca_face.protocols.open_set import OpenSetScorer
from kpca_face.protocols.scorer import DetailLevel, Scorer
from kpca_face.protocols.verification import VerificationScorer


def create_scorer(config: Config) -> Scorer:
    """Return the scorer for `config.split`. It records predictions unless an axis other than `threshold` is swept."""
    has_axes = any(axis != "threshold" for axis in config.sweep or ())
    detail_level = DetailLevel.COMPONENTS if has_axes else DetailLevel.PREDICTIONS
    if config.split.is_verification:
        return VerificationScorer(detail_level=detail_level, keeps_scores=config.has_curves)
    if config.split.strangers:
        return OpenSetScorer(
            detail_level=detail_level,
            keeps_scores=config.has_curves,
            false_accept_rate=config.split.false_accept or DEFAULT_FALSE_ACCEPT_RATE,
        )
    return ClosedSetScorer(detail_level=detail_level, keeps_scores=config.has_curves)
