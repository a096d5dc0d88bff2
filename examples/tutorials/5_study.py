"""
Does the paper hold for my models?
==================================

The paper that introduced PNKA makes claims about image classifiers: for example, that two networks represent an image
less alike if they disagree on its class. A *study* tests those claims on your own models, and gives each a verdict.
"""

# %%
# Two seeds of one network
# ------------------------
#
# A study needs at least two models that differ only in their random seed. Ours read scikit-learn's handwritten digits,
# which are from the UCI repository. The loader should give pixels between 0 and 1, and their labels.

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from pnka import study_models

digits = load_digits()
images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
labels = torch.tensor(digits.target)
loader = DataLoader(TensorDataset(images[600:], labels[600:]), batch_size=256)


def trained(seed: int) -> nn.Sequential:
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(200):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[:600]), labels[:600]).backward()
        optimizer.step()
    return model


# %%
# Run the study
# -------------
#
# :func:`~pnka.study_models` runs every study of the paper by default. To be quick, we choose two: the scores
# themselves, and how they relate to an image's nearest neighbors.

result = study_models([trained(0), trained(1)], loader, "studies=[similarity,neighbours]")
claims = result.claims.set_index("claim")
for claim in claims[claims.verdict != "not run"].itertuples():
    print(f"{claim.Index}: {claim.verdict}")
    print(f"    {claim.value:.3f} ({claim.low:.3f} to {claim.high:.3f}), and it needs to be {claim.rule}")

# %%
# Read the verdicts
# -----------------
#
# Each claim has one number, a 95% interval around it, and a rule that was fixed in advance.
#
# - **reproduced**: the whole interval meets the rule.
# - **not reproduced**: none of it does.
# - **inconclusive**: part of it does. More images or more models would decide.
#
# The number for "Disagreed points score lower" is an *AUROC*: the chance that an image on which the two models
# disagree scores lower than one on which they agree. 0.5 would mean no relation.
#
# ``result.save`` writes a report with every figure and table. This figure shows the scores behind that claim:

with tempfile.TemporaryDirectory() as folder:
    result.save(folder)
    figure = plt.imread(Path(folder, "figures", "scores.png"))
_, ax = plt.subplots(figsize=(8, 8 * figure.shape[0] / figure.shape[1]), layout="constrained")
ax.imshow(figure)
ax.axis("off")

# %%
# What to conclude
# ----------------
#
# These two networks give similar representations, as the paper says of its own. Whether the images that they disagree
# on score lower is inconclusive: they disagree on so few that the interval is wide. That is no evidence against the
# claim. It calls for more images, or harder ones.
#
# With one pair, the intervals cover other draws of the images, and not other seeds. Pass six models or more to get
# intervals over the pairs.
#
# For checkpoints on disk, ``pnka study`` does the same from the command line, and keeps its work between runs. See
# :doc:`/docs/studies`.

# sphinx_gallery_start_ignore
assert claims.verdict["Seeds give similar representations"] == "reproduced"
assert claims.verdict["Disagreed points score lower"] == "inconclusive"
# sphinx_gallery_end_ignore
