"""Benchmarks of the `photos` preset. `rates` and `speed` compare it with OpenCV, and require opencv-python-headless<5.

Usage: python benchmarks/photos.py TASK [DIRECTORY]

rates       Recognition rates on LFW, Yale B, ORL and Yale.
strangers   Open-set rates on LFW.
groups      Detection and identification rates in 24-megapixel group photos.
speed       The time and memory of `predict` on 12-megapixel photos.
enlarge     Write the photos that `speed` uses.
"""

# A child process inherits the peak memory of its parent, so `speed` must run without importing NumPy or kpca_face.
import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import KPCA_FACE, measure_command, measure_medians, print_header, print_row, resolve_data_directory
from photo_common import SEED, build_opencv_embedding_command

DISTINCT_PHOTO_COUNT = 20
COPY_COUNT = 10
LINKED_PHOTO_COUNT = COPY_COUNT * DISTINCT_PHOTO_COUNT
LFW_STRIDE = 400  # Between the selected photos, so that they show different people.
LFW_CROP_BOX = (0, 31, 250, 219)  # The central 4:3 region.
PHOTO_WIDTH = 4000
PHOTO_HEIGHT = 3000
SENSOR_NOISE_SIGMA = 4
JPEG_QUALITY = 92
ROUND_COUNT = 5


def write_enlarged_photos(output_directory: Path) -> None:
    """Write LFW photos as 12-megapixel JPEG files, in two subdirectories that are named after their file counts.

    Noise is added so that each file has about 3 MB, like one from a camera.
    """
    import numpy as np
    from PIL import Image

    rng = np.random.default_rng(SEED)
    noise = rng.normal(0, SENSOR_NOISE_SIGMA, (PHOTO_HEIGHT, PHOTO_WIDTH, 1)).astype(np.int16)
    photo_directory = output_directory / str(DISTINCT_PHOTO_COUNT)
    link_directory = output_directory / str(LINKED_PHOTO_COUNT)
    photo_directory.mkdir()
    link_directory.mkdir()
    lfw_paths = sorted(resolve_data_directory().glob("lfw/*/*.jpg"))
    for index, lfw_path in enumerate(lfw_paths[::LFW_STRIDE][:DISTINCT_PHOTO_COUNT]):
        enlarged = Image.open(lfw_path).resize((PHOTO_WIDTH, PHOTO_HEIGHT), box=LFW_CROP_BOX)
        pixels = (np.asarray(enlarged) + noise).clip(0, 255).astype(np.uint8)
        photo_path = photo_directory / f"{index}.jpg"
        Image.fromarray(pixels).save(photo_path, quality=JPEG_QUALITY)
        for copy_index in range(COPY_COUNT):
            (link_directory / f"{copy_index}-{index}.jpg").hardlink_to(photo_path)


def print_prediction_speed(working_directory: Path) -> None:
    """Print the time of `predict` and of OpenCV's pipeline on 12-megapixel photos."""
    subprocess.run([sys.executable, __file__, "enlarge", working_directory], check=True)
    model_path = working_directory / "model.npz"
    measure_command([*KPCA_FACE, "train", "--data", resolve_data_directory() / "orl", "--model", model_path])
    print_header("12-megapixel JPEGs", "kpca-face, s", "OpenCV's pipeline, s", "speed-up", "kpca-face, MB")
    for photo_count in DISTINCT_PHOTO_COUNT, LINKED_PHOTO_COUNT:
        photo_directory = working_directory / str(photo_count)
        commands = {
            "kpca-face": [*KPCA_FACE, "predict", model_path, photo_directory],
            "opencv": build_opencv_embedding_command(photo_directory, working_directory / "opencv.npz"),
        }
        kpca_face, opencv = measure_medians(commands, ROUND_COUNT).values()
        print_row(
            photo_count,
            f"{kpca_face.seconds:.1f}",
            f"{opencv.seconds:.1f}",
            f"{opencv.seconds / kpca_face.seconds:.1f}×",
            f"{kpca_face.megabytes:.0f}",
        )


def run_task(task: str, working_directory: Path) -> None:
    """Run one of the tasks in the module docstring, and import only what it needs."""
    match task:
        case "rates":
            from photo_rates import print_recognition_rates

            print_recognition_rates(working_directory)
        case "strangers":
            from photo_rates import print_open_set_rates

            print_open_set_rates()
        case "groups":
            from group_photos import print_group_photo_rates

            print_group_photo_rates(working_directory)
        case "speed":
            print_prediction_speed(working_directory)
        case "enlarge":
            write_enlarged_photos(working_directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["rates", "strangers", "groups", "speed", "enlarge"])
    parser.add_argument("directory", nargs="?", help="an existing directory in which the task's files are kept")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_task(arguments.task, Path(arguments.directory or temporary_directory).resolve())


if __name__ == "__main__":
    main()
