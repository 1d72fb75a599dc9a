"""Tuned parameters, compared with an independent implementation of the search in docs/method.md."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import oracle
from helpers import make_full_split, run_and_read_rows, write_config
from kpca_face.datasets.sources.synthetic import generate_faces

# The candidates of `tune`, as multiples of `auto`.
WIDTH_FACTORS = [1 / 16, 1 / 4, 1 / 2, 1, 2, 4, 16, 64]
WEIGHT_FACTORS = [0.01, 0.1, 0.3, 1, 3, 10, 100]
SPLIT = {"kind": "first", "train": 5}


class ReferenceSearch:
    """Cross-validation of the kernel `gaussian + b*linear` on the training images of `SPLIT`."""

    def __init__(self, variance_threshold):
        faces = generate_faces(8, 8, (20, 24), 0)
        train = np.flatnonzero(np.arange(64) % 8 < SPLIT["train"])
        self.variance_threshold = variance_threshold
        self.labels = faces.labels
        self.pixels = faces.images.reshape(len(faces), -1) / 255
        self.train_pixels = self.pixels[train]
        self.folds = make_full_split(faces.labels).partition_samples(0, train, train[:0]).make_folds(0)

    def count_correct(self, width_factor, weight_factor):
        """Return the number of correct nearest neighbor predictions over all folds."""
        return sum(self._count_correct_in_fold(fold, width_factor, weight_factor) for fold in self.folds)

    def _count_correct_in_fold(self, fold, width_factor, weight_factor):
        sigma2, weight = resolve_factors(self.pixels[fold.train], width_factor, weight_factor)

        def compute_kernel(x, y):
            return oracle.compute_gaussian_kernel(x, y, sigma2) + weight * x @ y.T

        train_points, test_points = oracle.project_with_kernel_pca(
            compute_kernel, self.pixels[fold.train], self.pixels[fold.test], self.variance_threshold
        )
        predictions = self.labels[fold.train][cdist(test_points, train_points).argmin(axis=1)]
        return (predictions == self.labels[fold.test]).sum()


def resolve_factors(pixels, width_factor, weight_factor):
    """Return `sigma2` and `b` for the given multiples of their `auto` values on `pixels`."""
    sigma2 = width_factor * oracle.compute_median_squared_distance(pixels)
    gaussian_variance = oracle.compute_centered_variance(oracle.compute_gaussian_kernel(pixels, pixels, sigma2))
    return sigma2, weight_factor * gaussian_variance / oracle.compute_centered_variance(pixels @ pixels.T)


def select_best_candidate(candidates, current, count_correct):
    """Return the candidate with the most correct predictions. In a tie, the nearest to `current` wins."""
    counts = np.array([count_correct(candidate) for candidate in candidates])
    best_indices = np.flatnonzero(counts == counts.max())
    distances = np.abs(best_indices - candidates.index(current))
    return candidates[best_indices[distances.argmin()]]


def test_tune_selects_width_with_best_cross_validation_accuracy():
    """On these faces, the best width is strictly better than the initial value `auto`."""
    config = write_config({"kpca": {"kernel": "gaussian", "sigma2": "tune"}}, split=SPLIT, threshold=0.8)
    [row] = run_and_read_rows("run", config)
    search = ReferenceSearch(variance_threshold=0.8)
    correct_counts = {factor: search.count_correct(factor, 0) for factor in WIDTH_FACTORS}
    tuned_factor = round(float(row["sigma2"]) / oracle.compute_median_squared_distance(search.train_pixels), 6)
    assert correct_counts[tuned_factor] == max(correct_counts.values()) > correct_counts[1]


def test_tune_searches_width_then_weight_then_neighboring_widths():
    method = {"kernel": "gaussian + b*linear", "sigma2": "tune", "b": "tune"}
    [row] = run_and_read_rows("run", write_config({"m": method}, split=SPLIT, threshold=0.6))

    search = ReferenceSearch(variance_threshold=0.6)
    first_width = select_best_candidate(WIDTH_FACTORS, 1, lambda factor: search.count_correct(factor, 0))
    weight = select_best_candidate(WEIGHT_FACTORS, 1, lambda factor: search.count_correct(first_width, factor))
    first_index = WIDTH_FACTORS.index(first_width)
    neighbors = [factor for index, factor in enumerate(WIDTH_FACTORS) if abs(index - first_index) <= 1]
    final_width = select_best_candidate(neighbors, first_width, lambda factor: search.count_correct(factor, weight))

    assert 1 not in (first_width, weight, final_width / first_width)  # On these faces, every stage changes its value.
    expected = resolve_factors(search.train_pixels, final_width, weight)
    assert (float(row["sigma2"]), float(row["b"])) == pytest.approx(expected, rel=1e-6)
