"""Copy a sweep into the repository as published results: its claims, figures and tables, and its jobs' tables.

python scripts/export_sweep.py outputs/measures outputs/reference/measures "Eight measures" "pnka study -m ..."
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parents[1] / "docs" / "results.md"


def tables_of_jobs(sweep: Path, jobs: list[str]) -> dict[str, pd.DataFrame]:
    """By file name, the rows of every job that has that table. The jobs' figures and pages are left out."""
    found: dict[str, list[pd.DataFrame]] = {}
    for job in jobs:
        for path in sorted((sweep / job / "tables").glob("*.csv")):
            table = pd.read_csv(path)
            if not (table.data == "not run").all():
                table.insert(0, "job", job)
                found.setdefault(path.name, []).append(table)
    return {name: pd.concat(tables) for name, tables in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("destination", type=Path)
    parser.add_argument("title")
    parser.add_argument("command", help="the command that made the sweep, to publish with it")
    options = parser.parse_args()
    sweep, destination = options.sweep, options.destination
    jobs = pd.read_csv(sweep / "sweep.csv", dtype=str)
    if (jobs.status != "ok").any() or (sweep / "incomplete").exists():
        sys.exit(f"The last sweep in {sweep} is not complete")

    for folder in ("figures", "tables", "jobs"):
        shutil.rmtree(destination / folder, ignore_errors=True)
        (destination / folder).mkdir(parents=True)
    for pattern in ("sweep.csv", "claims.csv", "figures/*.png", "figures/*.csv", "tables/*"):
        for path in sweep.glob(pattern):
            shutil.copyfile(path, destination / path.relative_to(sweep))
    for name, table in tables_of_jobs(sweep, jobs.job.tolist()).items():
        table.to_csv(destination / "jobs" / name, index=False)

    results = Path(os.path.relpath(RESULTS, destination)).as_posix()
    parts = [
        f"# {options.title}",
        f"Profile: {jobs.profile[0]}. Data: {jobs.data[0]}.",
        f"```\n{options.command}\n```",
        f"[The replication report]({results}) says what it shows, and where the inputs come from. `claims.csv` has "
        "every verdict, `sweep.csv` each job's settings, and `jobs/` the tables of the jobs' own reports.",
    ]
    for table in sorted((destination / "tables").glob("*.md")):
        if (destination / "figures" / f"{table.stem}.png").exists():
            parts.append(f"![{table.stem.replace('_', ' ')}](figures/{table.stem}.png)")
        parts.append(table.read_text(encoding="utf-8").strip())
    (destination / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
