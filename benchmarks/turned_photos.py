"""Recognition of photos that are rotated without an EXIF tag, and what the search for rotations costs upright photos.

python benchmarks/turned_photos.py accuracy
python benchmarks/turned_photos.py upright
python benchmarks/turned_photos.py speed --baseline PATH/TO/kpca-face

accuracy  Identification and false-accept rates at each rotation, for people who were not used to choose the constants.
upright   The number of upright images that are wrongly rotated, and of detections in images without a face.
speed     The time of `predict` on upright photos, against the executable of another version.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

import kpca_face
from cutoffs import MAX_PHOTO_COUNT
from detector_passes import SEED, generate_faceless_samples
from harness import KPCA_FACE, measure_command, measure_medians, print_header, print_row, resolve_data_directory
from kpca_face.datasets.images import LazyImage
from kpca_face.datasets.preprocessing import normalize_exposure
from kpca_face.utils.parallel import ThreadWorkers, limit_blas_threads
from kpca_face.vision.orientation import find_oriented_faces

type Albums = list[list[Path]]  # The photos of each person, in a directory with that person's name.

ROTATIONS = (0, 90, 180, 270)
REFERENCE_COUNT = 2  # Enrolled photos per person.
LFW_ENROLLED_COUNT = 60
YALE_B_ENROLLED_COUNT = 10
YALE_B_STEP = 6  # Every sixth lighting direction is used.
FACELESS_CROPS_PER_IMAGE = 8

ROUND_COUNT = 3
SPEED_ENROLLED_COUNT = 10
SMALL_PHOTO_COUNT = 200
LARGE_PHOTO_COUNT = 20
LARGE_PHOTO_SIZE = (4000, 3000)
LARGE_PORTRAIT_SIZE = 2000  # The face is then about 750 pixels wide.


def list_lfw_albums() -> Albums:
    """Return the photos of the LFW people who are reserved for recognition benchmarks."""
    albums = [sorted(directory.iterdir()) for directory in sorted(resolve_data_directory().glob("lfw/*/"))]
    return [paths[: MAX_PHOTO_COUNT + 1] for paths in albums if len(paths) > MAX_PHOTO_COUNT]


def list_yale_b_albums() -> Albums:
    """Return a sample of the lighting directions of every second Yale B person."""
    directories = sorted(resolve_data_directory().glob("yaleb/*/"))[1::2]
    return [sorted(directory.glob("*P00A*.pgm"))[::YALE_B_STEP] for directory in directories]


def read_faceless_images() -> list[bytes]:
    """Return encoded crops of sample images that show no face."""
    samples = generate_faceless_samples(np.random.default_rng(SEED), FACELESS_CROPS_PER_IMAGE)
    return [sample.content for sample in samples]


def copy_references(albums: Albums, output_directory: Path) -> Path:
    """Copy the first `REFERENCE_COUNT` photos of each album to `output_directory`/PERSON, and return the directory."""
    for paths in albums:
        person_directory = output_directory / paths[0].parent.name
        person_directory.mkdir(parents=True)
        for path in paths[:REFERENCE_COUNT]:
            shutil.copy(path, person_directory)
    return output_directory


def predict_main_faces(model, paths: list[Path], rotation: int) -> list[str | None]:
    """Return the person predicted for the main face of each of `paths`, after a lossless `rotation`."""
    with tempfile.TemporaryDirectory() as directory:
        rotated_paths = [Path(directory, f"{index}.bmp") for index in range(len(paths))]
        for path, rotated_path in zip(paths, rotated_paths, strict=True):
            Image.open(path).rotate(rotation, expand=True).save(rotated_path)
        person_by_image = {}
        for prediction in model.predict(rotated_paths):
            person_by_image.setdefault(prediction.image, prediction.person)
    return list(person_by_image.values())


def print_rates(title: str, albums: Albums, enrolled_count: int, probes_per_person: int) -> None:
    """Enroll the first `enrolled_count` of `albums`, and print the rates at each rotation. The rest are impostors."""
    with tempfile.TemporaryDirectory() as directory:
        model = kpca_face.train(data=copy_references(albums[:enrolled_count], Path(directory)))
    probe_albums = [paths[REFERENCE_COUNT : REFERENCE_COUNT + probes_per_person] for paths in albums]
    genuine_paths = [path for paths in probe_albums[:enrolled_count] for path in paths]
    impostor_paths = [path for paths in probe_albums[enrolled_count:] for path in paths]
    expected_people = [path.parent.name for path in genuine_paths]
    identified_counts = []
    accepted_counts = []
    for rotation in ROTATIONS:
        is_identified = np.array(predict_main_faces(model, genuine_paths, rotation)) == expected_people
        identified_counts.append(np.count_nonzero(is_identified))
        accepted_people = [person for person in predict_main_faces(model, impostor_paths, rotation) if person]
        accepted_counts.append(len(accepted_people))
    print_row(f"{title}, identified", len(genuine_paths), *identified_counts)
    print_row(f"{title}, impostors accepted", len(impostor_paths), *accepted_counts)


def measure_accuracy() -> None:
    """Print the counts of identified photos and of accepted impostors at each rotation."""
    print_header("set", "photos", *(f"{rotation}°" for rotation in ROTATIONS))
    print_rates("LFW", list_lfw_albums(), LFW_ENROLLED_COUNT, probes_per_person=2)
    print_rates("Yale B", list_yale_b_albums(), YALE_B_ENROLLED_COUNT, probes_per_person=8)


def detect_rotation(content: bytes) -> int | None:
    """Return the rotation that is chosen for the encoded image `content`, or None if no face is detected."""
    oriented = find_oriented_faces(normalize_exposure(LazyImage("photo", content)), all_faces=False)
    return oriented.image.rotation if oriented.faces else None


def print_rotation_counts(title: str, contents: Iterable[bytes]) -> None:
    """Print how many of the encoded images `contents` have a face without a rotation, and how many with one."""
    with limit_blas_threads(1):
        rotations = list(ThreadWorkers().map_lazily(detect_rotation, contents))
    rotated_count = sum(rotations.count(rotation) for rotation in ROTATIONS[1:])
    print_row(title, len(rotations), rotations.count(0), rotated_count)


def count_wrong_rotations() -> None:
    """Print the rotations that are chosen in sets of upright images."""
    data_directory = resolve_data_directory()
    paths_by_title = {
        "LFW": [path for paths in list_lfw_albums() for path in paths],
        "ORL": data_directory.glob("orl/*/*.pgm"),
        "Yale": data_directory.glob("yale/subject*"),
        "Yale B": data_directory.glob("yaleb/*/*P00A*.pgm"),
    }
    print_header("set", "images", "detected unrotated", "detected rotated")
    for title, paths in paths_by_title.items():
        print_rotation_counts(title, map(Path.read_bytes, paths))
    print_rotation_counts("no face", read_faceless_images())


def write_speed_sets(albums: Albums, output_directory: Path) -> list[Path]:
    """Write one directory of upright photos for each row of the speed table, and return the directories."""
    names = ["small portraits", "12-megapixel portraits", "small, no face", "12-megapixel, no face"]
    directories = [output_directory / name for name in names]
    for directory in directories:
        directory.mkdir()
    small_portraits, large_portraits, small_faceless, large_faceless = directories

    photo_paths = [path for paths in albums for path in paths[REFERENCE_COUNT : REFERENCE_COUNT + 2]]
    for path in photo_paths[:SMALL_PHOTO_COUNT]:
        shutil.copy(path, small_portraits)
    for path in photo_paths[:LARGE_PHOTO_COUNT]:
        canvas = Image.new("RGB", LARGE_PHOTO_SIZE, "gray")
        offset = tuple((length - LARGE_PORTRAIT_SIZE) // 2 for length in LARGE_PHOTO_SIZE)
        canvas.paste(Image.open(path).resize((LARGE_PORTRAIT_SIZE, LARGE_PORTRAIT_SIZE)), offset)
        canvas.save(large_portraits / path.name)
    for index, content in enumerate(read_faceless_images()):
        path = small_faceless / f"{index}.bmp"
        path.write_bytes(content)
        if index % FACELESS_CROPS_PER_IMAGE == 0:
            Image.open(path).convert("RGB").resize(LARGE_PHOTO_SIZE).save(large_faceless / f"{index}.jpg")
    return directories


def measure_speed(baseline: Path) -> None:
    """Print the median time of `predict` on each set of photos, for this version and the executable `baseline`."""
    albums = list_lfw_albums()
    executables = {"baseline": ["env", "-u", "PYTHONPATH", baseline.absolute()], "current": KPCA_FACE}
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        references = copy_references(albums[:SPEED_ENROLLED_COUNT], directory / "references")
        commands = {}
        for name, executable in executables.items():
            model_path = directory / f"{name}.npz"
            measure_command([*executable, "train", "--data", references, "--model", model_path])
            commands[name] = [*executable, "predict", model_path]

        print_header("photos", "count", "baseline, s", "current, s", "ratio")
        for photo_directory in write_speed_sets(albums, directory):
            medians = measure_medians({name: [*commands[name], photo_directory] for name in commands}, ROUND_COUNT)
            baseline_seconds = medians["baseline"].seconds
            current_seconds = medians["current"].seconds
            cells = [
                f"{value:.2f}" for value in (baseline_seconds, current_seconds, current_seconds / baseline_seconds)
            ]
            print_row(photo_directory.name, len(list(photo_directory.iterdir())), *cells)


def main() -> None:
    """Run the part that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["accuracy", "upright", "speed"])
    parser.add_argument("--baseline", type=Path, help="the kpca-face executable of another version, for speed")
    arguments = parser.parse_args()
    if arguments.part == "accuracy":
        measure_accuracy()
    elif arguments.part == "upright":
        count_wrong_rotations()
    elif arguments.baseline is None:
        parser.error("speed requires --baseline, the path of another version's kpca-face executable")
    else:
        measure_speed(arguments.baseline)


if __name__ == "__main__":
    main()
