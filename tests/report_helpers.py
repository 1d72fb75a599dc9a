"""Builders of result summaries for the tests of `kpca_face.report`."""

from itertools import product
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

import kpca_face
from helpers import write_config
from kpca_face.report.comparisons import compare_methods
from kpca_face.report.summary import ResultSummary
from kpca_face.report.summary_paragraph import build_summary_paragraphs
from kpca_face.result_store.manifest import DataRecord, Manifest, MethodRecord, SplitRecord
from kpca_face.utils.csv_files import write_rows

PERSON_COUNT = 12
LONG_METHOD_NAME = "a method with a very long name that goes on and on to eighty-eight characters in length."
COMBINED_METHOD = {"kernel": "gaussian + b*linear", "b": 1}


def run_and_summarize(methods=None, **config_keys):
    """Run a small experiment on synthetic faces and return its summary."""
    return ResultSummary(kpca_face.run(write_config(methods, **config_keys)))


def get_summary_text(summary):
    """Return the report's opening paragraphs, one per line."""
    return "\n".join(build_summary_paragraphs(summary, compare_methods(summary)))


def get_legend_labels(figure):
    """Return the labels of the only legend of `figure`."""
    [legend] = figure.legends
    return [text.get_text() for text in legend.texts]


def distribute_count(total):
    """Return per-person counts that sum to `total`."""
    return [len(part) for part in np.array_split(np.arange(total), PERSON_COUNT)]


def build_summary(axes_by_method, grid, count_correct, thresholds=(1,), tests_per_person=10):
    """Write a one-split result directory with prescribed counts, and return its summary.

    `count_correct(cell)` returns each person's number of correct predictions, or None for a degenerate cell.
    """
    directory = Path(mkdtemp(dir="."))
    people = [f"person{index}" for index in range(PERSON_COUNT)]
    test_count = PERSON_COUNT * tests_per_person
    Manifest(
        name="test",
        fingerprint="",
        data=DataRecord("faces", "", test_count + PERSON_COUNT, PERSON_COUNT, "1x1", ""),
        split=SplitRecord("one split", {"": PERSON_COUNT}, 0, [PERSON_COUNT], PERSON_COUNT),
        methods={name: MethodRecord("linear", axes) for name, axes in axes_by_method.items()},
        axes=list(grid),
        versions={},
        machine={},
        people=people,
        condition_axes=[axis for axis in grid if axis == "occlusion"],
    ).write_json(directory)
    split_rows = [
        [0, f"{person}/{index}", person, "test" if index else "train"]
        for person, index in product(people, range(tests_per_person + 1))
    ]
    write_rows(directory / "splits.csv", ["split", "image", "person", "role"], split_rows)
    run_rows = []
    person_rows = []
    for (method, axes), threshold in product(axes_by_method.items(), thresholds):
        for values in product(*(grid[axis] if axis in axes else [None] for axis in grid)):
            counts = count_correct({"method": method, "threshold": threshold, **dict(zip(grid, values, strict=True))})
            if counts is None:
                run_rows.append([method, 0, threshold, None, None, None, *values])
                continue
            run_rows.append([method, 0, threshold, 5, int(sum(counts)), test_count, *values])
            for person, count in zip(people, counts, strict=True):
                person_rows.append([method, threshold, person, int(count), tests_per_person, *values])
    run_columns = ["method", "split", "threshold", "components", "correct", "total", *grid]
    write_rows(directory / "runs.csv", run_columns, run_rows)
    write_rows(directory / "people.csv", ["method", "threshold", "person", "correct", "total", *grid], person_rows)
    write_rows(directory / "terms.csv", ["method", "threshold", "place", "term", "share", *grid], [])
    return ResultSummary(kpca_face.Results(directory))
