"""What a step is given to write its result with."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from torch import Tensor

from pnka.engine.arrays import write_in_batches
from pnka.engine.runtime import Runtime


@dataclass(frozen=True)
class Job:
    """A step's first argument: where to write, and how to run."""

    folder: Path
    checkpoints: Path  # outlives a crash
    runtime: Runtime

    def save_tables(self, tables: Mapping[str, pd.DataFrame]) -> None:
        for name, table in tables.items():
            table.to_parquet(self.folder / f"{name}.parquet", index=False)

    def save_arrays(self, name: str, /, **arrays: Tensor | np.ndarray) -> None:
        path = self.folder / f"{name}.safetensors"
        save_file({key: torch.as_tensor(array).cpu().contiguous() for key, array in arrays.items()}, path)
        path.chmod(self.folder.stat().st_mode & 0o666)  # safetensors makes its files private, and stores are shared

    def save_batches(self, name: str, batches: Iterable[Mapping[str, Tensor]]) -> None:
        """As `save_arrays`, for arrays that arrive a few rows at a time and need not fit in memory."""
        write_in_batches(self.folder / f"{name}.safetensors", batches)

    def save_json(self, name: str, value: Any) -> None:
        (self.folder / f"{name}.json").write_text(json.dumps(value))
