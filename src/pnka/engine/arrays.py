"""Arrays larger than memory, as safetensors files that are written and read a batch of rows at a time."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import torch
from safetensors import safe_open
from torch import Tensor

from pnka.measures.memory import spans

_DTYPES = {torch.int64: "I64", torch.float32: "F32", torch.uint8: "U8"}


def write_in_batches(path: Path, batches: Iterable[Mapping[str, Tensor]]) -> None:
    """Write the bytes that safetensors, which takes whole tensors only, would write for the joined batches."""
    with ExitStack() as stack:
        spools: dict[str, IO[bytes]] = {}
        last: dict[str, Tensor] = {}
        rows = 0
        for batch in batches:
            last = {name: tensor.detach().cpu().contiguous() for name, tensor in batch.items()}
            rows += len(next(iter(last.values())))
            for name, tensor in last.items():
                if name not in spools:
                    spools[name] = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
                spools[name].write(tensor.numpy().data)

        header: dict[str, Any] = {}
        offset = 0
        for name in sorted(last, key=lambda name: (-last[name].itemsize, name)):
            end, shape = offset + spools[name].tell(), [rows, *last[name].shape[1:]]
            header[name] = {"dtype": _DTYPES[last[name].dtype], "shape": shape, "data_offsets": [offset, end]}
            offset = end
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        with path.open("wb") as stream:
            stream.write(len(text).to_bytes(8, "little") + text)
            for name in header:
                spools[name].seek(0)
                shutil.copyfileobj(spools[name], stream)


@dataclass(frozen=True)
class StoredArray:
    """One array of a safetensors file. The file is mapped afresh for each read, so read pages do not pile up."""

    path: Path
    name: str

    @cached_property
    def shape(self) -> tuple[int, ...]:
        with safe_open(self.path, "pt") as file:
            return tuple(file.get_slice(self.name).get_shape())

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, rows: Sequence[int]) -> Tensor:
        with safe_open(self.path, "pt") as file:
            return file.get_tensor(self.name)[list(rows)]

    def batches(self, size: int, rows: Sequence[int] | None = None) -> Iterator[Tensor]:
        chosen = range(len(self)) if rows is None else rows
        return (self.take(chosen[span]) for span in spans(len(chosen), size))
