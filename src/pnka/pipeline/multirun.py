"""Runs a job under Hydra's command line, once or as a sweep."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from pnka.errors import InputError
from pnka.gpus import usable_gpus
from pnka.pipeline.config import checked, config_folder, explain
from pnka.pipeline.finished import Finished
from pnka.pipeline.launchers import surviving_kills
from pnka.pipeline.publish import require_outside_data
from pnka.pipeline.settings import Settings
from pnka.pipeline.sweeps import (
    KILLED,
    PAGE,
    JobRecord,
    SweepFolder,
    is_complete,
    recorded_jobs,
    settings_of,
    went_as_asked,
    write_sweep,
)
from pnka.report.page import without_folders
from pnka.report.sweep import in_words

# Writes its results into the folder. In a sweep, it also gets the settings that set its job apart, in words.
# A dry run returns None.
Runner = Callable[[Settings, Path, str | None], Finished | None]

log = logging.getLogger(__name__)


class _Refusal(BaseException):
    """Carries an error past Hydra, which prints a line of its own above any `Exception`."""


def under_hydra(command: Sequence[str], runner: Runner, destination: Path | None = None) -> int:
    """Returns the exit status.

    Args:
        command: The program's name and its arguments, as Hydra takes them.
        destination: Where a sweep goes once it has ended. By default, it stays where its jobs ran.
    """
    swept_keys: list[str] = []  # filled when a sweep starts, and so before a launcher sends `task` elsewhere

    def task(config: DictConfig) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: log.warning("warning: %s", message)
                _run_job(config, runner, swept_keys)
        except (InputError, OSError) as error:
            raise _Refusal(error) from None

    sys.argv = list(command)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors instead of printing them
    SweepStart.sweep = sweep = _Sweep(destination, swept_keys)
    try:
        with sweep.ending:
            hydra.main(str(config_folder()), "config", version_base="1.3")(task)()
    except _Refusal as refusal:
        raise refusal.args[0] from None
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(explain(error)) from None
    return int(sweep.failed)


def _run_job(config: DictConfig, runner: Runner, swept_keys: list[str]) -> None:
    hydra_config = HydraConfig.get()
    folder = Path(hydra_config.runtime.output_dir)
    if hydra_config.mode != RunMode.MULTIRUN:
        finished = runner(checked(config), folder, None)
        if finished and finished.failures:
            sys.exit(1)
        return

    # A multirun would report only its first failure, and only at the end, so each job records its own.
    overrides = list(hydra_config.overrides.task)
    JobRecord(overrides, "unfinished").save(folder)
    apart = {key: value for key, value in settings_of(overrides).items() if key in swept_keys or not swept_keys}
    try:
        finished = runner(_within_launcher(checked(config)), folder, without_folders(in_words(apart)))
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

    destination: Path | None
    swept_keys: list[str]
    ending: ExitStack = field(default_factory=ExitStack)
    failed: bool = False

    def start(self, config: DictConfig) -> None:
        planned = _plan(config)
        _require_a_runnable_job(config, planned)
        settings = [settings_of(overrides) for overrides in planned]
        keys = {key for own in settings for key in own}
        self.swept_keys.extend(key for key in keys if len({own.get(key) for own in settings}) > 1)

        workplace = Path(config.hydra.sweep.dir)
        folder = SweepFolder(workplace, self.destination or workplace)
        self.ending.enter_context(folder.held())
        folder.prepare([str(number) for number in range(len(planned))], OmegaConf.to_yaml(config))

        def record_kill(number: int, overrides: Sequence[str]) -> None:
            JobRecord(list(overrides), "killed", KILLED).save(workplace / str(number))

        def finish(kind: type[BaseException] | None, *error: object) -> None:
            refused = kind and issubclass(kind, HydraException) and not recorded_jobs(workplace)
            jobs = {} if refused else recorded_jobs(workplace, planned)
            self.failed = not went_as_asked(jobs)
            if jobs:
                summary = write_sweep(workplace, jobs)
                print(f"\n{summary} See {folder.deliver(is_complete(jobs)) / PAGE}")

        self.ending.push(finish)
        self.ending.enter_context(surviving_kills(config.hydra.runtime.choices["hydra/launcher"], record_kill))


class SweepStart(Callback):
    """Acts before Hydra writes anything.

    Hydra makes this from configs/config.yaml, and keeps no handle on it; hence the class attribute.
    """

    sweep: ClassVar[_Sweep]

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _refusing():
            _require_outside_data(config, config.hydra.run.dir)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _refusing():
            _require_outside_data(config, config.hydra.sweep.dir)
            self.sweep.start(config)


@contextmanager
def _refusing() -> Iterator[None]:
    """Hydra would only warn of an error in a callback, and go on."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise _Refusal(InputError(explain(error))) from None
    except (InputError, OSError) as error:
        raise _Refusal(error) from None


def _require_outside_data(config: DictConfig, folder: str) -> None:
    folders = config.dataset.get("folders")
    for data in folders.values() if isinstance(folders, DictConfig) else ():
        require_outside_data(Path(str(data)), Path(folder), Path(config.output_dir))


def _require_a_runnable_job(config: DictConfig, planned: list[list[str]]) -> None:
    """A mistyped key is refused, and so is a value that no job can run with. Other jobs fail on their own."""
    loader = GlobalHydra.instance().config_loader()
    jobs = [loader.load_sweep_config(config, overrides) for overrides in planned]
    errors = []
    for job in jobs:
        if job.plugins:  # they are the user's code, and run only in their own job
            return
        with open_dict(job):
            del job["hydra"]
        try:
            checked(job)
            return
        except InputError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _plan(config: DictConfig) -> list[list[str]]:
    """Each job's overrides. Only the usual sweeper knows them in advance."""
    if config.hydra.runtime.choices["hydra/sweeper"] != "basic":
        return []
    listed = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    (jobs,) = BasicSweeper.split_arguments(parser.parse_overrides([*listed, *config.hydra.overrides.task]), None)
    return [list(overrides) for overrides in jobs]
