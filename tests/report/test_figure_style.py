"""Style files, and the size, fonts and layout of the figures that they produce."""

import re
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.text import Text
from PIL import Image

import kpca_face
from helpers import write_config
from kpca_face.errors import UserError
from kpca_face.report.error_analysis import build_error_analyses
from kpca_face.report.figure_layout import compute_display_width, create_subplots, wrap_label
from kpca_face.report.figure_rendering import render_figure
from kpca_face.report.figure_style import get_line_style, use_figure_style
from kpca_face.report.language import use_language
from kpca_face.report.page import _plot_figures
from kpca_face.report.protocol_figures import plot_protocol_figures
from kpca_face.report.style_file import load_rc_params, validate_style
from kpca_face.report.summary import ResultSummary
from report_helpers import COMBINED_METHOD, LONG_METHOD_NAME, get_legend_labels, run_and_summarize

EXAMPLE_STYLE = Path(__file__).parents[2] / "examples" / "column.mplstyle"
COLUMN_SETTINGS = "figure.figsize: 3.4, 2.4\nfont.size: 8\n"


def write_style(text, encoding="utf-8"):
    """Write `text` as a style file, and return its path."""
    path = Path("paper.mplstyle")
    path.write_bytes(text.encode(encoding))
    return path


def render_single_panel(style_text, file_format, label="label"):
    """Return a one-panel figure with the x label `label`, rendered in the given style."""
    with use_figure_style(label, write_style(style_text)):
        figure, [[axes]] = create_subplots([""])
        axes.set_xlabel(label)
        return render_figure(figure)[file_format]


def list_drawn_texts(figure, monkeypatch):
    """Lay out `figure`, and return each text that it draws with its bounding box. Slanted texts are omitted."""
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    drawn_texts = []

    def record_text(text, renderer):
        if text.get_visible() and text.get_text() and text.get_rotation() % 90 == 0:
            drawn_texts.append((text.get_text(), text.get_window_extent(renderer)))

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record_text)
        figure.draw_without_rendering()
    return drawn_texts


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_style_saved_on_windows_equals_plain_style(encoding):
    """A byte order mark, UTF-16 and CRLF line endings change no setting."""
    text = COLUMN_SETTINGS + 'grid.color: "#0072b2"  # 蓝色\n'
    rc_params = load_rc_params(write_style(text.replace("\n", "\r\n"), encoding))
    assert rc_params == load_rc_params(write_style(text))
    assert rc_params["figure.figsize"] == [3.4, 2.4]
    assert rc_params["grid.color"] == "#0072b2"


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("\nfont.szie: 8", "line 2: 'font.szie' is not a Matplotlib setting. Did you mean 'font.size'?"),
        ("font.size = 8", "line 1: expected 'key: value'"),
        ("font.size: 8pt", "'8pt' is invalid for font.size"),
        ("grid.color: #0072b2", "A # starts a comment"),
        ("text.usetex: True", "text.usetex is not supported"),
        ("font.family: Absent Sans", "no installed font ('Absent Sans')"),
        ("font.family: serif\nfont.serif: Absent Serif", "no installed font ('Absent Serif')"),
        ("figure.figsize: 86, 60", "in inches"),
        ("figure.figsize: 2, 2\nfont.size: 12", "too small for its text"),
        ("font.size: 0", "font.size 0 is out of range"),
        ("savefig.dpi: 60000", "savefig.dpi 60000 is out of range"),
        ("# only a comment", "has no settings"),
    ],
)
def test_invalid_style_is_rejected_with_its_cause(text, expected_message):
    """Matplotlib would skip most of these with a warning, or fail only when it draws."""
    with pytest.raises(UserError, match=re.escape(expected_message)):
        validate_style(write_style(text))


def test_files_have_size_resolution_and_font_of_style():
    """`savefig.bbox: tight` does not change the size."""
    style_text = COLUMN_SETTINGS + "savefig.bbox: tight\nsavefig.dpi: 200\nfont.family: STIXGeneral"
    pdf = render_single_panel(style_text, "pdf")
    assert b"/MediaBox [ 0 0 244.8 172.8 ]" in pdf
    assert b"STIXGeneral" in pdf
    Path("figure.png").write_bytes(render_single_panel(style_text, "png"))
    with Image.open("figure.png") as image:
        assert image.size == (680, 480)


