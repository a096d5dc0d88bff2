"""Studies that are ours and not the paper's. Each returns `summary` (the numbers drawn) and `finding` (a sentence)."""
