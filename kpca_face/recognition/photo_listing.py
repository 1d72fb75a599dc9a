"""Selection of the files in a directory that are read as photos."""

from collections import Counter
from pathlib import Path

from kpca_face.datasets.ignored_files import get_skip_reason
from kpca_face.datasets.sources.entries import FileEntry, iter_directory_entries
from kpca_face.datasets.videos import is_video
from kpca_face.errors import UserError
from kpca_face.recognition.annotation_marker import find_marker
from kpca_face.utils.progress import print_notice
from kpca_face.utils.text import format_count


def list_directory_photos(directory: Path) -> list[FileEntry]:
    """Return the files under `directory` that may be photos, and print a notice for each kind of skipped file.

    Raises
    ------
    UserError
        If no file remains.
    """
    photo_entries = []
    skipped_counts: Counter[str] = Counter()
    for entry in iter_directory_entries(directory):
        if reason := _get_photo_skip_reason(entry):
            skipped_counts[reason] += 1
        else:
            photo_entries.append(entry)
    for reason, skipped_count in skipped_counts.items():
        print_notice(f"Skipped {format_count(skipped_count, 'file')} in {directory}: {reason}.")
    if not photo_entries:
        raise UserError(f"{directory} holds no images")
    return photo_entries


def _get_photo_skip_reason(entry: FileEntry) -> str | None:
    """Return the reason to skip `entry`, judged by its path and its header, or None."""
    if entry.link_target is not None or get_skip_reason(entry.path):
        return "system files, backups or documents"
    header = entry.read_header()
    if is_video(header):
        return "videos"
    if find_marker(header):
        return "annotated copies from --draw"
    return None
