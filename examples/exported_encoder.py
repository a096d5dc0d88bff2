"""A gate for CI: may MiniLM be replaced by its ONNX export, or by the int8 version of that?

Usage: exported_encoder.py TEXTS onnx|int8, where TEXTS has a text on each line. Exits with 3 if the gate fails.
Needs `pip install ".[hub]" onnxruntime`.
"""

import sys
from pathlib import Path

import onnxruntime
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from torch.utils.data import DataLoader

from pnka import compare_models

texts, version = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines(), sys.argv[2]
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
file = {"onnx": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}[version]
session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", file))


def exported(batch: list[str]) -> object:
    tokens = model.tokenizer(batch, padding=True, truncation=True, max_length=model.max_seq_length, return_tensors="np")
    states = session.run(None, dict(tokens))[0]
    summed = (states * tokens["attention_mask"][:, :, None]).sum(axis=1)
    return summed / (summed**2).sum(axis=1, keepdims=True) ** 0.5


# New queries will meet the old index, so the vectors themselves must agree, and a search must find the same texts.
loader, names = DataLoader(texts, batch_size=32), ("MiniLM", version)
result = compare_models(model.encode, exported, loader, names=names, score="cosine", neighbors=10)
verdict = result.gate(changed_below={"cosine": 0.99, "neighbor_overlap": 0.7}, fail_above=0.01)
result.save(f"outputs/exported_encoder/{version}", gate=verdict)
print(result, verdict, sep="\n\n")
sys.exit(0 if verdict else 3)
