"""A uniform listing of the files in a directory or an archive. Archives are read without unpacking."""

import errno
import os
import posixpath
import stat
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kpca_face.datasets import ignored_files
from kpca_face.datasets.inference.paths import get_natural_sort_key
from kpca_face.datasets.videos import VIDEO_REMEDY, is_video
from kpca_face.errors import UserError
from kpca_face.utils import limits

if TYPE_CHECKING:
    import tarfile
    import zipfile

ZIP_UTF8_FLAG = 0x800
ZIP_UNIX_MODE_SHIFT = 16  # The mode is in the high bits of a member's external attributes.
MAX_LINK_TARGET_BYTES = 4096
WINDOWS_LINK_CYCLE_ERROR = 1921  # ERROR_CANT_RESOLVE_FILENAME, which Python does not map to ELOOP.
HEADER_BYTES = 256
TAR_BLOCK_BYTES = 512
TAR_SIGNATURE = b"ustar"
TAR_SIGNATURE_OFFSET = 257
SUPPORTED_ARCHIVE_SIGNATURES = (b"PK", b"\x1f\x8b", b"BZh", b"\xfd7z")  # zip, gzip, bzip2 and xz
UNSUPPORTED_ARCHIVE_SIGNATURES = (b"Rar!", b"7z")


@dataclass(frozen=True)
class FileEntry:
    """A file in a directory or an archive.

    Attributes
    ----------
    path : str
        The relative path, as `normalize_path` returns it.
    size : int
        The uncompressed size in bytes.
    opener : callable
        A function that returns the file's content.
    link_target : str, optional
        The target of a link that does not resolve to a file. It is None for any other entry.
    disk_path : str, optional
        The path of a regular file as the file system spells it. It is None for a member of an archive.
    """

    path: str
    size: int
    opener: Callable[[], bytes]
    link_target: str | None = None
    disk_path: str | None = None

    def read_header(self) -> bytes:
        """Return the first `HEADER_BYTES` of a file on disk, and no bytes for any other entry.

        An unreadable file also gives no bytes, since `read_bytes` reports its error.
        """
        if self.disk_path is None:
            return b""
        try:
            with Path(self.disk_path).open("rb", buffering=0) as stream:
                return stream.read(HEADER_BYTES)
        except OSError:
            return b""

    def read_bytes(self) -> bytes:
        """Return the file's content, or raise `UserError` if it is too large or unreadable."""
        limits.enforce_limit(f"{self.path}: bytes", self.size, limits.MAX_IMAGE_FILE_BYTES, "Shrink or remove it.")
        try:
            return self.opener()
        except Exception as error:  # The archive formats and codecs share no base exception.
            raise UserError(f"{self.path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def create_file_entry(path: Path, name: str) -> FileEntry:
    """Return an entry called `name` for the existing file at `path`."""
    disk_path = str(path) if path.is_file() else None  # Reading the header of a pipe would consume it.
    return FileEntry(name, path.stat().st_size, path.read_bytes, disk_path=disk_path)


def normalize_path(path: str) -> str:
    """Return `path` in Unicode NFC, with undecodable bytes escaped, and without empty or "." components."""
    text = path.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
    components = unicodedata.normalize("NFC", text).split("/")
    return "/".join(component for component in components if component not in ("", "."))


@contextmanager
def open_entries(source: Path, encoding: str | None = None) -> Iterator[list[FileEntry]]:
    """Yield the files of `source` in stored order, which is the only fast order to read a compressed tar.

    Parameters
    ----------
    source : Path
        A directory, or a zip or tar archive.
    encoding : str, optional
        The encoding of an archive's file names. The default is UTF-8.

    Raises
    ------
    UserError
        If `source` is damaged, is not a supported archive, or exceeds a limit.
    """
    if source.is_dir():
        yield _collect_entries(iter_directory_entries(source), source, is_archive=False)
        return
    import lzma
    import tarfile
    import zipfile
    import zlib

    try:
        if zipfile.is_zipfile(source) and not tarfile.is_tarfile(source):
            with zipfile.ZipFile(source) as zip_archive:
                entries = _resolve_links(_iter_zip_entries(zip_archive, encoding))
                yield _collect_entries(entries, source, is_archive=True)
        else:
            with tarfile.open(source, encoding=encoding or "utf-8") as tar_archive:
                entries = _resolve_links(_iter_tar_entries(tar_archive))
                yield _collect_entries(entries, source, is_archive=True)
    except tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError:
        raise UserError(f"{source} {_describe_unreadable_archive(source)}") from None


def iter_directory_entries(
    directory: Path, prefix: str = "", ancestors: frozenset[str] = frozenset()
) -> Iterator[FileEntry]:
    """Yield the files under `directory` in natural order, with `prefix` before each path.

    Symbolic links are followed, except to `directory` or one of `ancestors`, the real paths being traversed.

    A link that never resolves is yielded with an empty `link_target`, and a pipe or device as an empty file.
    """
    ancestors |= {os.path.realpath(directory)}
    with os.scandir(directory) as iterator:
        children = sorted(iterator, key=lambda child: get_natural_sort_key(child.name))
    for child in children:
        name = prefix + child.name
        if child.is_symlink() and _is_link_cycle(child.path):
            yield FileEntry(normalize_path(name), 0, bytes, link_target="")
        elif not child.is_dir():
            size = child.stat().st_size if child.is_file() else 0
            # A special file is treated as empty, since reading a pipe would block.
            is_special = not child.is_file() and Path(child.path).exists()
            opener = bytes if is_special else partial(_read_file, child.path)
            yield FileEntry(normalize_path(name), size, opener, disk_path=child.path if child.is_file() else None)
        elif os.path.realpath(child.path) not in ancestors:
            yield from iter_directory_entries(Path(child.path), f"{name}/", ancestors)


def _collect_entries(entries: Iterator[FileEntry], source: Path, *, is_archive: bool) -> list[FileEntry]:
    """Return `entries` as a list, raising `UserError` as soon as their number or unpacked size exceeds its limit.

    `source` is named in the error. The size limit applies only if `is_archive`.
    """
    collected = []
    unpacked_bytes = 0
    for entry in entries:
        collected.append(entry)
        if is_archive:
            unpacked_bytes += entry.size
        # This condition avoids formatting two messages for every file.
        if len(collected) > limits.MAX_IMAGES or unpacked_bytes > limits.MAX_UNPACKED_BYTES:
            limits.enforce_limit(f"{source}: files", len(collected), limits.MAX_IMAGES, "Point at the faces alone.")
            limits.enforce_limit(
                f"{source}: bytes unpacked", unpacked_bytes, limits.MAX_UNPACKED_BYTES, "Use fewer images."
            )
    return collected


def _describe_unreadable_archive(source: Path) -> str:
    """Return the cause and the remedy for a file that does not open as an archive, to follow its name in a message."""
    with source.open("rb") as stream:
        header = stream.read(TAR_BLOCK_BYTES)
    if header.startswith(SUPPORTED_ARCHIVE_SIGNATURES) or header.startswith(TAR_SIGNATURE, TAR_SIGNATURE_OFFSET):
        if source.suffix.lower() in (".gz", ".bz2", ".xz") and Path(source.stem).suffix not in (".tar", ""):
            return "is one compressed file. Unpack it, and give what it holds."
        return "is damaged. Get another copy."
    if header.startswith(UNSUPPORTED_ARCHIVE_SIGNATURES):
        return "is an archive of a kind that cannot be read. Unpack it, and give the directory."
    if is_video(header):
        return f"is a video. {VIDEO_REMEDY}"
    return ignored_files.describe_placeholder_file(header) or (
        "is no kind of face set that can be read. Give a directory, a zip or tar archive, a list of images, "
        "or a .mat, .npz, .npy, .h5 or .csv file."
    )


def _is_link_cycle(link: str) -> bool:
    """Return whether resolving the symbolic link at `link` never terminates."""
    try:
        Path(link).stat()
    except OSError as error:
        return error.errno == errno.ELOOP or getattr(error, "winerror", None) == WINDOWS_LINK_CYCLE_ERROR
    return False


def _read_file(path: str) -> bytes:
    """Return the content of the file at `path`. Constructing a `Path` would double the time for a small file."""
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        return stream.read()


def _iter_zip_entries(archive: zipfile.ZipFile, encoding: str | None) -> Iterator[FileEntry]:
    """Yield the files and symbolic links of a zip archive."""
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & ZIP_UTF8_FLAG:
            name = _decode_zip_name(name, encoding)
        link_target = archive.read(member).decode(errors="replace") if _is_zip_link(member) else None
        name = name.replace("\\", "/")
        if not name.endswith("/"):
            yield FileEntry(normalize_path(name), member.file_size, partial(archive.read, member), link_target)


def _is_zip_link(member: zipfile.ZipInfo) -> bool:
    """Return whether `member` is a symbolic link."""
    return stat.S_ISLNK(member.external_attr >> ZIP_UNIX_MODE_SHIFT) and member.file_size < MAX_LINK_TARGET_BYTES


def _decode_zip_name(name: str, encoding: str | None) -> str:
    """Return `name`, which zipfile decoded as code page 437, decoded as `encoding` or UTF-8 instead.

    macOS and Info-ZIP write UTF-8 without setting its flag, and Windows writes the system's code page.
    """
    try:
        return name.encode("cp437").decode(encoding or "utf-8")
    except UnicodeEncodeError:  # zipfile took the name from a Unicode extra field.
        return name
    except UnicodeDecodeError:
        if name.endswith("/") or ignored_files.get_skip_reason(name):
            return name
    raise UserError(
        f"the zip's file names, such as {name}, are not in {encoding or 'UTF-8'}. Name their Windows code page, "
        "such as cp850 (western), cp866 (Russian), cp932 (Japanese), or for Chinese --set dataset.encoding=gbk"
    )


def _iter_tar_entries(archive: tarfile.TarFile) -> Iterator[FileEntry]:
    """Yield the files and links of a tar archive, and raise `EOFError` if it lacks its end marker."""

    def read_member(member: tarfile.TarInfo) -> bytes:
        """Return the content of `member`, which is empty for a special file."""
        stream = archive.extractfile(member)
        return stream.read() if stream else b""

    for member in archive:
        link_target = None
        if member.issym():
            link_target = member.linkname
        elif member.islnk():  # A hard link's target is relative to the archive's root.
            link_target = f"/{member.linkname}"
        if not member.isdir():
            yield FileEntry(normalize_path(member.name), member.size, partial(read_member, member), link_target)
    # tarfile treats a truncated or corrupt header as the end of the archive.
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(TAR_BLOCK_BYTES) != bytes(TAR_BLOCK_BYTES):
        raise EOFError


def _resolve_links(entries: Iterator[FileEntry]) -> Iterator[FileEntry]:
    """Yield an archive's files, then its links, each with the content of its target if the archive holds that."""
    file_by_path = {}
    links = []
    for entry in entries:
        if entry.link_target is None:
            file_by_path[entry.path] = entry
            yield entry
        else:
            links.append(entry)
    for link in links:
        target_path = posixpath.join(posixpath.dirname(link.path), link.link_target or "")
        target = file_by_path.get(normalize_path(posixpath.normpath(target_path)))
        yield replace(target, path=link.path) if target else link
