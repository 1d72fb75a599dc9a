"""Rendering figures in worker processes."""

import time

import numpy as np
import pytest

from kpca_face.report import figure_rendering
from kpca_face.report.figure_layout import create_subplots, set_log_scale
from kpca_face.report.figure_rendering import render_figure, render_figures, start_workers
from kpca_face.report.figure_style import use_figure_style

LABEL = "核主成分 σ² $1"
FIGURE_NAMES = ("first", "second", "third")


def create_figures():
    """Return figures with fallback fonts, a logarithmic axis and an image."""
    figures = {}
    for index, name in enumerate(FIGURE_NAMES):
        figure, [[curve_axes], [image_axes]] = create_subplots([LABEL, name], 2)
        curve_axes.plot([1, 10, 100 + index])
        set_log_scale(curve_axes.yaxis)
        image_axes.imshow(np.eye(2 + index), cmap="gray", interpolation="none")
        figures[name] = figure
    return figures


@pytest.fixture
def expected_contents(tmp_path):
    """Apply a small custom style, and yield the figures' contents when this process renders them."""
    style_path = tmp_path / "style.mplstyle"
    style_path.write_text("savefig.dpi: 40\nfont.size: 7\n", encoding="utf-8")
    with use_figure_style(LABEL, style_path):
        yield render_figures(create_figures())


def test_worker_renders_same_bytes_as_this_process(expected_contents, monkeypatch):
    """A worker gets the style and the fonts. This process is delayed, so that the worker takes a figure."""
    local_figures = []

    def render_after_delay(figure):
        local_figures.append(figure)
        time.sleep(0.1)
        return render_figure(figure)

    monkeypatch.setattr(figure_rendering, "render_figure", render_after_delay)
    with start_workers(1) as workers:
        assert render_figures(create_figures(), workers) == expected_contents
    assert len(local_figures) < len(FIGURE_NAMES)


def test_figures_of_killed_worker_are_rendered_locally(expected_contents):
    """No figure is missing if a worker ends early."""
    with start_workers(1) as [worker]:
        worker.kill()
        assert render_figures(create_figures(), [worker]) == expected_contents


def test_worker_exits_when_its_input_closes():
    """A worker does not outlive a parent that is killed, which closes the pipe."""
    with start_workers(1) as [worker]:
        worker.communicate(timeout=60)
        assert worker.returncode == 0
