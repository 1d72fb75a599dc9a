"""Compare the time and memory of whole kpca-face commands with those of baselines, and check their predictions.

Usage: python benchmarks/race.py [--rounds N] [JOB ...]

The baselines are an optimized scikit-learn script (baseline.py) and OpenCV's face pipeline (opencv_peer.py).
The latter requires opencv-python-headless<5, in this interpreter or in the one that PEER_PYTHON names.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import (
    BENCHMARK_DIRECTORY,
    KPCA_FACE,
    Command,
    Measurement,
    measure_command,
    measure_medians,
    print_header,
    print_row,
    read_csv,
    resolve_data_directory,
)
from photo_common import TEN_PHOTOS_PER_PERSON, build_opencv_rate_command

THRESHOLDS = [0.8, 0.85, 0.9, 0.95]
SIGMA2_GRID = [round(50 * 10 ** (step / 8), 1) for step in range(25)]  # From 50 to 50,000.
LINEAR = {"kernel": "linear"}
GAUSSIAN = {"kernel": "gaussian", "sigma2": 500}
GAUSSIAN_POLYNOMIAL = {"kernel": "a*gaussian + b*polynomial", "a": 1, "b": 1e-7, "sigma2": 500, "degree": 2}
GAUSSIAN_LINEAR = {"kernel": "a*gaussian + b*linear", "a": 1, "b": 1e-3, "sigma2": 500}
OUTPUT_OPTIONS = ["--no-report", "--out", "out"]
SHORT_JOB_ROUND_FACTOR = 3


@dataclass(frozen=True)
class Job:
    """An experiment that both kpca-face and baseline.py can run."""

    title: str
    dataset_name: str
    methods: list[dict[str, Any]]
    thresholds: list[float]
    train_count: int = 5  # Per person.
    split_count: int = 20
    sigma2_grid: list[float] | None = None  # If given, the job is a sweep of its only method.

    @property
    def dataset_directory(self) -> Path:
        return resolve_data_directory() / self.dataset_name


SCIKIT_LEARN_JOBS = {
    "run": Job(
        "ORL `run`: 4 methods × 4 thresholds × 20 splits",
        "orl",
        [LINEAR, GAUSSIAN, GAUSSIAN_POLYNOMIAL, GAUSSIAN_LINEAR],
        THRESHOLDS,
    ),
    "sweep": Job(
        "ORL `sweep`: 25 σ² × 4 thresholds × 20 splits", "orl", [GAUSSIAN], THRESHOLDS, sigma2_grid=SIGMA2_GRID
    ),
    "yaleb": Job(
        "Yale B, 32 images per person, one combined kernel",
        "yaleb",
        [GAUSSIAN_LINEAR | {"sigma2": 2000}],
        [0.95],
        train_count=32,
        split_count=1,
    ),
}


def prepare_kpca_face_command(job: Job, working_directory: Path) -> Command:
    """Write the config of `job`, and return the kpca-face command that runs it."""
    config = {
        "dataset": {"path": str(job.dataset_directory)},
        "split": {"train": job.train_count, "repeats": job.split_count},
        "threshold": job.thresholds,
        "methods": {f"method{index}": method for index, method in enumerate(job.methods)},
    }
    config_path = working_directory / "config.yaml"
    config_path.write_text(json.dumps(config), encoding="utf-8")
    if job.sigma2_grid:
        return [*KPCA_FACE, "sweep", "--sigma2", ",".join(map(str, job.sigma2_grid)), config_path, *OUTPUT_OPTIONS]
    return [*KPCA_FACE, "run", config_path, *OUTPUT_OPTIONS]


def prepare_baseline_command(job: Job, working_directory: Path) -> Command:
    """Write the job file with the splits that kpca-face drew, and return the baseline.py command that runs it."""
    rows = read_csv(working_directory / "out/splits.csv")
    person_by_image = {row["image"]: row["person"] for row in rows}

    def get_natural_sort_key(image: str) -> tuple[int, str, int, str]:
        person = person_by_image[image]
        return len(person), person, len(image), image

    images = sorted(person_by_image, key=get_natural_sort_key)
    index_by_image = {image: index for index, image in enumerate(images)}
    indices = defaultdict(list)
    for row in rows:
        indices[int(row["split"]), row["role"]].append(index_by_image[row["image"]])
    methods = job.methods
    if job.sigma2_grid:
        methods = [job.methods[0] | {"sigma2": sigma2} for sigma2 in job.sigma2_grid]
    content = {
        "root": str(job.dataset_directory),
        "images": images,
        "people": [person_by_image[image] for image in images],
        "splits": [[indices[split, "train"], indices[split, "test"]] for split in range(job.split_count)],
        "methods": methods,
        "thresholds": job.thresholds,
    }
    job_path = working_directory / "job.json"
    job_path.write_text(json.dumps(content), encoding="utf-8")
    return [sys.executable, BENCHMARK_DIRECTORY / "baseline.py", "expert", job_path]


def print_comparison(
    title: str, baseline_name: str, kpca_face: Measurement, baseline: Measurement, prediction_summary: str
) -> None:
    """Print the table row that compares the time and memory of `kpca_face` with those of `baseline`."""
    print_row(
        title,
        baseline_name,
        f"{kpca_face.seconds:.2f} s",
        f"{baseline.seconds:.2f} s",
        f"{baseline.seconds / kpca_face.seconds:.1f}×",
        f"{kpca_face.megabytes:.0f} / {baseline.megabytes:.0f} MB ({kpca_face.megabytes / baseline.megabytes:.2f})",
        prediction_summary,
    )


def compare_with_scikit_learn(job: Job, round_count: int, working_directory: Path) -> None:
    """Measure `job` in kpca-face and in baseline.py, and exit if their counts of correct predictions differ."""
    command = prepare_kpca_face_command(job, working_directory)
    measure_command(command, working_directory)  # Draws the splits, and warms the page cache for both programs.
    correct_count = sum(int(row["correct"]) for row in read_csv(working_directory / "out/runs.csv"))
    commands = {"kpca-face": command, "baseline": prepare_baseline_command(job, working_directory)}
    kpca_face, baseline = measure_medians(commands, SHORT_JOB_ROUND_FACTOR * round_count).values()
    baseline_count = int(baseline.output)
    if correct_count != baseline_count:
        sys.exit(f"{job.title}: kpca-face has {correct_count} correct predictions, but the baseline {baseline_count}.")
    print_comparison(job.title, "scikit-learn script", kpca_face, baseline, f"{correct_count:,} correct in both")


def compare_with_opencv(round_count: int, working_directory: Path) -> None:
    """Measure the `photos` preset on LFW against OpenCV, and exit if the feature cache changes its results."""
    settings = [f"--set={key}={value}" for key, value in TEN_PHOTOS_PER_PERSON.items()]
    uncached_command = [*KPCA_FACE, "run", "photos", "--data", "lfw", *settings, *OUTPUT_OPTIONS]
    cached_command = ["env", f"KPCA_FACE_CACHE={working_directory / 'cache'}", *uncached_command]
    measure_command(cached_command, working_directory)  # Draws the splits, and fills the feature cache.
    commands = {
        "uncached": uncached_command,
        "cached": cached_command,
        "opencv": build_opencv_rate_command("lfw", working_directory / "out/splits.csv"),
    }
    uncached, cached, opencv = measure_medians(commands, round_count, working_directory).values()
    runs = read_csv(working_directory / "uncached/out/runs.csv")
    if runs != read_csv(working_directory / "cached/out/runs.csv"):
        sys.exit("run photos: runs.csv differs with and without the feature cache.")
    recognition_rate = 100 * fmean(int(row["correct"]) / int(row["total"]) for row in runs)
    rate_summary = f"{recognition_rate:.2f}% against {opencv.output.strip()}%"
    print_comparison("`run photos` on 1,580 LFW photos", "OpenCV", uncached, opencv, rate_summary)
    print_comparison("The same, with the cache", "OpenCV", cached, opencv, "The same as without the cache")


def main() -> None:
    comparisons = {name: partial(compare_with_scikit_learn, job) for name, job in SCIKIT_LEARN_JOBS.items()}
    comparisons["photos"] = compare_with_opencv
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", choices=list(comparisons), help="the jobs to run (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="runs per program; three times as many for scikit-learn")
    arguments = parser.parse_args()
    resolve_data_directory()
    print_header(
        "job", "baseline", "kpca-face", "baseline's time", "speed-up", "memory, kpca-face / baseline", "predictions"
    )
    for name in arguments.jobs or comparisons:
        with tempfile.TemporaryDirectory() as working_directory:
            comparisons[name](arguments.rounds, Path(working_directory))


if __name__ == "__main__":
    main()
