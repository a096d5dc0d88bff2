"""`pnka reproduce`: Hydra's command line around one run or a sweep of them."""

import logging
import os
import signal
import sys
import threading
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from pnka.engine.gpus import gpu_problem, usable_gpus
from pnka.errors import InputError
from pnka.pipeline.config import checked, config_folder, explain, quoted
from pnka.pipeline.reproduction import reproduce
from pnka.pipeline.settings import Settings
from pnka.pipeline.sweeps import Sweep, SweepTable, record_job

log = logging.getLogger(__name__)


class _Refusal(BaseException):
    """Carries an error past Hydra, which prints a line of its own above any `Exception`."""


def main(arguments: list[str]) -> int:
    if not any(argument.startswith(("profile=", "-h", "--help")) for argument in arguments):
        arguments = [*arguments, f"profile={_usual_profile(arguments)}"]
    # Hydra reads sys.argv, and wants its flags before all overrides or after them.
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    overrides = [argument for argument in arguments if "=" in argument and not argument.startswith("-")]
    others = [argument for argument in arguments if argument not in flags + overrides]
    sys.argv = ["pnka reproduce", *flags, *map(quoted, overrides), *others]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors instead of printing them
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` also cancels Slurm jobs
    SweepTable.sweep = sweep = Sweep()
    try:
        with sweep.ending:
            hydra.main(str(config_folder()), "config", version_base="1.3")(_run_or_refuse)()
    except _Refusal as refusal:
        raise refusal.args[0] from None
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(explain(error)) from None
    return int(sweep.failed)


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


def _run_or_refuse(config: DictConfig) -> None:
    try:
        run_job(config)
    except (InputError, OSError) as error:
        raise _Refusal(error) from None


def run_job(config: DictConfig) -> None:
    hydra_config = HydraConfig.get()
    folder = Path(hydra_config.runtime.output_dir)
    logging.captureWarnings(True)
    if hydra_config.mode != RunMode.MULTIRUN:
        finished = reproduce(checked(config), folder)
        if finished and finished.failures:
            sys.exit(1)
        return

    # A multirun would report only its first failure, and only at the end, so each job records its own.
    overrides = list(hydra_config.overrides.task)
    record_job(folder, overrides, "unfinished")
    try:
        finished = reproduce(_within_launcher(checked(config)), folder)
        problems = [f"{stage}: {message}" for stage, message in finished.failures.items()] if finished else []
        record_job(folder, overrides, finished.status if finished else "dry run", "; ".join(problems))
    except Exception as error:
        log.error("This job failed: %s", error, exc_info=not isinstance(error, InputError | OSError))
        record_job(folder, overrides, "failed", str(error))


def _within_launcher(settings: Settings) -> Settings:
    """Under joblib the jobs are the workers: each runs its stages in turn, and they spread over the GPUs."""
    hydra_config = HydraConfig.get()
    if hydra_config.runtime.choices["hydra/launcher"] == "joblib" and settings.executor.name == "local":
        settings.executor.name = "inline"
        if settings.device in ("auto", "cuda") and (gpus := usable_gpus()):
            settings.device = f"cuda:{gpus[hydra_config.job.num % len(gpus)]}"
    return settings
