"""The tables and sentences that present a ranking of methods over datasets."""

from kpca_face.report.comparison_tables import MIN_DISPLAYED_P_VALUE, format_p_value
from kpca_face.report.language import join_items, join_names, join_sentences, translate, translate_plural
from kpca_face.report.rank_statistics import compute_min_dataset_count
from kpca_face.report.ranking import Ranking
from kpca_face.report.table import CSV_DECIMALS, ReportTable, Table, mark_best

MAX_LISTED_DIRECTORIES = 8


def build_rank_tables(ranking: Ranking) -> list[ReportTable]:
    """Return the table of mean ranks and, if there are enough datasets, that of the Friedman test."""
    mean_ranks = ranking.mean_ranks
    cells = mark_best([f"{rank:.2f}" for rank in mean_ranks.values()], lower_is_better=True)
    rows = [list(row) for row in zip(mean_ranks, cells, strict=True)]
    records = [{"method": method, "mean_rank": round(rank, CSV_DECIMALS)} for method, rank in mean_ranks.items()]
    caption = translate_plural(
        "Mean ranks on {count:,} data set, where 1 is best.",
        "Mean ranks over {count:,} data sets, where 1 is best.",
        len(ranking.datasets),
    )
    notes = [*_list_ranking_notes(ranking), describe_rank_test(ranking)]
    table = Table(caption, [translate("method"), translate("mean rank")], rows, notes)
    return [ReportTable("ranks", table, records), *_build_friedman_tables(ranking)]


def describe_rank_test(ranking: Ranking) -> str:
    """Return the outcome of the Friedman test and its post-hoc test, or the reason why there is no test."""
    friedman = ranking.friedman
    if friedman is None:
        return translate(
            "Too few data sets for the Friedman test: {method_count} methods require {required}, not {actual}.",
            method_count=len(ranking.methods),
            required=compute_min_dataset_count(len(ranking.methods)),
            actual=len(ranking.datasets),
        )
    if friedman.p_value < MIN_DISPLAYED_P_VALUE:
        p_value = f"p < {MIN_DISPLAYED_P_VALUE}"
    else:
        p_value = f"p = {format_p_value(friedman.p_value)}"
    if not friedman.is_significant:
        return translate("The Friedman test finds no significant difference between the methods ({p}).", p=p_value)
    sentence = translate("The Friedman test finds a significant difference between the methods ({p}).", p=p_value)
    return join_sentences([sentence, _describe_post_hoc_test(ranking)])


def get_post_hoc_test_name(ranking: Ranking) -> str:
    """Return the name of the test that gives the critical difference."""
    return "Bonferroni–Dunn" if ranking.reference else "Nemenyi"


def _describe_post_hoc_test(ranking: Ranking) -> str:
    """Return a sentence on the methods that differ from the reference, or else from the method with the best rank."""
    tested_method = ranking.reference or next(iter(ranking.mean_ranks))
    different_methods = [method for method in ranking.mean_ranks if ranking.are_different(tested_method, method)]
    test = get_post_hoc_test_name(ranking)
    if not different_methods:
        return translate(
            "By the {test} test, no mean rank differs significantly from that of {method}.",
            test=test,
            method=tested_method,
        )
    return translate(
        "By the {test} test, the mean rank of {method} differs significantly from that of {others}.",
        test=test,
        method=tested_method,
        others=join_names(different_methods),
    )


def _list_ranking_notes(ranking: Ranking) -> list[str]:
    """Return the notes on how the methods are scored, and on everything that is merged or omitted."""
    notes = [
        translate(
            "On each data set, methods are ranked by their mean rate over all training sizes, thresholds and settings."
        )
    ]
    for names in ranking.datasets:
        if len(names) > 1:
            notes.append(translate("Counted as one data set: {names}.", names=_format_directories(names)))
    if ranking.omitted_methods:
        methods = join_items(ranking.omitted_methods)
        notes.append(translate("Not ranked, for lack of a rate on some data set: {methods}.", methods=methods))
    if ranking.incomplete_directories:
        note = translate(
            "Test conditions in which a ranked method has no rate are omitted for all methods, in: {names}.",
            names=_format_directories(ranking.incomplete_directories),
        )
        notes.append(note)
    return notes


def _format_directories(names: list[str]) -> str:
    """Return the first `MAX_LISTED_DIRECTORIES` of `names`, and an ellipsis if there are more."""
    if len(names) > MAX_LISTED_DIRECTORIES:
        return join_items([*names[:MAX_LISTED_DIRECTORIES], "…"])
    return join_items(names)


def _build_friedman_tables(ranking: Ranking) -> list[ReportTable]:
    """Return the table of the Friedman test, or no table if there are too few datasets."""
    friedman = ranking.friedman
    if friedman is None:
        return []
    record = {
        "datasets": len(ranking.datasets),
        "methods": len(ranking.methods),
        "statistic": round(friedman.statistic, CSV_DECIMALS),
        "p": float(f"{friedman.p_value:.4g}"),
        "asymptotic_p": float(f"{friedman.asymptotic_p_value:.4g}"),
        "critical_difference": round(ranking.critical_difference, CSV_DECIMALS),
    }
    rows = [
        [translate("Friedman statistic"), f"{friedman.statistic:.2f}"],
        [translate("p, by permutation"), format_p_value(friedman.p_value)],
        [translate("p, by the chi-squared approximation"), format_p_value(friedman.asymptotic_p_value)],
        [
            translate("critical difference ({test})", test=get_post_hoc_test_name(ranking)),
            f"{ranking.critical_difference:.2f}",
        ],
    ]
    caption = translate(
        "The Friedman test of {method_count} methods over {dataset_count} data sets.",
        method_count=len(ranking.methods),
        dataset_count=len(ranking.datasets),
    )
    note = translate("The statistic is corrected for ties. The permutation p-value decides; the level is 5%.")
    table = Table(caption, [translate("quantity"), translate("value")], rows, [note])
    return [ReportTable("friedman", table, [record])]
