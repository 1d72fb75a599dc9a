"""Experiments on a local Dask cluster, whose workers may die or join during a run."""

import logging
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import kpca_face
from experiment_helpers import prepare_long_sweep, start_and_wait_for_progress
from helpers import assert_cli_fails, run_and_read_rows
from kpca_face.experiment.journal import Journal

CLUSTER_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
WORKER_OPTIONS = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--no-nanny"]
WORKER_SCRIPT = """
import kpca_face
kpca_face.__version__ = kpca_face.version.__version__ = {version!r}
from distributed.cli.dask_worker import main
main()
"""


class ManualCluster:
    """A scheduler whose workers are subprocesses that a test starts one at a time."""

    def __init__(self, address, client):
        self.address = address
        self._client = client
        self._workers = []

    def start_worker(self, version=kpca_face.__version__):
        """Start a worker that reports kpca-face `version`, and return its process once it has joined."""
        script = WORKER_SCRIPT.format(version=version)
        worker = subprocess.Popen([sys.executable, "-c", script, self.address, "--nthreads", "1", *WORKER_OPTIONS])
        self._workers.append(worker)
        self._client.wait_for_workers(len(self._workers), timeout=90)
        return worker

    def kill_workers(self):
        for worker in self._workers:
            worker.kill()
            worker.wait()


@pytest.fixture
def cluster():
    """A `ManualCluster` on the loopback interface, initially without workers."""
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, processes=True, **CLUSTER_OPTIONS) as scheduler, scheduler.get_client() as client:
        manual_cluster = ManualCluster(scheduler.scheduler_address, client)
        yield manual_cluster
        manual_cluster.kill_workers()


def call_after_first_fit(monkeypatch, callback):
    """Call `callback` once, after the first fit. The task queue is shortened, so that most fits are still pending."""
    record_task = Journal.record_task
    pending_callbacks = [callback]

    def record_task_and_call(*arguments):
        record_task(*arguments)
        if pending_callbacks:
            pending_callbacks.pop()()

    monkeypatch.setattr("kpca_face.experiment.cluster.MAX_QUEUED_TASKS", 4)
    monkeypatch.setattr(Journal, "record_task", record_task_and_call)


def test_cluster_matches_local_results_even_if_worker_is_killed():
    """A kernel error on a worker must also reach the user as a normal error message."""
    from distributed import LocalCluster

    sweep_arguments = prepare_long_sweep()
    with LocalCluster(n_workers=2, threads_per_worker=1, **CLUSTER_OPTIONS) as local_cluster:
        options = ["--scheduler", local_cluster.scheduler_address]
        remote_rows = run_and_read_rows("run", "demo", *options, output_directory="remote")
        assert remote_rows == run_and_read_rows("run", "demo", output_directory="local")
        assert Path("remote/mistakes.csv").read_bytes() == Path("local/mistakes.csv").read_bytes()
        assert "sigma2 is" in assert_cli_fails("run", "demo", *options, "--set", "methods.kpca.sigma2=1e-9")
        with start_and_wait_for_progress([*sweep_arguments, *options]) as process:
            psutil.Process(local_cluster.workers[0].pid).kill()
            assert not Path("out/runs.csv").exists()
            _, error_output = process.communicate(timeout=120)  # The table exceeds the buffer of a Windows pipe.
            assert process.returncode == 0, error_output
    run_and_read_rows(*sweep_arguments, output_directory="uninterrupted")
    assert Path("out/runs.csv").read_bytes() == Path("uninterrupted/runs.csv").read_bytes()


def test_unreachable_scheduler_fails_without_creating_output_directory(closed_port, monkeypatch):
    monkeypatch.setattr("kpca_face.experiment.cluster.CONNECT_TIMEOUT_SECONDS", 0.3)
    assert "cannot reach" in assert_cli_fails("run", "--scheduler", f"tcp://127.0.0.1:{closed_port}", "--out", "out")
    assert not Path("out").exists()


def test_shared_data_is_resent_when_its_only_worker_is_replaced(cluster, monkeypatch):
    first_worker = cluster.start_worker()
    expected = run_and_read_rows("run", "demo", output_directory="local")

    def replace_worker():
        cluster.start_worker()
        first_worker.kill()

    call_after_first_fit(monkeypatch, replace_worker)
    assert run_and_read_rows("run", "demo", "--scheduler", cluster.address) == expected


def test_loss_of_all_workers_is_reported(cluster, monkeypatch):
    worker = cluster.start_worker()
    call_after_first_fit(monkeypatch, worker.kill)
    assert "lost its workers" in assert_cli_fails("run", "demo", "--scheduler", cluster.address)


def test_worker_of_another_version_is_rejected_during_run(cluster, monkeypatch):
    cluster.start_worker()
    call_after_first_fit(monkeypatch, lambda: cluster.start_worker(version="0.0.1"))
    assert "has kpca-face 0.0.1" in assert_cli_fails("run", "demo", "--scheduler", cluster.address)
