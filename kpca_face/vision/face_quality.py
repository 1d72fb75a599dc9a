"""The quality of an aligned face, from the norm of SFace's output, the brightness and the sharpness.

The constants were chosen on the people of `benchmarks/poor_photos.py --tuning`.
"""

import numpy as np

from kpca_face.engine.features.base import EPSILON, Batch
from kpca_face.engine.features.store import FeatureStore
from kpca_face.utils.arrays import Array, Indices, to_unit_float32
from kpca_face.vision.embedding import Sface, SfaceQuality, get_network_images, is_dark_face

DARK_FACE_FACTOR = 1.15  # Low light shortens SFace's output more than it raises the cosines of impostors.
BLURRED_FACE_FACTOR = 0.75  # Blur does the opposite.
SHARPNESS_RANGE = (0.28, 0.37)  # Severely blurred faces measure about 0.25, and sharp ones about 0.55.
DIRECTIONS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
FINE_STEP = 3  # Pixels at half resolution. A smaller step cannot tell slight blur from severe blur.
COARSE_STEP = 8
HALF_RESOLUTION_FACE_REGION = np.s_[18:48, 14:42]  # From the brows to the mouth, at least COARSE_STEP from each edge.


class FaceQuality(SfaceQuality):
    """The norm of the output of `embedding`, corrected for low light and for blur: about 12.5 for a clean face.

    The norm alone is about 9.5 both in hard light, where faces remain distinct, and under motion blur, where they
    do not.

    Low light raises the quality by `DARK_FACE_FACTOR`, and blur lowers it by a factor down to `BLURRED_FACE_FACTOR`.
    """

    def compute_values(self, batch: Batch) -> Array:
        """Return the qualities, of shape (image_count, 1)."""
        norms = super().compute_values(batch)
        images = to_unit_float32(get_network_images(batch))
        factors = [[_compute_correction_factor(np.atleast_3d(image))] for image in images]
        return norms * np.array(factors, norms.dtype)


def measure_quality(rgb: Array) -> float:
    """Return the `FaceQuality` of one aligned face, a uint8 array of shape (112, 112, 3), without augmented views."""
    feature = FaceQuality(Sface())
    store = FeatureStore.from_inputs({"pixels": rgb[None]}, [feature])
    return float(store.vectors[feature].item())


def measure_sharpness(image: Array) -> float:
    """Return the ratio of fine to coarse second differences in `image`, in its most blurred direction.

    `image` is an aligned face of shape (112, 112, channel_count).
    The ratio does not depend on contrast, and the minimum over directions detects motion blur.
    The resolution is halved first, to average out sensor noise.
    """
    channel_sums = image.sum(axis=2, dtype=np.float32)
    row_sums = channel_sums[::2] + channel_sums[1::2]
    gray = row_sums[:, ::2] + row_sums[:, 1::2]
    return min(
        _measure_curvature(gray, FINE_STEP * direction) / (_measure_curvature(gray, COARSE_STEP * direction) + EPSILON)
        for direction in DIRECTIONS
    )


def _measure_curvature(gray: Array, offset: Indices) -> float:
    """Return the mean absolute second difference of the face in `gray`, between pixels `offset` apart."""
    previous_pixels = np.roll(gray, offset, axis=(0, 1))
    next_pixels = np.roll(gray, -offset, axis=(0, 1))
    magnitudes = np.abs(previous_pixels + next_pixels - 2 * gray)
    return float(magnitudes[HALF_RESOLUTION_FACE_REGION].mean())


def _compute_correction_factor(image: Array) -> float:
    """Return the factor that converts the norm of SFace's output for `image` (0..1) to a quality."""
    blur_factor = float(np.interp(measure_sharpness(image), SHARPNESS_RANGE, (BLURRED_FACE_FACTOR, 1)))
    if is_dark_face(image, white_level=1):
        return DARK_FACE_FACTOR * blur_factor
    return blur_factor
