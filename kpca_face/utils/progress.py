"""Notices and progress bars. Both go to stderr, so that stdout contains only results."""

import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Self

from kpca_face.utils.text import escape_control_characters

DISPLAY_DELAY_SECONDS = 0.7  # Shorter work shows no bar, and avoids the cost of importing rich.
REFRESH_INTERVAL_SECONDS = 0.1


def print_notice(message: str) -> None:
    """Print `message` to stderr, with its control characters escaped."""
    print(escape_control_characters(message), file=sys.stderr, flush=True)


class ProgressBar:
    """A context manager that shows a progress bar after `DISPLAY_DELAY_SECONDS`, if stderr is a terminal.

    The caller increments `completed_count`. A background thread renders the bar, so that the elapsed time advances
    during a slow item.

    Parameters
    ----------
    description : str
        The label of the bar.
    total : int
        The number of items, or 0 if it is unknown.
    """

    def __init__(self, description: str, total: int = 0) -> None:
        self.description = description
        self.total = total
        self.completed_count = 0
        self._finished = threading.Event()
        self._render_thread = threading.Thread(target=self._render_until_finished, daemon=True)

    def __enter__(self) -> Self:
        if self.total != 1 and sys.stderr.isatty():  # One item, such as a frame of a stream, has no progress to show.
            self._render_thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        if self._render_thread.is_alive():
            self._render_thread.join()

    def _render_until_finished(self) -> None:
        """Wait for the display delay, then refresh the bar until the `with` block ends."""
        if self._finished.wait(DISPLAY_DELAY_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            task_id = progress.add_task(self.description)
            while not self._finished.wait(REFRESH_INTERVAL_SECONDS):
                progress.update(task_id, completed=self.completed_count, total=self.total or None)


def track_progress[T](items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """Yield `items` while a progress bar labeled `description` counts them toward `total`."""
    with ProgressBar(description, total) as progress_bar:
        for item in items:
            yield item
            progress_bar.completed_count += 1
