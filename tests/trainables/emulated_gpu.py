"""An emulated CUDA device, on which the code for a GPU runs where there is none.

Its tensors report `cuda:0` and keep their values on the CPU. Like a GPU, it refuses operations on
mixed devices, `.numpy()`, and a generator of another device. It shows nothing about real kernels,
memory or speed. It uses private parts of torch, and has been tried with versions 2.11 and 2.14.

    with emulated_gpu() as gpu:
        ...
    assert gpu.operations["index_select"] and not gpu.operations[ACCUMULATING_INDEX_PUT]
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
import torch._dynamo  # Loaded on first use otherwise, when it would keep what is patched here.
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

#: The name in `operations` of the backward pass of `tensor[indices]`, which is slow on a GPU.
ACCUMULATING_INDEX_PUT = "index_put(accumulate)"

# Torch's C++ would call the driver for a CUDA tensor, and so is told that ours are on `meta`.
_CUDA, _META = torch.device("cuda", 0), torch.device("meta")
_INDEX_PUTS = {"index_put", "index_put_impl"}
_CONVOLUTIONS = {"convolution", "convolution_backward"}
_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm"}


class GpuTensor(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda, is_meta = _CUDA, True, False

    @staticmethod
    def __new__(cls, on_cpu):
        tensor = Tensor._make_wrapper_subclass(
            cls, on_cpu.shape, on_cpu.stride(), on_cpu.storage_offset(), None, on_cpu.dtype,
            device=_META,
        )  # fmt: skip
        tensor.on_cpu = on_cpu
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError("A tensor of the emulated GPU was used outside `emulated_gpu`")

    def __repr__(self):
        return f"GpuTensor({self.on_cpu!r})"

    def tolist(self):
        return self.on_cpu.tolist()

    def numpy(self):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")


class Gpu(TorchDispatchMode):
    """Runs aten's operations on the CPU, and records those that a GPU would have run.

    `operations` counts them by name, without overloads and outer underscores: `index_add` is also
    `index_add_`. `precisions` has those of the convolutions and matrix products, such as "tf32" and
    "bfloat16". A test may clear both, and may set `errors` by operation, and `free_bytes`.
    """

    def __init__(self):
        super().__init__()
        self.operations, self.precisions = Counter(), set()
        self.errors, self.free_bytes = {}, 2**34

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = _tensors([*args, *kwargs.values()])
        reads_gpu = any(isinstance(each, GpuTensor) for each in tensors)
        ends_on_gpu = _is_gpu(kwargs["device"]) if kwargs.get("device") else reads_gpu
        if not (reads_gpu or ends_on_gpu):
            return func(*args, **kwargs)
        name = func.overloadpacket.__name__.strip("_")
        if reads_gpu and name != "copy":
            _check_devices(func, name, args, tensors)
        accumulates = name in _INDEX_PUTS and len(args) > 3 and args[3]
        self.operations[ACCUMULATING_INDEX_PUT if accumulates else name] += 1
        if name in self.errors:
            raise RuntimeError(self.errors[name])

        values = _mapped(_on_cpu, args)
        options = {key: _mapped(_on_cpu, value) for key, value in kwargs.items()}
        if kwargs.get("device"):
            options["device"] = torch.device("cpu")
        if name in _CONVOLUTIONS | _PRODUCTS:
            results = self._multiply(func, name, values, options)
        else:
            results = func(*values, **options)
        if torch.Tag.inplace_view in func.tags:  # Such as `squeeze_`, which changes the shape.
            with torch._C._DisableTorchDispatch():
                func(*args, **kwargs)
        written = {id(_on_cpu(each)): each for each in tensors if func._schema.is_mutable}

        def wrapped(result):
            if id(result) in written:
                return written[id(result)]
            return GpuTensor(result) if ends_on_gpu else result

        return _mapped(wrapped, results)

    def _multiply(self, func, name, values, options):
        """Sum 16-bit products in float32, as a GPU does. Most CPUs are very slow in 16 bits."""
        dtype, backends = values[0].dtype, torch.backends
        flags = backends.cudnn.conv if name in _CONVOLUTIONS else backends.cuda.matmul
        is_tf32 = dtype == torch.float32 and flags.fp32_precision == "tf32"
        self.precisions.add("tf32" if is_tf32 else str(dtype).removeprefix("torch."))
        if dtype.itemsize > 2 or func._schema.is_mutable:
            return func(*values, **options)
        return _mapped(lambda each: each.to(dtype), func(*_mapped(Tensor.float, values), **options))


def _check_devices(func, name, args, tensors):
    """Refuse a tensor on the CPU, unless it is an index or a scalar that is only read."""
    is_indexing = name in {"index", *_INDEX_PUTS} and isinstance(args[0], GpuTensor)
    indices = {id(each) for each in args[1]} if is_indexing else ()
    for each in tensors:
        is_scalar = not each.ndim and not (func._schema.is_mutable and each is args[0])
        if not (isinstance(each, GpuTensor) or is_scalar or id(each) in indices):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")


class _Functions(TorchFunctionMode):
    """Does what torch would do for CUDA before an operation reaches the dispatcher."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if makes_on_gpu := _is_gpu(kwargs.get("device")):
            kwargs["device"] = _META
        reads_gpu = bool(args) and isinstance(args[0], GpuTensor)
        generator = kwargs.get("generator")
        if generator and _is_gpu(generator.device) != (makes_on_gpu or reads_gpu):
            raise RuntimeError("Expected a generator on the same device as the tensor")
        if func is Tensor.pin_memory:
            if reads_gpu:
                raise RuntimeError("only dense CPU tensors can be pinned")
            return args[0]
        if func in (torch.tensor, torch.as_tensor) and makes_on_gpu and not reads_gpu:
            return func(*args, **kwargs | {"device": "cpu"}).to(_META)
        if func is Tensor.to:
            args = [_META if _is_gpu(each) else each for each in args]
        elif func in (Tensor.__getitem__, Tensor.__setitem__) and reads_gpu:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)  # `meta` drops a list.
            index = tuple(torch.tensor(each) if isinstance(each, list) else each for each in index)
            args = args[0], index, *args[2:]
        elif func in _AUTOCAST and reads_gpu and torch.is_autocast_enabled("cuda"):
            args = _mapped(lambda each: each.to(torch.get_autocast_dtype("cuda")), args)
        return func(*args, **kwargs)


