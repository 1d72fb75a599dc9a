"""Functions that invoke the command line, write datasets and configs, and evaluate features and kernels."""

import csv
import json
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from kpca_face.cli.app import app
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.base import Batch
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.kernel_fitting import FittedKernel
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.protocols.split import Split

PROJECT_ROOT = Path(__file__).resolve().parent.parent
CLI_COMMAND = [sys.executable, "-m", "kpca_face"]
SMALL_DATASET = {"name": "synthetic", "people": 8, "images": 8, "size": "20x24"}
USAGE_ERROR_EXIT_CODE = 2
IS_WINDOWS = sys.platform == "win32"


def skip_on_windows(reason):
    """Return a mark that skips a test or a parameter on Windows. `reason` names what Windows lacks."""
    return pytest.mark.skipif(IS_WINDOWS, reason=f"on Windows, {reason}")


def invoke_cli(*arguments):
    """Run the command line in this process and return its result. Unexpected exceptions propagate."""
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def assert_cli_succeeds(*arguments):
    """Assert that the command exits with code 0, and return its result."""
    result = invoke_cli(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


def assert_cli_fails(*arguments):
    """Assert that the command exits with code 2, an empty stdout and exactly one error line, and return that line."""
    result = invoke_cli(*arguments)
    error_lines = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    assert result.exit_code == USAGE_ERROR_EXIT_CODE, result.output
    assert len(error_lines) == 1, result.output
    assert result.stdout == "", result.output
    return error_lines[0]


def run_cli_subprocess(*arguments, **options):
    """Run the command line in a new process and return the `CompletedProcess`. `options` go to `subprocess.run`."""
    command = [*CLI_COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def write_config(methods=None, filename="config.yaml", **overrides):
    """Write the config of a small experiment on `SMALL_DATASET`, and return `filename`.

    Each item of `overrides` adds or replaces a top-level key.
    """
    config = {
        "dataset": SMALL_DATASET,
        "split": {"train": 4, "repeats": 3},
        "threshold": [0.8, 0.95],
        "methods": methods or {"pca": "linear", "kpca": "gaussian"},
    }
    Path(filename).write_text(json.dumps(config | overrides, indent=1), encoding="utf-8")
    return filename


def read_csv_rows(path):
    """Return the rows of the CSV file at `path`, as dictionaries keyed by column name."""
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def run_and_read_rows(*arguments, output_directory="out"):
    """Execute a `run` or `sweep` command without a report, and return the rows of its runs.csv."""
    assert_cli_succeeds(*arguments, "--out", output_directory, "--no-report")
    return read_csv_rows(Path(output_directory, "runs.csv"))


def compute_mean_accuracy(run_rows):
    """Return the mean accuracy of rows of runs.csv, in percent."""
    accuracies = [int(row["correct"]) / int(row["total"]) for row in run_rows]
    return 100 * np.mean(accuracies)


def write_image_directory(faces, directory, name="{person}/{shot}.png", save_image=None, indices=None):
    """Write images of `faces` as files, and return `directory` as a `Path`.

    Parameters
    ----------
    faces : FaceSet
    directory : path-like
    name : str
        The template of each file's relative path. `shot` is the image's number within its person, from 1.
    save_image : callable, optional
        Called with each image array and its path. By default, Pillow writes the format of the path's extension.
    indices : iterable of int, optional
        The images to write. By default, all of them.
    """
    if indices is None:
        indices = range(len(faces))
    for index in indices:
        class_indices = faces.indices_by_class[faces.labels[index]]
        image_number = class_indices.tolist().index(index) + 1
        path = Path(directory, name.format(person=faces.owners[index], shot=image_number))
        path.parent.mkdir(parents=True, exist_ok=True)
        if save_image is None:
            Image.fromarray(faces.images[index]).save(path)
        else:
            save_image(faces.images[index], path)
    return Path(directory)


def write_npz(faces, path, images=None):
    """Write the images and labels of `faces` to an .npz file, and return `path`. `images` replaces the images."""
    if images is None:
        images = faces.images
    np.savez(path, images=images, labels=faces.owners)
    return path


def write_pairs(people, folds, images_per_person=6, filename="pairs.txt", separator="\t"):
    """Write a verification protocol in the format of LFW's pairs.txt, and return `filename`.

    `people` are partitioned into `folds` disjoint groups. Each fold lists all genuine pairs of its people, and then
    equally many impostor pairs.
    """
    number_pairs = list(combinations(range(1, images_per_person + 1), 2))
    pair_rows = []
    for fold_people in np.array_split(np.array(people), folds):
        for person in fold_people:
            pair_rows += [(person, first, second) for first, second in number_pairs]
        for index, person in enumerate(fold_people):
            impostor = fold_people[index - 1]
            pair_rows += [(person, first, impostor, second) for first, second in number_pairs]
    genuine_pairs_per_fold = len(pair_rows) // folds // 2
    header = (folds, genuine_pairs_per_fold)
    lines = [separator.join(map(str, row)) + "\n" for row in [header, *pair_rows]]
    Path(filename).write_text("".join(lines), encoding="utf-8")
    return filename


def get_within_class_indices(faces):
    """Return each image's index among the images of its person. `faces` must be grouped by person."""
    return np.concatenate([np.arange(len(class_indices)) for class_indices in faces.indices_by_class])


def make_full_split(labels):
    """Return a split in which every image is both a training image and a test image."""
    indices = np.arange(len(labels))
    return Split(labels, indices, indices)


def compute_feature(expression, images):
    """Return the values of the feature `expression`, such as "lbp(pixels)", for each of `images`."""
    [feature] = MethodSpec(parse_expression(f"linear({expression})")).features
    return Batch({"pixels": images}).get_values(feature)


def compute_kernel_matrix(expression, images):
    """Return the kernel matrix of `images`. `expression` must have no parameter that requires fitting."""
    fitted_kernel = FittedKernel.from_literal_expression(parse_expression(expression))
    store = FeatureStore.from_inputs({"pixels": images}, fitted_kernel.features)
    return fitted_kernel.kernel(SamplePairs.from_stores(store, store))
