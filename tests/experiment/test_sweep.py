"""The values of sweep axes, and the results at their grid points."""

from pathlib import Path

import pytest

import oracle
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config
from kpca_face.datasets.sources.synthetic import generate_faces

METHODS = {"pca": "linear", "both": {"kernel": "a*gaussian + b*linear", "a": 1, "b": 0.01}}


def list_distinct_values(rows, column):
    """Return the distinct numbers in `column`, in order of first occurrence."""
    return list(dict.fromkeys(float(row[column]) for row in rows if row[column]))


@pytest.mark.parametrize("weight", [0.01, "tune"])
def test_grid_point_equals_run_with_same_settings(weight):
    config = write_config({"both": METHODS["both"] | {"b": weight}})
    sweep_rows = run_and_read_rows("sweep", config, "--sigma2", "2,20", "--train", "3,5", "--threshold", "0.7,0.8,0.9")
    overrides = ["--set", "methods.both.sigma2=20", "--set", "split.train=3", "--set", "threshold=0.8"]
    run_rows = run_and_read_rows("run", config, *overrides, output_directory="single")
    point_rows = [row for row in sweep_rows if (row["sigma2"], row["train"], row["threshold"]) == ("20", "3", "0.8")]
    assert run_rows
    assert point_rows == [row | {"train": "3"} for row in run_rows]


def test_option_without_values_sweeps_range_around_data_scale():
    """The summary also warns that the best value was selected on test images, and that the faces are synthetic."""
    stdout = assert_cli_succeeds("sweep", "--sigma2", "--no-report", "--out", "out").stdout
    faces = generate_faces(20, 10, (32, 32), 0)
    scale = oracle.compute_median_squared_distance(faces.images.reshape(200, -1) / 255)
    widths = list_distinct_values(read_csv_rows("out/runs.csv"), "sigma2")
    assert widths[0] < scale / 8 < scale * 8 < widths[-1] < scale * 200
    assert "picked on the test images" in stdout
    assert "generated" in stdout


def test_method_without_swept_parameter_runs_once():
    """The config argument also follows the option here, and must not be parsed as its value."""
    rows = run_and_read_rows("sweep", "--b", write_config(METHODS))
    assert len([row for row in rows if row["method"] == "pca"]) == 2 * 3  # thresholds * splits
    assert len(list_distinct_values(rows, "b")) > 5


@pytest.mark.parametrize(
    ("options", "axis", "expected"),
    [
        (["--sigma2", "1e1:1e3:3"], "sigma2", [10, 100, 1000]),
        (["--sigma2=1:100"], "sigma2", [1, 10, 100]),
        (["--sigma2", "30, 10", "--sigma2", "20"], "sigma2", [10, 20, 30]),
        (["--vary", "a=0.5..1.5:3"], "a", [0.5, 1, 1.5]),
        (["--b", "0,1"], "b", [0, 1]),
        (["--b", "0", "--b", "10"], "b", [0, 10]),
        (["--b", "0,5,10"], "b", [0, 5, 10]),
        (["--threshold", "0,9"], "threshold", [0.9]),
        (["--threshold", "0,8", "--threshold", "0,95"], "threshold", [0.8, 0.95]),
        (["--threshold", "80,90%"], "threshold", [0.8, 0.9]),
        (["--train", "2..4"], "train", [2, 3, 4]),
        (["--train"], "train", [1, 2, 3, 4, 5, 6, 7]),
        (["--threshold", "80%,90%"], "threshold", [0.8, 0.9]),
    ],
)
def test_axis_syntax_gives_expected_values(options, axis, expected):
    rows = run_and_read_rows("sweep", write_config(METHODS), *options)
    assert list_distinct_values(rows, axis) == expected


def test_comma_separates_axis_values_in_config():
    rows = run_and_read_rows("run", write_config(METHODS, sweep={"b": "0,1"}))
    assert list_distinct_values(rows, "b") == [0, 1]


