"""Reading images where pillow-heif is not installed."""

import io
import sys

import pytest
from PIL import Image

from kpca_face.datasets import image_formats
from kpca_face.datasets.images import LazyImage
from kpca_face.errors import UserError


def test_only_heic_file_requires_pillow_heif(monkeypatch):
    """An AVIF file has the same container, and is still read."""
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    image_formats._register_heif_decoder.cache_clear()
    stream = io.BytesIO()
    Image.new("RGB", (20, 24)).save(stream, "AVIF")
    assert LazyImage("photo.avif", stream.getvalue()).decode_gray().shape == (24, 20)
    with pytest.raises(UserError, match="pillow-heif"):
        LazyImage("photo.heic", b"\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic")
