"""Decoding of image files in many formats, and rejection of damaged ones."""

import io
import re
import struct
import zlib
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from helpers import assert_cli_fails, invoke_cli, run_and_read_rows, write_config, write_image_directory
from kpca_face import UserError, load_faces
from kpca_face.datasets.images import LazyImage

Tag = ExifTags.Base
ROTATED_ORIENTATION = 6  # The stored image must be rotated 90° clockwise.


@pytest.fixture
def directory(faces):
    """The path of `faces`, saved with one subdirectory per person."""
    return write_image_directory(faces, "faces")


def decode_image(content, name="image"):
    """Return the gray pixels of the file bytes `content`. Error messages call the file `name`."""
    return LazyImage(name, content).decode_gray()


def encode_image(image, image_format, **options):
    """Return the file content of an array or a Pillow image."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def encode_in_mode(gray, image_format, mode):
    """Return the file content of `gray` after conversion to the Pillow `mode`."""
    return encode_image(Image.fromarray(gray).convert(mode), image_format)


def encode_pgm(gray, maxval=255, separator="\n"):
    """Return a binary PGM file of `gray` rescaled to 0..`maxval`, with `separator` around its dimensions."""
    height, width = gray.shape
    values = np.rint(gray * (maxval / 255)).astype(">u2" if maxval > 255 else "u1")
    return f"P5{separator}{width} {height}{separator}{maxval}\n".encode() + values.tobytes()


def encode_gif_with_shuffled_palette(gray):
    """Return a GIF file of `gray` whose palette indices differ from the gray levels."""
    palette = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.uint8(palette.argsort()[gray]))
    image.putpalette(palette.repeat(3).tobytes())
    return encode_image(image, "GIF")


def encode_rotated(gray, image_format):
    """Return `gray` stored on its side, with the EXIF orientation that restores it."""
    exif = Image.Exif()
    exif[Tag.Orientation] = ROTATED_ORIENTATION
    return encode_image(np.rot90(gray), image_format, exif=exif)


def encode_tiff(raster, shape, bit_depth, photometric):
    """Return an uncompressed TIFF file. Pillow can write neither 12 bits nor 16-bit white-is-zero."""
    height, width = shape
    tags = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: bit_depth,
        Tag.Compression: 1,
        Tag.PhotometricInterpretation: photometric,
        Tag.StripOffsets: 110,  # The length of the header and of a directory with eight tags.
        Tag.RowsPerStrip: height,
        Tag.StripByteCounts: len(raster),
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + raster


def encode_with_alpha(gray, alpha, image_format):
    """Return an RGBA file of `gray` whose alpha channel is the scalar or array `alpha`."""
    alpha_channel = np.broadcast_to(np.uint8(alpha), gray.shape)
    return encode_image(np.dstack([gray, gray, gray, alpha_channel]), image_format)


def encode_tga_without_alpha_bits(gray):
    """Return a 32-bit TGA file with arbitrary fourth bytes, whose header declares no alpha bits."""
    content = bytearray(encode_with_alpha(gray, gray.T.reshape(gray.shape), "TGA"))
    content[17] &= 0xF0
    return bytes(content)


def encode_png_with_flipped_bit(gray):
    """Return a PNG file of `gray` with one bit inverted near the end of its pixel data."""
    content = bytearray(encode_image(gray, "PNG"))
    content[-30] ^= 1
    return bytes(content)


def encode_truncated(gray, image_format):
    """Return the first 90% of the bytes of `gray` encoded in `image_format`."""
    content = encode_image(gray, image_format)
    return content[: len(content) * 9 // 10]


FORMATS_AND_MODES = [("PNG", "RGBA"), ("PNG", "LA"), ("BMP", "RGB"), ("PPM", "RGB"), ("TIFF", "CMYK"), ("TGA", "L")]
LOSSLESS_ENCODERS = {
    "tga with an alpha of 0": lambda gray: encode_with_alpha(gray, 0, "TGA"),
    "png with an alpha of 0": lambda gray: encode_with_alpha(gray, 0, "PNG"),
    "tga without alpha bits": encode_tga_without_alpha_bits,
    "8-bit white-is-zero tiff": lambda gray: encode_tiff((~gray).tobytes(), gray.shape, 8, 0),
    "16-bit white-is-zero tiff": lambda gray: encode_tiff((~gray).repeat(2).tobytes(), gray.shape, 16, 0),
    "pgm": encode_pgm,
    "pgm with comments": lambda gray: encode_pgm(gray, separator="\n# a comment\n"),
    "pgm with a trailing newline": lambda gray: encode_pgm(gray) + b"\n",
    "pgm with a CR LF header": lambda gray: b"P5\r\n20 24\r\n255\r\n" + gray.tobytes(),
    "16-bit pgm": lambda gray: encode_pgm(gray, 65535),
    "pgm with maxval 1020": lambda gray: encode_pgm(gray, 1020),
    "plain pgm": lambda gray: f"P2\r\n20 24\r\n255\r\n{' '.join(map(str, gray.ravel()))}\r\n".encode(),
    "gif with a shuffled palette": encode_gif_with_shuffled_palette,
    "16-bit png": lambda gray: encode_image(gray.astype(np.uint16) * 257, "PNG"),
    "rotated png": lambda gray: encode_rotated(gray, "PNG"),
    "rotated tiff": lambda gray: encode_rotated(gray, "TIFF"),
    "16-bit big-endian tiff": lambda gray: encode_image((gray.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
    "32-bit tiff": lambda gray: encode_image(gray.astype(np.int32), "TIFF"),
    "float tiff": lambda gray: encode_image(np.float32(gray / 255), "TIFF"),
    "webp": lambda gray: encode_image(gray, "WEBP", lossless=True),
    **{
        f"{image_format} in {mode}": partial(encode_in_mode, image_format=image_format, mode=mode)
        for image_format, mode in FORMATS_AND_MODES
    },
}
INVALID_ENCODERS = {
    "empty": lambda gray: b"",
    "web page": lambda gray: b"<html>404</html>",
    "png with a flipped bit": encode_png_with_flipped_bit,
    "pgm after a text conversion": lambda gray: encode_pgm(np.where(gray < 40, 10, gray)).replace(b"\n", b"\r\n"),
    "pgm with excess bytes": lambda gray: encode_pgm(gray) + b"xyz",
    "animation": lambda gray: encode_image(gray, "GIF", save_all=True, append_images=[Image.fromarray(255 - gray)]),
    "NaN": lambda gray: encode_image(np.float32(gray) * np.nan, "TIFF"),
    **{
        f"truncated {image_format}": partial(encode_truncated, image_format=image_format)
        for image_format in ("PPM", "PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")
    },
}


@pytest.mark.parametrize("encoding", LOSSLESS_ENCODERS)
def test_lossless_file_without_suffix_decodes_exactly(faces, encoding):
    def save_image(gray, path):
        """Write `gray` to `path` with the encoder named `encoding`."""
        path.write_bytes(LOSSLESS_ENCODERS[encoding](gray))

    images = load_faces(write_image_directory(faces, "set", "{person}/{shot}", save_image)).images
    assert images.dtype == np.uint8
    np.testing.assert_array_equal(images, faces.images)


def test_rotated_jpeg_decodes_upright(faces):
    """The EXIF orientation is applied: the mean error against the upright image is below 6 gray levels."""
    decoded = decode_image(encode_rotated(faces.images[0], "JPEG"))
    assert np.abs(decoded.astype(float) - faces.images[0]).mean() < 6


@pytest.mark.parametrize("image_format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation_matches_pillow_exif_transpose(faces, image_format, orientation):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    content = encode_image(faces.images[0], image_format, exif=exif, lossless=True)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("L")
    np.testing.assert_array_equal(decode_image(content), expected)


@pytest.mark.parametrize(
    "malformed_tag", [(Tag.Make, 5, 1, 38), (Tag.XResolution, 2, 3, 0x3237)], ids=["make", "resolution"]
)
def test_orientation_is_applied_despite_exif_tag_of_wrong_type(faces, malformed_tag):
    tags = sorted([malformed_tag, (Tag.Orientation, 3, 1, ROTATED_ORIENTATION)])
    entries = b"".join(struct.pack("<HHII", *tag) for tag in tags)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + struct.pack("<III", 0, 1, 2)
    content = encode_image(np.rot90(faces.images[0]), "JPEG", exif=exif, quality=100)
    np.testing.assert_allclose(decode_image(content), faces.images[0].astype(float), atol=3)


def test_transparent_pixels_become_white(faces):
    gray = faces.images[0]
    is_opaque = gray > 99
    for image_format in "PNG", "TGA":
        decoded = decode_image(encode_with_alpha(gray, np.where(is_opaque, 255, 0), image_format))
        np.testing.assert_array_equal(decoded, np.where(is_opaque, gray, 255))


def test_12_bit_tiff_has_white_level_4095(faces):
    levels = np.rint(faces.images[0] / 255 * 4095).astype(int)
    raster = bytes.fromhex("".join(f"{level:03x}" for level in levels.flat))
    np.testing.assert_allclose(decode_image(encode_tiff(raster, levels.shape, 12, 1)), levels / 4095, atol=1e-6)


@pytest.mark.parametrize("white_level", [1, 255, 65535])
@pytest.mark.parametrize("outlier", [1.0000002, 1.1, -1e-7, -0.1])
def test_overshoot_is_clipped_without_changing_other_pixels(faces, white_level, outlier):
    """In a float TIFF, a pixel up to 10% outside 0..`white_level` becomes black or white, and nothing is rescaled."""
    values = faces.images[0] / 255
    values[0, 0] = outlier
    expected = faces.images[0].copy()
    expected[0, 0] = 255 if outlier > 0 else 0
    np.testing.assert_array_equal(decode_image(encode_image(np.float32(values * white_level), "TIFF")), expected)


@pytest.mark.parametrize(("scale", "offset"), [(3, 0), (1000, 0), (1e6, 0), (2, -1), (1 / 9, -0.5 / 9)])
def test_floats_with_unknown_white_level_are_rejected(faces, scale, offset):
    """A float TIFF whose range is not close to 0..1, 0..255 or 0..65535 raises UserError."""
    values = np.float32(scale * (faces.images[0] / 255) + offset)
    with pytest.raises(UserError, match="unclear which are black and white"):
        decode_image(encode_image(values, "TIFF"))


def test_public_image_cases_decode_to_orl_pixels(data, cases):
    """Each encoding of one ORL image decodes to within 0.04 gray levels of it, or 12 levels for JPEG."""
    expected = np.asarray(Image.open(data / "orl/s1/1.pgm"))
    paths = sorted((cases / "images").iterdir())
    assert len(paths) >= 6
    for path in paths:
        gray = decode_image(path.read_bytes(), path.name)
        levels = gray.astype(float) if gray.dtype == np.uint8 else gray * 255
        errors = np.abs(levels - expected).ravel()
        if path.name == "float-just-over-one.tif":  # Its first pixel overshoots, and must become white.
            errors[0] = 255 - gray[0, 0]
        assert errors.max() <= (12 if path.suffix == ".jpg" else 0.04), path.name


def test_pgm_maxval_is_white_level():
    """With maxval 15, the values 0, 5 and 15 decode to 0, 85 and 255."""
    assert decode_image(b"P5 3 1 15\n\x00\x05\x0f").tolist() == [[0, 85, 255]]


def test_16_bit_file_keeps_precision_among_8_bit_files(faces, directory):
    levels = faces.images[3].astype(np.uint16) * 256 + 77
    Image.fromarray(levels).save(directory / "person1/4.png")
    expected = faces.images / 255
    expected[3] = levels / 65535
    np.testing.assert_allclose(load_faces(directory).images, expected, atol=1e-6)


@pytest.mark.parametrize("encoding", INVALID_ENCODERS)
def test_invalid_image_error_names_file(faces, directory, encoding):
    """One damaged or unusable file makes `data` fail with a message that starts with its relative path."""
    (directory / "person2/3.png").write_bytes(INVALID_ENCODERS[encoding](faces.images[0]))
    assert assert_cli_fails("data", directory).startswith("Error: person2/3.png")


@settings(max_examples=300)
@given(st.sampled_from(list(LOSSLESS_ENCODERS)), st.integers(0, 150), st.binary(min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore")
def test_corrupted_header_decodes_or_raises_user_error(faces, encoding, offset, replacement):
    """With up to 3 bytes overwritten, decoding returns a 2-D array or raises a UserError that names the file."""
    content = LOSSLESS_ENCODERS[encoding](faces.images[0])
    corrupted = content[:offset] + replacement + content[offset + len(replacement) :]
    try:
        assert decode_image(corrupted, "name").ndim == 2
    except UserError as error:
        assert str(error).startswith("name")


@pytest.mark.parametrize("edge_length", [9_500, 100_000])
def test_image_above_pixel_limit_is_rejected_from_header(faces, directory, edge_length):
    """A small PNG file whose header declares more than 80,000,000 pixels fails with an error that states the limit."""
    content = encode_image(faces.images[0], "PNG")
    header = b"IHDR" + struct.pack(">IIBBBBB", edge_length, edge_length, 8, 0, 0, 0, 0)
    checksum = struct.pack(">I", zlib.crc32(header))
    (directory / "person1/1.png").write_bytes(content[:12] + header + checksum + content[33:])
    assert "limit of 80,000,000" in assert_cli_fails("data", directory)


def test_mixed_sizes_error_names_outlier_and_working_options(faces, directory):
    """`run` and `data` name the one transposed image and options that work; a size alone asks for `dataset.fit`."""
    Image.fromarray(faces.images[0].T).save(directory / "person1/1.png")
    config = write_config(dataset="faces")
    message = assert_cli_fails("run", config)
    assert "person1/1.png (24x20)" in message
    assert "dataset.size=20x24" in message
    result = invoke_cli("data", directory)
    assert result.exit_code == 2
    assert result.stderr.strip() == message
    assert "24x20 (1), 20x24 (35)" in result.stdout
    assert "dataset.fit" in assert_cli_fails("run", config, "--set", "dataset.size=20x24")
    suggested_options = [f"--set={setting}" for setting in re.findall(r"--set (dataset\.\w+=\w+)", message)]
    assert invoke_cli("data", directory, *suggested_options).exit_code == 0
    assert len(run_and_read_rows("run", config, *suggested_options)) == 12


def test_public_pgm_with_comment_decodes_and_crlf_damage_is_rejected(data, cases):
    decoded = decode_image((cases / "comment-in-header.pgm").read_bytes())
    np.testing.assert_array_equal(decoded, Image.open(data / "orl/s1/1.pgm"))
    with pytest.raises(UserError, match=r"a\.pgm is damaged: .* CR LF"):
        decode_image((cases / "damaged-by-crlf.pgm").read_bytes(), "a.pgm")
