"""Downloading of public datasets and networks, from a local HTTP server."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock

import pytest

from helpers import assert_cli_fails, assert_cli_succeeds, skip_on_windows, write_image_directory
from kpca_face.datasets.sources.named import PUBLIC_DATASETS
from kpca_face.utils import download
from kpca_face.vision import model_zoo

TIMEOUT_SECONDS = 60
# It runs `data orl`, with the same cache directory as `isolate_environment`.
DOWNLOAD_SCRIPT = """
import pathlib, platformdirs
platformdirs.user_cache_path = lambda *_, **__: pathlib.Path("cache").absolute()
from kpca_face.__main__ import main
main()
"""


class MirrorServer(ThreadingHTTPServer):
    """A server on a free local port that answers every request with `body`, or simulates a failure."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MirrorHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requested_paths = []
        self.body = b""
        self.status = 200
        self.initial_statuses = []  # They replace `status` in the first responses.
        self.request_event = threading.Event()
        self.missing_byte_count = 0
        self.is_stalled = False
        self.shutdown_event = threading.Event()


class MirrorHandler(BaseHTTPRequestHandler):
    """A handler that records each path, and responds as the attributes of its `MirrorServer` specify."""

    def do_GET(self):
        """Record the path, then stall or send the server's `status` and `body`."""
        server = self.server
        server.requested_paths.append(self.path)
        server.request_event.set()
        if server.is_stalled:
            server.shutdown_event.wait(TIMEOUT_SECONDS)
            return
        self.send_response(server.initial_statuses.pop(0) if server.initial_statuses else server.status)
        self.send_header("Content-Length", str(len(server.body) + server.missing_byte_count))
        self.end_headers()
        self.wfile.write(server.body)

    def log_message(self, *_):
        """Suppress the request log on stderr."""
        pass


def list_cached_names():
    """Return the names in the cache directory, except for the lock file."""
    return [path.name for path in Path("cache").iterdir() if path.suffix != ".lock"]


def interrupt_download(server, signal_number):
    """Start the download of ORL in a new process, and send `signal_number` while it waits for the response."""
    server.is_stalled = True
    with subprocess.Popen([sys.executable, "-c", DOWNLOAD_SCRIPT, "data", "orl"]) as process:
        assert server.request_event.wait(TIMEOUT_SECONDS)
        os.kill(process.pid, signal_number)
    server.is_stalled = False


@pytest.fixture
def server(monkeypatch):
    """A running `MirrorServer`, which KPCA_FACE_MIRROR points to. pooch does not wait between retries."""
    monkeypatch.setattr("pooch.core.time", Mock())
    with MirrorServer() as mirror:
        monkeypatch.setenv("KPCA_FACE_MIRROR", mirror.url)
        threading.Thread(target=mirror.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        yield mirror
        mirror.shutdown_event.set()
        mirror.shutdown()


@pytest.fixture
def directory(faces):
    """The path of `faces`, saved with one subdirectory per person."""
    return write_image_directory(faces, "faces")


@pytest.fixture
def mock_orl(server, faces, directory, monkeypatch):
    """The synthetic faces, registered as ORL and served by `server`."""
    server.body = Path(shutil.make_archive("served", "zip", ".", directory)).read_bytes()
    archive = download.Download(
        "att_faces.zip", [f"{server.url}/att_faces.zip"], hashlib.sha256(server.body).hexdigest()
    )
    pixels_sha256 = hashlib.sha256(faces.images.tobytes()).hexdigest()
    dataset = replace(PUBLIC_DATASETS["orl"], archive=archive, pixels_sha256=pixels_sha256)
    monkeypatch.setitem(PUBLIC_DATASETS, "orl", dataset)
    return dataset


def test_dataset_downloads_once_and_prints_attribution(server, mock_orl):
    assert "AT&T" in assert_cli_succeeds("data", "orl").stderr
    assert "36 images" in assert_cli_succeeds("data", "orl").stdout
    assert server.requested_paths == ["/att_faces.zip"]


@pytest.mark.parametrize(
    ("attribute", "value", "reason"),
    [
        ("status", 404, "Not Found"),
        ("missing_byte_count", 100, "connection was cut"),
        ("body", b"<html>Sign in</html>", "SHA-256"),
        ("is_stalled", True, "timed out"),
    ],
)
def test_failed_download_leaves_no_file_and_reports_remedy(server, mock_orl, monkeypatch, attribute, value, reason):
    """The cache stays empty, and the error states `reason`, the URL, `--data PATH` and KPCA_FACE_DATA."""
    setattr(server, attribute, value)
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2 if server.is_stalled else 10)
    message = assert_cli_fails("data", "orl")
    for fragment in reason, mock_orl.archive.urls[0], "--data PATH", "KPCA_FACE_DATA":
        assert fragment in message
    assert list_cached_names() == []


@pytest.mark.parametrize("status", [429, 500, 503])
def test_transient_failure_is_retried(server, mock_orl, status):
    """The third request succeeds."""
    server.initial_statuses = [status, status]
    assert "36 images" in assert_cli_succeeds("data", "orl").stdout


@pytest.mark.parametrize(("status", "expected_request_count"), [(403, 1), (404, 1), (503, 3)])
def test_retries_are_limited(server, mock_orl, status, expected_request_count):
    """A client error is not retried, and the message has the status."""
    server.status = status
    assert str(status) in assert_cli_fails("data", "orl")
    assert len(server.requested_paths) == expected_request_count


