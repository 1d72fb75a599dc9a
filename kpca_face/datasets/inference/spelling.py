"""Conversion of labels to normalized strings, and detection of labels that are variant spellings of one name."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from kpca_face.errors import UserError


def convert_labels_to_strings(labels: Any, source: str) -> list[str]:
    """Return the array-like `labels` as strings. An integral float such as MATLAB's 1.0 becomes "1".

    Raises
    ------
    UserError
        If `labels` is not a vector of numbers or text, or has a NaN or empty entry. The message starts with `source`.
    """
    vector = np.squeeze(labels)
    vector = np.atleast_1d(vector)
    is_label_vector = vector.ndim == 1 and vector.dtype.kind in "buifUS"
    # Only NaN differs from itself, and `np.isnan` does not accept text.
    if not is_label_vector or (vector != vector).any() or "" in vector.tolist():
        raise UserError(f"{source} must be one number or name per image, with none missing")
    values = vector.tolist()
    if vector.dtype.kind == "S":
        return [value.decode("utf-8", "backslashreplace") for value in values]
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]


def normalize_label(label: str) -> str:
    """Return `label` in Unicode NFC, with outer whitespace removed and each inner run replaced by one space."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def compute_label_key(label: str) -> str:
    """Return a key that is equal for variant spellings of one name.

    The key ignores case, Unicode compatibility forms, non-printing characters, and the choice of separator
    (whitespace, `_` or `-`) between two words. Accents are significant.
    """
    casefolded = unicodedata.normalize("NFKC", label).casefold()
    printable = "".join(character for character in casefolded if character.isprintable() or character.isspace())
    return " ".join(re.sub(r"(?<=\w)[_-](?=\w)", " ", printable).split())


def normalize_labels(labels: Iterable[str], source: str) -> list[str]:
    """Normalize each label, and reject variant spellings, which could be one person or two.

    Without this check, an image list that has both `Ann` and `ann` would split one person into two.

    Parameters
    ----------
    labels : iterable of str
        One label per image.
    source : str
        Where the labels come from, for the error message.

    Returns
    -------
    list of str
        The result of `normalize_label` for each label.

    Raises
    ------
    UserError
        If a label is blank, or two different normalized labels have the same `compute_label_key`.
    """
    normalized_labels = [normalize_label(label) for label in labels]
    label_by_key: dict[str, str] = {}
    for label in dict.fromkeys(normalized_labels):
        if not label:
            image_number = normalized_labels.index(label) + 1
            raise UserError(f"{source}: the label of image {image_number} is blank. Give it a name.")
        first_label = label_by_key.setdefault(compute_label_key(label), label)
        if first_label != label:
            raise UserError(
                f"{source}: the labels {first_label!r} and {label!r} differ only in case, separators or Unicode form. "
                "Use one spelling if they are one person, or distinct names if they are two."
            )
    return normalized_labels
