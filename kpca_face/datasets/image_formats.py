"""Opening of image files with Pillow, and rejection of the files that it would decode wrongly without an error."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from PIL import ExifTags, Image, UnidentifiedImageError

from kpca_face.datasets import ignored_files
from kpca_face.datasets.videos import VIDEO_REMEDY, is_video
from kpca_face.errors import UserError
from kpca_face.utils import limits
from kpca_face.utils.libraries import require_library

DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, LookupError, TypeError, RuntimeError, struct.error)
DOCUMENT_SIGNATURES = (b"%P", b"%!", b"PK")  # PDF, PostScript and zip.
HEIF_SIGNATURE = b"ftyp"  # It follows the 4-byte length of the first box.
AVIF_BRANDS = (b"avif", b"avis")  # One follows that signature in the files that Pillow decodes by itself.
CR2_SIGNATURE = b"CR\x02"  # It follows the 8-byte TIFF header.
REDUCED_RESOLUTION_FLAG = 1  # In the TIFF tag NewSubfileType.
TGA_DESCRIPTOR_OFFSET = 17
TGA_ALPHA_DEPTH_MASK = 0x0F
FORMATS_WITH_PREVIEW_FRAMES = ("MPO", "HEIF")  # Cameras write these; the first frame is the photo.
ANIMATION_FORMAT_NAMES = {"GIF": "GIF", "PNG": "PNG", "WEBP": "WebP", "AVIF": "AVIF"}
PLACEHOLDER_PREFIX_LENGTH = 100


class NotAnImageError(UserError):
    """Pillow does not recognize the file. Callers skip it, unless its name suggests an image."""


class VideoError(NotAnImageError):
    """The file `name` is a video or an animation. `kind` says which, such as "an animated GIF"."""

    def __init__(self, name: str, kind: str) -> None:
        super().__init__(name, kind)
        self.name = name
        self.kind = kind

    def __str__(self) -> str:
        """Return the message, with the remedy."""
        return f"{self.name} is {self.kind}. {VIDEO_REMEDY}"


def reject_video(header: bytes, name: str) -> None:
    """Raise `VideoError` if the file `name`, which starts with `header`, is a video."""
    if is_video(header):
        raise VideoError(name, "a video")


@contextmanager
def translate_decoding_errors(name: str, content: bytes) -> Iterator[None]:
    """Convert Pillow's exceptions to a `UserError` about the file `name`, whose bytes are `content`.

    A file that no decoder recognizes raises the subclass `NotAnImageError`.
    """
    try:
        yield
    except UnidentifiedImageError:
        raise NotAnImageError(f"{name} {_describe_unrecognized_file(name, content)}") from None
    except Image.DecompressionBombError:
        raise UserError(f"{name}: past the limit of {limits.MAX_PIXELS_PER_IMAGE:,} pixels. Shrink it.") from None
    except UserError:
        raise
    except DECODING_ERRORS as error:
        raise UserError(f"{name} is truncated or damaged ({error}). Replace or remove it.") from None


def open_image(content: bytes, name: str) -> Image.Image:
    """Return the Pillow image of a file's `content`. Call it within `translate_decoding_errors`.

    `name` is the file's path, for error messages and for recognizing a camera RAW suffix. A TGA file that declares no
    alpha bits is returned as RGB. An EPS file is treated as unrecognized, because decoding it would run PostScript.

    Raises
    ------
    UserError
        If the image is too large, is damaged, has several frames, or is only the preview of a camera RAW file.
        For a video or an animation, it is the subclass `VideoError`.
    """
    reject_video(content, name)
    if content[4:8] == HEIF_SIGNATURE and content[8:12] not in AVIF_BRANDS:
        _register_heif_decoder()
    image = Image.open(io.BytesIO(content))
    limits.enforce_limit(f"{name}: pixels", image.width * image.height, limits.MAX_PIXELS_PER_IMAGE, "Shrink it.")
    if image.format == "PPM":
        _check_netpbm_length(image, content, name)
        return image
    if image.format == "EPS":  # Decoding would run a PostScript program.
        raise UnidentifiedImageError
    if image.format == "TIFF" and _is_preview(image, content, name):
        raise UserError(
            f"{name} is a camera RAW file, or another TIFF whose first image is only a preview. "
            "Export it as JPEG or PNG."
        )
    if image.format == "PNG":
        Image.open(io.BytesIO(content)).verify()  # Decoding alone skips the checksums.
    if getattr(image, "is_animated", False) and image.format not in FORMATS_WITH_PREVIEW_FRAMES:
        if image.format in ANIMATION_FORMAT_NAMES:
            raise VideoError(name, f"an animated {ANIMATION_FORMAT_NAMES[image.format]}")
        raise UserError(f"{name} holds several frames. Save each face as a file of its own.")
    if image.format == "TGA" and image.mode == "RGBA":
        alpha_depth = content[TGA_DESCRIPTOR_OFFSET] & TGA_ALPHA_DEPTH_MASK
        if alpha_depth == 0:  # By the TGA specification, the fourth byte is then padding.
            return image.convert("RGB")
    return image


def _describe_unrecognized_file(name: str, content: bytes) -> str:
    """Return the cause and the remedy for a file that no decoder accepts, to follow its name in a message."""
    if description := ignored_files.describe_placeholder_file(content[:PLACEHOLDER_PREFIX_LENGTH]):
        return description
    if _has_unsupported_suffix(name) or content.startswith(DOCUMENT_SIGNATURES):
        return "is in a format that cannot be read. Export it as JPEG or PNG."
    return "is damaged, or in a format that cannot be read. Replace or remove it."


def _has_unsupported_suffix(name: str) -> bool:
    """Return whether `name` has the suffix of an image format that Pillow cannot decode."""
    return ignored_files.get_suffix(name) in ignored_files.UNSUPPORTED_IMAGE_SUFFIXES


@cache
def _register_heif_decoder() -> None:
    """Import pillow-heif on first use, and register it with Pillow."""
    with require_library("pillow-heif", "reading a HEIC file"):
        from pillow_heif import register_heif_opener

    register_heif_opener()


def _is_preview(image: Image.Image, content: bytes, name: str) -> bool:
    """Return whether the first image of a TIFF container is not the main image, as in a camera's DNG file."""
    tags = image.getexif()
    is_reduced = tags.get(ExifTags.Base.NewSubfileType, 0) & REDUCED_RESOLUTION_FLAG
    is_raw = ExifTags.Base.DNGVersion in tags or content[8:11] == CR2_SIGNATURE
    return bool(is_reduced or is_raw or _has_unsupported_suffix(name))


