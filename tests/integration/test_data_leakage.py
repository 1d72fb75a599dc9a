"""No fitted, tuned or learned value may depend on a test image.

Each test runs an experiment twice: on the original images, and with the test images replaced by noise.
"""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from helpers import get_within_class_indices, read_csv_rows, run_and_read_rows, write_config, write_npz, write_pairs
from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.engine.pairwise.cache import PairwiseCache
from protocol_helpers import read_split_paths

TABULATED_METHODS = {
    "auto": {"kernel": "a*gaussian + b*sigmoid", "a": 1, "b": "auto"},
    "tuned": {"kernel": "a*gaussian + b*polynomial", "a": 1, "b": "tune", "sigma2": "tune", "degree": "tune"},
    "learned": {"kernel": "gaussian + gaussian(hog)", "weights": "learn", "balance": True, "mirror": True},
}
# A method with landmarks uses no pairwise tables.
METHODS = TABULATED_METHODS | {"landmarks": {"kernel": "gaussian", "landmarks": 12, "classifier": "lda"}}


def run_with_noise(arguments, faces, noisy_indices, output_directory):
    """Return the rows of runs.csv for a copy of `faces` in which the images `noisy_indices` are uniform noise."""
    images = faces.images.copy()
    images[noisy_indices] = np.random.default_rng(0).integers(0, 256, images[noisy_indices].shape)
    dataset = write_npz(faces, f"{output_directory}.npz", images)
    return run_and_read_rows(*arguments, "--data", dataset, output_directory=output_directory)


def extract_fitted_values(run_rows):
    """Return `run_rows` without the only column that may depend on the test images."""
    return [row | {"correct": None} for row in run_rows]


def count_correct(run_rows):
    """Return the total number of correct predictions in `run_rows`."""
    return sum(int(row["correct"]) for row in run_rows)


def select_split_rows(run_rows, split_number):
    """Return the rows of runs.csv for the split `split_number`."""
    return [row for row in run_rows if row["split"] == str(split_number)]


@pytest.mark.parametrize(
    "command", [["run", "config.yaml"], ["run", "best"], ["sweep", "demo", "--sigma2"]], ids=" ".join
)
def test_fitted_values_are_independent_of_test_images_in_each_command(command):
    """Noise leaves the parameters and terms.csv unchanged, and more than halves the accuracy."""
    faces = generate_faces(8, 7, (24, 24), 3)
    test_indices = np.flatnonzero(get_within_class_indices(faces) >= 4)
    write_config(METHODS)
    arguments = [*command, "--set", "split={kind: first, train: 4}"]

    clean_rows = run_with_noise(arguments, faces, [], "clean")
    noisy_rows = run_with_noise(arguments, faces, test_indices, "noisy")

    assert extract_fitted_values(clean_rows) == extract_fitted_values(noisy_rows)
    assert read_csv_rows("clean/terms.csv") == read_csv_rows("noisy/terms.csv")
    assert count_correct(noisy_rows) < count_correct(clean_rows) / 2


@pytest.mark.parametrize(
    "settings",
    [
        {"split": {"kind": "fixed", "gallery": "image[1-4]"}, "groups": {"last": "6$"}},
        {"split": {"kind": "k-fold", "folds": 3}},
        {"split": {"train": "60%", "repeats": 2}, "degrade": {"blur": 1}, "roc": True},
        {"split": {"train": 4, "repeats": 2, "strangers": 2}},
        {"split": {"kind": "pairs", "file": "pairs.txt"}},
        {"split": {"train": 4, "repeats": 2}, "sweep": {"components": [3, 6], "noise": [0, 0.1]}},
    ],
)
def test_fitted_values_are_independent_of_test_images_in_each_protocol(settings):
    """Noise in the first split's test images leaves its fitted values unchanged, and lowers its accuracy."""
    faces = generate_faces(8, 6, (24, 24), 3)
    write_pairs(faces.people, 4)
    arguments = ["run", write_config(METHODS, threshold=0.9, **settings)]

    clean_rows = select_split_rows(run_with_noise(arguments, faces, [], "clean"), 0)
    test_indices = [faces.paths.index(path.replace("image", "")) for path in read_split_paths("clean")[0, "test"]]
    noisy_rows = select_split_rows(run_with_noise(arguments, faces, test_indices, "noisy"), 0)

    assert extract_fitted_values(clean_rows) == extract_fitted_values(noisy_rows)
    assert count_correct(noisy_rows) < count_correct(clean_rows)


@pytest.mark.parametrize("split_number", [0, 1, 2])
def test_shared_pairwise_tables_do_not_leak_test_images(split_number, monkeypatch):
    """The test images of one split are training images in the others, so the shared tables contain them."""
    table_spy = Mock(wraps=PairwiseCache.from_quantities)
    monkeypatch.setattr(PairwiseCache, "from_quantities", table_spy)
    faces = generate_faces(8, 7, (24, 24), 3)
    ranks = get_within_class_indices(faces)
    test_masks = [(ranks // 2 == number) | (ranks == 6) for number in range(3)]
    lines = ["split,image,person,role\n"]
    for number, test_mask in enumerate(test_masks):
        for person, rank, is_test in zip(faces.owners, ranks, test_mask, strict=True):
            role = "test" if is_test else "train"
            lines.append(f"{number},{person}/image{rank + 1},{person},{role}\n")
    Path("splits.csv").write_text("".join(lines), encoding="utf-8")
    arguments = ["run", write_config(TABULATED_METHODS, split={"file": "splits.csv"}, threshold=0.9), "--jobs", 1]

    clean_rows = extract_fitted_values(run_with_noise(arguments, faces, [], "clean"))
    test_indices = np.flatnonzero(test_masks[split_number])
    noisy_rows = extract_fitted_values(run_with_noise(arguments, faces, test_indices, "noisy"))

    assert table_spy.call_count == 2  # All splits of a run share one set of tables.
    assert select_split_rows(clean_rows, split_number)
    assert select_split_rows(clean_rows, split_number) == select_split_rows(noisy_rows, split_number)
    assert clean_rows != noisy_rows  # The other splits train on the noise.
