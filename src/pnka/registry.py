"""Open collections: an entry adds itself beside its own code, in this package or outside it."""

import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

Entry = TypeVar("Entry")
LAST = 1000


class Registry(Mapping[str, Entry]):
    """Entries by name. The modules of `package` are imported on first use, so nothing else has to list them."""

    def __init__(self, package: str) -> None:
        self._package, self._imported = package, False
        self._entries: dict[str, Entry] = {}
        self._positions: dict[str, int] = {}

    def add(self, name: str, entry: Entry, position: int = LAST) -> None:
        """Entries are listed by `position`, and then by name."""
        if name in self._entries:
            raise ValueError(f"{self._package} already has an entry called {name!r}")
        self._entries[name], self._positions[name] = entry, position

    def remove(self, name: str) -> None:
        del self._entries[name], self._positions[name]

    def __getitem__(self, name: str) -> Entry:
        self._import_package()
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        self._import_package()
        return iter(sorted(self._entries, key=lambda name: (self._positions[name], name)))

    def __len__(self) -> int:
        self._import_package()
        return len(self._entries)

    def _import_package(self) -> None:
        if not self._imported:
            folders = getattr(import_module(self._package), "__path__", [])  # a single module has none
            for module in pkgutil.walk_packages(folders, f"{self._package}."):
                import_module(module.name)
            self._imported = True
