"""The state of the translation that this thread is running, and the ways in which a step of it can end."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .code import Failure, Line, Place, enclosed

if TYPE_CHECKING:
    from .inputs import Inputs
    from .integers import Atom, Int
    from .values import Buffer


class Refusal(Exception):
    """The function cannot be compiled."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.place = tr.place


class Raises(Exception):
    """Python is certain to raise an exception here, if it gets this far."""

    def __init__(self, kind: type[BaseException], message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.line = Line("assert(false);", tr.place, failure=Failure(kind, lambda _: (message,)), step=tr.steps)


class Jump(Exception):
    """No path goes on from here."""


class Restart(Exception):
    """The translation has learnt something that it needed earlier, and starts again."""

    def __init__(self, topic: object, lesson: object = True) -> None:
        tr.lessons[topic] = lesson


Pairs = frozenset[frozenset["Buffer"]]


@dataclass(frozen=True)
class Sharing:
    """Which buffers may stand for the same memory of NumPy's."""

    same: Pairs = frozenset()
    """They are one array if their tags are equal, so a write to one is copied to the other."""
    overlapping: Pairs = frozenset()
    """Nothing more is known, so a write to one spoils the other."""
    spoilt: frozenset["Buffer"] = frozenset()


@dataclass(eq=False)
class Construct:
    """A branch, loop, lambda or kernel that is open. `mark` is the serial number at its start."""

    kind: str
    site: object = None
    mark: int = field(default_factory=lambda: int(tr.name()[1:]) - 1)
    step: int = field(default_factory=lambda: tr.steps)
    counter: str | None = None
    """Of a function's own, for the tags of its buffers."""
    latest_jump: int = -1
    """The serial number at the latest jump to its end, or out of it."""
    exits: list[Any] = field(default_factory=list)
    """The targets outside it, to which it may jump."""
    turns: "Int | None" = None
    written: set["Buffer"] = field(default_factory=set)
    resized: set["Buffer"] = field(default_factory=set)
    touched: set["Buffer"] = field(default_factory=set)
    deferred: set["Buffer"] = field(default_factory=set)
    """Buffers that a loop's writes reach only when it ends."""
    may_defer: bool = False
    carried: set["Buffer"] = field(default_factory=set)
    shared: dict[object, tuple["Buffer", Place]] = field(default_factory=dict)


class Translation(threading.local):
    inputs: "Inputs"

    def begin(self, place: Place, lessons: dict[object, Any], history: dict[str, Any], is_general: bool) -> None:
        self.place, self.lessons, self.history = place, lessons, history
        self.site: object = None
        """The same in each attempt for one expression in one chain of calls."""
        self.is_general = is_general
        """It assumes nothing about sizes that it can do without."""
        self.serial = 0
        self.steps: int = 0
        """The lines that have been emitted."""
        self.block: list[Line] = []
        self.declarations: dict[object, Line] = {}
        self.is_for_checker = False
        self.imports: set[str] = set()
        self.labels: dict[str, str] = {}
        self.types: dict[str, str] = {}
        self.atoms: dict[object, Atom] = {}
        self.facts: tuple[Int, ...] = ()
        """Each is at least 0 here."""
        self.sharing = Sharing()
        self.constructs: list[Construct] = []
        self.frames: list[Any] = []
        self.known: dict[object, Any] = {}
        """Values that have been computed since the last write or jump."""
        self.reads: list[tuple[object, object]] = []
        """Each buffer, list, variable or entry that has been read, with the owner whose identity it may hold."""
        self.writes: list[tuple[object, int]] = []
        """Each that has been changed, with its birth."""
        self.first_writes: dict[object, int] = {}
        """For each of those, the first step that may come after a change."""
        self.raises: dict[Line, Any] = {}
        """For each `raise` of the user's, its site, or the outline of what the function returns there."""
        self.prints: list[Any] = []
        self.escaped: list[Any] = []
        """What has been put in a list or dict, and may outlive its names."""
        self.could_decide = False
        self.has_met_ranks = False
        """A variable has had arrays of several ranks."""
        self.recursion: tuple[object, object] | None = None
        """A function that has proved too deep to inline, and what it calls itself by."""
        self.dispatched: set[str] = set()
        """The mixed numbers for whose types an operation has needed a branch."""
        self.is_catching = False
        """A handler could act on a failed check, so none may be left to the place where its value is used."""
        self.cells: dict[str, Any] = {}
        """The values here of those that have been assigned. It is replaced, never changed."""
        self.all_cells: dict[object, Any] = {}

    def name(self, label: str | None = None) -> str:
        self.serial += 1
        name = f"t{self.serial}"
        if label:
            self.labels[name] = label
        return name

    def emit(self, text: str, **fields: Any) -> Line:
        line = Line(text, self.place, step=self.steps, **fields)
        self.steps += 1
        self.block.append(line)
        return line

    def define(self, text: str, type_text: str | None = None, is_var: bool = False) -> Line:
        line = self.emit(text, name=self.name(), is_var=is_var)
        if type_text:
            self.types[str(line.name)] = type_text
        return line

    def let(self, text: str, type_text: str | None = None) -> str:
        return str(self.define(text, type_text).name)

    def require(self, condition: str, kind: type[BaseException], message: str, *shown: object) -> None:
        if ("require", condition) in self.known:
            return
        self.known["require", condition] = True
        self.check(condition, kind, lambda values: (message.format(*values),), shown, False)

    def check(
        self,
        condition: str,
        kind: type[BaseException],
        arguments: Any,
        shown: tuple[object, ...],
        is_users: bool = True,
    ) -> None:
        # A failed assertion shows the integers that it names, in order.
        names = tuple(self.let(f"i64({value})") for value in shown)
        text = " | ".join([*(f"({name} != {name})" for name in names), enclosed(condition) if names else condition])
        self.emit(f"assert({text});", failure=Failure(kind, arguments, names, is_users))

    def note_write(self, thing: object, born: int) -> None:
        self.writes.append((thing, born))
        self.first_writes.setdefault(thing, next((x.step for x in self.constructs if x.kind == "loop"), self.steps))

    def forget(self) -> None:
        self.known = {}

    def within(self, kind: str) -> Construct | None:
        return next((construct for construct in reversed(self.constructs) if construct.kind == kind), None)

    @contextmanager
    def inside(self, block: list[Line], construct: Construct | None = None) -> Iterator[None]:
        """Emits into another block for a while."""
        outer, facts, constructs = self.block, self.facts, self.constructs
        self.block, self.constructs = block, [*constructs, construct] if construct else constructs
        self.forget()
        try:
            yield
        finally:
            self.block, self.facts, self.constructs = outer, facts, constructs
            self.forget()

    def note_jump(self, constructs: list[Construct]) -> None:
        for construct in constructs:
            construct.latest_jump = self.serial
        self.serial += 1

    def is_certain(self, born: int) -> bool:
        """Whether every path from that point comes here, once. A change here to what was made there needs no code."""
        return all((x.kind == "scope" or x.mark < born) and x.latest_jump < born for x in self.constructs)

    def counter_for(self, serial: int) -> str:
        return next(outer.counter for outer in reversed(self.constructs) if outer.counter and outer.mark < serial)

    @contextmanager
    def function(self, block: list[Line], kind: str, site: object = None) -> Iterator[Construct]:
        """Emits the body of a Hone function, lambda or kernel."""
        construct = Construct(kind, site)
        with self.inside(block, construct):
            construct.counter = self.define("i64(0)", is_var=True).name
            yield construct


tr: Translation = Translation()
