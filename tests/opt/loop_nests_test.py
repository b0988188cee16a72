"""Runs random nests of loops over arrays on every test device, against the reference.

All values are integers, so the results must be equal however the loops are raised, fused and regrouped.
"""

import json
import os
import random
import subprocess
import unittest
from dataclasses import dataclass, field

from support.command import HONE, SLOW, CommandTest

DEVICES = os.environ.get("HONE_TEST_DEVICES", "cpu opencl" if SLOW else "cpu").split()
BATCH = 10
# By the depth of a program's nests: a size at which they are worth running in parallel.
LARGE = {1: 260, 2: 190, 3: 33, 4: 13, 5: 8}
# `keys` holds indices, `flat` has `n * n + 2 * n` elements, and `m <= n`.
SIZED = "x: i64[n], keys: i64[n], var y: i64[n], var z: i64[n], var a: i64[n, n], var b: i64[n, n]"
UNSIZED = "x: i64[n], keys: i64[_], var y: i64[_], var z: i64[_], var a: i64[_, _], var b: i64[_, _]"
LOCALS = "var s = m; var t = 1; var best = 0; var at = -1; var chosen = m / 2; var count = 0; var strays = 0;"
RESULTS = "(i64[_], i64[_], i64[_, _], i64[_, _], i64[_], i64[_])"
STARTS = ["y = fill(n, 0);", "z = y;", "y = x;", "b = a;", "a = fill(n, n, 0);", "b = transpose(a);"]
MAPPED = """let digest = v => reduce(reshape(v, -1) * (iota(len(reshape(v, -1))) + 1), 0, (p, q) => p + q); \
return tabulate(3, r => { let all = nest(x + r, keys, y, z, a, b, flat, m); \
return digest(all.0) + 3 * digest(all.1) + 5 * digest(all.2) + 7 * digest(all.3) + 9 * digest(all.4) - digest(all.5); \
});"""


@dataclass
class Index:
    """An expression that is at least `low`, and at most `n - 1 - high`."""

    text: str
    low: int = 0
    high: int = 0


