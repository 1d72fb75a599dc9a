"""Text files that list each image's path and label, such as OpenCV's `path;label` format."""

from itertools import islice
from pathlib import Path, PurePosixPath

from kpca_face.datasets.inference.keywords import matches_pattern
from kpca_face.datasets.inference.paths import strip_image_suffix
from kpca_face.datasets.sources.entries import FileEntry, create_file_entry, normalize_path
from kpca_face.errors import UserError
from kpca_face.utils.csv_files import read_cells, read_table

TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".ext", ".lst", ".list")
LABEL_COLUMN_NAME = r"labels?|person|subject|class|identity|target"
MAX_LIST_COLUMNS = 5  # A table of pixels has more columns, and is slow to read twice.
DETECTION_ROW_COUNT = 3  # The number of rows that are read to detect an image list.


def read_image_list(list_path: Path) -> list[tuple[str, str]]:
    """Return the (image path, label) pairs in `list_path`, or an empty list if the file is not an image list.

    Raises
    ------
    UserError
        If the label column is missing or ambiguous, or a row lacks its path or label.
    """
    if not _is_image_list(list_path):
        return []
    rows = read_table(list_path)
    _, first_row = rows[0]
    header = []
    if not any(map(_is_image_path, first_row)):
        header = first_row
        del rows[0]
        _, first_row = rows[0]
    path_column = next((index for index, cell in enumerate(first_row) if _is_image_path(cell)), 0)
    other_columns = [index for index in range(len(first_row)) if index != path_column]
    named_columns = [index for index in other_columns if header and matches_pattern(LABEL_COLUMN_NAME, header[index])]
    label_columns = named_columns or other_columns
    if len(label_columns) != 1:
        raise UserError(
            f"{list_path} lists images, but has {len(label_columns)} columns that could hold the labels. "
            "Give it one column beside the paths, or one column with the header 'label'."
        )
    labeled_paths = []
    for line_number, cells in rows:
        image_path = cells[path_column]
        label = cells[label_columns[0]]
        if not image_path or not label:
            raise UserError(f"{list_path}, line {line_number}: expected an image's path and its label.")
        labeled_paths.append((normalize_path(image_path.replace("\\", "/")), label))
    return labeled_paths


def resolve_listed_entries(
    list_path: Path, labeled_paths: list[tuple[str, str]]
) -> tuple[list[FileEntry], dict[str, str]]:
    """Locate the images of an image list.

    Parameters
    ----------
    list_path : Path
        The list file. Relative image paths start from its directory.
    labeled_paths : list of (image path, label)
        The result of `read_image_list`.

    Returns
    -------
    entries : list of FileEntry
        One entry per distinct image path.
    label_by_path : dict of str to str

    Raises
    ------
    UserError
        If an image is missing, or one file has two labels.
    """
    entry_by_path = {}
    label_by_file: dict[Path, str] = {}
    for image_path, label in labeled_paths:
        file = _find_listed_file(list_path, image_path)
        entry = create_file_entry(file, image_path)
        entry_by_path[entry.path] = entry
        first_label = label_by_file.setdefault(file.resolve(), label)
        if first_label != label:
            raise UserError(f"{list_path} labels {image_path} both '{first_label}' and '{label}'. Keep one line.")
    return list(entry_by_path.values()), dict(labeled_paths)


def _find_listed_file(list_path: Path, image_path: str) -> Path:
    """Return the file at `image_path`, dropping leading directories as documented for a list from another machine."""
    directory = list_path.parent
    parts = PurePosixPath(image_path).parts
    candidates = [directory / image_path, Path("/", image_path)]
    candidates.extend(directory.joinpath(*parts[start:]) for start in range(1, len(parts)))
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise UserError(f"{list_path} lists {image_path}, which is not in {directory}. Move the list beside the images.")


def _is_image_list(path: Path) -> bool:
    """Return whether an early row of the text file `path` has few columns and contains an image path."""
    first_rows = [cells for _, cells in islice(read_cells(path), DETECTION_ROW_COUNT)]
    if not first_rows or len(first_rows[-1]) > MAX_LIST_COLUMNS:
        return False
    words = " ".join(first_rows[-1]).split()
    return any(map(_is_image_path, words))


def _is_image_path(cell: str) -> bool:
    """Return whether `cell` has an image extension or a directory separator."""
    return strip_image_suffix(cell) != cell or "/" in cell or "\\" in cell
