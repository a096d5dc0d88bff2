"""What a run has to show once its stages have ended."""

from dataclasses import dataclass

import pandas as pd

from pnka.engine.stage import Stage
from pnka.engine.store import Artifact
from pnka.pipeline.outline import Outline
from pnka.pipeline.settings import Settings
from pnka.pipeline.targets import Goal
from pnka.report.verdicts import reworded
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

    def data(self) -> list[str]:
        """What the studies ran on, in words."""
        return list(dict.fromkeys(self.about(name).data for name in self.results()))

    def claims(self) -> pd.DataFrame:
        """CLAIM_COLUMNS, and what the report needs besides."""
        results = self.results()
        data = {case.dataset: self.about(case.result).data for case in self.outline.cases if case.result in results}
        judgments = [(case, self._judge(case, results.get(case.result))) for case in self.outline.cases]
        # A claim without a value keeps its words, since it may be one that only PNKA can make.
        measured = {case.claim.text for case, judgment in judgments if pd.notna(judgment.value)}
        rows = []
        for case, judgment in judgments:
            claim = case.claim
            measure = self.settings.for_studies.score.title if claim.text in measured else "PNKA"
            rows.append(
                {
                    "claim": reworded(claim.text, measure),
                    "wording": claim.text,
                    "dataset": case.dataset,
                    "model": case.model,
                    "statistic": claim.statistic.replace("PNKA", measure),
                    **judgment._asdict(),
                    "paper": case.paper,
                    "rule": str(claim.rule),
                    "profile": self.settings.profile,
                    "data": data.get(case.dataset),
                    "place": case.place,
                    "result": case.result,
                    "estimate": claim.estimate,
                    "counted": not claim.by_construction,
                }
            )
        return pd.DataFrame(rows)

    def _judge(self, case: Case, result: Artifact | None) -> Judgment:
        if case.obstacle or result is None or "estimates" not in result.table_names():
            return Judgment(note=case.obstacle or "")
        evidence = self.about(case.result).evidence and self.settings.profile != "smoke"
        estimates, cautions = (_of_model(table, case.model) for table in (result.table("estimates"), _cautions(result)))
        judged, score = case.claim.judge(estimates, evidence, set(cautions.kind)), self.settings.for_studies.score
        notes = [None if score.is_pnka else f"scored by {score.title}", judged.note]
        return judged._replace(note="; ".join(filter(None, notes)))

    def cautions(self) -> list[str]:
        """What can be said against the scores. Smoke models hardly learn, and would only set off false alarms."""
        if self.settings.profile == "smoke":
            return []
        places = {subject.label: subject.full_title for subject in self.outline.subjects}
        return [
            f"{row.get('model') or places[name.partition('/')[2]]}: {row['text']}"
            for name, result in self.results().items()
            for row in _cautions(result).to_dict("records")
        ]


def _cautions(result: Artifact) -> pd.DataFrame:
    return result.table("cautions") if "cautions" in result.table_names() else pd.DataFrame(columns=["kind", "text"])


def _of_model(table: pd.DataFrame, model: str) -> pd.DataFrame:
    """A study of several models says which one each row is about."""
    return table[table.model == model] if "model" in table else table