@dataclass
class Program:
    """One function. No statement runs where `n` is 0, and only a stray index can be out of bounds."""

    chance: random.Random
    may_stray: bool
    lines: list[str] = field(default_factory=list)
    indices: list[Index] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    has_strayed: bool = False
    depth: int = 1

    def one(self, *choices):
        return self.chance.choice(choices)

    def sometimes(self, share: float) -> bool:
        return self.chance.random() < share

    def add(self, *lines: str) -> None:
        self.lines += ["  " * (1 + len(self.indices)) + line for line in lines]

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{len(self.lines)}"

    def some_index(self) -> Index:
        return self.indices[-1] if self.sometimes(0.5) else self.chance.choice(self.indices)

    def index(self, around: Index | None = None) -> str:
        around = around or self.some_index()
        i, offset = around.text, self.chance.randint(-around.low, around.high)
        if self.sometimes(0.8):
            return f"{i} + {offset}" if offset and self.sometimes(0.6) else i
        ends = ["0", "n - 1", "n / 2", f"n - 1 - {i}", f"max({i} - 1, 0)", f"min({i} + 2, n - 1)"]
        return self.one(*ends, f"keys[{i}]", f"keys[{i}]", f"{i} / 2", f"({i} + 1) % n", f"{i} % 3")

    def pair(self) -> tuple[Index, Index]:
        if len(self.indices) == 1:
            return self.indices[0], self.indices[0]
        first, second = sorted(self.chance.sample(range(len(self.indices)), 2), reverse=self.sometimes(0.25))
        return self.indices[first], self.indices[second]

    def place(self) -> str:
        i, j = map(self.index, self.pair())
        if self.sometimes(0.15):
            shapes = [f"({i}) * n + {j}", f"({i}) * m + {j}", f"2 * ({i})", f"2 * ({i}) + 1", f"3 * ({j})"]
            return f"flat[{self.one(*shapes, f'{i} + {j}', f'{i} + m', f'{i} + n - ({j})', f'({i}) * m')}]"
        if self.sometimes(0.55 if len(self.indices) > 1 else 0.15):
            return f"{self.one('a', 'a', 'b')}[{i}, {j}]"
        return f"{self.one('y', 'y', 'z')}[{self.index()}]"

    def stretches(self) -> list[str]:
        """Slices of one length."""
        self.depth = max(self.depth, len(self.indices) + 1)
        i, j = self.some_index().text, self.index()
        spans = self.chance.choice(
            [[".."], [".."], [".. by -1", ".."], ["1..", "..n - 1"], [f"..{i}", f"n - {i}.."], [f"{i} + 1.."]]
            + [["..m", "n - m.."], [".. by 2"], [f"{i}..min({i} + 2, n)"]]
        )
        rows = ["y[{}]", "z[{}]", f"a[{i}, {{}}]", f"a[{j}, {{}}]", f"b[{i}, {{}}]", f"a[{{}}, {j}]"]
        slices = [row.format(span) for row in rows for span in spans]
        return slices + [f"flat[{i} * n..{i} * n + n]", f"flat[{i}..{i} + n]"] * (spans == [".."])

    def term(self) -> str:
        kind = self.chance.randrange(40)
        if kind < 14:
            return f"x[{self.index()}]"
        if kind < 27:
            return self.place()
        if kind < 33:
            return self.one(*self.numbers, *self.numbers, self.some_index().text, "m", "3")
        if kind < 37:
            return self.one("s", "s", "t", "count", "best")
        whole = self.one("x", "y", "z", self.one(*self.stretches()))
        return self.one(f"sum({whole} & 255)", f"reduce({whole}, -9, max)")

    def number(self) -> str:
        if self.sometimes(0.45):
            return self.term()
        u, v = self.term(), self.term()
        return self.one(f"{u} + {v}", f"{u} - {v}", f"{u} * {v}", f"{u} * 3 + {v}", f"max({u}, {v})", f"({u} ^ {v})")

    def condition(self) -> str:
        i, j = (index.text for index in self.pair())
        by_index = [f"{i} % 2 == 0", f"{i} < {j}", f"{i} != {j}", f"{i} == {j}", f"{j} >= m", f"{i} == m", "m > 1"]
        test = self.one(*by_index) if self.sometimes(0.5) else f"{self.term()} {self.one('<', '>', '>=')} {self.term()}"
        return f"{test} {self.one('&&', '||')} {self.condition()}" if self.sometimes(0.15) else test

    def assign(self) -> None:
        self.add(f"{self.place()} {self.one('=', '=', '=', '=', '+=', '+=', '-=', '^=', '*=')} {self.number()};")

    def assign_slice(self) -> None:
        slices = self.stretches()
        value = self.one(self.term(), self.one(*slices), f"{self.one(*slices)} * {self.term()} + {self.one(*slices)}")
        self.add(f"{self.one(*slices)} {self.one('=', '=', '+=', '-=')} {value};")

    def carry(self) -> None:
        v, i, order = self.number(), self.some_index().text, self.one("<", "<=", ">", ">=")
        sums = [f"s += {v};", f"s += {v};", f"s -= {v};", f"s = {v} - s;", f"s ^= {v};", f"t *= {v};"]
        others = [f"t = {v};", f"s = s * 3 + {v};", "count += 1;", "count += m;", "(s, t) = (t, s);"]
        extremes = [f"best = {self.one('min', 'max')}(best, {v});", f"if {v} {order} best {{ best = {v}; }}"]
        places = [f"if {v} {order} best {{ best = {v}; at = {i}; }}", f"if {self.condition()} {{ at = {i}; }}"]
        key, mask = self.one("{}", "abs({})", "-{}"), self.condition()
        masked = [
            f"if ({mask}) && {v} {order} best {{ best = {v}; at = keys[{i}]; }}",
            f"if {mask} {{ if {v} {order} best {{ best = {v}; t = {self.number()}; }} }}",
            f"if {key.format(f'x[{i}]')} {order} {key.format('x[chosen]')} {{ chosen = {i}; }}",
        ]
        self.add(self.one(*sums, *others, *extremes, *places, *places, *masked, *masked))

    def idiom(self) -> None:
        v, i, p, q = self.number(), self.some_index().text, self.place(), self.place()
        old, bucket = self.fresh("old"), f"{self.one('y', 'z')}[{self.one(f'keys[{i}]', f'mod({self.term()}, n)')}]"
        idioms = [
            [f"{bucket} += {v};"],
            [f"{bucket} = max({bucket}, {v});"],
            [f"if {v} {self.one('<', '>=')} {bucket} {{ {bucket} = {v}; }}"],
            [f"s += {v};", f"{p} = s;"],
            [f"{p} = s;", f"s += {v};"],
            [f"{p} = {v} - t;", f"t = {v};"],
            [f"({p}, {q}) = ({q}, {p});"],
            [f"let {old} = {p};", f"{p} = {v};", f"s += {self.number()};", f"{p} = {old};"],
            [f"{p} += x[{i}];", f"{q} = {v};", f"{p} -= x[{i}];"],
            [f"if {self.condition()} {{ list = concat(list, [{v}]); }}"],
            [f"list = concat(list, [{v}, {self.one(i, 'len(list)')}]);"],
            [f"if ({self.condition()}) && 0 <= count && count < n {{ z[count] = {v}; count += 1; }}"],
        ]
        if len(self.indices) == 1:
            idioms.append([f"if {self.condition()} {{ flat[mod(count, n)] = {v}; count += 1; }}"])
        self.add(*self.chance.choice(idioms))

    def alias(self) -> None:
        name, array = self.fresh("before"), self.one("y", "z")
        self.depth = max(self.depth, len(self.indices) + 1)
        # To replace an array would leave a stray write to it unused.
        if not self.may_stray and self.sometimes(0.4):
            self.add(self.one("(y, z) = (z, y);", "y = z;", f"z = y + {self.term()};", f"y = y * 3 + {self.term()};"))
            return
        self.add(f"{self.one('let', 'var')} {name} = {array};", f"{array}[{self.index()}] = {self.number()};")
        self.numbers.append(f"{name}[{self.index()}]")
        self.statement()
        if not self.may_stray and self.sometimes(0.3):
            self.add(f"{array} = {name};")

    def stray(self) -> None:
        i, j = (index.text for index in self.pair())
        at = self.one(f"{i} + 1", f"{j} - 1", f"{i} + {j}", f"2 * {j}", f"{j} + m", "m", f"keys[{j}] + 1", f"n - {i}")
        self.has_strayed = True
        reads = [f"strays += x[{at}];", f"strays += a[{i}, {at}];", f"strays += 99 / ({at});"]
        self.add(self.one(*reads, f"spare[{at}] = {self.number()};", f"spare[{at}] += {self.number()};"))

    def branch(self) -> None:
        guarded, margin = self.some_index(), self.chance.randint(1, 2)
        low, high, kind = guarded.low, guarded.high, self.chance.randrange(5)
        if kind == 0:
            guarded.low = max(low, margin)
            self.add(f"if {guarded.text} >= {margin} {{")
        elif kind == 1:
            guarded.high = max(high, margin)
            self.add(f"if {guarded.text} + {margin} < n {{")
        else:
            self.add(f"if {self.condition()} {{")
        self.block()
        guarded.low, guarded.high = low, high
        if self.sometimes(0.3):
            self.add("} else {")
            self.block()
        self.add("}")

    def leave(self) -> None:
        exit = self.one("break", "continue", "continue", "return (y, z, a, b, flat, concat([s, strays], spare))")
        self.add(f"if {self.condition()} {{ {exit}; }}")

    def declare(self) -> None:
        name = self.fresh("v")
        self.add(f"var {name} = {self.one('0', self.number())};")
        if len(self.indices) < 3 and self.sometimes(0.6):
            self.loop(name)
            self.add(f"{self.place()} = {name};")
        self.numbers.append(name)

    def pure(self, *indices: str) -> str:
        """A number that no turn changes."""
        u, v = (self.one(*(f"{name}[{i}]" for i in indices for name in ("x", "keys")), *indices, "m") for _ in "uv")
        return self.one(u, f"{u} * {v}", f"{u} - {v}")

    def maybe(self, statement: str, *indices: str) -> str:
        return self.one(statement, statement, f"if {self.pure(*indices)} > 0 {{ {statement} }}")

    def pair_sums(self) -> None:
        span = self.one("0..n", "i + 1..n", "0..i", "0..i + 1", "i..m", "max(i - 2, 0)..i")
        op, wide = self.one("+=", "+=", "^="), self.sometimes(0.5)
        places = ["y[i]", "y[j]", "y[j]", "y[0]", "y[keys[j]]", "y[n - 1 - j]", "z[j]", "flat[i + j]", "flat[i + j]"]
        if wide:
            places = [f"a[{i}, {column}]" for i in "ijj" for column in ("0", "n - 1", "n / 2", "0..1")] + ["a[i, j]"]
        writes = [f"{self.one(*places)} {op} {self.pure('i', 'j')};" for _ in range(self.chance.randint(1, 4))]
        body = self.maybe(" ".join(self.maybe(write, "i", "j") for write in writes), "i", "j")
        after = self.one("", "", f"{places[0]} {op} x[i];")
        self.add(f"for i in {self.one('0..n', 'm..n', '1..m')} {{ for j in {span} {{", f"  {body}")
        self.add(self.one("", "", "  s += x[j] * i;"), f"}} {after} }}")

    def ragged(self) -> None:
        """The windows follow one another if their ends are sorted."""
        ends = self.fresh("ends")
        self.add(f"let {ends} = {self.one('sort(keys)', 'sort(keys)', 'keys')};")
        self.add("for i in 0..n - 1 {", f"  let lo = {ends}[i]; let hi = max({ends}[i + 1], lo);")
        if self.sometimes(0.6):
            self.lines[-1] = f"    let lo = {ends}[i]; let hi = {ends}[i + 1];"
        for _ in range(self.chance.choice([1, 1, 2])):
            v = self.pure("i", "p")
            scatters = [f"z[keys[p]] += {v};", f"z[keys[p]] = {v};", f"z[(p + i) % n] ^= {v};"]
            scatters.append(f"var q = keys[p]; while q > 0 {{ z[q] += {v}; s += q; q /= 2; }}")
            scatters.append(f"for q in 0..keys[p] % 4 {{ a[keys[p], q] += {v}; }}")
            own = [f"y[p] = y[p] * 3 + {v};", f"y[p] = {v};", "y[p + 1] -= y[p];", f"a[p, i] += y[p]; y[p] = {v};"]
            columns = f"for c in 0..min(m, 3) {{ for p in lo..hi {{ a[p, c] = a[p, c] * 3 + {v}; }} }}"
            span = self.one("lo..hi", "lo..hi", "lo..hi by 2", "hi - 1..lo - 1 by -1")
            loop = f"for p in {span} {{ {self.maybe(self.one(*scatters, *own), 'i', 'p')} }}"
            others = ["for p in lo + 1..hi { y[p] += y[p - 1]; }", "if lo <= hi { y[lo..hi] -= sum(y[lo..hi] & 7); }"]
            self.add("  " + self.one(self.maybe(loop, "i"), loop, loop, self.one(*others, columns)))
        self.add("}")

    def shifts(self) -> None:
        """What a turn reads is at a distance, or at a place, that only the data can tell."""
        (own, pivot), better = self.one(("y[j]", "y[k]"), ("a[i, j]", "a[i, k]")), self.one("<", ">")
        loops = [
            "for j in n - 1..k - 1 by -1 { y[j] = max(y[j], y[j - k] + x[i]); }",
            "for j in max(-x[i], 0)..min(n - x[i], n) { y[j] = y[j + x[i]] * 3 + j; }",
            "for j in min(n - x[i], n) - 1..max(-x[i], 0) - 1 by -1 { y[j] -= y[j + x[i]]; s += y[j]; }",
            f"for j in 0..n {{ if {pivot} + x[j] {better} {own} {{ {own} = {pivot} + x[j]; t = j; }} }}",
            "for g in 0..n - 2 * i by i + 1 + k % 4 { for j in g..g + i { y[j] += y[j + i]; y[j + i] ^= j; } }",
            "for r in 0..n { for j in 0..n { if a[r, k] + a[k, j] < a[r, j] { a[r, j] = a[r, k] + a[k, j]; } } }",
        ]
        self.add(f"for i in 0..min(n, 4) {{ let k = keys[i]; {self.one(*loops)} }}")

    def work_array(self) -> None:
        """Each turn may or may not write all that it reads."""
        c = self.fresh("work")
        first = self.one(f"{c}[0] = a[i, 0];", f"{c}[0] = i;", f"{c}[n - 1] = i;", f"if x[i] > 0 {{ {c}[0] = i; }}", "")
        span, back = self.one("1..n", "1..n", "1..m", "2..n", "n - 1..0 by -1"), self.one("j - 1", "j - 1", "j", "0")
        fills = [f"for j in {span} {{ {c}[j] = {c}[{back}] * 3 + a[i, j]; }}"] * 3
        fills += [f"{c}[1..] = a[i, 1..];", f"for j in n - 2..-1 by -1 {{ {c}[j] = {c}[j + 1] - a[i, j]; }}"]
        span = self.one("0..n", "0..m", "1..n", "n - 1..-1 by -1")
        use = f"for j in {span} {{ b[i, j] += {c}[{self.one('j', 'j', 'n - 1 - j', 'keys[j]')}]; }}"
        self.add(f"var {c} = x;", f"for i in 0..n {{ {first} {self.one(*fills)} {use} }}")

    def statement(self) -> None:
        if self.may_stray and not self.has_strayed and self.sometimes(0.4):
            self.stray()
            return
        kinds = [self.assign, self.assign_slice, self.carry, self.idiom, self.alias, self.branch, self.leave]
        nests = len(self.indices) < 3
        self.chance.choices([*kinds, self.declare, self.loop], [10, 3, 4, 4, 1, 3, 1, 2, 4 * nests])[0]()

    def block(self) -> None:
        known = len(self.numbers)
        for _ in range(self.chance.choice([1, 1, 1, 2, 2, 3]) if len(self.lines) < 16 else 1):
            self.statement()
        del self.numbers[known:]

    def loop(self, total: str = "") -> None:
        index = Index(self.fresh("j"), self.chance.choice([0, 0, 1, 2]), self.chance.choice([0, 0, 1, 2]))
        i, start, stop = index.text, str(index.low), f"{self.one('n', 'n', 'n', 'n', 'm')} - {index.high}"
        outer = self.some_index() if self.indices else Index("")
        low, high = outer.low, outer.high
        # Where a triangle's row has a turn, the outer index is further from the edge.
        if self.indices and self.sometimes(0.2):
            start, outer.high = f"{outer.text} + {index.low}", max(high, index.low + index.high)
        elif self.indices and self.sometimes(0.25):
            stop, outer.low = f"{outer.text} + 1 - {index.high}", max(low, index.low + index.high)
            index.high += high
        step, kind, last = self.one("1", "1", "1", "1", "1", "2", "3", "(m + 1)"), self.chance.randrange(10), ""
        if kind == 0:
            self.add(f"for narrow in i32({start})..i32({stop}) by i32({step}) {{", f"  let {i} = i64(narrow);")
        elif kind < 6:
            self.add(f"for {i} in {start}..{stop} by {step} {{")
        elif kind < 8:
            self.add(f"for {i} in {stop} - 1..{start} - 1 by -{step} {{")
        else:
            counter, rises = self.fresh("k"), kind == 8
            test = self.one(f"{counter} < {stop}", f"{counter} <= {stop} - 1") if rises else f"{counter} >= {start}"
            self.add(f"var {counter} = {start if rises else f'{stop} - 1'};", f"while {test} {{")
            self.add(f"  let {i} = {counter}; {counter} {'+=' if rises else '-='} {step};")
            last = self.one("", f" t += {counter};")
        self.indices.append(index)
        self.depth = max(self.depth, len(self.indices))
        is_perfect = not total and len(self.indices) < 3 and self.sometimes(0.35)
        if total:
            self.add(f"{total} += {self.number()};")
        if is_perfect:
            self.loop()
        if not (total or is_perfect) or self.sometimes(0.25):
            self.block()
        self.indices.pop()
        outer.low, outer.high = low, high
        self.add("}" + last)


