"""Which sentences did fine-tuning on SST-2 change in DistilBERT, by layer? Needs `pip install transformers`."""

from itertools import product

from transformers import AutoModel, AutoTokenizer

from pnka import compare_models

base = AutoModel.from_pretrained("distilbert/distilbert-base-uncased")
tuned = AutoModel.from_pretrained("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
tokenizer = AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")

subjects = ["The film", "This soup", "Our hotel", "The new bridge", "Her second novel", "The train", "My phone"]
verbs = ["was", "was not", "seemed", "has always been"]
words = {"good": "wonderful superb pleasant", "bad": "dreadful dull awful", "neutral": "blue French rectangular"}
rows = [(f"{s} {v} {word}.", kind) for s, v, kind in product(subjects, verbs, words) for word in words[kind].split()]

batches = []
for start in range(0, len(rows), 32):
    texts, kinds = zip(*rows[start : start + 32], strict=True)
    batches.append({**tokenizer(list(texts), padding=True, return_tensors="pt"), "id": texts, "label": kinds})

results = compare_models(base, tuned, batches, layer=[f"transformer.layer.{depth}" for depth in (0, 3, 5)])
print(results.conclusion)
print(results.to_frame().pivot_table("unbiased", index="layer", columns="label").round(3))
results.save("outputs/finetuned_text")
