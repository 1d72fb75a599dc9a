"""Sparse representation-based classification (SRC).

Source: Wright, Yang, Ganesh, Sastry and Ma, "Robust face recognition via sparse representation" (2009).
"""

from functools import partial

import numpy as np

from kpca_face.engine.classifier_base import RefittingClassifier, Scorer
from kpca_face.engine.classifiers import normalize_rows, register_classifier
from kpca_face.engine.registry import ParameterSpec
from kpca_face.utils.arrays import Array
from kpca_face.utils.libraries import IMPORT_LOCK
from kpca_face.utils.warning_filters import ignore_warnings

# Below the lower bound, coordinate descent converges too slowly. Towards 1, every code becomes 0.
SPARSITY_SPEC = ParameterSpec(default=0.01, candidates=(0.001, 0.01, 0.03, 0.1), low=0.0001, high=0.5)
MAX_GRAM_SIZE = 4096  # The dictionary's Gram matrix makes the solver faster, and takes 128 MiB at this size.
MAX_SOLVER_ITERATIONS = 10_000
DUALITY_GAP_TOLERANCE = 1e-4


@register_classifier("src", sparsity=SPARSITY_SPEC)
class Src(RefittingClassifier):
    """Sparse representation: each test image is encoded as a combination of a few training images.

    The code is a = argmin ½‖z − Dᵀa‖² + sparsity·‖a‖₁, the Lagrangian form of the paper's noise-tolerant program. The
    projection z and the rows of the dictionary D have unit length. The score of class c is −‖z − D_cᵀa_c‖.
    """

    def fit_scorer(self, projections: Array) -> Scorer:
        dictionary = normalize_rows(np.ascontiguousarray(projections))
        gram_matrix = None
        if len(dictionary) <= MAX_GRAM_SIZE:
            gram_matrix = dictionary @ dictionary.T
        return partial(self._score_residuals, dictionary, gram_matrix)

    def _score_residuals(self, dictionary: Array, gram_matrix: Array | None, embeddings: Array) -> Array:
        """Return the negative norm of the residual, for each test image and class."""
        unit_embeddings = normalize_rows(np.ascontiguousarray(embeddings))
        codes = _compute_sparse_codes(dictionary, gram_matrix, unit_embeddings, self.parameters["sparsity"])
        class_scores = []
        for members in self.class_groups.list_member_indices():
            residuals = unit_embeddings - codes[:, members] @ dictionary[members]
            class_scores.append(-np.linalg.norm(residuals, axis=1))
        return np.column_stack(class_scores)


def _compute_sparse_codes(dictionary: Array, gram_matrix: Array | None, vectors: Array, sparsity: float) -> Array:
    """Return the lasso code of each row of `vectors`, by scikit-learn's coordinate descent.

    Both `dictionary` and `vectors` must be C-contiguous, because the solver's input checks are skipped for speed.
    """
    with IMPORT_LOCK:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import lasso_path

    alpha = sparsity / dictionary.shape[1]  # scikit-learn divides the squared error by the number of equations.
    codes = np.empty((len(vectors), len(dictionary)))
    # With very few components, the rows of the dictionary are almost parallel, and the last iterate is used.
    with ignore_warnings(ConvergenceWarning):
        for index, vector in enumerate(vectors):
            _, coefficients, _ = lasso_path(
                dictionary.T,
                vector,
                alphas=[alpha],
                precompute=False if gram_matrix is None else gram_matrix,
                Xy=dictionary @ vector,
                max_iter=MAX_SOLVER_ITERATIONS,
                tol=DUALITY_GAP_TOLERANCE,
                check_input=False,
            )
            codes[index] = coefficients[:, 0]
    return codes
