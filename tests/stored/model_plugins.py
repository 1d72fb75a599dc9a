"""The plug-ins that model-2-plugin.npz was trained with."""

import numpy as np

import kpca_face


@kpca_face.kernel
def cauchy(x, y, width=10.0):
    squared_distances = ((x[:, None] - y[None]) ** 2).sum(axis=2)
    return 1 / (1 + squared_distances / width)


@kpca_face.feature
def row_profile(image, step=2):
    return np.mean(image[::step], axis=1)
