"""Small or off-center face sets, whose symmetry is misleading, are restored upright or rejected, never transposed."""

import numpy as np
import pytest

from helpers import assert_cli_fails
from inference_helpers import flatten_images, write_arrays
from kpca_face import UserError, load_faces
from kpca_face.datasets.inference.flattening import unflatten_images

pytestmark = pytest.mark.parametrize("order", ["rows", "columns"])


@pytest.mark.parametrize("size", ["32x32", "30x40", "64x36"])
def test_off_center_yale_subject_is_restored_upright(data, size, order):
    """The symmetry axis of Yale's subject 6 is at about 1/3 of the width."""
    faces = load_faces("yale", size=size)
    images = faces.images[faces.indices_by_class[5]]
    unflattened, inferred_order = unflatten_images(flatten_images(images, order), "", None, None)
    assert inferred_order == order
    np.testing.assert_array_equal(unflattened, images)


def test_no_single_off_center_orl_person_is_transposed(data, order):
    """An error that offers `dataset.arrays.order` is accepted in place of the correct order."""
    faces = load_faces("orl", size="32x32")
    for indices in faces.indices_by_class:
        images = np.pad(faces.images[indices], [(0, 0), (0, 0), (0, 16)], "edge")
        try:
            _, inferred_order = unflatten_images(flatten_images(images, order), "", None, None)
        except UserError as error:
            assert "dataset.arrays.order" in str(error)
        else:
            assert inferred_order == order


def test_weak_symmetry_is_rejected_with_working_order_setting(cases, order):
    """The first person of this side-lit set is slightly more symmetric when transposed."""
    images = np.load(cases / "reports/side_lit_rows/faces.npz")["X"].reshape(36, 56, 46)[:6]
    source = write_arrays(X=flatten_images(images, order), y=np.arange(6) // 3)
    setting = f"dataset.arrays.order={order}"
    assert f"--set {setting} for 46x56 images" in assert_cli_fails("data", source)
    np.testing.assert_array_equal(load_faces(source, settings=[setting]).images, images)
