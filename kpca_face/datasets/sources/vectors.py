"""Files of precomputed feature vectors, which are matched to a dataset's images by path, or replace the images."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kpca_face.datasets.face_set import FaceSet, SourceOrder
from kpca_face.datasets.inference.label_patterns import extract_labels_by_regex
from kpca_face.datasets.inference.path_layout import infer_labels_from_paths
from kpca_face.datasets.inference.paths import get_natural_sort_key, get_root_prefix_length
from kpca_face.datasets.inference.spelling import convert_labels_to_strings
from kpca_face.datasets.inference.tabular import (
    OUTER_COLUMN_COUNT,
    find_label_columns,
    is_row_number,
    list_outer_columns,
    reject_pairwise_matrix,
)
from kpca_face.datasets.sources.array_files import load_arrays
from kpca_face.datasets.sources.arrays import build_vector_face_set
from kpca_face.datasets.sources.entries import normalize_path
from kpca_face.datasets.sources.numeric_tables import NumericTable
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.utils.arrays import Array
from kpca_face.utils.csv_files import CsvTable, parse_numeric_cells
from kpca_face.utils.progress import print_notice

# "Unnamed: 0" is the heading that pandas gives to an index column.
METADATA_HEADING = r"(label|person|subject|class|identity|target)s?([ _]?id)?|id|index|unnamed: 0"


@dataclass(frozen=True)
class VectorFile:
    """The content of the file at `path`: `vectors` with shape (images, features), and the image `paths`."""

    path: Path
    paths: list[str]
    vectors: Array

    def select_vectors(self, image_paths: Sequence[str], labels: Sequence[str] = ()) -> Array:
        """Return the vector of each of `image_paths`, without any column that encodes `labels`. A notice names it.

        Raises
        ------
        UserError
            If an image has no vector or several, or the file holds a kernel matrix or only labels.
        """
        vectors = self.vectors[self._find_rows(image_paths)]
        label_columns = find_label_columns(vectors, labels)
        if label_columns:
            print_notice(f"{self.path}: ignored numeric column {label_columns[0] + 1}, which holds each image's label.")
        reject_pairwise_matrix(np.delete(self.vectors, label_columns, axis=1), str(self.path))
        if len(label_columns) == vectors.shape[1]:
            raise UserError(f"{self.path} holds labels but no features. Add the feature columns.")
        return np.delete(vectors, label_columns, axis=1)

    def to_face_set(self, label_pattern: str | None) -> FaceSet:
        """Return the vectors as a dataset, labeled by the regular expression `label_pattern` or by their paths."""
        prefix_length = get_root_prefix_length(self.paths)
        paths = sorted({path[prefix_length:] for path in self.paths}, key=get_natural_sort_key)
        labels = extract_labels_by_regex(paths, label_pattern) if label_pattern else infer_labels_from_paths(paths)
        faces = build_vector_face_set(self.path.name, self.select_vectors(paths, labels), labels, paths)
        label_by_path = dict(zip(paths, labels, strict=True))
        stored_paths = [path[prefix_length:] for path in self.paths]
        return replace(faces, source_order=SourceOrder(stored_paths, [label_by_path[path] for path in stored_paths]))

    def _find_rows(self, image_paths: Sequence[str]) -> list[int]:
        """Return the row of each image: the one with its exact path, or else the one whose path ends with it."""
        rows_by_suffix = defaultdict(list)
        for row, path in enumerate(self.paths):
            components = path.split("/")
            for start in range(len(components)):
                rows_by_suffix["/".join(components[start:])].append(row)
        rows = []
        missing_paths = []
        ambiguous_paths = []
        for path in image_paths:
            exact_matches = [row for row in rows_by_suffix[path] if self.paths[row] == path]
            matches = exact_matches or rows_by_suffix[path]
            if not matches:
                missing_paths.append(path)
            elif len(matches) > 1:
                ambiguous_paths.append(path)
            else:
                rows.append(matches[0])
        if missing_paths:
            raise UserError(
                f"{self.path} has no vector for {format_truncated_list(missing_paths)}. "
                f"Its paths look like {self.paths[0]}."
            )
        if ambiguous_paths:
            raise UserError(f"{self.path} has several vectors for {format_truncated_list(ambiguous_paths)}. Keep one.")
        return rows


def read_vectors(path: Path) -> VectorFile:
    """Read a .npz or .mat file with the arrays `paths` and `vectors`, or a table with one image per row.

    The vectors are flattened. They stay float32 if they are stored so, and otherwise become float64.

    Raises
    ------
    UserError
        If the file is missing, or lacks a finite vector for one of its paths.
    """
    if not path.is_file():
        raise UserError(f"dataset.features: there is no file {path}")
    is_array_file = path.suffix.lower() in (".npz", ".mat")
    paths, vectors = _read_vector_arrays(path) if is_array_file else _read_vector_table(path)
    if vectors.dtype.kind not in "buif" or vectors.ndim < 2 or len(vectors) != len(paths) or not vectors.size:
        raise UserError(f"{path}: expected a row of numbers for each of {len(paths)} paths, not {vectors.shape}")
    dtype = np.float32 if vectors.dtype == np.float32 else np.float64
    vectors = vectors.reshape(len(paths), -1).astype(dtype, copy=False)
    is_finite = np.isfinite(vectors).all(axis=1)
    if not is_finite.all():
        invalid_paths = [paths[row] for row in np.flatnonzero(~is_finite)]
        raise UserError(f"{path}: the vector of {format_truncated_list(invalid_paths)} holds NaN or infinity")
    return VectorFile(path, [normalize_path(name.strip().replace("\\", "/")) for name in paths], vectors)


def _read_vector_arrays(path: Path) -> tuple[list[str], Array]:
    """Return the arrays named `paths` and `vectors`."""
    arrays = load_arrays(path)
    if "paths" not in arrays or "vectors" not in arrays:
        raise UserError(
            f"{path} needs arrays named paths and vectors; it holds {format_truncated_list(arrays, 8) or 'none'}"
        )
    padded_paths = np.asarray(arrays["paths"], str)  # MATLAB pads the rows of a character matrix with spaces.
    paths = convert_labels_to_strings(np.char.rstrip(padded_paths), f"{path}: the paths")
    return paths, np.asarray(arrays["vectors"])


def _read_vector_table(path: Path) -> tuple[list[str], Array]:
    """Return the path column and the feature columns, without the header, names and row numbers."""
    rows = CsvTable(path)
    first_row = next(iter(rows), None)
    has_header = first_row is not None and _is_header(first_row.cells)
    table = NumericTable(rows, has_header=has_header, outer_count=OUTER_COLUMN_COUNT)
    if not table.line_numbers:
        raise UserError(f"{path} has no data rows. Each row needs an image's path and its features.")
    outer_columns = table.outer_columns
    text_indices = [index for index, cells in outer_columns.items() if _is_text_column(cells)]
    path_index = max(text_indices, key=lambda index: len(set(outer_columns[index])), default=0)
    excluded_indices = {path_index, *text_indices}
    for index, heading in enumerate(table.header):
        if re.fullmatch(METADATA_HEADING, heading, re.IGNORECASE):
            excluded_indices.add(index)
    vectors = table.parse_columns([index for index in range(table.column_count) if index not in excluded_indices])
    row_number_indices = [index for index in list_outer_columns(vectors.shape[1]) if is_row_number(vectors[:, index])]
    return outer_columns[path_index], np.delete(vectors, row_number_indices, axis=1)


def _is_header(cells: list[str]) -> bool:
    """Return whether `cells` has no numbers, or only numbers that count the columns from 0 or 1."""
    numbers = [cell for cell in cells if _is_number(cell)]
    if len(numbers) == 1:
        return False
    column_numbers = [str(index) for index in range(len(numbers) + 1)]
    return numbers in (column_numbers[:-1], column_numbers[1:])


def _is_text_column(cells: list[str]) -> bool:
    """Return whether no cell is a number. A column with some numbers is a feature with invalid values."""
    return not any(map(_is_number, cells))


def _is_number(cell: str) -> bool:
    """Return whether `cell` parses as a number."""
    try:
        parse_numeric_cells([cell], "")
    except UserError:
        return False
    return True
