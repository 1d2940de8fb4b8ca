"""Whether a GPU works, the state of torch that fits need, and the wording of a fit's failure."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

NO_GPU = "It was given a GPU that this build of torch cannot use, and ran on a CPU."
#: How torch words a failure of cuDNN. Any of these can also come from lack of memory.
_CUDNN_FAULT = re.compile(
    "cuDNN (Frontend )?error|CUDNN_STATUS|[Uu]nable to find (an engine|a valid cuDNN algorithm)"
)
#: How torch and NVIDIA's libraries word a failure of the GPU or its driver.
_GPU_FAULT = re.compile(
    f"CUDA (driver )?error|CU(BLAS|SOLVER)_STATUS|AcceleratorError|{_CUDNN_FAULT.pattern}"
)
#: And how they word a call that no GPU could have run.
_BAD_CALL = re.compile("_STATUS_(NOT_SUPPORTED|BAD_PARAM|INVALID_VALUE)|invalid configuration")
_NO_MEMORY = re.compile("out of memory|allocate memory|_STATUS_ALLOC_FAILED")
#: With fewer bytes free on the GPU, a failure of cuDNN is put down to lack of memory.
_CUDNN_BYTES = 2**30


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Fit with gradients and in 32 bits, whatever the user's program has told torch."""
    if not (torch := sys.modules.get("torch")):  # Then nobody has told it anything.
        yield
        return
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def without_tf32() -> Iterator[None]:
    """Make a GPU compute in float32 where it could round to TF32, as cuDNN does by default.

    A flag that is unset reads as its parent's value. Parents are therefore set first, so that only
    flags with a value of their own are changed, and the rest still inherit afterwards.
    """
    import torch

    backends: Any = torch.backends
    flags: list[tuple[object, str, object]]
    if hasattr(backends, "fp32_precision"):  # Reading `allow_tf32` raises once this has been set.
        owners = backends, backends.cudnn, backends.cudnn.conv, backends.cuda.matmul
        flags = [(owner, "fp32_precision", "ieee") for owner in owners]
    else:  # Before torch 2.9.
        flags = [(owner, "allow_tf32", False) for owner in (backends.cudnn, backends.cuda.matmul)]
    with ExitStack() as restore:
        for owner, name, value in flags:
            if (before := getattr(owner, name)) != value:
                restore.callback(setattr, owner, name, before)
                setattr(owner, name, value)
        yield


def gpu_half_dtype() -> "torch.dtype":
    """Return the 16-bit type that the GPU computes in: bfloat16, or float16 on older GPUs."""
    import torch

    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


def gpu_fault(device: str = "cuda", convolutions: bool = False) -> str | None:
    """Compute something on the GPU, and say what went wrong if anything did.

    `torch.cuda.is_available()` is also true of a GPU for which this torch has no code. With
    `convolutions`, also try cuDNN, which can be broken on a GPU that otherwise works.
    """
    import torch

    try:
        with torch_defaults(), without_tf32():
            if convolutions:
                _convolve(device)
            ones = torch.ones(8, 8, device=device)
            total = (ones @ ones).sum().item()
    except Exception as error:  # Each of torch, the driver and NVIDIA's libraries has its own.
        return _reason(error).splitlines()[0]
    return None if total == 8**3 else f"it gave {total:g} for a sum that is {8**3}"


def _convolve(device: str) -> None:
    """Run a convolution and its gradients, in the types in which networks score and train."""
    import torch

    ones = torch.ones(8, 8, 3, 3, device=device).contiguous(memory_format=torch.channels_last)
    for dtype in (torch.float32, gpu_half_dtype()):
        values = ones.to(dtype, copy=True).requires_grad_()
        torch.nn.functional.conv2d(values, values, padding=1).sum().backward()


def is_gpu_fault(reason: str) -> bool:
    """Say whether the reason that `failure` gave lies with the GPU, and not with the fit."""
    return bool(_GPU_FAULT.search(reason)) and not _BAD_CALL.search(reason)


def lacks_memory(reason: str) -> bool:
    return bool(_NO_MEMORY.search(reason))


def usable_device(device: str, convolutions: bool = False) -> tuple[str, str | None]:
    """Return the device to fit on, and a warning if that is not the one given."""
    is_broken = device == "cuda" and gpu_fault(convolutions=convolutions)
    return ("cpu", NO_GPU) if is_broken else (device, None)


def failure(error: Exception, device: str, smaller: str) -> str:
    """Say why a fit failed. `smaller` names the settings that lower its need for memory."""
    reason = _reason(error)
    if isinstance(error, MemoryError) or lacks_memory(reason):
        share = "cpus" if device == "cpu" else "gpus"
        return f"out of memory. Lower {smaller}, or raise resources.{share}"
    return reason


def _reason(error: Exception) -> str:
    """Return an error as text, and say so if cuDNN failed on a GPU whose memory is nearly full.

    Torch hides the lack of memory for each of cuDNN's engines, and then says that it found none.
    """
    reason = f"{type(error).__name__}: {error}"
    if _CUDNN_FAULT.search(reason):
        import torch

        with suppress(Exception):  # A broken GPU cannot tell.
            if torch.cuda.mem_get_info()[0] < _CUDNN_BYTES:
                return f"out of memory ({reason})"
    return reason
