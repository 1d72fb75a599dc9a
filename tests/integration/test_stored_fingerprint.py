"""A config that a released version saved must still identify the same experiment."""

import json
from pathlib import Path

import kpca_face
from helpers import PROJECT_ROOT

RELEASED_FINGERPRINT = "9938816d42ad56028c4808fd0916ca17493e07c0e1bf242e1998cf2b08b09406"  # From version 0.2.2.


def test_stored_config_keeps_experiment_fingerprint():
    """The new manifest also has every stored key, with the same data and split values."""
    stored_directory = PROJECT_ROOT / "tests/stored/results-2"
    kpca_face.run(stored_directory / "config.yaml", out="out")
    expected_manifest = json.loads((stored_directory / "experiment.json").read_text(encoding="utf-8"))
    manifest = json.loads(Path("out/experiment.json").read_text(encoding="utf-8"))
    assert manifest["fingerprint"] == RELEASED_FINGERPRINT
    assert set(expected_manifest) <= set(manifest)
    for section in "data", "split":
        assert expected_manifest[section].items() <= manifest[section].items()
