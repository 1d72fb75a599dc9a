"""Loading of the dataset that a config describes: choosing its reader, selecting its images and preprocessing them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kpca_face.config import Config, Dataset
from kpca_face.config.method_specs import needs_color
from kpca_face.datasets.face_set import DatasetIndex, FaceSet
from kpca_face.datasets.images import LazyImage, stack_images
from kpca_face.datasets.inference.paths import strip_image_suffix
from kpca_face.datasets.inference.spelling import normalize_label, normalize_labels
from kpca_face.datasets.pair_list import index_images_by_number, read_pairs
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.datasets.sources.array_files import ARRAY_READERS
from kpca_face.datasets.sources.image_files import (
    SPLIT_MOSAIC_HINT,
    NoImagesError,
    load_image_collection,
    load_listed_images,
    load_person_images,
)
from kpca_face.datasets.sources.image_lists import TEXT_SUFFIXES, read_image_list
from kpca_face.datasets.sources.named import PUBLIC_DATASETS, PublicDataset
from kpca_face.errors import UserError, format_suggestion
from kpca_face.utils.parallel import ThreadWorkers
from kpca_face.utils.progress import print_notice

DEFAULT_SYNTHETIC_PEOPLE = 20
DEFAULT_SYNTHETIC_IMAGES_PER_PERSON = 10
DEFAULT_SYNTHETIC_SIZE = (32, 32)


def load_experiment_faces(
    config: Config, in_memory_faces: FaceSet | None, jobs: int | None, *, quiet: bool = False
) -> FaceSet:
    """Load `config.dataset`, or preprocess `in_memory_faces`, as the config's methods and split require."""
    pairs: Path | bool = False
    if config.split.kind == "pairs":
        pairs = config.split.file or True
    return load_faces(config.dataset, in_memory_faces, color=needs_color(config), jobs=jobs, quiet=quiet, pairs=pairs)


def load_faces(
    dataset: Dataset,
    in_memory_faces: FaceSet | None = None,
    *,
    color: bool = False,
    jobs: int | None = None,
    quiet: bool = False,
    report_skipped_files: bool = True,
    pairs: Path | bool = False,
    person: str | None = None,
) -> FaceSet:
    """Load and preprocess the images of `dataset`.

    Parameters
    ----------
    dataset : Dataset
        The source, its labeling and its preprocessing.
    in_memory_faces : FaceSet, optional
        Images that replace `dataset.name` or `dataset.path`.
    color : bool
        Also keep each image in color.
    jobs : int, optional
        The number of threads.
    quiet : bool
        Do not report skipped files or a nonstandard copy of a public dataset.
    report_skipped_files : bool
        False omits only the notice about skipped files, for a caller that lists them itself.
    pairs : Path or bool
        Keep only the images that this pair list names. True selects the dataset's own list.
    person : str, optional
        The label of every image. `dataset.path` is then one image file, or a directory or archive of any depth,
        and no label or split is inferred from a path.

    Returns
    -------
    FaceSet

    Raises
    ------
    UserError
        If the source is missing or damaged, or its labels are ambiguous.
    """
    preprocessor = Preprocessor(dataset.size, dataset.fit, dataset.crop, dataset.align, color)
    loader = _DatasetLoader(dataset, preprocessor, ThreadWorkers(jobs), pairs, quiet)
    vector_files = {}
    if dataset.features:
        from kpca_face.datasets.sources.vectors import read_vectors

        vector_files = {name: read_vectors(path) for name, path in dataset.features.items()}
    if in_memory_faces is None and vector_files and not (dataset.name or dataset.path):
        first_file = next(iter(vector_files.values()))
        in_memory_faces = first_file.to_face_set(dataset.label)

    if in_memory_faces is not None:
        faces = loader.preprocess_faces(in_memory_faces)
    else:
        faces = loader.load_source() if person is None else loader.load_person(person)
        if faces.skipped_files and report_skipped_files and not quiet:
            print_notice(faces.describe_skipped_files())
    vectors = {name: file.select_vectors(faces.paths, faces.owners) for name, file in vector_files.items()}
    return replace(faces, extra_inputs={**faces.extra_inputs, **vectors})


