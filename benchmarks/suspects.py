"""Rates at which `inspect` flags misfiled photos, correct photos and duplicate people.

Usage: python benchmarks/suspects.py [--tuning] [--embeddings DIR] [DATASET ...]

Each random gallery has some photos replaced by photos of other enrolled people, and as many by photos of impostors.
One more person is enrolled under two names. `lfw-all` is the whole of LFW, with its own labels.
"""

import argparse
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

import kpca_face
from kpca_face.engine.features.base import extract_features
from kpca_face.protocols.quality import is_enrollable
from kpca_face.recognition.label_errors import SuspectReason, find_label_errors
from kpca_face.utils.arrays import Array, ClassGroups, Indices
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.vision.embedding import Sface
from kpca_face.vision.face_quality import FaceQuality
from photo_common import SEED, TEN_PHOTOS_PER_PERSON

DRAW_COUNT = 200
MISFILED_COUNT = 3  # Of each kind, in each gallery.
PHOTO_COUNTS = (4, 2)
PERSON_COUNTS = {"lfw": 50, "orl": 30, "yaleb": 30}
WHOLE_LFW = "lfw-all"


class Photos(NamedTuple):
    """The embeddings and the names of the photos that `train` would enroll."""

    embeddings: Array
    person_names: Array


def compute_photos(dataset: str) -> Photos:
    """Return the enrollable photos of `dataset`, embedded as by the `photos` preset."""
    settings = {"dataset.align": True}
    if dataset == "lfw":
        settings |= TEN_PHOTOS_PER_PERSON
    faces = kpca_face.load_faces("lfw" if dataset == WHOLE_LFW else dataset, settings=settings)
    embedding = Sface(views=3)
    quality = FaceQuality(embedding)
    vectors = extract_features(faces.inputs, [embedding, quality], ThreadWorkers().map_items)
    is_enrolled = is_enrollable(vectors[quality][:, 0])
    is_enrolled[list(faces.rejection_reasons)] = False
    return Photos(vectors[embedding][is_enrolled], np.array(faces.owners)[is_enrolled])


def load_photos(dataset: str, cache_directory: Path | None) -> Photos:
    """Return `compute_photos(dataset)`, which is cached in `cache_directory` unless that is None."""
    if cache_directory is None:
        return compute_photos(dataset)
    cache_path = cache_directory / f"{dataset}.npz"
    if not cache_path.exists():
        np.savez(cache_path, **compute_photos(dataset)._asdict())
    with np.load(cache_path) as arrays:
        return Photos(**arrays)


def select_lfw_half(photos: Photos, is_tuning: bool) -> Photos:
    """Return the photos of the people on whom the constants were chosen, or of the others."""
    is_tuning_photo = np.array([zlib.crc32(name.encode()) % 2 == 1 for name in photos.person_names])
    is_selected = is_tuning_photo == is_tuning
    return Photos(photos.embeddings[is_selected], photos.person_names[is_selected])


def evaluate_random_gallery(
    embeddings: Array, class_indices: list[Indices], person_count: int, photo_count: int, rng: np.random.Generator
) -> dict[str, float]:
    """Return the fraction of each kind of photo or name that is flagged in one random gallery."""
    shuffled_classes = [rng.permutation(class_indices[label]) for label in rng.permutation(len(class_indices))]
    gallery = np.array([indices[:photo_count] for indices in shuffled_classes[:person_count]])
    alias_label = person_count - 1  # The second name of the person before it.
    gallery[alias_label] = shuffled_classes[alias_label - 1][photo_count : 2 * photo_count]
    host_labels = np.arange(2 * MISFILED_COUNT)
    enrolled_sources = rng.choice(np.arange(len(host_labels), alias_label - 1), MISFILED_COUNT, replace=False)
    impostor_sources = person_count + np.arange(MISFILED_COUNT)
    gallery[host_labels, 0] = [shuffled_classes[label][-1] for label in [*enrolled_sources, *impostor_sources]]

    errors = find_label_errors(embeddings[gallery.ravel()], np.arange(person_count).repeat(photo_count))
    is_flagged = np.zeros(gallery.shape, bool)
    is_flagged.flat[[error.image_index for error in errors.images]] = True
    is_correct = np.ones(gallery.shape, bool)
    is_correct[host_labels, 0] = False
    is_neighbor = np.zeros(gallery.shape, bool)
    is_neighbor[[*host_labels, *enrolled_sources]] = True
    duplicate_pairs = {(pair.first_label, pair.second_label) for pair in errors.duplicates}
    true_pair = (alias_label - 1, alias_label)
    return {
        "of an enrolled person": is_flagged[:MISFILED_COUNT, 0].mean(),
        "of an impostor": is_flagged[MISFILED_COUNT : len(host_labels), 0].mean(),
        "correct photos": is_flagged[is_correct].mean(),
        "correct neighbors": is_flagged[is_correct & is_neighbor].mean(),
        "duplicate found": true_pair in duplicate_pairs,
        "false duplicate": bool(duplicate_pairs - {true_pair}),
    }


def measure_rates(photos: Photos, person_count: int, photo_count: int) -> dict[str, float]:
    """Return the mean of each rate of `evaluate_random_gallery` over `DRAW_COUNT` galleries, in percent."""
    _, labels = np.unique(photos.person_names, return_inverse=True)
    class_indices = [indices for indices in ClassGroups(labels).list_member_indices() if len(indices) > 2 * photo_count]
    rng = np.random.default_rng(SEED)
    rates = defaultdict(list)
    for _ in range(DRAW_COUNT):
        for name, rate in evaluate_random_gallery(
            photos.embeddings, class_indices, person_count, photo_count, rng
        ).items():
            rates[name].append(rate)
    return {name: 100 * np.mean(values) for name, values in rates.items()}


def show_whole_gallery(photos: Photos) -> None:
    """Print the number of findings of each kind in a gallery of all `photos`."""
    people, labels = np.unique(photos.person_names, return_inverse=True)
    errors = find_label_errors(photos.embeddings, labels)
    print(f"{WHOLE_LFW}: {len(labels):,} photos of {len(people):,} people")
    for reason in SuspectReason:
        print(f"  {reason}: {sum(error.reason == reason for error in errors.images)} photos")
    print(f"  duplicate people: {len(errors.duplicates)} pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", choices=[*PERSON_COUNTS, WHOLE_LFW], help="default: all")
    parser.add_argument("--tuning", action="store_true", help="use the LFW people on whom the constants were chosen")
    parser.add_argument("--embeddings", type=Path, metavar="DIR", help="cache the embeddings in this directory")
    arguments = parser.parse_args()
    rows = []
    for dataset in arguments.datasets or [*PERSON_COUNTS, WHOLE_LFW]:
        photos = load_photos(dataset, arguments.embeddings)
        if dataset == WHOLE_LFW:
            show_whole_gallery(photos)
            continue
        if dataset == "lfw":
            photos = select_lfw_half(photos, arguments.tuning)
        for photo_count in PHOTO_COUNTS:
            rates = measure_rates(photos, PERSON_COUNTS[dataset], photo_count)
            rows.append({"flagged, %": f"{dataset}, {PERSON_COUNTS[dataset]} × {photo_count}", **rates})
    print(tabulate(rows, "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
