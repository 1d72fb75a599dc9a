"""A small synthetic dataset, and writers for the file formats whose layout is inferred."""

from pathlib import Path

import numpy as np
from PIL import Image

from kpca_face.datasets.sources.synthetic import generate_faces

FACES = generate_faces(6, 6, (20, 24), 1)  # 6 people with 6 images each, 20 pixels wide and 24 high
IMAGES = FACES.images
LABELS = FACES.labels


def flatten_images(images, order):
    """Return one row per image, with its pixels in the `order` "rows" or "columns"."""
    if order == "columns":
        images = images.transpose(0, 2, 1)
    return images.reshape(len(images), -1)


def write_arrays(**arrays):
    """Save `arrays` in an NPZ file, and return its name."""
    np.savez("set.npz", **arrays)
    return "set.npz"


def write_images(paths, directory="set"):
    """Save the first `IMAGES` as PNG files at the relative `paths` in `directory`, and return the directory."""
    for path, image in zip(paths, IMAGES, strict=False):
        file = Path(directory, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(file, "PNG")
    return Path(directory)
