"""Photos that are rotated without an EXIF tag give the same faces as upright ones, with boxes as displayed."""

from unittest.mock import Mock

import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import kpca_face
from kpca_face.datasets.images import LazyImage
from kpca_face.datasets.preprocessing import NO_FACE, Preprocessor
from kpca_face.utils.cache import enable_cache
from kpca_face.vision import orientation
from kpca_face.vision.alignment import Detection
from kpca_face.vision.orientation import OrientedFaces, RotatedImage, find_oriented_faces
from model_helpers import run_predict
from photo_helpers import FAMILY, LfwPhotos, train_model

ROTATIONS = [90, 180, 270]
PREPROCESSOR = Preprocessor(align=True, color=True)


@pytest.fixture
def lfw(data, networks):
    """The LFW photos. The test is skipped without them or without the networks."""
    return LfwPhotos(data)


@pytest.fixture
def portrait(lfw):
    """A photo that is not square, and whose face is off center on both axes."""
    return Image.open(lfw.get_path(FAMILY[1], 5)).crop((30, 10, 250, 200))


def to_lazy_image(photo, rotation=0):
    """Return the Pillow image `photo`, rotated counterclockwise by `rotation` degrees."""
    return LazyImage("photo", np.asarray(photo.rotate(rotation, expand=True)))


def rotate_box(box, image_size, rotation):
    """Return the position of `box` after its image is rotated, by drawing it in a mask that Pillow rotates."""
    left, top, width, height = box
    mask = Image.new("1", image_size)
    mask.paste(1, (left, top, left + width, top + height))
    left, top, right, bottom = mask.rotate(rotation, expand=True).getbbox()
    return left, top, right - left, bottom - top


def make_detection(box=(0, 0, 1, 1), score=1):
    """Return a detection with `box` and `score`, and without meaningful landmarks."""
    left, top, width, height = box
    return Detection(score, np.array([complex(left, top), complex(left + width, top + height), 0, 0, 0, 0, 0]))


@pytest.mark.parametrize("rotation", [0, *ROTATIONS])
@settings(derandomize=True, max_examples=15, deadline=None)
@given(box=st.tuples(*[st.integers(1, 15)] * 4))
def test_source_box_inverts_rotation(box, rotation):
    """A box in the rotated image maps to the region of the source that has the same pixels."""
    source = LazyImage("photo", np.zeros((30, 47), np.uint8))
    face = make_detection(rotate_box(box, source.size, rotation))
    assert RotatedImage(source, rotation).get_source_box(face) == box


@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize("is_close_up", [False, True])
def test_rotated_photo_gives_views_of_upright_photo(portrait, data, rotation, is_close_up):
    """Every view is identical, including a close-up's unaligned one, and the box is in the rotated photo."""
    photo = Image.open(data / "yaleb/yaleB02/yaleB02_P00A+035E+15.pgm") if is_close_up else portrait
    [expected] = PREPROCESSOR.extract_faces(to_lazy_image(photo))
    rotated_image = to_lazy_image(photo, rotation)
    [face] = PREPROCESSOR.extract_faces(rotated_image)
    np.testing.assert_equal(face.views, expected.views)
    assert face.box == rotate_box(expected.box, photo.size, rotation)
    assert face.original_size == rotated_image.size


def test_crop_is_in_displayed_coordinates(portrait):
    """`crop` is applied before the rotation is chosen, and its offset is added to the box."""
    rotated = portrait.rotate(90, expand=True)
    canvas = Image.new("RGB", (400, 400))
    canvas.paste(rotated, (70, 20))
    [uncropped] = PREPROCESSOR.extract_faces(to_lazy_image(rotated))
    [face] = Preprocessor(align=True, crop=(70, 20, *rotated.size)).extract_faces(to_lazy_image(canvas))
    np.testing.assert_equal(face.views, uncropped.views)
    assert face.box == tuple(np.add(uncropped.box, (70, 20, 0, 0)))


def test_cache_restores_rotation(portrait, monkeypatch):
    """A cached detection gives the same face and box without another search."""
    with enable_cache():
        [expected] = PREPROCESSOR.extract_faces(to_lazy_image(portrait, 270))
    monkeypatch.setattr(orientation, "find_faces", None)
    with enable_cache():
        [face] = PREPROCESSOR.extract_faces(to_lazy_image(portrait, 270))
    np.testing.assert_equal(face.views, expected.views)
    assert face.box == expected.box


