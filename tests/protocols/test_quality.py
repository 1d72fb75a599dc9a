"""Face quality in scores, enrollment and open-set experiments."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from scipy.ndimage import uniform_filter1d

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, write_config
from kpca_face.protocols.quality import compute_penalties
from model_helpers import rewrite_model


@pytest.fixture
def lfw_albums(data, networks):
    """A sorted list of at least ten photo paths for each of 16 LFW people."""
    return [sorted(path.parent.iterdir()) for path in sorted(data.glob("lfw/*/*_0010.jpg"))[100:116]]


def blur_photo(path, sigma=4):
    """Return the photo at `path` with a Gaussian blur whose standard deviation is `sigma` pixels."""
    return Image.open(path).filter(ImageFilter.GaussianBlur(sigma))


def add_motion_blur(path):
    """Return the photo at `path` with a horizontal box blur of 25 pixels."""
    return Image.fromarray(uniform_filter1d(np.asarray(Image.open(path)), 25, axis=1))


def save_photo(image, *parts):
    """Save `image` at the path joined from `parts`, creating its directories, and return the path."""
    path = Path(*parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return path


def write_gallery(lfw_albums):
    """Write one clean and one blurred photo of each person to known/."""
    for index, paths in enumerate(lfw_albums):
        save_photo(Image.open(paths[0]), "known", f"p{index}", "1.png")
        save_photo(blur_photo(paths[1]), "known", f"p{index}", "2.png")


def convert_to_format_2(header, arrays):
    """Edit a model's `header` and `arrays` in place to format 2, removing any stored face qualities."""
    header["format"] = 2
    if header["features"][-1].startswith("SfaceQuality"):
        header["features"].pop()
        del arrays[f"feature_{len(header['features'])}"]


def count_accepted(model, photos):
    """Return the number of `photos` whose best score exceeds the model's decision threshold."""
    scores = model.scores([np.asarray(photo) for photo in photos])
    return np.count_nonzero(scores.max(axis=1) > model.get_decision_threshold())


@pytest.mark.parametrize(
    ("probe_quality", "expected"),
    [(12.0, [0, 0.6, 0]), (9.0, [0, 0.6, 0.15]), (5.0, [0, 0.6, 0.45])],
)
def test_penalty_is_the_larger_of_the_pair_and_reference_shortfalls(probe_quality, expected):
    """The penalty is 0.3 × the larger of: 9.5 - the better face's quality, and the gap to the person's best - 1.25."""
    reference_qualities = np.array([12.25, 9.0, 8.0])
    penalties = compute_penalties(np.zeros((1, 3)), np.array([probe_quality]), reference_qualities, np.array([4, 4, 7]))
    np.testing.assert_allclose(penalties, [expected])


def test_unknown_reference_is_penalized_if_a_degraded_probe_resembles_other_people():
    """With NaN reference qualities, only a probe of very low quality, or low and similar to others, is penalized."""
    cosines = np.array([[0.6, 0.1, 0.1], [0.6, 0.4, 0.4], [0.6, 0.4, 0.4], [0.6, 0.1, 0.1]])
    penalties = compute_penalties(cosines, np.array([9, 9, 10, 5]), np.full(3, np.nan), np.arange(3))
    np.testing.assert_allclose(penalties[:, 0], [0, 0.15, 0, 0.3], atol=1e-12)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 16) | st.just(np.nan)), min_size=1, max_size=8))
def test_penalties_are_non_negative_and_never_rise_with_probe_quality(references):
    labels, qualities = map(np.array, zip(*references, strict=True))
    probe_qualities = np.arange(17.0)
    cosines = np.tile(np.linspace(0, 0.5, len(labels)), (len(probe_qualities), 1))
    penalties = compute_penalties(cosines, probe_qualities, qualities, labels)
    assert (penalties >= 0).all()
    assert (np.diff(penalties, axis=0) <= 0).all()


@pytest.mark.parametrize("has_clean_references", [True, False])
def test_motion_blurred_impostors_are_rejected(lfw_albums, has_clean_references):
    """A gallery with motion-blurred references accepts none of 11 impostors who have the same blur."""
    for index, paths in enumerate(lfw_albums[:5]):
        save_photo(add_motion_blur(paths[1]), "known", f"p{index}", "2.png")
        if has_clean_references:
            save_photo(Image.open(paths[0]), "known", f"p{index}", "1.png")
    model = kpca_face.train(data="known")
    assert count_accepted(model, [add_motion_blur(paths[2]) for paths in lfw_albums[5:]]) == 0


def test_slightly_blurred_gallery_accepts_its_people(lfw_albums):
    """At least 7 of 8 equally blurred probes exceed the decision threshold. The predicted label is not checked."""
    for index, paths in enumerate(lfw_albums[:8]):
        save_photo(blur_photo(paths[0], 2), "known", f"p{index}", "1.png")
    model = kpca_face.train(data="known")
    assert count_accepted(model, [blur_photo(paths[1], 2) for paths in lfw_albums[:8]]) >= 7


