"""The implementation of the commands `data`, `preset`, `schema` and `cache`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kpca_face.config import list_preset_names, load_dataset, read_preset_text
from kpca_face.config.json_schema import build_json_schema
from kpca_face.datasets.face_set import FaceSet, MixedSizesError
from kpca_face.datasets.loading import load_faces
from kpca_face.datasets.published_splits import SplitFamily, find_split_families, resolve_split_family
from kpca_face.engine.auto_values import compute_median_squared_distance
from kpca_face.engine.features.base import PIXELS
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.errors import DegenerateKernelError, UserError, format_truncated_list
from kpca_face.utils import cache
from kpca_face.utils.progress import print_notice
from kpca_face.utils.shell import quote_argument
from kpca_face.utils.text import escape_control_characters, format_count

MAX_MEDIAN_IMAGES = 1000  # Their half a million pairs estimate the median distance precisely enough.
MAX_LISTED_ITEMS = 20
BYTES_PER_MEGABYTE = 1e6


def inspect_dataset(
    source: str, size: str | None, label: str | None, settings: list[str], sheet_path: Path | None
) -> None:
    """Print a summary of the dataset `source`, and save a contact sheet at `sheet_path` unless it is None.

    Raises
    ------
    MixedSizesError
        If the image sizes are incompatible. The summary of the cropped images is printed first, because it helps
        the user to choose a size.
    """
    dataset = load_dataset(source, size, label, settings)
    try:
        faces = load_faces(dataset, report_skipped_files=False)
    except MixedSizesError as error:
        cropped_dataset = dataset.model_copy(update={"size": error.suggested_size, "fit": "crop"})
        _show_summary(load_faces(cropped_dataset, quiet=True), sheet_path)
        raise
    _show_summary(faces, sheet_path)


def _show_summary(faces: FaceSet, sheet_path: Path | None) -> None:
    """Save the contact sheet if `sheet_path` is given, and print the summary of `faces`."""
    if sheet_path:
        from kpca_face.datasets.contact_sheet import write_contact_sheet

        write_contact_sheet(faces, sheet_path)
        print_notice(f"Saved {sheet_path}")
    lines = [
        *_describe_contents(faces),
        *_describe_rejected_images(faces),
        *_describe_duplicates(faces),
        *_describe_skipped_files(faces),
    ]
    if faces.attribution:
        lines.append(faces.attribution)
    for line in lines:
        print(escape_control_characters(line))


def _describe_contents(faces: FaceSet) -> Iterator[str]:
    """Yield lines about the people, paths, image sizes, stored split and distance scale of `faces`."""
    yield f"{faces.name}: {len(faces)} images of {format_count(len(faces.people), 'person', 'people')}"
    yield f"People: {format_truncated_list(faces.people, MAX_LISTED_ITEMS)}"
    yield f"Paths: {format_truncated_list(faces.paths)}"
    class_sizes = np.bincount(faces.labels)
    if class_sizes.min() == class_sizes.max():
        yield f"Images per person: {class_sizes.min()}"
    else:
        yield f"Images per person: {class_sizes.min()} ({faces.people[class_sizes.argmin()]}) to {class_sizes.max()}"
    yield _describe_sizes(faces)
    yield from _describe_stored_splits(faces)
    if len(faces) > 1:
        yield _describe_median_distance(faces)


def _describe_stored_splits(faces: FaceSet) -> Iterator[str]:
    """Yield a line for each family of splits that the dataset defines, with the setting that selects it."""
    if faces.partitions:
        train_count = faces.partitions.count("train")
        test_count = faces.partitions.count("test")
        yield f"Stored split: {train_count} to train and {test_count} to test, with --set split.kind=stored"
        return
    try:
        families = find_split_families(faces.split_source) if faces.split_source else []
    except UserError as error:
        yield f"Stored splits: {error}"
        return
    for family in families:
        setting = "split.kind=stored" if len(families) == 1 else quote_argument(f"split.file={family.path}")
        yield _describe_split_family(family, faces, setting)


def _describe_split_family(family: SplitFamily, faces: FaceSet, setting: str) -> str:
    """Return a line with the number and sizes of the splits in `family` and `setting`, or with their error."""
    try:
        splits = resolve_split_family(family, faces)
    except UserError as error:
        return f"Stored splits: {error}"
    train_counts = _format_count_range([len(split.train) for split in splits])
    test_counts = _format_count_range([len(split.held_out) for split in splits])
    heading = "Stored split" if len(splits) == 1 else f"{len(splits)} stored splits"
    return f"{heading}: {train_counts} to train and {test_counts} to test, with --set {setting}"


def _format_count_range(counts: list[int]) -> str:
    """Return the value of `counts` if all are equal, and otherwise their range."""
    if min(counts) == max(counts):
        return str(counts[0])
    return f"{min(counts)}–{max(counts)}"


def _describe_sizes(faces: FaceSet) -> str:
    """Return a line with the original and final image sizes and the bit depth, or with the length of the vectors."""
    width, height = faces.size
    if faces.is_vectors:
        return f"Vectors of {width} numbers"
    size_counts = [f"{size[0]}x{size[1]} ({count})" for size, count in faces.original_size_counts.items()]
    line = f"Sizes: {format_truncated_list(size_counts, MAX_LISTED_ITEMS)}"
    if list(faces.original_size_counts) != [faces.size]:
        operation = "aligned" if faces.preprocessor.align else "resized"
        line += f", {operation} to {width}x{height}"
    bit_depth = "8-bit" if faces.images.dtype == np.uint8 else "more than 8 bits"
    return f"{line}; {bit_depth}"


def _describe_median_distance(faces: FaceSet) -> str:
    """Return a line with the median squared distance between at most `MAX_MEDIAN_IMAGES` evenly spaced images."""
    stride = math.ceil(len(faces) / MAX_MEDIAN_IMAGES)
    images = faces.images[::stride]
    store = FeatureStore.from_inputs({"pixels": images}, [PIXELS])
    try:
        median = compute_median_squared_distance(SamplePairs.from_stores(store, store), PIXELS)
    except DegenerateKernelError:
        median = 0
    sample_note = f" among {len(images)} of the images" if len(images) < len(faces) else ""
    return f"Median squared distance{sample_note}: {median:.5g} (the scale for sigma2)"


def _describe_rejected_images(faces: FaceSet) -> Iterator[str]:
    """Yield one line for each rejection reason, with the paths of the images that have it."""
    for reason, paths in faces.group_paths_by_rejection_reason().items():
        yield f"With {reason}: {len(paths)} ({format_truncated_list(paths, MAX_LISTED_ITEMS)})"


def _describe_duplicates(faces: FaceSet) -> Iterator[str]:
    """Yield the number of groups of identical images, then the groups, those that span several people first."""
    cross_person_lines = []
    same_person_lines = []
    for image_indices in faces.find_duplicate_groups():
        line = "  " + " = ".join(faces.paths[index] for index in image_indices[:MAX_LISTED_ITEMS])
        people = {faces.owners[index] for index in image_indices}
        if len(people) > 1:
            cross_person_lines.append(f"{line} (different people)")
        else:
            same_person_lines.append(line)
    lines = cross_person_lines + same_person_lines
    group_count = format_count(len(lines), "group")
    yield f"Duplicates: {group_count} of identical images, {len(cross_person_lines)} across people"
    yield from lines[:MAX_LISTED_ITEMS]


def _describe_skipped_files(faces: FaceSet) -> Iterator[str]:
    """Yield the number of files that the loader skipped, then one line for each reason."""
    skipped_count = sum(len(paths) for paths in faces.skipped_files.values())
    yield f"Skipped: {format_count(skipped_count, 'file')}"
    for reason, paths in faces.skipped_files.items():
        yield f"  {reason}: {len(paths)} ({format_truncated_list(paths)})"


def show_presets(name: str | None) -> None:
    """Print the YAML text of the preset `name`, or list every preset with its description if `name` is None."""
    if name:
        print(read_preset_text(name), end="")
        return
    preset_names = list_preset_names()
    name_width = max(map(len, preset_names))
    for preset_name in preset_names:
        first_line = read_preset_text(preset_name).splitlines()[0]
        print(f"{preset_name:{name_width}}  {first_line.removeprefix('# ')}")


def show_schema() -> None:
    """Print the JSON Schema of a config."""
    print(json.dumps(build_json_schema(), indent=2))


def show_cache(clear: bool) -> None:
    """Print the path and size of the disk cache, and delete it if `clear` is true."""
    path = cache.get_cache_path()
    if path is None:
        print(f"The cache is off. Unset {cache.CACHE_VARIABLE} to use or clear the default cache.")
        return
    size = f"{path.stat().st_size / BYTES_PER_MEGABYTE:.1f} MB" if path.exists() else "nothing"
    if clear:
        cache.clear_cache(path)
        message = f"Removed {size}: {path}"
    else:
        message = f"{path} holds {size}."
    print(escape_control_characters(message))
