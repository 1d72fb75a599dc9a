"""The opening paragraphs of a report, which state the experiment's main results."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

from kpca_face.report.comparisons import (
    PairedComparison,
    compare_best_cells,
    compute_accuracy_interval,
    describe_significance,
    get_tested_cell,
)
from kpca_face.report.formatting import describe_threshold, format_grid_point, format_group_name
from kpca_face.report.language import (
    join_clauses,
    join_items,
    join_names,
    join_phrases,
    join_sentences,
    mark_for_translation,
    translate,
)
from kpca_face.report.summary import Accuracy, Condition, ResultSummary

MAX_LISTED_TIES = 4


class _Outcome(StrEnum):
    """The message for each outcome of a test between two cells, in the order in which a sentence lists them."""

    TIED = mark_for_translation("{method} ties with {others}")
    SIGNIFICANTLY_AHEAD = mark_for_translation("{method} significantly beats {others}")
    AHEAD = mark_for_translation("{method} is not significantly ahead of {others}")
    SIGNIFICANTLY_BEHIND = mark_for_translation("{method} is significantly behind {others}")
    BEHIND = mark_for_translation("{method} is not significantly behind {others}")


class _MeanRunTime(NamedTuple):
    """A method's median run time and its interquartile range in seconds, each averaged over the method's cells."""

    seconds: float
    interquartile_range: float
    method: str


def build_summary_paragraphs(summary: ResultSummary, comparisons: list[PairedComparison]) -> list[str]:
    """Return paragraphs on the run times, the best cell, the best settings, the groups and significance.

    A paragraph that does not apply is omitted. `comparisons` is the result of `compare_methods`.
    """
    best_accuracies = summary.find_best_accuracies()
    if not best_accuracies:
        methods = summary.manifest.methods.values()
        if summary.manifest.split.impostor_count and not all(method.has_scores for method in methods):
            return [translate("No method has an open-set rate. The notes below the table give the reasons.")]
        if any(accuracy.is_untunable for accuracy in summary.accuracies):
            return [translate("No cell has a rate. The notes below the table give the reasons.")]
        return [translate("Every kernel is degenerate, so there is no rate.")]
    best = best_accuracies[0]
    highest_accuracy_sentence = _describe_highest_accuracy(summary, best_accuracies)
    comparison_sentence = _describe_best_cell_comparisons(summary, comparisons)
    paragraphs = [
        _describe_run_times(summary),
        join_sentences([highest_accuracy_sentence, comparison_sentence]),
        _describe_best_settings(summary, best),
        _describe_hardest_condition(summary),
        _describe_groups(summary, best),
        describe_significance(summary, comparisons),
    ]
    return [paragraph.strip() for paragraph in paragraphs if paragraph]


def _format_condition(condition: Condition) -> str:
    """Return text such as "train 2, noise 0.1"."""
    return format_grid_point(dict(condition))


def _format_setting(summary: ResultSummary, accuracy: Accuracy, axes: Sequence[str]) -> str:
    """Return the values of `axes` at `accuracy`, followed by its threshold if the experiment has several."""
    parts = []
    if axes:
        parts.append(format_grid_point({axis: accuracy.grid_point[axis] for axis in axes}))
    if len(summary.all_thresholds) > 1:
        parts.append(describe_threshold(accuracy.threshold))
    return join_phrases(parts)


def _format_method_setting(summary: ResultSummary, accuracy: Accuracy) -> str:
    """Return the swept parameters and the threshold of `accuracy`, without its test condition."""
    return _format_setting(summary, accuracy, summary.get_setting_axes(accuracy.method))


def _describe_highest_accuracy(summary: ResultSummary, best_accuracies: list[Accuracy]) -> str:
    """Return a sentence with the highest accuracy, its confidence interval and the cells that reach it."""
    best = best_accuracies[0]
    accuracy_text = f"{best.mean:.2f}%"
    if interval := compute_accuracy_interval(summary, best):
        low, high = interval
        accuracy_text = translate(
            "{rate} (95% interval {low:.2f} to {high:.2f})", rate=accuracy_text, low=low, high=high
        )
    if len(summary.accuracies) == 1:
        return translate("{method} is right on {rate}.", method=best.method, rate=accuracy_text)
    cell_names = []
    for accuracy in best_accuracies:
        setting = _format_setting(summary, accuracy, list(accuracy.grid_point))
        cell_names.append(_format_method_name(accuracy.method, setting))
    if len(cell_names) == 1:
        return translate(
            "The highest rate, picked on the test images, is {rate}: {cell}.", rate=accuracy_text, cell=cell_names[0]
        )
    listed_names = cell_names[:MAX_LISTED_TIES]
    if len(cell_names) > MAX_LISTED_TIES:
        listed_names.append(translate("and {count} more", count=len(cell_names) - MAX_LISTED_TIES))
    return translate(
        "{count} tie for the highest rate, picked on the test images, {rate}: {cells}.",
        count=len(cell_names),
        rate=accuracy_text,
        cells=join_clauses(listed_names),
    )


def _format_method_name(method: str, setting: str) -> str:
    """Return text such as "kpca at sigma2 10", or only `method` if `setting` is empty."""
    if not setting:
        return method
    return translate("{method} at {setting}", method=method, setting=setting)


def _describe_best_cell_comparisons(summary: ResultSummary, comparisons: list[PairedComparison]) -> str:
    """Return a sentence with the outcome of each test of `compare_best_cells`, or "" if there is no test."""
    tested_cell = get_tested_cell(summary)
    if tested_cell is None:
        return ""
    clauses = _describe_outcomes(summary, tested_cell, comparisons)
    if not clauses:
        return ""
    outcomes = join_clauses(clauses)
    condition = _format_condition(summary.get_condition(tested_cell.grid_point))
    has_settings = any(_format_method_setting(summary, accuracy) for accuracy in summary.accuracies)
    if condition and has_settings:
        return translate(
            "At {condition}, with each method at its best, {outcomes}.", condition=condition, outcomes=outcomes
        )
    if condition:
        return translate("At {condition}, {outcomes}.", condition=condition, outcomes=outcomes)
    if has_settings:
        return translate("With each method at its best, {outcomes}.", outcomes=outcomes)
    return translate("{clauses}.", clauses=outcomes)


def _describe_outcomes(summary: ResultSummary, tested_cell: Accuracy, comparisons: list[PairedComparison]) -> list[str]:
    """Return one clause for each `_Outcome` that `tested_cell` has against another method."""
    names_by_outcome = defaultdict(list)
    for comparison in compare_best_cells(summary, comparisons):
        competitor = comparison.first if comparison.second is tested_cell else comparison.second
        setting = _format_method_setting(summary, competitor)
        name = competitor.method
        if setting != _format_method_setting(summary, tested_cell):
            name = _format_method_name(competitor.method, setting)
        difference = tested_cell.mean - competitor.mean
        if difference:
            name = translate("{method} (by {difference:.2f})", method=name, difference=abs(difference))
        names_by_outcome[_get_outcome(difference, comparison.is_significant)].append(name)
    clauses: list[str] = []
    for outcome in _Outcome:
        if outcome in names_by_outcome:
            subject = translate("it") if clauses else tested_cell.method
            clauses.append(translate(outcome, method=subject, others=join_names(names_by_outcome[outcome])))
    return clauses


def _get_outcome(difference: float, is_significant: bool) -> _Outcome:
    """Return the outcome for a cell whose accuracy exceeds another's by `difference`."""
    if difference > 0:
        return _Outcome.SIGNIFICANTLY_AHEAD if is_significant else _Outcome.AHEAD
    if difference < 0:
        return _Outcome.SIGNIFICANTLY_BEHIND if is_significant else _Outcome.BEHIND
    return _Outcome.TIED


