"""Inference of the array axes that index images, people and shots."""

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from inference_helpers import IMAGES, LABELS, write_arrays
from kpca_face import load_faces
from kpca_face.datasets.sources.synthetic import generate_faces

# Each function rearranges an array of shape (person, shot, height, width) into the named axes.
PERSON_LAYOUTS = {
    "pixels, shot, person": lambda array: array.reshape(*array.shape[:2], -1).T,
    "person, shot, pixels": lambda array: array.reshape(*array.shape[:2], -1),
    "height, width, shot, person": lambda array: array.transpose(2, 3, 1, 0),
    "person, shot, height, width": lambda array: array,
}


def test_size_selects_the_image_axis():
    """In a 144 × 120 noise array, size 10x12 makes each row an image, because only a row has 120 pixels."""
    noise = np.random.default_rng(0).integers(0, 256, (144, 120), np.uint8)
    settings = ["dataset.per_person=6", "dataset.arrays.order=rows"]
    faces = load_faces(write_arrays(X=noise), size="10x12", settings=settings)
    np.testing.assert_array_equal(faces.images, noise.reshape(144, 12, 10))


@pytest.mark.parametrize("size", [None, "40x48"])
def test_pixels_by_shot_by_person_case_gives_images_and_labels(cases, size):
    """A MAT file shaped (pixels, shot, person) gives upright images and their labels, with or without `size`."""
    source = cases / "reports/pixels_by_shot_by_person/faces.mat"
    faces = load_faces(source, size=size)
    np.testing.assert_array_equal(faces.images, loadmat(source)["illum"].T.reshape(36, 40, 48).transpose(0, 2, 1))
    np.testing.assert_array_equal(faces.labels, LABELS)


@pytest.mark.parametrize("layout", PERSON_LAYOUTS)
@pytest.mark.parametrize(("person_count", "shot_count"), [(5, 2), (7, 3), (6, 4), (3, 5), (12, 8)])
def test_person_axis_gives_the_labels(layout, person_count, shot_count):
    """An array without labels gives the original images, labeled by their index on the person axis."""
    expected = generate_faces(person_count, shot_count, (20, 24), 1)
    array = expected.images.reshape(person_count, shot_count, 24, 20)
    savemat("set.mat", {"a": PERSON_LAYOUTS[layout](array)})
    faces = load_faces("set.mat")
    np.testing.assert_array_equal(faces.images, expected.images)
    np.testing.assert_array_equal(faces.labels, expected.labels)


@pytest.mark.parametrize("layout", PERSON_LAYOUTS)
@pytest.mark.parametrize(("name", "shot_count"), [("orl", 3), ("orl", 10), ("yaleb", 21)])
def test_person_axis_is_detected_in_real_faces(data, layout, name, shot_count):
    """ORL and Yale B in each `layout`, without labels or settings, give the original images and labels."""
    expected = load_faces(name, size="30x36", settings=[f"dataset.max_images={shot_count}"])
    faces = load_faces(write_arrays(a=PERSON_LAYOUTS[layout](expected.images.reshape(-1, shot_count, 36, 30))))
    np.testing.assert_array_equal(faces.images, expected.images)
    np.testing.assert_array_equal(faces.labels, expected.labels)


def test_per_person_identifies_the_shot_axis():
    """With `per_person=6`, an array shaped (pixels, 5 people, 6 shots) gives the images in person order."""
    expected = generate_faces(5, 6, (20, 24), 1)
    source = write_arrays(a=expected.images.reshape(5, 6, -1).transpose(2, 0, 1))
    np.testing.assert_array_equal(load_faces(source, settings=["dataset.per_person=6"]).images, expected.images)


def test_label_vector_overrides_the_person_axis():
    """An array shaped (2, 18, height, width) takes its six people from the label vector, not two from axis 0."""
    faces = load_faces(write_arrays(a=IMAGES.reshape(2, 18, 24, 20), b=LABELS))
    np.testing.assert_array_equal(faces.labels, LABELS)


def test_long_stack_of_similar_frames_has_no_person_axis():
    """A stack of 480 frames loads as 480 images, although 480 is also the pixel count of a 20x24 image."""
    frames = IMAGES[::6].repeat(80, axis=0)
    faces = load_faces(write_arrays(a=frames, b=np.arange(480) // 80), size="20x24")
    np.testing.assert_array_equal(faces.images, frames)
