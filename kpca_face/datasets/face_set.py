"""A dataset of preprocessed faces in memory."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kpca_face.datasets.images import ImageSize
from kpca_face.datasets.inference.path_layout import PER_PERSON_HINT
from kpca_face.datasets.preprocessing import NO_FACE, PreprocessedFace, Preprocessor, has_same_aspect_ratio
from kpca_face.engine.features.base import FeatureInputs
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.utils import limits
from kpca_face.utils.arrays import Array, Indices, to_unit_float32
from kpca_face.utils.progress import track_progress
from kpca_face.utils.text import format_count


class MixedSizesError(UserError):
    """The images of a dataset differ in size or aspect ratio. They could all be resized to `suggested_size`."""

    def __init__(self, message: str, suggested_size: ImageSize) -> None:
        super().__init__(message)
        self.suggested_size = suggested_size


class SourceOrder(NamedTuple):
    """The path and person of every image of a source, before sorting and selection. Published indices refer to it."""

    paths: Sequence[str]
    person_names: Sequence[str]


class DatasetIndex(NamedTuple):
    """The path, person and partition of each image.

    `partitions` is empty unless the source keeps training and test images apart. `source_order` is None if the entries
    are all those of the source, in its order.
    """

    paths: Sequence[str]
    person_names: Sequence[str]
    partitions: Sequence[str] = ()
    source_order: SourceOrder | None = None

    def get_source_order(self) -> SourceOrder:
        """Return all images of the source, in its order."""
        return self.source_order or SourceOrder(self.paths, self.person_names)

    def select_samples(self, indices: Sequence[int]) -> DatasetIndex:
        """Return the entries at `indices`, in that order."""
        return DatasetIndex(
            paths=[self.paths[index] for index in indices],
            person_names=[self.person_names[index] for index in indices],
            partitions=[self.partitions[index] for index in indices] if self.partitions else (),
            source_order=self.get_source_order(),
        )


@dataclass(frozen=True)
class FaceSet:
    """Labeled grayscale images of one size, in natural order of their paths, ignoring train and test directories.

    Attributes
    ----------
    name : str
        The name of the dataset, for messages and reports.
    images : ndarray of shape (images, height, width)
        uint8 if the files are 8-bit, and otherwise float32 in 0..1.
    paths : sequence of str
        The path of each image, relative to the dataset's root.
    owners : sequence of str
        The name of the person in each image.
    skipped_files : mapping
        The paths of the files that were not loaded, by reason.
    original_size_counts : mapping
        The number of images of each (width, height) before resizing.
    attribution : str
        The credit and terms of use of a public dataset.
    extra_inputs : mapping
        Further arrays with one row per image, by feature name: color images, close-ups and precomputed vectors.
    preprocessor : Preprocessor
        The preprocessing that produced `images`.
    rejection_reasons : mapping
        The reason, by image index, for each image with no face or no clear main face.
    partitions : sequence of str
        "train" or "test" for each image, if the source keeps the two in separate directories or arrays.
    source_order : SourceOrder, optional
        All images of the source in its order, if they have since been sorted or selected.
    split_source : Path, optional
        The array file or directory in which the dataset's index lists or masks are searched for.
    pairs_file : Path, optional
        The default location of the dataset's pair list. The file need not exist.
    has_generated_names : bool
        Whether the source names nobody, so that the loader numbered its people person1, person2 and so on.
        Such a name does not identify the same person in another dataset.
    """

    name: str
    images: Array
    paths: Sequence[str]
    owners: Sequence[str]
    skipped_files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    original_size_counts: Mapping[ImageSize, int] = field(default_factory=dict)
    attribution: str = ""
    extra_inputs: FeatureInputs = field(default_factory=dict)
    preprocessor: Preprocessor = field(default_factory=Preprocessor)
    rejection_reasons: Mapping[int, str] = field(default_factory=dict)
    partitions: Sequence[str] = ()
    pairs_file: Path | None = None
    has_generated_names: bool = False
    source_order: SourceOrder | None = None
    split_source: Path | None = None

    @classmethod
    def from_faces(
        cls,
        name: str,
        dataset_index: DatasetIndex,
        preprocessor: Preprocessor,
        faces: Iterable[tuple[int, PreprocessedFace]],
    ) -> FaceSet:
        """Collect `faces`, which are pairs of a position in `dataset_index` and a face, in any order.

        `name` becomes the dataset's name. Its `preprocessor` is a copy that records the output size and, without
        alignment, the most common original size. A progress bar is shown while `faces` is consumed.

        Raises
        ------
        MixedSizesError
            If the images differ in size or aspect ratio, and `preprocessor` does not say how to unify them.
        """
        image_count = len(dataset_index.paths)
        size_by_index = {}
        rejection_reasons = {}
        views: dict[str, Array] = {}
        description = "Finding faces" if preprocessor.align else "Reading images"
        for index, face in track_progress(faces, image_count, description):
            size_by_index[index] = face.original_size
            if face.rejection_reason:
                rejection_reasons[index] = face.rejection_reason
            for view_name, image in face.views.items():
                if view_name not in views:
                    views[view_name] = _allocate_images(image_count, image)
                views[view_name] = _store_image(views[view_name], index, image)

        size_by_path = {dataset_index.paths[index]: size for index, size in sorted(size_by_index.items())}
        size_counts = Counter(size_by_path.values())
        common_size = None
        if not preprocessor.align:
            [(common_size, _)] = size_counts.most_common(1)
            _check_sizes(size_by_path, common_size, preprocessor)
        images = views.pop("pixels")
        _, height, width = images.shape
        return cls(
            name,
            images,
            paths=dataset_index.paths,
            owners=dataset_index.person_names,
            partitions=dataset_index.partitions,
            source_order=dataset_index.source_order,
            original_size_counts=size_counts,
            extra_inputs=views,
            preprocessor=replace(preprocessor, size=(width, height), original_size=common_size),
            rejection_reasons=dict(sorted(rejection_reasons.items())),
        )

    def __len__(self) -> int:
        return len(self.images)

    @property
    def dataset_index(self) -> DatasetIndex:
        """The path, person and partition of each image."""
        return DatasetIndex(self.paths, self.owners, self.partitions, self.source_order)

    @property
    def is_vectors(self) -> bool:
        """Whether `images` holds feature vectors, with shape (samples, 1, features)."""
        return self.preprocessor.is_vectors

    @property
    def no_face_indices(self) -> Indices:
        """The indices of the images in which no face was detected."""
        return np.array([index for index, reason in self.rejection_reasons.items() if reason == NO_FACE], np.intp)

    @property
    def size(self) -> ImageSize:
        """The width and height of each image."""
        return self.images.shape[2], self.images.shape[1]

    @property
    def inputs(self) -> FeatureInputs:
        """All arrays from which features are computed, by feature name."""
        return {"pixels": self.images, **self.extra_inputs}

    @cached_property
    def people(self) -> list[str]:
        """The distinct person names, in order of first occurrence."""
        return list(dict.fromkeys(self.owners))

    @cached_property
    def labels(self) -> Indices:
        """The class of each image, as an index into `people`."""
        class_by_person = {person: index for index, person in enumerate(self.people)}
        return np.array([class_by_person[person] for person in self.owners], np.intp)

    @cached_property
    def indices_by_class(self) -> list[Indices]:
        """The image indices of each of `people`."""
        order = self.labels.argsort(kind="stable")
        class_ends = np.bincount(self.labels).cumsum()
        return np.split(order, class_ends[:-1])

    @cached_property
    def _image_digests(self) -> list[bytes]:
        """The SHA-256 digest of each image."""
        return list(map(_hash_array, self.images))

    @cached_property
    def first_duplicate_indices(self) -> Indices:
        """For each image, the index of the first image that equals it or its mirror image.

        An image without a detected face always gets its own index.
        """
        # Mirroring only permutes a row, so an image whose sorted middle row is unique needs no second digest.
        middle_rows = self.images[:, self.size[1] // 2]
        row_keys = [row.tobytes() for row in np.sort(middle_rows, kind="stable")]
        row_key_counts = Counter(row_keys)
        first_index_by_digest: dict[bytes, int] = {}
        first_indices = np.empty(len(self), np.intp)
        for index, digest in enumerate(self._image_digests):
            if row_key_counts[row_keys[index]] > 1:
                digest = compute_flip_invariant_digest(self.images[index], self.is_vectors)
            first_indices[index] = first_index_by_digest.setdefault(digest, index)
        first_indices[self.no_face_indices] = self.no_face_indices  # These are all blank, but not duplicates.
        return first_indices

    @cached_property
    def digest(self) -> str:
        """A hexadecimal SHA-256 digest of the pixels, paths, person names and extra inputs."""
        metadata = repr((self.images.shape, list(self.paths), list(self.owners))).encode()
        extra_digests = [name.encode() + _hash_array(values) for name, values in self.extra_inputs.items()]
        return hashlib.sha256(metadata + b"".join(self._image_digests + extra_digests)).hexdigest()

    def select_samples(self, indices: Sequence[int]) -> FaceSet:
        """Return a dataset of the images at `indices`, in that order."""
        subset = self.dataset_index.select_samples(indices)
        return replace(
            self,
            images=self.images[indices],
            paths=subset.paths,
            owners=subset.person_names,
            partitions=subset.partitions,
            source_order=subset.source_order,
            extra_inputs={name: values[indices] for name, values in self.extra_inputs.items()},
            rejection_reasons={
                new_index: self.rejection_reasons[old_index]
                for new_index, old_index in enumerate(indices)
                if old_index in self.rejection_reasons
            },
        )

    def require_two_classes(self) -> None:
        """Raise `UserError` if the dataset has only one person."""
        if len(self.people) < 2:
            raise UserError(
                f"{self.name} shows only one person, '{self.people[0]}'. Use one directory per person, "
                f"or set dataset.label to pick the person from each path. {PER_PERSON_HINT}"
            )

    def require_inputs(self, spec: MethodSpec) -> None:
        """Raise `UserError` if the method `spec` needs images or close-ups that the dataset lacks."""
        features = [call.operator for call in spec.expression.calls if call.operator.kind != "kernel"]
        image_operations = [
            feature.name for feature in features if feature.name not in self.inputs and not feature.plugin_function
        ]
        if spec.mirror:
            image_operations.append("mirror")
        if self.is_vectors and image_operations:
            raise UserError(
                f"methods.{spec.name}: {image_operations[0]} needs images, and {self.name} holds only vectors"
            )
        if "closeup" in image_operations:
            raise UserError(f"methods.{spec.name}: closeup needs the faces to be found. Set dataset.align to true.")

    def find_duplicate_groups(self) -> list[list[int]]:
        """Return the indices of each group of images that are identical, up to mirroring."""
        groups = defaultdict(list)
        for index, first_index in enumerate(self.first_duplicate_indices.tolist()):
            groups[first_index].append(index)
        return [group for group in groups.values() if len(group) > 1]

    def group_paths_by_rejection_reason(self) -> dict[str, list[str]]:
        """Return the paths of the images with no face or no clear main face, by reason."""
        paths_by_reason = defaultdict(list)
        for index, reason in self.rejection_reasons.items():
            paths_by_reason[reason].append(self.paths[index])
        return dict(paths_by_reason)

    def describe_skipped_files(self) -> str:
        """Return a message with the number of skipped files and an example for each reason."""
        details = "; ".join(
            f"{reason}: {len(paths)} ({format_truncated_list(paths, 1)})"
            for reason, paths in self.skipped_files.items()
        )
        file_count = sum(map(len, self.skipped_files.values()))
        return f"Skipped {format_count(file_count, 'file')}. {details[:1].upper()}{details[1:]}."


def compute_flip_invariant_digest(image: Array, is_vector: bool) -> bytes:
    """Return a digest that is equal for `image` and its mirror image. A feature vector is not mirrored."""
    if is_vector:
        return _hash_array(image)
    return min(_hash_array(image), _hash_array(image[:, ::-1]))


def _hash_array(values: Array) -> bytes:
    """Return the SHA-256 digest of `values` in C order."""
    return hashlib.sha256(np.ascontiguousarray(values).data).digest()


def _allocate_images(image_count: int, example: Array) -> Array:
    """Return a zeroed array for `image_count` images with the shape and dtype of `example`.

    `UserError` is raised if the array would exceed `MAX_PIXELS_PER_DATASET`.
    """
    pixel_count = image_count * example.size
    limits.enforce_limit(
        "pixels in the set", pixel_count, limits.MAX_PIXELS_PER_DATASET, "Set dataset.size, such as 92x112."
    )
    return np.zeros((image_count, *example.shape), example.dtype)


def _store_image(images: Array, index: int, image: Array) -> Array:
    """Write `image` to `images[index]` and return the array, which is promoted to float32 if the dtypes differ.

    An `image` of another shape is not written, and is left for `_check_sizes` to report.
    """
    if images.dtype != image.dtype:
        images = to_unit_float32(images)
        image = to_unit_float32(image)
    if images.shape[1:] == image.shape:  # Otherwise `_check_sizes` reports the image.
        images[index] = image
    return images


def _check_sizes(size_by_path: dict[str, ImageSize], common_size: ImageSize, preprocessor: Preprocessor) -> None:
    """Raise `MixedSizesError` if `preprocessor` cannot bring every image to one size without distortion."""
    size_outliers = {path: size for path, size in size_by_path.items() if size != common_size}
    shape_outliers = {
        path: size for path, size in size_outliers.items() if not has_same_aspect_ratio(size, common_size)
    }
    common_text = "{}x{}".format(*common_size)
    options = "" if preprocessor.size else f" --set dataset.size={common_text}"
    if shape_outliers and not preprocessor.fit:
        outliers = shape_outliers
        options += " --set dataset.fit=crop, which keeps each one's center (or stretch, for tight crops)"
    elif size_outliers and preprocessor.size is None:
        outliers = size_outliers
    else:
        return
    examples = format_truncated_list((f"{path} ({width}x{height})" for path, (width, height) in outliers.items()), 5)
    raise MixedSizesError(
        f"most images are {common_text}, but not {examples}. Replace them, or resize all with{options}",
        preprocessor.size or common_size,
    )
