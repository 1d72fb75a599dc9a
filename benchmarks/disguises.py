"""Synthetic sunglasses and scarves.

A disguise is an RGBA layer in the coordinates of the aligned face, at `LAYER_SCALE` times its resolution.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import gaussian_filter

from kpca_face.datasets.images import LazyImage
from kpca_face.vision.alignment import ALIGNED_FACE_SIZE, Detection, align_face
from kpca_face.vision.detection import find_faces

LAYER_SCALE = 2
LAYER_WIDTH = LAYER_SCALE * ALIGNED_FACE_SIZE
EDGE_BLUR_RADIUS = 1

# Regions of the aligned face.
EYE_REGIONS = (np.s_[52:64, 28:48], np.s_[52:64, 64:84])
CHEEK_REGION = np.s_[72:88, 30:82]

# Lengths are in pixels of the layer. A range is the (low, high) of a uniform distribution.
LENS_CENTERS = ((74, 106), (150, 106))
LENS_GRAY_RANGE = (5, 35)
LENS_HALF_WIDTH_RANGE = (30, 35)
LENS_HALF_HEIGHT_RANGE = (22, 28)
REFLECTION_OFFSET_RANGE = (-12, 12)
BRIDGE_LINE = (16, 94, 208, 94)
SCARF_LAYER_HEIGHT = 300  # It extends below the aligned face, to cover the chin.
SCARF_GRAY_RANGE = (25, 130)
SCARF_TOP_RANGE = (146, 164)
SCARF_CURVATURE_RANGE = (-8, 16)
SCARF_TEXTURE_SIGMAS = (3, 25)  # Vertical and horizontal, so that the texture resembles horizontal folds.
SCARF_TEXTURE_CONTRAST = 0.25


@dataclass(frozen=True)
class Portrait:
    """A photo with its main face.

    Attributes
    ----------
    nose_offset
        The distance of the nose from the face's midline, in eye-to-mouth distances. It grows with the yaw angle.
    eye_brightness
        The median gray level of the brighter eye, divided by that of the cheeks. It is low behind sunglasses.
    """

    path: Path
    face: Detection
    nose_offset: float
    eye_brightness: float

    @classmethod
    def from_path(cls, path: Path) -> Portrait:
        """Detect and measure the main face in the photo at `path`."""
        photo = LazyImage(path.name, path.read_bytes())
        face = find_faces(photo, all_faces=False)[0]
        left_eye, right_eye, nose, left_mouth_corner, right_mouth_corner = face.facial_landmarks
        eye_center = (left_eye + right_eye) / 2
        mouth_center = (left_mouth_corner + right_mouth_corner) / 2
        relative_nose = (nose - eye_center) / (mouth_center - eye_center)
        gray = align_face(photo, face).mean(axis=2)
        eye_level = max(np.median(gray[region]) for region in EYE_REGIONS)
        return cls(path, face, abs(relative_nose.imag), eye_level / np.median(gray[CHEEK_REGION]))

    def read_photo(self) -> Image.Image:
        """Return the entire photo in RGB."""
        return Image.open(self.path).convert("RGB")


def draw_sunglasses(rng: np.random.Generator) -> Image.Image:
    """Return a layer with opaque sunglasses of a random size and gray level."""
    gray_level = int(rng.integers(*LENS_GRAY_RANGE))
    half_width = rng.uniform(*LENS_HALF_WIDTH_RANGE)
    half_height = rng.uniform(*LENS_HALF_HEIGHT_RANGE)
    reflection_x, reflection_y = rng.uniform(*REFLECTION_OFFSET_RANGE, size=2)
    layer = Image.new("RGBA", (LAYER_WIDTH, LAYER_WIDTH))
    draw = ImageDraw.Draw(layer)
    draw.line(BRIDGE_LINE, fill="black", width=7)
    for x, y in LENS_CENTERS:
        lens_box = (x - half_width, y - half_height, x + half_width, y + half_height)
        draw.rounded_rectangle(lens_box, radius=22, fill=(gray_level,) * 3, outline="black", width=4)
        draw.circle((x + reflection_x, y + reflection_y), radius=3, fill="lightgray")
    return layer


def draw_scarf(rng: np.random.Generator) -> Image.Image:
    """Return a layer with a random scarf that covers the face below the nose."""
    noise = rng.normal(size=(SCARF_LAYER_HEIGHT, LAYER_WIDTH))
    texture = gaussian_filter(noise, SCARF_TEXTURE_SIGMAS)
    mean_level = rng.uniform(*SCARF_GRAY_RANGE)
    gray = (mean_level * (1 + SCARF_TEXTURE_CONTRAST * texture / texture.std())).clip(0, 255)
    top = rng.uniform(*SCARF_TOP_RANGE)
    curvature = rng.uniform(*SCARF_CURVATURE_RANGE)
    y, x = np.mgrid[:SCARF_LAYER_HEIGHT, :LAYER_WIDTH]
    upper_edge = top + curvature * (x / (LAYER_WIDTH / 2) - 1) ** 2
    alpha = np.where(y > upper_edge, 255, 0)
    return Image.fromarray(np.dstack([gray, gray, gray, alpha]).astype(np.uint8))


def apply_disguise(portrait: Portrait, layer: Image.Image) -> Image.Image:
    """Return the photo of `portrait` with `layer` warped onto its face."""
    photo = portrait.read_photo()
    scale, offset = portrait.face.estimate_similarity_transform()
    # Pillow needs the inverse transform, from the photo to the layer.
    inverse_scale = LAYER_SCALE / scale
    inverse_offset = -LAYER_SCALE * offset / scale
    x_coefficients = (inverse_scale.real, -inverse_scale.imag, inverse_offset.real)
    y_coefficients = (inverse_scale.imag, inverse_scale.real, inverse_offset.imag)
    blurred_layer = layer.filter(ImageFilter.GaussianBlur(EDGE_BLUR_RADIUS))
    warped_layer = blurred_layer.transform(photo.size, Image.Transform.AFFINE, x_coefficients + y_coefficients)
    return Image.alpha_composite(photo.convert("RGBA"), warped_layer).convert("RGB")
