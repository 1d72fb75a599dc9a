"""Text for the numbers, cells and experiment descriptions that tables, figures and the HTML report share."""

from collections.abc import Sequence

from kpca_face.report.language import join_clauses, join_items, mark_for_translation, translate, translate_plural
from kpca_face.report.saved_text import translate_saved_text
from kpca_face.report.summary import Accuracy, GridPoint, ResultSummary
from kpca_face.result_store.columns import TUNED_THRESHOLD, Row, Threshold
from kpca_face.result_store.manifest import Manifest

STANDARD_DEVIATION_NAME = mark_for_translation("standard deviation over the splits")
STANDARD_ERROR_NAME = mark_for_translation("standard error of the mean over the folds")
DEGENERATE_CELL_TEXT = mark_for_translation("lost")
UNTUNABLE_CELL_TEXT = mark_for_translation("untunable")
OPEN_SET_GROUPS = (mark_for_translation("enrolled people"), mark_for_translation("strangers"))
SYNTHETIC_DATASET_NAME = mark_for_translation("generated faces")
HIGH_ACCURACY_PERCENT = 99  # Above this, one decimal could round a few errors to 100.0.


def format_threshold(threshold: Threshold) -> str:
    """Return `threshold` as a percentage without trailing zeros, such as "95%", or as "tuned"."""
    if threshold == TUNED_THRESHOLD:
        return translate("tuned")
    return threshold if isinstance(threshold, str) else f"{100 * threshold:.10g}%"


def describe_threshold(threshold: Threshold) -> str:
    """Return text such as "threshold 95%", or "tuned threshold"."""
    if threshold == TUNED_THRESHOLD:
        return translate("tuned threshold")
    return translate("threshold {threshold}", threshold=format_threshold(threshold))


def describe_common_threshold(threshold: Threshold) -> str:
    """Return the note that replaces a table's column of thresholds, if all of them are `threshold`."""
    return translate("The threshold of all methods: {threshold}.", threshold=format_threshold(threshold))


def format_axis_name(axis: str) -> str:
    """Return the name of a swept axis. Only `train` is translated, since the others are the config's own symbols."""
    return translate("train") if axis == "train" else axis


def format_axis_value(value: float | str | None) -> str:
    """Return a name unchanged, a number with at most six significant digits, or "" for None."""
    if value is None:
        return ""
    return value if isinstance(value, str) else f"{value:g}"


def format_method_label(summary: ResultSummary, method: str) -> str:
    """Return the name of `method` in a figure, with its only threshold if that differs from the figure's."""
    thresholds = summary.thresholds_by_method[method]
    if len(thresholds) > 1 or len(summary.all_thresholds) == 1:
        return method
    return translate("{method} ({threshold})", method=method, threshold=describe_threshold(thresholds[0]))


def format_missing_accuracy(accuracy: Accuracy) -> str:
    """Return the text of a cell that has no accuracy."""
    return translate(UNTUNABLE_CELL_TEXT if accuracy.is_untunable else DEGENERATE_CELL_TEXT)


def format_grid_point(grid_point: GridPoint) -> str:
    """Return text such as "sigma2 10, b 0.1", or "" for a grid point without axes."""
    return join_items(
        [
            translate("{axis} {value}", axis=format_axis_name(axis), value=format_axis_value(value))
            for axis, value in grid_point.items()
        ]
    )


def format_key_cells(row: Row, axes: Sequence[str]) -> list[str]:
    """Return the table cells that identify a saved `row`: its method, threshold and value of each of `axes`."""
    axis_cells = [format_axis_value(row.get(axis)) for axis in axes]
    return [row["method"], format_threshold(row["threshold"]), *axis_cells]


def format_accuracy(accuracy: Accuracy, decimals: int = 1) -> str:
    """Return text such as "93.5 ± 1.2". An accuracy above `HIGH_ACCURACY_PERCENT` always has two decimals."""
    if accuracy.degenerate_reason:
        return format_missing_accuracy(accuracy)
    if accuracy.mean > HIGH_ACCURACY_PERCENT:
        decimals = 2
    text = f"{accuracy.mean:.{decimals}f}"
    if accuracy.spread is not None:
        text += f" ± {accuracy.spread:.{decimals}f}"
    return text


