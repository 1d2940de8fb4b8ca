"""GPU checks, the torch configuration that fits need, and the messages for failed fits."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

NO_GPU = "The fit ran on a CPU, because this build of torch cannot use the GPU that it was given."
#: Torch's messages for a cuDNN failure. Lack of memory can also cause any of them.
_CUDNN_FAULT = re.compile(
    "cuDNN (Frontend )?error|CUDNN_STATUS|[Uu]nable to find (an engine|a valid cuDNN algorithm)"
)
#: The messages of torch and NVIDIA's libraries for a failure of the GPU or its driver.
_GPU_FAULT = re.compile(
    f"CUDA (driver )?error|CU(BLAS|SOLVER)_STATUS|AcceleratorError|{_CUDNN_FAULT.pattern}"
)
#: Their messages for an invalid call, which would fail on any GPU.
_BAD_CALL = re.compile("_STATUS_(NOT_SUPPORTED|BAD_PARAM|INVALID_VALUE)|invalid configuration")
_NO_MEMORY = re.compile("out of memory|allocate memory|_STATUS_ALLOC_FAILED")
#: With fewer bytes free on the GPU, a failure of cuDNN is put down to lack of memory.
_CUDNN_BYTES = 2**30


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Enable gradients and use float32, regardless of how the user's program configured torch."""
    if not (torch := sys.modules.get("torch")):  # Torch is not imported, so it has its defaults.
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
    """Disable TF32, a lower precision that cuDNN uses by default, so that a GPU uses float32.

    In torch, an unset flag inherits its parent's value. Parents are therefore set first, so that
    only flags with a value of their own are changed, and the others still inherit afterwards.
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
    """Run a small computation on the GPU, and return the error message, or None if it works.

    `torch.cuda.is_available()` is not enough, because it is also true of a GPU that this build of
    torch does not support. With `convolutions`, also test cuDNN, which can be broken on a GPU that
    otherwise works.
    """
    import torch

    try:
        with torch_defaults(), without_tf32():
            if convolutions:
                _convolve(device)
            ones = torch.ones(8, 8, device=device)
            total = (ones @ ones).sum().item()
    except Exception as error:  # Torch, the driver and NVIDIA's libraries raise different types.
        return _reason(error).splitlines()[0]
    return None if total == 8**3 else f"it gave {total:g} for a sum that is {8**3}"


def _convolve(device: str) -> None:
    """Run a convolution forwards and backwards, in the dtypes used for scoring and training."""
    import torch

    ones = torch.ones(8, 8, 3, 3, device=device).contiguous(memory_format=torch.channels_last)
    for dtype in (torch.float32, gpu_half_dtype()):
        values = ones.to(dtype, copy=True).requires_grad_()
        torch.nn.functional.conv2d(values, values, padding=1).sum().backward()


def is_gpu_fault(reason: str) -> bool:
    """Return True if a message from `failure` points to a faulty GPU, rather than to the fit."""
    return bool(_GPU_FAULT.search(reason)) and not _BAD_CALL.search(reason)


def lacks_memory(reason: str) -> bool:
    return bool(_NO_MEMORY.search(reason))


def usable_device(device: str, convolutions: bool = False) -> tuple[str, str | None]:
    """Return the device to fit on, and a warning if the CPU must replace a broken GPU."""
    is_broken = device == "cuda" and gpu_fault(convolutions=convolutions)
    return ("cpu", NO_GPU) if is_broken else (device, None)


def failure(error: Exception, device: str, smaller: str) -> str:
    """Return the message for a failed fit. `smaller` names the keys to lower to save memory."""
    reason = _reason(error)
    if isinstance(error, MemoryError) or lacks_memory(reason):
        share = "cpus" if device == "cpu" else "gpus"
        return f"out of memory. Lower {smaller}, or raise resources.{share}"
    return reason


def _reason(error: Exception) -> str:
    """Return an error as text. A cuDNN failure on a nearly full GPU is marked as out of memory.

    Torch suppresses the out-of-memory error of each cuDNN engine that it tries, and then reports
    only that it found no engine.
    """
    reason = f"{type(error).__name__}: {error}"
    if _CUDNN_FAULT.search(reason):
        import torch

        with suppress(Exception):  # A broken GPU cannot report its free memory.
            if torch.cuda.mem_get_info()[0] < _CUDNN_BYTES:
                return f"out of memory ({reason})"
    return reason
