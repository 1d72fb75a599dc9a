"""Descriptors that are computed on demand from the 8-bit images in a gallery, which are several times smaller.

Here a descriptor is any feature that derives from an input image without a network.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kpca_face.engine.features.base import Feature, InputFeature, extract_features
from kpca_face.recognition.feature_keys import format_feature_key
from kpca_face.recognition.gallery import Gallery
from kpca_face.utils.arrays import Array, Mapper

type ViewShapes = Mapping[str, tuple[int, ...]]  # As `Preprocessor.view_shapes`.


def list_sources(feature: Feature) -> list[Feature]:
    """Return `feature`, its source, that feature's source, and so on."""
    source = getattr(feature, "source", None)
    if source is None:
        return [feature]
    return [feature, *list_sources(source)]


def find_descriptor_inputs(features: Iterable[Feature]) -> dict[Feature, InputFeature]:
    """Return the input image of each descriptor among `features`."""
    inputs = {}
    for feature in features:
        root = list_sources(feature)[-1]
        if isinstance(root, InputFeature) and root != feature:
            inputs[feature] = root
    return inputs


def replace_descriptors_with_inputs(features: Sequence[Feature]) -> list[Feature]:
    """Return the distinct `features`, with each descriptor replaced by its input image."""
    inputs = find_descriptor_inputs(features)
    return list(dict.fromkeys(inputs.get(feature, feature) for feature in features))


def compute_descriptors(
    vectors: Mapping[Feature, Array],
    features: Iterable[Feature],
    view_shapes: ViewShapes,
    mirror: bool = False,
    mapper: Mapper = map,
) -> dict[Feature, Array]:
    """Return the vectors of the descriptors among `features`.

    Parameters
    ----------
    vectors
        The flattened input images of those descriptors, without mirror images.
    view_shapes
        The shape of each input image, by name.
    mirror
        Whether each result continues with a row per mirror image.
    """
    input_features = find_descriptor_inputs(features)
    if not input_features:
        return {}
    images = {source.name: vectors[source].reshape(-1, *view_shapes[source.name]) for source in input_features.values()}
    image_count = len(next(iter(images.values())))
    images.setdefault("pixels", np.empty((image_count, 0)))  # `extract_features` takes the image count from it.
    descriptors = list(input_features)
    mirrored_features = descriptors if mirror else []
    return extract_features(images, descriptors, mapper, mirrored_features, np.arange(image_count))


def add_descriptors(
    gallery: Gallery, features: Iterable[Feature], view_shapes: ViewShapes, mapper: Mapper = map
) -> Gallery:
    """Return `gallery` with the descriptors among `features` that it lacks."""
    missing_features = [feature for feature in features if not gallery.has_features([feature])]
    store = gallery.to_feature_store(find_descriptor_inputs(missing_features).values())
    originals = {source: rows[: len(gallery.paths)] for source, rows in store.vectors.items()}
    descriptors = compute_descriptors(originals, missing_features, view_shapes, gallery.has_mirror_images, mapper)
    added_vectors = {format_feature_key(feature): rows for feature, rows in descriptors.items()}
    return replace(gallery, vectors={**gallery.vectors, **added_vectors})


def can_compute_descriptors(gallery: Gallery, features: Iterable[Feature]) -> bool:
    """Return whether `gallery` has the input images of the descriptors among `features`. Formats 1 to 3 lack them."""
    return gallery.has_features(find_descriptor_inputs(features).values())


def remove_descriptors(gallery: Gallery, features: Iterable[Feature]) -> Gallery:
    """Return `gallery` without the descriptors among `features`."""
    removed_keys = set(map(format_feature_key, find_descriptor_inputs(features)))
    return replace(gallery, vectors={key: rows for key, rows in gallery.vectors.items() if key not in removed_keys})
