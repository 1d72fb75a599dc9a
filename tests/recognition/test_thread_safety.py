"""Process-wide state under overlapping calls: warning filters, BLAS limits and lazy imports."""

import ast
import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import kpca_face
from helpers import write_config
from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.utils.parallel import ThreadWorkers, limit_blas_threads
from kpca_face.utils.warning_filters import ignore_warnings

TIMEOUT_SECONDS = 60
LOCKED_LIBRARIES = ("scipy", "sklearn", "skimage")


def get_blas_thread_counts():
    """Return the thread count of NumPy's BLAS, as a list that is empty if NumPy bundles none."""
    return [library["num_threads"] for library in threadpool_info() if "numpy" in Path(library["filepath"]).parent.name]


@pytest.fixture(autouse=True)
def reset_blas_threads():
    """Give BLAS its default thread count, from a thread that then ends, so that any thread can set the next limit."""
    thread = threading.Thread(target=threadpool_limits, args=(os.process_cpu_count(), "blas"))
    thread.start()
    thread.join()


@pytest.mark.parametrize("state", ["warning filters", "BLAS limits"])
def test_overlapping_predictions_restore_process_state(state, faces, face_directory, monkeypatch):
    """The call that starts first also ends first, which a save-and-restore context manager gets wrong."""
    model = kpca_face.train(write_config({"method": "gaussian"}), data=faces, jobs=1)
    paths = [str(face_directory / person / "1.png") for person in faces.people[:2]]
    entered = {path: threading.Event() for path in paths}
    released = {path: threading.Event() for path in paths}
    extract_faces = Preprocessor.extract_faces

    def extract_when_released(preprocessor, image, **options):
        entered[image.name].set()
        assert released[image.name].wait(TIMEOUT_SECONDS)
        return extract_faces(preprocessor, image, **options)

    def get_state():
        if state == "warning filters":
            return list(warnings.filters)
        return get_blas_thread_counts()

    monkeypatch.setattr(Preprocessor, "extract_faces", extract_when_released)
    with ThreadPoolExecutor(2) as executor:
        expected_state = get_state()
        futures = []
        for path in paths:
            futures.append(executor.submit(list, model.predict(path, closed_set=True, jobs=1)))
            assert entered[path].wait(TIMEOUT_SECONDS)
        people = []
        for path, future in zip(paths, futures, strict=True):
            released[path].set()
            people += [prediction.person for prediction in future.result()]
        assert people == list(faces.people[:2])
        assert get_state() == expected_state


def test_interleaved_maps_restore_blas_limits():
    """Two generators in one thread end in the order in which they began. Another thread can then set a limit."""
    expected_counts = get_blas_thread_counts()
    first, second = (ThreadWorkers(1).map_items(abs, [1, 2]) for _ in range(2))
    assert (next(first), next(second)) == (1, 1)
    assert list(first) == [2]
    assert set(get_blas_thread_counts()) <= {1}
    assert list(second) == [2]
    assert get_blas_thread_counts() == expected_counts

    def get_limited_counts():
        with limit_blas_threads(1):
            return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as executor:
        assert set(executor.submit(get_limited_counts).result()) <= {1}


def test_ignore_warnings_hides_only_its_category_within_the_block():
    """Another category, and a warning after the block, are still reported."""
    with warnings.catch_warnings(record=True, action="always") as records:
        with ignore_warnings(SyntaxWarning):
            warnings.warn("hidden", SyntaxWarning, stacklevel=1)
            warnings.warn("other", UserWarning, stacklevel=1)
        warnings.warn("later", SyntaxWarning, stacklevel=1)
    assert [str(record.message) for record in records] == ["other", "later"]


def list_unlocked_imports(node):
    """Return the line numbers of the imports of `LOCKED_LIBRARIES` under `node` that do not hold the import lock."""
    if isinstance(node, ast.With) and ast.unparse(node.items[0]).startswith(("IMPORT_LOCK", "require_library")):
        return []
    if isinstance(node, ast.Import | ast.ImportFrom):
        module = ast.unparse(node).split()[1]
        return [node.lineno] if module.startswith(LOCKED_LIBRARIES) else []
    return [line for child in ast.iter_child_nodes(node) for line in list_unlocked_imports(child)]


def test_lazy_scientific_imports_hold_the_import_lock():
    """Any function may run in a worker thread, where unlocked imports of these libraries can deadlock."""
    locations = []
    for path in Path(kpca_face.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if not any(library in source for library in LOCKED_LIBRARIES):
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef):
                locations += [f"{path.name}:{line}" for line in list_unlocked_imports(node)]
    assert locations == []
