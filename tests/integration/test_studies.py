"""Running, resuming and extending studies, through the command line and the Python API."""

import html
import json
import logging
import re
import shlex
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows
from kpca_face.experiment import runner
from kpca_face.report.compare import load_study
from kpca_face.report.comparison_page import write_comparison_report
from kpca_face.report.options import ReportOptions

SMALL = {"name": "synthetic", "people": 4, "images": 6, "size": "12x12"}
LARGE = SMALL | {"people": 7, "seed": 1}
STUDY = {
    "datasets": {"small": SMALL, "large set": LARGE | {"split": {"train": 3, "repeats": 3}}},
    "split": {"train": [1, 2], "repeats": 2},
    "threshold": 0.9,
    "methods": {"pca": "linear", "kpca": "gaussian"},
}
SMALL_FIT_COUNT = 8
LARGE_FIT_COUNT = 6
RUN_COMMAND = ("run", "study.yaml", "--out", "out", "--no-report")


@pytest.fixture(autouse=True)
def study_file(isolate_environment):
    """Write `STUDY` to study.yaml."""
    Path("study.yaml").write_text(json.dumps(STUDY), encoding="utf-8")


@pytest.fixture
def fits(monkeypatch):
    """Return a list that gets the method's name for each local fit."""
    method_names = []
    evaluate_method = runner.evaluate_method

    def record_fit(spec, *arguments, **options):
        method_names.append(spec.name)
        return evaluate_method(spec, *arguments, **options)

    monkeypatch.setattr(runner, "evaluate_method", record_fit)
    return method_names


def read_files(directory):
    """Return the content of each file under `directory`, by path."""
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_each_cell_equals_single_run():
    """The rates of a study are those of separate configs with one dataset and one training size."""
    study = kpca_face.run(STUDY)
    accuracies = {(row["dataset"], row["train"], row["method"]): row["rate"] for row in study.rows("study")}
    expected_accuracies = {}
    for name, dataset, train, repeats in ("small", SMALL, 1, 2), ("small", SMALL, 2, 2), ("large set", LARGE, 3, 3):
        split = {"train": train, "repeats": repeats}
        runs = kpca_face.run({"dataset": dataset, "split": split, "threshold": 0.9, "methods": STUDY["methods"]}).runs
        for method in STUDY["methods"]:
            split_accuracies = [100 * row["correct"] / row["total"] for row in runs if row["method"] == method]
            expected_accuracies[name, train, method] = statistics.mean(split_accuracies)
    assert accuracies == pytest.approx(expected_accuracies, abs=0.01)
    assert study.results["large set"].folder.name == "large set"
    assert study.folder.parent == Path("results/runs")
    assert kpca_face.run(STUDY, reference="pca").folder == study.folder


def test_report_covers_study_and_each_dataset(no_figures):
    """`report` completes a study that ran without one, and `--no-faces` deletes the thumbnails."""
    assert "large set" in assert_cli_succeeds(*RUN_COMMAND).stdout
    assert not list(Path("out").rglob("*.html"))
    thumbnail_path = kpca_face.Results("out/large set").image_store.path
    assert thumbnail_path.exists()
    assert_cli_succeeds("report", "out", "--no-faces", "--language", "zh")
    assert len(read_csv_rows("out/study.csv")) == 6
    assert not thumbnail_path.exists()
    for directory in "out", "out/small", "out/large set":
        assert 'lang="zh' in Path(directory, "report.html").read_text(encoding="utf-8")


