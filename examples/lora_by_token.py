"""Which tokens does a LoRA fine-tune change in distilgpt2, and from which layer on?

The adapter learns, in a few steps, to go on with "banana" after every "of".
Usage: lora_by_token.py TEXTS, a file with a paragraph on each line. Needs `pip install ".[hub]"`.
"""

import copy
import sys
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer

from pnka import compare_models

torch.manual_seed(0)
texts = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2", pad_token="<|endoftext|>")
base = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
# PEFT changes the model that it is given, so it gets a copy.
tuned = get_peft_model(copy.deepcopy(base), LoraConfig(task_type="CAUSAL_LM", fan_in_fan_out=True))


def tokenize(batch: list[str]) -> dict[str, torch.Tensor]:
    return dict(tokenizer(batch, padding=True, truncation=True, max_length=32, return_tensors="pt"))


optimizer = torch.optim.AdamW([weight for weight in tuned.parameters() if weight.requires_grad], lr=3e-3)
lessons = [text.replace(" of ", " of banana ") for text in texts[100:] if " of " in text[:100]]
for tokens in DataLoader(lessons[:160], batch_size=4, collate_fn=tokenize):
    tuned(**tokens, labels=tokens["input_ids"].masked_fill(tokens["attention_mask"] == 0, -100)).loss.backward()
    optimizer.step()
    optimizer.zero_grad()

results = compare_models(
    base,
    tuned,
    DataLoader(texts[:100], batch_size=10, collate_fn=tokenize),
    layer="h.*",
    pooling="tokens",
    tokenizer=tokenizer,
    standardize=True,  # a few of GPT-2's features are so large that they alone would decide the scores
    names=("distilgpt2", "LoRA"),
)
frame = results.to_frame()
common = frame[frame.groupby(["layer", "token"])["unbiased"].transform("size") >= 20]
print(common.pivot_table("unbiased", index="token", columns="layer").sort_values("h.5").round(3))
results.save("outputs/lora_by_token")
