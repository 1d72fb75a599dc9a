"""Every supported dataset format gives the same images and results as a directory per person."""

import re
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from helpers import (
    assert_cli_fails,
    assert_cli_succeeds,
    get_within_class_indices,
    run_and_read_rows,
    write_config,
    write_image_directory,
)
from inference_helpers import FACES, IMAGES, LABELS, flatten_images, write_arrays
from kpca_face import load_faces

NAMES = np.array(FACES.owners)
ROW_MAJOR = flatten_images(IMAGES, "rows")
COLUMN_MAJOR = flatten_images(IMAGES, "columns")
IMAGE_AXIS_LAST = np.moveaxis(IMAGES, 0, -1)
IS_TRAIN = get_within_class_indices(FACES) < 3
PARTITION_MASKS = {"train": IS_TRAIN, "test": ~IS_TRAIN}
PERSON_MASKS = [label == LABELS for label in range(6)]
EXPERIMENT = {"methods": {"m": "gaussian + gaussian(hog)"}, "threshold": 0.9}
RANDOM_SPLIT = {"train": 3, "repeats": 2}
SUGGESTED_SETTING = re.compile(r"--set ([^\s,]+)")


def make_cell_array(items):
    """Return a 1-D object array, which `savemat` stores as a MATLAB cell array."""
    cells = np.empty(len(items), object)
    for index, item in enumerate(items):
        cells[index] = item
    return cells


def sort_columns_by_header(rows):
    """Return `rows` with the columns in the lexicographic order of the first row, so that p10 precedes p2."""
    return np.array(rows)[:, np.argsort(rows[0])]


def write_mat(filename="set.mat", **arrays):
    """Save `arrays` in a MAT file, creating its directory, and return `filename`."""
    Path(filename).parent.mkdir(exist_ok=True)
    savemat(filename, arrays)
    return filename


def write_npy(filename, array):
    """Save `array` in an NPY file, creating its directory, and return `filename`."""
    Path(filename).parent.mkdir(exist_ok=True)
    np.save(filename, array)
    return filename


def write_hdf5(**arrays):
    """Save `arrays` in an HDF5 file, and return its name. Skip the test if h5py is not installed."""
    h5py = pytest.importorskip("h5py")
    with h5py.File("set.h5", "w") as file:
        file.update(arrays)
    return "set.h5"


def write_table(filename, rows, delimiter=",", line_ending="\n", encoding="utf-8"):
    """Save `rows` as delimited text without quoting, and return `filename`."""
    lines = [delimiter.join(map(str, row)) + line_ending for row in rows]
    Path(filename).write_bytes("".join(lines).encode(encoding))
    return filename


def write_image_list(make_row, header="", **table_options):
    """Save the images in photos/, and list them in reverse order with the cells from `make_row(path, label)`."""
    write_image_directory(FACES, "photos")
    rows = [make_row(f"{path}.png", label) for path, label in zip(FACES.paths, FACES.owners, strict=True)]
    return write_table("list.txt", [[header], *reversed(rows)], **table_options)


def write_serial_images(filename_template="s{}.bmp"):
    """Save the images in one directory, with serial numbers from 1 as their only identification."""
    Path("serial").mkdir()
    for number, image in enumerate(IMAGES, 1):
        Image.fromarray(image).save(Path("serial", filename_template.format(number)))
    return "serial"


def write_npy_directory():
    """Save the images and the labels as two NPY files, and return their directory."""
    write_npy("pair/x.npy", IMAGES)
    write_npy("pair/y.npy", LABELS)
    return "pair"


def write_partition_files():
    """Save the partitions as train.mat and test.mat, and return their directory."""
    for partition, mask in PARTITION_MASKS.items():
        write_mat(f"two/{partition}.mat", X=COLUMN_MAJOR[mask], y=LABELS[mask])
    return "two"


def write_partition_directories():
    """Save the partitions as images in train/ and test/, and return their parent directory."""
    for partition, mask in PARTITION_MASKS.items():
        write_image_directory(FACES, f"set/{partition}", indices=np.flatnonzero(mask))
    return "set"


def run_experiment(source, *settings, split=RANDOM_SPLIT, output_directory="out"):
    """Return the rows of runs.csv for `EXPERIMENT` on the dataset `source`."""
    config_path = write_config(**EXPERIMENT, split=split)
    options = [f"--set={setting}" for setting in settings]
    return run_and_read_rows("run", config_path, "--data", source, *options, output_directory=output_directory)


def run_reference_experiment(split=RANDOM_SPLIT, output_directory="expected"):
    """Return the rows of runs.csv for `EXPERIMENT` on a directory per person."""
    return run_experiment(write_image_directory(FACES, "plain"), split=split, output_directory=output_directory)


