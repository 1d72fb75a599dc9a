"""Precomputed pairwise quantities, from which each fit takes a slice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kpca_face.engine.pairwise.quantities import PairwiseQuantity
from kpca_face.utils.arrays import Array, Indices


@dataclass(frozen=True)
class PairwiseTables:
    """Each quantity between every sample and every training sample.

    Attributes
    ----------
    matrices
        An array of shape (samples, training samples) for each quantity. The columns of the mirror images, if any,
        are the second half. A mirror-invariant quantity has no rows for mirror images.
    column_indices
        The column of each sample. It is out of range for a sample that never trains, so that reading it fails.
    mirror_indices
        The sample index of each image's mirror image, or -1 if it has none.
    """

    matrices: Mapping[PairwiseQuantity, Array]
    column_indices: Indices
    mirror_indices: Indices

    def get_submatrix(self, quantity: PairwiseQuantity, rows: Indices, columns: Indices) -> Array:
        """Return `quantity` between the samples `rows` and the training samples `columns`."""
        table = self.matrices[quantity]
        table_columns = self.column_indices[columns]
        is_omitted = rows >= len(table)
        if not is_omitted.any():
            return table[rows].take(table_columns, axis=1)
        # With ′ for the mirror image, k(x′, y) = k(x, y′).
        mirrored_images = np.flatnonzero(self.mirror_indices >= 0)
        original_rows = mirrored_images[rows[is_omitted] - len(table)]
        column_count = table.shape[1]
        mirrored_columns = (table_columns + column_count // 2) % column_count
        submatrix = np.empty((len(rows), len(columns)), table.dtype)
        submatrix[~is_omitted] = table[rows[~is_omitted]].take(table_columns, axis=1)
        submatrix[is_omitted] = table[original_rows].take(mirrored_columns, axis=1)
        return submatrix
