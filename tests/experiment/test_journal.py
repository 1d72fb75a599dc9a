"""Resuming experiments that were killed, interrupted or out of disk space."""

import errno
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from experiment_helpers import prepare_long_sweep, start_and_wait_for_progress
from helpers import (
    assert_cli_fails,
    assert_cli_succeeds,
    read_csv_rows,
    run_and_read_rows,
    run_cli_subprocess,
    skip_on_windows,
)
from signal_helpers import send_signal

# A library for LD_PRELOAD that makes file locking fail with LOCK_ERRNO, as on some network file systems.
FAILING_LOCKS_SOURCE = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#define WRAP(name) int name(int file, int command, void *argument) { \\
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) { errno = LOCK_ERRNO; return -1; } \\
    return ((int (*)(int, int, ...)) dlsym(RTLD_NEXT, #name))(file, command, argument); }
WRAP(fcntl)
WRAP(fcntl64)
"""


@pytest.fixture
def sweep_arguments():
    """The arguments of a sweep that runs long enough to be interrupted."""
    return prepare_long_sweep()


def list_filenames(directory):
    return sorted(path.name for path in Path(directory).iterdir())


def assert_sweep_resumes(sweep_arguments):
    """Assert that the unfinished sweep in out/ reuses its fits, and ends with the files of an uninterrupted one."""
    assert not Path("out/runs.csv").exists()
    stderr = assert_cli_succeeds(*sweep_arguments, "--out", "out").stderr
    completed_count = re.search(r"([\d,]+) of 1,200 fits are done", stderr)[1]
    assert int(completed_count.replace(",", "")) > 5
    run_and_read_rows(*sweep_arguments, output_directory="uninterrupted")
    assert Path("out/runs.csv").read_bytes() == Path("uninterrupted/runs.csv").read_bytes()
    assert list_filenames("out") == list_filenames("uninterrupted")


def test_killed_sweep_resumes_and_its_directory_rejects_other_experiments(sweep_arguments):
    """The directory also rejects a second process while it is locked, and `report` while it is unfinished."""
    with start_and_wait_for_progress(sweep_arguments) as process:
        psutil.Process(process.pid).suspend()
        try:
            assert "another process" in assert_cli_fails(*sweep_arguments, "--out", "out")
        finally:
            process.kill()
    assert "unfinished" in assert_cli_fails("report", "out")
    assert "another experiment" in assert_cli_fails(*sweep_arguments, "--out", "out", "--set", "dataset.seed=1")
    assert_sweep_resumes(sweep_arguments)


def test_sigint_prints_resume_instructions(sweep_arguments):
    """The exit code is 130, and the same command then resumes the sweep."""
    with start_and_wait_for_progress(sweep_arguments) as process:
        send_signal(process, signal.SIGINT)
        _, stderr = process.communicate()
        assert stderr.strip().endswith("give the same command again to go on.")
    assert process.returncode == 130
    assert_sweep_resumes(sweep_arguments)


@skip_on_windows("a process has no file size limit")
def test_sweep_resumes_after_full_disk(sweep_arguments):
    """A file size limit simulates the full disk, which must give a one-line error."""
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    process = run_cli_subprocess(*sweep_arguments, "--out", "out", preexec_fn=limit_file_size)
    assert process.returncode == 2
    assert len(process.stderr.splitlines()) == 1
    assert "Free some space" in process.stderr
    assert_sweep_resumes(sweep_arguments)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="requires Linux and a C compiler")
@pytest.mark.parametrize("lock_errno", [errno.ENOLCK, errno.ENOSYS])
def test_sweep_resumes_on_file_system_without_locks(lock_errno, sweep_arguments, monkeypatch):
    """The run also prints a notice about the missing locks."""
    Path("lockless.c").write_text(FAILING_LOCKS_SOURCE, encoding="utf-8")
    compile_command = ["cc", "-shared", "-fPIC", f"-DLOCK_ERRNO={lock_errno}", "lockless.c", "-o", "lockless.so"]
    subprocess.run(compile_command, check=True)
    monkeypatch.setenv("LD_PRELOAD", str(Path("lockless.so").absolute()))
    with start_and_wait_for_progress(sweep_arguments) as killed_process:
        killed_process.kill()
    process = run_cli_subprocess(*sweep_arguments, "--out", "out")
    assert process.returncode == 0, process.stderr
    assert "without locks" in process.stderr
    assert "Resuming" in process.stderr
    assert read_csv_rows("out/runs.csv") == run_and_read_rows(*sweep_arguments, output_directory="uninterrupted")
