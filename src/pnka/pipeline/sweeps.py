"""The table that ends a multirun."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from pnka.pipeline.launchers import surviving_kills
from pnka.pipeline.manifest import MANIFEST
from pnka.report.spreadsheets import write_csv
from pnka.saving import write_atomically

JOB_RECORD = "job.json"
KILLED = "It was canceled or killed, perhaps for lack of memory. Running again resumes."


def record_job(folder: Path, overrides: list[str], status: str, message: str = "") -> None:
    write_atomically(folder / JOB_RECORD, json.dumps({"overrides": overrides, "status": status, "message": message}))


def sweep_table(folder: Path) -> pd.DataFrame:
    """A row for each job: the overrides that differ between jobs, its status and its headline results."""
    settings, results = [], []
    for path in sorted(folder.glob(f"*/{JOB_RECORD}"), key=lambda path: (len(path.parent.name), path.parent.name)):
        job, manifest = json.loads(path.read_bytes()), path.with_name(MANIFEST)
        written = json.loads(manifest.read_bytes()) if manifest.exists() else {}
        settings.append(dict(override.partition("=")[::2] for override in job["overrides"]))
        results.append(
            {"job": path.parent.name, "status": job["status"], **written.get("headline", {})}
            | {"message": job["message"], "profile": written.get("profile"), "data": "; ".join(written.get("data", []))}
        )
    swept, outcomes = pd.DataFrame(settings), pd.DataFrame(results).convert_dtypes()
    if outcomes.empty:
        return outcomes
    swept = swept.loc[:, swept.nunique(dropna=False) > 1]
    last = [name for name in ("message", "profile", "data") if name not in swept]
    middle = outcomes.columns.drop(["job", "message", "profile", "data"])
    return pd.concat([outcomes["job"], swept, outcomes[middle], outcomes[last]], axis=1)


@dataclass
class Sweep:
    """What a command's multirun leaves to it. Closing `ending` writes the table, however the launcher ended."""

    ending: ExitStack = field(default_factory=ExitStack)
    failed: bool = False

    def start(self, folder: Path, launcher: str) -> None:
        def record_kill(number: int, overrides: Sequence[str]) -> None:
            record_job(folder / str(number), list(overrides), "killed", KILLED)

        self.ending.callback(self._finish, folder)
        self.ending.enter_context(surviving_kills(launcher, record_kill))

    def _finish(self, folder: Path) -> None:
        table = sweep_table(folder)
        self.failed = table.empty or not table.status.isin(["ok", "dry run"]).all()
        if not table.empty:
            write_csv(table, folder / "sweep.csv")
            shown = table.drop(columns="data").round(4).astype(object).fillna("")
            print(f"\n{shown.to_string(index=False, max_colwidth=60)}\n\nSaved as {folder / 'sweep.csv'}")


class SweepTable(Callback):
    """Hydra makes this from configs/config.yaml, and keeps no handle on it; hence the class attribute."""

    sweep: ClassVar[Sweep]

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        self.sweep.start(Path(config.hydra.sweep.dir), config.hydra.runtime.choices["hydra/launcher"])
