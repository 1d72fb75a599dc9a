"""What `train` fits, calibrates, reports and rejects."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import kpca_face
from helpers import (
    assert_cli_fails,
    assert_cli_succeeds,
    get_within_class_indices,
    read_csv_rows,
    run_and_read_rows,
    write_config,
    write_image_directory,
    write_npz,
)
from kpca_face.datasets.sources.synthetic import generate_faces
from model_helpers import RIDGE_METHODS, predict_names


def run_train(config, data, *options):
    """Train m.npz on `data`, and return the command's result."""
    return assert_cli_succeeds("train", config, "--data", data, "--model", "m.npz", *options)


def write_first_images(faces, count):
    """Write the first `count` images of each person, and return their directory."""
    indices = np.flatnonzero(get_within_class_indices(faces) < count)
    return write_image_directory(faces, f"first-{count}", indices=indices)


def compute_acceptance_rate(*arguments):
    """Return the fraction of faces that `predict` names."""
    return np.mean([name is not None for name in predict_names(*arguments)])


@pytest.mark.parametrize(
    "method",
    [
        None,
        {"kernel": "a*gaussian + b*polynomial", "a": 1, "b": "tune", "sigma2": "tune"},
        {"kernel": "0*linear(hog) + gaussian*sigmoid + 1", "classifier": "lda", "mirror": True},
        {"kernel": "gaussian(equalize)", "classifier": "cosine", "landmarks": 12, "components": 8},
    ],
)
def test_saved_model_reproduces_predictions_of_run(faces, face_directory, method):
    """A model trained on a split's training images predicts as `run` does, after those images are deleted."""
    config = write_config({"m": method}, threshold=0.9) if method else "best"
    run_and_read_rows("run", config, "--data", face_directory, "--set", "split={kind: first, train: 3}")
    training_directory = write_first_images(faces, 3)
    assert "Cross-validated recognition rate" in run_train(config, training_directory).stdout
    shutil.rmtree(training_directory)
    expected_rows = read_csv_rows("out/predictions.csv")
    test_paths = [face_directory / row["image"] for row in expected_rows]
    assert predict_names("m.npz", *test_paths, "--closed-set") == [row["predicted"] for row in expected_rows]


def test_orl_model_identifies_enrolled_people_and_rejects_impostors(data):
    """Over 4 galleries of 30 people, at least 97% are identified and at most 10% of impostors are accepted."""
    orl = kpca_face.load_faces("orl")
    is_correct = []
    is_false_accept = []
    for seed in 101, 102, 103, 104:
        rng = np.random.default_rng(seed)
        enrolled_classes = rng.permutation(40)[:30]
        train = np.concatenate([rng.permutation(orl.indices_by_class[label])[:5] for label in enrolled_classes])
        run_train("best", write_image_directory(orl, f"enrolled{seed}", indices=train))
        test = np.delete(np.arange(400), train)
        test_paths = [data / "orl" / orl.paths[index] for index in test]
        for index, name in zip(test, predict_names("m.npz", *test_paths), strict=True):
            if orl.labels[index] in enrolled_classes:
                is_correct.append(name == orl.owners[index])
            else:
                is_false_accept.append(name is not None)
    assert np.mean(is_correct) >= 0.97
    assert np.mean(is_false_accept) <= 0.10


def test_false_accept_option_bounds_mean_impostor_acceptance():
    """The bound holds on average over galleries, and not for each small one."""
    default_rates = []
    overridden_rates = []
    closed_set_rates = []
    for seed in range(5):
        faces = generate_faces(60, 5, (20, 24), seed)
        write_image_directory(faces, "enrolled", indices=range(150))
        write_image_directory(faces, "impostors", indices=range(150, 300))
        run_train(write_config({"m": "gaussian"}), "enrolled", "--false-accept", "30%")
        default_rates.append(compute_acceptance_rate("m.npz", "impostors"))
        overridden_rates.append(compute_acceptance_rate("m.npz", "impostors", "--false-accept", "0.05"))
        closed_set_rates.append(compute_acceptance_rate("m.npz", "impostors", "--closed-set"))
    assert 0.2 < np.mean(default_rates) <= 0.3
    assert 0.01 < np.mean(overridden_rates) <= 0.05
    assert np.mean(closed_set_rates) == 1
    assert "too few photos" in assert_cli_fails("predict", "m.npz", "impostors", "--false-accept", "0.1%")
    assert "between 0 and 1" in assert_cli_fails("predict", "m.npz", "impostors", "--false-accept", "5")


