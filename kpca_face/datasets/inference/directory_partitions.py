"""Detection of a stored split from directory names, such as `train/` and `test/`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from kpca_face.datasets.inference.keywords import GENERIC_NOUN, split_camel_case
from kpca_face.datasets.inference.paths import get_root_prefix_length

# A name that denotes a partition even without a counterpart.
PARTITION_NAME = rf"(?:train(?:ing)?|test(?:ing)?|validation|gallery|probes?)[ _-]?{GENERIC_NOUN}?"
TRAIN_KEYWORD = (
    rf"(?<![a-z])(?:train(?:ing)?|gallery|enroll?(?:ed|ment)?|known|references?){GENERIC_NOUN}?(?![a-z])|训练"
)
HELD_OUT_KEYWORD = (
    rf"(?<![a-z])(?:test(?:ing|s)?|e?val(?:id|idation|uation)?|dev|probes?|query|unknown){GENERIC_NOUN}?(?![a-z])|测试"
)
VALIDATION_KEYWORD = r"(?<![a-z])(?:val|dev)"


def infer_directory_partitions(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the partition of each image, from the first directory level that has only partition names.

    Public collections are distributed in this documented layout, for example as `train data/` and `test data/`.

    Returns
    -------
    partitions : list of str
        "train", "test" or "" (unused) for each path. The list is empty if the directories define no split.
    inner_paths : list of str
        Each path without its partition directory, or unchanged if there is no split.
    """
    split_paths = [path.split("/") for path in paths]
    common_depth = min(map(len, split_paths)) - 1
    for depth in range(common_depth):
        directories = sorted({parts[depth] for parts in split_paths})
        if find_partition_directories(set(directories)) != directories:
            continue
        partitions = [_classify_directory(directory) for directory in directories]
        if "train" in partitions and len(set(partitions)) > 1:
            partition_by_directory = dict(zip(directories, resolve_partitions(partitions), strict=True))
            image_partitions = [partition_by_directory[parts[depth]] for parts in split_paths]
            return image_partitions, _strip_partition_directories(split_paths, depth)
    return [], list(paths)


def resolve_partitions(partitions: Sequence[str]) -> list[str]:
    """Return `partitions` with each "val" replaced by "test" if there is no test partition, or else by "" (unused)."""
    replacement = "" if "test" in partitions else "test"
    return [replacement if partition == "val" else partition for partition in partitions]


def find_partition_directories(directories: set[str]) -> list[str]:
    """Return the sorted `directories` that are named after a partition.

    A keyword within a longer name counts only if most directories have one and both training and held-out keywords
    occur. LFW's `Val_Kilmer` is therefore a person.
    """
    words_by_directory = {directory: split_camel_case(directory) for directory in directories}
    train_directories = {name for name, words in words_by_directory.items() if re.search(TRAIN_KEYWORD, words)}
    held_out_directories = {name for name, words in words_by_directory.items() if re.search(HELD_OUT_KEYWORD, words)}
    keyword_directories = train_directories | held_out_directories
    if train_directories and held_out_directories and len(keyword_directories) > len(directories) / 2:
        return sorted(keyword_directories)
    return sorted(name for name, words in words_by_directory.items() if re.fullmatch(PARTITION_NAME, words))


def _classify_directory(directory: str) -> str:
    """Return "train", "val" or "test" for the name of a partition directory."""
    words = split_camel_case(directory)
    if re.search(TRAIN_KEYWORD, words):
        return "train"
    if re.search(VALIDATION_KEYWORD, words):
        return "val"
    return "test"


def _strip_partition_directories(split_paths: list[list[str]], depth: int) -> list[str]:
    """Return each path without its directory at `depth` and its partition's root, as `images/` in `train/images/`."""
    directories = [parts[depth] for parts in split_paths]
    inner_paths = ["/".join(parts[:depth] + parts[depth + 1 :]) for parts in split_paths]
    paths_by_directory = defaultdict(list)
    for directory, path in zip(directories, inner_paths, strict=True):
        paths_by_directory[directory].append(path)
    prefix_lengths = {directory: get_root_prefix_length(paths) for directory, paths in paths_by_directory.items()}
    return [path[prefix_lengths[directory] :] for directory, path in zip(directories, inner_paths, strict=True)]
