"""Makes random NumPy functions, and holds `hone.jit` against NumPy on each, with arguments of several shapes.

The generator runs each statement that it writes on the first arguments, to learn the types and shapes for the next.
HONE_JIT_SEEDS, such as 100..2000, chooses the functions.
"""

import copy
import linecache
import os
import random
import unittest
import warnings
from typing import Any

import hone
import numpy as np
from jit_support import DEVICE, disagreement, outcome

TYPES = ["f8", "f8", "i8", "i8", "f4", "i4", "u1", "?"]
PARAMETERS = ["a", "b", "c", "k", "x"]
# With small integers and halves all of these are exact, so rounding cannot send the two sides different ways.
BINARY = ["{} + {}", "{} - {}", "{} * {} % 7", "{} // {}", "{} % {}", "{} < {}", "{} == {}", "{} & {}", "{} ^ {}"]
BINARY += ["np.maximum({}, {})", "np.where({0} > 1, {0}, {1})", "np.logical_or({}, {})", "{} / 2 + {}"]
UNARY = ["-{}", "abs({})", "~{}", "{} ** 2 % 5", "np.floor({})", "np.clip({}, 1, 3)", "np.sign({})", "{} >> 1"]
VIEWS = ["{}.T", "{}.reshape(-1)", "{}.ravel()", "np.flip({})", "{}[..., None]", "np.swapaxes({}, 0, -1)", "{}"]
COPIES = ["{}.copy()", "{}.astype(np.int64)", "{}.astype(np.float32)", "np.sort({})", "np.roll({}, k)", "{}.flatten()"]
COPIES += ["np.cumsum({}, -1)", "np.concatenate([{0}, {0}[:1]])", "np.zeros_like({})", "np.diff({})", "{0}[{0} > 1]"]
COPIES += ["np.stack([{0}, {0}], -1)", "np.tile({}, 2)", "np.tril({})", "np.repeat({}, 2, 0)", "np.pad({}, 1)"]
TOTALS = ["{}.sum()", "{}.sum(0)", "{}.max()", "{}.min(-1, keepdims=True)", "{}.argmax()", "{}.any(-1)", "len({})"]


