"""Precomputed pairwise tables, which must give the same values as direct computation."""

from pathlib import Path

import numpy as np
import pytest

from engine_helpers import IMAGE_COUNT, fit_and_embed, generate_random_images
from helpers import compute_kernel_matrix, run_and_read_rows, write_config
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.base import PIXELS
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.kernel_fitting import fit_kernel
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise import table_building
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.pairwise.quantities import InnerProducts


@pytest.mark.parametrize("tile_size", [2, 1024])
def test_tables_have_columns_for_training_images_only(monkeypatch, tile_size):
    """Also, values that are read from the table equal those that are computed directly."""
    monkeypatch.setattr(table_building, "TILE_SIZE", tile_size)
    store = FeatureStore.from_inputs({"pixels": generate_random_images(seed=0)}, [PIXELS])
    store_copy = FeatureStore(dict(store.vectors), store.mirror_indices)
    inner_products = InnerProducts(PIXELS)
    train_indices = np.array([2, 5, 7])

    cache = PairwiseCache.from_quantities(store_copy, [inner_products], train_indices)

    assert cache.tables.matrices[inner_products].shape == (IMAGE_COUNT, len(train_indices))
    row_indices = np.arange(IMAGE_COUNT)
    column_indices = np.array([7, 2])
    actual = cache.get_pairs(row_indices, column_indices).get_matrix(inner_products)
    expected = PairwiseCache(store).get_pairs(row_indices, column_indices).get_matrix(inner_products)
    np.testing.assert_array_equal(actual, expected)


def test_embeddings_are_independent_of_tile_size(monkeypatch):
    kernel = "gaussian + 0.1*linear + 2"
    images = generate_random_images(seed=0)
    expected = fit_and_embed(kernel, images).embeddings
    monkeypatch.setattr(table_building, "TILE_SIZE", 7)
    np.testing.assert_allclose(fit_and_embed(kernel, images).embeddings, expected, atol=1e-12)


def test_results_are_independent_of_row_chunk_size(monkeypatch):
    method = {
        "kernel": "gaussian + local(hog) + 2*linear(lbp) + 1",
        "weights": "learn",
        "mirror": True,
        "classifier": "ridge",
    }
    config_path = write_config({"combined": method}, threshold=1)
    expected_rows = run_and_read_rows("run", config_path)

    monkeypatch.setattr("kpca_face.engine.kernel_fitting.TILE_SIZE", 10)
    monkeypatch.setattr("kpca_face.engine.pairwise.cache.ROW_CHUNK_ENTRIES", 500)

    assert run_and_read_rows("run", config_path, output_directory="chunked") == expected_rows
    assert Path("chunked/terms.csv").read_text(encoding="utf-8") == Path("out/terms.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("kernel", "is_mirror_symmetric"),
    [
        ("linear", True),
        ("linear(lbp)", False),
        ("linear(hog)", False),
        ("linear(gabor(tan_triggs, orientations=5))", True),
        ("local(tan_triggs)", True),
        ("local(gabor, columns=3)", False),
    ],
)
def test_mirrored_tables_match_explicitly_mirrored_images(faces, monkeypatch, kernel, is_mirror_symmetric):
    """If mirroring both images leaves the kernel unchanged, the table also omits the rows of the mirror images."""
    monkeypatch.setattr(table_building, "TILE_SIZE", 7)
    spec = MethodSpec(parse_expression(kernel))
    [quantity] = spec.pairwise_quantities
    train_indices = np.flatnonzero(np.arange(len(faces)) % 5 > 0)
    store = FeatureStore.from_inputs(faces.inputs, spec.features, spec.features, train_indices)
    cache = PairwiseCache.from_quantities(store, spec.pairwise_quantities, train_indices)

    fitted_kernel, _ = fit_kernel(spec, cache, train_indices, faces.labels[train_indices])
    augmented_images = np.concatenate([faces.images, faces.images[train_indices, :, ::-1]])
    full_matrix = compute_kernel_matrix(fitted_kernel.format_expression(), augmented_images)

    row_indices = np.random.default_rng(0).permutation(len(augmented_images))
    column_indices = cache.store.append_mirror_indices(train_indices[::-2])
    actual = cache.get_pairs(row_indices, column_indices).get_matrix(quantity)
    expected = full_matrix[np.ix_(row_indices, column_indices)]
    np.testing.assert_allclose(actual, expected, atol=2e-3 * full_matrix.std())

    [table] = cache.tables.matrices.values()
    expected_row_count = len(faces) if is_mirror_symmetric else len(augmented_images)
    assert len(table) == expected_row_count
