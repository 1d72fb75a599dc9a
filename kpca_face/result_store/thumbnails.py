"""thumbnails.npz, which holds all face images of a result directory. Without this file, a report shows no faces."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kpca_face.errors import UserError
from kpca_face.utils.files import open_atomic

THUMBNAILS_FILENAME = "thumbnails.npz"
DEGRADED_PATH_SUFFIX = " (as tested)"  # appended to the path of a degraded test image


class ImageStore:
    """The arrays in the thumbnails.npz of `directory`.

    The arrays `paths` and `images` hold the faces that occur in misclassifications. Every other array is figure data
    named `KIND/N`, where N is the index of a method.
    """

    def __init__(self, directory: Path) -> None:
        self.path = directory / THUMBNAILS_FILENAME

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """All arrays by name, or none if the file does not exist. A damaged file raises `UserError`."""
        from zipfile import BadZipFile

        try:
            with np.load(self.path, allow_pickle=False) as archive:
                names = {"paths", "images", *archive}  # The first two are required.
                return {name: archive[name] for name in names}
        except FileNotFoundError:
            return {}
        except BadZipFile, ValueError, KeyError, EOFError:
            raise UserError(f"{self.path} is damaged. Delete it for a report without faces.") from None

    def load_thumbnails(self) -> dict[str, Any]:
        """Return the thumbnails of the faces that occur in misclassifications, by image path."""
        if not self.arrays:
            return {}
        return dict(zip(self.arrays["paths"].tolist(), self.arrays["images"], strict=True))

    def get_method_array(self, kind: str, method_index: int) -> Any:
        """Return the figure data `kind`, such as `components`, of one method, or None if it was not saved."""
        return self.arrays.get(f"{kind}/{method_index}")

    def write_arrays(self, arrays: Mapping[str, Any]) -> None:
        """Replace the file atomically with `arrays`, sorted by name so that its content is reproducible."""
        with open_atomic(self.path, binary=True) as stream:
            np.savez(stream, **dict(sorted(arrays.items())))

    def add_arrays(self, arrays: Mapping[str, Any]) -> None:
        """Rewrite the file with `arrays` added. They replace existing arrays of the same name."""
        self.write_arrays({**self.arrays, **arrays})

    def delete_file(self) -> None:
        """Delete the file, if it exists."""
        self.path.unlink(missing_ok=True)
