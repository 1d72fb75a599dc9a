"""The index of files at the end of a page: what each file that kpca-face wrote is for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kpca_face.report.language import translate

TABLE_SUFFIXES = (".csv", ".md", ".tex")
FIGURE_SUFFIXES = (".png", ".pdf")
WORD_FILENAME = "tables.docx"


class FileEntry(NamedTuple):
    """The files that have one content in several formats. Each path is `stem` followed by one of `suffixes`."""

    stem: str
    suffixes: list[str]
    description: str


class FileGroup(NamedTuple):
    """Files of one kind that a directory may contain.

    Attributes
    ----------
    heading : str
    description_by_stem : mapping of str to str
        The purpose of each file, by its relative path without the suffix.
    suffixes : sequence of str
        The formats of each stem. By default, a stem is a whole path.
    note : str
        What holds for all files of the group.
    """

    heading: str
    description_by_stem: Mapping[str, str]
    suffixes: Sequence[str] = ("",)
    note: str = ""

    def list_entries(self, existing_paths: set[str]) -> list[FileEntry]:
        """Return an entry for each stem that has a file among `existing_paths`."""
        entries = []
        for stem, description in self.description_by_stem.items():
            suffixes = [suffix for suffix in self.suffixes if stem + suffix in existing_paths]
            if suffixes:
                entries.append(FileEntry(stem, suffixes, description))
        return entries


def find_existing_paths(directory: Path, file_groups: Sequence[FileGroup]) -> set[str]:
    """Return the relative paths of the files of `file_groups` that exist in `directory`."""
    paths: set[str] = set()
    for group in file_groups:
        for stem in group.description_by_stem:
            paths.update(stem + suffix for suffix in group.suffixes)
    return {path for path in paths if (directory / path).exists()}


def describe_document_files(page_filename: str) -> FileGroup:
    """Return the group of the page `page_filename` and the Word file."""
    descriptions = {
        page_filename: translate("This page. It needs no other file, except for its links to them."),
        WORD_FILENAME: translate("All tables, for Word."),
    }
    return FileGroup(translate("Documents"), descriptions)


def describe_table_files(description_by_stem: Mapping[str, str]) -> FileGroup:
    """Return the group of the tables in `description_by_stem`."""
    note = translate("The numbers for a spreadsheet (.csv), and the table in Markdown (.md) and LaTeX (.tex).")
    return FileGroup(translate("Tables"), description_by_stem, TABLE_SUFFIXES, note)


def describe_figure_files(description_by_stem: Mapping[str, str]) -> FileGroup:
    """Return the group of the figures in `description_by_stem`."""
    note = translate("A raster image for Word or slides (.png), and a vector image for LaTeX (.pdf).")
    return FileGroup(translate("Figures"), description_by_stem, FIGURE_SUFFIXES, note)


def describe_result_files(directory: Path, page_filename: str) -> list[FileGroup]:
    """Return the groups of all files that `run`, `sweep` and `report` can write into `directory`."""
    return [
        describe_document_files(page_filename),
        describe_table_files(_describe_result_tables()),
        describe_figure_files(_describe_result_figures()),
        FileGroup(
            translate("Saved rows"),
            _describe_row_files(),
            note=translate("The tables and figures are computed from these. Keep them to rebuild or compare results."),
        ),
        FileGroup(translate("Inputs and provenance"), _describe_input_files(directory)),
    ]


def _describe_result_tables() -> dict[str, str]:
    """Return the purpose of each table of a result directory, by file stem."""
    return {
        "rates": translate("The main table: each method's rate."),
        "open-set": translate("Accepted strangers and correctly named people, at the calibrated cut-off."),
        "comparisons": translate("Paired tests between the methods."),
        "best-comparisons": translate("Paired tests of the highest rate against the other methods' best settings."),
        "group-rates": translate("The rates for each group of test images."),
        "group-comparisons": translate("Paired tests within each group."),
        "macro": translate("Precision, recall and F1, averaged over the people."),
        "roc": translate("The area, equal error rate and true accept rates of each curve."),
        "times": translate("Each method's run time beside its rate."),
        "stages": translate("The run time of each stage."),
        "parameters": translate("The values that were chosen on the training images."),
        "shares": translate("Each term's share of its kernel's variance."),
    }


def _describe_result_figures() -> dict[str, str]:
    """Return the purpose of each figure of a result directory, by file stem."""
    return {
        "rates": translate("The rates, and the differences between the methods."),
        "heatmap": translate("The rates over two swept parameters."),
        "group-rates": translate("The rates for each group of test images."),
        "open-set": translate("Correctly named people against accepted strangers."),
        "roc": translate("True accepts against false accepts."),
        "weights": translate("The learned weight of each kernel term."),
        "components": translate("The mean face and the first components. Shows faces."),
        "rebuilt": translate("Test faces, reconstructed from their components. Shows faces."),
        "projections": translate("The images on the first two components."),
        "spectrum": translate("The eigenvalues of each method."),
        "confusion": translate("Who is taken for whom by the best method."),
        "match": translate("How often the correct person is among the highest scores."),
    }


def _describe_row_files() -> dict[str, str]:
    """Return the purpose of each row file, by file name."""
    return {
        "runs.csv": translate("The counts and parameter values of each method, threshold and split."),
        "people.csv": translate("The counts for each tested person."),
        "predictions.csv": translate("The answer for each test image."),
        "mistakes.csv": translate("Each wrong answer, with the training image that it matched."),
        "groups.csv": translate("The counts for each group and split."),
        "group-people.csv": translate("The counts for each group and person."),
        "measures.csv": translate("The summary measures of each curve."),
        "curves.csv": translate("The points of each curve."),
        "scores.csv": translate("The score of each comparison."),
        "timing.csv": translate("The measured times."),
        "terms.csv": translate("Each term's share of the variance, at each threshold."),
        "weights.csv": translate("The learned weights on each split."),
        "spectrum.csv": translate("The leading eigenvalues on the first split."),
        "projections.csv": translate("The coordinates of the images on the first two components."),
    }


def _describe_input_files(directory: Path) -> dict[str, str]:
    """Return the purpose of each file that records the inputs of the experiment in `directory`, by file name."""
    descriptions = {"config.yaml": translate("The settings. Running this file repeats the experiment.")}
    for backup_path in sorted(directory.glob("config-[0-9]*.yaml")):
        descriptions[backup_path.name] = translate("An edited config that a later run replaced.")
    return descriptions | {
        "splits.csv": translate("Which images each split trains on and tests."),
        "pairs.txt": translate("The tested pairs of images."),
        "experiment.json": translate("Software versions, the machine and the checksum of the data."),
        "thumbnails.npz": translate("The face images that this page and the figures show."),
        "fits.sqlite": translate("The result of each fit, for --reuse. Nothing else needs it."),
    }
