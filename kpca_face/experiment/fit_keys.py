"""Content-addressed keys of an experiment's fits. Two fits with the same key have the same results.

Method specs, splits and scorers are hashed field by field, so a field that is added to them is part of the key.
"""

import dataclasses
import hashlib
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from kpca_face.engine.method_spec import MethodSpec
from kpca_face.experiment.memory import MemoryPlan
from kpca_face.experiment.parameter_columns import get_recorded_column, is_swept_parameter
from kpca_face.experiment.plan import ExperimentPlan, TaskKey
from kpca_face.protocols.scorer import DetailLevel, Scorer
from kpca_face.result_store.manifest import Manifest
from kpca_face.utils.code_digest import compute_code_digest
from kpca_face.version import __version__

NUMERICAL_DISTRIBUTIONS = ("numpy", "scipy", "pillow", "scikit_learn", "scikit_image", "onnxruntime")
METADATA_SUFFIXES = (".dist-info", ".egg-info")
KEY_BYTES = 16


class FitKeys:
    """The keys of the fits of `plan`. They do not depend on the names or the order of its methods."""

    def __init__(self, plan: ExperimentPlan, manifest: Manifest, memory_plan: MemoryPlan) -> None:
        self._plan = plan
        self._manifest = manifest
        self._memory_plan = memory_plan
        self._hasher = _ValueHasher()
        self._distributions = list_installed_distributions()
        self._scorers = _list_sufficient_scorers(plan.scorer)
        self._method_digests = list(map(self._hash_method, plan.method_specs))
        self._split_digests = {
            size: [self._hasher.hash_value(split) for split in splits] for size, splits in plan.splits.items()
        }

    def list_keys(self, task: TaskKey) -> list[bytes]:
        """Return the key of `task`, followed by those of the same fit with more details recorded."""
        _, split_index = task
        fit_digest = self._hash_fit(task)
        return [
            _compute_key(fit_digest, self._hasher.hash_value(scorer), keeps_diagnostics(scorer, split_index))
            for scorer in self._scorers
        ]

    def compute_warnings_key(self, spec_index: int) -> bytes:
        """Return the key of the scale warnings of a method spec, which concern its first split."""
        spec = self._plan.method_specs[spec_index]
        swept_names = [name for name in spec.parameters if is_swept_parameter(spec, name)]
        return _compute_key(self._hash_fit((spec_index, 0)), swept_names)

    def _hash_fit(self, task: TaskKey) -> bytes:
        """Return the digest of the method and the split of `task`."""
        spec_index, split_index = task
        training_size = self._plan.method_specs[spec_index].sweep_point.get("train")
        return self._method_digests[spec_index] + self._split_digests[training_size][split_index]

    def _hash_method(self, spec: MethodSpec) -> bytes:
        """Return the digest of everything but the split and the scorer that determines the fits of `spec`."""
        return self._hasher.hash_value(
            [
                replace(spec, name="", sweep_point={}),
                [get_recorded_column(spec, name) for name in spec.parameters],
                self._get_input_digest(spec),
                self._plan.faces.is_vectors,
                self._plan.get_degradation_level(spec),  # Its seed is `spec.seed`.
                self._list_versions(spec),
                self._describe_table_layout(spec),
            ]
        )

    def _get_input_digest(self, spec: MethodSpec) -> str:
        """Return the digest of the face set, without the color images and stored vectors if `spec` reads none."""
        input_names = {call.operator.name for call in spec.expression.calls if call.operator.is_input}
        if input_names <= {"pixels"}:
            return self._manifest.data.pixel_digest
        return self._manifest.data.digest

    def _list_versions(self, spec: MethodSpec) -> list[str]:
        """Return the versions of the software that `spec` may call. A plug-in may call any installed library."""
        distributions = self._distributions
        if not spec.plugins:
            distributions = [name for name in distributions if name.startswith(NUMERICAL_DISTRIBUTIONS)]
        return [__version__, self._manifest.versions["python"], *distributions]

    def _describe_table_layout(self, spec: MethodSpec) -> list[Any]:
        """Return what determines the rounding errors of the pairwise quantities of `spec`, if rows could show them.

        Matrix products round differently in different shapes. In float64, only scores.csv has enough digits for that.
        """
        is_double_precision = all(quantity.dtype is np.float64 for quantity in spec.pairwise_quantities)
        if is_double_precision and not self._manifest.has_saved_scores:
            return []
        memory_plan = self._memory_plan
        if not memory_plan.precomputed_quantities:
            return []
        is_mirrored = [feature in memory_plan.mirrored_features for feature in spec.features]
        return [memory_plan.train_indices, len(self._plan.inputs["pixels"]), is_mirrored]


def keeps_diagnostics(scorer: Scorer, split_index: int) -> bool:
    """Return whether a fit records its spectrum and tuned settings, which a report shows for the first split."""
    return split_index == 0 and scorer.detail_level >= DetailLevel.PREDICTIONS


def list_installed_distributions() -> list[str]:
    """Return the sorted names, such as "numpy-2.6.0.dist-info", of the metadata directories on `sys.path`.

    `importlib.metadata` would parse a file for each version, which takes longer than recording all fits.
    """
    names: set[str] = set()
    for directory in sys.path:
        with suppress(OSError):
            names.update(name.lower() for name in os.listdir(directory) if name.endswith(METADATA_SUFFIXES))  # noqa: PTH208
    return sorted(names)


def _list_sufficient_scorers(scorer: Scorer) -> list[Scorer]:
    """Return `scorer`, followed by each scorer whose results include everything that its results hold."""
    detail_levels = [level for level in DetailLevel if level >= scorer.detail_level]
    score_options = sorted({scorer.keeps_scores, True})
    return [
        replace(scorer, detail_level=level, keeps_scores=keeps_scores)
        for level, keeps_scores in product(detail_levels, score_options)
    ]


def _compute_key(*parts: object) -> bytes:
    """Return a digest of `parts`, each of which has an unambiguous `repr`."""
    return hashlib.sha256(repr(parts).encode()).digest()[:KEY_BYTES]


class _ValueHasher:
    """Hashes nested immutable values by content. An object that occurs several times is hashed once."""

    def __init__(self) -> None:
        self._entries_by_id: dict[int, tuple[Any, bytes]] = {}  # The reference prevents the reuse of the id.

    def hash_value(self, value: Any) -> bytes:
        """Return the digest of the type and content of `value`."""
        if id(value) not in self._entries_by_id:
            digest = _compute_key(type(value).__name__, self._describe_value(value))
            self._entries_by_id[id(value)] = (value, digest)
        _, digest = self._entries_by_id[id(value)]
        return digest

    def _describe_value(self, value: Any) -> object:
        """Return a scalar or a list of digests that identifies `value` among the objects of its type."""
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, Path):  # A network's operator also holds the digest of its files.
            return None
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, list | tuple):
            return list(map(self.hash_value, value))
        if isinstance(value, Mapping):  # The order matters, since tuning visits the parameters in it.
            return list(map(self.hash_value, value.items()))
        if isinstance(value, partial):
            return list(map(self.hash_value, (value.func, value.args, value.keywords)))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return [self.hash_value(getattr(value, field.name)) for field in dataclasses.fields(value)]
        return compute_code_digest(value)
