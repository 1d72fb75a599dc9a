"""Parameter tuning: its scale, its requirements, and the sharing of results between methods."""

from helpers import assert_cli_fails, run_and_read_rows, write_config
from kpca_face.experiment.tuning import ParameterSearch


def test_tuned_weights_match_scale_of_their_terms(data):
    """On real faces, the weight `b` is below 1, and within a range of magnitudes that depends on its kernel."""
    rows = run_and_read_rows("run", "figure1", "--set", "split.kind=first", "--set", "threshold=0.9")
    weights = {row["method"]: float(row["b"]) for row in rows if row["b"]}
    assert 1e-10 < weights["combination-1"] < 1e-4
    assert 1e-6 < weights["combination-2"] < 1


def test_tune_requires_two_training_images():
    config = write_config({"kpca": {"kernel": "gaussian", "sigma2": "tune"}}, split={"train": 1})
    assert "tune needs two" in assert_cli_fails("run", config)


def test_shared_search_saves_fits_without_changing_results(monkeypatch):
    """Tuning methods in one experiment gives the rows of separate experiments, with fewer cross-validation fits."""
    gaussian = {"kernel": "gaussian", "sigma2": "tune"}
    methods = {
        "kpca": gaussian,
        "both": {"kernel": "a*gaussian + b*linear", "a": 1, "b": "tune", "sigma2": "tune"},
        "ridge": gaussian | {"classifier": "ridge"},
        "hog": gaussian | {"kernel": "gaussian(hog)"},
    }
    count_fold_errors = ParameterSearch._count_fold_errors
    fitted_folds = []

    def record_fit(search, spec, fold):
        fitted_folds.append(fold)
        return count_fold_errors(search, spec, fold)

    monkeypatch.setattr(ParameterSearch, "_count_fold_errors", record_fit)
    joint_rows = run_and_read_rows("run", write_config(methods))
    joint_fit_count = len(fitted_folds)

    fitted_folds.clear()
    separate_rows = []
    for name, method in methods.items():
        separate_rows += run_and_read_rows("run", write_config({name: method}), output_directory=name)

    assert list(map(remove_empty_cells, joint_rows)) == separate_rows
    assert joint_fit_count < len(fitted_folds)


def remove_empty_cells(row):
    """Return `row` without the columns that only other methods fill."""
    return {column: value for column, value in row.items() if value}
