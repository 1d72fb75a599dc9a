"""The presets for published protocols, on the real datasets."""

import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np

import kpca_face
from kpca_face.config import load_config

YALE_B_SUBSET_BOUNDARIES = [12, 25.5, 52, 77.5]  # The angle in degrees between the light and the camera axis.
LFW_BLOCK_SIZE = 300  # Each fold has one block of genuine pairs, and then one of impostor pairs.


def assert_sface_outperforms_eigenfaces(results):
    """Check that the accuracy of SFace is above 95%, and that of eigenfaces is below it."""
    accuracies = {row["method"]: row["rate"] for row in results.rows("rates")}
    assert accuracies["sface"] > 95 > accuracies["eigenfaces"]


def test_yale_b_subset_patterns_match_lighting_angles(data):
    """Each image matches only the pattern of its angle's subset, and the five subsets have the expected sizes."""
    preset = load_config("yaleb-subsets")
    patterns = [preset.split.gallery, *preset.groups.values()]
    subset_sizes = Counter()
    for path in data.glob("yaleb/*/*P00A*.pgm"):
        azimuth, elevation = np.radians([int(degrees) for degrees in re.findall(r"[-+]\d+", path.name)])
        angle = np.degrees(np.arccos(np.cos(azimuth) * np.cos(elevation)))
        subset = np.searchsorted(YALE_B_SUBSET_BOUNDARIES, angle)
        assert [index for index, pattern in enumerate(patterns) if re.search(pattern, path.name)] == [subset]
        subset_sizes[subset] += 1
    assert [subset_sizes[subset] for subset in range(5)] == [263, 456, 455, 526, 714]


def test_yale_conditions_preset_shows_pca_sensitivity_to_lighting(data):
    """PCA is below 50% under changed lighting, where the method best is above, and over 85% on expressions."""
    rows = kpca_face.run("yale-conditions").rows("group-rates")
    accuracies = {(row["method"], row["group"]): row["rate"] for row in rows}
    assert accuracies["pca", "lighting"] < 50 < accuracies["best", "lighting"]
    assert accuracies["pca", "expressions"] > 85


def test_lfw_preset_runs_on_subset_of_pairs(data, networks):
    """The full dataset takes minutes, and scripts/protocols.sh runs it."""
    pair_lines = (data / "lfw/pairs.txt").read_text(encoding="utf-8").splitlines(keepends=True)[1:]
    subset_lines = ["3 12\n"]
    for start in range(0, 6 * LFW_BLOCK_SIZE, LFW_BLOCK_SIZE):
        subset_lines += pair_lines[start : start + 12]
    Path("pairs.txt").write_text("".join(subset_lines), encoding="utf-8")
    assert_sface_outperforms_eigenfaces(kpca_face.run("lfw", settings={"split.file": "pairs.txt"}))


def test_yale_b_preset_runs_on_subset_of_people(data, networks):
    """The full dataset takes minutes, and scripts/protocols.sh runs it."""
    for person in ["yaleB01", "yaleB02", "yaleB03"]:
        shutil.copytree(data / "yaleb" / person, Path("subset", person))
    assert_sface_outperforms_eigenfaces(kpca_face.run("yaleb-subsets", data="subset"))
