"""Reading the splits.csv of an earlier run, which may have been edited in a spreadsheet."""

import unicodedata
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.config.values import parse_integer
from kpca_face.datasets.face_set import FaceSet
from kpca_face.datasets.sources.split_tables import BINARY_SUFFIXES
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Indices
from kpca_face.utils.csv_files import read_cells, read_rows

COLUMNS = ("split", "image", "person", "role")
ROLES = ("train", "test", "duplicate")
DETECTION_ROW_COUNT = 5  # The header may be below a title.


class SavedSplit(NamedTuple):
    """The image indices that a file lists for one split."""

    number: int
    train: Indices
    held_out: Indices


class _SplitRow(NamedTuple):
    """One validated row of a split file."""

    split_number: int
    image_index: int
    role: str


def find_split_file(path: Path) -> Path | None:
    """Return `path`, or the splits.csv in the directory `path`, if it names images. For indices or masks, None."""
    file = path / "splits.csv" if path.is_dir() else path
    if not file.is_file() or file.suffix.lower() in BINARY_SUFFIXES:
        return None
    for _, cells in islice(read_cells(file), DETECTION_ROW_COUNT):
        if any(cell.strip().lower() in ("image", "person", "role") for cell in cells):
            return file
    return None


def read_split_file(path: Path, faces: FaceSet) -> list[SavedSplit]:
    """Return the splits of `faces` in the file `path`, in ascending order of their numbers.

    The roles "test" and "duplicate" both mean held out. Duplicates must be detected again, because the pixels or
    `split.duplicates` may have changed since the file was written.

    Raises
    ------
    UserError
        If the file is empty, or if a row is invalid or disagrees with `faces`.
    """
    index_by_path = {image_path: index for index, image_path in enumerate(faces.paths)}
    roles_by_split: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for line_number, cells in read_rows(path, COLUMNS):
        try:
            row = _parse_row(cells, index_by_path, faces)
            if row.image_index in roles_by_split[row.split_number]:
                is_sweep = "train" in cells  # A sweep saves the splits of each training size under the same numbers.
                remedy = "Keep the rows with one value in the column train." if is_sweep else "Keep one row."
                raise ValueError(f"{cells['image']} appears twice in split {row.split_number}. {remedy}")
        except ValueError as error:
            raise UserError(f"{path}, line {line_number}: {error}") from None
        roles_by_split[row.split_number][row.image_index] = row.role
    if not roles_by_split:
        raise UserError(f"{path} has no rows below its header. Set split.file to the splits.csv of an earlier run.")

    splits = []
    for number, role_by_image in sorted(roles_by_split.items()):
        image_indices = np.array(list(role_by_image))
        is_training = np.array([role == "train" for role in role_by_image.values()])
        splits.append(SavedSplit(number, image_indices[is_training], image_indices[~is_training]))
    return splits


def _parse_row(cells: dict[str, str], index_by_path: dict[str, int], faces: FaceSet) -> _SplitRow:
    """Return the values in `cells`, or raise a `ValueError` if they are invalid or disagree with `faces`."""
    split_number = parse_integer(cells["split"])
    if split_number < 0:
        raise ValueError(f"the split must be an integer of at least 0, not {split_number}")

    role = cells["role"].strip().lower()
    if role not in ROLES:
        raise ValueError(f"the role must be train, test or duplicate, not '{cells['role']}'")

    image_path = cells["image"]
    if image_path not in index_by_path:
        image_path = _normalize_text(image_path).replace("\\", "/")
    if image_path not in index_by_path:
        raise ValueError(f"{cells['image']} is not in {faces.name}. Use the dataset that the splits were made for.")
    image_index = index_by_path[image_path]

    person = _normalize_text(cells["person"])
    expected_person = faces.owners[image_index]
    if person.lstrip("0") != _normalize_text(expected_person).lstrip("0"):  # A spreadsheet saves 007 as 7.
        raise ValueError(f"{cells['image']} shows {expected_person} in this dataset, not {person}")
    return _SplitRow(split_number, image_index, role)


def _normalize_text(text: str) -> str:
    """Return `text` in Unicode form NFC, without surrounding whitespace."""
    return unicodedata.normalize("NFC", text.strip())
