"""Parsing of file stems into a label and a per-image suffix."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from kpca_face.datasets.inference.keywords import CAMERA_PREFIX, CAPTURE_CONDITION, matches_pattern

# Splits a stem at its last run of separators.
PREFIX_AND_SUFFIX = re.compile(r"(?P<prefix>.*[^._\- ])[._\- ]+(?P<suffix>[^._\- ]+)")
# Naming schemes of public datasets whose label is not followed by exactly one part. Group 1 is the label.
DATASET_SCHEMES = [
    re.compile(r"(yaleB\d+)_P\d+A[-+]\d+E[-+]\d+", re.IGNORECASE),  # Extended Yale B
    re.compile(r"(\d{5})[a-z]{2}\d{3}[a-z]*[._]\d{6}"),  # gray FERET
    re.compile(r"(\d{5})_\d{6}_[a-z]{2}(?:_[a-z])?"),  # color FERET
]
GENERATED_NAME = re.compile(
    rf"{CAMERA_PREFIX}(?:[\W_]*\d.*)?"
    r"|(?:.*\D)?(?:19|20)\d\d-?[01]\d-?[0-3]\d(?:\D.*)?"  # contains a date
    r"|[\da-f]{8}(?:-[\da-f]{4}){3}.*",  # UUID
    re.IGNORECASE,
)


class AmbiguousStemError(ValueError):
    """`stem` could be either a person's full name or the name of another person's image."""

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self.stem = stem


def infer_labels_from_stems(stems: Sequence[str]) -> list[str | None]:
    """Return the label of each file stem, or None for a stem that identifies no person.

    A last part that contains a digit is an image suffix, as in LFW's `Ann_Lee_0001`. A last word is a suffix or part
    of the name, depending on the other stems with the same prefix. Any other stem without digits is a full name,
    as in the documented layout with one image per person.

    Raises
    ------
    AmbiguousStemError
        If a stem could be either a person's full name or the name of another person's image.
    """
    label_by_stem = _find_suffixed_stems(stems)
    suffixed_labels = set(label_by_stem.values())
    all_stems = set(stems)
    for stem in all_stems & suffixed_labels:
        label_by_stem[stem] = stem

    full_names = [stem for stem in stems if stem not in label_by_stem and not re.search(r"\d", stem)]
    # `Ann.jpg` beside `Ann (2).jpg` shows that first images have no suffix. Otherwise `cover.jpg` may be no person.
    if full_names and not suffixed_labels <= all_stems:
        raise AmbiguousStemError(full_names[0])
    _require_distinct_people(full_names, all_stems)
    for stem in full_names:
        label_by_stem[stem] = stem

    invalid_labels = _find_invalid_labels(set(label_by_stem.values()))
    labels = [label_by_stem.get(stem) for stem in stems]
    return [None if label in invalid_labels else label for label in labels]


def _find_suffixed_stems(stems: Sequence[str]) -> dict[str, str]:
    """Return the label of each stem that ends with an image suffix, keyed by stem."""
    label_by_stem = {}
    for stem in stems:
        if label := _parse_numbered_stem(stem):
            label_by_stem[stem] = label
    numbered_labels = set(label_by_stem.values())

    last_words_by_prefix: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for stem in stems:
        match = PREFIX_AND_SUFFIX.fullmatch(stem)
        if match and stem not in label_by_stem and stem not in numbered_labels:
            last_words_by_prefix[match["prefix"]][stem] = match["suffix"]
    for prefix, last_word_by_stem in last_words_by_prefix.items():
        if _are_image_suffixes(prefix, list(last_word_by_stem.values())):
            label_by_stem.update(dict.fromkeys(last_word_by_stem, prefix))
    return label_by_stem


def _parse_numbered_stem(stem: str) -> str | None:
    """Return the label of a stem that follows the Extended Yale B or FERET scheme, or whose last part has a digit."""
    for scheme in DATASET_SCHEMES:
        if match := scheme.fullmatch(stem):
            return match[1]
    match = PREFIX_AND_SUFFIX.fullmatch(stem)
    if match and re.search(r"\d", match["suffix"]):
        return match["prefix"]
    return None


def _are_image_suffixes(prefix: str, last_words: list[str]) -> bool:
    """Return whether `last_words` describe images of `prefix`, as in Yale's `subject01.happy`, and are not surnames."""
    if prefix[-1].isdecimal():
        return True
    if len(last_words) == 1 and not last_words[0].islower():  # In `Doris Day`, the last word is a surname.
        return False
    conditions = [word for word in last_words if matches_pattern(CAPTURE_CONDITION, word)]
    return len(conditions) > len(last_words) / 2


def _require_distinct_people(full_names: list[str], all_stems: set[str]) -> None:
    """Accept names with a common prefix only if their last words are capitalized and mostly unique, like surnames.

    This is the documented difference between `Ann Lee` and `Ann Wu` (accepted) and `ann_lee` and `ann_wu` (rejected).
    """
    matches = list(filter(None, map(PREFIX_AND_SUFFIX.fullmatch, full_names)))
    prefix_counts = Counter(match["prefix"] for match in matches)
    word_counts = Counter(match["suffix"] for match in matches)
    repeated_word_count = sum(count for count in word_counts.values() if count > 1)
    are_words_repeated = repeated_word_count > len(matches) / 2
    for match in matches:
        prefix, last_word = match.groups()
        is_surname = len(last_word) > 1 and last_word[0].isupper() and not are_words_repeated
        if prefix in all_stems or (prefix_counts[prefix] > 1 and not is_surname):
            raise AmbiguousStemError(match[0])


def _find_invalid_labels(labels: set[str]) -> set[str]:
    """Return the labels that cameras and phones generate, plus the capture conditions if those are the majority."""
    invalid_labels = {label for label in labels if GENERATED_NAME.fullmatch(label)}
    conditions = {label for label in labels if matches_pattern(CAPTURE_CONDITION, label)}
    if len(conditions) > len(labels) / 2:
        invalid_labels |= conditions
    return invalid_labels
