"""Starting the command line in a subprocess, and delivering a signal to it on any platform."""

import signal
import subprocess
import sys
from pathlib import Path

from helpers import IS_WINDOWS

# A shell's background jobs ignore some signals, and a subprocess inherits that.
RESTORE_HANDLERS_SCRIPT = """
import signal
from kpca_face.__main__ import STOP_SIGNALS

for signal_number in STOP_SIGNALS:
    signal.signal(signal_number, signal.SIG_DFL)
"""

# Windows sends Ctrl-C only to a whole console, which includes pytest. So the subprocess raises the signal itself.
RELAY_SIGNAL_SCRIPT = """
import pathlib, signal, threading, time

def relay_signal():
    while not (request_paths := list(pathlib.Path().glob("*.signal"))):
        time.sleep(0.01)
    request_paths[0].unlink()
    signal.raise_signal(signal.Signals[request_paths[0].stem])

threading.Thread(target=relay_signal, daemon=True).start()
"""
MAIN_SCRIPT = """
from kpca_face.__main__ import main
main()
"""


def start_cli_subprocess(arguments, setup_script=""):
    """Start the command line after the Python code `setup_script`, and return a process that `send_signal` accepts."""
    script = RESTORE_HANDLERS_SCRIPT
    if IS_WINDOWS:
        script += RELAY_SIGNAL_SCRIPT
    command = [sys.executable, "-c", script + setup_script + MAIN_SCRIPT, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")


def send_signal(process, signal_number):
    """Deliver `signal_number` to a `process` that `start_cli_subprocess` started in the working directory."""
    if not IS_WINDOWS:
        process.send_signal(signal_number)
        return
    request_path = Path("request.partial")
    request_path.touch()
    request_path.rename(f"{signal.Signals(signal_number).name}.signal")  # Windows cannot delete a file that is open.
