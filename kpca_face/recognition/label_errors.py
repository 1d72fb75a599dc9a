"""Detection of wrong labels from the SFace embeddings of a gallery.

An image is compared with a person by its mean cosine with that person's images, which is one inner product with their
mean embedding. One misfiled image shifts a mean only slightly, so it does not implicate the images that it resembles.
The constants were chosen on the people of `benchmarks/suspects.py --tuning`.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from kpca_face.protocols.cosine_calibration import calibrate_sface_thresholds
from kpca_face.utils.arrays import Array, ClassGroups, Indices, iter_row_blocks

MISFILED_FALSE_ACCEPT = 0.01  # An image matches another person at the decision threshold of this rate.
DUPLICATE_FALSE_ACCEPT = 0.001  # Two people match at the decision threshold of this rate.
MIN_MISFILED_MARGIN = 0.25  # By which the mean cosine with another person must exceed that with the labeled one.
MIN_GENUINE_COSINE = 0.32  # Two images with one label and a lower cosine do not match.


class SuspectReason(StrEnum):
    """Why the label of an image is suspect. Users' scripts read the values."""

    CLOSER_TO_OTHER = "closer_to_other"  # It matches another person, and clearly better than its own.
    UNMATCHED = "unmatched"  # It matches no other image of its person, while others match each other.
    AMBIGUOUS = "ambiguous"  # No two images of its person match, so any of them may be the wrong one.


class ImageError(NamedTuple):
    """An image with a suspect label. The scores are mean cosines, and `nearest_label` is None if there is one class."""

    image_index: int
    reason: SuspectReason
    own_score: float
    nearest_label: int | None
    nearest_score: float | None


class DuplicateClasses(NamedTuple):
    """Two classes that seem to be one person, and the mean cosine between their images."""

    first_label: int
    second_label: int
    score: float


class LabelErrors(NamedTuple):
    """The suspect images and the duplicate classes of a gallery, each with the strongest evidence first."""

    images: list[ImageError]
    duplicates: list[DuplicateClasses]


def find_label_errors(embeddings: Array, labels: Indices) -> LabelErrors:
    """Return the images and the pairs of classes whose labels contradict `embeddings`.

    Images that are closer to another person are found first, and are no evidence in the other two checks.

    Parameters
    ----------
    embeddings : ndarray of shape (image_count, dimension)
        SFace embeddings of unit length.
    labels : ndarray of shape (image_count,)
        The class index of each image. Every index up to the maximum occurs.
    """
    calibration = calibrate_sface_thresholds(embeddings, np.full(len(labels), np.nan), labels)
    own_scores, nearest_labels, nearest_scores = _score_images(embeddings, labels)
    matches_other = nearest_scores > calibration.get_decision_threshold(MISFILED_FALSE_ACCEPT)
    is_misfiled = matches_other & (nearest_scores > own_scores + MIN_MISFILED_MARGIN)

    trusted_indices = np.flatnonzero(~is_misfiled)
    trusted_embeddings = embeddings[trusted_indices]
    trusted_labels = labels[trusted_indices]
    duplicate_threshold = calibration.get_decision_threshold(DUPLICATE_FALSE_ACCEPT)
    duplicates = _find_duplicate_classes(trusted_embeddings, trusted_labels, duplicate_threshold)
    reasons = {
        int(trusted_indices[row]): reason
        for row, reason in _find_unmatched_images(trusted_embeddings, trusted_labels).items()
    }
    duplicate_pairs = {frozenset((pair.first_label, pair.second_label)) for pair in duplicates}
    for index in np.flatnonzero(is_misfiled).tolist():
        if frozenset((labels[index], nearest_labels[index])) not in duplicate_pairs:
            reasons[index] = SuspectReason.CLOSER_TO_OTHER

    images = []
    for index, reason in reasons.items():
        error = ImageError(index, reason, float(own_scores[index]), None, None)
        if labels.any():
            error = error._replace(nearest_label=int(nearest_labels[index]), nearest_score=float(nearest_scores[index]))
        images.append(error)
    reason_order = list(SuspectReason)
    images.sort(key=lambda error: (reason_order.index(error.reason), error.own_score, error.image_index))
    return LabelErrors(images, duplicates)


