"""The memory check of a degradation sweep."""

from helpers import assert_cli_fails, write_config


def test_oversized_degradation_sweep_is_refused_before_any_copy_is_allocated(monkeypatch):
    """300 levels exceed 10 MB, and the function that would allocate their copies is never called."""
    monkeypatch.setenv("KPCA_FACE_MEMORY_GB", "0.01")
    monkeypatch.delattr("kpca_face.experiment.plan.append_degraded_images")
    config_path = write_config({"pca": "linear"}, sweep={"noise": [level / 1000 for level in range(1, 301)]})
    assert "Sweep fewer degradation levels" in assert_cli_fails("sweep", config_path)
