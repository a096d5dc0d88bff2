"""Heavy tasks as Slurm jobs, through submitit. The rest run in local workers."""

import getpass
import logging
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError
from submitit.helpers import Checkpointable, clean_env

from pnka.engine.executors.local import LocalExecutor, log_as_worker
from pnka.engine.executors.settings import RunSettings
from pnka.engine.task import Fault, Outcome, Placement, Task
from pnka.errors import InputError, require

SECONDS_BETWEEN_QUERIES = 10
# How long a job may be gone from the queue without a result. A shared file system can be that slow to show one.
GRACE_SECONDS = 60
# These say which cluster to talk to and as whom, and describe no job.
SITE_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS")
ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}

log = logging.getLogger(__name__)


@contextmanager
def outside_any_job() -> Iterator[None]:
    """A job that is submitted from within another would inherit its CPU binding, memory and GPUs, and fail on them."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(SITE_VARIABLES)}
    with clean_env():
        os.environ.update(kept)
        yield


@dataclass
class Resumable(Checkpointable):
    """Being checkpointable makes submitit requeue a job that times out. Training saves its own state every epoch."""

    task: Task
    placement: Placement

    def __call__(self) -> Outcome:
        # submitit ignores SIGTERM, which would keep a canceled or pre-empted job on its GPU until Slurm kills it.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        log_as_worker([])
        return self.task(self.placement)


@dataclass
class _Submitted:
    job: submitit.Job[Outcome]
    future: Future[Outcome]
    last_seen: float  # waiting or running
    preempted: bool = False


class _Listing(NamedTuple):
    ended: bool
    preempted: bool


def _listed_jobs() -> dict[str, _Listing] | None:
    """This user's jobs by id, with those that ended in the last few minutes. None if the controller does not answer."""
    # The state does not tell of a pre-emption: where there is a grace time, such a job ends as FAILED.
    columns = "--Format=JobID,State,PreemptTime"
    command = ["squeue", "--all", "--states=all", "--noheader", columns, f"--user={getpass.getuser()}"]
    queue = subprocess.run(command, capture_output=True, text=True, check=False)
    if queue.returncode:
        return None
    listed = {}
    for line in queue.stdout.splitlines():
        match line.split(maxsplit=2):
            case [job, state, preempt_time]:
                listed[job] = _Listing(ended=state in ENDED, preempted=any(map(str.isdigit, preempt_time)))
    return listed


class SlurmExecutor(LocalExecutor):
    def __init__(self, placements: list[Placement], settings: RunSettings) -> None:
        slurm = settings.executor.slurm
        assert slurm is not None
        require(settings.dry_run or shutil.which("sbatch"), "executor=slurm needs sbatch, which is not on PATH")
        super().__init__(placements)
        # With a GPU asked for, a job that cannot see one must fail rather than crawl along on the CPU.
        usual = "cuda" if slurm.gpus else "cpu"
        device = usual if settings.device == "auto" else settings.device
        self._placement = Placement(device, settings.executor.threads or slurm.cpus, settings.compile, progress=False)
        self._slurm, self._logs = slurm, Path(settings.output_dir).absolute() / "slurm"
        self._submitted: list[_Submitted] = []
        self._queried = time.monotonic()

    def has_room(self, task: Task) -> bool:
        return len(self._submitted) < self._slurm.max_jobs if task.step.heavy else super().has_room(task)

    def submit(self, task: Task) -> Future[Outcome]:
        if not task.step.heavy:
            return super().submit(task)
        slurm = self._slurm
        executor = submitit.SlurmExecutor(self._logs, max_num_timeout=slurm.requeues)
        executor.update_parameters(
            job_name=f"pnka-{task.step.name}-{task.label.replace('/', '-')}",
            partition=slurm.partition,
            account=slurm.account,
            gres="gpu:1" if slurm.gpus else None,
            cpus_per_task=slurm.cpus,
            mem=f"{slurm.memory_gb}G",
            time=slurm.minutes,
            stderr_to_stdout=True,
            additional_parameters={"requeue": True, **slurm.extra},
        )
        try:
            with outside_any_job():
                job = executor.submit(Resumable(task, self._placement))
        except (FailedJobError, FailedSubmissionError) as error:
            raise InputError(
                f"Slurm refused the job: {str(error).strip()}. Check the settings under executor.slurm."
            ) from None
        self._submitted.append(_Submitted(job, Future(), time.monotonic()))
        log.info("%s %s is Slurm job %s", task.step.name, task.label, job.job_id)
        return self._submitted[-1].future

    def poll(self, seconds: float = 0) -> None:
        super().poll(seconds)
        self._note_queued_jobs()
        for entry in self._submitted:
            job = entry.job
            where = f"See {job.paths.stdout}; running again resumes."
            if job.paths.result_pickle.exists():
                try:
                    entry.future.set_result(job.result())
                except UncompletedJobError:
                    entry.future.set_result(Outcome(error=f"Slurm job {job.job_id} failed. {where}", fault=Fault.OTHER))
            elif self._queried - entry.last_seen > GRACE_SECONDS:
                if entry.preempted:  # a cluster with PreemptMode=CANCEL does not requeue it
                    outcome = Outcome(error=f"Slurm job {job.job_id} was pre-empted.", fault=Fault.PREEMPTED)
                else:
                    outcome = Outcome(
                        error=f"Slurm job {job.job_id} was canceled or killed. {where}", fault=Fault.OTHER
                    )
                entry.future.set_result(outcome)
        self._submitted = [entry for entry in self._submitted if not entry.future.done()]

    def _note_queued_jobs(self) -> None:
        """submitit asks sacct, which clusters without accounting lack, so a killed job would be awaited for ever."""
        if not self._submitted or time.monotonic() - self._queried < SECONDS_BETWEEN_QUERIES:
            return
        listed = _listed_jobs()
        self._queried = time.monotonic()
        for entry in self._submitted:
            if listed is None:
                entry.last_seen = self._queried  # a silent controller proves nothing
            elif listing := listed.get(entry.job.job_id):
                entry.preempted = listing.preempted
                if not listing.ended:
                    entry.last_seen = self._queried

    def stop(self, future: Future[Outcome]) -> None:
        self._cancel([entry for entry in self._submitted if entry.future is future])
        super().stop(future)

    def close(self) -> None:
        self._cancel(self._submitted)
        super().close()

    def _cancel(self, entries: list[_Submitted]) -> None:
        if jobs := [entry.job.job_id for entry in entries]:
            subprocess.run(["scancel", *jobs], check=False)
            log.info("Canceled on Slurm: %s", ", ".join(jobs))
            self._submitted = [entry for entry in self._submitted if entry.job.job_id not in jobs]
