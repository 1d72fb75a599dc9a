"""Loading of image directories: layouts, stored splits and skipped files."""

import os
import re
import unicodedata
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import IS_WINDOWS, assert_cli_fails, assert_cli_succeeds, skip_on_windows, write_image_directory
from kpca_face import load_faces
from kpca_face.datasets.inference.path_layout import infer_labels_from_paths

IGNORED_FILES = [
    *(".DS_Store", "Thumbs.db", "README", "notes.TXT", "__MACOSX/person1/._1.png", ".git/config", "Makefile"),
    *("person1/._1.png", "person1/desktop.ini", "person2/1.png~", "person2/2.png.bak"),
    *("person3/@eaDir/1.png/thumb.jpg", "person4/landmarks.pts"),
]
if not IS_WINDOWS:  # Windows forbids these characters in a file name.
    IGNORED_FILES += ["person2/Icon\r", "person3/1.png:Zone.Identifier"]
NAMES = ["ann", "bob", "cy", "dee", "eve", "val"]
FULL_NAMES = ["Ann_Lee", "Ann_Ray", "Bob_Lee", "Bob_Ray", "Val_Kilmer", "Russell_Train"]
EXPRESSIONS = ["happy", "sad", "wink"]
PARTITION_DIRECTORIES = [
    ("train", "test"),
    ("train data", "test data"),
    ("Training", "val"),
    ("gallery", "probe"),
    ("TrainDatabase", "TestDatabase"),
    ("orl_train", "orl_valid"),
    ("训练集", "测试集"),
]
TRAIN_TEST = PARTITION_DIRECTORIES[0]


def save_png(gray, path):
    """Save the array `gray` in PNG format, whatever the suffix of `path`."""
    Image.fromarray(gray).save(path, "PNG")


def write_layout(faces, template, halves=TRAIN_TEST):
    """Write the 6 × 6 `faces` under set/ at the paths that `template` formats, and return each path's class.

    The field `half` is the first of `halves` for a person's first three images, and the second for the others.
    """
    class_by_path = {}
    for index, image in enumerate(faces.images):
        class_index, shot_index = divmod(index, 6)
        person = class_index + 1
        shot = shot_index + 1
        path = template.format(
            person=person,
            person_mod_3=person % 3,
            name=NAMES[class_index],
            full_name=FULL_NAMES[class_index],
            initial="BCDEFG"[class_index],
            gender="M" if person <= 3 else "W",
            shot=shot,
            shot_mod_2=shot % 2,
            shot_mod_3=shot % 3,
            day=shot % 2 + 1,
            take=shot % 3 + 1,
            serial=6 * person + shot,
            expression=EXPRESSIONS[shot % 3],
            camera="DSC" if shot % 2 else "IMG",
            half=halves[0] if shot <= 3 else halves[1],
        )
        Path("set", path).parent.mkdir(parents=True, exist_ok=True)
        save_png(image, Path("set", path))
        class_by_path[path] = class_index
    return class_by_path


def assert_same_faces(loaded, expected):
    """Assert that two face sets have equal images and labels."""
    np.testing.assert_array_equal(loaded.images, expected.images)
    np.testing.assert_array_equal(loaded.labels, expected.labels)


def assert_same_classes(loaded, class_by_path):
    """Assert that the six loaded people correspond one to one to the true classes."""
    pairs = {(class_by_path[path], person) for path, person in zip(loaded.paths, loaded.owners, strict=True)}
    assert len(pairs) == len(loaded.people) == 6


@pytest.mark.parametrize(
    "template",
    [
        "{person}_{shot}.bmp",
        "{person}-{shot:04}.PNG",
        "{person} ({shot}).png",
        "Ann_{person}_{shot:04}.tif",
        "{person}.shot{shot}",
        "{person}.shot{shot}.gif",
        "wrapped/twice/{person}/{shot}.pgm",
        "张 {person} é/фото {shot}.png",
    ],
)
def test_layout_preserves_images_and_labels(faces, template):
    assert_same_faces(load_faces(write_image_directory(faces, "set", template, save_png)), faces)


