"""The choice of a device to fit on, and the wording of a fit's failure there."""

NO_GPU = "It was given a GPU that this build of torch cannot use, and ran on a CPU."


def usable_device(device: str) -> tuple[str, str | None]:
    """Return the device to fit on, and a warning if that is not the one given."""
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            return "cpu", NO_GPU
    return device, None


def failure(error: Exception, device: str, smaller: str) -> str:
    """Say why a fit failed. `smaller` names the settings that lower its need for memory."""
    reason = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError) or "out of memory" in reason or "allocate memory" in reason:
        share = "cpus" if device == "cpu" else "gpus"
        return f"out of memory. Lower {smaller}, or raise resources.{share}"
    return reason
