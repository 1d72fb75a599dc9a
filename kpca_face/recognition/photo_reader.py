"""Reading photos for prediction, in batches. An unreadable file is reported, and does not stop the others."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from kpca_face.datasets.ignored_files import has_image_filename
from kpca_face.datasets.image_formats import VideoError, reject_video
from kpca_face.datasets.images import LazyImage, NotAnImageError
from kpca_face.datasets.preprocessing import NO_FACE, PreprocessedFace, Preprocessor
from kpca_face.datasets.sources.entries import FileEntry, create_file_entry
from kpca_face.errors import KernelError, UserError
from kpca_face.recognition.image_inputs import ImageSource, MemoryImage
from kpca_face.recognition.photo_listing import list_directory_photos
from kpca_face.utils.parallel import ThreadWorkers, limit_blas_threads
from kpca_face.utils.progress import ProgressBar, print_notice
from kpca_face.utils.warning_filters import PILLOW_MODULES, ignore_warnings

MAX_BATCH_SIZE = 256
MAX_BATCH_PIXELS = 50_000_000


@dataclass(frozen=True)
class Unreadable:
    """An image or a directory that `Recognizer.predict` could not read.

    Attributes
    ----------
    image : str
        Its path, or the name of an image in memory, as in `Answer`.
    reason : str
        The complete error message, which includes the path.
    """

    image: str
    reason: str


class Probe(NamedTuple):
    """A face to identify, with the path or the name of its photo."""

    path: str
    face: PreprocessedFace

    @property
    def has_face(self) -> bool:
        """False if `face` is the placeholder for a photo in which no face was detected."""
        return self.face.rejection_reason != NO_FACE


class _InputFile(NamedTuple):
    """A file to read. Only a file that was found in a directory, and not given explicitly, may be skipped."""

    entry: FileEntry
    is_explicit: bool

    @property
    def name(self) -> str:
        """The file's path."""
        return self.entry.path

    def open_image(self) -> LazyImage:
        """Return the image for preprocessing, or raise `UserError` if it cannot be read."""
        if self.is_explicit:
            reject_video(self.entry.read_header(), self.name)  # A video may exceed the limit on an image's bytes.
        return LazyImage(self.name, self.entry.read_bytes())


type _InputPhoto = _InputFile | MemoryImage
type FaceExtractor = Callable[[LazyImage], list[PreprocessedFace]]
type ReadResult = Probe | Unreadable


def read_face_batches(
    groups: Iterable[list[ImageSource]],
    preprocessor: Preprocessor,
    extract_faces: FaceExtractor,
    threads: ThreadWorkers,
) -> Iterator[list[ReadResult]]:
    """Yield batches with a `Probe` for each face in `groups` and an `Unreadable` for each invalid input.

    A photo is released once its faces are extracted, so memory holds one photo per thread.

    Parameters
    ----------
    groups
        Lists of images in memory, files, and directories, which are searched recursively. A group is requested only
        after the batches of the previous one.
    preprocessor
        The model's preprocessing, which determines the batch size and whether threads are used.
    extract_faces
        Returns the faces of one photo, or raises `UserError`.
    threads
        The workers that decode the photos.
    """
    for sources in groups:
        photos: list[_InputPhoto] = []
        for source in sources:
            if isinstance(source, MemoryImage):
                photos.append(source)
                continue
            try:
                photos += _list_input_files(source)
            except (UserError, OSError) as error:
                yield [Unreadable(str(source), str(error))]
        yield from _read_photos(photos, preprocessor, extract_faces, threads)


def _read_photos(
    photos: list[_InputPhoto], preprocessor: Preprocessor, extract_faces: FaceExtractor, threads: ThreadWorkers
) -> Iterator[list[ReadResult]]:
    """Yield the results of `photos`, in batches of a bounded size."""
    width, height = preprocessor.size or (1, 1)
    batch_size = max(min(MAX_BATCH_SIZE, MAX_BATCH_PIXELS // (width * height)), 1)
    file_sizes = [photo.entry.size for photo in photos if isinstance(photo, _InputFile)]
    uses_threads = len(photos) > 1 and preprocessor.should_use_threads(file_sizes)
    map_photos = threads.map_items if uses_threads else map
    read_photo = partial(_read_faces, extract_faces)
    with ProgressBar("Recognizing", len(photos)) as progress_bar:
        for batch_photos in batched(photos, batch_size, strict=False):
            batch: list[ReadResult] = []
            with ignore_warnings(module=PILLOW_MODULES), limit_blas_threads(1):
                for photo_results in map_photos(read_photo, batch_photos):
                    batch += photo_results
                    progress_bar.completed_count += 1
            yield batch


def _list_input_files(path: Path) -> list[_InputFile]:
    """Return the file `path`, or the files in the directory `path` other than links and ignored files."""
    if not path.exists():
        raise UserError(f"{path}: there is no such file or directory")
    if not path.is_dir():
        return [_InputFile(create_file_entry(path, str(path)), is_explicit=True)]
    image_entries = list_directory_photos(path)
    return [_InputFile(replace(entry, path=str(path / entry.path)), is_explicit=False) for entry in image_entries]


def _read_faces(extract_faces: FaceExtractor, photo: _InputPhoto) -> list[ReadResult]:
    """Return a `Probe` for each face in `photo`, one `Unreadable`, or nothing if it is a file that is skipped."""
    try:
        faces = extract_faces(photo.open_image())
    except KernelError:  # The error is in the model, so it would recur for every photo.
        raise
    except UserError as error:
        is_explicit = isinstance(photo, MemoryImage) or photo.is_explicit
        if isinstance(error, VideoError) and not is_explicit:
            print_notice(f"Skipped {photo.name}: {error.kind}.")
            return []
        if is_explicit or not isinstance(error, NotAnImageError) or has_image_filename(photo.name, [""]):
            return [Unreadable(photo.name, str(error))]
        print_notice(f"Skipped {photo.name}: not an image.")
        return []
    return [Probe(photo.name, face) for face in faces]