_AUTOCAST = (torch.conv2d, torch.nn.functional.linear, Tensor.matmul, Tensor.__matmul__)


class _Generator(torch.Generator):
    """A generator of the CPU that reports the device it was made for."""

    device = None

    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.device = torch.device(device)


@contextmanager
def emulated_gpu(bfloat16=True):
    """Make "cuda" an emulated device, with or without native bfloat16, and yield its `Gpu`."""
    gpu = Gpu()
    replacements = {
        "cuda._lazy_init": lambda: None,
        "cuda.is_available": lambda: True,
        "cuda.current_device": lambda: 0,
        "cuda.is_bf16_supported": lambda including_emulation=True: bfloat16 or including_emulation,
        "cuda.is_current_stream_capturing": lambda: False,
        "cuda.mem_get_info": lambda: (gpu.free_bytes, 2**34),
        "accelerator.current_accelerator": lambda check_available=False: None,
        "Generator": _Generator,
    }
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(f"torch.{name}", replacement))
        with torch.autograd.set_multithreading_enabled(False), _Functions(), gpu:
            yield gpu


def _is_gpu(device):
    return isinstance(device, str | torch.device) and torch.device(device).type in ("cuda", "meta")


def _on_cpu(tensor):
    return tensor.on_cpu if isinstance(tensor, GpuTensor) else tensor


def _mapped(function, value):
    """Apply a function to a tensor, or to each tensor in nested lists and tuples."""
    if isinstance(value, list | tuple):
        return type(value)([_mapped(function, each) for each in value])
    return function(value) if isinstance(value, Tensor) else value


def _tensors(values):
    found = []
    _mapped(found.append, values)
    return found
