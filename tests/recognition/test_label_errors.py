"""The rules that flag wrong labels, on generated embeddings with known identities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpca_face.recognition.label_errors import SuspectReason, find_label_errors

DIMENSION = 512
GENUINE_COSINE = 0.7


def generate_embeddings(identities, seed=0):
    """Return a unit row per identity. The cosine is about `GENUINE_COSINE` within an identity, and otherwise 0."""
    noise = np.random.default_rng(seed).normal(size=(len(identities), DIMENSION))
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    rows = GENUINE_COSINE**0.5 * np.eye(DIMENSION)[identities] + (1 - GENUINE_COSINE) ** 0.5 * noise
    return np.float32(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def find_errors(identities_by_class):
    """Return the reason for each flagged image by its index, and the pairs of duplicate classes."""
    identities = np.concatenate(identities_by_class)
    labels = np.repeat(np.arange(len(identities_by_class)), [len(members) for members in identities_by_class])
    errors = find_label_errors(generate_embeddings(identities), labels)
    reasons = {error.image_index: error.reason for error in errors.images}
    return reasons, {(pair.first_label, pair.second_label) for pair in errors.duplicates}


@pytest.mark.parametrize(
    ("identities_by_class", "expected_reasons"),
    [
        ([[0, 0, 0], [1, 1], [2]], {}),
        ([[0]], {}),
        ([[1, 0, 0, 0], [1, 1, 1, 1]], {0: "closer_to_other"}),
        ([[1, 0], [1, 1]], {0: "closer_to_other"}),
        ([[1, 0], [1]], {0: "closer_to_other"}),
        ([[1, 1, 0, 0, 0], [1, 1]], {0: "closer_to_other", 1: "closer_to_other"}),
        ([[1, 0, 0], [0, 1, 1]], {0: "closer_to_other", 3: "closer_to_other"}),
        ([[9, 0, 0], [1, 1]], {0: "unmatched"}),
        ([[9, 0, 0]], {0: "unmatched"}),
        ([[9, 0], [1, 1]], {0: "ambiguous", 1: "ambiguous"}),
    ],
)
def test_only_misfiled_images_are_flagged(identities_by_class, expected_reasons):
    """A misfiled image implicates neither its neighbors nor its two people, unless the evidence is symmetric."""
    assert find_errors(identities_by_class) == (expected_reasons, set())


def test_weak_resemblance_to_another_person_is_no_match():
    """A cosine of 0.3 exceeds the margin but not the decision threshold, so no other person is proposed."""
    embeddings = np.eye(3, dtype=np.float32)[[0, 1, 1, 2]]
    embeddings[0] = [(1 - 0.3**2) ** 0.5, 0, 0.3]
    [error] = find_label_errors(embeddings, np.array([0, 0, 0, 1])).images
    assert error.reason == SuspectReason.UNMATCHED


def test_person_with_three_names_gives_two_pairs_and_no_suspect_image():
    """The pairs connect all of the names."""
    reasons, pairs = find_errors([[0, 0], [1, 1], [0], [0, 0, 0]])
    assert reasons == {}
    assert len(pairs) == 2
    assert set().union(*pairs) == {0, 2, 3}


def test_image_closer_to_duplicate_name_is_not_flagged():
    """The first image is nearly a copy of the second name's images, which the duplicate pair explains."""
    embeddings = generate_embeddings([0, 0, 0, 0, 0])
    embeddings[3:] = embeddings[0]
    errors = find_label_errors(embeddings, np.array([0, 0, 0, 1, 1]))
    assert errors.images == []
    assert len(errors.duplicates) == 1


def test_findings_in_later_blocks_keep_their_indices(monkeypatch):
    """Blocks of two rows divide the images, the classes and one class's images."""
    monkeypatch.setattr("kpca_face.utils.arrays.BLOCK_ENTRIES", 1)
    monkeypatch.setattr("kpca_face.utils.arrays.MIN_BLOCK_ROWS", 2)
    reasons, pairs = find_errors([[0, 0], [1, 1], [2, 2, 2, 9], [3, 3, 0], [1, 1]])
    assert reasons == {7: SuspectReason.UNMATCHED, 10: SuspectReason.CLOSER_TO_OTHER}
    assert pairs == {(1, 4)}


@given(st.lists(st.integers(2, 5), min_size=2, max_size=12), st.integers(0, 1000))
def test_scores_of_misfiled_image_are_mean_cosines(class_sizes, seed):
    """In any order of the images, the one misfiled image is found, with the scores of a direct computation."""
    identities = np.repeat(np.arange(len(class_sizes)), class_sizes)
    labels = identities.copy()
    identities[0] = 1
    order = np.random.default_rng(seed).permutation(len(labels))
    embeddings = generate_embeddings(identities, seed)
    [error] = find_label_errors(embeddings[order], labels[order]).images
    cosines = embeddings @ embeddings[0]
    assert order[error.image_index] == 0
    assert error.nearest_label == 1
    assert error.own_score == pytest.approx(cosines[1 : class_sizes[0]].mean(), abs=1e-5)
    assert error.nearest_score == pytest.approx(cosines[labels == 1].mean(), abs=1e-5)
