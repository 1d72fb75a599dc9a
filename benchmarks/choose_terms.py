"""Select the two local terms of the yaleb-subsets preset, without using any image of subsets 4 and 5.

Usage: python benchmarks/choose_terms.py

Every candidate classifies nearly all of subsets 2 and 3 correctly, so pairs of terms are ranked by their mean margin
on the hardest 5% of the test images. The margin is the correct class's score minus the best other score, divided by
the standard deviation of the other scores.
"""

import re
from itertools import combinations

import numpy as np

import kpca_face
from kpca_face.config import Config, load_config
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import fit_model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.registry import REGISTRY
from kpca_face.utils.parallel import ThreadWorkers

FILTERS = ["tan_triggs(closeup)", "tan_triggs(closeup, inner=0.5)", "tan_triggs(closeup, inner=0, outer=1.5)"]
GABOR_SCALE_COUNTS = (1, 2, 4)
HARDEST_PERCENTAGE = 5
PRINTED_KERNEL_COUNT = 5


def list_candidate_terms() -> list[str]:
    """Return the expression of a local kernel on each candidate feature."""
    features = list(FILTERS)
    for image_filter in FILTERS[:2]:
        for scale_count in GABOR_SCALE_COUNTS:
            features.append(f"gabor({image_filter}, rows=24, columns=24, scales={scale_count})")
    features.append("lbp(closeup, rows=12, columns=12)")
    return [f"local({feature}, rows=6, columns=6)" for feature in features]


def load_selection_faces(preset: Config) -> kpca_face.FaceSet:
    """Return subsets 1 to 3 of Yale B. The images are already close-ups, so they are only resized."""
    path_pattern = "|".join([preset.split.gallery, preset.groups["subset 2"], preset.groups["subset 3"]])
    faces = kpca_face.load_faces("yaleb", size="112x112")
    return faces.select_samples([index for index, path in enumerate(faces.paths) if re.search(path_pattern, path)])


def build_pairwise_cache(faces: kpca_face.FaceSet, terms: list[str], train: np.ndarray) -> PairwiseCache:
    """Return the pairwise quantities of all `terms`, between every image and the `train` images."""
    spec = MethodSpec(parse_expression("+".join(terms)))
    mapper = ThreadWorkers().map_items
    store = FeatureStore.from_inputs({"pixels": faces.images, "closeup": faces.images}, spec.features, mapper=mapper)
    return PairwiseCache.from_quantities(store, spec.pairwise_quantities, train, mapper=mapper)


def compute_hardest_margin(scores: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean of the lowest margins, for `scores` of shape (n_samples, n_classes)."""
    sample_count, class_count = scores.shape
    is_correct_class = labels[:, None] == np.arange(class_count)
    other_scores = scores[~is_correct_class].reshape(sample_count, -1)
    margins = (scores[is_correct_class] - other_scores.max(axis=1)) / other_scores.std(axis=1)
    hardest_count = sample_count * HARDEST_PERCENTAGE // 100
    return np.sort(margins)[:hardest_count].mean()


def main() -> None:
    preset = load_config("yaleb-subsets")
    faces = load_selection_faces(preset)
    is_train = np.array([bool(re.search(preset.split.gallery, path)) for path in faces.paths])
    train = np.flatnonzero(is_train)
    test = np.flatnonzero(~is_train)
    terms = list_candidate_terms()
    cache = build_pairwise_cache(faces, terms, train)

    margin_by_kernel = {}
    for term_pair in combinations(terms, 2):
        kernel = " + ".join(term_pair)
        spec = MethodSpec(parse_expression(kernel), classifier=REGISTRY["classifier"]["ridge"], balance=True)
        model = fit_model(spec, cache, train, faces.labels[train])
        scores = model.compute_class_scores(model.embed_samples(cache.get_pairs(test, train)))
        margin_by_kernel[kernel] = compute_hardest_margin(scores, faces.labels[test])

    ranked_kernels = sorted(margin_by_kernel, key=margin_by_kernel.get, reverse=True)
    for kernel in ranked_kernels[:PRINTED_KERNEL_COUNT]:
        print(f"{margin_by_kernel[kernel]:.2f}  {kernel}")


if __name__ == "__main__":
    main()
