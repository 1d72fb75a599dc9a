"""Inference of each image's label from its directory or file name.

`ann/happy_1.png` and `happy/ann_1.png` have the same structure, so layouts are distinguished by their keywords and
by how names repeat. An ambiguous layout raises `UserError` with a `dataset.label` pattern for each interpretation.
"""

from collections import Counter
from collections.abc import Sequence
from posixpath import dirname

from kpca_face.datasets.inference import label_patterns
from kpca_face.datasets.inference.directory_partitions import find_partition_directories
from kpca_face.datasets.inference.directory_partitions import infer_directory_partitions as infer_directory_partitions
from kpca_face.datasets.inference.filenames import PREFIX_AND_SUFFIX, AmbiguousStemError, infer_labels_from_stems
from kpca_face.datasets.inference.keywords import (
    CAMERA_FILENAME,
    CAPTURE_CONDITION,
    CONTAINS_DIGIT,
    NON_PERSON_NAME,
    are_all_matching,
    matches_pattern,
)
from kpca_face.datasets.inference.label_patterns import (
    format_pattern_hint,
    simplify_pattern,
    try_extract_labels,
)
from kpca_face.datasets.inference.paths import (
    get_stems,
)
from kpca_face.errors import UserError, format_truncated_list

PER_PERSON_HINT = "If each run of N images is one person, use --set dataset.per_person=N"
SUBJECT_ID = r"(?:s|p|id|subj?|subject|person|user|yaleb)[ _-]?\d+"
# In order of preference. The most common file name ends with an image number and an extension.
TRUNCATION_PATTERNS = (
    label_patterns.WITHOUT_LAST_TWO_PARTS,
    label_patterns.WITHOUT_LAST_PART,
    label_patterns.WITHOUT_LAST_THREE_PARTS,
)
MAX_LABELS_PER_IMAGE = 0.9  # Above this ratio, nearly every image has a label of its own.
MIN_CONDITION_EVIDENCE = 2  # Of the three indicators in `_are_capture_conditions`.


def infer_labels_from_paths(paths: Sequence[str]) -> list[str]:
    """Return the label of each image: its directory, or in a flat dataset the start of its file name.

    Parameters
    ----------
    paths : sequence of str
        POSIX paths relative to the dataset root. Either all or none of them have a directory.

    Raises
    ------
    UserError
        If the paths identify no person, or have several interpretations.
    """
    _reject_nested_directories(paths)
    if "/" in paths[0]:
        return _infer_labels_from_directories(paths)
    labels = _infer_labels_from_filenames(paths)
    _reject_shared_leading_ids(paths, labels)
    _reject_labels_with_conditions(paths, labels)
    return labels


def infer_partitioned_labels(paths: Sequence[str], inner_paths: Sequence[str]) -> list[str]:
    """Return the label of each image in a dataset with partition directories.

    As documented, one partition may have a directory per person while another has the label in each file name.

    Parameters
    ----------
    paths : sequence of str
        Paths relative to the dataset root.
    inner_paths : sequence of str
        The same paths without their partition directory, from `infer_directory_partitions`.
    """
    nested_paths = [path for path in inner_paths if "/" in path]
    flat_paths = [path for path in inner_paths if "/" not in path]
    label_by_path: dict[str, str] = {}
    try:
        for group in (nested_paths, flat_paths):
            if group:
                label_by_path.update(zip(group, infer_labels_from_paths(group), strict=True))
    except UserError:
        # This raises again, with patterns for the full paths, which are what `dataset.label` is applied to.
        return infer_labels_from_paths(paths)
    return [label_by_path[path] for path in inner_paths]


def _reject_nested_directories(paths: Sequence[str]) -> None:
    """Raise `UserError` if a path has several directory levels, any of which could be the label."""
    nested_paths = [path for path in paths if path.count("/") > 1]
    if not nested_paths:
        return
    top_directories = {path.partition("/")[0] for path in paths}
    if find_partition_directories(top_directories):
        patterns = [label_patterns.PARENT_DIRECTORY]
    else:
        patterns = [label_patterns.TOP_DIRECTORY, label_patterns.PARENT_DIRECTORY]
    raise UserError(
        f"it is unclear which directory names the person in {format_truncated_list(nested_paths)}. "
        f"Use one directory level, or {format_pattern_hint(paths, patterns)}."
    )


