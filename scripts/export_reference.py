"""Copy a run into the repository as published results, without PDFs, images or labels of a data set, or machine paths.

python scripts/export_reference.py outputs/laptop outputs/reference/laptop "pnka reproduce profile=laptop"
"""

import argparse
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parents[1] / "docs" / "results.md"
SHOWS_DATA_SET_IMAGES = r"figures/(figure_13|\w*lowest)\.png"


def is_published(name: str, run: Path) -> bool:
    path = Path(name)
    if (
        path.suffix in (".pdf", ".html")
        or name in ("summary.md", "points.csv")
        or re.match(SHOWS_DATA_SET_IMAGES, name)
    ):
        return False
    return path.parent.name != "figures" or bool((pd.read_csv(run / path.with_suffix(".csv")).data != "not run").any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("destination", type=Path)
    parser.add_argument("command", nargs="?", help="the command that made the run, to publish with it")
    options = parser.parse_args()
    manifest = json.loads((options.run / "manifest.json").read_text())
    if manifest["status"] != "ok" or "summary.md" not in manifest["outputs"] or (options.run / "incomplete").exists():
        sys.exit(f"The last run in {options.run} did not build a whole report")

    manifest["outputs"] = {
        name: digest for name, digest in manifest["outputs"].items() if is_published(name, options.run)
    }
    for folder in ("figures", "tables"):
        shutil.rmtree(options.destination / folder, ignore_errors=True)
        (options.destination / folder).mkdir(parents=True)
    for name in manifest["outputs"]:
        shutil.copyfile(options.run / name, options.destination / name)

    config = manifest["config"]
    config |= {"data_dir": "data", "output_dir": "outputs"}
    config["words"]["corpus"] = config["words"]["corpus"] and Path(config["words"]["corpus"]).name
    (options.destination / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
    summary = (options.run / "summary.md").read_text(encoding="utf-8")
    left_out = r"The images are left out here; [\1.csv](figures/\1.csv) gives their ids."
    summary = re.sub(rf"!\[.*\]\({SHOWS_DATA_SET_IMAGES}\)", left_out, summary)
    if options.command:
        results = Path(os.path.relpath(RESULTS, options.destination)).as_posix()
        inputs = f"[The replication report]({results}#inputs) says where the inputs come from."
        summary += f"\n## Command\n\n```\n{options.command}\n```\n\n{inputs}\n"
    (options.destination / "README.md").write_text(summary, encoding="utf-8")


if __name__ == "__main__":
    main()
