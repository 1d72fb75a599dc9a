"""Synthetic faces for the demo and the tests. A person has random proportions, and an image a random pose and light."""

import numpy as np

from kpca_face.datasets.face_set import FaceSet
from kpca_face.datasets.images import ImageSize
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array

ATTRIBUTION = "These faces are generated, not photographs."
PIXELS_PER_BATCH = 2**16
NOISE_RANGE = 0.06  # The width of the uniform noise.
BACKGROUND_INTENSITY = 0.15
EDGE_SHARPNESS = 9
MAX_GAUSSIAN_EXPONENT = 30  # The cap avoids slow subnormal numbers.

# Coordinates run from -1 to 1, rightward and downward, and intensities from 0 to 1.
HAIRLINE_CURVATURE = 0.5
BEARD_TOP = 0.33
EYE_DARKNESS = 0.45
EYE_HEIGHT_RATIO = 0.6
BROW_WIDTH = 0.16
BROW_HEIGHT = 0.04
NOSE_DARKNESS = 0.22
NOSE_HEIGHT = 0.05
MOUTH_DARKNESS = 0.32
MOUTH_HEIGHT = 0.05

# The mean and standard deviation of each normally distributed parameter, in the order of sampling.
PERSON_DISTRIBUTIONS = {
    "head_width": (0.68, 0.05),
    "head_height": (0.88, 0.04),
    "skin": (0.62, 0.05),
    "hair": (0.24, 0.09),
    "hairline": (-0.55, 0.09),
    "parting": (0, 0.15),
    "eye_gap": (0.28, 0.04),
    "eye_level": (-0.14, 0.05),
    "eye_size": (0.10, 0.015),
    "brow_lift": (0.16, 0.03),
    "brow_tone": (0.22, 0.08),
    "nose_level": (0.20, 0.05),
    "nose_width": (0.11, 0.02),
    "mouth_level": (0.48, 0.05),
    "mouth_width": (0.24, 0.04),
    "beard": (0.03, 0.07),
}
IMAGE_DISTRIBUTIONS = {
    "shift_x": (0, 0.045),
    "shift_y": (0, 0.04),
    "roll": (0, 0.07),
    "yaw": (0, 0.06),
    "zoom": (1, 0.035),
    "light_gradient": (0, 0.14),
    "exposure": (1, 0.05),
    "smile": (0, 0.9),
}


type FaceParameters = dict[str, Array]  # Each has shape (images, 1, 1).


def generate_faces(person_count: int, images_per_person: int, size: ImageSize, seed: int) -> FaceSet:
    """Return synthetic 8-bit faces of `size` (width, height), labeled person1, person2 and so on.

    The same arguments, including `seed`, give the same images. `UserError` is raised if `person_count` ×
    `images_per_person` images would exceed a size limit.
    """
    image_count = person_count * images_per_person
    width, height = size
    limits.enforce_limit("generated images", image_count, limits.MAX_IMAGES, "Ask for fewer.")
    limits.enforce_limit(
        "pixels in the set", image_count * width * height, limits.MAX_PIXELS_PER_DATASET, "Ask for fewer or smaller."
    )
    rng = np.random.default_rng(seed)
    parameters = {}
    for name, (mean, deviation) in PERSON_DISTRIBUTIONS.items():
        parameters[name] = rng.normal(mean, deviation, person_count).repeat(images_per_person)
    for name, (mean, deviation) in IMAGE_DISTRIBUTIONS.items():
        parameters[name] = rng.normal(mean, deviation, image_count)

    images = np.empty((image_count, height, width), np.uint8)
    batch_size = max(PIXELS_PER_BATCH // (width * height), 1)
    for start in range(0, image_count, batch_size):
        batch = slice(start, start + batch_size)
        batch_parameters = {name: values[batch, None, None].astype(np.float32) for name, values in parameters.items()}
        intensities = _render_faces(batch_parameters, size)
        intensities += NOISE_RANGE * (rng.random(intensities.shape, np.float32) - 0.5)
        images[batch] = np.clip(255 * intensities + 0.5, 0, 255)

    person_names = [f"person{index // images_per_person + 1}" for index in range(image_count)]
    paths = [f"{person}/{index % images_per_person + 1}" for index, person in enumerate(person_names)]
    return FaceSet(
        "generated faces",
        images,
        paths,
        person_names,
        original_size_counts={size: image_count},
        attribution=ATTRIBUTION,
        preprocessor=Preprocessor(size, original_size=size),
    )


def _render_faces(face: FaceParameters, size: ImageSize) -> Array:
    """Return noise-free intensities with shape (images, height, width)."""
    width, height = size
    image_x = np.linspace(-1, 1, width, dtype=np.float32) - face["shift_x"]
    image_y = np.linspace(-1, 1, height, dtype=np.float32)[:, None] - face["shift_y"]
    x = (image_x + face["roll"] * image_y) / face["zoom"]
    y = (image_y - face["roll"] * image_x) / face["zoom"]
    head_mask = _compute_smooth_step(1 - (x / face["head_width"]) ** 2 - (y / face["head_height"]) ** 2)
    hair_mask = _compute_smooth_step(face["hairline"] + face["parting"] * x + HAIRLINE_CURVATURE * x**2 - y)
    beard = face["beard"] * _compute_smooth_step(y - BEARD_TOP)
    skin = face["skin"] - beard - _render_facial_features(face, x - face["yaw"], y)
    reflectance = skin + hair_mask * (face["hair"] - skin)
    intensity = reflectance * face["exposure"] * (1 + face["light_gradient"] * x)
    return BACKGROUND_INTENSITY + head_mask * (intensity - BACKGROUND_INTENSITY)


def _render_facial_features(face: FaceParameters, x: Array, y: Array) -> Array:
    """Return the intensity that the eyes, brows, nose and mouth subtract from the skin at (`x`, `y`)."""
    eye_x = np.abs(x) - face["eye_gap"]
    eye_y = y - face["eye_level"]
    mouth_y = y - face["mouth_level"] + face["smile"] * x**2
    eyes = _compute_gaussian(eye_x / face["eye_size"], eye_y / (EYE_HEIGHT_RATIO * face["eye_size"]))
    brows = _compute_gaussian(eye_x / BROW_WIDTH, (eye_y + face["brow_lift"]) / BROW_HEIGHT)
    nose = _compute_gaussian(x / face["nose_width"], (y - face["nose_level"]) / NOSE_HEIGHT)
    mouth = _compute_gaussian(x / face["mouth_width"], mouth_y / MOUTH_HEIGHT)
    return EYE_DARKNESS * eyes + face["brow_tone"] * brows + NOSE_DARKNESS * nose + MOUTH_DARKNESS * mouth


def _compute_smooth_step(distance: Array) -> Array:
    """Return a sigmoid that is near 0 where `distance` is negative, and near 1 where it is positive."""
    return 0.5 + 0.5 * np.tanh(EDGE_SHARPNESS * distance)


def _compute_gaussian(x: Array, y: Array) -> Array:
    """Return exp(-(x² + y²))."""
    exponent = np.minimum(x**2 + y**2, MAX_GAUSSIAN_EXPONENT)
    return np.exp(-exponent)
