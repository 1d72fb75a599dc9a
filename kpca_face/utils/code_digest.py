"""A digest of a user's function and of everything it references, which detects results of an outdated plug-in.

Models and result directories store the digest, so the tokens that are hashed, and their order, must not change.
"""

import dis
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import numpy as np

LIBRARY_DIRECTORIES = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib"))
DYNAMIC_IMPORT_FUNCTIONS = {"import_module", "__import__"}
# These reach the function inside a decorator, a bound method or a property, and the state of any other object.
HASHED_ATTRIBUTES = ("__wrapped__", "__func__", "fget", "__name__", "__dict__")

type VisitedObjects = dict[int | str, Any]  # A ModuleSource by its name, and any other object by its id.


@dataclass(frozen=True)
class ModuleSource:
    """The source code of one of the user's modules. A namespace package has no content."""

    name: str
    filename: str
    content: bytes
    is_package: bool


def compute_code_digest(function: Any) -> str:
    """Return the hexadecimal SHA-256 digest of `function` and of the user's code and data that it references.

    Functions and classes of installed libraries contribute only their names.
    """
    digest = hashlib.sha256()
    for token in _iter_tokens(function, {}):
        digest.update(token if isinstance(token, bytes) else token.encode(errors="replace"))
    return digest.hexdigest()


def collect_module_sources(functions: Iterable[Any]) -> dict[str, ModuleSource]:
    """Return the user's modules that `functions` can import, directly or transitively, by module name."""
    visited: VisitedObjects = {}
    list(_iter_tokens(list(functions), visited))  # The traversal fills `visited`.
    return {value.name: value for value in visited.values() if isinstance(value, ModuleSource)}


def is_user_module(module: Any) -> bool:
    """Return whether `module` is the user's script, notebook or source file, rather than an installed library."""
    name = getattr(module, "__name__", "__main__")
    if name == "__main__":
        return True
    filename = getattr(module, "__file__", None) or ""
    return filename.endswith(".py") and not _is_installed(name, filename)


def _is_installed(module_name: str, path: str) -> bool:
    """Return whether a module belongs to the standard library, an installed package or kpca-face."""
    return path.startswith(LIBRARY_DIRECTORIES) or "-packages" in path or module_name.startswith("kpca_face")


def _iter_tokens(value: Any, visited: VisitedObjects) -> Iterator[str | bytes]:
    """Yield the strings and bytes to hash for `value`, depth first, skipping the objects in `visited`."""
    if isinstance(value, str | bytes | int | float | complex | np.generic | Path | range | None):
        yield repr(value)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield str(value.shape)
        yield value.tobytes()
    elif isinstance(value, ModuleSource):
        if value.name not in visited:
            visited[value.name] = value
            yield value.content
            for imported_source in _find_module_imports(value):
                yield from _iter_tokens(imported_source, visited)
    elif id(value) not in visited:
        visited[id(value)] = value  # The reference prevents the reuse of its id.
        yield type(value).__name__
        for child in _list_children(value):
            yield from _iter_tokens(child, visited)


def _list_children(value: Any) -> list[Any]:
    """Return the objects that determine the behavior of the composite object `value`."""
    match value:
        case types.CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case types.ModuleType():
            return _list_module_children(value)
        case type() | types.FunctionType():
            return _list_definition_children(value)
        case dict():
            return list(value.items())
        case list() | tuple() | np.ndarray():
            return list(value)
        case set() | frozenset():
            return sorted(map(repr, value))
        case partial():
            return [value.func, value.args, value.keywords]
    attributes = [getattr(value, name, None) for name in HASHED_ATTRIBUTES]
    return [type(value), *attributes]


def _list_module_children(module: types.ModuleType) -> list[Any]:
    """Return the file content of a user's module, or else the module's name, followed by its importable sources."""
    # A module that was executed from a path, or whose file was deleted, cannot be found by name.
    path = Path(getattr(module, "__file__", None) or "")
    content = path.read_bytes() if is_user_module(module) and path.is_file() else module.__name__
    return [content, *_find_sources(module.__name__)]


