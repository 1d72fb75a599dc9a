"""Estimating an experiment's memory use, to decide what is precomputed and how many fits run concurrently."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from kpca_face.engine.features.base import PIXELS, Feature, FeatureInputs, InputFeature
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.pairwise.quantities import PairwiseQuantity
from kpca_face.protocols.decision import list_policy_features
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import BLOCK_ENTRIES, Indices, Mapper
from kpca_face.utils.resources import get_available_memory, require_memory
from kpca_face.utils.shell import quote_argument

SUGGESTED_LANDMARK_COUNTS = (2000, 1000, 500, 200, 100, 50, 20)
SUGGESTION_MEMORY_FRACTION = 0.9  # Free memory varies, and a suggestion must still hold for the next command.
MIN_REUSE_FACTOR = 2  # Precomputing pays off if the average training image is used in this many fits.
MIN_BASIS_PER_KRYLOV_COMPONENT = 20  # With more components than this allows, the eigensolver is dense.
KRYLOV_MATRIX_COUNT = 2  # the kernel matrix and a Krylov basis
DENSE_MATRIX_COUNT = 6  # the kernel matrix, LAPACK's copy, its workspace and the eigenvectors
FUSION_BLOCK_COUNT = 6  # the stacked kernel rows, embeddings and scores of the terms, each with a copy
MIN_BLOCK_ROWS = 256
FLOAT64_BYTES = 8.0


@dataclass(frozen=True)
class MemoryPlan:
    """What to compute before the fits, and how many fits may run concurrently.

    Attributes
    ----------
    features
        The features to extract from every image.
    mirrored_features
        The features to extract from the mirrored training images too.
    train_indices
        The images that are in the training set of any split.
    precomputed_quantities
        The pairwise matrices to compute once. If there are none, each fit computes its own from the feature vectors.
    max_concurrent_fits
        The number of fits for which the remaining memory suffices, and at least 1.
    retained_features
        The features whose vectors are still required after the pairwise matrices are computed.
    """

    features: list[Feature]
    mirrored_features: list[Feature]
    train_indices: Indices
    precomputed_quantities: list[PairwiseQuantity]
    max_concurrent_fits: int
    retained_features: list[Feature]

    def select_methods(self, specs: Sequence[MethodSpec], *, uses_policy: bool) -> MemoryPlan:
        """Return the part of this plan that `specs` require. Its tables keep their shapes and values."""
        features = {feature for spec in specs for feature in spec.features}
        if uses_policy:
            features.update(list_policy_features(features))
        quantities = {quantity for spec in specs for quantity in spec.pairwise_quantities}
        return replace(
            self,
            features=[feature for feature in self.features if feature in features],
            mirrored_features=[feature for feature in self.mirrored_features if feature in features],
            precomputed_quantities=[quantity for quantity in self.precomputed_quantities if quantity in quantities],
            retained_features=[feature for feature in self.retained_features if feature in features],
        )

    def extract_features(self, inputs: FeatureInputs, mapper: Mapper = map) -> FeatureStore:
        """Return the vectors of the planned features for `inputs`."""
        return FeatureStore.from_inputs(inputs, self.features, self.mirrored_features, self.train_indices, mapper)

    def compute_pairwise_matrices(self, store: FeatureStore, mapper: Mapper = map) -> PairwiseCache:
        """Return the cache for `store`, with any planned matrices. `store` must not be used afterward."""
        if not self.precomputed_quantities:
            return PairwiseCache(store)
        return PairwiseCache.from_quantities(
            store, self.precomputed_quantities, self.train_indices, self.retained_features, mapper
        )


def plan_memory(
    specs: Sequence[MethodSpec],
    splits: Sequence[Split],
    use_count: int,
    inputs: FeatureInputs | FeatureStore,
    core_count: int,
    *,
    is_local: bool = True,
    supports_landmarks: bool = True,
    uses_policy: bool = False,
    degraded_count: int = 0,
) -> MemoryPlan:
    """Return the memory plan for fitting `specs` on `splits`.

    Parameters
    ----------
    specs, splits
        The methods and the splits of the experiment.
    use_count
        The sum of the training set sizes of all fits.
    inputs
        The images, or their extracted features.
    core_count
        The largest useful number of concurrent fits.
    is_local
        Whether the fits run in this process, and not on a cluster.
    supports_landmarks
        Whether an error message may suggest the Nyström approximation.
    uses_policy
        Whether the features of the decision policies are required too.
    degraded_count
        The number of degraded copies that will be appended to the images `inputs`.

    Raises
    ------
    UserError
        If the features and a single fit exceed the available memory. This is checked before either is computed.
    """
    image_count = len(splits[0].labels if isinstance(inputs, FeatureStore) else inputs["pixels"]) + degraded_count
    train_indices = _merge_training_sets(splits, image_count)
    max_train_count = max(len(split.train) for split in splits)
    methods = {spec.name: spec for spec in specs}.values()

    features = _list_distinct_items(spec.features for spec in specs)
    mirrored_features = _list_distinct_items(spec.features for spec in specs if spec.mirror)
    retained_features: list[Feature] = []
    if uses_policy:
        retained_features = list_policy_features(features)
        features = _list_distinct_items([features, retained_features])
        mirrored_features = _list_distinct_items([mirrored_features, list_policy_features(mirrored_features)])
    if any(spec.is_external_estimator for spec in specs):
        retained_features.append(PIXELS)
    quantities = _list_distinct_items(spec.pairwise_quantities for spec in specs)

    mirror_counts = {feature: len(train_indices) if feature in mirrored_features else 0 for feature in features}
    vector_bytes = _estimate_vector_bytes(inputs, image_count, mirror_counts)
    if degraded_count and not isinstance(inputs, FeatureStore):
        vector_bytes += image_count * sum(rows[0].nbytes for rows in inputs.values())
    matrix_bytes = 0
    for quantity in quantities:
        mirror_count = mirror_counts[quantity.feature]
        matrix_bytes += quantity.dtype(0).nbytes * (image_count + mirror_count) * (len(train_indices) + mirror_count)
    fit_bytes = max(estimate_fit_bytes(spec, max_train_count, image_count) for spec in methods) if is_local else 0.0
    precomputation_bytes = vector_bytes + 2 * matrix_bytes  # The matrices have a temporary copy.

    available_bytes = get_available_memory(precomputation_bytes + core_count * fit_bytes)
    if vector_bytes + fit_bytes > available_bytes:
        budget_bytes = SUGGESTION_MEMORY_FRACTION * available_bytes - vector_bytes
        options = ""
        if supports_landmarks:
            options = _suggest_landmark_options(methods, max_train_count, image_count, budget_bytes)
        remedy = f"Use Nyström's approximation, with {options}" if options else "Use fewer or smaller images"
        if degraded_count and not options:
            remedy = "Sweep fewer degradation levels, use fewer or smaller images"
        require_memory(vector_bytes + fit_bytes, available_bytes, f"{remedy}, or give the job more memory.")

    has_inner_fits = any(spec.parameter_grid or spec.plugins for spec in methods)
    is_reused = use_count >= MIN_REUSE_FACTOR * len(train_indices) or has_inner_fits
    is_exact = all(not spec.landmarks or spec.landmarks >= max_train_count for spec in methods)
    spare_bytes = available_bytes - vector_bytes
    precomputed_quantities = []
    if is_reused and is_exact and precomputation_bytes + fit_bytes <= available_bytes:
        precomputed_quantities = quantities
        spare_bytes -= matrix_bytes
    return MemoryPlan(
        features=features,
        mirrored_features=mirrored_features,
        train_indices=train_indices,
        precomputed_quantities=precomputed_quantities,
        max_concurrent_fits=max(int(spare_bytes // max(fit_bytes, 1)), 1),
        retained_features=retained_features,
    )


def estimate_fit_bytes(spec: MethodSpec, train_count: int, test_count: int) -> float:
    """Return the peak memory of one fit: its square matrices, the training projections, and a block of test rows."""
    copy_count = 2 if spec.mirror else 1
    sample_count = train_count * copy_count
    basis_size = min(spec.landmarks or train_count, train_count) * copy_count
    component_count = min(spec.widest_selection.max_components or basis_size, basis_size)
    quantity_count = len(spec.expression.list_pairwise_quantities(spec.settings))

    kernel_matrix_count = len(spec.expression.terms)
    if spec.expression.has_data_dependent_parameters(spec.settings):
        kernel_matrix_count += 2 * quantity_count + 1
    has_few_components = component_count <= basis_size / MIN_BASIS_PER_KRYLOV_COMPONENT
    uses_krylov = has_few_components and spec.expression.is_mercer(spec.settings)
    solver_matrix_count = KRYLOV_MATRIX_COUNT if uses_krylov else DENSE_MATRIX_COUNT

    matrix_entries = max(kernel_matrix_count, solver_matrix_count) * basis_size**2
    projection_entries = 2 * sample_count * component_count
    max_block_size = max(BLOCK_ENTRIES, MIN_BLOCK_ROWS * sample_count)
    block_size = min(max_block_size, max(train_count, test_count) * sample_count)
    block_entries = (2 * quantity_count + 4) * block_size
    if spec.fusion_rule:  # Each term keeps its own classifier, and its own rows of a block.
        term_count = len(spec.expression.terms)
        matrix_entries += term_count * basis_size**2
        projection_entries += term_count * projection_entries
        block_entries += FUSION_BLOCK_COUNT * block_size
    return FLOAT64_BYTES * (matrix_entries + projection_entries + block_entries)


def _list_distinct_items[T](groups: Iterable[Iterable[T]]) -> list[T]:
    """Return the items of all `groups` without duplicates, in order of first occurrence."""
    return list(dict.fromkeys(chain.from_iterable(groups)))


def _merge_training_sets(splits: Sequence[Split], image_count: int) -> Indices:
    """Return the sorted indices of the images that are in the training set of any of `splits`."""
    is_training = np.zeros(image_count, bool)
    for split in splits:
        is_training[split.train] = True
    return np.flatnonzero(is_training)


def _estimate_vector_bytes(
    inputs: FeatureInputs | FeatureStore, image_count: int, mirror_counts: Mapping[Feature, int]
) -> int:
    """Return the peak memory of extracting the features in `mirror_counts`, extrapolated from one image."""
    if isinstance(inputs, FeatureStore):
        store = inputs
    else:
        first_image = {name: rows[:1] for name, rows in inputs.items()}
        store = FeatureStore.from_inputs(first_image, list(mirror_counts))
    total_bytes = 0
    for feature, mirror_count in mirror_counts.items():
        copy_count = 1 if isinstance(feature, InputFeature) else 2
        total_bytes += store.vectors[feature][0].nbytes * copy_count * (image_count + mirror_count)
    return total_bytes


def _suggest_landmark_options(
    specs: Collection[MethodSpec], train_count: int, test_count: int, budget_bytes: float
) -> str:
    """Return command-line options that bring every fit within `budget_bytes`, or "" if there are none."""

    def is_within_budget(spec: MethodSpec) -> bool:
        return estimate_fit_bytes(spec, train_count, test_count) <= budget_bytes

    oversized_specs = [spec for spec in specs if not is_within_budget(spec)]
    if any(spec.is_external_estimator for spec in oversized_specs):
        return ""
    current_count = min([train_count, *(spec.landmarks for spec in oversized_specs if spec.landmarks)])
    for count in SUGGESTED_LANDMARK_COUNTS:
        if count < current_count and all(is_within_budget(replace(spec, landmarks=count)) for spec in oversized_specs):
            # Each option names a method, because a method's `landmarks` overrides the top-level key.
            settings = [f"methods.{spec.name}.landmarks={count}" for spec in oversized_specs]
            return " ".join(f"--set {quote_argument(setting)}" for setting in settings)
    return ""
