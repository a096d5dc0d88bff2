"""Code from outside the package: importing it by name, and telling when it has changed."""

import ast
import functools
import hashlib
import importlib.util
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from pnka.errors import InputError

# Our own results change with a step's version, and new releases of these must not discard hours of work.
_NOT_TRACKED = {"pnka", "torch", "numpy", *sys.stdlib_module_names}


def import_by_name(name: str) -> Any:
    """The object that MODULE or MODULE:NAME stands for. MODULE may be in the current folder, or be a .py file."""
    module, colon, attribute = name.partition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).absolute().parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return pkgutil.resolve_name(module + colon + attribute)
    except Exception as error:  # importing runs the user's code, which can raise anything
        raise InputError(f"Cannot import {name} ({type(error).__name__}: {error})") from error


def module_name(name: str) -> str:
    """The name under which `import_by_name(name)` leaves its module in `sys.modules`."""
    module = name.partition(":")[0]
    if module.endswith(".py"):
        return Path(module).stem
    return module if module in sys.modules else module.rpartition(".")[0]


def fingerprints(name: str) -> dict[str, str]:
    """By module name, the checksum of an imported module and of all the user's modules that it imports.

    An installed library that it imports counts by its version, and is not followed further.
    """
    found: dict[str, str] = {}
    pending = [name]
    while pending:
        current = pending.pop()
        library = current.partition(".")[0]
        module = sys.modules.get(current)
        path = getattr(module, "__file__", None)
        if module is None or not path or current in found or library in _NOT_TRACKED:
            continue
        if _is_installed(Path(path)) and current != name:
            found[library] = str(getattr(sys.modules[library], "__version__", ""))
        else:
            found[current], imported = _as_loaded(module)
            pending += imported
    return dict(sorted(found.items()))


def code_of(definition: Any) -> dict[str, str] | None:
    """What identifies a class or function in a key; None for our own."""
    code = fingerprints(definition.__module__)
    return code | {"name": definition.__qualname__} if code else None


def _is_installed(path: Path) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("purelib")]
    return "site-packages" in path.parts or any(path.is_relative_to(folder) for folder in folders)


@functools.cache
def _as_loaded(module: ModuleType) -> tuple[str, list[str]]:
    """Its checksum and what it imports. Read once, since editing the file does not change a loaded module."""
    path = Path(str(module.__file__))
    content = path.read_bytes()
    imported = list(_imports(ast.parse(content), module.__package__)) if path.suffix == ".py" else []
    return hashlib.sha256(content).hexdigest(), [module.__package__ or "", *imported]


def _imports(tree: ast.Module, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import that the module itself guards
                parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))
