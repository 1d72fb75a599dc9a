"""The schema of a model file, which is a .npz archive of numeric arrays and a JSON header, without pickled objects.

Every stored name is written out here or in `feature_keys`, so that renaming an attribute cannot change the format.
To change a stored name or its meaning, increment `FORMAT_VERSION` and add a step to `migrations`.
"""

import json
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from kpca_face.utils.arrays import Array

FORMAT_VERSION = 4
FACE_DETECTOR_KEY = "the face detector"  # In `ModelHeader.network_digests`.


class ArrayKey(StrEnum):
    """The name of each array in the archive, except for those of `format_feature_array_key`.

    With score fusion, each term's classifier has arrays too, whose names start with `format_term_prefix`.
    """

    HEADER = "kpca_face_model"  # The first member: the bytes of `ModelHeader` as JSON.
    LABELS = "labels"  # The class index of each training image.
    KERNEL_MEANS = "means"  # The column means of the training kernel matrix. Absent with a shortlist or no kernel.
    DUAL_COEFFICIENTS = "duals"  # Only for kernel ridge regression without components.
    COMPONENT_COEFFICIENTS = "coefficients"  # This and the next two: only for a classifier on components.
    TRAINING_PROJECTIONS = "training"
    EIGENVALUES = "eigenvalues"
    SELF_TEST_SCORES = "trial_scores"  # Empty unless a kernel method uses a plug-in.
    DECISION_THRESHOLDS = "stranger_scores"
    FALSE_ACCEPT_RATES = "stranger_rates"  # One for each decision threshold.


def format_feature_array_key(index: int) -> str:
    """Return the name of the array that holds the vectors of `ModelHeader.feature_keys[index]`."""
    return f"feature_{index}"


def format_term_prefix(index: int) -> str:
    """Return the prefix of the array names of the classifier on term `index` of `ModelHeader.kernel_expression`."""
    return f"term_{index}_"


class FusionHeader(BaseModel):
    """The score fusion of a model. Each alias is a stored key, and each list has an entry per term."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    rule_name: str = Field(alias="rule")
    parameters: dict[str, float] = Field(alias="values")
    weights: list[float] = Field(alias="weights")
    total_variances: list[float | None] = Field(alias="total_variances")  # None for a classifier without components.


class ShortlistHeader(BaseModel):
    """The options of a classifier that is fitted to a shortlist for each probe. Each alias is a stored key."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    center: bool = Field(alias="center")


class ImageColumns(NamedTuple):
    """The list of enrolled images, which is stored as three parallel JSON arrays in this order."""

    paths: list[str]
    person_names: list[str]
    digests: list[str]


class ModelHeader(BaseModel):
    """The header of a model file in the current format. Each alias is a stored key, and they are in stored order."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    format_version: int = Field(alias="format")
    made_by: str = Field(alias="made_by")

    # The fitted method.
    kernel_expression: str = Field(alias="kernel")  # Empty for a method without a kernel.
    classifier_name: str = Field(alias="classifier")
    classifier_parameters: dict[str, Any] = Field(alias="values")
    total_variance: float | None = Field(None, alias="total_variance", exclude_if=lambda value: value is None)
    fusion: FusionHeader | None = Field(None, alias="fusion", exclude_if=lambda value: value is None)
    shortlist: ShortlistHeader | None = Field(None, alias="shortlist", exclude_if=lambda value: value is None)
    plugin_names: list[str] = Field(alias="plugins")
    learned_weights: dict[str, float] = Field(alias="weights")
    people: list[str] = Field(alias="people")

    # The attributes of `Preprocessor`.
    size: tuple[int, int] = Field(alias="size")
    fit: str | None = Field(alias="fit")
    crop: tuple[int, int, int, int] | None = Field(alias="crop")
    align: bool = Field(alias="align")
    color: bool = Field(alias="colour")
    original_size: tuple[int, int] | None = Field(alias="shape")
    is_vectors: bool = Field(alias="is_vectors")
    pixel_order: str | None = Field(alias="pixel_order")

    false_accept: float = Field(alias="false_accept")
    cross_validated_accuracy: float | None = Field(alias="validated_rate")
    config: dict[str, Any] = Field(alias="config")
    network_digests: dict[str, str] = Field(alias="networks")  # The SHA-256 of each network, by name.

    # The gallery.
    feature_keys: list[str] = Field(alias="features")
    images: ImageColumns = Field(alias="photos")


def encode_header(header: ModelHeader) -> Array:
    """Return `header` as JSON in a uint8 array."""
    return np.frombuffer(json.dumps(header.model_dump()).encode(), np.uint8)


def decode_header(header_bytes: Array) -> dict[str, Any]:
    """Return the JSON object in `header_bytes` by its stored keys. It may have any format, so it is not validated."""
    fields: dict[str, Any] = json.loads(header_bytes.tobytes())
    return fields
