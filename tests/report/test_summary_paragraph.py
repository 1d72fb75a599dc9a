"""The claims of a report's opening paragraphs, checked against its rows."""

import re
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import kpca_face
from helpers import run_and_read_rows, write_config
from kpca_face.report.comparisons import compare_methods
from kpca_face.report.summary import ResultSummary
from kpca_face.report.tables import build_report_tables
from report_helpers import PERSON_COUNT, build_summary, distribute_count, get_summary_text, run_and_summarize

CLAIM_PATTERN = re.compile(r"(significantly beats|is not significantly ahead of|ties with) ([^;]*)")
# A method's name, any setting (the "ma" is that of "sigma2"), and any margin.
COMPETITOR_PATTERN = re.compile(r"(m\d)(?:[^(m]|ma)*(?:\(by ([\d.]+)\))?")


def parse_claims(paragraph):
    """Return the stated outcome and margin for each method that `paragraph` compares with the best one."""
    claims = {}
    for outcome, competitors in CLAIM_PATTERN.findall(paragraph):
        for method, margin in COMPETITOR_PATTERN.findall(competitors):
            claims[method] = (outcome, float(margin or 0))
    return claims


@given(
    seed=st.integers(0, 10**6),
    method_count=st.integers(2, 9),
    axes=st.sampled_from([[], ["sigma2"], ["occlusion"], ["sigma2", "occlusion"]]),
    thresholds=st.sampled_from([(1,), (0.5, 1)]),
)
@example(seed=0, method_count=8, axes=[], thresholds=(1,))
@example(seed=0, method_count=2, axes=["sigma2"], thresholds=(1,))
def test_summary_claims_agree_with_comparison_rows(seed, method_count, axes, thresholds):
    """For random results, each stated outcome, margin and count of significant pairs matches the tables' rows."""
    rng = np.random.default_rng(seed)
    axes_by_method = {}
    for index in range(method_count):  # m1 has every axis and is never degenerate.
        axes_by_method[f"m{index}"] = [axis for axis in axes if axis == "occlusion" or index == 1 or rng.random() < 0.7]

    def count_correct(cell):
        """Return random per-person counts, or None (degenerate) for about 10% of the cells outside m1."""
        if cell["method"] != "m1" and rng.random() < 0.1:
            return None
        return rng.binomial(10, rng.uniform(0.5, 0.9), PERSON_COUNT)

    def get_cell_key(row, method_column="method", prefix=""):
        """Return the method, threshold and axis values that identify one side of `row`."""
        method = row[method_column]
        return method, *(row.get(prefix + column, row[column]) for column in ["threshold", *axes_by_method[method]])

    summary = build_summary(axes_by_method, {axis: [0.1, 0.2] for axis in axes}, count_correct, thresholds)
    text = get_summary_text(summary)
    with patch("kpca_face.report.tables.build_macro_table", return_value=None):  # The counts have no mistakes.csv.
        records = {table.name: table.records for table in build_report_tables(summary, compare_methods(summary))}
    valid_rows = [row for row in records["rates"] if row["rate"] is not None]
    best = max(valid_rows, key=lambda row: row["rate"])
    rows_by_pair = defaultdict(list)
    for row in [*records.get("comparisons", []), *records.get("best-comparisons", [])]:
        rows_by_pair[frozenset([get_cell_key(row), get_cell_key(row, "against", "against@")])].append(row)

    claims = parse_claims(text.splitlines()[0])
    condition_rows = [row for row in valid_rows if row.get("occlusion") == best.get("occlusion")]
    assert claims.keys() == {row["method"] for row in condition_rows} - {best["method"]}
    for method, (outcome, margin) in claims.items():
        competitor = max((row for row in condition_rows if row["method"] == method), key=lambda row: row["rate"])
        assert margin == pytest.approx(best["rate"] - competitor["rate"], abs=0.006)
        assert (outcome == "ties with") == (best["rate"] == competitor["rate"])
        matching_rows = rows_by_pair[frozenset([get_cell_key(best), get_cell_key(competitor)])]
        assert matching_rows
        for row in matching_rows:
            assert (outcome == "significantly beats") == (row["adjusted_p"] < 0.05)
            assert abs(row["difference"]) == pytest.approx(margin, abs=0.006)

    significant_pairs = [pair for pair, rows in rows_by_pair.items() if rows[0]["adjusted_p"] < 0.05]
    stated_counts = re.findall(r"(none|\d+) of (\d+) (?:paired|further) difference", text.lower())
    assert sum(int(count.replace("none", "0")) for count, _ in stated_counts) == len(significant_pairs)
    assert sum(int(count) for _, count in stated_counts) == len(rows_by_pair)
    assert ("no two methods both have a rate" in text) == (not rows_by_pair)


