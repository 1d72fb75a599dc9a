"""The `person` argument of `load_faces` labels every image, and disables inference from paths."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from inference_helpers import IMAGES, write_images
from kpca_face.config import Dataset
from kpca_face.datasets.loading import load_faces
from kpca_face.errors import UserError


@pytest.mark.parametrize("is_archive", [False, True])
def test_person_labels_every_image_at_any_depth(is_archive):
    """All images get the whitespace-normalized name and a source-prefixed path; train/ and test/ form no split."""
    paths = ["DSC_0017.png", "test/1.png", "train/2020/1.png", "wedding 2.png"]
    source = write_images(paths, "Dana")
    (source / "notes.txt").write_text("not an image", encoding="utf-8")
    if is_archive:
        source = Path(shutil.make_archive("photos", "zip", source))
    faces = load_faces(Dataset(path=source), person=" Dana  Wu")
    assert faces.owners == ["Dana Wu"] * 4
    assert faces.paths == [f"{source.name}/{path}" for path in paths]
    assert not faces.partitions
    np.testing.assert_array_equal(faces.images, IMAGES[:4])


@pytest.mark.parametrize("filename", ["DSC_0017.png", "subject01.happy"])
def test_person_labels_single_image_file(filename):
    """A path to one image loads only that image, under the given name and with its directory in its path."""
    directory = write_images([filename, "other.png"], "photos")
    faces = load_faces(Dataset(path=directory / filename), person="Dana")
    assert faces.paths == [f"photos/{filename}"]
    assert faces.owners == ["Dana"]
    np.testing.assert_array_equal(faces.images, IMAGES[:1])


@pytest.mark.parametrize(
    ("dataset_keys", "person", "expected_message"),
    [
        ({"path": "set"}, " ", "is blank"),
        ({"path": "set", "per_person": 1}, "Dana", "Remove label, labels and per_person"),
        ({"path": "missing"}, "Dana", "no such file"),
        ({"name": "synthetic"}, "Dana", "synthetic is a dataset"),
    ],
)
def test_person_rejects_invalid_arguments(dataset_keys, person, expected_message):
    """A blank name, another source of labels, a missing path or a named dataset raises UserError."""
    write_images(["1.png"])
    with pytest.raises(UserError, match=expected_message):
        load_faces(Dataset(**dataset_keys), person=person)