def _check_netpbm_length(image: Image.Image, content: bytes, name: str) -> None:
    """Raise `UserError` if a binary PGM or PPM file is longer than its header declares.

    Pillow ignores the excess, which reveals an LF to CR LF conversion, as in widely installed copies of ORL.
    If only the header has CR LF line endings, the raster offset of `image` is corrected instead.
    """
    tile = image.tile[0]  # type: ignore[attr-defined]
    if tile.codec_name == "ppm_plain" or image.mode not in ("L", "I", "RGB"):
        return
    is_16_bit = image.mode == "I" or (tile.codec_name == "ppm" and tile.args[-1] > 255)
    bytes_per_sample = 2 if is_16_bit else 1
    raster_length = image.width * image.height * len(image.getbands()) * bytes_per_sample
    excess = content[tile.offset + raster_length :]
    has_crlf_header = content[tile.offset - 1 : tile.offset + 1] == b"\r\n"
    if has_crlf_header and len(excess) == 1:
        image.tile = [tile._replace(offset=tile.offset + 1)]  # type: ignore[attr-defined]
    elif has_crlf_header and excess:
        raise UserError(f"{name} is damaged: a text conversion turned its LF bytes into CR LF. Get a binary copy.")
    elif excess.strip():
        raise UserError(f"{name} is damaged: it has {len(excess)} more bytes than its header says. Replace it.")
