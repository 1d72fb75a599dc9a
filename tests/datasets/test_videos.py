"""Videos and animations are named as such, and still images in the same containers are read."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from helpers import assert_cli_fails, assert_cli_succeeds, invoke_cli
from kpca_face.datasets.image_formats import VideoError
from kpca_face.datasets.images import LazyImage
from kpca_face.utils.limits import MAX_IMAGE_FILE_BYTES
from model_helpers import train_ridge_model

VIDEO_HEADERS = {
    "mp4": b"\0\0\0\x20ftypisom\0\0\x02\0isomiso2avc1mp41",
    "mov": b"\0\0\0\x14ftypqt  \0\0\0\0qt  ",
    "qt": b"\0\0\0\x08wide\0\0\x10\0mdat",
    "avi": b"RIFF\n\x10\0\0AVI LIST",
    "webm": b"\x1a\x45\xdf\xa3\x9f\x42\x86\x81\x01",
    "vob": b"\0\0\x01\xba\x44\0\x04\0",
}


def encode_frames(image_format, frame_count):
    """Return a file with `frame_count` uniform frames, of which the first has the gray level 100."""
    register_heif_opener()
    first_frame, *other_frames = [Image.new("RGB", (20, 24), (100 + 50 * index,) * 3) for index in range(frame_count)]
    stream = io.BytesIO()
    first_frame.save(stream, image_format, save_all=True, append_images=other_frames)
    return stream.getvalue()


@pytest.mark.parametrize("container", VIDEO_HEADERS)
def test_video_is_recognized_despite_image_suffix(container):
    """The content decides, not the name."""
    with pytest.raises(VideoError, match=r"a\.jpg is a video\. Export a frame"):
        LazyImage("a.jpg", VIDEO_HEADERS[container] + bytes(100))


@pytest.mark.parametrize("format_name", ["GIF", "PNG", "WebP", "AVIF"])
def test_animation_is_named(format_name):
    """The error names the format."""
    with pytest.raises(VideoError, match=f"a is an animated {format_name}"):
        LazyImage("a", encode_frames(format_name, 2))


@pytest.mark.parametrize(
    ("image_format", "frame_count"), [("GIF", 1), ("WEBP", 1), ("AVIF", 1), ("HEIF", 1), ("HEIF", 2), ("MPO", 2)]
)
def test_still_image_is_read(image_format, frame_count):
    """HEIF and AVIF share the container of MP4, WebP that of AVI, and a camera's further frames are previews."""
    gray = LazyImage("a", encode_frames(image_format, frame_count)).decode_gray()
    np.testing.assert_allclose(gray, np.full((24, 20), 100), atol=3)


def test_videos_beside_photos_are_skipped_with_notice(face_directory):
    """A video past the file size limit is not read. Given by name, it is an error."""
    person_directory = next(face_directory.iterdir())
    video_path = person_directory / "clip.MOV"
    video_path.write_bytes(VIDEO_HEADERS["mov"])
    os.truncate(video_path, MAX_IMAGE_FILE_BYTES + 1)  # The file is sparse.
    assert "videos" in assert_cli_succeeds("data", face_directory).output
    model_path = train_ridge_model(face_directory)

    Path(person_directory, "loop.gif").write_bytes(encode_frames("GIF", 2))
    notices = assert_cli_succeeds("predict", model_path, person_directory, "--closed-set").stderr
    assert f"Skipped 1 file in {person_directory}: videos." in notices
    assert "loop.gif: an animated GIF." in notices
    assert "clip.MOV is a video" in invoke_cli("predict", model_path, video_path, "--closed-set").stderr
    assert "clip.MOV is a video" in assert_cli_fails("data", video_path)
    assert "loop.gif is an animated GIF" in assert_cli_fails("data", face_directory)
