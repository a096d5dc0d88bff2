import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from pnka.engine.executors.base import InlineExecutor
from pnka.engine.resolver import Resolver
from pnka.engine.scheduler import Scheduler
from pnka.engine.stage import step
from pnka.engine.store import Store, digest
from pnka.engine.task import Placement
from pnka.models import stages


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: os.truncate(path, 100), Path.unlink])
@pytest.mark.parametrize("name", ["outputs.safetensors", "artifact.json"])
def test_a_damaged_artifact_is_not_found(damage, name, done):
    folder = done.artifact("features cifar10/resnet18/seed0/clean")
    assert Store(done.store).find(folder.name)
    damage(folder / name)
    assert Store(done.store).find(folder.name) is None


def test_a_damaged_artifact_is_computed_again(done, original):
    flip_a_bit(done.artifact("features cifar10/resnet18/seed0/clean") / "outputs.safetensors")
    assert done.built("target=table_3") == ["features"]
    assert done.table() == original.table()


def test_a_newer_format_is_refused_and_left_alone(done):
    path = done.artifact("data cifar10") / "artifact.json"
    record = json.loads(path.read_text()) | {"format": 2}
    del record["seal"]
    path.write_text(json.dumps(record | {"seal": digest(record)}))
    with pytest.raises(ValueError, match="newer pnka"):
        done.run("target=table_3")


@pytest.mark.parametrize("allowed", [6, 12, 13, 20])
def test_a_full_disk_is_named_and_the_run_resumes(allowed, empty, original, monkeypatch):
    writes = iter(range(999))

    def sync(descriptor):
        if next(writes) >= allowed:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        patch.setattr("pnka.pipeline.publish.RunFolder.publish", lambda self, run: empty.out)
        assert all("is full" in message for message in empty.run("target=table_3").failures.values())
    assert "data" not in empty.built("target=table_3")
    assert empty.table() == original.table()


def test_a_dead_lock_holder_blocks_nobody(tmp_path):
    store = Store(tmp_path)
    (tmp_path / "locks").mkdir()
    code = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "locks" / "key"], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        assert store.is_locked("key")
        holder.kill()
    assert store.build("key", lambda folder, checkpoints: {})


def test_a_diverged_model_leaves_a_hole_and_no_stale_numbers(done):
    finished = done.run("target=table_3", "training.learning_rate=1e30")
    assert [str(stage) for stage in finished.failures] == [f"train cifar10/resnet18/seed{seed}" for seed in (0, 1)]
    assert (
        done.out / "incomplete" / "tables" / "table_3.csv"
    ).read_bytes() == b"result,profile,data\nnot run,smoke,none\n"


def test_one_failed_seed_takes_out_its_study_and_nothing_else(done, monkeypatch):
    train = stages.train.function

    def failing(job, architecture, seed, **arguments):
        if (architecture.name, seed) == ("vgg16", 3):
            raise RuntimeError("out of luck")
        train(job, architecture=architecture, seed=seed, **arguments)

    monkeypatch.setattr(stages.train, "function", failing)
    monkeypatch.setattr("pnka.studies.statistics.RESAMPLES", 10)
    finished = done.run("target=figure_15", "model.names=[resnet18,vgg16]", "runs=2", "training.epochs=1")
    assert list(finished.failures.values()) == ["RuntimeError: out of luck"]
    drawn = pd.read_csv(done.out / "incomplete" / "figures" / "figure_15.csv").groupby("panel").data.first()
    assert (drawn != "not run").tolist() == [True] + [False] * 5


def test_two_runs_at_once_compute_each_stage_once(tmp_path):
    calls, both_working = [], threading.Barrier(2, timeout=60)

    @step(version=1)
    def count(job, number):
        calls.append(number)
        if number < 2:
            both_working.wait()  # passes only if the second run left the locked stage and took the next

    def run():
        stages = [count.of(str(number), number=number) for number in range(6)]
        executor = InlineExecutor([Placement("cpu", 1, False, False, own_process=False)])
        resolver = Resolver(Store(tmp_path))
        Scheduler(stages, resolver, executor).run()
        return len(resolver.artifacts)

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run)
        while not calls and not first.done():
            time.sleep(0.01)
        assert [pool.submit(run).result(), first.result()] == [6, 6]
    assert sorted(calls) == list(range(6))


def test_kill_9_and_resume(empty, original):
    command = [sys.executable, "-m", "pnka", "reproduce", *empty.arguments("target=table_3")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if "seed 0: epoch 1 of" in line)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert "data" not in empty.built("target=table_3")
    assert empty.table() == original.table()