def _list_definition_children(definition: Any) -> list[Any]:
    """Return the code and dependencies of a user's function or class, or the qualified name of a library's."""
    if not is_user_module(sys.modules.get(definition.__module__)):
        return [definition.__module__, definition.__qualname__]
    if isinstance(definition, type):
        members = {name: member for name, member in vars(definition).items() if name != "__firstlineno__"}
        return [definition.__bases__, members]
    code = definition.__code__
    namespace = definition.__globals__
    names = list(_iter_referenced_names(code))
    global_values = [namespace[name] for name in names if name in namespace]
    closure = inspect.getclosurevars(definition).nonlocals
    attributes = _get_module_attributes([*global_values, *closure.values()], names)
    imports = _find_code_imports(code, namespace.get("__package__"))
    return [code, definition.__defaults__, definition.__kwdefaults__, global_values, closure, *attributes, *imports]


def _iter_referenced_names(code: types.CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and its nested functions use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _iter_referenced_names(constant)


def _get_module_attributes(values: list[Any], names: list[str]) -> list[Any]:
    """Return the current attributes in `names` of the user's modules in `values`, and of their submodules."""
    modules = [value for value in values if isinstance(value, types.ModuleType)]
    attributes = []
    for module in modules:  # Submodules are appended during the iteration.
        if not (is_user_module(module) or _find_sources(module.__name__)):
            continue
        for name in names:
            if name not in vars(module):
                continue
            attribute = vars(module)[name]
            attributes.append(attribute)
            if isinstance(attribute, types.ModuleType) and attribute not in modules:
                modules.append(attribute)
    return attributes


def _find_module_imports(source: ModuleSource) -> list[ModuleSource]:
    """Return the user's modules that the module `source` imports directly."""
    try:
        code = compile(source.content, source.filename, "exec")
    except SyntaxError:  # The plug-in reports this error if it executes the import.
        return []
    package = source.name if source.is_package else source.name.rpartition(".")[0]
    return _find_code_imports(code, package)


def _find_code_imports(code: types.CodeType, package: str | None) -> list[ModuleSource]:
    """Return the user's modules that `code` imports, without executing any of them."""
    sources = []
    for name in _iter_imported_names(code):
        with suppress(ImportError):  # A relative import outside a package.
            sources += _find_sources(resolve_name(name, package))
    return sources


def _iter_imported_names(code: types.CodeType) -> Iterator[str]:
    """Yield candidate module names. `from .a import b` yields `.a` and `.a.b`, since b may be a submodule."""
    instructions = [instruction for instruction in dis.get_instructions(code) if instruction.opname != "EXTENDED_ARG"]
    for index, instruction in enumerate(instructions):
        if instruction.opname != "IMPORT_NAME":
            continue
        # The two preceding instructions load the arguments `level` and `fromlist` of __import__.
        level = instructions[index - 2].argval
        members = instructions[index - 1].argval
        name = "." * level + instruction.argval
        yield name
        if isinstance(members, tuple):
            prefix = f"{name}." if instruction.argval else name
            yield from (prefix + member for member in members)
    has_dynamic_import = not DYNAMIC_IMPORT_FUNCTIONS.isdisjoint(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _iter_imported_names(constant)
        elif has_dynamic_import and isinstance(constant, str):
            yield constant


def _find_sources(module_name: str) -> list[ModuleSource]:
    """Return the sources of a module and its parent packages, if they are the user's."""
    sources: list[ModuleSource] = []
    search_paths: list[str] = []
    parts = module_name.split(".")
    for depth, part in enumerate(parts, 1):
        name = ".".join(parts[:depth])
        try:
            # find_spec would execute the parent package of a dotted name.
            spec = find_spec(part) if depth == 1 else PathFinder.find_spec(part, search_paths)
        except ImportError, ValueError:  # ValueError: a loaded module without a spec, such as a script.
            break
        if spec is None or name == "__main__":
            break
        search_paths = list(spec.submodule_search_locations or ())
        paths = [spec.origin] if spec.origin else search_paths
        if any(_is_installed(name, path) for path in paths):
            break
        if spec.origin is None:
            sources.append(ModuleSource(name, "", b"", is_package=True))
        elif spec.origin.endswith(".py") and Path(spec.origin).is_file():
            sources.append(ModuleSource(name, spec.origin, Path(spec.origin).read_bytes(), bool(search_paths)))
    return sources
