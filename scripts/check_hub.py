"""Checks `pnka compare-models` on a real pair against `encode` and the float64 definition, and times both.

With --timed, it also fails if the command takes more than 1.3 times the two `encode` calls plus 10 s.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

from pnka.cli import main as pnka
from pnka.formats.text import read_lines

MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L12-v2"]
TOLERANCE = 1e-5


def definition(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    centered = [points.astype(np.float64) - points.mean(axis=0, dtype=np.float64) for points in (first, second)]
    K, L = (points @ points.T for points in centered)
    return (K * L).sum(axis=1) / np.linalg.norm(K, axis=1) / np.linalg.norm(L, axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="a text on each line; may be compressed")
    parser.add_argument("--count", type=int, default=2000, help="how many, spread over the file")
    parser.add_argument("--timed", action="store_true", help="run the command in a process of its own, as a user does")
    options = parser.parse_args()
    lines = [line for line in read_lines(options.texts) if line.strip()]
    texts = lines[:: max(1, len(lines) // options.count)][: options.count]

    models = [SentenceTransformer(name) for name in MODELS]
    start = time.perf_counter()
    embeddings = [model.encode(texts) for model in models]
    encoding = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "texts.txt").write_text("\n".join(texts), encoding="utf-8")
        arguments = ["compare-models", *MODELS, "--texts", f"{folder}/texts.txt", "--out", folder]
        start = time.perf_counter()
        status = subprocess.call([sys.executable, "-m", "pnka", *arguments]) if options.timed else pnka(arguments)
        command = time.perf_counter() - start
        if status:
            sys.exit(status)
        error = np.abs(pd.read_csv(f"{folder}/scores.csv")["pnka"].to_numpy() - definition(*embeddings)).max()
    allowed = 1.3 * encoding + 10
    print(f"encode twice {encoding:.1f} s, the command {command:.1f} s, allowed {allowed:.1f} s")
    print(f"{len(texts):,} texts, largest difference from the definition {error:.1e}")
    sys.exit(not error <= TOLERANCE or (options.timed and command > allowed))


if __name__ == "__main__":
    main()
