"""Evaluating one method on one split. Runs, sweeps, timing and `train` all use `evaluate_method`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

from kpca_face.engine.classifier_base import NO_SCORES
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import StageTimer, skip_timing
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import AutoMultiple, Setting
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import DegenerateKernelError, KernelError, UntunableSplitError
from kpca_face.experiment.parameter_columns import get_recorded_column
from kpca_face.experiment.tuning import apply_tuned_settings, tune_parameters
from kpca_face.protocols.scorer import Scorer, SplitResult
from kpca_face.protocols.split import Split
from kpca_face.result_store.columns import MAX_SAVED_EIGENVALUES, TUNED_SELECTION_COLUMNS, UNTUNABLE_NOTE_PREFIX


def evaluate_method(
    spec: MethodSpec,
    cache: PairwiseCache,
    split: Split,
    scorer: Scorer,
    stage_timer: StageTimer = skip_timing,
    *,
    allow_degenerate: bool = False,
    keep_diagnostics: bool = False,
) -> list[SplitResult]:
    """Tune, fit and score `spec` on `split`, and return a result for each of `spec.selections`.

    With `allow_degenerate`, a degenerate kernel or a split that cannot be tuned gives results with a
    `degeneracy_reason` instead of an error.
    With `keep_diagnostics`, the last result of each fit holds its normalized eigenvalues, and every result
    holds its tuned settings.
    """
    results: dict[ComponentSelection, SplitResult] = {}
    try:
        variants = tune_parameters(spec, cache, split)
        stage_timer("tuning")
        for variant in variants:
            variant_results = _evaluate_tuned_method(variant, cache, split, scorer, stage_timer, keep_diagnostics)
            tuned_values = {
                column: cast(float, variant.settings[name])
                for name, column in TUNED_SELECTION_COLUMNS.items()
                if name in spec.parameter_grid
            }
            tuned_settings = []
            if keep_diagnostics:
                tuned_settings = [_encode_setting(name, variant.settings[name]) for name in spec.parameter_grid]
            for index, result in enumerate(variant_results):
                variant_results[index] = result._replace(
                    parameters=result.parameters | tuned_values, tuned_settings=tuned_settings
                )
            results.update(zip(variant.requested_selections, variant_results, strict=True))
    except KernelError as error:
        if allow_degenerate and isinstance(error, UntunableSplitError):
            return [SplitResult(degeneracy_reason=f"{UNTUNABLE_NOTE_PREFIX}{error}")] * len(spec.selections)
        if allow_degenerate and isinstance(error, DegenerateKernelError):
            return [SplitResult(degeneracy_reason=str(error))] * len(spec.selections)
        raise KernelError(f"methods.{spec.name}: {error}") from None
    return [results[selection] for selection in spec.selections]


def restore_tuned_specs(spec: MethodSpec, results: Sequence[SplitResult]) -> list[MethodSpec]:
    """Return what `tune_parameters` chose for `spec`, from `results` that were evaluated with `keep_diagnostics`."""
    selections_by_settings = defaultdict(list)
    for selection, result in zip(spec.selections, results, strict=True):
        setting_items = tuple(
            (name, AutoMultiple(number) if is_auto else number) for name, number, is_auto in result.tuned_settings
        )
        selections_by_settings[setting_items].append(selection)
    return [
        apply_tuned_settings(spec, dict(setting_items), selections)
        for setting_items, selections in selections_by_settings.items()
    ]


def _encode_setting(name: str, setting: Setting) -> tuple[str, float, bool]:
    """Return an item of `SplitResult.tuned_settings`."""
    if isinstance(setting, AutoMultiple):
        return name, float(setting.factor), True
    return name, float(setting), False


def _evaluate_tuned_method(
    spec: MethodSpec,
    cache: PairwiseCache,
    split: Split,
    scorer: Scorer,
    stage_timer: StageTimer,
    keep_diagnostics: bool,
) -> list[SplitResult]:
    """Fit and score a `spec` with nothing left to tune, and add the model's properties to its results."""
    model = scorer.fit_model(spec, cache, split, stage_timer)
    if spec.is_external_estimator:  # Its fit has no stages, and must not count as classification.
        stage_timer("decomposition")
    if scorer.uses_decision_policy and not model.classifier.has_scores:
        result = SplitResult(degeneracy_reason=f"open-set rates require scores, but {NO_SCORES}", has_scores=False)
        return [result] * len(spec.selections)
    # The column `components` holds the number of retained components, and not a plug-in's parameter of that name.
    operator_values = {name: value for name, value in spec.recorded_operator_parameters.items() if name != "components"}
    values = model.kernel.get_recorded_parameters(spec) | operator_values
    parameters = {get_recorded_column(spec, name): value for name, value in values.items()}
    results = [
        result._replace(
            parameters=parameters | result.parameters,
            variance_shares=model.kernel.variance_shares.tolist(),
            has_scores=model.classifier.has_scores,
            has_learned_weights=model.kernel.has_learned_weights,
            has_discriminants=model.classifier.has_discriminants,
            tied_parameters=spec.tied_parameters,
        )
        for result in scorer.score_model(model, spec, cache, split)
    ]
    stage_timer("classification")
    if keep_diagnostics:
        spectrum = model.classifier.spectrum
        variance_ratios = spectrum.eigenvalues[:MAX_SAVED_EIGENVALUES] / spectrum.total_variance
        results[-1] = results[-1]._replace(spectrum=variance_ratios.tolist())
    return results
