"""The forms of a list of verification pairs, and its division into folds."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import assert_cli_succeeds, run_and_read_rows, write_config
from kpca_face.datasets.pair_list import PairList, read_pairs
from kpca_face.errors import UserError
from kpca_face.protocols.pair_folds import divide_pairs

PATHS = ["Ann Lee/a_1.png", "Ann Lee/a_2.png", "Bo/b_1.png", "Bo/b_2.png"]
PEOPLE = ["Ann Lee", "Ann Lee", "Bo", "Bo"]


def read_text_pairs(text):
    """Return the pairs of a file that contains `text`."""
    Path("pairs.txt").write_text(text, encoding="utf-8")
    return read_pairs(Path("pairs.txt"), PATHS, PEOPLE).pairs.tolist()


def divide_flags(flags, fold_count=None):
    """Return the line indices of each fold of a list whose pairs are genuine where `flags` is 1."""
    pairs = np.arange(len(flags)).repeat(2).reshape(-1, 2)
    folds = divide_pairs(PairList(pairs, np.array(flags, bool), None), fold_count)
    return [fold[:, 0].tolist() for fold in folds]


@pytest.mark.parametrize(
    "text",
    [
        "Bo/b_1.png Bo/b_2.png 1\nAnn Lee/a_2.png Bo/b_1.png 0",
        "C:\\set\\Bo\\b_1.jpg;./Bo/b_2.jpg;TRUE\nset/Ann Lee/a_2.jpg;Bo/b_1;FALSE",
        "1 b_1.png b_2.png\n-1 a_2.png b_1.png",
        "id,same,left,right\n7,1.0,Bo/b_1.png,Bo/b_2.png\n8,0.0,Ann Lee/a_2.png,Bo/b_1.png",
        "1\nBo\t1\t2\nAnn Lee\t2\tBo\t1",
        "name,imagenum1,imagenum2,\nBo,1,2,\nAnn Lee,2,Bo,1",
        "name1,imagenum1,name2,imagenum2,label\nBo,1,Bo,2,1\nAnn Lee,2,Bo,1,0",
    ],
)
def test_each_form_gives_same_pairs(text):
    """Paths or numbers, with any header and delimiter, select the same images."""
    assert read_text_pairs(text) == [[2, 3], [1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Bo/b_1.png Bo/b_2.png 0", "line 1: the pair is marked 0, but the set labels its images Bo and Bo"),
        ("same,a,b\n1,a_1.png,b_1.png", "line 2: the pair is marked 1"),
        ("Bo/b_1.png Bo/b_2.png 2", "not '2'"),
        ("Cy/b_1.png Bo/b_2.png 1", "no image Cy/b_1.png"),
        ("3\nBo 1 2", "promises 6 pairs, but 1"),
        ("name,imagenum1,imagenum2", "lists no pairs"),
    ],
)
def test_invalid_list_is_rejected(text, message):
    """The error names the cause."""
    with pytest.raises(UserError, match=message):
        read_text_pairs(text)


def test_folds_follow_order_of_list():
    """Equal runs imply the folds, a setting outranks them, and a sorted list is divided by kind."""
    assert divide_flags([1, 1, 0, 0] * 2) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert divide_flags([1, 1, 0, 0] * 2, 4) == [[0, 2], [1, 3], [4, 6], [5, 7]]
    assert divide_flags([1, 1, 1, 0, 0, 0, 0, 1], 2) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert divide_flags([1, 1, 1, 1, 0, 0, 0, 0], 2) == [[0, 1, 4, 5], [2, 3, 6, 7]]
    assert len(divide_flags([1, 0] * 30)) == 10
    with pytest.raises(UserError, match="Decrease it to 3"):
        divide_flags([1, 0] * 3, 4)


@given(st.permutations([0, 1] * 5), st.lists(st.integers(0, 1), max_size=20), st.integers(2, 5))
def test_folds_partition_list_evenly(flags, further_flags, fold_count):
    """Each pair is in one fold, each fold has both kinds, and the sizes differ by at most 1."""
    flags = [*flags, *further_flags]
    folds = divide_flags(flags, fold_count)
    assert sorted(np.concatenate(folds)) == list(range(len(flags)))
    assert all({flags[index] for index in fold} == {0, 1} for fold in folds)
    assert np.ptp([len(fold) for fold in folds]) <= 1


@pytest.mark.parametrize(
    ("filename", "fold_count", "expected_sizes"),
    [("pairs.csv", None, [12] * 3), ("one_fold.txt", 3, [12] * 3), ("paths.txt", None, [4] * 6 + [3] * 4)],
)
def test_public_case_tests_all_pairs(cases, no_figures, filename, fold_count, expected_sizes):
    """Each list gives its 36 pairs, and the saved result can be reported, also with folds of unequal size."""
    directory = cases / "reports/pair_lists"
    split = {"kind": "pairs", "file": str(directory / filename), "folds": fold_count}
    config = write_config({"pca": "linear"}, dataset=str(directory / "faces"), split=split, threshold=1)
    assert [int(row["total"]) for row in run_and_read_rows("run", config)] == expected_sizes
    assert f"{len(expected_sizes)} folds of" in assert_cli_succeeds("report", "out").stdout
