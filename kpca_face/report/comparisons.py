"""Confidence intervals and paired comparisons for the cells of one result directory, and their descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from kpca_face.report.language import join_sentences, translate, translate_plural
from kpca_face.report.statistics import (
    SIGNIFICANCE_LEVEL,
    CorrectCounts,
    MeanDifference,
    adjust_p_values,
    compute_paired_difference,
    compute_wilson_interval,
)
from kpca_face.report.summary import Accuracy, GridPoint, ResultSummary

MAX_METHODS_FOR_ALL_PAIRS = 6  # With more methods, each is compared only with the first.


@dataclass(frozen=True)
class PairedComparison:
    """A paired test of two cells. `difference` is `second` minus `first`, and the adjustment is Holm's."""

    first: Accuracy
    second: Accuracy
    difference: MeanDifference
    adjusted_p_value: float

    @property
    def grid_point(self) -> GridPoint:
        """The values of the axes that apply to either method."""
        return {**self.first.grid_point, **self.second.grid_point}

    @property
    def is_significant(self) -> bool:
        """Whether `adjusted_p_value` is below `SIGNIFICANCE_LEVEL`."""
        return self.adjusted_p_value < SIGNIFICANCE_LEVEL


def get_correct_counts(summary: ResultSummary, accuracy: Accuracy) -> CorrectCounts:
    """Return the per-unit and per-split counts of `accuracy`, which are cached on `summary`."""
    if accuracy not in summary.correct_counts_cache:
        summary.correct_counts_cache[accuracy] = _build_correct_counts(summary, accuracy)
    return summary.correct_counts_cache[accuracy]


def compute_accuracy_interval(summary: ResultSummary, accuracy: Accuracy) -> tuple[float, float] | None:
    """Return the 95% confidence limits of `accuracy` in percent, or None if it is degenerate or has no unit counts."""
    if accuracy.degenerate_reason or not summary.results.has_unit_counts:
        return None
    low, high = compute_wilson_interval(get_correct_counts(summary, accuracy))
    return 100 * low, 100 * high


def compute_mean_difference(summary: ResultSummary, first: Accuracy, second: Accuracy) -> MeanDifference | None:
    """Return the paired difference `second` minus `first`, or None if either cell is degenerate."""
    if first.degenerate_reason or second.degenerate_reason:
        return None
    return compute_paired_difference(get_correct_counts(summary, first), get_correct_counts(summary, second))


def run_paired_tests(summary: ResultSummary, pairs: Sequence[tuple[Accuracy, Accuracy]]) -> list[PairedComparison]:
    """Return one comparison for each of `pairs`, with the p-values adjusted as one family."""
    differences = [
        compute_paired_difference(get_correct_counts(summary, first), get_correct_counts(summary, second))
        for first, second in pairs
    ]
    adjusted_p_values = adjust_p_values([difference.p_value for difference in differences])
    return [
        PairedComparison(first, second, difference, adjusted_p_value)
        for (first, second), difference, adjusted_p_value in zip(pairs, differences, adjusted_p_values, strict=True)
    ]


def compare_methods(summary: ResultSummary) -> list[PairedComparison]:
    """Return the paired comparisons between methods at each threshold and grid point.

    Each threshold and grid point is one family of tests. A pair of cells recurs in several families if a swept axis
    applies to neither method. It is then returned once, with its largest adjusted p-value. A method with its own
    thresholds takes part in each family at the nearest of them. With a reference, only its pairs are tested.
    """
    if not summary.results.has_unit_counts:
        return []
    comparison_by_pair: dict[tuple[Accuracy, Accuracy], PairedComparison] = {}
    for threshold, grid_point in product(summary.thresholds, summary.list_grid_points()):
        accuracies = [summary.get_nearest_accuracy(method, threshold, grid_point) for method in summary.methods]
        for comparison in run_paired_tests(summary, _select_pairs(accuracies, summary.reference)):
            pair = (comparison.first, comparison.second)
            previous = comparison_by_pair.get(pair)
            if previous is None or comparison.adjusted_p_value > previous.adjusted_p_value:
                comparison_by_pair[pair] = comparison
    return list(comparison_by_pair.values())


def get_tested_cell(summary: ResultSummary) -> Accuracy | None:
    """Return the cell that `compare_best_cells` tests: the reference's best, or without a reference the highest."""
    return summary.find_best_accuracy(summary.reference)


def compare_best_cells(summary: ResultSummary, comparisons: list[PairedComparison]) -> list[PairedComparison]:
    """Test the result of `get_tested_cell` against each other method's best cell in the same test condition.

    Parameters
    ----------
    summary : ResultSummary
    comparisons : list of PairedComparison
        The result of `compare_methods`. A pair that it contains is reused, so that no pair has two p-values.

    Returns
    -------
    list of PairedComparison
        One for each other method. Without a reference the tested method is selected from the results, so Holm's
        adjustment of a new pair covers all pairs of best cells.
    """
    best = get_tested_cell(summary)
    if best is None or not summary.results.has_unit_counts:
        return []
    best_per_method = summary.find_best_per_method(summary.get_condition(best.grid_point))
    competitors = [accuracy for accuracy in best_per_method if accuracy.method != best.method]
    if summary.reference:
        pairs = [(best, competitor) for competitor in competitors]
    else:
        pairs = list(combinations([*competitors, best], 2))
    family = run_paired_tests(summary, pairs)
    comparison_by_pair = {
        frozenset((comparison.first, comparison.second)): comparison for comparison in [*family, *comparisons]
    }
    return [comparison_by_pair[frozenset((competitor, best))] for competitor in competitors]


