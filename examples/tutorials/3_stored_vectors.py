"""
May this encoder replace that one?
==================================

A search index holds vectors that one encoder made. If you swap the encoder and keep the index, new queries meet old
vectors. This tutorial stores the old vectors once, and builds a *gate*: a check that fails in continuous integration
(CI) if a new encoder would ruin the index.
"""

# %%
# Store what the served encoder gives
# -----------------------------------
#
# The texts are made from a template. In practice, take a few hundred from your own index. ``pnka embed`` saves their
# vectors with their ids and with how they were made.

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pnka import compare_features

things = ["order", "invoice", "password", "printer", "subscription", "parcel", "laptop", "account", "ticket", "card"]
troubles = ["is missing", "arrived late", "stopped working", "costs too much", "was canceled", "looks wrong"]
endings = ["Please help.", "I want my money back.", "Who can I call?", "This is the third time."]
texts = [f"My {thing} {trouble}. {ending}" for thing, trouble, ending in product(things, troubles, endings)]
print(*texts[::70], sep="\n")

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)
(folder / "texts.txt").write_text("\n".join(texts))


def pnka(command: str) -> int:
    """Run a command as a shell would, print its last line, and return its exit status."""
    done = subprocess.run([sys.executable, "-m", "pnka", *command.split()], cwd=folder, capture_output=True, text=True)
    print((done.stdout or done.stderr).splitlines()[-1], f"Exit status: {done.returncode}", sep="\n")
    return done.returncode


pnka("embed all-MiniLM-L6-v2 --texts texts.txt --out served.npz")

# %%
# A high score is not enough
# --------------------------
#
# PNKA asks whether two models *arrange* the inputs alike. Turning all the vectors by one rotation leaves their
# arrangement as it is, so it scores 1. But a turned query finds nothing useful in the old index. The plain ``cosine``
# between a text's old and new vector shows that.

served = np.load(folder / "served.npz")["features"]
rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(384, 384))).Q
turned = compare_features(served, served @ rotation, measures=["cosine"])
print(turned.conclusion)
print(turned.measures.mean().round(2).to_string())

# %%
# The gate
# --------
#
# So we gate on two measures. A text has changed if its ``cosine`` is under 0.99, or if it keeps under half of its ten
# nearest neighbors (``neighbor_overlap``). The gate fails if more than 1% of the texts have changed.
#
# The first candidate is the same encoder in half precision, which takes half the memory.

gate = "--changed-below cosine=0.99 neighbor_overlap=0.5 --fail-above 0.01"
pnka("embed all-MiniLM-L6-v2 --dtype bfloat16 --texts texts.txt --out half.npz")
half = pnka(f"compare served.npz half.npz --out half {gate}")

# %%
# The second is its larger sibling, whose vectors have the same length.

pnka("embed all-MiniLM-L12-v2 --texts texts.txt --out larger.npz")
larger = pnka(f"compare served.npz larger.npz --out larger {gate}")

# %%
# A failed gate exits with 3, which stops a CI job, and still saves its results. ``scores.csv`` has every text's scores:

scores = {name: pd.read_csv(folder / name / "scores.csv") for name in ("half", "larger")}
_, ax = plt.subplots(figsize=(5, 3.2), layout="constrained")
for name, table in scores.items():
    ax.scatter(table.cosine, table.unbiased, s=8, label=name)
ax.axvline(0.99, color="gray", linestyle="--", label="the gate")
ax.set(xlabel="cosine of the old and the new vector", ylabel="unbiased PNKA")
ax.legend(frameon=False)
scratch.cleanup()

# %%
# What to conclude
# ----------------
#
# The half-precision encoder may replace the served one, and the index can stay. The larger encoder arranges the texts
# much as the served one does, but its vectors point elsewhere. If you want it, embed the whole index again.
#
# Keep ``served.npz`` and ``texts.txt`` in your repository, and run these two lines in CI:
#
# .. code-block:: sh
#
#    pnka embed "$CANDIDATE" --texts texts.txt --out candidate.npz
#    pnka compare served.npz candidate.npz --out comparison \
#        --changed-below cosine=0.99 neighbor_overlap=0.5 --fail-above 0.01

# sphinx_gallery_start_ignore
assert turned.same_geometry and abs(turned.measures.cosine.mean()) < 0.2 and "cannot be mixed" in turned.conclusion
assert (half, larger) == (0, 3)
assert scores["larger"].unbiased.mean() > 0.75 and scores["larger"].cosine.mean() < 0.9
# sphinx_gallery_end_ignore
