"""Loading of .npz and .mat files."""

import numpy as np
import pytest
from scipy.io import savemat

from helpers import assert_cli_fails, write_npz
from kpca_face import load_faces
from kpca_face.utils.arrays import to_unit_float64

NUMBERED_NAMES = [f"person{number}" for number in range(1, 7)]


def assert_same_faces(loaded, expected):
    """Assert that two face sets have equal images and labels."""
    np.testing.assert_array_equal(loaded.images, expected.images)
    np.testing.assert_array_equal(loaded.labels, expected.labels)


def split_into_cells(images):
    """Return a MATLAB cell array with the images of one person in each cell."""
    cells = np.empty(6, object)
    cells[:] = np.split(images, 6)
    return cells


@pytest.mark.parametrize(
    "convert_images",
    [
        lambda images: images / 255,
        lambda images: images.astype(float),
        lambda images: images.astype(np.uint16) * 257,
        lambda images: images[..., None],
        lambda images: images[..., None].repeat(3, axis=-1),
        lambda images: images.reshape(36, -1),
    ],
)
def test_npz_loads_any_dtype_and_shape(faces, convert_images):
    """Float, 16-bit, one-channel, RGB and flattened arrays all give the original 8-bit images and labels."""
    path = write_npz(faces, "set.npz", convert_images(faces.images))
    assert_same_faces(load_faces(path, size="20x24"), faces)


@pytest.mark.parametrize("white_level", [1, 255])
@pytest.mark.parametrize("size", [None, "10x12"])
@pytest.mark.parametrize("last_maximum", [1.0000002, 1.02, 0])
def test_range_of_one_image_does_not_affect_other_images(faces, white_level, size, last_maximum):
    """A last image that is black or slightly exceeds `white_level` does not rescale the other images."""
    values = faces.images / 255
    values[-1] = values[-1] / values[-1].max() * last_maximum
    expected = load_faces(write_npz(faces, "set.npz"), size=size)
    loaded = load_faces(write_npz(faces, "set.npz", values * white_level), size=size)
    np.testing.assert_allclose(to_unit_float64(loaded.images[:-1]), expected.images[:-1] / 255, atol=1e-7)


@pytest.mark.parametrize("scale_to_unit", [lambda images: images / 255, lambda images: images > 99])
def test_images_with_different_white_levels_are_rejected(faces, scale_to_unit):
    """An array that mixes 0..1 and 0..255 images fails with an error that names one image of each range."""
    values = scale_to_unit(faces.images).astype(float)
    values[-1] = faces.images[-1]
    message = assert_cli_fails("data", write_npz(faces, "set.npz", values))
    assert "person1/image1 fits 0..1 but person6/image6 fits 0..255" in message


def test_mat_rows_are_unflattened_in_column_major_order(faces):
    """MATLAB's `fea` and `gnd` give upright images, and the float labels 1.0 to 6.0 become the names 1 to 6."""
    rows = faces.images.transpose(0, 2, 1).reshape(36, -1).astype(float)
    savemat("set.mat", {"fea": rows, "gnd": faces.labels[:, None] + 1.0})
    loaded = load_faces("set.mat")
    assert_same_faces(loaded, faces)
    assert loaded.people == list("123456")


@pytest.mark.parametrize(
    ("build_arrays", "settings", "expected"),
    [
        pytest.param(lambda images: {"a": images}, ["dataset.per_person=6"], True, id="per_person"),
        pytest.param(lambda images: {"a": images.reshape(6, 6, 24, 20)}, [], True, id="person axis"),
        pytest.param(lambda images: {"a": split_into_cells(images)}, ["dataset.arrays.axis=first"], True, id="cells"),
        pytest.param(lambda images: {"a": images, "b": [6] * 6}, [], True, id="counts"),
        pytest.param(
            lambda images: {"train": images.reshape(6, 6, 24, 20), "test": images.reshape(6, 6, 24, 20)},
            [],
            True,
            id="person axis in each partition",
        ),
        pytest.param(lambda images: {"a": images, "b": [6] * 6, "c": NUMBERED_NAMES}, [], False, id="list of names"),
        pytest.param(lambda images: {"a": images, "b": np.repeat(NUMBERED_NAMES, 6)}, [], False, id="labels"),
    ],
)
@pytest.mark.parametrize("size", [None, "10x12"])
def test_has_generated_names_is_true_only_if_file_names_nobody(faces, build_arrays, settings, expected, size):
    """The people are always person1 to person6, but the flag is False if the file itself stores those names."""
    savemat("set.mat", build_arrays(faces.images))
    loaded = load_faces("set.mat", size=size, settings=settings)
    assert loaded.people == NUMBERED_NAMES
    assert loaded.has_generated_names is expected


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"labels": [1, 2]}, "no array of images. It holds labels (2)"),
        (
            {"images": np.zeros((2, 4, 4)), "labels": [1, 2, 3]},
            "a label for each image. It holds images (2×4×4), labels (3)",
        ),
        ({"images": -np.ones((2, 4, 4)), "labels": [1, 2]}, "values run from -1"),
        ({"images": np.zeros((2, 4, 4)), "labels": [1, np.nan]}, "none missing"),
        ({"images": np.zeros((2, 4, 4)), "labels": np.array([1, {}], object)}, "labels (Python objects"),
    ],
)
def test_invalid_npz_is_rejected(arrays, message):
    """Missing images, a wrong label count, negative pixels, and NaN or pickled labels each fail with `message`."""
    np.savez("set.npz", **arrays)
    assert message in assert_cli_fails("data", "set.npz")


@pytest.mark.parametrize(
    ("filename", "image_count", "person_count"), [("Yale_32x32.mat", 165, 15), ("ORL_32x32_v7.3.mat", 400, 40)]
)
def test_public_mat_file_loads_upright(cases, filename, image_count, person_count):
    """The counts are as published, and the mean face is left-right symmetric and darker at the eyes than cheeks."""
    loaded = load_faces(cases / filename)
    assert loaded.images.shape == (image_count, 32, 32)
    assert len(loaded.people) == person_count
    mean_face = loaded.images.mean(axis=0)
    horizontal_asymmetry = np.abs(mean_face - mean_face[:, ::-1]).mean()
    vertical_asymmetry = np.abs(mean_face - mean_face[::-1]).mean()
    assert horizontal_asymmetry < vertical_asymmetry / 2
    eye_columns = mean_face[:, 5:12]
    assert eye_columns[8:12].mean() < eye_columns[16:20].mean() or eye_columns[4:9].mean() < eye_columns[14:18].mean()
