"""Where and how stages run. configs/executor/ explains each field."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from pnka.errors import require


@dataclass
class Slurm:
    gpus: Literal[0, 1]  # a job trains one model
    cpus: PositiveInt
    memory_gb: PositiveInt
    minutes: PositiveInt
    requeues: NonNegativeInt
    max_jobs: PositiveInt
    partition: str | None = None
    account: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass
class Execution:
    name: Literal["inline", "local", "slurm"]
    workers: PositiveInt | None
    workers_per_gpu: PositiveInt
    threads: PositiveInt | None
    slurm: Slurm | None = None

    def __post_init__(self) -> None:
        require((self.name == "slurm") == (self.slurm is not None), "slurm settings go with executor=slurm")


@dataclass
class RunSettings:
    """All that the engine needs to know. None of it enters a key."""

    output_dir: str
    dry_run: bool
    time_limit: PositiveFloat | None  # minutes
    executor: Execution
    device: str
    compile: bool | None
    progress: bool
