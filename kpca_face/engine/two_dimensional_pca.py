"""Two-dimensional PCA, a baseline that projects the rows of an image without flattening it.

Source: Yang, Zhang, Frangi and Yang, "Two-dimensional PCA: a new approach to appearance-based face representation and
recognition" (2004).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kpca_face.engine.classifier_base import Classifier, compute_negative_squared_distances
from kpca_face.engine.registry import make_count_spec, register_operator
from kpca_face.engine.spectrum import ComponentSelection, Spectrum, decompose_kernel, estimate_rounding_error
from kpca_face.errors import DegenerateKernelError, KernelError
from kpca_face.utils.arrays import Array, Indices, iter_row_blocks, to_unit_float64

AXIS_COUNT_SPEC = make_count_spec(8, 1, 2, 3, 4, 6, 12, 16, high=10**6)


@register_operator("method", "2dpca", components=AXIS_COUNT_SPEC)
class TwoDimensionalPca(Classifier):
    """The nearest neighbor classifier on the feature matrices A·X of the images A.

    The columns xₖ of X are the leading eigenvectors of the image scatter matrix Σᵢ (Aᵢ − Ā)ᵀ(Aᵢ − Ā). The score of
    training image i is −Σₖ ‖A·xₖ − Aᵢ·xₖ‖.

    Parameters
    ----------
    images : ndarray of shape (n_train, height, width)
    labels : ndarray of shape (n_train,)
    components : int
        The number of axes xₖ. It is lowered to the rank of the scatter matrix, which is at most the width.

    Raises
    ------
    KernelError
        If the samples are vectors.
    """

    has_per_sample_scores = True

    def __init__(self, images: Array, labels: Indices, components: int) -> None:
        super().__init__(labels)
        if images.ndim != 3 or images.shape[1] == 1:
            raise KernelError(
                f"2dpca needs images with rows and columns, but the samples are vectors of length {images[0].size}. "
                "Load them as images, or use a kernel such as linear."
            )
        self.spectrum = Spectrum(np.empty(0), total_variance=1)  # No variance threshold applies, so none is reported.
        self._height = images.shape[1]
        self._axes = _compute_axes(images, components)
        blocks = [self.embed_kernel_rows(block) for block in _iter_image_blocks(images)]
        self._training_embeddings = np.concatenate(blocks)

    def embed_kernel_rows(self, rows: Array) -> Array:
        """Return the concatenated vectors A·xₖ of each image A. There is no kernel, so `rows` holds the pixels."""
        images = to_unit_float64(rows).reshape(len(rows), self._height, len(self._axes))
        feature_matrices = images @ self._axes
        return feature_matrices.transpose(0, 2, 1).reshape(len(rows), -1)

    def count_components(self, selection: ComponentSelection) -> int:
        return int(self._axes.shape[1])

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        """Yield one array of scores. `component_counts` is ignored, because the number of axes is a parameter."""
        scores = np.zeros((len(embeddings), len(self.labels)))
        for start in range(0, embeddings.shape[1], self._height):
            columns = slice(start, start + self._height)
            squared_distances = -compute_negative_squared_distances(
                embeddings[:, columns], self._training_embeddings[:, columns]
            )
            scores -= np.sqrt(squared_distances.clip(min=0))
        yield scores


def _compute_axes(images: Array, axis_count: int) -> Array:
    """Return at most `axis_count` leading eigenvectors of the scatter matrix of `images`, as columns."""
    image_count, _, width = images.shape
    mean_image = sum(block.sum(axis=0) for block in _iter_image_blocks(images)) / image_count
    scatter = np.zeros((width, width))
    for block in _iter_image_blocks(images):
        centered_rows = (block - mean_image).reshape(-1, width)
        scatter += centered_rows.T @ centered_rows
    noise_floor = estimate_rounding_error(image_count, np.square(mean_image).sum())
    selection = ComponentSelection(max_components=axis_count)
    try:
        _, axes = decompose_kernel(scatter, selection, noise_floor=noise_floor, is_mercer=True)
    except DegenerateKernelError:
        raise DegenerateKernelError("2dpca has no axes, because all training images are equal") from None
    return axes


def _iter_image_blocks(images: Array) -> Iterator[Array]:
    """Yield consecutive blocks of `images` on the 0..1 scale, so that no float64 copy of all of them is made."""
    for block in iter_row_blocks(len(images), images[0].size):
        yield to_unit_float64(images[block])
