"""From the `target` setting to the stages that it asks for."""

import difflib
from dataclasses import dataclass, field

from pnka.engine.stage import Stage, in_order
from pnka.errors import InputError, require
from pnka.pipeline.drawing import drawn
from pnka.pipeline.outline import Outline
from pnka.pipeline.settings import Settings
from pnka.report.exhibits import Exhibit

PAGE_TARGETS = ("report", "main", "extensions")


@dataclass(frozen=True)
class Goal:
    stages: list[Stage]  # inputs first
    exhibits: dict[str, Stage] = field(default_factory=dict)  # by name, the stage that draws each
    has_page: bool = False


def goal_of(target: str, outline: Outline, settings: Settings) -> Goal:
    everything = outline.exhibits()
    names = [exhibit.name for exhibit in everything]
    for name in names:
        require(names.count(name) == 1, f"Several figures or tables are called {name!r}")
    extensions = {name for name, planned in outline.results.items() if planned.extension}
    usual = [exhibit for exhibit in everything if not extensions.intersection(exhibit.results)]

    def showing(exhibits: list[Exhibit], results: list[str] | None = None) -> Goal:
        """With `results`, also the report, which judges those whether or not anything draws them."""
        stages = {exhibit.name: drawn(exhibit, outline, settings) for exhibit in exhibits}
        judged = [stage for name in results or () for stage in outline.results[name][:2]]
        files = [] if results is None else [file.stage for file in outline.files.values()]
        main_first = [stages[name] for name in sorted(stages, key=lambda name: name not in outline.main)]
        return Goal(in_order([*main_first, *judged, *files]), stages, has_page=results is not None)

    usual_results = [name for name in outline.results if name not in extensions]
    if target == "main" and outline.main:
        return showing([exhibit for exhibit in everything if exhibit.name in outline.main], [])
    if target in PAGE_TARGETS:
        return showing(everything, list(outline.results)) if target == "extensions" else showing(usual, usual_results)
    if target in names:
        exhibit = everything[names.index(target)]
        require(
            any(name in outline.results for name in exhibit.results),
            f"{target} draws on {', '.join(exhibit.results)}, which the dataset, model and words settings leave out",
        )
        return showing([exhibit])

    # A step's name means its stages for the report, or those of the extensions if the report has none.
    by_step = {"analyses": [outline.results[name].stage for name in usual_results]}
    for stages in (showing(everything, list(outline.results)).stages, showing(usual, usual_results).stages):
        by_step |= {stage.step.name: [other for other in stages if other.step is stage.step] for stage in stages}
    if target in ("figure", "table"):
        return showing([everything[names.index(stage.label)] for stage in by_step[target]])
    if target not in by_step:
        close = difflib.get_close_matches(target, [*PAGE_TARGETS, *by_step, *names], n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(
            f"There is no target {target!r}.{hint} Targets are {', '.join(PAGE_TARGETS)}, an output such as "
            f"{names[0]}, or a stage: {', '.join(by_step)}."
        )
    return Goal(in_order(by_step[target]))
