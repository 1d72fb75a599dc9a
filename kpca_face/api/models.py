"""The Python API for training, updating, inspecting and loading models."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from kpca_face.api.arguments import (
    DataSource,
    StrPath,
    validate_optional_arguments,
    validate_required_arguments,
)
from kpca_face.api.inputs import load_face_set, resolve_config
from kpca_face.config import ConfigSource, Split, load_dataset
from kpca_face.config.overrides import Settings
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.recognition.image_paths import find_image_indices
from kpca_face.recognition.inspection import ModelSummary, check_labels, summarize_model
from kpca_face.recognition.locking import lock_model
from kpca_face.recognition.model_file import load_recognizer, require_writable, save_recognizer
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.recognition.suspect_messages import format_warnings
from kpca_face.recognition.training import choose_method, train_recognizer
from kpca_face.recognition.updating import update_recognizer
from kpca_face.utils.parallel import limit_blas_threads
from kpca_face.utils.progress import print_notice
from kpca_face.utils.text import format_count

MAX_PRINTED_WARNINGS = 5
MAX_PRINTED_PEOPLE = 50


def train(
    config: ConfigSource = "photos",
    *,
    data: DataSource,
    labels: Any = None,
    model: StrPath | None = None,
    method: str | None = None,
    settings: Settings = (),
    false_accept: float | None = None,
    jobs: int | None = None,
) -> Recognizer:
    """Fit one method on every image of `data`, and print a notice with the number of images per person.

    Further notices describe the labels that `inspect_model` would report as suspect.

    Parameters
    ----------
    config : str, path or dict, default="photos"
        A config file, the name of a preset, or the content of a config. Of its split, only the seed is used.
    data : str, path, FaceSet, array or tuple
        The images to enroll, in any form that `run` accepts.
    labels : array-like of shape (n_samples,), optional
        The person of each sample, if `data` is an array.
    model : str or path, optional
        The model file to write. By default, nothing is saved.
    method : str, optional
        The name of the method to fit, if `config` defines several.
    settings : dict or list of str, optional
        Overrides for `config`, as for `run`.
    false_accept : float, optional
        The target fraction of impostors' photos that are accepted. The default depends on the method.
    jobs : int, optional
        The number of cores to use. The default is all of them.

    Returns
    -------
    Recognizer

    Raises
    ------
    UserError
        If an argument, the config or the data is invalid, or if `model` cannot be written.
    """
    validate_optional_arguments(model=model, method=method, false_accept=false_accept, jobs=jobs)
    if data is None:
        raise UserError("data is None. Pass the name of a dataset, a path, a FaceSet, or an array with labels.")
    resolved_config = resolve_config(config, data, settings)
    default_split = Split(seed=resolved_config.split.seed)  # Every image is a training image.
    resolved_config = resolved_config.model_copy(update={"split": default_split})
    method = choose_method(resolved_config, method)
    if model is not None:
        require_writable(Path(model))

    model_lock = nullcontext() if model is None else lock_model(Path(model))
    with model_lock, limit_blas_threads(jobs):
        faces = load_face_set(resolved_config, data, labels, jobs)
        recognizer = train_recognizer(resolved_config, method, faces, false_accept, jobs)
        if model is not None:
            save_recognizer(recognizer, Path(model))

    enrolled_names = recognizer.gallery.person_names
    if not enrolled_names:  # A model with Nyström landmarks stores no list of its images.
        enrolled_names = [name for index, name in enumerate(faces.owners) if index not in faces.rejection_reasons]
    _print_image_counts("Added", Counter(enrolled_names))
    _print_suspects(recognizer, model, jobs)
    return recognizer


def update(
    model: StrPath,
    *,
    add: StrPath | Iterable[StrPath] = (),
    remove: str | Iterable[str] = (),
    remove_images: StrPath | Iterable[StrPath] = (),
    person: str | None = None,
    settings: Settings = (),
    jobs: int | None = None,
) -> Recognizer:
    """Add images to a saved model or remove people and images from it, and replace the model file.

    Removals come first. Notices list the number of images that were added or removed for each person, and the labels
    that `inspect_model` would report as suspect.

    Parameters
    ----------
    model : str or path
        The model file.
    add : str, path or iterable of them, optional
        The datasets to enroll.
    remove : str or iterable of str, optional
        The names of the people to remove.
    remove_images : str, path or iterable of them, optional
        The images to remove, by the paths that `inspect_model` lists. A person is removed with their last image.
    person : str, optional
        If given, each path in `add` is one image of this person, or a directory of their images.
    settings : dict or list of str, optional
        The dataset keys that are needed to read `add`.
    jobs : int, optional
        The number of cores to use. The default is all of them.

    Returns
    -------
    Recognizer
        The updated model.

    Raises
    ------
    UserError
        If there is nothing to add or remove, if an argument is invalid, or if `model` cannot be read or written.
    """
    validate_required_arguments(model=model, add=add, remove=remove, remove_images=remove_images)
    validate_optional_arguments(person=person, settings=settings, jobs=jobs)
    added_paths = [add] if isinstance(add, str | PathLike) else add
    added_datasets = [load_dataset(Path(path), None, None, settings) for path in added_paths]
    requested_names = [remove] if isinstance(remove, str) else remove
    removed_names = [unicodedata.normalize("NFC", str(name)) for name in requested_names]
    requested_paths = [remove_images] if isinstance(remove_images, str | PathLike) else remove_images
    removed_paths = [str(path) for path in requested_paths]
    if person is not None and not added_datasets:
        raise UserError(f"--person {person} requires --add PATH, an image or a directory of that person's images.")
    if not added_datasets and not removed_names and not removed_paths:
        raise UserError("there is nothing to change. Pass --add PATH, --remove NAME or --remove-image PATH.")
    model_path = Path(model)
    if not model_path.is_file():
        raise UserError(f"{model_path}: there is no such model file. Create one with kpca-face train.")
    require_writable(model_path)

    with lock_model(model_path), limit_blas_threads(jobs):
        original = load_recognizer(model_path)
        gallery = original.gallery
        removed_indices: set[int] = set()
        if removed_paths and gallery.paths:  # `update_recognizer` rejects a model without paths.
            removed_indices = find_image_indices(removed_paths, gallery.paths, gallery.digests)
        updated = update_recognizer(original, added_datasets, removed_names, jobs, person, removed_indices)
        save_recognizer(updated, model_path)

    removed_counts = Counter(
        name for index, name in enumerate(gallery.person_names) if name in removed_names or index in removed_indices
    )
    kept_counts = Counter(gallery.person_names) - removed_counts
    added_counts = Counter(updated.gallery.person_names) - kept_counts
    _print_image_counts("Removed", removed_counts)
    _print_image_counts("Added", added_counts)
    emptied_people = sorted(removed_counts.keys() - {*updated.people, *removed_names})
    if emptied_people:
        print_notice(f"No longer enrolled, because no image remains: {', '.join(emptied_people)}.")
    _print_suspects(updated, model, jobs, changed_people=added_counts + removed_counts)
    return updated


def inspect_model(path: StrPath) -> ModelSummary:
    """Return the people, images, method and format of a saved model, and the labels that may be wrong.

    The model's networks and plug-ins are not needed.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    ModelSummary

    Raises
    ------
    UserError
        If `path` does not exist, or is not a valid model file.
    """
    validate_required_arguments(path=path)
    return summarize_model(Path(path))


def load_model(path: StrPath) -> Recognizer:
    """Load a model that `train` or `update` saved.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    Recognizer

    Raises
    ------
    UserError
        If `path` does not exist, or is not a valid model file.
    """
    validate_required_arguments(path=path)
    return load_recognizer(Path(path))


def _print_image_counts(verb: str, image_counts: Mapping[str, int]) -> None:
    """Print a notice such as "Added Dana (2 images).", unless `image_counts` is empty."""
    if image_counts:
        entries = [f"{person} ({format_count(count, 'image')})" for person, count in image_counts.items()]
        print_notice(f"{verb} {format_truncated_list(entries, MAX_PRINTED_PEOPLE)}.")


def _print_suspects(
    recognizer: Recognizer, model: StrPath | None, jobs: int | None, changed_people: Collection[str] = ()
) -> None:
    """Print the first warnings about suspect labels, starting with those about `changed_people`."""
    with limit_blas_threads(jobs):
        _, suspects, duplicate_people = check_labels(recognizer.gallery)
    model_path = None if model is None else Path(model)
    for line in format_warnings(suspects, duplicate_people, model_path, MAX_PRINTED_WARNINGS, changed_people):
        print_notice(line)
