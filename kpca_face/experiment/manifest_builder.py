"""Describing a planned experiment in a manifest: its data, splits, methods and software versions."""

import platform
import sys
from dataclasses import replace

import numpy as np

from kpca_face.datasets.face_set import FaceSet
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.registry import AutoMultiple
from kpca_face.experiment.parameter_columns import get_axis_column, get_recorded_column, list_saved_thresholds
from kpca_face.experiment.plan import ExperimentPlan
from kpca_face.experiment.sweep import to_axis_cell
from kpca_face.protocols.open_set import OpenSetScorer
from kpca_face.result_store.columns import DECISION_THRESHOLD_COLUMN
from kpca_face.result_store.manifest import DataRecord, Manifest, MethodRecord, SplitRecord, get_training_size_key
from kpca_face.utils.arrays import Indices
from kpca_face.utils.resources import count_usable_cores
from kpca_face.utils.text import format_count
from kpca_face.version import __version__

MODULES_BY_LIBRARY = {"numpy": "numpy", "pillow": "PIL", "scipy": "scipy", "scikit-image": "skimage"}


def build_manifest(plan: ExperimentPlan) -> Manifest:
    """Return the manifest of `plan` before any fit. `complete_method_records` adds what the fits show."""
    config = plan.config
    methods = {}
    plugin_names: list[str] = []
    for spec in plan.method_specs:
        methods[spec.name] = _build_method_record(plan, spec)
        plugin_names.extend(plugin.name for plugin in spec.plugins)
    return Manifest(
        name=config.name,
        fingerprint=plan.fingerprint,
        data=_build_data_record(plan.faces),
        split=_build_split_record(plan),
        methods=methods,
        axes=plan.axes,
        choices_by_axis=_collect_axis_choices(plan),
        versions=_get_software_versions(),
        machine={"system": platform.system(), "processor": platform.machine(), "cores": str(count_usable_cores())},
        people=plan.faces.people,
        plugins=list(dict.fromkeys(plugin_names)),
        groups=list(plan.scorer.get_group_masks(plan.all_splits[0]) | plan.groups),
        has_curves=config.has_curves,
        has_saved_scores=config.scores or config.split.is_verification,
        reference=config.reference,
        condition_axes=[axis for axis in plan.axes if axis in ("train", *plan.degradation_axes)],
    )


def _collect_axis_choices(plan: ExperimentPlan) -> dict[str, list[str]]:
    """Return the values of each axis that holds names or booleans, by column."""
    choices_by_axis = {}
    for axis, values in (plan.config.sweep or {}).items():
        if values and isinstance(values[0], str | bool):
            choices_by_axis[get_axis_column(axis)] = list(map(to_axis_cell, values))
    return choices_by_axis


def _get_software_versions() -> dict[str, str]:
    """Return the versions of kpca-face, Python, and the numerical libraries that have been imported."""
    versions = {"kpca-face": __version__, "python": platform.python_version()}
    for library, module_name in MODULES_BY_LIBRARY.items():
        if module_name in sys.modules:
            versions[library] = sys.modules[module_name].__version__
    return versions


def _build_data_record(faces: FaceSet) -> DataRecord:
    """Return the manifest's record of the face set."""
    width, height = faces.size
    return DataRecord(
        name=faces.name,
        digest=faces.digest,
        image_count=len(faces),
        person_count=len(faces.people),
        image_size=f"{width}x{height}",
        credit=faces.attribution,
        no_face_count=len(faces.no_face_indices),
        pixel_digest=replace(faces, extra_inputs={}).digest if faces.extra_inputs else faces.digest,
    )


def _build_method_record(plan: ExperimentPlan, spec: MethodSpec) -> MethodRecord:
    """Return the manifest's record of one method, without the facts that are known only after fitting."""
    sweep_point = plan.expand_selections(spec)[0].sweep_point
    thresholds = list_saved_thresholds(spec)
    selected_thresholds = {selection.variance_threshold for selection in spec.selections}
    has_shared_thresholds = selected_thresholds == set(plan.config.thresholds) and not spec.tunes_threshold
    return MethodRecord(
        kernel=plan.config.methods[spec.name].kernel or "",
        axes=[axis for axis in plan.axes if axis in sweep_point],
        classifier=plan.scorer.adapt_method(spec).classifier.name,
        landmarks=spec.landmarks,
        source_by_parameter=get_parameter_sources(spec),
        mirror=spec.mirror,
        weight_learner=spec.weight_learner.name if spec.weight_learner else "",
        fusion_rule=spec.fusion_rule.name if spec.fusion_rule else "",
        own_thresholds=[] if has_shared_thresholds else thresholds,
        range_parameters=[name for name in spec.parameter_grid if name in spec.parameter_ranges],
    )


