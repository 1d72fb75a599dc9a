"""Ablation of the face detector: detections, false positives and network calls with each pass disabled in turn.

Usage: python benchmarks/detector_passes.py

KPCA_FACE_DATA must name a directory that contains lfw/ and yaleb/.
"""

import hashlib
import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import skimage.data
from PIL import Image, ImageDraw

from harness import print_header, print_row
from kpca_face.datasets.images import LazyImage
from kpca_face.vision import detection, yunet
from kpca_face.vision.alignment import Detection
from kpca_face.vision.model_zoo import YUNET, ZooNetwork

SEED = 20270108
LFW_FACE_WIDTH = 95  # The typical box width in a 250×250 LFW photo, whose subject is centered.
LFW_SIZE = 250
FACELESS_IMAGES = ["brick", "coffee", "coins", "grass", "gravel", "hubble_deep_field", "moon", "retina", "rocket"]
GROUP_CELL_SIZE = 1000
MAX_DARK_MEDIAN = 12  # Of 255.


@dataclass(frozen=True)
class Sample:
    """An encoded image, with the centers of the faces that it contains and their approximate width."""

    content: bytes
    face_centers: list[complex]
    face_width: float
    has_bystanders: bool = False  # If true, a detection elsewhere may be a real face, so it is not a false positive.
    reference_landmarks: np.ndarray | None = None


@dataclass
class DetectionCounts:
    """The totals over one set of samples."""

    true_positives: int = 0
    false_positives: int = 0
    network_calls: int = 0
    landmark_errors: list[float] = field(default_factory=list)

    def format_cell(self) -> str:
        """Return the counts, followed by the mean landmark error if the samples have reference landmarks."""
        text = f"{self.true_positives} / {self.false_positives} / {self.network_calls}"
        if self.landmark_errors:
            text += f" / {np.mean(self.landmark_errors):.2f}"
        return text


