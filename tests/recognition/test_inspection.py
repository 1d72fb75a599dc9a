"""The command `inspect`, the warnings of `train` and `update`, and `update --remove-image`."""

import json
import shlex
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import assert_cli_fails, assert_cli_succeeds, write_config, write_image_directory
from kpca_face.api.models import inspect_model, update
from kpca_face.recognition.feature_keys import format_feature_key
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.image_paths import find_image_indices, list_unique_paths
from kpca_face.recognition.inspection import DuplicatePerson, Suspect, check_labels
from kpca_face.recognition.label_errors import SuspectReason
from kpca_face.recognition.suspect_messages import format_warnings
from kpca_face.utils.text import escape_control_characters
from kpca_face.vision.embedding import Sface
from model_helpers import RIDGE_METHODS, STORED_DIRECTORY, read_model_header, rewrite_model, train_ridge_model
from photo_helpers import FAMILY, LfwPhotos, read_model_arrays


def run_inspect(model_path):
    """Run `inspect` on `model_path`, and return its parsed JSON output."""
    return json.loads(assert_cli_succeeds("inspect", model_path, "--format", "json").stdout)


def list_images(model_path):
    """Return the paths that `inspect` shows, by person."""
    return {entry["person"]: entry["images"] for entry in run_inspect(model_path)["people"]}


@pytest.mark.parametrize("model_path", sorted(STORED_DIRECTORY.glob("*.npz")), ids=lambda path: path.stem)
def test_stored_model_is_listed_without_networks_or_plugins(model_path):
    """The format is that of the file, and a model whose labels are not checked says so."""
    header = read_model_header(model_path)
    summary = run_inspect(model_path)
    text = assert_cli_succeeds("inspect", model_path).stdout
    assert summary["format"] == header["format"]
    assert f"Format: {header['format']}," in text
    assert [entry["person"] for entry in summary["people"]] == header["people"]
    stored_paths, _, _ = header.get("photos", [[], [], []])
    assert [image for entry in summary["people"] for image in entry["images"]] == stored_paths
    assert summary["checked"] == ("sface" in header["kernel"])
    assert ("not checked" in text) == (not summary["checked"])


def test_landmark_model_lists_people_and_refuses_image_removal(face_directory):
    """Both commands name the landmarks as the cause."""
    config = write_config({"kpca": RIDGE_METHODS["kpca"] | {"landmarks": 10}})
    assert_cli_succeeds("train", config, "--data", face_directory, "--model", "model.npz")
    assert list_images("model.npz") == {f"person{number}": [] for number in range(1, 7)}
    assert "has landmarks" in assert_cli_succeeds("inspect", "model.npz").stdout
    assert "landmarks" in assert_cli_fails("update", "model.npz", "--remove-image", "person1/1.png")


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, _: header["people"].pop(),
        lambda header, _: header["photos"][2].pop(),
        lambda _, arrays: arrays.pop("feature_0"),
    ],
)
def test_inconsistent_model_is_reported_as_damaged(damage):
    """A valid header that disagrees with itself or with the arrays gives one error line."""
    shutil.copy(STORED_DIRECTORY / "model-3.npz", "model.npz")
    rewrite_model("model.npz", damage)
    assert "is damaged" in assert_cli_fails("inspect", "model.npz")


def test_text_is_truncated_unless_all_is_given(face_directory, monkeypatch):
    """People and images beyond the limits are omitted, and the output names the option that lists them."""
    monkeypatch.setattr("kpca_face.cli.model_summary.MAX_LISTED_PEOPLE", 2)
    monkeypatch.setattr("kpca_face.cli.model_summary.MAX_LISTED_IMAGES", 3)
    model_path = train_ridge_model(face_directory)
    text = assert_cli_succeeds("inspect", model_path).stdout
    assert text.count(".png") == 2 * 3
    assert "4 more people\nAdd --all" in text
    assert assert_cli_succeeds("inspect", model_path, "--all").stdout.count(".png") == 36


def test_image_removal_equals_training_without_the_images(face_directory):
    """The paths may have backslashes and another Unicode form."""
    (face_directory / "person1").rename(face_directory / "Zoë")
    model_path = train_ridge_model(face_directory)
    decomposed_path = unicodedata.normalize("NFD", "Zoë\\2.png")
    options = ["--remove-image", decomposed_path, "--remove-image", "./person2/6.png"]
    assert "Removed person2 (1 image), Zoë (1 image)." in assert_cli_succeeds("update", model_path, *options).stderr
    updated_arrays = read_model_arrays(model_path)
    (face_directory / "Zoë/2.png").unlink()
    (face_directory / "person2/6.png").unlink()
    expected_arrays = read_model_arrays(train_ridge_model(face_directory))
    assert updated_arrays.keys() == expected_arrays.keys()
    for key, expected in expected_arrays.items():
        np.testing.assert_allclose(updated_arrays[key], expected, atol=1e-6)  # Descriptors are rounded in float32.


@pytest.mark.parametrize("requested_path", ["faces/person2/3.png", "Person2/3.PNG", "person2/3.jpg"])
def test_wrong_image_path_gets_suggestion_and_changes_nothing(face_directory, requested_path):
    """The valid path in the same command is not removed either."""
    model_path = train_ridge_model(face_directory)
    original_bytes = model_path.read_bytes()
    error = assert_cli_fails("update", model_path, "--remove-image", "person1/1.png", "--remove-image", requested_path)
    assert "Did you mean 'person2/3.png'?" in error
    assert model_path.read_bytes() == original_bytes


