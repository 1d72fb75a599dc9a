"""The Python API for comparing and embedding faces without a model."""

from kpca_face.api.arguments import validate_optional_arguments
from kpca_face.datasets.preprocessing import NO_FACE, NO_MAIN_FACE
from kpca_face.errors import UserError
from kpca_face.recognition.embeddings import iter_embeddings, stack_vectors
from kpca_face.recognition.image_inputs import ImageInput, ImageInputs, group_image_sources, parse_image_source
from kpca_face.recognition.pair_verification import Verification, verify_sources
from kpca_face.recognition.photo_reader import Unreadable
from kpca_face.utils.arrays import Array
from kpca_face.utils.progress import print_notice


def verify_pair(a: ImageInput, b: ImageInput, *, false_accept: float | None = None) -> Verification:
    """Decide whether the main faces of two photos show the same person.

    Parameters
    ----------
    a, b : path, ndarray, Pillow image or bytes
        One photo each, as for `Recognizer.predict`. Their order does not matter.
    false_accept : float, default=0.01
        The upper bound on the fraction of pairs of different people that are accepted.

    Returns
    -------
    Verification

    Raises
    ------
    UserError
        If a photo is invalid or has no clear main face, or if both faces are too poor to compare.
    """
    validate_optional_arguments(false_accept=false_accept)
    return verify_sources(parse_image_source(a, "<image a>"), parse_image_source(b, "<image b>"), false_accept)


def extract_embeddings(images: ImageInputs, *, jobs: int | None = None) -> Array:
    """Return the SFace embedding of the most prominent face in each photo.

    A notice names each photo that has several faces of similar prominence.

    Parameters
    ----------
    images : path, ndarray, Pillow image, bytes, or an iterable of them
        The photos, as for `Recognizer.predict`.
    jobs : int, optional
        The number of cores to use. The default is all of them.

    Returns
    -------
    ndarray of shape (image_count, 128)
        Rows of float32 with unit length, so that their inner product is the cosine.

    Raises
    ------
    UserError
        If a photo is invalid, or has no face.
    """
    validate_optional_arguments(jobs=jobs)
    photos = []
    for result in iter_embeddings(group_image_sources(images), jobs):
        if isinstance(result, Unreadable):
            raise UserError(result.reason)
        if result.rejection_reason == NO_FACE:
            raise UserError(f"{result.image}: no face was detected, so it has no embedding. Leave it out.")
        if result.rejection_reason == NO_MAIN_FACE:
            print_notice(f"{result.image}: {NO_MAIN_FACE}, so the most prominent one is used.")
        photos.append(result)
    return stack_vectors(photos)
