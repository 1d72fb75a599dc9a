"""Errors for splits, groups, degradations and sweeps that cannot be run."""

from pathlib import Path

import pytest

from helpers import assert_cli_fails, write_config
from protocol_helpers import FIXED_SPLIT


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"split": {"kind": "fixed"}}, "needs split.gallery"),
        ({"split": {"gallery": "1"}}, "needs split.kind fixed"),
        ({"split": FIXED_SPLIT | {"gallery": "png"}}, "split.gallery: 'png' matches no image"),
        ({"split": FIXED_SPLIT | {"gallery": "("}}, "not a regular expression"),
        ({"split": FIXED_SPLIT | {"probes": "png"}}, "split.probes: 'png' matches no image"),
        ({"split": FIXED_SPLIT | {"probes": "/[34]"}}, "both match person1/3"),
        ({"split": FIXED_SPLIT | {"gallery": "/"}}, "one to test"),
        ({"split": FIXED_SPLIT | {"gallery": "[1-6]/1"}}, "person7, person8. Add one for each"),
        ({"split": FIXED_SPLIT, "groups": {"g": "png"}}, "groups.g: 'png' matches no image"),
        ({"split": FIXED_SPLIT, "groups": {"g": "/1"}}, "never tested"),
        ({"split": {"kind": "stored"}}, "no split of its own"),
        ({"split": {"train": "100%"}}, "share below 100%"),
        ({"split": {"kind": "k-fold", "folds": 65}}, "only 64 images"),
        ({"split": {"strangers": 4}}, "a cut-off requires 5 enrolled people"),
        ({"split": {"strangers": 2, "train": 1}}, "too few photos"),
        ({"split": {"kind": "pairs"}}, "no file of pairs"),
        ({"degrade": {"noise": 25}}, "less than or equal to 1"),
        ({"sweep": {"shrink": [0.5]}}, "greater than or equal to 1"),
        ({"sweep": {"components": [2.5]}}, "whole numbers"),
    ],
)
def test_invalid_protocol_fails_without_writing_results(settings, expected_message):
    assert expected_message in assert_cli_fails("run", write_config(**settings), "--out", "out")
    assert not Path("out").exists()
