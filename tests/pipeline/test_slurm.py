"""The Slurm executor, against scripts that stand in for sbatch, srun, squeue and scancel."""

import os
from contextlib import closing

import pytest

from pnka.engine.executors import make_executor, slurm
from pnka.engine.store import Store
from pnka.engine.task import Fault, Task
from pnka.models.stages import train
from pnka.pipeline.config import load_settings
from pnka.pipeline.reproduction import reproduce

# A submitted job is a file in queue/. It starts only if the file `start` exists, and is canceled for another
# while `preemptions` holds lines, each of which is what squeue then says of it.
SCRIPTS = {
    "sbatch": """
        [ -e refuse ] && { echo "invalid partition specified" >&2; exit 1; }
        if [ -s preemptions ]; then
            echo "$$ $(head -n 1 preemptions)" >> ended; sed -i 1d preemptions
            echo "Submitted batch job $$"; exit
        fi
        env > environment; cp "$1" script; touch queue/$$
        if [ -e start ]; then (SLURM_JOB_ID=$$ bash script; rm queue/$$) > log 2>&1 & fi
        echo "Submitted batch job $$"
    """,
    "srun": 'while [[ $1 != /* ]] || [[ ! -x $1 ]]; do shift; done; exec "$@"',
    "squeue": '[ ! -e down ] && touch ended && cat ended && ls queue | sed "s|$| RUNNING N/A|"',
    "scancel": 'cd queue && rm "$@"',
}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    folder = tmp_path / "cluster"
    (folder / "queue").mkdir(parents=True)
    for name, text in SCRIPTS.items():
        (folder / name).write_text(f'#!/bin/bash\ncd "{folder}"\n{text}\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm, "SECONDS_BETWEEN_QUERIES", 0)
    monkeypatch.setattr(slurm, "GRACE_SECONDS", 0)
    return folder


@pytest.fixture
def executor(cluster, tmp_path):
    settings = load_settings("executor=slurm", "executor.slurm.partition=gpu", f"output_dir={tmp_path}")
    with closing(make_executor(settings)) as executor:
        yield executor


def submit(executor, folder):
    return executor.submit(Task(Store(folder), train, "seed0", "key", {}, {}))


def test_a_job_trains_what_a_local_run_trains_however_often_it_is_preempted(cluster, done, original):
    # As Slurm 22.05 lists them under PreemptMode=CANCEL, without a grace time and with one.
    (cluster / "preemptions").write_text("PREEMPTED 2026-01-02T03:04:05\nFAILED 2026-01-02T03:04:05\n" * 2)
    (cluster / "start").touch()
    done.run("target=train")
    trained = done.artifact("train cifar10/resnet18/seed1")
    Store(done.store).remove(trained.name)
    settings = load_settings(*done.arguments("target=train", "executor=slurm", "executor.slurm.gpus=0"))
    finished = reproduce(settings, done.out)
    assert list(map(str, finished.built)) == ["train cifar10/resnet18/seed1"], (cluster / "log").read_text()
    assert len((cluster / "ended").read_text().splitlines()) == 4
    weights = "weights_003.safetensors"
    assert (trained / weights).read_bytes() == (original.store / "artifacts" / trained.name / weights).read_bytes()


def test_a_job_asks_for_a_gpu_and_inherits_no_other_jobs_variables(cluster, executor, tmp_path, monkeypatch):
    given = {"SLURM_CONF": "/etc/other.conf", "SLURM_CPU_BIND": "mask", "SLURM_MEM_PER_CPU": "1", "SBATCH_QOS": "long"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    submit(executor, tmp_path)
    seen = {line.partition("=")[0] for line in (cluster / "environment").read_text().splitlines()}
    assert seen & given.keys() == {"SLURM_CONF", "SBATCH_QOS"}
    assert given.items() <= os.environ.items()
    lines = (cluster / "script").read_text().splitlines()
    assert {"#SBATCH --gres=gpu:1", "#SBATCH --partition=gpu", "#SBATCH --requeue"} <= set(lines)


def test_a_job_that_leaves_the_queue_without_a_result_has_failed(cluster, executor, tmp_path):
    future = submit(executor, tmp_path)
    executor.poll()
    (cluster / "down").touch()
    next((cluster / "queue").iterdir()).unlink()
    executor.poll()
    assert not future.done()  # a controller that does not answer proves nothing
    (cluster / "down").unlink()
    executor.poll()
    assert "canceled or killed" in future.result(0).error


@pytest.mark.parametrize("state", ["CANCELLED", "OUT_OF_MEMORY"])
def test_a_job_that_ends_otherwise_does_not_count_as_preempted(state, cluster, executor, tmp_path):
    (cluster / "preemptions").write_text(f"{state} N/A\n")
    future = submit(executor, tmp_path)
    executor.poll()
    assert future.result(0).fault is Fault.OTHER


def test_closing_cancels_the_jobs(cluster, tmp_path):
    with closing(make_executor(load_settings("executor=slurm", f"output_dir={tmp_path}"))) as executor:
        submit(executor, tmp_path)
        assert any((cluster / "queue").iterdir())
    assert not any((cluster / "queue").iterdir())


def test_a_refusal_gives_slurms_reason(cluster, executor, tmp_path):
    (cluster / "refuse").touch()
    with pytest.raises(ValueError, match="invalid partition"):
        submit(executor, tmp_path)
