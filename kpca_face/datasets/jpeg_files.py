"""Decoding of JPEG files at a reduced scale, and of those that lack the end-of-image marker.

Pillow's switches for both, `MAX_IMAGE_PIXELS` and `LOAD_TRUNCATED_IMAGES`, are not used. They apply to the whole
process, and the second one also accepts a file that lacks pixels.
"""

import io
import math
import threading
from contextlib import nullcontext

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from kpca_face.datasets.jpeg_segments import COEFFICIENTS_PER_BLOCK, END_OF_IMAGE, JpegHeader, find_last_scan_end
from kpca_face.utils import limits
from kpca_face.utils.resources import get_available_memory, require_memory

REDUCTION_FACTORS = (1, 2, 4, 8)  # The decoder can divide the width and height by these.
BYTES_PER_COEFFICIENT = 2
MAX_BLOCKS_PER_BYTE = 8  # Each block has a Huffman code of at least one bit.
# Entropy-coded data that starts with different Huffman codes, since several codes may mean "no more coefficients".
# The first is all ones, with 0xFF escaped by 0x00.
PROBE_SUFFIXES = (b"\xff\x00" * 64, *(bytes(range(first_byte, 0xFF)) for first_byte in (0x49, 0x92, 0xC9, 0xE4)))

_COEFFICIENT_BUFFER_LOCK = threading.Lock()  # Only one thread at a time holds the coefficients of an oversized image.


class JpegFile:
    """A baseline or progressive JPEG file. Create and use it within `translate_decoding_errors`.

    Parameters
    ----------
    name : str
        The name of the file in error messages.
    content : bytes
        The bytes of the file.
    header : JpegHeader
        The parsed header of `content`.

    Attributes
    ----------
    size : tuple of int
        The width and height at full resolution, before any EXIF orientation.
    min_reduction : int
        The smallest of `REDUCTION_FACTORS` at which the image is within the limit of pixels.
    """

    def __init__(self, name: str, content: bytes, header: JpegHeader) -> None:
        self.size = header.size
        self.min_reduction = find_min_reduction(header.size)
        self._name = name
        self._content = content
        self._header = header
        if header.block_count > MAX_BLOCKS_PER_BYTE * len(content):
            width, height = header.size
            raise EOFError(f"{len(content):,} bytes cannot hold {width}x{height} pixels")
        self._has_large_buffer = self.min_reduction > 1 and header.has_multiple_scans
        if self._has_large_buffer:
            limits.enforce_limit(
                f"{name}: bytes to decode a progressive JPEG",
                self._buffer_bytes,
                limits.MAX_JPEG_BUFFER_BYTES,
                "Shrink it, or save it as a baseline JPEG.",
            )
        self._has_end_marker = content.rfind(END_OF_IMAGE, header.first_scan.stop) >= 0

    def open_metadata(self) -> Image.Image:
        """Return a Pillow image for reading the mode and the EXIF tags. It has no pixel data."""
        return self._open_header(self.min_reduction)

    def decode_image(self, reduction: int) -> Image.Image:
        """Return the image with its width and height divided by `reduction`, which is at least `min_reduction`.

        Raises
        ------
        EOFError
            If the file ends before its last pixel.
        """
        if not self._has_end_marker:
            self._content = self._restore_end_marker()
            self._has_end_marker = True
        return self._decode_content(self._content, reduction)

    @property
    def _buffer_bytes(self) -> int:
        """The size of all coefficients, which the decoder holds for a file with several scans at any reduction."""
        return self._header.block_count * COEFFICIENTS_PER_BLOCK * BYTES_PER_COEFFICIENT

    def _restore_end_marker(self) -> bytes:
        """Return the content with an end-of-image marker, or raise `EOFError` if more than that marker is missing.

        At the marker, the decoder substitutes zeros for any missing bits, and Pillow discards its warning. The last
        scan is therefore complete if other bits in that position give the same pixels.
        """
        scan_end = find_last_scan_end(self._content, self._header)
        if scan_end is None:
            raise EOFError("a scan or a restart interval is missing")
        content = self._content[:scan_end]
        pixels = self._decode_content(content + END_OF_IMAGE, self.min_reduction).tobytes()
        for suffix in PROBE_SUFFIXES:
            if self._decode_content(content + suffix + END_OF_IMAGE, self.min_reduction).tobytes() != pixels:
                raise EOFError("its data ends before the last pixel")
        return content + END_OF_IMAGE

    def _open_header(self, reduction: int) -> JpegImageFile:
        """Open a header that declares the reduced size, to which Pillow then applies its decompression bomb check."""
        header = self._header.build_resized_header(self._content, reduce_size(self.size, reduction))
        return JpegImageFile(io.BytesIO(header))

    def _decode_content(self, content: bytes, reduction: int) -> Image.Image:
        """Return the loaded image of `content`, which has this file's header, at 1 / `reduction` of its size."""
        image = self._open_header(reduction)
        image.fp = io.BytesIO(content)  # The decoder reads the real header again, and scales the image to fit.
        image.decoderconfig = (reduction, 0)  # As `draft` sets it.
        image.decodermaxblock = len(content)  # One decoder call avoids contention for the GIL.
        with _COEFFICIENT_BUFFER_LOCK if self._has_large_buffer else nullcontext():
            if self._has_large_buffer:
                remedy = f"{self._name} is a large progressive JPEG. Shrink it, or save it as a baseline JPEG."
                require_memory(self._buffer_bytes, get_available_memory(self._buffer_bytes), remedy)
            image.load()
        return image


def reduce_size(size: tuple[int, int], reduction: int) -> tuple[int, int]:
    """Return the width and height in `size` divided by `reduction`, rounded up as the decoder does."""
    width, height = size
    return math.ceil(width / reduction), math.ceil(height / reduction)


def find_min_reduction(size: tuple[int, int]) -> int:
    """Return the smallest of `REDUCTION_FACTORS` that brings `size` within the limit. The last suffices for a JPEG."""
    for reduction in REDUCTION_FACTORS[:-1]:
        if math.prod(reduce_size(size, reduction)) <= limits.MAX_PIXELS_PER_IMAGE:
            return reduction
    return REDUCTION_FACTORS[-1]
