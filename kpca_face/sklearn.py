"""Kernel PCA with combined kernels, as a scikit-learn transformer."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from kpca_face.config import list_preset_names, load_config
from kpca_face.config.field_types import FIXED_WEIGHTS
from kpca_face.config.method_specs import build_method_spec
from kpca_face.config.values import parse_setting, parse_size
from kpca_face.engine.classifier_base import ComponentClassifier
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.expression.tree import ConvexWeight
from kpca_face.engine.features.base import PIXELS, compute_total_variation
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import fit_model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.preimage import compute_preimages
from kpca_face.engine.registry import PLUGIN_HINT, REGISTRY, format_name_hint
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import UserError
from kpca_face.plugins.callable_kernels import build_callable_expression
from kpca_face.utils.arrays import Array, iter_row_blocks

type ParameterValue = float | str | None

DEFAULT_VARIANCE_THRESHOLD = 0.95
MIN_LANDMARK_COUNT = 2
PIXEL_RANGE_TOLERANCE = 1e-6
# `image_shape` is rejected as swapped if its total variation exceeds that of the swapped shape by this factor.
MAX_TOTAL_VARIATION_RATIO = 1.5


class CombinedKernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Kernel PCA with any kernel expression, which selects components by their cumulative share of the variance.

    With the eigenpairs (λ_j, v_j) of the centered kernel matrix, component j of a sample x is
    ``Σ_i v_ji k(x_i, x) / √λ_j``, where k is the centered kernel [1]_.

    Parameters
    ----------
    kernel : str or callable, default="gaussian"
        An expression such as ``"a*gaussian + b*linear"``, or a method of a preset, such as ``"best"`` or
        ``"mkl.alignf"``. A preset supplies its own parameters, weights, mirroring and default threshold.
        `parameters` and a learner in `weights` override those of the preset.
        A callable that returns one number for two vectors is called for each pair of samples, as in ``KernelPCA``.
        Any other is called with arrays of shapes (n_x, n_features) and (n_y, n_features), and returns (n_x, n_y).
    threshold : float, optional
        The fraction of the variance to keep, in (0, 1]. The default is 0.95, or 1 if `n_components` is given.
    sigma2 : float or str, default="auto"
        The width of the Gaussian kernel: a number, ``"auto"``, or a multiple such as ``"0.5*auto"``.
        scikit-learn's gamma equals 1 / (2·sigma2). Like `a`, `b` and `degree`, it is ignored by a kernel that does
        not use it, so that one grid search can cover several kernels.
    a : float or str, optional
        The weight named ``a`` in `kernel`, in the same forms as `sigma2`. The default is 1, or ``"auto"`` if `kernel`
        contains ``(1-a)``.
    b : float or str, default="auto"
        The weight named ``b`` in `kernel`, in the same forms as `sigma2`.
    degree : float, optional
        The degree of the polynomial kernel.
    parameters : dict, optional
        The values of other parameters of `kernel` or of the weight learner, such as ``easymkl_lambda``, by name.
        A callable `kernel` receives them as keyword arguments, like the ``kernel_params`` of ``KernelPCA``.
    n_components : int, optional
        The number of components to keep. Fewer are kept if the kernel matrix has a lower rank, or if an explicit
        `threshold` is reached first.
    balance : bool, default=False
        Whether to scale each term to unit variance before it is weighted.
    weights : str, default="fixed"
        ``"fixed"`` uses the weights of the terms as written. ``"learn"``, ``"margin"``, ``"alignment"``, ``"alignf"``,
        ``"easymkl"`` or the name of a plug-in learner learns them from ``y``.
    whiten : bool, default=False
        Whether to scale each component to unit variance on the training samples.
    mirror : bool, default=False
        Whether to add the mirror image of each training image.
    image_shape : tuple of int or str, optional
        The (height, width) of the image in each row, as in ``faces.images.shape[1:]``, or its size as
        ``"WIDTHxHEIGHT"``. `mirror` and image features such as ``lbp`` require it, and require values in 0..1.
    landmarks : int, optional
        The number of samples for the Nyström approximation. By default, the exact kernel matrix is used.
    random_state : int, default=0
        The seed with which the landmarks are drawn.

    Attributes
    ----------
    n_components_ : int
        The number of components that were kept.
    eigenvalues_ : ndarray of shape (n_components_,)
        The eigenvalues of the centered kernel matrix, in descending order.
    eigenvectors_ : ndarray of shape (n_samples, n_components_)
        The corresponding eigenvectors. With `mirror`, the rows of the mirror images follow those of the samples.
    parameters_ : dict
        The resolved value of each parameter, and any learned weights.
    weights_ : dict
        The learned weight of each term. Empty if the weights are fixed.
    term_shares_ : ndarray of shape (n_terms,)
        Each term's share of the centered variance.

    References
    ----------
    .. [1] B. Schölkopf, A. Smola and K.-R. Müller, "Nonlinear component analysis as a kernel eigenvalue problem",
       Neural Computation 10(5), 1998.
    """

    def __init__(
        self,
        kernel: str | Callable[..., Any] = "gaussian",
        threshold: float | None = None,
        *,
        sigma2: ParameterValue = "auto",
        a: ParameterValue = None,
        b: ParameterValue = "auto",
        degree: ParameterValue = None,
        parameters: Mapping[str, Any] | None = None,
        n_components: int | None = None,
        balance: bool = False,
        weights: str = "fixed",
        whiten: bool = False,
        mirror: bool = False,
        image_shape: tuple[int, int] | str | None = None,
        landmarks: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.kernel = kernel
        self.threshold = threshold
        self.sigma2 = sigma2
        self.a = a
        self.b = b
        self.degree = degree
        self.parameters = parameters
        self.n_components = n_components
        self.balance = balance
        self.weights = weights
        self.whiten = whiten
        self.mirror = mirror
        self.image_shape = image_shape
        self.landmarks = landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the kernel and its principal components.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training vectors, or flattened images.
        y : array-like of shape (n_samples,), optional
            The class of each sample. It is required if weights are learned, and ignored otherwise.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If a parameter is invalid, or if `X` does not match `image_shape`.
        """
        spec = self._build_method_spec()
        if spec.learns_weights:
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
            _, labels = np.unique(y, return_inverse=True)
        else:
            X = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
            labels = np.zeros(len(X), np.intp)
        images = self._reshape_to_images(X, requires_shape=spec.features != [PIXELS] or spec.mirror)
        _reject_swapped_shape(images)

        indices = np.arange(len(X))
        mirrored_features = spec.features if spec.mirror else []
        store = FeatureStore.from_inputs(_build_feature_inputs(images), spec.features, mirrored_features, indices)
        self._model = fit_model(spec, PairwiseCache(store), indices, labels)
        self._basis = store.select_samples(self._model.basis_indices, spec.features)
        self._classifier = cast(ComponentClassifier, self._model.classifier)
        self._components = self._classifier.components
        self._is_whitened = bool(spec.classifier_parameters["whiten"])
        self._sample_count = len(X)
        if spec.mirror:
            mirrored_images = images[:, :, ::-1]
            training_images = np.concatenate([images, mirrored_images])
        else:
            training_images = images.copy()
        self._training_rows = training_images.reshape(-1, X.shape[1])
        self._set_fitted_attributes(spec)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit as `fit` does, and return the projections of `X` without evaluating the kernel again.

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        self.fit(X, y)
        return self._classifier.training_projections[: self._sample_count].copy()

    def transform(self, X: Any) -> Array:
        """Project samples onto the principal components.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        features = list(self._basis.vectors)
        projections = []
        for block in iter_row_blocks(len(X), len(self._model.basis_indices)):
            images = self._reshape_to_images(X[block], requires_shape=features != [PIXELS])
            store = FeatureStore.from_inputs(_build_feature_inputs(images), features)
            projections.append(self._model.embed_samples(SamplePairs.from_stores(store, self._basis)))
        return np.concatenate(projections)

    def inverse_transform(self, X: Any) -> Array:
        """Return the pre-images of projections. With the linear kernel, they are the reconstructions of PCA.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components_)

        Returns
        -------
        ndarray of shape (n_samples, n_features)

        Raises
        ------
        ValueError
            If `X` does not have `n_components_` columns.
        """
        check_is_fitted(self)
        projections = check_array(X, dtype=np.float64)
        column_count = projections.shape[1]
        if column_count != self.n_components_:
            raise ValueError(
                f"X has {column_count} columns, but {self.n_components_} components were kept. "
                "Pass projections such as those that transform returns."
            )
        if self._is_whitened:
            projections = projections * np.sqrt(self.eigenvalues_ / (len(self._training_rows) - 1))
        return compute_preimages(self._model, self._training_rows, projections)

    def __sklearn_tags__(self) -> Any:
        """Return the estimator's tags, which declare that learning weights requires ``y``."""
        tags = super().__sklearn_tags__()
        with suppress(ValueError, TypeError, UserError):  # Invalid parameters are reported by `fit`.
            tags.target_tags.required = self._learns_weights()
        return tags

    def _learns_weights(self) -> bool:
        """Return whether a weight learner is set, by the preset that `kernel` names or else by `weights`."""
        preset_name, _, _ = str(self.kernel).partition(".")
        if preset_name in list_preset_names():
            return self._build_method_spec().learns_weights
        return self.weights != FIXED_WEIGHTS

    def _set_fitted_attributes(self, spec: MethodSpec) -> None:
        """Set the public attributes from the fitted model."""
        projections = self._components.training_projections
        self.n_components_ = projections.shape[1]
        self._n_features_out = self.n_components_  # scikit-learn's `get_feature_names_out` reads this.
        self.eigenvalues_ = self._components.spectrum.eigenvalues[: self.n_components_]
        self.eigenvectors_ = projections / np.sqrt(self.eigenvalues_)

        kernel = self._model.kernel
        self.weights_ = kernel.weights_by_term
        self.term_shares_ = kernel.variance_shares
        term_by_weight_name = {f"weight@{number}": term for number, term in enumerate(self.weights_, 1)}
        parameters = kernel.get_recorded_parameters(spec)
        if spec.weight_learner:
            parameters |= spec.get_operator_parameters(spec.weight_learner)
        self.parameters_ = {term_by_weight_name.get(name, name): value for name, value in parameters.items()}

    def _reshape_to_images(self, X: Array, requires_shape: bool) -> Array:
        """Return `X` as images of `image_shape` if `requires_shape`, and otherwise as images of height 1."""
        shape = self.image_shape
        if isinstance(shape, str):
            width, height = parse_size(shape)
            shape = (height, width)
        if not requires_shape:
            return _convert_to_uint8_if_lossless(X).reshape(len(X), 1, -1)
        if shape is None or np.prod(shape) != X.shape[1]:
            raise ValueError(
                f"this kernel requires images, but image_shape is {self.image_shape!r}. "
                f"Set it to a (height, width) whose product is {X.shape[1]}, the number of columns of X."
            )
        if X.min() < 0 or X.max() > 1 + PIXEL_RANGE_TOLERANCE:
            raise ValueError(
                f"this kernel requires images, but X has values from {X.min():g} to {X.max():g}. Scale them to 0..1."
            )
        return _convert_to_uint8_if_lossless(X).reshape(len(X), *shape)

    def _build_method_spec(self) -> MethodSpec:
        """Return the validated method that the estimator's parameters describe."""
        self._validate_options()
        preset_name, _, method_name = str(self.kernel).partition(".")
        if preset_name in list_preset_names():
            spec = self._build_preset_spec(preset_name, method_name or preset_name)
        else:
            spec = self._build_expression_spec()
        if self.whiten:
            return spec.copy_with_settings({"whiten": 1})
        return spec

    def _build_expression_spec(self) -> MethodSpec:
        """Return the method for a `kernel` that is an expression or a callable."""
        if callable(self.kernel):
            expression = build_callable_expression(self.kernel, self.parameters or {})
        else:
            expression = parse_expression(self.kernel)
        spec = MethodSpec(
            expression,
            balance=self.balance,
            weight_learner=REGISTRY["weight learner"].get(self.weights),
            selections=(self._build_component_selection(DEFAULT_VARIANCE_THRESHOLD),),
            mirror=self.mirror,
            landmarks=self.landmarks,
            seed=self.random_state,
        )
        if callable(self.kernel):
            return spec
        is_convex = any(isinstance(parameter, ConvexWeight) for parameter in spec.parameters.get("a", ()))
        default_a = "auto" if is_convex else 1.0
        a = default_a if self.a is None else self.a
        values = {"sigma2": self.sigma2, "a": a, "b": self.b, "degree": self.degree}
        spec = spec.copy_with_settings(
            {name: parse_setting(value) for name, value in values.items() if value is not None}
        )
        return self._apply_extra_parameters(spec)

    def _apply_extra_parameters(self, spec: MethodSpec) -> MethodSpec:
        """Return the validated `spec` with the values in `parameters`."""
        known_names = list(spec.expression.parameters)
        if spec.weight_learner:
            known_names += spec.weight_learner.specs
        extra_values = self.parameters or {}
        for name in extra_values:
            if name not in known_names:
                subject = f"the kernel with weights={self.weights!r}" if self.weights != FIXED_WEIGHTS else "the kernel"
                raise ValueError(f"{subject} has no parameter '{name}'. {format_name_hint(name, known_names)}")
        spec = spec.copy_with_settings(
            {name: parse_setting(value) for name, value in extra_values.items() if value is not None}
        )
        spec.validate_parameters()
        return spec

    def _build_preset_spec(self, preset_name: str, method_name: str) -> MethodSpec:
        """Return a method of a preset, with a classifier that exposes the principal components."""
        config = load_config(preset_name)
        if method_name not in config.methods:
            choices = ", ".join(f"{preset_name}.{name}" for name in config.methods)
            raise ValueError(f"kernel is '{self.kernel}', but must name one of the preset's methods: {choices}")
        spec = build_method_spec(config, method_name)
        if spec.is_external_estimator or spec.fusion_rule:
            raise ValueError(
                f"kernel is '{self.kernel}', which does not project onto the components of one kernel, so a "
                "transformer cannot represent it. Use kpca_face.run or kpca_face.train."
            )
        if spec.parameter_grid:
            raise ValueError(
                f"kernel is '{self.kernel}', which tunes its parameters. Pass its expression, and use GridSearchCV."
            )
        if self.weights != FIXED_WEIGHTS:
            spec = replace(spec, weight_learner=REGISTRY["weight learner"][self.weights])
        return replace(
            self._apply_extra_parameters(spec),
            selections=(self._build_component_selection(spec.selections[-1].variance_threshold),),
            classifier=REGISTRY["classifier"]["nearest"],
            landmarks=self.landmarks,
            seed=self.random_state,
        )

    def _build_component_selection(self, default_threshold: float) -> ComponentSelection:
        """Return the selection for `threshold` and `n_components`, or for `default_threshold` if both are None."""
        if self.threshold is not None:
            return ComponentSelection(self.threshold, self.n_components)
        if self.n_components is not None:
            return ComponentSelection(1, self.n_components)
        return ComponentSelection(default_threshold, None)

    def _validate_options(self) -> None:
        """Raise `ValueError` if a parameter that is independent of the kernel is invalid."""
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {self.threshold}")
        weight_choices = [FIXED_WEIGHTS, *REGISTRY["weight learner"]]
        if self.weights not in weight_choices:
            raise ValueError(f"weights must be one of {', '.join(weight_choices)}, not {self.weights!r}. {PLUGIN_HINT}")
        if self.n_components is not None and not isinstance(self.n_components, Integral):
            raise ValueError(
                f"n_components must be an integer, not {self.n_components!r}. "
                "For a fraction of the variance, use threshold."
            )
        if self.n_components is not None and self.n_components < 1:
            raise ValueError(f"n_components must be at least 1, not {self.n_components}")
        if self.landmarks is not None and self.landmarks < MIN_LANDMARK_COUNT:
            raise ValueError(f"landmarks must be at least {MIN_LANDMARK_COUNT}, not {self.landmarks}")


def _reject_swapped_shape(images: Array) -> None:
    """Raise `ValueError` if `images` would be much smoother with their height and width exchanged."""
    image_count, height, width = images.shape
    if height == 1:
        return
    swapped_images = images.reshape(image_count, width, height)
    if compute_total_variation(images) > MAX_TOTAL_VARIATION_RATIO * compute_total_variation(swapped_images):
        raise ValueError(
            f"image_shape gives (height, width) = {(height, width)}, but the images look like {(width, height)}. "
            "Swap the two values."
        )


def _build_feature_inputs(images: Array) -> dict[str, Array]:
    """Return the inputs for feature extraction. The images are already cropped, so they are also the close-ups."""
    return {"pixels": images, "closeup": images}


def _convert_to_uint8_if_lossless(X: Array) -> Array:
    """Return ``255 * X`` as uint8 if that is exact, and otherwise `X`. Inner products of uint8 are twice as fast."""
    if X.min() < 0 or X.max() > 1:
        return X
    levels = np.rint(X * 255).astype(np.uint8)
    return levels if np.array_equal(levels / 255, X) else X