def program_of(seed: int) -> tuple[str, list[tuple[int, int]]]:
    """The text, and each `n` and `m` to run it with."""
    chance = random.Random(seed)
    program = Program(chance, may_stray=chance.random() < 0.2)
    for _ in range(chance.choice([1, 1, 2])):
        if program.sometimes(0.3):
            program.depth = max(program.depth, 2)
            chance.choice([program.pair_sums, program.ragged, program.shifts, program.work_array])()
        else:
            program.loop()
    parameters = f"{program.one(SIZED, SIZED, UNSIZED)}, var flat: i64[_], m: i64"
    is_mapped = not program.may_stray and program.sometimes(0.2)
    lines = [
        f"fn {'nest' if is_mapped else 'main'}({parameters}) -> {RESULTS} {{",
        f"  {LOCALS} var list = fill(0, 0); var spare = x; {program.one('', '', '', *STARTS)}",
        *program.lines,
        "  return (y, z, a, b, flat, concat([s, t, best, at, chosen, count, strays], list, spare));",
        "}",
        f"fn main({parameters}) -> i64[3] {{ {MAPPED} }}" if is_mapped else "",
    ]
    if program.sometimes(0.12):
        return "\n".join([*lines, "const n: i64 = 5;"]), [(5, 0), (5, 2), (5, 5)]
    large = LARGE[program.depth + is_mapped]
    return "\n".join([*lines, ""]), [(0, 0), (1, 1), (2, 0), (5, 2), (7, 7), (large, large // 3)]


class LoopNests(CommandTest):
    def arguments(self, n: int) -> list[str]:
        shapes = {"x": [n], "keys": [n], "y": [n], "z": [n], "a": [n, n], "b": [n, n], "flat": [n * n + 2 * n]}
        for name, shape in shapes.items():
            path, chance = self.folder / f"{name}{n}.json", random.Random(f"{name}{n}")
            values = range(n) if name == "keys" else range(-9, 10)
            if not path.exists():
                rows = [chance.choices(values, k=shape[-1]) for _ in range(n if len(shape) == 2 else 1)]
                path.write_text(json.dumps(rows if len(shape) == 2 else rows[0]))
        return [f"{name}{n}.json" for name in shapes]

    def outcome(self, device: str, n: int, m: int) -> tuple[int, str, str]:
        command = [str(HONE), "run", "nest.hone", *self.arguments(n), str(m), "--device", device]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120, check=False)
        return done.returncode, done.stderr, done.stdout

    def compare(self, text: str, sizes: list[tuple[int, int]], devices: list[str]) -> None:
        self.write("nest.hone", text)
        for n, m in sizes:
            status, message, results = self.outcome("ref", n, m)
            self.assertTrue(status == 0 or "strays +=" in text or "spare[" in text, message + text)
            for device in devices:
                got = self.outcome(device, n, m)
                where = f"on {device}, with n = {n} and m = {m}: {got[1]}\n{text}"
                self.assertEqual(got[0], status, f"{message}{where}")
                self.assertTrue(got[2] == results, f"the results differ {where}")
                # Among threads, any that fails may be the one to report.
                if n < 8:
                    self.assertEqual(got[1], message, where)

    def test_a_list_outgrows_its_first_room(self) -> None:
        """The reference would copy it in every turn."""
        loops = "for i in 0..n { for j in 0..i { if (i + j) % 3 != 0 { found = concat(found, [j]); } } }"
        source = f"n => {{ var found = [7]; {loops} return found; }}"
        for device in set(DEVICES) - {"ref"}:
            command = [str(HONE), "run", "-e", source, "500", "--device", device]
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
            self.assertTrue(json.loads(done.stdout) == [7, *(j for i in range(500) for j in range(i) if (i + j) % 3)])

    def test_agree_with_the_reference(self) -> None:
        # Each of these seeds is a batch of programs. Devices that are slow to compile get the first of each.
        start, stop = map(int, os.environ.get("HONE_RANDOM_SEEDS", "0..4" if SLOW else "0..1").split(".."))
        for seed in range(BATCH * start, BATCH * stop):
            with self.subTest(seed=seed):
                devices = [name for name in DEVICES if name == "cpu" or (name != "ref" and seed % BATCH == 0)]
                self.compare(*program_of(seed), devices)


if __name__ == "__main__":
    unittest.main()
