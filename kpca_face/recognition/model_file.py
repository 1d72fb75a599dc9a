"""Saving and loading a `Recognizer`. `model_schema` defines the format, and `migrations` converts older ones."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.expression.tree import Expression
from kpca_face.engine.kernel_fitting import FittedKernel
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.registry import REGISTRY, Operator
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.protocols.calibration import Calibration
from kpca_face.recognition.classifier_storage import (
    build_fusion_header,
    get_classifier_arrays,
    get_total_variance,
    restore_classifier,
)
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.migrations import StoredModel, migrate_model
from kpca_face.recognition.model_networks import get_network_digests, locate_custom_networks, require_same_networks
from kpca_face.recognition.model_schema import (
    FORMAT_VERSION,
    ArrayKey,
    ImageColumns,
    ModelHeader,
    ShortlistHeader,
    encode_header,
    format_feature_array_key,
)
from kpca_face.recognition.plugin_check import has_same_plugins, require_registered_plugins
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.recognition.shortlist import ShortlistRecognizer
from kpca_face.recognition.training import recalibrate_recognizer
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array
from kpca_face.utils.files import open_atomic, remove_partial_files
from kpca_face.version import __version__

SIGNATURE_BYTE_COUNT = 64  # Covers the local header and the name of a ZIP file's first member.


def require_writable(path: Path) -> None:
    """Raise `UserError` unless a model can be saved at `path` without replacing another kind of file.

    Call it before training, so that the error does not discard the work.
    """
    directory = _resolve_symlink(path).parent
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise UserError(f"--model: cannot write in {directory}. Create that directory, or choose another.")
    if not path.exists():
        return
    is_replaceable = path.is_file() and (path.stat().st_size == 0 or _has_model_signature(path))
    if not is_replaceable:
        raise UserError(f"{path} exists and is not a kpca-face model, so it is not replaced. Choose another name.")


def save_recognizer(recognizer: Recognizer, path: Path) -> None:
    """Write `recognizer` atomically to `path`, readable only by its owner. A symbolic link stays a link.

    Raises
    ------
    UserError
        If the model would exceed the size limit for loading.
    """
    model = recognizer.model
    model.classifier.require_reproducible_fit()
    header = _build_header(recognizer)
    self_test_scores = np.empty(0)
    if header.plugin_names and model.kernel.expression.terms:
        self_test_scores = recognizer.compute_self_test_scores()
    arrays: dict[str, Any] = {
        ArrayKey.HEADER: encode_header(header),
        ArrayKey.LABELS: model.classifier.labels,
        **get_classifier_arrays(model.classifier),
        ArrayKey.SELF_TEST_SCORES: self_test_scores,
        ArrayKey.DECISION_THRESHOLDS: recognizer.calibration.decision_thresholds,
        ArrayKey.FALSE_ACCEPT_RATES: recognizer.calibration.false_accept_rates,
    }
    for index, rows in enumerate(recognizer.gallery.vectors.values()):
        arrays[format_feature_array_key(index)] = rows
    byte_count = sum(array.nbytes for array in arrays.values())
    remedy = "Use landmarks, or smaller images."
    limits.enforce_limit("bytes in the model", byte_count, limits.MAX_UNPACKED_BYTES, remedy)
    target_path = _resolve_symlink(path)
    remove_partial_files(target_path.parent, target_path.name)  # Those of an interrupted write hold face data.
    with open_atomic(target_path, binary=True, private=True) as stream:
        np.savez(stream, **arrays)


def load_recognizer(path: Path) -> Recognizer:
    """Return the model that is saved at `path`, in any format up to the current one.

    Raises
    ------
    UserError
        If the file is missing, damaged, not a model or in a newer format, or if a plug-in or network that the model
        uses is missing or has changed.
    """
    with _open_archive(path) as archive:
        return _restore_recognizer(migrate_model(archive, path), path)


def read_stored_model(path: Path) -> StoredModel:
    """Return the header and the arrays of the model at `path`, without loading its plug-ins or networks.

    Raises
    ------
    UserError
        If the file is missing, damaged, not a model or in a newer format.
    """
    with _open_archive(path) as archive:
        return migrate_model(archive, path, upgrades_networks=False)


@contextmanager
def _open_archive(path: Path) -> Iterator[Mapping[str, Array]]:
    """Yield the arrays of the model file at `path`. Any exception in the `with` block becomes a `UserError`."""
    if not path.is_file():
        raise UserError(f"{path}: there is no such model file. Make one with kpca-face train.")
    try:
        with zipfile.ZipFile(path) as zip_file:
            has_header = f"{ArrayKey.HEADER}.npy" in zip_file.namelist()
            byte_count = sum(member.file_size for member in zip_file.infolist())
        if has_header:
            limits.enforce_limit(f"{path}: bytes unpacked", byte_count, limits.MAX_UNPACKED_BYTES, "Train it again.")
            with np.load(path, allow_pickle=False) as archive:
                yield archive
            return
    except UserError:
        raise
    except Exception as error:  # Corrupt data can raise any exception, from the ZIP reader to the kernel.
        if _has_model_signature(path):
            raise UserError(f"{path} is damaged ({_describe_error(error)}). Restore it, or train it again.") from None
    raise UserError(f"{path} is not a kpca-face model. Make one with kpca-face train.")


def _resolve_symlink(path: Path) -> Path:
    """Return the final target of `path` if it is a symbolic link, and otherwise `path`."""
    target_path = Path(os.path.realpath(path)) if path.is_symlink() else path
    if target_path.is_symlink():
        raise UserError(f"{path} is a link that leads back to itself. Remove it, or choose another name.")
    return target_path


def _has_model_signature(path: Path) -> bool:
    """Return whether the first archive member is named like the header, which holds even for a truncated model."""
    with path.open("rb") as stream:
        return ArrayKey.HEADER.encode() in stream.read(SIGNATURE_BYTE_COUNT)


def _describe_error(error: Exception) -> str:
    """Return the message of `error`, reducing a multi-line schema error to the invalid keys."""
    if not isinstance(error, ValidationError):
        return str(error)
    invalid_keys = dict.fromkeys(str(details["loc"][0]) for details in error.errors())
    return f"invalid or missing in its header: {format_truncated_list(invalid_keys)}"


def _build_header(recognizer: Recognizer) -> ModelHeader:
    """Return everything about `recognizer` that is not stored as an array."""
    model = recognizer.model
    gallery = recognizer.gallery
    preprocessor = recognizer.preprocessor
    spec = MethodSpec(model.kernel.to_literal_expression(), classifier=recognizer.classifier)
    return ModelHeader(
        format_version=FORMAT_VERSION,
        made_by=f"kpca-face {__version__}",
        kernel_expression=model.kernel.format_expression(),
        classifier_name=recognizer.classifier.name,
        classifier_parameters=dict(model.classifier_parameters),
        total_variance=get_total_variance(model.classifier),
        fusion=build_fusion_header(model.classifier),
        shortlist=ShortlistHeader(center=recognizer.center) if isinstance(recognizer, ShortlistRecognizer) else None,
        plugin_names=[plugin.name for plugin in spec.plugins],
        learned_weights=dict(recognizer.weights),
        people=list(recognizer.people),
        size=recognizer.size,
        fit=preprocessor.fit,
        crop=preprocessor.crop,
        align=preprocessor.align,
        color=preprocessor.color,
        original_size=preprocessor.original_size,
        is_vectors=preprocessor.is_vectors,
        pixel_order=preprocessor.pixel_order,
        false_accept=recognizer.false_accept,
        cross_validated_accuracy=recognizer.cross_validated_accuracy,
        config=dict(recognizer.config),
        network_digests=get_network_digests(recognizer),
        feature_keys=list(gallery.vectors),
        images=ImageColumns(list(gallery.paths), list(gallery.person_names), list(gallery.digests)),
    )


def _restore_recognizer(stored: StoredModel, path: Path) -> Recognizer:
    """Return the recognizer in `stored`, after verifying its plug-ins, its networks and its consistency."""
    header = stored.header
    require_registered_plugins(header.plugin_names, path)
    custom_networks = locate_custom_networks(header.config, path)
    recognizer = _build_recognizer(header, stored.arrays, custom_networks)
    require_same_networks(recognizer, header.network_digests, path)
    _require_consistent_arrays(recognizer)
    has_self_test = header.plugin_names and header.kernel_expression
    if has_self_test and not has_same_plugins(recognizer, stored.arrays[ArrayKey.SELF_TEST_SCORES]):
        raise UserError(
            f"{path} was trained with another version of {format_truncated_list(header.plugin_names)}. "
            "Use that version, or train again."
        )
    if stored.needs_calibration:
        return recalibrate_recognizer(recognizer)
    return recognizer


def _build_recognizer(header: ModelHeader, arrays: Mapping[str, Array], custom_networks: list[Operator]) -> Recognizer:
    """Return the recognizer that `header` and `arrays` describe, without verifying it."""
    if header.kernel_expression:
        expression = parse_expression(header.kernel_expression, custom_networks)
        operator = REGISTRY["classifier"][header.classifier_name]
        basis_size = len(arrays[ArrayKey.LABELS if header.shortlist else ArrayKey.KERNEL_MEANS])
    else:
        expression = Expression(())
        operator = REGISTRY["method"][header.classifier_name]
        basis_size = len(arrays[ArrayKey.LABELS])
    vectors = {key: arrays[format_feature_array_key(index)] for index, key in enumerate(header.feature_keys)}
    gallery = Gallery(vectors, header.images.paths, header.images.person_names, header.images.digests)
    kernel = FittedKernel.from_literal_expression(expression)
    classifier = restore_classifier(operator, header, arrays, gallery)
    recognizer = Recognizer(
        model=Model(kernel, classifier, np.arange(basis_size), header.classifier_parameters),
        gallery=gallery,
        people=header.people,
        preprocessor=_build_preprocessor(header),
        calibration=Calibration(arrays[ArrayKey.DECISION_THRESHOLDS], arrays[ArrayKey.FALSE_ACCEPT_RATES]),
        false_accept=header.false_accept,
        cross_validated_accuracy=header.cross_validated_accuracy,
        classifier=operator,
        weights=header.learned_weights,
        config=header.config,
    )
    if header.shortlist:
        return ShortlistRecognizer.from_recognizer(recognizer, header.shortlist.center)
    return recognizer


def _build_preprocessor(header: ModelHeader) -> Preprocessor:
    """Return the preprocessing steps in `header`."""
    return Preprocessor(
        size=header.size,
        fit=header.fit,
        crop=header.crop,
        align=header.align,
        color=header.color,
        original_size=header.original_size,
        is_vectors=header.is_vectors,
        pixel_order=header.pixel_order,
    )


def _require_consistent_arrays(recognizer: Recognizer) -> None:
    """Raise `ValueError` unless the size is valid and a gallery image, which exercises every array, can be scored."""
    if isinstance(recognizer, ShortlistRecognizer):
        recognizer.require_consistent_gallery()
        basis = recognizer.stored_features
    else:
        basis = recognizer.gallery.to_feature_store(recognizer.model.kernel.features)
    try:
        scores = recognizer.compute_classifier_scores(basis.select_samples(np.arange(1), basis.vectors))
    except ValueError, IndexError:
        scores = np.empty(0)
    width, height = recognizer.size
    has_valid_size = 0 < width * height <= limits.MAX_PIXELS_PER_IMAGE
    has_valid_scores = scores.shape == (1, len(recognizer.people)) and np.isfinite(scores).all()
    if not (has_valid_size and has_valid_scores):
        raise ValueError("its header and arrays do not agree")
