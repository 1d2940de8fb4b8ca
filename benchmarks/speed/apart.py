"""Run a measurement in a new process, so that its peak memory includes nothing else."""

import multiprocessing
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def peak_bytes() -> int:
    """Return the peak resident memory, on Linux. `getrusage` would include the parent's."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
