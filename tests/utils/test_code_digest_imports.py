"""The digest of a plug-in's function must change with every user module that the function imports."""

import importlib
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from kpca_face.utils.code_digest import compute_code_digest


class ImportCase(NamedTuple):
    """A plug-in whose function `f` returns the constant `X` of the module at `leaf_path`."""

    plugin_source: str
    leaf_path: str = "user_leaf.py"
    intermediate_sources: dict[str, str] | None = None


IMPORT_CASES = {
    "import in function": ImportCase("def f():\n import user_leaf\n return user_leaf.X"),
    "from import in nested function": ImportCase(
        "def f():\n def g():\n  from user_leaf import X\n  return X\n return g()"
    ),
    "import_module": ImportCase("import importlib\ndef f():\n return importlib.import_module('user_leaf').X"),
    "transitive import": ImportCase(
        "import user_a\ndef f():\n return user_a.g()",
        intermediate_sources={"user_a.py": "def g():\n import user_leaf\n return user_leaf.X"},
    ),
    "circular import": ImportCase(
        "def f():\n import user_a\n return user_a.X",
        intermediate_sources={"user_a.py": "import user_b\nfrom user_leaf import X", "user_b.py": "import user_a"},
    ),
    "relative import": ImportCase(
        "def f():\n from user_p import a\n return a.leaf.X",
        leaf_path="user_p/leaf.py",
        intermediate_sources={"user_p/__init__.py": "", "user_p/a.py": "from . import leaf"},
    ),
    "submodule of namespace package": ImportCase(
        "import user_p.inner.leaf\ndef f():\n return user_p.inner.leaf.X", leaf_path="user_p/inner/leaf.py"
    ),
    "namespace package in function": ImportCase(
        "def f():\n from user_p.inner.leaf import X\n return X", leaf_path="user_p/inner/leaf.py"
    ),
}


def unload_user_modules():
    """Remove every module whose name starts with "user_" from `sys.modules`."""
    for name in list(sys.modules):
        if name.startswith("user_"):
            del sys.modules[name]


def write_and_import_plugin(sources_by_path):
    """Write the source files, and return a fresh import of `user_plugin`."""
    unload_user_modules()
    for path, source in sources_by_path.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(source, encoding="utf-8")
    sys.path_importer_cache.clear()
    return importlib.import_module("user_plugin")


@pytest.fixture(autouse=True)
def importable_directory(tmp_path, monkeypatch):
    """The working directory on `sys.path`, without bytecode files, which could hide a rewritten source."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    unload_user_modules()


@pytest.mark.parametrize("case", IMPORT_CASES.values(), ids=IMPORT_CASES)
def test_code_digest_covers_imported_modules(case):
    """The digest changes with the imported constant, reverts with it, and is the same before and after a call."""
    digests = []
    for value in 1, 2, 1:
        sources_by_path = {"user_plugin.py": case.plugin_source, case.leaf_path: f"X = {value}"}
        sources_by_path.update(case.intermediate_sources or {})
        function = write_and_import_plugin(sources_by_path).f
        digest_before_call = compute_code_digest(function)
        assert function() == value
        assert compute_code_digest(function) == digest_before_call
        digests.append(digest_before_call)
    original_digest, changed_digest, restored_digest = digests
    assert changed_digest != original_digest
    assert restored_digest == original_digest


def test_code_digest_covers_assigned_module_attribute():
    """Assigning an imported module's attribute at run time changes the digest, although no file changes."""
    plugin = write_and_import_plugin(
        {"user_plugin.py": "import user_leaf\ndef f():\n return user_leaf.X", "user_leaf.py": "X = 1"}
    )
    original_digest = compute_code_digest(plugin.f)
    plugin.user_leaf.X = 2
    assert compute_code_digest(plugin.f) != original_digest
