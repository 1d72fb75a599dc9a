"""Thread-safe suppression of warnings."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

PILLOW_MODULES = r"PIL\.|pillow_heif\."
ANY_LINE = 0


@contextmanager
def ignore_warnings(category: type[Warning] = Warning, module: str = "") -> Iterator[None]:
    """Ignore warnings of `category` from modules whose name starts with the regular expression `module`.

    `warnings.catch_warnings` restores a copy of all filters, so blocks that overlap in two threads leave the wrong
    ones in place. This adds one filter and removes only that one. It applies to every thread, so keep it narrow.
    """
    ignore_filter = ("ignore", None, category, re.compile(module), ANY_LINE)
    filters = cast(list[Any], warnings.filters)
    filters.insert(0, ignore_filter)  # `filterwarnings` would merge it with the equal filter of another thread.
    try:
        yield
    finally:
        if ignore_filter in filters:  # `warnings.resetwarnings` removes it.
            filters.remove(ignore_filter)
