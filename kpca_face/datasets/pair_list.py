"""Lists of verification pairs: by person and image number as in LFW's pairs.txt, or by path."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.datasets.inference.keywords import matches_pattern
from kpca_face.datasets.inference.paths import strip_image_suffix
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array, Indices
from kpca_face.utils.csv_files import read_cells

LAST_NUMBER_PATTERN = re.compile(r"(\d+)\D*$")
WHOLE_NUMBER_PATTERN = re.compile(r"(-?\d+)[.,]0+")  # A spreadsheet may save 1 as 1.0 or 1,00.
SPACED_PATHS_PATTERN = re.compile(r"(.+?\.\w{3,4})\s+(.+\.\w{3,4})\s+(\S+)")  # Two paths with spaces, and a flag.
FIELD_SEPARATOR_PATTERN = re.compile(r"[\t;]")
FLAG_COLUMN_NAME = r"(?:is[ _]?)?(?:same|match|genuine)\w*|label|target|flag"
IS_GENUINE_BY_FLAG = dict.fromkeys(("1", "true", "yes", "same"), True)
IS_GENUINE_BY_FLAG |= dict.fromkeys(("0", "-1", "false", "no", "different"), False)

type ImageKey = tuple[str, int]  # a person's name and the number of one of their images


class PairList(NamedTuple):
    """The pairs of a file, in its order.

    Attributes
    ----------
    pairs : ndarray of shape (pairs, 2)
        The image indices.
    is_genuine : ndarray of shape (pairs,)
        Whether both images show the same person.
    fold_count : int or None
        The number of folds that the file's first line states.
    """

    pairs: Indices
    is_genuine: Array
    fold_count: int | None


def read_pairs(path: Path | None, image_paths: Sequence[str], person_names: Sequence[str]) -> PairList:
    """Return the pairs that the file at `path` lists, as indices into `image_paths`.

    Parameters
    ----------
    path
        One pair per line, below an optional header: column names, or the number of folds and of matching pairs per
        fold, or only the number of matching pairs.
    image_paths, person_names
        The path and the person of each image.

    Raises
    ------
    UserError
        If the file is missing or malformed, refers to an image that does not exist, or contradicts `person_names`.
    """
    if path is None or not path.is_file():
        location = f" at {path}" if path else ""
        raise UserError(f"there is no file of pairs{location}. Name one with split.file.")
    parser = _PairParser(image_paths, person_names)
    header_numbers: list[int] = []
    pair_rows: list[list[int]] = []
    for line_number, cells in read_cells(path):
        fields = _split_fields(cells)
        if fields[0].startswith("#") and fields[0] not in parser.people:
            continue
        if not pair_rows and len(fields) <= 2 and all(field.isdecimal() for field in fields):
            header_numbers = list(map(int, fields))
        elif not pair_rows and _is_text_row(fields):
            parser.column_names = fields
        else:
            try:
                pair_rows.append(parser.parse_pair(fields))
            except ValueError as error:
                raise UserError(f"{path}, line {line_number}: {error}") from None
    if not pair_rows:
        raise UserError(f"{path} lists no pairs. Write one per line, as NAME 1 2, NAME 1 OTHER 3 or PATH PATH 0.")
    is_genuine = np.array([person_names[first] == person_names[second] for first, second in pair_rows])
    fold_count = _validate_header(header_numbers, is_genuine, path) if header_numbers else None
    return PairList(np.array(pair_rows), is_genuine, fold_count)


def index_images_by_number(image_paths: Sequence[str], person_names: Sequence[str]) -> dict[ImageKey, int]:
    """Return the index of each image, by the person and the number that a pair list uses for it.

    The number is the last one in the file name. If those of a person are not distinct, it is the position from 1.
    """
    indices_by_person = defaultdict(list)
    for index, person in enumerate(person_names):
        indices_by_person[person].append(index)
    index_by_key = {}
    for person, indices in indices_by_person.items():
        matches = [LAST_NUMBER_PATTERN.search(Path(image_paths[index]).stem) for index in indices]
        numbers = [int(match[1]) for match in matches if match]
        if len(set(numbers)) != len(indices):
            numbers = list(range(1, len(indices) + 1))
        for number, index in zip(numbers, indices, strict=True):
            index_by_key[person, number] = index
    return index_by_key


class _PairParser:
    """Converts the lines of a pair list to image indices. Its methods raise `ValueError` for an invalid line."""

    def __init__(self, image_paths: Sequence[str], person_names: Sequence[str]) -> None:
        self.people = set(person_names)
        self.column_names: list[str] = []
        self._image_paths = image_paths
        self._person_names = person_names

    @cached_property
    def _index_by_key(self) -> dict[ImageKey, int]:
        """The index of each image, by its person and number."""
        return index_images_by_number(self._image_paths, self._person_names)

    @cached_property
    def _index_by_path(self) -> dict[str, int]:
        """The index of each image by its path, and by its path without the extension if that is unique."""
        stems = list(map(strip_image_suffix, self._image_paths))
        return _index_unique_names(stems) | _index_unique_names(self._image_paths)

    @cached_property
    def _index_by_filename(self) -> dict[str, int]:
        """The index of each image whose file name is unique, by that name."""
        return _index_unique_names([path.rpartition("/")[2] for path in self._image_paths])

    def parse_pair(self, fields: list[str]) -> list[int]:
        """Return the two image indices of a line, and check them against its flag, if it has one."""
        paths = [field for field in fields if _is_path(field)]
        if len(paths) == 2:
            indices = list(map(self._find_by_path, paths))
            other_fields = [field for field in fields if not _is_path(field)]
        else:
            indices, other_fields = self._parse_numbered_pair(fields)
        flag = self._get_flag(fields, other_fields)
        if flag is not None:
            self._validate_flag(flag, indices)
        return indices

    def _parse_numbered_pair(self, fields: list[str]) -> tuple[list[int], list[str]]:
        """Return the indices of `name number name number` or `name number number`, and the remaining fields."""
        match fields:
            case [name, number, other_name, other_number, *rest] if number.isdecimal() and other_number.isdecimal():
                return [self._find_by_number(name, number), self._find_by_number(other_name, other_number)], rest
            case [name, number, other_number, *rest] if number.isdecimal() and other_number.isdecimal():
                return [self._find_by_number(name, number), self._find_by_number(name, other_number)], rest
        raise ValueError("expected a name and two numbers, two names with a number after each, or two paths")

    def _find_by_number(self, name: str, number: str) -> int:
        """Return the index of the image `number` of the person `name`."""
        if (name, int(number)) not in self._index_by_key:
            raise ValueError(f"the set has no image {number} of {name}")
        return self._index_by_key[name, int(number)]

    def _find_by_path(self, path: str) -> int:
        """Return the index of the image at `path`, which may have further leading directories or another extension."""
        parts = path.replace("\\", "/").split("/")
        for start in range(len(parts)):
            relative_path = "/".join(parts[start:])
            for name in relative_path, strip_image_suffix(relative_path):
                if name in self._index_by_path:
                    return self._index_by_path[name]
        if path not in self._index_by_filename:
            raise ValueError(f"the set has no image {path}. Its paths look like {self._image_paths[0]}.")
        return self._index_by_filename[path]

    def _get_flag(self, fields: list[str], other_fields: list[str]) -> str | None:
        """Return the field that says whether a pair matches: by its column's name, or else the only other field."""
        if len(self.column_names) == len(fields):
            for column_name, field in zip(self.column_names, fields, strict=True):
                if matches_pattern(FLAG_COLUMN_NAME, column_name):
                    return field
            return None
        return other_fields[0] if len(other_fields) == 1 and not self.column_names else None

    def _validate_flag(self, flag: str, indices: list[int]) -> None:
        """Require that `flag` agrees with the people of the images `indices`."""
        if flag.lower() not in IS_GENUINE_BY_FLAG:
            raise ValueError(f"expected 1 for a pair of one person or 0 for a pair of two, not '{flag}'")
        first, second = (self._person_names[index] for index in indices)
        if IS_GENUINE_BY_FLAG[flag.lower()] != (first == second):
            raise ValueError(
                f"the pair is marked {flag}, but the set labels its images {first} and {second}. "
                "1 means one person. Correct the line, or set dataset.label."
            )


