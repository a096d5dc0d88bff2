"""Checks `pnka compare-models` on real models against their own libraries and the float64 definition.

By default, two MiniLMs. With --all, also e5 with its prompt, MiniLM by layer, and ViT against its untrained LoRA.
With --timed, it fails if the first command takes more than 1.3 times the two `encode` calls plus 10 s.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sentence_transformers import SentenceTransformer

from pnka.cli import main as pnka
from pnka.formats.text import read_lines

E5, VIT = "intfloat/e5-small-v2", "google/vit-base-patch16-224"
MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L12-v2"]
TOLERANCE = 1e-5


def definition(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    centered = [points.astype(np.float64) - points.mean(axis=0, dtype=np.float64) for points in (first, second)]
    K, L = (points @ points.T for points in centered)
    return (K * L).sum(axis=1) / np.linalg.norm(K, axis=1) / np.linalg.norm(L, axis=1)


def error_of(folder: Path, arguments: list[str], expected: np.ndarray, own_process: bool = False) -> float:
    command = ["compare-models", *arguments, "--out", str(folder / "out")]
    if status := subprocess.call([sys.executable, "-m", "pnka", *command]) if own_process else pnka(command):
        sys.exit(status)
    return np.abs(pd.read_csv(folder / "out" / "scores.csv")["pnka"].to_numpy() - expected).max()


@torch.no_grad()
def mean_by_layer(model: SentenceTransformer, texts: list[str]) -> np.ndarray:
    """(layers, N, d), from one text at a time, so without padding."""
    inputs = (model.tokenizer(text, truncation=True, return_tensors="pt").to(model.device) for text in texts)
    states = (model.transformers_model(**own, output_hidden_states=True).hidden_states[1:] for own in inputs)
    return torch.stack([torch.cat(layers).mean(dim=1) for layers in states], dim=1).cpu().numpy()


def untrained_lora(folder: Path) -> list[str]:
    """The arguments for ViT against an adapter that changes nothing, on eight random images."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModel

    get_peft_model(AutoModel.from_pretrained(VIT), LoraConfig(target_modules="all-linear")).save_pretrained(
        folder / "lora"
    )
    (folder / "images").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(8, 6, 6, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(folder / "images" / f"{number}.png")
    return [VIT, str(folder / "lora"), "--images", str(folder / "images")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="a text on each line; may be compressed")
    parser.add_argument("--count", type=int, default=2000, help="how many, spread over the file")
    parser.add_argument("--timed", action="store_true", help="run the command in a process of its own, as a user does")
    parser.add_argument("--all", action="store_true", help="the further models too, which are 500 MB")
    options = parser.parse_args()
    lines = [line for line in read_lines(options.texts) if line.strip()]
    texts = lines[:: max(1, len(lines) // options.count)][: options.count]

    models = [SentenceTransformer(name) for name in MODELS]
    start = time.perf_counter()
    embeddings = [model.encode(texts) for model in models]
    encoding = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
        source, expected = ["--texts", str(folder / "texts.txt")], definition(*embeddings)
        start = time.perf_counter()
        errors = {"MiniLM": error_of(folder, [*MODELS, *source], expected, options.timed)}
        command = time.perf_counter() - start
        if options.all:
            prompted = SentenceTransformer(E5).encode([f"query: {text}" for text in texts])
            arguments = [MODELS[0], E5, *source, "--prompt-b", "query: "]
            errors["e5 with its prompt"] = error_of(folder, arguments, definition(embeddings[0], prompted))
            first, second = (mean_by_layer(model, texts)[:6] for model in models)
            arguments = [*MODELS, *source, "--layer", "encoder.layer.[0-5]"]
            errors["MiniLM by layer"] = error_of(folder, arguments, np.concatenate([*map(definition, first, second)]))
            errors["ViT and its LoRA"] = error_of(folder, untrained_lora(folder), np.ones(8))
    allowed = 1.3 * encoding + 10
    print(f"encode twice {encoding:.1f} s, the command {command:.1f} s, allowed {allowed:.1f} s")
    for check, error in errors.items():
        print(f"{check}: largest difference from the definition {error:.1e}")
    sys.exit(not all(error <= TOLERANCE for error in errors.values()) or (options.timed and command > allowed))


if __name__ == "__main__":
    main()
