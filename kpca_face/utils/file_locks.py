"""An exclusive lock between processes, which also works on network file systems."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from kpca_face.utils.progress import print_notice

FLOCK_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def lock_file(path: Path, waiting_message: str) -> Iterator[None]:
    """Hold an exclusive lock on `path`, after waiting for any other process or thread that holds it.

    Parameters
    ----------
    path
        It need not exist, because the lock is a hidden file beside it.
    waiting_message
        The notice to print if the lock is held elsewhere.
    """
    lock: BaseFileLock = FileLock(path.with_name(f".{path.name}.lock"), fallback_to_soft=False)
    try:
        _acquire_lock(lock, waiting_message)
    except OSError as error:
        # filelock's own fallback covers only ENOSYS, whereas NFS without a lock daemon returns ENOLCK.
        if error.errno not in FLOCK_UNSUPPORTED:
            raise
        lock = SoftFileLock(path.with_name(f".{path.name}.softlock"))
        _acquire_lock(lock, f"{waiting_message} If none is running on any machine, delete {lock.lock_file}.")
    try:
        yield
    finally:
        lock.release()


def _acquire_lock(lock: BaseFileLock, waiting_message: str) -> None:
    """Acquire `lock`, printing `waiting_message` first if it is held elsewhere."""
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print_notice(waiting_message)
        lock.acquire()
