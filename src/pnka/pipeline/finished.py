"""What a run has to show once its stages have ended."""

from dataclasses import dataclass

import pandas as pd

from pnka.engine.stage import Stage
from pnka.engine.store import Artifact
from pnka.pipeline.outline import Outline
from pnka.pipeline.settings import Settings
from pnka.pipeline.targets import Goal
from pnka.studies.claims import Case, Judgment

CLAIM_COLUMNS = [
    *("claim", "dataset", "model", "statistic", "value", "low", "high", "paper", "verdict", "rule", "note"),
    *("profile", "data"),
]


@dataclass(frozen=True)
class Finished:
    settings: Settings
    outline: Outline
    goal: Goal
    artifacts: dict[Stage, Artifact]
    built: set[Stage]
    failures: dict[Stage, str]
    postponed: set[Stage]  # by the time limit
    seconds: float

    @property
    def complete(self) -> bool:
        return not self.failures and not self.postponed

    @property
    def status(self) -> str:
        return "failed" if self.failures else "stopped" if self.postponed else "ok"

    def results(self) -> dict[str, Artifact]:
        """Those of the studies that ran."""
        return {
            name: self.artifacts[planned.stage]
            for name, planned in self.outline.results.items()
            if planned.stage in self.artifacts and planned.about in self.artifacts
        }

    def about(self, result: str) -> pd.Series:
        return self.artifacts[self.outline.results[result].about].table("about").iloc[0]

    def claims(self) -> pd.DataFrame:
        """CLAIM_COLUMNS, and what the report needs besides."""
        results = self.results()
        data = {case.dataset: self.about(case.result).data for case in self.outline.cases if case.result in results}
        rows = [
            {"claim": case.claim.text, "dataset": case.dataset, "model": case.model, "statistic": case.claim.statistic}
            | self._judge(case, results.get(case.result))._asdict()
            | {"paper": case.paper, "rule": str(case.claim.rule)}
            | {"profile": self.settings.profile, "data": data.get(case.dataset)}
            | {"place": case.place, "result": case.result, "estimate": case.claim.estimate}
            | {"counted": not case.claim.by_construction}
            for case in self.outline.cases
        ]
        return pd.DataFrame(rows)

    def _judge(self, case: Case, result: Artifact | None) -> Judgment:
        if case.obstacle or result is None or "estimates" not in result.table_names():
            return Judgment(note=case.obstacle or "")
        estimates = result.table("estimates")
        if "model" in estimates:  # one study of several models
            estimates = estimates[estimates.model == case.model]
        return case.claim.judge(estimates, self.about(case.result).evidence and self.settings.profile != "smoke")