class MemoizedSession:
    """A YuNet session that counts calls, and computes the output only once for each distinct input."""

    def __init__(self) -> None:
        self.session = YUNET.get_session()
        self.outputs: dict[bytes, list[np.ndarray]] = {}
        self.call_count = 0

    def run(self, output_names: None, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Return the outputs of `InferenceSession.run`."""
        self.call_count += 1
        key = hashlib.sha1(inputs["input"]).digest()
        if key not in self.outputs:
            self.outputs[key] = self.session.run(output_names, inputs)
        return self.outputs[key]


def list_ablations() -> dict[str, Callable[[], AbstractContextManager]]:
    """Return, for each pass, a factory of the context manager that disables it."""
    predict_boxes = yunet._predict_boxes

    def replace_function(module: object, name: str, replacement: Callable) -> Callable[[], AbstractContextManager]:
        return partial(patch.object, module, name, replacement)

    ablations = {"none": nullcontext}
    for name in "coarse", "mirrored", "faded", "fine", "verification", "symmetrized":
        ablations[name] = replace_function(detection, f"_run_{name}_pass", lambda *_: [])
    return ablations | {
        "magnified": replace_function(detection, "_refine_tiny_face", lambda _, candidate: candidate),
        "sepia": replace_function(yunet, "_is_grayscale", lambda _: False),
        "context-free": replace_function(
            yunet, "_predict_boxes", lambda tensor, min_score, _: predict_boxes(tensor, min_score, False)
        ),
    }


def encode_image(image: Image.Image, image_format: str = "BMP") -> bytes:
    """Return the content of a file that holds `image`."""
    buffer = io.BytesIO()
    image.save(buffer, image_format, quality=90)
    return buffer.getvalue()


def make_portrait_sample(path: Path, size: int) -> Sample:
    """Return the LFW photo at `path`, resized to `size` pixels square."""
    image = Image.open(path).resize((size, size))
    face_width = LFW_FACE_WIDTH * size / LFW_SIZE
    return Sample(encode_image(image), [complex(size, size) / 2], face_width, has_bystanders=True)


@cache
def detect_reference_landmarks(person_directory: Path) -> np.ndarray:
    """Return the facial landmarks in a Yale B person's frontally lit crop, to which the other crops are registered."""
    [path] = person_directory.glob("*P00A+000E+00.pgm")
    return detection.find_faces(LazyImage(path.name, path.read_bytes()), all_faces=False)[0].facial_landmarks


def make_close_up_sample(path: Path, with_sunglasses: bool = False) -> Sample:
    """Return the Yale B crop at `path`, optionally with dark lenses painted over the eyes."""
    image = Image.open(path)
    if with_sunglasses:
        draw = ImageDraw.Draw(image)
        for left in -6, 90:
            draw.rounded_rectangle((left, 8, left + 84, 78), 24, fill=30)
        draw.line((0, 35, 168, 35), fill=10, width=6)
    landmarks = detect_reference_landmarks(path.parent)
    return Sample(encode_image(image), [complex(*image.size) / 2], image.width, reference_landmarks=landmarks)


def make_group_sample(paths: list[Path], size: tuple[int, int], face_width: int, mode: str, background: str) -> Sample:
    """Return a JPEG with one LFW photo in each cell of a grid, for as many cells as there are `paths`."""
    canvas = Image.new(mode, size, background)
    tile_size = round(LFW_SIZE * face_width / LFW_FACE_WIDTH)
    cell_size = max(GROUP_CELL_SIZE, tile_size)
    centers = []
    for path, (column, row) in zip(paths, np.ndindex(size[0] // cell_size, size[1] // cell_size), strict=False):
        left = column * cell_size + (cell_size - tile_size) // 2
        top = row * cell_size + (cell_size - tile_size) // 2
        canvas.paste(Image.open(path).resize((tile_size, tile_size)), (left, top))
        centers.append(complex(left + tile_size / 2, top + tile_size / 2))
    return Sample(encode_image(canvas, "JPEG"), centers, face_width, has_bystanders=True)


def generate_faceless_samples(rng: np.random.Generator, crops_per_image: int) -> Iterator[Sample]:
    """Yield random square crops of scikit-image's sample images that show no face."""
    for name in FACELESS_IMAGES:
        image = Image.fromarray(getattr(skimage.data, name)())
        for _ in range(crops_per_image):
            size = int(rng.integers(100, 300))
            left = int(rng.integers(image.width - size))
            top = int(rng.integers(image.height - size))
            yield Sample(encode_image(image.crop((left, top, left + size, top + size))), [], 0)


def build_sample_sets(data_directory: Path) -> dict[str, list[Sample]]:
    """Return seeded samples of each kind of image that a pass exists for, by title."""
    rng = np.random.default_rng(SEED)

    def draw_paths(pattern: str, count: int) -> list[Path]:
        return list(rng.permutation(sorted(data_directory.glob(pattern)))[:count])

    def make_groups(count: int, size: tuple[int, int], face_width: int, mode: str = "RGB") -> list[Sample]:
        paths = draw_paths("lfw/*/*.jpg", 24 * count)
        backgrounds = ["gray", "white", "black"]
        return [
            make_group_sample(paths[index::count], size, face_width, mode, backgrounds[index % len(backgrounds)])
            for index in range(count)
        ]

    portrait_paths = draw_paths("lfw/*/*.jpg", 40)
    front_lit_paths = draw_paths("yaleb/*/*P00A[+-]0[0-3]?E[+-][012]0.pgm", 200)
    yaleb_paths = sorted(data_directory.glob("yaleb/*/*P00A*.pgm"))
    dark_paths = [path for path in yaleb_paths if np.median(Image.open(path)) <= MAX_DARK_MEDIAN]
    return {
        "LFW portraits": [make_portrait_sample(path, LFW_SIZE) for path in portrait_paths],
        "LFW portraits, enlarged to 1000×1000": [make_portrait_sample(path, 1000) for path in portrait_paths[:20]],
        "Yale B, dark": [make_close_up_sample(path) for path in dark_paths],
        "Yale B, painted sunglasses": [make_close_up_sample(path, with_sunglasses=True) for path in front_lit_paths],
        "60-pixel faces in 24 megapixels": make_groups(3, (6000, 4000), 60),
        "60-pixel faces in 24 megapixels, grayscale": make_groups(3, (6000, 4000), 60, mode="L"),
        "1300-pixel faces in a 16000×3500 panorama": make_groups(3, (16000, 3500), 1300),
        "no face": list(generate_faceless_samples(rng, crops_per_image=8)),
    }


def update_counts(counts: DetectionCounts, sample: Sample, faces: list[Detection]) -> None:
    """Add the labeled faces of `sample` that were detected, and the remaining detections as false positives."""

    def matches_label(face: Detection, center: complex) -> bool:
        is_near = abs(face.center - center) < sample.face_width / 3
        return is_near and abs(math.log2(face.width / sample.face_width)) < 1

    match_count = 0
    for center in sample.face_centers:
        if any(matches_label(face, center) for face in faces):
            match_count += 1
    counts.true_positives += match_count
    if match_count and sample.reference_landmarks is not None:
        distances = np.abs(faces[0].facial_landmarks - sample.reference_landmarks)
        counts.landmark_errors.append(distances.mean())
    if sample.has_bystanders:  # Only detections outside the LFW photos are certainly false.
        photo_radius = sample.face_width * LFW_SIZE / LFW_FACE_WIDTH / math.sqrt(2)
        for face in faces:
            if all(abs(face.center - center) > photo_radius for center in sample.face_centers):
                counts.false_positives += 1
    else:
        counts.false_positives += len(faces) - match_count


def measure_ablations(samples: list[Sample]) -> dict[str, DetectionCounts]:
    """Return the totals over `samples`, by the name of the disabled pass."""
    ablations = list_ablations()
    counts_by_pass = {name: DetectionCounts() for name in ablations}
    for sample in samples:
        image = LazyImage("sample", sample.content)
        session = MemoizedSession()
        for name, disable_pass in ablations.items():
            session.call_count = 0
            with patch.object(ZooNetwork, "get_session", return_value=session), disable_pass():
                faces = detection.find_faces(image, all_faces=True)
            update_counts(counts_by_pass[name], sample, faces)
            counts_by_pass[name].network_calls += session.call_count
    return counts_by_pass


def main() -> None:
    """Print one table row for each set of samples, and one column for each disabled pass."""
    print("Each cell is faces detected / false positives / network calls, with the column's pass disabled.")
    print("On Yale B it ends with the mean distance, in pixels, from the landmarks of the person's frontally lit crop.")
    print_header("set", "faces", *list_ablations())
    for title, samples in build_sample_sets(Path(os.environ["KPCA_FACE_DATA"])).items():
        face_count = sum(len(sample.face_centers) for sample in samples)
        cells = [counts.format_cell() for counts in measure_ablations(samples).values()]
        print_row(title, face_count, *cells)


if __name__ == "__main__":
    main()
