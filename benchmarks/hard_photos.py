"""Error rates of the `photos` preset and of OpenCV's pipeline on turned heads, sunglasses, scarves and tight crops.

Usage: python benchmarks/hard_photos.py

It requires opencv-python-headless<5.
"""

import csv
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import kpca_face
from disguises import Portrait, apply_disguise, draw_scarf, draw_sunglasses
from harness import print_header, print_row, resolve_data_directory
from photo_common import SEED, SFACE_ONLY_METHOD, build_opencv_embedding_command

SPLIT_COUNT = 20
TRAIN_COUNTS = (1, 3)  # Per person.
METHODS = ("photos", "sface alone", "OpenCV")
TRAINING_CONDITION = "plain"
SUNGLASSES_COUNT = 40  # Of the 40 LFW faces with the darkest eyes, 38 wear sunglasses (model-labeled).
TURNED_HEAD_COUNT = 300
CROP_MARGIN_RANGE = (-0.03, 0.18)  # As a fraction of the bounding box.
CROP_LOG2_SCALE_RANGE = (-0.9, 1.1)
FRONTALLY_LIT_YALE_B_PATTERN = "yaleb/*/*P00A[+-]0[0-3]?E[+-][012]0.pgm"
rng = np.random.default_rng(SEED)


class Sample(NamedTuple):
    """An image, with the file from which it is derived and its test condition."""

    source_path: Path
    condition: str
    image: Image.Image


class SavedDataset(NamedTuple):
    """A directory of samples. Each array has one element per image."""

    directory: Path
    relative_paths: np.ndarray
    people: np.ndarray
    source_paths: np.ndarray
    conditions: np.ndarray


class Split(NamedTuple):
    """The indices of the training and test images."""

    train: np.ndarray
    test: np.ndarray


def crop_tightly(portrait: Portrait) -> Image.Image:
    """Return the bounding box of the face, with a random margin on each side and at a random scale."""
    top_left, bottom_right = portrait.face.corners
    diagonal = bottom_right - top_left
    face_box = np.array([top_left.real, top_left.imag, bottom_right.real, bottom_right.imag])
    outward_lengths = np.array([-diagonal.real, -diagonal.imag, diagonal.real, diagonal.imag])
    crop_box = face_box + rng.uniform(*CROP_MARGIN_RANGE, size=4) * outward_lengths
    crop = portrait.read_photo().crop(crop_box.round().astype(int).tolist())
    scale = 2 ** rng.uniform(*CROP_LOG2_SCALE_RANGE)
    return crop.resize((round(scale * crop.width), round(scale * crop.height)), Image.Resampling.LANCZOS)


def generate_disguised_samples(portraits: list[Portrait]) -> Iterator[Sample]:
    """Yield each portrait three times: unchanged, with painted sunglasses, and with a painted scarf."""
    for portrait in portraits:
        yield Sample(portrait.path, TRAINING_CONDITION, portrait.read_photo())
        yield Sample(portrait.path, "painted sunglasses", apply_disguise(portrait, draw_sunglasses(rng)))
        yield Sample(portrait.path, "painted scarf", apply_disguise(portrait, draw_scarf(rng)))


def generate_natural_samples(
    portraits: list[Portrait], render_image: Callable[[Portrait], Image.Image]
) -> Iterator[Sample]:
    """Yield each portrait once, with the condition that its eye brightness and nose offset indicate."""
    brightness_threshold = sorted(portrait.eye_brightness for portrait in portraits)[SUNGLASSES_COUNT]
    offset_threshold = sorted(portrait.nose_offset for portrait in portraits)[-TURNED_HEAD_COUNT]
    for portrait in portraits:
        if portrait.eye_brightness < brightness_threshold:
            condition = "real sunglasses"
        elif portrait.nose_offset >= offset_threshold:
            condition = "turned heads"
        else:
            condition = TRAINING_CONDITION
        yield Sample(portrait.path, condition, render_image(portrait))


def save_samples(samples: Iterable[Sample], directory: Path) -> SavedDataset:
    """Write `samples` to `directory`, with one subdirectory per person."""
    records = []
    for index, sample in enumerate(samples):
        person = sample.source_path.parent.name
        relative_path = f"{person}/{index} {sample.condition}.bmp"
        (directory / person).mkdir(parents=True, exist_ok=True)
        sample.image.save(directory / relative_path)
        records.append((relative_path, person, str(sample.source_path), sample.condition))
    columns = [np.array(column) for column in zip(*records, strict=True)]
    return SavedDataset(directory, *columns)


