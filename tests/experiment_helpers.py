"""Starting a sweep in a subprocess, for tests that interrupt it."""

import time
from pathlib import Path

from helpers import write_config
from signal_helpers import start_cli_subprocess

MIN_JOURNAL_BYTES = 150_000  # The write-ahead log grows by one page per completed fit.
START_TIMEOUT_SECONDS = 90
POLL_INTERVAL_SECONDS = 0.005


def prepare_long_sweep():
    """Write the config of a sweep of 1,200 fits, and return the arguments of its command."""
    dataset = {"name": "synthetic", "people": 30, "images": 8, "size": "12x12"}
    config = write_config({"kpca": "gaussian"}, dataset=dataset, split={"train": 5, "repeats": 12})
    return ["sweep", config, "--sigma2", "1:100:100", "--no-report"]


def start_and_wait_for_progress(arguments):
    """Start a command with `--out out`, and return its process once the journal holds some completed fits."""
    process = start_cli_subprocess([*arguments, "--out", "out"])
    log_path = Path("out/unfinished.sqlite-wal")
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not (log_path.exists() and log_path.stat().st_size > MIN_JOURNAL_BYTES):
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(POLL_INTERVAL_SECONDS)
    return process
