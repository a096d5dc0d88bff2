"""Which GPUs torch can use, why it cannot use the others, and giving their memory back."""

import gc
import os
import shutil
from importlib import metadata

import torch

OLDEST_DRIVERS = {"12": 525, "13": 580}  # by CUDA's major version


def usable_gpus() -> list[int]:
    """Not `device_count()`, which also counts cards whose driver is too old, and cards that torch has no code for."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [index for index in range(count) if _has_kernels(torch.cuda.get_device_capability(index))]


def gpu_problem() -> str | None:
    """Why a GPU of this machine cannot be used, and the fix. None if all can be, or if there is none."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if torch.cuda.is_available():
        unusable = sorted(set(range(torch.cuda.device_count())) - set(usable_gpus()))
        return _lacks_kernels(unusable[0]) if unusable else None
    if torch.version.cuda is None:
        problem = f"This machine has an NVIDIA driver, but torch {torch.__version__} was built without CUDA."
        return f"{problem} Install a build with it: {_install('cu126')}" if shutil.which("nvidia-smi") else None
    return _cannot_start(torch.version.cuda)


def release_memory() -> None:
    """For the other processes on the card. Call it when no frame or traceback holds the tensors any more."""
    if torch.cuda.is_initialized():
        gc.collect()  # optimizers and exceptions sit in reference cycles
        torch.cuda.empty_cache()


def _built_for(kind: str) -> list[tuple[int, int]]:
    """The compute capabilities that torch has binaries ("sm") or portable code ("compute") for."""
    names = (name.split("_") for name in torch.cuda.get_arch_list() if name.startswith(f"{kind}_"))
    return [divmod(int(number.rstrip("af")), 10) for _, number in names]


def _has_kernels(capability: tuple[int, int]) -> bool:
    binaries = _built_for("sm")  # none on AMD's cards
    fits = any(built[0] == capability[0] and built <= capability for built in binaries)
    return not binaries or fits or any(built <= capability for built in _built_for("compute"))


def _lacks_kernels(index: int) -> str:
    capability, built = torch.cuda.get_device_capability(index), _built_for("sm")
    own, oldest, newest = (f"{major}.{minor}" for major, minor in (capability, min(built), max(built)))
    return (
        f"GPU {index}, {torch.cuda.get_device_name(index)}, has compute capability {own}, and torch "
        f"{torch.__version__} was built for {oldest} to {newest}. Install a build that covers it: "
        f"{_install('cu126' if capability < min(built) else 'cu130')}"
    )


def _cannot_start(cuda: str) -> str | None:
    try:
        torch.cuda.init()  # raises the cause that is_available() keeps to itself
    except RuntimeError as error:
        cause = str(error).split(" Please ")[0].strip()
        if torch.cuda.device_count() or "too old" in cause:
            driver = OLDEST_DRIVERS.get(cuda.split(".")[0], "a recent one")
            return (
                f"torch cannot start CUDA: {cause} torch {torch.__version__} is built for CUDA {cuda}, which needs "
                f"driver {driver} or newer; nvidia-smi shows yours. Update the driver or, with driver "
                f"{OLDEST_DRIVERS['12']} or newer, install this build: {_install('cu126')}"
            )
    return None


def _install(build: str) -> str:
    pins = (f"{name}=={metadata.version(name).split('+')[0]}+{build}" for name in ("torch", "torchvision"))
    return f"pip install {' '.join(pins)} --index-url https://download.pytorch.org/whl/{build}"
