"""Variant spellings of a label are normalized or rejected, whatever the labels' source."""

from dataclasses import replace
from pathlib import Path

import pytest

from helpers import IS_WINDOWS, assert_cli_fails, write_npz
from inference_helpers import FACES, write_images
from kpca_face import load_faces


def write_labeled_source(kind, labels):
    """Save one image per label in a source of this `kind`, and return the arguments for `kpca-face data`."""
    if kind == "arrays":
        return [write_npz(replace(FACES.select_samples(range(len(labels))), owners=labels), "set.npz")]
    if kind == "directories":
        if IS_WINDOWS and len({label.lower() for label in labels}) < len(set(labels)):
            pytest.skip("on Windows, directory names cannot differ only in case")
        if IS_WINDOWS:  # A directory name cannot end in a space.
            labels = [label.rstrip() for label in labels]
        return [write_images([f"{label}/{index}.png" for index, label in enumerate(labels)])]
    if kind == "file names":
        return [write_images([f"{label}_{index}.png" for index, label in enumerate(labels)])]
    write_images([f"{index}.png" for index in range(len(labels))])
    if kind == "list":
        lines = [f"set/{index}.png,{label}\n" for index, label in enumerate(labels)]
        Path("list.csv").write_text("".join(lines), "utf-8")
        return ["list.csv"]
    Path("labels.txt").write_text("\n".join(["label", *labels]), "utf-8")
    return ["set", "--set", "dataset.labels=labels.txt"]


@pytest.mark.parametrize("kind", ["arrays", "directories", "file names", "list", "labels"])
@pytest.mark.parametrize("variant", ["ann lee", "Ann_Lee", "Ann Lee\x7f", "Ann Lee\u200b", "\uff21nn Lee"])
def test_variant_spellings_are_rejected_in_every_source(kind, variant):
    """Labels that differ only in case, separator, width or an invisible character fail, and both are quoted."""
    message = assert_cli_fails("data", *write_labeled_source(kind, ["Ann Lee", variant, "Bo", "Bo"]))
    assert "'Ann Lee'" in message
    assert repr(variant) in message


@pytest.mark.parametrize("kind", ["arrays", "directories", "list"])
def test_whitespace_and_unicode_composition_do_not_split_a_person(kind):
    [source] = write_labeled_source(kind, ["Zoë Wu", "Zoe\u0308  Wu ", "Bo", "Bo"])
    assert sorted(load_faces(source).people) == ["Bo", "Zoë Wu"]