@pytest.mark.parametrize(("indices", "message"), [(range(18), "too few people"), (range(0, 36, 6), "too few photos")])
def test_gallery_too_small_to_calibrate_requires_closed_set(faces, indices, message):
    """`train` succeeds and states the reason, and `predict` then works only with --closed-set."""
    directory = write_image_directory(faces, "small", indices=indices)
    assert message in run_train(write_config(RIDGE_METHODS), directory).stdout
    assert "--closed-set" in assert_cli_fails("predict", "m.npz", directory)
    assert predict_names("m.npz", directory, "--closed-set")[0] == "person1"


def test_train_rejects_invalid_model_path_method_and_data(face_directory):
    """A foreign file, a missing directory, an ambiguous method and one person fail; --method resolves the third."""
    Path("other.npz").write_text("not a model", encoding="utf-8")
    assert "is not replaced" in assert_cli_fails("train", "--data", face_directory, "--model", "other.npz")
    assert "cannot write in nowhere" in assert_cli_fails("train", "--data", face_directory, "--model", "nowhere/m.npz")
    assert "--method: pca, kpca" in assert_cli_fails(
        "train", write_config(), "--data", face_directory, "--model", "m.npz"
    )
    single_person_options = ["--data", face_directory / "person1", "--set", "dataset.label=png"]
    assert "only one person" in assert_cli_fails("train", "best", *single_person_options, "--model", "m.npz")
    run_train(write_config(), face_directory, "--method", "pca")


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_recompressed_photo_under_second_label_is_rejected(is_mirrored):
    """The error names both files, and training succeeds once the copy is deleted."""
    directory = write_image_directory(generate_faces(3, 2, (80, 96), 0), "faces")
    copy_directory = directory / "person1 - Copy"
    copy_directory.mkdir()
    image = Image.open(directory / "person1/2.png")
    if is_mirrored:
        image = ImageOps.mirror(image)
    image.save(copy_directory / "2.jpg")
    message = assert_cli_fails("train", "best", "--data", directory, "--model", "m.npz")
    assert "person1/2.png = person1 - Copy/2.jpg" in message
    shutil.rmtree(copy_directory)
    run_train("best", directory)


def test_tune_requires_two_images_per_person(faces):
    config = write_config({"m": {"kernel": "gaussian", "sigma2": "tune"}})
    assert "Cross-validated" in run_train(config, write_first_images(faces, 2)).stdout
    message = assert_cli_fails("train", config, "--data", write_first_images(faces, 1), "--model", "m.npz")
    assert "tune needs two" in message


@pytest.mark.parametrize(("images_per_person", "expects_notice"), [(1, True), (3, False)])
def test_train_reports_weights_that_could_not_be_learned(faces, images_per_person, expects_notice):
    """The notice appears with one image per person, and not with three."""
    config = write_config({"m": {"kernel": "gaussian + linear(hog)", "weights": "learn"}})
    output = run_train(config, write_first_images(faces, images_per_person)).stderr
    assert ("m: the weights keep their initial values" in output) == expects_notice


@pytest.mark.parametrize(("candidates", "expects_notice"), [([1e4, 1.001e4], True), ([0.05, 1e4], False)])
def test_train_reports_tied_tuning(face_directory, candidates, expects_notice):
    """Nearly equal widths make the same errors, and a very narrow kernel makes more."""
    config = write_config({"m": {"kernel": "gaussian", "sigma2": {"tune": candidates}}})
    assert ("m: sigma2 keeps its initial value" in run_train(config, face_directory).stderr) == expects_notice


def test_cross_validated_accuracy_uses_held_out_images():
    """It is 100% if each person's two images are almost equal, and near chance if they show different faces."""
    faces = generate_faces(12, 2, (20, 24), 0)
    near_duplicates = np.repeat(faces.images[::2], 2, axis=0)
    near_duplicates[1::2] ^= 1
    mismatched = faces.images.copy()
    mismatched[1::2] = np.roll(faces.images[1::2], -1, axis=0)

    def cross_validate(images):
        data = write_npz(replace(faces, images=images), "faces.npz")
        config = {"methods": {"m": "linear"}, "threshold": 1}
        return kpca_face.train(config, data=data, model="m.npz").cross_validated_accuracy

    assert cross_validate(near_duplicates) == 1
    assert cross_validate(mismatched) < 0.25
