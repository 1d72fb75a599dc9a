"""Memory limits, and the remedies that are suggested when a job exceeds them."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, run_and_read_rows, write_config

LARGE_DATASET = {"name": "synthetic", "people": 600, "images": 5, "size": "6x6"}
SINGLE_SPLIT = {"train": 4, "repeats": 1}
CGROUP_V2_FILES = {
    "job/step/memory.max": "max",
    "job/step/cpu.max": "max 100000",
    "job/memory.max": 300_000_000,
    "job/memory.current": 200_000_000,
    "job/memory.stat": "anon 150000000\nactive_file 20000000\ninactive_file 30000000",
    "job/cpu.max": "50000 100000",
}
CGROUP_V1_FILES = {
    "memory/job/memory.limit_in_bytes": 300_000_000,
    "memory/job/memory.usage_in_bytes": 200_000_000,
    "memory/job/memory.stat": "inactive_file 7000000\ntotal_inactive_file 50000000",
    "cpu/job/step/cpu.cfs_quota_us": -1,
    "cpu/job/step/cpu.cfs_period_us": 100000,
    "cpu/job/cpu.cfs_quota_us": 100000,
    "cpu/job/cpu.cfs_period_us": 100000,
}


def simulate_cgroups(monkeypatch, membership, files):
    """Substitute `membership` for /proc/self/cgroup, and `files`, by relative path, for the cgroup file system."""
    for name, content in {"membership": membership, **files}.items():
        path = Path("cgroup", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n", encoding="utf-8")
    monkeypatch.setattr("kpca_face.utils.resources.PROCESS_CGROUP_FILE", Path("cgroup/membership"))
    monkeypatch.setattr("kpca_face.utils.resources.CGROUP_ROOT", Path("cgroup"))


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/job/step", CGROUP_V2_FILES), ("4:memory:/job/step\n2:cpu,cpuacct:/job/step", CGROUP_V1_FILES)],
    ids=["v2", "v1"],
)
def test_cgroup_limits_restrict_memory_and_cores(membership, files, monkeypatch):
    """The parent cgroup's limits apply, and its inactive file cache counts as available memory."""
    simulate_cgroups(monkeypatch, membership, files)
    assert "0.15 GB is available" in assert_cli_fails("run", write_config(dataset=LARGE_DATASET, split=SINGLE_SPLIT))
    assert kpca_face.run(write_config()).manifest.machine["cores"] == "1"


@pytest.mark.parametrize("method_options", [{}, {"landmarks": 2000}])
def test_run_succeeds_with_suggested_landmarks(method_options, monkeypatch):
    """A run that exceeds the memory limit fails, and succeeds with the `--set` options from its error message."""
    monkeypatch.setenv("KPCA_FACE_MEMORY_GB", "0.35")
    methods = {"my k.pca": {"kernel": "gaussian"} | method_options, "pca": "linear"}
    config = write_config(methods, dataset=LARGE_DATASET, split=SINGLE_SPLIT)
    error = assert_cli_fails("run", config)
    suggested_options = shlex.split(re.search(r"--set .*(?=, or)", error)[0])
    assert {row["total"] for row in run_and_read_rows("run", config, *suggested_options)} == {"600"}


def test_landmarks_are_not_suggested_if_insufficient(face_directory, monkeypatch):
    """If even the features exceed the memory limit, `run` and `update` suggest fewer images instead."""
    assert_cli_succeeds("train", write_config({"kpca": "gaussian"}), "--data", face_directory, "--model", "m.npz")
    monkeypatch.setenv("KPCA_FACE_MEMORY_GB", "0.00001")
    for arguments in ["run", "config.yaml"], ["update", "m.npz", "--remove", "person1"]:
        assert assert_cli_fails(*arguments).endswith("Use fewer or smaller images, or give the job more memory.")


def test_memory_estimate_includes_image_decoding(monkeypatch):
    """Large files that are resized to small images still require the memory to decode them at full size."""
    noise = np.random.default_rng(0).integers(0, 256, (1500, 2000), np.uint8)
    for index in range(6):
        path = Path(f"large/{index % 2}/{index}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(noise, index)).save(path, quality=20)
    monkeypatch.setenv("KPCA_FACE_MEMORY_GB", "0.02")
    assert "needs about 0.03" in assert_cli_fails("data", "large", "--size", "40x30")
    monkeypatch.setenv("KPCA_FACE_MEMORY_GB", "0.04")
    assert "6 images" in assert_cli_succeeds("data", "large", "--size", "40x30").stdout
