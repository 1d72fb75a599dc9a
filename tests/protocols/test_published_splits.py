"""Splits that are published as index lists or masks."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

from helpers import assert_cli_fails, assert_cli_succeeds, run_and_read_rows, write_config, write_image_directory
from inference_helpers import FACES, IMAGES, LABELS, write_arrays
from kpca_face import load_faces
from kpca_face.config import Dataset
from kpca_face.config import Split as SplitOptions
from kpca_face.datasets import loading
from kpca_face.datasets.inference.split_indices import SplitTable, resolve_splits
from kpca_face.errors import UserError
from kpca_face.protocols.splitters import build_splits

SPLIT_COUNT = 11  # More than 9, so that the natural order of files differs from the alphabetical one.


def draw_splits(split_count, person_count, image_count, training_count, seed=0):
    """Return the zero-based training and test indices of random splits, with one row per split."""
    indices = np.arange(person_count * image_count).reshape(person_count, image_count)
    shuffled = np.random.default_rng(seed).permuted(np.tile(indices, (split_count, 1, 1)), axis=2)
    train = shuffled[..., :training_count].reshape(split_count, -1)
    test = shuffled[..., training_count:].reshape(split_count, -1)
    return np.sort(train), np.sort(test)


TRAIN, TEST = draw_splits(SPLIT_COUNT, 6, 6, 2)
IS_TRAIN = np.array([np.isin(np.arange(36), row) for row in TRAIN])


def write_mat(filename="splits.mat", **arrays):
    """Save `arrays` in a MAT file, creating its directory, and return `filename`."""
    Path(filename).parent.mkdir(parents=True, exist_ok=True)
    savemat(filename, arrays)
    return filename


def write_text(filename, rows, delimiter=",", header=""):
    """Save `rows` as delimited text below `header`, creating its directory, and return `filename`."""
    Path(filename).parent.mkdir(parents=True, exist_ok=True)
    lines = [header, *(delimiter.join(map(str, row)) for row in rows)]
    Path(filename).write_text("\n".join(lines), encoding="utf-8")
    return filename


def write_numpy_file(save, filename, *arguments, **options):
    """Call the NumPy function `save` on `filename`, and return `filename`."""
    save(filename, *arguments, **options)
    return filename


def write_file_per_split(directory="2Train", train=TRAIN, test=TEST):
    """Save each split as N.mat with column vectors from 1, as Deng Cai does, and return `directory`."""
    for number, (train_row, test_row) in enumerate(zip(train, test, strict=True), 1):
        write_mat(f"{directory}/{number}.mat", trainIdx=train_row[:, None] + 1.0, testIdx=test_row[:, None] + 1.0)
    return directory


def write_text_per_partition():
    """Save each partition of each split as a text file with one index per line, and return their directory."""
    for number in range(SPLIT_COUNT):
        write_text(f"lists/train_{number}.txt", TRAIN[number, :, None])
        write_text(f"lists/test_{number}.txt", TEST[number, :, None])
    return "lists"


def make_cells(rows):
    """Return a MATLAB cell array with one of `rows` in each cell."""
    cells = np.empty(len(rows), object)
    cells[:] = list(rows)
    return cells


def read_splits(faces=FACES, **options):
    """Return the training and test indices that the split `options` give, as nested lists."""
    splits = build_splits(faces, SplitOptions(**options))
    return [split.train.tolist() for split in splits], [split.test.tolist() for split in splits]


WRITERS = {
    "rows from 1": lambda: write_mat(idxTrain=TRAIN + 1, idxTest=TEST + 1, nTrain=2),
    "columns from 0": lambda: write_mat(train=TRAIN.T, test=TEST.T),
    "training rows alone": lambda: write_mat(tr_idx=TRAIN + 1),
    "test columns alone": lambda: write_mat(testIdx=TEST.T + 1),
    "cells": lambda: write_mat(trainIdx=make_cells(TRAIN + 1), testIdx=make_cells(TEST + 1)),
    "struct": lambda: write_mat(splits={"train": TRAIN + 1, "test": TEST + 1}),
    "numbered arrays": lambda: write_mat(**{f"train{number}": row for number, row in enumerate(TRAIN)}),
    "labels beside indices": lambda: write_mat(trainIdx=TRAIN, trainLabels=LABELS[TRAIN]),
    "masks": lambda: write_numpy_file(np.savez, "splits.npz", is_test=~IS_TRAIN.T),
    "npy": lambda: write_numpy_file(np.save, "train_indices.npy", TRAIN),
    "savetxt": lambda: write_numpy_file(np.savetxt, "train.txt", TRAIN + 1, header="2 images, seed 0"),
    "text columns": lambda: write_text("train.csv", TRAIN.T, ";", ";".join(["split"] * SPLIT_COUNT)),
    "text masks": lambda: write_text("train.csv", IS_TRAIN),
    "pandas": lambda: write_text("train.csv", np.c_[:SPLIT_COUNT, TRAIN], header=",0,1,2,3,4,5,6,7,8,9,10,11"),
    "labeled rows": lambda: write_text("s.txt", [["train", *row] for row in TRAIN] + [["test", *row] for row in TEST]),
    "file per split": write_file_per_split,
    "file per partition": write_text_per_partition,
}


@pytest.mark.parametrize("form", WRITERS)
def test_split_file_gives_published_indices(form):
    """Every form gives the same splits, in the published order."""
    assert read_splits(file=WRITERS[form]()) == (TRAIN.tolist(), TEST.tolist())


@pytest.mark.parametrize("form", ["rows from 1", "cells", "masks", "npy", "file per split", "file per partition"])
def test_files_beside_faces_are_stored_splits(form):
    """A directory with the faces and the split files loads the faces, and has the splits."""
    WRITERS[form]()
    write_arrays(images=IMAGES, labels=LABELS)
    assert read_splits(load_faces(Path.cwd()), kind="stored") == (TRAIN.tolist(), TEST.tolist())


def test_columns_named_train_and_test_may_differ_in_length():
    """The empty cells below the shorter column are not indices."""
    rows = zip([*TRAIN[0], *[""] * 12], TEST[0], strict=True)
    assert read_splits(file=write_text("split.csv", rows, header="Train,Test")) == (
        TRAIN[:1].tolist(),
        TEST[:1].tolist(),
    )


@given(st.integers(2, 8), st.integers(3, 8), st.integers(1, 4), st.integers(0, 1), st.booleans(), st.integers(0, 99))
def test_base_and_axis_are_inferred_for_any_shape(split_count, person_count, size, base, is_transposed, seed):
    """Tables of equal shape for both partitions give the original splits."""
    train, test = draw_splits(split_count, person_count, 2 * size, size, seed)
    tables = []
    for partition, indices in ("train", train), ("test", test):
        matrix = indices.T + base if is_transposed else indices + base
        tables.append(SplitTable(Path("splits.txt"), partition, partition, list(matrix), list(matrix.T)))
    [splits] = resolve_splits([tables], np.arange(person_count).repeat(2 * size))
    assert [split.train.tolist() for split in splits] == train.tolist()
    assert [split.held_out.tolist() for split in splits] == test.tolist()


def test_ambiguous_index_base_is_rejected_until_set():
    """Indices that fit both bases are refused in a text file, and follow the convention of an array format."""
    indices = np.arange(2, 36, 6)
    path = write_text("train.txt", [indices])
    with pytest.raises(UserError, match=r"split\.index_base=0, or --set split\.index_base=1"):
        read_splits(file=path)
    for base in 0, 1:
        assert read_splits(file=path, index_base=base)[0] == [(indices - base).tolist()]
    assert read_splits(file=write_mat(trainIdx=indices))[0] == [(indices - 1).tolist()]
    assert read_splits(file=write_mat(trainIdx=indices), index_base=0)[0] == [indices.tolist()]


def test_equal_counts_per_person_outrank_file_format():
    """Indices from 0 in a MAT file are recognized without a 0, because counting from 1 would unbalance the people."""
    indices = [1, 2, 6, 7, 13, 14, 19, 20, 25, 26, 31, 32]
    assert read_splits(file=write_mat(trainIdx=indices))[0] == [indices]


def test_ambiguous_axis_is_rejected_until_set():
    """In a Latin square of people, every row and every column is a valid split."""
    shots = np.tile(np.arange(6), (6, 1))
    table = 6 * ((shots + shots.T) % 6) + shots
    path = write_mat(trainIdx=table)
    with pytest.raises(UserError, match=r"split\.axis=rows, or --set split\.axis=columns"):
        read_splits(file=path)
    assert read_splits(file=path, axis="columns")[0] == np.sort(table.T).tolist()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"trainIdx": TRAIN[0] + 1, "testIdx": np.r_[TEST[0], TRAIN[0, 0]] + 1}, "overlap in 1 of the images"),
        ({"trainIdx": TRAIN + 1, "testIdx": TEST[::-1] + 1}, "split 1: the partitions overlap"),
        ({"trainIdx": [1, 7, 40]}, "index 40, but the dataset's images are 1 to 36"),
        ({"trainIdx": [1, 7, 7]}, "index 7 twice"),
        ({"isTest": IS_TRAIN[0, :30]}, "mask of 30 images, but the dataset has 36"),
        ({"trainIdx": TRAIN + 1, "testIdx": TEST[:5] + 1}, "has 5 splits, but another partition has 11"),
        ({"trainIdx": np.arange(1, 22, 2), "testIdx": np.arange(2, 22, 2)}, "divides 21 images"),
        ({"trainIdx": [1, 7]}, "tests people who have no training image"),
        ({"indices": TRAIN}, "holds no splits"),
    ],
)
def test_invalid_split_is_rejected(arrays, message):
    """The error names the cause."""
    with pytest.raises(UserError, match=message):
        read_splits(file=write_mat(**arrays))


@pytest.mark.parametrize(("cell", "message"), [("", "column 1 is empty"), ("NA", "'NA' is not"), ("#N/A", "is not")])
def test_missing_index_in_text_is_rejected(cell, message):
    """A cell without a number is not taken for a label, a comment or the end of a list."""
    path = write_text("train.csv", [TRAIN[0], [cell, *TRAIN[1, 1:]], TRAIN[2]])
    with pytest.raises(UserError, match=f"line 3: .*{message}"):
        read_splits(file=path)


@pytest.mark.parametrize("source_kind", ["arrays", "arrays per partition", "list"])
def test_indices_refer_to_source_order_before_selection(source_kind):
    """With shuffled images and `max_images`, an index still selects the image at that position of the file."""
    order = np.random.default_rng(0).permutation(36)
    if source_kind == "arrays":
        source = write_arrays(images=IMAGES[order], labels=LABELS[order])
    elif source_kind == "arrays per partition":
        first, second = np.split(order, 2)
        source = write_arrays(trainX=IMAGES[first], trainY=LABELS[first], testX=IMAGES[second], testY=LABELS[second])
    else:
        write_image_directory(FACES, "photos")
        source = write_text("list.txt", [(f"photos/{FACES.paths[index]}.png", LABELS[index]) for index in order])
    faces = load_faces(source, size="20x24", settings=["dataset.max_images=5"])
    [train], _ = read_splits(faces, file=write_mat(isTrain=IS_TRAIN[0, order]))
    loaded_images = {image.tobytes() for image in faces.images}
    expected_images = {image.tobytes() for image in IMAGES[TRAIN[0]]} & loaded_images
    assert {image.tobytes() for image in faces.images[train]} == expected_images


def test_indices_refer_to_row_order_of_feature_file():
    """The loader sorts precomputed vectors by path, but a mask still selects the file's rows."""
    order = np.random.default_rng(0).permutation(36)
    np.savez("vectors.npz", paths=np.array(FACES.paths)[order], vectors=IMAGES[order].reshape(36, -1) / 255)
    faces = loading.load_faces(Dataset(features={"mine": "vectors.npz"}))
    assert read_splits(faces, file=write_mat(isTrain=IS_TRAIN[0, order]))[0] == TRAIN[:1].tolist()


