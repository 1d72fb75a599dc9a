"""Measurement of the wall-clock time and peak memory of whole processes. Linux and macOS only.

This module imports only the standard library, because a child process inherits the peak memory of its parent.
Importing it disables the feature cache and removes any OpenBLAS overrides from the environment.
"""

import compileall
import csv
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

type Command = Sequence[str | Path]

BENCHMARK_DIRECTORY = Path(__file__).parent.resolve()
KPCA_FACE = [sys.executable, "-m", "kpca_face"]
MAXRSS_UNITS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3

# OpenBLAS selects its own routines, for kpca-face and for the baselines.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["KPCA_FACE_CACHE"] = "off"


@dataclass(frozen=True)
class Measurement:
    """The wall-clock time, peak resident memory and combined stdout and stderr of a process."""

    seconds: float
    megabytes: float
    output: str

    def format_usage(self) -> str:
        """Return the time and the memory, as in "1.2 s, 96 MB"."""
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def resolve_data_directory() -> Path:
    """Return KPCA_FACE_DATA, and make the variable absolute for child processes that run in other directories."""
    if "KPCA_FACE_DATA" not in os.environ:
        sys.exit("KPCA_FACE_DATA is not set. Set it to a directory that contains orl/, yale/, yaleb/ and lfw/.")
    os.environ["KPCA_FACE_DATA"] = os.path.realpath(os.environ["KPCA_FACE_DATA"])
    return Path(os.environ["KPCA_FACE_DATA"])


@cache
def _compile_package() -> None:
    """Compile kpca_face to bytecode, as pip did for the libraries of the baselines."""
    spec = importlib.util.find_spec("kpca_face")
    assert spec and spec.origin
    compileall.compile_dir(Path(spec.origin).parent, quiet=1)


def measure_command(command: Command, working_directory: Path | None = None) -> Measurement:
    """Run `command` once and return its measurement, or exit if it fails.

    The default `working_directory` is new and empty, so that no result of an earlier run can be reused.
    """
    _compile_package()
    with (
        tempfile.TemporaryDirectory() as empty_directory,
        tempfile.TemporaryFile("w+", encoding="utf-8") as output_file,
    ):
        start_time = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=working_directory or empty_directory, stdout=output_file, stderr=subprocess.STDOUT
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = status  # Otherwise Popen warns that the process is still running.
        output_file.seek(0)
        output = output_file.read()
    if status != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output}")
    return Measurement(seconds, usage.ru_maxrss / MAXRSS_UNITS_PER_MEGABYTE, output)


def measure_medians(
    commands: Mapping[str, Command], round_count: int, output_directory: Path | None = None
) -> dict[str, Measurement]:
    """Return the median time and memory of each command, with its last output.

    The commands are interleaved, so that other load on the machine affects them equally.

    Parameters
    ----------
    output_directory
        If given, the last round of each command runs in a subdirectory with the command's name, which is kept.
    """
    measurements: dict[str, list[Measurement]] = {name: [] for name in commands}
    for round_number in range(1, round_count + 1):
        for name, command in commands.items():
            working_directory = None
            if output_directory is not None and round_number == round_count:
                working_directory = output_directory / name
                working_directory.mkdir()
            measurements[name].append(measure_command(command, working_directory))
    return {name: _compute_median(rounds) for name, rounds in measurements.items()}


def _compute_median(measurements: Sequence[Measurement]) -> Measurement:
    """Return the median time and memory of `measurements`, with the last output."""
    seconds = statistics.median(measurement.seconds for measurement in measurements)
    megabytes = statistics.median(measurement.megabytes for measurement in measurements)
    return Measurement(seconds, megabytes, measurements[-1].output)


def read_csv(path: Path) -> list[dict[str, str]]:
    """Return the rows of a CSV file as dicts by column name."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    """Print a blank line and the header of a Markdown table."""
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))
