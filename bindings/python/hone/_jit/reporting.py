"""Warnings and log records, which the host makes from values that the program prints."""

import functools
import logging
import warnings
from typing import Any

from .known import handles
from .outputs import emit_effect
from .translation import Refusal, tr
from .values import Object

LEVELS = ("debug", "info", "warning", "error", "critical", "log")


@handles("warnings.warn")
def warn(message: Any, category: Any = None, stacklevel: Any = 1) -> None:
    place, registry = tr.place, {}  # type: ignore[var-annotated]
    emit_effect(
        lambda text: warnings.warn_explicit(text, category or UserWarning, place.file, place.line, registry=registry),
        message,
    )


def is_logging(function: Any) -> bool:
    return getattr(function, "__module__", None) == logging.__name__


def log(function: Any, arguments: list[Any], named: dict[str, Any]) -> None:
    if function.__name__ not in LEVELS or named:
        raise Refusal(f"this use of `logging.{function.__qualname__}` is not supported")
    if arguments and isinstance(logger := arguments[0], Object) and isinstance(logger.actual, logging.Logger):
        tr.inputs.test(f"{logger.path} is {tr.inputs.held(logger.actual)}")
        function, arguments = functools.partial(function, logger.actual), arguments[1:]
    emit_effect(function, *arguments)
