"""The lock that serializes `train` and `update` on one model file. Readers need none, since a write is atomic."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from kpca_face.utils.file_locks import lock_file


def lock_model(model_path: Path) -> AbstractContextManager[None]:
    """Return a context that holds an exclusive lock on a model, after waiting for any other holder.

    Parameters
    ----------
    model_path
        The model, which need not exist yet. All symbolic links to one file share its lock.
    """
    target = Path(os.path.realpath(model_path))
    return lock_file(target, f"Waiting for another train or update of {model_path} to finish.")
