"""Run the smoke profile through Slurm, interrupt it, requeue a training job, and compare with a local run.

python scripts/check_slurm.py [--folder DIR] [overrides of profile=smoke]

It needs the right to requeue and start one's own jobs at once, and a folder that the nodes share.
"""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from comparing_runs import require_same_tables, start_run

ON_SLURM = ["executor=slurm", "executor.slurm.gpus=0", "executor.slurm.cpus=1", "executor.slurm.memory_gb=2"]
LONG_ENOUGH_TO_CATCH = "model.resnet18.epoch_factor=4"  # the first job must last until it is requeued
SUBMITTED = re.compile(r"train \S+ is Slurm job (\d+)")


def slurm(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def wait_for(condition: Callable[[], object], what: str, pause: float = 0.5) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(pause)


def job_log(folder: Path, job: str) -> str:
    return "".join(path.read_text() for path in folder.glob(f"slurm/{job}_*log.out"))


def interrupt(folder: Path, overrides: list[str]) -> None:
    with start_run(folder, overrides) as run:
        assert run.stdout is not None
        submissions = (match[1] for match in map(SUBMITTED.search, run.stdout) if match)
        jobs = {next(submissions), next(submissions)}
        time.sleep(0.5)
        run.send_signal(signal.SIGINT)
        jobs |= set(submissions)
    queued = jobs & set(slurm("squeue", "--noheader", "--format=%i", "--states=PENDING,RUNNING").split())
    if queued or run.returncode != 130:
        sys.exit(f"After Ctrl-C the status is {run.returncode}, and these jobs are still queued: {queued}")
    print(f"Ctrl-C canceled {len(jobs)} jobs", flush=True)


def requeue_in_mid_run(folder: Path, job: str) -> None:
    wait_for(lambda: "epoch 1 of" in job_log(folder, job), "the first epoch", pause=0.01)
    slurm("scontrol", "requeue", job)
    wait_for(lambda: slurm("squeue", "--noheader", "--format=%T", f"--jobs={job}") == "PENDING", "the requeue")
    # Slurm dates credentials in whole seconds, and kills a job that restarts in the second that revoked its last one.
    time.sleep(3)
    slurm("scontrol", "update", f"job={job}", "starttime=now")


def run_to_the_end(folder: Path, overrides: list[str]) -> str | None:
    """Requeue the first training job, if there is one, and return its id."""
    requeued, printed = None, []
    with start_run(folder, overrides) as run:
        assert run.stdout is not None
        for line in run.stdout:
            printed.append(line)
            if requeued is None and (match := SUBMITTED.search(line)):
                requeued = match[1]
                threading.Thread(target=requeue_in_mid_run, args=(folder, requeued), daemon=True).start()
    if run.returncode:
        sys.exit(f"{''.join(printed)}{job_log(folder, requeued or '')}The run in {folder} failed.")
    return requeued


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, help="default: a temporary one")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp())
    overrides = [LONG_ENOUGH_TO_CATCH, *options.overrides]
    on_slurm = [*ON_SLURM, *overrides]

    # A shell's background job ignores SIGINT, and the run would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt(folder / "cluster", on_slurm)
    job = run_to_the_end(folder / "cluster", on_slurm)
    resumed = re.search(r"resuming after epoch \d+", job_log(folder / "cluster", job or ""))
    if not resumed:
        sys.exit(f"Job {job} did not resume in mid-run. Give it more time with training.epochs=30.")
    print(f"Job {job} was requeued: {resumed[0]}", flush=True)
    run_to_the_end(folder / "local", [override for override in overrides if not override.startswith("executor")])
    print(f"{require_same_tables(folder / 'local', folder / 'cluster')} files equal a local run's")


if __name__ == "__main__":
    main()
