"""Rendering figures to file contents, in this process and in worker processes.

Matplotlib holds the GIL while it draws, so threads would not help. A worker is this module, run as a program.
`multiprocessing` would import the user's script again, and its workers would outlive a killed parent. These end when
their standard input closes.
"""

import io
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

# This module must be the first to import Matplotlib, because it handles an unavailable MPLBACKEND.
from kpca_face.utils.fonts import find_family_paths, register_fonts

# isort: split
from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure

SAVE_OPTIONS_BY_FORMAT: dict[str, dict[str, Any]] = {  # Dates and versions are omitted for reproducible files.
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 3}},
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"dpi": 150, "metadata": {"Date": None}},
}

type Worker = subprocess.Popen[bytes]
type FileContents = dict[str, bytes]  # by file format


def render_figure(figure: Figure) -> FileContents:
    """Return `figure` as the content of a file of each format in `SAVE_OPTIONS_BY_FORMAT`.

    The layout is computed once for all formats. `savefig` would draw the whole figure an extra time to compute it.
    """
    layout_engine = figure.get_layout_engine()
    if layout_engine is not None:
        layout_engine.execute(figure)
        figure.set_layout_engine(None)
    contents = {}
    for file_format, options in SAVE_OPTIONS_BY_FORMAT.items():
        buffer = io.BytesIO()
        figure.savefig(buffer, format=file_format, **options)
        contents[file_format] = buffer.getvalue()
    return contents


@contextmanager
def start_workers(worker_count: int) -> Iterator[list[Worker]]:
    """Start `worker_count` processes, which import Matplotlib while the caller creates the figures."""
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with ExitStack() as stack:
        workers = []
        for _ in range(worker_count):
            worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
            )
            stack.callback(worker.communicate)  # This closes its pipes, even if they are broken.
            stack.callback(worker.kill)
            workers.append(worker)
        yield workers


def render_figures(figures: Mapping[str, Figure], workers: Sequence[Worker] = ()) -> dict[str, FileContents]:
    """Return `render_figure` of each of `figures`, with the current rcParams. This process and `workers` share them.

    A figure whose worker fails is rendered in this process, which then raises any error that the figure causes.
    """
    pending_names = SimpleQueue[str]()
    for name in figures:
        pending_names.put(name)
    rc_params = {key: rcParams[key] for key in rcParams if key != "backend"}  # Reading it could import pyplot.
    font_paths = [str(path) for path in find_family_paths(rcParams["font.family"])]
    contents: dict[str, FileContents] = {}

    def feed_worker(worker: Worker) -> None:
        """Let `worker` render pending figures, until none remains or the worker has ended."""
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            for name in _iter_queue(pending_names):
                _send_message((figures[name], rc_params, font_paths), cast(IO[bytes], worker.stdin))
                contents[name] = pickle.load(cast(IO[bytes], worker.stdout))

    with ThreadPoolExecutor() as executor:
        feeder_results = executor.map(feed_worker, workers)
        for name in _iter_queue(pending_names):
            contents[name] = render_figure(figures[name])
        list(feeder_results)
    return {name: contents.get(name) or render_figure(figure) for name, figure in figures.items()}


def _iter_queue(queue: SimpleQueue[str]) -> Iterator[str]:
    """Remove and yield the items of `queue` until it is empty."""
    with suppress(Empty):
        while True:
            yield queue.get_nowait()


def _send_message(message: object, stream: IO[bytes]) -> None:
    """Write `message` to `stream` as one pickle."""
    stream.write(pickle.dumps(message))
    stream.flush()


def _serve_requests() -> None:
    """Render each figure that arrives on standard input to standard output, until the input closes."""
    with suppress(EOFError):
        while True:
            figure, rc_params, font_paths = pickle.load(sys.stdin.buffer)
            register_fonts(font_paths)
            with rc_context(rc_params):
                _send_message(render_figure(figure), sys.stdout.buffer)


if __name__ == "__main__":
    _serve_requests()
