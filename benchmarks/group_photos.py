"""The `groups` task of photos.py: detection and identification of faces of several sizes in 24-megapixel images.

Three LFW photos each of 50 people are enrolled. Their other photos are pasted, far apart, onto plain backgrounds.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

import kpca_face
from harness import print_header, print_row
from photo_common import SEED, TEN_PHOTOS_PER_PERSON
from photo_rates import list_lfw_paths, predict_main_faces


class Placement(NamedTuple):
    """The width to which a face is scaled, and the top left corner of its photo, in pixels of the group photo."""

    face_width: int
    left: int
    top: int


class PastedFace(NamedTuple):
    """A face in a group photo."""

    source_path: Path
    width: int
    center: np.ndarray


class Outcome(NamedTuple):
    """The result for one pasted face."""

    is_detected: bool
    is_identified: bool
    is_identified_in_source: bool


GROUP_COUNT = 150
PERSON_COUNT = 50
ENROLLED_PHOTOS_PER_PERSON = 3
CANVAS_SIZE = (6000, 4000)
BACKGROUNDS = ("gray", "white", "black")
PLACEMENTS = [
    Placement(1500, 0, 0),
    Placement(500, 4400, 0),
    Placement(150, 4400, 1800),
    Placement(60, 5500, 2000),
    Placement(60, 4700, 2900),
    Placement(60, 5600, 3600),
]
MAX_JITTER = 100  # Pixels.
MAX_CENTER_ERROR = 1 / 3  # In face widths, along each axis.
LFW_SIZE = 250
EXIF_UPRIGHT = 1
EXIF_ROTATE_CLOCKWISE = 6
JPEG_QUALITY = 90


def compute_box_center(prediction: kpca_face.Answer) -> np.ndarray:
    """Return the (x, y) center of the bounding box of `prediction`."""
    left, top, width, height = prediction.box
    return np.array([left + width / 2, top + height / 2])


def paste_random_faces(
    canvas: Image.Image, source_predictions: dict[Path, kpca_face.Answer], rng: np.random.Generator
) -> list[PastedFace]:
    """Paste one random photo of `source_predictions` onto `canvas` for each of `PLACEMENTS`."""
    faces = []
    for path, placement in zip(rng.permutation(list(source_predictions)), PLACEMENTS, strict=False):
        _, _, source_width, _ = source_predictions[path].box
        scale = placement.face_width / source_width
        corner = rng.integers(0, MAX_JITTER, 2) + np.array([placement.left, placement.top])
        photo_size = round(LFW_SIZE * scale)
        canvas.paste(Image.open(path).resize((photo_size, photo_size)), corner.tolist())
        center = corner + scale * compute_box_center(source_predictions[path])
        faces.append(PastedFace(path, placement.face_width, center))
    return faces


def save_group_photo(canvas: Image.Image, path: Path, is_rotated: bool) -> None:
    """Save `canvas` as a JPEG file. If `is_rotated`, it is stored sideways, with the EXIF tag that makes it upright."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = EXIF_ROTATE_CLOCKWISE if is_rotated else EXIF_UPRIGHT
    if is_rotated:
        canvas = canvas.rotate(90, expand=True)
    canvas.save(path, exif=exif, quality=JPEG_QUALITY)


def evaluate_face(
    face: PastedFace, predictions: list[kpca_face.Answer], source_prediction: kpca_face.Answer
) -> Outcome:
    """Return the outcome for `face`, which is identified if exactly one prediction lies on it and is correct."""
    predicted_people = []
    for prediction in predictions:
        center_error = np.abs(face.center - compute_box_center(prediction)).max()
        if center_error < MAX_CENTER_ERROR * face.width:
            predicted_people.append(prediction.person)
    person = face.source_path.parent.name
    return Outcome(bool(predicted_people), predicted_people == [person], source_prediction.person == person)


def print_group_photo_rates(working_directory: Path) -> None:
    """Print the detection and identification rates for each face width."""
    lfw = kpca_face.load_faces("lfw", settings=TEN_PHOTOS_PER_PERSON)
    rng = np.random.default_rng(SEED)
    albums = rng.permutation(np.array(lfw.indices_by_class))[:PERSON_COUNT]
    gallery_indices = np.sort(albums[:, :ENROLLED_PHOTOS_PER_PERSON], axis=None)
    probe_indices = albums[:, ENROLLED_PHOTOS_PER_PERSON:].ravel()
    model = kpca_face.train(data=lfw.select_samples(gallery_indices))
    source_predictions = predict_main_faces(model, list_lfw_paths(lfw, probe_indices))

    group_path = working_directory / "group.jpg"
    outcomes_by_width = defaultdict(list)
    for index in range(GROUP_COUNT):
        canvas = Image.new("RGB", CANVAS_SIZE, BACKGROUNDS[index % len(BACKGROUNDS)])
        faces = paste_random_faces(canvas, source_predictions, rng)
        save_group_photo(canvas, group_path, is_rotated=index % 2 == 1)
        predictions = list(model.predict(group_path))
        for face in faces:
            outcomes_by_width[face.width].append(evaluate_face(face, predictions, source_predictions[face.source_path]))

    print_header("face width, pixels", "faces", "detected, %", "identified, %", "identified in the source photo, %")
    for width, outcomes in sorted(outcomes_by_width.items()):
        percentages = 100 * np.mean(outcomes, axis=0)
        print_row(width, len(outcomes), *(f"{percentage:.1f}" for percentage in percentages))
