"""Open-set rates of the `best` preset on ORL, with 30 people enrolled from 5 photos each and 10 impostors.

Usage: python benchmarks/strangers.py
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import kpca_face

SEED = 2027
DRAW_COUNT = 20
ENROLLED_PERSON_COUNT = 30
PHOTOS_PER_PERSON = 5


class OpenSetRates(NamedTuple):
    """The fractions of genuine probes that are identified correctly, and of impostor probes that are accepted."""

    identification_rate: float
    false_accept_rate: float


def evaluate_random_gallery(
    faces: kpca_face.FaceSet, rng: np.random.Generator, working_directory: Path
) -> OpenSetRates:
    """Train on a random gallery from `faces`, and return the rates on all other images."""
    enrolled_labels = rng.permutation(len(faces.people))[:ENROLLED_PERSON_COUNT]
    albums = [rng.permutation(faces.indices_by_class[label])[:PHOTOS_PER_PERSON] for label in enrolled_labels]
    train = np.concatenate(albums)
    test = np.delete(np.arange(len(faces)), train)
    person_names = np.array(faces.owners)
    gallery_path = working_directory / "gallery.npz"
    np.savez(gallery_path, images=faces.images[train], labels=person_names[train])
    model = kpca_face.train("best", data=gallery_path, model=working_directory / "model.npz")

    scores = model.scores(faces.images[test])
    predictions = np.array(model.people)[scores.argmax(axis=1)]
    is_accepted = scores.max(axis=1) > model.get_decision_threshold()
    is_identified = is_accepted & (predictions == person_names[test])
    is_enrolled = np.isin(faces.labels[test], enrolled_labels)
    return OpenSetRates(is_identified[is_enrolled].mean(), is_accepted[~is_enrolled].mean())


def main() -> None:
    faces = kpca_face.load_faces("orl")
    rng = np.random.default_rng(SEED)
    with tempfile.TemporaryDirectory() as working_directory:
        draws = [evaluate_random_gallery(faces, rng, Path(working_directory)) for _ in range(DRAW_COUNT)]
    identification_rates = [draw.identification_rate for draw in draws]
    false_accept_rates = [draw.false_accept_rate for draw in draws]
    print(f"Means over {DRAW_COUNT} random galleries:")
    print(f"Identified correctly: {np.mean(identification_rates):.1%} (lowest {min(identification_rates):.1%})")
    print(f"Impostors' photos accepted: {np.mean(false_accept_rates):.1%} (highest {max(false_accept_rates):.1%})")


if __name__ == "__main__":
    main()