def test_label_is_plain_text_even_if_style_enables_math():
    """Dollar signs appear literally, and the SVG holds them as text."""
    svg = render_single_panel("text.parse_math: True\nsvg.fonttype: path", "svg", label=r"$\unknown$")
    assert rb">$\unknown$</text>" in svg


def test_methods_follow_property_cycle_of_style():
    """The cycle repeats, and the markers that it does not set still distinguish the methods."""
    with use_figure_style("", write_style("axes.prop_cycle: cycler(color=['r', 'g'], linestyle=[':', '-'])")):
        line_styles = [get_line_style(index) for index in range(3)]
    assert [(style["color"], style["linestyle"]) for style in line_styles] == [("r", ":"), ("g", "-"), ("r", ":")]
    assert len({style["marker"] for style in line_styles}) == 3


def test_chinese_without_font_prints_notice(monkeypatch, capsys):
    """The translated labels need a font even if the user's text is all Latin."""
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with use_language("zh"), use_figure_style("pca"):
        assert "No installed font has" in capsys.readouterr().err


@settings(derandomize=True, max_examples=50)
@given(st.text("ab %核主成分"), st.integers(4, 30))
def test_wrapped_label_keeps_its_characters_within_width(label, max_width):
    """A line exceeds the width by at most half of a wide character."""
    wrapped_label = wrap_label(label, max_width)
    assert compute_display_width(wrapped_label) <= max_width + 1
    assert "".join(wrapped_label.split()) == "".join(label.split())


def test_chinese_closing_punctuation_stays_on_previous_line():
    """The parenthesis would otherwise be alone on the second line."""
    assert wrap_label("方法（权重）", 10) == "方法（权重）"


@pytest.mark.parametrize(
    ("language", "config_keys"),
    [
        ("en", {}),
        ("zh", {"threshold": 0.9, "split": {"train": 4, "repeats": 2, "strangers": 2}}),
        ("en", {"threshold": 0.9, "sweep": {"sigma2": [1e-6, 0.3, 10], "b": [0, 1e-4, 1]}}),
    ],
)
def test_text_fits_narrow_column_without_overlap(language, config_keys, monkeypatch, no_figures):
    """Every figure has the style's width, and contains all of its text despite a long method name."""
    methods = {"pca": "linear", LONG_METHOD_NAME: COMBINED_METHOD}
    summary = ResultSummary(kpca_face.run(write_config(methods, **config_keys), out="out", report=True))
    analyses = [] if summary.axes else build_error_analyses(summary, summary.thresholds[-1])
    with use_language(language), use_figure_style("", EXAMPLE_STYLE):
        for stem, (figure, _) in _plot_figures(summary, analyses).items():
            assert figure.get_figwidth() == 3.4
            drawn_texts = list_drawn_texts(figure, monkeypatch)
            assert drawn_texts
            for text, box in drawn_texts:
                assert figure.bbox.padded(1).count_contains(box.corners()) == 4, (stem, text)
            for (first_text, first_box), (second_text, second_box) in combinations(drawn_texts, 2):
                assert not first_box.padded(-1).overlaps(second_box.padded(-1)), (stem, first_text, second_text)


def test_open_set_curve_marks_target_and_measured_rates():
    """The marker's coordinates are the pooled rates in groups.csv."""
    split = {"train": 4, "repeats": 3, "strangers": 2, "false_accept": 0.5}
    summary = run_and_summarize({"pca": "linear"}, threshold=0.9, split=split)
    percent_by_group = {}
    for group in "strangers", "enrolled people":
        rows = [row for row in summary.results.rows("groups.csv") if row["group"] == group]
        percent_by_group[group] = 100 * sum(row["correct"] for row in rows) / sum(row["total"] for row in rows)
    figure = plot_protocol_figures(summary)["open-set"].figure
    _, target_line, marker = figure.axes[0].lines
    assert list(target_line.get_xdata()) == [50, 50]
    expected_point = [100 - percent_by_group["strangers"], percent_by_group["enrolled people"]]
    assert list(marker.get_xydata()[0]) == pytest.approx(expected_point)
    assert get_legend_labels(figure) == ["pca", "target, 50%", "operating point"]
