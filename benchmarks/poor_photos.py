"""Open-set rates of the `photos` preset on degraded photos, and what the quality penalties cost on other photos.

python benchmarks/poor_photos.py [--tuning] [--cache DIRECTORY]

Each gallery is scored three ways: "before" by the plain cosine, "after" with the penalties, and "format 2" with
the references' qualities unknown. Rates are in %. ± is a standard error with the probes' people as the unit, and
that of a change is paired. It omits the variance that is due to the choice of galleries.
"""

import argparse
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from cutoffs import MAX_PHOTO_COUNT, is_calibration_person
from degradations import DEGRADATIONS, SLIGHT_BLUR_SIGMA, blur_photo
from disguises import Portrait, apply_disguise, draw_scarf, draw_sunglasses
from harness import print_header, print_row, resolve_data_directory
from kpca_face.config import load_config
from kpca_face.config.method_specs import build_method_spec
from kpca_face.datasets.face_set import DatasetIndex, FaceSet
from kpca_face.datasets.images import LazyImage
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.protocols.decision import select_policy
from kpca_face.protocols.open_set import OpenSetScorer, find_impostors
from kpca_face.protocols.quality import MAX_REQUIRED_QUALITY, is_enrollable
from kpca_face.protocols.scorer import DetailLevel
from kpca_face.protocols.split import Split
from kpca_face.utils.cache import enable_cache
from kpca_face.utils.parallel import ThreadWorkers, limit_blas_threads

SEED = 20270207  # Not used to choose any constant.
DISGUISE_SEED = 20270108
LFW_PERSON_COUNT = 90
CLEAN_PHOTO_COUNT = 4  # Per LFW person. The next photo is degraded.
ORL_PERSON_COUNT = 20
DRAW_COUNT = 20
SPEC = build_method_spec(load_config("photos"), "photos")
POLICY = select_policy(SPEC.features)
rng = np.random.default_rng(SEED)


class Sample(NamedTuple):
    person: str
    kind: str
    photo: Image.Image


class Trials(NamedTuple):
    """Per probe: its person, whether it is an impostor, and whether it got a name (the correct one, if enrolled)."""

    labels: np.ndarray
    is_impostor: np.ndarray
    outcomes: np.ndarray  # Columns: before, after, format 2.

    def select_probes(self, mask: np.ndarray) -> Trials:
        return Trials(*(values[mask] for values in self))

    def format_means(self) -> list[str]:
        """Return the three rates, each with its standard error."""
        return [self._format_mean(column) for column in self.outcomes.T]

    def format_changes(self) -> list[str]:
        """Return the rate before, and the paired changes from it to the other two."""
        before, after, format_2 = self.outcomes.T.astype(float)
        return [self._format_mean(before), *(self._format_mean(rates - before, "+") for rates in (after, format_2))]

    def _format_mean(self, values: np.ndarray, sign: str = "") -> str:
        """Return the mean of `values` and its cluster-robust standard error, with a cluster per person."""
        _, clusters = np.unique(self.labels, return_inverse=True)
        residual_sums = np.bincount(clusters, values - values.mean())
        standard_error = residual_sums.std(ddof=1) * np.sqrt(len(residual_sums)) / len(values)
        return f"{100 * values.mean():{sign}.1f} ± {100 * standard_error:.1f}"


