"""A study of one subject, and the registry of the functions that plan them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pnka.engine.stage import Stage
from pnka.registry import LAST, Registry
from pnka.report.exhibits import Exhibit
from pnka.studies.claims import Claim
from pnka.studies.subject import Need, Subject


@dataclass(frozen=True)
class Study:
    """All that a run needs to know of a study.

    Attributes:
        stage: Saves tables. `estimates` feeds the claims, `finding` opens the report, and `cautions` become warnings.
        exhibits: Figures and tables, which refer to the stage's tables as `subject.result(name)`.
        needs: If the subject lacks one of these, the report says so and the study does not run.
        obstacle: Any other reason why it cannot run.
        extension: It runs only with `target=extensions`, and only on the first subject.
    """

    name: str
    title: str
    stage: Stage
    exhibits: Sequence[Exhibit] = ()
    claims: Sequence[Claim] = ()
    needs: Sequence[Need] = ()
    obstacle: str | None = None
    extension: bool = False


Planner = Callable[[Subject], Iterable[Study]]
STUDIES: Registry[Planner] = Registry("pnka.studies")


def register_study(name: str, position: int = LAST) -> Callable[[Planner], Planner]:
    """Have every run call the decorated function with each subject. It yields any number of studies."""

    def register(planner: Planner) -> Planner:
        STUDIES.add(name, planner, position)
        return planner

    return register


def studies_of(subject: Subject) -> list[Study]:
    chosen = subject.settings.studies
    planners = [planner for name, planner in STUDIES.items() if chosen is None or name in chosen]
    return [study for planner in planners for study in planner(subject)]
