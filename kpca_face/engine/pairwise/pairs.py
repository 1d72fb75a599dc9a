"""The pairs of samples on which a kernel is evaluated."""

from typing import Self, cast

import numpy as np

from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.pairwise.quantities import InnerProducts, PairwiseQuantity, compute_squared_norms
from kpca_face.engine.pairwise.tables import PairwiseTables
from kpca_face.utils.arrays import Array, Indices


def get_squared_norms(store: FeatureStore, feature: Feature) -> Array:
    """Return the squared norm of each vector of `feature`, which is computed once per `store`."""
    if feature not in store.squared_norms:
        store.squared_norms[feature] = compute_squared_norms(store.vectors[feature])
    return store.squared_norms[feature]


class SamplePairs:
    """Each of the samples `rows` of `left` against each of the samples `columns` of `right`.

    A matrix has the shape (rows, columns). It is read from `tables` if they have it, and computed at most once.
    """

    def __init__(
        self,
        left: FeatureStore,
        rows: Indices | slice,
        right: FeatureStore,
        columns: Indices | slice,
        tables: PairwiseTables | None = None,
    ) -> None:
        self._left = left
        self._rows = rows
        self._right = right
        self._columns = columns
        self._tables = tables
        self._matrices: dict[PairwiseQuantity | Feature, Array] = {}  # A feature stands for its squared distances.
        self.median_distances: dict[Feature, float] = {}  # memoized, since every candidate for a width needs it

    @classmethod
    def from_stores(cls, left: FeatureStore, right: FeatureStore) -> Self:
        """Return all samples of `left` against all samples of `right`."""
        return cls(left, slice(None), right, slice(None))

    def get_matrix(self, quantity: PairwiseQuantity) -> Array:
        """Return the read-only float64 matrix of `quantity`."""
        if quantity not in self._matrices:
            self._store_matrix(quantity, self.compute_matrix(quantity).astype(np.float64, copy=False))
        return self._matrices[quantity]

    def get_squared_distances(self, feature: Feature) -> Array:
        """Return the read-only matrix of squared Euclidean distances between the vectors of `feature`."""
        if feature not in self._matrices:
            distances = self.get_matrix(InnerProducts(feature)) * -2
            distances += self.get_left_squared_norms(feature)[:, None]
            distances += get_squared_norms(self._right, feature)[self._columns]
            self._store_matrix(feature, np.maximum(distances, 0, out=distances))
        return self._matrices[feature]

    def get_left_squared_norms(self, feature: Feature) -> Array:
        """Return the squared norm of `feature` for each row."""
        return get_squared_norms(self._left, feature)[self._rows]

    def get_left_vectors(self, feature: Feature) -> Array:
        """Return the vector of `feature` for each row."""
        return self._left.vectors[feature][self._rows]

    def compute_matrix(self, quantity: PairwiseQuantity) -> Array:
        """Return a new matrix of `quantity`, in the quantity's own dtype."""
        if self._tables and quantity in self._tables.matrices:
            return self._tables.get_submatrix(quantity, cast(Indices, self._rows), cast(Indices, self._columns))
        left_vectors = self.get_left_vectors(quantity.feature)
        if self._left is self._right and self._rows is self._columns:
            return quantity(left_vectors, left_vectors)  # One object lets the quantity use the symmetry.
        return quantity(left_vectors, self._right.vectors[quantity.feature][self._columns])

    def _store_matrix(self, key: PairwiseQuantity | Feature, matrix: Array) -> None:
        """Memoize `matrix` as read-only, since several terms may share it."""
        matrix.flags.writeable = False
        self._matrices[key] = matrix
