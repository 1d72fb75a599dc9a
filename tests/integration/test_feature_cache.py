"""The cache of detections and embeddings that experiments share between runs."""

import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from helpers import CLI_COMMAND, IS_WINDOWS, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config
from kpca_face.utils import cache
from model_helpers import write_network

CACHE_PATH = Path("features", cache.CACHE_FILENAME)
RUN_ARGUMENTS = ["run", "photos", "--data", "photos", "--set", "split={train: 2, repeats: 2}", "--set", "scores=true"]


class ExperimentRows(NamedTuple):
    """The rows of runs.csv and scores.csv."""

    runs: list[dict[str, str]]
    scores: list[dict[str, str]]


@pytest.fixture
def photo_directory(data, networks):
    """Three LFW photos each of three people. The last is enlarged, so that it is decoded at several scales."""
    directory = Path("photos")
    for person in "Tony_Blair", "Hugo_Chavez", "Serena_Williams":
        (directory / person).mkdir(parents=True)
        for source_path in sorted((data / "lfw" / person).iterdir())[:3]:
            shutil.copy(source_path, directory / person)
    Image.open(source_path).resize((2600, 2600)).save(directory / person / source_path.name)
    return directory


def run_photos_preset(output_directory):
    """Run the `photos` preset on `photo_directory`, and return its rows."""
    runs = run_and_read_rows(*RUN_ARGUMENTS, output_directory=output_directory)
    return ExperimentRows(runs, read_csv_rows(f"{output_directory}/scores.csv"))


def run_photos_preset_without_networks(output_directory):
    """Like `run_photos_preset`, but any cache miss raises TypeError."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kpca_face.vision.detection.run_yunet", None)
        patch.setattr("kpca_face.vision.embedding._run_sface", None)
        return run_photos_preset(output_directory)


def corrupt_cached_values():
    """Overwrite the last two bytes of each cached value, without updating its checksum."""
    with closing(sqlite3.connect(CACHE_PATH)) as connection, connection:
        [(table,)] = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        for key, value in connection.execute(f"SELECT key, value FROM {table}").fetchall():
            connection.execute(f"UPDATE {table} SET value = ? WHERE key = ?", [value[:-2] + b"\1\2", key])


def truncate_cache_file():
    """Keep only the first 5000 bytes of the cache database."""
    CACHE_PATH.write_bytes(CACHE_PATH.read_bytes()[:5000])


def overwrite_cache_with_text():
    """Replace the cache database with a file that is not SQLite."""
    CACHE_PATH.write_text("x" * 999, encoding="utf-8")


def test_rows_are_identical_with_disabled_cold_warm_and_corrupt_cache(photo_directory, monkeypatch):
    """Also, a disabled cache writes nothing, the files are owner-only, and a warm or rebuilt cache has no misses."""
    with monkeypatch.context() as patch:
        patch.setenv("KPCA_FACE_CACHE", "off")
        expected_rows = run_photos_preset("disabled")
    assert not CACHE_PATH.parent.exists()

    assert run_photos_preset("cold") == expected_rows
    if not IS_WINDOWS:  # Windows has no permission bits.
        assert stat.S_IMODE(CACHE_PATH.stat().st_mode) == 0o600
        assert stat.S_IMODE(CACHE_PATH.parent.stat().st_mode) == 0o700
    assert run_photos_preset("warm") == expected_rows
    assert run_photos_preset_without_networks("cached") == expected_rows

    for index, corrupt_cache in enumerate([corrupt_cached_values, truncate_cache_file, overwrite_cache_with_text]):
        corrupt_cache()
        assert run_photos_preset(f"corrupt{index}") == expected_rows
        assert run_photos_preset(f"rebuilt{index}") == expected_rows
        assert run_photos_preset_without_networks(f"cached{index}") == expected_rows


def test_concurrent_processes_share_cache(photo_directory):
    """Two simultaneous runs on an empty cache both succeed, with the same scores as a later cached run."""
    command = [*CLI_COMMAND, *RUN_ARGUMENTS, "--no-report", "--out"]
    processes = [subprocess.Popen([*command, name], stdout=subprocess.DEVNULL) for name in ("first", "second")]
    assert [process.wait() for process in processes] == [0, 0]
    assert read_csv_rows("first/scores.csv") == read_csv_rows("second/scores.csv") == run_photos_preset("warm").scores


def test_only_network_experiments_write_cache_and_clear_deletes_it(photo_directory):
    """`train`, `update`, `predict` and pixel runs write no cache; `cache` prints its size and `--clear` empties it."""
    assert_cli_succeeds("train", "--data", photo_directory, "--model", "m.npz")
    assert_cli_succeeds("update", "m.npz", "--add", photo_directory)
    assert_cli_succeeds("predict", "m.npz", photo_directory)
    run_and_read_rows("run", write_config())
    assert not CACHE_PATH.parent.exists()

    run_photos_preset("first")
    assert "MB" in assert_cli_succeeds("cache").stdout
    assert_cli_succeeds("cache", "--clear")
    assert list(CACHE_PATH.parent.iterdir()) == []


def test_cache_misses_after_network_or_normalization_change():
    """Changing a network's `mean` or weights changes the automatic sigma2, so no stale embedding is reused."""

    def compute_sigma2_values(output_directory, **network_settings):
        """Run an experiment on custom.onnx, and return the sigma2 of each row of runs.csv."""
        networks = {"custom": {"path": "custom.onnx", **network_settings}}
        config = write_config({"m": "gaussian(custom)"}, networks=networks)
        rows = run_and_read_rows("run", config, output_directory=output_directory)
        return tuple(row["sigma2"] for row in rows)

    write_network("custom.onnx", (1, 24, 20))
    original = compute_sigma2_values("original")
    with_other_mean = compute_sigma2_values("other_mean", mean=0)
    write_network("custom.onnx", (1, 24, 20), seed=1)
    with_other_weights = compute_sigma2_values("other_weights")
    assert len({original, with_other_mean, with_other_weights}) == 3
    assert CACHE_PATH.exists()


def test_full_cache_evicts_oldest_entries(monkeypatch):
    """The file stays within MAX_CACHE_BYTES; the oldest value is recomputed and the newest is still cached."""
    max_bytes = 300_000
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", max_bytes)
    with cache.enable_cache():
        for index in range(1500):
            cache.get_or_compute("test", str(index).encode(), lambda: np.zeros(100))
    assert CACHE_PATH.stat().st_size <= max_bytes

    with cache.enable_cache():
        oldest_value = cache.get_or_compute("test", b"0", lambda: np.ones(1))
        newest_value = cache.get_or_compute("test", b"1499", lambda: np.ones(1))
    assert oldest_value[0] == 1  # Recomputed.
    assert newest_value[0] == 0  # Cached.


def test_value_is_computed_when_cache_directory_cannot_be_created():
    """A file at the cache directory's path causes no error, and is left unchanged."""
    CACHE_PATH.parent.write_text("an unrelated file", encoding="utf-8")
    with cache.enable_cache():
        assert cache.get_or_compute("test", b"", lambda: np.ones(1)) == 1
    assert CACHE_PATH.parent.read_text(encoding="utf-8") == "an unrelated file"
