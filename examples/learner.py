"""A weight learner. docs/learning.md compares it with the built-in ones."""

import numpy as np

import kpca_face


@kpca_face.weight_learner(tune={"power": [1, 2, 4, 8]})
def separation(gram_matrices, labels, initial_weights, power=4.0):
    """Weight each term by how far its same-person similarities lie above the others, in standard deviations."""
    is_same_person = labels[:, None] == labels
    is_genuine = is_same_person & ~np.eye(len(labels), dtype=bool)
    if not is_genuine.any():
        return initial_weights
    genuine = gram_matrices[:, is_genuine]
    impostor = gram_matrices[:, ~is_same_person]
    distances = (genuine.mean(axis=1) - impostor.mean(axis=1)) / impostor.std(axis=1)
    return np.maximum(distances, 0) ** power
