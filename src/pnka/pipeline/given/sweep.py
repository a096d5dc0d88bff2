"""`pnka study -m`: a study for each combination of settings, and a report on them all."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from pnka.errors import require
from pnka.pipeline.config import quoted
from pnka.pipeline.finished import Finished
from pnka.pipeline.given.outline import require_study_keys, require_study_target
from pnka.pipeline.multirun import Runner, under_hydra
from pnka.pipeline.publish import CLAIMS, INCOMPLETE
from pnka.pipeline.settings import Settings
from pnka.pipeline.sweeps import PAGE, TABLE, is_complete, recorded_jobs
from pnka.saving import RECORD, require_replaceable, write_together


def sweep_study(study: Runner, overrides: Sequence[str], out: Path) -> int:
    """The jobs run in `out/incomplete`, so that an earlier sweep in `out` stays whole until this one has ended."""

    def runner(settings: Settings, folder: Path) -> Finished | None:
        require_study_target(settings)
        return study(settings, folder)

    require_study_keys(overrides)
    require_replaceable(out, [TABLE, CLAIMS, PAGE])
    workplace = out / INCOMPLETE
    if workplace.exists():  # its work is in the store
        require((workplace / "multirun.yaml").exists(), f"{workplace} is in the way. Move it, or choose another --out.")
        shutil.rmtree(workplace)
    place = QuotedString(str(workplace).replace("${", r"\${"), Quote.single).with_quotes()
    command = ["pnka study", "-m", "profile=study", *map(quoted, overrides), f"hydra.sweep.dir={place}"]
    return under_hydra(command, runner, partial(_deliver, out=out))


def _deliver(workplace: Path, complete: bool, out: Path) -> Path:
    if not complete and is_complete(recorded_jobs(out)):
        print(f"The complete sweep in {out} stays as it was.")
        return workplace
    paths = [path for path in workplace.rglob("*") if path.is_file() and path != workplace / RECORD]
    write_together(out, {path.relative_to(workplace).as_posix(): path.read_bytes() for path in paths})
    shutil.rmtree(workplace)
    return out
