"""Face detection in a photo that may be rotated by 90, 180 or 270 degrees without an EXIF tag.

YuNet also detects most faces that are sideways or upside down, but with a lower score and wrong landmarks. Its score
therefore decides whether other rotations are searched, and the face quality decides whether one of them is used.

The constants were chosen on other people than those of ``benchmarks/turned_photos.py``.
"""

from dataclasses import dataclass
from functools import cached_property

from PIL import Image

from kpca_face.vision.alignment import Detection, ScalableImage, align_face
from kpca_face.vision.detection import ACCEPT_SCORE, compute_coarse_score, find_faces, is_coarse_face, needs_fine_pass
from kpca_face.vision.face_quality import measure_quality

# Rotations are in degrees, counterclockwise.
TRANSPOSE_BY_ROTATION = {
    90: Image.Transpose.ROTATE_90,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_270,
}

# Thresholds on the detector's score.
UPRIGHT_SCORE = 0.91  # 98% of upright LFW faces reach it, and rotated ones score up to about 0.90.
MIN_UPRIGHT_FRACTION = 0.25  # Of the faces. In a large rotated group, one face can reach `UPRIGHT_SCORE` by chance.
MIN_SEARCH_SCORE = 0.5  # In the coarse pass, for a rotation to be searched.
MAX_SCORE_DEFICIT = 0.05  # Of a rotation's coarse score, relative to the best unrotated face.

# Thresholds on the face quality.
UPRIGHT_QUALITY = 10  # 99% of upright LFW faces reach it, and fewer than 1% of those that are upside down.
MIN_ROTATED_QUALITY = 8  # False positives and sideways faces are below it.
MIN_QUALITY_GAIN = 1.5  # A dark or blurred face has a similar quality at every rotation.


class RotatedImage:
    """A `ScalableImage` that shows `source` rotated counterclockwise by `rotation`: 0, 90, 180 or 270 degrees."""

    def __init__(self, source: ScalableImage, rotation: int) -> None:
        self.source = source
        self.rotation = rotation
        width, height = source.size
        self.size = (height, width) if rotation in (90, 270) else (width, height)
        self._rgb_by_decoded_size: dict[tuple[int, int], Image.Image] = {}

    def decode_rgb(self, scale: float) -> Image.Image:
        """Return the rotated RGB image, at approximately `scale` times its full resolution or more."""
        decoded = self.source.decode_rgb(scale)
        if self.rotation == 0:
            return decoded
        if decoded.size not in self._rgb_by_decoded_size:
            self._rgb_by_decoded_size[decoded.size] = decoded.transpose(TRANSPOSE_BY_ROTATION[self.rotation])
        return self._rgb_by_decoded_size[decoded.size]

    def get_source_box(self, face: Detection) -> tuple[int, int, int, int]:
        """Return the (left, top, width, height) in `source` of `face`, which is a detection in this image."""
        left, top, width, height = face.get_bounding_box(self.size)
        right_margin = self.size[0] - left - width
        bottom_margin = self.size[1] - top - height
        match self.rotation:
            case 90:
                return bottom_margin, left, height, width
            case 180:
                return right_margin, bottom_margin, width, height
            case 270:
                return top, right_margin, height, width
        return left, top, width, height


@dataclass(frozen=True)
class OrientedFaces:
    """The faces in one rotation of a photo.

    Attributes
    ----------
    image
        The rotated photo.
    faces
        The detections in the coordinates of `image`, in descending order of prominence.
    """

    image: RotatedImage
    faces: list[Detection]

    @property
    def best_score(self) -> float:
        """The highest detector score, or 0 without a face."""
        return max((face.score for face in self.faces), default=0)

    @property
    def has_upright_scores(self) -> bool:
        """Whether the detector's scores alone show that `image` is upright."""
        upright_faces = [face for face in self.faces if face.score >= UPRIGHT_SCORE]
        return bool(upright_faces) and len(upright_faces) >= MIN_UPRIGHT_FRACTION * len(self.faces)

    @cached_property
    def quality(self) -> float:
        """The quality of the face with the highest score, or 0 without a face. It requires a pass through SFace."""
        if not self.faces:
            return 0
        best_face = max(self.faces, key=lambda face: face.score)
        return measure_quality(align_face(self.image, best_face))


def find_oriented_faces(image: ScalableImage, all_faces: bool) -> OrientedFaces:
    """Return the faces of `image` in the rotation that makes them upright, or unrotated if none is clearly better.

    A photo with a clear upright face costs only `find_faces`, to which `all_faces` is passed.
    """
    unrotated = OrientedFaces(RotatedImage(image, 0), find_faces(image, all_faces))
    if unrotated.has_upright_scores:
        return unrotated

    candidates = []
    for rotation in _select_rotations(unrotated):
        rotated_image = RotatedImage(image, rotation)
        candidate = OrientedFaces(rotated_image, find_faces(rotated_image, all_faces))
        candidates.append(candidate)
        if candidate.has_upright_scores:
            break

    best = max(candidates, key=lambda candidate: candidate.quality, default=None)
    if best is None or best.quality < MIN_ROTATED_QUALITY or best.quality < unrotated.quality + MIN_QUALITY_GAIN:
        return unrotated
    return best


def _select_rotations(unrotated: OrientedFaces) -> list[int]:
    """Return the rotations that may have better faces than `unrotated`, the most probable first.

    The coarse pass excludes most rotations cheaply, but only if the faces are large enough for it. Otherwise one pass
    through SFace is cheaper than three fine passes.
    """
    image = unrotated.image.source
    has_large_face = any(face.score >= ACCEPT_SCORE and is_coarse_face(image, face) for face in unrotated.faces)
    if has_large_face or not needs_fine_pass(image):
        min_score = max(unrotated.best_score - MAX_SCORE_DEFICIT, MIN_SEARCH_SCORE)
    elif unrotated.quality < UPRIGHT_QUALITY:
        min_score = 0
    else:
        return []
    scores = {rotation: compute_coarse_score(RotatedImage(image, rotation)) for rotation in TRANSPOSE_BY_ROTATION}
    rotations = [rotation for rotation, score in scores.items() if score >= min_score]
    return sorted(rotations, key=lambda rotation: scores[rotation], reverse=True)
