"""Fitting one method on every image, cross-validating it, and calibrating its decision thresholds."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from kpca_face.config import Config, load_config
from kpca_face.config.method_specs import build_method_spec
from kpca_face.datasets.face_set import FaceSet
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.kernel_fitting import FittedKernel
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import REGISTRY
from kpca_face.errors import KernelError, UserError, format_suggestion
from kpca_face.experiment.evaluation import evaluate_method
from kpca_face.experiment.fit_notices import format_initial_weights_notice, format_tied_parameter_notice
from kpca_face.experiment.memory import plan_memory
from kpca_face.experiment.tuning import tune_parameters
from kpca_face.protocols.calibration import Calibration, validate_false_accept_rate
from kpca_face.protocols.closed_set import ClosedSetScorer
from kpca_face.protocols.decision import CosinePolicy, list_policy_features, select_policy
from kpca_face.protocols.split import Split
from kpca_face.recognition.descriptors import (
    add_descriptors,
    can_compute_descriptors,
    remove_descriptors,
)
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.gallery_building import (
    build_gallery,
    build_landmark_gallery,
    select_enrollable_faces,
    uses_landmarks,
)
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.recognition.shortlist import (
    MAX_EXACT_IMAGE_COUNT,
    DeferredClassifier,
    ShortlistRecognizer,
    supports_shortlist,
)
from kpca_face.recognition.shortlist_training import estimate_accuracy, has_kernel_sample, select_kernel_sample
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.utils.progress import print_notice

SINGLE_PERSON_CLASSIFIER = REGISTRY["classifier"]["ridge"]  # That of `CosinePolicy.build_single_person_model`.
TRAINING_TASK_COUNT = 2  # The final fit with its calibration, and the cross-validation.


class _CalibratedModel(NamedTuple):
    """A fitted model with its decision thresholds, learned weights, notices and any cross-validated accuracy."""

    model: Model
    calibration: Calibration
    weights: Mapping[str, float]
    notices: Sequence[str] = ()
    accuracy: float | None = None


def choose_method(config: Config, name: str | None) -> str:
    """Return the name of the method to train: `name`, or the only method of `config` if `name` is None.

    Raises
    ------
    UserError
        If `config` sweeps anything but the training size, or `name` does not identify one of its methods.
    """
    if any(axis != "train" for axis in config.sweep or ()):  # A model has no split, so training sizes do not apply.
        raise UserError("train fits one model, so its config cannot hold a sweep. Remove the sweep key.")
    if name is None and len(config.methods) > 1:
        raise UserError(f"the config has several methods. Choose one with --method: {', '.join(config.methods)}.")
    if name is not None and name not in config.methods:
        raise UserError(f"--method: the config has no method '{name}'. {format_suggestion(name, config.methods)}")
    return name or next(iter(config.methods))


def train_recognizer(
    config: Config, method: str, faces: FaceSet, false_accept: float | None, jobs: int | None
) -> Recognizer:
    """Return the method `method` of `config`, fitted on every enrollable image of `faces`.

    Parameters
    ----------
    false_accept
        The model's default false-accept rate, or None for that of its decision policy.
    jobs
        The maximum number of cores to use, or None for all.

    Raises
    ------
    UserError
        If the method cannot be fitted on `faces`, or would not fit in memory.
    """
    spec = build_training_spec(config, method)
    threads = ThreadWorkers(jobs)
    faces.require_inputs(spec)
    _reject_precomputed_features(spec, config)
    faces = select_enrollable_faces(faces)
    policy = select_policy(spec.features)
    if policy.min_people > 1:
        faces.require_two_classes()
    if false_accept is None:
        false_accept = policy.default_false_accept
    false_accept = validate_false_accept_rate(false_accept)

    if not _uses_shortlist(spec, faces.preprocessor, len(faces)):
        # The plan is discarded: it is made here to raise any memory error before the features are extracted.
        split = Split(faces.labels, faces.first_duplicate_indices, np.arange(len(faces)))
        plan_memory(
            [spec],
            [split],
            2 * len(faces),
            faces.inputs,
            threads.core_count,
            supports_landmarks=policy.supports_landmarks,
        )

    gallery = build_gallery(faces, spec, threads)
    recognizer = fit_recognizer(gallery, config, method, faces.preprocessor, false_accept, threads)
    if uses_landmarks(faces, spec):
        return replace(recognizer, gallery=build_landmark_gallery(recognizer, faces, spec, threads))
    return recognizer


def build_training_spec(config: Config, method: str) -> MethodSpec:
    """Return the specification of `method`, with only the highest variance threshold of `config`."""
    spec = build_method_spec(config, method)
    if spec.landmarks and not select_policy(spec.features).supports_landmarks:
        raise UserError(
            f"methods.{method}: a model with sface needs the embedding of every photo to reject unknown people. "
            "Remove landmarks."
        )
    return replace(spec, selections=spec.selections[-1:])


def prepare_descriptors(
    galleries: Sequence[Gallery], spec: MethodSpec, preprocessor: Preprocessor, threads: ThreadWorkers
) -> Sequence[Gallery]:
    """Return `galleries` with the descriptors of `spec` added or removed, as one model of all of them requires.

    A model with a shortlist stores none, unless it began in a format without their input images.
    """
    if not supports_shortlist(spec, preprocessor):
        return galleries
    image_count = sum(len(gallery.paths) for gallery in galleries)
    has_inputs = all(can_compute_descriptors(gallery, spec.features) for gallery in galleries)
    if has_inputs and _uses_shortlist(spec, preprocessor, image_count):
        return [remove_descriptors(gallery, spec.features) for gallery in galleries]
    mapper = threads.make_progress_mapper("Computing descriptors")
    return [add_descriptors(gallery, spec.features, preprocessor.view_shapes, mapper) for gallery in galleries]


def fit_recognizer(
    gallery: Gallery,
    config: Config,
    method: str,
    preprocessor: Preprocessor,
    false_accept: float,
    threads: ThreadWorkers,
    previous: Recognizer | None = None,
) -> Recognizer:
    """Return the method `method` of `config`, tuned, fitted, calibrated and cross-validated on `gallery`.

    A notice is printed for weights that could not be learned, and for each parameter whose tuning was tied.
    `previous` is the same method on an earlier gallery. It can save work, and never changes the result.

    Raises
    ------
    UserError
        If an image has two labels, or the method cannot be fitted.
    """
    if not preprocessor.is_vectors:
        gallery.require_consistent_labels()
    spec = build_training_spec(config, method)
    [gallery] = prepare_descriptors([gallery], spec, preprocessor, threads)
    people = list(dict.fromkeys(gallery.person_names))
    try:
        if len(people) == 1:
            fitted = _build_single_person_model(spec, gallery)
        elif _uses_shortlist(spec, preprocessor, len(gallery.paths)):
            fitted = _fit_deferred_model(spec, gallery, preprocessor, threads, previous)
        else:
            features = spec.features + list_policy_features(spec.features)
            store = gallery.to_feature_store(features, preprocessor.view_shapes["pixels"])
            fitted = _fit_and_cross_validate(spec, store, gallery.to_training_split(), threads)
    except KernelError as error:
        raise UserError(f"methods.{spec.name}: {error}") from None
    for notice in fitted.notices:
        print_notice(f"{spec.name}: {notice}.")
    recognizer = Recognizer(
        model=fitted.model,
        gallery=gallery,
        people=people,
        preprocessor=preprocessor,
        calibration=fitted.calibration,
        false_accept=false_accept,
        cross_validated_accuracy=fitted.accuracy,
        classifier=spec.classifier if len(people) > 1 else SINGLE_PERSON_CLASSIFIER,
        weights=fitted.weights,
        config=_dump_method_config(config, method),
    )
    if not isinstance(fitted.model.classifier, DeferredClassifier):
        return recognizer
    shortlist_recognizer = ShortlistRecognizer.from_recognizer(recognizer, spec.center)
    accuracy = estimate_accuracy(shortlist_recognizer, spec.seed, threads)
    return replace(shortlist_recognizer, cross_validated_accuracy=accuracy)


def recalibrate_recognizer(recognizer: Recognizer) -> Recognizer:
    """Return `recognizer` with its decision thresholds calibrated again on its gallery."""
    config = load_config(recognizer.config)
    [method] = config.methods
    spec = build_training_spec(config, method).copy_with_settings(recognizer.model.classifier_parameters)
    image_shape = recognizer.preprocessor.view_shapes["pixels"]
    store = recognizer.gallery.to_feature_store(spec.features + recognizer.policy.features, image_shape)
    split = recognizer.gallery.to_training_split()
    [calibration] = recognizer.policy.calibrate_thresholds(recognizer.model, spec, PairwiseCache(store), split)
    return replace(recognizer, calibration=calibration)


def _reject_precomputed_features(spec: MethodSpec, config: Config) -> None:
    """Raise `UserError` if `spec` uses a name in `dataset.features`, which cannot be computed for a new photo."""
    precomputed_names = config.dataset.features or ()
    for call in spec.expression.calls:
        if call.operator.name in precomputed_names:
            raise UserError(
                f"train cannot use {call.operator.name}, which predict could not compute. Make it a plug-in feature."
            )


def _uses_shortlist(spec: MethodSpec, preprocessor: Preprocessor, image_count: int) -> bool:
    """Return whether a model of `spec` on `image_count` images fits its classifier to a shortlist for each probe."""
    return image_count > MAX_EXACT_IMAGE_COUNT and supports_shortlist(spec, preprocessor)


def _build_single_person_model(spec: MethodSpec, gallery: Gallery) -> _CalibratedModel:
    """Return the model of a gallery with one person, which only a `CosinePolicy` allows."""
    policy = cast(CosinePolicy, select_policy(spec.features))
    store = gallery.to_feature_store(policy.features)
    model = policy.build_single_person_model(len(store.vectors[policy.embedding]))
    [calibration] = policy.calibrate_thresholds(model, spec, PairwiseCache(store), gallery.to_training_split())
    return _CalibratedModel(model, calibration, weights={})


def _fit_deferred_model(
    spec: MethodSpec, gallery: Gallery, preprocessor: Preprocessor, threads: ThreadWorkers, previous: Recognizer | None
) -> _CalibratedModel:
    """Return a model whose kernel is fitted to a sample of `gallery`, unless `previous` had the same sample."""
    sample = gallery.select_samples(select_kernel_sample(gallery, spec.seed))
    if isinstance(previous, ShortlistRecognizer) and has_kernel_sample(previous.gallery, sample, spec.seed):
        sample_model = previous.model
        weights = previous.weights
        notices = []
    else:
        sample = add_descriptors(sample, spec.features, preprocessor.view_shapes, threads.map_items)
        sample_split = sample.to_training_split()
        cache, _ = _build_pairwise_cache(
            spec, sample.to_feature_store(spec.features + list_policy_features(spec.features)), sample_split, threads
        )
        [tuned_spec] = tune_parameters(spec, cache, sample_split)
        sample_model = ClosedSetScorer().fit_model(tuned_spec, cache, sample_split)
        weights = sample_model.kernel.weights_by_term
        notices = _list_fit_notices(tuned_spec, sample_model)

    split = gallery.to_training_split()
    labels = np.tile(split.labels, 2) if spec.mirror else split.labels
    kernel = FittedKernel.from_literal_expression(sample_model.kernel.to_literal_expression())  # As it is loaded.
    model = Model(kernel, DeferredClassifier(labels), np.arange(len(labels)), sample_model.classifier_parameters)
    policy = select_policy([*model.kernel.features, *list_policy_features(spec.features)])
    policy_cache = PairwiseCache(gallery.to_feature_store(policy.features))
    [calibration] = policy.calibrate_thresholds(model, spec, policy_cache, split)
    return _CalibratedModel(model, calibration, weights, notices)


def _build_pairwise_cache(
    spec: MethodSpec, store: FeatureStore, split: Split, threads: ThreadWorkers
) -> tuple[PairwiseCache, int]:
    """Return a cache for fitting `spec`, which consumes `store`, and the number of fits that may run concurrently."""
    memory_plan = plan_memory(
        [spec], [split], 2 * len(split.labels), store, threads.core_count, supports_landmarks=False, uses_policy=True
    )
    cache = memory_plan.compute_pairwise_matrices(store, threads.make_progress_mapper("Comparing faces"))
    return cache, memory_plan.max_concurrent_fits


def _fit_and_cross_validate(
    spec: MethodSpec, store: FeatureStore, split: Split, threads: ThreadWorkers
) -> _CalibratedModel:
    """Return the calibrated model of all images in `split`, with its cross-validated accuracy."""
    stored_features = list(store.vectors)
    cache, max_fits = _build_pairwise_cache(spec, store, split, threads)

    # The two tasks run concurrently and share the cores, so that none is idle during the last fold of either.
    task_threads = ThreadWorkers(threads.core_count, min(max_fits, TRAINING_TASK_COUNT))
    fold_threads = ThreadWorkers(threads.core_count // task_threads.max_workers, max_fits // task_threads.max_workers)
    tasks: list[Any] = [
        partial(_fit_and_calibrate, spec, cache, split, stored_features, fold_threads),
        partial(_cross_validate, spec, cache, split.make_folds(spec.seed), fold_threads),
    ]
    fitted, accuracy = task_threads.map_items(operator.call, tasks)
    return cast(_CalibratedModel, fitted)._replace(accuracy=accuracy)


def _fit_and_calibrate(
    spec: MethodSpec, cache: PairwiseCache, split: Split, stored_features: list[Feature], threads: ThreadWorkers
) -> _CalibratedModel:
    """Tune and fit `spec` on `split`, and calibrate it under the policy that the saved model will have."""
    [tuned_spec] = tune_parameters(spec, cache, split)
    model = ClosedSetScorer().fit_model(tuned_spec, cache, split)
    policy = select_policy([*model.kernel.features, *stored_features])
    mapper = threads.make_progress_mapper("Calibrating")
    [calibration] = policy.calibrate_thresholds(model, tuned_spec, cache, split, mapper)
    return _CalibratedModel(model, calibration, model.kernel.weights_by_term, _list_fit_notices(tuned_spec, model))


def _cross_validate(spec: MethodSpec, cache: PairwiseCache, folds: list[Split], threads: ThreadWorkers) -> float | None:
    """Return the accuracy over `folds`, or None without any. Each fold is tuned separately, to avoid leakage."""
    if not folds:
        return None
    if not all(fold.make_folds(spec.seed) for fold in folds):
        spec = replace(spec, parameter_grid={})  # A fold has one training image per person, too few for tuning.

    def count_errors(fold: Split) -> int:
        [result] = evaluate_method(spec, cache, fold, ClosedSetScorer())
        return len(result.error_indices)

    error_count = sum(threads.map_items(count_errors, folds))
    test_count = sum(len(fold.test) for fold in folds)
    return 1 - error_count / test_count


def _list_fit_notices(tuned_spec: MethodSpec, model: Model) -> list[str]:
    """Return the notices of `run` for weights and tuned parameters that kept their initial values."""
    notices = []
    if tuned_spec.learns_weights and not model.kernel.has_learned_weights:
        notices.append(format_initial_weights_notice())
    notices.extend(map(format_tied_parameter_notice, tuned_spec.tied_parameters))
    return notices


def _dump_method_config(config: Config, method: str) -> dict[str, Any]:
    """Return the config keys that define `method`. The dataset is excluded, because its path may be private."""
    excluded_keys = {"name", "dataset", "timing", "groups", "degrade", "reference", "sweep"}
    document = config.model_dump(mode="json", exclude_none=True, exclude=excluded_keys)
    document["methods"] = {method: document["methods"][method]}
    document["split"] = {"seed": config.split.seed}
    return document
