"""A summary of a saved model and of its suspect labels, which needs neither the networks nor the plug-ins."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.errors import UserError
from kpca_face.recognition.feature_keys import find_stored_embeddings, format_feature_key
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.image_paths import list_unique_paths
from kpca_face.recognition.label_errors import SuspectReason, find_label_errors
from kpca_face.recognition.model_file import read_stored_model
from kpca_face.recognition.model_schema import ModelHeader, format_feature_array_key
from kpca_face.utils.arrays import Array


class EnrolledPerson(NamedTuple):
    """A person's name, and the paths of their images as `update --remove-image` takes them."""

    person: str
    images: list[str]


class Suspect(NamedTuple):
    """An enrolled image whose label may be wrong.

    Attributes
    ----------
    image : str
        Its path, as `update --remove-image` takes it.
    person : str
        Its label.
    nearest_person : str or None
        The most similar other person, or None if the model has no other.
    reason : {"closer_to_other", "unmatched", "ambiguous"}
        Only with the first does the image match `nearest_person`.
    own_score, nearest_score : float
        Its mean cosine with the other images of `person`, and with those of `nearest_person`.
    """

    image: str
    person: str
    nearest_person: str | None
    reason: SuspectReason
    own_score: float
    nearest_score: float | None


class DuplicatePerson(NamedTuple):
    """A `person` who seems to be `nearest_person` under another name, and the mean cosine between their images.

    `person` has no more images than `nearest_person`, so it is the name to remove in a merge.
    """

    person: str
    nearest_person: str
    score: float


class LabelCheck(NamedTuple):
    """The suspect labels of a gallery, with the strongest evidence first. `is_checked` is False without SFace."""

    is_checked: bool
    suspects: list[Suspect]
    duplicate_people: list[DuplicatePerson]


@dataclass(frozen=True)
class ModelSummary:
    """The contents of a model file.

    Attributes
    ----------
    format_version : int
        The format in which the file is stored.
    made_by : str
        The release that wrote it.
    method : str or None
        The method's name in its config. Format 1 does not store it.
    kernel : str
        The fitted kernel expression, which is empty for a plug-in method.
    classifier : str
    plugins : list of str
        The names of the plug-ins that `predict` and `update` need.
    people : list of EnrolledPerson
        Their `images` are empty if the model does not list its images.
    is_checked : bool
        Whether the labels could be checked. If not, the next two are empty.
    suspects : list of Suspect
    duplicate_people : list of DuplicatePerson
    notes : list of str
        What cannot be shown or checked for this model.
    """

    format_version: int
    made_by: str
    method: str | None
    kernel: str
    classifier: str
    plugins: list[str]
    people: list[EnrolledPerson]
    is_checked: bool
    suspects: list[Suspect]
    duplicate_people: list[DuplicatePerson]
    notes: list[str]


def summarize_model(path: Path) -> ModelSummary:
    """Return the summary of the model file at `path`.

    Raises
    ------
    UserError
        If the file is missing, damaged, not a model or in a newer format.
    """
    stored = read_stored_model(path)
    header = stored.header
    if not _has_consistent_gallery(header, stored.arrays):
        raise UserError(f"{path} is damaged (its header and arrays do not agree). Restore it, or train it again.")
    gallery = Gallery(_read_embeddings(header, stored.arrays), *header.images)
    label_check = check_labels(gallery)
    images_by_person: dict[str, list[str]] = {person: [] for person in header.people}
    for person, image in zip(gallery.person_names, list_unique_paths(gallery.paths, gallery.digests), strict=True):
        images_by_person[person].append(image)
    people = [EnrolledPerson(person, images) for person, images in images_by_person.items()]
    return ModelSummary(
        format_version=stored.format_version,
        made_by=header.made_by,
        method=next(iter(header.config.get("methods", ())), None),
        kernel=header.kernel_expression,
        classifier=header.classifier_name,
        plugins=header.plugin_names,
        people=people,
        is_checked=label_check.is_checked,
        suspects=label_check.suspects,
        duplicate_people=label_check.duplicate_people,
        notes=_list_notes(header, people, label_check.is_checked),
    )


def check_labels(gallery: Gallery) -> LabelCheck:
    """Return the suspect images and people of `gallery`, by its first SFace embedding."""
    features = find_stored_embeddings(gallery.vectors)
    if not features or not gallery.paths:
        return LabelCheck(False, [], [])
    embeddings = gallery.vectors[format_feature_key(features[0])][: len(gallery.paths)]  # Without mirror images.
    people = list(dict.fromkeys(gallery.person_names))
    label_by_person = {person: label for label, person in enumerate(people)}
    labels = np.array([label_by_person[person] for person in gallery.person_names])
    errors = find_label_errors(embeddings, labels)

    paths = list_unique_paths(gallery.paths, gallery.digests)
    suspects = [
        Suspect(
            image=paths[error.image_index],
            person=gallery.person_names[error.image_index],
            nearest_person=None if error.nearest_label is None else people[error.nearest_label],
            reason=error.reason,
            own_score=error.own_score,
            nearest_score=error.nearest_score,
        )
        for error in errors.images
    ]
    image_counts = Counter(gallery.person_names)
    duplicate_people = []
    for pair in errors.duplicates:
        names = [people[pair.second_label], people[pair.first_label]]
        person, nearest_person = sorted(names, key=lambda name: image_counts[name])
        duplicate_people.append(DuplicatePerson(person, nearest_person, pair.score))
    return LabelCheck(True, suspects, duplicate_people)


def _has_consistent_gallery(header: ModelHeader, arrays: Mapping[str, Array]) -> bool:
    """Return whether each image in `header` has an enrolled person, a digest and a row in every feature array."""
    paths, person_names, digests = header.images
    if not len(paths) == len(person_names) == len(digests) or not set(person_names) <= set(header.people):
        return False
    array_keys = map(format_feature_array_key, range(len(header.feature_keys)))
    return all(key in arrays and len(arrays[key]) >= len(paths) for key in array_keys)


def _read_embeddings(header: ModelHeader, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Return the SFace embeddings in `arrays` by feature key, and no other feature."""
    keys = map(format_feature_key, find_stored_embeddings(header.feature_keys))
    return {key: arrays[format_feature_array_key(header.feature_keys.index(key))] for key in keys}


def _list_notes(header: ModelHeader, people: Sequence[EnrolledPerson], is_checked: bool) -> list[str]:
    """Return a sentence for each thing that cannot be shown or checked for this model."""
    if not header.images.paths:
        cause = "has landmarks" if header.config else "was first saved in format 1"
        return [f"This model {cause}, so it has no list of its images, and its labels are not checked."]
    if header.is_vectors:
        return ["This model was trained on vectors, so its labels are not checked."]
    if not is_checked:
        return ["The labels are not checked, because that requires a method with sface, such as the photos preset."]
    if len(people) == 1:
        return ["This model has one person, so its images are compared only with each other."]
    single_image_count = sum(len(person.images) == 1 for person in people)
    if single_image_count:
        return [f"People with one image ({single_image_count:,}) are checked only for being enrolled under two names."]
    return []
