"""
What did fine-tuning learn?
===========================

DistilBERT is a general model of English, and it has a version that was fine-tuned to tell good film reviews from bad
ones. Without using that knowledge, we find out *where* in the network the two differ, *what* the difference is, and
*why* one sentence moved.
"""

# %%
# The models and the sentences
# ----------------------------
#
# The sentences are made from a template. Each ends in a good, a bad or a neutral word. We keep that as the column
# ``kind``, to check the findings afterward.

from itertools import product

import matplotlib.pyplot as plt
import pandas as pd
from transformers import AutoModel, AutoTokenizer, logging

from pnka import compare_models

logging.set_verbosity_error()
logging.disable_progress_bar()
base = AutoModel.from_pretrained("distilbert/distilbert-base-uncased")
tuned = AutoModel.from_pretrained("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
tokenizer = AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")

subjects = ["The film", "This soup", "Our hotel", "The new bridge", "Her second novel", "The train", "My phone"]
verbs = ["was", "seemed", "has always been"]
words = {"good": "wonderful superb pleasant", "bad": "dreadful dull awful", "neutral": "blue French rectangular"}
sentences = pd.DataFrame(
    {"id": f"{subject} {verb} {word}.", "kind": kind}
    for subject, verb, kind in product(subjects, verbs, words)
    for word in words[kind].split()
)
print(sentences.sample(5, random_state=0).to_string(index=False))

texts = sentences.id.tolist()
parts = [texts[start : start + 32] for start in range(0, len(texts), 32)]
batches = [{**tokenizer(part, padding=True, return_tensors="pt"), "id": part} for part in parts]

# %%
# Where: layer by layer
# ---------------------
#
# A pattern of layer names gives a result for each layer, all from one pass over the sentences. A sentence's vector is
# the mean over its tokens, without the padding.

layers = compare_models(base, tuned, batches, layer="transformer.layer.*", metadata=sentences, names=("base", "tuned"))
print(layers.unbiased.round(2).to_string())
layers.plot()

# %%
# The first layers have hardly changed, and the last has changed most. The warning gives a hint: in the tuned model's
# last layers, one direction holds nearly everything. Each layer's entry is a whole :class:`~pnka.Comparison`, so we go
# on with the last, and ask what that direction is.
#
# What: axes
# ----------
#
# The change can be split into *axes*. An axis is a contrast between the inputs that one model draws more strongly than
# the other, and it has an exact share of the whole change. The inputs at its two ends tell you what it is.

last = layers["transformer.layer.5"]
axes = last.axes(3)
print(axes[["share", "stronger_in"]].round(2))
print("One end of the first:", *axes.low[1][:3], sep="\n  ")
print("Its other end:", *axes.high[1][:3], sep="\n  ")

# %%
# The first axis is stronger in the tuned model, and it has praise at one end and complaints at the other. It was found
# without any labels. Our own column agrees:

positions = last.axis_positions(1)[1].groupby(sentences.kind.to_numpy())
_, ax = plt.subplots(figsize=(5, 2.6), layout="constrained")
ax.hist([own for _, own in positions], bins=24, stacked=True, label=list(positions.groups))
ax.set(xlabel="position on the first axis", ylabel="sentences")
ax.legend(frameon=False)

# %%
# Why this sentence: pulls
# ------------------------
#
# One input's score can be split too. The *pull* of another input is positive if the two are more alike in the second
# model than in the first, and negative if they are less alike.

sentence = "The film was dreadful."
pulls = last.pulls(sentence).drop(sentence)
print("Moved toward:", *pulls.nlargest(3).index, sep="\n  ")
print("Moved away from:", *pulls.nsmallest(3).index, sep="\n  ")
print(last.pulls(sentence, by="kind").round(3).to_string())

# %%
# What to conclude
# ----------------
#
# Fine-tuning left the early layers alone, and made the last one sort sentences by sentiment. A complaint about a film
# has moved toward complaints about other things, and away from praise. So the tuned model's vectors suit a search for
# sentiment, and the base model's suit a search for the topic.
#
# For your own texts, one command prints the same axis and writes a page:
#
# .. code-block:: sh
#
#    pnka compare-models distilbert/distilbert-base-uncased \
#        distilbert/distilbert-base-uncased-finetuned-sst-2-english --texts texts.txt --out comparison

# sphinx_gallery_start_ignore
kind_of = sentences.set_index("id").kind
assert layers.unbiased.iloc[:2].min() > 0.9 and layers.unbiased.idxmin() == "transformer.layer.5"
assert axes.stronger_in[1] == "tuned"
assert sorted(kind for end in (axes.low[1], axes.high[1]) for kind in set(kind_of[end[:3]])) == ["bad", "good"]
assert last.pulls(sentence, by="kind").idxmax() == "bad" and set(kind_of[pulls.nsmallest(3).index]) == {"good"}
# sphinx_gallery_end_ignore