def _infer_labels_from_directories(paths: Sequence[str]) -> list[str]:
    """Return the directory of each path, or raise `UserError` if the directories may be partitions or sessions."""
    directories = [dirname(path) for path in paths]
    unique_directories = set(directories)
    if len(unique_directories) == 1:
        _require_single_person(paths)
    filename_pattern = _find_cross_directory_pattern(paths, directories)
    if partition_directories := find_partition_directories(unique_directories):
        patterns = []
        if filename_pattern:
            patterns.append(filename_pattern)
        elif len(partition_directories) == 1:
            patterns.append(label_patterns.PARENT_DIRECTORY)
        raise UserError(
            f"{format_truncated_list(partition_directories)}: such a directory is part of a split, not a person. "
            f"Use one directory per person, or {format_pattern_hint(paths, patterns)}."
        )
    if filename_pattern and _has_labels_in_filenames(paths, unique_directories, filename_pattern):
        hint = format_pattern_hint(paths, [filename_pattern, label_patterns.PARENT_DIRECTORY])
        raise UserError(
            f"the files in {format_truncated_list(dict.fromkeys(directories))} seem to name the same people. "
            f"Use one directory per person, or {hint}."
        )
    return directories


def _require_single_person(paths: Sequence[str]) -> None:
    """Reject a dataset's only directory if its files may each name a person, as in the documented `staff/ann.jpg`."""
    directory = dirname(paths[0])
    names = [stem for stem in get_stems(paths) if not matches_pattern(f"{CONTAINS_DIGIT}|{NON_PERSON_NAME}", stem)]
    other_names = [name for name in names if not name.casefold().startswith(directory.casefold())]
    if len(other_names) > 1:
        hint = format_pattern_hint(paths, [label_patterns.PARENT_DIRECTORY, label_patterns.WITHOUT_NUMBER])
        raise UserError(
            f"it is unclear whether {directory}/ is one person, or its file names are people. To choose, {hint}."
        )


def _find_cross_directory_pattern(paths: Sequence[str], directories: list[str]) -> str | None:
    """Return a file name pattern by which most images have a label that occurs in several directories, or None.

    `directories` holds the directory of each of `paths`. Purely numeric file names always give None.
    """
    if are_all_matching(r"\d+", get_stems(paths)):
        return None
    for pattern in (*TRUNCATION_PATTERNS, label_patterns.FIRST_PART):
        labels = try_extract_labels(paths, pattern)
        if len(set(labels)) > 1 and _are_mostly_shared(labels, directories):
            return simplify_pattern(paths, pattern)
    return None


def _has_labels_in_filenames(paths: Sequence[str], directories: set[str], pattern: str) -> bool:
    """Return whether `pattern` identifies people and `directories` do not, as in the documented `session1/s1_1.pgm`."""
    labels = set(try_extract_labels(paths, pattern))
    person_names = {label for label in labels if not matches_pattern(NON_PERSON_NAME, label)}
    if len(person_names) <= len(labels) / 2:
        return False
    if are_all_matching(CAPTURE_CONDITION, directories):
        return True
    if labels == set(get_stems(paths)):  # Without an image suffix, `s1.png` may number the images of each person.
        return False
    if len(person_names) > len(directories) and are_all_matching(r"[^\W\d].+", person_names):
        return True
    return are_all_matching(SUBJECT_ID, person_names)


def _infer_labels_from_filenames(paths: Sequence[str]) -> list[str]:
    """Return the label in each file name, or raise `UserError` with the patterns that the user can choose from."""
    try:
        labels = infer_labels_from_stems(get_stems(paths))
    except AmbiguousStemError as error:
        hint = format_pattern_hint(paths, [label_patterns.WITHOUT_NUMBER, label_patterns.FIRST_PART])
        raise UserError(
            f"it is unclear whether '{error.stem}' is a person's full name. Use one directory per person, or {hint}."
        ) from None
    unlabeled_paths = [path for path, label in zip(paths, labels, strict=True) if not label]
    if unlabeled_paths:
        candidates = set(try_extract_labels(paths, label_patterns.WITHOUT_NUMBER))
        has_invalid_name = any(matches_pattern(f"{CONTAINS_DIGIT}|{CAMERA_FILENAME}", name) for name in candidates)
        patterns = [label_patterns.WITHOUT_NUMBER] if len(candidates) > 1 and not has_invalid_name else []
        raise UserError(
            f"cannot tell who is in {format_truncated_list(unlabeled_paths)}. Use one directory per person, "
            f"names such as ann_1.png, or {format_pattern_hint(paths, patterns)}. {PER_PERSON_HINT}"
        )
    return list(map(str, labels))


