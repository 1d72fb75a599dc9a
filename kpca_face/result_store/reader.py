"""Reading a result directory. Rows are looked up by key, so their order in the files does not matter."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

from kpca_face.errors import UserError
from kpca_face.result_store.columns import Row
from kpca_face.result_store.manifest import CellKey
from kpca_face.result_store.migrations import complete_manifest, read_manifest, upgrade_rows
from kpca_face.result_store.row_parser import parse_rows, read_split_sets
from kpca_face.result_store.split_set import SplitSet
from kpca_face.result_store.thumbnails import ImageStore

SORT_COLUMNS = ("threshold", "split", "place", "component")  # after the method and the sweep's axes


class Results:
    """The saved results of a finished experiment.

    Rows are dicts with typed values, and None for an empty CSV cell. Row files are read on first use.

    Parameters
    ----------
    folder
        The result directory.
    skip_validation
        Whether `validate_results` may skip its consistency checks, because this process has just written the files.

    Raises
    ------
    UserError
        If `folder` is not a result directory, or its experiment is unfinished.
    """

    def __init__(self, folder: str | Path, *, skip_validation: bool = False) -> None:
        self.folder = Path(folder)
        self.skip_validation = skip_validation
        manifest = read_manifest(self.folder)
        if not (self.folder / "runs.csv").is_file():
            raise UserError(
                f"{folder} contains an unfinished experiment: it has no runs.csv. Run its command again to finish it."
            )
        self.manifest = complete_manifest(manifest, self.folder)

    @cached_property
    def runs(self) -> list[Row]:
        """One row per method, grid point, threshold and split."""
        return self.rows("runs.csv")

    @cached_property
    def misclassifications(self) -> list[Row]:
        """One row per incorrect prediction. It is empty for a sweep, which does not save predictions."""
        return self.rows("mistakes.csv")

    def rows(self, name: str) -> list[Row]:
        """Return the rows of the file `name`, such as predictions.csv, or none if the experiment does not write it.

        They are sorted by method in config order, then by the sweep's axes, the threshold and the split.
        """
        method_indices = {method: index for index, method in enumerate(self.manifest.methods)}
        sort_columns = [*self.manifest.axes, *SORT_COLUMNS]

        def get_sort_key(row: Row) -> list[Any]:
            method_index = method_indices.get(row.get("method", ""))
            return [method_index, *(self._get_sort_value(column, row.get(column)) for column in sort_columns)]

        return sorted(self.iter_rows(name), key=get_sort_key)

    def _get_sort_value(self, column: str, value: Any) -> Any:
        """Return the value by which a cell of `column` is sorted. A categorical axis keeps the order of the config."""
        if value is None:
            return 0
        choices = self.manifest.choices_by_axis.get(column)
        return choices.index(value) if choices else value

    def iter_rows(self, name: str) -> Iterator[Row]:
        """Return an iterator over the rows of the file `name`, in file order."""
        return upgrade_rows(self.manifest, name, parse_rows(self.folder, self.manifest, name))

    @cached_property
    def split_sets(self) -> dict[float | None, SplitSet]:
        """The splits by swept `train` value, or under None if it is not swept."""
        return read_split_sets(self.folder, self.manifest)

    def get_split_set(self, row: Row) -> SplitSet:
        """Return the splits at the training size of `row`, or an empty set if splits.csv has none."""
        return self.split_sets.get(self.manifest.get_training_size(row)) or SplitSet({})

    def has_same_splits(self, training_size: float | None, other: Results, other_training_size: float | None) -> bool:
        """Return whether both experiments have the same splits, impostor count and test pairs.

        `training_size` is a key of `self.split_sets`, and `other_training_size` is a key of `other.split_sets`.
        """
        image_sets = self.split_sets[training_size].to_image_sets()
        other_image_sets = other.split_sets[other_training_size].to_image_sets()
        return (
            image_sets == other_image_sets
            and self.manifest.split.impostor_count == other.manifest.split.impostor_count
            and self.manifest.split.pairs_digest == other.manifest.split.pairs_digest
        )

    @property
    def has_unit_counts(self) -> bool:
        """Whether counts per person or per fold are saved or can be derived, as confidence intervals require."""
        return self.manifest.has_person_counts or not self.manifest.axes

    @cached_property
    def correct_by_person(self) -> dict[CellKey, Counter[str]]:
        """The number of correct predictions over all splits, by cell and person."""
        if not self.manifest.has_file("people.csv"):
            return self.count_correct_from_misclassifications()
        correct_counts: defaultdict[CellKey, Counter[str]] = defaultdict(Counter)
        for row in self.iter_rows("people.csv"):
            correct_counts[self.manifest.get_cell_key(row)][row["person"]] += row["correct"]
        return correct_counts

    def count_correct_from_misclassifications(self) -> dict[CellKey, Counter[str]]:
        """Return the counts of `correct_by_person`, derived from splits.csv and mistakes.csv.

        The result is a `defaultdict`, so a cell without misclassifications gives each person's full test count.
        """
        correct_counts: defaultdict[CellKey, Counter[str]] = defaultdict(
            lambda: Counter(self.split_sets[None].test_counts_by_person)
        )
        for row in self.misclassifications:
            correct_counts[self.manifest.get_cell_key(row)][row["person"]] -= 1
        return correct_counts

    def get_group_runs(self, group: str) -> list[Row]:
        """Return `runs` with the counts of the test images in `group`. `correct` is None where there are no counts."""
        get_cell_key = self.manifest.get_cell_key
        group_rows = {(get_cell_key(row), row["split"]): row for row in self._group_rows if row["group"] == group}
        return [run | group_rows.get((get_cell_key(run), run["split"]), {"correct": None}) for run in self.runs]

    @cached_property
    def _group_rows(self) -> list[Row]:
        """The rows of groups.csv."""
        return list(self.iter_rows("groups.csv"))

    @cached_property
    def person_rows_by_group(self) -> dict[tuple[CellKey, str], list[Row]]:
        """The rows of group-people.csv by cell and group, sorted by person."""
        rows_by_group = defaultdict(list)
        for row in sorted(self.iter_rows("group-people.csv"), key=itemgetter("person")):
            rows_by_group[self.manifest.get_cell_key(row), row["group"]].append(row)
        return rows_by_group

    @cached_property
    def image_store(self) -> ImageStore:
        """The face images in thumbnails.npz."""
        return ImageStore(self.folder)
