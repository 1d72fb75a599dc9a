"""The weight learners against their definitions, solved by generic optimizers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, minimize
from scipy.spatial.distance import cdist

from engine_helpers import SEEDS
from kpca_face.engine.registry import REGISTRY
from kpca_face.engine.weight_learning.learner import LearningProblem

CLASS_SIZES = st.lists(st.integers(2, 5), min_size=2, max_size=4)


def center_matrix(matrix):
    """Return H·matrix·H, where H is the centering matrix."""
    centering = np.eye(len(matrix)) - 1 / len(matrix)
    return centering @ matrix @ centering


def generate_problem(seed, class_sizes):
    """Return four normalized Gram matrices of noisy class centers, and their labels in random order."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    points = rng.normal(size=(len(class_sizes), 6))[labels] + rng.normal(size=(len(labels), 6))
    noise = rng.normal(size=(len(labels), 2))
    distances = cdist(points, points, "sqeuclidean")
    matrices = [points @ points.T, np.exp(-distances / 4), np.exp(-distances / 40), noise @ noise.T]
    centered_matrices = map(center_matrix, matrices)
    return np.array([matrix / matrix.diagonal().mean() for matrix in centered_matrices]), labels


def learn_weights(name, matrices, labels, **parameters):
    """Return the result of the registered learner `name`."""
    ones = np.ones(len(matrices))
    return REGISTRY["weight learner"][name](**parameters).learn_weights(LearningProblem(matrices, labels, ones, ones))


def solve_binary_easymkl(matrices, is_positive, regularization):
    """Return EasyMKL's normalized weights, from the paper's quadratic program."""
    signs = np.where(is_positive, 1, -1)
    hessian = (1 - regularization) * np.outer(signs, signs) * matrices.sum(axis=0)
    hessian += regularization * np.eye(len(signs))
    class_indicators = np.array([is_positive, ~is_positive], float)
    solution = minimize(
        lambda gamma: (gamma @ hessian @ gamma, 2 * hessian @ gamma),
        x0=class_indicators.T @ (1 / class_indicators.sum(axis=1)),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * len(signs),
        constraints={
            "type": "eq",
            "fun": lambda gamma: class_indicators @ gamma - 1,
            "jac": lambda _: class_indicators,
        },
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    coefficients = signs * solution.x
    weights = matrices @ coefficients @ coefficients
    return weights / weights.sum()


@given(seed=SEEDS, class_sizes=CLASS_SIZES)
def test_alignment_matches_definition(seed, class_sizes):
    """Each weight is proportional to trace(K·Y) / √trace(K·K)."""
    matrices, labels = generate_problem(seed, class_sizes)
    target = center_matrix(labels[:, None] == labels)
    expected = np.array([np.trace(matrix @ target) / np.trace(matrix @ matrix) ** 0.5 for matrix in matrices])
    assert learn_weights("alignment", matrices, labels) == pytest.approx(expected / expected.sum())


@given(seed=SEEDS, class_sizes=CLASS_SIZES)
def test_alignf_matches_bounded_least_squares(seed, class_sizes):
    """The reference solves the full problem, with one row per matrix entry."""
    matrices, labels = generate_problem(seed, class_sizes)
    target = center_matrix(labels[:, None] == labels)
    expected = lsq_linear(matrices.reshape(len(matrices), -1).T, target.ravel(), (0, np.inf), method="bvls").x
    assert learn_weights("alignf", matrices, labels) == pytest.approx(expected / expected.sum(), abs=1e-6)


def test_alignf_gives_repeated_term_the_same_total_weight():
    """A repeated term makes the normal equations singular."""
    matrices, labels = generate_problem(0, [4, 4, 4])
    weights = learn_weights("alignf", np.concatenate([matrices, matrices]), labels)
    assert weights.reshape(2, -1).sum(axis=0) == pytest.approx(learn_weights("alignf", matrices, labels), abs=1e-6)


@settings(max_examples=25)
@given(seed=SEEDS, class_sizes=CLASS_SIZES, regularization=st.sampled_from([0, 0.1, 0.5, 0.99, 1]))
def test_easymkl_matches_quadratic_program_per_class(seed, class_sizes, regularization):
    """The weights are the mean of those of each class against the rest."""
    matrices, labels = generate_problem(seed, class_sizes)
    class_weights = [solve_binary_easymkl(matrices, labels == label, regularization) for label in np.unique(labels)]
    weights = learn_weights("easymkl", matrices, labels, easymkl_lambda=regularization)
    assert weights == pytest.approx(np.mean(class_weights, axis=0), abs=2e-4)