def _describe_best_settings(summary: ResultSummary, best: Accuracy) -> str:
    """Return each swept method's best setting in the condition of `best`, or "" unless there are at least two."""
    condition = summary.get_condition(best.grid_point)
    settings = [
        translate(
            "{method}: {setting} ({rate:.2f}%)",
            method=accuracy.method,
            setting=_format_method_setting(summary, accuracy),
            rate=accuracy.mean,
        )
        for accuracy in summary.find_best_per_method(condition)
        if summary.get_setting_axes(accuracy.method)
    ]
    if len(settings) < 2:
        return ""
    if not condition:
        return translate("Each method's best setting is {settings}.", settings=join_clauses(settings))
    return translate(
        "Each method's best setting at {condition} is {settings}.",
        condition=_format_condition(condition),
        settings=join_clauses(settings),
    )


def _describe_hardest_condition(summary: ResultSummary) -> str:
    """Return the best methods at the fewest training images and the strongest degradation, if either is swept."""
    hardest_grid_point = {
        axis: values[0] if axis == "train" else values[-1] for axis, values in summary.axis_values.items()
    }
    condition = summary.get_condition(hardest_grid_point)
    best_per_method = summary.find_best_per_method(condition)
    if not condition or not best_per_method:
        return ""
    highest_mean = max(accuracy.mean for accuracy in best_per_method)
    methods = [accuracy.method for accuracy in best_per_method if accuracy.mean == highest_mean]
    return translate(
        "At {condition}, the best rate is {rate:.2f}%: {methods}.",
        condition=_format_condition(condition),
        rate=highest_mean,
        methods=join_names(methods),
    )


