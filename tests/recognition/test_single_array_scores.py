"""`Recognizer.scores` given one array instead of a list of images."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kpca_face
from helpers import write_config


def test_scores_treats_one_array_as_one_photo(data, networks):
    """An RGB or gray array scores like a list of that one photo, and a four-channel array raises UserError."""
    paths = sorted(data.glob("lfw/*/*_0010.jpg"))[100:102]
    for path in paths:
        directory = Path("known", path.parent.name)
        directory.mkdir(parents=True)
        shutil.copy(path, directory)
    model = kpca_face.train(data="known")
    for mode in "RGB", "L":
        image = np.asarray(Image.open(paths[1]).convert(mode))
        np.testing.assert_array_equal(model.scores(image), model.scores([image]))
    with pytest.raises(kpca_face.UserError, match="expected photos shaped"):
        model.scores(np.zeros((30, 30, 4), np.uint8))


def test_scores_treats_one_array_as_one_cropped_image(faces, face_directory):
    """For a model without a detector, a gray or RGB array scores like a batch of that one image."""
    model = kpca_face.train(write_config({"method": "gaussian"}), data=face_directory)
    gray = faces.images[7]
    for image in gray, np.dstack([gray] * 3):
        np.testing.assert_allclose(model.scores(image), model.scores(gray[None]))
