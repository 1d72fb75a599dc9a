"""Reusing the splits.csv of an earlier run."""

from pathlib import Path

import pytest

from helpers import assert_cli_fails, run_and_read_rows, write_config


def convert_to_spreadsheet_csv(text):
    """Return `text` with a byte order mark, semicolons, CRLF line endings and a trailing empty row."""
    return "\ufeff" + text.replace(",", ";").replace("\n", "\r\n") + ";;;\r\n"


def convert_case_and_path_separators(text):
    """Return `text` with capitalized headers and roles, a space after a comma, and backslashes in paths."""
    return text.replace("split,image", "Split, Image").replace("train", "Train").replace("/", "\\")


def add_and_reorder_columns(text):
    """Return `text` with its columns reversed, after a column of notes that is empty in the data rows."""
    lines = ["," + ",".join(reversed(line.split(","))) for line in text.splitlines()]
    return "note" + "\n".join(lines)


@pytest.mark.parametrize(
    "edit_text", [str, convert_to_spreadsheet_csv, convert_case_and_path_separators, add_and_reorder_columns]
)
def test_saved_splits_reproduce_results(edit_text):
    """Reformatting the file changes nothing, and the new result directory reruns after the file is deleted."""
    expected_rows = run_and_read_rows("run", write_config(), "--set", "split.seed=5")
    split_file = Path("saved.csv")
    split_file.write_bytes(edit_text(Path("out/splits.csv").read_text(encoding="utf-8")).encode())

    config = write_config(split={"file": "saved.csv"})
    assert run_and_read_rows("run", config, output_directory="second") == expected_rows
    split_file.unlink()
    assert run_and_read_rows("run", "second/config.yaml", output_directory="third") == expected_rows


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("0,nobody/1,nobody,test", "nobody/1 is not in"),
        ("0,person1/1,person1,test", "appears twice"),
        ("9,person1/1,person2,test", "shows person1"),
        ("9,person1/1,person1,validate", "role must be"),
        ("9,person1/1", "expected 4 columns"),
    ],
)
def test_invalid_row_is_rejected_with_line_number(row, expected_message):
    run_and_read_rows("run", write_config())
    Path("saved.csv").write_text(Path("out/splits.csv").read_text(encoding="utf-8") + row + "\n", encoding="utf-8")
    message = assert_cli_fails("run", write_config(split={"file": "saved.csv"}))
    assert "saved.csv, line 194" in message
    assert expected_message in message


def test_splits_of_several_training_sizes_are_rejected():
    """The result directory of a sweep over `train` has a family of splits per size, and the error says to keep one."""
    run_and_read_rows("sweep", write_config(), "--train", "2,3")
    assert "one value in the column train" in assert_cli_fails("run", write_config(split={"file": "out"}))
