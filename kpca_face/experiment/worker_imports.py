"""Making the user's modules importable on a Dask worker, for import statements that run inside a plug-in."""

import sys
import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from itertools import chain
from types import ModuleType
from typing import Any

from kpca_face.engine.registry import REGISTRY
from kpca_face.utils.code_digest import ModuleSource, collect_module_sources

PROCESS_TOKEN = uuid.uuid4()
INSTALL_LOCK = threading.Lock()


@dataclass(frozen=True)
class SourceImporter(MetaPathFinder, Loader):
    """Imports modules from the client's source code, in preference to any copy on the worker's disk."""

    sources: Mapping[str, ModuleSource]
    client_token: uuid.UUID

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """Return the spec of the module `fullname`, or None if it is not one of `sources`."""
        if fullname not in self.sources:
            return None
        return ModuleSpec(fullname, self, is_package=self.sources[fullname].is_package)

    def exec_module(self, module: ModuleType) -> None:
        """Execute the client's source code in the namespace of `module`."""
        source = self.sources[module.__name__]
        module.__file__ = source.filename
        exec(compile(source.content, source.filename, "exec"), vars(module))

    def install(self) -> None:
        """Replace the importer and the modules of any earlier job. Repeated calls have no effect."""
        if self.client_token == PROCESS_TOKEN:  # A worker thread of the client process already has the modules.
            return
        with INSTALL_LOCK:
            if self in sys.meta_path:
                return
            stale_names = set(self.sources)
            for finder in list(sys.meta_path):
                if isinstance(finder, SourceImporter):
                    sys.meta_path.remove(finder)
                    stale_names.update(finder.sources)
            for name in stale_names:
                sys.modules.pop(name, None)
            sys.meta_path.insert(0, self)


def build_source_importer() -> SourceImporter:
    """Return an importer for every module of the user's that a registered plug-in can import."""
    operators = chain.from_iterable(by_name.values() for by_name in REGISTRY.values())
    functions = [operator.plugin_function for operator in operators if operator.plugin_function]
    return SourceImporter(collect_module_sources(functions), PROCESS_TOKEN)
