"""The summary and the contact sheet of `kpca-face data`."""

from dataclasses import replace

import numpy as np
from PIL import Image

import oracle
from helpers import assert_cli_fails, assert_cli_succeeds, write_image_directory


def test_data_command_reports_duplicates_and_writes_contact_sheet(faces):
    """`data` prints counts, duplicates and the median squared distance, and writes a sheet but never replaces one."""
    images = faces.images.copy()
    images[1] = images[0]
    images[12] = images[6]
    directory = write_image_directory(replace(faces, images=images), "set", indices=range(35))
    output = assert_cli_succeeds("data", directory, "--sheet", "sheet.png").stdout
    assert "35 images of 6 people" in output
    assert "Images per person: 5 (person6) to 6" in output
    assert "2 groups of identical images, 1 across people" in output
    assert "person2/1.png = person3/1.png (different people)" in output
    assert f"{oracle.compute_median_squared_distance(images[:35].reshape(35, -1) / 255):.5g}" in output
    first_thumbnail_of_second_row = np.asarray(Image.open("sheet.png"))[26:50, 110:130]
    np.testing.assert_array_equal(first_thumbnail_of_second_row, images[6])
    assert "already exists" in assert_cli_fails("data", directory, "--sheet", "sheet.png")