def _describe_groups(summary: ResultSummary, best: Accuracy) -> str:
    """Return the accuracy of the cell `best` on each group of test images, or "" if there are no groups."""
    if not summary.groups:
        return ""
    entries = []
    for group, group_summary in zip(summary.manifest.groups, summary.groups, strict=True):
        accuracy = group_summary.get_accuracy(best.method, best.threshold, best.grid_point)
        if not accuracy.degenerate_reason:
            entries.append(f"{format_group_name(summary.manifest, group)} {accuracy.mean:.2f}%")
    return translate("By group, {method} scores: {rates}.", method=best.method, rates=join_items(entries))


def _compute_mean_run_times(summary: ResultSummary) -> list[_MeanRunTime]:
    """Return the run time of each timed method, fastest first."""
    timings_by_method = defaultdict(list)
    for timing in summary.results.rows("timing.csv"):
        timings_by_method[timing["method"]].append(timing)
    run_times = []
    for method, timings in timings_by_method.items():
        seconds = fmean(timing["seconds"] for timing in timings)
        interquartile_range = fmean(timing["iqr"] for timing in timings)
        run_times.append(_MeanRunTime(seconds, interquartile_range, method))
    return sorted(run_times)


def _describe_run_times(summary: ResultSummary) -> str:
    """Return a sentence that compares each method's run time with the fastest, or "" if nothing was timed."""
    run_times = _compute_mean_run_times(summary)
    if not run_times:
        return ""
    fastest, *slower_run_times = run_times
    if slower_run_times:
        template = mark_for_translation("{method} is fastest, at {milliseconds:.1f} ms a run on average")
    else:
        template = mark_for_translation("{method} takes {milliseconds:.1f} ms a run on average")
    clauses = [translate(template, method=fastest.method, milliseconds=1000 * fastest.seconds)]
    for slower in slower_run_times:
        if slower.seconds - fastest.seconds <= max(fastest.interquartile_range, slower.interquartile_range):
            template = mark_for_translation(
                "{method} takes {ratio:.2f} times as long, which is within the spread of the runs"
            )
        else:
            template = mark_for_translation("{method} takes {ratio:.2f} times as long")
        clauses.append(translate(template, method=slower.method, ratio=slower.seconds / fastest.seconds))
    return translate("{clauses}.", clauses=join_clauses(clauses))
