"""The tables, ranks and page of several result directories, and tests against a reference method."""

import re
import shutil
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

import numpy as np
import pytest
from scipy import stats

import kpca_face
from helpers import SMALL_DATASET, assert_cli_fails, assert_cli_succeeds, read_csv_rows, write_config
from kpca_face.errors import UserError
from kpca_face.report.compare import build_directory_names, load_comparison, load_study
from kpca_face.report.comparison_page import write_comparison_report
from kpca_face.report.comparisons import compare_best_cells, compare_methods
from kpca_face.report.options import ReportOptions
from kpca_face.report.statistics import adjust_p_values
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.study_manifest import StudyManifest

METHODS = {
    "pca": "linear",
    "# x": {"kernel": "linear", "components": 2},
    "ridge": {"kernel": "gaussian", "classifier": "ridge"},
}
DATASET_NAMES = ["a #1", "b", "c"]


def run_small_experiment(directory, methods=METHODS, seed=0, **config_keys):
    """Run `methods` on the generated faces of `seed`, without a report."""
    config = write_config(methods, **{"dataset": SMALL_DATASET | {"seed": seed}} | config_keys)
    return kpca_face.run(config, out=directory, jobs=1)


@pytest.fixture
def study():
    """Return the directory of a study with three datasets, two training sizes and two thresholds."""
    for seed, name in enumerate(DATASET_NAMES):
        run_small_experiment(f"study/{name}", seed=seed, sweep={"train": [2, 3]})
    StudyManifest("demo", DATASET_NAMES).write_json(Path("study"))
    return Path("study")


def test_study_report_agrees_with_each_dataset_and_with_scipy(study):
    """Rates and paired tests are those of each directory, and ranks follow from each dataset's mean rates."""
    (study / "a #1/report.html").write_text("", encoding="utf-8")
    write_comparison_report(load_study(study, reference="ridge"), study, ReportOptions())
    rows = read_csv_rows(study / "study.csv")
    assert list(rows[0]) == ["dataset", "train", "method", "threshold", "rate", "deviation"]
    scores = []
    expected_p_values = []
    for name in DATASET_NAMES:
        results = kpca_face.Results(study / name)
        expected = {(row["method"], row["train"], row["threshold"]): row["rate"] for row in results.rows("rates")}
        dataset_rows = [row for row in rows if row["dataset"] == name]
        actual = {
            (row["method"], int(row["train"]), float(row["threshold"])): float(row["rate"]) for row in dataset_rows
        }
        assert actual == expected
        scores.append(
            [np.mean([accuracy for key, accuracy in expected.items() if key[0] == method]) for method in METHODS]
        )
        expected_p_values += [
            test.adjusted_p_value for test in compare_methods(ResultSummary(results, reference="ridge"))
        ]
    expected_ranks = dict(zip(METHODS, stats.rankdata(np.negative(scores), axis=1).mean(axis=0), strict=True))
    ranks = {row["method"]: float(row["mean_rank"]) for row in read_csv_rows(study / "ranks.csv")}
    assert ranks == pytest.approx(expected_ranks, abs=1e-4)
    [friedman] = read_csv_rows(study / "friedman.csv")
    assert friedman["datasets"] == "3"
    assert float(friedman["statistic"]) == pytest.approx(stats.friedmanchisquare(*np.transpose(scores))[0], abs=1e-4)
    p_values = [float(row["adjusted_p"]) for row in read_csv_rows(study / "study-tests.csv")]
    assert p_values == pytest.approx(expected_p_values, rel=1e-3)
    links = {
        unquote(url) for url in re.findall(r'href="([^"#:]+)"', (study / "report.html").read_text(encoding="utf-8"))
    }
    assert {"a #1/report.html", "critical-difference.pdf", "tables.docx", "study.tex", "b/"} <= links
    assert all((study / link).exists() for link in links)


