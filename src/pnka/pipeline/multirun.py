"""Runs a job under Hydra's command line, once or as a sweep."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from pnka.engine.gpus import usable_gpus
from pnka.errors import InputError
from pnka.pipeline.config import checked, config_folder, explain
from pnka.pipeline.finished import Finished
from pnka.pipeline.launchers import surviving_kills
from pnka.pipeline.publish import CLAIMS
from pnka.pipeline.settings import Settings
from pnka.pipeline.sweeps import (
    JOB_RECORD,
    KILLED,
    PAGE,
    TABLE,
    JobRecord,
    is_complete,
    recorded_jobs,
    went_as_asked,
    write_sweep,
)
from pnka.saving import require_replaceable

# Writes its results into the folder. A dry run returns None.
Runner = Callable[[Settings, Path], Finished | None]
# Gets a sweep's folder once its report is written, and whether every job is complete. Returns where it is now.
Deliver = Callable[[Path, bool], Path]

log = logging.getLogger(__name__)


class _Refusal(BaseException):
    """Carries an error past Hydra, which prints a line of its own above any `Exception`."""


def under_hydra(command: Sequence[str], runner: Runner, deliver: Deliver = lambda folder, complete: folder) -> int:
    """`command` is the program's name and its arguments, as Hydra takes them. Returns the exit status."""

    def task(config: DictConfig) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: log.warning("warning: %s", message)
                _run_job(config, runner)
        except (InputError, OSError) as error:
            raise _Refusal(error) from None

    sys.argv = list(command)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors instead of printing them
    SweepStart.sweep = sweep = _Sweep(deliver)
    try:
        with sweep.ending:
            hydra.main(str(config_folder()), "config", version_base="1.3")(task)()
    except _Refusal as refusal:
        raise refusal.args[0] from None
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(explain(error)) from None
    return int(sweep.failed)


def _run_job(config: DictConfig, runner: Runner) -> None:
    hydra_config = HydraConfig.get()
    folder = Path(hydra_config.runtime.output_dir)
    if hydra_config.mode != RunMode.MULTIRUN:
        finished = runner(checked(config), folder)
        if finished and finished.failures:
            sys.exit(1)
        return

    # A multirun would report only its first failure, and only at the end, so each job records its own.
    overrides = list(hydra_config.overrides.task)
    JobRecord(overrides, "unfinished").save(folder)
    try:
        finished = runner(_within_launcher(checked(config)), folder)
        record = JobRecord.of(overrides, finished, folder) if finished else JobRecord(overrides, "dry run")
    except Exception as error:
        log.error("This job failed: %s", error, exc_info=not isinstance(error, InputError | OSError))
        record = JobRecord(overrides, "failed", str(error))
    record.save(folder)


def _within_launcher(settings: Settings) -> Settings:
    """Under joblib the jobs are the workers: each runs its stages in turn, and they spread over the GPUs."""
    hydra_config = HydraConfig.get()
    if hydra_config.runtime.choices["hydra/launcher"] == "joblib" and settings.executor.name == "local":
        settings.executor.name = "inline"
        if settings.device in ("auto", "cuda") and (gpus := usable_gpus()):
            settings.device = f"cuda:{gpus[hydra_config.job.num % len(gpus)]}"
    return settings


@dataclass
class _Sweep:
    """Closing `ending` writes the report, however the launcher ended. Hydra skips its own last callback on an error."""

    deliver: Deliver
    ending: ExitStack = field(default_factory=ExitStack)
    failed: bool = False

    def start(self, folder: Path, launcher: str, planned: list[list[str]]) -> None:
        def record_kill(number: int, overrides: Sequence[str]) -> None:
            JobRecord(list(overrides), "killed", KILLED).save(folder / str(number))

        def finish(kind: type[BaseException] | None, *error: object) -> None:
            refused = kind and issubclass(kind, HydraException) and not recorded_jobs(folder)
            jobs = {} if refused else recorded_jobs(folder, planned)
            self.failed = not went_as_asked(jobs)
            if jobs:
                summary = write_sweep(folder, jobs)
                print(f"\n{summary} See {self.deliver(folder, is_complete(jobs)) / PAGE}")

        require_replaceable(folder, [TABLE, CLAIMS, PAGE])
        for earlier in folder.glob(f"*/{JOB_RECORD}"):
            earlier.unlink()
        self.ending.push(finish)
        self.ending.enter_context(surviving_kills(launcher, record_kill))


class SweepStart(Callback):
    """Hydra makes this from configs/config.yaml, and keeps no handle on it; hence the class attribute."""

    sweep: ClassVar[_Sweep]

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            launcher = config.hydra.runtime.choices["hydra/launcher"]
            self.sweep.start(Path(config.hydra.sweep.dir), launcher, _plan(config))
        except (InputError, OSError, HydraException) as error:  # Hydra would only warn, and go on
            raise _Refusal(InputError(explain(error)) if isinstance(error, HydraException) else error) from None


def _plan(config: DictConfig) -> list[list[str]]:
    """Each job's overrides. Only the usual sweeper knows them in advance."""
    if config.hydra.runtime.choices["hydra/sweeper"] != "basic":
        return []
    listed = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    (jobs,) = BasicSweeper.split_arguments(parser.parse_overrides([*listed, *config.hydra.overrides.task]), None)
    return [list(overrides) for overrides in jobs]
