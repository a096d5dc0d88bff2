"""
Whom did a fairness intervention change?
========================================

A model that was made fairer should treat some people differently, and leave the others alone. But any retraining
changes how a model sees everyone a little. This tutorial tells the two apart, and finds who was really affected.

**The data is generated.** It describes no real people, and shows only how to ask the question.
"""

# %%
# Applicants, and a biased history
# --------------------------------
#
# Each applicant has six skills, a sex and an age group. Past decisions followed the skills, except that older women
# were marked down. The column ``label`` says who was accepted.

import numpy as np
import pandas as pd
import torch
from torch import nn

from pnka import compare_features

COUNT = 3000
random = np.random.default_rng(0)
people = pd.DataFrame(
    {"sex": random.choice(["woman", "man"], COUNT), "age": random.choice(["younger", "older"], COUNT)}
)
is_woman, is_older = (people.sex == "woman").to_numpy(), (people.age == "older").to_numpy()
skills = random.normal(size=(COUNT, 6))
merit = skills[:, :3].sum(axis=1) + skills[:, 3] * skills[:, 4] + 0.5 * random.normal(size=COUNT)
people["label"] = merit - 2.5 * (is_woman & is_older) > 0
print(people.groupby(["sex", "age"]).label.mean().round(2).to_string())

inputs = torch.tensor(np.column_stack([skills, is_woman, is_older]), dtype=torch.float32)
accepted = torch.tensor(people.label.to_numpy(), dtype=torch.float32)
cells = [torch.tensor(rows) for rows in people.groupby(["sex", "age"]).indices.values()]

# %%
# Train with and without the intervention
# ---------------------------------------
#
# The intervention adds a penalty for accepting the four groups at different rates. We keep each network's last hidden
# layer, which is how it sees an applicant.


def hidden_layer(seed: int, penalty: float = 0.0) -> torch.Tensor:
    torch.manual_seed(seed)
    body, head = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()), nn.Linear(64, 1)
    optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=0.003)
    for _ in range(150):
        chances = head(body(inputs)).squeeze(1).sigmoid()
        rates = torch.stack([chances[rows].mean() for rows in cells])
        optimizer.zero_grad()
        (nn.functional.binary_cross_entropy(chances, accepted) + penalty * rates.var()).backward()
        optimizer.step()
    return body(inputs).detach()


original, fair = hidden_layer(seed=0), hidden_layer(seed=1, penalty=50)
retrained, *seeds = (hidden_layer(seed) for seed in (2, 3, 4, 5))

# %%
# First, a check: retraining alone
# --------------------------------
#
# ``baselines`` are networks that differ from the original only in their random seed. They show how much each applicant
# moves when nothing was meant to change. In ``group_by``, a tuple *crosses* two columns, so that "older women" is
# tested as a group of its own.

options = {"baselines": seeds, "metadata": people, "group_by": ["sex", "age", ("sex", "age")]}
check = compare_features(original, retrained, **options)
print(check.conclusion)

# %%
# No group is named, as it should be.
#
# Now the intervention
# --------------------

result = compare_features(original, fair, **options)
print(result.conclusion)
groups = result.groups()
print(groups[["column", "group", "ratio", "ratio_low", "ratio_high", "stands_out"]].round(2).to_string(index=False))
result.plot("groups")

# %%
# A group's ``ratio`` says how many times as much it changed as everyone else, once the usual movement between seeds is
# allowed for. The lines are 95% intervals, and a filled dot marks a group that stands out.
#
# The warning says that two large directions set the scores, as is usual in so small a network. It would matter if they
# hid a change. Here the score is low with them and without them.
#
# What to conclude
# ----------------
#
# The intervention changed older women most, which is what it was meant to do. "Women" and "older" are not named
# beside them: once a group stands out, it is set aside before the others are tested. Without the crossed columns, the
# change would have been spread over all women, half of whom it did not touch.
#
# The result says who is *seen* differently. Whether the new decisions are fair is another question, for which you
# need the decisions themselves.

# sphinx_gallery_start_ignore
assert not check.groups().stands_out.any()
assert groups[groups.stands_out].group.tolist() == ["woman & older"]
assert groups.set_index("group").ratio["woman & younger"] < 1.25
# sphinx_gallery_end_ignore
