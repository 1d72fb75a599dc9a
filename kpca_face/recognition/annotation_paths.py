"""The output paths of annotated copies, which mirror the input directories and never replace another file."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from kpca_face.datasets.ignored_files import HEIF_SUFFIXES
from kpca_face.datasets.sources.entries import create_file_entry, iter_directory_entries
from kpca_face.recognition.annotation_marker import compute_marker, find_marker
from kpca_face.utils.files import MAX_FILENAME_BYTES
from kpca_face.utils.progress import print_notice

PRESERVED_SUFFIXES = (".jpg", ".jpeg", ".png")


class Photo(NamedTuple):
    """A photo's name in the predictions, its path on disk, and the relative directory of its copy."""

    name: str
    path: Path
    subdirectory: Path


class AnnotatedCopy(NamedTuple):
    """A file to write for `photo`, with `marker` as its comment."""

    photo: Photo
    output_path: Path
    marker: str


def locate_photos(names: Sequence[str], input_paths: Sequence[Path]) -> list[Photo]:
    """Return the photos that predictions for `input_paths` call `names`.

    A name from a directory is in Unicode NFC, so it can differ from the path on disk. If `input_paths` has several
    directories, each `subdirectory` starts with the name of one. Files that share a name are omitted with a notice,
    because their predictions cannot be told apart.
    """
    input_directories = [path for path in dict.fromkeys(input_paths) if path.is_dir()]
    photos_by_name: defaultdict[str, dict[Path, Photo]] = defaultdict(dict)
    for directory in input_directories:
        prefix = Path(directory.resolve().name) if len(input_directories) > 1 else Path()
        try:
            entries = list(iter_directory_entries(directory))
        except OSError:  # The directory was reported as unreadable, and has no predictions.
            continue
        for entry in entries:
            if entry.disk_path:
                path = Path(entry.disk_path)
                photo = Photo(str(directory / entry.path), path, prefix / path.parent.relative_to(directory))
                photos_by_name[photo.name].setdefault(path, photo)

    photos = []
    for name in names:
        matches = list(photos_by_name[name].values()) or [Photo(name, Path(name), Path())]
        if len(matches) == 1:
            photos += matches
        else:
            print_notice(f"Did not draw {name}: {len(matches)} files have this name in Unicode NFC. Rename one.")
    return photos


def plan_copies(photos: Sequence[Photo], output_directory: Path) -> list[AnnotatedCopy]:
    """Create the subdirectories of `output_directory`, and return a copy with a distinct path for each of `photos`.

    The only file that a copy replaces is an earlier copy of the same photo.
    """
    root = _OutputDirectory(output_directory)
    directories = {photo: root.create_subdirectory(photo.subdirectory) for photo in photos}
    copies = []
    for photo in sorted(photos, key=_is_converted):  # a.jpg keeps its name, even if a.heic precedes it.
        marker = compute_marker(photo.path.name, photo.path.read_bytes())
        directory = directories[photo]
        earlier_paths = directory.copies_by_marker[marker]
        if earlier_paths:
            output_path = earlier_paths.pop()
        else:
            output_path = directory.reserve_path(photo.path.stem, _select_suffix(photo))
        copies.append(AnnotatedCopy(photo, output_path, marker))
    return copies


class _OutputDirectory:
    """An existing directory, with the names that are in use and the annotated copies that it already holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.copies_by_marker: defaultdict[str, list[Path]] = defaultdict(list)
        self._used_names: set[str] = set()
        self._counters: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(2))
        self._children: dict[str, _OutputDirectory] = {}
        for child in path.iterdir():
            self._used_names.add(_fold_name(child.name))
            if child.is_file() and (marker := find_marker(create_file_entry(child, child.name).read_header())):
                self.copies_by_marker[marker].append(child)

    def create_subdirectory(self, relative_path: Path) -> _OutputDirectory:
        """Return the directory at `relative_path`, which is created if necessary."""
        directory = self
        for name in relative_path.parts:
            directory = directory._create_child(name)
        return directory

    def reserve_path(self, stem: str, suffix: str) -> Path:
        """Return an unused path, with a number after `stem` if necessary."""
        name = _join_within_limit(stem, suffix)
        counter = self._counters[_fold_name(name)]
        while _fold_name(name) in self._used_names:
            name = _join_within_limit(stem, f"-{next(counter)}{suffix}")
        self._used_names.add(_fold_name(name))
        return self.path / name

    def _create_child(self, name: str) -> _OutputDirectory:
        """Return the subdirectory `name`. Names that some file systems treat as equal share one subdirectory."""
        key = _fold_name(name)
        if key not in self._children:
            child_path = self.path / name
            numbers = count(2)
            while child_path.exists(follow_symlinks=False) and not child_path.is_dir():
                child_path = self.path / _join_within_limit(name, f"-{next(numbers)}")
            child_path.mkdir(exist_ok=True)
            self._used_names.add(_fold_name(child_path.name))
            child_key = _fold_name(child_path.name)
            self._children[key] = self._children.setdefault(child_key, _OutputDirectory(child_path))
        return self._children[key]


def _is_converted(photo: Photo) -> bool:
    """Return whether the copy of `photo` has another suffix than the photo."""
    return photo.path.suffix.lower() not in PRESERVED_SUFFIXES


def _select_suffix(photo: Photo) -> str:
    """Return the suffix of the copy of `photo`: its own for JPEG and PNG, .jpg for HEIC, and otherwise .png."""
    if not _is_converted(photo):
        return photo.path.suffix
    return ".jpg" if photo.path.suffix.lower() in HEIF_SUFFIXES else ".png"


def _fold_name(name: str) -> str:
    """Return a key that is equal for names that differ only in letter case or Unicode normalization."""
    return unicodedata.normalize("NFD", name).casefold()


def _join_within_limit(stem: str, ending: str) -> str:
    """Return `stem` followed by `ending`, with `stem` truncated so that the result fits in `MAX_FILENAME_BYTES`."""
    while len(os.fsencode(stem + ending)) > MAX_FILENAME_BYTES:
        stem = stem[:-1]
    return stem + ending
