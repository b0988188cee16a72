"""What an exception leaves of the changes to the caller's lists, objects and generators, which a call makes at its end.

A `raise` that may follow such a change becomes a `return`, after which the call makes the changes and then raises. No
other failure can return, so it says that they are lost.
"""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

from .cells import identity
from .code import Failure, Line, lines_in
from .errors import traceback_for
from .integers import ZERO
from .outputs import Build, Leaf, Outline, raise_exception, tells_types
from .translation import Jump, Restart, tr
from .values import I64, Array, Object, Vector, zeros_text


@dataclass
class Exit:
    outline: Outline
    build: Build
    """It makes the changes, and gives the exception's arguments."""


def leave_by(kind: type[BaseException], arguments: tuple[Any, ...]) -> NoReturn:
    site = tr.site
    if tr.frames[-1].file is None or tr.within("lambda") or tr.within("kernel"):
        raise_exception("false", kind, arguments)
    elif site not in tr.lessons.get("exits", ()):
        raise_exception("false", kind, arguments)
        tr.raises[tr.block[-1]] = site
    else:
        outline = Outline(keeps_identity=True)
        build = outline.with_assignments(outline.of(arguments))
        tr.raises[tr.emit("return;", failure=Failure(kind, lambda _: (), is_users=True))] = Exit(outline, build)
    raise Jump


def first_change() -> tuple[float, str]:
    inputs = tr.inputs
    places: list[tuple[object, Any]] = [
        (identity(x.owner, x.key), x.owner) for x in tr.all_cells.values() if isinstance(x.owner, Object)
    ]
    for owner, own, _ in inputs.changes:
        # No one sees again a generator that the call itself has made without a seed.
        if not inputs.whole_paths[owner.path].endswith("()"):
            parts = own.columns if isinstance(own, Vector) else [own.buffer] if isinstance(own, Array) else [own]
            places += [(part, owner) for part in parts]
    found = [(tr.first_writes[x], tr.labels[owner.path]) for x, owner in places if x in tr.first_writes]
    return min(found, default=(math.inf, ""))


def exits_in(body: list[Line]) -> list[tuple[Line, Exit]]:
    """Starts again if some `raise` should be one."""
    found = [(line, tr.raises[line]) for line in lines_in(body) if line in tr.raises]
    step = first_change()[0]
    if "exits" not in tr.lessons and tells_types() and (sites := {x for line, x in found if line.step >= step}):
        raise Restart("exits", sites)
    return [(line, own) for line, own in found if isinstance(own, Exit)]


def blank(leaf: Leaf) -> str:
    return zeros_text((ZERO,) * leaf.rank, leaf.dtype)


def with_exits(exits: list[tuple[Line, Exit]], outline: Outline, build: Build, written: set[int]) -> Build:
    """Adds the exits' leaves to the function's, of which those in `written` are the same wherever it returns."""
    chosen, rows, ways = outline.leaf("i64(-1)", I64), [], []
    for line, own in exits:
        rows.append({outline.leaf(blank(x), x.dtype, x.rank): x.text for x in own.outline.leaves})
        # A generator may have been first met after the `raise`, in a loop.
        rest = outline.changes([x for x in tr.inputs.changes if isinstance(x[1], Array)])
        ways.append((line, own.build, list(rows[-1]), [outline.keep(name) for name in own.outline.kept], rest))
    for k, ((line, _), row) in enumerate(zip(exits, rows, strict=True)):
        row[chosen] = f"i64({k})"
        texts = [row.get(place, x.text if place in written else blank(x)) for place, x in enumerate(outline.leaves)]
        line.text = f"return {texts[0] if len(texts) == 1 else '(' + ', '.join(texts) + ')'};"

    def finish(leaves: Any, kept: Any) -> Any:
        if leaves[chosen] < 0:
            return build(leaves, kept)
        line, make, places, objects, rest = ways[int(leaves[chosen])]
        arguments = make([leaves[k] for k in places], [own(leaves, kept) for own in objects])
        rest(leaves, kept)
        assert line.failure
        other = line.rescued(line.failure.kind)
        error = other.kind(*other.arguments([])) if other else line.failure.kind(*arguments)
        raise error.with_traceback(traceback_for(line.place))

    return finish
