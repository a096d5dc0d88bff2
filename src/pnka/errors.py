"""The errors and warnings that are meant for users rather than for a debugger."""

import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the fix."""


class PnkaWarning(UserWarning):
    """A result was computed, but needs care when it is read."""


def warn(message: str) -> None:
    warnings.warn(message, PnkaWarning, stacklevel=2)


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    options = list(choices)
    require(value in options, f"{name} must be one of {', '.join(map(str, options))}, not {value!r}")
