"""The `rates` and `strangers` tasks of photos.py: closed-set and open-set rates of the `photos` preset."""

import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kpca_face
from cutoffs import select_calibration_people
from harness import print_header, print_row, resolve_data_directory
from photo_common import SEED, SFACE_ONLY_METHOD, TEN_PHOTOS_PER_PERSON, build_opencv_rate_command


class Experiment(NamedTuple):
    """A closed-set experiment on one dataset."""

    dataset_name: str
    title: str
    train_counts: list[int]  # Per person.
    split_count: int
    dataset_settings: dict[str, Any]


class GallerySize(NamedTuple):
    """The size of the random galleries of an open-set experiment, and their number."""

    person_count: int
    photos_per_person: int
    draw_count: int


EXPERIMENTS = [
    Experiment("lfw", "LFW", [1, 5], 200, TEN_PHOTOS_PER_PERSON),
    Experiment("yaleb", "Yale B", [1, 2, 5], 50, {}),
    Experiment("orl", "ORL", [1], 50, {}),
    Experiment("yale", "Yale", [1], 50, {}),
]
SETTINGS_BY_PRESET = {"photos": SFACE_ONLY_METHOD, "best": {}}
GALLERY_SIZES = [GallerySize(3, 1, 200), GallerySize(3, 3, 200), GallerySize(50, 1, 4), GallerySize(50, 3, 4)]
ALBUM_SIZE = 10  # The photos of each enrolled person, which are divided between the gallery and the probes.
IMPOSTOR_PROBE_COUNT = 2000  # Over all draws of one gallery size.


def measure_opencv_rate(dataset_name: str, result_directory: Path, train_count: int) -> float:
    """Return OpenCV's recognition rate in % on the splits of a sweep that have `train_count` images per person."""
    header, *lines = (result_directory / "splits.csv").read_text(encoding="utf-8-sig").splitlines(keepends=True)
    matching_lines = [line for line in lines if line.endswith(f",{train_count}\n")]  # `train` is the last column.
    splits_path = result_directory / "opencv-splits.csv"
    splits_path.write_text("".join([header, *matching_lines]), encoding="utf-8")
    return float(subprocess.check_output(build_opencv_rate_command(dataset_name, splits_path)))


def print_recognition_rates(working_directory: Path) -> None:
    """Print the table of results/photos.md, with one row per method and one column per dataset and training size."""
    rates_by_method: dict[str, dict[str, float]] = defaultdict(dict)
    for experiment in EXPERIMENTS:
        name = experiment.dataset_name
        settings = {"split.repeats": experiment.split_count, "split.seed": SEED, "sweep.train": experiment.train_counts}
        settings |= experiment.dataset_settings
        for preset, preset_settings in SETTINGS_BY_PRESET.items():
            result_directory = working_directory / name / preset
            results = kpca_face.run(preset, data=name, settings=settings | preset_settings, out=result_directory)
            for row in results.rows("rates"):
                rates_by_method[row["method"]][f"{experiment.title}, {row['train']:g}"] = row["rate"]
        for train_count in experiment.train_counts:  # Both presets have the same splits.
            opencv_rate = measure_opencv_rate(name, result_directory, train_count)
            rates_by_method["OpenCV's pipeline"][f"{experiment.title}, {train_count}"] = opencv_rate

    print(f"Recognition rate in %, as the mean of 50 random splits, or 200 on LFW (seed {SEED}).")
    print("LFW is 10 photos each of 158 people.")
    print_header("training images per person", *rates_by_method["photos"])
    for method, rate_by_column in rates_by_method.items():
        print_row(method, *(f"{rate:.2f}" for rate in rate_by_column.values()))


def list_lfw_paths(lfw: kpca_face.FaceSet, indices: Iterable[int]) -> list[Path]:
    """Return the absolute paths of the photos at `indices`."""
    lfw_directory = resolve_data_directory() / "lfw"
    return [lfw_directory / lfw.paths[index] for index in indices]


def predict_main_faces(model: kpca_face.Recognizer, paths: list[Path]) -> dict[Path, kpca_face.Answer]:
    """Return the prediction for the most prominent face in each photo, which `predict` yields first."""
    predictions = {}
    for prediction in model.predict(paths):
        predictions.setdefault(Path(prediction.image), prediction)
    return predictions


def print_open_set_rates() -> None:
    """Print the identification and false accept rates on LFW people who were not used to calibrate the thresholds."""
    lfw = kpca_face.load_faces("lfw")
    rng = np.random.default_rng(SEED)
    calibration_people = select_calibration_people(lfw)
    albums = []
    impostor_indices = []
    for name, indices in zip(lfw.people, lfw.indices_by_class, strict=True):
        if len(indices) >= ALBUM_SIZE:
            albums.append(indices[:ALBUM_SIZE])
        elif name not in calibration_people:
            impostor_indices.append(indices[0])

    print_header("people enrolled", "photos each", "draws", "identified correctly, %", "impostors accepted, %")
    for person_count, photos_per_person, draw_count in GALLERY_SIZES:
        is_identified = []
        is_accepted = []
        for _ in range(draw_count):
            enrolled_positions = rng.permutation(len(albums))[:person_count]
            shuffled_albums = rng.permuted(np.array(albums)[enrolled_positions], axis=1)
            gallery_indices = np.sort(shuffled_albums[:, :photos_per_person], axis=None)
            genuine_probes = shuffled_albums[:, photos_per_person:].ravel()
            impostor_probes = rng.permutation(impostor_indices)[: IMPOSTOR_PROBE_COUNT // draw_count]
            model = kpca_face.train(data=lfw.select_samples(gallery_indices))
            for path, prediction in predict_main_faces(model, list_lfw_paths(lfw, genuine_probes)).items():
                is_identified.append(prediction.person == path.parent.name)
            for prediction in predict_main_faces(model, list_lfw_paths(lfw, impostor_probes)).values():
                is_accepted.append(prediction.person is not None)
        cells = [f"{100 * np.mean(outcomes):.1f}" for outcomes in (is_identified, is_accepted)]
        print_row(person_count, photos_per_person, draw_count, *cells)
