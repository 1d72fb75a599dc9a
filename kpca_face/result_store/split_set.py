"""The train/test splits that are saved in splits.csv."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class SplitSet:
    """The splits for one training size.

    Attributes
    ----------
    person_by_image
        The label of each image path.
    splits
        The image paths, by split number and then by role: `train`, `test` or `duplicate`.
    """

    person_by_image: dict[str, str]
    splits: dict[int, dict[str, list[str]]] = field(default_factory=dict)

    @cached_property
    def test_counts_by_person(self) -> dict[str, int]:
        """The number of test images of each person, summed over the splits and sorted by name."""
        test_counts: Counter[str] = Counter()
        for split in self.splits.values():
            test_counts.update(self.person_by_image[image] for image in split["test"])
        return dict(sorted(test_counts.items()))

    @cached_property
    def test_image_count(self) -> int:
        """The number of distinct images that any split tests."""
        test_images: set[str] = set()
        for split in self.splits.values():
            test_images.update(split["test"])
        return len(test_images)

    @cached_property
    def enrolled_people(self) -> dict[int, set[str]]:
        """The people who have a training image, by split number."""
        people_by_split = {}
        for number, split in self.splits.items():
            people_by_split[number] = {self.person_by_image[image] for image in split["train"]}
        return people_by_split

    @cached_property
    def has_repeated_person(self) -> bool:
        """Whether any split trains on more than one image of a person."""
        return any(len(split["train"]) > len(self.enrolled_people[number]) for number, split in self.splits.items())

    @cached_property
    def repeat_counts(self) -> Counter[int]:
        """The number of occurrences of each distinct split that has test images, by its lowest split number."""
        first_numbers: dict[tuple[tuple[str, ...], tuple[str, ...]], int] = {}
        repeat_counts: Counter[int] = Counter()
        for number, split in sorted(self.splits.items()):
            if not split["test"]:
                continue
            training_images = tuple(sorted(split["train"]))
            test_images = tuple(sorted(split["test"]))
            first_number = first_numbers.setdefault((training_images, test_images), number)
            repeat_counts[first_number] += 1
        return repeat_counts

    @cached_property
    def is_random(self) -> bool:
        """Whether the splits resemble repeated random draws, rather than the folds or conditions of one test.

        Random draws have different training sets of equal size, and test some image more than once.
        """
        distinct_splits = [self.splits[number] for number in self.repeat_counts]
        training_sets = {tuple(sorted(split["train"])) for split in distinct_splits}
        training_set_sizes = {len(images) for images in training_sets}
        test_count = sum(len(split["test"]) for split in distinct_splits)
        return len(training_sets) > 1 and len(training_set_sizes) == 1 and test_count > self.test_image_count

    def to_image_sets(self) -> dict[int, tuple[set[str], set[str]]]:
        """Return the training paths and the test paths by split number, for a comparison that ignores their order."""
        return {number: (set(split["train"]), set(split["test"])) for number, split in self.splits.items()}
