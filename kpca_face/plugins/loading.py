"""Executing plug-in files."""

import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kpca_face.engine.registry import REGISTRY, Operator
from kpca_face.errors import UserError
from kpca_face.plugins.plugin import find_error_line


@contextmanager
def load_plugins(paths: Iterable[Path]) -> Iterator[None]:
    """Execute the Python files in `paths`, and keep their plug-ins registered within the `with` block.

    On exit the registered plug-ins are restored to those on entry. Built-in operators are never removed: their
    modules may be imported first within the block, and register them only once.

    Raises
    ------
    UserError
        If a file is missing, raises an exception, or defines no plug-in.
    """
    previous_operators = _list_plugin_operators()
    try:
        for path in paths:
            _execute_plugin_file(path)
        yield
    finally:
        for operator in _list_plugin_operators():
            del REGISTRY[operator.kind][operator.name]
        for operator in previous_operators:
            REGISTRY[operator.kind].setdefault(operator.name, operator)


def _list_plugin_operators() -> list[Operator]:
    """Return the registered operators that are plug-ins."""
    plugin_operators: list[Operator] = []
    for operators in REGISTRY.values():
        plugin_operators.extend(operator for operator in operators.values() if operator.plugin_function)
    return plugin_operators


def _execute_plugin_file(path: Path) -> None:
    """Execute the file at `path` as a new module, and check that it registers a plug-in."""
    if not path.is_file():
        raise UserError(f"--plugin: there is no file {path}")
    module = types.ModuleType(f"plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.absolute().parent))  # The file may import the user's modules in its directory.
    previous_operators = set(_list_plugin_operators())
    try:
        code = compile(path.read_bytes(), str(path), "exec")
        exec(code, vars(module))
    except UserError:
        raise
    except Exception as error:
        line_number = find_error_line(error, str(path)) or getattr(error, "lineno", 1)  # SyntaxError has no frame.
        raise UserError(f"--plugin {path}, line {line_number}: {type(error).__name__}: {error}") from None
    if previous_operators.issuperset(_list_plugin_operators()):
        raise UserError(
            f"--plugin {path} defines no plug-in. Decorate a function with @kpca_face.kernel, .feature, "
            ".weight_learner, .classifier or .method."
        )
