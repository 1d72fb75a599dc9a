"""A large gallery stores per-image data only, and fits its classifier to a shortlist for each probe."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import kpca_face
from helpers import PROJECT_ROOT, assert_cli_fails, assert_cli_succeeds
from kpca_face.recognition import shortlist, shortlist_training, training
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.shortlist import ShortlistRecognizer, select_shortlist
from kpca_face.recognition.thumbnail import DUPLICATE_CORRELATION, find_conflicting_duplicates
from photo_helpers import FAMILY, LfwPhotos, read_model_arrays, train_model

PEOPLE = [*FAMILY, "Tony_Blair"]
STORED_DIRECTORY = PROJECT_ROOT / "tests/stored"
CLOSE_UP_KEY = "Stored(name='closeup')"


@pytest.fixture
def lfw(data, networks, monkeypatch):
    """Return LFW's photos, with limits under which 7 photos are a large gallery and 4 of them fit its kernel."""
    monkeypatch.setattr(training, "MAX_EXACT_IMAGE_COUNT", 6)
    monkeypatch.setattr(shortlist_training, "MAX_KERNEL_SAMPLE_SIZE", 4)
    return LfwPhotos(data)


def read_header(model_path):
    """Return the decoded header of a model file."""
    return json.loads(read_model_arrays(model_path)["kpca_face_model"].tobytes())


def assert_models_equal(actual_path, expected_path):
    """Assert that two model files have the same header and exactly the same arrays."""
    assert read_header(actual_path) == read_header(expected_path)
    np.testing.assert_equal(read_model_arrays(actual_path), read_model_arrays(expected_path))


@pytest.mark.parametrize("options", [[], ["--set", "methods.photos.mirror=true"]])
def test_update_equals_training_across_size_limit(lfw, options):
    """A model that grows past the limit and shrinks again equals a fresh one each time, without the original photos."""
    small_path = train_model(lfw.copy_photos("small", FAMILY, [1, 2]), *options, model_path="small.npz")
    large_path = train_model(lfw.copy_photos("large", PEOPLE, [1, 2]), *options, model_path="large.npz")
    shutil.rmtree("small")
    model_path = shutil.copy(small_path, "model.npz")
    assert "shortlist" not in read_header(small_path)
    assert "shortlist" in read_header(large_path)
    assert Path(large_path).stat().st_size < Path(small_path).stat().st_size / 2

    assert_cli_succeeds("update", model_path, "--add", lfw.copy_photos("added", ["Tony_Blair"], [1, 2]))
    assert_models_equal(model_path, large_path)
    assert_cli_succeeds("update", model_path, "--remove", "Tony_Blair")
    assert_models_equal(model_path, small_path)


def test_removal_leaves_no_data_and_refits_only_a_changed_sample(lfw):
    """No vector, digest or name of a removed person remains, whether or not the kernel was fitted to their photos."""
    people = [*PEOPLE, "Colin_Powell"]
    original_path = train_model(lfw.copy_photos("all", people, [1, 2]), model_path="original.npz")
    gallery = kpca_face.load_model(original_path).gallery
    sampled_people = {gallery.person_names[index] for index in shortlist_training.select_kernel_sample(gallery, 0)}
    unsampled_people = set(people) - sampled_people
    for person, expected_fit_count in [(min(sampled_people), 1), (min(unsampled_people), 0)]:
        model_path = shutil.copy(original_path, "model.npz")
        with mock.patch.object(training, "tune_parameters", wraps=training.tune_parameters) as tune_parameters:
            kpca_face.update(model_path, remove=person)
        assert tune_parameters.call_count == expected_fit_count

        index = gallery.person_names.index(person)
        traces = [person.encode(), gallery.digests[index].encode()]
        traces += [rows[index].tobytes() for rows in gallery.vectors.values()]
        for trace in traces:
            assert trace in Path(original_path).read_bytes()
            assert trace not in Path(model_path).read_bytes()
        remaining_people = [name for name in people if name != person]
        expected_path = train_model(lfw.copy_photos(person, remaining_people, [1, 2]), model_path="expected.npz")
        assert_models_equal(model_path, expected_path)