# Each writer saves the dataset, and returns its path followed by the settings that are needed to load it.
UNSPLIT_WRITERS = {
    "arbitrary array names": lambda: [write_mat(pics=COLUMN_MAJOR, who=LABELS + 1, nClass=6, serial=np.arange(36))],
    "image per column": lambda: [write_mat(A=COLUMN_MAJOR.T / 255, l=LABELS + 1.0)],
    "row-major mat": lambda: [write_mat(fea=ROW_MAJOR, gnd=LABELS)],
    "column-major npz": lambda: [write_arrays(a=COLUMN_MAJOR.T, b=NAMES)],
    "explicit size": lambda: [write_mat(fea=COLUMN_MAJOR, gnd=LABELS), "dataset.size=20x24"],
    "image axis last": lambda: [write_mat(stack=IMAGE_AXIS_LAST, names=make_cell_array(NAMES))],
    "color, image axis last": lambda: [write_mat(stack=np.stack([IMAGE_AXIS_LAST] * 3, 2), names=NAMES)],
    "planar color": lambda: [write_arrays(a=np.stack([IMAGES] * 3, 1), b=LABELS)],
    "one-hot": lambda: [write_arrays(a=IMAGES, b=np.eye(6)[LABELS])],
    "counts": lambda: [write_mat(a=COLUMN_MAJOR.T, sizes=[6] * 6)],
    "struct": lambda: [write_mat(db={"pictures": IMAGE_AXIS_LAST, "ids": LABELS})],
    "cell of stacks": lambda: [write_mat(c=make_cell_array([IMAGE_AXIS_LAST[..., mask] for mask in PERSON_MASKS]))],
    "cell of columns": lambda: [write_mat(c=make_cell_array([COLUMN_MAJOR[mask].T for mask in PERSON_MASKS]))],
    "cell of cells": lambda: [write_mat(c=make_cell_array([make_cell_array(IMAGES[mask]) for mask in PERSON_MASKS]))],
    "cell of images": lambda: [write_mat(c=make_cell_array(IMAGES), d=LABELS)],
    "person and shot axes first": lambda: [write_arrays(a=IMAGES.reshape(6, 6, 24, 20)), "dataset.per_person=6"],
    "shot and person axes last": lambda: [
        write_mat(a=IMAGES.reshape(6, 6, 24, 20).transpose(2, 3, 1, 0)),
        "dataset.per_person=6",
    ],
    "per_person divides both axes": lambda: [write_mat(a=COLUMN_MAJOR.T), "dataset.per_person=6"],
    "npy with npy labels": lambda: [write_npy("x.npy", IMAGES / 255), f"dataset.labels={write_npy('y.npy', LABELS)}"],
    "directory of npy files": lambda: [write_npy_directory()],
    "npy with text labels": lambda: [
        write_npy("x.npy", IMAGES),
        "dataset.labels=" + write_table("y.csv", [["", "name"], *enumerate(NAMES)]),
    ],
    "hdf5": lambda: [write_hdf5(pictures=IMAGES, who=NAMES.astype(bytes))],
    "csv, label last": lambda: [write_table("set.csv", np.c_[ROW_MAJOR, LABELS + 1])],
    "csv, label first": lambda: [write_table("set.csv", np.c_[LABELS, COLUMN_MAJOR])],
    "csv, from pandas": lambda: [
        write_table("set.csv", [["", *range(480), "target"], *np.c_[range(36), ROW_MAJOR / 255, NAMES]])
    ],
    "csv, pixel names": lambda: [
        write_table("set.csv", [["label", *map("pixel{}".format, range(480))], *np.c_[LABELS, ROW_MAJOR]])
    ],
    "csv, columns sorted as text": lambda: [
        write_table(
            "set.csv", sort_columns_by_header([[*map("p{}".format, range(480)), "y"], *np.c_[ROW_MAJOR, LABELS]])
        )
    ],
    "csv, spaces": lambda: [write_table("set.txt", np.c_[ROW_MAJOR, LABELS], delimiter=" ")],
    "csv, no labels": lambda: [write_table("set.csv", ROW_MAJOR.T), "dataset.per_person=6"],
    "csv, German locale": lambda: [
        write_table(
            "set.csv",
            np.char.replace(np.c_[ROW_MAJOR / 255, NAMES], ".", ","),
            delimiter=";",
            line_ending=";\r\n",
            encoding="utf-8-sig",
        )
    ],
    "list": lambda: [write_image_list(lambda path, label: [f"photos/{path}", label], delimiter=";")],
    "list, label first": lambda: [
        write_image_list(lambda path, label: [label, f"photos/{path}"], line_ending=",,\r\n")
    ],
    "list, spaces": lambda: [write_image_list(lambda path, label: [f"./photos/{path}", label], delimiter=" ")],
    "list, from Windows": lambda: [
        write_image_list(lambda path, label: [f"C:/my data/photos/{path}".replace("/", "\\"), label], delimiter=";")
    ],
    "list, extra column": lambda: [
        write_image_list(lambda path, label: [f"photos/{path}", "a note", label], header="file,note,Label")
    ],
    "serial, labels with spaces": lambda: [
        write_serial_images(),
        "dataset.labels=" + write_table("y.txt", [["Ann " * label + "Lee"] for label in LABELS]),
    ],
    "serial, per_person": lambda: [write_serial_images(), "dataset.per_person=6"],
    "serial, row of labels": lambda: [
        write_serial_images(),
        "dataset.labels=" + write_table("y.txt", [LABELS], delimiter=" "),
    ],
    "serial, image list": lambda: [
        write_serial_images(),
        "dataset.labels="
        + write_table("y.csv", [(f"s{index + 1}.bmp", LABELS[index]) for index in reversed(range(36))]),
    ],
}
SPLIT_WRITERS = {
    "indices from 1": lambda: [
        write_mat(
            fea=COLUMN_MAJOR, gnd=LABELS, trainIdx=np.flatnonzero(IS_TRAIN) + 1, testIdx=np.flatnonzero(~IS_TRAIN) + 1
        )
    ],
    "indices from 0": lambda: [write_mat(a=COLUMN_MAJOR, b=LABELS, idx_train=np.flatnonzero(IS_TRAIN))],
    "mask": lambda: [write_arrays(a=IMAGES, b=LABELS, is_train=IS_TRAIN)],
    "arrays per partition": lambda: [
        write_arrays(
            trainX=ROW_MAJOR[IS_TRAIN], trainY=LABELS[IS_TRAIN], testX=ROW_MAJOR[~IS_TRAIN], testY=LABELS[~IS_TRAIN]
        )
    ],
    "abbreviated partition names": lambda: [
        write_mat(
            Tr_DAT=COLUMN_MAJOR[IS_TRAIN].T,
            tr_labels=LABELS[IS_TRAIN],
            Tt_DAT=COLUMN_MAJOR[~IS_TRAIN].T,
            tt_labels=LABELS[~IS_TRAIN],
        )
    ],
    "file per partition": lambda: [write_partition_files()],
    "directory per partition": lambda: [write_partition_directories()],
}
WRITERS = UNSPLIT_WRITERS | SPLIT_WRITERS


