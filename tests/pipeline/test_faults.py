import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from pnka.engine.executors.local import LocalExecutor
from pnka.engine.store import Store, digest
from pnka.engine.task import Placement
from pnka.models import stages

SCRIPTS = Path(__file__).parents[2] / "scripts"


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: os.truncate(path, 100), Path.unlink])
@pytest.mark.parametrize("name", ["outputs.safetensors", "artifact.json"])
def test_a_damaged_artifact_is_computed_again(damage, name, done, original):
    damage(done.artifact("features cifar10/resnet18/seed0/clean") / name)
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
        patch.setattr("pnka.pipeline.reproduction.publish_reproduction", lambda *arguments: None)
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
    assert done.table() == b"result,profile,data\nnot run,smoke,none\n"


def test_one_failed_seed_takes_out_its_study_and_nothing_else(done, monkeypatch):
    train = stages.train.function

    def failing(job, architecture, seed, **arguments):
        if (architecture.name, seed) == ("vgg16", 3):
            raise RuntimeError("out of luck")
        train(job, architecture=architecture, seed=seed, **arguments)

    monkeypatch.setattr(stages.train, "function", failing)
    finished = done.run("target=figure_15", "model.names=[resnet18,vgg16]", "runs=2")
    assert list(finished.failures.values()) == ["RuntimeError: out of luck"]
    drawn = pd.read_csv(done.out / "figures" / "figure_15.csv").groupby("panel").data.first()
    assert (drawn != "not run").tolist() == [True] + [False] * 5


def test_a_dead_worker_is_replaced():
    class Exit:
        def __reduce__(self):
            return os._exit, (1,)

    executor = LocalExecutor([Placement("cpu", 1, False, False)])
    try:
        assert executor.submit(Exit()).exception() is not None
        assert "cpu" in executor.submit(repr).result()
    finally:
        executor.close()


def test_two_runs_at_once_train_each_model_once(empty, original):
    command = [sys.executable, "-m", "pnka", "reproduce", *empty.arguments("target=table_3", "runs=3")]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    logs = "".join(run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert [logs.count(f"seed {seed}: epoch 1 of") for seed in range(6)] == [1] * 6


def test_kill_9_and_resume(empty):
    arguments = [a for a in empty.arguments("target=table_3") if not a.startswith("output_dir")]
    command = [sys.executable, SCRIPTS / "kill_and_resume.py", "--kills", "2", "--folder", empty.root, *arguments]
    assert "byte-identical after 2 kills" in subprocess.check_output(command, text=True)
