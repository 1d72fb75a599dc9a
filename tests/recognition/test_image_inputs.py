"""`Recognizer.predict` on images in memory."""

import io
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import kpca_face
from helpers import write_config
from kpca_face.datasets.images import LazyImage
from kpca_face.recognition.image_inputs import parse_image_source

FORMAT_BY_MODE = {"1": "PNG", "P": "PNG", "LA": "PNG", "RGBA": "PNG", "I;16": "PNG", "RGB": "JPEG", "CMYK": "JPEG"}


@pytest.fixture
def model(faces):
    """A model of `faces`, without a face detector."""
    return kpca_face.train(write_config({"method": "gaussian"}), data=faces, jobs=1)


def test_every_input_type_gives_the_answer_of_its_file(model, faces):
    """Each form has the file's person and score, alone and in a mixed list, and is named by its index."""
    gray = faces.images[7]
    Image.fromarray(gray).save("face.png")
    rgb = np.dstack([gray] * 3)
    rgba = np.dstack([rgb, np.full_like(gray, 255)])
    content = Path("face.png").read_bytes()
    arrays = [gray, gray[:, :, None], gray / 255, gray.astype(int), rgb, rgb / 255, rgba]
    images = [*arrays, content, bytearray(content), Image.open("face.png")]
    [expected] = model.predict(paths="face.png", closed_set=True)
    assert expected.person == faces.owners[7]
    for image in images:
        assert list(model.predict(image, closed_set=True)) == [replace(expected, image="<image 0>")]
    predictions = list(model.predict([Path("face.png"), *images], closed_set=True))
    assert [prediction.image for prediction in predictions] == [
        "face.png",
        *(f"<image {index}>" for index in range(1, 11)),
    ]
    assert [prediction.score for prediction in predictions] == pytest.approx([expected.score] * 11, abs=1e-6)
    assert [prediction.person for prediction in model.predict(faces.images, closed_set=True)] == list(faces.owners)


@given(st.sampled_from(list(FORMAT_BY_MODE)), st.integers(1, 8))
def test_pillow_image_decodes_like_its_file(mode, orientation):
    """The gray and RGB pixels are those of the encoded file, for each mode and EXIF orientation."""
    noise = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
    if mode == "I;16":
        image = Image.fromarray(noise[:, :, 0].astype(np.uint16) * 200)
    else:
        image = Image.fromarray(noise).convert(mode)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stream = io.BytesIO()
    image.save(stream, FORMAT_BY_MODE[mode], exif=exif)
    expected = LazyImage("file", stream.getvalue())
    actual = parse_image_source(Image.open(stream), "image").open_image()
    np.testing.assert_array_equal(actual.decode_gray(), expected.decode_gray())
    np.testing.assert_array_equal(actual.decode_rgb(1), expected.decode_rgb(1))


def test_endless_generator_is_read_one_frame_at_a_time(model, faces):
    """No frame is read ahead, so a generator may reuse its buffer."""
    frame_indices = count()

    def generate_frames():
        buffer = np.empty_like(faces.images[0])
        for index in frame_indices:
            buffer[:] = faces.images[6 * index]
            yield buffer

    predictions = islice(model.predict(generate_frames(), closed_set=True), 3)
    assert [prediction.person for prediction in predictions] == list(faces.people[:3])
    assert next(frame_indices) == 3


def test_invalid_input_raises_an_error_that_names_the_cause(model):
    """The call itself raises, before any iteration."""
    cases = [
        (np.full((24, 20), 200.0), "float64 values from 200 to 200. Divide floats by 255"),
        (np.full((24, 20), -1.0), "Scale them to 0..1"),
        (np.full((24, 20), np.nan), "from nan"),
        (np.zeros((24, 20), bool), "dtype bool"),
        (np.zeros((3, 24, 20), np.uint8), "channels come first"),
        (np.zeros((2, 3, 24, 20), np.uint8), "channels come first"),
        (np.zeros((0, 20, 3), np.uint8), "is empty"),
        (np.zeros(50, np.uint8), "tobytes"),
        ("", "empty string"),
        (["a.png", None], "<image 1> must be a path.* not NoneType"),
        (io.BytesIO(b"content"), "read"),
    ]
    for image, message in cases:
        with pytest.raises(kpca_face.UserError, match=message):
            model.predict(image)


def test_undecodable_images_do_not_stop_the_others(model, faces):
    """Damaged bytes, empty bytes and a closed Pillow image each give an `Unreadable`."""
    Image.fromarray(faces.images[0]).save("face.png")
    with Image.open("face.png") as closed_image:
        pass
    *failures, prediction = model.predict([b"broken", b"", closed_image, faces.images[0]], closed_set=True)
    assert [failure.reason[:9] for failure in failures] == ["<image 0>", "<image 1>", "<image 2>"]
    assert prediction.person == faces.owners[0]
