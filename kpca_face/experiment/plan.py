"""A config and a face set, expanded into every method spec and split that the experiment needs."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from typing import Any

import numpy as np

from kpca_face.config import Config, Degrade
from kpca_face.config.method_specs import MAX_COMPONENTS_COLUMN
from kpca_face.config.sweep_variants import build_all_sweep_variants
from kpca_face.config.swept_parameters import get_axes_by_key, list_degradation_axes
from kpca_face.config.values import parse_count_or_fraction
from kpca_face.datasets.face_set import FaceSet
from kpca_face.engine.features.base import FeatureInputs
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.errors import UserError
from kpca_face.experiment.degradation import append_degraded_images
from kpca_face.experiment.parameter_columns import get_axis_column, list_saved_thresholds
from kpca_face.experiment.sweep import iter_grid_specs, list_training_sizes, resolve_sweep
from kpca_face.protocols.scorer import Scorer
from kpca_face.protocols.selection import create_scorer
from kpca_face.protocols.split import Split
from kpca_face.protocols.splitters import build_splits, match_image_paths
from kpca_face.result_store.columns import REJECTION_LABELS
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array, Indices
from kpca_face.utils.code_digest import compute_code_digest
from kpca_face.vision.digest import list_network_files

type Condition = tuple[float | None, Degrade | None]  # a swept training size and a degradation level
type TaskKey = tuple[int, int]  # the index of a method spec, and the index of one of its splits

USER_GROUP_SUFFIX = " (user-defined)"


@dataclass(frozen=True)
class ExperimentPlan:
    """Everything that determines the results of an experiment.

    Attributes
    ----------
    config
        The config, with explicit values on every sweep axis.
    faces
        The face set.
    method_specs
        One spec for each method at each grid point.
    splits
        The splits for each swept value of `train`, or under the key None if `train` is not swept.
    scorer
        The evaluation protocol.
    degradation_axes
        The sweep axes that degrade the test images.
    """

    config: Config
    faces: FaceSet
    method_specs: list[MethodSpec]
    splits: Mapping[float | None, list[Split]]
    scorer: Scorer
    degradation_axes: list[str]

    @property
    def axes(self) -> list[str]:
        """The columns of the sweep's axes, except `threshold`, which every experiment may vary."""
        return [get_axis_column(axis) for axis in self.config.sweep or () if axis != "threshold"]

    @property
    def all_splits(self) -> list[Split]:
        """The splits of all training sizes, without degradation."""
        return list(chain.from_iterable(self.splits.values()))

    @cached_property
    def tasks(self) -> list[TaskKey]:
        """All tasks, ordered by split, so that an unusable method raises its error at the start."""
        split_indices = range(len(self.get_splits(self.method_specs[0])))
        spec_indices = range(len(self.method_specs))
        tasks = [(spec_index, split_index) for split_index, spec_index in product(split_indices, spec_indices)]
        if any(spec.parameter_grid for spec in self.method_specs):
            # Methods share tuning results within a split. Alternating between two splits keeps concurrent threads
            # from waiting for the same search.
            tasks.sort(key=lambda task: (task[1] // 2, task))
        return tasks

    @property
    def last_spec_indices(self) -> list[int]:
        """The index in `method_specs` of each method's last spec, which represents it in the manifest."""
        return list({spec.name: index for index, spec in enumerate(self.method_specs)}.values())

    def get_splits(self, spec: MethodSpec) -> list[Split]:
        """Return the splits for the training size and degradation level at the grid point of `spec`."""
        return self._splits_by_condition[spec.sweep_point.get("train"), self.get_degradation_level(spec)]

    def get_degradation_level(self, spec: MethodSpec) -> Degrade | None:
        """Return the config's `degrade` with the swept values of `spec`, or None if nothing is degraded."""
        if not (self.config.degrade or self.degradation_axes):
            return None
        fixed_values = dict(self.config.degrade or ())
        swept_values = {axis: spec.sweep_point[axis] for axis in self.degradation_axes}
        return Degrade(**(fixed_values | swept_values))

    def expand_selections(self, spec: MethodSpec) -> list[MethodSpec]:
        """Return one copy of `spec` for each of its component selections."""
        has_shared_axis = get_axes_by_key(self.config, spec.name).get("components") == "components"
        is_component_count_swept = has_shared_axis and not spec.is_external_estimator
        specs = []
        for selection in spec.selections:
            sweep_point = spec.sweep_point
            if is_component_count_swept:
                sweep_point = {**sweep_point, MAX_COMPONENTS_COLUMN: selection.max_components or 0}
            specs.append(replace(spec, selections=(selection,), sweep_point=sweep_point))
        return specs

    @cached_property
    def inputs(self) -> FeatureInputs:
        """The inputs of the face set, followed by a copy of its test images at each degradation level."""
        if not self._degradation_levels:
            return self.faces.inputs
        seed = self.config.split.seed
        return append_degraded_images(self.faces.inputs, self.test_indices, self._degradation_levels, seed)

    @property
    def degraded_count(self) -> int:
        """The number of degraded copies in `inputs`."""
        return len(self._degradation_levels) * len(self.test_indices)

    @cached_property
    def test_indices(self) -> Indices:
        """The sorted indices of the images that are in the test set of any split."""
        all_test_indices = np.concatenate([split.test for split in self.all_splits])
        test_counts = np.bincount(all_test_indices)
        return np.flatnonzero(test_counts)

    @cached_property
    def groups(self) -> dict[str, Array]:
        """The membership mask of each of the config's groups. A name that the protocol uses gets a suffix."""
        patterns = self.config.groups or {}
        protocol_groups = self.scorer.get_group_masks(self.all_splits[0])
        masks = {}
        for name, pattern in patterns.items():
            saved_name = name
            while saved_name in protocol_groups or (saved_name != name and saved_name in patterns):
                saved_name += USER_GROUP_SUFFIX
            masks[saved_name] = match_image_paths(self.faces, pattern, f"groups.{name}")
        return masks

    @cached_property
    def pairs_digest(self) -> str:
        """The SHA-256 of the test pairs of all splits, or "" if there are none."""
        pair_bytes = b"".join(split.pairs.astype("<i8").tobytes() for split in self.all_splits)
        return hashlib.sha256(pair_bytes).hexdigest() if pair_bytes else ""

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the settings, images, networks, plug-in code and splits. File locations do not affect it."""
        excluded_keys: Any = {
            "name": True,
            "reference": True,
            "dataset": True,
            "split": {"file"},
            "networks": {"__all__": {"path"}},
        }
        settings = self.config.model_dump_json(exclude=excluded_keys, exclude_none=True)
        digest = hashlib.sha256((settings + self.faces.digest + self.pairs_digest).encode())
        for network in (self.config.networks or {}).values():
            for path in list_network_files(network.path):
                digest.update(path.read_bytes())
        plugins = chain.from_iterable(spec.plugins for spec in self.method_specs)
        for function in dict.fromkeys(plugin.plugin_function for plugin in plugins):
            digest.update(compute_code_digest(function).encode())
        for spec in self.method_specs:
            if spec.plugins and spec.parameter_grid:  # A decorator's `tune` list is not in the config.
                digest.update(repr(sorted(spec.parameter_grid.items())).encode())
        for split in self.all_splits:
            digest.update(f"split {split.number} {len(split.train)}".encode())
            digest.update(split.train.astype("<i8").tobytes() + split.test.astype("<i8").tobytes())
        return digest.hexdigest()

    def validate_settings(self) -> None:
        """Raise `UserError` if the settings do not suit the face set, or exceed a size limit."""
        for name, is_member in zip(self.config.groups or (), self.groups.values(), strict=True):
            if not is_member[self.test_indices].any():
                raise UserError(
                    f"groups.{name} matches only images that are never tested. Change its pattern, or the split."
                )
        reserved_names = set(REJECTION_LABELS).intersection(self.faces.people)
        if self.config.split.strangers and reserved_names:
            raise UserError(
                f"a person is named '{min(reserved_names)}', which split.strangers reserves for rejected images. "
                "Rename that person."
            )
        if self._degradation_levels:
            self._validate_degradation()
        if self.config.has_curves:
            self._enforce_score_limit()

    def _validate_degradation(self) -> None:
        """Raise `UserError` if a method uses precomputed vectors, or the degraded copies have too many pixels."""
        calls = chain.from_iterable(spec.expression.calls for spec in self.method_specs)
        operator_names = {call.operator.name for call in calls}
        if self.faces.is_vectors or operator_names.intersection(self.config.dataset.features or ()):
            raise UserError(
                "degrade applies to images, and cannot change vectors that were computed elsewhere. "
                "Remove degrade, or use only features that are computed from images."
            )
        image_count = len(self.faces) + self.degraded_count
        pixel_count = image_count * self.faces.images[0].size
        limits.enforce_limit(
            "pixels with the degraded copies", pixel_count, limits.MAX_PIXELS_PER_DATASET, "Sweep fewer values."
        )

    def _enforce_score_limit(self) -> None:
        """Raise `UserError` if the ROC curves would require more than `limits.MAX_SCORES` scores."""
        score_count = 0
        for spec in self.method_specs:
            for split in self.get_splits(spec):
                score_count += len(spec.selections) * self.scorer.count_scores(split, len(self.faces.people))
        limits.enforce_limit("scores", score_count, limits.MAX_SCORES, "Use fewer splits, thresholds or grid points.")

    @cached_property
    def _degradation_levels(self) -> list[Degrade]:
        """The distinct degradation levels, in the order of their copies in `inputs`."""
        levels = dict.fromkeys(map(self.get_degradation_level, self.method_specs))
        return [level for level in levels if level]

    @cached_property
    def _splits_by_condition(self) -> dict[Condition, list[Split]]:
        """The splits for each condition. Those with a degradation level refer to its copies in `inputs`."""
        splits_by_condition: dict[Condition, list[Split]] = {
            (size, None): splits for size, splits in self.splits.items()
        }
        for level_index, level in enumerate(self._degradation_levels):
            offset = len(self.faces) + level_index * len(self.test_indices)
            degraded_indices = np.full(len(self.faces), -1)
            degraded_indices[self.test_indices] = offset + np.arange(len(self.test_indices))
            for size, splits in self.splits.items():
                degraded_splits = [replace(split, degraded_indices=degraded_indices) for split in splits]
                splits_by_condition[size, level] = degraded_splits
        return splits_by_condition


def build_plan(config: Config, faces: FaceSet) -> ExperimentPlan:
    """Return the checked plan of the experiment that `config` describes on `faces`."""
    faces.require_two_classes()
    specs = build_all_sweep_variants(config)
    for spec in specs:
        faces.require_inputs(spec)
    splits = {size: _build_splits_of_size(config, faces, size) for size in list_training_sizes(config, faces)}
    config = resolve_sweep(config, specs, faces, splits)
    _enforce_grid_limits(config, specs, split_count=max(map(len, splits.values())))
    degradation_axes = list_degradation_axes(config, specs)
    plan = ExperimentPlan(
        config,
        faces,
        method_specs=list(iter_grid_specs(config, degradation_axes)),
        splits=splits,
        scorer=create_scorer(config),
        degradation_axes=degradation_axes,
    )
    plan.validate_settings()
    return plan


def _build_splits_of_size(config: Config, faces: FaceSet, training_size: float | None) -> list[Split]:
    """Return the splits of `config`, with `training_size` in place of `split.train` unless it is None."""
    options = config.split
    if training_size:
        options = options.model_copy(update={"train": parse_count_or_fraction(training_size)})
    return build_splits(faces, options)


def _enforce_grid_limits(config: Config, specs: list[MethodSpec], split_count: int) -> None:
    """Raise `UserError` if `config` has too many grid points or result rows."""
    sweep = config.sweep or {}
    point_count = math.prod(len(values or ()) for axis, values in sweep.items() if axis != "threshold")
    limits.enforce_limit("grid points", point_count, limits.MAX_GRID_POINTS, "Sweep fewer values.")
    threshold_count = len(config.methods) * len(config.thresholds)
    if "threshold" not in sweep:
        threshold_count = sum({spec.name: len(list_saved_thresholds(spec)) for spec in specs}.values())
    row_count = point_count * threshold_count * split_count
    limits.enforce_limit(
        "result rows", row_count, limits.MAX_RESULT_ROWS, "Use fewer splits, thresholds or grid points."
    )
