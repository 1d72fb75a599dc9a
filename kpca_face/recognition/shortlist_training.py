"""Bounded samples of a large gallery, from which its kernel is fitted and its recognition rate is estimated.

Images and people are ranked by a hash of their own content (bottom-k sampling). A sample therefore does not depend
on the history of a gallery, and a small change of the gallery rarely changes it.
"""

import hashlib
from collections import Counter

import numpy as np

from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.shortlist import ShortlistRecognizer
from kpca_face.utils.arrays import Indices
from kpca_face.utils.parallel import ThreadWorkers

MAX_KERNEL_SAMPLE_SIZE = 400
MAX_KERNEL_SAMPLES_PER_PERSON = 20
MAX_VALIDATION_PROBES = 500


def select_kernel_sample(gallery: Gallery, seed: int) -> list[int]:
    """Return the indices of the images that tuning, balancing and weight learning use, grouped by person.

    People are drawn with up to `MAX_KERNEL_SAMPLES_PER_PERSON` images each, because the optimal weights depend on the
    number of images per person.
    """
    entries = zip(gallery.person_names, gallery.digests, strict=True)
    sort_keys = [(_hash_text(person, seed), _hash_text(digest, seed)) for person, digest in entries]
    image_counts = Counter[str]()
    indices = []
    for index in sorted(range(len(sort_keys)), key=sort_keys.__getitem__):
        person = gallery.person_names[index]
        image_counts[person] += 1
        if image_counts[person] <= MAX_KERNEL_SAMPLES_PER_PERSON:
            indices.append(index)
    return indices[:MAX_KERNEL_SAMPLE_SIZE]


def has_kernel_sample(gallery: Gallery, sample: Gallery, seed: int) -> bool:
    """Return whether the kernel sample of `gallery` has the labels and the vectors of `sample`."""
    own_sample = gallery.select_samples(select_kernel_sample(gallery, seed))
    if own_sample.person_names != sample.person_names or own_sample.vectors.keys() != sample.vectors.keys():
        return False
    return all(np.array_equal(rows, sample.vectors[key], equal_nan=True) for key, rows in own_sample.vectors.items())


def estimate_accuracy(recognizer: ShortlistRecognizer, seed: int, threads: ThreadWorkers) -> float | None:
    """Return the leave-one-out accuracy of a sample of the gallery, or None if no image can be left out.

    Each probe is identified among all other images, except its duplicates.
    """
    gallery = recognizer.gallery
    probe_indices = _select_validation_probes(gallery, seed)
    if not probe_indices:
        return None
    store = recognizer.stored_features
    digests = np.array(gallery.digests)

    def is_identified(index: int) -> bool:
        probe = store.select_samples(np.array([index]), store.vectors)
        duplicate_indices: Indices = np.flatnonzero(digests == digests[index])
        person_index = recognizer.select_person(probe, excluded_indices=duplicate_indices)
        return recognizer.people[person_index] == gallery.person_names[index]

    outcomes = list(threads.make_progress_mapper("Cross-validating")(is_identified, probe_indices))
    return outcomes.count(True) / len(outcomes)


def _select_validation_probes(gallery: Gallery, seed: int) -> list[int]:
    """Return the indices of images whose person has another image, and to which the kernel was not fitted."""
    fitted_digests = {gallery.digests[index] for index in select_kernel_sample(gallery, seed)}
    distinct_entries = set(zip(gallery.person_names, gallery.digests, strict=True))
    image_counts = Counter(person for person, _ in distinct_entries)
    indices = [
        index
        for index, person in enumerate(gallery.person_names)
        if image_counts[person] > 1 and gallery.digests[index] not in fitted_digests
    ]
    indices.sort(key=lambda index: _hash_text(gallery.digests[index], seed))
    return indices[:MAX_VALIDATION_PROBES]


def _hash_text(text: str, seed: int) -> bytes:
    """Return a pseudorandom sort key for `text`, which is the same on every machine."""
    return hashlib.sha256(f"{seed} {text}".encode(errors="surrogatepass")).digest()
