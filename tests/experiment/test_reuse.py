"""Reusing the fits of earlier result directories."""

import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

import kpca_face
from helpers import assert_cli_succeeds, write_config
from kpca_face.config import load_config
from kpca_face.datasets.loading import load_experiment_faces
from kpca_face.engine.features.store import FeatureStore
from kpca_face.errors import UserError
from kpca_face.experiment import journal, runner, tuning
from kpca_face.experiment.plan import build_plan
from result_store_helpers import read_files

METHODS = {"tuned": {"kernel": "gaussian", "sigma2": "tune"}, "fixed": {"kernel": "gaussian(lbp)", "sigma2": 1e6}}
SPLIT = {"train": 4, "repeats": 3}
EARLIER_SETTINGS = {"methods": METHODS, "split": SPLIT}


def run_experiment(output_directory, reuse=(), report=False, **changes):
    """Run the experiment of `EARLIER_SETTINGS` with `changes` to its top-level keys."""
    config = load_config(Path(write_config(**(EARLIER_SETTINGS | changes))))
    plan = build_plan(config, load_experiment_faces(config, None, None))
    options = {"with_report": report, "with_faces": True, "reuse_directories": list(map(Path, reuse))}
    with runner.execute_plan(plan, Path(output_directory), None, None, **options):
        pass


def read_csv_files(directory):
    """Return the content of each CSV file in `directory`."""
    return {path.name: path.read_bytes() for path in Path(directory).glob("*.csv")}


@pytest.fixture
def evaluate_method(monkeypatch):
    """A spy on the function that runs each fit."""
    spy = Mock(wraps=runner.evaluate_method)
    monkeypatch.setattr(runner, "evaluate_method", spy)
    return spy


@pytest.mark.parametrize(
    ("common", "changes", "reused_count", "new_count"),
    [
        ({}, {"methods": {"pca": "linear"} | METHODS}, 6, 3),
        ({"scores": True}, {"methods": {"pca": "linear"} | METHODS}, 6, 3),
        ({"split": SPLIT | {"strangers": 2}}, {"methods": {"pca": "linear"} | METHODS}, 6, 3),
        ({}, {"methods": {"b": METHODS["fixed"], "a": METHODS["tuned"]}}, 6, 0),
        ({}, {"split": SPLIT | {"repeats": 5}}, 6, 4),
        ({"degrade": {"noise": 0.1}}, {"split": SPLIT | {"repeats": 4}}, 6, 2),
        ({}, {"sweep": {"train": [3, 4]}}, 6, 6),
    ],
    ids=["method", "scores", "open set", "renamed", "repeats", "degraded", "training size"],
)
def test_only_new_fits_run_and_rows_match_fresh_run(common, changes, reused_count, new_count, evaluate_method, capsys):
    """Every CSV file and the manifest equal those of a run without reuse."""
    run_experiment("earlier", **common)
    run_experiment("fresh", **(common | changes))
    evaluate_method.reset_mock()

    run_experiment("later", ["earlier"], **(common | changes))

    assert evaluate_method.call_count == new_count
    assert f"Reused {reused_count} of {reused_count + new_count} fits from earlier" in capsys.readouterr().err
    assert read_csv_files("later") == read_csv_files("fresh")
    assert Path("later/experiment.json").read_text(encoding="utf-8") == Path("fresh/experiment.json").read_text(
        encoding="utf-8"
    )


def test_features_of_reused_methods_are_not_extracted(monkeypatch):
    """Only the pixels of the added method are extracted from all images."""
    run_experiment("earlier")
    from_inputs = Mock(wraps=FeatureStore.from_inputs)
    monkeypatch.setattr(FeatureStore, "from_inputs", from_inputs)

    run_experiment("later", ["earlier"], methods=METHODS | {"pca": "linear"})

    _, features, *_ = from_inputs.call_args.args
    assert [feature.name for feature in features] == ["pixels"]


def test_figure_data_of_reused_methods_needs_no_tuning(monkeypatch):
    """The stored settings give the projections and images that tuning again gives."""
    run_experiment("earlier")
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "ParameterSearch", Mock(side_effect=AssertionError))
        run_experiment("later", ["earlier"], report=True)

    runner.add_figure_data(kpca_face.Results("earlier"))

    for filename in "projections.csv", "thumbnails.npz":
        assert Path("later", filename).read_bytes() == Path("earlier", filename).read_bytes()


def test_unfinished_directory_is_reused_unchanged(monkeypatch, evaluate_method):
    """The journal of an interrupted run supplies its fits."""
    monkeypatch.setattr(journal, "WRITE_DELAY_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(runner, "write_results", Mock(side_effect=ZeroDivisionError))
        run_experiment("earlier")
    original_files = read_files("earlier")
    evaluate_method.reset_mock()

    run_experiment("later", ["earlier"])

    assert evaluate_method.call_count == 0
    assert read_files("earlier") == original_files


def alter_records(path):
    """Append a byte to each record in the database at `path`."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE fits SET record = record || 'x'")


@pytest.mark.parametrize(
    ("damage_file", "expected_notice"),
    [
        (Path.unlink, "an older release wrote it"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "is ignored: it is damaged"),
        (alter_records, "Reused 0 of 6 fits"),
    ],
)
def test_missing_or_damaged_records_are_refitted(damage_file, expected_notice, evaluate_method, capsys):
    """The run says so, and its rows are correct."""
    run_experiment("earlier")
    damage_file(Path("earlier/fits.sqlite"))
    evaluate_method.reset_mock()

    run_experiment("later", ["earlier"])

    assert expected_notice in capsys.readouterr().err
    assert evaluate_method.call_count == 6
    assert read_csv_files("later") == read_csv_files("earlier")


def test_changed_experiment_does_not_overwrite_reused_directory():
    """With the same directory for both options, the run is refused and no file changes."""
    run_experiment("earlier")
    original_files = read_files("earlier")

    with pytest.raises(UserError, match="holds another experiment"):
        run_experiment("earlier", ["earlier"], methods={"pca": "linear"})

    assert read_files("earlier") == original_files


def test_degenerate_fit_of_sweep_is_still_an_error_in_run():
    """A sweep records a degenerate kernel as a note, which a run must not take as a result."""
    methods = {"constant": "0*linear"}
    run_experiment("earlier", methods=methods, sweep={"threshold": [0.8, 0.95]})

    with pytest.raises(UserError, match=r"methods\.constant"):
        run_experiment("later", ["earlier"], methods=methods)


def test_directory_without_results_is_refused():
    """A mistyped directory stops the run before it writes anything."""
    with pytest.raises(UserError, match="--reuse typo is not a result directory"):
        run_experiment("later", ["typo"])

    assert not Path("later").exists()


def test_command_line_combines_several_directories():
    """Each --reuse supplies the fits that the earlier ones lack."""
    for name, method in METHODS.items():
        run_experiment(name, methods={name: method})
    config = write_config(**EARLIER_SETTINGS)

    result = assert_cli_succeeds("run", config, "--no-report", "--reuse", "tuned", "--reuse", "fixed")

    assert "Reused 3 of 6 fits from tuned" in result.stderr
    assert "Reused 3 of 6 fits from fixed" in result.stderr
