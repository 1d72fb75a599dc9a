"""The columns under which a sweep's axes and a method's parameters are saved, and its saved thresholds."""

from kpca_face.config.method_specs import MAX_COMPONENTS_COLUMN
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.result_store.columns import (
    DECISION_THRESHOLD_COLUMN,
    TUNED_SELECTION_COLUMNS,
    TUNED_THRESHOLD,
    Threshold,
    get_parameter_column,
)
from kpca_face.utils.csv_files import format_csv_cell


def get_axis_column(axis: str) -> str:
    """Return the column of a swept parameter, which is the same in every row file."""
    if axis == "components":
        return MAX_COMPONENTS_COLUMN
    return get_parameter_column(axis)


def is_swept_parameter(spec: MethodSpec, name: str) -> bool:
    """Return whether an axis, for all methods or for this one alone, varies the parameter `name` of `spec`."""
    return get_axis_column(name) in spec.sweep_point or f"{spec.name}.{name}" in spec.sweep_point


def list_saved_thresholds(spec: MethodSpec) -> list[Threshold]:
    """Return the distinct values that the rows of `spec` have in the column `threshold`."""
    if "threshold" in spec.parameter_grid:
        return [TUNED_THRESHOLD]
    # The manifest must hold the same numbers as the row files, which round them.
    return list(dict.fromkeys(float(format_csv_cell(selection.variance_threshold)) for selection in spec.selections))


def get_recorded_column(spec: MethodSpec, name: str) -> str:
    """Return the column of a parameter in runs.csv. One that is not swept appears in no other file."""
    if name in TUNED_SELECTION_COLUMNS and name in spec.parameter_grid:
        return TUNED_SELECTION_COLUMNS[name]
    if get_axis_column(name) in spec.sweep_point:
        return get_axis_column(name)
    return get_parameter_column(name, reserved=[DECISION_THRESHOLD_COLUMN])