def test_shared_path_requires_digest_suffix(faces, capsys):
    """Two datasets supply person1/1.png. Removing both of its images removes the person."""
    model_path = train_ridge_model(write_image_directory(faces, "first", indices=[0, 6, 12]))
    write_image_directory(faces, "second", name="{person}/1.png", indices=[1])
    update(model_path, add="second")
    first_path, second_path = list_images(model_path)["person1"]
    error = assert_cli_fails("update", model_path, "--remove-image", "person1/1.png")
    assert f"'{first_path}' or '{second_path}'" in error
    update(model_path, remove_images=Path(first_path))
    assert inspect_model(model_path).people[0].images == ["person1/1.png"]
    update(model_path, remove_images=[second_path])
    assert list(list_images(model_path)) == ["person2", "person3"]
    assert "No longer enrolled, because no image remains: person1." in capsys.readouterr().err


@given(st.lists(st.text("ab/\\@ é\u0301\n'", min_size=1, max_size=4), min_size=1, max_size=8))
def test_each_displayed_path_selects_exactly_its_image(paths):
    """It holds for the path in JSON, and for the escaped one in a terminal."""
    digests = [f"{index:08x}" for index in range(len(paths))]
    for index, path in enumerate(list_unique_paths(paths, digests)):
        assert find_image_indices([path, escape_control_characters(path)], paths, digests) == {index}


@pytest.mark.parametrize("person_names", [["Ann", "Ann", "Annie"], ["Annie", "Ann", "Ann"]])
def test_duplicate_person_is_the_name_with_fewer_images(person_names):
    """The suggested merge then enrolls the fewest photos again."""
    embeddings = np.full((3, 4), 0.5, np.float32)
    gallery = Gallery({format_feature_key(Sface()): embeddings}, list("abc"), person_names, list("123"))
    assert check_labels(gallery).duplicate_people == [("Annie", "Ann", 1)]


def test_suggested_commands_quote_names_and_paths(monkeypatch):
    """A POSIX shell would pass each name and path as one literal argument."""
    monkeypatch.setattr("kpca_face.utils.shell.IS_WINDOWS", False)
    suspect = Suspect("O'Neil/$(a); b.jpg", "O'Neil", "Bob", SuspectReason.UNMATCHED, 0.1, 0.2)
    lines = format_warnings([suspect], [DuplicatePerson("A & B", "`c`", 0.8)], Path("my model.npz"), None)
    commands = [shlex.split(line.partition(": kpca-face update ")[2]) for line in lines[1::2]]
    assert commands == [
        ["my model.npz", "--remove-image", suspect.image],
        ["my model.npz", "--remove", "A & B", "--add", "DIR", "--person", "`c`"],
    ]


def test_truncated_warnings_start_with_changed_people():
    """Older findings cannot hide that of an update."""
    suspects = [Suspect(f"{name}/1.jpg", name, "D", SuspectReason.UNMATCHED, 0.1, 0.2) for name in "ABC"]
    description, _, last_line = format_warnings(suspects, [], Path("m.npz"), 1, changed_people={"C"})
    assert "C/1.jpg" in description
    assert last_line == "2 more warnings: kpca-face inspect m.npz --all"


def test_misfiled_photos_are_reported_and_corrected(data, networks):
    """`train`, `inspect` and `update` report a relative's and an impostor's photo, until each is corrected."""
    photos = LfwPhotos(data)
    host, actual_person, _ = FAMILY
    photos.copy_photos("family", FAMILY[:2], [1, 2, 3])
    misfiled_path = shutil.copy(photos.get_path(actual_person, 4), f"family/{host}/1 copy.jpg")
    shutil.copy(photos.get_path(FAMILY[2], 1), f"family/{actual_person}/9.jpg")
    training_output = assert_cli_succeeds("train", "--data", "family", "--model", "model.npz").stderr
    warning_lines = assert_cli_succeeds("inspect", "model.npz").stdout.split("\n\n")[-1]
    assert warning_lines in training_output
    assert f'kpca-face update model.npz --remove-image "{host}/1 copy.jpg"' in warning_lines
    suspects = run_inspect("model.npz")["suspects"]
    assert [(entry["image"], entry["person"], entry["nearest_person"], entry["reason"]) for entry in suspects] == [
        (f"{host}/1 copy.jpg", host, actual_person, "closer_to_other"),
        (f"{actual_person}/9.jpg", actual_person, host, "unmatched"),
    ]

    options = ["--remove-image", suspects[0]["image"], "--add", misfiled_path, "--person", actual_person]
    update_output = assert_cli_succeeds("update", "model.npz", *options).stderr
    assert (
        f"Removed {host} (1 image).\nAdded {actual_person} (1 image).\nSuspect: {actual_person}/9.jpg" in update_output
    )
    assert (
        "Suspect" not in assert_cli_succeeds("update", "model.npz", "--remove-image", f"{actual_person}/9.jpg").stderr
    )
    assert "No suspects." in assert_cli_succeeds("inspect", "model.npz").stdout