@pytest.mark.parametrize("format_name", WRITERS)
def test_format_gives_same_images_and_results_as_directory(format_name):
    """Images, labels and runs.csv match; a format's stored split also matches training on the first three images."""
    source, *settings = WRITERS[format_name]()
    faces = load_faces(source, settings=settings)
    np.testing.assert_array_equal(faces.images, IMAGES)
    np.testing.assert_array_equal(faces.labels, LABELS)
    assert run_experiment(source, *settings) == run_reference_experiment()
    if format_name in SPLIT_WRITERS:
        stored_rows = run_experiment(source, split={"kind": "stored"}, output_directory="stored")
        assert stored_rows == run_reference_experiment(split={"kind": "first", "train": 3}, output_directory="first")


@pytest.mark.parametrize(
    "write_dataset",
    [
        lambda: write_arrays(a=IMAGES, b=LABELS, pose=get_within_class_indices(FACES)),
        lambda: write_arrays(small=IMAGES, large=IMAGES.repeat(2, 1), b=LABELS),
        lambda: write_mat(a=IMAGE_AXIS_LAST),
        lambda: write_npy("x.npy", IMAGES),
        write_serial_images,
        lambda: write_serial_images("IMG_{:04}.png"),
        lambda: write_serial_images("orl_{:03}.png"),
    ],
)
def test_setting_suggested_by_error_loads_dataset(write_dataset):
    """An ambiguous or unlabeled dataset fails, and the first suggested `--set` gives the reference results."""
    source = write_dataset()
    message = assert_cli_fails("run", write_config(**EXPERIMENT, split=RANDOM_SPLIT), "--data", source)
    setting = SUGGESTED_SETTING.search(message)[1].replace("=N", "=6")
    assert run_experiment(source, setting) == run_reference_experiment()


