"""Selecting the images that can be enrolled, and extracting the features that a model stores for them."""

from collections.abc import Mapping

import numpy as np

from kpca_face.datasets.face_set import FaceSet, compute_flip_invariant_digest
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.engine.features.base import Feature, extract_features
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import select_basis_positions
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.protocols.decision import list_policy_features, select_policy
from kpca_face.recognition.descriptors import (
    replace_descriptors_with_inputs,
)
from kpca_face.recognition.face_check import NOVELTY_FEATURES
from kpca_face.recognition.feature_keys import format_feature_key
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.plugin_check import list_plugin_inputs
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.recognition.shortlist import (
    supports_shortlist,
)
from kpca_face.recognition.thumbnail import Thumbnail
from kpca_face.utils.arrays import Array
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.utils.progress import print_notice

CROPPED_IMAGES_REMEDY = "For drawings and other images that are already cropped, use `train best`."


def select_enrollable_faces(faces: FaceSet) -> FaceSet:
    """Return the images of `faces` that have one clear face, and print a notice for each other image.

    Raises
    ------
    UserError
        If no image remains.
    """
    if len(faces.rejection_reasons) == len(faces):
        raise UserError(
            f"no photo in {faces.name} has one clear face: {format_truncated_list(faces.paths)}. "
            f"{CROPPED_IMAGES_REMEDY}"
        )
    if not faces.rejection_reasons:
        return faces
    return faces.select_samples(_report_rejections(faces, faces.rejection_reasons))


def build_gallery(faces: FaceSet, spec: MethodSpec, threads: ThreadWorkers) -> Gallery:
    """Return the features of `faces` that a model of `spec` stores, except those of `prepare_descriptors`.

    An image that the decision policy rejects is omitted, with a notice.

    Raises
    ------
    UserError
        If the policy rejects every image.
    """
    features = _list_gallery_features(faces, spec)
    mirrored_features = features if spec.mirror else []
    indices = np.arange(len(faces))
    mapper = threads.make_progress_mapper("Extracting features")
    store = FeatureStore.from_inputs(faces.inputs, features, mirrored_features, indices, mapper)
    digests = [compute_flip_invariant_digest(image, faces.is_vectors).hex() for image in faces.images]
    gallery = Gallery(_index_by_feature_key(store.vectors), faces.paths, faces.owners, digests)

    policy = select_policy(spec.features)
    rejections = policy.find_rejections(store.select_samples(indices, policy.features))
    if not rejections:
        return gallery
    if len(rejections) == len(faces):
        reasons = format_truncated_list(f"{faces.paths[index]} ({reason})" for index, reason in rejections.items())
        raise UserError(
            f"no photo in {faces.name} is good enough to enroll: {reasons}. Use sharp, upright photos. "
            f"{CROPPED_IMAGES_REMEDY}"
        )
    return gallery.select_samples(_report_rejections(faces, rejections))


def _report_rejections(faces: FaceSet, rejections: Mapping[int, str]) -> list[int]:
    """Print each rejected photo and each person who has no other, and return the indices of the remaining photos."""
    for index, reason in rejections.items():
        print_notice(f"Left out {faces.paths[index]}: {reason}.")
    remaining_indices = [index for index in range(len(faces)) if index not in rejections]
    missing_people = set(faces.people) - {faces.owners[index] for index in remaining_indices}
    if missing_people:
        print_notice(f"Not enrolled, for lack of a clear photo: {', '.join(sorted(missing_people))}.")
    return remaining_indices


def uses_landmarks(faces: FaceSet, spec: MethodSpec) -> bool:
    """Return whether the Nyström basis of `spec` is a proper subset of `faces`."""
    return len(select_basis_positions(len(faces), spec)) != len(faces)


def _list_novelty_features(preprocessor: Preprocessor) -> list[Feature]:
    """Return the features of the novelty detector, or none for vectors and for models that detect faces."""
    if preprocessor.is_vectors or preprocessor.align:
        return []
    return NOVELTY_FEATURES


def _list_gallery_features(faces: FaceSet, spec: MethodSpec) -> list[Feature]:
    """Return the distinct features of the method, of its decision policy, and of the checks on images and plug-ins."""
    features = list(spec.features)
    if supports_shortlist(spec, faces.preprocessor):
        features = replace_descriptors_with_inputs(features)
    if not faces.is_vectors:
        features.append(Thumbnail())
    if not uses_landmarks(faces, spec):
        features += _list_novelty_features(faces.preprocessor)
    features += list_policy_features(spec.features)
    features += list_plugin_inputs(spec.features)
    return list(dict.fromkeys(features))


def build_landmark_gallery(recognizer: Recognizer, faces: FaceSet, spec: MethodSpec, threads: ThreadWorkers) -> Gallery:
    """Return a gallery of only the Nyström landmarks, which suffice for prediction and need less memory."""
    landmark_images = faces.images[select_basis_positions(len(faces), spec)]
    novelty_features = _list_novelty_features(faces.preprocessor)
    novelty_vectors = extract_features({"pixels": landmark_images}, novelty_features, threads.map_items)
    features = spec.features + list_plugin_inputs(spec.features)
    store = recognizer.gallery.to_feature_store(features)
    landmarks = store.select_samples(recognizer.model.basis_indices, features)
    return Gallery(_index_by_feature_key({**novelty_vectors, **landmarks.vectors}))


def _index_by_feature_key(vectors: Mapping[Feature, Array]) -> dict[str, Array]:
    """Return `vectors` with each feature replaced by its stored key."""
    return {format_feature_key(feature): rows for feature, rows in vectors.items()}
