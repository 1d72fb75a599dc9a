"""The schema of study.json, which marks a directory as a study and lists its result directories."""

import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PureWindowsPath

from kpca_face.errors import UserError
from kpca_face.utils.files import write_text
from kpca_face.utils.open_files import require_closed_files

STUDY_FILENAME = "study.json"
STUDY_TABLE_NAMES = ("study", "study-tests", "ranks", "friedman")
STUDY_REPORT_FILES = (
    *(f"{name}.{extension}" for name, extension in product(STUDY_TABLE_NAMES, ("md", "tex", "csv"))),
    "critical-difference.png",
    "critical-difference.pdf",
    "tables.docx",
    "report.html",
)


@dataclass(frozen=True)
class StudyManifest:
    """The contents of study.json. Each of `datasets` is the name of a result directory within the study's directory."""

    name: str
    datasets: list[str]

    def write_json(self, directory: Path) -> None:
        """Write this manifest to study.json in `directory`."""
        document = {"name": self.name, "datasets": self.datasets}
        write_text(directory / STUDY_FILENAME, json.dumps(document, indent=2, ensure_ascii=False) + "\n")


def is_study_directory(directory: Path) -> bool:
    """Return whether `directory` contains a study."""
    return (directory / STUDY_FILENAME).is_file()


def read_study_manifest(directory: Path) -> StudyManifest:
    """Return the manifest of the study in `directory`.

    Raises
    ------
    UserError
        If study.json is malformed.
    """
    path = directory / STUDY_FILENAME
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}. Run the study again.") from error
    match document:
        case {"name": str(name), "datasets": list(datasets)} if datasets and all(map(_is_directory_name, datasets)):
            return StudyManifest(name, datasets)
    raise UserError(f"{path} requires a name, and datasets as a list of subdirectory names. Run the study again.")


def list_result_directories(directory: Path) -> list[Path]:
    """Return the result directories of the study in `directory`, or `directory` itself if it is not a study."""
    if not is_study_directory(directory):
        return [directory]
    return [directory / name for name in read_study_manifest(directory).datasets]


def remove_study_report(directory: Path) -> None:
    """Delete the page, tables and diagram of the study in `directory`. The reports of its datasets are kept."""
    require_closed_files(directory, STUDY_REPORT_FILES)
    for filename in STUDY_REPORT_FILES:
        (directory / filename).unlink(missing_ok=True)


def _is_directory_name(value: object) -> bool:
    """Return whether `value` is a single path component on every platform."""
    return isinstance(value, str) and value not in ("", "..") and PureWindowsPath(value).name == value
