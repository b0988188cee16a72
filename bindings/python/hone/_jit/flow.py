"""Branches, loops and jumps.

Hone has no `goto`, and an inlined function cannot `return`. So after a branch of which one side jumps, the translation
goes on inside the other side; and where that is not enough, a flag says that the jump has been made.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .cells import cells_in, resume
from .code import Line, enclosed
from .holding import narrowed
from .integers import Int, holds
from .kinds import Choice, Number, Same, first_mixed, has_conflict, joined, kind_of, widened, without_reach
from .memory import copy_if_same
from .merge import Edge, Junction, edge_here, is_move, merge
from .translation import Construct, Jump, Raises, Refusal, Restart, Sharing, tr
from .values import UNBOUND, Array, Either, Scalar, is_mixed, is_number, is_python

MOST_ATTEMPTS = 40


@dataclass(eq=False)
class Target:
    """The end of a function, or of a turn of an unrolled loop."""

    construct: Construct = field(default_factory=lambda: Construct("scope"))
    edges: list[Edge] = field(default_factory=list)
    flag: str | None = None

    def jump(self, values: dict[str, Any]) -> None:
        self.edges.append(edge_here(values))
        tr.note_jump([self.construct, *self.inner()])
        for construct in self.inner():
            construct.exits.append(self)
        if self.is_beyond_loop():
            tr.emit("break;")
        raise Jump

    def inner(self) -> list[Construct]:
        return tr.constructs[tr.constructs.index(self.construct) + 1 :]

    def is_beyond_loop(self) -> bool:
        return any(construct.kind == "loop" for construct in self.inner())

    def test(self) -> str:
        self.flag = self.flag or tr.name("done")
        return self.flag


def attempt(run: Callable[[], Any]) -> bool:
    """Whether a path goes on after it."""
    try:
        run()
    except Raises as error:
        tr.block.append(error.line)
        return False
    except Jump:
        return False
    return True


def skip_if_jumped(exits: list[Target], after_loop: bool = False) -> None:
    for target in dict.fromkeys(exits):
        if not target.is_beyond_loop():
            rest: list[Line] = []
            tr.emit(f"if !{target.test()} {{", body=rest)
            tr.block = rest
        elif after_loop:
            tr.emit(f"if {target.test()} {{", body=[Line("break;", tr.place)])


def leads_to(block: list[Line], inner: list[Line]) -> bool:
    """Whether the inner block is the end of this one, and so has its scope."""
    while block is not inner and block and not block[-1].text and block[-1].body is not None:
        block = block[-1].body
    return block is inner


def scope(run: Callable[[Target], dict[str, Any]], names: set[str], keeps_all: bool = False) -> dict[str, Any]:
    """The values of the names at the target, whether `run` jumps to it or gets there by itself."""
    target, block, outer, facts, place = Target(), tr.block, tr.constructs, tr.facts, tr.place
    declarations: list[Line] = []
    tr.emit("", body=declarations)
    tr.constructs = [*outer, target.construct]
    try:
        is_open = attempt(lambda: target.edges.append(edge_here(run(target))))
    finally:
        tr.constructs = outer
    edges = target.edges
    if not edges:
        raise Jump
    if len(edges) == 1 and not target.flag and leads_to(block, edges[0].block):
        tr.block, tr.facts, tr.sharing = edges[0].block, edges[0].facts, edges[0].sharing
        return resume(edges[0].values)
    tr.block, tr.facts, tr.place = block, facts, place
    values = merge(edges, names, target.construct.mark, declarations, keeps_all)
    if target.flag:
        declarations.append(Line("false", place, target.flag, is_var=True))
        for edge in edges[: len(edges) - is_open]:
            edge.block.append(Line(f"{target.flag} = true;", edge.place))
    skip_if_jumped(target.construct.exits)
    return values


def branch(test: Scalar, sides: tuple[Callable[[], Any], Callable[[], Any]], live: set[str] | None) -> None:
    """Afterwards the frame has the names that are `live`, or with None all."""
    frame, block, place = tr.frames[-1], tr.block, tr.place
    before, sharing = frame.values | tr.cells, tr.sharing
    declarations: list[Line] = []
    tr.emit("", body=declarations)
    bodies: tuple[list[Line], list[Line]] = [], []
    line = tr.emit(f"if {test.text} {{", body=bodies[0], orelse=bodies[1])
    mark = Construct("branch").mark
    constructs = [Construct("branch", mark=mark) for _ in sides]
    ends: list[Edge | None] = []
    for side, body, construct, facts in zip(sides, bodies, constructs, (test.if_true, test.if_false), strict=True):
        frame.values, tr.sharing, tr.place = resume(before), sharing, place
        with tr.inside(body, construct):
            tr.facts += facts
            ends.append(edge_here(frame.values) if attempt(side) else None)
    tr.place = place
    edges = [edge for edge in ends if edge]
    if not edges:
        raise Jump
    if len(edges) == 2:
        names = {name for edge in edges for name in edge.values} if live is None else live
        frame.values = merge(edges, names, mark, declarations, keeps_all=live is None)
        skip_if_jumped(constructs[0].exits + constructs[1].exits)
        return
    left = ends.index(None)
    if all(target.is_beyond_loop() for target in constructs[left].exits):
        line.text = f"if {'!' + enclosed(test.text) if left else test.text} {{"
        line.body, line.orelse = bodies[left], None
        block.append(Line("", place, body=bodies[1 - left]))
    frame.values, tr.block, tr.facts, tr.sharing = (
        resume(edges[0].values),
        edges[0].block,
        edges[0].facts,
        edges[0].sharing,
    )


@dataclass(eq=False)
class Loop:
    """A loop of Hone's. Its variables hold the values at its head, and so after it."""

    site: object
    live: set[str]
    unread: set[str]
    """The names whose values before a turn do not matter, if there is another turn."""
    assigned: set[str]
    runs_once: bool
    is_endless: bool = False
    turns: Int | None = None
    edges: list[Edge] = field(default_factory=list)
    breaks: int = 0

    def leave(self, word: str) -> None:
        self.edges.append(edge_here(tr.frames[-1].values))
        if word == "break":
            self.breaks += 1
        elif self.is_endless:
            self.edges[-1].values = {k: v for k, v in self.edges[-1].values.items() if k not in self.unread}
        if word:
            tr.note_jump(tr.constructs[max(k for k, x in enumerate(tr.constructs) if x.kind == "loop") :])
            tr.emit(f"{word};")
        raise Jump

    def first_kinds(self, entry: Edge, mark: int) -> dict[str, Any]:
        kinds, self.live = {}, self.live | tr.cells.keys()
        for name in sorted(self.live):
            if self.runs_once and name in self.unread:
                entry.values.pop(name, None)
                continue
            value = entry.values.setdefault(name, UNBOUND)
            kinds[name] = (
                without_reach(widened(value, mark)) if name in self.assigned and is_number(value) else Same(value)
            )
        return kinds

    def next_kinds(self, kinds: dict[str, Any], heads: dict[str, Any], entry: Edge, mark: int) -> dict[str, Any]:
        before, kinds, facts = kinds, dict(kinds), tr.facts
        for name, first in cells_in([edge.values for edge in self.edges], mark).items():
            self.live.add(name)
            kinds.setdefault(name, Same(entry.values.setdefault(name, first)))
        for edge in self.edges:
            tr.facts = edge.facts
            for name in sorted(self.live & edge.values.keys()):
                if name in heads and edge.values[name] is heads[name] and not isinstance(heads[name], Array):
                    continue
                kinds[name] = without_reach(joined(kinds.get(name), kind_of(edge.values[name], mark), mark))
                is_first_apart = has_conflict(kinds[name]) or changes_type(entry.values.get(name), kinds[name])
                if is_first_apart and ("peel", self.site) not in tr.lessons:
                    raise Restart(("peel", self.site))
        tr.facts = facts
        for name, old in before.items():
            first, new = entry.values.get(name), kinds[name]
            if isinstance(old, Number) and isinstance(new, Number) and new.types and not old.types and is_python(first):
                kinds[name] = first_mixed(first, new)
        return kinds

    def later_kinds(self, heads: dict[str, Any], mark: int) -> dict[str, Number]:
        """Of the mixed numbers that have fewer types after a turn, as a sum that starts at 0 has."""
        found, facts = {}, tr.facts
        for name, head in heads.items():
            kind = None
            for edge in self.edges if is_mixed(head) else ():
                tr.facts = edge.facts
                kind = joined(kind, widened(edge.values.get(name, head), mark), mark)
            if isinstance(kind, Number) and len(kind.all_types) < len(head.mixed.types):
                found[name] = kind
        tr.facts = facts
        return found

    def only_swaps(self, junction: Junction, construct: Construct) -> bool:
        shared = {
            buffer for pair in tr.sharing.same if pair & construct.deferred for buffer in pair
        } & construct.carried
        return not construct.deferred & construct.touched and all(
            shared <= {y.buffer for x, y in junction.moves(edge) if isinstance(y, Array) and is_move(x, y)}
            for edge in self.edges
        )

    def run(self, turn: Callable[[Line, Callable[[], None]], None]) -> Construct:
        """`turn` gives the line its head, calls back where the variables can be read, and translates the body."""
        frame, place = tr.frames[-1], tr.place
        entry = edge_here(frame.values)
        mark, may_defer = Construct("loop").mark, True
        kinds, buffers = self.first_kinds(entry, mark), {}  # type: ignore[var-annotated]
        line = tr.emit("", body=[])
        counts = [(target, len(target.edges)) for outer in tr.frames for target in outer.targets]
        exits = [(outer, len(outer.exits)) for outer in tr.constructs]
        sharing = Sharing()
        for _ in range(MOST_ATTEMPTS):
            for target, count in counts:
                del target.edges[count:]
            for outer, count in exits:
                del outer.exits[count:]
            junction = Junction(kinds, mark, buffers)
            sharing = united(sharing, junction.sharing([entry]))
            construct = Construct(
                "loop", self.site, mark, turns=self.turns, may_defer=may_defer, carried={*buffers.values()}
            )
            self.edges, self.breaks, line.body, tr.sharing, tr.place = [], 0, [], sharing, place
            heads: dict[str, Any] = {}

            def enter(junction: Junction = junction, heads: dict[str, Any] = heads) -> None:
                heads.update(junction.values())
                frame.values = resume(heads)

            with tr.inside(line.body, construct):
                attempt(lambda enter=enter: (turn(line, enter), self.leave("")))  # type: ignore[misc, func-returns-value]
            tr.place, tr.sharing = place, sharing
            if (later := self.next_kinds(kinds, heads, entry, mark)) != kinds:
                kinds = later
            elif (more := united(sharing, junction.sharing(self.edges))) != sharing:
                sharing = more
            else:
                settled = self.later_kinds(heads, mark)
                if ("peel", self.site) not in tr.lessons and any(heads[x].text in tr.dispatched for x in settled):
                    raise Restart(("peel", self.site))
                with tr.inside([], construct):
                    for edge in self.edges:
                        junction.assign(edge)
                if self.only_swaps(junction, construct):
                    self.finish(junction, construct, entry, settled)
                    return construct
                may_defer = False
        raise Refusal("the types of this loop's variables do not settle")

    def finish(self, junction: Junction, construct: Construct, entry: Edge, settled: dict[str, Number]) -> None:
        starts = dict(junction.assignments(entry))
        for declaration in junction.declarations():
            entry.block.append(replace(declaration, text=typed(starts.get(str(declaration.name), declaration.text))))
        if self.runs_once:
            tr.sharing = junction.sharing(self.edges) if not construct.deferred else tr.sharing
        values = junction.values()
        if settled and (self.runs_once or (self.turns and holds(self.turns - 1))):
            values |= {name: narrowed(values[name], kind) for name, kind in settled.items()}
        tr.frames[-1].values = resume(values)
        for other in sorted(construct.deferred, key=lambda buffer: buffer.name):
            for buffer in sorted(construct.carried, key=lambda buffer: buffer.name):
                if frozenset((other, buffer)) in tr.sharing.same:
                    copy_if_same(other, buffer)
        skip_if_jumped(construct.exits, after_loop=True)
        if self.runs_once and not (self.breaks if self.is_endless else self.edges):
            raise Jump


def changes_type(first: Any, kind: Any) -> bool:
    """Whether an array may have one type in the first turn, and another later."""
    return isinstance(kind, Choice) and isinstance(first, Array | Either)


def typed(text: str) -> str:
    return f"i64({text})" if text.lstrip("-").isdigit() else text


def united(a: Sharing, b: Sharing) -> Sharing:
    return Sharing(a.same | b.same, a.overlapping | b.overlapping, a.spoilt | b.spoilt)
