"""Computing a pairwise table tile by tile, without the entries that symmetry provides."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.pairwise.quantities import PairwiseQuantity
from kpca_face.utils.arrays import Array, Indices, Mapper

TILE_SIZE = 1024
MIRROR_TEST_SAMPLES = 16
MIRROR_TOLERANCE = 1e-5  # relative to the largest entry


class _Tile(NamedTuple):
    """The samples `rows[row_slice]` against `columns[column_slice]`, to be written into `target`."""

    target: Array  # the table or half of it, with a row per sample and a column for each of `columns`
    rows: Indices
    columns: Indices
    row_slice: slice
    column_slice: slice
    is_symmetric: bool  # whether `rows` against `columns` is a symmetric matrix


def list_tile_slices(length: int) -> list[slice]:
    """Return slices of at most `TILE_SIZE` that cover `length`, of equal size so that threads finish together."""
    if not length:
        return []
    size = math.ceil(length / math.ceil(length / TILE_SIZE))
    return [slice(start, start + size) for start in range(0, length, size)]


def build_table(store: FeatureStore, quantity: PairwiseQuantity, train: Indices, mapper: Mapper = map) -> Array:
    """Return `quantity` between every sample of `store` and the samples `train`, laid out as in `PairwiseTables`.

    Two images that never train are never compared.
    """
    sample_count = len(store.vectors[quantity.feature])
    image_count = len(store.mirror_indices)
    mirror_indices = np.arange(image_count, sample_count)
    columns = np.concatenate([train, mirror_indices])
    table: Array
    if sample_count > image_count and _is_mirror_invariant(store, quantity, train):
        table = np.empty((image_count, len(columns)), quantity.dtype)
        original_half, mirror_half = np.split(table, 2, axis=1)
        tiles = [*_iter_tiles(original_half, train, train), *_iter_tiles(mirror_half, train, mirror_indices)]
    else:
        table = np.empty((sample_count, len(columns)), quantity.dtype)
        tiles = list(_iter_tiles(table, columns, columns))
    list(mapper(partial(_fill_tile, store, quantity), tiles))
    return table


def _iter_tiles(target: Array, training_rows: Indices, columns: Indices) -> Iterator[_Tile]:
    """Yield the upper triangle of `training_rows` against `columns`, and then all other rows of `target`."""
    column_slices = list_tile_slices(len(columns))
    for row_slice, column_slice in combinations_with_replacement(column_slices, 2):
        yield _Tile(target, training_rows, columns, row_slice, column_slice, is_symmetric=True)
    all_rows = np.arange(len(target))
    other_rows = np.delete(all_rows, training_rows)
    for row_slice, column_slice in product(list_tile_slices(len(other_rows)), column_slices):
        yield _Tile(target, other_rows, columns, row_slice, column_slice, is_symmetric=False)


def _fill_tile(store: FeatureStore, quantity: PairwiseQuantity, tile: _Tile) -> None:
    """Compute `quantity` on `tile`, and write it and any transposed counterpart into `tile.target`."""
    is_diagonal = tile.is_symmetric and tile.row_slice == tile.column_slice
    has_same_samples = is_diagonal and tile.rows is tile.columns
    rows = tile.rows[tile.row_slice]
    columns = rows if has_same_samples else tile.columns[tile.column_slice]
    values = SamplePairs(store, rows, store, columns).compute_matrix(quantity)
    if is_diagonal and not has_same_samples:
        values = (values + values.T) / 2  # k(x, y′) and k(y, x′) must be equal, but are rounded differently.
    tile.target[rows, tile.column_slice] = values
    if tile.is_symmetric and not is_diagonal:
        tile.target[tile.rows[tile.column_slice], tile.row_slice] = values.T


def _is_mirror_invariant(store: FeatureStore, quantity: PairwiseQuantity, train: Indices) -> bool:
    """Return whether mirroring both images leaves `quantity` unchanged, on a subsample of `train`.

    This is measured, because it holds for a grid of patches only if the grid divides the image evenly.
    """
    if not quantity.may_be_mirror_invariant:
        return False
    originals = train[:: 1 + len(train) // MIRROR_TEST_SAMPLES]
    mirrors = store.mirror_indices[originals]
    original_values = SamplePairs(store, originals, store, originals).compute_matrix(quantity)
    mirror_values = SamplePairs(store, mirrors, store, mirrors).compute_matrix(quantity)
    return bool(np.abs(original_values - mirror_values).max() <= MIRROR_TOLERANCE * np.abs(original_values).max())
