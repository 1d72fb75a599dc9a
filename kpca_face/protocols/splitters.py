"""A generator of splits for each value of `split.kind`.

Each generator takes the full split (in which every image trains), the face set and the config's `split` section. It
raises a `UserError` if the face set cannot be divided as that section asks.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from kpca_face.config import Split as SplitOptions
from kpca_face.datasets.face_set import FaceSet
from kpca_face.datasets.pair_list import read_pairs
from kpca_face.datasets.published_splits import (
    SplitFamily,
    find_split_families,
    resolve_split_family,
    select_split_family,
)
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.protocols.calibration import MIN_CALIBRATION_PEOPLE
from kpca_face.protocols.pair_folds import divide_pairs
from kpca_face.protocols.split import Split
from kpca_face.protocols.split_file import find_split_file, read_split_file
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array, Indices, rank_within_class

DEFAULT_FOLD_COUNT = 5
ROUNDING_TOLERANCE = 1e-9  # Rounds a product up if it is below an exact half only by floating-point error.
IMPOSTOR_RANDOM_STREAM = 1  # Makes the choice of impostors independent of the choice of training images.


def build_splits(faces: FaceSet, options: SplitOptions) -> list[Split]:
    """Return the splits of `faces` that `options` describes.

    Raises
    ------
    UserError
        If `faces` has too few people or images, or if a file or pattern in `options` does not match it.
    """
    full_split = Split(
        faces.labels, faces.first_duplicate_indices, np.arange(len(faces)), no_face_indices=faces.no_face_indices
    )
    if options.file and not options.is_verification:
        splits = list(_generate_saved_splits(options.file, full_split, faces, options))
    else:
        splits = list(SPLIT_GENERATORS[options.kind](full_split, faces, options))
    if not any(len(split.test) for split in splits):
        raise UserError("no image is left to test that differs from the training images. Add images.")
    if options.strangers:
        return [_exclude_impostors(split, options.strangers, options.seed) for split in splits]
    return splits


def generate_random_splits(full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield `options.repeats` splits, each of which trains on `options.train` random images per person.

    Each split has its own random stream, so its order of images does not depend on `repeats` or `train`.
    """
    _enforce_split_limit(options.repeats, len(faces))
    _validate_partition_sizes(faces, options)
    for number in range(options.repeats):
        sort_keys = np.random.default_rng([options.seed, number]).random(len(faces))
        yield _partition_within_classes(full_split, options, number, sort_keys)


