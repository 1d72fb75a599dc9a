"""The stored keys of a model file, its permissions, and the handling of invalid files."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from helpers import IS_WINDOWS, assert_cli_fails, assert_cli_succeeds, skip_on_windows
from kpca_face.recognition.model_file import load_recognizer, save_recognizer
from model_helpers import read_model_header, rewrite_model, train_ridge_model

KILL_DURING_SAVE_SCRIPT = """
import numpy, psutil
from kpca_face.__main__ import main

def write_partially_and_kill(stream, **arrays):
    stream.write(b"PK")
    stream.flush()
    psutil.Process().kill()

numpy.savez = write_partially_and_kill
main()
"""
KILLED_EXIT_CODE = signal.SIGTERM if IS_WINDOWS else -signal.SIGKILL  # as psutil's `kill` sets it
STORED_HEADER_KEYS = (
    "format made_by kernel classifier values total_variance plugins weights people size fit crop align colour shape "
    "is_vectors pixel_order false_accept validated_rate config networks features photos"
)
STORED_ARRAY_KEYS = (
    "kpca_face_model labels means coefficients training eigenvalues trial_scores stranger_scores stranger_rates "
    "feature_0 feature_1 feature_2 feature_3 feature_4"
)


@pytest.fixture
def model_path(face_directory):
    """The path of a Gaussian kernel ridge model that is trained on `folder`."""
    return train_ridge_model(face_directory)


def truncate_file(path):
    """Cut the model off after its header."""
    path.write_bytes(path.read_bytes()[:5000])


def overwrite_array_bytes(path):
    """Zero 9 bytes inside the archive, so that a checksum fails."""
    content = path.read_bytes()
    path.write_bytes(content[:9000] + bytes(9) + content[9009:])


def test_saved_model_has_format_4_keys(model_path):
    header = read_model_header(model_path)
    assert header["format"] == 4
    assert list(header) == STORED_HEADER_KEYS.split()
    with np.load(model_path) as archive:
        assert list(archive) == STORED_ARRAY_KEYS.split()


@skip_on_windows("a file has no permission bits")
def test_model_is_private(model_path):
    assert model_path.stat().st_mode & 0o777 == 0o600


def test_model_has_only_numeric_arrays(model_path):
    with np.load(model_path, allow_pickle=False) as archive:
        assert all(archive[name].dtype.kind in "uif" for name in archive)


def test_undecodable_file_name_survives_saving_and_loading(model_path):
    recognizer = load_recognizer(model_path)
    paths = [b"caf\xe9.png".decode(errors="surrogateescape"), *recognizer.gallery.paths[1:]]
    save_recognizer(replace(recognizer, gallery=replace(recognizer.gallery, paths=paths)), model_path)
    assert load_recognizer(model_path).gallery.paths == paths


def test_kill_during_save_preserves_previous_model(model_path, face_directory):
    """The next `train` also removes the partial file, leaving only the model and its lock file."""
    previous_content = model_path.read_bytes()
    arguments = ["train", "config.yaml", "--data", face_directory, "--model", model_path]
    process = subprocess.run([sys.executable, "-c", KILL_DURING_SAVE_SCRIPT, *arguments])
    assert process.returncode == KILLED_EXIT_CODE
    assert model_path.read_bytes() == previous_content
    assert_cli_succeeds(*arguments)
    expected_filenames = {"model.npz"}
    if not IS_WINDOWS:  # Windows deletes a lock file on release.
        expected_filenames.add(".model.npz.lock")
    assert {path.name for path in Path().glob("*model*")} == expected_filenames


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (truncate_file, "is damaged"),
        (overwrite_array_bytes, "is damaged"),
        (lambda path: rewrite_model(path, lambda _, arrays: arrays.update(means=np.ones(3))), "do not agree"),
        (lambda path: rewrite_model(path, lambda header, _: header.pop("crop")), "missing in its header: crop)"),
        (lambda path: rewrite_model(path, lambda header, _: header.update(format=99)), "newer kpca-face"),
        (lambda path: np.savez(path, weights=[1]), "not a kpca-face model"),
        (lambda path: path.write_text("hello", encoding="utf-8"), "not a kpca-face model"),
        (Path.unlink, "no such model file"),
    ],
)
def test_invalid_model_file_is_rejected(model_path, face_directory, corrupt_file, message):
    """A corrupt, newer, foreign or missing file gives one error that names the cause."""
    corrupt_file(model_path)
    assert message in assert_cli_fails("predict", model_path, face_directory)