@dataclass(frozen=True)
class FeatureSet:
    """The features of some photos, with the person and the kind of each."""

    data: FeatureStore
    faces: FaceSet
    kinds: np.ndarray

    @classmethod
    def from_samples(cls, samples: Iterable[Sample]) -> FeatureSet:
        people, kinds, photos = zip(*samples, strict=True)
        preprocessor = Preprocessor(align=True, color=True)
        workers = ThreadWorkers()
        images = [LazyImage("photo", np.asarray(photo)) for photo in photos]
        detected_faces = workers.map_items(lambda image: preprocessor.extract_faces(image)[0], images)
        dataset_index = DatasetIndex([str(index) for index in range(len(people))], people)
        faces = FaceSet.from_faces("photos", dataset_index, preprocessor, enumerate(detected_faces))
        features = list(dict.fromkeys(SPEC.features + POLICY.features))
        return cls(FeatureStore.from_inputs(faces.inputs, features, mapper=workers.map_items), faces, np.array(kinds))

    @property
    def qualities(self) -> np.ndarray:
        return self.data.vectors[POLICY.quality][:, 0]

    def run_trials(self, person_count: int, photo_counts: dict[str, int], probe_kind: str) -> Trials:
        """Return the trials of `DRAW_COUNT` random galleries, whose people each have `photo_counts` of each kind."""
        galleries = (self._draw_gallery(person_count, photo_counts) for _ in range(DRAW_COUNT))
        trials = [self._score_gallery(train, probe_kind) for train in galleries]
        return Trials(*map(np.concatenate, zip(*trials, strict=True)))

    def _draw_gallery(self, person_count: int, photo_counts: dict[str, int]) -> np.ndarray:
        """Return the sorted indices of a random gallery, among the photos in which a face was detected."""
        is_available = ~np.isin(np.arange(len(self.kinds)), self.faces.no_face_indices)
        albums = []
        for person in rng.permutation(len(self.faces.people)):
            album = []
            for kind, photo_count in photo_counts.items():
                candidates = np.flatnonzero(is_available & (self.faces.labels == person) & (self.kinds == kind))
                album.extend(rng.permutation(candidates)[:photo_count])
            if len(album) == sum(photo_counts.values()):
                albums.append(album)
        return np.sort(albums[:person_count], axis=None)

    def _score_gallery(self, train: np.ndarray, probe_kind: str) -> Trials:
        labels = self.faces.labels
        test = np.setdiff1d(np.flatnonzero(self.kinds == probe_kind), train)
        scorer = OpenSetScorer(detail_level=DetailLevel.PREDICTIONS, false_accept_rate=POLICY.default_false_accept)
        split = Split(
            labels,
            np.arange(len(labels)),
            train,
            test,
            no_face_indices=self.faces.no_face_indices,
        )
        model = scorer.fit_model(SPEC, PairwiseCache(self.data), split)
        unpenalized_qualities = np.full_like(self.qualities, MAX_REQUIRED_QUALITY)
        format_2_qualities = self.qualities.copy()
        format_2_qualities[train] = np.nan
        outcomes = []
        for qualities in unpenalized_qualities, self.qualities, format_2_qualities:
            data = replace(self.data, vectors={**self.data.vectors, POLICY.quality: qualities[:, None]})
            predictions = np.array(scorer.score_model(model, SPEC, PairwiseCache(data), split)[0].predictions)
            outcomes.append(np.where(find_impostors(split), predictions >= 0, predictions == labels[test]))
        return Trials(labels[test], find_impostors(split), np.column_stack(outcomes))