def test_commands_on_page_repeat_study(no_figures, monkeypatch):
    """The section "Run it again" gives the same tables."""
    assert_cli_succeeds("run", "study.yaml", "--out", "out", "--reference", "kpca")
    monkeypatch.chdir("out")
    commands = re.search(r'<pre id="commands">(.*?)</pre>', Path("report.html").read_text("utf-8"), re.DOTALL)[1]
    for program, *arguments in map(shlex.split, html.unescape(commands).splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        else:
            assert_cli_succeeds(*arguments)
    for filename in "study.csv", "study-tests.csv":
        assert Path("../again", filename).read_bytes() == Path(filename).read_bytes()


@pytest.mark.parametrize("setting", [f"datasets.new={json.dumps(SMALL | {'seed': 2})}", "reference=kpca"])
def test_changed_study_without_report_deletes_previous_report(setting):
    """Every file of the outdated report is deleted, whereas an unchanged study keeps them."""
    assert_cli_succeeds(*RUN_COMMAND, "--reference", "pca")
    write_comparison_report(load_study(Path("out")), Path("out"), ReportOptions())
    assert_cli_succeeds(*RUN_COMMAND, "--reference", "pca")
    assert Path("out/report.html").exists()
    assert_cli_succeeds(*RUN_COMMAND, "--set", "reference=pca", "--set", setting)
    assert [path.name for path in Path("out").iterdir() if path.is_file()] == ["study.json"]


def test_rerun_fits_only_unfinished_and_new_datasets(fits):
    """Neither a second run nor a new reference repeats a fit."""
    first_output = assert_cli_succeeds(*RUN_COMMAND).stdout
    assert len(fits) == SMALL_FIT_COUNT + LARGE_FIT_COUNT
    fits.clear()
    Path("out/large set/runs.csv").unlink()
    resumed_result = assert_cli_succeeds(*RUN_COMMAND)
    assert resumed_result.stdout == first_output
    assert "small is already finished" in resumed_result.stderr
    assert len(fits) == LARGE_FIT_COUNT
    fits.clear()
    assert_cli_succeeds(*RUN_COMMAND, "--reference", "kpca")
    assert not fits
    assert kpca_face.Results("out/small").manifest.reference == "kpca"
    assert_cli_succeeds(*RUN_COMMAND, "--set", f"datasets.new={json.dumps(SMALL | {'seed': 2})}")
    assert len(fits) == SMALL_FIT_COUNT


def test_loading_notice_is_printed_once(face_directory):
    """A dataset is loaded for its check and for its fits, but a skipped file is reported only once."""
    person_directory = min(path for path in Path(shutil.copytree(face_directory, "copy")).iterdir() if path.is_dir())
    (person_directory / "notes.xyz").write_text("not an image", encoding="utf-8")
    datasets = json.dumps({"copy": {"path": "copy"}})
    assert assert_cli_succeeds(*RUN_COMMAND, "--set", f"datasets={datasets}").stderr.count("notes.xyz") == 1


def test_reuse_fits_only_new_method(fits):
    """A study takes the fits of an earlier study."""
    assert_cli_succeeds(*RUN_COMMAND)
    fits.clear()
    kpca_face.run(STUDY, settings={"methods.cubic": {"kernel": "polynomial"}}, reuse="out")
    assert set(fits) == {"cubic"}


@pytest.mark.parametrize(
    ("option", "value", "expected_message"),
    [
        ("--set", "datasets.last=missing", "datasets.last: "),
        ("--set", "datasets.large set.split.train=6", "datasets.large set: "),
        ("--reference", "svm", "no method 'svm'"),
        ("--language", "fr", "Choose from: en, zh"),
        ("--style", "missing.mplstyle", "missing.mplstyle"),
        ("--reuse", "missing", "missing"),
    ],
)
def test_invalid_input_stops_before_any_fit(fits, option, value, expected_message):
    """Nothing is fitted or written, even if only the last dataset is invalid."""
    assert expected_message in assert_cli_fails(*RUN_COMMAND, option, value)
    assert not fits
    assert not Path("out").exists()


@pytest.mark.parametrize("setting", ["datasets.large set.split.seed=1", f"datasets={json.dumps({'small': SMALL})}"])
def test_changed_study_leaves_saved_results_unchanged(setting):
    """A changed or removed dataset is refused in the same directory."""
    assert_cli_succeeds(*RUN_COMMAND)
    saved_files = read_files("out")
    assert "--reuse out" in assert_cli_fails(*RUN_COMMAND, "--set", setting)
    assert read_files("out") == saved_files


def test_directory_with_other_files_is_refused():
    """A user's file with the name of a study's table is kept."""
    Path("out").mkdir()
    Path("out/study.md").write_text("notes", encoding="utf-8")
    assert "already holds other files" in assert_cli_fails(*RUN_COMMAND)
    assert read_files("out") == {Path("out/study.md"): b"notes"}


def test_sweep_adds_axis_to_every_dataset():
    """Each result directory has the swept values."""
    assert_cli_succeeds("sweep", *RUN_COMMAND[1:], "--sigma2", "5,50")
    for name in STUDY["datasets"]:
        assert {row["sigma2"] for row in kpca_face.Results(Path("out", name)).runs} >= {5, 50}


def test_train_uses_one_entry_without_split_or_reference():
    """The saved model opens, although it lacks the reference method."""
    kpca_face.train(STUDY | {"reference": "pca"}, data="small", method="kpca", model="model.npz")
    assert len(kpca_face.load_model("model.npz").people) == SMALL["people"]


def test_cluster_gives_local_rows_over_one_connection(monkeypatch):
    """The study opens one client for all datasets."""
    distributed = pytest.importorskip("distributed")
    local_rows = run_and_read_rows("run", "study.yaml", "--data", "large set", output_directory="local")
    addresses = []
    create_client = distributed.Client

    def record_connection(address, **options):
        addresses.append(address)
        return create_client(address, **options)

    monkeypatch.setattr(distributed, "Client", record_connection)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **options) as cluster:
        assert_cli_succeeds(*RUN_COMMAND, "--scheduler", cluster.scheduler_address)
    assert len(addresses) == 1
    assert read_csv_rows("out/large set/runs.csv") == local_rows
