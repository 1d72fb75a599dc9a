"""Completing the manifest after the fits: whether each method has scores, what it learned, and scale warnings."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain

from kpca_face.engine.classifier_base import NO_SCORES
from kpca_face.engine.kernel_fitting import iter_scale_warnings
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import AUTO, AutoMultiple
from kpca_face.errors import DegenerateKernelError, KernelError
from kpca_face.experiment.fit_notices import format_initial_weights_notice, format_tied_parameter_notice
from kpca_face.experiment.manifest_builder import get_parameter_sources
from kpca_face.experiment.parameter_columns import get_recorded_column, is_swept_parameter
from kpca_face.experiment.plan import ExperimentPlan, TaskKey
from kpca_face.protocols.scorer import SplitResult
from kpca_face.result_store.manifest import DISCRIMINANT_CLASSIFIERS, Manifest, MethodRecord, get_training_size_key
from kpca_face.utils.arrays import Indices
from kpca_face.utils.progress import print_notice

type ResultsBySize = Mapping[str, list[SplitResult]]  # by the key of each training size
type VariantKey = tuple[str, str, str]  # the names of a method, its classifier and its weight learner

# If a method's variants give a parameter different sources, the manifest records the last of these.
SOURCE_PRECEDENCE = ("auto", "calibrated", "tied", "tuned", "learned")


def complete_method_records(
    manifest: Manifest,
    plan: ExperimentPlan,
    results: Mapping[TaskKey, list[SplitResult]],
    scale_warnings: Mapping[int, list[str]],
) -> Manifest:
    """Return `manifest` with the facts that are known only after fitting, and print each method's notices.

    `scale_warnings` has the result of `list_scale_warnings` for each of `plan.last_spec_indices`.
    """
    results_by_variant: dict[VariantKey, dict[str, list[SplitResult]]] = {}
    for (spec_index, _), task_results in sorted(results.items()):
        spec = plan.method_specs[spec_index]
        size_key = get_training_size_key(spec.sweep_point.get("train"))
        results_by_variant.setdefault(_get_variant_key(spec), {}).setdefault(size_key, []).extend(task_results)
    all_results = chain.from_iterable(results.values())
    if manifest.split.impostor_count and not any(result.has_scores for result in all_results):
        raise KernelError(
            f"methods.{plan.method_specs[0].name}: split.strangers requires scores, but {NO_SCORES}. "
            "Add one of them, or remove split.strangers."
        )
    spec_by_variant = {_get_variant_key(spec): spec for spec in plan.method_specs}
    records = {}
    for spec_index in plan.last_spec_indices:
        name = plan.method_specs[spec_index].name
        variant_records = [
            _add_fit_results(manifest.methods[name], plan.scorer.adapt_method(variant), results_by_variant[key])
            for key, variant in spec_by_variant.items()
            if variant.name == name
        ]
        record = _merge_variant_records(variant_records)
        for message in record.notices:
            print_notice(f"{name}: {message}.")
        records[name] = replace(record, scale_warnings=scale_warnings[spec_index])
    has_saved_weights = any(record.sizes_with_learned_weights for record in records.values())
    return replace(manifest, methods=records, has_saved_weights=has_saved_weights)


def _get_variant_key(spec: MethodSpec) -> VariantKey:
    """Return the key that `spec` shares with the specs that differ from it only in numeric axes."""
    return spec.name, spec.classifier.name, spec.weight_learner.name if spec.weight_learner else ""


def _merge_variant_records(records: list[MethodRecord]) -> MethodRecord:
    """Return one record for a method, from the `records` of its swept classifiers and weight learners."""
    source_by_parameter: dict[str, str] = {}
    for record in records:
        for name, source in record.source_by_parameter.items():
            previous_source = source_by_parameter.get(name, source)
            source_by_parameter[name] = max(previous_source, source, key=SOURCE_PRECEDENCE.index)
    return replace(
        records[-1],
        source_by_parameter=source_by_parameter,
        has_scores=all(record.has_scores for record in records),
        sizes_with_learned_weights=_join_distinct(record.sizes_with_learned_weights for record in records),
        sizes_with_discriminants=_join_distinct(record.sizes_with_discriminants for record in records),
        notices=_join_distinct(record.notices for record in records),
    )


def _join_distinct(lists: Iterable[list[str]]) -> list[str]:
    """Return the distinct items of `lists`, in order of first occurrence."""
    return list(dict.fromkeys(chain.from_iterable(lists)))


def _add_fit_results(record: MethodRecord, spec: MethodSpec, results_by_size: ResultsBySize) -> MethodRecord:
    """Return `record` with what the method learned or tuned, and notices about requested steps that had no effect."""
    all_results = list(chain.from_iterable(results_by_size.values()))
    fitted_results = [result for result in all_results if not result.degeneracy_reason]
    has_scores = all(result.has_scores for result in all_results)
    fitted_sizes = _find_sizes(results_by_size, lambda result: not result.degeneracy_reason)
    weight_sizes = _find_sizes(results_by_size, lambda result: result.has_learned_weights)
    discriminant_sizes = _find_sizes(results_by_size, lambda result: result.has_discriminants)

    notices = []
    if not has_scores:
        notices.append(f"ranks, curves and open-set rates are omitted, because {NO_SCORES}")
    if spec.learns_weights and weight_sizes != fitted_sizes:
        notices.append(format_initial_weights_notice(_format_missing_sizes(fitted_sizes, weight_sizes)))
    if spec.classifier.name in DISCRIMINANT_CLASSIFIERS and discriminant_sizes != fitted_sizes:
        notices.append(
            f"{spec.classifier.name} is the nearest neighbor classifier"
            f"{_format_missing_sizes(fitted_sizes, discriminant_sizes)}, because "
            "one training image per person gives no within-class scatter"
        )
    source_by_parameter = get_parameter_sources(spec)
    for name in spec.parameter_grid:
        if fitted_results and all(name in result.tied_parameters for result in fitted_results):
            source_by_parameter[get_recorded_column(spec, name)] = "tied"
            notices.append(format_tied_parameter_notice(name))
    return replace(
        record,
        source_by_parameter=source_by_parameter,
        has_scores=has_scores,
        sizes_with_learned_weights=weight_sizes,
        sizes_with_discriminants=discriminant_sizes,
        notices=notices,
    )


def _find_sizes(results_by_size: ResultsBySize, predicate: Callable[[SplitResult], bool]) -> list[str]:
    """Return the training sizes at which any result satisfies `predicate`."""
    return [size for size, results in results_by_size.items() if any(map(predicate, results))]


def _format_missing_sizes(all_sizes: list[str], present_sizes: list[str]) -> str:
    """Return a phrase for the swept training sizes that are not in `present_sizes`, or "" without such a sweep."""
    missing_sizes = ", ".join(size for size in all_sizes if size not in present_sizes)
    return f" at train {missing_sizes}" if missing_sizes else ""


def list_scale_warnings(spec: MethodSpec, cache: PairwiseCache, train: Indices) -> list[str]:
    """Return a warning for each fixed value that is far from the data's scale.

    A sweep includes such values on purpose, so its axes are set to auto where possible. For a `tune` list, the
    candidate with the fewest warnings is used.
    """
    axis_descriptions = []
    for name, parameters in spec.expression.parameters.items():
        if not is_swept_parameter(spec, name):
            continue
        if any(parameter.is_data_dependent for parameter in parameters):
            spec = spec.copy_with_settings({name: AUTO})
            axis_descriptions.append(f"{name} auto")
        elif isinstance(spec.settings.get(name), float):  # A weight has no setting in a variant that learns it.
            axis_descriptions.append(f"{name} {spec.settings[name]:g}")

    warnings = _check_scale(spec, cache, train)
    for name, candidates in spec.parameter_grid.items():
        if name not in spec.expression.parameters or isinstance(spec.settings[name], AutoMultiple):
            continue
        for candidate in candidates:
            if warnings == []:
                return []
            variant = spec.copy_with_settings({name: candidate})
            variant_warnings = _check_scale(variant, cache, train)
            if variant_warnings is not None and (warnings is None or len(variant_warnings) < len(warnings)):
                spec = variant
                warnings = variant_warnings
    suffix = f" (at {', '.join(axis_descriptions)})" if axis_descriptions else ""
    return [warning + suffix for warning in warnings or ()]


def _check_scale(spec: MethodSpec, cache: PairwiseCache, train: Indices) -> list[str] | None:
    """Return the distinct scale warnings, or None if the kernel is degenerate before any is found."""
    warnings = []
    try:
        for warning in iter_scale_warnings(spec, cache, train):
            if warning not in warnings:
                warnings.append(warning)
    except DegenerateKernelError:
        return warnings or None
    return warnings
