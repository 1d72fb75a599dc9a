"""The ranking of methods over result directories, with the dataset as the sampling unit."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from kpca_face.report.dataset_identity import (
    NamedSummaries,
    get_degradation,
    group_cells_by_splits,
    group_directories_by_dataset,
)
from kpca_face.report.rank_statistics import (
    FriedmanResult,
    compute_critical_difference,
    compute_min_dataset_count,
    rank_scores,
    run_friedman_test,
)
from kpca_face.report.summary import ACCURACY_DECIMALS, Accuracy

# Fewer decimals than each accuracy has, so that equal means of rounded accuracies tie.
SCORE_DECIMALS = ACCURACY_DECIMALS - 2

type RateByMethod = dict[str, float]


@dataclass(frozen=True)
class Ranking:
    """The scores of the methods that can be ranked, and the tests of their ranks.

    Attributes
    ----------
    methods : list of str
    datasets : list of list of str
        The names of the result directories of each dataset.
    scores : ndarray of shape (dataset_count, method_count)
        The mean accuracy in percent.
    reference : str or None
        The one of `methods` that the others are tested against.
    omitted_methods : list of str
        The methods that have no accuracy on some dataset.
    incomplete_directories : list of str
        The directories of the datasets on which a test condition is omitted, because a method has no accuracy in it.
    """

    methods: list[str]
    datasets: list[list[str]]
    scores: np.ndarray
    reference: str | None
    omitted_methods: list[str]
    incomplete_directories: list[str]

    @cached_property
    def ranks(self) -> np.ndarray:
        """The rank of each of `scores` within its dataset."""
        return rank_scores(self.scores)

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """The mean rank by method, in ascending order."""
        rank_by_method = dict(zip(self.methods, self.ranks.mean(axis=0).tolist(), strict=True))
        return {method: rank_by_method[method] for method in sorted(self.methods, key=rank_by_method.__getitem__)}

    @cached_property
    def friedman(self) -> FriedmanResult | None:
        """The Friedman test, or None if there are too few datasets."""
        if len(self.datasets) < compute_min_dataset_count(len(self.methods)):
            return None
        return run_friedman_test(self.ranks)

    @property
    def has_post_hoc_test(self) -> bool:
        """Whether single methods may be compared, because the Friedman test is significant."""
        return self.friedman is not None and self.friedman.is_significant

    @cached_property
    def critical_difference(self) -> float:
        """The smallest significant difference of two mean ranks."""
        return compute_critical_difference(len(self.methods), len(self.datasets), self.reference is not None)

    def find_cliques(self) -> list[list[str]]:
        """Return the maximal groups of two or more methods with no significant difference, each in order of rank.

        Unless the Friedman test is significant, there is no post-hoc test, and the only group has all methods.
        """
        methods = list(self.mean_ranks)
        if not self.has_post_hoc_test:
            return [methods]
        cliques: list[list[str]] = []
        for index, method in enumerate(methods):
            clique = [other for other in methods[index:] if not self.are_different(method, other)]
            is_maximal = not cliques or clique[-1] != cliques[-1][-1]
            if len(clique) > 1 and is_maximal:
                cliques.append(clique)
        return cliques

    def are_different(self, first_method: str, second_method: str) -> bool:
        """Return whether the mean ranks of two methods differ by at least `critical_difference`."""
        return abs(self.mean_ranks[first_method] - self.mean_ranks[second_method]) >= self.critical_difference


def rank_methods(summaries: NamedSummaries, reference: str | None) -> Ranking | None:
    """Return the ranking of the methods that have an accuracy on every dataset, or None without two such methods.

    A method's score on a dataset is its mean accuracy over the test conditions in which every ranked method has one.
    """
    datasets = group_directories_by_dataset(summaries)
    conditions_by_dataset = _collect_rates(summaries, datasets)
    all_methods = list(dict.fromkeys(method for summary in summaries.values() for method in summary.methods))
    methods = all_methods
    for conditions in conditions_by_dataset:
        if rated_methods := set().union(*conditions):
            methods = [method for method in methods if method in rated_methods]
    ranked_datasets = []
    scores = []
    incomplete_directories = []
    for names, conditions in zip(datasets, conditions_by_dataset, strict=True):
        complete_conditions = [accuracies for accuracies in conditions if accuracies.keys() >= set(methods)]
        if len(complete_conditions) < len(conditions):
            incomplete_directories += names
        if complete_conditions:
            ranked_datasets.append(names)
            scores.append([fmean(accuracies[method] for accuracies in complete_conditions) for method in methods])
    if len(methods) < 2 or not scores:
        return None
    return Ranking(
        methods,
        ranked_datasets,
        np.round(scores, SCORE_DECIMALS),
        reference=reference if reference in methods else None,
        omitted_methods=[method for method in all_methods if method not in methods],
        incomplete_directories=incomplete_directories,
    )


def _collect_rates(summaries: NamedSummaries, datasets: list[list[str]]) -> list[list[RateByMethod]]:
    """Return, for each of `datasets` and each of its test conditions, the result of `_average_cells`."""
    dataset_index_by_name = {name: index for index, names in enumerate(datasets) for name in names}
    conditions_by_dataset: list[list[RateByMethod]] = [[] for _ in datasets]
    for cells_by_directory in group_cells_by_splits(summaries):
        cells_by_condition: defaultdict[Hashable, list[Accuracy]] = defaultdict(list)
        for name, cells in cells_by_directory.items():
            summary = summaries[name]
            for cell in cells:
                # The description of the splits includes any degradation that is not swept.
                cells_by_condition[summary.manifest.split.description, get_degradation(summary, cell)].append(cell)
        dataset_index = dataset_index_by_name[next(iter(cells_by_directory))]
        conditions_by_dataset[dataset_index] += map(_average_cells, cells_by_condition.values())
    return conditions_by_dataset


def _average_cells(cells: list[Accuracy]) -> RateByMethod:
    """Return the mean accuracy of each method over its `cells`, without the methods that have a degenerate cell.

    Selecting the best threshold or setting instead would use the test images, and favor methods with more of them.
    """
    cells_by_method = defaultdict(list)
    for cell in cells:
        cells_by_method[cell.method].append(cell)
    return {
        method: fmean(cell.mean for cell in method_cells)
        for method, method_cells in cells_by_method.items()
        if not any(cell.degenerate_reason for cell in method_cells)
    }