def describe_cell(accuracy: Accuracy) -> str:
    """Return the method, threshold and grid point of `accuracy`, such as "kpca at 95%, sigma2 10"."""
    method = accuracy.method
    threshold = format_threshold(accuracy.threshold)
    setting = format_grid_point(accuracy.grid_point)
    if accuracy.threshold == TUNED_THRESHOLD:
        if setting:
            return translate("{method} at its tuned threshold, {setting}", method=method, setting=setting)
        return translate("{method} at its tuned threshold", method=method)
    if setting:
        return translate("{method} at {threshold}, {setting}", method=method, threshold=threshold, setting=setting)
    return translate("{method} at {threshold}", method=method, threshold=threshold)


def get_metric_name(manifest: Manifest) -> str:
    """Return the name that captions and axis labels use for accuracy under the experiment's protocol."""
    if manifest.split.impostor_count:
        return translate("Rate of right answers")  # The correct prediction for an impostor is "unknown".
    return translate("Verification accuracy") if manifest.split.pair_count else translate("Recognition rate")


def get_spread_name(manifest: Manifest) -> str:
    """Return the name of the statistic that follows ±."""
    return translate(STANDARD_ERROR_NAME if manifest.split.pair_count else STANDARD_DEVIATION_NAME)


def format_group_name(manifest: Manifest, group: str) -> str:
    """Return the name of a group of test images. Only the open-set protocol's own groups are translated."""
    if manifest.split.impostor_count and group in OPEN_SET_GROUPS:
        return translate(group)
    return group


def format_dataset_name(manifest: Manifest) -> str:
    """Return the name of the experiment's dataset. Only that of the synthetic dataset is translated."""
    name = manifest.data.name
    return translate(name) if name == SYNTHETIC_DATASET_NAME else name


def describe_experiment(manifest: Manifest) -> str:
    """Return a phrase for captions that names the dataset, its size, the splits and any Nyström approximation."""
    description = translate(
        "{dataset} ({size}), {protocol}",
        dataset=format_dataset_name(manifest),
        size=_describe_dataset_size(manifest),
        protocol=translate_saved_text(manifest.split.description),
    )
    if not uses_landmarks(manifest):
        return description
    landmarks = _describe_landmarks(manifest)
    return translate("{experiment}, approximated with {landmarks}", experiment=description, landmarks=landmarks)


def uses_landmarks(manifest: Manifest) -> bool:
    """Return whether any method approximates its kernel with fewer landmarks than training images."""
    return bool(_get_landmark_counts(manifest))


def _describe_dataset_size(manifest: Manifest) -> str:
    """Return the numbers of images, of people tested and of images without a face."""
    dataset = manifest.data
    tested_counts = manifest.split.tested_person_counts
    images = translate_plural("{count:,} image", "{count:,} images", dataset.image_count)
    if tested_counts == [dataset.person_count]:
        clauses = [translate("{images} of {count:,} people", images=images, count=dataset.person_count)]
    elif min(tested_counts) == max(tested_counts):
        clauses = [images, translate("people tested: {count:,}", count=tested_counts[0])]
    else:
        tested = translate("people tested: {low:,} to {high:,}", low=min(tested_counts), high=max(tested_counts))
        clauses = [images, tested]
    if dataset.no_face_count:
        clauses.append(
            translate("no face was found in {count:,}, which are errors when tested", count=dataset.no_face_count)
        )
    return join_clauses(clauses)


def _get_landmark_counts(manifest: Manifest) -> dict[str, int]:
    """Return the landmark count of each method that uses fewer landmarks than training images."""
    max_training_size = max(manifest.split.mean_training_counts.values())
    return {
        name: method.landmarks
        for name, method in manifest.methods.items()
        if method.landmarks and method.landmarks < max_training_size
    }


def _describe_landmarks(manifest: Manifest) -> str:
    """Return the landmark count that all methods share, or else the count of each method that has one."""
    count_by_method = _get_landmark_counts(manifest)
    distinct_counts = set(count_by_method.values())
    if len(count_by_method) == len(manifest.methods) > 1 and len(distinct_counts) == 1:
        return translate("{count:,} landmarks", count=distinct_counts.pop())
    return join_items(
        [
            translate("{count:,} landmarks for {method}", count=count, method=name)
            for name, count in count_by_method.items()
        ]
    )
