"""Differentiates random programs: against finite differences, forward against reverse, and devices against `ref`.

HONE_SEEDS and HONE_FIRST_SEED choose the programs, and HONE_TEST_DEVICES names devices that are to run them all.
"""

import os
import random
import unittest
from dataclasses import dataclass, field

from support.derivatives import NAMED, DerivativeTest, inputs

FIRST, COUNT = int(os.environ.get("HONE_FIRST_SEED", "0")), int(os.environ.get("HONE_SEEDS", "16"))
STATE = "var (p, q, r, s, y, z) = (a, b, u, v, x, w); var grown = [a];"
TOTAL = "return p + sin(q) + weighed(r) + weighed(s * s) + weighed(reshape(y + z * y, -1)) + weighed(grown);"


@dataclass
class Program:
    """`p` and `q` are numbers, `r` and `s` rows, and `y` and `z` matrices. All stay small, for exact differences."""

    chance: random.Random
    rows: list[str] = field(default_factory=list)  # the indices in scope that are below `n`
    columns: list[str] = field(default_factory=list)  # and below `m`
    numbers: list[str] = field(default_factory=list)
    names: int = 0

    def one(self, *choices: str) -> str:
        """Only the choice that is taken is filled in."""
        made = self.chance.choice(choices)
        while "{" in made.replace("{{", ""):
            before, _, rest = made.replace("{{", "\0").partition("{")
            kind, _, after = rest.partition("}")
            made = (before + getattr(self, kind)().replace("{", "\0") + after).replace("\0", "{{")
        return made.replace("{{", "{")

    def fresh(self) -> str:
        self.names += 1
        return f"k{self.names}"

    def index(self, scope: list[str], size: str) -> str:
        if not scope or self.chance.random() < 0.1:
            return self.one("0", "1", f"{size} - 1", f"{size} / 2")
        i = self.chance.choice(scope + scope[-1:])
        moved = [
            f"max({i} - 1, 0)",
            f"min({i} + 1, {size} - 1)",
            f"({i} + 1) % {size}",
            f"{size} - 1 - {i}",
            f"{i} / 2",
        ]
        return self.one(*[i] * 9, *moved, f"keys[{i} % m] % {size}", f"({i} > 0 ? {i} - 1 : {size} - 1)")

    def i(self) -> str:
        return self.index(self.rows, "n")

    def j(self) -> str:
        return self.index(self.columns, "m")

    def within(self, scope: list[str], form: str, part: str) -> str:
        """`form` binds the index `$` in `#`."""
        name = self.fresh()
        scope.append(name)
        inner = getattr(self, part)()
        scope.pop()
        return form.replace("$", name).replace("#", inner)

    def goes_on(self) -> bool:
        self.names += 1
        return self.chance.random() < 0.65 - 0.1 * len(self.rows + self.columns) - self.names / 400

    def condition(self) -> str:
        return self.one("w[{i}, {j}] > 0", "{number} > 0.123", "{j} > {i}", "keys[{j}] % 2 == 0")

    def number(self) -> str:
        if not self.goes_on():
            return self.one(
                "p", "q", "r[{j}]", "s[{j}]", "y[{i}, {j}]", "y[{i}, {j}]", "z[{i}, {j}]", "u[{j}]", *self.numbers
            )
        kind = self.chance.randrange(12)
        if kind == 0:
            limit = self.one("m", "m", "{j}", "3")
            return self.within(self.columns, f"sin(sum(tabulate({limit}, $ => #)))", "number")
        if kind == 1:
            name = self.fresh()
            self.numbers.append(name)
            loop = self.within(
                self.rows, f"for $ in 0..{self.one('n', '{i}')} {{ {name} = sin({name} + #); }}", "number"
            )
            self.numbers.pop()
            return f"(() => {{ var {name} = {self.number()}; {loop} return {name}; }})()"
        if kind == 2:
            return self.one("mean({row})", "maximum({row} + w[0])", "prod(cos({row}))", "{row}[{j}]", "mean({matrix})")
        smooth = ["sin({number} + {number})", "({number} * tanh({number}))", "({number} / (2 + sin({number})))"]
        return self.one(
            *smooth, *smooth, "({condition} ? {number} : {number})", "max({number}, 0.123)", "log1p({number} ** 2)"
        )

    def row(self) -> str:
        if not self.goes_on():
            return self.one("r", "s", "v", "y[{i}]", "z[{i}]")
        if self.chance.random() < 0.4:
            return self.within(self.columns, "tabulate(m, $ => #)", "number")
        return self.one(
            *["sin({row} + {row})", "({row} * cos({number}))", "sin(cumsum({row}))", "roll({row}, 2)", "flip({row})"],
            *["sort({row} + w[1])", "mean({matrix}, axis=0)", "sin({matrix}[.., 1] @ {matrix})", "{row}[keys]"],
            *["scan(cos({row}), 1, (c, d) => c * d)", "sin(scatter({row}, keys, {row}, (c, d) => c + d))"],
            *["scatter({row}, keys, {row})", "concat({row}[2..], {row}[..2])", "({condition} ? {row} : {row})"],
        )

    def matrix(self) -> str:
        if not self.goes_on():
            return self.one("y", "y", "z", "x")
        if self.chance.random() < 0.5:
            return self.within(self.rows, "tabulate(n, $ => #)", "row")
        return self.one("sin({matrix} + {row})", "({matrix} * cos({matrix}))", "reshape(transpose({matrix}), n, m)")

    def assignment(self) -> str:
        return self.one(
            *["p = {number};", "q += 0.1 * sin({number});", "r = {row};", "(r, s) = (s, {row});", "y = {matrix};"],
            *[
                "r[{j}] = {number};",
                "s[{j}] += 0.1 * sin({number});",
                "y[{i}, {j}] = {number};",
                "z[{i}, {j}] *= cos({number});",
            ],
            *[
                "y[{i}] = {row};",
                "z[.., {j}] = {matrix}[.., 0];",
                "r[1..m - 1] = sin(r[2..] - s[..m - 2]);",
                "(y, z) = (z, y);",
            ],
            *[
                "y[1.., 1..] = sin(y[1.., ..m - 1] + z[..n - 1, 1..]);",
                "if len(grown) < 5 {{ grown = concat(grown, [{number}]); }",
            ],
        )

    def block(self) -> str:
        return " ".join(self.statement() for _ in range(self.chance.randint(1, 3)))

    def statement(self) -> str:
        if not self.goes_on():
            return self.assignment()
        kind = self.chance.randrange(6)
        if kind == 0:
            return self.one("if {condition} {{ {block} }", "if {condition} {{ {block} } else {{ {block} }")
        scope, size = (self.rows, "n") if self.chance.random() < 0.5 else (self.columns, "m")
        bounds = self.one(
            f"0..{size}", f"0..{size}", f"1..{size} by 2", f"{size} - 1..-1 by -1", f"0..{self.index(scope, size)}"
        )
        if kind == 1:
            return self.within(scope, f"for $ in {bounds} {{ if {self.condition()} {{ break; }} # }}", "block")
        if kind == 2:
            return self.within(scope, f"var $ = 0; while $ < {size} && p < 0.9 {{ # $ += 1; }}", "block")
        return self.within(scope, f"for $ in {bounds} {{ # }}", "block")


def program(seed: int) -> str:
    made = Program(random.Random(seed))
    return "\n".join([STATE, *(made.statement() for _ in range(3)), TOTAL])


class RandomTest(DerivativeTest):
    def test_programs(self) -> None:
        for seed in range(FIRST, FIRST + COUNT):
            with self.subTest(seed=seed):
                self.define(program(seed))
                self.check_first(
                    inputs(3 + seed % 3, 5 + seed % 7, seed), NAMED or ["cpu"] * (len(program(seed)) < 650)
                )
                if len(program(seed)) < 800:
                    self.check_second(inputs(3, 4, seed))


if __name__ == "__main__":
    unittest.main()
