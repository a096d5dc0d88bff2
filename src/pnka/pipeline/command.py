"""`pnka reproduce`: Hydra's command line around one run or a sweep of them."""

from pathlib import Path

from pnka.errors import InputError
from pnka.gpus import gpu_problem, usable_gpus
from pnka.pipeline.config import quoted
from pnka.pipeline.finished import Finished
from pnka.pipeline.multirun import under_hydra
from pnka.pipeline.reproduction import reproduce
from pnka.pipeline.settings import Settings


def main(arguments: list[str], began: float) -> int:
    """`began` is from before the imports, which on a cluster's file system can take a minute of the time limit."""
    if not any(argument.startswith(("profile=", "-h", "--help")) for argument in arguments):
        arguments = [*arguments, f"profile={_usual_profile(arguments)}"]
    # Hydra wants its flags before all overrides or after them.
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    overrides = [argument for argument in arguments if "=" in argument and not argument.startswith("-")]
    others = [argument for argument in arguments if argument not in flags + overrides]

    def only_run(settings: Settings, folder: Path, job: str | None) -> Finished | None:
        settings.began = began
        return reproduce(settings, folder, job)

    return under_hydra(["pnka reproduce", *flags, *map(quoted, overrides), *others], reproduce if flags else only_run)


def _usual_profile(arguments: list[str]) -> str:
    if "device=cpu" in arguments:
        profile, reason = "laptop", "device is cpu"
    elif usable_gpus():
        profile, reason = "paper", "CUDA is available"
    elif problem := gpu_problem():
        raise InputError(f"{problem}\nTo run on the CPU instead, pass profile=laptop (with make, PROFILE=laptop).")
    else:
        profile, reason = "laptop", "no CUDA device was found"
    print(f"Using the {profile} profile, because {reason}. Pass profile=NAME (with make, PROFILE=NAME) for another.")
    if profile == "laptop":
        print("Its models are small. profile=workstation studies two well-trained pairs instead, in a night or more.")
    return profile
