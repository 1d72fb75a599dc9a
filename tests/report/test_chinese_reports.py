"""Tests of `--language zh` through the command line, on each kind of experiment."""

import html
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from helpers import SMALL_DATASET, assert_cli_succeeds, write_config, write_image_directory, write_pairs
from message_helpers import find_english_words

# Names of one letter are not words, so the tests need not allow them. The last has every placeholder syntax.
TEMPLATE_LIKE_NAME = "{x} 5%s %(y)s"
METHODS = {"A": "linear", TEMPLATE_LIKE_NAME: {"kernel": "gaussian + b*linear", "b": "auto"}}
CONFIG_WORDS = {
    *("synthetic", "config", "train", "test", "tune", "auto", "noise", "sigma", "balance", "true", "reuse"),
    *("linear", "gaussian", "nearest", "lda", "cosine", "learn", "accept_above", "out"),
}
PROPER_NAMES = {
    *("PCA", "KPCA", "ROC", "AUC", "Holm", "Fisher", "Nyström", "Friedman", "Nemenyi", "Wilcoxon", "CD"),
    *("Word", "Markdown", "LaTeX", "PATH", "kpca", "face"),
}
# Commands, the config, file names and the software versions are the same in every language.
UNTRANSLATED_HTML = r"<(style|pre|code|svg)\b.*?</\1>|<a [^>]*href=\"(?!#).*?</a>|运行环境：.*?</p>"
# These are file names, hashes and the names of the synthetic people.
IDENTIFIERS = r"[\w./-]*\.(csv|md|tex|png|pdf|yaml|html|docx|json|txt|npz|sqlite)\b|\b[0-9a-f]{6,}\b|person\d+"

EXPERIMENTS = {
    "run": {
        "methods": METHODS | {"C": {"kernel": "gaussian + b*linear", "b": 1e9, "sigma2": "tune", "classifier": "lda"}},
        "groups": {"G": "1"},
        "roc": True,
        "reference": "A",
    },
    "sweep": {
        "methods": {"A": "linear", "B": "gaussian", "C": "gaussian + linear"},
        "sweep": {"train": [1, 3], "sigma2": [1e-9, 50]},
        "split": {"repeats": 2},
    },
    "open set": {"split": {"train": 4, "repeats": 2, "strangers": 2, "false_accept": 0.2}, "degrade": {"noise": 0.1}},
    "timing": {
        "methods": {"A": "linear", "B": {"kernel": "a*gaussian + b*linear", "weights": "learn"}},
        "timing": 3,
        "landmarks": 20,
    },
}


@pytest.fixture
def figure_texts(monkeypatch):
    """The text of each figure that is saved. The figures are not rendered, because that takes seconds."""
    texts = []

    def record_texts(figure, *_arguments, **_options):
        texts.extend(text.get_text() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", record_texts)
    return texts


def remove_tags(markup):
    """Return the text of the HTML or XML `markup`, including that of its `alt` and `title` attributes."""
    attribute_values = re.findall(r'\b(?:alt|title|aria-label)="([^"]*)"', markup)
    return html.unescape(" ".join([re.sub(r"<[^>]*>", " ", markup), *attribute_values]))


def read_document_texts(directory):
    """Return the text of each page and of each Markdown, LaTeX and Word file under `directory`, by path."""
    texts = {}
    for path in directory.rglob("*.html"):
        texts[path] = remove_tags(re.sub(UNTRANSLATED_HTML, " ", path.read_text(encoding="utf-8"), flags=re.DOTALL))
    for path in directory.rglob("*.md"):
        texts[path] = path.read_text(encoding="utf-8").replace("\\", "")
    for path in directory.rglob("*.tex"):
        latex_markup = r"(?m)^%.*|\\(begin|end|label|addtocounter)\{.*|\\[A-Za-z@]+|\d(pt|em|cm)\b|\(lr\)"
        texts[path] = re.sub(latex_markup, " ", path.read_text(encoding="utf-8")).replace("\\", "")
    for path in directory.rglob("*.docx"):
        with zipfile.ZipFile(path) as archive:
            texts[path] = " ".join(re.findall(r"<w:t\b[^>]*>([^<]*)", archive.read("word/document.xml").decode()))
    return texts


def read_csv_files(directory):
    """Return the content of each CSV file under `directory`, by relative path."""
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.csv")}


def assert_no_english(texts):
    """Assert that the only Latin words in the values of `texts` are names, config words and file names."""
    words_by_source = {}
    for source, text in texts.items():
        prose = re.sub(IDENTIFIERS, " ", text, flags=re.ASCII)
        if words := find_english_words(prose, CONFIG_WORDS | PROPER_NAMES):
            words_by_source[str(source)] = sorted(words)
    assert not words_by_source, str(words_by_source)


def assert_chinese_report(command, figure_texts):
    """Run `command` in Chinese, and assert that it has no English and the CSV files of an English report."""
    result = assert_cli_succeeds(command, "config.yaml", "--out", "out", "--language", "zh")
    texts = read_document_texts(Path("out"))
    assert {path.suffix for path in texts} == {".html", ".md", ".tex", ".docx"}
    assert figure_texts
    assert_no_english(texts | {"terminal": result.stdout, "figures": " ".join(figure_texts)})
    shutil.copytree("out", "english")
    assert "Rate" in assert_cli_succeeds("report", "english").stdout.title()
    assert read_csv_files(Path("out")) == read_csv_files(Path("english"))


@pytest.mark.parametrize("kind", EXPERIMENTS)
def test_identification_report_is_chinese(kind, figure_texts):
    """The page, the tables, the figures and the terminal are translated, and the CSV files are not."""
    write_config(**{"methods": METHODS} | EXPERIMENTS[kind])
    assert_chinese_report("sweep" if kind == "sweep" else "run", figure_texts)


def test_verification_report_is_chinese(faces, figure_texts):
    """The same holds for pairs."""
    write_image_directory(faces, "synthetic", "{person}/{person}_{shot:04}.png")
    write_config(METHODS, dataset={"path": "synthetic"}, split={"kind": "pairs", "file": write_pairs(faces.people, 3)})
    assert_chinese_report("run", figure_texts)


def test_study_report_is_chinese(figure_texts):
    """The same holds for a study, and for the report of each of its experiments."""
    datasets = {"X": SMALL_DATASET, "Y": SMALL_DATASET | {"seed": 1}}
    config = {"datasets": datasets, "split": {"train": [2, 4], "repeats": 2}, "threshold": 0.9, "methods": METHODS}
    Path("config.yaml").write_text(json.dumps(config), encoding="utf-8")
    assert_chinese_report("run", figure_texts)


def test_comparison_is_chinese(figure_texts):
    """`compare` translates its tables in the terminal and its report."""
    for name, threshold in ("X", 0.8), ("Y", 0.9):
        assert_cli_succeeds("run", write_config(METHODS, threshold=threshold), "--out", name, "--no-report")
    result = assert_cli_succeeds("compare", "X", "Y", "--out", "out", "--language", "zh")
    texts = read_document_texts(Path("out"))
    assert TEMPLATE_LIKE_NAME in texts[Path("out/report.html")]
    assert_no_english(texts | {"terminal": result.stdout, "figures": " ".join(figure_texts)})
