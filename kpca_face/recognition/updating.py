"""Adding people to a trained model, and removing them."""

from collections.abc import Collection, Sequence
from functools import reduce
from itertools import chain

from kpca_face.config import Dataset, load_config
from kpca_face.datasets.inference.spelling import compute_label_key
from kpca_face.errors import UserError, format_suggestion, format_truncated_list
from kpca_face.protocols.decision import select_policy
from kpca_face.recognition.enrollment import check_file_name_labels, load_added_faces, renumber_generated_names
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.gallery_building import build_gallery, select_enrollable_faces
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.recognition.training import build_training_spec, fit_recognizer, prepare_descriptors
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.utils.progress import print_notice
from kpca_face.utils.text import format_count

MAX_SUGGESTION_CANDIDATES = 1000


def update_recognizer(
    recognizer: Recognizer,
    added: Sequence[Dataset],
    removed: Sequence[str],
    jobs: int | None,
    person: str | None = None,
    removed_indices: Collection[int] = (),
) -> Recognizer:
    """Return `recognizer` fitted again on its gallery, without the people in `removed` and with the `added` images.

    People are removed first, so that one call can replace a person's images.

    Parameters
    ----------
    added
        The datasets to enroll. An image that is already enrolled under the same label is skipped.
    removed
        The names of enrolled people.
    jobs
        The maximum number of cores to use, or None for all.
    person
        The label of every added image, or None to take the labels from the datasets.
    removed_indices
        Further images to remove, as indices into the gallery. A person is removed with their last image.

    Raises
    ------
    UserError
        If the model does not list its images, a name or dataset is invalid, or too few people would remain.
    """
    original_gallery = recognizer.gallery
    preprocessor = recognizer.preprocessor
    threads = ThreadWorkers(jobs)
    if not original_gallery.paths:
        raise UserError("this model keeps no list of its photos: it has landmarks, or is of format 1. Train it again.")
    _require_enrolled(removed, recognizer.people)
    config = load_config(recognizer.config)
    [method] = config.methods
    spec = build_training_spec(config, method)

    kept_indices = [
        index
        for index, name in enumerate(original_gallery.person_names)
        if name not in removed and index not in removed_indices
    ]
    galleries = [original_gallery.select_samples(kept_indices)] if kept_indices else []
    for dataset in added:
        enrolled_people = _list_people(galleries)
        used_names = [*recognizer.people, *enrolled_people]
        faces = load_added_faces(dataset, preprocessor, person, jobs)
        if person is None:
            check_file_name_labels(faces, dataset, used_names)
        faces = select_enrollable_faces(faces)
        if faces.has_generated_names:
            faces = renumber_generated_names(faces, galleries, used_names)
        _check_spellings(faces.people, enrolled_people, f"--add {dataset.path}")
        gallery = build_gallery(faces, spec, threads)
        new_indices = _find_new_images(gallery, galleries)
        if new_indices:
            galleries.append(gallery.select_samples(new_indices))

    person_count = len(_list_people(galleries))
    min_people = select_policy(spec.features).min_people
    if person_count < min_people:
        raise UserError(
            f"--remove would leave too few people to train on: {person_count}, and the minimum is {min_people}. "
            "Add others, or delete the model."
        )
    merged_gallery = reduce(Gallery.merge_gallery, prepare_descriptors(galleries, spec, preprocessor, threads))
    return fit_recognizer(merged_gallery, config, method, preprocessor, recognizer.false_accept, threads, recognizer)


def _require_enrolled(names: Sequence[str], enrolled_people: Sequence[str]) -> None:
    """Raise `UserError` for the first of `names` that is not in `enrolled_people`."""
    for name in names:
        if name not in enrolled_people:
            suggestion = format_suggestion(name, enrolled_people[:MAX_SUGGESTION_CANDIDATES])
            raise UserError(f"--remove: the model has no person named '{name}'. {suggestion}")


def _list_people(galleries: Sequence[Gallery]) -> list[str]:
    """Return the distinct labels in `galleries`, in order of first occurrence."""
    person_names = chain.from_iterable(gallery.person_names for gallery in galleries)
    return list(dict.fromkeys(person_names))


def _check_spellings(added_people: Sequence[str], enrolled_people: Sequence[str], source: str) -> None:
    """Reject a new name that is a variant of an enrolled one. Variants that the model already has are allowed."""
    enrolled_by_key = {compute_label_key(name): name for name in enrolled_people}
    for name in added_people:
        variant = enrolled_by_key.get(compute_label_key(name))
        if variant is not None and name not in enrolled_people:
            raise UserError(
                f"{source}: {variant!r} and {name!r} differ only in case, separators or Unicode form. "
                f"Use the enrolled spelling {variant!r} for the same person, or a distinct name for another."
            )


def _find_new_images(gallery: Gallery, enrolled: Sequence[Gallery]) -> list[int]:
    """Return the indices of the images in `gallery` that `enrolled` lacks under the same label, at any path."""
    enrolled_keys: set[tuple[str, str]] = set()
    for other in enrolled:
        enrolled_keys.update(zip(other.person_names, other.digests, strict=True))
    new_indices = []
    skipped_paths = []
    for index, key in enumerate(zip(gallery.person_names, gallery.digests, strict=True)):
        if key in enrolled_keys:
            skipped_paths.append(gallery.paths[index])
        else:
            new_indices.append(index)
    if skipped_paths:
        print_notice(
            f"Skipped {format_count(len(skipped_paths), 'image')} that the model already holds: "
            f"{format_truncated_list(skipped_paths)}."
        )
    return new_indices
