"""Translates a call of a function into a whole Hone program."""

import contextlib
import inspect
import os
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .calls import call
from .code import Line, Listing, Place, names_in
from .containers import unpacked
from .flow import attempt
from .inputs import Guard, Inputs
from .lists import borrow_lists
from .memory import read
from .operators import store_result
from .outputs import Build, Leaf, Outline
from .packing import check_copies
from .statements import Frame
from .syntax import Liveness
from .translation import Refusal, Restart, Sharing, tr
from .unwinding import exits_in, first_change, with_exits
from .values import BOOL, Native, array_type, type_name, whole

MOST_RESTARTS = 200
STACK_DEPTH = 2000
translating = threading.RLock()
# A thread keeps its identity in the child of its fork.
os.register_at_fork(before=translating.acquire, after_in_parent=translating.release, after_in_child=translating.release)


@dataclass
class Translated:
    listing: Listing
    entry: str
    guard: Guard
    parameters: list[str]
    leaves: list[Leaf]
    """What the Hone function returns: a tuple of these, if there are several."""
    build: Build
    written: dict[int, int]
    """For each leaf that is a changed array, its place among the arguments."""
    prints: list[Any]


def start(place: Place, count: int, lessons: dict[object, Any], history: dict[str, Any], is_general: bool) -> None:
    tr.begin(place, lessons, history, is_general)
    tr.inputs = Inputs(count)
    tr.frames.append(Frame("", None, Liveness(set(), set()), lambda _: None, None, None, 0))


def declaration(name: str, body: list[Line], leaves: list[Leaf], clause: str = "") -> Line:
    parameters, lets = tr.inputs.declarations()
    types = [array_type(x.dtype, x.rank) if x.rank else type_name(x.dtype) for x in leaves]
    result = types[0] if len(types) == 1 else f"({', '.join(types)})"
    head = f"fn {name}({', '.join(parameters)}) -> {result}{clause} {{"
    return Line(head, tr.place, body=lets + body)


def attempt_function(
    body: list[Line], function: Any, arguments: list[Any], named: dict[str, Any], outline: Outline
) -> Build:
    place, builds = tr.place, [lambda *_: None]

    def run() -> None:
        result = call(function, arguments, named)
        tr.place = place
        builds[0] = outline.with_assignments(outline.of(result))

    tr.sharing = Sharing()
    with tr.function(body, "function"):
        attempt(run)
    tr.place = place
    return builds[0]


def finish_function(body: list[Line], outline: Outline) -> None:
    if not outline.leaves:
        outline.leaf("true", BOOL)
    texts = ", ".join(leaf.text for leaf in outline.leaves)
    body.append(Line(f"return {texts if len(outline.leaves) == 1 else f'({texts})'};", tr.place))


def listing_of(*functions: Line) -> Listing:
    listing = Listing(tr.labels)
    for name in sorted(tr.imports):
        listing.add(f'import "{name}";')
    used = names_in(list(functions))
    for line in (*(line for name, line in tr.declarations.items() if name in used), *functions):
        listing.add_declaration(line)
    return listing


def labels_of(function: Any, count: int) -> list[str]:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return [*(code.co_varnames[: code.co_argcount] if code else ()), *(f"argument{k}" for k in range(count))][:count]


def takes_out(function: Any) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return True
    return any(x.name == "out" or x.kind is x.VAR_KEYWORD for x in parameters)


def call_into(function: Any, /, *arguments: Any, out: Any, **named: Any) -> Any:
    result = call(function, list(arguments), named)
    pairs = zip(out, unpacked(result, len(out)), strict=True) if isinstance(out, tuple) else [(out, result)]
    for target, value in [] if out is None else [(target, call(np.copy, [value], {})) for target, value in pairs]:
        store_result(target, value, "out")
    return result if out is None else out


def attempt_call(function: Any, entry: str, arguments: tuple[Any, ...], keywords: tuple[str, ...]) -> Translated:
    inputs, count = tr.inputs, len(arguments) - len(keywords)
    labels = [*labels_of(function, count), *keywords]
    outline = Outline(keeps_identity=True)
    body: list[Line] = []

    def run() -> Any:
        borrow_lists()
        values = [inputs.take(x, f"a{k}", labels[k], is_argument=True) for k, x in enumerate(arguments)]
        callee = inputs.take(function, inputs.held(function), "function")
        named = dict(zip(keywords, values[count:], strict=True))
        if "out" in named and not takes_out(function):
            return call_into(callee, *values[:count], **named)
        return call(callee, values[:count], named)

    build = attempt_function(body, Native("call", run), [], {}, outline)
    if inputs.changes and inputs.may_be_differentiated:
        raise Refusal(
            "a function of PyTorch's or traced arrays cannot draw random numbers or change the caller's lists"
        )
    written = {
        outline.leaf(read(whole(buffer)), buffer.dtype, len(buffer.shape)): inputs.parameters.index(buffer.name)
        for buffer in inputs.buffers
        if buffer.is_written
    }
    if exits := exits_in(body):
        build = with_exits(exits, outline, build, set(written))
    finish_function(body, outline)
    check_copies()
    inputs.separate_arrays()
    listing = listing_of(declaration(entry, body, outline.leaves))
    listing.first_change = first_change()
    return Translated(
        listing, entry, inputs.guard(outline.kept), inputs.parameters, outline.leaves, build, written, tr.prints
    )


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Each level of the user's code takes a dozen of the translator's calls."""
    with translating:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + STACK_DEPTH)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def until_settled(run: Any, place: Place, count: int, history: dict[str, Any], is_general: bool) -> Any:
    lessons: dict[object, Any] = {}
    if int(np.__version__.partition(".")[0]) < 2:
        start(place, count, lessons, history, is_general)
        raise Refusal("it follows the promotion rules of NumPy 2, and this NumPy is older")
    for _ in range(MOST_RESTARTS):
        start(place, count, lessons, history, is_general)
        try:
            with alone():
                return run()
        except Restart:
            continue
        except RecursionError:
            raise Refusal("its calls, branches or expressions are nested too deeply") from None
        except Refusal as refusal:
            if lessons.get("exits"):
                lessons["exits"] = set()
            elif tr.could_decide and "decide" not in lessons:
                lessons["decide"] = True
            elif tr.has_met_ranks and not tr.recursion and "has no one type" in str(refusal) and "ranks" not in lessons:
                lessons["ranks"] = True
            elif tr.recursion and "write out" not in lessons:
                # What the inlined calls have taught, such as loops to unroll, no longer holds.
                stacks = {key: x for key, x in lessons.items() if isinstance(key, tuple) and key[0] == "stack"}
                lessons = stacks | {("stack", tr.recursion[0]): tr.recursion[1]}
            elif any(isinstance(key, tuple) and key[0] == "stack" for key in lessons):
                lessons = {"write out": f"; and as a loop, at line {refusal.place.line}: {refusal}"}
            else:
                if tr.recursion:
                    refusal.args = (f"{refusal}{lessons['write out']}",)
                raise
    raise Refusal("its translation does not settle")


def translate(
    function: Any,
    entry: str,
    place: Place,
    arguments: tuple[Any, ...],
    keywords: tuple[str, ...],
    history: dict[str, Any],
    is_general: bool,
) -> Translated:
    """The last of the arguments are those that are named by `keywords`."""
    result: Translated = until_settled(
        lambda: attempt_call(function, entry, arguments, keywords), place, len(arguments), history, is_general
    )
    return result
