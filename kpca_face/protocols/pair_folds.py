"""The division of a list of verification pairs into folds."""

from itertools import groupby

import numpy as np

from kpca_face.datasets.pair_list import PairList
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array, Indices

DEFAULT_PAIR_FOLD_COUNT = 10  # As in LFW's protocol.
MIN_FOLD_COUNT = 2


def divide_pairs(pair_list: PairList, fold_count: int | None) -> list[Indices]:
    """Return the pairs of each fold, with shape (pairs, 2). The sizes of the folds differ by at most 1.

    The folds are consecutive blocks of the list if each block then has genuine and impostor pairs. Otherwise each kind
    is divided into blocks separately. `fold_count` defaults to the number that the list states or implies, or else 10.

    Raises
    ------
    UserError
        If there are fewer genuine pairs or impostor pairs than folds.
    """
    is_genuine = pair_list.is_genuine
    genuine_indices = np.flatnonzero(is_genuine)
    impostor_indices = np.flatnonzero(~is_genuine)
    max_fold_count = min(len(genuine_indices), len(impostor_indices))
    counts_text = f"the list has {len(genuine_indices)} pairs of one person and {len(impostor_indices)} of two"
    if max_fold_count < MIN_FOLD_COUNT:
        raise UserError(f"{counts_text}, but verification needs {MIN_FOLD_COUNT} of each. Add pairs to split.file.")
    if fold_count is None:
        default_count = min(DEFAULT_PAIR_FOLD_COUNT, max_fold_count)
        fold_count = pair_list.fold_count or _infer_fold_count(is_genuine) or default_count
    if fold_count > max_fold_count:
        raise UserError(f"split.folds is {fold_count}, but {counts_text}. Decrease it to {max_fold_count} or less.")

    blocks = np.array_split(np.arange(len(is_genuine)), fold_count)
    if not all(is_genuine[block].any() and not is_genuine[block].all() for block in blocks):
        genuine_blocks = np.array_split(genuine_indices, fold_count)
        # Reversed twice, so that the larger impostor blocks come last, and join the smaller genuine blocks.
        impostor_blocks = np.array_split(impostor_indices[::-1], fold_count)[::-1]
        blocks = [np.union1d(*parts) for parts in zip(genuine_blocks, impostor_blocks, strict=True)]
    return [pair_list.pairs[block] for block in blocks]


def _infer_fold_count(is_genuine: Array) -> int | None:
    """Return the number of folds if equal runs of genuine and impostor pairs alternate, as in LFW's lists."""
    run_lengths = [len(list(run)) for _, run in groupby(is_genuine.tolist())]
    fold_count, remainder = divmod(len(run_lengths), 2)
    has_equal_runs = len(set(run_lengths)) == 1 and run_lengths[0] > 1
    return fold_count if has_equal_runs and not remainder and fold_count >= MIN_FOLD_COUNT else None
