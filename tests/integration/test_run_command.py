"""The `run` command from end to end: its output, its errors and its result directory."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import (
    CLI_COMMAND,
    assert_cli_fails,
    read_csv_rows,
    run_and_read_rows,
    run_cli_subprocess,
    skip_on_windows,
    write_config,
)

DEMO_SPLIT_COUNT = 10


def test_default_run_prints_demo_accuracy_and_labels_faces_as_generated():
    """The printed PCA accuracy is the mean in runs.csv, between 30% and 99%; stderr names only the saved directory."""
    result = run_cli_subprocess("run")
    assert result.returncode == 0
    assert "generated" in result.stdout
    [result_directory] = Path("results/runs").glob("demo-*")
    assert result.stderr == f"Saved in {result_directory}. Open report.html there.\n"
    pca_rows = read_csv_rows(result_directory / "runs.csv")[:DEMO_SPLIT_COUNT]
    accuracies = [100 * int(row["correct"]) / int(row["total"]) for row in pca_rows]
    mean_accuracy = sum(accuracies) / DEMO_SPLIT_COUNT
    assert 30 < mean_accuracy < 99
    assert f"{mean_accuracy:.1f} ± " in result.stdout


def test_run_without_report_imports_no_slow_library_and_writes_no_report_files():
    code = "import sys; from kpca_face.cli.app import app; app(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", code, "run", write_config(), "--no-report", "--out", "out"]
    module_names = subprocess.check_output(command, text=True).split()
    assert {"sklearn", "scipy", "matplotlib", "distributed", "rich"}.isdisjoint(module_names)
    assert not [path for path in Path("out").iterdir() if path.suffix in (".png", ".html", ".tex")]


@skip_on_windows("there are no pseudoterminal devices")
def test_long_run_shows_progress_bar_on_terminal_stderr_only():
    """With stderr on a pseudoterminal, "Fitting" appears there while the piped stdout stays empty."""
    controller_descriptor, terminal_descriptor = os.openpty()
    command = [*CLI_COMMAND, "run", "--set", "split.repeats=5000", "--no-report"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal_descriptor, env=environment) as process:
        os.close(terminal_descriptor)
        terminal_output = b""
        while b"Fitting" not in terminal_output:
            terminal_output += os.read(controller_descriptor, 4096)  # Raises OSError if the process exits first.
        process.kill()
        assert process.stdout.read() == b""
    os.close(controller_descriptor)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["missing.yaml"], "missing.yaml: there is no such config file"),
        (["orll"], "Did you mean 'orl'"),
        (["--data", "nowhere/"], "nowhere: there is no such file or directory"),
        (["--set", "split.trian=3"], "Did you mean 'train'"),
        (["--set", "split.train"], "dotted.key=value"),
        (["--set", "threshold.x=1"], "threshold holds a value"),
        (["--set", "methods.kcpa.sigma2=1"], "Did you mean 'kpca'"),
        (["--set", "methods.pca.kernel=linear +"], "cannot read 'linear +'"),
        (["--set", "methods.pca.sigma2=5"], "this kernel does not use"),
        (["--set", "split.train=11"], "person1 has 10"),
        (["--set", "split.train=10"], "no image to test"),
        (["--set", "split.test=6"], "split.test is 6"),
        (["--set", "methods.kpca.sigma2=1e-6"], "methods.kpca: the kernel finds no image like any other: sigma2 is"),
    ],
)
def test_invalid_input_exits_with_one_error_and_no_result_directory(arguments, expected_message):
    assert expected_message in assert_cli_fails("run", *arguments, "--out", "out")
    assert not Path("out").exists()


def test_user_error_prints_no_traceback():
    """A missing config exits with status 2, one line on stderr and nothing on stdout."""
    result = run_cli_subprocess("run", "missing.yaml")
    assert result.returncode == 2
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1


def test_result_files_are_identical_for_any_job_count():
    """Rerunning the saved config of a one-job run with three jobs writes the same CSV files and config.yaml."""
    run_and_read_rows("run", write_config(), "--jobs", "1", output_directory="one")
    run_and_read_rows("run", "one/config.yaml", "--jobs", "3", output_directory="three")
    for filename in "runs.csv", "predictions.csv", "splits.csv", "mistakes.csv", "config.yaml":
        assert Path("one", filename).read_bytes() == Path("three", filename).read_bytes()


def test_result_files_have_documented_columns():
    run_and_read_rows("run", write_config())
    expected_headers = {
        "runs.csv": "method,split,threshold,components,correct,total,sigma2",
        "predictions.csv": "method,threshold,split,image,person,predicted",
        "splits.csv": "split,image,person,role",
    }
    for filename, expected_header in expected_headers.items():
        assert Path("out", filename).read_text(encoding="utf-8").splitlines()[0] == expected_header


def test_directory_with_other_files_or_another_experiment_is_not_overwritten():
    Path("user").mkdir()
    Path("user/runs.csv").write_text("user content", encoding="utf-8")
    assert "already holds other files" in assert_cli_fails("run", write_config(), "--out", "user")
    assert [(path.name, path.read_text(encoding="utf-8")) for path in Path("user").iterdir()] == [
        ("runs.csv", "user content")
    ]

    original_rows = run_and_read_rows("run", write_config())
    for setting in "split.seed=1", "dataset.seed=1":
        assert "another experiment" in assert_cli_fails("run", write_config(), "--out", "out", "--set", setting)
    assert read_csv_rows("out/runs.csv") == original_rows


def test_repeated_run_gives_same_rows_and_preserves_user_files():
    original_rows = run_and_read_rows("run", write_config())
    Path("out/notes.txt").write_text("user content", encoding="utf-8")
    assert run_and_read_rows("run", write_config()) == original_rows
    assert Path("out/notes.txt").read_text(encoding="utf-8") == "user content"


def test_config_paths_are_relative_to_config_and_option_paths_to_working_directory(face_directory):
    Path("sub").mkdir()
    config_path = write_config(filename="sub/config.yaml", dataset={"path": "..\\faces"})
    expected_rows = run_and_read_rows("run", config_path)
    assert run_and_read_rows("run", config_path, "--data", "faces", output_directory="data") == expected_rows
    assert run_and_read_rows("run", config_path, "--set", "dataset.path=faces", output_directory="set") == expected_rows


def test_run_above_memory_limit_is_rejected_and_succeeds_with_suggested_landmarks(monkeypatch):
    """With a 0.5 GB limit, 1000 people fail with a hint at `landmarks`; with 100 landmarks all are tested."""
    monkeypatch.setenv("KPCA_FACE_MEMORY_GB", "0.5")
    large_dataset = {"name": "synthetic", "people": 1000, "images": 5, "size": "6x6"}
    config_path = write_config(dataset=large_dataset, threshold=0.8)
    message = assert_cli_fails("run", config_path, "--set", "split.repeats=1")
    assert "GB of memory" in message
    assert "landmarks" in message
    rows = run_and_read_rows("run", config_path, "--set", "split.repeats=1", "--set", "landmarks=100")
    assert [row["total"] for row in rows] == ["1000", "1000"]
