"""SFace embeddings of the main face in each photo, without a model, and the file that stores them."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.engine.features.store import FeatureStore
from kpca_face.errors import UserError
from kpca_face.recognition.image_arrays import stack_views
from kpca_face.recognition.image_inputs import ImageSource
from kpca_face.recognition.photo_reader import Probe, Unreadable, read_face_batches
from kpca_face.utils.arrays import Array
from kpca_face.utils.files import open_atomic
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.vision.alignment import ALIGNED_FACE_SIZE
from kpca_face.vision.embedding import MAX_VIEWS, Sface

EMBEDDING = Sface(views=MAX_VIEWS)  # As in the `photos` preset.
EMBEDDING_LENGTH = 128
PREPROCESSOR = Preprocessor(size=(ALIGNED_FACE_SIZE, ALIGNED_FACE_SIZE), align=True, color=True)
FILE_SUFFIX = ".npz"
FILE_MEMBERS = {"paths.npy", "vectors.npy"}


class EmbeddedPhoto(NamedTuple):
    """The embedding of the most prominent face in `image`, which is all zeros if `rejection_reason` is `NO_FACE`."""

    image: str
    vector: Array
    rejection_reason: str


def iter_embeddings(groups: Iterable[list[ImageSource]], jobs: int | None) -> Iterator[EmbeddedPhoto | Unreadable]:
    """Yield one result for each photo in `groups`, in order, using at most `jobs` cores."""
    threads = ThreadWorkers(jobs)
    for batch in read_face_batches(groups, PREPROCESSOR, PREPROCESSOR.extract_faces, threads):
        faces = [item.face for item in batch if isinstance(item, Probe) and item.has_face]
        vectors: Iterator[Array] = iter(())
        if faces:
            store = FeatureStore.from_inputs(stack_views(faces), [EMBEDDING], mapper=threads.map_items)
            vectors = iter(store.vectors[EMBEDDING])
        for item in batch:
            if isinstance(item, Unreadable):
                yield item
            else:
                vector = next(vectors) if item.has_face else np.zeros(EMBEDDING_LENGTH, np.float32)
                yield EmbeddedPhoto(item.path, vector, item.face.rejection_reason)


def stack_vectors(photos: Sequence[EmbeddedPhoto]) -> Array:
    """Return the vectors of `photos`, with shape (len(photos), EMBEDDING_LENGTH)."""
    return np.array([photo.vector for photo in photos], np.float32).reshape(-1, EMBEDDING_LENGTH)


def validate_output_path(path: Path) -> None:
    """Raise `UserError` unless `path` is a new .npz file in an existing directory, or an earlier file of embeddings."""
    if path.suffix.lower() != FILE_SUFFIX:
        raise UserError(f"--out {path} must end in {FILE_SUFFIX}, as in --out embeddings{FILE_SUFFIX}.")
    if not path.parent.is_dir():
        raise UserError(f"--out {path}: there is no directory {path.parent}. Create it first.")
    if path.exists() and not _is_embedding_file(path):
        raise UserError(f"--out {path} exists, and is not a file of embeddings. Choose another name, or delete it.")


def save_embeddings(path: Path, image_paths: Sequence[str], vectors: Array) -> None:
    """Atomically write the arrays `paths` and `vectors` to `path`. Like a model, only its owner can read it."""
    with open_atomic(path, binary=True, private=True) as stream:
        np.savez(stream, paths=np.array(image_paths), vectors=vectors)


def _is_embedding_file(path: Path) -> bool:
    """Return whether `path` holds exactly the arrays that `save_embeddings` writes."""
    try:
        with zipfile.ZipFile(path) as archive:
            return set(archive.namelist()) == FILE_MEMBERS
    except zipfile.BadZipFile, IsADirectoryError:
        return False
