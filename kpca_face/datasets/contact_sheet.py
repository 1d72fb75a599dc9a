"""A contact sheet: an image with one row of thumbnails per person."""

from pathlib import Path

from PIL import Image, ImageDraw

from kpca_face.datasets.face_set import FaceSet
from kpca_face.datasets.images import create_thumbnail
from kpca_face.errors import UserError
from kpca_face.utils.files import open_atomic
from kpca_face.utils.progress import print_notice
from kpca_face.utils.text import escape_control_characters

MAX_PEOPLE = 100
MAX_IMAGES_PER_PERSON = 20
MAX_NAME_LENGTH = 18
# The remaining constants are in pixels.
NAME_COLUMN_WIDTH = 110
NAME_MARGIN = 4
TEXT_HEIGHT = 12
THUMBNAIL_GAP = 2


def write_contact_sheet(faces: FaceSet, path: Path) -> None:
    """Write a contact sheet of `faces` to `path`, which must be a new PNG or JPEG file.

    A notice is printed if `MAX_PEOPLE` or `MAX_IMAGES_PER_PERSON` excludes images. `UserError` is raised if `path`
    exists or has another suffix.
    """
    image_format = Image.registered_extensions().get(path.suffix.lower())
    if image_format not in ("PNG", "JPEG"):
        raise UserError(f"--sheet: {path} must end in .png or .jpg")
    if path.exists():
        raise UserError(f"--sheet: {path} already exists. Delete it, or choose another name.")
    sheet = _draw_sheet(faces)
    with open_atomic(path, binary=True) as stream:
        sheet.save(stream, image_format)


def _draw_sheet(faces: FaceSet) -> Image.Image:
    """Return a grayscale image with a row of thumbnails per person, and print a notice if images are omitted."""
    rows = [indices[:MAX_IMAGES_PER_PERSON] for indices in faces.indices_by_class[:MAX_PEOPLE]]
    if sum(map(len, rows)) < len(faces):
        print_notice(f"The sheet shows up to {MAX_IMAGES_PER_PERSON} images each of up to {MAX_PEOPLE} people.")
    thumbnail_height, thumbnail_width = create_thumbnail(faces.images[0]).shape
    cell_height = thumbnail_height + THUMBNAIL_GAP
    cell_width = thumbnail_width + THUMBNAIL_GAP
    column_count = max(map(len, rows))
    sheet = Image.new("L", (NAME_COLUMN_WIDTH + cell_width * column_count, cell_height * len(rows)), "white")
    canvas = ImageDraw.Draw(sheet)
    for row, indices in enumerate(rows):
        top = row * cell_height
        name = escape_control_characters(faces.people[row])[:MAX_NAME_LENGTH]
        canvas.text((NAME_MARGIN, top + (cell_height - TEXT_HEIGHT) // 2), name, fill="black")
        for column, index in enumerate(indices):
            thumbnail = Image.fromarray(create_thumbnail(faces.images[index]))
            sheet.paste(thumbnail, (NAME_COLUMN_WIDTH + column * cell_width, top))
    return sheet
