"""The feature interface, and the extraction of features in batches.

Features are immutable and hashable, so equal features are computed once however many kernel terms use them.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from kpca_face.engine.registry import Operator, register_operator
from kpca_face.errors import KernelError
from kpca_face.utils.arrays import Array, Indices, Mapper

BATCH_SIZE = 16  # The filter responses of this many images stay in the CPU cache.
EPSILON = 1e-12  # Added to denominators, so that a constant image causes no division by zero.
TOTAL_VARIATION_SAMPLE_SIZE = 50

# Arrays with one entry per image, by name: "pixels", and optionally others such as "closeup" or stored vectors.
type FeatureInputs = Mapping[str, Array]


class Feature(ABC):
    """A map from one image to one array. It never depends on the other images, so it needs no fitting."""

    @abstractmethod
    def compute_values(self, batch: Batch) -> Array:
        """Return the values for `batch`, of shape (n_images, rows, columns), plus a channel axis for a descriptor."""

    def compute_vectors(self, batch: Batch) -> Array:
        """Return the values for `batch` in the form that kernels compare: by default, one flat row per image."""
        values = batch.get_values(self)
        return values.reshape(len(values), -1)

    @property
    def is_mirror_equivariant(self) -> bool:
        """Whether a mirror image's values are a permutation of the original's, which `mirror_values` applies."""
        return False

    def mirror_values(self, values: Array) -> Array:
        """Return the values of the mirror images, from the originals' `values`. Requires `is_mirror_equivariant`."""
        return values[:, :, ::-1]


class Batch:
    """The inputs of a few images, with a cache of the feature values that were computed from them."""

    def __init__(self, inputs: FeatureInputs, precomputed: Mapping[Feature, Array] | None = None) -> None:
        self.inputs = inputs
        self._cache = dict(precomputed or {})

    def get_values(self, feature: Feature) -> Array:
        """Return the values of `feature` for these images, computing them on first use."""
        if feature not in self._cache:
            self._cache[feature] = feature.compute_values(self)
        return self._cache[feature]


class MirrorBatch(Batch):
    """The mirror images of the images at `indices` in the batch `originals`."""

    def __init__(self, originals: Batch, indices: Indices) -> None:
        inputs = {name: InputFeature(name).mirror_values(values[indices]) for name, values in originals.inputs.items()}
        super().__init__(inputs)
        self._originals = originals
        self._indices = indices

    def get_values(self, feature: Feature) -> Array:
        """Return the values of `feature`. If it is equivariant, they are permuted from the originals' values."""
        if feature.is_mirror_equivariant and feature not in self._cache:
            original_values = self._originals.get_values(feature)[self._indices]
            self._cache[feature] = feature.mirror_values(original_values)
        return super().get_values(feature)


@dataclass(frozen=True)
class InputFeature(Feature):
    """The input array called `name`, unchanged."""

    name: str

    def compute_values(self, batch: Batch) -> Array:
        return batch.inputs[self.name]

    @property
    def is_mirror_equivariant(self) -> bool:
        return True

    def mirror_values(self, values: Array) -> Array:
        """Flip images horizontally. Stored vectors have no horizontal axis, and are returned unchanged."""
        return values[:, :, ::-1] if values.ndim > 2 else values


PIXELS = InputFeature("pixels")
register_operator("image", "pixels", is_input=True)(partial(InputFeature, "pixels"))


@cache
def make_stored_input_operator(name: str) -> Operator:
    """Return the operator by which an expression refers to the vectors that a dataset stores under `name`."""
    return Operator("descriptor", name, partial(InputFeature, name), is_input=True)


class _VectorChunk(NamedTuple):
    """Consecutive rows of one feature's output array."""

    feature: Feature
    first_row: int
    vectors: Array


def extract_features(
    inputs: FeatureInputs,
    features: Sequence[Feature],
    mapper: Mapper = map,
    mirrored_features: Sequence[Feature] = (),
    mirrored_indices: Indices | None = None,
) -> dict[Feature, Array]:
    """Return the vectors of each of `features`, with one row per image of `inputs`.

    Parameters
    ----------
    inputs : FeatureInputs
        The images, and any other arrays with one entry per image.
    features : sequence of Feature
        The features to compute.
    mapper : Mapper
        An order-preserving `map`, which may process batches in parallel.
    mirrored_features : sequence of Feature
        The subset of `features` whose arrays continue with one row per mirror image.
    mirrored_indices : Indices, optional
        The sorted indices of the images to mirror.

    Raises
    ------
    KernelError
        If the shape of a feature differs between images.
    """
    vectors: dict[Feature, Array] = {}
    for feature in features:
        if isinstance(feature, InputFeature) and feature not in mirrored_features:
            vectors[feature] = feature.compute_vectors(Batch(inputs))  # A view, which needs no batches.
    batched_features = [feature for feature in features if feature not in vectors]
    image_count = len(inputs["pixels"])
    if not batched_features or image_count == 0:
        return vectors
    if mirrored_indices is None or not mirrored_features:
        mirrored_indices = np.empty(0, np.intp)
    batch_size = min(BATCH_SIZE, (image_count + 1) // 2)  # Even a small set is divided between two workers.

    def extract_batch(start: int) -> list[_VectorChunk]:
        stop = start + batch_size
        batch = Batch({name: values[start:stop] for name, values in inputs.items()})
        chunks = [_VectorChunk(feature, start, feature.compute_vectors(batch)) for feature in batched_features]
        mirror_start, mirror_stop = mirrored_indices.searchsorted([start, stop]).tolist()
        if mirror_start < mirror_stop:
            mirror_batch = MirrorBatch(batch, mirrored_indices[mirror_start:mirror_stop] - start)
            first_row = image_count + mirror_start
            chunks += [
                _VectorChunk(feature, first_row, feature.compute_vectors(mirror_batch)) for feature in mirrored_features
            ]
        return chunks

    batch_results = mapper(extract_batch, range(0, image_count, batch_size))
    for chunk in chain.from_iterable(batch_results):
        if chunk.first_row == 0:
            mirror_count = len(mirrored_indices) if chunk.feature in mirrored_features else 0
            shape = (image_count + mirror_count, *chunk.vectors.shape[1:])
            vectors[chunk.feature] = np.empty(shape, chunk.vectors.dtype)
        _write_chunk(chunk, vectors[chunk.feature])
    return vectors


def _write_chunk(chunk: _VectorChunk, output: Array) -> None:
    """Copy `chunk` into its rows of `output`, or raise a `KernelError` if their shapes differ."""
    if chunk.vectors.shape[1:] != output.shape[1:]:
        raise KernelError(
            f"{chunk.feature} gives arrays of different shapes for different images: "
            f"{output.shape[1:]} and {chunk.vectors.shape[1:]}. Return the same shape for every image."
        )
    output[chunk.first_row : chunk.first_row + len(chunk.vectors)] = chunk.vectors


def compute_total_variation(images: Array) -> float:
    """Return the mean absolute difference of vertically adjacent pixels, over a sample of `images`.

    The value rises sharply if flattened images were reshaped to the wrong width.
    """
    stride = 1 + len(images) // TOTAL_VARIATION_SAMPLE_SIZE
    sample = images[::stride].astype(np.float32)
    differences = np.diff(sample, axis=1)
    return float(np.abs(differences).mean())
