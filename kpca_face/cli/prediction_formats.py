"""The output formats of `predict`.

Users' scripts read the CSV columns and JSON keys, so they are literals that do not depend on any attribute's name.
"""

import json
from typing import Any

from kpca_face.recognition.recognizer import RUNNER_UP_COUNT, Answer
from kpca_face.utils.csv_files import format_csv_line
from kpca_face.utils.text import escape_control_characters

BOX_COLUMNS = ("left", "top", "width", "height")


def format_table(predictions: list[Answer], with_boxes: bool) -> str:
    """Return `predictions` as an aligned text table, or an empty string if there are none.

    `with_boxes` adds a column with each face's [left, top, width, height].
    """
    from tabulate import tabulate

    if not predictions:
        return ""
    header = ["image", "person", "score", "runners-up"]
    if with_boxes:
        header.append("box")
    rows = []
    for prediction in predictions:
        score = "" if prediction.score is None else f"{prediction.score:.3g}"
        runners_up = ", ".join(f"{candidate.person} ({candidate.score:.3g})" for candidate in prediction.runners_up)
        cells = [prediction.image, prediction.verdict, score, runners_up]
        if with_boxes:
            cells.append(str(list(prediction.box)) if prediction.box else "")
        rows.append([escape_control_characters(cell) for cell in cells])
    return tabulate(rows, header, disable_numparse=True) + "\n"


def format_csv(predictions: list[Answer], with_boxes: bool) -> str:
    """Return `predictions` as CSV text with a header. The cells of a missing runner-up or box are empty.

    `with_boxes` adds the columns `BOX_COLUMNS`. The column `known` is 1 if a person was identified, and otherwise 0.
    """
    header = ["image", "person", "score", "known"]
    for rank in range(1, RUNNER_UP_COUNT + 1):
        header += [f"runner_up_{rank}", f"runner_up_{rank}_score"]
    if with_boxes:
        header += BOX_COLUMNS
    rows = [_build_csv_row(prediction, with_boxes) for prediction in predictions]
    return "".join(map(format_csv_line, [header, *rows]))


def _build_csv_row(prediction: Answer, with_boxes: bool) -> list[Any]:
    """Return the cell values of one prediction, in the order of `format_csv`'s header."""
    is_known = prediction.person is not None
    cells: list[Any] = [prediction.image, prediction.verdict, prediction.score, is_known]
    for candidate in prediction.runners_up:
        cells += [candidate.person, candidate.score]
    missing_runner_up_count = RUNNER_UP_COUNT - len(prediction.runners_up)
    cells += [None, None] * missing_runner_up_count
    if with_boxes:
        cells += prediction.box or [None] * len(BOX_COLUMNS)
    return [escape_control_characters(cell) if isinstance(cell, str) else cell for cell in cells]


def format_json(predictions: list[Answer], with_boxes: bool) -> str:
    """Return `predictions` as a JSON array with one object for each.

    `with_boxes` adds the key "box": [left, top, width, height], or null if no face was detected.
    """
    records = []
    for prediction in predictions:
        runners_up = [{"person": candidate.person, "score": candidate.score} for candidate in prediction.runners_up]
        record: dict[str, Any] = {
            "image": prediction.image,
            "person": prediction.person,
            "score": prediction.score,
            "runners_up": runners_up,
        }
        if with_boxes:
            record["box"] = list(prediction.box) if prediction.box else None
        records.append(record)
    return json.dumps(records, indent=2) + "\n"


FORMATTERS = {"table": format_table, "csv": format_csv, "json": format_json}
