"""A changed plug-in must never reuse a worker's imported modules or a result directory."""

from pathlib import Path

import kpca_face
from helpers import assert_cli_fails, run_and_read_rows, run_cli_subprocess, write_config

CONSTANT_METHOD_PLUGIN = """
import kpca_face
import numpy as np

class ConstantClassifier:
    def fit(self, X, y):
        pass
    def predict(self, X):
        from user_package.leaf import LABEL
        return np.full(len(X), LABEL)

@kpca_face.method
def constant():
    return ConstantClassifier()
"""


def test_cluster_workers_reimport_changed_plugin_dependency():
    """After a module that the plug-in imports is edited, a second run on the same Dask worker uses the new value."""
    from distributed import LocalCluster

    Path("code/user_package").mkdir(parents=True)
    Path("code/user_package/__init__.py").touch()
    Path("code/constant_method.py").write_text(CONSTANT_METHOD_PLUGIN, encoding="utf-8")
    config = write_config({"m": {"method": "constant"}})
    arguments = ["run", config, "--plugin", "code/constant_method.py", "--no-report"]
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None, silence_logs="CRITICAL") as cluster:
        for label in 0, 3:
            Path("code/user_package/leaf.py").write_text(f"LABEL = {label}", encoding="utf-8")
            output_directory = f"label{label}"
            process = run_cli_subprocess(
                *arguments, "--out", output_directory, "--scheduler", cluster.scheduler_address
            )
            assert process.returncode == 0, process.stderr
            misclassifications = kpca_face.Results(output_directory).rows("mistakes")
            assert {row["predicted"] for row in misclassifications} == {f"person{label + 1}"}


def test_result_directory_rejects_changed_tuning_candidates():
    """Changing only a kernel's `tune` candidates makes a run into the same directory fail as another experiment."""

    def register_kernel(candidate_widths):
        """Register the kernel `compute_polynomial`, with `candidate_widths` as its tuning candidates."""

        @kpca_face.kernel(tune={"width": candidate_widths})
        def compute_polynomial(x, y, width=1.0):
            return (x @ y.T / width + 1) ** 2

    config = write_config({"m": {"kernel": "compute_polynomial", "width": "tune"}})
    register_kernel([1, 10])
    run_and_read_rows("run", config)
    register_kernel([1, 100])
    assert "another experiment" in assert_cli_fails("run", config, "--out", "out")