def test_several_families_are_listed_and_not_merged():
    """`data` shows each family, `stored` asks for a choice, and the result reruns without the files."""
    write_mat("set/faces.mat", images=IMAGES, labels=LABELS)
    write_file_per_split("set/2Train")
    write_file_per_split("set/3Train", *draw_splits(2, 6, 6, 3))
    write_mat("set/idxData4.mat", idxTrain=draw_splits(3, 6, 6, 4)[0] + 1)
    output = assert_cli_succeeds("data", "set").stdout
    assert "11 stored splits: 12 to train and 24 to test" in output
    assert "2 stored splits: 18 to train" in output
    assert "3 stored splits: 24 to train" in output
    config = write_config({"pca": "linear"}, dataset="set", split={"kind": "stored"}, threshold=1)
    assert "3 families of splits" in assert_cli_fails("run", config)
    rows = run_and_read_rows("run", config, "--set", "split.file=set/3Train")
    assert [row["total"] for row in rows] == ["18", "18"]
    Path("set/3Train").rename("moved")
    assert run_and_read_rows("run", "out/config.yaml", output_directory="rerun") == rows


def test_files_of_different_training_sizes_are_not_pooled():
    """One directory with a split of each size is refused, unless the splits are the folds of one test."""
    write_mat("sizes/2Train.mat", trainIdx=TRAIN[0] + 1)
    write_mat("sizes/3Train.mat", trainIdx=draw_splits(1, 6, 6, 3)[0] + 1)
    with pytest.raises(UserError, match=r"trains on 12 images, but .* on 18"):
        read_splits(file="sizes")
    folds = [list(range(number, 36, 5)) for number in range(5)]
    for number, fold in enumerate(folds):
        write_mat(f"folds/{number}.mat", testIdx=fold)
    assert read_splits(file="folds")[1] == folds


