"""The schema of the row files: their columns and fixed values, and the column names of parameters."""

from collections.abc import Collection, Sequence
from typing import Any

type Row = dict[str, Any]  # typed values by column, with None for an empty cell
type Threshold = float | str  # a fraction of the variance, or `TUNED_THRESHOLD`

COLUMNS_BY_FILE = {
    "runs.csv": ("method", "split", "threshold", "components", "correct", "total"),
    "people.csv": ("method", "threshold", "person", "correct", "total"),
    "predictions.csv": ("method", "threshold", "split", "image", "person", "predicted"),
    "mistakes.csv": ("method", "threshold", "split", "image", "person", "predicted", "rank", "match"),
    "splits.csv": ("split", "image", "person", "role"),
    "terms.csv": ("method", "threshold", "place", "term", "share"),
    "weights.csv": ("method", "threshold", "split", "place", "term", "share"),
    "spectrum.csv": ("method", "component", "share"),
    "groups.csv": ("method", "threshold", "split", "group", "correct", "total"),
    "group-people.csv": ("method", "threshold", "group", "person", "correct", "total", "images"),
    "measures.csv": ("method", "threshold", "curve", "auc", "eer", "tar@1%", "tar@0.1%"),
    "curves.csv": ("method", "threshold", "curve", "false_accept", "true_accept"),
    "scores.csv": ("method", "threshold", "split", "image", "against", "same", "score"),
    "projections.csv": ("method", "image", "person", "role", "first", "second"),
    "timing.csv": ("method", "threshold", "seconds", "iqr", "fastest", "slowest", "repeats"),
}
INTEGER_COLUMNS = ("split", "components", "correct", "total", "rank", "place", "component", "repeats", "images", "same")
TEXT_COLUMNS = ("image", "term", "person", "curve", "against")
ROLES = ("train", "test", "duplicate")
REJECTION_LABELS = ("unknown", "no face")  # the predictions that are not a person
MAX_SAVED_EIGENVALUES = 500  # per method, in spectrum.csv
TIMING_STAGES = ("geometry", "tuning", "kernel", "decomposition", "classification")
WEIGHT_LEARNING_COLUMN = "weight_learning"  # the seconds of the stage `kernel` that a weight learner takes
DECISION_THRESHOLD_COLUMN = "accept_above"
TUNED_THRESHOLD = "tuned"  # in the column `threshold`, for a method that selects its threshold on each split
TUNED_SELECTION_COLUMNS = {"threshold": "tuned_threshold", "components": "tuned_components"}  # by config key
UNTUNABLE_NOTE_PREFIX = "cannot be tuned: "  # starts the `note` of a run that has no cross-validation folds
PARAMETER_PREFIX = "parameter_"
FILES_WITHOUT_PARAMETERS = ("splits.csv", "predictions.csv", "mistakes.csv", "spectrum.csv", "projections.csv")
RESERVED_COLUMNS = frozenset([*TIMING_STAGES, WEIGHT_LEARNING_COLUMN, DECISION_THRESHOLD_COLUMN]).union(
    *(columns for file_name, columns in COLUMNS_BY_FILE.items() if file_name not in FILES_WITHOUT_PARAMETERS)
)


def get_columns(file_name: str, axes: Sequence[str], has_saved_weights: bool = False) -> list[str]:
    """Return the fixed columns of a row file, followed by the sweep's `axes` that apply to it."""
    columns = list(COLUMNS_BY_FILE[file_name])
    if file_name == "timing.csv":
        columns += TIMING_STAGES
        if has_saved_weights:
            columns.append(WEIGHT_LEARNING_COLUMN)
    return columns + [axis for axis in axes if file_name != "splits.csv" or axis == "train"]


def get_parameter_column(name: str, reserved: Collection[str] = RESERVED_COLUMNS) -> str:
    """Return the column name of a parameter: `name`, with `PARAMETER_PREFIX` if it is `reserved`.

    A name that looks like a prefixed reserved name is prefixed too, so two parameters never share a column.
    """
    stem = name
    while stem.startswith(PARAMETER_PREFIX):
        stem = stem.removeprefix(PARAMETER_PREFIX)
    if stem in reserved:
        return PARAMETER_PREFIX + name
    return name