def read_photo(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


def list_lfw_albums(is_tuning: bool) -> list[list[Path]]:
    """Return the photo paths of each of `LFW_PERSON_COUNT` people."""
    albums = []
    for directory in sorted(resolve_data_directory().glob("lfw/*/")):
        paths = sorted(directory.iterdir())
        has_suitable_count = CLEAN_PHOTO_COUNT < len(paths) <= MAX_PHOTO_COUNT
        if has_suitable_count and is_calibration_person(directory.name, len(paths)) == is_tuning:
            albums.append(paths)
    return albums[:LFW_PERSON_COUNT]


def generate_lfw_samples(is_tuning: bool) -> Iterator[Sample]:
    for paths in list_lfw_albums(is_tuning):
        person = paths[0].parent.name
        for path in paths[:CLEAN_PHOTO_COUNT]:
            yield Sample(person, "clean", read_photo(path))
        for kind, degrade_photo in DEGRADATIONS.items():
            yield Sample(person, kind, degrade_photo(read_photo(paths[CLEAN_PHOTO_COUNT]), rng))


def generate_slightly_blurred_samples(is_tuning: bool) -> Iterator[Sample]:
    for paths in list_lfw_albums(is_tuning):
        person = paths[0].parent.name
        for path in paths[:2]:
            yield Sample(person, "clean", read_photo(path))
        for path in paths[2:5]:
            yield Sample(person, "slightly blurred", blur_photo(read_photo(path), rng, SLIGHT_BLUR_SIGMA))


def generate_yale_samples(is_tuning: bool) -> Iterator[Sample]:
    first_index = 0 if is_tuning else 1
    for directory in sorted(resolve_data_directory().glob("yaleb/*/"))[first_index::2]:
        for path in sorted(directory.glob("*P00A*.pgm")):
            yield Sample(directory.name, "any light", read_photo(path))


def generate_disguise_samples(is_tuning: bool) -> Iterator[Sample]:
    disguise_rng = np.random.default_rng(DISGUISE_SEED)
    first_number = 1 if is_tuning else 1 + ORL_PERSON_COUNT
    for number in range(first_number, first_number + ORL_PERSON_COUNT):
        paths = sorted(resolve_data_directory().glob(f"orl/s{number}/*.pgm"))
        for path in paths[:2]:
            yield Sample(str(number), "clean", read_photo(path))
        for path, draw_disguise in zip(paths[2:], [draw_sunglasses, draw_scarf] * 4, strict=True):
            photo = apply_disguise(Portrait.from_path(path), draw_disguise(disguise_rng))
            yield Sample(str(number), "disguised", photo)


def print_degraded_impostor_rates(lfw: FeatureSet, person_count: int, clean_photo_count: int) -> None:
    print(f"\nDegraded impostors accepted: {person_count} people with {clean_photo_count} clean photos and 1 degraded.")
    print_header("degradation", "before", "after", "format 2", "photos too poor to enroll")
    for kind in DEGRADATIONS:
        trials = lfw.run_trials(person_count, {"clean": clean_photo_count, kind: 1}, kind)
        rejected_fraction = 1 - is_enrollable(lfw.qualities[lfw.kinds == kind]).mean()
        print_row(kind, *trials.select_probes(trials.is_impostor).format_means(), f"{100 * rejected_fraction:.0f}")


def print_rate_changes(title: str, features: FeatureSet, person_count: int, photo_count: int, *kinds: str) -> None:
    """Print a row for references of the first of `kinds` and probes of the last."""
    trials = features.run_trials(person_count, {kinds[0]: photo_count}, kinds[-1])
    identified_cells = trials.select_probes(~trials.is_impostor).format_changes()
    impostor_cells = trials.select_probes(trials.is_impostor).format_changes()
    print_row(title, f"{person_count} × {photo_count}", *identified_cells, *impostor_cells)


def print_enrollment_rejections(yale: FeatureSet) -> None:
    rejected_indices = np.flatnonzero(~is_enrollable(yale.qualities))
    print(f"\nYale B photos too poor to enroll: {len(rejected_indices)} of {len(yale.qualities)}")
    for index in rejected_indices:
        mean_level = yale.faces.inputs["colour"][index].mean()
        print(f"quality {yale.qualities[index]:.1f}, mean gray level {mean_level:.1f} of 255")


def run_benchmark(is_tuning: bool) -> None:
    lfw = FeatureSet.from_samples(generate_lfw_samples(is_tuning))
    print_degraded_impostor_rates(lfw, person_count=10, clean_photo_count=2)
    print_degraded_impostor_rates(lfw, person_count=3, clean_photo_count=0)
    change_titles = "change", "change in format 2"
    print_header("set", "people × photos", "identified before", *change_titles, "impostors before", *change_titles)
    for person_count, photo_count in (3, 1), (3, 3), (50, 1), (50, 3):
        print_rate_changes("LFW, clean", lfw, person_count, photo_count, "clean")
    yale = FeatureSet.from_samples(generate_yale_samples(is_tuning))
    for person_count, photo_count in (3, 1), (14, 1), (14, 3), (14, 12):
        print_rate_changes("Yale B, any light", yale, person_count, photo_count, "any light")
    disguises = FeatureSet.from_samples(generate_disguise_samples(is_tuning))
    print_rate_changes("ORL, painted sunglasses or scarf", disguises, 15, 2, "clean", "disguised")
    blurred = FeatureSet.from_samples(generate_slightly_blurred_samples(is_tuning))
    print_rate_changes("LFW, slightly blurred probes", blurred, 10, 2, "clean", "slightly blurred")
    print_rate_changes("LFW, all slightly blurred", blurred, 10, 2, "slightly blurred")
    print_enrollment_rejections(yale)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tuning", action="store_true", help="use the people on whom the constants were chosen")
    parser.add_argument("--cache", metavar="DIRECTORY", help="keep the networks' outputs here for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["KPCA_FACE_CACHE"] = arguments.cache or temporary_directory
        with enable_cache(), limit_blas_threads(1):
            run_benchmark(arguments.tuning)


if __name__ == "__main__":
    main()