def arguments_for(seed: int, call: int) -> tuple[Any, ...]:
    """The types and ranks depend on the seed alone."""
    forms, sizes = random.Random(seed), random.Random(f"{seed} {call}")
    numbers = np.random.default_rng([seed, call])
    n, m = (sizes.randint(3, 5), sizes.randint(3, 5)) if call == 0 else (sizes.randint(0, 6), sizes.randint(1, 4))
    arrays = []
    for _ in range(3):
        shape = forms.choice([(n,), (m,), (n, m), (n, m), (m, n), (n, 1), (2, n, m)])
        shape = tuple(1 if call and sizes.random() < 0.1 else size for size in shape)
        array = numbers.integers(-4, 6, shape).astype(forms.choice(TYPES))
        arrays.append(np.asfortranarray(array) if call and sizes.random() < 0.15 else array)
    return *arrays, sizes.randint(-3, 4) if call else 1, sizes.randint(-4, 4) / 2


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(f"program {seed}")
        self.scope: dict[str, Any] = dict(zip(PARAMETERS, arguments_for(seed, 0), strict=True))
        self.count = 0
        self.helpers: list[str] = []
        self.loops = 0

    def pick(self, *options: Any) -> Any:
        return self.random.choice(options)

    def names(self, kind: Any) -> list[str]:
        return [name for name, value in self.scope.items() if isinstance(value, kind)]

    def value(self, text: str) -> Any:
        return eval(text, {"np": np}, self.scope)

    def integer(self) -> str:
        name = self.pick(*self.names(int))
        size = f"len({self.pick(*self.names(np.ndarray))})"
        data = f"int({self.pick(*self.names(np.ndarray))}.flat[0]) % 5 - 2"
        return str(
            self.pick(0, 1, 2, -1, -2, name, name, f"{name} + 1", f"{name} - 1", f"-{name}", f"{size} // 2", data)
        )

    def subscript(self, array: Any, is_basic: bool) -> str:
        parts = []
        for size in array.shape[: self.random.randint(1, array.ndim)]:
            bounds = [self.pick("", self.integer()) for _ in range(2)]
            step = self.pick("", "", "", ":2", ":-1", ":-2")
            options = [self.integer(), ":", ":".join(bounds) + step, ":".join(bounds), "None, :"]
            if not is_basic:
                options += [
                    f"[0, {self.integer()}]",
                    f"np.arange({size}) % 2 == 0",
                    f"np.array([[-1], [{self.integer()}]])",
                ]
            parts.append(self.pick(*options))
        return self.pick("", "", "", "..., ") + ", ".join(parts)

    def view(self) -> str:
        text = self.pick(*self.names(np.ndarray))
        for _ in range(self.pick(0, 1, 1, 2)):
            if isinstance(array := self.value(text), np.ndarray) and array.ndim:
                text = self.pick(self.pick(*VIEWS).format(text), *[f"{text}[{self.subscript(array, True)}]"] * 2)
        return str(text)

    def expression(self, depth: int = 2) -> str:
        if not depth:
            return str(
                self.pick(self.view(), self.view(), self.pick(*self.names(int | float | np.generic)), "2", "0.5")
            )
        first = self.expression(depth - 1)
        choice = self.random.random()
        if choice < 0.45:
            return "(" + self.pick(*BINARY).format(first, self.expression(depth - 1)) + ")"
        if not isinstance(array := self.value(first), np.ndarray) or not array.ndim or choice < 0.55:
            return "(" + self.pick(*UNARY).format(first) + ")"
        return str(
            self.pick(self.pick(*COPIES), self.pick(*TOTALS), f"{{}}[{self.subscript(array, False)}]").format(first)
        )

    def condition(self) -> str:
        simple = self.pick(f"{self.integer()} > {self.integer()}", f"{self.view()}.sum() > 2", f"{self.view()}.any()")
        return str(
            self.pick(simple, simple, f"not {simple}", f"{simple} {self.pick('and', 'or')} {self.integer()} != 1")
        )

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def like(self, name: str, text: str) -> bool:
        """A variable must keep its type and rank, which hone.jit would widen or refuse."""
        old, new = self.scope[name], self.value(text)
        return all(getattr(old, x, None) == getattr(new, x, None) for x in ("__class__", "dtype", "ndim"))

    def simple(self) -> list[str]:
        choice, name = self.random.random(), self.pick(*self.names(np.ndarray))
        if choice < 0.25:
            return [f"{self.fresh()} = {self.pick(self.expression(), self.view())}"]
        if choice < 0.65:
            place = self.view()
            key = self.pick(self.subscript(self.value(place), False), "...", f"{place} > 1")
            return [f"{place}[{key}] {self.pick('=', '=', '+=', '-=', '%=')} {self.expression(self.pick(0, 1, 2))}"]
        if choice < 0.72:
            return [f"{name} {self.pick('+=', '-=')} {self.expression(1)}"]
        if choice < 0.8:
            other = self.pick(*(x for x in self.names(np.ndarray) if self.like(name, x)))
            return [self.pick(f"{name}, {other} = {other}, {name}", f"{name} = {other}")]
        if choice < 0.85 and self.loops:
            return [f"if {self.condition()}:", "    " + self.pick("break", "continue")]
        if choice < 0.88:
            return [f"if {self.condition()}:", "    return RESULT"]
        name = self.pick(*(x for x in self.scope if x[0] != "i"))
        options = [f"{name} + 1", f"{name}[1:]" if name in self.names(np.ndarray) else name, self.expression(1)]
        return [f"{name} = {self.pick(*(x for x in options if self.like(name, x)))}"]

    def compound(self, depth: int) -> list[str]:
        outer, loops, choice = self.scope, self.loops, self.random.random()
        self.scope, index = copy.deepcopy(outer), f"i{self.fresh()}"
        try:
            if choice < 0.4:
                head = f"if {self.condition()}:"
                body = self.block(depth, 2)
                self.scope = copy.deepcopy(outer)
                return [head, *body, *self.pick([], ["else:", *self.block(depth, 2)])]
            self.loops += 1
            if choice < 0.5:
                self.scope[index] = 1
                return [
                    f"{index} = 0",
                    f"while {index} < 3 and ({self.condition()}):",
                    f"    {index} += 1",
                    *self.block(depth, 2),
                ]
            source = f"range({self.integer()}, {self.integer()}, {self.pick(1, 1, 2, -1)})"
            source = self.pick(source, f"range(len({self.view()}))", "range(3)", "(0, 2)", self.view())
            self.scope[index] = next(iter(self.value(source)))
            return [f"for {index} in {source}:", *self.block(depth, 3)]
        finally:
            self.scope, self.loops = outer, loops

    def runs(self, lines: list[str], scope: dict[str, Any]) -> dict[str, Any]:
        body = "".join(f"  {line}\n" for line in lines).replace("return RESULT", "pass")
        space = {"np": np, **copy.deepcopy(scope)}
        exec(f"for _ in [0]:\n{body}", space)
        return {name: value for name, value in space.items() if name in scope or lines[0].startswith(f"{name} = ")}

    def block(self, depth: int, most: int) -> list[str]:
        lines: list[str] = []
        for _ in range(self.random.randint(most // 2, most)):
            for _ in range(20):
                try:
                    new = self.compound(depth + 1) if depth < 3 and self.random.random() < 0.3 else self.simple()
                    scope = self.runs(new, self.scope)
                except (ArithmeticError, LookupError, ValueError, TypeError, AttributeError, StopIteration):
                    continue
                if all(map(is_tame, scope.values())):
                    self.scope = scope
                    lines += new
                    break
        return ["    " + line for line in lines or ["pass"]]

    def source(self) -> str:
        body = self.block(0, 7)
        helper = ["def helper(a, b, c, k, x):", *body, f"    return {', '.join(self.scope)}"]
        names = ", ".join(self.scope)
        early = ", ".join(name if name in PARAMETERS else "None" for name in self.scope)
        main = ["def main(a, b, c, k, x):", f"    {names} = helper(a, b, c, k, x)"]
        self.scope = {name: self.scope[name] for name in PARAMETERS}
        main += [*self.block(0, 2), f"    return {names}"]
        return "\n".join(helper).replace("RESULT", early) + "\n" + "\n".join(main).replace("RESULT", names) + "\n"


def is_tame(value: Any) -> bool:
    array = np.asarray(value)
    is_boxed = isinstance(value, np.ndarray) and not value.ndim
    return (
        not is_boxed and array.dtype != "f2" and array.ndim <= 4 and array.size < 500 and (abs(array * 1.0) < 1e4).all()
    )


def function_for(seed: int) -> tuple[Any, str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        source = Writer(seed).source()
    name, space = f"<random function {seed}>", {"np": np}
    linecache.cache[name] = len(source), None, source.splitlines(True), name
    exec(compile(source, name, "exec"), space)
    return space["main"], source


class RandomFunctions(unittest.TestCase):
    def test_they_mean_what_numpy_means(self) -> None:
        seeds = range(*map(int, os.environ.get("HONE_JIT_SEEDS", "0..24").split("..")))
        compared = refused = 0
        for seed in seeds:
            function, source = function_for(seed)
            compiled = hone.jit(function, device=DEVICE)
            for call in range(7):
                arguments = arguments_for(seed, call)
                # An operation whose result is not used need not fail.
                if isinstance(outcome(function, arguments)[0], Exception):
                    continue
                try:
                    found = disagreement(function, compiled, arguments)
                except hone.RefusedError as refusal:
                    found = (
                        None
                        if "share its memory" in str(refusal) or "view of an argument" in str(refusal)
                        else str(refusal)
                    )
                    refused += 1
                compared += 1
                if found:
                    self.fail(f"seed {seed}, call {call}: {found}\n{source}{[np.shape(x) for x in arguments]}")
        self.assertGreater(compared, 2 * len(seeds))
        self.assertLess(refused, compared / 5)


if __name__ == "__main__":
    unittest.main()
