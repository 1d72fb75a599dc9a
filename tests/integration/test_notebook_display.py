"""What the Python API shows in a notebook or at an interactive prompt."""

import subprocess
import sys
from xml.etree import ElementTree

import kpca_face
from helpers import compute_mean_accuracy, read_csv_rows, write_config

MARKUP_NAME = "<b>x</b> & $y$"


def test_results_display_rate_table():
    """The HTML and the plain text both have each method's name as text, beside the mean of its rows in runs.csv."""
    results = kpca_face.run(write_config({MARKUP_NAME: "linear", "kpca": "gaussian"}, threshold=[0.8]), out="out")
    root = ElementTree.fromstring(results._repr_html_())
    cell_by_method = {row[0].text: "".join(row[1].itertext()) for row in root.findall(".//tbody/tr")}
    assert list(cell_by_method) == [MARKUP_NAME, "kpca"]
    heading, *lines = repr(results).splitlines()
    assert heading == f"Results({str(results.folder)!r})"
    for method, cell in cell_by_method.items():
        run_rows = [row for row in read_csv_rows("out/runs.csv") if row["method"] == method]
        assert cell.startswith(f"{compute_mean_accuracy(run_rows):.1f}")
        assert any(line.startswith(method) and line.endswith(cell) for line in lines)


def test_damaged_results_display_error():
    """Displaying a directory that lacks a row raises nothing, and shows the error instead of a wrong table."""
    runs_path = kpca_face.run(write_config(), out="out").folder / "runs.csv"
    runs_path.write_text(
        "".join(runs_path.read_text(encoding="utf-8").splitlines(keepends=True)[:-1]), encoding="utf-8"
    )
    results = kpca_face.Results("out")
    assert results._repr_html_() is None
    assert "runs.csv" in repr(results)


def test_dir_lists_api_without_importing_numpy():
    """Tab completion shows the lazily imported names, and stays fast."""
    script = "import sys, kpca_face; print(*dir(kpca_face)); assert 'numpy' not in sys.modules"
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"run", "Results", "compare_results", "train", "load_model", "kernel"} <= set(names)
    assert all(hasattr(kpca_face, name) for name in names)
