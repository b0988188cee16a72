"""Integers as affine forms, and what can be proved of them.

NumPy wraps negative indices, clips slices and stretches axes of size 1, and code that allows for that is slow. So each
such question is reduced, through the bounds of loops, to one about the arguments. The call at hand answers it, and the
answer becomes a guard: a call for which it differs gets a translation of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .code import born, enclosed
from .translation import Refusal, Restart, tr

LIMIT = 1 << 63
LONGEST = 1 << 47
"""More turns than any loop takes."""
MOST_STEPS = 60
LONGEST_ATOM = 48
LONGEST_HINT = 100
MANY_FACTS = 10


@dataclass(frozen=True)
class Hint:
    """A value in the call at hand, and the Python expression that gives it in any call."""

    value: int
    python: str


def combined(form: str, function: Callable[..., Any], *hints: Hint | None) -> Hint | None:
    given = [hint for hint in hints if hint]
    if len(given) < len(hints):
        return None
    try:
        value = function(*(hint.value for hint in given))
    except (ArithmeticError, ValueError):
        return None
    is_fixed = all(hint.python == repr(hint.value) for hint in given)
    python = repr(value) if is_fixed else f"({form.format(*(hint.python for hint in given))})"
    # Sizes that are halved again and again would otherwise double in length each time.
    return Hint(
        value, tr.inputs.abbreviated(python) if len(python) > LONGEST_HINT and not tr.is_for_checker else python
    )


def fixed(value: int) -> Hint:
    return Hint(value, repr(value))


@dataclass(eq=False)
class Atom:
    """An i64 that is no sum of others."""

    text: str
    order: int
    hint: Hint | None = None
    lows: list["Int"] = field(default_factory=list)
    highs: list["Int"] = field(default_factory=list)
    least_of: tuple["Int", ...] = ()
    most_of: tuple["Int", ...] = ()
    reach: Hint | None = None
    """A bound on its magnitude."""
    loop: object = None
    """The site of the loop that it counts, if that could be unrolled."""
    parts: tuple["Int", ...] = ()
    is_element: bool = False
    """Of an array or a list, which may hold the greatest integer."""


@dataclass(frozen=True)
class Int:
    constant: int = 0
    terms: tuple[tuple[Atom, int], ...] = ()

    def __add__(self, other: "Int | int") -> "Int":
        if isinstance(other, int):
            return Int(self.constant + other, self.terms)
        sums = dict(self.terms)
        for atom, factor in other.terms:
            sums[atom] = sums.get(atom, 0) + factor
        terms = sorted(
            ((atom, factor) for atom, factor in sums.items() if factor), key=lambda term: (term[0].order, id(term[0]))
        )
        return Int(self.constant + other.constant, tuple(terms))

    def __sub__(self, other: "Int | int") -> "Int":
        return self + -other

    def __neg__(self) -> "Int":
        return self * -1

    def __mul__(self, other: "Int | int") -> "Int":
        if isinstance(other, int):
            return Int(self.constant * other, tuple((atom, factor * other) for atom, factor in self.terms if other))
        if not other.terms or not self.terms:
            return self * other.constant if self.terms else other * self.constant
        a, b = sorted((self, other), key=str)
        lows = [ZERO] if a == b or (proves(a) and proves(b)) else []
        lows += [x for x, y in ((a, b), (b, a)) if proves(x) and proves(y - 1)]
        hint = combined("{} * {}", int.__mul__, a.hint, b.hint)
        reach = combined("{} * {}", int.__mul__, a.reach, b.reach)
        return atom_of(f"({a.operand} * {b.operand})", hint=hint, lows=lows, reach=reach, parts=(a, b))

    def __str__(self) -> str:
        return self.spelt(lambda atom: atom.text)

    def spelt(self, spell: Callable[[Atom], str]) -> str:
        parts = [(n, spell(atom) if abs(n) == 1 else f"{abs(n)} * {spell(atom)}") for atom, n in self.terms]
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        parts.sort(key=lambda part: part[0] < 0)
        text = "".join(f" {'-' if sign < 0 else '+'} {part}" for sign, part in parts)
        return text[3:] if text[1] == "+" else "-" + text[3:]

    @property
    def operand(self) -> str:
        return enclosed(str(self))

    @property
    def hint(self) -> Hint | None:
        if not all(atom.hint for atom, _ in self.terms):
            return None
        value = self.constant + sum(atom.hint.value * factor for atom, factor in self.terms if atom.hint)
        text = self.spelt(lambda atom: atom.hint.python if atom.hint else "")
        return Hint(value, enclosed(text) if self.terms else text)

    @property
    def reach(self) -> Hint | None:
        if self.terms and self.hint:
            return combined("abs({})", abs, self.hint)
        total: Hint | None = fixed(abs(self.constant))
        for atom, factor in self.terms:
            own = combined("abs({})", abs, atom.hint) or atom.reach
            total = combined("{} + {} * {}", lambda a, b, c: a + b * c, total, fixed(abs(factor)), own)
        return total

    @property
    def born(self) -> int:
        return max((born(atom.text) for atom, _ in self.terms), default=0)

    @property
    def atom(self) -> Atom | None:
        return self.terms[0][0] if len(self.terms) == 1 and self.terms[0][1] == 1 and not self.constant else None


ZERO, ONE = Int(0), Int(1)


def atom_of(text: str, **fields: Any) -> Int:
    if len(text) > LONGEST_ATOM * (4 if fields.get("hint") else 1):
        text = tr.known[text] = tr.known.get(text) or tr.let(text, "i64")
    # Bounds may rest on the facts of the place where they were found.
    key = (text, *(tuple(map(str, fields.get(side, ()))) for side in ("lows", "highs"))) if fields else text
    if key not in tr.atoms:
        tr.atoms[key] = Atom(text, tr.serial + len(tr.atoms), **fields)
        tr.atoms.setdefault(text, tr.atoms[key])
    return Int(0, ((tr.atoms[key], 1),))


def note_integer(number: int) -> None:
    """After one such as `sys.maxsize`, no variable is taken for a count that has far to go before it overflows."""
    if LIMIT >> 1 <= abs(number) <= LIMIT and "extremes" not in tr.lessons:
        raise Restart("extremes")


def size_of(text: str) -> Int:
    """A size that only the running program knows."""
    return atom_of(tr.let(text, "i64"), lows=[ZERO], reach=fixed(1 << 40))


def product(sizes: "tuple[Int, ...] | list[Int]") -> Int:
    total = ONE
    for size in sizes:
        total = total * size
    return total


class Proof:
    """Eliminates one atom after another, the latest first."""

    def __init__(self, assumes: bool) -> None:
        self.assumes, self.steps = assumes, MOST_STEPS
        self.refuted: Hint | None = None

    def conditions(self, goal: Int, used: tuple[Int, ...] = ()) -> list[Hint] | None:
        """What the arguments must meet for `goal >= 0`."""
        if not goal.terms:
            return [] if goal.constant >= 0 else None
        if self.assumes and (hint := goal.hint):
            if hint.value < 0:
                self.refuted = self.refuted or hint
            return [hint] if hint.value >= 0 else None
        self.steps -= 1
        if self.steps < 0:
            return None
        atom, factor = next((term for term in reversed(goal.terms) if not term[0].hint), goal.terms[-1])
        rest = goal - Int(0, ((atom, factor),))
        for fact in reversed(tr.facts):
            weight = next((weight for other, weight in fact.terms if other is atom), 0)
            if weight * factor > 0 and fact not in used:
                found = self.conditions(goal * abs(weight) - fact * abs(factor), (*used, fact))
                if found is not None:
                    return found
        for bound in atom.lows if factor > 0 else atom.highs:
            if (found := self.conditions(rest + bound * factor, used)) is not None:
                return found
        cases = [self.conditions(rest + x * factor, used) for x in (atom.least_of if factor > 0 else atom.most_of)]
        return [hint for case in cases for hint in case or []] if cases and None not in cases else None


def proves(goal: Int) -> bool:
    """Whether `goal >= 0` for all arguments."""
    proof = Proof(False)
    # Among many facts each step is dear, and a guard can settle what is about the arguments alone.
    if len(tr.facts) > MANY_FACTS and all(atom.hint for atom, _ in goal.terms):
        proof.steps //= 10
    return proof.conditions(goal) is not None


def holds(goal: Int, insists: bool = False) -> bool:
    """Whether `goal >= 0` for all arguments that pass the guards, to which it adds."""
    if proves(goal):
        return True
    if (tr.is_general and not insists) or proves(-goal - 1):
        return False
    proof = Proof(True)
    found = proof.conditions(goal)
    for hint in found or []:
        tr.inputs.assume(f"{hint.python} >= 0")
    if found is None and proof.refuted:
        tr.inputs.assume(f"{proof.refuted.python} < 0")
    return found is not None


def is_below(bound: Hint | None, limit: int) -> bool:
    if bound and bound.python != repr(bound.value):
        tr.inputs.assume(f"{bound.python} {'<' if bound.value < limit else '>='} {limit}", is_about_sizes=False)
    return bound is not None and bound.value < limit


def equal(a: Int, b: Int, insists: bool = False) -> bool:
    difference = a - b
    if not difference.terms:
        return difference.constant == 0
    if tr.is_for_checker and not insists:
        # Axes that meet have one size, if they have in the example.
        insists = bool(a.atom and b.atom and a.hint and b.hint and a.hint.value == b.hint.value)
    if tr.is_general and not insists:
        return False
    if hint := difference.hint:
        tr.inputs.assume(f"{hint.python} {'!=' if hint.value else '=='} 0")
        if not hint.value:
            tr.inputs.unify(difference)
        return not hint.value
    return proves(difference) and proves(-difference)


def extreme_of(function: Callable[..., int], a: Int, b: Int, **bounds: Any) -> Int:
    if proves(b - a) or proves(a - b):
        return a if proves(b - a) == (function is min) else b
    form = function.__name__ + "({}, {})"
    hint, reach = combined(form, function, a.hint, b.hint), combined("max({}, {})", max, a.reach, b.reach)
    return atom_of(form.format(a, b), hint=hint, reach=reach, parts=(a, b), **bounds)


def least(a: Int, b: Int) -> Int:
    return extreme_of(min, a, b, highs=[a, b], least_of=(a, b))


def most(a: Int, b: Int) -> Int:
    return extreme_of(max, a, b, lows=[a, b], most_of=(a, b))


def not_negative(a: Int) -> Int:
    return a if holds(a) else most(a, ZERO)


def quotient(a: Int, b: Int) -> Int:
    """`a // b`, where `b` is not 0."""
    if not b.terms and all(factor % b.constant == 0 for _, factor in a.terms):
        return Int(a.constant // b.constant, tuple((atom, factor // b.constant) for atom, factor in a.terms))
    hint = combined("{} // {}", int.__floordiv__, a.hint, b.hint)
    x, y = a.operand, b.operand
    if not (holds(b) and holds(a)):
        text = f"({x} / {y} - i64(({x} % {y} != 0) & (({x} < 0) != ({y} < 0))))"
        return atom_of(text, hint=hint, reach=a.reach, parts=(a, b))
    result = atom_of(f"({x} / {y})", hint=hint, lows=[ZERO], highs=[a], reach=a.reach, parts=(a, b))
    if not b.terms:
        tr.facts += (a - result * b, result * b + b - 1 - a)
    return result


def remainder(a: Int, b: Int) -> Int:
    """`a % b`, where `b` is not 0."""
    if not b.terms and all(factor % b.constant == 0 for _, factor in a.terms):
        return Int(a.constant % b.constant)
    hint = combined("{} % {}", int.__mod__, a.hint, b.hint)
    if not holds(b):
        return atom_of(f"mod({a}, {b})", hint=hint, reach=b.reach, parts=(a, b))
    text = f"({a.operand} % {b.operand})" if proves(a) else f"mod({a}, {b})"
    return atom_of(text, hint=hint, lows=[ZERO], highs=[b - 1], reach=b.reach, parts=(a, b))


def steps_in(span: Int, step: Int) -> Int:
    """How many multiples of a positive step are below the span."""
    span = not_negative(span)
    if step == ONE or not (span.terms or step.terms):
        return span if step == ONE else Int(-(-span.constant // step.constant))
    hint = combined("-(-{} // {})", lambda a, b: -(-a // b), span.hint, step.hint)
    lows = [ONE if proves(span - 1) else ZERO]
    return atom_of(f"cdiv({span}, {step})", hint=hint, lows=lows, highs=[span], reach=span.reach, parts=(span, step))


def unroll_loops_of(form: Int) -> None:
    for atom, _ in form.terms:
        if atom.loop and ("unroll", atom.loop) not in tr.lessons:
            raise Restart(("unroll", atom.loop))
        for part in atom.parts:
            unroll_loops_of(part)


def pinned(form: Int, what: str) -> int:
    """The value, which must be known when compiling."""
    hint = form.hint
    if hint is None:
        unroll_loops_of(form)
        raise Refusal(f"{what} must be known when compiling, but this one is computed from the data or in a loop")
    if form.terms:
        tr.inputs.assume(f"{hint.python} == {hint.value}", is_about_sizes=False)
    return hint.value
