import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest
from troubles import troubled

from pnka import InputError
from pnka.engine.executors.base import InlineExecutor
from pnka.engine.executors.local import LocalExecutor
from pnka.engine.resolver import Resolver
from pnka.engine.scheduler import Scheduler, by_urgency
from pnka.engine.stage import Source, step
from pnka.engine.store import Store
from pnka.engine.task import Placement

HERE = Placement("cpu", 1, False, False, own_process=False)


@step(version=1)
def quick(job, name, needs=None):
    job.save_json("name", name)


@step(version=1, heavy=True)
def heavy(job, name, needs=None):
    job.save_json("name", name)


def run(stages, folder, executor=None, **options):
    resolver = Resolver(Store(folder))
    with closing(executor or InlineExecutor([HERE])) as executor:
        scheduler = Scheduler(stages, resolver, executor, **options)
        scheduler.run()
    return scheduler, resolver.artifacts


def test_one_worker_takes_quick_stages_and_the_others_heavy_ones():
    figure, table, attack, training = (kind.of("", name=name) for name, kind in enumerate([quick, quick, heavy, heavy]))
    ready = [attack, figure, table]
    assert by_urgency(ready, []) == by_urgency(ready, [training]) == [figure, attack, table]
    assert by_urgency([table, attack], [figure]) == [attack, table]


def test_a_model_is_attacked_before_the_next_is_trained(tmp_path):
    models = [heavy.of(f"model {seed}", name=seed) for seed in range(3)]
    attacks = [heavy.of(f"attack {seed}", name="attack", needs=models[seed]) for seed in (0, 2)]
    order = []
    run([*models, *attacks], tmp_path, on_built=lambda stage: order.append(stage.label))
    assert order == ["model 0", "attack 0", "model 1", "model 2", "attack 2"]


def test_stages_run_while_a_file_downloads(tmp_path):
    built = threading.Event()

    def fetch():
        assert built.wait(60)
        (tmp_path / "file").write_text("here")

    stages = [quick.of("", name=0, needs=Source("file", (tmp_path / "file",), fetch)), quick.of("", name=1)]
    scheduler, _ = run(stages, tmp_path, on_built=lambda stage: built.set())
    assert scheduler.built == set(stages)


@pytest.mark.parametrize(("error", "tries"), [(InputError, 1), (RuntimeError, 2), (MemoryError, 2)])
def test_only_the_users_input_is_not_tried_again(error, tries, tmp_path):
    calls = []

    @step(version=1)
    def failing(job):
        calls.append(job)
        raise error("no luck")

    scheduler, _ = run([failing.of("")], tmp_path)
    assert (len(calls), ["no luck" in message for message in scheduler.failures.values()]) == (tries, [True])


@pytest.mark.parametrize("error", [MemoryError, RuntimeError])
def test_the_second_try_is_not_compiled(error, tmp_path):
    compiled = []

    @step(version=1)
    def training(job):
        compiled.append(job.runtime.compile)
        if job.runtime.compile:
            raise error

    scheduler, _ = run([training.of("")], tmp_path, InlineExecutor([replace(HERE, compile=True)]))
    assert (compiled, scheduler.failures) == ([True, False], {})


def overlap(first, second):
    return first["from"] < second["to"] and second["from"] < first["to"]


def test_a_poisoned_worker_a_dead_one_and_a_lack_of_memory_cost_no_stage(tmp_path, caplog):
    troubles = [None, "poison", "memory", "death", *[None] * 8]
    stages = [troubled.of(str(n), number=n, trouble=own, notes=str(tmp_path)) for n, own in enumerate(troubles)]
    scheduler, artifacts = run(stages, tmp_path, LocalExecutor([Placement("cpu", 1, False, False)] * 2))
    assert (scheduler.failures, scheduler.built) == ({}, set(stages))
    assert caplog.text.count("tried once more") == 3
    assert caplog.text.count("with the device to itself") == 2
    times = [artifacts[stage].json("ran") for stage in stages]
    for alone in times[2:4]:
        assert [other for other in times if overlap(alone, other)] == [alone]


def test_a_postponed_stage_leaves_a_hole(tmp_path):
    @step(version=1, partial=True)
    def report(job, parts):
        job.save_json("holes", [part is None for part in parts])

    parts = [quick.of("", name=0), heavy.of("", name=1)]
    resolver, whole = Resolver(Store(tmp_path)), report.of("", parts=parts)
    scheduler = Scheduler([*parts, whole], resolver, InlineExecutor([HERE]))
    scheduler.run(until=parts[:1])
    scheduler.run(deadline=time.time())
    scheduler.postpone(parts[1:])
    scheduler.run()
    assert resolver.artifacts[whole].json("holes") == [False, True]
