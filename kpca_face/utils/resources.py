"""The cores and memory that this process may use, within the cgroup limits of a container or a batch job."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kpca_face.errors import UserError


class MemoryInterface(NamedTuple):
    """The names that one version of cgroups uses in its memory controller."""

    limit_filename: str
    usage_filename: str
    statistic_prefix: str  # of the keys in memory.stat that include descendant cgroups


MEMORY_VARIABLE = "KPCA_FACE_MEMORY_GB"
BYTES_PER_GIGABYTE = 1e9
ASSUMED_AVAILABLE_BYTES = 0.6e9  # A smaller request does not justify the time to import psutil.
PROCESS_CGROUP_FILE = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMORY_INTERFACES = (
    MemoryInterface("memory.max", "memory.current", ""),  # cgroup v2
    MemoryInterface("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),  # cgroup v1
)
CPU_QUOTA_FILENAMES = (  # The files of each version contain the quota and then the period.
    ["cpu.max"],  # cgroup v2
    ["cpu.cfs_quota_us", "cpu.cfs_period_us"],  # cgroup v1
)


def count_usable_cores() -> int:
    """Return the number of cores that the CPU affinity and the cgroup quotas allow."""
    core_count = os.process_cpu_count() or 1
    return min([core_count, *_iter_cgroup_core_limits()])


def get_available_memory(required_bytes: float) -> float:
    """Return the available memory in bytes, or the value of KPCA_FACE_MEMORY_GB if it is set.

    If `required_bytes` is at most `ASSUMED_AVAILABLE_BYTES`, that constant replaces the system's free memory.
    The cgroup limits apply in either case.

    Raises
    ------
    UserError
        If KPCA_FACE_MEMORY_GB is not a number.
    """
    configured_gigabytes = os.environ.get(MEMORY_VARIABLE)
    if configured_gigabytes:
        try:
            return float(configured_gigabytes) * BYTES_PER_GIGABYTE
        except ValueError:
            raise UserError(f"{MEMORY_VARIABLE} must be a number of gigabytes, not '{configured_gigabytes}'") from None
    system_bytes = ASSUMED_AVAILABLE_BYTES
    if required_bytes > ASSUMED_AVAILABLE_BYTES:
        import psutil

        system_bytes = psutil.virtual_memory().available
    return float(min([system_bytes, *_iter_cgroup_available_bytes()]))


def require_memory(required_bytes: float, available_bytes: float, remedy: str) -> None:
    """Raise a UserError that ends with `remedy` if `required_bytes` exceeds `available_bytes`."""
    if required_bytes > available_bytes:
        raise UserError(
            f"this job needs about {required_bytes / BYTES_PER_GIGABYTE:.3g} GB of memory, "
            f"and {available_bytes / BYTES_PER_GIGABYTE:.3g} GB is available. {remedy}"
        )


def _iter_cgroup_core_limits() -> Iterator[int]:
    """Yield the CPU quota, rounded up to a number of cores, of each enclosing cgroup that has one."""
    for directory in _iter_cgroup_directories("cpu"):
        for filenames in CPU_QUOTA_FILENAMES:
            with suppress(OSError, ValueError):  # The files are of the other version, or the quota is "max".
                text = " ".join((directory / filename).read_text(encoding="utf-8") for filename in filenames)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)


def _iter_cgroup_available_bytes() -> Iterator[int]:
    """Yield the memory that remains in each enclosing cgroup that has a limit, including reclaimable page cache."""
    for directory in _iter_cgroup_directories("memory"):
        for interface in MEMORY_INTERFACES:
            with suppress(OSError, ValueError):  # The files are of the other version, or the limit is "max".
                limit_bytes = int((directory / interface.limit_filename).read_text(encoding="utf-8"))
                used_bytes = int((directory / interface.usage_filename).read_text(encoding="utf-8"))
                page_cache_bytes = _read_page_cache_bytes(directory / "memory.stat", interface.statistic_prefix)
                yield max(limit_bytes - used_bytes + page_cache_bytes, 0)


def _read_page_cache_bytes(statistics_path: Path, key_prefix: str) -> int:
    """Return the size of the page cache according to a memory.stat file, or 0 if the file is missing."""
    if not statistics_path.exists():
        return 0
    page_cache_keys = (f"{key_prefix}active_file", f"{key_prefix}inactive_file")
    statistics = map(str.split, statistics_path.read_text(encoding="utf-8").splitlines())
    return sum(int(size) for key, size in statistics if key in page_cache_keys)


def _iter_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup and its ancestors, since SLURM sets limits on the job above the running step."""
    if not os.access(PROCESS_CGROUP_FILE, os.R_OK):
        return
    for line in os.fsdecode(PROCESS_CGROUP_FILE.read_bytes()).splitlines():
        _, controllers, cgroup_path = line.split(":", 2)
        if not controllers:  # cgroup v2 has one hierarchy for all controllers.
            root = CGROUP_ROOT
        elif controller in controllers.split(","):
            root = CGROUP_ROOT / controller
        else:
            continue
        relative_path = Path(cgroup_path.lstrip("/"))
        for path in relative_path, *relative_path.parents:
            yield root / path