@dataclass(frozen=True)
class _DatasetLoader:
    """The options of one call to `load_faces`, with a method for each kind of source."""

    dataset: Dataset
    preprocessor: Preprocessor
    threads: ThreadWorkers
    pairs: Path | bool
    quiet: bool

    @property
    def _has_label_options(self) -> bool:
        """Whether the config specifies how to label the images."""
        return bool(self.dataset.label or self.dataset.labels or self.dataset.per_person)

    def load_source(self) -> FaceSet:
        """Load the dataset that `dataset.path` or `dataset.name` refers to."""
        dataset = self.dataset
        if dataset.path:
            return self._load_path(dataset.path)
        if dataset.name in PUBLIC_DATASETS:
            return self._load_public_dataset(PUBLIC_DATASETS[dataset.name])
        if dataset.name is None:
            raise UserError("the config names no face set. Add --data NAME or --data PATH, or a dataset key.")
        from kpca_face.datasets.sources.synthetic import generate_faces

        faces = generate_faces(
            person_count=dataset.people or DEFAULT_SYNTHETIC_PEOPLE,
            images_per_person=dataset.images or DEFAULT_SYNTHETIC_IMAGES_PER_PERSON,
            size=dataset.size or DEFAULT_SYNTHETIC_SIZE,
            seed=dataset.seed or 0,
        )
        return self.preprocess_faces(faces)

    def load_person(self, person: str) -> FaceSet:
        """Load every image under `dataset.path` with the label `person`."""
        path = self.dataset.path
        label = normalize_label(person)
        if not label:
            raise UserError(f"person is '{person}', which is blank. Give the person's name.")
        if self._has_label_options:
            raise UserError(f"person is '{label}', which labels every image. Remove label, labels and per_person.")
        if path is None or (path.suffix.lower() in (*ARRAY_READERS, *TEXT_SUFFIXES) and path.is_file()):
            raise UserError(
                f"person is '{label}', but {path or self.dataset.name} is a dataset. "
                "Give one image file, or a directory of this person's images."
            )
        if not path.exists():
            raise UserError(f"{path}: there is no such file or directory.")
        return load_person_images(path, label, self.dataset, self.preprocessor, self._select_by_count, self.threads)

    def preprocess_faces(self, faces: FaceSet) -> FaceSet:
        """Select and preprocess in-memory `faces` like image files, without repeating a crop or an alignment."""
        faces = self._select_faces(faces)
        applied = faces.preprocessor
        pending = replace(
            self.preprocessor,
            crop=None if applied.crop else self.preprocessor.crop,
            align=self.preprocessor.align and not applied.align,
            pixel_order=applied.pixel_order,
        )
        needs_resizing = pending.size not in (None, faces.size)
        if faces.is_vectors or not (pending.crop or pending.align or needs_resizing):
            return faces
        if applied.align:
            images = stack_images([pending.resize_to_target(image) for image in faces.images])
            return replace(faces, images=images, preprocessor=replace(applied, size=pending.size))
        return self._apply_preprocessor(faces, pending)

    def _apply_preprocessor(self, faces: FaceSet, preprocessor: Preprocessor) -> FaceSet:
        """Return `faces` with each image passed through `preprocessor`, keeping vectors and metadata."""
        pixels = faces.images
        if preprocessor.align or preprocessor.color:
            pixels = faces.extra_inputs.get("colour", faces.images)
        images = map(LazyImage, faces.paths, pixels, strict=False)
        map_images = self.threads.map_lazily if preprocessor.align else map
        main_faces = map_images(lambda image: preprocessor.extract_faces(image)[0], images)
        result = FaceSet.from_faces(faces.name, faces.dataset_index, preprocessor, enumerate(main_faces))
        vectors = {name: values for name, values in faces.extra_inputs.items() if values.ndim == 2}
        return replace(
            result,
            attribution=faces.attribution,
            extra_inputs={**vectors, **result.extra_inputs},
            pairs_file=faces.pairs_file,
            split_source=faces.split_source,
            has_generated_names=faces.has_generated_names,
        )

    def _select_faces(self, faces: FaceSet) -> FaceSet:
        """Return the in-memory `faces` that `_select_by_count` keeps, with normalized person names."""
        person_names = normalize_labels(faces.owners, faces.name)
        if person_names != list(faces.owners):
            faces = replace(faces, owners=person_names)
        selected_paths = self._select_by_count(faces.dataset_index).paths
        if len(selected_paths) == len(faces):
            return faces
        index_by_path = {path: index for index, path in enumerate(faces.paths)}
        return faces.select_samples([index_by_path[path] for path in selected_paths])

    def _select_by_count(self, dataset_index: DatasetIndex) -> DatasetIndex:
        """Normalize the person names, and apply `dataset.min_images` and `dataset.max_images`."""
        source = self.dataset.labels or self.dataset.path or self.dataset.name or "labels"
        person_names = normalize_labels(dataset_index.person_names, str(source))
        min_images = self.dataset.min_images or 0
        max_images = self.dataset.max_images or len(person_names)
        total_counts = Counter(person_names)
        running_counts = Counter[str]()
        selected_indices = []
        for index, person in enumerate(person_names):
            running_counts[person] += 1
            if total_counts[person] >= min_images and running_counts[person] <= max_images:
                selected_indices.append(index)
        if not selected_indices:
            raise UserError(
                f"dataset.min_images is {min_images}, but nobody has more than {max(total_counts.values())}. Lower it."
            )
        return dataset_index._replace(person_names=person_names).select_samples(selected_indices)

    def _select_paired_images(self, default_pairs_file: Path, dataset_index: DatasetIndex) -> DatasetIndex:
        """Keep the images in the pair list, and all images of a person whose image numbers would otherwise change."""
        dataset_index = self._select_by_count(dataset_index)
        paths = dataset_index.paths
        person_names = dataset_index.person_names
        pairs_file = self.pairs if isinstance(self.pairs, Path) else default_pairs_file
        paired_indices = sorted(set(read_pairs(pairs_file, paths, person_names).pairs.ravel().tolist()))
        subset = dataset_index.select_samples(paired_indices)
        original_index_by_key = index_images_by_number(paths, person_names)
        renumbered_people = {
            person
            for (person, number), index in index_images_by_number(subset.paths, subset.person_names).items()
            if original_index_by_key.get((person, number)) != paired_indices[index]
        }
        extra_indices = [index for index, person in enumerate(person_names) if person in renumbered_people]
        return dataset_index.select_samples(sorted({*paired_indices, *extra_indices}))

    def _load_path(self, path: Path) -> FaceSet:
        """Load a file or a directory. Array files in a directory are used only if it has no images."""
        if not path.exists():
            suggestion = format_suggestion(path.name, [*PUBLIC_DATASETS, "synthetic"])
            raise UserError(f"{path}: there is no such file or directory, and no set of that name. {suggestion}")
        if not path.is_dir():
            return self._load_file(path)
        try:
            return self._load_image_files(path)
        except NoImagesError:
            array_files = self._find_array_files(path)
            if not array_files:
                raise
        return self._load_array_files(array_files, path)

    def _find_array_files(self, directory: Path) -> list[Path]:
        """Return the binary array files in `directory`, or its CSV files if there are none."""
        files = [
            file
            for file in sorted(directory.iterdir())
            if not file.name.startswith(".") and file != self.dataset.labels
        ]
        binary_suffixes = ARRAY_READERS.keys() - TEXT_SUFFIXES
        binary_files = [file for file in files if file.suffix.lower() in binary_suffixes]
        return binary_files or [file for file in files if file.suffix.lower() == ".csv"]

    def _load_file(self, path: Path) -> FaceSet:
        """Load a list of images, an array file or an archive."""
        if strip_image_suffix(path.name) != path.name:
            raise UserError(f"{path} is one picture, not a face set. {SPLIT_MOSAIC_HINT}")
        suffix = path.suffix.lower()
        image_list = read_image_list(path) if suffix in TEXT_SUFFIXES else []
        if image_list:
            if self._has_label_options:
                raise UserError(f"{path} names the people itself. Remove dataset.label, labels and per_person.")
            return load_listed_images(path, image_list, self.preprocessor, self._select_by_count, self.threads)
        if suffix in ARRAY_READERS:
            return self._load_array_files([path], path)
        return self._load_image_files(path)

    def _load_image_files(self, path: Path, pairs_file: Path | None = None) -> FaceSet:
        """Load a directory or archive of images. `pairs_file` defaults to pairs.txt in it, or beside the archive."""
        if pairs_file is None:
            directory = path if path.is_dir() else path.parent
            pairs_file = directory / "pairs.txt"
        selector = partial(self._select_paired_images, pairs_file) if self.pairs else self._select_by_count
        faces = load_image_collection(path, self.dataset, self.preprocessor, selector, self.threads)
        return replace(faces, pairs_file=pairs_file)

    def _load_array_files(self, files: list[Path], source: Path) -> FaceSet:
        """Load the arrays in `files` as one dataset. `source` is the only file, or their directory."""
        from kpca_face.datasets.sources.arrays import load_array_dataset

        faces, pending_size = load_array_dataset(files, source.name, self.dataset)
        if source.suffix.lower() not in TEXT_SUFFIXES:
            faces = replace(faces, split_source=source)
        loader = replace(self, preprocessor=replace(self.preprocessor, size=pending_size))
        return loader.preprocess_faces(faces)

    def _load_public_dataset(self, public: PublicDataset) -> FaceSet:
        """Load the user's copy of `public`, or download it. A notice reports pixels that differ from the standard."""
        path = public.find_local_copy()
        pairs_file = None
        if path is None:
            path = public.download_archive(partial(self._verify_archive, public))
            pairs_file = public.download_pairs()
        faces = self._load_image_files(path, pairs_file)
        faces = replace(faces, name=public.name, attribution=public.attribution)
        is_subset = self.dataset.min_images or self.dataset.max_images or self.pairs
        is_unprocessed = self.preprocessor == Preprocessor(color=self.preprocessor.color)
        if is_unprocessed and not is_subset and not self.quiet and not public.matches_checksum(faces):
            print_notice(
                f"The images in {path} differ from the standard {public.name} set, so results will differ too."
            )
        return faces

    def _verify_archive(self, public: PublicDataset, archive: Path) -> None:
        """Raise `ValueError` unless the images in `archive` have the checksum of `public`."""
        faces = load_image_collection(archive, Dataset(), Preprocessor(), lambda index: index, self.threads)
        if not public.matches_checksum(faces):
            raise ValueError("its pixels are not the known ones")
