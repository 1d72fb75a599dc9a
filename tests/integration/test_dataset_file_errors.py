"""A file that cannot be used as a dataset or an image is rejected with its actual cause."""

import io
from pathlib import Path

import pytest
from PIL import Image

from helpers import assert_cli_fails, write_image_directory
from inference_helpers import FACES, IMAGES

NEW_SUBFILE_TYPE_TAG = 254  # The value 1 marks a reduced-resolution image.
DNG_VERSION_TAG = 50706


@pytest.fixture
def image_directory():
    """The path of `FACES`, saved in faces/ with one subdirectory per person."""
    return write_image_directory(FACES, "faces")


def test_mosaic_is_rejected_as_single_image(cases):
    """One image that tiles many faces, or a directory with only that image, is rejected as "one picture"."""
    for name in ("mosaic", "mosaic/faces.gif"):
        assert "one picture" in assert_cli_fails("data", cases / "layouts" / name)


@pytest.mark.usefixtures("image_directory")
@pytest.mark.parametrize(
    ("filename", "content", "expected_message"),
    [
        ("set.rar", b"Rar!\x1a\x07\x00", "Unpack it"),
        ("set.pkl", b"\x80\x04\x95", "no kind of face set"),
        ("set.mat", b"# Created by Octave\n" * 20, "save -v7"),
        ("set.mat.gz", b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x03\x00" + bytes(8), "one compressed file"),
        ("set.zip", b"<!DOCTYPE html><html>Sign in", "is a web page"),
        ("set.zip", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("set.csv", b"p1,p2,p3,p4,p5,p6,y\n1,2,3,4,5,6,a\nn/a,2,3,4,5,6,a\n", "line 3: 'n/a' is not a number"),
        ("set.csv", b"p1,p2,p3,p4,p5,p6,y\n1,2,3,4,5,6,a\n1,nan,3,4,5,6,a\n", "line 3: a pixel is NaN"),
        ("set.csv", b"p1,p2,p3,p4,p5,p6,y\n1,2,3,4,5,6,a\n1,1,3,4,5,6,\n", "none missing"),
        ("set.csv", "faces/person1/1.png;Zoë".encode("cp1252"), "not UTF-8"),
        ("set.csv", b"name,age\nann,3\n", "neither a table of pixels nor a list"),
        ("faces/person1/7.png", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("faces/person1/7.jxl", b"\xff\x0a" + bytes(50), "Export it as JPEG"),
    ],
)
def test_intact_unsupported_file_is_not_reported_as_damaged(filename, content, expected_message):
    """The error states the actual cause or remedy, `expected_message`, and does not contain "damaged"."""
    path = Path(filename)
    path.write_bytes(content)
    message = assert_cli_fails("data", path.parts[0])
    assert expected_message in message
    assert "damaged" not in message


def test_wrong_archive_encoding_is_rejected(cases):
    """`dataset.encoding` fails if it cannot decode the member names, or if it names no known encoding."""
    source = cases / "layouts/gbk_names.zip"
    assert "are not in ascii" in assert_cli_fails("data", source, "--set", "dataset.encoding=ascii")
    assert "not an encoding" in assert_cli_fails("data", source, "--set", "dataset.encoding=chinese please")


def test_dng_with_thumbnail_is_rejected_as_raw(cases, image_directory):
    (cases / "reports/raw_with_thumbnail/photo.dng").copy(image_directory / "person1/7.dng")
    assert "7.dng is a camera RAW file" in assert_cli_fails("data", image_directory, "--set", "dataset.size=20x24")


@pytest.mark.parametrize(
    ("filename", "tags"),
    [
        ("7.tif", {NEW_SUBFILE_TYPE_TAG: 1}),
        ("7.tif", {DNG_VERSION_TAG: b"\x01\x04\x00\x00"}),
        ("7.cr2", {}),
        ("7.NEF", {}),
    ],
)
def test_tiff_preview_is_rejected_as_raw(image_directory, filename, tags):
    """A decodable TIFF file with a preview tag, a DNG tag or a RAW suffix is rejected as a camera RAW file."""
    content = io.BytesIO()
    Image.fromarray(IMAGES[0]).save(content, "TIFF", tiffinfo=tags)
    (image_directory / "person1" / filename).write_bytes(content.getvalue())
    assert "camera RAW file" in assert_cli_fails("data", image_directory)
