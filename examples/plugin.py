"""An example of each kind of plug-in: a kernel, a feature and a method. docs/plugins.md shows how to use them."""

import numpy as np
from scipy.fft import dctn
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

import kpca_face

IMAGES_PER_PCA_COMPONENT = 3


# A config refers to a plug-in by the name of its function, and to a parameter by the name of its argument.
@kpca_face.kernel(tune={"width": [3, 10, 30, 100]})
def exponential(x, y, width=10.0):
    """Return the exponential kernel exp(-‖x - y‖ / width) for each pair of a row of `x` and a row of `y`."""
    return np.exp(-cdist(x, y) / width)


@kpca_face.feature
def dct(image, keep=8):
    """Return the `keep` × `keep` lowest-frequency DCT coefficients of `image`, except the mean brightness."""
    coefficients = dctn(image, norm="ortho")
    return coefficients[:keep, :keep].ravel()[1:]


@kpca_face.method
def lpp(neighbours=4, dimensions=30):
    """Return an unfitted Laplacianfaces estimator."""
    return Laplacianfaces(neighbor_count=neighbours, component_count=dimensions)


class Laplacianfaces:
    """PCA, then locality preserving projections (He and Niyogi, 2003), then nearest-neighbor classification.

    The projections are the solutions a of Zᵀ(D - W)Z a = λ ZᵀDZ a with the smallest λ. Z contains the PCA
    coordinates of the training images, W is their neighborhood graph, and D is its degree matrix.
    """

    def __init__(self, neighbor_count, component_count):
        self.neighbor_count = neighbor_count
        self.component_count = component_count

    def fit(self, X, y):
        """Learn the projection from images `X` of shape (n_images, n_pixels), and store their labels `y`."""
        self.mean_ = X.mean(axis=0)
        centered = X - self.mean_
        pca_component_count = len(X) // IMAGES_PER_PCA_COMPONENT
        pca_axes = np.linalg.svd(centered, full_matrices=False).Vh[:pca_component_count].T
        coordinates = centered @ pca_axes

        adjacency = build_neighbor_graph(coordinates, self.neighbor_count)
        degrees = np.diag(adjacency.sum(axis=1))
        laplacian = degrees - adjacency
        _, eigenvectors = eigh(coordinates.T @ laplacian @ coordinates, coordinates.T @ degrees @ coordinates)
        lpp_axes = eigenvectors[:, : self.component_count]

        self.projection_ = pca_axes @ lpp_axes
        self.gallery_ = coordinates @ lpp_axes
        self.labels_ = y
        self.classes_ = np.unique(y)

    def decision_function(self, X):
        """Return minus the distance to each class's nearest training image. Ranks and curves use these scores."""
        distances = cdist((X - self.mean_) @ self.projection_, self.gallery_)
        return np.column_stack([-distances[:, self.labels_ == label].min(axis=1) for label in self.classes_])

    def predict(self, X):
        """Return the label of the nearest training image for each row of `X`."""
        return self.classes_[self.decision_function(X).argmax(axis=1)]


def build_neighbor_graph(points, neighbor_count):
    """Return the symmetric adjacency matrix that connects each point to its `neighbor_count` nearest neighbors."""
    sorted_indices = cdist(points, points).argsort(axis=1)
    neighbor_indices = sorted_indices[:, 1 : neighbor_count + 1]  # Column 0 is the point itself.
    adjacency = np.zeros((len(points), len(points)))
    np.put_along_axis(adjacency, neighbor_indices, 1, axis=1)
    return np.maximum(adjacency, adjacency.T)
