"""Commands under Matplotlib settings, per-thread BLAS, legacy encodings, permissions, symlinks and moved projects."""

import os
import shutil
import stat
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import kpca_face
from helpers import (
    CLI_COMMAND,
    IS_WINDOWS,
    assert_cli_fails,
    assert_cli_succeeds,
    run_and_read_rows,
    run_cli_subprocess,
    skip_on_windows,
    write_config,
    write_image_directory,
)
from kpca_face.engine.model import Model
from model_helpers import write_network

DEFAULT_BLAS_THREAD_COUNT = 64


def test_figures_ignore_notebook_backend_and_matplotlibrc():
    assert_cli_succeeds("run", write_config(), "--out", "out")
    original_figures = {path: path.read_bytes() for path in Path("out").glob("*.png")}
    Path("matplotlibrc").write_text("axes.formatter.use_mathtext: True\naxes.facecolor: red\n", encoding="utf-8")
    notebook_environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    process = run_cli_subprocess("report", "out", env=notebook_environment)
    assert process.returncode == 0, process.stderr
    assert original_figures
    assert [path for path, content in original_figures.items() if path.read_bytes() != content] == []


@pytest.mark.parametrize(("requested_backend", "expected_backend"), [("svg", "svg"), ("not_installed", "None")])
def test_api_preserves_matplotlib_backend_and_style(requested_backend, expected_backend):
    Path("matplotlibrc").write_text("font.size: 17\n", encoding="utf-8")
    script = f"""
import os
import kpca_face
kpca_face.run({write_config()!r}, report=True)
import matplotlib
print(os.environ["MPLBACKEND"], matplotlib.get_backend(auto_select=False), matplotlib.rcParams["font.size"])
"""
    environment = os.environ | {"MPLBACKEND": requested_backend}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert process.stdout.split() == [requested_backend, expected_backend, "17.0"], process.stderr


class PerThreadBlasController(threading.local):
    """A fake `ThreadpoolController`. As with MKL and OpenMP, a limit applies only to the thread that sets it."""

    thread_count = DEFAULT_BLAS_THREAD_COUNT

    def limit(self, limits):
        """Apply `limits` immediately, and return a context that restores the previous count on exit."""
        restore_context = ExitStack()
        restore_context.callback(setattr, self, "thread_count", self.thread_count)
        self.thread_count = limits
        return restore_context


@pytest.mark.parametrize("command", ["run", "train", "update", "predict"])
def test_jobs_option_limits_blas_in_every_thread(command, face_directory, monkeypatch):
    """The calling thread's previous limit is restored afterward."""
    config = write_config({"kpca": "gaussian"}, timing=1)
    assert_cli_succeeds("train", config, "--data", face_directory, "--model", "m.npz")
    controller = PerThreadBlasController()
    observed_thread_counts = set()
    embed_samples = Model.embed_samples

    def record_thread_count(*arguments):
        observed_thread_counts.add(controller.thread_count)
        return embed_samples(*arguments)

    monkeypatch.setattr("kpca_face.utils.parallel._get_threadpool_controller", lambda: controller)
    monkeypatch.setattr(Model, "embed_samples", record_thread_count)
    arguments_by_command = {
        "run": [config, "--no-report"],
        "train": [config, "--data", face_directory, "--model", "m.npz"],
        "update": ["m.npz", "--remove", "person1"],
        "predict": ["m.npz", face_directory, "--closed-set"],
    }
    assert_cli_succeeds(command, *arguments_by_command[command], "--jobs", 1)
    assert observed_thread_counts == {1}
    assert controller.thread_count == DEFAULT_BLAS_THREAD_COUNT


@skip_on_windows("a directory has no permission bits")
@pytest.mark.parametrize("output_directory", ["protected", "protected/new"])
def test_read_only_output_directory_is_reported(output_directory):
    command = [*CLI_COMMAND, "run", write_config(), "--out", output_directory]
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root ignores file permissions, and setpriv is not available to drop that capability")
        command = ["setpriv", "--bounding-set=-dac_override", *command]
    Path("protected").mkdir(0o555)
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 2, process.stderr
    assert "protected is read-only" in process.stderr


def test_saved_config_reruns_after_project_move_and_keeps_comments(faces):
    write_image_directory(faces, "project/faces")
    paths = kpca_face.load_faces("project/faces").paths
    np.savez("project/external.npz", paths=paths, vectors=faces.images[:, 9] / 255)
    write_network("project/net.onnx", (1, 24, 20))
    config = write_config(
        {"m": "linear(net) + linear(external)"},
        filename="project/config.yaml",
        dataset={"path": "faces", "features": {"external": "external.npz"}},
        networks={"net": {"path": "net.onnx"}},
    )
    expected = run_and_read_rows("run", config, output_directory="project/results/a")
    Path("project").rename("moved")
    saved_config = Path("moved/results/a/config.yaml")
    commented_text = "# for chapter 3\n" + saved_config.read_text(encoding="utf-8")
    saved_config.write_text(commented_text, encoding="utf-8")
    assert run_and_read_rows("run", saved_config, output_directory=saved_config.parent) == expected
    assert saved_config.read_text(encoding="utf-8") == commented_text


def test_redirected_preset_is_utf8():
    """`preset lfw > lfw.yaml` preserves the non-ASCII comments, also where the locale has a legacy code page."""
    stdout = subprocess.check_output([*CLI_COMMAND, "preset", "lfw"])
    assert not stdout.isascii()
    assert stdout.decode().splitlines() == assert_cli_succeeds("preset", "lfw").stdout.splitlines()


def test_redirected_csv_is_utf8_without_control_codes(face_directory):
    """`predict` writes UTF-8 despite a legacy locale encoding, and escapes control codes in file names."""
    (face_directory / "person1").rename(face_directory / "张")
    assert_cli_succeeds("train", write_config({"kpca": "gaussian"}), "--data", face_directory, "--model", "m.npz")
    escape_code = 0x9B if IS_WINDOWS else 0x1B  # Windows forbids codes below 0x20 in file names.
    filename = f"a{escape_code:c}[2J.png"
    shutil.copy(face_directory / "张/1.png", filename)
    command = [*CLI_COMMAND, "predict", "m.npz", filename, "--format", "csv", "--closed-set"]
    stdout = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert stdout.decode().splitlines()[1].startswith(f"a\\x{escape_code:x}[2J.png,张,")


@pytest.mark.usefixtures("symlinks")
def test_model_is_written_to_symlink_target(face_directory):
    """The link is kept and the target is private. A missing target directory or a link loop is an error."""
    link = Path("m.npz")
    target = Path("store/real.npz")
    link.symlink_to(target)
    train_arguments = ["train", write_config({"kpca": "gaussian"}), "--data", face_directory, "--model"]
    assert "store. Create that directory" in assert_cli_fails(*train_arguments, link)

    target.parent.mkdir()
    assert_cli_succeeds(*train_arguments, link)
    assert_cli_succeeds("update", link, "--remove", "person1")
    assert link.is_symlink()
    assert len(kpca_face.load_model(target).people) == 5
    if not IS_WINDOWS:  # Windows has no permission bits, and deletes a lock file on release.
        assert stat.S_IMODE(target.stat().st_mode) == 0o600
        assert sorted(target.parent.iterdir()) == [Path("store/.real.npz.lock"), target]

    Path("loop.npz").symlink_to("loop.npz")
    assert "leads back to itself" in assert_cli_fails(*train_arguments, "loop.npz")
