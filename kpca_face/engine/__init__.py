"""Kernel PCA on arrays: features, kernels, components and classifiers. This package reads no files or configs."""

# Importing these modules registers the built-in operators. Error messages list operators in order of registration.
from kpca_face.engine import classifiers, sparse_representation, two_dimensional_pca, fusion, kernels  # noqa: F401, I001
from kpca_face.engine.weight_learning import leave_one_out, alignment, easymkl  # noqa: F401
from kpca_face.engine.features import filters, lbp, hog, gabor  # noqa: F401