def generate_first_split(full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield one split, which trains on the first `options.train` images of each person."""
    _validate_partition_sizes(faces, options)
    yield _partition_within_classes(full_split, options, 0, sort_keys=full_split.train)


def generate_leave_one_out_splits(full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield a split for each image, which tests that image and trains on all others.

    A person's only image is not tested, because that person would have no training image.
    """
    _enforce_split_limit(len(faces), len(faces))
    class_sizes = np.bincount(faces.labels)
    testable_indices = full_split.train[class_sizes[faces.labels] > 1]
    for number, image_index in enumerate(testable_indices):
        train = np.delete(full_split.train, image_index)
        yield full_split.partition_samples(number, train, np.array([image_index]), options.keeps_duplicates)


def generate_k_fold_splits(full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield `options.folds` stratified splits, which together test each image once.

    The sizes of the folds differ by at most 1, both in total and for each person.
    """
    fold_count = options.folds or DEFAULT_FOLD_COUNT
    _require_images_per_person(faces, "k-fold tests every image", min_images=2, suggested_min_images=2)
    if fold_count > len(faces):
        raise UserError(f"split.folds is {fold_count}, but there are only {len(faces)} images. Decrease split.folds.")
    _enforce_split_limit(fold_count, len(faces))
    sort_keys = np.random.default_rng(options.seed).random(len(faces))
    stratified_order = np.lexsort((sort_keys, faces.labels))
    for number in range(fold_count):
        test = stratified_order[number::fold_count]
        train = np.delete(full_split.train, test)
        yield full_split.partition_samples(number, train, test, options.keeps_duplicates)


def generate_fixed_split(full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield one split, which trains on the paths that match `options.gallery`.

    It tests the paths that match `options.probes`, or by default all other images.
    """
    if options.gallery is None:
        raise UserError("a fixed split needs split.gallery: a regular expression for the paths of the training images")
    is_gallery = match_image_paths(faces, options.gallery, "split.gallery")
    is_probe = ~is_gallery if options.probes is None else match_image_paths(faces, options.probes, "split.probes")
    overlapping_paths = [faces.paths[index] for index in np.flatnonzero(is_gallery & is_probe).tolist()]
    if overlapping_paths:
        raise UserError(
            f"split.gallery and split.probes both match {format_truncated_list(overlapping_paths)}. "
            "Change one of them, so that they do not overlap."
        )
    train = np.flatnonzero(is_gallery)
    test = np.flatnonzero(is_probe)
    _validate_explicit_split(faces, options, train, test, "split.gallery")
    yield full_split.partition_samples(0, train, test, options.keeps_duplicates)


def generate_stored_splits(full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield the splits that the dataset itself defines, by train and test directories or by index lists or masks."""
    if not {"train", "test"} <= set(faces.partitions):
        source = faces.split_source
        families = find_split_families(source) if source else []
        if not source or not families:
            raise UserError(
                f"{faces.name} has no split of its own, such as train and test directories. "
                "Set split.file, or use another split.kind."
            )
        yield from _generate_published_splits(select_split_family(families, source), full_split, faces, options)
        return
    partitions = np.array(faces.partitions)
    train = np.flatnonzero(partitions == "train")
    test = np.flatnonzero(partitions == "test")
    _validate_explicit_split(faces, options, train, test, f"the split of {faces.name}")
    yield full_split.partition_samples(0, train, test, options.keeps_duplicates)


def generate_pair_splits(full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield a split for each fold of the pair list, which trains on the images and pairs of the other folds.

    An image that a fold tests is excluded from its fit and its decision threshold, even if another fold uses it too.
    """
    pair_list = read_pairs(options.file or faces.pairs_file, faces.paths, faces.owners)
    folds = divide_pairs(pair_list, options.folds)
    limits.enforce_limit("folds × pairs", len(folds) * len(pair_list.pairs), limits.MAX_SPLIT_ROWS, "Use fewer folds.")
    for number, pairs in enumerate(folds):
        test = np.unique(pairs)
        other_pairs = np.concatenate(folds[:number] + folds[number + 1 :])
        excluded_images = np.concatenate([test, full_split.no_face_indices])
        excluded_originals = full_split.original_indices[excluded_images]
        paired_originals = full_split.original_indices[other_pairs]
        is_excluded = np.isin(paired_originals, excluded_originals)
        training_pairs = other_pairs[~is_excluded.any(axis=1)]
        training_labels = full_split.labels[training_pairs]
        is_genuine = training_labels[:, 0] == training_labels[:, 1]
        if is_genuine.all() or not is_genuine.any():
            raise UserError(
                f"fold {number + 1} shares its images with all the other pairs of one person, or all those of two. "
                "Give each fold its own people, or increase split.folds."
            )
        training_images = other_pairs[~is_excluded]
        train = np.unique(training_images)
        yield replace(full_split, number=number, train=train, test=test, pairs=pairs, training_pairs=training_pairs)


SPLIT_GENERATORS = {
    "random": generate_random_splits,
    "first": generate_first_split,
    "leave-one-out": generate_leave_one_out_splits,
    "k-fold": generate_k_fold_splits,
    "fixed": generate_fixed_split,
    "stored": generate_stored_splits,
    "pairs": generate_pair_splits,
}


def match_image_paths(faces: FaceSet, pattern: str, config_key: str) -> Array:
    """Return a mask of the images in `faces` whose path contains a match of the regular expression `pattern`.

    Raises
    ------
    UserError
        If no path matches. The message names `config_key` as the source of `pattern`.
    """
    regex = re.compile(pattern)
    is_match = np.array([regex.search(path) is not None for path in faces.paths])
    if not is_match.any():
        raise UserError(f"{config_key}: '{pattern}' matches no image. The dataset's paths look like {faces.paths[0]}.")
    return is_match


def _generate_saved_splits(path: Path, full_split: Split, faces: FaceSet, options: SplitOptions) -> Iterator[Split]:
    """Yield the splits in `path`: a splits.csv or its result directory, or a file or directory of indices or masks."""
    if not path.exists():
        raise UserError(f"split.file: there is no file {path}. Set it to a splits.csv, or to published indices.")
    split_file = find_split_file(path)
    if split_file is None:
        family = select_split_family(find_split_families(path), path)
        yield from _generate_published_splits(family, full_split, faces, options)
        return
    for saved in read_split_file(split_file, faces):
        _validate_explicit_split(faces, options, saved.train, saved.held_out, f"{path}: split {saved.number}")
        yield full_split.partition_samples(saved.number, saved.train, saved.held_out, options.keeps_duplicates)


def _generate_published_splits(
    family: SplitFamily, full_split: Split, faces: FaceSet, options: SplitOptions
) -> Iterator[Split]:
    """Yield the splits of `family`, numbered from 0."""
    splits = resolve_split_family(family, faces, options.index_base, options.axis)
    _enforce_split_limit(len(splits), len(faces))
    for number, split in enumerate(splits):
        _validate_explicit_split(faces, options, split.train, split.held_out, f"{family.path}: split {number + 1}")
        yield full_split.partition_samples(number, split.train, split.held_out, options.keeps_duplicates)


def _exclude_impostors(split: Split, impostor_count: int, seed: int) -> Split:
    """Return `split` without the training images of random tested people, so that `impostor_count` have none."""
    test_labels = split.labels[split.test]
    training_labels = split.labels[split.train]
    tested_people = np.unique(test_labels)
    shuffled_people = np.random.default_rng([seed, split.number, IMPOSTOR_RANDOM_STREAM]).permutation(tested_people)
    is_enrolled = np.isin(shuffled_people, training_labels)
    impostors = shuffled_people[is_enrolled.argsort(kind="stable")][:impostor_count]  # Existing impostors come first.
    is_retained = ~np.isin(training_labels, impostors)
    enrolled_count = len(set(training_labels[is_retained].tolist()))
    if impostor_count >= len(tested_people) or enrolled_count < MIN_CALIBRATION_PEOPLE:
        raise UserError(
            f"split.strangers is {impostor_count}, but split {split.number} tests only {len(tested_people)} people. "
            f"At least one of them must stay enrolled, and a cut-off requires {MIN_CALIBRATION_PEOPLE} enrolled "
            "people. Decrease split.strangers, or change the split."
        )
    return replace(split, train=split.train[is_retained])


def _partition_within_classes(full_split: Split, options: SplitOptions, number: int, sort_keys: Array) -> Split:
    """Return the split that trains on each person's images with the lowest `sort_keys`, and tests the next ones."""
    labels = full_split.labels
    ranks = rank_within_class(labels, sort_keys)
    training_counts = _count_training_images(np.bincount(labels), options)[labels]
    max_test_count = options.test or len(labels)
    is_training = ranks < training_counts
    is_test = ~is_training & (ranks < training_counts + max_test_count)
    return full_split.partition_samples(
        number, np.flatnonzero(is_training), np.flatnonzero(is_test), options.keeps_duplicates
    )


def _count_training_images(class_sizes: Indices, options: SplitOptions) -> Indices:
    """Return each person's number of training images. A fraction is rounded so that neither partition is empty."""
    if options.train >= 1:
        return np.full(len(class_sizes), options.train)
    rounded_counts: Array = np.floor(options.train * class_sizes + 0.5 + ROUNDING_TOLERANCE)
    max_counts = class_sizes - (options.test or 1)
    return np.clip(rounded_counts, 1, max_counts).astype(np.intp)


def _enforce_split_limit(split_count: int, image_count: int) -> None:
    """Raise a `UserError` if splits.csv would have too many rows."""
    limits.enforce_limit("splits × images", split_count * image_count, limits.MAX_SPLIT_ROWS, "Use fewer splits.")


def _validate_partition_sizes(faces: FaceSet, options: SplitOptions) -> None:
    """Raise a `UserError` unless the people in `faces` have enough images for `options.train` and `options.test`."""
    is_fraction = options.train < 1
    request = f"split.train is {100 * options.train:g}%" if is_fraction else f"split.train is {options.train}"
    if options.test:
        request += f" and split.test is {options.test}"

    if is_fraction:
        min_images = 1 + (options.test or 1)
        _require_images_per_person(faces, request, min_images, suggested_min_images=min_images)
        return
    training_count = int(options.train)
    min_images = training_count + (options.test or 0)
    _require_images_per_person(faces, request, min_images, suggested_min_images=training_count + (options.test or 1))
    if np.bincount(faces.labels).max() == options.train:
        raise UserError(f"{request}, which leaves no image to test. Decrease split.train, or add images.")


def _require_images_per_person(faces: FaceSet, request: str, min_images: int, suggested_min_images: int) -> None:
    """Raise a `UserError` that begins with `request` if any person has fewer than `min_images` images."""
    class_sizes = np.bincount(faces.labels)
    shortages = [
        f"{person} has {size}" for person, size in zip(faces.people, class_sizes, strict=True) if size < min_images
    ]
    if not shortages:
        return
    remaining_person_count = np.count_nonzero(class_sizes >= suggested_min_images)
    if remaining_person_count > 1:
        remedy = f"Add images, or exclude these people with --set dataset.min_images={suggested_min_images}"
    else:
        remedy = "Add images, or request fewer."
    raise UserError(
        f"{request}, but some people have fewer images than {min_images}: {format_truncated_list(shortages)}. {remedy}"
    )


def _validate_explicit_split(faces: FaceSet, options: SplitOptions, train: Indices, test: Indices, source: str) -> None:
    """Raise a `UserError` that names `source` if a partition is too small, or `test` has unexpected impostors."""
    if len(train) < 2 or not len(test):
        raise UserError(
            f"{source} needs at least two training images and one to test, but selects {len(train)} and {len(test)}"
        )
    test_labels = faces.labels[test]
    training_labels = faces.labels[train]
    impostor_labels = np.setdiff1d(test_labels, training_labels)
    if len(impostor_labels) > (options.strangers or 0):
        impostor_names = format_truncated_list(faces.people[label] for label in impostor_labels)
        raise UserError(
            f"{source} tests people who have no training image, and so can never be named: {impostor_names}. "
            "Add one for each, exclude them, "
            f"or make them strangers with --set split.strangers={len(impostor_labels)}"
        )
