"""Which people and images `update` enrolls, and what it reports."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, write_config, write_image_directory

UPDATE_COMMAND = ["update", "m.npz"]


@pytest.fixture
def training_result(faces):
    """The result of training m.npz on person1 to person3, with 6 images each."""
    write_image_directory(faces, "enrolled", indices=range(18))
    return assert_cli_succeeds("train", write_config({"m": "gaussian"}), "--data", "enrolled", "--model", "m.npz")


def count_enrolled_images():
    """Return the number of images of each person in m.npz."""
    return Counter(kpca_face.load_model("m.npz").gallery.person_names)


def split_into_cells(images):
    """Return a MATLAB cell array with a cell for each 6 consecutive `images`."""
    cells = np.empty(len(images) // 6, object)
    for index in range(len(cells)):
        cells[index] = images[6 * index : 6 * (index + 1)]
    return cells


def test_train_and_update_report_image_counts(training_result, faces):
    assert "Added person1 (6 images), person2 (6 images), person3 (6 images)." in training_result.stderr
    write_image_directory(faces, "new", indices=[0, 18, 19, 24])
    output = assert_cli_succeeds(*UPDATE_COMMAND, "--add", "new", "--remove", "person1").stderr
    assert "Removed person1 (6 images)." in output
    assert "Added person1 (1 image), person4 (2 images), person5 (1 image)." in output


@pytest.mark.parametrize("names", [["DSC_0017", "wedding 2"], ["beach_1", "beach_2", "party_1", "party_2"]])
def test_unknown_file_names_require_person_option(training_result, faces, names):
    """The error suggests --person with the directory's name, and that option enrolls every image."""
    for index, name in enumerate(names, 18):
        write_image_directory(faces, "Dana", f"{name}.png", indices=[index])
    assert "--person Dana" in assert_cli_fails(*UPDATE_COMMAND, "--add", "Dana")
    assert_cli_succeeds(*UPDATE_COMMAND, "--add", "Dana", "--person", "Dana")
    assert count_enrolled_images() == {"Dana": len(names), "person1": 6, "person2": 6, "person3": 6}


def test_label_pattern_suggested_by_error_enrolls_by_file_name(training_result, faces):
    write_image_directory(faces, "new", "{person}_{shot}.png", indices=range(18, 30))
    message = assert_cli_fails(*UPDATE_COMMAND, "--add", "new")
    label_pattern = message.partition("dataset.label=")[2].partition('"')[0]
    assert_cli_succeeds(*UPDATE_COMMAND, "--add", "new", "--set", f"dataset.label={label_pattern}")
    assert count_enrolled_images() == {f"person{number}": 6 for number in range(1, 6)}


def test_python_api_adds_single_image_of_person(training_result, faces):
    """The command line also rejects --person without --add."""
    write_image_directory(faces, ".", "photo.png", indices=[18])
    assert "Dana" in kpca_face.update("m.npz", add="photo.png", person="Dana").people
    assert "requires --add" in assert_cli_fails(*UPDATE_COMMAND, "--person", "Dana", "--remove", "person1")


def test_generated_names_continue_numbering(training_result, faces):
    """A group of enrolled images keeps its label, and each other group gets the next unused number."""
    write_image_directory(faces, "first", "{person}_{shot}.png", indices=range(12, 24))
    write_image_directory(faces, "second", "{person}_{shot}.png", indices=range(24, 36))
    assert_cli_succeeds(*UPDATE_COMMAND, "--add", "first", "--add", "second", "--set", "dataset.per_person=6")
    assert count_enrolled_images() == {f"person{number}": 6 for number in range(1, 7)}


@pytest.mark.parametrize(
    ("build_arrays", "options"),
    [
        pytest.param(lambda images: {"a": images.reshape(3, 6, 24, 20)}, [], id="person axis"),
        pytest.param(
            lambda images: {"a": split_into_cells(images)}, ["--set", "dataset.arrays.axis=first"], id="cells"
        ),
        pytest.param(lambda images: {"a": images, "b": [6, 6, 6]}, [], id="counts"),
    ],
)
def test_unnamed_people_in_array_file_continue_numbering(training_result, faces, build_arrays, options):
    """The file's three people become person4 to person6, instead of merging into person1 to person3."""
    savemat("new.mat", build_arrays(faces.images[18:]))
    assert_cli_succeeds(*UPDATE_COMMAND, "--add", "new.mat", *options)
    assert count_enrolled_images() == {f"person{number}": 6 for number in range(1, 7)}


def test_names_in_array_file_are_not_renumbered(training_result, faces):
    np.savez("new.npz", images=faces.images[18:30], labels=["person1"] * 6 + ["person9"] * 6)
    assert_cli_succeeds(*UPDATE_COMMAND, "--add", "new.npz")
    assert count_enrolled_images() == {"person1": 12, "person2": 6, "person3": 6, "person9": 6}


def test_variant_spelling_is_rejected_unless_original_is_removed(training_result, faces):
    write_image_directory(faces, "new", "Person1/{shot}.png", indices=[18, 19])
    assert "'person1' and 'Person1'" in assert_cli_fails(*UPDATE_COMMAND, "--add", "new")
    assert_cli_succeeds(*UPDATE_COMMAND, "--add", "new", "--remove", "person1")
    assert count_enrolled_images() == {"Person1": 2, "person2": 6, "person3": 6}


def test_enrolled_image_is_skipped_under_another_path(training_result):
    Path("new/person1").mkdir(parents=True)
    shutil.copy("enrolled/person1/1.png", "new/person1/renamed.png")
    assert "Skipped 1 image" in assert_cli_succeeds(*UPDATE_COMMAND, "--add", "new").stderr
    assert count_enrolled_images()["person1"] == 6
