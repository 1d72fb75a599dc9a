"""A method's run time, divided into fitting and predicting."""

from kpca_face.result_store.columns import Row

STAGES_BY_COLUMN = {
    "fit_seconds": ("tuning", "kernel", "decomposition"),
    "predict_seconds": ("classification",),
}


def compute_fit_and_predict_seconds(timing: Row) -> dict[str, float]:
    """Return `fit_seconds` and `predict_seconds` of a row of timing.csv, as sums of the medians of their stages.

    Neither includes the stage `geometry`, which processes the training and test images together.
    """
    return {column: sum(timing[stage] for stage in stages) for column, stages in STAGES_BY_COLUMN.items()}
