"""Features that are a neural network's embedding of a face."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kpca_face.engine.features.base import EPSILON, Batch, Feature, InputFeature
from kpca_face.engine.registry import make_count_spec, register_operator
from kpca_face.errors import KernelError
from kpca_face.utils.arrays import Array, to_unit_float64
from kpca_face.utils.cache import get_or_compute
from kpca_face.vision.alignment import ALIGNED_FACE_SIZE, brighten_image
from kpca_face.vision.model_zoo import SFACE

INNER_FACE_REGION = np.s_[36:100, 28:84]  # Of an aligned face, without hair and background.
DARK_FACE_BRIGHTNESS = 0.35  # A face whose median is below this fraction of white is brightened.

register_operator("image", "closeup", is_input=True)(partial(InputFeature, "closeup"))


@dataclass(frozen=True)
class AugmentedView:
    """A test-time augmentation, used if the norm of SFace's output for the original is below `norm_threshold`."""

    norm_threshold: float
    downward_shift: int  # In pixels.
    is_mirrored: bool

    def transform_image(self, rgb: Array) -> Array:
        """Return the aligned face `rgb`, shifted with its edge row repeated, and mirrored if `is_mirrored`."""
        row_indices = np.arange(ALIGNED_FACE_SIZE) - self.downward_shift
        shifted = rgb.take(row_indices, axis=0, mode="clip")
        return shifted[:, ::-1] if self.is_mirrored else shifted


AUGMENTED_VIEWS = (
    AugmentedView(norm_threshold=12, downward_shift=3, is_mirrored=True),  # Used for 1/4 of LFW's faces.
    AugmentedView(norm_threshold=11, downward_shift=-3, is_mirrored=False),  # Used for 1/12 of LFW's faces.
)
MAX_VIEWS = 1 + len(AUGMENTED_VIEWS)


class Embedding(Feature):
    """The base class of features that are a network's output, normalized to unit length.

    The `repr` of a subclass is its cache key, so it must identify the network and every setting.
    """

    def compute_values(self, batch: Batch) -> Array:
        """Return the unit-length embeddings, of shape (image_count, dimension)."""
        return _normalize_rows(_embed_batch(batch, repr(self), self.embed_face))

    def embed_face(self, rgb: Array) -> Array:
        """Return the network's output vector for `rgb`, a uint8 array of shape (height, width, 3)."""
        raise NotImplementedError


@register_operator("descriptor", "sface", is_input=True, views=make_count_spec(1, 2, 3, high=MAX_VIEWS))
@dataclass(frozen=True)
class Sface(Embedding):
    """The 128-dimensional SFace embedding of an aligned face (Zhong, Deng, Hu, Zhao, Li and Wen 2021).

    Attributes
    ----------
    views
        The maximum number of views to average, including the original. A small output norm indicates an uncertain
        embedding, so only such faces get the `AUGMENTED_VIEWS`.
    """

    views: int = 1
    sha256 = SFACE.sha256

    def __repr__(self) -> str:
        """Return the key under which model files and the cache store the embeddings. It must not change."""
        if self.views > 1:
            return f"Sface(sha256={self.sha256!r}, views={self.views})"
        return f"Sface(sha256={self.sha256!r})"

    def compute_values(self, batch: Batch) -> Array:
        """Return the unit-length embeddings, of shape (image_count, 128)."""
        outputs = batch.get_values(SfaceOutput(self))
        return _normalize_rows(outputs[:, :-1])

    def run_views(self, rgb: Array) -> Array:
        """Return the sum of the network's outputs for the views of `rgb`, followed by the number of views.

        A dark face has exactly two views, whatever `views` is: a brightened copy and its mirror image.

        Raises
        ------
        KernelError
            If `rgb` does not have the size of an aligned face.
        """
        height, width = rgb.shape[:2]
        if (width, height) != (ALIGNED_FACE_SIZE, ALIGNED_FACE_SIZE):
            raise KernelError(
                f"sface needs aligned faces of {ALIGNED_FACE_SIZE}x{ALIGNED_FACE_SIZE} pixels, "
                f"but the images are {width}x{height}. Set dataset.align to true."
            )
        if is_dark_face(rgb):
            # A dark face is usually lit from one side, so its mirror image adds information.
            brightened = brighten_image(rgb, rgb[INNER_FACE_REGION])
            output_sum = _run_sface(brightened) + _run_sface(brightened[:, ::-1])
            view_count = 2
        else:
            original_output = _run_sface(rgb)
            norm = np.linalg.norm(original_output)
            views = [view for view in AUGMENTED_VIEWS[: self.views - 1] if norm < view.norm_threshold]
            output_sum = original_output + sum(_run_sface(view.transform_image(rgb)) for view in views)
            view_count = 1 + len(views)
        return np.append(output_sum, np.float32(view_count))


