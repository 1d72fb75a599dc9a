"""The implementation of the commands `verify` and `embed`."""

import json
from pathlib import Path

from kpca_face.api.face_comparison import verify_pair
from kpca_face.cli.parsing import show_error
from kpca_face.datasets.preprocessing import NO_FACE, NO_MAIN_FACE
from kpca_face.errors import UserError
from kpca_face.recognition.embeddings import (
    EmbeddedPhoto,
    iter_embeddings,
    save_embeddings,
    stack_vectors,
    validate_output_path,
)
from kpca_face.recognition.photo_reader import Unreadable
from kpca_face.utils.progress import print_notice
from kpca_face.utils.text import escape_control_characters, format_count

CONSEQUENCE_BY_REASON = {NO_FACE: "its row is all zeros", NO_MAIN_FACE: "the most prominent one is used"}


def verify_photos(first_path: Path, second_path: Path, output_format: str, false_accept: float | None) -> None:
    """Print whether two photos show the same person, as "text" or "json". `false_accept` is a fraction or None."""
    result = verify_pair(first_path, second_path, false_accept=false_accept)
    if output_format == "json":
        record = {"same": result.same, "score": result.score, "decision_threshold": result.decision_threshold}
        print(json.dumps(record, indent=2))
        return
    verdict = "Same person" if result.same else "Different people"
    print(f"{verdict}: the score is {result.score:.3f}, and the decision threshold is {result.decision_threshold:.3f}.")


def embed_photos(source: Path, output_path: Path, output_format: str, jobs: int | None) -> int:
    """Save an embedding for each photo in `source`, print a summary, and return the number of unreadable files.

    Parameters
    ----------
    source
        An image file, or a directory. The saved paths are relative to the directory, as in a dataset.
    output_path
        The .npz file to write.
    output_format
        "text" or "json".
    jobs
        The number of cores, or None for all.
    """
    validate_output_path(output_path)
    results = list(iter_embeddings([[source]], jobs))
    photos = [result for result in results if isinstance(result, EmbeddedPhoto)]
    unreadable_files = [result for result in results if isinstance(result, Unreadable)]
    for unreadable_file in unreadable_files:
        show_error(unreadable_file.reason)
    if unreadable_files and not photos:
        return len(unreadable_files)
    if all(photo.rejection_reason == NO_FACE for photo in photos):
        raise UserError(f"no face was detected in {source}, so {output_path} was not written. Use photos of faces.")
    for photo in photos:
        if photo.rejection_reason:
            consequence = CONSEQUENCE_BY_REASON[photo.rejection_reason]
            print_notice(f"{photo.image}: {photo.rejection_reason}, so {consequence}.")

    root_directory = source if source.is_dir() else source.parent
    relative_paths = [Path(photo.image).relative_to(root_directory).as_posix() for photo in photos]
    save_embeddings(output_path, relative_paths, stack_vectors(photos))
    if output_format == "json":
        print(_format_embedding_summary(output_path, photos, unreadable_files))
    else:
        print(escape_control_characters(f"Saved {format_count(len(photos), 'embedding')} in {output_path}"))
    return len(unreadable_files)


def _format_embedding_summary(
    output_path: Path, photos: list[EmbeddedPhoto], unreadable_files: list[Unreadable]
) -> str:
    """Return the JSON summary of `embed`."""
    summary = {
        "file": str(output_path),
        "image_count": len(photos),
        "no_face": [photo.image for photo in photos if photo.rejection_reason == NO_FACE],
        "no_main_face": [photo.image for photo in photos if photo.rejection_reason == NO_MAIN_FACE],
        "unreadable": [unreadable_file.image for unreadable_file in unreadable_files],
    }
    return json.dumps(summary, indent=2)
