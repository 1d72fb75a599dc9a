"""Datasets of image files in a directory, an archive or a list: first an index of the files, then their faces."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from kpca_face.config import Dataset
from kpca_face.datasets import ignored_files
from kpca_face.datasets.face_set import DatasetIndex, FaceSet, SourceOrder
from kpca_face.datasets.image_formats import NotAnImageError, VideoError, reject_video
from kpca_face.datasets.images import LazyImage
from kpca_face.datasets.inference.directory_partitions import infer_directory_partitions
from kpca_face.datasets.inference.label_patterns import extract_labels_by_regex
from kpca_face.datasets.inference.path_layout import infer_labels_from_paths, infer_partitioned_labels
from kpca_face.datasets.inference.paths import (
    find_ignored_root_images,
    get_natural_sort_key,
    get_root_prefix_length,
    strip_image_suffix,
)
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.datasets.sources.configured_labels import resolve_configured_labels
from kpca_face.datasets.sources.entries import FileEntry, create_file_entry, normalize_path, open_entries
from kpca_face.datasets.sources.image_lists import resolve_listed_entries
from kpca_face.errors import UserError
from kpca_face.utils.parallel import MAX_QUEUED_TASKS_PER_WORKER, ThreadWorkers
from kpca_face.utils.resources import get_available_memory, require_memory
from kpca_face.utils.warning_filters import PILLOW_MODULES, ignore_warnings

DECODING_BYTES_PER_PIXEL = 8  # Pillow's color image, a grayscale image, and copies of the latter.
SPLIT_MOSAIC_HINT = "If it is a mosaic, cut it into a file for each face, with one directory per person."

type SampleSelector = Callable[[DatasetIndex], DatasetIndex]  # It returns the images that are to be loaded.


class NoImagesError(UserError):
    """A directory or an archive contains no image files."""


class ImageCollection:
    """The files of a directory or an archive, divided into images and skipped files.

    Attributes
    ----------
    files : dict
        The image files by path, in stored order.
    skipped_files : dict
        The paths of the other files, by reason.

    Raises
    ------
    UserError
        If two images have the same path, or a file is named like an image but is not one.
    """

    def __init__(self, entries: list[FileEntry]) -> None:
        self.files: dict[str, FileEntry] = {}
        self.skipped_files: defaultdict[str, list[str]] = defaultdict(list)
        format_errors = {}
        result_directories = ignored_files.find_result_directories({entry.path for entry in entries})
        for entry in entries:
            if reason := _get_skip_reason(entry, result_directories):
                self.skipped_files[reason].append(entry.path)
            elif error := _find_format_error(entry):
                format_errors[entry.path] = error
            elif entry.path in self.files:
                raise UserError(f"two files are named {entry.path}. Remove or rename one.")
            else:
                self.files[entry.path] = entry
        dataset_suffixes = set(map(ignored_files.get_suffix, self.files)) if format_errors else set()
        for path, error in format_errors.items():
            if ignored_files.has_image_filename(path, dataset_suffixes):
                raise error
            reason = ignored_files.VIDEO_REASON if isinstance(error, VideoError) else ignored_files.NON_IMAGE_REASON
            self.skipped_files[reason].append(path)

    def strip_root_prefix(self) -> None:
        """Remove from every path the leading directories that contain the entire dataset."""
        prefix_length = get_root_prefix_length(list(self.files))
        self.files = {path[prefix_length:]: entry for path, entry in self.files.items()}

    def merge_copies(self) -> None:
        """Skip each file such as `x.gif` that has the same pixels as a file `x`.

        The 166-file archive of the Yale Face Database has such a copy. It also stores subject01.centerlight as
        subject01.gif, which is renamed here.
        """
        originals = {}
        for path in self.files:
            stem = strip_image_suffix(path)
            if stem != path and stem in self.files:
                originals[path] = stem
        for path, original in originals.items():
            if original in self.files and _has_equal_pixels(self.files[path], self.files[original]):
                self._skip_files([path], "copies under a second name")
        is_yale = "subject02.centerlight" in self.files
        if is_yale and "subject01.gif" in self.files and "subject01.centerlight" not in self.files:
            self.files["subject01.centerlight"] = self.files.pop("subject01.gif")

    def build_index(self, dataset: Dataset) -> DatasetIndex:
        """Return each image's person and partition, as `dataset` specifies or else as its path implies.

        Unless `dataset.label` or `dataset.labels` is set, images beside the people's directories are moved from `files`
        to `skipped_files`.
        """
        if not (dataset.label or dataset.labels):
            self._skip_files(find_ignored_root_images(list(self.files)), "outside the people's directories")
        paths = sorted(self.files, key=get_natural_sort_key)
        partitions, inner_paths = infer_directory_partitions(paths)
        if dataset.per_person or dataset.labels:
            return DatasetIndex(paths, resolve_configured_labels(len(paths), dataset, paths), partitions)
        if dataset.label:
            return DatasetIndex(paths, extract_labels_by_regex(paths, dataset.label), partitions)
        if not partitions:
            return DatasetIndex(paths, infer_labels_from_paths(paths), partitions)
        # Sort by the path within the partition, which keeps each person's images together.
        order = sorted(
            range(len(paths)),
            key=lambda index: (get_natural_sort_key(inner_paths[index]), partitions[index] != "train"),
        )
        return DatasetIndex(paths, infer_partitioned_labels(paths, inner_paths), partitions).select_samples(order)

    def _skip_files(self, paths: list[str], reason: str) -> None:
        """Move `paths` from `files` to `skipped_files`."""
        for path in paths:
            del self.files[path]
            self.skipped_files[reason].append(path)


def load_image_collection(
    source: Path, dataset: Dataset, preprocessor: Preprocessor, selector: SampleSelector, threads: ThreadWorkers
) -> FaceSet:
    """Load the images that `selector` keeps from the directory or archive `source`, labeled as `dataset` specifies.

    `preprocessor` converts each image to a face, on `threads` if the files are large or need alignment. Python warnings
    are suppressed meanwhile. A source with only one top-level image raises `UserError`, as a possible mosaic.

    Raises
    ------
    NoImagesError
        If `source` contains no images.
    """
    with open_entries(source, dataset.encoding) as entries, ignore_warnings(module=PILLOW_MODULES):
        collection = ImageCollection(entries)
        if not collection.files:
            _reject_video_dataset(source, collection)
            raise NoImagesError(
                f"{source} holds no images. Give a directory with one subdirectory per person, or a file of arrays."
            )
        first_path = next(iter(collection.files))
        if len(collection.files) == 1 and "/" not in first_path:
            raise UserError(f"{source} holds only one picture, {first_path}. {SPLIT_MOSAIC_HINT}")
        collection.strip_root_prefix()
        collection.merge_copies()
        dataset_index = selector(collection.build_index(dataset))
        faces = _decode_faces(source.name, collection.files, dataset_index, preprocessor, threads)
    return replace(
        faces,
        skipped_files=dict(collection.skipped_files),
        has_generated_names=bool(dataset.per_person and not dataset.labels),
    )


def load_person_images(
    source: Path,
    person: str,
    dataset: Dataset,
    preprocessor: Preprocessor,
    selector: SampleSelector,
    threads: ThreadWorkers,
) -> FaceSet:
    """Load one image file, or all images in a directory or archive, with the label `person`.

    Each path starts with the name of the directory or archive, so that `Ann/1.png` and `Bo/1.png` stay distinct.

    Only `encoding` is read from `dataset`. `selector` chooses the images to load, and `preprocessor` converts them to
    faces, on `threads` if that is faster. `NoImagesError` is raised if `source` contains no images.
    """
    is_single_image = source.is_file() and _find_format_error(create_file_entry(source, source.name)) is None
    entries_context: AbstractContextManager[list[FileEntry]]
    if is_single_image:
        container = source.absolute().parent
        entries_context = nullcontext([create_file_entry(source, normalize_path(source.name))])
    else:
        container = source
        entries_context = open_entries(source, dataset.encoding)
    with entries_context as entries, ignore_warnings(module=PILLOW_MODULES):
        collection = ImageCollection(entries)
        if not collection.files:
            _reject_video_dataset(source, collection)
            raise NoImagesError(f"{source} holds no images. Give one image file, or a directory of {person}'s images.")
        collection.merge_copies()
        prefix = container.resolve().name
        files = {normalize_path(f"{prefix}/{path}"): entry for path, entry in collection.files.items()}
        paths = sorted(files, key=get_natural_sort_key)
        dataset_index = selector(DatasetIndex(paths, [person] * len(paths)))
        faces = _decode_faces(source.name, files, dataset_index, preprocessor, threads)
    return replace(faces, skipped_files=dict(collection.skipped_files))


def load_listed_images(
    source: Path,
    image_list: list[tuple[str, str]],
    preprocessor: Preprocessor,
    selector: SampleSelector,
    threads: ThreadWorkers,
) -> FaceSet:
    """Load the images of `image_list`, which holds the path and the person from each line of the file `source`.

    `selector` chooses the images to load, and `preprocessor` converts them to faces, on `threads` if that is faster.
    The paths lose their common root directory, and train and test directories in them become a stored split.
    """
    entries, person_by_path = resolve_listed_entries(source, image_list)
    prefix_length = get_root_prefix_length(list(person_by_path))
    paths = sorted(person_by_path, key=get_natural_sort_key)
    partitions, _ = infer_directory_partitions(paths)
    dataset_index = DatasetIndex(
        paths=[path[prefix_length:] for path in paths],
        person_names=[person_by_path[path] for path in paths],
        partitions=partitions,
        source_order=SourceOrder(
            paths=[path[prefix_length:] for path, _ in image_list], person_names=[person for _, person in image_list]
        ),
    )
    files = {entry.path[prefix_length:]: entry for entry in entries}
    with ignore_warnings(module=PILLOW_MODULES):
        return _decode_faces(source.name, files, selector(dataset_index), preprocessor, threads)


def _reject_video_dataset(source: Path, collection: ImageCollection) -> None:
    """Raise `NoImagesError` if `collection`, which has no images, has videos."""
    if video_paths := collection.skipped_files.get(ignored_files.VIDEO_REASON):
        raise NoImagesError(
            f"{source} holds no images, but videos such as {video_paths[0]}. Export frames as JPEG or PNG."
        )


def _decode_faces(
    name: str,
    files: dict[str, FileEntry],
    dataset_index: DatasetIndex,
    preprocessor: Preprocessor,
    threads: ThreadWorkers,
) -> FaceSet:
    """Return the dataset `name`: those of `files` that are in `dataset_index`, decoded and preprocessed."""
    index_by_path = {path: index for index, path in enumerate(dataset_index.paths)}
    entry_by_index = {index_by_path[path]: entry for path, entry in files.items() if path in index_by_path}
    entries = list(entry_by_index.values())
    uses_threads = preprocessor.should_use_threads([entry.size for entry in entries])
    map_images = _limit_workers(threads, entries, preprocessor).map_lazily if uses_threads else map
    images = map(_open_entry, entries)  # A compressed tar must be read in stored order, and on this thread.
    faces = map_images(lambda image: preprocessor.extract_faces(image)[0], images)
    return FaceSet.from_faces(name, dataset_index, preprocessor, zip(entry_by_index, faces, strict=True))


def _limit_workers(threads: ThreadWorkers, entries: list[FileEntry], preprocessor: Preprocessor) -> ThreadWorkers:
    """Return `threads`, limited to the number of images that can be decoded at once in the available memory.

    `UserError` is raised if the preprocessed dataset and one worker do not fit.
    """
    largest = max(entries, key=lambda entry: entry.size)
    pixel_count = math.prod(_open_entry(largest).decoded_size)
    worker_bytes = DECODING_BYTES_PER_PIXEL * pixel_count + MAX_QUEUED_TASKS_PER_WORKER * largest.size
    if preprocessor.size or preprocessor.align:
        face_bytes = sum(map(math.prod, preprocessor.view_shapes.values()))
    else:
        face_bytes = pixel_count
    dataset_bytes = len(entries) * face_bytes
    available_bytes = get_available_memory(dataset_bytes + threads.core_count * worker_bytes)
    if dataset_bytes > worker_bytes and not preprocessor.size:
        remedy = "Resize them with --set dataset.size=92x112, or give the job more memory."
    else:
        remedy = "Give the job more memory."
    require_memory(dataset_bytes + worker_bytes, available_bytes, f"Photos such as {largest.path} are large. {remedy}")
    return ThreadWorkers(threads.core_count, int((available_bytes - dataset_bytes) // worker_bytes))


def _get_skip_reason(entry: FileEntry, result_directories: tuple[str, ...]) -> str | None:
    """Return the reason to skip `entry` without reading it, or None."""
    if entry.path.startswith(result_directories):
        return "in result directories"
    if reason := ignored_files.get_skip_reason(entry.path):
        return reason
    if entry.link_target is not None:
        return "links that lead to no file"
    return None


def _find_format_error(entry: FileEntry) -> NotAnImageError | None:
    """Return the error if no decoder recognizes `entry`. A file with an image suffix is checked later, when decoded."""
    if strip_image_suffix(entry.path) != entry.path:
        return None
    try:
        reject_video(entry.read_header(), entry.path)
        _open_entry(entry)
    except NotAnImageError as error:
        return error.with_traceback(None)  # The traceback would keep the file's content in memory.
    return None


def _has_equal_pixels(first: FileEntry, second: FileEntry) -> bool:
    """Return whether two image files decode to the same grayscale array."""
    return np.array_equal(_open_entry(first).decode_gray(), _open_entry(second).decode_gray())


def _open_entry(entry: FileEntry) -> LazyImage:
    """Read `entry` and parse its image header."""
    return LazyImage(entry.path, entry.read_bytes())