def test_small_faces_in_large_rotated_jpeg_are_identified(lfw):
    """The faces are too small for the coarse pass, and the JPEG is decoded at a reduced scale."""
    model_path = lfw.train_family_model([1, 2])
    group = Image.new("RGB", (2501, 1803), "gray")
    for index, person in enumerate(FAMILY):
        group.paste(Image.open(lfw.get_path(person, 5)), (200 + 800 * index, 100 + 500 * index))
    for rotation in 0, *ROTATIONS:
        group.rotate(rotation, expand=True).save(f"{rotation}.jpg", quality=95)

    def predict_boxes(path):
        return {face["person"]: face["box"] for face in run_predict(model_path, path) if face["person"]}

    upright_boxes = predict_boxes("0.jpg")
    for rotation in ROTATIONS:
        boxes = predict_boxes(f"{rotation}.jpg")
        for person in FAMILY:
            assert boxes[person] == pytest.approx(rotate_box(upright_boxes[person], group.size, rotation), abs=8)


def test_model_without_sface_is_trained_on_rotated_photos(lfw):
    """The rotation does not depend on the method, so a pixel model scores as if its photos were upright."""
    lfw.copy_photos("upright", FAMILY, [1, 2])
    lfw.copy_photos("rotated", FAMILY, [1, 2])
    for person, rotation in zip(FAMILY, ROTATIONS, strict=True):
        path = f"rotated/{person}/1.jpg"
        Image.open(path).rotate(rotation).save(path, "PNG")
    probe = np.asarray(Image.open(lfw.get_path(FAMILY[0], 5)))
    scores = {}
    for directory in "upright", "rotated":
        model_path = train_model(directory, "best", "--set", "dataset.align=true", model_path=f"{directory}.npz")
        scores[directory] = kpca_face.load_model(model_path).scores([probe])
    np.testing.assert_allclose(scores["rotated"], scores["upright"], atol=1e-6)


def test_clear_upright_face_needs_no_further_pass(portrait, monkeypatch):
    """Neither another rotation nor SFace is run."""
    monkeypatch.setattr(orientation, "compute_coarse_score", None)
    monkeypatch.setattr(orientation, "measure_quality", None)
    assert len(find_oriented_faces(to_lazy_image(portrait), all_faces=True).faces) == 1


@pytest.mark.parametrize(
    ("unrotated_quality", "rotated_quality", "is_rotated"),
    [(7, 12, True), (8.5, 9.5, False), (4, 7.5, False)],
)
def test_rotation_requires_high_and_clearly_better_quality(
    portrait, monkeypatch, unrotated_quality, rotated_quality, is_rotated
):
    """A rotation that the detector prefers is rejected if its quality is low, or close to the unrotated one."""
    monkeypatch.setattr(orientation, "measure_quality", Mock(side_effect=[rotated_quality, unrotated_quality]))
    oriented = find_oriented_faces(to_lazy_image(portrait, 180), all_faces=False)
    assert oriented.image.rotation == (180 if is_rotated else 0)


@pytest.mark.parametrize(("low_score_count", "expected"), [(1, True), (9, False)])
def test_one_high_score_is_insufficient_in_large_group(low_score_count, expected):
    """A bystander in profile does not start a search, but one high score among many low ones does."""
    faces = [make_detection(score=0.92), *[make_detection(score=0.8)] * low_score_count]
    assert OrientedFaces(None, faces).has_upright_scores is expected


def test_dark_and_blurred_upright_faces_are_not_rotated(portrait, data):
    """Their scores and qualities are low, which alone is no reason to rotate them."""
    photos = [Image.open(path) for path in sorted(data.glob("yaleb/*/*A+000E+90.pgm"))[:8]]
    for photo in *photos, portrait.filter(ImageFilter.GaussianBlur(6)):
        assert find_oriented_faces(to_lazy_image(photo), all_faces=False).image.rotation == 0


def test_large_photo_without_face_has_none_at_any_rotation(networks):
    """All four rotations are searched, and the result is `NO_FACE`."""
    [face] = PREPROCESSOR.extract_faces(LazyImage("coffee", skimage.data.coffee()))
    assert face.rejection_reason == NO_FACE
