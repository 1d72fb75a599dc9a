"""LFW photos and trained models, for tests that run the face detector and SFace."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from helpers import assert_cli_succeeds

FAMILY = ["Serena_Williams", "Hugo_Chavez", "Junichiro_Koizumi"]


@dataclass(frozen=True)
class LfwPhotos:
    """The photos of LFW in `data_directory`, which is the value of the `data` fixture."""

    data_directory: Path

    def get_path(self, person, number):
        """Return the path of the photo of `person` with the 1-based `number`."""
        return self.data_directory / "lfw" / person / f"{person}_{number:04}.jpg"

    def copy_photos(self, directory, people, numbers):
        """Copy each of `numbers` of each of `people` to `directory`/PERSON/NUMBER.jpg, and return `directory`."""
        for person in people:
            Path(directory, person).mkdir(parents=True, exist_ok=True)
            for number in numbers:
                shutil.copyfile(self.get_path(person, number), Path(directory, person, f"{number}.jpg"))
        return directory

    def train_family_model(self, numbers):
        """Copy `numbers` of each person in `FAMILY` to family/, train a model on them, and return its path."""
        return train_model(self.copy_photos("family", FAMILY, numbers))


def train_model(directory, *options, model_path="model.npz"):
    """Run `kpca-face train` with `options` on the images in `directory`, and return `model_path`."""
    assert_cli_succeeds("train", *options, "--data", directory, "--model", model_path)
    return model_path


def read_model_arrays(model_path):
    """Return the arrays of a model file by name, including its encoded header."""
    with np.load(model_path) as archive:
        return dict(archive)