def _compute_class_means(embeddings: Array, groups: ClassGroups) -> Array:
    """Return the mean of `embeddings` for each of `groups.classes`, in the same data type."""
    class_sizes = groups.class_sizes.astype(embeddings.dtype)
    return groups.sum_rows_by_class(embeddings) / class_sizes[:, None]


def _score_images(embeddings: Array, labels: Indices) -> tuple[Array, Indices, Array]:
    """Return each image's mean cosine with the rest of its class, the nearest other class, and its mean cosine.

    The first is NaN for the only image of a class, and the last is -inf if there is no other class.
    """
    groups = ClassGroups(labels)
    class_means = _compute_class_means(embeddings, groups)
    inclusive_scores = np.empty(len(labels))
    nearest_labels = np.empty(len(labels), np.intp)
    nearest_scores = np.empty(len(labels))
    for block in iter_row_blocks(len(labels), len(class_means)):
        scores = embeddings[block] @ class_means.T
        rows = np.arange(len(scores))
        inclusive_scores[block] = scores[rows, labels[block]]
        scores[rows, labels[block]] = -np.inf
        nearest_labels[block] = scores.argmax(axis=1)
        nearest_scores[block] = scores[rows, nearest_labels[block]]
    class_sizes = groups.class_sizes[labels]
    own_sums = class_sizes * inclusive_scores - 1  # Without the cosine of the image with itself.
    own_scores = np.divide(own_sums, class_sizes - 1, out=np.full(len(labels), np.nan), where=class_sizes > 1)
    return own_scores, nearest_labels, nearest_scores


def _find_duplicate_classes(embeddings: Array, labels: Indices, threshold: float) -> list[DuplicateClasses]:
    """Return each class with its most similar earlier class, if their mean cosine exceeds `threshold`.

    A person with k names thus gives k - 1 pairs, and not every combination.
    """
    if not len(labels):
        return []
    groups = ClassGroups(labels)
    class_means = _compute_class_means(embeddings, groups)
    classes = groups.classes.tolist()
    positions = np.arange(len(classes))
    duplicates = []
    for block in iter_row_blocks(len(classes), len(classes)):
        scores = class_means[block] @ class_means[: block.stop].T
        scores[positions[block, None] <= positions[: block.stop]] = -np.inf
        for row in np.flatnonzero(scores.max(axis=1) > threshold).tolist():
            column = scores[row].argmax()
            duplicates.append(DuplicateClasses(classes[column], classes[block.start + row], float(scores[row, column])))
    return sorted(duplicates, key=lambda pair: -pair.score)


def _find_unmatched_images(embeddings: Array, labels: Indices) -> dict[int, SuspectReason]:
    """Return the reason for each image whose class has other images, of which it matches none, by its row."""
    reasons: dict[int, SuspectReason] = {}
    for indices in ClassGroups(labels).list_member_indices():
        if len(indices) < 2:
            continue
        is_unmatched = _compute_max_cosines(embeddings[indices]) < MIN_GENUINE_COSINE
        reason = SuspectReason.AMBIGUOUS if is_unmatched.all() else SuspectReason.UNMATCHED
        reasons |= dict.fromkeys(indices[is_unmatched].tolist(), reason)
    return reasons


def _compute_max_cosines(embeddings: Array) -> Array:
    """Return the highest cosine of each row of `embeddings` with another row."""
    max_cosines = np.empty(len(embeddings))
    for block in iter_row_blocks(len(embeddings), len(embeddings)):
        cosines = embeddings[block] @ embeddings.T
        np.fill_diagonal(cosines[:, block], -np.inf)
        max_cosines[block] = cosines.max(axis=1)
    return max_cosines