@pytest.mark.parametrize("values", ["auto/10,auto,10*auto", "0.1*auto:10*auto"])
def test_multiples_of_auto_resolve_to_rounded_values_from_training_images(values):
    """The values have 3 significant digits, and the saved config reproduces the rows."""
    rows = run_and_read_rows("sweep", "--sigma2", values, write_config(METHODS, split={"kind": "first", "train": 4}))
    pixels_by_person = generate_faces(8, 8, (20, 24), 0).images.reshape(8, 8, -1) / 255
    scale = oracle.compute_median_squared_distance(pixels_by_person[:, :4].reshape(32, -1))
    assert list_distinct_values(rows, "sigma2") == [float(f"{factor * scale:.3g}") for factor in (0.1, 1, 10)]
    assert run_and_read_rows("run", "out/config.yaml", output_directory="rerun") == rows


def test_auto_resolves_to_default_for_data_independent_parameter():
    """A multiple of `auto` is rejected for such a parameter."""
    config = write_config({"m": "polynomial"})
    assert list_distinct_values(run_and_read_rows("sweep", config, "--degree", "auto,3"), "degree") == [2, 3]
    assert "takes no multiple" in assert_cli_fails("sweep", config, "--degree", "2*auto,3")


@pytest.mark.parametrize("methods", [{"m": "gaussian(tan_triggs)"}, {"m": "gaussian", "n": "linear(tan_triggs)"}])
def test_ambiguous_axis_is_rejected(methods):
    """`gamma` is both an alternative width of the Gaussian kernel and a parameter of `tan_triggs`."""
    error = assert_cli_fails("sweep", write_config(methods), "--gamma", "0.01,0.1")
    assert "could be the kernel's or tan_triggs's" in error


def test_saved_config_reproduces_sweep():
    expected = run_and_read_rows("sweep", write_config(METHODS), "--sigma2", "--train", "2,3")
    assert run_and_read_rows("run", "out/config.yaml") == expected


def test_sweep_records_degenerate_grid_point_and_continues():
    stdout = assert_cli_succeeds("sweep", write_config(), "--sigma2", "1e-5,10", "--out", "out").stdout
    rows_by_width = {row["sigma2"]: row for row in read_csv_rows("out/runs.csv")}
    assert rows_by_width["1e-05"]["correct"] == ""
    assert "sigma2 is 1e-05" in rows_by_width["1e-05"]["note"]
    assert int(rows_by_width["10"]["correct"]) > 0
    assert "lost" in stdout


def test_report_is_written_when_all_grid_points_are_degenerate():
    assert_cli_succeeds("sweep", write_config({"kpca": "gaussian"}, timing=1), "--sigma2", "1e-6,1e-5", "--out", "out")
    assert "no rate" in Path("out/report.html").read_text(encoding="utf-8")
    assert not list(Path("out").rglob("rates.png"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "nothing to sweep"),
        (["--sigma", "1,2"], "Did you mean 'sigma2'"),
        (["--sigma2", "1,x"], "'x' is not a number"),
        (["--sigma2", "-1,2"], "sigma2 must be"),
        (["--sigma2", "0:10"], "from above 0"),
        (["--b", "0,001"], "a comma separates"),
        (["--b", "1,000"], "a comma separates"),
        (["--set", "sweep.b=[0,001]"], "a comma separates"),
        (["--set", "sweep.b=['0,1', '0,5']"], "a comma separates"),
        (["--threshold", "0", "--threshold", "90"], "0 is not above 0"),
        (["--sigma2", "auto:100"], "both ends or neither"),
        (["--train", "2*auto"], "is not a number"),
        (["--gamma", "1,2"], "1/(2*gamma)"),
        (["--train", "1.5"], "whole numbers"),
        (["--sigma2", "1:10:1000000000"], "past the limit"),
        (["--sigma2", "1:10:200", "--b", "1:10:200"], "grid points: 40,000"),
    ],
)
def test_invalid_sweep_is_rejected(options, message):
    assert message in assert_cli_fails("sweep", write_config(METHODS), *options)
