"""Computes what a target needs and the store lacks."""

import logging
import time
from collections import Counter
from collections.abc import Container
from contextlib import closing
from pathlib import Path

from pnka.engine.executors import Executor, make_executor
from pnka.engine.resolver import Resolver
from pnka.engine.scheduler import Scheduler
from pnka.engine.stage import Stage
from pnka.engine.store import Store
from pnka.pipeline.estimate import estimate
from pnka.pipeline.finished import Finished
from pnka.pipeline.outline import Outline
from pnka.pipeline.settings import Settings
from pnka.pipeline.sizes import size_notices
from pnka.pipeline.targets import goal_of

log = logging.getLogger(__name__)


def run(
    outline: Outline, settings: Settings, resolver: Resolver | None = None, executor: Executor | None = None
) -> Finished | None:
    """A dry run only logs its plan, and returns None. By default, the settings choose the store and the executor."""
    started = time.perf_counter()
    goal = goal_of(settings.target, outline, settings)
    resolver = resolver or Resolver(Store.under(settings.output_dir))
    with closing(executor or make_executor(settings)) as executor:
        resolver.find_cached(goal.stages)
        if settings.dry_run:
            lines = (f"  {'cached' if stage in resolver.artifacts else 'to run'}  {stage}" for stage in goal.stages)
            log.info("Stages:\n%s", "\n".join(lines))
        log.info("Profile %s, target %s. %s", settings.profile, settings.target, _plan(goal.stages, resolver.artifacts))
        pending = [stage for stage in goal.stages if stage not in resolver.artifacts]
        if duration := estimate(pending, settings, executor.placements, resolver):
            log.info(duration)
        if settings.dry_run:
            return None
        scheduler = Scheduler(goal.stages, resolver, executor)
        _mark_used(resolver)
        scheduler.run(until=[subject.dataset.images for subject in outline.subjects])
        for notice in size_notices(outline.subjects, settings, resolver.artifacts):
            log.warning(notice)
            outline.notices.append(notice)
        scheduler.run()
    _mark_used(resolver)
    seconds = time.perf_counter() - started
    return Finished(settings, outline, goal, resolver.artifacts, scheduler.built, scheduler.failures, seconds)


def log_outcome(finished: Finished, folder: Path) -> None:
    for stage, message in finished.failures.items():
        log.error("Failed: %s: %s", stage, message)
    outcome = f"{len(finished.built)} stages computed"
    if finished.failures:
        skipped = sum(stage not in finished.artifacts for stage in finished.goal.stages) - len(finished.failures)
        outcome += f", {len(finished.failures)} failed, {skipped} skipped for want of them"
    where = folder / "report.html" if finished.goal.has_page else folder
    log.info("%s, in %.0f s. See %s", outcome, finished.seconds, where)


def _plan(stages: list[Stage], cached: Container[Stage]) -> str:
    pending = Counter(stage.step.name for stage in stages if stage not in cached)
    kinds = ", ".join(f"{count} {name}" for name, count in pending.items())
    counts = f"{len(stages)} stages: {len(stages) - pending.total()} cached, {pending.total()} to run"
    return f"{counts} ({kinds})" if pending else counts


def _mark_used(resolver: Resolver) -> None:
    for artifact in resolver.artifacts.values():
        resolver.store.mark_used(artifact.record["key"])
