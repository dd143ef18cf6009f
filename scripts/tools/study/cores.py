"""The processor that a run had, and how many of its cores."""

import os
import re
from pathlib import Path

SLURM_CORES = "SLURM_JOB_CPUS_PER_NODE"


def count_cores(text: str) -> int | None:
    """Reads a number, or Slurm's list for the nodes of a job, such as 72(x2),36."""
    return sum(int(cores) * int(nodes or 1)
               for cores, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", text)) or None


def system_text(path: str, default: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return default


def processor() -> list[str]:
    return re.findall(r"model name.*", system_text("/proc/cpuinfo", ""))[:1]


def available_cores(nodes: int) -> int:
    """Those of the Slurm job that this is in, or else the physical ones that it may use, on each
    of so many nodes like this one."""
    if allocated := count_cores(os.environ.get(SLURM_CORES, "")):
        return allocated
    cores = len({system_text(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list",
                             str(cpu)) for cpu in os.sched_getaffinity(0)})
    quota, period = system_text("/sys/fs/cgroup/cpu.max", "max 1").split()
    return nodes * (cores if quota == "max" else min(cores, max(1, int(quota) // int(period))))
