"""Whole commands with the `photos` preset: the manual's examples, and experiments on difficult images."""

import shlex
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from helpers import PROJECT_ROOT, assert_cli_succeeds, compute_mean_accuracy, read_csv_rows, run_and_read_rows
from model_helpers import read_doc_examples
from photo_helpers import FAMILY, LfwPhotos

TRAIN_ON_FIRST_IMAGE = ("--set", "split={kind: first, train: 1}")
SHEET_ROW_HEIGHT = 114


@pytest.fixture
def lfw(data, networks):
    """The LFW photos. The test is skipped without them or without the networks."""
    return LfwPhotos(data)


def save_yaleb_image(image, source_path, directory):
    """Save `image` in `directory`, under the person and the file name of `source_path`."""
    person_directory = Path(directory, source_path.parent.name)
    person_directory.mkdir(parents=True, exist_ok=True)
    image.save(person_directory / source_path.name)


def draw_sunglasses(image):
    """Draw two dark lenses and a bridge over the eyes of a cropped Yale B `image`, in place."""
    draw = ImageDraw.Draw(image)
    for left in (-6, 90):
        draw.rounded_rectangle((left, 8, left + 84, 78), radius=24, fill=30)
        draw.line((0, 35, 168, 35), fill=10, width=6)


def count_errors(row):
    """Return the number of misclassified images in a `row` of runs.csv."""
    return int(row["total"]) - int(row["correct"])


def test_documented_photo_commands_succeed(lfw):
    """The first example in docs/photos.md writes a sheet with one row per person, and one image per photo."""
    lfw.copy_photos("family", FAMILY, [1, 2])
    lfw.copy_photos("holiday", FAMILY, [3])
    first_example = read_doc_examples(PROJECT_ROOT / "docs/photos.md", "sh")[0]
    for line in first_example.splitlines():
        _, *arguments = shlex.split(line, comments=True)
        assert assert_cli_succeeds(*arguments).stdout
    assert Image.open("sheet.png").height == len(FAMILY) * SHEET_ROW_HEIGHT
    assert set(Path("marked").rglob("*.jpg")) == {Path("marked", person, "3.jpg") for person in FAMILY}


def test_experiment_counts_test_photo_without_face_as_misclassification(lfw):
    """The summary states the number of such photos, also when `report` rebuilds it."""
    lfw.copy_photos("family", FAMILY, [1, 2])
    Image.new("L", (300, 200)).save(f"family/{FAMILY[0]}/9.png")
    result = assert_cli_succeeds("run", "photos", "--data", "family", *TRAIN_ON_FIRST_IMAGE, "--out", "out")
    assert "no face was found in 1," in result.stdout
    assert [(row["correct"], row["total"]) for row in read_csv_rows("out/runs.csv")] == [("3", "4")]
    assert [row["predicted"] for row in read_csv_rows("out/mistakes.csv")] == ["no face"]
    assert assert_cli_succeeds("report", "out").stdout == result.stdout


def test_combined_kernel_outperforms_sface_under_extreme_lighting_and_occlusion(data, networks):
    """The preset's accuracy on Yale B exceeds that of SFace alone by more than 2 points."""
    for path in data.glob("yaleb/*/*P00A*.pgm"):
        lighting = path.stem.partition("P00")[2]
        if not lighting.startswith(("A+025E+00", "A+1", "A-1")):
            continue
        image = Image.open(path)
        if lighting.startswith("A+025"):
            ImageDraw.Draw(image).rectangle((0, 30, 168, 70), fill=20)  # Occludes the eyes.
        save_yaleb_image(image, path, "difficult")
    baseline = "methods.sface_only.kernel=linear(sface)"
    combined_row, sface_row = run_and_read_rows(
        "run", "photos", "--data", "difficult", *TRAIN_ON_FIRST_IMAGE, "--set", baseline
    )
    assert compute_mean_accuracy([combined_row]) > compute_mean_accuracy([sface_row]) + 2


def test_close_ups_with_sunglasses_are_detected_with_a_third_of_sface_errors(data, networks):
    """Every face is detected, and the preset makes at most a third as many errors as SFace alone."""
    for path in data.glob("yaleb/*/*P00A+0[02][05]E+00.pgm"):
        image = Image.open(path)
        if "A+000" not in path.name:  # The frontally lit image is the training image.
            draw_sunglasses(image)
        save_yaleb_image(image, path, "sunglasses")
    baseline = "methods.sface_only={kernel: linear(sface), classifier: cosine}"
    combined_row, sface_row = run_and_read_rows(
        "run", "photos", "--data", "sunglasses", *TRAIN_ON_FIRST_IMAGE, "--set", baseline
    )
    assert "no face" not in [row["predicted"] for row in read_csv_rows("out/mistakes.csv")]
    assert count_errors(sface_row) > 0
    assert 3 * count_errors(combined_row) <= count_errors(sface_row)
