"""Downloading a dataset or a network into the user's cache directory. A file appears there only once verified."""

import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from kpca_face.errors import UserError
from kpca_face.utils.cache import get_user_cache_directory
from kpca_face.utils.file_locks import lock_file
from kpca_face.utils.files import register_cleanup
from kpca_face.utils.progress import ProgressBar, print_notice

MIRROR_VARIABLE = "KPCA_FACE_MIRROR"
TIMEOUT_SECONDS = 10
RETRY_COUNT = 2  # Per URL. pooch waits 1 s before the first retry, and 2 s before the second.
TRANSIENT_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
TEMPORARY_PREFIX = ".unfinished-"
CHUNK_BYTES = 2**16
MAX_DOWNLOAD_BYTES = 500_000_000  # The largest download, LFW, is 180 MB.


@dataclass(frozen=True)
class Download:
    """A remote file.

    Attributes
    ----------
    name : str
        The filename on the mirror that KPCA_FACE_MIRROR names. A mirror replaces `urls`.
    urls : sequence of str
        The original locations, in the order in which they are tried.
    sha256 : str or None
        The expected checksum.
    """

    name: str
    urls: Sequence[str]
    sha256: str | None = None

    def fetch_file(
        self, filename: str, attribution: str, remedy: str, verify: Callable[[Path], None] | None = None
    ) -> Path:
        """Return the path of `filename` in the user's cache directory, and download the file if it is missing.

        Parameters
        ----------
        filename : str
            The name of the local copy.
        attribution : str
            A notice to print before downloading, or an empty string.
        remedy : str
            What to do with a manually downloaded copy. It completes the error message.
        verify : callable, optional
            Raises ValueError if the file's content is wrong. With it, a mirror's copy need not match `sha256`,
            because a mirror may repack an archive.

        Raises
        ------
        UserError
            If no URL provides a valid file.
        """
        path = get_user_cache_directory() / filename
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with lock_file(path.parent / "download", "Waiting for another download to finish."):
            for abandoned_directory in path.parent.glob(f"{TEMPORARY_PREFIX}*"):  # Its process was killed.
                shutil.rmtree(abandoned_directory, ignore_errors=True)
            if path.exists():  # The previous holder of the lock has downloaded it.
                return path
            if attribution:
                print_notice(attribution)
            return self._try_urls(path, remedy, verify)

    def _try_urls(self, path: Path, remedy: str, verify: Callable[[Path], None] | None) -> Path:
        """Save the first valid file from the mirror or from `urls` as `path`, and return `path`."""
        mirror_url = os.environ.get(MIRROR_VARIABLE)
        urls = [f"{mirror_url.rstrip('/')}/{self.name}"] if mirror_url else self.urls
        for url in urls:
            print_notice(f"Downloading {url} to {path}")
            expected_sha256 = None if verify and url not in self.urls else self.sha256
            temporary_directory = tempfile.TemporaryDirectory(dir=path.parent, prefix=TEMPORARY_PREFIX)
            temporary_path = Path(temporary_directory.name, path.name)
            with register_cleanup(temporary_directory.cleanup), temporary_directory:
                try:
                    _download_url(url, expected_sha256, temporary_path)
                    if verify:
                        verify(temporary_path)
                    return temporary_path.replace(path)
                except (OSError, ValueError) as error:
                    cause = _describe_root_cause(error).replace(temporary_directory.name + os.sep, "")
        raise UserError(f"could not download {self.name} ({cause}). Get it from {self.urls[0]}, then {remedy}.")


class DownloadProgressBar(ProgressBar):
    """A progress bar with the methods that pooch calls. It also enforces `MAX_DOWNLOAD_BYTES`."""

    def update(self, byte_count: int) -> None:
        """Count `byte_count` received bytes, and raise OSError if the total exceeds the limit."""
        self.completed_count += byte_count
        if self.completed_count > MAX_DOWNLOAD_BYTES:
            raise OSError(f"the file is too large: the limit is {MAX_DOWNLOAD_BYTES:,} bytes")

    def reset(self) -> None:
        """Set the byte count to 0."""
        self.completed_count = 0

    def close(self) -> None:
        """Do nothing, because leaving the `with` block closes the bar."""


def _download_url(url: str, expected_sha256: str | None, path: Path) -> None:
    """Save `url` as `path`, and raise ValueError if its checksum differs from `expected_sha256`.

    None skips the checksum. A transient failure or a wrong checksum is retried `RETRY_COUNT` times. This permanently
    disables pooch's logger.
    """
    import pooch

    pooch.get_logger().disabled = True
    registry = pooch.Pooch(
        path.parent, "", registry={path.name: expected_sha256}, urls={path.name: url}, retry_if_failed=RETRY_COUNT
    )
    registry.fetch(path.name, downloader=_attempt_download)


def _attempt_download(url: str, filename: str, registry: object) -> None:
    """Write one response to `filename`, with a progress bar. This is a downloader in the sense of pooch.

    A permanent failure raises a plain OSError, because pooch retries only ValueError and the errors of `requests`.
    """
    import pooch

    with (
        DownloadProgressBar("Downloading") as progress_bar,
        Path(filename).open("wb") as stream,
        register_cleanup(stream.close),  # Windows cannot delete an open file.
    ):
        downloader = pooch.HTTPDownloader(progressbar=progress_bar, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
        try:
            downloader(url, stream, registry)
        except OSError as error:
            if _is_permanent_failure(error):
                raise OSError from error
            raise


def _is_permanent_failure(error: OSError) -> bool:
    """Return whether `error` is a client error such as 404, an unknown host or a refused connection."""
    response = getattr(error, "response", None)
    if response is None:
        return isinstance(_find_root_cause(error), socket.gaierror | ConnectionRefusedError)
    is_client_error = response.status_code < HTTPStatus.INTERNAL_SERVER_ERROR
    return is_client_error and response.status_code not in TRANSIENT_CLIENT_ERRORS


def _find_root_cause(error: BaseException) -> BaseException:
    """Return the innermost exception in the chain of `error`."""
    while True:
        cause = error.__cause__
        if cause is None and not isinstance(error, UserError):
            cause = error.__context__
        if cause is None:
            return error
        error = cause


def _describe_root_cause(error: BaseException) -> str:
    """Describe the root cause of `error`, without the long messages that the HTTP libraries wrap around it."""
    error = _find_root_cause(error)
    message = str(error)
    if "SHA256" in message:
        return "its SHA-256 is not the known one"
    if "IncompleteRead" in message:
        return "the connection was cut"
    return getattr(error, "strerror", "") or message
