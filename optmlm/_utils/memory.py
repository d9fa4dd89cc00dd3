"""How much more memory this process may take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS, GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which has no name in cgroup v2: the limit's file, and the use that is not cache.
GROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def available_bytes() -> int:
    """The least that the machine, a ulimit, and a container or batch job each leave."""
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        room += [*_under_ulimits(), *_in_control_groups()]
    return max(int(min(room)), 0)


def _under_ulimits() -> Iterator[int]:
    process = psutil.Process()
    used = process.memory_info()
    for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken


def _in_control_groups() -> Iterator[int]:
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in GROUP_FILES:
            continue
        (limit, use), own = GROUP_FILES[controller], Path(path.lstrip("/"))
        for group in (GROUP_ROOT / controller / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # the group is hidden from us, or has no limit
                most = int((group / limit).read_text())
                uses = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield most - int(uses.get(use, 0))
