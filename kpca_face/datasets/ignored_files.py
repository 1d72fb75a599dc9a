"""Recognition of the files that operating systems, archivers and editors leave beside a dataset's images.

The files that are skipped are specified in docs/data.md, under "Your own set".
"""

import mimetypes
import re
from collections.abc import Collection
from posixpath import basename, splitext

from PIL import Image

NON_IMAGE_REASON = "not images"
VIDEO_REASON = "videos"
SKIP_PATTERNS = {
    "system files": re.compile(
        r"(^|/)(\.[^/]*|__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information)(/|$)"
        r"|(^|/)(e?h?thumbs\.db|desktop\.ini|icon\r)$|:Zone\.Identifier$",
        re.IGNORECASE,
    ),
    # Extended Yale B has 18 files marked .bad, and 38 ambient-light images without a visible face.
    "backups or marked bad": re.compile(r"\.(bad|bak|old|orig|tmp|swp)$|~$|(^|/)#[^/]*#$", re.IGNORECASE),
    "ambient-light shots": re.compile(r"(^|/)yaleB\d+_P\d+_Ambient\.\w+$", re.IGNORECASE),
    # Recognizing these by name avoids trying each of Pillow's decoders on them.
    NON_IMAGE_REASON: re.compile(
        r"(^|/)(readme|licen[cs]e|copying|deadjoe)$"
        r"|\.(txt|md|log|info|ini|[ct]sv|json|xml|ya?ml|html?|pdf|e?ps|docx?|xlsx?|py|m|mat|h5|hdf5|np[yz]"
        r"|zip|tar|t?gz|mpe?g|aae)$",
        re.IGNORECASE,
    ),
}
HEIF_SUFFIXES = (".heic", ".heif")
UNSUPPORTED_IMAGE_SUFFIXES = (".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raw", ".svg")  # Pillow has no decoder.


def get_skip_reason(path: str) -> str | None:
    """Return the reason to skip the file at `path`, judged by the path alone, or None if it may be a face."""
    return next((reason for reason, pattern in SKIP_PATTERNS.items() if pattern.search(path)), None)


def find_result_directories(paths: Collection[str]) -> tuple[str, ...]:
    """Return the kpca-face result directories among `paths`, with trailing slashes. Their figures are not faces.

    `paths` are file paths. A result directory is a subdirectory with both experiment.json and runs.csv.
    """
    directories = {path.removesuffix("experiment.json") for path in paths if path.endswith("/experiment.json")}
    return tuple(directory for directory in directories if f"{directory}runs.csv" in paths)


def describe_placeholder_file(prefix: bytes) -> str | None:
    """Return the cause and the remedy if a file that starts with `prefix` is left by a failed download or checkout.

    Such a file is empty, a Git LFS pointer or a web page. For any other file, the result is None.
    """
    if not prefix:
        return "is empty. Replace or remove it."
    if prefix.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer. Fetch the file with `git lfs pull`."
    if prefix.lstrip().lower().startswith((b"<!doc", b"<html")):
        return "is a web page. Download the file itself."
    return None


def get_suffix(path: str) -> str:
    """Return the extension of `path` in lowercase, with its dot, or an empty string."""
    return splitext(path)[1].lower()


def has_image_filename(path: str, dataset_suffixes: Collection[str]) -> bool:
    """Return whether `path` has the suffix of an image format, or one of `dataset_suffixes`.

    A name without a suffix must also contain a digit, so that a Makefile is not taken for a damaged image.
    """
    suffix = get_suffix(path)
    if not suffix:
        return suffix in dataset_suffixes and any(character.isdigit() for character in basename(path))
    media_type, _ = mimetypes.guess_type(f"_{suffix}")
    if media_type and media_type.startswith("image/"):
        return True
    return suffix in (*dataset_suffixes, *HEIF_SUFFIXES, *UNSUPPORTED_IMAGE_SUFFIXES, *Image.registered_extensions())
