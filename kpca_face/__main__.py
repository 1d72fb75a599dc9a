"""The entry point of the command line: process-wide settings, and an immediate exit on a stop signal."""

import ctypes
import gc
import io
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from types import FrameType

from kpca_face.utils.files import run_cleanups_before_exit

GC_ALLOCATION_THRESHOLD = 2_000_000  # Imports allocate many objects and almost no garbage.
BLAS_SPIN_EXPONENT = 20  # An idle OpenBLAS thread busy-waits for 2**N cycles before it sleeps.
M_TRIM_THRESHOLD = -1  # This and the next two are the parameter numbers in glibc's malloc.h.
M_TOP_PAD = -2
M_MMAP_THRESHOLD = -3
MALLOC_BYTES_BY_PARAMETER = {M_TRIM_THRESHOLD: 24 * 2**20, M_TOP_PAD: 8 * 2**20, M_MMAP_THRESHOLD: 12 * 2**20}
SIGNAL_POLL_SECONDS = 0.2  # On Windows, a signal does not interrupt a join without a timeout.
SIGNAL_EXIT_BASE = 128  # A shell reports termination by signal N as status 128 + N.
STOP_SIGNALS = [member for member in signal.Signals if member.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
SHOW_CURSOR_SEQUENCE = "\x1b[?25h"  # A progress bar hides the cursor.


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status.

    Notes
    -----
    Three settings reduce CPU time. The table gives the increase in user + system time without each one, as the
    median of paired, interleaved runs with `--no-report` on two shared cores. Single runs vary by 10% or more.

    ========================  =========  ====================
    Setting                   `run orl`  `sweep orl --sigma2`
    ========================  =========  ====================
    gc.set_threshold          18%        2%
    gc.freeze                 17%        10%
    OPENBLAS_THREAD_TIMEOUT   6%         6%
    ========================  =========  ====================
    """
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", str(BLAS_SPIN_EXPONENT))
    _configure_allocator()
    _configure_output_streams()
    logging.disable()  # Dask and Pillow log tracebacks for errors that we report in one message.
    for signal_number in STOP_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # nohup and background jobs ignore some of them.
            signal.signal(signal_number, _exit_on_signal)
    exit_status = _run_app_in_thread()
    gc.freeze()  # The collections during interpreter shutdown then skip every existing object.
    sys.exit(exit_status)


def _configure_allocator() -> None:
    """Make glibc keep freed matrices, so that the next fit does not page-fault their memory in again.

    On `run best` with 5 splits, this lowers page faults from 80,000 to 52,000, and system time from 0.73 s to
    0.48 s, of about 4.3 s of CPU time.
    """
    if sys.platform != "linux":
        return
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)  # musl has none.
    if mallopt is None:
        return
    for parameter, byte_count in MALLOC_BYTES_BY_PARAMETER.items():
        mallopt(parameter, byte_count)


def _configure_output_streams() -> None:
    """Write UTF-8 on Windows, and escape the characters that another encoding lacks.

    Before Python 3.15, Windows encodes redirected output in a legacy code page, so `preset lfw > lfw.yaml` would
    write a config that is not UTF-8. PYTHONIOENCODING takes precedence.
    """
    encoding = None
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        encoding = "utf-8"
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _run_app_in_thread() -> str | int | None:
    """Run the command in a worker thread, and return its exit status.

    Python runs signal handlers in the main thread between bytecodes, and one LAPACK call can take minutes.
    """
    exit_status: str | int | None = 1  # The status after an uncaught exception.

    def run_app() -> None:
        nonlocal exit_status
        from kpca_face.cli.app import app

        try:
            app(prog_name="kpca-face")
        except SystemExit as exit_request:
            exit_status = exit_request.code

    worker = threading.Thread(target=run_app, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(SIGNAL_POLL_SECONDS)
    return exit_status


def _exit_on_signal(signal_number: int, _stack_frame: FrameType | None) -> None:
    """Delete partial files and exit. No result is lost: writes are atomic, and finished fits are in the journal."""
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_IGN)  # A second Ctrl-C must not interrupt the cleanup.
    run_cleanups_before_exit()
    message = "Interrupted."
    is_resumable = sys.argv[1:2] in (["run"], ["sweep"])
    if is_resumable:
        message += " Finished work is kept: give the same command again to go on."
    with suppress(OSError):  # After SIGHUP the terminal is closed.
        cursor_sequence = SHOW_CURSOR_SEQUENCE if sys.stderr.isatty() else ""
        os.write(sys.stderr.fileno(), f"{cursor_sequence}\n{message}\n".encode())
    os._exit(SIGNAL_EXIT_BASE + signal_number)


if __name__ == "__main__":
    main()
