"""The stored keys of experiment.json."""

import json

import pytest

from kpca_face.errors import UserError
from kpca_face.result_store.migrations import read_manifest

# The values within each object are distinct where their types allow, so that swapped keys are detected.
FORMAT_3_DOCUMENT = {
    "name": "example",
    "fingerprint": "f1",
    "data": {
        "name": "faces",
        "digest": "d1",
        "images": 40,
        "people": 8,
        "size": "4x5",
        "credit": "nobody",
        "faceless": 1,
        "pixel_digest": "d2",
    },
    "split": {
        "description": "one split",
        "training_images": {"2": 16.0, "3": 24.0},
        "unscored": 3,
        "tested": [8],
        "enrolled": 6,
        "strangers": 2,
        "pairs": 0,
        "pairs_digest": "",
    },
    "methods": {
        "kpca": {
            "kernel": "gaussian",
            "axes": ["train"],
            "classifier": "lda",
            "landmarks": 10,
            "misfits": ["a warning"],
            "chosen": {"sigma2": "auto"},
            "mirror": False,
            "has_scores": True,
            "sizes_with_learned_weights": ["2"],
            "sizes_with_discriminants": ["3"],
            "notices": ["a notice"],
        }
    },
    "axes": ["train", "a"],
    "versions": {"python": "3.14.0"},
    "machine": {"cores": "2"},
    "people": ["ann"],
    "plugins": ["my_kernel"],
    "groups": ["strangers"],
    "curves": True,
    "scores": False,
    "timed": False,
    "condition_axes": ["train"],
    "format": 3,
}


def test_manifest_round_trip_preserves_keys_and_order(tmp_path):
    path = tmp_path / "experiment.json"
    expected_text = json.dumps(FORMAT_3_DOCUMENT, indent=2) + "\n"
    path.write_text(expected_text, encoding="utf-8")
    manifest = read_manifest(tmp_path)
    path.unlink()
    manifest.write_json(tmp_path)
    assert path.read_text(encoding="utf-8") == expected_text


@pytest.mark.parametrize("missing_key", FORMAT_3_DOCUMENT)
def test_manifest_with_missing_key_is_rejected(tmp_path, missing_key):
    """A format 3 experiment.json without any one top-level key is reported as damaged."""
    document = {key: value for key, value in FORMAT_3_DOCUMENT.items() if key != missing_key}
    (tmp_path / "experiment.json").write_text(json.dumps(document), encoding="utf-8")
    with pytest.raises(UserError, match="damaged"):
        read_manifest(tmp_path)
