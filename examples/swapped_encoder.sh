#!/bin/sh
# Which paragraphs does MiniLM-L12 place differently from MiniLM-L6? Needs `pip install ".[hub]"`.
# Usage: swapped_encoder.sh TEXTS, a file with a paragraph on each line.
exec pnka compare-models sentence-transformers/all-MiniLM-L6-v2 sentence-transformers/all-MiniLM-L12-v2 \
  --texts "${1:?give a file with a paragraph on each line}" --neighbors 10 --out outputs/swapped_encoder