def find_further_comparisons(summary: ResultSummary, comparisons: list[PairedComparison]) -> list[PairedComparison]:
    """Return the results of `compare_best_cells` that are not in `comparisons`."""
    return [comparison for comparison in compare_best_cells(summary, comparisons) if comparison not in comparisons]


def describe_paired_test(summary: ResultSummary) -> str:
    """Return a phrase that names the statistical test and its sampling unit."""
    if summary.manifest.split.pair_count:
        return translate("a paired t-test with folds as the unit")
    return translate("a paired t-test with people as the unit")


def describe_reference(reference: str) -> str:
    """Return the sentence that names the method that all others are tested against."""
    return translate("Each method is tested against the reference, {method}.", method=reference)


def list_caveats(summary: ResultSummary) -> list[str]:
    """Return sentences on the limits of the comparisons: pairs that are omitted, and splits that are not random."""
    caveats = []
    if summary.reference and len(summary.methods) > 1:
        caveats.append(describe_reference(summary.reference))
    elif len(summary.methods) > MAX_METHODS_FOR_ALL_PAIRS:
        caveat = translate(
            "With over {count} methods, the main table compares each only with the first, {method}.",
            count=MAX_METHODS_FOR_ALL_PAIRS,
            method=summary.methods[0],
        )
        caveats.append(caveat)
    split_sets = summary.results.split_sets.values()
    if summary.manifest.split.pair_count or all(split_set.is_random for split_set in split_sets):
        return caveats
    if all(len(split_set.repeat_counts) == 1 for split_set in split_sets):
        caveat = translate("The claim is about this one split only: other training images may give another result.")
    else:
        caveat = translate("The claim is about these splits only: other training images may give another result.")
    return [*caveats, caveat]


def describe_significance(summary: ResultSummary, comparisons: list[PairedComparison]) -> str:
    """Return sentences that count the significant `comparisons` and best-cell comparisons, with their caveats."""
    if not summary.results.has_unit_counts:
        return translate(
            "There is no interval or test, since this sweep comes from a version that kept no counts per person. "
            "Run its config.yaml again to get them."
        )
    further_comparisons = find_further_comparisons(summary, comparisons)
    if not comparisons and not further_comparisons:
        if len(summary.methods) == 1:
            return join_sentences(list_caveats(summary))
        if summary.reference:
            return translate(
                "There is no test, since the reference, {method}, and another method never both have a rate.",
                method=summary.reference,
            )
        return translate("There is no test, since no two methods both have a rate in one test condition.")
    subject = _describe_significant_counts(comparisons, further_comparisons)
    test = describe_paired_test(summary)
    if _count_significant([*comparisons, *further_comparisons]) > 1:
        sentence = translate("{subject} are significant at the 5% level, by {test}.", subject=subject, test=test)
    else:
        sentence = translate("{subject} is significant at the 5% level, by {test}.", subject=subject, test=test)
    return join_sentences([sentence[0].upper() + sentence[1:], *list_caveats(summary)])


def _count_significant(comparisons: list[PairedComparison]) -> int:
    """Return the number of significant `comparisons`."""
    return len([comparison for comparison in comparisons if comparison.is_significant])


def _describe_significant_counts(
    comparisons: list[PairedComparison], further_comparisons: list[PairedComparison]
) -> str:
    """Return a phrase such as "2 of 3 paired differences". At least one of the lists must not be empty."""
    paired = translate_plural(
        "{significant} of {count:,} paired difference",
        "{significant} of {count:,} paired differences",
        len(comparisons),
        significant=_count_significant(comparisons) or translate("none"),
    )
    further = translate_plural(
        "{significant} of {count:,} further difference between the methods' best cells",
        "{significant} of {count:,} further differences between the methods' best cells",
        len(further_comparisons),
        significant=_count_significant(further_comparisons) or translate("none"),
    )
    if comparisons and further_comparisons:
        return translate("{paired}, and {further},", paired=paired, further=further)
    return paired if comparisons else further


def _select_pairs(accuracies: list[Accuracy], reference: str | None) -> list[tuple[Accuracy, Accuracy]]:
    """Return the pairs of `accuracies` to test, without those that include a degenerate cell."""
    if reference is None and len(accuracies) <= MAX_METHODS_FOR_ALL_PAIRS:
        pairs = list(combinations(accuracies, 2))
    else:
        baseline = next(accuracy for accuracy in accuracies if reference in (None, accuracy.method))
        pairs = [(baseline, accuracy) for accuracy in accuracies if accuracy is not baseline]
    return [(first, second) for first, second in pairs if not first.degenerate_reason and not second.degenerate_reason]


def _build_correct_counts(summary: ResultSummary, accuracy: Accuracy) -> CorrectCounts:
    """Collect the counts of `accuracy` per unit and, if the splits are random, per distinct split."""
    split_set = summary.results.get_split_set(accuracy.runs[0])
    unit_counts = summary.get_unit_counts(accuracy)
    random_runs = []
    if split_set.is_random and not summary.manifest.split.pair_count:
        random_runs = [run for run in accuracy.runs if run["split"] in split_set.repeat_counts and run["total"]]
    return CorrectCounts(
        accuracy=accuracy.mean / 100,
        correct=np.array(unit_counts.correct),
        total=np.array(unit_counts.total),
        case_count=unit_counts.case_count,
        split_accuracies=np.array([run["correct"] / run["total"] for run in random_runs]),
        repeat_counts=np.array([split_set.repeat_counts[run["split"]] for run in random_runs]),
    )
