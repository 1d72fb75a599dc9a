"""Consistency checks that detect missing, repeated or edited rows in a result directory."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter
from statistics import fmean
from typing import Any

from kpca_face.errors import UserError
from kpca_face.result_store.columns import MAX_SAVED_EIGENVALUES, REJECTION_LABELS, Row
from kpca_face.result_store.manifest import MANIFEST_FILENAME, CellKey, get_training_size_key
from kpca_face.result_store.reader import Results
from kpca_face.result_store.row_parser import RESTORE_FILE_HINT
from kpca_face.utils.text import escape_control_characters

type Record = tuple[Any, ...]  # the values that identify a row or a total; an error message quotes them

RUN_KEY_COLUMNS = ("method", "threshold", "split")
UNKNOWN_LABEL = REJECTION_LABELS[0]  # the correct prediction for an impostor
SHARE_SUM_DECIMALS = 3  # the precision to which the shares of a kernel's terms must sum to 1

_get_run_key = itemgetter(*RUN_KEY_COLUMNS)
_get_prediction_record = itemgetter(*RUN_KEY_COLUMNS, "image", "person", "predicted")


def validate_results(results: Results) -> None:
    """Check that the files of `results` agree with each other, unless `results.skip_validation` is set.

    Raises
    ------
    UserError
        At the first inconsistency. The message names both files and the record that differs.
    """
    if not results.skip_validation:
        ResultValidator(results).check_files()


class ResultValidator:
    """A validator that compares the records of each file with those implied by the files checked before it.

    A cell is one combination of a method, a threshold and a grid point. It has one run per split.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.manifest = results.manifest
        self.get_cell_key = results.manifest.get_cell_key
        self.runs_by_cell: defaultdict[CellKey, list[Row]] = defaultdict(list)
        for run in results.runs:
            self.runs_by_cell[self.get_cell_key(run)].append(run)
        # A run with a degenerate kernel has no counts. Totals are saved only for cells without such a run, whereas
        # timings and spectra require only the first run.
        self.runs_by_complete_cell = {
            cell: runs for cell, runs in self.runs_by_cell.items() if all(map(_has_counts, runs))
        }
        self.first_run_by_cell = {cell: runs[0] for cell, runs in self.runs_by_cell.items() if _has_counts(runs[0])}

    def check_files(self) -> None:
        """Run every check that applies to this kind of experiment, in dependency order."""
        self._check_splits()
        self._check_runs()
        if self.manifest.has_file("mistakes.csv"):
            self._check_predictions()
        if self.manifest.has_file("spectrum.csv"):
            self._check_spectrum()
        if self.manifest.groups:
            self._check_groups()
        if self.manifest.has_curves:
            self._check_measures()
            self._check_curves()
        if self.manifest.has_file("people.csv"):
            self._check_person_counts()
        self._check_terms()
        if self.manifest.has_file("weights.csv"):
            self._check_weights()
        if self.manifest.has_file("timing.csv"):
            timed_cells = map(self.get_cell_key, self.results.iter_rows("timing.csv"))
            self._require_same_records("timing.csv", timed_cells, "runs.csv", self.first_run_by_cell.keys())

    def _require_same_records(
        self, file_name: str, actual: Iterable[Record], reference_name: str, expected: Iterable[Record]
    ) -> None:
        """Raise `UserError` unless `actual`, from `file_name`, and `expected` are equal as multisets."""
        actual_counts = Counter(actual)
        expected_counts = Counter(expected)
        if actual_counts.items() == expected_counts.items():
            return
        records = [*actual_counts, *expected_counts]
        mismatch = next(record for record in records if actual_counts[record] != expected_counts[record])
        description = escape_control_characters(", ".join(map(str, mismatch)))
        raise UserError(
            f"{self.results.folder / file_name} disagrees with {reference_name} at ({description}): "
            f"a row of one is missing, repeated or changed, or a number was rounded. {RESTORE_FILE_HINT}"
        )

    def _check_splits(self) -> None:
        """Require that no split lists an image twice, and that training and duplicate counts match the manifest."""
        training_counts = {}
        duplicate_count = 0
        for training_size, split_set in self.results.split_sets.items():
            for number, split in split_set.splits.items():
                self._require_unique_images(number, split)
                duplicate_count += len(split["duplicate"])
            mean_count = fmean(len(split["train"]) for split in split_set.splits.values())
            training_counts[get_training_size_key(training_size)] = mean_count
        actual = [("training images", *item) for item in training_counts.items()]
        expected = [("training images", *item) for item in self.manifest.split.mean_training_counts.items()]
        self._require_same_records("splits.csv", actual, MANIFEST_FILENAME, expected)
        expected_duplicates = [("duplicates", self.manifest.split.duplicate_count)]
        self._require_same_records(
            "splits.csv", [("duplicates", duplicate_count)], MANIFEST_FILENAME, expected_duplicates
        )

    def _require_unique_images(self, split_number: int, images_by_role: Mapping[str, list[str]]) -> None:
        """Require that each image occurs once in a split, over all roles."""
        records: list[Record] = []
        for images in images_by_role.values():
            records.extend((split_number, image) for image in images)
        unique_records = set(records)
        if len(unique_records) < len(records):
            self._require_same_records("splits.csv", records, "itself", unique_records)

    def _check_runs(self) -> None:
        """Require one run per cell and split, whose total is the split's test count and is at least `correct`."""
        for cell, runs in self.runs_by_cell.items():
            splits = self.results.get_split_set(runs[0]).splits
            actual = [(*cell, run["split"]) for run in runs]
            expected = [(*cell, number) for number in splits]
            self._require_same_records("runs.csv", actual, "splits.csv", expected)

            scored_runs = [run for run in runs if _has_counts(run)]
            actual = [(*cell, run["split"], max(run["total"], run["correct"])) for run in scored_runs]
            expected = [(*cell, run["split"], self._count_test_cases(run)) for run in scored_runs]
            self._require_same_records("runs.csv", actual, "splits.csv", expected)

    def _count_test_cases(self, run: Row) -> int:
        """Return the number of test pairs in the split of `run`, or of test images if there are no pairs."""
        record = self.manifest.split
        split_number = run["split"]
        if split_number < len(record.fold_sizes):
            return int(record.fold_sizes[split_number])
        return record.pair_count or len(self.results.get_split_set(run).splits[split_number]["test"])

    def _check_predictions(self) -> None:
        """Require one prediction per run and test image, with the errors that runs.csv and mistakes.csv record."""
        split_set = self.results.split_sets[None]
        scored_runs = [run for run in self.results.runs if _has_counts(run)]
        images_by_run, errors = self._read_predictions()
        expected_run_keys = (_get_run_key(run) for run in scored_runs if run["total"])
        self._require_same_records("predictions.csv", images_by_run.keys(), "runs.csv", expected_run_keys)

        for run_key, images in images_by_run.items():
            _, _, split_number = run_key
            test_images = split_set.splits[split_number]["test"]
            if sorted(images) != sorted(test_images):
                actual = [(*run_key, image) for image in images]
                expected = [(*run_key, image) for image in test_images]
                self._require_same_records("predictions.csv", actual, "splits.csv", expected)

        counted_errors = []
        for run in scored_runs:
            error_count = run["total"] - run["correct"]
            counted_errors += [_get_run_key(run)] * error_count
        predicted_errors = (error[: len(RUN_KEY_COLUMNS)] for error in errors)
        self._require_same_records("runs.csv", counted_errors, "predictions.csv", predicted_errors)
        listed_errors = map(_get_prediction_record, self.results.misclassifications)
        self._require_same_records("mistakes.csv", listed_errors, "predictions.csv", errors)

    def _read_predictions(self) -> tuple[dict[Record, list[str]], list[Record]]:
        """Return the images in predictions.csv by run key, and the records of its incorrect predictions."""
        split_set = self.results.split_sets[None]
        is_open_set = self.manifest.split.impostor_count > 0
        images_by_run = defaultdict(list)
        errors = []
        for row in self.results.iter_rows("predictions.csv"):
            image = row["image"]
            person = row["person"]
            if split_set.person_by_image.get(image) != person:
                image = f"{image} of {person}"  # This matches no test image, so the incorrect label is reported.
            images_by_run[_get_run_key(row)].append(image)
            is_impostor = is_open_set and person not in split_set.enrolled_people.get(row["split"], ())
            expected_label = UNKNOWN_LABEL if is_impostor else person
            if row["predicted"] != expected_label:
                errors.append(_get_prediction_record(row))
        return images_by_run, errors

    def _check_person_counts(self) -> None:
        """Require that the counts in people.csv agree with splits.csv, runs.csv and mistakes.csv."""
        results = self.results
        complete_cells = self.runs_by_complete_cell
        correct_counts = results.correct_by_person
        totals = (
            (*self.get_cell_key(row), row["person"], max(row["total"], row["correct"]))
            for row in results.iter_rows("people.csv")
        )
        test_counts = {
            cell: results.get_split_set(runs[0]).test_counts_by_person for cell, runs in complete_cells.items()
        }
        self._require_same_records("people.csv", totals, "runs.csv or splits.csv", _flatten_counts(test_counts))

        person_sums = [(*cell, correct_counts[cell].total()) for cell in complete_cells]
        run_sums = [(*cell, sum(map(itemgetter("correct"), runs))) for cell, runs in complete_cells.items()]
        self._require_same_records("people.csv", person_sums, "runs.csv", run_sums)

        if self.manifest.has_file("mistakes.csv"):
            derived_counts = results.count_correct_from_misclassifications()
            expected_counts = {cell: derived_counts[cell] for cell in correct_counts}
            self._require_same_records(
                "people.csv", _flatten_counts(correct_counts), "mistakes.csv", _flatten_counts(expected_counts)
            )

    def _check_groups(self) -> None:
        """Require one row of groups.csv per run and group, with the same sums as group-people.csv."""
        actual = ((*self.get_cell_key(row), row["split"], row["group"]) for row in self.results.iter_rows("groups.csv"))
        expected: list[Record] = []
        for cell, runs in self.runs_by_complete_cell.items():
            for run in runs:
                expected.extend((*cell, run["split"], group) for group in self.manifest.groups)
        self._require_same_records("groups.csv", actual, "runs.csv", expected)

        split_sums = self._sum_group_counts("groups.csv")
        person_sums = self._sum_group_counts("group-people.csv")
        self._require_same_records("groups.csv", split_sums, "group-people.csv", person_sums)

    def _sum_group_counts(self, file_name: str) -> list[Record]:
        """Return the nonzero sums of `correct` and of `total` in `file_name`, per cell and group."""
        sums: Counter[Record] = Counter()
        for row in self.results.iter_rows(file_name):
            for column in ("correct", "total"):
                sums[*self.get_cell_key(row), row["group"], column] += row[column]
        return [(key, total) for key, total in sums.items() if total > 0]

    def _check_measures(self) -> None:
        """Require one row of measures.csv per kind of curve, for each complete cell whose method has scores."""
        rows = list(self.results.iter_rows("measures.csv"))
        actual = [(*self.get_cell_key(row), row["curve"]) for row in rows]
        curve_names = {row["curve"] for row in rows} or {"verification"}
        expected: list[Record] = []
        for cell in self.runs_by_complete_cell:
            method_name = cell[0]
            if self.manifest.methods[method_name].has_scores:
                expected.extend((*cell, curve_name) for curve_name in curve_names)
        self._require_same_records("measures.csv", actual, "runs.csv", expected)

    def _check_curves(self) -> None:
        """Require that curves of one kind and training size have the same false accept rates, including 1."""
        rates_by_curve = defaultdict(set)
        actual = []
        for row in self.results.iter_rows("curves.csv"):
            rates_by_curve[row["curve"], row.get("train")].add(row["false_accept"])
            actual.append((*self.get_cell_key(row), row["curve"], row["false_accept"]))
        expected: list[Record] = []
        for row in self.results.iter_rows("measures.csv"):
            curve_key = (*self.get_cell_key(row), row["curve"])
            false_accept_rates = {1, *rates_by_curve[row["curve"], row.get("train")]}
            expected.extend((*curve_key, false_accept_rate) for false_accept_rate in false_accept_rates)
        self._require_same_records("curves.csv", actual, "measures.csv", expected)

    def _check_terms(self) -> None:
        """Require that every cell of a kernel method has all its terms, numbered from 1, with shares that sum to 1."""
        rows_by_cell = defaultdict(list)
        for row in self.results.rows("terms.csv"):
            rows_by_cell[self.get_cell_key(row)].append(row)
        kernel_cells = (cell for cell, runs in self.runs_by_complete_cell.items() if self._has_kernel(runs[0]))
        self._require_same_records("terms.csv", rows_by_cell.keys(), "runs.csv", kernel_cells)

        term_counts: Counter[str] = Counter()
        for rows in rows_by_cell.values():
            method_name = rows[0]["method"]
            term_counts[method_name] = max(term_counts[method_name], len(rows))
        for cell, rows in rows_by_cell.items():
            term_count = term_counts[rows[0]["method"]]
            share_sum = round(sum(row["share"] for row in rows), SHARE_SUM_DECIMALS)
            actual = [(*cell, row["place"]) for row in rows]
            actual.append((*cell, "sum", share_sum))
            expected = [(*cell, number) for number in range(1, term_count + 1)]
            expected.append((*cell, "sum", 1))
            self._require_same_records("terms.csv", actual, "itself", expected)

    def _has_kernel(self, run: Row) -> bool:
        """Return whether `run` has the components of a kernel, and so terms and eigenvalues."""
        return bool(run["components"]) and not self.manifest.methods[run["method"]].is_plugin

    def _check_weights(self) -> None:
        """Require a weight for each split and term of each cell that learned them, with a sum of 1 on each split."""
        expected: list[Record] = []
        for row in self.results.iter_rows("terms.csv"):
            if self.manifest.has_learned_weights(row):
                cell = self.get_cell_key(row)
                expected.extend((*cell, run["split"], row["place"]) for run in self.runs_by_cell[cell])
        actual = []
        share_sums: defaultdict[Record, float] = defaultdict(float)
        for row in self.results.iter_rows("weights.csv"):
            run_key = (*self.get_cell_key(row), row["split"])
            actual.append((*run_key, row["place"]))
            share_sums[run_key] += row["share"]
        self._require_same_records("weights.csv", actual, "terms.csv", expected)
        actual = [(*run_key, "sum", round(total, SHARE_SUM_DECIMALS)) for run_key, total in share_sums.items()]
        self._require_same_records("weights.csv", actual, "itself", [(*run_key, "sum", 1) for run_key in share_sums])

    def _check_spectrum(self) -> None:
        """Require eigenvalues numbered from 1, up to at least the smallest component count of the first split."""
        actual = [(row["method"], row["component"]) for row in self.results.iter_rows("spectrum.csv")]
        saved_counts = Counter(method_name for method_name, _ in actual)
        component_counts_by_method = defaultdict(list)
        for run in self.first_run_by_cell.values():
            component_counts_by_method[run["method"]].append(run["components"] if self._has_kernel(run) else 0)
        expected: list[Record] = []
        for method_name, component_counts in component_counts_by_method.items():
            required_count = min(*component_counts, MAX_SAVED_EIGENVALUES)
            expected_count = max(saved_counts[method_name], required_count)
            expected.extend((method_name, number) for number in range(1, expected_count + 1))
        self._require_same_records("spectrum.csv", actual, "runs.csv", expected)


def _has_counts(run: Row) -> bool:
    """Return whether `run` was scored. A run with a degenerate kernel was not."""
    return run["correct"] is not None


def _flatten_counts(counts_by_cell: Mapping[CellKey, Mapping[str, int]]) -> Iterator[Record]:
    """Yield `(*cell, person, count)` for each count in `counts_by_cell`."""
    for cell, counts_by_person in counts_by_cell.items():
        for person, count in counts_by_person.items():
            yield (*cell, person, count)
