"""Loading of zip and tar archives."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from helpers import assert_cli_fails, write_image_directory
from kpca_face import load_faces
from kpca_face.utils import limits


@pytest.fixture
def directory(faces):
    """The path of `faces`, saved with one subdirectory per person."""
    return write_image_directory(faces, "faces")


@pytest.mark.parametrize("archive_format", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_archive_equals_directory_and_is_rejected_when_truncated(directory, archive_format):
    (directory / "README").write_text("faces", encoding="utf-8")
    archive = Path(shutil.make_archive("set", archive_format, ".", directory))
    assert load_faces(archive).digest == load_faces(directory).digest
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
    assert "damaged" in assert_cli_fails("data", archive)


def test_tar_truncated_between_members_is_rejected(directory):
    """A tar file that ends exactly at a member boundary is reported as damaged, not loaded in part."""
    path = Path(shutil.make_archive("set", "tar", directory))
    with tarfile.open(path) as archive:
        member_offset = archive.getmembers()[20].offset
    path.write_bytes(path.read_bytes()[:member_offset])
    assert "damaged" in assert_cli_fails("data", path)


def test_zip_with_backslashes_and_unflagged_utf8_names_is_loaded(faces, directory):
    """Backslashes separate directories, and Chinese names decode as UTF-8 although the zip flag is not set."""
    with zipfile.ZipFile("set.zip", "w") as archive:
        for path in directory.glob("*/*"):
            archive.writestr(f"set\\@@@{path.parent.name}\\{path.name}", path.read_bytes())
    # zipfile would set the UTF-8 flag, so a placeholder of the same length is replaced afterwards.
    Path("set.zip").write_bytes(Path("set.zip").read_bytes().replace(b"@@@person", "张person".encode()))
    assert load_faces("set.zip").people == [f"张{person}" for person in faces.people]


@pytest.mark.parametrize(
    "limit", ["MAX_IMAGES", "MAX_UNPACKED_BYTES", "MAX_PIXELS_PER_DATASET", "MAX_IMAGE_FILE_BYTES"]
)
def test_archive_above_limit_is_rejected(directory, monkeypatch, limit):
    """With the constant named `limit` lowered to 20, a zip file fails with an error that states that value."""
    monkeypatch.setattr(limits, limit, 20)
    assert "limit of 20" in assert_cli_fails("data", shutil.make_archive("set", "zip", directory))
