"""Command-line options that occur more than once."""

import pytest

from helpers import assert_cli_fails, assert_cli_succeeds, write_config


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("train --data a --data b --model m.npz", "--data"),
        ("train --data a --model m.npz --model=n.npz", "--model"),
        ("train --method x --data a --model m.npz --method y", "--method"),
        ("run --out a --out b", "--out"),
        ("sweep --sigma2 --data a --b 1,2 --data b", "--data"),
        ("data synthetic --size 8x8 --size 9x9", "--size"),
        ("predict m.npz x.png --format csv --format json", "--format"),
    ],
)
def test_repeated_single_value_option_is_rejected(command, option):
    assert f"{option} is given 2 times" in assert_cli_fails(*command.split())


def test_flags_and_multi_value_options_can_be_repeated():
    """A run succeeds with both --no-report and --set given twice."""
    options = ["--no-report", "--no-report", "--set", "threshold=1", "--set", "name=x"]
    assert assert_cli_succeeds("run", write_config(), *options).stdout
