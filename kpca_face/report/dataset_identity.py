"""Which result directories share their splits, their images or their dataset. Each is found by hashing."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from scipy.cluster.hierarchy import DisjointSet

from kpca_face.report.formatting import SYNTHETIC_DATASET_NAME
from kpca_face.report.summary import Accuracy, Condition, ResultSummary

type NamedSummaries = Mapping[str, ResultSummary]
type CellsByDirectory = dict[str, list[Accuracy]]


def group_cells_by_splits(summaries: NamedSummaries) -> list[CellsByDirectory]:
    """Return all cells, in groups that have the same images, splits, impostor count and test pairs."""
    # A directory of an older format has no `pixel_digest`, but another with the same `digest` may have recorded it.
    datasets = [summary.manifest.data for summary in summaries.values()]
    pixel_digests = {dataset.digest: dataset.pixel_digest for dataset in datasets if dataset.pixel_digest}
    groups: defaultdict[Hashable, CellsByDirectory] = defaultdict(dict)
    for name, summary in summaries.items():
        manifest = summary.manifest
        image_digest = pixel_digests.get(manifest.data.digest, manifest.data.digest)
        for training_size, split_set in summary.results.split_sets.items():
            splits = frozenset(
                (number, frozenset(training_images), frozenset(test_images))
                for number, (training_images, test_images) in split_set.to_image_sets().items()
            )
            cells = [cell for cell in summary.accuracies if cell.grid_point.get("train") == training_size]
            group = groups[image_digest, splits, manifest.split.impostor_count, manifest.split.pairs_digest]
            group.setdefault(name, []).extend(cells)
    return list(groups.values())


def get_degradation(summary: ResultSummary, accuracy: Accuracy) -> Condition:
    """Return the test condition of `accuracy` without the training size, which its splits determine."""
    return tuple((axis, value) for axis, value in summary.get_condition(accuracy.grid_point) if axis != "train")


def group_directories_by_dataset(summaries: NamedSummaries) -> list[list[str]]:
    """Return the names of `summaries`, in groups that are not independent because they have the same dataset."""
    datasets = DisjointSet(summaries)
    first_name_by_key: dict[Hashable, str] = {}
    for name, summary in summaries.items():
        for key in _list_dataset_keys(summary):
            datasets.merge(name, first_name_by_key.setdefault(key, name))
    names_by_dataset = defaultdict(list)
    for name in summaries:
        names_by_dataset[datasets[name]].append(name)
    return list(names_by_dataset.values())


def _list_dataset_keys(summary: ResultSummary) -> list[Hashable]:
    """Return keys that each identify the dataset: by its pixels, or in spite of other preprocessing by its source."""
    dataset = summary.manifest.data
    keys: list[Hashable] = [dataset.digest, dataset.pixel_digest or dataset.digest]
    if dataset.name == SYNTHETIC_DATASET_NAME:  # Its seeds give independent images with the same paths and labels.
        return keys
    if dataset.credit:  # Only a named public dataset has a credit.
        keys.append((dataset.name, dataset.credit))
    for split_set in summary.results.split_sets.values():
        keys.append((dataset.name, frozenset(split_set.person_by_image.items())))
    return keys
