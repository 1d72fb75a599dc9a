"""Annotated copies of photos, with a bounding box and a label for each prediction."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from kpca_face.datasets.images import ImageSize, LazyImage
from kpca_face.recognition.annotation_paths import AnnotatedCopy, locate_photos, plan_copies
from kpca_face.recognition.recognizer import Answer
from kpca_face.utils.files import open_atomic
from kpca_face.utils.fonts import find_fonts, select_font
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.utils.text import escape_control_characters
from kpca_face.utils.warning_filters import PILLOW_MODULES, ignore_warnings

IDENTIFIED_COLOR = "#0072b2"
UNKNOWN_COLOR = "#d55e00"
TARGET_IMAGE_SIZE = 400  # In pixels. A smaller photo is enlarged by an integer factor, to leave room for a label.
MIN_FONT_SIZE = 12
BOX_WIDTH_TO_FONT_SIZE = 10
IMAGE_SIZE_TO_FONT_SIZE = 100
MIN_LINE_WIDTH = 2
BOX_WIDTH_TO_LINE_WIDTH = 60
LABEL_HEIGHT_FACTOR = 1.2  # Relative to the height of the text.
LABEL_STEP = 4  # In pixels, between the candidate positions of a label.
JPEG_QUALITY = 90


class _Rectangle(NamedTuple):
    """The edges of a label or a bounding box, in pixels. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    def get_corners(self) -> tuple[int, int, int, int]:
        """Return the inclusive coordinates that Pillow draws."""
        return self.left, self.top, self.right - 1, self.bottom - 1

    def intersects(self, other: _Rectangle) -> bool:
        """Return whether this rectangle and `other` have a pixel in common."""
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )


class _Label(NamedTuple):
    """The text of a prediction, with the color and the area of its background."""

    text: str
    font: ImageFont.FreeTypeFont
    color: str
    area: _Rectangle


def write_annotated_images(
    predictions: Sequence[Answer], output_directory: Path, jobs: int | None, input_paths: Sequence[Path] = ()
) -> int:
    """Save an annotated copy of each photo in `predictions`, and return the number of copies.

    The copies are upright, and hold none of the photos' metadata. `output_directory` mirrors the directories among
    `input_paths`. No file in it is replaced, except an earlier copy of the same photo.
    """
    predictions_by_name: defaultdict[str, list[Answer]] = defaultdict(list)
    for prediction in predictions:
        photo_predictions = predictions_by_name[prediction.image]
        if all(prediction.box != other.box for other in photo_predictions):  # Input paths can overlap.
            photo_predictions.append(prediction)
    copies = plan_copies(locate_photos(list(predictions_by_name), input_paths), output_directory)
    label_text = "".join(prediction.verdict for prediction in predictions)
    font_paths = find_fonts(escape_control_characters(label_text))

    def write_copy(copy: AnnotatedCopy) -> None:
        photo = LazyImage(copy.photo.name, copy.photo.path.read_bytes())
        _save_copy(_annotate_image(photo, predictions_by_name[copy.photo.name], font_paths), copy)

    map_with_progress = ThreadWorkers(jobs).make_progress_mapper("Drawing")
    with ignore_warnings(module=PILLOW_MODULES):
        list(map_with_progress(write_copy, copies))
    return len(copies)


def _annotate_image(photo: LazyImage, predictions: Sequence[Answer], font_paths: list[str]) -> Image.Image:
    """Return `photo` as decoded, enlarged if it is small, with the box and the label of each of `predictions`."""
    image = photo.decode_rgb(1)
    full_box = (0, 0, *photo.size)
    scale = max(TARGET_IMAGE_SIZE // max(image.size), 1)
    if scale > 1:
        image = image.resize((scale * image.width, scale * image.height), Image.Resampling.BICUBIC)
    canvas = ImageDraw.Draw(image)
    labels: list[_Label] = []
    for prediction in predictions:
        edges = photo.scale_edges(prediction.box or full_box)
        box = _Rectangle(*(round(scale * edge) for edge in edges))
        label = _build_label(prediction, box, image.size, font_paths, [other.area for other in labels])
        labels.append(label)
        line_width = max((box.right - box.left) // BOX_WIDTH_TO_LINE_WIDTH, MIN_LINE_WIDTH)
        canvas.rectangle(box.get_corners(), outline=label.color, width=line_width)
        if label.area.top > box.bottom:  # A leader line connects a displaced label to its box.
            canvas.line((box.left, box.bottom, box.left, label.area.top), label.color)
    for label in labels:  # They are drawn last, so that no line crosses their text.
        canvas.rectangle(label.area.get_corners(), fill=label.color)
        canvas.text((label.area.left, label.area.top), label.text, "white", label.font)
    return image


def _build_label(
    prediction: Answer,
    box: _Rectangle,
    image_size: ImageSize,
    font_paths: list[str],
    occupied_areas: Sequence[_Rectangle],
) -> _Label:
    """Return the label of `prediction`, sized for `box` and positioned outside `occupied_areas` if possible."""
    box_width = box.right - box.left
    font_size = max(box_width // BOX_WIDTH_TO_FONT_SIZE, max(image_size) // IMAGE_SIZE_TO_FONT_SIZE, MIN_FONT_SIZE)
    font = ImageFont.truetype(select_font(prediction.verdict, font_paths), font_size)
    text = f" {escape_control_characters(prediction.verdict)} "
    _, _, text_width, text_height = font.getbbox(text)
    label_size = (round(text_width), round(LABEL_HEIGHT_FACTOR * text_height))
    color = IDENTIFIED_COLOR if prediction.person else UNKNOWN_COLOR
    return _Label(text, font, color, _position_label(box, label_size, image_size, occupied_areas))


def _position_label(
    box: _Rectangle, label_size: ImageSize, image_size: ImageSize, occupied_areas: Sequence[_Rectangle]
) -> _Rectangle:
    """Return the area for the label of `box`, inside the image and outside `occupied_areas` if possible.

    The candidates are directly below `box`, directly above it, and then further below it.
    """
    label_width, label_height = label_size
    image_width, image_height = image_size
    left = max(min(box.left, image_width - label_width), 0)
    max_top = image_height - label_height
    tops = [min(box.bottom, max_top), max(box.top - label_height, 0), *range(box.bottom, max_top, LABEL_STEP)]
    candidates = [_Rectangle(left, top, left + label_width, top + label_height) for top in tops]
    return next((area for area in candidates if not any(map(area.intersects, occupied_areas))), candidates[0])


def _save_copy(image: Image.Image, copy: AnnotatedCopy) -> None:
    """Save `image` as PNG or JPEG, according to the suffix of `copy.output_path`, with `copy.marker` as its comment."""
    image.info.clear()  # Pillow would save some of the photo's metadata.
    with open_atomic(copy.output_path, binary=True) as stream:
        if copy.output_path.suffix.lower() == ".png":
            text_chunks = PngInfo()
            text_chunks.add_text("Comment", copy.marker)
            image.save(stream, "PNG", pnginfo=text_chunks)
        else:
            image.save(stream, "JPEG", quality=JPEG_QUALITY, comment=copy.marker)
