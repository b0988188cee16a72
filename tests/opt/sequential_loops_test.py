"""Runs random loops of small steps, and random wavefronts, in each form that the optimiser has for them.

The interpreter runs the forms for GPUs, and finds their races. Floats hold small integers, so all results are equal.
"""

import os
import random
import subprocess
import unittest
from collections import Counter
from dataclasses import dataclass, field

from support.command import BUILD, SLOW, CommandTest

DEVICES = os.environ.get("HONE_TEST_DEVICES", "cpu opencl" if SLOW else "cpu").split()
INTERPRETED = ["as-cuda:2", "as-cuda:3", "as-cuda:3:any", "as-opencl:2", "as-cpu:2", "as-cpu:3"]
START = """fn noise(i: i64) -> i64 { return (i * 2654435761 >> 7) % 19; }
fn main(n: i64, m: i64) -> (i64[_], i64[_], i64[_], f64[_], i64[_, _], i64[_, _], i64[_]) {
  let x = tabulate(n, noise);
  let w = tabulate(m, n, (i, j) => noise(i * n + j + 5));
  var y = x * 3; var z = flip(x); var v = x ^ 5; var f = f64(x);
  var a = w + 1; var b = w * 2;
  var s = 1; var t = 2; var best = 3; var at = -1;"""
END = "  return (y, z, v, f, a, b, [s, t, best, at]);\n}\n"


@dataclass
class Writer:
    chance: random.Random
    lines: list[str] = field(default_factory=list)

    def one(self, *choices: str) -> str:
        return self.chance.choice(choices)

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{len(self.lines)}"


@dataclass
class Steps(Writer):
    """A loop of steps on rows of `n` and tables of `m` by `n`. Every turn's index is below both."""

    turns: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=lambda: ["y", "z", "v"])
    strays: bool = False

    def place(self) -> str:
        k = self.one(*self.turns)
        return self.one(k, k, "0", "n - 1", f"n - 1 - {k}", "mod(s, n)")

    def scalar(self) -> str:
        k, row = self.one(*self.turns), self.one(*self.rows)
        plain = ["s", "t", k, "3", f"{row}[{self.place()}]", f"a[{k}, {self.place()}]"]
        totals = [
            f"sum({row} & 255)",
            f"sum({row}[..{k}] & 63)",
            f"reduce({self.row()}, 0, max)",
            f"argmax({row})",
            "sum((a & 7) * (b & 7))",
            "i64(sum(f))",
            f"reduce(tabulate(n, i => ({row}[i] | 1, x[i])), (1, 0), (p, q) => (p.0 * q.0, p.1 * q.0 + q.1)).1",
        ]
        return self.one(*plain, *plain, *totals)

    def row(self) -> str:
        p, q, k = self.one(*self.rows), self.one(*self.rows), self.one(*self.turns)
        return self.one(
            f"{p} * 3 + {q}",
            f"({p} ^ x) + s",
            f"flip({p}) - {q}",
            f"tabulate(n, i => {p}[max(i - 1, 0)] + {q}[min(i + 1, n - 1)] + i)",
            f"tabulate(n, i => {p}[mod({q}[i], n)])",
            f"a[{k}] + {p}",
            f"tabulate(n, j => sum((a[.., j] & 15) * (w[.., {k}] & 3))) + {p}",
            f"tabulate(n, j => sum(tabulate(m + 30, i => {p}[(i + j) % n] & 7)))",
            "x",
        )

    def step(self) -> list[str]:
        p, q = self.chance.sample(["y", "z", "v"], 2)
        k, other, name = self.one(*self.turns), self.one(*self.rows), self.fresh("c")
        steps = [
            *[[f"{p} = {self.row()};"]] * 4,
            *[[f"{self.one('s', 't')} {self.one('=', '+=', '^=')} {self.scalar()};"]] * 3,
            [f"{p}[{self.place()}] {self.one('=', '+=')} {self.scalar()};"],
            [f"({p}, {q}) = ({q}, {p});"],
            [f"{p} = {other};"],
            [f"{p}[..{k}] += flip({other}[..{k}]);"],
            [f"{p}[{k}..] = {other}[..n - {k}] * 3;"],
            [f"{p}[1..n - 1] = {p}[..n - 2] + {p}[2..];"],
            [f"a[{k}] {self.one('=', '+=')} {self.row()};"],
            [f"a[.., {self.place()}] = b[.., {self.place()}] + {self.scalar()};"],
            [f"a[{k} + 1.., {k} + 1..] -= outer(a[{k} + 1.., {k}], a[{k}, {k} + 1..]);"],
            ["(a, b) = (tabulate(m, n, (i, j) => a[max(i - 1, 0), j] + b[i, min(j + 1, n - 1)]), a);"],
            [f"b[.., 0] = tabulate(m, i => sum((a[i] & 15) * ({other} & 15)));"],
            [f"f = floor(0.5 * (f + flip(f))) + f64({other} & 3);"],
            [f"for i in 1..n {{ {p}[i] = {p}[i - 1] * 3 + {other}[i]; t = t * 5 + {p}[i]; }}"],
            [f"for i in 0..n {{ if {other}[i] % 7 == 0 {{ at = i; break; }} }}"],
            [f"let {name} = {p};", f"{p}[{self.place()}] = s;", f"if {self.scalar()} % 3 == 0 {{ {p} = {name}; }}"],
            [f"let {name} = reshape(a, m * n);", f"s += {name}[mod(t, m * n)];"],
            [f"print({k}, s);"],
            [f"if {self.scalar()} % 11 == 0 {{ {self.one('break', 'continue')}; }}"],
        ]
        if self.strays and self.sometimes(0.3):
            self.strays = False
            shifted = f"tabulate(n, i => {other}[i + {k} / 2])"
            return [self.one(f"best += {other}[{k} * n / 2];", f"best += sum({shifted} & 7);")]
        return self.chance.choice(steps)

    def block(self, count: int) -> None:
        known = len(self.rows)
        for _ in range(count):
            kind = self.chance.randrange(12)
            if kind == 0 and len(self.turns) < 2:
                self.loop()
            elif kind == 1 and len(self.lines) < 14:
                self.lines.append(f"if {self.scalar()} % 2 == 0 {{")
                self.block(self.chance.randint(1, 2))
                self.lines.append("} else {")
                self.block(self.chance.randint(0, 1))
                self.lines.append("}")
            elif kind == 2:
                name = self.fresh("r")
                self.lines.append(f"let {name} = {self.one(self.row(), *self.rows)};")
                self.rows.append(name)
            else:
                self.lines += self.step()
        del self.rows[known:]

    def loop(self) -> None:
        k, stop = self.fresh("k"), "min(min(m, n), 5)"
        if self.turns or self.sometimes(0.7):
            start = self.one("0", "0", "1", *self.turns)
            self.lines.append(f"for {k} in {start}..{stop} by {self.one('1', '1', '2')} {{")
        else:
            self.lines.append(f"var turn = 0; while turn < {stop} && sum(y & 3) != 7 {{ let {k} = turn; turn += 1;")
        self.turns.append(k)
        self.block(self.chance.randint(2, 6 if len(self.turns) == 1 else 3))
        self.turns.pop()
        self.lines.append("}")


