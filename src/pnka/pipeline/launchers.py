"""Keeps a killed job from ending a sweep. Hydra's launchers raise at the first one, and joblib also kills the rest."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import submitit
from hydra.core.utils import JobReturn, JobStatus
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.parallel import BACKENDS, ThreadingBackend
from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

from pnka.engine.executors.machine import available_cores
from pnka.engine.executors.slurm import outside_any_job
from pnka.errors import InputError

# Takes a killed job's number and overrides.
OnKilled = Callable[[int, Sequence[str]], None]

log = logging.getLogger(__name__)


@contextmanager
def surviving_kills(launcher: str, on_killed: OnKilled) -> Iterator[None]:
    """Hydra takes launchers from its own namespace only, so this changes what the stock ones call."""

    def killed(number: int, overrides: Sequence[str]) -> JobReturn:
        log.error("Job #%d was killed. The others go on.", number)
        on_killed(number, overrides)
        return JobReturn(status=JobStatus.COMPLETED)

    def results(job: submitit.Job[JobReturn], usual: Callable[..., Any] = submitit.Job.results) -> list[JobReturn]:
        try:
            return usual(job)
        except UncompletedJobError:
            overrides, _, number, *_ = job.submission().args
            return [killed(number, overrides)]

    if launcher == "joblib":
        with patch.dict(BACKENDS, loky=partial(_SeparateWorkers, killed)):
            yield
    elif launcher.startswith("submitit"):
        with patch.object(submitit.Job, "results", results), outside_any_job():
            try:
                yield
            except (FailedJobError, FailedSubmissionError) as error:
                raise InputError(f"The sweep was refused: {str(error).strip()}. Check hydra.launcher.") from None
    else:
        yield


class _SeparateWorkers(ThreadingBackend):
    """Each job gets a process of its own, so one that dies, or that a CUDA error has spoiled, costs no other job."""

    def __init__(self, killed: Callable[[int, Sequence[str]], JobReturn], **options: Any) -> None:
        super().__init__(**options)
        self._killed = killed
        self._pools: list[ProcessPoolExecutor] = []

    def submit(self, batch: Any, callback: Callable[..., None] | None = None) -> Any:
        return super().submit(lambda: [self._run(job, arguments) for job, arguments, _ in batch.items], callback)

    def _run(self, job: Callable[..., JobReturn], arguments: tuple[Any, ...]) -> JobReturn:
        threads = max(1, available_cores() // self.effective_n_jobs(self.parallel.n_jobs))
        with ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": str(threads)}) as pool:
            self._pools.append(pool)
            try:
                return pool.submit(job, *arguments).result()
            except BrokenProcessPool:
                return self._killed(*arguments[:2])

    def terminate(self) -> None:
        super().terminate()
        while self._pools:
            self._pools.pop().shutdown(kill_workers=True)
