"""Paired tests of the cells of several result directories."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from kpca_face.report.comparison_tables import COMPARISON_COLUMNS, build_difference_record, build_difference_table
from kpca_face.report.comparisons import (
    PairedComparison,
    compare_methods,
    describe_paired_test,
    describe_reference,
    get_correct_counts,
)
from kpca_face.report.dataset_identity import CellsByDirectory, NamedSummaries, get_degradation, group_cells_by_splits
from kpca_face.report.directory_tables import count_training_images_per_person
from kpca_face.report.formatting import describe_cell
from kpca_face.report.language import join_names, translate, use_language
from kpca_face.report.options import DEFAULT_LANGUAGE
from kpca_face.report.pair_labels import CellPair, PairLabels, build_pair_labels
from kpca_face.report.statistics import adjust_p_values, compute_paired_difference
from kpca_face.report.summary import Accuracy, Condition, get_threshold_rank
from kpca_face.report.table import ReportTable

# With more directories on the same splits, each is tested only against the first, so that time stays linear.
MAX_DIRECTORIES_FOR_ALL_PAIRS = 6


class _MatchedPair(NamedTuple):
    """Two cells on the same images and splits, each with the name of its result directory."""

    first_name: str
    first: Accuracy
    second_name: str
    second: Accuracy


def build_directory_test_table(summaries: NamedSummaries, reference: str | None) -> ReportTable | None:
    """Return the table that tests cells with the same images and splits as one family, or None if there are none."""
    groups = _group_testable_cells(summaries)
    pairs: list[_MatchedPair] = []
    for group in groups:
        pairs += _pair_with_reference(summaries, group, reference) if reference else _pair_directories(group)
    if not pairs:
        return None
    _sort_pairs(summaries, pairs)
    differences = []
    for pair in pairs:
        first_counts = get_correct_counts(summaries[pair.first_name], pair.first)
        second_counts = get_correct_counts(summaries[pair.second_name], pair.second)
        differences.append(compute_paired_difference(first_counts, second_counts))
    adjusted_p_values = adjust_p_values([difference.p_value for difference in differences])
    comparisons = {
        pair: PairedComparison(pair.first, pair.second, difference, adjusted_p_value)
        for pair, difference, adjusted_p_value in zip(pairs, differences, adjusted_p_values, strict=True)
    }
    caption = translate("Paired differences in percentage points, between directories with the same images and splits.")
    sentences = [translate("Holm's adjustment covers the whole table; the level is 5%.")]
    if reference:
        caption = translate(
            "Paired differences in percentage points from the reference, on the same images and splits."
        )
        sentences.append(describe_reference(reference))
    elif any(len(group) > MAX_DIRECTORIES_FOR_ALL_PAIRS for group in groups):
        sentence = translate(
            "Where over {count} directories have the same splits, each is compared only with the first of them.",
            count=MAX_DIRECTORIES_FOR_ALL_PAIRS,
        )
        sentences.append(sentence)
    cell_pairs = []
    for pair in pairs:
        baseline_directory = "" if pair.first_name == pair.second_name else pair.first_name
        cell_pairs.append(CellPair(pair.second, pair.first, pair.second.grid_point, baseline_directory))
    labels = build_pair_labels(cell_pairs, reference, COMPARISON_COLUMNS)
    labels.columns.insert(0, [translate("directory"), *(pair.second_name for pair in pairs)])
    return _build_test_table("compare-tests", summaries, comparisons, labels, caption, sentences)


def build_study_test_table(summaries: NamedSummaries, reference: str) -> ReportTable | None:
    """Return one table with the tests of each directory's own report, or None if there are none."""
    comparisons = {}
    cell_pairs = []
    for name, summary in summaries.items():
        training_size = count_training_images_per_person(summary)
        fixed_condition = {"train": training_size} if training_size else {}
        for comparison in compare_methods(summary):
            comparisons[_MatchedPair(name, comparison.first, name, comparison.second)] = comparison
            cell_pairs.append(
                CellPair(comparison.second, comparison.first, {**fixed_condition, **comparison.grid_point})
            )
    if not comparisons:
        return None
    caption = translate("Paired differences in percentage points from the reference, on the same images and splits.")
    sentences = [
        translate("Holm's adjustment covers the pairs at one setting; the level is 5%."),
        describe_reference(reference),
    ]
    labels = build_pair_labels(cell_pairs, reference, COMPARISON_COLUMNS)
    labels.columns.insert(0, [translate("data set"), *(pair.second_name for pair in comparisons)])
    return _build_test_table("study-tests", summaries, comparisons, labels, caption, sentences)


