"""The marker segments of a JPEG file (ITU-T T.81, Annex B), as far as they show its size and its completeness."""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

START_OF_IMAGE = b"\xff\xd8"
END_OF_IMAGE = b"\xff\xd9"
START_OF_SCAN = 0xDA
DEFINE_RESTART_INTERVAL = 0xDD
PROGRESSIVE_FRAME = 0xC2
HUFFMAN_DCT_FRAMES = (0xC0, 0xC1, PROGRESSIVE_FRAME)  # The other processes are lossless or arithmetic-coded.
SEGMENT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # These markers are followed by a length.
RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
LENGTH_BYTES = 2
FRAME_FIELDS = struct.Struct(">xHHx")  # precision, height, width and component count
FRAME_SIZE_OFFSET = 1  # The height and the width follow the precision.
BLOCK_SIZE = 8
COEFFICIENTS_PER_BLOCK = BLOCK_SIZE**2


class Segment(NamedTuple):
    """The second byte of a marker, and the parameters that follow it. `offset` is their position in the file."""

    marker: int
    offset: int
    payload: bytes

    @property
    def stop(self) -> int:
        """The position after the parameters, where the entropy-coded data of a scan starts."""
        return self.offset + len(self.payload)


@dataclass(frozen=True)
class JpegHeader:
    """The frame header of a Huffman-coded baseline or progressive file.

    Attributes
    ----------
    size : tuple of int
        The width and height in pixels.
    sampling_factors : dict of int to tuple of int
        The horizontal and vertical sampling factor of each component, by its identifier.
    frame, first_scan : Segment
        The frame header and the first scan header.
    """

    size: tuple[int, int]
    sampling_factors: dict[int, tuple[int, int]]
    frame: Segment
    first_scan: Segment

    @property
    def block_count(self) -> int:
        """The number of blocks in all components."""
        return sum(self.count_coded_units([component]) for component in self.sampling_factors)

    @property
    def has_multiple_scans(self) -> bool:
        """Whether the image is spread over several scans, so that a decoder must hold all of its coefficients."""
        is_interleaved = len(_list_scan_components(self.first_scan)) == len(self.sampling_factors)
        return self.frame.marker == PROGRESSIVE_FRAME or not is_interleaved

    def count_coded_units(self, components: list[int]) -> int:
        """Return the number of minimum coded units in a scan of `components`. For one component, they are blocks."""
        unit_count = 1
        for axis, length in enumerate(self.size):
            max_factor = max(factors[axis] for factors in self.sampling_factors.values())
            factor = self.sampling_factors[components[0]][axis] if len(components) == 1 else 1
            unit_count *= math.ceil(length * factor / (max_factor * BLOCK_SIZE))
        return unit_count

    def build_resized_header(self, content: bytes, size: tuple[int, int]) -> bytes:
        """Return `content` up to its first entropy-coded data, with `size` as the declared width and height."""
        width, height = size
        header = bytearray(content[: self.first_scan.stop])
        struct.pack_into(">HH", header, self.frame.offset + FRAME_SIZE_OFFSET, height, width)
        return bytes(header)


def parse_jpeg_header(content: bytes) -> JpegHeader | None:
    """Return the header of `content`, or None unless it is a baseline or progressive JPEG file with a scan."""
    if not content.startswith(START_OF_IMAGE):
        return None
    frame = None
    for segment in _iter_segments(content):
        if segment.marker in HUFFMAN_DCT_FRAMES:
            frame = segment
        elif segment.marker == START_OF_SCAN:
            return None if frame is None else _build_header(frame, segment)
    return None


def find_last_scan_end(content: bytes, header: JpegHeader) -> int | None:
    """Return the position after the data of the scan that completes the image, whose last interval may be truncated.

    The result is None if `content` lacks that scan or one of its restart intervals.
    """
    pending_coefficients = set(product(header.sampling_factors, range(COEFFICIENTS_PER_BLOCK)))
    restart_interval = 0
    for segment in _iter_segments(content):
        if segment.marker == DEFINE_RESTART_INTERVAL:
            restart_interval = int.from_bytes(segment.payload)
        if segment.marker != START_OF_SCAN:
            continue
        components = _list_scan_components(segment)
        pending_coefficients -= set(product(components, _list_completed_coefficients(segment, header)))
        if pending_coefficients:
            continue
        next_marker = SEGMENT_MARKER.search(content, segment.stop)
        scan_data = content[segment.stop : next_marker.start() if next_marker else None]
        if restart_interval:
            expected_count = math.ceil(header.count_coded_units(components) / restart_interval)
            if 1 + len(RESTART_MARKER.findall(scan_data)) < expected_count:
                return None
        return segment.stop + len(scan_data.rstrip(b"\xff"))  # A final 0xFF is the first half of a marker.
    return None


def _iter_segments(content: bytes) -> Iterator[Segment]:
    """Yield the segments of `content`, up to any that is truncated. Entropy-coded data is skipped."""
    position = 0
    while match := SEGMENT_MARKER.search(content, position):
        offset = match.end() + LENGTH_BYTES
        position = match.end() + int.from_bytes(content[match.end() : offset])
        if max(offset, position) > len(content):
            return
        yield Segment(content[match.end() - 1], offset, content[offset:position])


def _build_header(frame: Segment, first_scan: Segment) -> JpegHeader:
    """Return the header with the size and the components that `frame` declares."""
    height, width = FRAME_FIELDS.unpack_from(frame.payload)
    sampling_factors = {}
    for component, packed_factors in struct.iter_unpack("BBx", frame.payload[FRAME_FIELDS.size :]):
        sampling_factors[component] = _split_nibbles(packed_factors)
    if not sampling_factors or not all(map(all, sampling_factors.values())):
        raise ValueError("invalid sampling factors")
    return JpegHeader((width, height), sampling_factors, frame, first_scan)


def _list_scan_components(scan: Segment) -> list[int]:
    """Return the identifiers of the components in `scan`. Each is followed by a byte that selects its tables."""
    component_count = scan.payload[0]
    return list(scan.payload[1 : 1 + 2 * component_count : 2])


def _list_completed_coefficients(scan: Segment, header: JpegHeader) -> range:
    """Return the zigzag indices of the coefficients whose least significant bit is in `scan`."""
    if header.frame.marker != PROGRESSIVE_FRAME:
        return range(COEFFICIENTS_PER_BLOCK)
    first_index, last_index, bit_positions = scan.payload[-3:]
    _, lowest_bit = _split_nibbles(bit_positions)
    return range(first_index, last_index + 1) if lowest_bit == 0 else range(0)


def _split_nibbles(byte: int) -> tuple[int, int]:
    """Return the high and the low four bits of `byte`."""
    return byte >> 4, byte & 0x0F
