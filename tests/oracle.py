"""A reference implementation of kernel PCA, from textbook formulas and scikit-learn.

It imports nothing from kpca_face. Samples are the rows of each array.
"""

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import KernelPCA


def compute_gaussian_kernel(x, y, sigma2):
    """Return the matrix of exp(−‖xᵢ − yⱼ‖² / (2·sigma2))."""
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * sigma2))


def compute_median_squared_distance(x):
    """Return the median of ‖xᵢ − xⱼ‖² over all pairs i < j."""
    return np.median(pdist(x, "sqeuclidean"))


def project_with_kernel_pca(kernel, train, test, threshold):
    """Return the projections of `train` and of `test` onto the leading kernel principal components of `train`.

    `kernel(x, y)` returns a kernel matrix. The number of components is the smallest whose cumulative share of the
    variance is at least `threshold`.
    """
    kernel_pca = KernelPCA(kernel="precomputed", eigen_solver="dense")
    train_projections = kernel_pca.fit_transform(kernel(train, train))
    test_projections = kernel_pca.transform(kernel(test, train))
    cumulative_shares = np.cumsum(kernel_pca.eigenvalues_) / kernel_pca.eigenvalues_.sum()
    component_count = int(np.argmax(cumulative_shares >= threshold)) + 1
    return train_projections[:, :component_count], test_projections[:, :component_count]


def compute_centered_variance(matrix):
    """Return the variance in feature space, trace(H·K·H) / n, of the kernel `matrix` K, where H = I − 1/n."""
    centering_matrix = np.eye(len(matrix)) - 1 / len(matrix)
    return np.trace(centering_matrix @ matrix @ centering_matrix) / len(matrix)