def test_best_cell_is_compared_with_best_cell_of_other_method():
    """The summary compares a at sigma2 1 with b at its own best sigma2, 2, not with b at the same value."""
    totals = {("a", 1): 110, ("a", 2): 60, ("b", 1): 20, ("b", 2): 109}
    summary = build_summary(
        {"a": ["sigma2"], "b": ["sigma2"]},
        {"sigma2": [1, 2]},
        lambda cell: distribute_count(totals[cell["method"], cell["sigma2"]]),
    )
    assert "a is not significantly ahead of b at sigma2 2 (by 0.83)." in get_summary_text(summary)


def test_summary_states_outcome_for_every_other_method():
    """It words ties, significant and insignificant margins, and names all of seven methods compared with the first."""
    dataset = {"name": "synthetic", "people": 20, "images": 6, "size": "24x24"}
    strong_method = {"kernel": "linear(hog)", "classifier": "ridge"}
    methods = {"weak": {"kernel": "linear", "components": 1}, "one": strong_method, "two": strong_method}
    summary = run_and_summarize(methods, dataset=dataset, threshold=1)
    text = get_summary_text(summary)
    margin = summary.find_best_accuracy().mean - summary.find_best_accuracy("weak").mean
    assert text.startswith("2 tie for the highest rate")
    assert f"one ties with two; it significantly beats weak (by {margin:.2f})." in text

    similar_methods = {"pca": "linear", "less": {"kernel": "linear", "components": 25}}
    text = get_summary_text(run_and_summarize(similar_methods, threshold=1, dataset=dataset))
    assert "is not significantly ahead of" in text

    seven_methods = {f"m{count}": {"kernel": "linear", "components": count} for count in (1, 2, 3, 4, 5, 6, 40)}
    text = get_summary_text(run_and_summarize(seven_methods, threshold=1))
    assert "compares each only with the first, m1" in text
    assert all(f"m{count}" in text.partition("%")[2] for count in (2, 3, 4, 5, 6, 40))


def test_summary_names_best_setting_of_sweep():
    summary = run_and_summarize({"m": "gaussian"}, sweep={"sigma2": [0.1, 0.3, 30]}, threshold=0.9)
    text = get_summary_text(summary)
    assert f"{summary.find_best_accuracy().mean:.2f}%" in text
    assert "m at sigma2 30." in text


def test_summary_names_fastest_method():
    """It states the time and the ratio, and adds a caveat if the difference is within the interquartile range."""
    run_and_read_rows("run", write_config(timing=1, threshold=0.9))
    header, *lines = Path("out/timing.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    for interquartile_range, suffix in ("0.001", "."), ("0.5", ", which is within the spread"):
        edited_lines = [
            re.sub(r",0.9,[^,]+,[^,]+", f",0.9,{seconds},{interquartile_range}", line)
            for line, seconds in zip(lines, (0.03, 0.01), strict=True)
        ]
        Path("out/timing.csv").write_text("".join([header, *edited_lines]), encoding="utf-8")
        text = get_summary_text(ResultSummary(kpca_face.Results("out")))
        assert text.startswith(f"kpca is fastest, at 10.0 ms a run on average; pca takes 3.00 times as long{suffix}")
