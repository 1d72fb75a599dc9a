"""Estimators of the value that ``auto`` gives to a kernel parameter. They read training images only."""

import numpy as np

from kpca_face.engine.features.base import Feature
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.pairwise.quantities import ChiSquare, Manhattan
from kpca_face.errors import DegenerateKernelError
from kpca_face.utils.arrays import Array

# A median distance below these tolerances is rounding error.
SQUARED_DISTANCE_TOLERANCE = 1e-14  # Relative to the largest squared norm.
DISTANCE_TOLERANCE = 1e-11  # Relative to the largest distance.


def compute_median_squared_distance(training_pairs: SamplePairs, feature: Feature) -> float:
    """Return the median of ‖x−y‖² over pairs of different training images, which is ``auto`` for ``sigma2``.

    Raises
    ------
    DegenerateKernelError
        If the median is zero to within rounding error.
    """
    if feature not in training_pairs.median_distances:
        distances = training_pairs.get_squared_distances(feature)
        noise_floor = SQUARED_DISTANCE_TOLERANCE * training_pairs.get_left_squared_norms(feature).max()
        training_pairs.median_distances[feature] = _compute_off_diagonal_median(distances, noise_floor, "sigma2")
    return training_pairs.median_distances[feature]


def compute_median_distance(
    metric: type[Manhattan | ChiSquare], training_pairs: SamplePairs, feature: Feature
) -> float:
    """Return the median of `metric` over pairs of different training images, which is ``auto`` for ``width``.

    Raises
    ------
    DegenerateKernelError
        If the median is zero to within rounding error.
    """
    distances = training_pairs.get_matrix(metric(feature))
    return _compute_off_diagonal_median(distances, DISTANCE_TOLERANCE * distances.max(), "width")


def compute_inverse_mean_squared_norm(training_pairs: SamplePairs, feature: Feature) -> float:
    """Return 1 / mean(‖x‖²), which is ``auto`` for ``scale``: it brings inner products to about 1."""
    mean_squared_norm = float(training_pairs.get_left_squared_norms(feature).mean())
    return 1 / (mean_squared_norm or 1)


def _compute_off_diagonal_median(distances: Array, noise_floor: float, parameter_name: str) -> float:
    """Return the median below the diagonal of `distances`, which must exceed `noise_floor`."""
    is_below_diagonal = np.tri(len(distances), k=-1, dtype=bool)
    pair_distances: Array = distances[is_below_diagonal]
    median = float(np.median(pair_distances, overwrite_input=True))
    if median <= noise_floor:
        raise DegenerateKernelError(
            f"most training images look identical to this kernel, so {parameter_name} has no scale"
        )
    return median
