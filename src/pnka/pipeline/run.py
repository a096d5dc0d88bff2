"""Computes what a target needs and the store lacks."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from pnka.datasets.stored import has_split, stored_images
from pnka.engine.executors import make_executor
from pnka.engine.executors.base import Executor
from pnka.engine.resolver import Resolver
from pnka.engine.scheduler import Scheduler
from pnka.engine.stage import Stage
from pnka.engine.store import Artifact, Store
from pnka.errors import require, warn
from pnka.pipeline.estimate import forecast, lack_of_space, space_needed
from pnka.pipeline.finished import Finished
from pnka.pipeline.outline import Outline
from pnka.pipeline.settings import Settings
from pnka.pipeline.targets import goal_of
from pnka.pipeline.workload import Workload
from pnka.report.exhibits import Exhibit
from pnka.studies.subject import Need, Subject

# Seconds kept at the end of a time limit, each at most a fifth of it.
SECONDS_TO_DRAW, SECONDS_TO_WRITE = 100, 20
SPACE_WORTH_SAYING = 1e8  # bytes

log = logging.getLogger(__name__)


def run(
    outline: Outline,
    settings: Settings,
    resolver: Resolver | None = None,
    executor: Executor | None = None,
    on_drawn: Callable[[Exhibit, Artifact], None] = lambda exhibit, artifact: None,
) -> Finished | None:
    """A dry run only logs its plan, and returns None. By default, the settings choose the store and the executor."""
    started = time.perf_counter()
    goal = goal_of(settings.target, outline, settings)
    resolver = resolver or Resolver(Store.under(settings.output_dir))
    artifacts, workload = resolver.artifacts, Workload(resolver)
    exhibits = {goal.exhibits[own.name]: own for own in outline.exhibits() if own.name in goal.exhibits}

    def on_built(stage: Stage) -> None:
        if stage in exhibits:
            on_drawn(exhibits[stage], artifacts[stage])

    with closing(executor or make_executor(settings)) as executor:
        resolver.find_cached(goal.stages)
        if settings.dry_run:
            lines = (f"  {'cached' if stage in artifacts else 'to run'}  {stage}" for stage in goal.stages)
            log.info("Stages:\n%s", "\n".join(lines))
        log.info("Profile %s, target %s. %s", settings.profile, settings.target, _plan(goal.stages, artifacts))
        pending = [stage for stage in goal.stages if stage not in artifacts]
        _check_disks(pending, outline, settings, workload)
        for sentence in forecast(pending, settings, executor.placements, workload):
            log.info(sentence)
        if settings.dry_run:
            return None
        _mark_used(resolver)
        card_bytes = partial(workload.card_bytes, placement=executor.placements[0])
        with closing(Scheduler(goal.stages, resolver, executor, card_bytes, on_built)) as scheduler:
            stop_computing, stop_drawing = _deadlines(settings)
            scheduler.run([subject.dataset.images for subject in outline.subjects], stop_computing)
            for notice in _size_notices(outline.subjects, settings, artifacts):
                log.warning(notice)
                outline.notices.append(notice)
            scheduler.run(deadline=stop_computing)
            scheduler.postpone([stage for stage in scheduler.unsettled() if not stage.step.partial])
            scheduler.run(deadline=stop_drawing)
            scheduler.postpone(scheduler.unsettled())
    _mark_used(resolver)
    if scheduler.postponed:
        outline.notices.insert(0, _stop_notice(settings, scheduler.postponed))
    seconds = time.perf_counter() - started
    ended = scheduler.built, scheduler.failures, scheduler.postponed
    if not (score := settings.for_studies.score).is_pnka:
        outline.notices.insert(0, f"The score is {score.title}. It takes the place of PNKA in every claim.")
    if settings.for_studies.attacked == "each":
        outline.notices.append("Each model is attacked on its own, so the two of a pair do not see the same pixels.")
    finished = Finished(settings, outline, goal, artifacts, *ended, seconds)
    for caution in finished.cautions():
        warn(caution)
        outline.notices.append(caution)
    return finished


def log_outcome(finished: Finished, folder: Path) -> None:
    for stage, message in finished.failures.items():
        log.error("Failed: %s: %s", stage, message)
    outcome = f"{len(finished.built)} stages computed"
    if finished.failures:
        absent = set(finished.goal.stages) - finished.artifacts.keys()
        skipped = absent - finished.failures.keys() - finished.postponed
        outcome += f", {len(finished.failures)} failed, {len(skipped)} skipped for want of them"
    where = folder / "report.html" if finished.goal.has_page else folder
    log.info("%s, in %.0f s. See %s", outcome, finished.seconds, where)
    if finished.postponed:
        log.warning(_stop_notice(finished.settings, finished.postponed))


def _check_disks(pending: list[Stage], outline: Outline, settings: Settings, workload: Workload) -> None:
    """Before the work, since a disk that fills up after hours fails every stage that is left."""
    spaces = space_needed(pending, settings, [subject.dataset for subject in outline.subjects], workload)
    for space in spaces:
        if space.needed >= SPACE_WORTH_SAYING:
            log.info("It will write about %.1f GB to %s.", space.needed / 1e9, space.folder)
    if lack := lack_of_space(spaces):
        require(settings.dry_run, lack)
        log.warning(lack)


def _size_notices(subjects: list[Subject], settings: Settings, artifacts: Mapping[Stage, Artifact]) -> Iterator[str]:
    """Sizes are read from the stored images, so that one rule holds for every kind of data set."""
    for subject in {subject.dataset.name: subject for subject in subjects}.values():
        data = artifacts.get(subject.dataset.images)
        sizes = {"train": settings.dataset.train_size, "test": settings.dataset.test_size}
        for split, asked in sizes.items():
            if data is None or asked is None:
                continue
            found = len(stored_images(data, split)) if has_split(data, split) else 0
            # For a user's own models, no more training images are read than the probes take.
            capped = split == "train" and Need.TRAINING in subject.lacks and found == settings.ablation.probe_images
            if found < asked and not capped:
                used = f"only {found:,} {split} images, and all are used" if found else f"no {split} images"
                yield f"dataset.{split}_size is {asked:,}, but the data for {subject.dataset.title} has {used}."


def _deadlines(settings: Settings) -> tuple[float, float]:
    """For the computation, and for the figures and tables."""
    if settings.time_limit is None:
        return math.inf, math.inf
    seconds = 60 * settings.time_limit
    stop_drawing = settings.began + seconds - min(SECONDS_TO_WRITE, seconds / 5)
    return stop_drawing - min(SECONDS_TO_DRAW, seconds / 5), stop_drawing


def _stop_notice(settings: Settings, postponed: set[Stage]) -> str:
    return (
        f"This run stopped at time_limit={settings.time_limit:g} minutes, with {len(postponed)} stages left. Finished "
        "stages and epochs are kept: run the same command again to go on."
    )


def _plan(stages: list[Stage], cached: Container[Stage]) -> str:
    pending = Counter(stage.step.name for stage in stages if stage not in cached)
    kinds = ", ".join(f"{count} {name}" for name, count in pending.items())
    counts = f"{len(stages)} stages: {len(stages) - pending.total()} cached, {pending.total()} to run"
    return f"{counts} ({kinds})" if pending else counts


def _mark_used(resolver: Resolver) -> None:
    for artifact in resolver.artifacts.values():
        resolver.store.mark_used(artifact.record["key"])