@pytest.mark.parametrize("center", [False, True])
def test_complete_shortlist_gives_scores_of_exact_fit(lfw, monkeypatch, center):
    """With everybody shortlisted, the scores are those of the exact fit, also where it overrules the embedding."""
    monkeypatch.setattr(shortlist_training, "MAX_KERNEL_SAMPLE_SIZE", 8)
    monkeypatch.setattr(shortlist, "COSINE_MARGIN", 2)
    method = {"kernel": "0.01*gaussian(sface) + local(tan_triggs(closeup))", "classifier": "ridge", "centre": center}
    config = {"dataset": {"align": True}, "threshold": 1, "methods": {"m": method}}
    directory = lfw.copy_photos("all", PEOPLE, [1, 2])
    kpca_face.train(config, data=directory, model="model.npz")
    recognizer = kpca_face.load_model("model.npz")
    monkeypatch.setattr(training, "MAX_EXACT_IMAGE_COUNT", 8)
    exact_recognizer = kpca_face.train(config, data=directory)
    assert isinstance(recognizer, ShortlistRecognizer)
    assert not isinstance(exact_recognizer, ShortlistRecognizer)

    photos = [np.asarray(Image.open(lfw.get_path("Colin_Powell", number))) for number in range(1, 9)]
    with mock.patch.object(shortlist, "fit_model", wraps=shortlist.fit_model) as fit_model:
        scores = recognizer.scores(photos)
    assert {call.args[0].center for call in fit_model.call_args_list} == {center}
    np.testing.assert_allclose(scores, exact_recognizer.scores(photos), atol=1e-6)
    np.testing.assert_allclose(scores[3:4], recognizer.scores(photos[3:4]), atol=1e-6)
    assert recognizer.get_decision_threshold() == exact_recognizer.get_decision_threshold()
    monkeypatch.setattr(shortlist, "COSINE_MARGIN", 0)
    assert (recognizer.scores(photos).argmax(axis=1) != scores.argmax(axis=1)).any()


def test_impostor_needs_no_fit_unless_closed_set(lfw, monkeypatch):
    """A probe below the decision threshold is unknown without a fit, and any other is identified with one."""
    monkeypatch.setattr(shortlist, "COSINE_MARGIN", 2)
    recognizer = kpca_face.train(data=lfw.copy_photos("all", PEOPLE, [1, 2]))
    impostor_path = lfw.get_path("Colin_Powell", 1)
    with mock.patch.object(shortlist, "fit_model", wraps=shortlist.fit_model) as fit_model:
        assert next(recognizer.predict(impostor_path)).verdict == "unknown"
        assert fit_model.call_count == 0
        assert next(recognizer.predict(impostor_path, closed_set=True)).person in PEOPLE
        assert fit_model.call_count == 1
        assert next(recognizer.predict(lfw.get_path("Tony_Blair", 3))).person == "Tony_Blair"
        assert fit_model.call_count == 2


def test_accuracy_leaves_out_each_probe_and_its_duplicates(lfw):
    """A mislabeled photo and its copy are errors, and the photos that fitted the kernel are not probes."""
    recognizer = kpca_face.train(data=lfw.copy_photos("all", PEOPLE, [1, 2, 3]))
    assert recognizer.cross_validated_accuracy == 1
    for filename in "4.jpg", "5.jpg":
        shutil.copy(lfw.get_path("Colin_Powell", 1), Path("all/Tony_Blair", filename))
    recognizer = kpca_face.train(data="all")
    gallery = recognizer.gallery
    sample_indices = shortlist_training.select_kernel_sample(gallery, 0)
    assert len(sample_indices) == 4
    assert recognizer.cross_validated_accuracy == 8 / 10


def test_format_2_model_updates_without_close_ups(networks, monkeypatch):
    """It keeps its descriptors, adds those of new photos, and identifies through shortlists."""
    monkeypatch.setattr(training, "MAX_EXACT_IMAGE_COUNT", 2)
    monkeypatch.setattr(shortlist, "COSINE_MARGIN", 2)
    model_path = shutil.copy(STORED_DIRECTORY / "model-2.npz", ".")
    expected = json.loads((STORED_DIRECTORY / "model-2.json").read_text(encoding="utf-8"))[0]
    photo_path = STORED_DIRECTORY / expected["image"]

    kpca_face.update(model_path, remove=expected["person"], add=photo_path, person="Dana")

    header = read_header(model_path)
    assert "shortlist" in header
    assert CLOSE_UP_KEY not in header["features"]
    [prediction] = kpca_face.load_model(model_path).predict(photo_path)
    assert prediction.person == "Dana"


def test_stored_shortlist_model_predicts_and_updates(networks, monkeypatch):
    """The file holds one generated photo of each of four people, and descriptors are computed from its close-ups."""
    monkeypatch.setattr(shortlist, "COSINE_MARGIN", 2)
    model_path = shutil.copy(STORED_DIRECTORY / "model-4-shortlist.npz", ".")
    photo_paths = [STORED_DIRECTORY / "photo-1.jpg", STORED_DIRECTORY / "photo-3.jpg"]
    predictions = kpca_face.load_model(model_path).predict(photo_paths, closed_set=True)
    assert [prediction.person for prediction in predictions] == ["person1", "person3"]
    assert kpca_face.update(model_path, remove="person2").people == ["person1", "person3", "person4"]


