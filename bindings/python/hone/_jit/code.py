"""The Hone source that is being made: a tree of lines, and its writing out.

Every operation first gets a `let` of its own, named `t` and a serial number; parameters are `p` and a number. Writing
drops the unused ones, puts those that are used once back into their expressions, and restores the user's names.
"""

import functools
import linecache
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

NAME = re.compile(r"\b[tp]\d+\b")
BRACKETS = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]")
LONGEST_INLINED = 200


@dataclass(frozen=True)
class Place:
    """A line of Python, with the calls that led to it."""

    file: str
    line: int
    function: str
    caller: "Place | None" = None

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


@dataclass(frozen=True)
class Failure:
    """The exception for an assertion. `arguments` gives its own, from the integers that `shown` names."""

    kind: type[BaseException]
    arguments: Callable[[list[int]], tuple[object, ...]]
    shown: tuple[str, ...] = ()
    is_users: bool = False


@dataclass(eq=False)
class Line:
    """A statement. With a `name`, `text` is its value. With a `body` and no text, it stands for the body's lines."""

    text: str
    place: Place
    name: str | None = None
    is_var: bool = False
    body: "list[Line] | None" = None
    orelse: "list[Line] | None" = None
    end: str = "}"
    failure: Failure | None = None
    after: "list[Line]" = field(default_factory=list)
    test: "list[Line] | None" = None
    """What computes the condition of a `while`, which is then its text."""
    rescues: tuple[list[tuple[Any, Failure | None]], ...] = ()
    """For each `try` around it, from the innermost: what each handler catches, and what it raises instead."""

    is_kept: bool = False
    """Its value may be computed only to see whether that fails."""
    step: float = math.inf
    """How many lines had been emitted before it."""

    def rescued(self, kind: type[BaseException]) -> Failure | None:
        """What takes the place of such an exception, if anything does."""
        found: Failure | None = None
        for handlers in self.rescues:
            if found and not found.is_users:
                break
            found = (
                next((new for kinds, new in handlers if issubclass(found.kind if found else kind, kinds)), None)
                or found
            )
        return found


def born(text: str) -> int:
    """The serial number of the latest local name in the text."""
    return max((int(name[1:]) for name in NAME.findall(text) if name[0] == "t"), default=0)


@functools.lru_cache(4096)
def is_atomic(text: str) -> bool:
    while (shorter := BRACKETS.sub("", text)) != text:
        text = shorter
    return re.fullmatch(r"[\w.]*", text) is not None


def enclosed(text: str) -> str:
    return text if is_atomic(text) else f"({text})"


def flattened(block: list[Line]) -> list[Line]:
    lines: list[Line] = []
    for line in block:
        if line.body is not None and not line.text:
            lines += flattened(line.body)
        elif line.text:
            lines.append(line)
        lines += flattened(line.after)
    return lines


def lines_in(block: list[Line]) -> Iterator[Line]:
    for line in flattened(block):
        yield line
        for inner in (line.body, line.orelse, line.test):
            yield from lines_in(inner or [])


def names_in(block: list[Line]) -> Counter[str]:
    uses: Counter[str] = Counter()
    for line in flattened(block):
        uses.update(NAME.findall(line.text))
        for inner in (line.body, line.orelse, line.test):
            if inner:
                uses.update(names_in(inner))
    return uses


def prune(block: list[Line], uses: Counter[str]) -> list[Line]:
    """Without the values that nothing reads. It counts the uses of the rest, from the last line to the first."""
    kept = []
    for line in reversed(flattened(block)):
        if line.name and not uses[line.name] and line.body is None and not line.is_kept:
            continue
        line.after = []
        uses.update(NAME.findall(line.text))
        line.body, line.orelse, line.test = (
            None if inner is None else prune(inner, uses) for inner in (line.body, line.orelse, line.test)
        )
        kept.append(line)
    return kept[::-1]


def absorb(line: Line, before: list[Line], uses: Counter[str]) -> None:
    """Moves the values just before the line into it."""
    while before and not line.text.startswith("launch"):
        last = before[-1]
        if (
            not last.name
            or last.name[0] == "p"
            or last.is_var
            or last.is_kept
            or last.body is not None
            or uses[last.name] != 1
            or last.place != line.place
        ):
            return
        found = next((name for name in NAME.finditer(line.text) if name[0] == last.name), None)
        if not found or len(line.text) + len(last.text) > LONGEST_INLINED:
            return
        head, tail = line.text[: found.start()], line.text[found.end() :]
        if (
            "=>" in head
            or (tail.startswith("[") and "new" in last.text)
            or (line.failure and last.name in line.failure.shown)
        ):
            return
        stands_alone = re.search(r"(^|[(\[]|, | = |^if |^return )$", head) and re.match(r"$|[)\],;]| \{$", tail)
        line.text = head + (last.text if stands_alone else enclosed(last.text)) + tail
        before.pop()


def inline(block: list[Line], uses: Counter[str]) -> list[Line]:
    lines: list[Line] = []
    for line in block:
        line.body, line.orelse = (None if inner is None else inline(inner, uses) for inner in (line.body, line.orelse))
        if line.test is None:
            absorb(line, lines, uses)
        else:
            test = inline(line.test, uses)
            absorb(line, test, uses)
            if test:
                leave = Line(f"if !{enclosed(line.text)} {{", line.place, body=[Line("break;", line.place)])
                line.text, line.body = "true", [*test, leave, *(line.body or [])]
            line.text, line.test = f"while {line.text} {{", None
        lines.append(line)
    return lines


class Listing:
    """The finished text, which knows the Python line and the exception of each of its lines."""

    def __init__(self, labels: dict[str, str]) -> None:
        self.rows: list[str] = []
        self.origins: list[Line | None] = []
        self.labels = labels
        self.names: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.place: Place | None = None
        self.first_change: tuple[float, str] = math.inf, ""
        """From which step on one of the caller's objects may have been changed, and its name."""

    def spelling(self, name: str) -> str:
        if name not in self.names:
            label = re.sub(r"[^A-Za-z0-9_]", "_", self.labels.get(name, "t"))
            self.counts[label] += 1
            # No word of the language ends in an underscore and a number.
            self.names[name] = f"{label}_{self.counts[label]}"
        return self.names[name]

    def add(self, text: str, depth: int = 0, origin: Line | None = None) -> None:
        if origin and origin.place != self.place:
            place = self.place = origin.place
            mark = f"//: {place.file}:{place.line}: {place.source[:160]}"
            self.rows.append("  " * depth + "".join(c if c.isprintable() else " " for c in mark))
            self.origins.append(origin)
        self.rows.append("  " * depth + NAME.sub(lambda found: self.spelling(found[0]), text))
        self.origins.append(origin)

    def add_block(self, block: list[Line], depth: int = 0) -> None:
        for line in block:
            head = f"{'var' if line.is_var else 'let'} {line.name} = " if line.name else ""
            self.add(head + line.text + (";" if line.name and line.body is None else ""), depth, line)
            if line.body is not None:
                self.add_block(line.body, depth + 1)
                if line.orelse:
                    self.add("} else {", depth)
                    self.add_block(line.orelse, depth + 1)
                self.add(line.end, depth)

    def add_declaration(self, declaration: Line) -> None:
        uses: Counter[str] = Counter()
        self.add_block(inline(prune([declaration], uses), uses))

    @property
    def text(self) -> str:
        return "\n".join(self.rows) + "\n"