def _reject_shared_leading_ids(paths: Sequence[str], labels: list[str]) -> None:
    """Raise `UserError` if `labels` differ only in letters after an ID, as in the documented `01a` and `01b`.

    `labels` holds the inferred label of each of `paths`, which are used only for the error message.
    """
    leading_ids = try_extract_labels(labels, label_patterns.LEADING_ID)
    if len(set(leading_ids)) > 1 and _are_mostly_shared(leading_ids, labels):
        hint = format_pattern_hint(paths, [label_patterns.LEADING_ID, label_patterns.WITHOUT_LAST_TWO_PARTS])
        raise UserError(
            f"it is unclear whether the person in {paths[0]} is {leading_ids[0]} or {labels[0]}. "
            f"Use one directory per person, or {hint}."
        )


def _reject_labels_with_conditions(paths: Sequence[str], labels: list[str]) -> None:
    """Raise `UserError` if `labels` may end with a capture condition, as JAFFE's `KA.AN1` and `KA.HA2` do."""
    shorter_pattern = _find_shorter_label_pattern(paths, labels)
    if shorter_pattern is None:
        return
    patterns = [shorter_pattern]
    if len(set(labels)) < len(paths):  # A pattern that gives each image its own label is never suggested.
        for pattern in TRUNCATION_PATTERNS:
            if try_extract_labels(paths, pattern) == labels:
                patterns.append(pattern)
                break
    raise UserError(
        f"it is unclear how much of a name such as {paths[0]} is the person. "
        f"Use one directory per person, or {format_pattern_hint(paths, patterns)}."
    )


def _find_shorter_label_pattern(paths: Sequence[str], labels: list[str]) -> str | None:
    """Return a pattern that merges `labels` by dropping a trailing capture condition, or None."""
    unique_labels = list(dict.fromkeys(labels))
    if not all(PREFIX_AND_SUFFIX.fullmatch(label) for label in unique_labels):
        return None
    image_suffixes = {stem.removeprefix(label) for stem, label in zip(get_stems(paths), labels, strict=True)}
    has_one_image_per_label = len(unique_labels) > MAX_LABELS_PER_IMAGE * len(paths)
    for pattern in (
        label_patterns.WITHOUT_LAST_THREE_PARTS,
        label_patterns.WITHOUT_LAST_TWO_PARTS,
        label_patterns.FIRST_PART,
    ):
        prefix_by_label = dict(zip(labels, try_extract_labels(paths, pattern), strict=False))
        prefixes = [prefix_by_label.get(label, label) for label in unique_labels]
        remainders = [
            label.removeprefix(prefix).lstrip("._- ") for label, prefix in zip(unique_labels, prefixes, strict=True)
        ]
        if _are_mostly_shared(prefixes, remainders) and _are_capture_conditions(
            remainders, prefixes, has_one_image_per_label, has_varying_suffixes=len(image_suffixes) > 1
        ):
            return simplify_pattern(paths, pattern)
    return None


def _are_capture_conditions(
    remainders: list[str], prefixes: list[str], has_one_image_per_label: bool, has_varying_suffixes: bool
) -> bool:
    """Return whether `remainders` are capture conditions, and not the rest of a name as in `Ann_Lee` or `M-001`.

    Each distinct label is split into an entry of `prefixes` and the parallel entry of `remainders`. If
    `has_one_image_per_label`, weaker evidence suffices, such as `has_varying_suffixes`: the text after the label
    differs between file names.
    """
    are_repeated = _are_mostly_shared(remainders, prefixes)
    evidence = [are_repeated, has_varying_suffixes, are_all_matching(r"[a-z]+\d+", remainders)]
    if has_one_image_per_label and evidence.count(True) >= MIN_CONDITION_EVIDENCE:
        return True
    if are_all_matching(CAPTURE_CONDITION, remainders):
        return True
    return are_repeated and are_all_matching(r"\D*\d+", prefixes)


def _are_mostly_shared(keys: list[str], values: list[str]) -> bool:
    """Return whether most entries of `keys` are paired with several distinct entries of the parallel list `values`."""
    distinct_value_counts = Counter(key for key, _ in set(zip(keys, values, strict=True)))
    shared_keys = [key for key in keys if distinct_value_counts[key] > 1]
    return len(shared_keys) > len(keys) / 2
