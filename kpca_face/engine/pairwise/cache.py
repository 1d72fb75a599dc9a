"""The source of pairwise matrices for fits on one set of images."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any, Self, cast

import numpy as np

from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.pairwise import table_building
from kpca_face.engine.pairwise.pairs import SamplePairs, get_squared_norms
from kpca_face.engine.pairwise.quantities import InnerProducts, PairwiseQuantity
from kpca_face.engine.pairwise.tables import PairwiseTables
from kpca_face.utils.arrays import Array, Indices, Mapper

ROW_CHUNK_ENTRIES = 2**16  # few enough to stay in the CPU cache
MAX_MEMOIZED_PAIR_COUNT = 100_000
MAX_MEMO_SIZE = 32  # enough for two splits and their folds


class PairwiseCache:
    """Provides the `SamplePairs` within `store`: as slices of `tables`, or else computed from the vectors."""

    def __init__(self, store: FeatureStore, tables: PairwiseTables | None = None) -> None:
        self.store = store
        self.tables = tables
        self._recent_pairs: dict[tuple[bytes, bytes], SamplePairs] = {}
        self._search_caches: dict[bytes, dict[Any, Any]] = {}

    @classmethod
    def from_quantities(
        cls,
        store: FeatureStore,
        quantities: Sequence[PairwiseQuantity],
        train: Indices,
        retained_features: Collection[Feature] = (),
        mapper: Mapper = map,
    ) -> Self:
        """Return a cache with a table of each of `quantities`, between all samples and the samples `train`.

        This consumes `store`. To lower the peak memory, the vectors of each feature except `retained_features` are
        deleted from it as soon as their tables are complete, largest first.
        """
        vectors = cast(dict[Feature, Array], store.vectors)
        sample_count = max(map(len, vectors.values()))
        mirror_columns = np.arange(len(store.mirror_indices), sample_count)
        columns = np.concatenate([train, mirror_columns])
        column_indices = np.full(sample_count, sample_count)
        column_indices[columns] = np.arange(len(columns))
        squared_norms = {
            quantity.feature: get_squared_norms(store, quantity.feature)
            for quantity in quantities
            if isinstance(quantity, InnerProducts)
        }
        matrices = {}
        pending = sorted(quantities, key=lambda quantity: vectors[quantity.feature].nbytes)
        while pending:
            quantity = pending.pop()
            matrices[quantity] = table_building.build_table(store, quantity, train, mapper)
            is_still_needed = any(other.feature == quantity.feature for other in pending)
            if not is_still_needed and quantity.feature not in retained_features:
                del vectors[quantity.feature]
        retained_vectors = {feature: vectors[feature] for feature in retained_features}
        return cls(
            FeatureStore(retained_vectors, store.mirror_indices, squared_norms, store.image_shape),
            PairwiseTables(matrices, column_indices, store.mirror_indices),
        )

    def get_pairs(self, rows: Indices, columns: Indices) -> SamplePairs:
        """Return every pair of one sample index from `rows` and one from `columns`.

        Small slices of the tables are memoized, since every method and grid point asks for the same ones.
        """
        if self.tables is None or len(rows) * len(columns) > MAX_MEMOIZED_PAIR_COUNT:
            return self._create_pairs(rows, columns)
        key = (rows.tobytes(), columns.tobytes())
        pairs = self._recent_pairs.get(key)
        if pairs is not None:
            return pairs
        if len(self._recent_pairs) >= MAX_MEMO_SIZE:
            self._recent_pairs.clear()
        return self._recent_pairs.setdefault(key, self._create_pairs(rows, columns))

    def get_search_cache(self, folds_key: bytes) -> dict[Any, Any]:
        """Return the dictionary in which all methods share their tuning results on the folds `folds_key`."""
        if len(self._search_caches) >= MAX_MEMO_SIZE:
            self._search_caches.clear()
        return self._search_caches.setdefault(folds_key, {})

    def compute_kernel_matrices(
        self, kernels: Sequence[Callable[[SamplePairs], Array]], indices: Indices, pairs: SamplePairs
    ) -> list[Array]:
        """Return the square matrix of each of `kernels` on the samples `indices`, whose pairs are `pairs`.

        Large matrices are filled tile by tile, one triangle from the other, with no full-size intermediate.
        """
        size = len(indices)
        if size <= 2 * table_building.TILE_SIZE:
            values = [kernel(pairs) for kernel in kernels]  # A constant kernel gives a scalar.
            return [value if value.ndim else np.broadcast_to(value, (size, size)) for value in values]
        matrices = [np.empty((size, size)) for _ in kernels]
        tiles = [(tile_slice, indices[tile_slice]) for tile_slice in table_building.list_tile_slices(size)]
        for (row_slice, rows), (column_slice, columns) in combinations_with_replacement(tiles, 2):
            tile_pairs = self.get_pairs(rows, columns)
            for matrix, kernel in zip(matrices, kernels, strict=True):
                tile = kernel(tile_pairs)
                matrix[row_slice, column_slice] = tile
                matrix[column_slice, row_slice] = tile.T
        return matrices

    def iter_row_chunks(self, indices: Indices) -> Iterator[tuple[slice, SamplePairs]]:
        """Yield consecutive slices of `indices`, each with the pairs of its samples against all of `indices`."""
        row_count = max(ROW_CHUNK_ENTRIES // len(indices), 1)
        for start in range(0, len(indices), row_count):
            chunk = slice(start, start + row_count)
            yield chunk, self._create_pairs(indices[chunk], indices)

    def _create_pairs(self, rows: Indices, columns: Indices) -> SamplePairs:
        """Return new pairs of `rows` against `columns`."""
        return SamplePairs(self.store, rows, self.store, columns, self.tables)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the memoized results, which a worker does not need."""
        return PairwiseCache, (self.store, self.tables)
