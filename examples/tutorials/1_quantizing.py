"""
Five minutes: what did quantizing change?
=========================================

Quantizing rounds a network's weights so that it takes less room. Accuracy tells you whether it still gives the right
answers. It does not tell you whether the network still *sees* its inputs in the same way, or which ones it now sees
differently. This tutorial finds that out, for a small network that reads handwritten digits.
"""

# %%
# 1. Get some inputs and a model
# ------------------------------
#
# scikit-learn comes with 1,797 small pictures of digits, from the UCI repository. We train on half of them, and compare
# the models on the other half.

import copy

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from pnka import compare_models

digits = load_digits()
images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
labels = torch.tensor(digits.target)
held_out = TensorDataset(images[900:], labels[900:])
loader = DataLoader(held_out, batch_size=256)


def show(rows: list[int], titles: list[str]) -> None:
    _, axes = plt.subplots(1, len(rows), figsize=(7, 1.3), layout="constrained")
    for ax, row, title in zip(axes, rows, titles, strict=True):
        ax.imshow(held_out[row][0][0], cmap="gray_r")
        ax.set_title(title, fontsize=9)
        ax.axis("off")


def trained(seed: int) -> nn.Sequential:
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 48), nn.ReLU(), nn.Linear(48, 32), nn.ReLU(), nn.Linear(32, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(200):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[:900]), labels[:900]).backward()
        optimizer.step()
    return model


model = trained(seed=0)
show(list(range(8)), [str(label) for label in digits.target[900:908]])

# %%
# 2. Quantize it, and compare
# ---------------------------
#
# :func:`~pnka.compare_models` runs both models on the loader, and takes the vector that each one computes for an input
# just before its last layer. It then gives each input a score. The score is 1 if the two models place that input alike
# among all the others, and about 0 if its two places are unrelated.


def quantized(model: nn.Sequential, bits: int) -> nn.Sequential:
    rounded = copy.deepcopy(model)
    for weights in rounded.parameters():
        step = weights.data.abs().max() / (2 ** (bits - 1) - 1)
        weights.data = (weights.data / step).round() * step
    return rounded


gentle = compare_models(model, quantized(model, bits=8), loader)
print(gentle.conclusion)

# %%
# In a conclusion, A is the first model and B the second, and a *point* is one input. With 8 bits, the score is all but
# 1: nothing to worry about. Now try 2 bits.

coarse = quantized(model, bits=2)
harsh = compare_models(model, coarse, loader)
print(harsh.conclusion)
harsh.plot()

# %%
# 3. See what a score means
# -------------------------
#
# The inputs now have all kinds of scores. Take one input, and ask each model how similar it is to every other input.
# Each gray dot below is one other input. The score is the correlation between the two models' answers.


def similarities(network: nn.Sequential, row: int) -> torch.Tensor:
    vectors = network[:-1](images[900:]).detach()
    vectors = vectors - vectors.mean(dim=0)
    return vectors @ vectors[row]


_, panels = plt.subplots(1, 3, figsize=(7, 2.5), layout="constrained")
examples = [(gentle, quantized(model, bits=8), 1.0), (harsh, coarse, 0.8), (harsh, coarse, 0.2)]
for ax, (comparison, other, wanted) in zip(panels, examples, strict=True):
    scores = comparison.measures.unbiased
    row = (scores - wanted).abs().idxmin()
    ax.scatter(similarities(model, row), similarities(other, row), s=3, color="gray")
    ax.set(
        title=f"A score of {scores[row]:.2f}", xlabel="similarity in A", ylabel="similarity in B", xticks=[], yticks=[]
    )

# %%
# At 0.8, what was near the input mostly still is, and so is what was far, but a good part has been rearranged.
# A mean of 0.8 says that of the typical input. It does **not** say that 80% of the inputs are fine.
#
# 4. Ask whether that is a lot
# ----------------------------
#
# Whether a score is low depends on the yardstick. The best one is the same network, trained again from another random
# start, or *seed*. Nobody would call that a changed model. Pass a few of those as ``baselines``:

seeds = [trained(seed) for seed in (1, 2, 3)]
result = compare_models(model, coarse, loader, baselines=seeds)
print(result.conclusion)

# %%
# Other seeds score above 0.9, so 2 bits do far more harm than training anew would.
#
# 5. Look at the inputs that changed most
# ---------------------------------------

worst = result.most_changed(8)
columns = ["id", "unbiased", "seed_unbiased", "label", "prediction_a", "prediction_b"]
print(worst[columns].round(2).to_string(index=False))
show(worst.id.astype(int).tolist(), [f"{row.prediction_a} → {row.prediction_b}" for row in worst.itertuples()])

# %%
# ``unbiased`` is the input's score against the quantized model, and ``seed_unbiased`` its score against the other
# seeds. Above each picture are the two models' answers. ``result.save("comparison")`` writes a page on which you can
# explore all the inputs in a browser.
#
# What to conclude
# ----------------
#
# For this network, ship 8 bits, and not 2. When your own comparison gives a score such as 0.8:
#
# 1. **Hold it against other seeds.** If they score 0.8 too, as those of deep networks often do, the change is no larger
#    than training anew. If they score clearly higher, the change is real.
# 2. **See who is affected.** The conclusion names any kind of input that changed more than the rest, and
#    ``most_changed`` lists single inputs. Test the new model on those.
# 3. **Read the last sentence.** It says how many answers changed, and whether the new vectors can be mixed with ones
#    that you have stored. If they cannot, compute those again.

# sphinx_gallery_start_ignore
assert gentle.measures.unbiased.mean() > 0.999
assert harsh.measures.unbiased.mean() < 0.8 and abs(harsh.measures.unbiased - 0.8).min() < 0.02
assert result.noise.seed_unbiased.mean() > 0.9
assert result.conclusion.startswith("B differs from A more than retraining would explain")
assert "cannot be mixed" in result.conclusion and "the output changed for" in result.conclusion.lower()
# sphinx_gallery_end_ignore