def draw_split(dataset: SavedDataset, train_count: int) -> Split:
    """Return a split that trains on plain photos, and tests no image that is derived from a training photo."""
    is_candidate = dataset.conditions == TRAINING_CONDITION
    albums = []
    for person in np.unique(dataset.people):
        candidates = np.flatnonzero(is_candidate & (dataset.people == person))
        if len(candidates) >= train_count:
            albums.append(rng.permutation(candidates)[:train_count])
    train = np.concatenate(albums)
    is_enrolled = np.isin(dataset.people, dataset.people[train])
    has_training_source = np.isin(dataset.source_paths, dataset.source_paths[train])
    return Split(train, np.flatnonzero(is_enrolled & ~has_training_source))


def write_splits(path: Path, dataset: SavedDataset, splits: list[Split]) -> None:
    """Write `splits` in the format of splits.csv."""
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["split", "image", "person", "role"])
        for split_index, split in enumerate(splits):
            for role, indices in split._asdict().items():
                for index in indices:
                    writer.writerow([split_index, dataset.relative_paths[index], dataset.people[index], role])


def compute_opencv_embeddings(dataset: SavedDataset, output_path: Path) -> np.ndarray:
    """Return OpenCV's embedding of each image of `dataset`."""
    subprocess.run(build_opencv_embedding_command(dataset.directory, output_path), check=True)
    with np.load(output_path) as arrays:
        embedding_by_path = dict(zip(arrays["paths"], arrays["embeddings"], strict=True))
    return np.array([embedding_by_path[str(dataset.directory / path)] for path in dataset.relative_paths])


def print_error_rates(title: str, samples: Iterable[Sample], working_directory: Path) -> None:
    """Print the error rate of each of `METHODS` on `samples`, with one row per training size and condition."""
    dataset = save_samples(samples, working_directory / "set")
    embeddings = compute_opencv_embeddings(dataset, working_directory / "opencv.npz")
    condition_by_path = dict(zip(dataset.relative_paths, dataset.conditions, strict=True))
    splits_path = working_directory / "splits.csv"
    settings = SFACE_ONLY_METHOD | {"split": {"file": str(splits_path)}, "split.duplicates": "keep"}
    for train_count in TRAIN_COUNTS:
        splits = [draw_split(dataset, train_count) for _ in range(SPLIT_COUNT)]
        write_splits(splits_path, dataset, splits)
        test_counts = Counter()
        error_counts = {method: Counter() for method in METHODS}
        for train, test in splits:
            cosines = embeddings[test] @ embeddings[train].T
            predictions = dataset.people[train][cosines.argmax(axis=1)]
            error_indices = test[predictions != dataset.people[test]]
            test_counts.update(dataset.conditions[test])
            error_counts["OpenCV"].update(dataset.conditions[error_indices])
        results = kpca_face.run("photos", data=dataset.directory, settings=settings)
        for row in results.rows("mistakes"):
            error_counts[row["method"]][condition_by_path[row["image"]]] += 1
        for condition, test_count in sorted(test_counts.items()):
            cells = [f"{100 * error_counts[method][condition] / test_count:.2f}" for method in METHODS]
            print_row(title, condition, train_count, *cells)


def load_portraits(pattern: str) -> list[Portrait]:
    """Return the portraits whose paths in the data directory match the glob `pattern`."""
    return [Portrait.from_path(path) for path in sorted(resolve_data_directory().glob(pattern))]


def load_lfw_portraits() -> list[Portrait]:
    """Return the portraits of the LFW people who have at least two photos."""
    portraits = []
    for directory in sorted(resolve_data_directory().glob("lfw/*/")):
        paths = sorted(directory.iterdir())
        if len(paths) > 1:
            portraits.extend(map(Portrait.from_path, paths))
    return portraits


def main() -> None:
    lfw_portraits = load_lfw_portraits()
    samples_by_title = {
        "LFW": generate_natural_samples(lfw_portraits, Portrait.read_photo),
        "LFW, tight crops": generate_natural_samples(lfw_portraits, crop_tightly),
        "ORL": generate_disguised_samples(load_portraits("orl/*/*.pgm")),
        "Yale B": generate_disguised_samples(load_portraits(FRONTALLY_LIT_YALE_B_PATTERN)),
    }
    print(f"Errors in %, over {SPLIT_COUNT} random splits (seed {SEED}) that train on plain photos.")
    print_header("set", "tested on", "training images per person", "photos", "sface alone", "OpenCV's pipeline")
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["KPCA_FACE_CACHE"] = temporary_directory
        for title, samples in samples_by_title.items():
            print_error_rates(title, samples, Path(temporary_directory, title))


if __name__ == "__main__":
    main()