def test_comparison_preserves_the_report_of_its_output_directory(study):
    """A study's page survives, the tables are at their usual paths, and a smaller comparison leaves no stale test."""
    (study / "report.html").write_text("original", encoding="utf-8")
    kpca_face.compare_results(study, out=study)
    assert (study / "report.html").read_text(encoding="utf-8") == "original"
    assert (study / "compare.csv").is_file()
    assert (study / "comparison/friedman.csv").is_file()
    kpca_face.compare_results([study / "b", study / "c"], out=study, language="zh")
    assert not (study / "comparison/friedman.csv").exists()
    assert {row["setting"] for row in read_csv_rows(study / "compare.csv")} == {"train 2", "train 3"}


def test_directories_of_one_dataset_count_once(face_directory):
    """Other splits and another image size give no further dataset, so there is no p-value."""
    dataset = {"path": str(face_directory)}
    run_small_experiment("first", dataset=dataset, split={"train": 2, "repeats": 2})
    run_small_experiment("other splits", dataset=dataset, split={"train": 3, "repeats": 2})
    run_small_experiment("resized", dataset=dataset | {"size": "12x12"}, split={"train": 2, "repeats": 2})
    run_small_experiment("generated", seed=5)
    names = ["first", "other splits", "resized", "generated"]
    assert kpca_face.compare_results(names).rows("friedman") == []
    output = assert_cli_succeeds("compare", *names).stdout
    assert "Counted as one data set: first, other splits, resized." in output
    assert "3 methods require 3, not 2" in output


def test_missing_rates_omit_the_condition_or_the_method():
    """An untunable training size is omitted for all methods, and a method that one dataset lacks is not ranked."""
    methods = {"pca": "linear", "tuned": {"kernel": "gaussian", "sigma2": "tune"}}
    keys = {"sweep": {"train": [1, 2]}, "threshold": 0.95}
    results = run_small_experiment("a", methods | {"extra": "polynomial"}, **keys)
    run_small_experiment("b", methods, seed=1, **keys)
    ranking = load_comparison([Path("a"), Path("b")]).ranking
    accuracies = {row["method"]: row["rate"] for row in results.rows("rates") if row["train"] == 2}
    assert ranking.scores[0].tolist() == pytest.approx([accuracies["pca"], accuracies["tuned"]], abs=1e-4)
    assert ranking.omitted_methods == ["extra"]
    assert ranking.incomplete_directories == ["a", "b"]


def test_many_directories_are_tested_against_the_first():
    """Six directories give all pairs and seven give six, so that the number of tests grows linearly."""
    run_small_experiment("0", {"pca": "linear"}, threshold=1)
    names = list("0123456")
    for name in names[1:]:
        shutil.copytree("0", name)
    assert len(kpca_face.compare_results(names[:6]).rows("compare-tests")) == 15
    tests = kpca_face.compare_results(names).rows("compare-tests")
    assert [row["against"] for row in tests] == ["0: pca at 100%"] * 6


def test_reference_replaces_all_pairs_in_a_run():
    """Each method is tested against the reference, with the adjustment over those pairs only."""
    results = run_small_experiment("out", threshold=0.9)
    summary = ResultSummary(results, reference="# x")
    comparisons = compare_methods(summary)
    assert [(test.first.method, test.second.method) for test in comparisons] == [("# x", "pca"), ("# x", "ridge")]
    expected_p_values = adjust_p_values([test.difference.p_value for test in comparisons])
    assert [test.adjusted_p_value for test in comparisons] == expected_p_values
    assert compare_best_cells(summary, comparisons) == comparisons
    assert len(compare_methods(ResultSummary(results))) == 3
    assert {type(row[column]) for row in results.rows("rates") for column in ("low", "high")} == {float}


