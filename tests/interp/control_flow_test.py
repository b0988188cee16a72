"""Runs random programs of nested branches, loops and exits on the reference, against the same programs in Python.

Comparing devices cannot find a fault in the front end, which they share.
"""

import json
import os
import random
import unittest
from collections.abc import Callable
from dataclasses import dataclass, field

from support.command import SLOW, CommandTest

ARGUMENTS = range(12)


@dataclass
class Program:
    """One function in both languages. Its values stay small and positive, so that `%` means the same in both."""

    chance: random.Random
    hone: list[str] = field(default_factory=list)
    python: list[str] = field(default_factory=list)
    names: int = 0

    def add(self, depth: int, hone: str, python: str) -> None:
        self.hone.append("  " * depth + hone)
        self.python.append("  " * depth + python)

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def term(self, scope: list[str]) -> str:
        name = self.chance.choice(scope)
        return f"{name}[{self.chance.randrange(3)}]" if name.startswith("a") else name

    def number(self, scope: list[str]) -> str:
        if self.chance.random() < 0.2:
            return str(self.chance.randrange(9))
        return f"({self.term(scope)} * 3 + {self.term(scope)} + {self.chance.randrange(9)}) % 101"

    def condition(self, scope: list[str]) -> str:
        return f"({self.term(scope)} + {self.term(scope)}) % {self.chance.randint(2, 4)} == 0"

    def declare(self, depth: int, scope: list[str]) -> None:
        arrays = [name for name in scope if name.startswith("a")]
        if self.chance.random() < 0.7:
            name, value = self.fresh("v"), self.number(scope)
            self.add(depth, f"var {name} = {value};", f"{name} = {value}")
        else:
            name, value = self.fresh("a"), self.chance.choice([*arrays, f"[{self.number(scope)}, 1, 2]"])
            self.add(depth, f"var {name} = {value};", f"{name} = list({value})")
        scope.append(name)

    def nest(self, depth: int, scope: list[str], in_loop: bool) -> None:
        kind = self.chance.randrange(6)
        if kind == 0:
            name, end = self.fresh("k"), f"{self.term(scope)} % 5"
            self.add(depth, f"for {name} in 0..{end} {{", f"for {name} in range({end}):")
            self.block(depth + 1, [*scope, name], True)
        elif kind == 1:
            name = self.fresh("k")
            self.add(depth, f"var {name} = 0;", f"{name} = 0")
            self.add(depth, f"while {name} < 4 {{", f"while {name} < 4:")
            self.add(depth + 1, f"{name} += 1;", f"{name} += 1")
            self.block(depth + 1, [*scope, name], True)
        else:
            test = self.condition(scope)
            self.add(depth, f"if {test} {{", f"if {test}:")
            self.block(depth + 1, scope, in_loop)
            if kind == 2:
                test = self.condition(scope)
                self.add(depth, f"}} else if {test} {{", f"elif {test}:")
                self.block(depth + 1, scope, in_loop)
            if self.chance.random() < 0.5:
                self.add(depth, "} else {", "else:")
                self.block(depth + 1, scope, in_loop)
        self.add(depth, "}", "")

    def block(self, depth: int, outer: list[str], in_loop: bool) -> None:
        scope = list(outer)
        self.declare(depth, scope)
        for _ in range(self.chance.randint(2, 5) if depth < 3 else self.chance.randint(0, 2)):
            if depth < 5 and self.chance.random() < 0.55:
                self.nest(depth, scope, in_loop)
            else:
                line = f"{self.term([name for name in scope if name[0] in 'va'])} = {self.number(scope)}"
                self.add(depth, f"{line};", line)
        if depth == 1 or self.chance.random() < 0.3:
            everything = " + ".join(f"sum({name})" if name.startswith("a") else name for name in scope)
            returns = [f"return {everything}"] + ([] if depth == 1 else [f"return {self.chance.randrange(9)}"])
            line = self.chance.choice(returns + (["break", "continue"] * 2 if in_loop else []))
            self.add(depth, f"{line};", line)


def case_text(seed: int) -> str:
    program = Program(random.Random(seed))
    program.block(1, ["x"], False)
    functions: dict[str, Callable[[int], int]] = {}
    exec("\n".join(["def f(x):", *program.python]), functions)
    given = json.dumps(list(ARGUMENTS)).replace(" ", "")
    expected = json.dumps([functions["f"](x) for x in ARGUMENTS]).replace(" ", "")
    head = f"fn case{seed}(xs: i64[n]) -> i64[n] {{ return map(xs, x => {{"
    return "\n".join([f"// test: case{seed} {given} -> {expected}", head, *program.hone, "}); }", ""])


class ControlFlow(CommandTest):
    def test_agrees_with_python(self) -> None:
        # Each of these seeds is a batch of programs.
        start, stop = map(int, os.environ.get("HONE_RANDOM_SEEDS", "0..10" if SLOW else "0..1").split(".."))
        for first in range(200 * start, 200 * stop, 200):
            self.write("flow.hone", "\n".join(case_text(seed) for seed in range(first, first + 200)))
            self.assertEqual(self.hone("test", "flow.hone").stdout, "200 passed, 0 failed\n")


if __name__ == "__main__":
    unittest.main()
