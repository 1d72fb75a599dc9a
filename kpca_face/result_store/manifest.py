"""The schema of experiment.json, which describes a result directory and its provenance.

The keys in each `to_json` and `from_json` are the stored format, and are independent of the attribute names.
A key that `from_json` reads with a default is optional in format 3.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from kpca_face.result_store.columns import Threshold
from kpca_face.utils.files import write_text

FORMAT = 3
MANIFEST_FILENAME = "experiment.json"
CONFIG_FILENAME = "config.yaml"
FITS_FILENAME = "fits.sqlite"
PAIRS_FILENAME = "pairs.txt"
DISCRIMINANT_CLASSIFIERS = ("lda", "fisher")
FIXED_WEIGHTS_CELL = "fixed"  # the value of a `weights` axis that selects no learner

type CellKey = tuple[Any, ...]  # a method, a threshold and the values of the method's axes
type JsonObject = dict[str, Any]


def get_training_size_key(training_size: float | None) -> str:
    """Return the JSON key of a swept `train` value, or "" for None."""
    return f"{training_size:g}" if training_size else ""


def _omit_empty_values(optional_keys: JsonObject) -> JsonObject:
    """Return `optional_keys` without those whose value is empty or false, which is their default."""
    return {key: value for key, value in optional_keys.items() if value}


@dataclass(frozen=True)
class DataRecord:
    """The face set of an experiment."""

    name: str
    digest: str
    image_count: int
    person_count: int
    image_size: str
    credit: str
    no_face_count: int = 0  # the number of images in which no face was detected
    pixel_digest: str = ""  # `digest` without precomputed features and network inputs; "" if it was not recorded

    def has_same_images(self, other: DataRecord) -> bool:
        """Return whether both records describe the same pixels, paths and labels."""
        if self.digest == other.digest:
            return True
        return (self.pixel_digest or self.digest) == (other.pixel_digest or other.digest)

    def to_json(self) -> JsonObject:
        """Return the stored form of this record."""
        return {
            "name": self.name,
            "digest": self.digest,
            "images": self.image_count,
            "people": self.person_count,
            "size": self.image_size,
            "credit": self.credit,
            "faceless": self.no_face_count,
            "pixel_digest": self.pixel_digest,
        }

    @classmethod
    def from_json(cls, document: JsonObject) -> Self:
        """Return the record that `to_json` stored as `document`."""
        return cls(
            name=document["name"],
            digest=document["digest"],
            image_count=document["images"],
            person_count=document["people"],
            image_size=document["size"],
            credit=document["credit"],
            no_face_count=document["faceless"],
            pixel_digest=document["pixel_digest"],
        )


@dataclass(frozen=True)
class SplitRecord:
    """The splits of an experiment."""

    description: str
    mean_training_counts: dict[str, float]  # the mean count per split, by `get_training_size_key`
    duplicate_count: int  # the number of held-out images, over all splits, that were identical to a training image
    tested_person_counts: list[int] = field(
        default_factory=list
    )  # the number of people tested; several if it depends on `train`
    enrolled_person_count: int = 0  # the largest number of people that a split trains on
    impostor_count: int = 0  # the number of impostors per split
    pair_count: int = 0  # the number of test pairs per fold, or 0 for identification
    pairs_digest: str = ""
    false_accept_rate: float | None = None  # the target of an open set; None if there is none, or it is unknown
    fold_sizes: list[int] = field(default_factory=list)  # the number of test pairs of each fold, if they differ

    def to_json(self) -> JsonObject:
        """Return the stored form of this record."""
        return {
            "description": self.description,
            "training_images": self.mean_training_counts,
            "unscored": self.duplicate_count,
            "tested": self.tested_person_counts,
            "enrolled": self.enrolled_person_count,
            "strangers": self.impostor_count,
            "pairs": self.pair_count,
            "pairs_digest": self.pairs_digest,
            **_omit_empty_values({"false_accept": self.false_accept_rate, "fold_sizes": self.fold_sizes}),
        }

    @classmethod
    def from_json(cls, document: JsonObject) -> Self:
        """Return the record that `to_json` stored as `document`."""
        return cls(
            description=document["description"],
            mean_training_counts=document["training_images"],
            duplicate_count=document["unscored"],
            tested_person_counts=document["tested"],
            enrolled_person_count=document["enrolled"],
            impostor_count=document["strangers"],
            pair_count=document["pairs"],
            pairs_digest=document["pairs_digest"],
            false_accept_rate=document.get("false_accept"),
            fold_sizes=document.get("fold_sizes", []),
        )


@dataclass(frozen=True)
class MethodRecord:
    """One method of an experiment, and what its fits showed."""

    kernel: str  # empty for a plug-in method, whose name is in `classifier`
    axes: list[str]  # the sweep's axes that apply to it
    classifier: str = ""
    landmarks: int | None = None
    scale_warnings: list[str] = field(default_factory=list)  # warnings about fixed values far from the data's scale
    source_by_parameter: dict[str, str] = field(
        default_factory=dict
    )  # how each parameter that is not fixed gets its value
    mirror: bool = False
    has_scores: bool = True  # False if it only predicts labels, and so has no ranks, curves or open-set rates
    sizes_with_learned_weights: list[str] = field(default_factory=list)  # keys of `SplitRecord.training_images`
    sizes_with_discriminants: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # what the config asked for and the fits could not provide
    weight_learner: str = ""  # Like `classifier`, it does not apply if one of `axes` selects it.
    fusion_rule: str = ""
    own_thresholds: list[Threshold] = field(default_factory=list)  # empty if it has the experiment's thresholds
    range_parameters: list[str] = field(default_factory=list)  # those that are tuned by a search over a range

    @property
    def is_plugin(self) -> bool:
        """Whether it is a complete estimator, which has no kernel: the user's, or a built-in one such as 2DPCA."""
        return not self.kernel

    def find_axis(self, key: str) -> str | None:
        """Return the axis, `KEY` or `METHOD.KEY`, that varies this method's `key`, or None if there is none."""
        return next((axis for axis in self.axes if axis.rpartition(".")[2] == key), None)

    def to_json(self) -> JsonObject:
        """Return the stored form of this record."""
        return {
            "kernel": self.kernel,
            "axes": self.axes,
            "classifier": self.classifier,
            "landmarks": self.landmarks,
            "misfits": self.scale_warnings,
            "chosen": self.source_by_parameter,
            "mirror": self.mirror,
            "has_scores": self.has_scores,
            "sizes_with_learned_weights": self.sizes_with_learned_weights,
            "sizes_with_discriminants": self.sizes_with_discriminants,
            "notices": self.notices,
            **_omit_empty_values(
                {
                    "weights": self.weight_learner,
                    "fusion": self.fusion_rule,
                    "thresholds": self.own_thresholds,
                    "ranges": self.range_parameters,
                }
            ),
        }

    @classmethod
    def from_json(cls, document: JsonObject) -> Self:
        """Return the record that `to_json` stored as `document`."""
        return cls(
            kernel=document["kernel"],
            axes=document["axes"],
            classifier=document["classifier"],
            landmarks=document["landmarks"],
            scale_warnings=document["misfits"],
            source_by_parameter=document["chosen"],
            mirror=document["mirror"],
            has_scores=document["has_scores"],
            sizes_with_learned_weights=document["sizes_with_learned_weights"],
            sizes_with_discriminants=document["sizes_with_discriminants"],
            notices=document["notices"],
            weight_learner=document.get("weights", ""),
            fusion_rule=document.get("fusion", ""),
            own_thresholds=document.get("thresholds", []),
            range_parameters=document.get("ranges", []),
        )


