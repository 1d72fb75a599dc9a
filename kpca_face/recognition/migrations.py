"""Conversion of older model files to the current format, once on loading. No other module checks the format.

Each step edits the header and the arrays in place. It spells out the stored keys, because it describes files that were
written by released versions and must not follow later changes to the schema.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.kernel_fitting import FittedKernel
from kpca_face.errors import UserError
from kpca_face.protocols.decision import select_policy
from kpca_face.recognition.feature_keys import find_stored_embeddings, format_feature_key
from kpca_face.recognition.model_networks import locate_custom_networks
from kpca_face.recognition.model_schema import FORMAT_VERSION, ArrayKey, ModelHeader, decode_header
from kpca_face.utils.arrays import Array
from kpca_face.utils.progress import print_notice
from kpca_face.vision.digest import compute_file_digest


class StoredModel(NamedTuple):
    """The contents of a model file, in the current format.

    Attributes
    ----------
    header : ModelHeader
    arrays : mapping of str to ndarray
        By `ArrayKey` and `format_feature_array_key`.
    needs_calibration : bool
        Whether the stored decision thresholds are obsolete. New ones can be computed only from the fitted model.
    format_version : int
        The format of the file, before conversion.
    """

    header: ModelHeader
    arrays: Mapping[str, Array]
    needs_calibration: bool
    format_version: int


def migrate_model(archive: Mapping[str, Array], model_path: Path, upgrades_networks: bool = True) -> StoredModel:
    """Return the contents of `archive`, which was opened from `model_path`, in the current format.

    Without `upgrades_networks`, no network file is read, and the digests of custom networks stay as they are stored.

    Raises
    ------
    UserError
        If the format is newer than `FORMAT_VERSION`.
    pydantic.ValidationError
        If the converted header does not match the schema.
    """
    header = decode_header(archive[ArrayKey.HEADER])
    stored_version = header["format"]
    if stored_version > FORMAT_VERSION:
        raise UserError(f"{model_path} has format {stored_version}, from a newer kpca-face. Upgrade to use it.")
    arrays = dict(archive)
    needs_calibration = False
    if stored_version < 2:
        _convert_format_1_to_2(header, arrays)
    if stored_version < 3:
        _convert_format_2_to_3(header, arrays)
        if upgrades_networks:
            _upgrade_network_digests(header, model_path)
        # The thresholds of a plug-in method applied to pixel distances, and not to the estimator's scores.
        needs_calibration = not header["kernel"]
    # Format 4 only adds optional keys and classifier parameters, so format 3 needs no conversion.
    return StoredModel(ModelHeader.model_validate(header), arrays, needs_calibration, stored_version)


def _convert_format_1_to_2(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Add what format 1 lacks. It stores only the kernel's features, in the kernel's order."""
    kernel = FittedKernel.from_literal_expression(parse_expression(header["kernel"]))
    header.update(
        format=2,
        values={},
        plugins=[],
        weights={},
        fit=None,
        crop=None,
        align=False,
        colour=False,
        shape=None,
        is_vectors=False,
        config={},
        networks={},
        features=[format_feature_key(feature) for feature in kernel.features],
        photos=[[], [], []],
    )
    arrays["trial_scores"] = np.empty(0)
    # The thresholds are n impostor scores in ascending order. The k-th highest is exceeded with probability k/(n+1).
    threshold_count = len(arrays["stranger_scores"])
    arrays["stranger_rates"] = np.arange(threshold_count, 0, -1) / (threshold_count + 1)


def _convert_format_2_to_3(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Add the pixel order and the face qualities."""
    header["format"] = 3
    header.setdefault("pixel_order", None)
    _add_unknown_qualities(header, arrays)


def _upgrade_network_digests(header: dict[str, Any], model_path: Path) -> None:
    """Replace each digest that covers only the graph of a network with external weights, also in the feature keys."""
    for operator in locate_custom_networks(header["config"], model_path):
        network = operator()
        stored_digest = header["networks"].get(operator.name)
        if stored_digest == network.sha256 or stored_digest != compute_file_digest(network.path):
            continue
        print_notice(
            f"This model has no digest of the external weights of {network.path}, so they cannot be verified. "
            "If they have changed since training, train it again."
        )
        header["networks"][operator.name] = network.sha256
        header["features"] = [key.replace(stored_digest, network.sha256) for key in header["features"]]


def _add_unknown_qualities(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Append a feature of NaN values for the face quality of each stored embedding."""
    feature_keys = header["features"]
    for index, stored_key in enumerate(feature_keys.copy()):
        row_count = len(arrays[f"feature_{index}"])
        for feature in select_policy(find_stored_embeddings([stored_key])).features:
            key = format_feature_key(feature)
            if key not in feature_keys:
                arrays[f"feature_{len(feature_keys)}"] = np.full((row_count, 1), np.nan, np.float32)
                feature_keys.append(key)
