"""JPEG files that lack the end-of-image marker, and those that are past the limit of pixels."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageFile

import kpca_face
from helpers import assert_cli_succeeds
from kpca_face.datasets.images import LazyImage
from kpca_face.datasets.preprocessing import Preprocessor, normalize_exposure
from kpca_face.errors import UserError
from kpca_face.recognition.drawing import IDENTIFIED_COLOR
from kpca_face.utils import limits

END_MARKER_BYTES = 2
TAIL_BYTES = 40


def encode_jpeg(image, **options):
    """Return the Pillow `image` as the bytes of a JPEG file."""
    stream = io.BytesIO()
    image.save(stream, "JPEG", **options)
    return stream.getvalue()


def create_texture(size, mode="RGB", seed=0, grain=4):
    """Return a random image whose details are about `grain` pixels wide."""
    width, height = size
    noise = np.random.default_rng(seed).integers(256, size=(height // grain + 1, width // grain + 1, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC).convert(mode)


def decode_pixels(content):
    """Return the RGB array of a file's `content`, or None if the file is refused."""
    try:
        return np.asarray(LazyImage("photo.jpg", content).decode_rgb(1))
    except UserError:
        return None


def declare_size(content, size):
    """Return `content` with `size` in its frame header."""
    frame_marker = b"\xff\xc2" if b"\xff\xc2" in content else b"\xff\xc0"
    offset = content.index(frame_marker) + 5
    return content[:offset] + struct.pack(">HH", *size[::-1]) + content[offset + 4 :]


@given(
    size=st.tuples(st.integers(8, 50), st.integers(8, 50)),
    mode=st.sampled_from(["L", "RGB", "CMYK"]),
    seed=st.integers(0, 1000),
    options=st.fixed_dictionaries(
        {
            "progressive": st.booleans(),
            "optimize": st.booleans(),
            "quality": st.integers(30, 100),
            "subsampling": st.integers(0, 2),
            "restart_marker_blocks": st.integers(0, 3),
        }
    ),
)
def test_truncated_jpeg_is_refused_unless_every_pixel_is_intact(size, mode, seed, options):
    """It is cut at each byte near the end and around each marker. Without only its end marker, it is always read."""
    content = encode_jpeg(create_texture(size, mode, seed), **options)
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
    data_length = len(content) - END_MARKER_BYTES
    for length in (data_length, data_length + 1):
        np.testing.assert_array_equal(decode_pixels(content[:length]), expected)
    marker_offsets = [offset for offset in range(data_length) if content[offset] == 0xFF and content[offset + 1]]
    lengths = set(range(data_length - TAIL_BYTES, data_length))
    for offset in marker_offsets[-12:]:
        lengths.update(range(offset, min(offset + 3, data_length)))
    for length in lengths:
        actual = decode_pixels(content[:length])
        assert actual is None or np.array_equal(actual, expected), f"{data_length - length} bytes are missing"
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("progressive", [False, True])
def test_truncation_is_detected_if_substituted_zeros_mean_end_of_block(progressive):
    """At a low quality, optimized tables give that symbol the shortest code, and the ones of an invalid code too."""
    for seed in range(40):
        content = encode_jpeg(create_texture((40, 24), seed=seed), quality=20, optimize=True, progressive=progressive)
        expected = decode_pixels(content)
        for missing_count in range(END_MARKER_BYTES + 1, END_MARKER_BYTES + 4):
            actual = decode_pixels(content[:-missing_count])
            assert actual is None or np.array_equal(actual, expected), f"seed {seed}"


