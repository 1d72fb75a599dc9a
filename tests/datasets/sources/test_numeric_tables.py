"""The memory that CSV files of pixels and of features take while they are read."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from kpca_face.datasets.sources.pixel_tables import read_pixel_table
from kpca_face.datasets.sources.vectors import read_vectors

MAX_COPY_COUNT = 4  # As Python strings and floats, the cells take more than 10 times the size of their array.


@pytest.mark.parametrize(
    "read_values", [lambda path: read_pixel_table(path)["pixels"], lambda path: read_vectors(path).vectors]
)
def test_peak_memory_is_proportional_to_array(read_values):
    """A table with a header and a column of paths gives its numbers, and allocates only a few copies of them."""
    expected = np.random.default_rng(0).integers(256, size=(300, 256))
    lines = ["path," + ",".join(f"pixel{index}" for index in range(256))]
    lines += [f"s{index // 10}/{index}.png," + ",".join(map(str, row)) for index, row in enumerate(expected)]
    Path("table.csv").write_text("\n".join(lines), encoding="utf-8")
    tracemalloc.start()
    try:
        actual = read_values(Path("table.csv"))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(actual, expected)
    assert peak_bytes < MAX_COPY_COUNT * actual.nbytes
