"""All that should be known of a GPU before a night on it, in one file. `make gpu-check` runs this.

Each part runs in a process of its own and is written as it goes, so neither a failure nor a kill loses the others.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import TextIO

ROOT = Path(__file__).resolve().parents[1]
CARD = """
import shutil, subprocess, sys, torch
from pnka import gpus
from pnka.engine import provenance
print(provenance.versions(), "CUDA", torch.version.cuda, "commit", provenance.commit(), flush=True)
gpus.usable_gpus() or sys.exit(gpus.gpu_problem() or "torch sees no GPU")
shutil.which("nvidia-smi") and subprocess.run(["nvidia-smi"])
print(*map(torch.cuda.get_device_properties, gpus.usable_gpus()), sep="\\n")
"""


def run_part(title: str, arguments: list[str], record: TextIO) -> bool:
    def say(text: str) -> None:
        for stream in (sys.stdout, record):
            print(text, end="", file=stream, flush=True)

    say(f"\n== {title}\n")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-u", *arguments], cwd=ROOT, text=True, errors="replace", **pipes) as part:
        for line in part.stdout:
            say(line)
    say(f"== {title}: {f'FAILED with status {part.returncode}' if part.returncode else 'passed'}\n")
    return part.returncode == 0


def parts(data: Path, further: list[str]) -> dict[str, list[str]]:
    """The quick and the most telling come first."""
    bench = ["scripts/bench.py", "--device", "cuda", "--data", str(data.absolute()), *further]
    return {
        "Epoch times and the projected total": [*bench, "--only", "--project"],
        "Tests": ["-m", "pytest", "-m", "gpu", "-v", "--tb=short", "tests/test_cuda.py"],
        "Ratios to the baselines": bench,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further arguments go to scripts/bench.py.")
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds CIFAR-10; else the digits are used")
    parser.add_argument("--out", type=Path, default=Path("outputs/gpu-check.txt"))
    options, further = parser.parse_known_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("w", encoding="utf-8") as record:
        if not run_part("The card", ["-c", CARD], record):
            sys.exit(1)
        failed = [title for title, part in parts(options.data, further).items() if not run_part(title, part, record)]
    print(f"\nSaved as {options.out}")
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