def test_sample_without_end_marker_is_read_and_truncated_sample_is_refused(cases, data):
    """The first is an ORL image to within JPEG's rounding, and the error for the second names the file."""
    directory = cases / "reports/jpeg_without_end_marker"
    actual = LazyImage("complete.jpg", (directory / "complete.jpg").read_bytes()).decode_gray()
    with Image.open(data / "orl/s1/1.pgm") as expected:
        assert np.abs(actual - np.asarray(expected, float)).mean() < 3
    with pytest.raises(UserError, match=r"truncated\.jpg is truncated or damaged"):
        LazyImage("truncated.jpg", (directory / "truncated.jpg").read_bytes()).decode_gray()


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("limit", "reduction"), [(16_000, 2), (5_000, 4), (1_000, 8)])
def test_oversized_jpeg_is_decoded_upright_at_largest_scale_within_limit(monkeypatch, progressive, limit, reduction):
    """The pixels equal Pillow's draft, although the file is past Pillow's own limit and has no end marker."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = encode_jpeg(create_texture((301, 203)), progressive=progressive, exif=exif)
    draft = Image.open(io.BytesIO(content))
    draft.draft(None, (301 // reduction, 203 // reduction))
    expected = draft.transpose(Image.Transpose.ROTATE_270)
    monkeypatch.setattr(limits, "MAX_PIXELS_PER_IMAGE", limit)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    image = LazyImage("photo.jpg", content[:-END_MARKER_BYTES])
    assert image.size == (203, 301)
    assert image.decoded_size == expected.size
    np.testing.assert_array_equal(image.decode_rgb(1), expected)
    np.testing.assert_array_equal(image.decode_gray(), expected.convert("L"))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("size", [(8000, 8000), (16320, 12240), (65500, 65500)])
def test_small_jpeg_that_declares_large_size_is_refused_from_header(progressive, size):
    """The error precedes any decoding."""
    content = declare_size(encode_jpeg(Image.new("RGB", (16, 16)), progressive=progressive), size)
    with pytest.raises(UserError, match=f"cannot hold {size[0]}x{size[1]} pixels"):
        LazyImage("photo.jpg", content)


def test_progressive_jpeg_is_refused_if_its_coefficients_exceed_limit():
    """400 megapixels in 4:4:4 need 2.4 GB at any scale. A baseline file of that size needs no such buffer."""
    padding = bytes(3_000_000)
    image = Image.new("RGB", (16, 16))
    baseline = declare_size(encode_jpeg(image, subsampling=0), (20000, 20000))
    assert LazyImage("photo.jpg", baseline + padding).decoded_size == (5000, 5000)
    progressive = declare_size(encode_jpeg(image, subsampling=0, progressive=True), (20000, 20000))
    with pytest.raises(UserError, match="2,400,000,000 is past the limit"):
        LazyImage("photo.jpg", progressive + padding)


def test_crop_and_brightening_of_oversized_jpeg_keep_full_resolution_coordinates(monkeypatch):
    """The region has the shape and about the pixels of the same region at full resolution."""
    photo = create_texture((301, 203), "L", grain=30)
    monkeypatch.setattr(limits, "MAX_PIXELS_PER_IMAGE", 20_000)
    [face] = Preprocessor(crop=(201, 103, 100, 100)).extract_faces(LazyImage("photo.jpg", encode_jpeg(photo)))
    assert np.abs(face.views["pixels"] - np.asarray(photo, float)[103:, 201:]).mean() < 3
    brightened = normalize_exposure(LazyImage("dark.jpg", encode_jpeg(photo.point(lambda level: level // 16))))
    assert brightened.decode_gray().max() == 255
    assert brightened.size == (301, 203)


def test_model_is_trained_on_oversized_jpegs_and_draws_them_reduced(faces, monkeypatch):
    """Each training photo is recognized, and the box around the whole photo reaches the copy's right edge."""
    for index, (image, person) in enumerate(zip(faces.images, faces.owners, strict=True)):
        Path("photos", person).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).resize((1000, 1200)).save(f"photos/{person}/{index}.jpg")
    monkeypatch.setattr(limits, "MAX_PIXELS_PER_IMAGE", 400_000)
    kpca_face.train("best", data="photos", model="model.npz", settings={"dataset.size": "20x24"})
    person = faces.owners[0]
    assert {prediction.person for prediction in kpca_face.load_model("model.npz").predict(f"photos/{person}")} == {
        person
    }
    assert_cli_succeeds("predict", "model.npz", f"photos/{person}/0.jpg", "--draw", "drawn")
    with Image.open("drawn/0.jpg") as copy:
        assert copy.size == (500, 600)
        np.testing.assert_allclose(copy.getpixel((496, 300)), list(bytes.fromhex(IDENTIFIED_COLOR[1:])), atol=40)
