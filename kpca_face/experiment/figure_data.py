"""The data behind a report's figures: component images, reconstructed test faces, and 2-D projections.

All of it comes from the first split. Only a report shows it, so it is computed only for a report.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from PIL import Image

from kpca_face.datasets.images import MAX_THUMBNAIL_SIZE
from kpca_face.engine.classifier_base import ComponentClassifier
from kpca_face.engine.features.base import InputFeature
from kpca_face.engine.kernels import Linear
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.preimage import combine_images, compute_preimages
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import DegenerateKernelError, UntunableSplitError
from kpca_face.experiment.evaluation import restore_tuned_specs
from kpca_face.experiment.plan import ExperimentPlan, TaskKey
from kpca_face.experiment.tuning import tune_parameters
from kpca_face.protocols.closed_set import ClosedSetScorer
from kpca_face.protocols.scorer import SplitResult
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array, Indices, to_unit_float64
from kpca_face.utils.parallel import ThreadWorkers

MAX_COMPONENT_IMAGES = 8
MAX_RECONSTRUCTED_FACES = 4
MAX_PROJECTED_CLASSES = 10  # More colors could not be distinguished in a scatter plot.
MAX_PROJECTED_IMAGES_PER_CLASS = 30
PROJECTION_DECIMALS = 6
PREIMAGE_STANDARD_DEVIATIONS = 2  # the distance of a component's pre-images from the mean
FIRST_TWO_COMPONENTS = ComponentSelection(1, 2)


class SelectedModel(NamedTuple):
    """A model, and the component selection to apply: the requested one, or the one that tuning chose for it."""

    model: Model
    selection: ComponentSelection


type ModelsBySelection = dict[ComponentSelection, SelectedModel]


class FigureData(NamedTuple):
    """The rows of projections.csv, and image arrays by the key "KIND/METHOD_INDEX" under which they are stored."""

    projections: list[list[Any]]
    images: dict[str, Array]


class FigureDataBuilder:
    """Refits each method of `plan` on the first split, and computes its figure data.

    Without `with_faces`, it computes only the projections, and no images. A method is tuned again only if
    `results` lack its tuned settings.
    """

    def __init__(
        self, plan: ExperimentPlan, cache: PairwiseCache, with_faces: bool, results: Mapping[TaskKey, list[SplitResult]]
    ) -> None:
        self._results = results
        self._plan = plan
        self._cache = cache
        self._with_faces = with_faces and not plan.faces.is_vectors
        self._split = plan.get_splits(plan.method_specs[0])[0]
        self._train_indices = self._split.gallery_indices
        self._example_positions = _select_example_positions(self._split)
        self._images: dict[str, Array] = {}

    def build_figure_data(self, threads: ThreadWorkers) -> FigureData:
        """Return the figure data of all methods except external estimators, which have no components."""
        spec_indices = [index for index, spec in enumerate(self._plan.method_specs) if not spec.is_external_estimator]
        mapper = threads.make_progress_mapper("Finding pre-images")
        projections = []
        for rows in mapper(self._process_method, spec_indices):
            projections.extend(rows)
        return FigureData(projections, self._images)

    def _process_method(self, spec_index: int) -> list[list[Any]]:
        """Store the images of one method, if it has any, and return its projection rows."""
        spec = self._plan.method_specs[spec_index]
        input_images = self._get_input_images(spec)
        try:
            results = self._results.get((spec_index, 0), [])
            models = self._fit_models(spec, results, for_reconstruction=input_images is not None)
        except DegenerateKernelError, UntunableSplitError:  # A sweep continues without this method.
            return []
        if input_images is not None:
            images_by_kind = self._compute_images(spec, models, input_images)
            for kind, images in images_by_kind.items():
                self._images[f"{kind}/{spec_index}"] = images
        return list(self._iter_projection_rows(spec, models[spec.selections[-1]].model))

    def _get_input_images(self, spec: MethodSpec) -> Array | None:
        """Return the gray images that are the only feature of `spec`, or None if no pre-images can be shown."""
        [feature, *other_features] = spec.features
        if not self._with_faces or other_features or not isinstance(feature, InputFeature):
            return None
        images = self._plan.inputs.get(feature.name)
        return images if images is not None and images.ndim == 3 else None

    def _fit_models(
        self, spec: MethodSpec, results: Sequence[SplitResult], *, for_reconstruction: bool
    ) -> ModelsBySelection:
        """Fit plain kernel PCA, whatever the classifier of `spec`. Projections need only the last selection."""
        if not for_reconstruction:
            spec = replace(spec, selections=spec.selections[-1:])
            results = results[-1:]
        if results and results[0].tuned_settings:
            variants = restore_tuned_specs(spec, results)
        else:
            variants = tune_parameters(spec, self._cache, self._split)
        models: ModelsBySelection = {}
        for variant in variants:
            selections = variant.selections if for_reconstruction else (FIRST_TWO_COMPONENTS,)
            unwhitened_spec = variant.copy_with_component_classifier("nearest").copy_with_settings({"whiten": 0})
            pca_spec = replace(unwhitened_spec, selections=selections)
            model = ClosedSetScorer().fit_model(pca_spec, self._cache, self._split)
            for requested, chosen in zip(variant.requested_selections, variant.selections, strict=True):
                models[requested] = SelectedModel(model, chosen)
        return models

    def _embed_samples(self, model: Model, indices: Indices) -> Array:
        """Return the coordinates of the cached samples `indices` on the components of `model`."""
        return model.embed_samples(self._cache.get_pairs(indices, model.basis_indices))

    def _compute_images(self, spec: MethodSpec, models: ModelsBySelection, images: Array) -> dict[str, Array]:
        """Return the mean face, the component images and any reconstructions of example test faces, by kind."""
        shape = images.shape[1:]
        train_images = images[self._train_indices]
        if spec.mirror:
            mirrored_images = train_images[:, :, ::-1]
            train_images = np.concatenate([train_images, mirrored_images])
        train_rows = train_images.reshape(len(train_images), -1)
        mean_weights = np.full((1, len(train_rows)), 1 / len(train_rows))
        mean_face = combine_images(mean_weights, train_rows)
        component_images = _compute_component_images(models[spec.selections[-1]].model, train_rows)
        images_by_kind = {
            "mean": _create_thumbnails(mean_face, shape),
            "components": np.array([_create_thumbnails(rows, shape) for rows in component_images]),
        }
        probe_indices = self._split.probe_indices[self._example_positions]
        if not len(probe_indices):
            return images_by_kind

        examples = [images[self._split.test[self._example_positions]]]
        if len(self._split.degraded_indices):
            examples.append(images[probe_indices])
        reconstructions = []
        component_counts = []
        for selection in spec.selections:
            model, chosen_selection = models[selection]
            coordinates = self._embed_samples(model, probe_indices)
            coordinates = coordinates[:, : model.classifier.count_components(chosen_selection)]
            reconstructions.append(_create_thumbnails(compute_preimages(model, train_rows, coordinates), shape))
            component_counts.append(coordinates.shape[1])
        images_by_kind["tested"] = np.array([_create_thumbnails(to_unit_float64(rows), shape) for rows in examples])
        images_by_kind["rebuilt"] = np.array(reconstructions)
        images_by_kind["counts"] = np.array(component_counts)
        return images_by_kind

    def _iter_projection_rows(self, spec: MethodSpec, model: Model) -> Iterator[list[Any]]:
        """Yield the rows of projections.csv for the classes with the most training images."""
        faces = self._plan.faces
        train_labels = faces.labels[self._train_indices]
        class_sizes = np.bincount(train_labels)
        largest_classes = np.argsort(-class_sizes, kind="stable")[:MAX_PROJECTED_CLASSES]
        classes = np.sort(largest_classes)
        partitions = (
            ("train", self._train_indices, self._train_indices),
            ("test", self._split.test, self._split.probe_indices),  # A probe may be a degraded copy of the image.
        )
        for role, image_indices, cache_indices in partitions:
            labels = faces.labels[image_indices]
            class_positions = [np.flatnonzero(labels == label)[:MAX_PROJECTED_IMAGES_PER_CLASS] for label in classes]
            positions = np.concatenate(class_positions)
            if not len(positions):
                continue
            points = self._embed_samples(model, cache_indices[positions])
            for index, point in zip(image_indices[positions].tolist(), points[:, :2].tolist(), strict=True):
                first = round(point[0], PROJECTION_DECIMALS)
                second = round(point[1], PROJECTION_DECIMALS) if len(point) > 1 else 0
                yield [spec.name, faces.paths[index], faces.owners[index], role, first, second]


def _select_example_positions(split: Split) -> Indices:
    """Return evenly spaced positions in `split.test` of images that contain a face."""
    has_face = ~np.isin(split.test, split.no_face_indices)
    candidates = np.flatnonzero(has_face)
    if not len(candidates):
        return candidates
    steps = np.linspace(0, len(candidates) - 1, MAX_RECONSTRUCTED_FACES).astype(int)
    return candidates[np.unique(steps)]


def _compute_component_images(model: Model, train_rows: Array) -> list[Array]:
    """Return `[eigenfaces]` for a linear kernel, or else the pre-images on each component's two sides of the mean."""
    components = cast(ComponentClassifier, model.classifier).components
    projections = components.training_projections[:, :MAX_COMPONENT_IMAGES]
    kernels = (term.body.bind_parameters(model.kernel.parameter_values) for term in model.kernel.expression.terms)
    if all(type(kernel) is Linear for kernel in kernels):
        eigenfaces = combine_images(projections.T, train_rows)
        return [eigenfaces / np.linalg.norm(eigenfaces, axis=1, keepdims=True)]
    distances = PREIMAGE_STANDARD_DEVIATIONS * projections.std(axis=0)
    offsets = np.diag(distances)
    preimages = compute_preimages(model, train_rows, np.vstack([-offsets, offsets]))
    return np.split(preimages, 2)


def _create_thumbnails(rows: Array, shape: tuple[int, ...]) -> Array:
    """Reshape each of `rows` to `shape`, and reduce it to at most `MAX_THUMBNAIL_SIZE` per side, as float16."""
    factor = math.ceil(max(shape) / MAX_THUMBNAIL_SIZE)
    thumbnails = [Image.fromarray(row.reshape(shape).astype(np.float32)).reduce(factor) for row in rows]
    return np.array(thumbnails, np.float16)
