"""A plug-in cannot take a built-in's name, even if the module that defines the built-in is not imported yet."""

import subprocess
import sys
from pathlib import Path

import pytest

import kpca_face.vision.embedding  # noqa: F401  Registers the last of the built-in features.
from helpers import run_cli_subprocess, write_config
from kpca_face.engine.registry import REGISTRY
from kpca_face.plugins.registration import EXPRESSION_KINDS

PLUGIN_TEMPLATE = """
import kpca_face

@kpca_face.{decorator}
def {name}({parameters}):
    raise NotImplementedError
"""
CONFLICT_MESSAGE = "has the name of a built-in"


def list_builtins_outside_engine():
    """Return the names of the built-in kernels and features that the `kpca_face.engine` package does not register."""
    code = f"from kpca_face.engine.registry import REGISTRY\nfor kind in {EXPRESSION_KINDS}: print(*REGISTRY[kind])"
    engine_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    all_names = set().union(*(REGISTRY[kind] for kind in EXPRESSION_KINDS))
    return sorted(all_names.difference(engine_names))


@pytest.mark.parametrize(("decorator", "parameters"), [("feature", "image"), ("kernel", "x, y")])
def test_plugin_file_cannot_redefine_builtin_that_is_registered_later(decorator, parameters):
    """Each command needs a new process, because this one has already imported every built-in."""
    names = list_builtins_outside_engine()
    assert {"closeup", "sface"} <= set(names)
    for name in names:
        Path("plugin.py").write_text(
            PLUGIN_TEMPLATE.format(decorator=decorator, name=name, parameters=parameters), encoding="utf-8"
        )
        process = run_cli_subprocess("run", write_config(), "--plugin", "plugin.py", "--no-report")
        assert process.returncode == 2, name
        assert f"the plug-in {name} " in process.stderr
        assert CONFLICT_MESSAGE in process.stderr