def test_format_2_model_rejects_blurred_impostors_and_can_be_updated(lfw_albums):
    """No blurred impostor passes, with or without stored qualities; after `update` all six people are identified."""
    write_gallery(lfw_albums[:5])
    model = kpca_face.train(data="known", model="model.npz")
    impostors = [blur_photo(paths[2], 7) for paths in lfw_albums[5:]]
    assert count_accepted(model, impostors) == 0
    rewrite_model("model.npz", convert_to_format_2)
    assert count_accepted(kpca_face.load_model("model.npz"), impostors) == 0
    save_photo(Image.open(lfw_albums[5][0]), "new", "p5", "1.png")
    kpca_face.update("model.npz", add="new")
    probes = [np.asarray(Image.open(paths[3])) for paths in lfw_albums[:6]]
    scores = kpca_face.load_model("model.npz").scores(probes)
    assert scores.argmax(axis=1).tolist() == list(range(6))


def test_blurred_probe_is_not_assigned_to_the_only_person_with_a_blurred_reference(lfw_albums):
    """Blurred probes of three people with clean references each score highest for their true person."""
    write_gallery(lfw_albums[:1])
    for index in range(1, 4):
        save_photo(Image.open(lfw_albums[index][0]), "known", f"p{index}", "1.png")
    scores = kpca_face.train(data="known").scores([np.asarray(blur_photo(paths[2], 4)) for paths in lfw_albums[1:4]])
    assert scores.argmax(axis=1).tolist() == [1, 2, 3]


@pytest.mark.parametrize("method", ["photos", {"kernel": "linear(sface)", "classifier": "cosine", "mirror": True}])
def test_open_set_experiment_matches_predict(lfw_albums, method, no_figures):
    """An experiment's decision threshold and scores equal those of a model trained on its enrolled photos."""
    write_gallery(lfw_albums[:7])
    config = (
        method
        if method == "photos"
        else write_config({"method": method}, dataset={"name": "lfw", "align": True}, threshold=1)
    )
    split = {"kind": "first", "train": 1, "strangers": 2, "false_accept": 0.01}
    results = kpca_face.run(config, data="known", settings={"split": split, "scores": True})
    score_rows = results.rows("scores")
    for person in {row["against"] for row in score_rows}:
        save_photo(Image.open(f"known/{person}/1.png"), "enrolled", person, "1.png")
    model = kpca_face.train(config, data="enrolled")
    assert results.runs[0]["accept_above"] == pytest.approx(model.get_decision_threshold(), rel=1e-4)
    images = {row["image"] for row in score_rows}
    scores = {image: model.scores([np.asarray(Image.open(Path("known", image)))])[0] for image in images}
    expected = [scores[row["image"]][model.people.index(row["against"])] for row in score_rows]
    actual = np.array([row["score"] for row in score_rows])
    has_face = np.isfinite(expected)
    assert has_face.sum() >= 30
    np.testing.assert_allclose(actual[has_face], np.array(expected)[has_face], atol=1e-4)


def test_train_and_update_report_and_skip_a_low_quality_photo(lfw_albums):
    """A blurred photo is named on stderr and not enrolled; `update` fails if it is a new person's only photo."""
    for index in range(2):
        save_photo(Image.open(lfw_albums[index][0]), "known", f"p{index}", "1.png")
        save_photo(Image.open(lfw_albums[index][1]), "new", f"p{index}", "2.png")
    for directory in "known/p0", "new/p1", "degraded/p2":
        save_photo(blur_photo(lfw_albums[2][2], 8), directory, "blurred.jpg")
    assert (
        "p0/blurred.jpg: face quality" in assert_cli_succeeds("train", "--data", "known", "--model", "model.npz").stderr
    )
    assert "p1/blurred.jpg: face quality" in assert_cli_succeeds("update", "model.npz", "--add", "new").stderr
    assert list(kpca_face.load_model("model.npz").gallery.paths) == ["p0/1.png", "p0/2.png", "p1/1.png", "p1/2.png"]
    assert "good enough to enrol" in assert_cli_fails("update", "model.npz", "--add", "degraded")


@pytest.mark.parametrize("is_format_2", [False, True])
def test_dark_yale_faces_are_enrolled_and_identified(data, networks, is_format_2):
    """Three side-lit Yale B probes score highest for their true person, and above the decision threshold."""
    directories = sorted(data.glob("yaleb/*/"))[1:7:2]
    for directory in directories:
        save_photo(Image.open(next(directory.glob("*A+095E+00.pgm"))), "known", directory.name, "1.png")
    kpca_face.train(data="known", model="model.npz")
    if is_format_2:
        rewrite_model("model.npz", convert_to_format_2)
    model = kpca_face.load_model("model.npz")
    paths = [next(directory.glob("*A+085E+20.pgm")) for directory in directories]
    scores = model.scores([np.asarray(Image.open(path)) for path in paths])
    assert scores.argmax(axis=1).tolist() == [0, 1, 2]
    assert scores.max(axis=1).min() > model.get_decision_threshold()
