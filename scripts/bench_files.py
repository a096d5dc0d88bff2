"""Time and memory of `pnka compare` on files of a usual size and ten times that, and on files past the limits.

Each command runs in a process of its own under a 6 GB cap on its address space (ulimit -v). Linux only.
"""

import argparse
import bz2
import gzip
import lzma
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

CAP_BYTES = 6 << 30
COMMAND = [sys.executable, "-c", "import sys; from pnka.cli import main; sys.exit(main())", "compare"]
Writer = Callable[[Path, int], object]


def lines(template: str, separator: str, width: int, header: str = "") -> Writer:
    """Writes a line for each point. The vectors repeat every 1,000 lines, because formatting numbers is slow."""

    def write(path: Path, count: int) -> None:
        values = np.random.default_rng(0).normal(size=(1000, width))
        vectors = [separator.join(f"{number:.6f}" for number in row) for row in values]
        with path.open("w") as stream:
            stream.write(header)
            stream.writelines(template % (row, vectors[row % 1000]) for row in range(count))

    return write


def csv(width: int) -> Writer:
    return lines("p%d,%s\n", ",", width, ",".join(["id", *(f"f{column}" for column in range(width))]) + "\n")


def wide_frame(width: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(100, width)).astype(np.float32)).add_prefix("f")


def parquet_of_vectors(path: Path, count: int) -> None:
    values = np.random.default_rng(0).standard_normal((count, 512), np.float32)
    pd.DataFrame({"id": [f"p{row}" for row in range(count)], "embedding": list(values)}).to_parquet(path)


# For each: the shape, the usual value of {}, and how to write the file.
GROWING: dict[str, tuple[str, int, Writer]] = {
    "csv": ("CSV, {:,} x 512", 10_000, csv(512)),
    "long": ("CSV, {:,} x 32", 100_000, csv(32)),
    "wide": ("CSV, 100 x {:,}", 4000, lambda path, width: wide_frame(width).to_csv(path)),
    "lists": ("CSV of lists, {:,} x 384", 10_000, lines('p%d,"[%s]"\n', ", ", 384, "id,embedding\n")),
    "json": ("JSON lines, {:,} x 384", 10_000, lines('{"id": "p%d", "embedding": [%s]}\n', ", ", 384)),
    "parquet": ("Parquet of lists, {:,} x 512", 10_000, parquet_of_vectors),
    "wide-parquet": ("Parquet, 100 x {:,}", 4000, lambda path, width: wide_frame(width).to_parquet(path)),
    "embedding": ("Text embedding, {:,} x 300", 32_264, lines("w%d %s\n", " ", 300)),
}


def ten_gigabytes(compress: Callable[[bytes], bytes], line: bytes) -> bytes:
    """Compressed streams may be joined, which spares compressing it all."""
    return compress(line * (20_000_000 // len(line))) * 500


ROW = b"0.5," * 99 + b"0.5\n"
PAST_THE_LIMITS: dict[str, Callable[[], bytes]] = {
    "10 GB of CSV as gz": lambda: ten_gigabytes(gzip.compress, ROW),
    "10 GB of CSV as bz2": lambda: ten_gigabytes(bz2.compress, ROW),
    "10 GB of embedding as xz": lambda: ten_gigabytes(lzma.compress, b"word" + b" 0.5" * 300 + b"\n"),
    "10 GB of short lines as gz": lambda: ten_gigabytes(gzip.compress, b"1,2\n"),
    "One line of 10 GB as gz": lambda: ten_gigabytes(gzip.compress, b"0.5,"),
    "5,000,000 columns": lambda: (b"0.5," * 5_000_000 + b"\n") * 4,
    "A header that announces 1e30 rows": lambda: b"%d 2\nword 1 2\n" % 10**30,
}


def compare_with_itself(path: Path) -> str:
    """The cells of a table row: the file's size, the seconds, the peak memory and the outcome."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        process = subprocess.Popen(
            [*COMMAND, path.name, path.name, "--out", out],
            cwd=path.parent,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
        )
        errors = process.stderr.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    outcome = "scored" if status == 0 else "".join(errors[-1:]).split(". ")[0] or f"status {status}"
    cost = f"{seconds:.1f} s | {usage.ru_utime + usage.ru_stime:.1f} s | {usage.ru_maxrss / 1e3:,.0f} MB"
    return f"{path.stat().st_size / 1e6:,.1f} MB | {cost} | {outcome}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*GROWING, "limits"]
    parser.add_argument("--only", nargs="+", choices=choices, default=choices)
    options = parser.parse_args()
    print("| File, compared with itself | Size | Time | CPU time | Peak memory | Outcome |\n|---|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "features"
        np.savetxt(path, np.random.default_rng(0).normal(size=(100, 4)))
        print(f"| 100 x 4, for the cost of starting | {compare_with_itself(path)} |", flush=True)
        for title, usual, write in (GROWING[name] for name in options.only if name in GROWING):
            for size in (usual, 10 * usual):
                write(path, size)
                print(f"| {title.format(size)} | {compare_with_itself(path)} |", flush=True)
        for title, content in PAST_THE_LIMITS.items() if "limits" in options.only else ():
            path.write_bytes(content())
            print(f"| {title} | {compare_with_itself(path)} |", flush=True)


if __name__ == "__main__":
    main()