def _index_unique_names(names: Sequence[str]) -> dict[str, int]:
    """Return the index of each of `names` that occurs once."""
    counts = Counter(names)
    return {name: index for index, name in enumerate(names) if counts[name] == 1}


def _is_path(field: str) -> bool:
    """Return whether `field` has a directory separator or an image's extension."""
    return "/" in field or "\\" in field or strip_image_suffix(field) != field


def _is_text_row(fields: list[str]) -> bool:
    """Return whether `fields` are a title or column names, which do not end in a number or hold two paths."""
    return not any(field.isdecimal() for field in fields[1:]) and sum(map(_is_path, fields)) < 2


def _split_fields(cells: list[str]) -> list[str]:
    """Return the fields of a line that is separated by spaces, or that a spreadsheet has saved as cells."""
    fields = [unicodedata.normalize("NFC", cell.strip()) for cell in cells if cell.strip()]
    if len(fields) == 1:
        fields = _split_line(fields[0])
    return [_remove_zero_decimals(field) for field in fields]


def _split_line(line: str) -> list[str]:
    """Return the fields of `line`, between its tabs or semicolons if it has any, and otherwise between its spaces."""
    if FIELD_SEPARATOR_PATTERN.search(line):
        fields = [field.strip() for field in FIELD_SEPARATOR_PATTERN.split(line)]
        return [field for field in fields if field] or [line]
    match = SPACED_PATHS_PATTERN.fullmatch(line)
    if match and _is_path(match[1]) and _is_path(match[2]):
        return list(match.groups())
    return line.split()


def _remove_zero_decimals(field: str) -> str:
    """Return "1" for "1.0", and any other `field` unchanged."""
    match = WHOLE_NUMBER_PATTERN.fullmatch(field)
    return match[1] if match else field


def _validate_header(header_numbers: list[int], is_genuine: Array, path: Path) -> int | None:
    """Return the number of folds that `header_numbers` state, or raise `UserError` if the pairs contradict them.

    One number counts the matching pairs, as in LFW's development lists, or else all pairs.
    """
    if header_numbers == [len(is_genuine)] and not is_genuine.all():
        return None
    fold_count = header_numbers[0] if len(header_numbers) == 2 else 1
    matching_count = header_numbers[-1]
    expected_count = fold_count * 2 * matching_count
    if len(is_genuine) != expected_count:
        raise UserError(f"{path}: line 1 promises {expected_count} pairs, but {len(is_genuine)} lines follow")
    if (is_genuine.reshape(fold_count, -1).sum(axis=1) != matching_count).any():
        raise UserError(
            f"{path}: each fold needs {matching_count} pairs of one person and {matching_count} of two. Was it sorted?"
        )
    return fold_count if fold_count > 1 else None
