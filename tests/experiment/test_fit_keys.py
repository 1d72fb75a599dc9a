"""The keys that decide whether a fit can be reused."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import kpca_face
from helpers import SMALL_DATASET, write_config
from kpca_face.config import Config, load_config
from kpca_face.datasets.loading import load_experiment_faces
from kpca_face.engine.registry import REGISTRY
from kpca_face.experiment import fit_keys
from kpca_face.experiment.manifest_builder import build_manifest
from kpca_face.experiment.plan import build_plan
from kpca_face.experiment.runner import plan_experiment_memory

VALUES_BY_FACTOR = {
    "kernel": ["gaussian + linear", "gaussian + 2*linear", "gaussian(lbp) + linear"],
    "sigma2": [10, 10.000001, "auto", "2*auto", "tune", {"tune": [1, 2]}, {"tune": [1, 3]}],
    "classifier": ["nearest", "cosine", "ridge"],
    "balance": [False, True],
    "mirror": [False, True],
    "components": [None, 5, "tune"],
    "landmarks": [None, 10, 12],
    "threshold": [0.9, 0.95, [0.9, 0.95]],
    "train": [3, 4],
    "test": [1, 2],
    "seed": [0, 1],
    "open_set": [{}, {"strangers": 2}, {"strangers": 2, "false_accept": 0.2}],
    "degrade": [None, {"noise": 0.1}, {"noise": 0.2}, {"blur": 0.1}],
    "first_pixel": [0, 1],
    "has_swapped_labels": [False, True],
    "scipy": ["scipy-1.0.dist-info", "scipy-1.1.dist-info"],
    "release": ["1.0", "1.1"],
}
METHOD_FACTORS = ("kernel", "sigma2", "classifier", "balance", "mirror", "components", "landmarks")
DEFAULT_FACTORS = {factor: values[0] for factor, values in VALUES_BY_FACTOR.items()}


def load_faces(factors):
    """Return the small face set, with the pixel, labels and stored vectors that `factors` describe."""
    faces = load_experiment_faces(Config(dataset=SMALL_DATASET, methods={"pca": "linear"}), None, 1)
    images = faces.images.copy()
    images[0, 0, 0] = factors["first_pixel"]
    person_names = list(faces.owners)
    if factors["has_swapped_labels"]:
        person_names[0], person_names[-1] = person_names[-1], person_names[0]
    vectors = np.eye(len(faces)) * factors.get("vector_scale", 1)
    return replace(faces, images=images, owners=person_names, extra_inputs={"stored": vectors})


def list_fit_keys(factors):
    """Return every key under which a fit of the experiment `factors` is looked up."""
    config_path = write_config(
        dataset={"path": "faces.npz", "features": {"stored": "vectors.npy"}},
        methods={"method": {factor: factors[factor] for factor in METHOD_FACTORS}},
        split={
            "repeats": factors.get("repeats", 2),
            **{key: factors[key] for key in ("train", "test", "seed")},
            **factors["open_set"],
        },
        threshold=factors["threshold"],
        degrade=factors["degrade"],
    )
    plan = build_plan(load_config(Path(config_path)), load_faces(factors))
    with (
        patch.object(fit_keys, "list_installed_distributions", return_value=[factors["scipy"]]),
        patch.object(fit_keys, "__version__", factors["release"]),
    ):
        keys = fit_keys.FitKeys(plan, build_manifest(plan), plan_experiment_memory(plan, 1, is_local=True))
    return {key for task in plan.tasks for key in keys.list_keys(task)}


@pytest.mark.parametrize("factor", VALUES_BY_FACTOR)
@settings(max_examples=5, derandomize=True, deadline=None, phases=[Phase.generate])
@given(data=st.data())
def test_changing_one_factor_changes_every_key(factor, data):
    """From any experiment, another value of any one factor shares no fit, and the same values share all."""
    factors = data.draw(
        st.fixed_dictionaries({key: st.sampled_from(values) for key, values in VALUES_BY_FACTOR.items()})
    )
    other_values = [value for value in VALUES_BY_FACTOR[factor] if value != factors[factor]]
    changed_factors = factors | {factor: data.draw(st.sampled_from(other_values))}

    keys = list_fit_keys(factors)

    assert keys == list_fit_keys(factors)
    assert keys.isdisjoint(list_fit_keys(changed_factors))


def test_stored_vectors_concern_only_methods_that_read_them():
    """Other precomputed features leave the fits of a method on pixels reusable."""
    stored_factors = DEFAULT_FACTORS | {"kernel": "gaussian(stored)"}

    assert list_fit_keys(stored_factors).isdisjoint(list_fit_keys(stored_factors | {"vector_scale": 2}))
    assert list_fit_keys(DEFAULT_FACTORS) == list_fit_keys(DEFAULT_FACTORS | {"vector_scale": 2})


def test_plugin_code_is_part_of_key(monkeypatch):
    """A plug-in that is defined again keeps its fits only if it refers to the same values."""
    monkeypatch.setitem(REGISTRY, "kernel", dict(REGISTRY["kernel"]))

    def list_plugin_keys(offset):
        @kpca_face.kernel
        def shifted(x, y):
            return x @ y.T + offset

        return list_fit_keys(DEFAULT_FACTORS | {"kernel": "gaussian + shifted"})

    assert list_plugin_keys(1) == list_plugin_keys(1)
    assert list_plugin_keys(1).isdisjoint(list_plugin_keys(2))


def test_installed_distributions_include_numpy_version():
    """The directory names give the version of the imported library."""
    assert any(name.startswith(f"numpy-{np.__version__}") for name in fit_keys.list_installed_distributions())


@pytest.mark.parametrize(("kernel", "is_reusable"), [("gaussian", True), ("gaussian + local", False)])
def test_single_precision_fit_depends_on_table_shape(kernel, is_reusable):
    """Further splits add columns to the pairwise table, which changes the rounding of float32 products."""
    factors = DEFAULT_FACTORS | {"kernel": kernel}

    assert list_fit_keys(factors).issubset(list_fit_keys(factors | {"repeats": 9})) == is_reusable
