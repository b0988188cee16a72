"""Turns refusals and Hone's run-time errors into exceptions that point at Python's lines."""

import functools
import re
import types
from typing import Any

import numpy as np

from .._errors import Error, RefusedError, RunError
from .code import Line, Listing, Place

# The first that is found in Hone's message decides.
KINDS: list[tuple[str, Any]] = [
    ("singular|positive definite|converge", np.linalg.LinAlgError),
    ("index .* out of bounds", IndexError),
    ("rows of `tabulate`", NotImplementedError),
    ("too large|2\\^48", MemoryError),
    ("", ValueError),
]


def traceback_for(place: Place | None) -> types.TracebackType | None:
    """As if Python had run those lines."""
    inner = None
    while place:
        code = compile("\n" * (place.line - 1) + "raise Exception", place.file, "exec").replace(co_name=place.function)
        try:
            exec(code, {})
        except Exception as error:
            own = error.__traceback__ and error.__traceback__.tb_next
            inner = own and types.TracebackType(inner, own.tb_frame, -1, place.line)
        place = place.caller
    return inner


def located(error: Error, place: Place) -> Error:
    error.file, error.line, error.column = place.file, place.line, None
    return error.with_traceback(traceback_for(place))


def refusal_at(place: Place, reason: str) -> Error:
    return located(RefusedError(f"{place.file}:{place.line}: cannot compile: {reason}\n{place.source}".rstrip()), place)


def revive(kind: Any, message: str) -> BaseException:
    return run_error(kind)(message)


@functools.cache
def run_error(kind: Any) -> type[RunError]:
    """NumPy's exception, which is Hone's too."""
    members = {"__module__": kind.__module__, "__reduce__": lambda self: (revive, (kind, self.args[0]))}
    return type(kind.__name__, (RunError, kind), members)


def python_error(error: Error, listing: Listing, name: str) -> BaseException:
    """For an error of the program that was loaded under this name."""
    text = str(error)
    found = re.search(rf"{re.escape(name)}:(\d+)", text)
    origin = listing.origins[int(found[1]) - 1] if found else None
    if origin is None:
        return error
    message = text.partition("error: ")[2].partition("\n")[0]
    if isinstance(error, RefusedError):
        return refusal_at(origin.place, message)
    if not isinstance(error, RunError):
        return error
    raised, (step, label) = exception_at(origin, message), listing.first_change
    if origin.step < step or isinstance(raised, NotImplementedError):
        return raised
    # A handler of NumPy's exception would go on with the objects as they were before the call.
    place, text = origin.place, str(raised).removeprefix(f"{origin.place.file}:{origin.place.line}: ")
    reason = f"the changes to `{label}` before this {type(raised).__name__} are lost ({text}); test for it and `raise`"
    return located(run_error(NotImplementedError)(f"{place.file}:{place.line}: {reason}"), place)


def exception_at(origin: Line, message: str) -> BaseException:
    place, kind = origin.place, next(kind for words, kind in KINDS if re.search(words, message))
    if failure := origin.rescued(origin.failure.kind if origin.failure else kind) or origin.failure:
        arguments = failure.arguments([int(number) for number in re.findall(r" = (-?\d+)", message)] + [0] * 5)
        if failure.is_users:
            return failure.kind(*arguments).with_traceback(traceback_for(place))
        kind, message = failure.kind, str(arguments[0])
    message = re.sub("size mismatch in the rows of `tabulate`", "a long list's arrays must have one shape", message)
    message = message.partition("; count from the end")[0]
    return located(run_error(kind)(f"{place.file}:{place.line}: {message}"), place)
