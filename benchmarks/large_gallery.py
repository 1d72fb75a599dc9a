"""The cost and the accuracy of a model with thousands of photos. Prints Markdown tables.

    python benchmarks/large_gallery.py cost --baseline OLD_ENVIRONMENT/bin/kpca-face
    python benchmarks/large_gallery.py accuracy

`cost` measures whole commands on all of LFW, and `train` on subsets of it. `--baseline` is the executable of another
release, which runs the same commands. `accuracy` compares shortlists with the exact fit.
"""

import argparse
import os
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

from harness import KPCA_FACE, Command, measure_command, print_header, print_row, resolve_data_directory
from photo_common import SEED

if TYPE_CHECKING:  # A child process inherits the peak memory of its parent, so `cost` must not import the package.
    from kpca_face.recognition.recognizer import Recognizer

SUBSET_SIZES = (1100, 3000)  # The first is just above the largest exact fit, after some photos are rejected.
ADDED_PEOPLE = ("s1", "s2")  # Of ORL, with 10 photos each.
ENROLLED_PROBE_COUNT = 200
IMPOSTOR_FRACTION = 0.15  # Of the people.
MAX_IMPOSTOR_PHOTOS = 500


def copy_photos(paths: Sequence[Path], output_directory: Path) -> Path:
    """Copy each of `paths` to a subdirectory that is named like its parent, and return `output_directory`."""
    for path in paths:
        person_directory = output_directory / path.parent.name
        person_directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, person_directory)
    return output_directory


def measure_release(executable: Command, work_directory: Path) -> dict[str, float]:
    """Return the cost of `train`, `predict` and `update` on all of LFW, by row title."""
    data_directory = resolve_data_directory()
    model_path = work_directory / "lfw.npz"
    training = measure_command([*executable, "train", "--data", data_directory / "lfw", "--model", model_path])
    file_megabytes = model_path.stat().st_size / 1e6
    enrolled = measure_command([*executable, "predict", model_path, work_directory / "probes"])
    impostors = measure_command([*executable, "predict", model_path, data_directory / "yale"])
    update = measure_command([*executable, "update", model_path, "--add", work_directory / "added"])
    return {
        "`train`, s": training.seconds,
        "`train`, MB of memory": training.megabytes,
        "Model file, MB": file_megabytes,
        "`update` that adds two people, s": update.seconds,
        "`update`, MB of memory": update.megabytes,
        f"`predict` on {ENROLLED_PROBE_COUNT} enrolled photos, s": enrolled.seconds,
        "`predict` on Yale's 165 impostor photos, s": impostors.seconds,
    }


def print_costs(baseline: Path | None, work_directory: Path) -> None:
    """Print the cost of each command beside that of `baseline`, and the cost of `train` by gallery size."""
    data_directory = resolve_data_directory()
    lfw_paths = sorted(data_directory.glob("lfw/*/*.jpg"))
    copy_photos(random.Random(SEED).sample(lfw_paths, ENROLLED_PROBE_COUNT), work_directory / "probes")
    for person in ADDED_PEOPLE:
        shutil.copytree(data_directory / "orl" / person, work_directory / "added" / person)

    costs = measure_release(KPCA_FACE, work_directory)
    if baseline:
        baseline_costs = measure_release(["env", "-u", "PYTHONPATH", baseline.absolute()], work_directory)
        print_header("All of LFW", "Baseline", "This version", "Ratio")
        for title, cost in costs.items():
            print_row(title, f"{baseline_costs[title]:.1f}", f"{cost:.1f}", f"{baseline_costs[title] / cost:.2f}")
    else:
        print_header("All of LFW", "This version")
        for title, cost in costs.items():
            print_row(title, f"{cost:.1f}")

    print_header("Photos", "`train`, s", "Memory, MB", "Model file, MB")
    model_path = work_directory / "subset.npz"
    for size in SUBSET_SIZES:
        subset_directory = copy_photos(lfw_paths[:size], work_directory / f"subset-{size}")
        training = measure_command([*KPCA_FACE, "train", "--data", subset_directory, "--model", model_path])
        file_megabytes = model_path.stat().st_size / 1e6
        print_row(size, f"{training.seconds:.1f}", f"{training.megabytes:.0f}", f"{file_megabytes:.0f}")
    seconds, megabytes, file_megabytes, *_ = costs.values()
    print_row(len(lfw_paths), f"{seconds:.1f}", f"{megabytes:.0f}", f"{file_megabytes:.0f}")


