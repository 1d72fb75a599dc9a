"""The comment by which an annotated copy is recognized, wherever it is stored and whatever its name is."""

import hashlib
import os
import re

MARKER_PREFIX = "kpca-face annotated copy "
MARKER_PATTERN = re.compile(MARKER_PREFIX.encode() + rb"[0-9a-f]{64}")


def compute_marker(filename: str, content: bytes) -> str:
    """Return the comment for the annotated copy of the photo with this `filename` and `content`."""
    digest = hashlib.sha256(os.fsencode(filename))
    digest.update(content)
    return MARKER_PREFIX + digest.hexdigest()


def find_marker(header: bytes) -> str | None:
    """Return the marker of a file that starts with `header`, or None if it is not an annotated copy."""
    match = MARKER_PATTERN.search(header)
    return match[0].decode() if match else None
