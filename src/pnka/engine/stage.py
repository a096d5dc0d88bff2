"""Steps, the stages made from them, and a stage's key.

A step is a function that writes files. A stage is a step with its arguments. An argument that is itself a stage, on
its own or inside lists, tuples and dicts, is an input, and reaches the function as that stage's artifact.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pnka.engine.store import Artifact, digest
from pnka.saving import file_digest
from pnka.user_code import code_of

Value = TypeVar("Value")
KEY_LENGTH = 24


@dataclass(frozen=True)
class Source:
    """Files from outside the store. Their content enters a key, and their place does not."""

    name: str
    files: tuple[Path, ...]
    fetch: Callable[[], None] | None = field(default=None, compare=False)  # puts the missing ones in place
    megabytes: float = field(default=0, compare=False)  # that `fetch` downloads, at most
    stored_megabytes: float = field(default=0, compare=False)  # that their content takes in the store, if known

    def missing(self) -> list[Path]:
        return [path for path in self.files if not path.is_file()]

    def checksum(self) -> str:
        return digest([file_digest(path) for path in self.files])


@dataclass(frozen=True, eq=False)
class Opaque:
    """An argument that cannot be hashed. `key` stands for it, unless the other arguments already determine it."""

    value: Any
    key: Any = None


class Load(NamedTuple):
    """A stage's work, for the time estimate: so many units of a kind whose pace can be measured."""

    kind: Any
    units: float


class Step:
    def __init__(self, function: Callable[..., None], version: int, heavy: bool, partial: bool) -> None:
        functools.update_wrapper(self, function)  # type: ignore[arg-type]
        self.function, self.name = function, function.__name__
        self.version, self.heavy, self.partial = version, heavy, partial

    def __reduce__(self) -> str:
        return self.name  # pickled by reference, like the function it replaces

    def of(self, label: str, load: Load | None = None, /, **arguments: Any) -> "Stage":
        return Stage(self, label, arguments, load)


def step(version: int, heavy: bool = False, partial: bool = False) -> Callable[[Callable[..., None]], Step]:
    """Declare a step. Its name, its parameters' names and `version` enter the key; outside pnka, so does its source.

    Args:
        version: Raise it when the step's results change.
        heavy: Worth a job of its own on a cluster.
        partial: Runs even when some inputs failed, which it then gets as None.
    """
    return lambda function: Step(function, version, heavy, partial)


@dataclass(frozen=True, eq=False)
class Stage:
    """Two stages are equal when they would compute the same thing, whatever their labels."""

    step: Step
    label: str  # for people; not part of the key
    arguments: dict[str, Any] = field(repr=False)
    load: Load | None = None

    def __str__(self) -> str:
        return f"{self.step.name} {self.label}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stage) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @functools.cached_property
    def _identity(self) -> str:
        """Like the key, but known before anything has run."""
        return self.key(self._described(lambda stage: stage._identity, lambda source: list(map(str, source.files))))

    @functools.cached_property
    def inputs(self) -> list["Stage"]:
        return self._collect(Stage)

    @functools.cached_property
    def sources(self) -> list[Source]:
        return self._collect(Source)

    def _collect(self, kind: type[Value]) -> list[Value]:
        leaves: list[Any] = []
        _map_leaves(self.arguments, leaves.append)
        return list(dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, kind)))

    def bound(self, artifacts: Mapping["Stage", Artifact]) -> dict[str, Any]:
        """The arguments as the step's function takes them."""

        def bind(leaf: Any) -> Any:
            if isinstance(leaf, Stage):
                return artifacts.get(leaf)
            return leaf.value if isinstance(leaf, Opaque) else leaf

        return _map_leaves(self.arguments, bind)

    def settings(self, artifacts: Mapping["Stage", Artifact], checksums: Mapping[Source, str]) -> dict[str, Any]:
        """What the key hashes. None is left out, so a new option that is off keeps every old key."""
        return self._described(
            lambda stage: artifacts[stage].checksum if stage in artifacts else None, checksums.__getitem__
        )

    def _described(self, of_stage: Callable[["Stage"], Any], of_source: Callable[[Source], Any]) -> dict[str, Any]:
        def describe(leaf: Any) -> Any:
            if isinstance(leaf, Stage):
                return of_stage(leaf)
            if isinstance(leaf, Source):
                return of_source(leaf)
            if isinstance(leaf, Opaque):
                return leaf.key
            if dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
                return dataclasses.asdict(leaf) | {"_code": code_of(type(leaf))}
            return leaf

        return _without_none(_map_leaves(self.arguments, describe) | {"_code": code_of(self.step.function)})

    def key(self, settings: dict[str, Any]) -> str:
        return digest([self.step.name, self.step.version, settings])[:KEY_LENGTH]


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _map_leaves(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map_leaves(item, change) for item in value]
        return getattr(value, "_make", type(value))(items)  # _make rebuilds a named tuple
    return change(value)


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _without_none(item) for name, item in value.items() if item is not None}
    return value


def in_order(goals: list[Stage]) -> list[Stage]:
    """The goals and all that they need, inputs first."""
    ordered: dict[Stage, None] = {}

    def visit(stage: Stage) -> None:
        if stage not in ordered:
            for needed in stage.inputs:
                visit(needed)
            ordered[stage] = None

    for goal in goals:
        visit(goal)
    # Reading outside files is what fails most often, so it comes before hours of training.
    return sorted(ordered, key=lambda stage: bool(stage.inputs))
