"""Loading the config and the face set that the Python API's arguments describe."""

from pathlib import Path
from typing import Any

from kpca_face.api.arguments import (
    PATH_TYPES,
    DataSource,
    StrPath,
    validate_optional_arguments,
    validate_required_arguments,
)
from kpca_face.config import Config, ConfigSource, load_config, load_dataset
from kpca_face.config.overrides import Settings
from kpca_face.datasets import loading
from kpca_face.datasets.face_set import FaceSet
from kpca_face.errors import UserError

# The dataset keys that say where the images come from. They do not apply to data in memory.
DATASET_SOURCE_KEYS = ("name", "path", "people", "images", "seed")


def load_faces(source: StrPath, *, size: Any = None, label: str | None = None, settings: Settings = ()) -> FaceSet:
    """Load a dataset of labeled face images.

    Parameters
    ----------
    source : str or path
        The name of a dataset, such as ``"orl"`` or ``"synthetic"``, or a directory, archive or array file.
    size : str or tuple of int, optional
        The size to which the images are resized, as ``"WIDTHxHEIGHT"`` or (width, height).
    label : str, optional
        A regular expression whose first group extracts the person from a path. By default, labels are inferred.
    settings : dict or list of str, optional
        Other dataset keys, such as ``{"dataset.align": True}``.

    Returns
    -------
    FaceSet
        Its `images` have the shape (n_images, height, width).

    Raises
    ------
    UserError
        If `source` cannot be read, or if its labels or layout are ambiguous.
    """
    validate_required_arguments(source=source)
    validate_optional_arguments(label=label, settings=settings)
    dataset = load_dataset(_normalize_source(source), size, label, settings)
    return loading.load_faces(dataset)


def resolve_config(config: ConfigSource, data: DataSource, settings: Settings, reference: str | None = None) -> Config:
    """Return the experiment `config` with `settings` and `reference` applied, and with `data` as its dataset."""
    validate_required_arguments(config=config)
    validate_optional_arguments(settings=settings)
    settings = settings or ()
    if isinstance(data, PATH_TYPES):
        return load_config(config, data=_normalize_source(data), settings=settings, reference=reference)
    resolved_config = load_config(config, settings=settings, reference=reference, has_in_memory_data=True)
    dataset = resolved_config.dataset.model_copy(update=dict.fromkeys(DATASET_SOURCE_KEYS))
    return resolved_config.model_copy(update={"dataset": dataset})


def load_face_set(config: Config, data: DataSource | None, labels: Any, jobs: int | None) -> FaceSet:
    """Return the preprocessed faces of `data` if it is in memory, and otherwise those that `config` names."""
    if isinstance(data, tuple | list) and len(data) == 2 and labels is None:
        data, labels = data
    is_array = data is not None and not isinstance(data, (*PATH_TYPES, FaceSet))
    if is_array and labels is None:
        raise UserError(
            f"data must be a name, a path, a FaceSet or an array with labels, but it is {type(data).__name__} "
            "and labels is None. For an array, pass one label per sample."
        )
    if not is_array and labels is not None:
        raise UserError(f"labels requires data to be an array, not {type(data).__name__}. Omit labels.")
    if is_array:
        from kpca_face.datasets.sources.arrays import build_face_set_from_arrays

        data = build_face_set_from_arrays(data, labels)
    in_memory_faces = data if isinstance(data, FaceSet) else None
    return loading.load_experiment_faces(config, in_memory_faces, jobs)


def _normalize_source(source: StrPath) -> str | Path:
    """Return a path-like object as a `Path`. A string is unchanged, because it may be the name of a dataset."""
    return source if isinstance(source, str) else Path(source)
