"""The time to add `pca` to a finished run of tuned methods on ORL with --reuse, relative to that run's time.

Usage: python benchmarks/reuse.py
"""

import sys
import tempfile
from pathlib import Path

from harness import KPCA_FACE, Command, measure_command, print_header, print_row, resolve_data_directory

TUNED_METHODS = [
    "kpca: {kernel: gaussian, sigma2: tune}",
    "combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: tune, sigma2: tune, degree: 2}",
    "combination-2: {kernel: a*gaussian + b*linear, a: 1, b: tune, sigma2: tune}",
]
ADDED_METHOD = "pca: {kernel: linear}"


def build_command(methods: list[str], output_directory: Path, options: list[str]) -> Command:
    """Return the command that runs the preset `orl` with `methods` in place of its own."""
    setting = f"methods={{{', '.join(methods)}}}"
    return [*KPCA_FACE, "run", "orl", "--set", setting, "--out", output_directory, *options]


def measure_reuse(label: str, options: list[str]) -> None:
    """Print one row of times, and exit if reusing changes any CSV file."""
    all_methods = [*TUNED_METHODS, ADDED_METHOD]
    with tempfile.TemporaryDirectory() as directory:
        earlier, fresh, reused = (Path(directory, name) for name in ("earlier", "fresh", "reused"))
        earlier_seconds = measure_command(build_command(TUNED_METHODS, earlier, options)).seconds
        fresh_seconds = measure_command(build_command(all_methods, fresh, options)).seconds
        reuse_seconds = measure_command(build_command(all_methods, reused, [*options, "--reuse", str(earlier)])).seconds
        for path in fresh.glob("*.csv"):
            if path.read_bytes() != (reused / path.name).read_bytes():
                sys.exit(f"{path.name} differs between the fresh run and the run with --reuse.")
    times = [f"{seconds:.1f} s" for seconds in (earlier_seconds, fresh_seconds, reuse_seconds)]
    print_row(label, *times, f"{reuse_seconds / earlier_seconds:.2f}")


def main() -> None:
    """Print the table, with and without a report."""
    resolve_data_directory()
    print_header("report", "tuned methods", "with pca, fresh", "with pca, reused", "reused / tuned methods")
    measure_reuse("no", ["--no-report"])
    measure_reuse("yes", [])


if __name__ == "__main__":
    main()
