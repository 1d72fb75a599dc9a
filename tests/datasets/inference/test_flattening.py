"""Flattened images are restored upright, or rejected if their shape or pixel order is ambiguous."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import kpca_face
from helpers import (
    assert_cli_fails,
    assert_cli_succeeds,
    write_config,
)
from inference_helpers import FACES, IMAGES, LABELS, flatten_images, write_arrays
from kpca_face import UserError, load_faces
from kpca_face.datasets.inference.flattening import unflatten_images
from kpca_face.datasets.sources.synthetic import generate_faces


def test_rows_without_image_shape_need_size_or_name_vectors():
    """Rows of noise are rejected with two remedies that work: a size (and order), or the array name `vectors`."""
    noise = np.random.default_rng(0).random((36, 480))
    source = write_arrays(a=noise, b=LABELS)
    message = assert_cli_fails("data", source)
    assert "dataset.size" in message
    assert "named vectors" in message
    assert load_faces(source, size="20x24", settings=["dataset.arrays.order=rows"]).size == (20, 24)
    assert load_faces(write_arrays(vectors=noise, b=LABELS)).is_vectors


@given(st.integers(12, 40), st.floats(0.8, 1.6), st.sampled_from(["rows", "columns"]), st.booleans())
def test_inferred_pixel_order_is_correct_or_rejected(width, aspect_ratio, order, has_size):
    """`unflatten_images` returns the original images or raises UserError, with or without a known size."""
    size = (width, round(width * aspect_ratio))
    images = generate_faces(5, 3, size, width).images
    with suppress(UserError):
        unflattened, _ = unflatten_images(flatten_images(images, order), "", size if has_size else None, None)
        np.testing.assert_array_equal(unflattened, images)


@pytest.mark.parametrize("name", ["orl", "yale", "yaleb"])
@pytest.mark.parametrize("size", ["32x32", "30x40", "64x36"])
def test_real_faces_are_restored_upright(data, name, size):
    """Row-major and column-major rows both unflatten to the original images, without a size or an order."""
    images = load_faces(name, size=size, settings=["dataset.max_images=10"]).images
    for order in ("rows", "columns"):
        unflattened, _ = unflatten_images(flatten_images(images, order), "", None, None)
        np.testing.assert_array_equal(unflattened, images)


def test_side_lit_case_is_upright(cases):
    """Row-major faces that are lit from one side load untransposed, with and without `size`."""
    source = cases / "reports/side_lit_rows/faces.npz"
    expected = np.load(source)["X"].reshape(36, 56, 46)
    np.testing.assert_array_equal(load_faces(source, size="46x56").images, expected)
    np.testing.assert_array_equal(load_faces(source).images, expected)


@pytest.mark.parametrize("lighting", ["A+035E+15", "A+070E+00", "A-095E+00", "A+110E+15"])
@pytest.mark.parametrize("order", ["rows", "columns"])
def test_side_lit_yaleb_is_never_transposed(data, lighting, order):
    """With `size` the faces load upright; without it they load upright or an error names `dataset.arrays.order`."""
    files = sorted((data / "yaleb").rglob(f"*{lighting}.pgm"))[:36]
    images = np.array([Image.open(file).resize((28, 32)) for file in files])
    source = write_arrays(X=flatten_images(images, order), y=np.arange(len(images)) // 6)
    np.testing.assert_array_equal(load_faces(source, size="28x32").images, images)
    try:
        faces = load_faces(source)
    except UserError as error:
        assert "dataset.arrays.order" in str(error)
    else:
        np.testing.assert_array_equal(faces.images, images)


@given(st.integers(10, 24), st.integers(10, 24), st.sampled_from(["rows", "columns"]), st.integers(0, 99))
def test_explicit_size_and_order_invert_flattening_of_any_pixels(width, height, order, seed):
    """Random pixels are restored exactly, and the preprocessor records `order`."""
    images = np.random.default_rng(seed).integers(0, 256, (8, height, width), np.uint8)
    source = write_arrays(X=flatten_images(images, order), y=np.arange(8) // 2)
    faces = load_faces(source, size=f"{width}x{height}", settings=[f"dataset.arrays.order={order}"])
    np.testing.assert_array_equal(faces.images, images)
    assert faces.preprocessor.pixel_order == order


def test_size_that_contradicts_the_pixels_is_rejected_with_working_choices():
    """Swapping width and height fails with two settings: the first loads upright images, the second transposed."""
    source = write_arrays(X=flatten_images(IMAGES, "columns"), y=LABELS)
    message = assert_cli_fails("data", source, "--set", "dataset.size=24x20")
    upright_setting, transposed_setting = re.findall(r"--set (\S+\w)", message)
    upright = load_faces(source, settings=[upright_setting])
    transposed = load_faces(source, settings=[transposed_setting])
    np.testing.assert_array_equal(upright.images, IMAGES)
    np.testing.assert_array_equal(transposed.images, IMAGES.transpose(0, 2, 1))


def test_explicit_order_keeps_the_stored_split():
    """Setting `arrays.order` and `arrays.axis` leaves the 18 images of testX in the test partition."""
    rows = flatten_images(IMAGES, "rows")
    is_train = np.arange(36) % 6 < 3
    source = write_arrays(
        trainX=rows[is_train], trainY=LABELS[is_train], testX=rows[~is_train], testY=LABELS[~is_train]
    )
    faces = load_faces(source, settings=["dataset.arrays.order=rows", "dataset.arrays.axis=first"])
    assert faces.partitions.count("test") == 18


@pytest.mark.parametrize("size", ["24x24", "12x12"])
def test_update_uses_the_stored_pixel_order(size):
    """`update` unflattens new rows in the model's order ("columns"), although inference would choose "rows"."""
    rows = generate_faces(6, 6, (24, 24), 1).images.reshape(36, -1)
    np.savez("old.npz", X=rows[:24], y=FACES.owners[:24])
    np.savez("new.npz", X=rows[24:], y=FACES.owners[24:])
    dataset = {"path": "old.npz", "size": size, "arrays": {"order": "columns"}}
    assert_cli_succeeds(
        "train",
        write_config({"m": "linear"}, dataset=dataset, threshold=1),
        "--data",
        "old.npz",
        "--model",
        "model.npz",
    )
    assert_cli_succeeds("update", "model.npz", "--add", "new.npz")
    model = kpca_face.load_model("model.npz")
    assert model.preprocessor.pixel_order == "columns"
    expected = load_faces("new.npz", size=size, settings=["dataset.arrays.order=columns"]).images
    np.testing.assert_array_equal(model.gallery.vectors["Stored(name='pixels')"][24:], expected.reshape(12, -1))
