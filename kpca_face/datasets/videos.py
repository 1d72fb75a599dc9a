"""Recognition of video files by their first bytes, so that a large one need not be read."""

import re

FILE_TYPE_BOX = b"ftyp"  # The first box of an ISO base media file. Its 4-byte length precedes it.
MAX_FILE_TYPE_BOX_LENGTH = 256
BRAND_LENGTH = 4
# HEIF, AVIF, Canon's CR3 and M4A audio use the container of MP4.
NON_VIDEO_BRAND_PATTERN = re.compile(rb"m[is]f\d|he[iv][cxms]|avi[fs]|crx |M4[ABP] ")
VIDEO_SIGNATURE_PATTERN = re.compile(
    rb"""
      \0\0\0\x08(wide|free) | (?!P\d)....(moov|mdat)  # QuickTime without a file type box, but not a Netpbm comment
    | RIFF....AVI[ ]
    | \x1a\x45\xdf\xa3  # Matroska and WebM
    | \0\0\x01[\xb3\xba]  # MPEG-1 and MPEG-2
    | \x30\x26\xb2\x75\x8e\x66\xcf\x11  # WMV
    | FLV\x01
    """,
    re.VERBOSE | re.DOTALL,
)
VIDEO_REMEDY = "Export a frame as JPEG or PNG."


def is_video(header: bytes) -> bool:
    """Return whether a file that starts with `header` is a video container."""
    if header[4:8] != FILE_TYPE_BOX:
        return VIDEO_SIGNATURE_PATTERN.match(header) is not None
    box_length = min(int.from_bytes(header[:4]), MAX_FILE_TYPE_BOX_LENGTH)
    brands = header[8:12] + header[16:box_length]  # A version number separates the major and the compatible brands.
    offsets = range(0, len(brands), BRAND_LENGTH)
    return not any(NON_VIDEO_BRAND_PATTERN.match(brands, offset) for offset in offsets)