def test_large_gallery_of_one_person_and_other_methods_have_no_shortlist(lfw):
    """One person needs no classifier, and principal components need the whole gallery."""
    single_path = train_model(lfw.copy_photos("one", FAMILY[:1], range(1, 9)))
    prediction = next(kpca_face.load_model(single_path).predict(lfw.get_path(FAMILY[0], 9)))
    assert prediction.person == FAMILY[0]
    assert_cli_succeeds("update", single_path, "--add", lfw.copy_photos("two", FAMILY[1:2], [1]))
    assert "shortlist" in read_header(single_path)

    model_path = train_model(lfw.copy_photos("all", PEOPLE, [1, 2]), "--set", "threshold=0.9", model_path="pca.npz")
    assert "shortlist" not in read_header(model_path)


@pytest.mark.parametrize("index", [np.s_[:-1], np.s_[:, :-1]])
def test_truncated_close_ups_are_reported_as_damage(lfw, index):
    """Loading finds a missing row or column, although most probes never read the close-ups."""
    model_path = train_model(lfw.copy_photos("all", PEOPLE, [1, 2]))
    arrays = read_model_arrays(model_path)
    key = f"feature_{read_header(model_path)['features'].index(CLOSE_UP_KEY)}"
    arrays[key] = arrays[key][index]
    np.savez(model_path, **arrays)
    assert "is damaged" in assert_cli_fails("predict", model_path, lfw.get_path(FAMILY[0], 3))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**16), person_count=st.integers(1, 30), spread=st.floats(0.01, 1))
def test_shortlist_matches_loop_over_people(seed, person_count, spread):
    """It holds the best images of the best people within the margin, and no excluded image."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, person_count, 100)
    cosines = rng.uniform(0, spread, 100)
    cosines[:5] = -np.inf
    best_cosines = {label: cosines[labels == label].max() for label in labels}
    people = sorted(best_cosines, key=best_cosines.get, reverse=True)[: shortlist.MAX_SHORTLIST_PEOPLE]
    expected_indices = []
    for person in people:
        if best_cosines[person] >= cosines.max() - shortlist.COSINE_MARGIN:
            indices = [index for index in np.argsort(-cosines) if labels[index] == person and index >= 5]
            expected_indices += indices[: shortlist.MAX_SHORTLIST_IMAGES_PER_PERSON]
    assert select_shortlist(cosines, labels).tolist() == sorted(expected_indices)


def test_kernel_sample_is_bounded_and_independent_of_order():
    """It has at most 400 images and 20 per person, and depends on the seed."""
    names = [f"person{index % 50}" for index in range(1500)]
    digests = [str(index) for index in range(1500)]
    gallery = Gallery({}, digests, names, digests)
    reversed_gallery = replace(gallery, person_names=names[::-1], digests=digests[::-1])
    indices = shortlist_training.select_kernel_sample(gallery, 0)
    assert len(indices) == 400
    assert len({names[index] for index in indices}) == 20
    assert [1499 - index for index in shortlist_training.select_kernel_sample(reversed_gallery, 0)] == indices
    assert shortlist_training.select_kernel_sample(gallery, 1) != indices


@settings(max_examples=15, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**16), block_size=st.sampled_from([1, 8, 32]))
def test_duplicate_search_matches_all_pairs(seed, block_size):
    """The k-d tree misses no pair near the limit, mirrored or not, even if the difference survives its projection."""
    rng = np.random.default_rng(seed)
    originals = rng.uniform(50, 200, (10, 32, 32))
    noise = np.kron(rng.normal(size=(10, 32 // block_size, 32 // block_size)), np.ones((block_size, block_size)))
    copies = originals + rng.uniform(0.5, 1.3, (10, 1, 1)) * (noise + noise[:, :, ::-1])
    copies[::2] = copies[::2, :, ::-1]
    images = np.concatenate([originals, copies])
    labels = rng.integers(0, 5, 20)
    expected_pairs = []
    for first, second in np.argwhere(labels[:, None] < labels).tolist():
        variants = [images[first].ravel(), images[second].ravel(), images[second, :, ::-1].ravel()]
        if np.corrcoef(variants)[0, 1:].max() > DUPLICATE_CORRELATION:
            expected_pairs.append((first, second))
    assert find_conflicting_duplicates(images.reshape(20, -1), labels) == expected_pairs
