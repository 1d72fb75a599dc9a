"""Tests of the summary's sentence about a reference method, which need not be the best."""

import pytest

from kpca_face.report.language import use_language
from kpca_face.report.summary import ResultSummary
from report_helpers import build_summary, get_summary_text

# The number of correct predictions for each of 12 people, who have 10 test images each.
COUNTS_BY_METHOD = {
    "A": [5] * 12,
    "B": [5] * 12,
    "C": [1, 2] * 6,
    "D": [2] + [5] * 11,
    "E": [8, 9] * 6,
    "F": [8] + [5] * 11,
}


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        (
            "en",
            "A ties with B; it significantly beats C (by 35.00); it is not significantly ahead of D (by 2.50); "
            "it is significantly behind E (by 35.00); it is not significantly behind F (by 2.50).",
        ),
        (
            "zh",
            "A 与 B 持平；该方法显著优于 C（相差 35.00 个百分点）；该方法未显著优于 D（相差 2.50 个百分点）；"
            "该方法显著劣于 E（相差 35.00 个百分点）；该方法未显著劣于 F（相差 2.50 个百分点）。",
        ),
    ],
    ids=["en", "zh"],
)
def test_summary_states_each_outcome_of_the_reference(language, expected):
    """Each method is named under the outcome that the sign and significance of its difference give."""
    axes_by_method = {method: [] for method in COUNTS_BY_METHOD}
    results = build_summary(axes_by_method, {}, lambda cell: COUNTS_BY_METHOD[cell["method"]]).results
    with use_language(language):
        assert expected in get_summary_text(ResultSummary(results, reference="A"))
