"""Loading the images that `update` adds, and deciding their labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kpca_face.config import Dataset
from kpca_face.datasets.face_set import FaceSet, compute_flip_invariant_digest
from kpca_face.datasets.inference.paths import strip_image_suffix
from kpca_face.datasets.loading import load_faces
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.datasets.sources.array_files import ARRAY_READERS
from kpca_face.datasets.sources.arrays import apply_pixel_order
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.recognition.gallery import Gallery
from kpca_face.utils.shell import quote_argument

GENERATED_NAME = re.compile(r"person(\d+)")
# Values of dataset.label: the file name without its last part, and the whole file name.
FILE_NAME_LABEL_PATTERNS = (r"([^/]+?)[._ -]+[^/._ -]+\.\w+$", r"([^/]+)\.\w+$")


def load_added_faces(dataset: Dataset, preprocessor: Preprocessor, person: str | None, jobs: int | None) -> FaceSet:
    """Return `dataset`, loaded with the model's `preprocessor`. If `person` is given, it labels every image.

    Raises
    ------
    UserError
        If `dataset` cannot be loaded, or its samples have another shape than the model's.
    """
    if not preprocessor.is_vectors:
        overrides = {
            "size": preprocessor.size,
            "fit": preprocessor.fit,
            "crop": preprocessor.crop,
            "align": preprocessor.align,
        }
        dataset = apply_pixel_order(dataset.model_copy(update=overrides), preprocessor.pixel_order)
    try:
        faces = load_faces(dataset, color=preprocessor.color, jobs=jobs, person=person)
    except UserError as error:
        if person is None and dataset.path and not _has_label_keys(dataset) and _has_only_images(dataset.path):
            raise UserError(f"{error} {_suggest_person(dataset.path)}") from None
        raise
    if faces.is_vectors != preprocessor.is_vectors or faces.size != preprocessor.size:
        raise UserError(f"{faces.name} does not hold the kind or length of vectors that the model was trained on")
    for size in faces.original_size_counts:
        if not preprocessor.supports_size(size):
            raise UserError(preprocessor.describe_shape_mismatch(f"a photo in {faces.name}", size))
    return faces


def check_file_name_labels(faces: FaceSet, dataset: Dataset, enrolled_people: Sequence[str]) -> None:
    """Reject a new person who is inferred from file names alone: `wedding_1.png` has the form of `ann_1.png`."""
    source = dataset.path
    if source is None or source.suffix.lower() in ARRAY_READERS or _has_label_keys(dataset):
        return
    if any("/" in path or strip_image_suffix(path) == path for path in faces.paths):
        return
    new_people = [person for person in faces.people if person not in (*enrolled_people, source.resolve().name)]
    if not new_people:
        return
    remedy = "use one directory per person"
    for pattern in FILE_NAME_LABEL_PATTERNS:
        matches = [re.search(pattern, path) for path in faces.paths]
        if [match and match[1] for match in matches] == list(faces.owners):
            setting = quote_argument(f"dataset.label={pattern}")
            remedy = f"add --set {setting}"
    raise UserError(
        f"--add {source}: only the file names suggest the new people {format_truncated_list(new_people)}. "
        f"{_suggest_person(source)} If those are people, {remedy}."
    )


def renumber_generated_names(faces: FaceSet, galleries: Sequence[Gallery], used_names: Sequence[str]) -> FaceSet:
    """Return `faces` with new generated names, because their numbering starts at person1 in every dataset.

    A person with an image in `galleries` takes that image's label. The others are numbered after `used_names`.
    """
    label_by_digest: dict[str, str] = {}
    for gallery in galleries:
        label_by_digest.update(zip(gallery.digests, gallery.person_names, strict=True))
    matches = map(GENERATED_NAME.fullmatch, used_names)
    last_number = max((int(match[1]) for match in matches if match), default=0)
    new_names = {}
    for person, indices in zip(faces.people, faces.indices_by_class, strict=True):
        digests = [compute_flip_invariant_digest(faces.images[index], faces.is_vectors).hex() for index in indices]
        enrolled_labels = sorted({label_by_digest[digest] for digest in digests if digest in label_by_digest})
        if len(enrolled_labels) > 1:
            raise UserError(
                f"{faces.name} groups images of {format_truncated_list(enrolled_labels)} as one person. "
                "Correct dataset.per_person, or the grouping in the file."
            )
        if enrolled_labels:
            new_names[person] = enrolled_labels[0]
        else:
            last_number += 1
            new_names[person] = f"person{last_number}"
    return replace(faces, owners=[new_names[person] for person in faces.owners])


def _has_label_keys(dataset: Dataset) -> bool:
    """Return whether the user configured how `dataset` is labeled."""
    return bool(dataset.label or dataset.labels or dataset.per_person)


def _has_only_images(source: Path) -> bool:
    """Return whether `source` is an image, or a directory with images and no subdirectory."""
    paths = list(source.iterdir()) if source.is_dir() else [source]
    has_image = any(path.is_file() and strip_image_suffix(path.name) != path.name for path in paths)
    return has_image and not any(path.is_dir() for path in paths)


def _suggest_person(source: Path) -> str:
    """Return a sentence that suggests `--person`, with the name of `source` if it is a directory."""
    name = quote_argument(source.resolve().name) if source.is_dir() else "NAME"
    return f"If every image shows one person, add --person {name}."