@dataclass
class Wavefront(Writer):
    """A nest over rows 2..m - 2 and columns 2..n - 2."""

    def near(self, name: str, reach: list[int]) -> str:
        return f"{name} + {self.chance.choice(reach)}"

    def cell(self, rolls: bool) -> str:
        i, j = self.near("i", [-2, -1, -1, 0, 0, 1]), self.near("j", [-2, -1, -1, 0, 0, 1, 2])
        if self.sometimes(0.1):
            far = ["sum(a[i, ..j] & 7)", "sum(a[..i, j] & 7)", "a[i, 2]", "a[2, j]", "a[i - 1, n - 1 - j]", "y[i % n]"]
            return self.one(*far, "a[j % m, j]", "a[i - 1, mod(x[j], n)]", "left")
        return self.one(f"y[{j}]", f"z[{j}]", f"w[{i}, {j}]") if rolls else f"{self.one('a', 'a', 'b', 'w')}[{i}, {j}]"

    def value(self, rolls: bool) -> str:
        return f"{self.cell(rolls)} * 3 + max({self.cell(rolls)}, {self.cell(rolls)})"

    def line(self, start: str, stop: str, rolls: bool) -> None:
        target = (
            self.one("z[j]") if rolls else self.one("a[i, j]", "a[i, j]", "a[i, j]", "b[i, j]", "a[i, j + 1]", "y[j]")
        )
        if not rolls and self.sometimes(0.25):
            value = self.value(False).replace("left", "s")
            self.lines.append(f"a[i, {start}..{stop}] = map(iota({stop} - {start}) + {start}, j => {value});")
            return
        chain = "z[j - 1]" if rolls else self.one("a[i, j - 1]", "a[i, j - 1]", "left")
        self.lines += [f"for j in {start}..{stop} {{", f"let c = ({self.value(rolls)} + {chain} * 5) & 1023;"]
        extras = [f"if c % 3 == 0 {{ {target} = c; }} else {{ {target} = -c; }}", f"if c > 99 {{ {target} += c; }}"]
        self.lines.append(self.one(f"{target} = c;", f"{target} = c;", *extras))
        tallies = ["left = left * 3 + c;", "t += c;", "t = max(t, c);", "if c > best { best = c; at = i * n + j; }"]
        self.lines += [self.one(*tallies, "if c >= best { best = c; at = j; }", "f[j] += f64(c);", "", "", ""), "}"]

    def loop(self) -> None:
        rolls, repeats = self.sometimes(0.3), self.sometimes(0.2)
        self.lines += ["for again in 0..m % 3 + 1 {"] * repeats + ["for i in 2..m - 2 {"]
        self.lines.append(f"var left = {self.one('i', 'a[i, 1]', 'a[i - 1, 2]', 'x[i % n]')};")
        is_fresh = rolls and self.sometimes(0.5)
        self.lines.append("var z = x + i;" if is_fresh else "z[1] = i;" if rolls else self.one("", "a[i, 1] = i;"))
        middle = "clamp(i, 2, n - 2)" if self.sometimes(0.3) else "i"
        spans = [[("2", "n - 2")]] * 3 + [[("2", "n - 2")] * 2, [("2", middle)], [("2", middle), (middle, "n - 2")]]
        for start, stop in self.chance.choice(spans):
            self.line(start, stop, rolls)
        self.lines.append(self.one("", "", "b[i, n - 1] = left;", "a[i, i] += a[i, i - 1];", "v[i] = a[i, n - 3];"))
        self.lines += ["y = z;" if is_fresh else "(y, z) = (z, y);"] * rolls + ["}"] * (1 + repeats)


