"""The interface of an evaluation protocol, and the result that it returns for a split."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model, StageTimer, fit_model, skip_timing
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.protocols.roc import Trials
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array

DECISION_THRESHOLD_PARAMETER = "accept_above"

type Comparison = tuple[str, str, bool]  # an image, the person or image it is compared with, and whether they match


class DetailLevel(IntEnum):
    """How much of a fit is recorded. Each level includes those below it."""

    ERRORS = 0
    COMPONENTS = 1
    PREDICTIONS = 2


class SplitResult(NamedTuple):
    """A method's result on one split at one component selection, in plain values that a fit record can store."""

    error_indices: Sequence[int] = ()  # positions among the split's test cases
    component_count: int | None = None
    predictions: Sequence[int] = ()
    misclassifications: Sequence[Sequence[Any]] = ()  # image, prediction, rank of the true class, matched image or None
    scores: Any = ()  # an array, if the scorer keeps scores
    parameters: dict[str, float] = {}  # noqa: RUF012  never mutated
    variance_shares: Sequence[float] = ()
    spectrum: Sequence[float] = ()
    degeneracy_reason: str = ""  # why there is no result
    has_scores: bool = True
    has_learned_weights: bool = False
    has_discriminants: bool = False
    tied_parameters: Sequence[str] = ()  # tuned parameters whose candidates all had the same error count
    tuned_settings: Sequence[Sequence[Any]] = ()  # name, number, and whether that is a multiple of auto


@dataclass(frozen=True, kw_only=True)
class Scorer(ABC):
    """An evaluation protocol: it fits a method on a split, tests it, and interprets the resulting scores.

    Attributes
    ----------
    detail_level
        How much each `SplitResult` records.
    keeps_scores
        Whether each `SplitResult` must hold the scores that `collect_trials` and `iter_comparisons` describe.
    """

    detail_level: DetailLevel = DetailLevel.ERRORS
    keeps_scores: bool = False

    uses_decision_policy: ClassVar[bool] = False  # If so, it needs classifier scores and the policy's features.

    def adapt_method(self, spec: MethodSpec) -> MethodSpec:
        """Return `spec` as this protocol fits it."""
        return spec

    def fit_model(
        self, spec: MethodSpec, cache: PairwiseCache, split: Split, stage_timer: StageTimer = skip_timing
    ) -> Model:
        """Return the model of `spec`, fitted to the gallery of `split`."""
        train = split.gallery_indices
        return fit_model(self.adapt_method(spec), cache, train, split.labels[train], stage_timer)

    @abstractmethod
    def score_model(self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split) -> list[SplitResult]:
        """Return the result of `model` on the test cases of `split`, for each of `spec.selections`."""

    def fit_and_score(self, spec: MethodSpec, cache: PairwiseCache, split: Split) -> list[SplitResult]:
        """Fit `spec` on `split`, and return its result for each of `spec.selections`."""
        return self.score_model(self.fit_model(spec, cache, split), spec, cache, split)

    def count_components(self, model: Model, spec: MethodSpec) -> list[int]:
        """Return the number of components for each of `spec.selections`.

        A model that was fitted for one selection has no other components. Unless the count is recorded, an upper
        bound then suffices, which may save an eigendecomposition.
        """
        if len(spec.selections) == 1 and self.detail_level < DetailLevel.COMPONENTS:
            return [len(model.basis_indices)]
        return [model.classifier.count_components(selection) for selection in spec.selections]

    def get_group_masks(self, split: Split) -> dict[str, Array]:
        """Return a mask over `split.test` for each group of images that this protocol reports separately."""
        return {}

    @abstractmethod
    def count_scores(self, split: Split, person_count: int) -> int:
        """Return the largest size of `SplitResult.scores` on `split`, in a face set of `person_count` people."""

    @abstractmethod
    def collect_trials(self, split: Split, scores: Array) -> dict[str, Trials]:
        """Return the genuine and impostor trials in `scores`, by the name of the curve that they contribute to."""

    @abstractmethod
    def iter_comparisons(self, split: Split, paths: Sequence[str], people: Sequence[str]) -> Iterator[Comparison]:
        """Yield what each of the flattened `SplitResult.scores` compares, in terms of `paths` and `people`."""
