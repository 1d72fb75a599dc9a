"""The thumbnail of each enrolled image, by which duplicates are detected."""

import math
from dataclasses import dataclass

import numpy as np

from kpca_face.datasets.images import resize_image
from kpca_face.engine.features.base import PIXELS, Batch, Feature
from kpca_face.engine.features.filters import Resize, SymmetricFilter
from kpca_face.recognition.face_check import standardize_rows
from kpca_face.utils.arrays import Array, Indices, iter_row_blocks
from kpca_face.utils.libraries import IMPORT_LOCK

THUMBNAIL_SIZE = (32, 32)
DUPLICATE_CORRELATION = 0.9995  # A recompressed copy exceeds it, and two distinct photos do not.
BLOCK_SIZE = 8  # Of the square blocks of a thumbnail whose sums index it.
RADIUS_MARGIN = 1.01  # Absorbs the rounding error of float32.


@dataclass(frozen=True)
class Thumbnail(SymmetricFilter):
    """The image resized to `THUMBNAIL_SIZE`, as uint8."""

    source: Feature = Resize(PIXELS)  # noqa: RUF009  The default is immutable.

    def compute_values(self, batch: Batch) -> Array:
        thumbnails = [np.rint(255 * resize_image(image, THUMBNAIL_SIZE)) for image in batch.get_values(self.source)]
        return np.array(thumbnails, np.uint8)


def find_conflicting_duplicates(thumbnails: Array, labels: Indices) -> list[tuple[int, int]]:
    """Return the sorted index pairs of `thumbnails` that show one image, possibly mirrored, under different `labels`.

    The image with the lower label is first in each pair.
    """
    rows = standardize_rows(thumbnails)
    images = rows.reshape(-1, *THUMBNAIL_SIZE)
    candidates = _find_candidate_pairs(images)
    candidates = candidates[labels[candidates[:, 0]] != labels[candidates[:, 1]]]
    conflicts = []
    for block in iter_row_blocks(len(candidates), rows.shape[1]):
        pairs = candidates[block]
        first_images = images[pairs[:, 0]]
        second_images = images[pairs[:, 1]]
        correlations = np.einsum("ijk,ijk->i", first_images, second_images)
        mirrored_correlations = np.einsum("ijk,ijk->i", first_images, second_images[:, :, ::-1])
        is_duplicate = np.maximum(correlations, mirrored_correlations) > DUPLICATE_CORRELATION
        for first, second in pairs[is_duplicate].tolist():
            conflicts.append((first, second) if labels[first] < labels[second] else (second, first))
    return sorted(conflicts)


def _find_candidate_pairs(images: Array) -> Indices:
    """Return index pairs that include all duplicates among the standardized `images`, without comparing every pair.

    A k-d tree searches the sums of each block and its mirror block. That projection is orthonormal, so it never
    increases a distance, and it is invariant to mirroring.
    """
    with IMPORT_LOCK:
        from scipy.spatial import KDTree

    block_count = THUMBNAIL_SIZE[0] // BLOCK_SIZE
    blocks = images.reshape(-1, block_count, BLOCK_SIZE, block_count, BLOCK_SIZE)
    block_sums = blocks.sum(axis=(2, 4))
    symmetric_sums = (block_sums + block_sums[:, :, ::-1])[:, :, : block_count // 2]
    projections = symmetric_sums.reshape(len(images), -1) / math.sqrt(2 * BLOCK_SIZE**2)
    indices = np.flatnonzero(images.any(axis=(1, 2)))  # A blank image correlates with no other.
    radius = RADIUS_MARGIN * math.sqrt(2 - 2 * DUPLICATE_CORRELATION)
    pairs: Indices = KDTree(projections[indices]).query_pairs(radius, output_type="ndarray")
    return indices[pairs]