@dataclass(frozen=True)
class Manifest:
    """The contents of experiment.json. `migrations.read_manifest` loads one."""

    name: str
    fingerprint: str  # equal for equal experiments
    data: DataRecord
    split: SplitRecord
    methods: dict[str, MethodRecord]
    axes: list[str]
    versions: dict[str, str]
    machine: dict[str, str]
    people: list[str] = field(default_factory=list)
    plugins: list[str] = field(default_factory=list)  # the names of the user's functions that it needs
    groups: list[str] = field(default_factory=list)
    has_curves: bool = False
    has_saved_scores: bool = False
    has_timings: bool = False
    condition_axes: list[str] | None = None  # the axes that vary the data and not a method
    choices_by_axis: dict[str, list[str]] = field(default_factory=dict)  # the values of each categorical axis
    has_saved_weights: bool = False
    reference: str | None = None  # the method that the others are tested against, if the config names one
    format: int = FORMAT  # that of the files, which only `migrations` reads

    # These are not stored. A migration clears them for a directory that lacks the capability.
    has_person_counts: bool = True
    has_reproducible_fingerprint: bool = True

    def get_cell_key(self, row: Mapping[str, Any]) -> CellKey:
        """Return the method and threshold of `row`, and its values on the axes that apply to that method."""
        return row["method"], row["threshold"], *(row[axis] for axis in self.methods[row["method"]].axes)

    def list_operator_names(self) -> list[str]:
        """Return the distinct names of the classifiers, weight learners and fusion rules that the methods use."""
        names = []
        for method in self.methods.values():
            for key, name in ("classifier", method.classifier), ("weights", method.weight_learner):
                axis = method.find_axis(key)
                names += self.choices_by_axis[axis] if axis else [name]
            names.append(method.fusion_rule)
        return [name for name in dict.fromkeys(names) if name]

    def get_training_size(self, row: Mapping[str, Any]) -> float | None:
        """Return the `train` value of `row`, or None if it is not swept."""
        return row.get("train") if "train" in self.axes else None

    def has_learned_weights(self, row: Mapping[str, Any]) -> bool:
        """Return whether the method of `row` learned kernel weights at its grid point, on any split."""
        method = self.methods[row["method"]]
        axis = method.find_axis("weights")
        if axis and row[axis] == FIXED_WEIGHTS_CELL:
            return False
        return get_training_size_key(self.get_training_size(row)) in method.sizes_with_learned_weights

    def has_discriminants(self, row: Mapping[str, Any]) -> bool:
        """Return whether the method of `row` fitted Fisher's discriminants at its grid point, on any split."""
        method = self.methods[row["method"]]
        axis = method.find_axis("classifier")
        if axis and row[axis] not in DISCRIMINANT_CLASSIFIERS:
            return False
        return get_training_size_key(self.get_training_size(row)) in method.sizes_with_discriminants

    def has_file(self, name: str) -> bool:
        """Return whether this kind of experiment writes the row file `name`."""
        is_identification = not self.split.pair_count
        match name:
            case "people.csv":
                return is_identification and self.has_person_counts
            case "predictions.csv" | "mistakes.csv":
                return is_identification and not self.axes
            case "spectrum.csv" | "projections.csv":
                return not self.axes
            case "groups.csv" | "group-people.csv":
                return bool(self.groups)
            case "measures.csv" | "curves.csv":
                return self.has_curves
            case "scores.csv":
                return self.has_saved_scores
            case "weights.csv":
                return self.has_saved_weights
            case "timing.csv":
                return self.has_timings
        return True

    def write_json(self, directory: Path) -> None:
        """Write this manifest to experiment.json in `directory`."""
        write_text(directory / MANIFEST_FILENAME, json.dumps(self.to_json(), indent=2, ensure_ascii=False) + "\n")

    def to_json(self) -> JsonObject:
        """Return the stored form of this manifest."""
        return {
            "name": self.name,
            "fingerprint": self.fingerprint,
            "data": self.data.to_json(),
            "split": self.split.to_json(),
            "methods": {name: method.to_json() for name, method in self.methods.items()},
            "axes": self.axes,
            "versions": self.versions,
            "machine": self.machine,
            "people": self.people,
            "plugins": self.plugins,
            "groups": self.groups,
            "curves": self.has_curves,
            "scores": self.has_saved_scores,
            "timed": self.has_timings,
            "condition_axes": self.condition_axes,
            **_omit_empty_values(
                {"choices": self.choices_by_axis, "weights": self.has_saved_weights, "reference": self.reference}
            ),
            "format": self.format,
        }

    @classmethod
    def from_json(cls, document: JsonObject) -> Self:
        """Return the manifest that `to_json` stored as `document`."""
        return cls(
            name=document["name"],
            fingerprint=document["fingerprint"],
            data=DataRecord.from_json(document["data"]),
            split=SplitRecord.from_json(document["split"]),
            methods={name: MethodRecord.from_json(method) for name, method in document["methods"].items()},
            axes=document["axes"],
            versions=document["versions"],
            machine=document["machine"],
            people=document["people"],
            plugins=document["plugins"],
            groups=document["groups"],
            has_curves=document["curves"],
            has_saved_scores=document["scores"],
            has_timings=document["timed"],
            condition_axes=document["condition_axes"],
            choices_by_axis=document.get("choices", {}),
            has_saved_weights=document.get("weights", False),
            reference=document.get("reference"),
            format=document["format"],
        )