@pytest.mark.parametrize(
    ("case", "split_count", "read_test_indices"),
    [
        ("index_tables", 20, lambda case, number: loadmat(case / "idxData2.mat")["idxTest"][number] - 1),
        ("split_files", 3, lambda case, number: loadmat(case / f"2Train/{number + 1}.mat")["testIdx"].ravel() - 1),
        ("test_mask", 1, lambda case, _: np.flatnonzero(loadmat(case / "faces.mat")["isTest"])),
    ],
)
def test_public_case_equals_numpy_nearest_neighbor(cases, case, split_count, read_test_indices):
    """PCA with all components has the errors of the nearest neighbor on the files' own rows."""
    directory = cases / "reports" / case
    arrays = loadmat(directory / "faces.mat")
    pixels = arrays["fea"].astype(float)
    if len(pixels) != 36:  # One case stores an image per column.
        pixels = pixels.T
    labels = arrays["gnd"].ravel()
    config = write_config({"pca": "linear"}, dataset=str(directory), split={"kind": "stored"}, threshold=1)
    rows = run_and_read_rows("run", config)
    assert len(rows) == split_count
    for number, row in enumerate(rows):
        test = read_test_indices(directory, number).astype(int)
        train = np.delete(np.arange(36), test)
        distances = np.linalg.norm(pixels[test, None] - pixels[train], axis=2)
        is_correct = labels[train][distances.argmin(axis=1)] == labels[test]
        assert (int(row["correct"]), int(row["total"])) == (is_correct.sum(), len(test))
