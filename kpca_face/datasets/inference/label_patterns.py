"""Regular expressions for `dataset.label`: applying one, and suggesting some in an error message."""

import re
from collections.abc import Sequence

from kpca_face.errors import UserError, format_truncated_list

LABEL_PATTERN_HINT = "set dataset.label to a regular expression whose first group is the person"

# Group 1 of each pattern is the label. A part of a file name ends at `.`, `_`, `-` or a space; an extension is a part.
PARENT_DIRECTORY = r"([^/]+)/[^/]+$"
TOP_DIRECTORY = r"^([^/]+)/"
FIRST_PART = r"([^/._ -]+)[^/]*$"
WITHOUT_LAST_PART = r"([^/]+?)(?:[._ -]+[^/._ -]+){1}$"
WITHOUT_LAST_TWO_PARTS = r"([^/]+?)(?:[._ -]+[^/._ -]+){2}$"
WITHOUT_LAST_THREE_PARTS = r"([^/]+?)(?:[._ -]+[^/._ -]+){3}$"
WITHOUT_NUMBER = r"([^/]+?)(?:[._ -]*\(?\d+\)?)?\.\w+$"
LEADING_ID = r"(?:^|/)([A-Za-z]*\d+)[A-Za-z][^/]*$"


def extract_labels_by_regex(paths: Sequence[str], pattern: str) -> list[str]:
    """Return the first group of `pattern` in each of `paths`, or the whole match if `pattern` has no group.

    Raises
    ------
    UserError
        If `pattern` gives no label, or an empty one, for a path.
    """
    regex = re.compile(pattern)
    group_index = 1 if regex.groups else 0
    labels = []
    unmatched_paths = []
    for path in paths:
        match = regex.search(path)
        if match and match[group_index]:
            labels.append(match[group_index])
        else:
            unmatched_paths.append(path)
    if unmatched_paths:
        raise UserError(
            f"dataset.label '{pattern}' finds no person in {format_truncated_list(unmatched_paths)}. "
            "Change the pattern, or move these files."
        )
    return labels


def try_extract_labels(paths: Sequence[str], pattern: str) -> list[str]:
    """Return the label that `pattern` gives each of `paths`, or an empty list if any path has none."""
    try:
        return extract_labels_by_regex(paths, pattern)
    except UserError:
        return []


def simplify_pattern(paths: Sequence[str], pattern: str) -> str:
    """Return `FIRST_PART` if it gives `paths` the same labels as `pattern` does, and otherwise `pattern`."""
    if try_extract_labels(paths, FIRST_PART) == try_extract_labels(paths, pattern):
        return FIRST_PART
    return pattern


def format_pattern_hint(paths: Sequence[str], patterns: Sequence[str]) -> str:
    """Return a hint that lists each of `patterns` that matches all `paths`, with the labels that it gives.

    The labels let the user see which pattern is correct. If no pattern matches, the hint is `LABEL_PATTERN_HINT`.
    """
    choices = []
    for pattern in patterns:
        if labels := try_extract_labels(paths, pattern):
            choices.append(f"to '{pattern}' for {format_truncated_list(dict.fromkeys(labels))}")
    if not choices:
        return LABEL_PATTERN_HINT
    return f"set dataset.label {'; or '.join(choices)}"
