"""Random, first, leave-one-out, k-fold and fixed splits."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import kpca_face
from helpers import (
    assert_cli_fails,
    assert_cli_succeeds,
    make_full_split,
    read_csv_rows,
    run_and_read_rows,
    write_config,
    write_image_directory,
    write_npz,
)
from kpca_face.config import Split as SplitOptions
from kpca_face.config.schema import SPLIT_KINDS
from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.protocols.splitters import SPLIT_GENERATORS, generate_random_splits
from protocol_helpers import FIXED_SPLIT, read_split_paths


def test_every_split_kind_has_generator():
    assert set(SPLIT_KINDS) == set(SPLIT_GENERATORS)


@given(st.integers(0, 2**70), st.integers(1, 4), st.none() | st.integers(1, 2))
def test_random_splits_are_disjoint_balanced_and_nested(faces, seed, training_count, test_count):
    """Repeats differ, class sizes are equal, and a split with train=1 is a subset of one with a larger train."""

    def build_random_splits(train):
        options = SplitOptions(seed=seed, repeats=3, test=test_count, train=train)
        return list(generate_random_splits(make_full_split(faces.labels), faces, options))

    splits = build_random_splits(training_count)
    assert len({split.train.tobytes() for split in splits}) > 1
    for split, single_image_split in zip(splits, build_random_splits(1), strict=True):
        assert set(split.train).isdisjoint(split.test)
        assert set(single_image_split.train) <= set(split.train)
        assert set(np.bincount(faces.labels[split.train])) == {training_count}
        assert set(np.bincount(faces.labels[split.test])) == {test_count or 6 - training_count}


def test_first_split_takes_images_in_natural_order():
    """2.png precedes 10.png, and split.seed has no effect."""
    directory = write_image_directory(generate_faces(2, 11, (8, 8), 0), "faces")
    run_and_read_rows("run", write_config(split={"kind": "first", "train": 2, "seed": 4}), "--data", directory)
    training_paths = [row["image"] for row in read_csv_rows("out/splits.csv") if row["role"] == "train"]
    assert training_paths == ["person1/1.png", "person1/2.png", "person2/1.png", "person2/2.png"]


def test_leave_one_out_equals_nearest_neighbor_on_pixels(faces, face_directory):
    config = write_config({"pca": "linear"}, split={"kind": "leave-one-out"}, threshold=1)
    rows = run_and_read_rows("run", config, "--data", face_directory)

    pixels = faces.images.reshape(len(faces), -1).astype(float)
    distances = cdist(pixels, pixels)
    np.fill_diagonal(distances, np.inf)
    predictions = faces.labels[distances.argmin(axis=1)]
    assert [int(row["correct"]) for row in rows] == list(predictions == faces.labels)


@pytest.mark.parametrize(("kind", "duplicate_count", "test_count"), [("first", 1, 11), ("leave-one-out", 2, 34)])
def test_duplicate_of_training_image_is_not_scored(faces, kind, duplicate_count, test_count):
    """It is left out of the total, counted in the output, and has the role duplicate in splits.csv."""
    images = faces.images.copy()
    images[5] = images[0]
    dataset = write_npz(faces, "set.npz", images)
    config = write_config({"pca": "linear"}, split={"kind": kind, "train": 4}, threshold=0.9)

    result = assert_cli_succeeds("run", config, "--data", dataset, "--out", "out", "--no-report")

    assert f"{duplicate_count} test image" in result.stdout
    assert sum(int(row["total"]) for row in read_csv_rows("out/runs.csv")) == test_count
    assert Counter(row["role"] for row in read_csv_rows("out/splits.csv"))["duplicate"] == duplicate_count


def test_fixed_split_equals_first_split_of_same_images():
    fixed_rows = run_and_read_rows("run", write_config(split=FIXED_SPLIT))
    first_rows = run_and_read_rows("run", write_config(split={"kind": "first", "train": 3}), output_directory="first")
    assert fixed_rows == first_rows


def test_fixed_split_tests_only_matching_probes():
    run_and_read_rows("run", write_config(split=FIXED_SPLIT), "--set", "split.probes=[78]$")
    assert {path[-1] for path in read_split_paths()[0, "test"]} == {"7", "8"}


def test_k_fold_tests_each_image_once_in_stratified_folds(faces):
    """With unequal class sizes, fold sizes differ by at most 1, both in total and for each person."""
    image_count = 33
    directory = write_image_directory(faces, "uneven", indices=range(3, 3 + image_count))
    run_and_read_rows("run", write_config(split={"kind": "k-fold", "folds": 4}), "--data", directory)

    paths = read_split_paths()
    test_folds = [paths[number, "test"] for number in range(4)]
    fold_sizes = [len(fold) for fold in test_folds]
    assert len(set().union(*test_folds)) == sum(fold_sizes) == image_count
    assert all(len(paths[number, "train"]) + fold_sizes[number] == image_count for number in range(4))
    assert np.ptp(fold_sizes) == 1

    class_sizes_by_fold = []
    for fold in test_folds:
        class_sizes = Counter(path.split("/")[0] for path in fold)
        class_sizes_by_fold.append([class_sizes[person] for person in faces.people])
    assert np.ptp(class_sizes_by_fold, axis=0).max() == 1


@pytest.fixture
def uneven_directory(faces):
    """A dataset whose four people have 1, 2, 5 and 6 images."""
    return write_image_directory(faces, "uneven", indices=[0, 6, 7, *range(12, 17), *range(18, 24)])


@pytest.mark.parametrize("split", [{"kind": "k-fold"}, {"train": 2}, {"train": "60%"}])
def test_error_for_too_few_images_suggests_working_option(uneven_directory, split):
    """The error names the person, and the run succeeds with the --set option at the end of the message."""
    config = write_config(split=split)
    message = assert_cli_fails("run", config, "--data", uneven_directory)
    assert "person1 has 1" in message
    suggested_arguments = message.split()[-2:]
    assert run_and_read_rows("run", config, "--data", uneven_directory, *suggested_arguments)


def test_training_fraction_is_rounded_per_person_and_saved(uneven_directory):
    """60% of 2, 5 and 6 images is 1, 3 and 4, and the saved config reproduces the results."""
    config = write_config(split={"train": "60%"})
    rows = run_and_read_rows("run", config, "--data", uneven_directory, "--set", "dataset.min_images=2")
    training_counts = Counter(path.split("/")[0] for path in read_split_paths()[0, "train"])
    assert training_counts == {"person2": 1, "person3": 3, "person4": 4}
    assert run_and_read_rows("run", "out/config.yaml", output_directory="rerun") == rows


def test_min_images_applies_before_max_images(uneven_directory):
    """People with at least 5 images remain, although only their first 2 are kept."""
    loaded_faces = kpca_face.load_faces(uneven_directory, settings={"dataset.min_images": 5, "dataset.max_images": 2})
    assert loaded_faces.paths == ["person3/1.png", "person3/2.png", "person4/1.png", "person4/2.png"]