def split_photos(paths: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """Return random training photos, the other photos of the same people, and photos of impostors.

    Half of each enrolled person's photos train, rounded up.
    """
    rng = random.Random(SEED)
    photo_counts = Counter(path.parent for path in paths)
    impostors = set(rng.sample(list(photo_counts), round(IMPOSTOR_FRACTION * len(photo_counts))))
    training_counts = Counter[Path]()
    training_paths = []
    probe_paths = []
    impostor_paths = []
    for path in rng.sample(paths, len(paths)):
        if path.parent in impostors:
            impostor_paths.append(path)
        elif 2 * training_counts[path.parent] < photo_counts[path.parent]:
            training_counts[path.parent] += 1
            training_paths.append(path)
        else:
            probe_paths.append(path)
    return training_paths, probe_paths, impostor_paths[:MAX_IMPOSTOR_PHOTOS]


def count_outcomes(recognizer: Recognizer, paths: Sequence[Path]) -> Counter[str]:
    """Return how many main faces in `paths` are "nearest" to their person, "accepted", and both ("identified")."""
    decision_threshold = recognizer.get_decision_threshold()
    main_faces = {}
    for prediction in recognizer.predict(paths, closed_set=True):
        main_faces.setdefault(prediction.image, prediction)
    counts = Counter[str]()
    for image, prediction in main_faces.items():
        is_accepted = prediction.score is not None and prediction.score > decision_threshold
        if is_accepted:
            counts["accepted"] += 1
        if prediction.person == Path(image).parent.name:
            counts["nearest"] += 1
            if is_accepted:
                counts["identified"] += 1
    return counts


def print_accuracies(work_directory: Path) -> None:
    """Print the rates of the exact fit, of shortlists and of the embedding alone, on LFW and Yale B."""
    import kpca_face
    from kpca_face.recognition.shortlist import MAX_SHORTLIST_PEOPLE
    from kpca_face.utils.cache import enable_cache

    data_directory = resolve_data_directory()
    print_header(
        "Set",
        "Enrolled photos",
        "Probes",
        "Impostor photos",
        "Classifier",
        "Closed set, %",
        "Identified, %",
        "Impostors accepted, %",
    )
    for name, pattern in {"LFW": "lfw/*/*.jpg", "Yale B": "yaleb/*/*_P00A*E*.pgm"}.items():
        training_paths, probe_paths, impostor_paths = split_photos(sorted(data_directory.glob(pattern)))
        training_directory = copy_photos(training_paths, work_directory / name)
        variants = [
            ("Exact", len(training_paths), MAX_SHORTLIST_PEOPLE),
            ("Shortlist", 0, MAX_SHORTLIST_PEOPLE),
            ("Nearest embedding", 0, 1),
        ]
        for title, max_exact_image_count, max_shortlist_people in variants:
            with (
                mock.patch("kpca_face.recognition.training.MAX_EXACT_IMAGE_COUNT", max_exact_image_count),
                mock.patch("kpca_face.recognition.shortlist.MAX_SHORTLIST_PEOPLE", max_shortlist_people),
                mock.patch.dict(os.environ, KPCA_FACE_CACHE=str(work_directory)),
                enable_cache(),  # The variants share their detections and embeddings.
            ):
                recognizer = kpca_face.train(data=training_directory)
                probe_counts = count_outcomes(recognizer, probe_paths)
                impostor_counts = count_outcomes(recognizer, impostor_paths)
            print_row(
                name,
                len(recognizer.gallery.paths),
                len(probe_paths),
                len(impostor_paths),
                title,
                f"{100 * probe_counts['nearest'] / len(probe_paths):.2f}",
                f"{100 * probe_counts['identified'] / len(probe_paths):.2f}",
                f"{100 * impostor_counts['accepted'] / len(impostor_paths):.1f}",
            )


def main() -> None:
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", nargs="?", choices=["cost", "accuracy"], default="cost")
    parser.add_argument("--baseline", type=Path, help="the kpca-face executable of another release")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work_directory:
        if arguments.benchmark == "cost":
            print_costs(arguments.baseline, Path(work_directory))
        else:
            print_accuracies(Path(work_directory))


if __name__ == "__main__":
    main()
