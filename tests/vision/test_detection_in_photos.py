"""Faces are detected and identified at any size, in groups and in profile."""

from typing import NamedTuple

import numpy as np
import pytest
from PIL import ExifTags, Image

import kpca_face
from model_helpers import run_predict
from photo_helpers import FAMILY, LfwPhotos

EXIF_UPRIGHT = 1
EXIF_ROTATED = 6  # The stored image must be rotated 90 degrees clockwise.
BOX_COLOR = (0, 114, 178)


class ProfileFace(NamedTuple):
    """A face in full profile at the edge of an LFW photo of `person`. The centers are model-labelled."""

    person: str
    photo_number: int
    center: tuple[int, int]


class PastedPhoto(NamedTuple):
    """The size and position of a square photo of `person` in a composite image."""

    person: str
    size: int
    left: int
    top: int


PROFILE_FACES = [
    ProfileFace("Jiang_Zemin", 4, (83, 91)),
    ProfileFace("Silvio_Berlusconi", 8, (209, 122)),
    ProfileFace("Gabriel_Valdes", 1, (35, 144)),
    ProfileFace("Alex_Sink", 3, (202, 130)),
    ProfileFace("Robert_Wagner", 1, (214, 127)),
]
GROUP_LAYOUT = [
    PastedPhoto(FAMILY[0], size=3900, left=0, top=0),
    PastedPhoto(FAMILY[1], size=1000, left=4200, top=0),
    PastedPhoto(FAMILY[2], size=400, left=4200, top=1500),
    PastedPhoto(FAMILY[0], size=160, left=4200, top=3000),
]


@pytest.fixture
def lfw(data, networks):
    """The LFW photos. The test is skipped without them or without the networks."""
    return LfwPhotos(data)


def contains_center(box, photo):
    """Return whether `box` (left, top, width, height) contains the center of the pasted `photo`."""
    left, top, width, height = box
    center_x = photo.left + photo.size / 2
    center_y = photo.top + photo.size / 2
    return left < center_x < left + width and top < center_y < top + height


@pytest.mark.parametrize("orientation", [EXIF_UPRIGHT, EXIF_ROTATED])
def test_every_face_in_group_is_identified_at_any_size(lfw, orientation):
    """Boxes are in upright coordinates despite EXIF rotation, the largest is first, and `--draw` outlines it."""
    model_path = lfw.train_family_model([1, 2])
    group_image = Image.new("RGB", (5400, 4000), "gray")
    for photo in GROUP_LAYOUT:
        portrait = Image.open(lfw.get_path(photo.person, 5)).resize((photo.size, photo.size))
        group_image.paste(portrait, (photo.left, photo.top))
    if orientation == EXIF_ROTATED:
        group_image = group_image.transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    group_image.save("group.jpg", exif=exif)

    predictions = run_predict(model_path, "group.jpg", "--draw", "annotated")

    for photo in GROUP_LAYOUT:
        people = [prediction["person"] for prediction in predictions if contains_center(prediction["box"], photo)]
        assert people == [photo.person]
    left, top, width, _ = predictions[0]["box"]
    assert width > 1300
    top_edge_color = Image.open("annotated/group.jpg").getpixel((left + width // 2, top + 5))
    assert top_edge_color == pytest.approx(BOX_COLOR, abs=12)


@pytest.mark.parametrize("background", ["gray", "black"])
def test_isolated_60_pixel_faces_are_identified_in_large_photo(lfw, background):
    """YuNet gives a low score to a small face outside a crowd. On black, the faces are also the brightest region."""
    cell_size = 1000
    model_path = lfw.train_family_model([1, 2])
    image = Image.new("RGB", (4 * cell_size, 3 * cell_size), background)
    expected_faces = set()
    for column, row in np.ndindex(4, 3):
        portrait = Image.open(lfw.get_path(FAMILY[row], 3 + column)).resize((156, 156))
        image.paste(portrait, (400 + cell_size * column, 400 + cell_size * row))
        expected_faces.add((column, row, FAMILY[row]))
    image.save("sparse.jpg", quality=90)

    identified_faces = set()
    for prediction in run_predict(model_path, "sparse.jpg"):
        left, top, _, _ = prediction["box"]
        identified_faces.add((left // cell_size, top // cell_size, prediction["person"]))
    assert identified_faces >= expected_faces


def test_profile_face_is_detected_beside_main_face(lfw):
    """The center of some box is within 20 pixels of each labelled center."""
    paths = [lfw.get_path(face.person, face.photo_number) for face in PROFILE_FACES]
    predictions = run_predict(lfw.train_family_model([1]), *paths)
    for path, face in zip(paths, PROFILE_FACES, strict=True):
        boxes = np.array([prediction["box"] for prediction in predictions if prediction["image"] == str(path)])
        box_centers = boxes[:, :2] + boxes[:, 2:] / 2
        distances = np.abs(box_centers - face.center).max(axis=1)
        assert distances.min() < 20, path


def test_profile_face_is_detected_in_grayscale_portrait(lfw):
    portraits = []
    for face in PROFILE_FACES:
        x, y = face.center
        image = Image.open(lfw.get_path(face.person, face.photo_number)).convert("L")
        portrait = image.crop((x - 55, y - 66, x + 55, y + 66)).resize((92, 112))
        portraits.append(np.asarray(portrait))
    model = kpca_face.train(data=lfw.copy_photos("family", FAMILY, [1]))
    assert np.isfinite(model.scores(portraits)).all()  # An image without a detection scores -inf.


def test_underexposed_photo_scores_like_its_contrast_stretched_copy(data, networks):
    """Each of 10 ORL people is also identified from an image with at most 8 intensity levels."""
    first_images = kpca_face.load_faces("orl").select_samples(range(0, 100, 10))
    model = kpca_face.train(data=first_images)
    second_images = np.array([Image.open(data / f"orl/s{person}/2.pgm") for person in range(1, 11)])
    dark_images = second_images // 32
    stretched_images = np.array([image.astype(int) * 255 // image.max() for image in dark_images])
    scores = model.scores(dark_images)
    np.testing.assert_allclose(scores, model.scores(stretched_images), atol=1e-5)
    assert scores.argmax(axis=1).tolist() == list(range(10))