def test_label_pattern_resolves_ambiguous_layout(faces):
    """The layout fails without `label`, loads with a matching pattern, and names a file that a pattern misses."""
    directory = write_image_directory(faces, "set", "{person}/day{shot}/photo.png")
    assert "dataset.label" in assert_cli_fails("data", directory)
    assert_same_faces(load_faces(directory, label=r"^([^/]+)/"), faces)
    assert "finds no person in person1/day1/photo.png" in assert_cli_fails("data", directory, "--label", "subject")


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["1.png", "2.png"], "cannot tell who is in 1.png"),
        (["Ann_1.png", "ann_2.png"], "differ only in case"),
        (["ann_1.png", "bob_1.png", "more/cy_1.png"], "some images are in subdirectories"),
        (["notes.txt"], "holds no images"),
        (["ann/1.png", "bob/1.png", "bob/2.heic"], "bob/2.heic is in a format"),
    ],
)
def test_invalid_directory_is_rejected(faces, paths, message):
    """A directory with files at `paths` fails with `message`. Every file not named .png holds a PDF."""
    for path in paths:
        Path("set", path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(faces.images[0]).save(Path("set", path), "PNG" if path.endswith("png") else "PDF")
    assert message in assert_cli_fails("data", "set")


@pytest.mark.parametrize(
    ("template", "halves"),
    [
        ("{half}/s{person}_{shot}.pgm", ("session1", "session2")),
        ("{half}/s{person}_{shot}.pgm", ("x", "y")),
        ("{half}/K{name}.AN{shot}.{serial}.tiff", TRAIN_TEST),
        ("day{shot}/{name}.png", TRAIN_TEST),
        ("{half}/{name}_{shot_mod_3}.png", ("x", "y")),
        ("{expression}/{name} ({shot}).png", TRAIN_TEST),
        ("K{initial}.{half}{take}.{serial}.tiff", ("AN", "HA")),
        ("K{initial}.AN{shot}.1.tiff", TRAIN_TEST),
        ("s{person}_{shot_mod_2}_{shot}.png", TRAIN_TEST),
        ("{full_name}_{expression}_{shot}.png", TRAIN_TEST),
    ],
)
def test_ambiguous_layout_error_suggests_correct_label_pattern(faces, template, halves):
    class_by_path = write_layout(faces, template, halves)
    suggested_pattern = re.search(r"set dataset.label to '(.+?)' for", assert_cli_fails("data", "set"))[1]
    assert_same_classes(load_faces("set", label=suggested_pattern), class_by_path)


@pytest.mark.parametrize(
    ("template", "halves"),
    [
        *(("{half}/s{person}_{shot}.pgm", halves) for halves in PARTITION_DIRECTORIES),
        ("{half}/subject{person}.shot{shot}", TRAIN_TEST),
        ("{half}/{name}/{shot}.png", TRAIN_TEST),
        ("{name}/{half}/{shot_mod_3}.png", TRAIN_TEST),
        ("data/v1/{half}/{half}_images/{name}/{shot}.png", TRAIN_TEST),
        ("{half[0]}/{name}{half[1]}{shot}.png", (("train", "/"), ("test", "_"))),
    ],
)
def test_train_and_test_directories_become_stored_split(faces, template, halves):
    """Each image gets its directory's partition, and each person has the same label in both partitions."""
    write_layout(faces, template, halves)
    loaded = load_faces("set")
    index_by_pixels = {image.tobytes(): index for index, image in enumerate(loaded.images)}
    indices = [index_by_pixels[image.tobytes()] for image in faces.images]
    assert [loaded.partitions[index] for index in indices] == (["train"] * 3 + ["test"] * 3) * 6
    class_pairs = set(zip(loaded.labels[indices], faces.labels, strict=True))
    assert len(class_pairs) == len(loaded.people) == 6


def test_gallery_and_probe_directories_with_one_image_per_person_become_stored_split(faces):
    write_layout(faces, "{half}/{name}.png", ("gallery", "probe"))
    loaded = load_faces("set")
    assert list(loaded.owners) == np.repeat(NAMES, 2).tolist()
    assert list(loaded.partitions) == ["train", "test"] * 6


def test_ambiguous_layout_error_omits_pattern_with_one_person_per_image(faces):
    """For names like Kann.AN1.7.tiff, the error's last suggested `dataset.label` pattern gives the six people."""
    write_layout(faces, "K{name}.AN{shot}.{serial}.tiff")
    assert assert_cli_fails("data", "set").endswith("for Kann, Kbob, Kcy and 3 more.")


def test_partition_directories_are_not_used_as_labels(faces):
    """Numbered files in train/ and test/ are rejected, instead of loading as two people with those names."""
    write_layout(faces, "{half}/{serial}.png")
    assert "test, train: such a directory is part of a split" in assert_cli_fails("data", "set")


@pytest.mark.parametrize(
    "template",
    [
        "{name}/IMG_{shot:04}.jpg",
        "{name}/{camera}_{serial:04}.jpg",
        "{name}/photo_{shot}.png",
        "{name}/{expression}_{shot}.png",
        "{name}/session{shot_mod_2}_{shot}.png",
        "{name}/2020-01-0{day} 12.0{shot}.jpg",
        "{name}/s{shot}.png",
        "{name}/photo.png",
        "{full_name}/{full_name}_{shot:04}.jpg",
        "test_user{person}/{shot}.png",
        "{name}_1.png",
        "{full_name}_0001.jpg",
        "{full_name}_{shot:04}.jpg",
        "{gender}-{person_mod_3:03}-{shot:02}.pgm",
        "person_{person}_{shot}.png",
    ],
)
def test_unambiguous_layout_is_labeled_without_options(faces, template):
    class_by_path = write_layout(faces, template)
    assert_same_classes(load_faces("set"), class_by_path)


def test_lfw_labels_are_inferred_from_directories_and_from_file_names(data):
    """LFW's relative paths and its bare file names both give the name of each image's directory as its label."""
    paths = [f"{path.parent.name}/{path.name}" for path in (data / "lfw").rglob("*.jpg")]
    if not paths:
        pytest.skip("KPCA_FACE_DATA holds no lfw/")
    people, filenames = zip(*(path.split("/") for path in paths), strict=True)
    assert infer_labels_from_paths(paths) == infer_labels_from_paths(filenames) == list(people)


def test_only_per_person_marks_image_file_names_as_generated(faces):
    """`has_generated_names` is True with `per_person`, and False if a label file or directories say person1 to 6."""
    load_directory = partial(load_faces, write_image_directory(faces, "set"))
    Path("labels.txt").write_text("\n".join(faces.owners), encoding="utf-8")
    assert load_directory(settings=["dataset.per_person=6"]).has_generated_names
    assert not load_directory(settings=["dataset.labels=labels.txt"]).has_generated_names
    assert not load_directory().has_generated_names


def test_ignored_files_are_skipped_and_counted(faces):
    """System files, backups, an empty file and a cover image leave the faces unchanged; `data` counts skips."""
    directory = write_image_directory(faces, "set").resolve()
    for path in IGNORED_FILES:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(b"\0\5\26\7 not an image")
    (directory / "empty").mkdir()
    (directory / "untitled").touch()
    Image.new("L", (300, 300)).save(directory / "cover.jpg")
    assert_same_faces(load_faces(directory), faces)
    output = assert_cli_succeeds("data", directory).stdout
    assert f": {len(IGNORED_FILES) + 2} files" in output
    assert "backups or marked bad: 2" in output
    assert "outside the people's directories: 1 (cover.jpg)" in output


@skip_on_windows("a directory cannot contain a FIFO")
def test_link_loop_and_fifo_are_skipped(faces):
    """Neither blocks the loading, and `data` counts the FIFO as a skipped file."""
    directory = write_image_directory(faces, "set").resolve()
    (directory / "person1/loop").symlink_to(directory)
    os.mkfifo(directory / "pipe")
    assert_same_faces(load_faces(directory), faces)
    assert ": 1 file" in assert_cli_succeeds("data", directory).stdout


@pytest.mark.usefixtures("symlinks")
def test_broken_link_error_names_file(faces):
    directory = write_image_directory(faces, "set")
    (directory / "person1/7.png").symlink_to("nowhere")
    assert "person1/7.png cannot be read" in assert_cli_fails("data", directory)


def test_composed_and_decomposed_accents_give_same_label(faces):
    template = "é{person}_{shot}.png"
    write_image_directory(faces, "set", template, indices=range(0, 36, 2))
    write_image_directory(faces, "set", unicodedata.normalize("NFD", template), indices=range(1, 36, 2))
    assert_same_faces(load_faces("set"), faces)


@pytest.mark.parametrize("by_path", [False, True])
def test_yale_b_loads_without_ambient_and_bad_files(data, by_path):
    """By name or by path, Yale B has 2414 8-bit images of 38 people, and lists 38 ambient and 18 bad files."""
    loaded = load_faces(data / "yaleb" if by_path else "yaleb")
    assert loaded.images.shape == (2414, 192, 168)
    assert loaded.images.dtype == np.uint8
    assert len(loaded.people) == 38
    assert len(loaded.skipped_files["ambient-light shots"]) == 38
    assert len(loaded.skipped_files["backups or marked bad"]) == 18


def test_yale_archive_of_166_files_equals_standard_dataset(data):
    """The distributed archive, with one misnamed and one duplicate file, has the digest of the 165-image set."""
    with zipfile.ZipFile("yale.zip", "w") as archive:
        for path in (data / "yale").iterdir():
            archive.write(path, "yalefaces/" + path.name.replace("subject01.centerlight", "subject01.gif"))
        archive.write(data / "yale/subject01.glasses", "yalefaces/subject01.glasses.gif")
    assert load_faces("yale.zip").digest == load_faces("yale").digest
