"""Print `LFW_IMPOSTOR_COSINES` of kpca_face/protocols/cosine_calibration.py: quantiles of SFace's impostor cosines.

python benchmarks/cutoffs.py
"""

import zlib
from collections import Counter

import numpy as np

import kpca_face
from kpca_face.engine.features.base import extract_features
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.vision.embedding import Sface

MAX_PHOTO_COUNT = 9  # People with more photos are reserved for the recognition benchmarks.
PAIR_RATES = (0.5, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)


def is_calibration_person(name: str, photo_count: int) -> bool:
    """Return whether an LFW person may be used to choose constants. The others are reserved for testing them."""
    return photo_count <= MAX_PHOTO_COUNT and zlib.crc32(name.encode()) % 2 == 1


def select_calibration_people(faces: kpca_face.FaceSet) -> set[str]:
    """Return the names in `faces` that satisfy `is_calibration_person`."""
    return {name for name, photo_count in Counter(faces.owners).items() if is_calibration_person(name, photo_count)}


def main() -> None:
    lfw = kpca_face.load_faces("lfw", settings={"dataset.align": True})
    people = select_calibration_people(lfw)
    indices = [index for index, name in enumerate(lfw.owners) if name in people and index not in lfw.rejection_reasons]
    faces = lfw.select_samples(indices)
    sface = Sface(views=3)
    embeddings = extract_features(faces.inputs, [sface], ThreadWorkers().map_items)[sface]
    is_impostor_pair = faces.labels[:, None] < faces.labels
    cosines = (embeddings @ embeddings.T)[is_impostor_pair]
    print(f"{len(cosines):,} pairs of {len(faces.people):,} people")
    for pair_rate in PAIR_RATES:
        print(f"{pair_rate:g} of them exceed {np.quantile(cosines, 1 - pair_rate):.3f}")


if __name__ == "__main__":
    main()
