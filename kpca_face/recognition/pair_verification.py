"""Verification of two photos, by the decision policy of a model that has enrolled one of them."""

from dataclasses import dataclass

import numpy as np

from kpca_face.datasets.images import LazyImage
from kpca_face.datasets.preprocessing import NO_FACE, NO_MAIN_FACE, PreprocessedFace
from kpca_face.engine.features.store import FeatureStore
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.protocols.calibration import validate_false_accept_rate
from kpca_face.protocols.cosine_calibration import FALSE_ACCEPT_RATES, calibrate_sface_thresholds
from kpca_face.protocols.decision import CosinePolicy
from kpca_face.recognition.embeddings import EMBEDDING, PREPROCESSOR
from kpca_face.recognition.image_arrays import stack_views
from kpca_face.recognition.image_inputs import ImageSource, MemoryImage
from kpca_face.recognition.photo_reader import Probe, Unreadable, read_face_batches
from kpca_face.utils.parallel import ThreadWorkers

POLICY = CosinePolicy(EMBEDDING)
MIN_FALSE_ACCEPT_RATE = FALSE_ACCEPT_RATES.min()


@dataclass(frozen=True)
class Verification:
    """The result of `verify_pair`. Its truth value is `same`.

    Attributes
    ----------
    same : bool
        Whether `score` exceeds `decision_threshold`.
    score : float
        The cosine of the two embeddings, less a penalty if both faces are of poor quality.
    decision_threshold : float
        The threshold for the requested false-accept rate.
    """

    same: bool
    score: float
    decision_threshold: float

    def __bool__(self) -> bool:
        return self.same


def verify_sources(first: ImageSource, second: ImageSource, false_accept: float | None) -> Verification:
    """Compare the main faces of two photos, at the rate `false_accept` or else the policy's default.

    Raises
    ------
    UserError
        If a photo is unreadable or has no clear main face, or if neither face is good enough to enroll.
    """
    if false_accept is None:
        false_accept = POLICY.default_false_accept
    validate_false_accept_rate(false_accept)
    if false_accept < MIN_FALSE_ACCEPT_RATE:
        raise UserError(f"the false-accept rate must be at least {MIN_FALSE_ACCEPT_RATE:g}, not {false_accept:g}.")
    threads = ThreadWorkers()
    probes = [_read_main_face(source, threads) for source in (first, second)]
    inputs = stack_views([probe.face for probe in probes])
    store = FeatureStore.from_inputs(inputs, POLICY.features, mapper=threads.map_items)
    rejections = POLICY.find_rejections(store)
    if len(rejections) == len(probes):
        reasons = " and ".join(f"{probes[row].path} ({reason})" for row, reason in rejections.items())
        raise UserError(f"neither face is good enough to compare: {reasons}. Use at least one sharp photo.")
    return verify_features(store, false_accept)


def verify_features(store: FeatureStore, false_accept: float) -> Verification:
    """Compare the two faces whose `POLICY.features` are in `store`.

    The better face is the reference, so the result does not depend on their order.
    """
    qualities = store.vectors[POLICY.quality][:, 0]
    order = qualities.argsort()
    probe = store.select_samples(order[:1], POLICY.features)
    reference = store.select_samples(order[1:], POLICY.features)
    labels = np.zeros(1, np.intp)
    constant_classifier_scores = np.zeros((1, 1))
    score = POLICY.compute_scores(constant_classifier_scores, probe, reference, labels).item()
    calibration = calibrate_sface_thresholds(reference.vectors[EMBEDDING], qualities[order[1:]], labels)
    decision_threshold = calibration.get_decision_threshold(false_accept)
    return Verification(score > decision_threshold, score, decision_threshold)


def _read_main_face(source: ImageSource, threads: ThreadWorkers) -> Probe:
    """Return the face that `train` would enroll from the photo `source`, or raise `UserError` if there is none."""
    if not isinstance(source, MemoryImage) and source.is_dir():
        raise UserError(f"{source} is a directory. Give one photo.")
    [[result]] = read_face_batches([[source]], PREPROCESSOR, _extract_main_face, threads)
    if isinstance(result, Unreadable):
        raise UserError(result.reason)
    return result


def _extract_main_face(photo: LazyImage) -> list[PreprocessedFace]:
    """Return a list of the main face of `photo`, or raise `UserError` if there is no face or no clear main one."""
    [face] = PREPROCESSOR.extract_faces(photo)
    if face.rejection_reason == NO_FACE:
        raise UserError(f"{photo.name}: no face was detected. Use a photo that shows the whole face.")
    if face.rejection_reason == NO_MAIN_FACE:
        faces = PREPROCESSOR.extract_faces(photo, all_faces=True)
        boxes = format_truncated_list(str(list(face.box or ())) for face in faces)
        raise UserError(
            f"{photo.name} has no clear main face. Crop it to one of these [left, top, width, height]: {boxes}."
        )
    return [face]