def test_ambiguous_image_axis_is_rejected_with_setting_for_each_axis():
    """A 12 × 16 × 12 array fails with two settings, which load the images along the first and the last axis."""
    noise = np.random.default_rng(0).integers(0, 256, (12, 16, 12), np.uint8)
    source = write_arrays(a=noise, b=np.arange(12) // 3)
    first_axis_setting, last_axis_setting = SUGGESTED_SETTING.findall(assert_cli_fails("data", source))
    np.testing.assert_array_equal(load_faces(source, settings=[first_axis_setting]).images, noise)
    np.testing.assert_array_equal(load_faces(source, settings=[last_axis_setting]).images, np.moveaxis(noise, 2, 0))


def resolve_case_hint(source, hint_pattern):
    """Assert that loading `source` fails with a hint that matches `hint_pattern`, and return the hinted setting."""
    match = re.search(hint_pattern, assert_cli_fails("data", source))
    assert match
    if match.groups():
        return f"dataset.label={match[1]}"
    completions = {"per_person": "per_person=6", "labels=FILE": f"labels={source.parent / 'faces_target.npy'}"}
    return f"dataset.{completions.get(hint_pattern, hint_pattern)}"


@pytest.mark.parametrize(
    ("case", "hint_pattern", "first_person"),
    [
        ("split_folders_named", None, "subject01"),
        ("three_part_names", r"dataset.label to '(.+?)'", "PA"),
        ("serial_names", "per_person", "person1"),
        ("height_first_size/faces.mat", None, "1"),
        ("own_split_in_mat/faces.mat", None, "1"),
        ("columns_x_l/faces.mat", None, "1"),
        ("count_last/faces.mat", None, "1"),
        ("mat_without_labels/faces.mat", "per_person", "person1"),
        ("mat_cell_per_person/faces.mat", None, "p1"),
        ("npy_pair/faces.npy", "labels=FILE", "0"),
        ("csv_of_pixels/faces.csv", None, "1"),
        ("path_label_list/list.txt", None, "0"),
        ("heic_photos", None, "p1"),
        ("gbk_names.zip", "encoding=gbk", None),
    ],
)
def test_public_layout_gives_six_people_with_upright_faces(cases, case, hint_pattern, first_person):
    """After any hinted setting, the names, counts and split are right, and the mean face correlates with ORL's."""
    source = cases / "layouts" / case
    settings = [resolve_case_hint(source, hint_pattern)] if hint_pattern else []
    faces = load_faces(source, settings=settings)
    assert np.bincount(faces.labels).tolist() == [6] * 6
    if first_person:
        assert faces.people[0] == first_person
    else:
        assert set(faces.people) == set("甲乙丙丁戊己")

    orl_mean_face = load_faces("orl", size="16x16").images.mean(axis=0)
    mean_face = np.asarray(Image.fromarray(faces.images.mean(axis=0)).resize((16, 16)))
    assert np.corrcoef(mean_face.ravel(), orl_mean_face.ravel())[0, 1] > 0.85

    if "split" in case:
        assert "Stored split: 18 to train and 18 to test" in assert_cli_succeeds("data", source).stdout
    else:
        assert not faces.partitions
    if case.startswith("height_first"):
        assert "on their side" in assert_cli_fails("data", source, "--set", "dataset.size=56x46")


@pytest.mark.parametrize("format_name", ["arbitrary array names", "one-hot", "hdf5"])
def test_truncated_array_file_is_reported_as_damaged(format_name):
    [filename] = WRITERS[format_name]()
    path = Path(filename)
    path.write_bytes(path.read_bytes()[:3000])
    assert "is damaged" in assert_cli_fails("data", path)


def write_zip_with_symlinks(directory, filename):
    """Archive the files in the real subdirectories of `directory`, and store symbolic links as links."""
    with zipfile.ZipFile(filename, "w") as archive:
        for path in directory.glob("*/*"):
            if path.parent.is_symlink():
                continue
            member = zipfile.ZipInfo(str(path.relative_to(directory)))
            if path.is_symlink():
                member.external_attr = stat.S_IFLNK << 16
                archive.writestr(member, str(path.readlink()))
            else:
                member.external_attr = stat.S_IFREG << 16
                archive.writestr(member, path.read_bytes())


@pytest.mark.usefixtures("symlinks")
def test_symlinks_do_not_change_dataset():
    """File links are followed and loops skipped, also in archives."""
    directory = write_image_directory(FACES, "faces").absolute()
    (directory / "person1/6.png").rename(directory / "person1/.kept")
    (directory / "person1/6.png").symlink_to(".kept")
    (directory / "person2/self.png").symlink_to("self.png")
    (directory / "latest").symlink_to("person1/..")
    with tarfile.open("set.tar", "w") as archive:
        archive.add(directory, "faces")
    write_zip_with_symlinks(directory, "set.zip")
    for source in (directory, "set.tar", "set.zip"):
        np.testing.assert_array_equal(load_faces(source).images, IMAGES)


def test_result_directories_do_not_change_dataset(monkeypatch):
    """Results that are saved inside the dataset change no rerun."""
    directory = write_image_directory(FACES, "faces").absolute()
    config_name = Path(shutil.move(write_config(), directory)).name
    monkeypatch.chdir(directory)
    first_run = assert_cli_succeeds("run", config_name, "--data", ".")
    second_run = assert_cli_succeeds("run", config_name, "--data", ".")
    assert first_run.stdout == second_run.stdout
