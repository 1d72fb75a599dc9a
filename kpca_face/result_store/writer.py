"""Writing a result directory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path
from typing import Any

from kpca_face.result_store.columns import COLUMNS_BY_FILE, get_columns
from kpca_face.result_store.manifest import CONFIG_FILENAME, FITS_FILENAME, MANIFEST_FILENAME, PAIRS_FILENAME, Manifest
from kpca_face.result_store.thumbnails import THUMBNAILS_FILENAME, ImageStore
from kpca_face.utils.csv_files import write_lines, write_rows
from kpca_face.utils.files import open_atomic, write_text
from kpca_face.utils.open_files import require_closed_files

REPORT_TABLE_NAMES = (
    "rates",
    "comparisons",
    "best-comparisons",
    "macro",
    "shares",
    "times",
    "stages",
    "group-rates",
    "group-comparisons",
    "roc",
    "open-set",
    "parameters",
)
REPORT_FIGURE_NAMES = (
    "rates",
    "heatmap",
    "group-rates",
    "roc",
    "open-set",
    "components",
    "rebuilt",
    "projections",
    "spectrum",
    "weights",
    "match",
    "confusion",
)
REPORT_FILES = (
    *(f"{name}.{extension}" for name, extension in product(REPORT_TABLE_NAMES, ("md", "tex", "csv"))),
    *(f"{name}.{extension}" for name, extension in product(REPORT_FIGURE_NAMES, ("png", "pdf"))),
    "tables.docx",
    "report.html",
)
RESULT_FILES = (
    *COLUMNS_BY_FILE,
    MANIFEST_FILENAME,
    CONFIG_FILENAME,
    PAIRS_FILENAME,
    FITS_FILENAME,
    THUMBNAILS_FILENAME,
    *REPORT_FILES,
)


@dataclass(frozen=True)
class ResultContents:
    """Everything that a finished experiment saves.

    Attributes
    ----------
    manifest
        The description of the experiment, which also decides which row files exist.
    config_text
        The text of config.yaml, or None to keep the existing file.
    pairs_path
        A pair list to copy into the directory, if any.
    lines_by_file
        CSV text without a header, by file name. It is consumed only if the manifest calls for the file.
    extra_run_columns, run_rows
        The columns of runs.csv that follow its fixed ones, and its rows.
    thumbnails
        The arrays of thumbnails.npz. If there are none, the file is not written.
    """

    manifest: Manifest
    config_text: str | None
    pairs_path: Path | None
    lines_by_file: Mapping[str, Iterable[str]]
    extra_run_columns: Sequence[str]
    run_rows: Iterable[Sequence[Any]]
    thumbnails: Mapping[str, Any]


def write_results(directory: Path, contents: ResultContents) -> None:
    """Write `contents` into `directory`, and delete the files that were derived from its previous rows.

    If another program has one of `RESULT_FILES` open, this raises `UserError` and changes nothing.
    """
    require_closed_files(directory, RESULT_FILES)
    manifest = contents.manifest
    remove_report(directory)
    ImageStore(directory).delete_file()
    (directory / "projections.csv").unlink(missing_ok=True)

    manifest.write_json(directory)
    if contents.pairs_path:
        with open_atomic(directory / PAIRS_FILENAME, binary=True) as stream:
            stream.write(contents.pairs_path.read_bytes())
    if contents.config_text is not None:
        _replace_config(directory / CONFIG_FILENAME, contents.config_text)
    for file_name, lines in contents.lines_by_file.items():
        if manifest.has_file(file_name):
            write_lines(directory / file_name, get_columns(file_name, manifest.axes, manifest.has_saved_weights), lines)
    if contents.thumbnails:
        ImageStore(directory).write_arrays(contents.thumbnails)
    # runs.csv comes last, because its presence marks the directory as finished.
    write_rows(directory / "runs.csv", [*COLUMNS_BY_FILE["runs.csv"], *contents.extra_run_columns], contents.run_rows)


def write_figure_data(directory: Path, projection_rows: Iterable[Sequence[Any]], images: Mapping[str, Any]) -> None:
    """Add the data that only a report needs: the rows of projections.csv, and `images` for thumbnails.npz."""
    if images:
        ImageStore(directory).add_arrays(images)
    write_rows(directory / "projections.csv", COLUMNS_BY_FILE["projections.csv"], projection_rows)


def remove_report(directory: Path) -> None:
    """Delete the report's page, tables and figures from `directory`, or raise `UserError` if one of them is open."""
    require_closed_files(directory, REPORT_FILES)
    for file_name in REPORT_FILES:
        (directory / file_name).unlink(missing_ok=True)


def _replace_config(path: Path, text: str) -> None:
    """Write `text` to `path`. An existing file, which the user may have edited, is renamed to config-N.yaml."""
    if path.exists():
        backup_paths = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
        path.rename(next(backup_path for backup_path in backup_paths if not backup_path.exists()))
    write_text(path, text)
