"""A `dataset.labels` file gives each image its own row's label, or is rejected."""

from pathlib import Path

import pytest

from helpers import assert_cli_fails
from inference_helpers import write_images
from kpca_face import load_faces

IMAGE_PATHS = ["1.png", "2.png", "3.png", "4.png"]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("a\na\nb\nb\nb", "5 labels for 4 images"),
        ("person\na\na\nb", "3 labels for 4 images"),
        ("who\n1\n1\n2", "3 labels for 4 images"),
        ("c\na\na\nb\nb", "5 labels for 4 images"),
        ("who\na\na\na", "'who' could be a header"),
        ("id\n1\n2\n3\n4", "only row numbers"),
        ("3,b\n1,a\n2,a\n4,b", "not in ascending order"),
        ("1.png,a\n2.png,a\n3.png,b\n4.png,b\n1.png,b", "1.png both 'a' and 'b'"),
    ],
)
def test_label_file_that_could_shift_labels_is_rejected(text, expected_message):
    write_images(IMAGE_PATHS)
    Path("labels.txt").write_text(text, encoding="utf-8")
    assert expected_message in assert_cli_fails("data", "set", "--set", "dataset.labels=labels.txt")


@pytest.mark.parametrize(
    "text", ["id,Person,note\n1,a,x\n2,a,y\n3,b,x\n4,b,x", "sep=;\nid;name\n1;a\n2;a\n3;b\n4;b"], ids=["note", "sep"]
)
def test_label_column_is_found_in_spreadsheet_export(text):
    """The Person or name column gives the labels, despite id and note columns or Excel's `sep=;` line."""
    write_images(IMAGE_PATHS)
    Path("labels.csv").write_text(text, encoding="utf-8")
    assert load_faces("set", settings={"dataset.labels": "labels.csv"}).owners == ["a", "a", "b", "b"]