def _build_test_table(
    name: str,
    summaries: NamedSummaries,
    comparisons: dict[_MatchedPair, PairedComparison],
    labels: PairLabels,
    caption: str,
    sentences: list[str],
) -> ReportTable:
    """Return the table `name` of `comparisons`. Its note names the test, and continues with `sentences`."""
    with use_language(DEFAULT_LANGUAGE):
        records = [
            _describe_pair(pair) | build_difference_record(comparison) for pair, comparison in comparisons.items()
        ]
    test_names = dict.fromkeys(describe_paired_test(summaries[pair.first_name]) for pair in comparisons)
    note_sentences = [translate("By {test}.", test=join_names(list(test_names))), *sentences, *labels.sentences]
    table = build_difference_table(caption, labels.columns, list(comparisons.values()), note_sentences)
    return ReportTable(name, table, records)


def _describe_pair(pair: _MatchedPair) -> dict[str, str]:
    """Return the labels of both cells of `pair` by CSV column."""
    return {
        "method": f"{pair.second_name}: {describe_cell(pair.second)}",
        "against": f"{pair.first_name}: {describe_cell(pair.first)}",
    }


def _group_testable_cells(summaries: NamedSummaries) -> list[CellsByDirectory]:
    """Return the result of `group_cells_by_splits`, with only the cells that have an accuracy and unit counts."""
    testable_summaries = {name: summary for name, summary in summaries.items() if summary.results.has_unit_counts}
    groups = []
    for group in group_cells_by_splits(testable_summaries):
        valid_cells = {name: [cell for cell in cells if not cell.degenerate_reason] for name, cells in group.items()}
        groups.append({name: cells for name, cells in valid_cells.items() if cells})
    return groups


def _sort_pairs(summaries: NamedSummaries, pairs: list[_MatchedPair]) -> None:
    """Sort `pairs` in place by the order of their directories, and then by that of the second directory's cells."""
    directory_indices = {name: index for index, name in enumerate(summaries)}
    cell_indices = {cell: index for summary in summaries.values() for index, cell in enumerate(summary.accuracies)}
    pairs.sort(
        key=lambda pair: (
            directory_indices[pair.first_name],
            directory_indices[pair.second_name],
            cell_indices[pair.second],
        )
    )


def _pair_directories(group: CellsByDirectory) -> Iterator[_MatchedPair]:
    """Yield each cell of a later directory of `group` with the closest cell of an earlier one."""
    names = list(group)
    if len(names) <= MAX_DIRECTORIES_FOR_ALL_PAIRS:
        name_pairs = list(combinations(names, 2))
    else:
        name_pairs = [(names[0], name) for name in names[1:]]
    for first_name, second_name in name_pairs:
        for cell in group[second_name]:
            yield _MatchedPair(first_name, _find_closest_cell(group[first_name], cell), second_name, cell)


def _pair_with_reference(summaries: NamedSummaries, group: CellsByDirectory, reference: str) -> Iterator[_MatchedPair]:
    """Yield each cell of another method with the closest cell of `reference` at the same swept degradation.

    That cell is from the same directory if it has one, and otherwise from the first directory that does.
    """
    reference_cells: defaultdict[Condition, CellsByDirectory] = defaultdict(dict)
    for name, cells in group.items():
        for cell in cells:
            if cell.method == reference:
                reference_cells[get_degradation(summaries[name], cell)].setdefault(name, []).append(cell)
    for name, cells in group.items():
        for cell in cells:
            candidates = reference_cells[get_degradation(summaries[name], cell)]
            if cell.method == reference or not candidates:
                continue
            reference_name = name if name in candidates else next(iter(candidates))
            yield _MatchedPair(reference_name, _find_closest_cell(candidates[reference_name], cell), name, cell)


def _find_closest_cell(candidates: list[Accuracy], target: Accuracy) -> Accuracy:
    """Return the first best match for `target`: by method, then by their shared axes, then by nearest threshold."""
    return min(
        candidates,
        key=lambda candidate: (
            candidate.method != target.method,
            any(target.grid_point.get(axis, value) != value for axis, value in candidate.grid_point.items()),
            abs(get_threshold_rank(candidate.threshold) - get_threshold_rank(target.threshold)),
        ),
    )
