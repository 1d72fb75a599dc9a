"""The speed of the estimator, the growth of time and memory with the input, and the accuracy of Nyström's method.

Usage: python benchmarks/ratios.py [CHECK ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import (
    BENCHMARK_DIRECTORY,
    KPCA_FACE,
    Command,
    measure_command,
    print_header,
    print_row,
    read_csv,
    resolve_data_directory,
)

SINGLE_KERNEL_OPTIONS = ["--set", "methods={m: {kernel: a*gaussian + b*linear, a: 1, b: auto}}", "--no-report"]
FOLD_COUNT = 10
PEOPLE_PER_FOLD = 10
IMAGES_PER_PAIR_SIDE = 20  # The first image of a pair is one of a person's first 20, and the second of the next 20.
LFW_PHOTOS_PER_PERSON = 10


def build_synthetic_options(person_count: int, image_count: int, train_count: int, split_count: int) -> list[str]:
    """Return the options for one kernel on synthetic faces. `image_count` and `train_count` are per person."""
    dataset = f"dataset={{name: synthetic, people: {person_count}, images: {image_count}}}"
    split = f"split={{train: {train_count}, repeats: {split_count}}}"
    return ["--set", dataset, "--set", split, *SINGLE_KERNEL_OPTIONS]


def write_pairs_file(path: Path, pair_count: int) -> None:
    """Write a file in LFW's format, with `pair_count` genuine pairs and as many impostor pairs in each fold."""
    lines = [f"{FOLD_COUNT} {pair_count}"]
    for fold in range(FOLD_COUNT):
        first_person = 1 + fold * PEOPLE_PER_FOLD
        genuine_lines = []
        impostor_lines = []
        for index in range(pair_count):
            person = first_person + index % PEOPLE_PER_FOLD
            impostor = first_person + (index + 1) % PEOPLE_PER_FOLD
            second_offset, first_offset = divmod(index // PEOPLE_PER_FOLD, IMAGES_PER_PAIR_SIDE)
            first_image = 1 + first_offset
            second_image = 1 + IMAGES_PER_PAIR_SIDE + second_offset
            genuine_lines.append(f"person{person} {first_image} {second_image}")
            impostor_lines.append(f"person{person} {first_image} person{impostor} {second_image}")
        lines += genuine_lines + impostor_lines
    path.write_text("\n".join(lines), encoding="utf-8")


def prepare_pairs_job(working_directory: Path, pair_count: int) -> Command:
    """Write a pairs file, and return the arguments that verify its pairs of synthetic faces."""
    path = working_directory / f"{pair_count}.txt"
    write_pairs_file(path, pair_count)
    options = build_synthetic_options(FOLD_COUNT * PEOPLE_PER_FOLD, 2 * IMAGES_PER_PAIR_SIDE, 5, 1)
    return ["run", *options, "--set", f"split={{kind: pairs, file: {path}}}", "--set", "landmarks=300"]


def prepare_lfw_job(working_directory: Path, person_count: int) -> Command:
    """Link `person_count` LFW people with ten photos each, and return the arguments that run `photos` on them."""
    person_directories = []
    for directory in sorted(resolve_data_directory().glob("lfw/*/")):
        if len(list(directory.iterdir())) == LFW_PHOTOS_PER_PERSON:
            person_directories.append(directory)
    subset_directory = working_directory / f"lfw-{person_count}"
    subset_directory.mkdir()
    for directory in person_directories[:person_count]:
        (subset_directory / directory.name).symlink_to(directory)
    return ["run", "photos", "--no-report", "--set", "split={train: 1, repeats: 5}", "--data", subset_directory]


def measure_estimator(working_directory: Path) -> None:
    """Print the time of `CombinedKernelPCA` relative to that of `KernelPCA`."""
    for sample_count in 300, 5000:
        command = [sys.executable, BENCHMARK_DIRECTORY / "estimator_timing.py", str(sample_count)]
        seconds, baseline_seconds = map(float, measure_command(command, working_directory).output.split())
        title = f"The estimator on {sample_count:,} samples, against `KernelPCA`"
        print_row(title, f"{seconds:.2f} s / {baseline_seconds:.2f} s", f"{seconds / baseline_seconds:.2f}")


def measure_growth(working_directory: Path) -> None:
    """Print the factors by which time and memory grow when one quantity is multiplied by 10."""
    jobs_by_quantity = {
        "people": [
            ["run", *build_synthetic_options(count, 10, 2, 3), "--set", "components=100"] for count in (100, 1000)
        ],
        "pairs": [prepare_pairs_job(working_directory, count) for count in (300, 3000)],
        "photos for face detection": [prepare_lfw_job(working_directory, count) for count in (8, 80)],
        "splits": [["run", *build_synthetic_options(40, 10, 5, count)] for count in (200, 2000)],
        "grid points": [
            ["sweep", "--sigma2", f"5:500:{count}", *build_synthetic_options(40, 10, 5, 20)] for count in (25, 250)
        ],
        "test images": [["run", *build_synthetic_options(40, 5 + count, 5, 20)] for count in (50, 500)],
    }
    for quantity, (base_arguments, larger_arguments) in jobs_by_quantity.items():
        base = measure_command([*KPCA_FACE, *base_arguments])
        larger = measure_command([*KPCA_FACE, *larger_arguments])
        print_row(
            f"Ten times the {quantity}, against the base job",
            f"{larger.format_usage()} / {base.format_usage()}",
            f"{larger.seconds / base.seconds:.1f}, {larger.megabytes / base.megabytes:.1f}",
        )


def measure_landmarks(working_directory: Path) -> None:
    """Print the cost of the Nyström approximation on a large dataset, and its recognition rates on Yale B."""
    large_options = [*build_synthetic_options(10_000, 10, 9, 1), "--set", "landmarks=2000", "--set", "threshold=0.95"]
    measurement = measure_command([*KPCA_FACE, "run", *large_options])
    print_row("100,000 synthetic faces, 2,000 landmarks", measurement.format_usage(), "")

    yale_b_options = ["--data", "yaleb", "--set", "split={train: 32, repeats: 5}", "--set", "threshold=0.95"]
    methods = [("Gaussian + linear", "demo", SINGLE_KERNEL_OPTIONS), ("`best`", "best", ["--no-report"])]
    for title, preset, options in methods:
        cells = []
        for landmark_count in "null", 600, 300:
            result_directory = working_directory / f"{preset}-{landmark_count}"
            arguments = [preset, *options, *yale_b_options, "--set", f"landmarks={landmark_count}"]
            measure_command([*KPCA_FACE, "run", *arguments, "--out", result_directory])
            cells.append(f"{read_accuracy(result_directory):.1%}")
        print_row(f"{title} on Yale B, 1,216 training images: exact, 600 and 300 landmarks", ", ".join(cells), "")


def read_accuracy(result_directory: Path) -> float:
    """Return the fraction of correct predictions over all runs in `result_directory`."""
    runs = read_csv(result_directory / "runs.csv")
    return sum(int(run["correct"]) for run in runs) / sum(int(run["total"]) for run in runs)


def main() -> None:
    checks = {"estimator": measure_estimator, "growth": measure_growth, "landmarks": measure_landmarks}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="*", choices=list(checks), help="the checks to run (default: all)")
    arguments = parser.parse_args()
    resolve_data_directory()
    print_header("benchmark", "measurement", "ratio")
    for name in arguments.checks or checks:
        with tempfile.TemporaryDirectory() as working_directory:
            checks[name](Path(working_directory))


if __name__ == "__main__":
    main()
