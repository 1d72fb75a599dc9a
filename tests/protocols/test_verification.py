"""Verification on a list of image pairs."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, run_and_read_rows, write_config, write_pairs
from protocol_helpers import assert_roc_measures_match_sklearn

FOLD_COUNT = 3
PEOPLE_PER_FOLD = 2
PAIRS_PER_FOLD = 60


def test_verification_equals_sklearn_pca_fitted_on_other_folds(faces, face_directory):
    """Scores, counts and ROC measures match, the threshold is optimal on the other folds, and `report` agrees."""
    methods = {"pca": {"kernel": "linear", "components": 8}}
    config = write_config(methods, dataset="faces", threshold=1, split={"kind": "pairs"})
    write_pairs(faces.people, FOLD_COUNT, filename=face_directory / "pairs.txt")
    output = assert_cli_succeeds("run", config, "--out", "out").stdout

    results = kpca_face.Results("out")
    score_rows = results.rows("scores")
    first_indices = [faces.paths.index(row["image"].removesuffix(".png")) for row in score_rows]
    second_indices = [faces.paths.index(row["against"].removesuffix(".png")) for row in score_rows]
    is_genuine = faces.labels[first_indices] == faces.labels[second_indices]
    pair_folds = np.repeat(np.arange(FOLD_COUNT), PAIRS_PER_FOLD)
    pixels = faces.images.reshape(len(faces), -1) / 255
    for fold, run in enumerate(results.runs):
        pca = PCA(8, svd_solver="full").fit(pixels[faces.labels // PEOPLE_PER_FOLD != fold])
        projections = normalize(pca.transform(pixels))
        cosines = (projections[first_indices] * projections[second_indices]).sum(axis=1)
        is_test = pair_folds == fold
        fold_scores = [row["score"] for row in score_rows if row["split"] == fold]
        np.testing.assert_allclose(fold_scores, cosines[is_test], atol=1e-9)

        is_correct = (cosines > run["accept_above"]) == is_genuine
        training_counts = [((cosines > threshold) == is_genuine)[~is_test].sum() for threshold in cosines]
        assert is_correct[~is_test].sum() == max(training_counts)
        assert run["correct"] == is_correct[is_test].sum()
        assert run["total"] == PAIRS_PER_FOLD

    [measures] = results.rows("measures")
    assert_roc_measures_match_sklearn(measures, is_genuine, [row["score"] for row in score_rows])
    assert "Verification accuracy" in output
    assert assert_cli_succeeds("report", "out").stdout == output


def test_unpaired_images_are_not_loaded_and_rerun_needs_no_pair_list(faces, face_directory):
    """A corrupt image that is in no pair causes no error, and the result directory reruns without the pair list."""
    pair_list = write_pairs(faces.people, FOLD_COUNT, images_per_person=4)
    (face_directory / "person1/6.png").write_bytes(b"never read")
    rows = run_and_read_rows("run", write_config(dataset="faces", split={"kind": "pairs", "file": pair_list}))
    Path(pair_list).unlink()
    assert run_and_read_rows("run", "out/config.yaml", output_directory="rerun") == rows


def test_pair_list_accepts_spaces_and_spreadsheet_format(faces, face_directory):
    """Tabs, spaces, and padded semicolons with a byte order mark and CRLF all give the same results."""
    path = Path(write_pairs(faces.people, FOLD_COUNT, images_per_person=4))
    config = write_config(dataset="faces", split={"kind": "pairs", "file": str(path)})
    expected_rows = run_and_read_rows("run", config)

    write_pairs(faces.people, FOLD_COUNT, images_per_person=4, separator=" ")
    assert run_and_read_rows("run", config, output_directory="spaces") == expected_rows

    lines = path.read_text(encoding="utf-8").replace(" ", ";").splitlines()
    padded_lines = [line + ";" * (3 - line.count(";")) + "\r\n" for line in lines]
    path.write_text("".join(padded_lines), "utf-8-sig")
    assert run_and_read_rows("run", config, output_directory="spreadsheet") == expected_rows


@pytest.mark.parametrize(
    ("edit_lines", "expected_message"),
    [
        (lambda lines: [lines[0], "person1\t1\t7\n", *lines[2:]], "line 2: the set has no image 7 of person1"),
        (lambda lines: [lines[0], "ann\t1\t2\n", *lines[2:]], "no image 1 of ann"),
        (lambda lines: [lines[0], "person1\t1\n", *lines[2:]], "line 2: expected a name"),
        (lambda lines: lines[:-1], "promises 180 pairs, but 179"),
        (lambda lines: lines[:1], "lists no pairs"),
        (lambda lines: [lines[0], *sorted(lines[1:], key=len)], "Was it sorted?"),
        (lambda lines: [lines[0], *lines[1 : 1 + PAIRS_PER_FOLD] * FOLD_COUNT], "shares its images"),
    ],
)
def test_invalid_pair_list_is_rejected(faces, face_directory, edit_lines, expected_message):
    path = Path(write_pairs(faces.people, FOLD_COUNT))
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    path.write_text("".join(edit_lines(lines)), encoding="utf-8")
    config = write_config(dataset="faces", split={"kind": "pairs", "file": str(path)})
    assert expected_message in assert_cli_fails("run", config)
