"""Whether a GPU works, the state of torch that fits need, and the wording of a fit's failure."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

NO_GPU = "It was given a GPU that this build of torch cannot use, and ran on a CPU."
#: How torch and NVIDIA's libraries word a failure of the card or its driver.
_GPU_FAULT = re.compile(
    r"CUDA (driver )?error|cuDNN error|CU(BLAS|DNN|SOLVER)_STATUS|AcceleratorError"
)
#: And how they word a call that no card could have made.
_BAD_CALL = re.compile("_STATUS_(NOT_SUPPORTED|BAD_PARAM|INVALID_VALUE)|invalid configuration")
_NO_MEMORY = re.compile("out of memory|allocate memory|_STATUS_ALLOC_FAILED")


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Fit with gradients and in 32 bits, whatever the user's program has told torch."""
    if not (torch := sys.modules.get("torch")):  # Then nobody has told it anything.
        yield
        return
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        torch.set_default_dtype(dtype)


def gpu_fault(device: str = "cuda") -> str | None:
    """Compute something on the GPU, and say what went wrong if anything did.

    `torch.cuda.is_available()` is also true of a card for which this torch has no code.
    """
    import torch

    try:
        ones = torch.ones(8, 8, device=device)
        total = (ones @ ones).sum().item()
    except Exception as error:  # Each of torch, the driver and cuBLAS has errors of its own.
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None if total == 8**3 else f"it gave {total:g} for a sum that is {8**3}"


def is_gpu_fault(reason: str) -> bool:
    """Say whether the reason that `failure` gave lies with the GPU, and not with the fit."""
    return bool(_GPU_FAULT.search(reason)) and not _BAD_CALL.search(reason)


def lacks_memory(reason: str) -> bool:
    return bool(_NO_MEMORY.search(reason))


def usable_device(device: str) -> tuple[str, str | None]:
    """Return the device to fit on, and a warning if that is not the one given."""
    return ("cpu", NO_GPU) if device == "cuda" and gpu_fault() else (device, None)


def failure(error: Exception, device: str, smaller: str) -> str:
    """Say why a fit failed. `smaller` names the settings that lower its need for memory."""
    reason = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError) or lacks_memory(reason):
        share = "cpus" if device == "cpu" else "gpus"
        return f"out of memory. Lower {smaller}, or raise resources.{share}"
    return reason