def test_compare_tests_against_the_reference_in_the_same_condition():
    """The reference is found in another directory, at the same noise. An unknown name is refused with the choices."""
    keys = {"sweep": {"noise": [0, 0.2]}, "threshold": 1}
    run_small_experiment("mine", {"ridge": METHODS["ridge"]}, **keys)
    run_small_experiment("# base", {"pca": "linear"}, **keys)
    assert_cli_succeeds("compare", "mine", "# base", "--reference", "pca", "--out", "tables")
    assert [(row["method"], row["against"]) for row in read_csv_rows("tables/compare-tests.csv")] == [
        (f"mine: ridge at 100%, noise {noise}", f"# base: pca at 100%, noise {noise}") for noise in (0, 0.2)
    ]
    assert not re.search(r"^#", Path("tables/compare.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert "Choose from: ridge, pca" in assert_cli_fails("compare", "mine", "# base", "--reference", "lda")


def test_directories_on_different_drives_keep_their_whole_paths():
    """Paths without a common parent cannot be shortened."""
    paths = [PureWindowsPath(path) for path in ("C:/runs/a", "C:/runs/old/a", "D:/runs/a")]
    assert build_directory_names(paths[:2]) == ["a", "old/a"]
    assert build_directory_names(paths) == ["C:/runs/a", "C:/runs/old/a", "D:/runs/a"]


@pytest.mark.parametrize("content", ["{", "[]", '{"name": "s", "datasets": ["../other"]}'])
def test_malformed_study_manifest_is_refused(content):
    """The error names the file."""
    Path("study.json").write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=r"study\.json"):
        kpca_face.compare_results(".")


@pytest.mark.parametrize("directories", [[], [3], None])
def test_invalid_directories_argument_is_refused(directories):
    """The error names the parameter."""
    with pytest.raises(UserError, match="directories"):
        kpca_face.compare_results(directories)


def test_study_columns_name_a_training_size_that_is_not_swept():
    """Each column has its dataset and training size, also if only one dataset has several sizes."""
    run_small_experiment("swept", {"pca": "linear"}, sweep={"train": [2, 3]})
    run_small_experiment("fixed", {"pca": "linear"}, seed=1)
    StudyManifest("mixed", ["swept", "fixed"]).write_json(Path())
    assert re.search("swept, 2 +swept, 3 +fixed, 4", load_study(Path()).format_text())


def get_table(comparison, name):
    """Return the displayed table `name` of `comparison`."""
    return next(report_table.table for report_table in comparison.build_tables() if report_table.name == name)


def test_displayed_study_tests_state_each_label_once(study):
    """The data set, training size, threshold and method have their own columns, and the reference is in the note."""
    comparison = load_study(study, reference="ridge")
    table = get_table(comparison, "study-tests")
    assert table.header[: table.label_column_count] == ["data set", "train", "threshold", "method"]
    assert [table.rows[0][index] for index in (0, 1, 3)] == ["a #1", "2", "pca"]
    assert "the reference, ridge." in table.notes[0]
    assert "Holm p" not in comparison.format_text()


def test_displayed_baseline_has_only_the_settings_that_differ():
    """A baseline's own directory and threshold are named, in the note if they are those of the reference."""
    run_small_experiment("base", {"pca": "linear"}, threshold=1)
    run_small_experiment("mine", {"kpca": "gaussian"}, threshold=0.9)
    directories = [Path("base"), Path("mine")]
    table = get_table(load_comparison(directories), "compare-tests")
    assert table.rows[0][: table.label_column_count] == ["mine", "90%", "kpca", "base: pca (threshold 100%)"]
    table = get_table(load_comparison(directories, reference="pca"), "compare-tests")
    assert "against" not in table.header
    assert "from base: pca (threshold 100%)." in table.notes[0]


def test_study_page_groups_columns_by_dataset(study):
    """Each data set's heading spans its training sizes."""
    write_comparison_report(load_study(study), study, ReportOptions(language="zh"))
    page = (study / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'colspan="2"[^>]*><div>(.*?)</div>', page) == DATASET_NAMES
    assert "train=" not in page
