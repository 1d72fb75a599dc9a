"""`predict --draw` mirrors the input directories, and never skips or replaces an original."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pillow_heif import from_pillow

from helpers import assert_cli_succeeds
from kpca_face.recognition.drawing import write_annotated_images
from kpca_face.recognition.recognizer import Answer
from model_helpers import run_predict, train_ridge_model


@pytest.fixture
def model_path(face_directory):
    """A model for the images of `faces`."""
    return train_ridge_model(face_directory)


def write_photos(faces, names):
    """Save a different image of `faces` under each of `names`, or a uniform image for a HEIC file."""
    for name, gray in zip(names, faces.images, strict=False):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(gray)
        if name.endswith(".heic"):
            # The HEIC encoder crashes under Wine on a face image, so this file is uniform.
            from_pillow(Image.new("RGB", image.size, (100, 100, 100))).save(name)
        else:
            image.save(name)


def read_files(directory):
    """Return the content of each file under `directory`, by relative path."""
    paths = [path for path in Path(directory).rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def test_copies_keep_subdirectories_and_do_not_collide(faces, model_path):
    """HEIC becomes JPEG, and names that are equal on a case-insensitive file system get a number."""
    write_photos(faces, ["in/a.heic", "in/a.jpg", "in/x/b.bmp", "in/x/B.png", "in/x/y/a.jpg", "in/z/a.jpg"])
    write_photos(faces, ["out/z.png"])
    Path("out/z.png").rename("out/z")
    run_predict(model_path, "in", "--closed-set", "--draw", "out")
    assert set(read_files("out")) == {"a.jpg", "a-2.jpg", "x/B.png", "x/b-2.png", "x/y/a.jpg", "z", "z-2/a.jpg"}
    with Image.open("out/a-2.jpg") as image:
        assert image.format == "JPEG"


def test_several_input_directories_get_subdirectories(faces, model_path):
    """Two inputs with the same name and the same relative path both get a copy."""
    write_photos(faces, ["one/in/a.png", "two/in/a.png", "other/a.png", "single/a.png"])
    run_predict(model_path, "one/in", "two/in", "other", "single/a.png", "--closed-set", "--draw", "out")
    assert set(read_files("out")) == {"in/a.png", "in/a-2.png", "other/a.png", "a.png"}


@pytest.mark.parametrize("output_directory", ["in", "in/x", "in/marked"])
def test_second_run_skips_copies_and_keeps_originals(faces, model_path, output_directory):
    """The output directory may be the input directory, or lie inside it and hold originals."""
    write_photos(faces, ["in/a.jpg", "in/b.png", "in/x/a.jpg", "in/x/a-2.jpg"])
    originals = read_files("in")
    arguments = (model_path, "in", "--closed-set", "--draw", output_directory)
    first_predictions = run_predict(*arguments)
    first_files = read_files("in")
    assert len(first_files) == 2 * len(originals)
    assert originals.items() <= first_files.items()

    assert run_predict(*arguments) == first_predictions
    assert read_files("in") == first_files
    assert "4 files in in: annotated copies" in assert_cli_succeeds("predict", *arguments).stderr


def test_copy_of_another_photo_with_same_name_is_kept(faces, model_path):
    """Only a copy of the same content is replaced."""
    write_photos(faces, ["one/a.png", "two/a.png"])
    run_predict(model_path, "one", "--closed-set", "--draw", "out")
    run_predict(model_path, "two", "--closed-set", "--draw", "out")
    assert set(read_files("out")) == {"a.png", "a-2.png"}


def test_decomposed_and_long_names_are_drawn(faces, model_path):
    """A name of 255 bytes is kept, and is truncated at a character boundary if it needs a number."""
    decomposed_name = unicodedata.normalize("NFD", "Zoë/café.png")
    long_stem = "李" * 83 + "ab"
    write_photos(faces, [f"in/{decomposed_name}", f"in/{long_stem}.png", f"in/{long_stem}.bmp"])
    run_predict(model_path, "in", "--closed-set", "--draw", "out")
    assert set(read_files("out")) == {decomposed_name, f"{long_stem}.png", f"{'李' * 83}-2.png"}


def test_labels_of_adjacent_faces_do_not_overlap():
    """The white text of three labels covers three times the pixels of one, although each is wider than its face."""

    def count_text_pixels(face_count):
        """Return the number of pixels with a red component, which only the white text has."""
        directory = Path(f"out{face_count}")
        directory.mkdir()
        boxes = [(100 + 25 * index, 100, 20, 20) for index in range(face_count)]
        write_annotated_images([Answer("group.png", "Alexandra Smith", 1.0, [], box) for box in boxes], directory, 1)
        with Image.open(directory / "group.png") as image:
            return np.count_nonzero(image.getchannel("R"))

    Image.new("RGB", (400, 300)).save("group.png")
    assert count_text_pixels(3) == 3 * count_text_pixels(1) > 0
