"""The public datasets that are known by name: their download URLs, attributions and checksums."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kpca_face.datasets.face_set import FaceSet
from kpca_face.errors import UserError
from kpca_face.utils.download import Download

DATA_VARIABLE = "KPCA_FACE_DATA"


@dataclass(frozen=True)
class PublicDataset:
    """A public dataset.

    Attributes
    ----------
    name : str
        The value of `dataset.name` that selects it.
    attribution : str
        Its credit and terms of use.
    archive : Download, optional
        The archive of its images, if a working URL is known.
    pixels_sha256 : str, optional
        The digest of the decoded pixels of all images, concatenated in natural order.
    pairs : Download, optional
        Its list of verification pairs.
    """

    name: str
    attribution: str
    archive: Download | None = None
    pixels_sha256: str | None = None
    pairs: Download | None = None

    def matches_checksum(self, faces: FaceSet) -> bool:
        """Return whether the pixels of `faces` have the known digest. It is True if none is known."""
        return self.pixels_sha256 is None or self.pixels_sha256 == hashlib.sha256(faces.images.data).hexdigest()

    def find_local_copy(self) -> Path | None:
        """Return the dataset's directory under `KPCA_FACE_DATA`, or None if that variable is not set.

        `UserError` is raised if the variable is set and that directory does not exist.
        """
        root = os.environ.get(DATA_VARIABLE)
        if not root:
            return None
        path = Path(root).expanduser() / self.name
        if not path.is_dir():
            raise UserError(
                f"{DATA_VARIABLE} is {root}, which has no directory {self.name}/. Add it, or unset the variable."
            )
        return path

    def download_archive(self, verify: Callable[[Path], None]) -> Path:
        """Return the path of the cached archive, downloading it on first use.

        If `pixels_sha256` is known, `verify` is called on a new download, and rejects it by raising `ValueError`.

        A download prints the attribution. `UserError` is raised if it fails, or if the dataset has no `archive`.
        """
        hint = self._format_local_copy_hint()
        if self.archive is None:
            raise UserError(f"{self.name} has no working download. Get CroppedYale, then {hint}.")
        filename = self.name + Path(self.archive.name).suffix
        return self.archive.fetch_file(filename, self.attribution, hint, verify if self.pixels_sha256 else None)

    def download_pairs(self) -> Path | None:
        """Return the path of the cached pair list, downloading it on first use, or None if the dataset has none."""
        if self.pairs is None:
            return None
        return self.pairs.fetch_file(f"{self.name}-pairs.txt", "", self._format_local_copy_hint())

    def _format_local_copy_hint(self) -> str:
        """Return the part of an error message that explains how to supply a local copy."""
        return (
            f"pass its directory or archive with --data PATH, or set {DATA_VARIABLE} to a directory with {self.name}/"
        )


PUBLIC_DATASETS = {
    "orl": PublicDataset(
        name="orl",
        attribution="The ORL Database of Faces, AT&T Laboratories Cambridge (Samaria and Harter 1994). "
        "Please give credit.",
        archive=Download(
            "att_faces.zip",
            ["https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip"],
            "509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec",
        ),
        pixels_sha256="2e4844a9f4fa4397058f69d6208047170f2e9d399cda18b55c1e8d28f0a83431",
    ),
    "yale": PublicDataset(
        name="yale",
        attribution="The Yale Face Database (Belhumeur, Hespanha and Kriegman 1997). "
        "For research; do not redistribute.",
        archive=Download(
            "yalefaces.zip",
            [
                "http://cvc.cs.yale.edu/cvc/projects/yalefaces/yalefaces.zip",
                "http://vision.ucsd.edu/datasets/yale_face_dataset_original/yalefaces.zip",
            ],
        ),
        pixels_sha256="12c22b116b46688b9fa15e4857bde5ec5d987b1b70839e5a162aaff88b3e0b69",
    ),
    "yaleb": PublicDataset(
        name="yaleb",
        attribution="The Extended Yale Face Database B, cropped (Georghiades, Belhumeur and Kriegman 2001; "
        "Lee, Ho and Kriegman 2005). For research.",
    ),
    "lfw": PublicDataset(
        name="lfw",
        attribution="Labeled Faces in the Wild (Huang, Ramesh, Berg and Learned-Miller 2007). For research.",
        archive=Download(
            "lfw.tgz",
            ["https://ndownloader.figshare.com/files/5976018"],
            "055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
        ),
        pairs=Download(
            "pairs.txt",
            ["https://ndownloader.figshare.com/files/5976006"],
            "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592",
        ),
    ),
}
