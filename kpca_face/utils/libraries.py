"""Importing libraries on first use: from any thread, and with an error for those that are not installed."""

import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from kpca_face.errors import KernelError

FULLY_SUPPORTED_PYTHON = "3.14"  # This and the next constant correspond to the environment markers in pyproject.toml.
LIBRARIES_WITHOUT_INTEL_MAC_BUILD = ("onnxruntime",)

# Hold it for every import of SciPy, scikit-learn or scikit-image inside a function. Their submodules import each
# other, so two threads that import different ones can get importlib's `_DeadlockError` or a partial module.
IMPORT_LOCK = threading.RLock()


@contextmanager
def require_library(library: str, required_by: str) -> Iterator[None]:
    """Convert a failed import in the `with` block into an error that names `library` and the remedy.

    The block holds `IMPORT_LOCK`.

    Parameters
    ----------
    library : str
        The name under which pip installs the library.
    required_by : str
        The feature that needs it. It is the subject of the message.

    Raises
    ------
    KernelError
        If the library is not installed, or is installed and fails to load.
    """
    try:
        with IMPORT_LOCK:
            yield
    except ModuleNotFoundError as error:
        raise KernelError(
            f"{required_by} requires {library}, which is not installed on this Python {platform.python_version()} "
            f"({error}). {_suggest_installation(library)}"
        ) from None
    except Exception as error:  # A compiled extension can raise ImportError, OSError or ValueError while it loads.
        raise KernelError(
            f"{required_by} requires {library}, which is installed but cannot be loaded ({error}). "
            f"Use Python {FULLY_SUPPORTED_PYTHON} and reinstall {library}. "
            "On Windows, also install the Microsoft Visual C++ runtime."
        ) from None


def _suggest_installation(library: str) -> str:
    """Return the remedy for a missing `library` on this platform."""
    is_intel_mac = sys.platform == "darwin" and platform.machine() == "x86_64"
    if is_intel_mac and library in LIBRARIES_WITHOUT_INTEL_MAC_BUILD:
        return (
            "It has no build for Intel Macs. On Apple silicon, use an arm64 Python. "
            "`run best` and `train best` do not require it."
        )
    return f"Use Python {FULLY_SUPPORTED_PYTHON}, where installing kpca-face also installs {library}."
