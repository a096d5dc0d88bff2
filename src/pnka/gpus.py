"""Which GPUs torch can use, why it cannot use the others, and giving their memory back."""

import gc
import os
import shutil

import torch

OLDEST_DRIVERS = {"12": 525, "13": 580}  # by CUDA's major version
# Not the installed version: 2.14 is the last torch with a build for CUDA 12, which old cards and old drivers need.
INSTALL_FOR_CUDA_12 = (
    "pip install torch==2.14.1+cu126 torchvision==0.29.1+cu126 --index-url https://download.pytorch.org/whl/cu126"
)
NEWEST_BUILDS = "https://pytorch.org/get-started/locally/"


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
    if torch.version.cuda is not None:
        return _cannot_start(torch.version.cuda)
    if shutil.which("nvidia-smi"):
        return (
            f"This machine has an NVIDIA driver, but torch {torch.__version__} was built without CUDA. "
            f"Install a build with it, from {NEWEST_BUILDS}"
        )
    return None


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
    remedy = INSTALL_FOR_CUDA_12 if capability < min(built) else NEWEST_BUILDS
    return (
        f"GPU {index}, {torch.cuda.get_device_name(index)}, has compute capability {own}, and torch "
        f"{torch.__version__} was built for {oldest} to {newest}. Install a build that covers it: {remedy}"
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
                f"{OLDEST_DRIVERS['12']} or newer, install this build: {INSTALL_FOR_CUDA_12}"
            )
    return None
