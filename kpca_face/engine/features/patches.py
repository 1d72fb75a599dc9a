"""Normalized patches of a feature, which the local kernel compares."""

from dataclasses import dataclass

import numpy as np

from kpca_face.engine.features.base import EPSILON, Batch, Feature
from kpca_face.utils.arrays import Array, to_unit_float64


@dataclass(frozen=True)
class NormalizedPatches(Feature):
    """A grid of `rows` × `columns` patches of `source`, each centered and scaled to unit length.

    The values have shape (n_images, n_patches, n_values). Smaller patches are padded with zeros.
    """

    source: Feature
    rows: int
    columns: int

    def compute_values(self, batch: Batch) -> Array:
        maps = np.atleast_3d(to_unit_float64(batch.get_values(self.source)))
        image_count, height, width = maps.shape[:3]
        patches = []
        for patch_row in np.array_split(maps, min(self.rows, height), axis=1):
            for patch in np.array_split(patch_row, min(self.columns, width), axis=2):
                patches.append(patch.reshape(image_count, -1))
        max_patch_size = patches[0].shape[1]  # array_split puts the larger parts first.
        normalized = np.zeros((image_count, len(patches), max_patch_size), np.float32)
        for index, patch in enumerate(patches):
            centered = patch - patch.mean(axis=1, keepdims=True)
            norms = np.linalg.norm(centered, axis=1, keepdims=True)
            normalized[:, index, : patch.shape[1]] = centered / (norms + EPSILON**0.5)
        return normalized

    def compute_vectors(self, batch: Batch) -> Array:
        """Return the values without flattening them, because the kernel compares each patch separately."""
        return batch.get_values(self)