@dataclass
class Substitution(Writer):
    """Each turn reduces over the results so far, or nearly so."""

    def loop(self) -> None:
        is_down = self.sometimes(0.4)
        span = (
            self.one("i + 1..", "i + 1..", "i + 2..", "i..") if is_down else self.one("..i", "..i", "1..i", "..i + 1")
        )
        target = self.one("y[i]", "y[i]", "y[i]", "y[i - 1]", "y[i + 1]")
        terms = self.one(f"(x[{span}] + i) * y[{span}]", f"flip(x[{span}]) * y[{span}] + z[{span}]", f"y[{span}] ^ s")
        total = self.one(f"sum(({terms}) & 255)", f"reduce({terms}, 0, max)")
        self.lines.append("for i in n - 3..0 by -1 {" if is_down else "for i in 1..n - 2 {")
        self.lines.append(self.one("", "", "z[i] = y[i] + 1;", "y[i] += 1;", "s += 1;"))
        self.lines += [f"{target} = (x[i] - {total}) % 1000;", self.one("", "t += y[i];", "z[i] = i;"), "}"]


def program_of(seed: int) -> tuple[str, list[tuple[int, int]]]:
    """The text, and each `n` and `m` to run it with."""
    chance = random.Random(seed)
    if seed % 8 == 7:
        solver = Substitution(chance)
        solver.loop()
        return "\n".join([START, *solver.lines, END]), [(4, 1), (150, 1)]
    writer = Wavefront(chance) if seed % 2 else Steps(chance, strays=chance.random() < 0.2)
    writer.loop()
    sizes = [(6, 5), (23, 19)] if seed % 2 else [(3, 2), (chance.choice([33, 131, 400]), 6)]
    return "\n".join([START, *writer.lines, END]), sizes


class SequentialLoops(CommandTest):
    def compare(self, text: str, n: int, m: int, forms: list[str]) -> set[str]:
        """Gives the schedules that the interpreter has run."""
        command = [str(BUILD / "loop_forms"), self.write("loop.hone", text), str(n), str(m), "ref", *forms]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300, check=False)
        self.assertEqual(done.returncode, 0, done.stderr + text)
        expected, *found = done.stdout.splitlines()
        self.assertTrue("failed" not in expected or "out of bounds" in expected, expected + text)
        for form, line in zip(forms, found, strict=True):
            self.assertEqual(line, expected, f"as {form}, with n = {n} and m = {m}:\n{text}")
        return set(done.stderr.split())

    def test_agree_with_the_reference(self) -> None:
        start, stop = map(int, os.environ.get("HONE_RANDOM_SEEDS", "0..60" if SLOW else "0..16").split(".."))
        seen: Counter[str] = Counter()
        for seed in range(start, stop):
            text, (small, large) = program_of(seed)
            # The devices that stand in for GPUs are slow to compile.
            named = "HONE_TEST_DEVICES" in os.environ
            devices = [name for name in DEVICES if name != "ref" and (named or seed % (4 if name == "cpu" else 10) < 2)]
            forms = INTERPRETED if "ref" in DEVICES or not named else []
            with self.subTest(seed=seed):
                self.compare(text, *small, forms)
                on_devices = [f"{name}:{team}" for name in devices for team in ((2, 3) if name == "cuda" else (3,))]
                seen.update(self.compare(text, *large, forms + on_devices))
        print(seen)
        for schedule in ("block_loop", "grid_loop", "front") if forms and stop - start >= 16 else ():
            self.assertGreater(seen[schedule], 1, schedule)


if __name__ == "__main__":
    unittest.main()
