"""The errors and warnings that are meant for users rather than for a debugger."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_LISTENERS: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


class InputError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the fix."""


class PnkaWarning(UserWarning):
    """A result was computed, but needs care when it is read."""


def warn(message: str) -> None:
    """Shown as coming from the line that called into the package."""
    for noted in _LISTENERS.get():
        noted.append(message)
    frame, depth, outermost = inspect.currentframe(), 1, 1
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("pnka."):
            outermost = depth
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, PnkaWarning, stacklevel=outermost + 1)


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """Collect what `warn` says, to keep it with a result. The warnings are given all the same."""
    noted: list[str] = []
    token = _LISTENERS.set((*_LISTENERS.get(), noted))
    try:
        yield noted
    finally:
        _LISTENERS.reset(token)


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    options = list(choices)
    require(value in options, f"{name} must be one of {', '.join(map(str, options))}, not {value!r}")


def nearest_name(mistyped: str, names: Iterable[str]) -> str:
    """A sentence to add to a message, with its leading space; or nothing, if no name is close."""
    close = get_close_matches(mistyped, list(names), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def printable(value: object) -> str:
    """Names, ids and texts come from files, and must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(value))
