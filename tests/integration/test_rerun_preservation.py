"""Rerunning an experiment preserves the results of other versions, and the user's edits to config.yaml."""

import json
import shutil
from pathlib import Path

import pytest

from helpers import PROJECT_ROOT, assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config
from result_store_helpers import read_files


def update_manifest(directory, **changes):
    """Replace top-level keys of the experiment.json in `directory`."""
    path = directory / "experiment.json"
    manifest = json.loads(path.read_text(encoding="utf-8"))
    path.write_text(json.dumps(manifest | changes), encoding="utf-8")


def read_correct_counts(directory):
    """Return the `correct` column of the runs.csv in `directory`."""
    return [row["correct"] for row in read_csv_rows(directory / "runs.csv")]


@pytest.mark.parametrize("library", ["kpca-face", "numpy"])
def test_rerun_after_upgrade_preserves_finished_results(library):
    """With another library version, --out is rejected, and repeated default runs share one new directory, NAME-2."""
    assert_cli_succeeds("run", write_config(), "--no-report")
    [old_directory] = Path("results/runs").iterdir()
    update_manifest(old_directory, versions={library: "0.0.1"})
    expected_files = read_files(old_directory)

    assert f"finished with {library} 0.0.1" in assert_cli_fails("run", write_config(), "--out", old_directory)
    for _ in range(2):
        assert assert_cli_succeeds("run", write_config(), "--no-report").stderr == f"Saved in {old_directory}-2\n"
    assert read_files(old_directory) == expected_files


def test_config_from_format_1_reproduces_counts_in_new_directory():
    """The format 1 directory is rejected as --out, and is not modified."""
    old_directory = shutil.copytree(PROJECT_ROOT / "tests/stored/results-1", Path("old"))
    config_path = old_directory / "config.yaml"
    expected_files = read_files(old_directory)

    assert "finished with kpca-face 0.1.0" in assert_cli_fails("run", config_path, "--out", old_directory)
    assert_cli_succeeds("run", config_path, "--no-report")
    [new_directory] = Path("results/runs").iterdir()
    assert read_correct_counts(new_directory) == read_correct_counts(old_directory)
    assert read_files(old_directory) == expected_files


def test_rerun_preserves_user_edits_to_saved_config():
    """A config with an added comment stays in place. One with a changed value is renamed to config-1.yaml."""
    run_and_read_rows("run", write_config())
    config_path = Path("out/config.yaml")
    commented_text = "# for chapter 3\n" + config_path.read_text(encoding="utf-8")
    config_path.write_text(commented_text, encoding="utf-8")
    run_and_read_rows("run", config_path)
    assert config_path.read_text(encoding="utf-8") == commented_text

    edited_text = commented_text.replace("seed: 0", "seed: 1")
    config_path.write_text(edited_text, encoding="utf-8")
    run_and_read_rows("run", write_config())
    assert Path("out/config-1.yaml").read_text(encoding="utf-8") == edited_text
    assert "seed: 0" in config_path.read_text(encoding="utf-8")
