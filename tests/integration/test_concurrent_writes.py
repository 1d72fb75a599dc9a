"""Concurrent writers of one model, and signals that arrive during a write."""

import errno
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import kpca_face
from helpers import IS_WINDOWS, assert_cli_fails, assert_cli_succeeds, skip_on_windows, write_config
from kpca_face.api import models
from signal_helpers import send_signal, start_cli_subprocess

TIMEOUT_SECONDS = 60
TERMINAL_CLOSED_SIGNAL = signal.SIGBREAK if IS_WINDOWS else signal.SIGHUP
REQUIRES_FLOCK = skip_on_windows("there is no flock")

# Makes the command line block while the first output file is open.
BLOCKED_WRITER_SCRIPT = """
import contextlib, threading
from kpca_face.utils import files

open_atomic = files.open_atomic

@contextlib.contextmanager
def open_and_block(*arguments, **options):
    with open_atomic(*arguments, **options) as stream:
        yield stream
        print("writing", flush=True)
        threading.Event().wait()

files.open_atomic = open_and_block
"""


@pytest.fixture
def model_path(face_directory):
    """The path of a model that is trained on six people."""
    assert_cli_succeeds("train", write_config({"m": "gaussian"}), "--data", face_directory, "--model", "m.npz")
    return Path("m.npz")


def run_concurrently(monkeypatch, first_call, second_call):
    """Pause `first_call` before it saves until `second_call` has returned or waits. Return the lock's notices."""
    first_is_paused = threading.Event()
    second_has_run = threading.Event()
    save_recognizer = models.save_recognizer
    notices = []

    def save_after_pause(*arguments):
        """Save the model. The first call waits until the second writer has returned or is blocked."""
        if not first_is_paused.is_set():
            first_is_paused.set()
            assert second_has_run.wait(TIMEOUT_SECONDS)
        save_recognizer(*arguments)

    def record_notice(message):
        """Record the lock's waiting notice, which shows that the second writer is blocked."""
        notices.append(message)
        second_has_run.set()

    monkeypatch.setattr(models, "save_recognizer", save_after_pause)
    monkeypatch.setattr("kpca_face.utils.file_locks.print_notice", record_notice)
    with ThreadPoolExecutor(2) as pool:
        first_future = pool.submit(first_call)
        first_future.add_done_callback(lambda _: first_is_paused.set())
        assert first_is_paused.wait(TIMEOUT_SECONDS)
        second_future = pool.submit(second_call)
        second_future.add_done_callback(lambda _: second_has_run.set())
        first_future.result()
        second_future.result()
    return notices


@pytest.mark.usefixtures("symlinks")
@pytest.mark.parametrize(
    "flock_errno",
    [None, pytest.param(errno.ENOLCK, marks=REQUIRES_FLOCK), pytest.param(errno.ENOSYS, marks=REQUIRES_FLOCK)],
)
def test_concurrent_updates_through_a_symlink_both_apply(model_path, monkeypatch, flock_errno):
    """Both removals are saved and one waiting notice is printed, even if `flock` fails with `flock_errno`."""

    def raise_flock_error(*_):
        """Fail as `fcntl.flock` does on a file system without locks."""
        raise OSError(flock_errno, "flock is not supported")

    if flock_errno:
        monkeypatch.setattr("fcntl.flock", raise_flock_error)
    Path("link.npz").symlink_to(model_path)
    notices = run_concurrently(
        monkeypatch,
        lambda: kpca_face.update(model_path, remove="person1"),
        lambda: kpca_face.update("link.npz", remove="person2"),
    )
    assert kpca_face.load_model(model_path).people == ["person3", "person4", "person5", "person6"]
    assert [message.startswith("Waiting for another") for message in notices] == [True]


def test_update_applies_to_the_model_of_a_running_train(model_path, face_directory, monkeypatch):
    """An `update` that starts before a concurrent `train` has saved modifies the new model, not the old one."""
    run_concurrently(
        monkeypatch,
        lambda: kpca_face.train(write_config({"new": "linear"}), data=face_directory, model=model_path),
        lambda: kpca_face.update(model_path, remove="person1"),
    )
    recognizer = kpca_face.load_model(model_path)
    assert list(recognizer.config["methods"]) == ["new"]
    assert "person1" not in recognizer.people


def test_update_of_a_missing_model_creates_nothing():
    """`update` fails with "no such model", and leaves no file, not even a lock file."""
    assert "no such model" in assert_cli_fails("update", "m.npz", "--remove", "person1")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("signal_number", "arguments"),
    [
        (signal.SIGINT, ["update", "m.npz", "--remove", "person1"]),
        (signal.SIGTERM, ["update", "m.npz", "--remove", "person1"]),
        (TERMINAL_CLOSED_SIGNAL, ["data", "faces", "--sheet", "sheet.png"]),
    ],
)
def test_signal_during_write_leaves_no_partial_file(model_path, signal_number, arguments):
    """The process exits with 128 + `signal_number`, adds no file, and leaves the model unchanged and updatable."""
    original_content = model_path.read_bytes()
    Path(".m.npz.lock").touch()  # `train` leaves it, except on Windows.
    original_paths = set(Path().iterdir())
    with start_cli_subprocess(arguments, BLOCKED_WRITER_SCRIPT) as process:
        assert "writing\n" in process.stdout
        send_signal(process, signal_number)
        process.communicate(timeout=TIMEOUT_SECONDS)
    assert set(Path().iterdir()) == original_paths
    assert process.returncode == 128 + signal_number
    assert model_path.read_bytes() == original_content
    assert_cli_succeeds("update", model_path, "--remove", "person2")
