"""Paired comparisons of methods in real experiments, and the sentences that report them."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import kpca_face
from helpers import assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config

WEAK_AND_STRONG_METHODS = {"weak": {"kernel": "linear", "components": 1}, "strong": "linear"}
PERSON_COUNT = 20
DATASET = {"name": "synthetic", "people": PERSON_COUNT, "images": 6, "size": "16x16"}

pytestmark = pytest.mark.usefixtures("no_figures")


def write_splits(splits):
    """Write a split file and return its config. A split is the (train, test) image numbers of every person."""
    lines = ["split,image,person,role\n"]
    for split_index, partitions in enumerate(splits):
        for role, image_numbers in zip(["train", "test"], partitions, strict=True):
            for person, image_number in product(range(1, PERSON_COUNT + 1), image_numbers):
                lines.append(f"{split_index},person{person}/{image_number},person{person},{role}\n")
    Path("saved.csv").write_text("".join(lines), encoding="utf-8")
    return {"file": "saved.csv"}


def run_comparison(split, output_directory="out"):
    """Compare a weak with a strong method. Return the statistics in comparisons.csv, and the printed output."""
    config = write_config(WEAK_AND_STRONG_METHODS, dataset=DATASET, split=split, threshold=1)
    output = assert_cli_succeeds("run", config, "--out", output_directory).stdout
    [row] = read_csv_rows(f"{output_directory}/comparisons.csv")
    return {column: float(row[column]) for column in ("difference", "low", "high", "p")}, output


def compute_standard_error(values, prior_variance):
    """Return the standard error and degrees of freedom of the mean of `values`, shaped (splits, people)."""
    split_count, person_count = values.shape
    person_variance = stats.sem(values.mean(axis=0)) ** 2 + prior_variance
    split_variance = stats.sem(values.mean(axis=1)) ** 2
    variance = person_variance + split_variance
    denominator = person_variance**2 / (person_count - 1) + split_variance**2 / (split_count - 1)
    return np.sqrt(variance), variance**2 / denominator


def test_best_preset_significantly_beats_eigenfaces_with_one_training_image(data):
    """In the `baselines` preset, the interval of eigenfaces minus best contains -22 points, with Holm p < 1e-8."""
    results = kpca_face.run("baselines", settings=["split.train=1", "threshold=1"], out="out", report=True)
    row = read_csv_rows(results.folder / "comparisons.csv")[0]
    assert (row["method"], row["against"]) == ("eigenfaces", "best")
    assert -30 < float(row["low"]) < -22 < float(row["high"]) < -15
    assert float(row["adjusted_p"]) < 1e-8


def test_p_value_and_intervals_match_documented_formulas():
    """The paired t-test and the Wilson interval match a recomputation, and five splits get no "only" caveat."""
    comparison, output = run_comparison({"train": 2, "repeats": 5})
    predictions = read_csv_rows("out/predictions.csv")
    is_correct = [row["person"] == row["predicted"] for row in predictions]
    weak, strong = np.reshape(is_correct, (2, 5, PERSON_COUNT, 4)).mean(axis=3)  # method, split, person, image

    differences = strong - weak
    mean_difference = differences.mean()
    person_differences = differences.mean(axis=0).round(12)
    typical_square = np.mean(person_differences[person_differences != 0] ** 2)
    prior_variance = 3 * typical_square / PERSON_COUNT / (PERSON_COUNT - 1)
    standard_error, degrees_of_freedom = compute_standard_error(differences, prior_variance)
    expected_p_value = 2 * stats.t.sf(mean_difference / standard_error, degrees_of_freedom)
    expected_interval = stats.t.interval(0.95, degrees_of_freedom, 100 * mean_difference, 100 * standard_error)
    assert comparison["difference"] == pytest.approx(100 * mean_difference)
    assert comparison["p"] == pytest.approx(expected_p_value, rel=1e-3)
    assert (comparison["low"], comparison["high"]) == pytest.approx(expected_interval, abs=1e-3)

    standard_error, degrees_of_freedom = compute_standard_error(weak, prior_variance=0)
    image_count = len({row["image"] for row in predictions})
    effective_size = min(weak.mean() * (1 - weak.mean()) / standard_error**2, image_count)
    for column in "low", "high":
        limit = float(read_csv_rows("out/rates.csv")[0][column]) / 100
        score_statistic = abs(limit - weak.mean()) / np.sqrt(limit * (1 - limit) / effective_size)
        assert score_statistic == pytest.approx(stats.t.ppf(0.975, degrees_of_freedom), rel=1e-3)
    assert "only" not in output


@pytest.mark.parametrize(
    "split", [{"train": 3, "repeats": 4}, {"kind": "first", "train": 3}, {"kind": "leave-one-out"}]
)
def test_better_method_is_significant_and_identical_method_is_not(split):
    """The output and comparisons files agree on this, and only a single split gets the one-split caveat."""
    config = write_config(WEAK_AND_STRONG_METHODS | {"copy": "linear"}, dataset=DATASET, split=split, threshold=1)
    output = assert_cli_succeeds("run", config, "--out", "out").stdout
    assert "2 of 3 paired differences are significant" in output
    assert ("about this one split only" in output) == (split.get("kind") == "first")
    body_lines = Path("out/comparisons.md").read_text(encoding="utf-8").splitlines()[4:7]
    better_row, _, identical_row = (list(map(str.strip, line.split("|")))[1:-1] for line in body_lines)
    assert better_row[:2] == ["strong", "weak"]
    assert better_row[2].startswith("+")
    assert better_row[-1] == "yes"
    assert identical_row[:3] == ["copy", "strong", "+0.00"]
    assert identical_row[-2:] == ["1.000", "no"]
    assert float(read_csv_rows("out/comparisons.csv")[2]["margin"]) > 0.5


def test_repeating_splits_does_not_change_statistics():
    """Duplicates of a split count once and keep the one-split caveat; a distinct split changes the statistics."""
    first_split = ([1, 2], [3, 4, 5, 6])
    second_split = ([3, 4], [1, 2, 5, 6])
    one_split, _ = run_comparison(write_splits([first_split]), "one")
    one_split_repeated, output = run_comparison(write_splits([first_split] * 10), "one-repeated")
    assert one_split_repeated == one_split
    assert "this one split" in output
    two_splits, _ = run_comparison(write_splits([first_split, second_split]), "two")
    two_splits_repeated, _ = run_comparison(write_splits([first_split, second_split] * 5), "two-repeated")
    assert two_splits_repeated == two_splits != one_split


def test_partitioning_test_images_into_splits_does_not_change_statistics():
    """Splits with the same training images are pooled, stay significant, and get the "these splits only" caveat."""
    unpartitioned, _ = run_comparison(write_splits([([1, 2], [3, 4, 5, 6])]), "unpartitioned")
    partitioned, output = run_comparison(write_splits([([1, 2], [3]), ([1, 2], [4, 5, 6])]), "partitioned")
    assert partitioned == unpartitioned
    assert partitioned["p"] < 0.001
    assert "these splits only" in output


def test_saved_splits_and_sweep_cell_reproduce_statistics_of_run():
    expected, _ = run_comparison({"train": 2, "repeats": 4})
    from_saved_splits, _ = run_comparison({"file": "out/splits.csv"}, "reused")
    assert from_saved_splits == expected
    assert_cli_succeeds("sweep", "out/config.yaml", "--train", "2,3", "--out", "swept")
    sweep_row = read_csv_rows("swept/comparisons.csv")[0]
    assert {column: float(sweep_row[column]) for column in expected} == expected


def test_pair_without_swept_parameter_is_counted_once():
    """Two methods without sigma2 are compared once, with a blank sigma2, so three values give 7 pairs, not 9."""
    methods = WEAK_AND_STRONG_METHODS | {"kpca": "gaussian"}
    config = write_config(methods, threshold=1, split={"kind": "first", "train": 3})
    output = assert_cli_succeeds("sweep", config, "--sigma2", "3,10,30", "--out", "out").stdout
    assert "of 7 paired differences" in output
    assert [row["sigma2"] for row in read_csv_rows("out/comparisons.csv") if row["method"] == "strong"] == [""]


def test_people_csv_counts_predictions_per_person():
    """people.csv has a row per method and person, whose `correct` and `total` agree with predictions.csv."""
    run_and_read_rows("run", write_config(threshold=0.8))
    predictions = read_csv_rows("out/predictions.csv")
    person_rows = read_csv_rows("out/people.csv")
    for row in person_rows:
        predicted_labels = [
            prediction["predicted"]
            for prediction in predictions
            if (prediction["method"], prediction["person"]) == (row["method"], row["person"])
        ]
        assert int(row["correct"]) == predicted_labels.count(row["person"])
        assert int(row["total"]) == len(predicted_labels)
    assert len(person_rows) == 16


def test_compare_pairs_results_that_differ_only_in_external_features(face_directory):
    """`compare` prints paired differences for two runs on the same images, although one also loads a feature file."""
    paths = kpca_face.load_faces(face_directory).paths
    Path("vectors.csv").write_text(
        "".join(f"{path},{index}.5,1.5\n" for index, path in enumerate(paths)), encoding="utf-8"
    )
    config = write_config({"pca": "linear"}, threshold=1, dataset={"path": str(face_directory)})
    kpca_face.run(config, out="plain")
    kpca_face.run(config, settings={"dataset.features": {"extra": "vectors.csv"}}, out="extended")
    assert "Paired differences" in assert_cli_succeeds("compare", "plain", "extended").stdout