@dataclass(frozen=True)
class SfaceOutput(Feature):
    """The result of `Sface.run_views`. The embedding and its quality share it, so the network runs once."""

    embedding: Sface

    def compute_values(self, batch: Batch) -> Array:
        """Return an array of shape (image_count, 129), whose last column is the number of views."""
        return _embed_batch(batch, repr(self), self.embedding.run_views)


@dataclass(frozen=True)
class SfaceQuality(Feature):
    """The norm of SFace's output, averaged over the views as a vector: about 12.5 for a clean face.

    Degradation shortens each output, and disagreement between the views shortens their mean.
    """

    embedding: Sface

    def __repr__(self) -> str:
        """Return the key under which a model file stores the qualities."""
        return f"SfaceQuality({self.embedding!r})"

    def compute_values(self, batch: Batch) -> Array:
        """Return the qualities, of shape (image_count, 1)."""
        outputs = batch.get_values(SfaceOutput(self.embedding))
        output_sums = outputs[:, :-1]
        view_counts = outputs[:, -1:]
        return np.linalg.norm(output_sums, axis=1, keepdims=True) / view_counts


def find_sface_feature(features: Iterable[Feature]) -> Sface | None:
    """Return the first `Sface` in `features`, or None if there is none."""
    return next((feature for feature in features if isinstance(feature, Sface)), None)


def is_dark_face(image: Array, white_level: float = 255) -> bool:
    """Return whether the inner region of an aligned face has a median below `DARK_FACE_BRIGHTNESS` × `white_level`."""
    sample = image[INNER_FACE_REGION][::2, ::2]
    return bool(np.median(sample) < white_level * DARK_FACE_BRIGHTNESS)


def get_network_images(batch: Batch) -> Array:
    """Return the images that a network embeds: the color images of `batch`, or else its grayscale images."""
    return batch.inputs.get("colour", batch.inputs["pixels"])


def _embed_batch(batch: Batch, cache_key: str, embed_face: Callable[[Array], Array]) -> Array:
    """Return one row of `embed_face` per image, cached under `cache_key` and the image's content."""
    images = get_network_images(batch)
    if images.dtype != np.uint8:
        images = np.rint(255 * to_unit_float64(images)).astype(np.uint8)
    rows = []
    for image in images:
        rgb = image if image.ndim == 3 else np.dstack([image] * 3)
        rows.append(get_or_compute(cache_key, rgb, partial(embed_face, rgb)))
    return np.array(rows)


def _normalize_rows(vectors: Array) -> Array:
    """Scale each row of `vectors` to unit Euclidean length."""
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + EPSILON)


def _run_sface(rgb: Array) -> Array:
    """Return SFace's unnormalized output for one aligned face."""
    channels_first = rgb.transpose(2, 0, 1)[None]
    [embeddings] = SFACE.get_session().run(None, {"data": np.ascontiguousarray(channels_first, np.float32)})
    return embeddings[0]
