"""Refusing at once what cannot fit in memory."""

import mmap
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import jax
from jaxtyping import Array

_NEGLIGIBLE = 2**24  # bytes
_PROCESS = Path("/proc/self")
_CGROUPS = Path("/sys/fs/cgroup")


def require_memory(n_rows: int, n_columns: int, like: Array, remedy: str, copies: int = 1) -> None:
    """Refuse a matrix that the device, or this process under its limits, cannot hold `copies` times."""
    needed = copies * n_rows * n_columns * like.dtype.itemsize
    if needed < _NEGLIGIBLE:
        return
    available, source = min(_budgets(), default=(needed, ""))
    if needed > available:
        raise ValueError(
            f"A {n_rows:,} × {n_columns:,} matrix needs {needed / 2**30:,.1f} GiB here, but {source} "
            f"{max(available, 0) / 2**30:,.1f} GiB. {remedy}"
        )


def _budgets() -> Iterator[tuple[int, str]]:
    """Each bound on a new array, in bytes, and the words for it."""
    if limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"):
        yield limit, "the device has"
        return
    if sys.platform != "win32":
        import resource

        yield os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE, "the device has"
        pages = [int(field) for field in _read(_PROCESS / "statm").split()] or [0] * 3
        mapped, resident, file_backed = (count * mmap.PAGESIZE for count in pages[:3])
        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            yield limit - mapped, "the limit on this process's address space leaves"
        for limit in _cgroup_limits():
            yield limit - (resident - file_backed), "the memory limit of this container or job leaves"


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's control groups and of all above them, in either version of the interface."""
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root, file = (_CGROUPS / "memory", "memory.limit_in_bytes") if controllers else (_CGROUPS, "memory.max")
        group = Path(name.lstrip("/"))
        # Inside a container the root is the container's own group, and the folders below it may not exist.
        texts = (_read(root / folder / file).strip() for folder in (group, *group.parents))
        yield from (int(text) for text in texts if text.isdigit())


def _read(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