def test_refused_connection_is_not_retried(monkeypatch):
    """An offline user gets the error without a delay."""
    pooch_time = Mock()
    monkeypatch.setattr("pooch.core.time", pooch_time)
    assert "could not download" in assert_cli_fails("data", "orl")
    pooch_time.sleep.assert_not_called()


def test_oversized_download_is_not_retried(server, mock_orl, monkeypatch):
    """The message states the limit."""
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 100)
    assert "the limit is 100 bytes" in assert_cli_fails("data", "orl")
    assert len(server.requested_paths) == 1


@skip_on_windows("a process cannot handle SIGTERM")
def test_terminated_download_leaves_no_file(server):
    """The signal handler deletes the temporary directory."""
    interrupt_download(server, signal.SIGTERM)
    assert list_cached_names() == []


def test_next_download_removes_directory_of_killed_process(server, mock_orl):
    """A killed process cannot clean up. On Windows, SIGTERM kills it."""
    interrupt_download(server, getattr(signal, "SIGKILL", signal.SIGTERM))
    [abandoned_name] = list_cached_names()
    assert abandoned_name.startswith(".unfinished-")
    assert_cli_succeeds("data", "orl")
    assert list_cached_names() == ["orl.zip"]


def test_concurrent_downloads_make_one_request(server, mock_orl):
    """No thread deletes the temporary directory of another."""
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(mock_orl.archive.fetch_file, "orl.zip", "", "") for _ in range(4)]
    assert {future.result().read_bytes() for future in futures} == {server.body}
    assert len(server.requested_paths) == 1


def test_lfw_pair_list_requires_checksum(server, data):
    """A list that lacks its last byte is rejected, and the real one is accepted."""
    content = (data / "lfw/pairs.txt").read_bytes()
    server.body = content[:-1]
    with pytest.raises(ValueError, match="SHA-256 is not the known one"):
        PUBLIC_DATASETS["lfw"].download_pairs()
    server.body = content
    assert PUBLIC_DATASETS["lfw"].download_pairs().read_bytes() == content


def test_download_with_wrong_pixel_checksum_is_rejected(mock_orl, monkeypatch):
    monkeypatch.setitem(PUBLIC_DATASETS, "orl", replace(mock_orl, pixels_sha256="0"))
    assert "pixels are not the known ones" in assert_cli_fails("data", "orl")


@pytest.mark.parametrize(("name", "image_count"), [("orl", 400), ("yale", 165)])
def test_real_dataset_matches_pixel_checksum(server, data, monkeypatch, name, image_count):
    """The real images, zipped and served by the mirror, pass verification and load as `image_count` images."""
    server.body = Path(shutil.make_archive("served", "zip", data, name)).read_bytes()
    monkeypatch.delenv("KPCA_FACE_DATA")
    assert f"{image_count} images" in assert_cli_succeeds("data", name).stdout


def test_offline_dataset_error_names_archive():
    """If Yale or Yale B is not available, the error names the archive to obtain."""
    assert "yalefaces.zip" in assert_cli_fails("run", "yale")
    assert "CroppedYale" in assert_cli_fails("data", "yaleb")


def test_missing_or_modified_local_copy_is_reported(directory, monkeypatch):
    """A KPCA_FACE_DATA without orl/ is an error; an orl/ with other images loads with a notice on stderr."""
    monkeypatch.setenv("KPCA_FACE_DATA", str(Path("sets").resolve()))
    assert "has no directory orl/" in assert_cli_fails("data", "orl")
    shutil.copytree(directory, "sets/orl")
    assert "differ from the standard orl set" in assert_cli_succeeds("data", "orl").stderr


def test_download_falls_back_to_second_url(server, mock_orl, closed_port, monkeypatch):
    """The dataset loads from its second URL if the first refuses the connection."""
    urls = [f"http://127.0.0.1:{closed_port}/att_faces.zip", *mock_orl.archive.urls]
    monkeypatch.setitem(PUBLIC_DATASETS, "orl", replace(mock_orl, archive=replace(mock_orl.archive, urls=urls)))
    monkeypatch.delenv("KPCA_FACE_MIRROR")
    assert "36 images" in assert_cli_succeeds("data", "orl").stdout


def test_offline_network_error_suggests_local_copy_and_other_preset(directory):
    """If YuNet cannot be downloaded, `train` names its file, KPCA_FACE_MODELS and the `best` preset."""
    message = assert_cli_fails("train", "--data", directory, "--model", "m.npz")
    for fragment in "KPCA_FACE_MODELS", "train best", "face_detection_yunet":
        assert fragment in message


def test_network_downloads_once_and_requires_checksum(server, networks, monkeypatch):
    """Two uses of YuNet make one request; a download with the wrong SHA-256 raises and is not cached."""
    monkeypatch.delenv("KPCA_FACE_MODELS")
    filename = model_zoo.YUNET.filename
    server.body = (networks / filename).read_bytes()
    for _ in range(2):
        assert model_zoo.YUNET.resolve_path(None).read_bytes() == server.body
    assert server.requested_paths == [f"/{filename}"]
    with pytest.raises(ValueError, match="SHA-256 is not the known one"):
        model_zoo.SFACE.resolve_path(None)
    assert list_cached_names() == [filename]
