"""Face detection in one image: the passes that run YuNet at several scales, and the verification of their candidates.

The figures in the docstring of each pass are from ``benchmarks/detector_passes.py``, which disables one pass at a time.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image, ImageFilter

from kpca_face.utils.arrays import Array
from kpca_face.vision.alignment import Detection, ScalableImage, align_face, brighten_image, warp_square_crop
from kpca_face.vision.yunet import HIGH_CONFIDENCE_SCORE, MAX_SCORE_GAP, run_yunet

# Thresholds on the detector's score.
ACCEPT_SCORE = 0.7
MIN_MAGNIFIED_SCORE = 0.6
MIN_MATCH_SCORE = 0.5  # For passes that expect a face at a known position.
MIN_FADED_SCORE = 0.45
MIN_CANDIDATE_SCORE = 0.4  # For a candidate to be verified.
MIN_COARSE_SCORE = 0.25
MIN_TINY_FACE_SCORE = 0.15
MIN_REPLACEMENT_GAIN = 0.1  # By which a detection must exceed an accepted detection of the same face to replace it.

# The size of a pass is the long side of the resized image, in pixels.
COARSE_SIZE = 160
MIRRORED_SIZE = 112
FADED_SIZE = 224
SYMMETRIZED_SIZE = 192
MAX_FULL_RESOLUTION_SIZE = 960
LARGE_IMAGE_SCALE = 1 / 4  # The scale of the fine pass over a large image.

PADDING = 32  # YuNet needs a border to detect a face that fills the image.
MAX_PADDED_SIZE = 2 * COARSE_SIZE
FADE_WIDTH = 16
BRIGHTNESS_SAMPLES_PER_SIDE = 80
MAX_HALF_LIT_MEDIAN = 32  # Of 255.
SYMMETRIZED_BLUR_RADIUS = 2

MIN_COARSE_FACE_FRACTION = 1 / 8  # Of the long side. The coarse pass may miss a narrower face.
MIN_SUPPORTED_FACE_WIDTH = 60  # In pixels of the full image. No pass is designed for narrower faces.
MIN_FACE_WIDTH = 40  # In pixels of the full image. Smaller candidates are not magnified.
TINY_FACE_WIDTH = 24  # In pixels of the resized image. The landmarks of smaller candidates are unreliable.
MAGNIFIED_CROP_SIZE = 64
MAGNIFIED_FACE_WIDTH = 30
MAGNIFIED_FACE_REGION = np.s_[17:47, 17:47]

VERIFICATION_MARGIN = 24  # Pixels around the aligned face.
VERIFICATION_FACE_REGION = np.s_[60:124, 52:108]
# In pixels of the aligned face. Landmarks beyond this belong to a neighboring face, or to a logo on a cap.
MAX_LANDMARK_DISTANCE = 20


def find_faces(image: ScalableImage, all_faces: bool) -> list[Detection]:
    """Return the faces in `image`, in descending order of prominence.

    Parameters
    ----------
    all_faces
        Whether to search for small faces even if a large one has been detected.

    Returns
    -------
    list of Detection
        In the pixel coordinates of the upright, full-resolution image. Empty if there is no face.
    """
    coarse_candidates = _run_coarse_pass(image)
    # The close-up is accepted first, because the nostrils below sunglasses can be detected as a smaller face's eyes.
    close_ups = _detect_close_up(image, coarse_candidates)
    faces = [face for face in close_ups if face.score >= ACCEPT_SCORE]
    faces = _add_verified_faces(image, faces, coarse_candidates)
    if all_faces or not faces:
        faces = _add_verified_faces(image, faces, _run_fine_pass(image))

    if not faces:
        faces = close_ups  # False positives rarely fill the image, so a low score is sufficient.
    if not faces:
        faces = _run_symmetrized_pass(image)
    return sorted(faces, key=lambda face: face.compute_prominence(image.size), reverse=True)


def compute_coarse_score(image: ScalableImage) -> float:
    """Return the highest score of a large face in `image`, or 0 if there is none, from a single cheap pass."""
    return max((face.score for face in _run_coarse_pass(image)), default=0)


def is_coarse_face(image: ScalableImage, face: Detection) -> bool:
    """Return whether `face` is wide enough for the coarse pass over `image`."""
    return face.width >= MIN_COARSE_FACE_FRACTION * max(image.size)


def needs_fine_pass(image: ScalableImage) -> bool:
    """Return whether `image` is so large that the coarse pass may miss a face of `MIN_SUPPORTED_FACE_WIDTH`."""
    return MIN_COARSE_FACE_FRACTION * max(image.size) > MIN_SUPPORTED_FACE_WIDTH


def _run_coarse_pass(image: ScalableImage) -> list[Detection]:
    """Return the candidates for large faces.

    This pass is cheap, and a portrait needs no close-up passes after it, nor a fine pass unless all faces are
    requested. Without it, all faces in 40 LFW portraits take 242 network calls instead of 208.
    """
    pixels = _resize_image(image, COARSE_SIZE)
    return _detect_in_resized_image(image, _normalize_brightness(pixels), MIN_COARSE_SCORE)


def _detect_close_up(image: ScalableImage, coarse_candidates: list[Detection]) -> list[Detection]:
    """Return the face that fills `image`, or an empty list.

    Three passes are averaged, because the estimates of occluded landmarks vary with the scale.

    No further pass runs if `coarse_candidates`, from `_run_coarse_pass`, has a high-confidence face that is smaller.
    """
    for face in coarse_candidates:
        if face.score >= HIGH_CONFIDENCE_SCORE and not face.is_close_up(image.size):
            return []
    candidates = [*coarse_candidates, *_run_mirrored_pass(image), *_run_faded_pass(image)]
    close_ups = [face for face in candidates if face.is_close_up(image.size)]
    if not close_ups:
        return []
    return [_average_detections([face for face in close_ups if face.is_same_face(close_ups[0])])]


def _run_mirrored_pass(image: ScalableImage) -> list[Detection]:
    """Return the candidates for a close-up in a small mirror image.

    Without this pass, the mean landmark error on 627 dark Yale B crops rises from 5.8 to 6.3 pixels.
    """
    pixels = _resize_image(image, MIRRORED_SIZE)[:, ::-1]
    faces = _detect_in_resized_image(image, _normalize_brightness(pixels), MIN_MATCH_SCORE)
    return [face.flip_horizontally(image.size[0]) for face in faces]


def _run_faded_pass(image: ScalableImage) -> list[Detection]:
    """Return the candidates for a close-up after fading the borders to black, which imitates the outline of a head.

    Without this pass, 6 instead of 2 of 200 Yale B crops with painted sunglasses are missed, and the mean landmark
    error rises from 7.9 to 10.6 pixels. Its cost is 2 false positives in 72 images without a face.
    """
    pixels = _resize_image(image, FADED_SIZE)
    return _detect_in_resized_image(image, _normalize_brightness(pixels), MIN_FADED_SCORE, fade_width=FADE_WIDTH)


def _run_fine_pass(image: ScalableImage) -> Iterator[Detection]:
    """Yield the candidates for the faces that are too small for the coarse pass, down to a width of 60 pixels.

    Without this pass, none of 72 such faces in 24-megapixel images is detected.
    """
    long_side = max(image.size)
    size = max(COARSE_SIZE, min(long_side, MAX_FULL_RESOLUTION_SIZE), int(long_side * LARGE_IMAGE_SCALE))
    pixels = _resize_image(image, size)
    # A small face can be the brightest object, so the white point is the maximum and no pixel is clipped.
    pixels = brighten_image(pixels, pixels.max(keepdims=True))
    max_tiny_width = TINY_FACE_WIDTH * long_side / size
    include_tiny_faces = max_tiny_width > MIN_FACE_WIDTH
    min_score = MIN_TINY_FACE_SCORE if include_tiny_faces else MIN_CANDIDATE_SCORE
    for candidate in _detect_in_resized_image(image, pixels, min_score, include_tiny_faces=include_tiny_faces):
        if MIN_FACE_WIDTH <= candidate.width < max_tiny_width:
            yield _refine_tiny_face(image, candidate)
        else:
            yield candidate


def _refine_tiny_face(image: ScalableImage, candidate: Detection) -> Detection:
    """Return `candidate` with the landmarks from a magnified crop, or unchanged if the crop shows no face.

    A refined candidate scores at least `MIN_CANDIDATE_SCORE`, so it is always verified.

    Of 72 faces of 60 pixels in 24-megapixel images, 72 are detected with this pass and 66 without it. In grayscale,
    the counts are 70 and 28.
    """
    scale = candidate.width / MAGNIFIED_FACE_WIDTH
    crop_center = MAGNIFIED_CROP_SIZE / 2 * (1 + 1j)
    offset = candidate.center - scale * crop_center
    crop = warp_square_crop(image, scale, offset, MAGNIFIED_CROP_SIZE, LARGE_IMAGE_SCALE)
    crop = brighten_image(crop, crop[MAGNIFIED_FACE_REGION])
    for face_in_crop in run_yunet(crop, MIN_MAGNIFIED_SCORE):
        face = face_in_crop.transform_coordinates(scale, offset)
        if candidate.is_same_face(face):
            return Detection(max(candidate.score, MIN_CANDIDATE_SCORE), face.points)
    return candidate


def _run_symmetrized_pass(image: ScalableImage) -> list[Detection]:
    """Return a close-up that is lit from one side, or an empty list, by mirroring the lit half onto the dark half.

    Without this pass, 6 instead of 1 of 627 dark Yale B crops are missed.
    """
    gray = _resize_image(image, SYMMETRIZED_SIZE, mode="L")
    if np.median(gray) > MAX_HALF_LIT_MEDIAN:  # Symmetry causes false positives, so only dark images qualify.
        return []
    gray = brighten_image(gray, gray)
    mirrored = gray[:, ::-1]
    symmetrized = Image.fromarray(np.maximum(gray, mirrored))
    blurred = symmetrized.reduce(2).filter(ImageFilter.GaussianBlur(SYMMETRIZED_BLUR_RADIUS))
    faces = _detect_in_resized_image(image, np.asarray(blurred.convert("RGB")), MIN_MATCH_SCORE)
    close_ups = [face for face in faces if face.is_close_up(image.size)]
    return close_ups[:1]


def _add_verified_faces(
    image: ScalableImage, faces: list[Detection], candidates: Iterable[Detection]
) -> list[Detection]:
    """Return `faces` with each candidate that passes verification, which replaces any detection of the same face."""
    for candidate in candidates:
        if not _is_new_or_better(candidate, faces):
            continue
        verified_face = _verify_candidate(image, candidate)
        if verified_face is not None and _is_new_or_better(verified_face, faces):
            faces = [face for face in faces if not verified_face.is_same_face(face)]
            faces.append(verified_face)
    return faces


def _is_new_or_better(candidate: Detection, faces: list[Detection]) -> bool:
    """Return whether `candidate` scores enough to be verified, and clearly more than any duplicate in `faces`."""
    if candidate.score < MIN_CANDIDATE_SCORE:
        return False
    return all(candidate.score > face.score + MIN_REPLACEMENT_GAIN for face in faces if candidate.is_same_face(face))


def _verify_candidate(image: ScalableImage, candidate: Detection) -> Detection | None:
    """Return `candidate`, refined in its aligned crop if possible, or None if it never reaches `ACCEPT_SCORE`."""
    if not candidate.is_close_up(image.size):  # `_detect_close_up` has already refined a close-up.
        matches = _run_verification_pass(image, candidate)
        if any(face.score >= ACCEPT_SCORE for face in matches):
            return _average_detections(matches)
    if candidate.score >= ACCEPT_SCORE:
        return candidate
    return None


def _run_verification_pass(image: ScalableImage, candidate: Detection) -> list[Detection]:
    """Return the detections of `candidate` in its aligned crop, where it is upright and large.

    Of 72 faces of 60 pixels in 24-megapixel images, 72 are detected with this pass and 38 without it. In grayscale,
    the counts are 70 and 2.
    """
    if candidate.score >= ACCEPT_SCORE:
        return _detect_in_aligned_crop(align_face(image, candidate, VERIFICATION_MARGIN), candidate)

    # Decoding at full resolution costs as much as a fine pass, so a weak candidate must first match at low resolution.
    preview_crop = align_face(image, candidate, VERIFICATION_MARGIN, LARGE_IMAGE_SCALE)
    preview_matches = _detect_in_aligned_crop(preview_crop, candidate)
    if not preview_matches:
        return []
    crop = align_face(image, candidate, VERIFICATION_MARGIN)
    if np.array_equal(crop, preview_crop):  # Only a large JPEG is decoded at more than one resolution.
        return preview_matches
    return _detect_in_aligned_crop(crop, candidate)


def _detect_in_aligned_crop(crop: Array, candidate: Detection) -> list[Detection]:
    """Return the faces in `crop` and its mirror image whose landmarks match `candidate`, in image coordinates."""
    crop = brighten_image(crop, crop[VERIFICATION_FACE_REGION])
    faces = list(run_yunet(crop, MIN_MATCH_SCORE))
    for mirrored_face in run_yunet(crop[:, ::-1], MIN_MATCH_SCORE):
        faces.append(mirrored_face.flip_horizontally(len(crop)))

    scale, offset = candidate.estimate_similarity_transform(VERIFICATION_MARGIN)
    matches = []
    for face_in_crop in faces:
        face = face_in_crop.transform_coordinates(scale, offset)
        distances = np.abs(face.facial_landmarks - candidate.facial_landmarks)
        if distances.mean() < MAX_LANDMARK_DISTANCE * abs(scale):
            matches.append(face)
    return matches


def _average_detections(detections: list[Detection]) -> Detection:
    """Return the best score, with the mean points of the detections that score within `MAX_SCORE_GAP` of it."""
    best_score = max(face.score for face in detections)
    points = [face.points for face in detections if face.score >= best_score - MAX_SCORE_GAP]
    return Detection(best_score, np.mean(points, axis=0))


def _resize_image(image: ScalableImage, size: int, mode: str = "RGB") -> Array:
    """Return the pixels of `image` in the Pillow `mode`, resized so that the long side is `size`."""
    scale = size / max(image.size)
    width, height = (max(round(scale * length), 1) for length in image.size)
    resized = image.decode_rgb(scale).resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)
    if resized.mode != mode:
        resized = resized.convert(mode)
    return np.asarray(resized)


def _normalize_brightness(pixels: Array) -> Array:
    """Brighten `pixels` by the histogram of the entire image, which is representative of a large face."""
    step = max(pixels.shape[:2]) // BRIGHTNESS_SAMPLES_PER_SIDE
    return brighten_image(pixels, pixels[::step, ::step])


def _detect_in_resized_image(
    image: ScalableImage, pixels: Array, min_score: float, *, fade_width: int = 0, include_tiny_faces: bool = False
) -> list[Detection]:
    """Run YuNet on `pixels`, a resized copy of `image`, and return the faces in the coordinates of `image`.

    `min_score` and `include_tiny_faces` are passed to `run_yunet`. `fade_width` is the width in pixels of an added
    border that fades to black.
    """
    size = max(pixels.shape[:2])
    scale = max(image.size) / size
    padding = PADDING if size <= MAX_PADDED_SIZE else 0
    if fade_width:
        pixels = np.pad(pixels, [(fade_width, fade_width), (fade_width, fade_width), (0, 0)], "linear_ramp")
    offset = (scale - 1) / 2 - scale * fade_width  # The first term aligns the pixel centers of the two resolutions.
    faces = run_yunet(pixels, min_score, padding - fade_width, include_tiny_faces=include_tiny_faces)
    return [face.transform_coordinates(scale, offset * (1 + 1j)) for face in faces]
