"""Time and peak memory of each command, on a small and a large input.

Usage: python benchmarks/commands.py
"""

import tempfile
from pathlib import Path

from harness import KPCA_FACE, Command, measure_command, print_header, print_row, resolve_data_directory

TUNED_METHOD = "{kernel: a*gaussian + b*linear, a: 1, b: tune, sigma2: tune}"
TUNING_OPTIONS = ["--set", f"methods={{m: {TUNED_METHOD}}}", "--set", "threshold=0.9"]
OPEN_SET_OPTIONS = ["--set", "split.strangers=10", "--no-report"]
LEAVE_ONE_OUT_OPTIONS = ["--set", "split.kind=leave-one-out", "--no-report"]


def build_yale_b_options(train_count: int, split_count: int) -> list[str]:
    """Return the options for `split_count` splits of Yale B with `train_count` training images per person."""
    return ["--data", "yaleb", "--set", f"split={{train: {train_count}, repeats: {split_count}}}"]


def list_jobs(data_directory: Path) -> dict[str, list[Command]]:
    """Return the arguments of the small and the large job by title, in order: later jobs read earlier jobs' files."""
    return {
        "`--help`": [["--help"]],
        "`data`: Yale, Yale B": [["data", "yale"], ["data", "yaleb"]],
        "`run` with its report: demo, Yale B at 10 per person": [
            ["run", "--out", "small"],
            ["run", *build_yale_b_options(10, 20), "--out", "large"],
        ],
        "`report` on those": [["report", "small"], ["report", "large"]],
        "`tune` σ² and b: Yale × 20 splits, Yale B at 20 per person × 5": [
            ["run", "yale", *TUNING_OPTIONS, "--no-report"],
            ["run", *TUNING_OPTIONS, *build_yale_b_options(20, 5), "--no-report"],
        ],
        "`leave-one-out`, four methods: Yale, ORL": [
            ["run", "yale", *LEAVE_ONE_OUT_OPTIONS],
            ["run", "orl", *LEAVE_ONE_OUT_OPTIONS],
        ],
        "`compare`: the first of those runs, and both": [["compare", "small"], ["compare", "small", "large"]],
        "10 impostors × 20 splits: ORL, Yale B": [
            ["run", "orl", "--data", name, *OPEN_SET_OPTIONS] for name in ("orl", "yaleb")
        ],
        "`sweep --noise`: ORL, Yale B": [
            ["sweep", "orl", "--data", name, "--noise", "--no-report"] for name in ("orl", "yaleb")
        ],
        "`train`: Yale, all of LFW": [["train", "--data", name, "--model", f"{name}.npz"] for name in ("yale", "lfw")],
        "`update` of those, to add ORL": [
            ["update", f"{name}.npz", "--add", data_directory / "orl"] for name in ("yale", "lfw")
        ],
        "`predict` with those: one photo, ORL": [
            ["predict", "yale.npz", data_directory / "orl/s1/1.pgm"],
            ["predict", "lfw.npz", data_directory / "orl"],
        ],
    }


def main() -> None:
    print_header("command", "small", "large")
    with tempfile.TemporaryDirectory() as working_directory:
        for title, jobs in list_jobs(resolve_data_directory()).items():
            cells = ["", ""]
            for index, arguments in enumerate(jobs):
                cells[index] = measure_command([*KPCA_FACE, *arguments], Path(working_directory)).format_usage()
            print_row(title, *cells)


if __name__ == "__main__":
    main()