def get_parameter_sources(spec: MethodSpec) -> dict[str, str]:
    """Return "auto", "tuned", "calibrated" or "learned" for each parameter of `spec` that is not fixed, by column."""
    sources = {}
    for name, parameters in spec.parameters.items():
        if isinstance(parameters[0].resolve_setting(spec.settings), AutoMultiple):
            sources[get_recorded_column(spec, name)] = "auto"
    for name in spec.parameter_grid:
        sources[get_recorded_column(spec, name)] = "tuned"
    sources[DECISION_THRESHOLD_COLUMN] = "calibrated"
    if spec.learns_weights:
        weight_names = ["weight", *filter(spec.expression.is_weight, spec.parameters)]
        sources.update(dict.fromkeys(weight_names, "learned"))
    return sources


def _build_split_record(plan: ExperimentPlan) -> SplitRecord:
    """Return the manifest's record of the splits."""
    mean_train_counts = {}
    test_class_counts = set()
    for size, splits in plan.splits.items():
        train_counts = [len(split.train) for split in splits]
        mean_train_counts[get_training_size_key(size)] = float(np.mean(train_counts))
        test_indices = np.concatenate([split.test for split in splits])
        test_class_counts.add(_count_classes(plan.faces, test_indices))
    return SplitRecord(
        description=_describe_protocol(plan),
        mean_training_counts=mean_train_counts,
        duplicate_count=sum(len(split.duplicates) for split in plan.all_splits),
        tested_person_counts=sorted(test_class_counts),
        enrolled_person_count=max(_count_classes(plan.faces, split.train) for split in plan.all_splits),
        impostor_count=plan.config.split.strangers or 0,
        pair_count=len(plan.all_splits[0].pairs),
        fold_sizes=_list_unequal_fold_sizes(plan),
        pairs_digest=plan.pairs_digest,
        false_accept_rate=plan.scorer.false_accept_rate if isinstance(plan.scorer, OpenSetScorer) else None,
    )


def _list_unequal_fold_sizes(plan: ExperimentPlan) -> list[int]:
    """Return the number of test pairs of each fold, or an empty list if all are equal."""
    fold_sizes = [len(split.pairs) for split in plan.all_splits]
    return fold_sizes if len(set(fold_sizes)) > 1 else []


def _count_classes(faces: FaceSet, indices: Indices) -> int:
    """Return the number of distinct people in the images `indices`."""
    labels = faces.labels[indices]
    return len(set(labels.tolist()))


def _describe_protocol(plan: ExperimentPlan) -> str:
    """Return a phrase that describes the splits, any impostors, and any degradation that is not swept."""
    config = plan.config
    description = _describe_splits(plan)
    if config.split.strangers:
        description += f", with {format_count(config.split.strangers, 'stranger')} in each"
    levels = config.degrade.model_dump(exclude_defaults=True) if config.degrade else {}
    fixed_levels = [f"{name} {value:g}" for name, value in levels.items() if name not in plan.degradation_axes]
    if fixed_levels:
        description += f", test images degraded by {', '.join(fixed_levels)}"
    return description


def _describe_splits(plan: ExperimentPlan) -> str:
    """Return a phrase for the kind, number and size of the splits."""
    options = plan.config.split
    split_count = max(map(len, plan.splits.values()))
    first_split = plan.all_splits[0]
    if options.kind == "pairs":
        if fold_sizes := _list_unequal_fold_sizes(plan):
            return f"{split_count} folds of up to {max(fold_sizes):,} pairs"
        return f"{split_count} folds of {first_split.test_case_count:,} pairs"
    if options.file or (options.kind == "stored" and split_count > 1):
        return f"{format_count(split_count, 'split')} from a file"
    match options.kind:
        case "fixed":
            return f"a fixed split with {len(first_split.train):,} training images"
        case "stored":
            return f"its own split with {len(first_split.train):,} training images"
        case "k-fold":
            return f"{split_count} stratified folds (seed {options.seed})"
        case "first":
            return f"each person's first {_describe_partition_sizes(plan)}"
        case "random":
            sizes = "" if "train" in plan.axes else f" with {_describe_partition_sizes(plan)} per person"
            return f"{format_count(split_count, 'random split')}{sizes} (seed {options.seed})"
        case _:
            return options.kind


def _describe_partition_sizes(plan: ExperimentPlan) -> str:
    """Return a phrase for `split.train` and `split.test`, such as "5 training images and 2 test images"."""
    options = plan.config.split
    if "train" in plan.axes:
        description = "training images"
    elif options.train >= 1:
        description = format_count(options.train, "training image")
    else:
        description = f"{100 * options.train:g}% of images training"
    if options.test:
        description += f" and {format_count(options.test, 'test image')}"
    return description
