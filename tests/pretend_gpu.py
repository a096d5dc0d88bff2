"""A pretend GPU: tensors stay on the CPU, but claim to be on cuda:0 and keep to CUDA's rules on devices.

It finds a tensor on the wrong device. It says nothing of CUDA's kernels, mixed precision, compilation or memory.
"""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
NAME = "Pretend GPU"
# These take tensors from two devices, or a device, and compute nothing with them.
NEUTRAL = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to", "device", "is_same_size"}
TAKE_ONLY_A_SHAPE = {"view_as", "expand_as", "reshape_as"}


def on_gpu(tensor):
    """The mark is on the storage, so that views and parameters share it."""
    return torch._C._has_storage(tensor) and getattr(tensor.untyped_storage(), "on_gpu", False)


def tensors_in(value):
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def marked(value):
    for tensor in filter(torch._C._has_storage, tensors_in(value)):
        tensor.untyped_storage().on_gpu = True
    return value


def names_gpu(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda", "is_cpu") and on_gpu(arguments[0]):
            return {"device": GPU, "is_cuda": True, "is_cpu": False}[function.__self__.__name__]
        if name in NEUTRAL:
            return function(*arguments, **options)
        if name in ("to", "cuda", "cpu", "type_as"):
            return move(name, *arguments, **options)

        inputs = tensors_in(arguments[:1] if name in TAKE_ONLY_A_SHAPE else (*arguments, *options.values()))
        to_gpu = any(map(on_gpu, inputs))
        if to_gpu and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if to_gpu and not (name == "__setitem__" and is_copy(*arguments)):
            require_one_device(name, arguments, inputs)
        if options.get("device") is not None and torch.device(options["device"]).type != "meta":
            to_gpu, options["device"] = names_gpu(options["device"]), "cpu"
            if name in ("as_tensor", "asarray"):
                return move("cuda" if to_gpu else "cpu", function(*arguments, **options))
        if to_gpu and options.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = function(*arguments, **options)
        return marked(result) if to_gpu else result


def move(name, tensor, *arguments, **options):
    copy, layout = options.pop("copy", False), options.pop("memory_format", torch.preserve_format)
    to_gpu, dtype = name == "cuda", tensor.dtype
    if arguments and isinstance(arguments[0], Tensor):
        to_gpu, dtype = on_gpu(arguments[0]), arguments[0].dtype
    elif name == "to":
        device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
        if device is not None and device.type == "meta":
            return tensor.to(device)
        to_gpu = on_gpu(tensor) if device is None else names_gpu(device)
    moved = tensor.to(dtype=dtype or tensor.dtype, copy=copy or to_gpu != on_gpu(tensor), memory_format=layout)
    return marked(moved) if to_gpu else moved


def is_copy(target, index, value):
    """Assigning to a slice copies between devices; assigning through index tensors does not."""
    return not any(isinstance(part, Tensor | list) for part in (index if isinstance(index, tuple) else [index]))


def require_one_device(name, arguments, inputs):
    if name in ("__getitem__", "__setitem__") and on_gpu(arguments[0]):
        inputs = tensors_in(arguments[2:])  # the indices may be on the CPU
    changes_cpu_tensor = name.endswith("_") and name[0] != "_" and not on_gpu(inputs[0])
    if changes_cpu_tensor or any(tensor.ndim and not on_gpu(tensor) for tensor in inputs):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} got cuda:0 and cpu")


def pretend_driver(cards=1, capability=(8, 0), **changes):
    """Patches what torch.cuda says about the machine."""
    answers = {
        "is_available": True,
        "device_count": cards,
        "current_device": 0,
        "get_device_capability": capability,
        "get_device_name": NAME,
        "get_device_properties": SimpleNamespace(uuid="pretend", total_memory=8 << 30),
        "get_arch_list": ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"],
        "mem_get_info": (8 << 30, 8 << 30),
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        **dict.fromkeys(["memory_reserved", "memory_allocated"], 0),
        **dict.fromkeys(["set_device", "synchronize", "empty_cache"]),
    }
    functions = {name: lambda *_, answer=answer, **__: answer for name, answer in (answers | changes).items()}
    return patch.multiple(torch.cuda, **functions)


@contextmanager
def pretend_gpu():
    with (
        pretend_driver(),
        patch.object(torch.accelerator, "current_accelerator", lambda **options: None),  # or Adam asks for its stream
        patch.object(torch, "compile", lambda function, **options: function),
        PretendGpu(),
    ):
        yield
