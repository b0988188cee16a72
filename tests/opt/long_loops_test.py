"""Runs random long loops that only seem sequential, in the optimiser's forms for them, against the reference.

Floats hold small integers and NaNs, so all results are equal however they are regrouped.
"""

import os
import random
import subprocess
import unittest
from collections import Counter
from collections.abc import Callable

from support.command import BUILD, SLOW, CommandTest

ALL_FORMS = "as-cuda as-cpu as-opencl as-cuda:0:any"
FORMS = os.environ.get("HONE_LOOP_FORMS", ALL_FORMS if SLOW else "as-cuda as-cpu").split()
# `keys` are below `m`, `x` and `f` below 1000, and `ends` rise to `n`.
START = """fn noise(i: i64) -> i64 { return i64(random(SEED, i) >> 40); }
fn main(n: i64, m: i64) -> (i64[_], i64[_], i64[_], i64[_], i64[_, _], i64[_, _], i64[_], f64[_]) {
  let x = tabulate(n, i => noise(i) % 1000);
  let keys = tabulate(n, i => noise(i + n) % m);
  let f = tabulate(n, i => x[i] % 331 == 7 ? nan : f64(noise(i + 2 * n) % 1000));
  let rows = n / m;
  let w = tabulate(rows, m, (i, j) => x[i * m + j]);
  let ends = tabulate(rows + 1, i => i == rows ? n : i * m + (i > 0 ? keys[i] : 0));
  var y = x * 3; var z = flip(x); var g = f; var a = w + 1; var b = w * 2;
  var p = iota(m) * 7; var q = fill(m, -1); var h = fill(m, f64(500));
  var s = 1; var t = 2; var at = -1; var is_on = false; var u: f64 = 400; var v: f64 = 600;"""
RESULT = "(y, z, p, q, a, b, [s, t, at, i64(is_on)], map(concat([u, v], g, h), e => isnan(e) ? -7 : e + 0))"


class Writer:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)

    def one(self, *choices: str) -> str:
        return self.chance.choice(choices)

    def some(self, *choices: str, most: int = 3) -> str:
        return " ".join(self.chance.sample(choices, self.chance.randint(1, most)))

    def span(self) -> str:
        return self.one("0..n", "0..n", "0..n", "3..n - 1", "n - 1..-1 by -1", "1..n by 2")

    def order(self) -> str:
        return self.one("<", "<=", ">", ">=")

    def search(self) -> str:
        k = self.chance.randrange(1300)
        hits = [f"x[i] == {k}", f"f[i] > {k // 20 + 980}", f"keys[i] > 3 && x[i] == {k}", f"x[i + 9] == {k}"]
        hits += [f"x[x[i] * n / 997] == {k}", f"999 / (x[i] - {k}) == 333", f"x[i] + s == {k}", f"y[i] == {3 * k}"]
        hit = self.one(*hits, f"sum(x[i / 2..i / 2 + 3]) == {2 * k}", f"x[i] == {k} || x[n - 1 - i] == {k}")
        leave = self.one("break;", "at = i; break;", "is_on = true; y[i] = 0; break;", f"at = i; return {RESULT};")
        works = ["s += x[i];", "z[i] = x[i] + t;", "t = i;", "t = t * 3 + keys[i];", "p[keys[i]] += 1;", "y[i] += 1;"]
        before, after = (
            self.one("", "", self.one(*works, "assert(x[i] != 77);", "t ^= x[i + keys[i]];")) for _ in "ab"
        )
        unset = self.one("at < 0", "at == -1", "at < 50")
        cell = self.one(f"w[i, j] == {k}", f"w[i, j] + w[i, m - 1 - j] == {k + 900}", f"w[i, j + i / 40] == {k}")
        inner = f"for i in 0..rows {{ for j in {self.one('0..m', '0..min(i, m)')} {{"
        return self.one(
            *[f"for i in {self.span()} {{ {before} if {hit} {{ {leave} }} {after} }}"] * 5,
            f"var i = 0; while i < n && !({hit}) {{ {after} i += {self.one('1', '3')}; }} at = i;",
            f"var i = n - 1; while i >= 0 {{ if {hit} {{ {leave} }} i -= 1; }} t = i;",
            f"{inner} if {cell} {{ at = i; t = j; return {RESULT}; }} }} }}",
            f"{inner} if {cell} {{ at = i; t = j; is_on = true; break; }} {self.one('', 's += j;')} }}"
            f" if {self.one('is_on', 'is_on', 'at > 20')} {{ break; }} }}",
            "for i in 0..n - 4 { var j = 0; while j < 4 && keys[i + j] % 7 == keys[j + 9] % 7 { j += 1; }"
            " if j == 4 && i > 9 { at = i; break; } }",
            f"for i in {self.span()} {{ if {unset} && ({hit}) {{ at = i - {k % 2}; }} }}",
            f"for i in 0..n {{ if !is_on && ({hit}) {{ is_on = true; at = i; }} {self.one('', after)} }}",
            f"for i in 0..n {{ is_on = is_on || {hit}; }}",
            f"var i = 0; while i < n && !is_on {{ if {hit} {{ is_on = true; }} else {{ {after} i += 1; }} }} at = i;",
            f"var i = 0; while i < n && {unset} {{ if {hit} {{ at = i - {k % 2 * 900}; }} i += 1; }} t = i;",
            f"for i in 0..n {{ s += {self.one('x[i]', 'x[i + 9]')}; if s > {2000 * k} || {hit} {{ {leave} }} }}",
            f"var i = 0; while s < {2000 * k} && i < n - 9 {{ s += x[i + 9]; t += x[s % 1024]; i += 1; }} at = i;",
            f"for i in 0..n {{ if u > {2000 * k} || i + 9 >= n {{ break; }} u += f64(x[i + 9]); }}",
            f"var i: i32 = 2; while i < i32(n) && x[i] != {k} {{ i += 1; }} at = i64(i);",
            f"var i = 0; while {self.one('i != n', 'i + 9 < n', 'n > i - 1')} {{ s += x[i]; i += 1; }} at = i;",
            f"for r in 0..20 {{ y = (y + z) % 3000; for i in 0..n {{ if {hit} {{ t += i; break; }} }} }}",
        )

    def prefixes(self) -> str:
        fresh = self.one("keys[i] == 0", "x[i] < 300", "i % 500 == 0", "x[i] == 5")
        on_s = [
            f"if {fresh} {{ s = {self.one('0', 'x[i]', 'i')}; }} else {{ s {self.one('+=', '^=', '|=', '*=')} x[i]; }}",
            f"if {fresh} {{ s = x[keys[i]]; }}",
            f"if {fresh} {{ s = 0; }} s = {self.one('min', 'max')}(s, x[i] - 500);",
            f"s = s * {self.one('31', 'x[i]', '(keys[i] & 3)')} + x[i];",
            f"if {fresh} {{ s = (s << 5) - s + x[keys[i]]; }} else {{ s = x[i] - s; }}",
            f"if x[i] {self.order()} s {{ s = x[i]; at = i; }}",
            "y[i] = x[i] - s; s = x[i];",
            "s = max(0, s + x[i] - 500);",
            "if !is_on && x[i] > 700 { is_on = true; s += 1; } else if is_on && keys[i] < 9 { is_on = false; }",
            f"if {fresh} {{ y[i] = s; }} else {{ y[i] = y[max(i - 1, 0)] + x[i]; }}",
            f"if i > 0 && !({fresh}) {{ y[i] += y[i - 1]; }}",
            f"if {fresh} {{ y[s] = x[i]; s += 1; }} else {{ y[n + at] = i; at -= 1; }}",
            f"if y[i] > 999 {{ y[s] = y[{self.one('i', 'i', 'i / 2')}] + 1; s += {self.one('1', '1', '2')}; }}",
            "s = -s; is_on = !is_on;",
            f"is_on = {fresh} ? x[i] > 150 : is_on; s += i64(is_on);",
        ]
        on_t = [
            "t += s & 7;",
            "t = max(t, s);",
            "if s > t { t = s; }",
            "t = t * 3 + s;",
            "t = s;",
            "s += t & 1; t += s;",
        ]
        on_u = [
            f"if f[i] {self.order()} u {{ u = f[i]; }}",
            f"if f[i] {self.order()} u {{ u = f[i]; at = i; }} else if f[i] {self.order()} v {{ v = f[i]; }}",
            "if f[i] > u { v = u; u = f[i]; } else if f[i] > v { v = f[i]; }",
            f"if {fresh} {{ u = f[i]; }} else if f[i] {self.order()} u {{ u = f[i]; }}",
            f"if {fresh} {{ u = 0; }} u {self.one('+=', '-=')} f[i];",
            f"if {fresh} {{ u = f[i]; }}",
            f"u = u {self.order()} f[i] ? u : f[i];",
            f"if f[i / {self.one('1', '999')}] {self.order()} v {{ }} else {{ v = f[i / 999]; at = i; }}",
            f"if x[i] {self.order()} t {{ continue; }} t = x[i]; at = i;",
            f"u = {fresh} ? f[i] : max(u, f[i]);",
            "v += isnan(u) ? 0 : u * f64(x[i]); u = f[i];",
        ]
        shows = ["z[i] = s;", "y[i] = t;", "g[i] = u;", "g[i] = v;", "p[mod(s, m)] += 1;", "z[i] = x[mod(s, n + 1)];"]
        steps = [self.one(*on_s), self.one("", *on_t), self.one("", "", *on_u)]
        steps = [*self.chance.choice([steps, steps[:1], [self.one(*on_u)]]), self.one("", *shows), self.one("", *shows)]
        self.chance.shuffle(steps)
        return f"for i in {self.span()} {{ {' '.join(steps)} }}"

    def keyed(self) -> str:
        body = self.some(
            "y[p[k] % n] = x[i]; p[k] += 1;",
            "p[k] -= x[i] & 3; z[i] = p[k];",
            "z[i] = q[k]; q[k] = i;",
            f"if x[i] {self.order()} p[k] {{ p[k] = x[i]; q[k] = i; }}",
            f"if f[i] {self.order()} h[k] {{ h[k] = f[i]; q[k] = x[i]; }}",
            "if q[k] < 9 { q[k] += 1; a[q[k] % rows, k] = i; }",
            "h[k] += f64(x[i]); g[i] = h[k];",
            "s += p[k]; p[k] = max(p[k], x[i]);",
            "y[p[k]] = i; p[k] += 1;",
            f"if x[i] {self.order()} p[k] {{ p[k] = x[i]; }} if i {self.order()} p[x[i] % m] {{ p[x[i] % m] = i; }}",
            "if q[k] == -1 { q[k] = i; t += 1; }",
            "p[k] = p[k] * 3 + x[i]; q[k] ^= p[k];",
            "z[i] = b[x[i] % 5, k]; b[x[i] % 5, k] += 1;",
            most=2,
        )
        key = self.one("keys[i]", "keys[i]", "x[i] % m", "keys[i] / 9", "keys[i] + x[i] / 999")
        body = self.one("let k = {}; {}", "let k = {}; if k < m {{ {} }}", "if x[i] > 99 {{ let k = {}; {} }}").format(
            key, body
        )
        return self.one(
            *[f"for i in {self.span()} {{ {body} }}"] * 3,
            f"for r in 0..rows {{ for i in ends[r]..ends[r + 1] {{ {body} }} }}",
            f"for r in 0..rows {{ for c in 0..m {{ let i = r * m + c; {body} }} }}",
        )

    def columns(self) -> str:
        body = self.some(
            f"if w[i, j] {self.order()} p[j] {{ p[j] = w[i, j]; q[j] = {self.one('i', 'keys[i]')}; }}",
            "p[j] += w[i, j]; q[j] += w[i, j] * w[i, j];",
            "q[j] = q[j] * 3 + p[j]; p[j] ^= q[j] + s;",
            f"if f[i * m + j] {self.order()} h[j] {{ h[j] = f[i * m + j]; q[j] = i; }}",
            "(p[j], q[j]) = (q[j] + i, p[j]);",
            "p[j] += sum(w[i] & j); q[j] -= 1;",
            self.one("q[j] += p[m - 1 - j];", "a[i, j] = p[j];", "t += p[j];", "q[j] += x[i * j * 2];"),
        )
        loop = f"for j in {self.one('0..m', '0..m', '2..m - 1', '0..m by 2')} {{ {body} }}"
        others = ["s = s * 3 + x[i];", "(p, q) = (q, p);", "if x[i] > 500 { p += w[i]; }", "q[1..] = q[1..] + p[1..];"]
        return f"for i in {self.one('0..rows', '1..rows', 'rows..3')} {{ {loop} {self.one('', '', '', *others)} }}"

    def tiles(self) -> str:
        outer, inner = [], []
        for i, size in (("i", "rows"), ("j", "m"), ("k", "7"))[: self.chance.randint(2, 3)]:
            width, low = self.one("4", "5", "(m / 8 + 1)"), self.one("0", "0", "1")
            step = self.one(*[width] * 7, "3", "6")
            by, chunks = f"for {i}0 in {low}..{size} by {step} {{", f"for {i}0 in 0..cdiv({size}, {step}) {{"
            tiles, points = self.chance.choice(
                [
                    (by, f"for {i} in {i}0..min({i}0 + {width}, {size}) {{"),
                    (by, f"for {i} in {i}0..min({size} - 1, {i}0 + {width}) {{"),
                    (f"for {i}0 in {low}..{size} - {width} by {step} {{", f"for {i} in {i}0..{i}0 + {width} {{"),
                    (chunks, f"for {i} in {i}0 * {step}..min({i}0 * {step} + {width}, {size}) {{"),
                    (by, f"for {i}1 in 0..min({width}, {size} - {i}0) {{ let {i} = {i}0 + {i}1;"),
                ]
            )
            outer.append(tiles)
            inner.append(points)
        self.chance.shuffle(outer)
        self.chance.shuffle(inner)
        k = "k" if len(outer) == 3 else "2"
        body = self.some(
            f"a[i, j] += w[i, {k}] * w[{k}, j];",
            f"b[i, j] = w[i, j] + {k};",
            "a[i, j] = a[max(i - 1, 0), min(j + 1, m - 1)] * 3 + j;",
            "p[j] = p[j] * 3 + w[i, j];",
            "s += w[i, j] * i;",
            self.one("t = t * 3 + j;", "q[j] = i;", "b[i, j] += i0;", "if w[i, j] > at { at = w[i, j]; t = i; }"),
            most=2,
        )
        steps = ["a[i, j] *= 3;", "b[i, j] += a[max(i - 1, 0), j];", "y[j * rows + i] = a[i, j];", "z[i * 39 + j] = i;"]
        bodies = [body, *self.chance.sample(steps, self.chance.randrange(3))]
        nests = " ".join(f"{' '.join(inner)} {one} {'}' * len(inner)}" for one in bodies)
        return f"{' '.join(outer)} {nests} {'}' * len(outer)}"

    def counters(self) -> str:
        span = self.one("i + 1..m", "0..min(i, m)", "i / 2..m", "0..i64(u8(keys[i]))", "0..i % 9 - 2", "keys[i]..m")
        step = self.one("s += 1;", "s += 1;", "s += 2;", "s -= 1;")
        body = self.some("y[s] = w[i, j];", "z[s + 1] = i - j;", "p[j] += s;", "y[s / 2] = x[i];", most=2)
        after = self.one("", "", "", "s += 1;", "t += s;", "q[i % m] = s;")
        start = "s = n - 2;" if "-" in step else ""
        return f"{start} for i in 0..rows {{ for j in {span} {{ {self.one(body + step, step + body)} }} {after} }}"

    def sparse(self) -> str:
        span = self.one("ends[i]..ends[i + 1]", "ends[i]..ends[i + 1] by 3", "0..keys[i]", "ends[i + 1]..ends[i + 2]")
        term = f"x[k] * c[{self.one('x[k] % rows', 'x[k] % rows', 'keys[k] + r')}]"
        row = f"{{ var d = 0; for k in {span} {{ d {self.one('+=', '= d * 3 +')} {term}; }} return d % 999; }}"
        end = self.one("", "if sum(c) % 23 == 0 { break; }", "s += maximum(c);")
        return f"var c = x[..rows]; for r in 0..17 {{ c = tabulate(rows, i => {row}); {end} }} y[..rows] = c;"

    def guesses(self) -> str:
        """Those with fractions round, and must keep the plain loop's bits, as no product here meets a sum."""
        state = self.one(
            "s = clamp(s + x[i] - 500, 0, 3000);",
            "s = (s + x[i]) / 2 + (t & 3); t = keys[i] > 3 ? s : t;",
            "s = x[(s + keys[i]) % 1000] % 16;",
            f"s = keys[s / 40 + x[i]] + (x[i] == 77 && i > {self.one('9', '30000', 'n')} ? n * 40 : 0);",
            f"s = x[i] < {self.one('1', '9')} && keys[i] == 0 ? 0 : (s * s + x[i]) % 1000003;",
            "s ^= s >> 3; s += x[i];",
            "u = (u + f64(x[i])) / (f64(keys[i]) + 1.01); g[i] = u;",
            "u = isnan(u) ? 0 : sqrt(u + f[i]);",
            "if i >= 2 { t = y[i - 2]; } y[i] = x[i] + t / 2;",
            "if is_on { s += x[i]; is_on = s < 5000; } else { s = s / 2 - 9; is_on = s < 99; }",
        )
        shows = ["z[i] = s;", "at = max(at, s);", "p[mod(s, m)] += 1;", "if u > v { v = u; at = i; }", "z[i] += s;"]
        lags = self.one(
            "y[i - 1] / 2 - y[i - 2] / 4", "(y[i - 1] + y[i - 2] + y[i - 3]) / 4", "y[i - 1] / 3 + y[i - 3] / 3"
        )
        loop = f"for i in {self.one('0..n', '3..n - 1', 'n - 1..-1 by -1')} {{ {state} {self.one('', *shows)} }}"
        return self.one(*[loop] * 5, f"for i in 3..n {{ y[i] = {self.one('x[i]', 'y[i]')} + {lags}; }}")

    def bounded(self) -> str:
        name, best = self.chance.choice([("s", "t"), ("u", "v")])
        term = f"x[i] - {self.one('480', '500', '520')}"
        if name == "s":
            term = self.one(term, term, term, f"({term}) << 54")
        else:
            term = self.one(f"f64({term})", f"f64({term})", "f[i] - 500", f"x[i] == 7 ? -inf : f64({term})")
        bound = self.one("min", "max")
        step = self.one(
            f"S = {bound}(e, S + e);",
            f"S = {bound}(S - e, 0);",
            f"S = {bound}(S, 9) + e;",
            f"S += e; if S {self.order()} 0 {{ S = 0; }}",
            f"S = S + e {self.order()} e ? S + e : e;",
            f"if S {self.order()} 0 {{ S = e; }} else {{ S += e; }}",
            f"S = {bound}({bound}(S + e, 3) - 2 * e, e);",
        )
        shows = [f"{best} = max({best}, S);", f"if S > {best} {{ {best} = S; at = i; }}", "z[i] = i64(S);", ""]
        return f"for i in {self.span()} {{ let e = {term}; {step} {self.one(*shows)} }}".replace("S", name)

    def strands(self) -> str:
        lag = self.one("7", "m", "m - 39", "m - 40", "m - 45", "keys[3]", "n")
        body = self.some(
            "y[i] = y[i] * 3 + y[i - lag];",
            "if x[i] > 99 { z[i + 1] ^= z[i + 1 - lag] + x[x[i]]; }",
            self.one("g[i] = g[i - lag] / 3 + f64(y[i - lag]);", "g[i] = g[i - 2] / 3;", "s += y[i];"),
        )
        return f"let lag = {lag}; for i in {self.one('m..n - 5', 'm..n - 5', '3..n')} {{ {body} }}"

    def slides(self) -> str:
        step, width = self.one("1", "1", "2", "3", "(m / 10)"), self.one("3", "7", "(m / 4)", "(m * 9)", "(m - 40)")
        span = self.one("0..rows", "2..rows by 2", "0..3", "m..2", "0..n / 5", "0..n")
        change = self.one("+=", "+=", "=", "^=", "*=")
        corners = ["a[i, j] += e;", "a[i + 1, j] -= e;", "a[i, j + 1] += e * e;", "if e > 9 { a[i - 1, j - 1] += j; }"]
        at, low, high = f"{step} * i + {self.one('0', '5')}", self.one("0", "4"), self.one("n", "rows", "n + 1")
        return self.one(
            f"for i in {span} {{ y[{at}..{at} + {width}] {change} x[i] * keys[..{width}]; }}",
            f"for i in {span} {{ for j in 0..{width} {{ y[{at} + j] = y[{at} + j] * 3 + x[i] * j; }} }}",
            f"for i in {span} {{ for j in 0..{width} {{ if x[j] > 300 {{ y[{at} + j] {change} x[i]; }} }} }}",
            f"for i in {span} {{ for j in max({low}, i - {width})..min({high}, i + 3) {{ y[j] {change} x[i] + j; }} }}",
            f"for i in {span} {{ for j in i..min({high}, i + {width}) {{ y[j] {change} x[i] + z[j]; }} }}",
            f"for i in 0..9 {{ for j in 0..8 {{"
            f" a[{at}..{at} + 4, j..j + {width}] {change} w[i, j] + w[..4, ..{width}]; }} }}",
            f"for i in 1..rows - 1 {{ for j in 1..m - 1 {{ let e = w[i, j]; {self.some(*corners)} }} }}",
            f"for r in 0..2 {{ for i in 0..9 {{ for j in 0..8 {{ for k in 0..3 {{ for l in 0..{width} {{"
            f" a[{at} + k, {step} * j + l] {change} w[i + r, j] * w[k, l]; }} }} }} }} }}",
            f"for i in 0..5 {{ for j in 0..4 {{ a[i * {step}..(i + 1) * {step}, j * 3..(j + 1) * 3] = w[i, j]; }} }}",
        )

    def eliminations(self) -> str:
        leader = self.one("a[i, k] += a[k, k]; let e = a[i, k];", "let e = a[i, k] ^ a[k, k]; a[i, k] = e;")
        leader = self.one(
            leader, leader, "let e = a[i, k]; a[i, k] = e + 1;", "let e = a[i, k] + 1; let d = e * 3; a[i, k] = e;"
        )
        factor = self.one(
            *["e"] * 4, "a[i, k]", "a[i - 1, k]", "a[min(i + 1, rows - 1), k]", "d" if "d =" in leader else "e"
        )
        row = f"for j in {self.one(*['k + 1'] * 4, 'k', '0')}..m {{ a[i, j] -= {factor} * a[k, j]; }}"
        return f"for k in 1..9 {{ for i in {self.one(*['k + 1'] * 4, 'k')}..rows {{ {leader} {row} }} }}"

    def selections(self) -> str:
        mask = self.one("x > 500", "keys == 3", "x < 0", "f > 100")
        other = self.one("mask", "mask", mask, "flip(mask)")
        use = self.some(
            f"s = sum(x[mask] * y[{other}]);",
            "t = maximum(z[mask] + 1);",
            "at = len(keys[mask]);",
            self.one(
                "y[mask] = z[mask] * 2;", "y[mask] += y[mask];", "a[w > 300] = b[w > 300];", "z[x[mask]] = y[mask];"
            ),
            "p = scatter(p, keys[mask], x[mask], (l, r) => l + r);",
            "s += reduce(x[mask] + 1, 0, (l, r) => r == 0 ? l : r);",
            "t += sum(999 / (x[mask] - 500));",
            "let e = x[mask]; u = f64(sum(e * sum(e)));",
            self.one("at += argmax(x[mask]);", "t += sum(flip(y[mask]) * z[mask]);", "s += sum(z[x[mask]]);"),
            "for k in 0..m { p[k] = sum(x[keys == k]); }",
            self.one(
                "for k in 0..9 { a[k] = sum(w[keys[..rows] % 9 == k], axis=0); }",
                "q = maximum(w[mask[..rows]], axis=0);",
            ),
            "q = tabulate(m, k => sum(filter(w[k], e => e > k * 9)));",
        )
        return f"let mask = {mask}; {use}"

    def running(self) -> str:
        part = self.one("..i", "..i + 1", "i..", "i + 1..rows", "3..i + 3", "..rows - i", "i..i + i", "i / 2..rows")
        total = self.one("sum({})", "sum({} * 3)", "sum({} * i)", "maximum({})", "argmax({})", "sum(flip({}) & 7)")
        total = self.one(total, total, "reduce({} + 1, 0, (l, r) => r == 0 ? l : r)")
        total = total.format(self.one(f"x[{part}]", f"w[{part}, 2]", f"(x[{part}] + y[{part}])", f"keys[x[{part}]]"))
        span = self.one("0..rows", "2..rows - 1", "m..2", "0..rows by 2")
        return self.one(
            f"y[..rows] = tabulate(rows, i => {total});",
            f"for i in {span} {{ z[i] = {total}; }}",
            f"for i in {span} {{ s = s * 3 + {total}; }}",
            f"for i in {span} {{ for j in {self.one('0..i', 'i..rows', 'i + 1..n')} {{ z[i] += x[j] * j; }} }}",
        )

    def bits(self) -> str:
        type, width = self.chance.choice([("u8", 8), ("u16", 16), ("u32", 32), ("i32", 32), ("u64", 64), ("i64", 64)])
        poly, top = self.chance.getrandbits(width - 1), width - 1
        step = self.one(
            f"c = (c ^ byte) & 1 != 0 ? (c >> 1) ^ {poly} : c >> 1; byte >>= 1;",
            f"if c & 1 != byte & 1 {{ c = (c >> 1) ^ {poly}; }} else {{ c >>= 1; }} byte >>= 1;",
            f"c = (c >> 1) ^ ((0 - (c & 1)) & {poly});",
            f"c = c >> {top} != 0 ? (c << 1) ^ {poly} : c << 1;",
            f"c = (c << 1) | ((c >> {top} ^ c >> 2 ^ ~byte) & 1);",
            f"c = c & 3 != 0 ? (c >> 1) ^ {poly} : c >> 1;",
            "c = c & 1 != 0 ? (c >> 1) ^ byte : c << 1;",
            "c = (c << 1) | (c >> 3 & 3) ^ byte;",
        )
        turn = f"var byte = {type}(bytes[i]); {self.one('c ^= byte;', '')} for bit in 0..8 {{ {step} }} y[i] = i64(c);"
        return f"let bytes = sort(u8(x)); var c: {type} = 77; for i in 0..n {{ {turn} }}"

    def meetings(self) -> str:
        low, high = self.one("0", "0", "3", "n / 2", "-1", "n"), self.one("n - 1", "n - 1", "n - 2", "m", "n")
        test = self.one("i < j", "i <= j", "j > i", "i + 1 < j", "i < j - 4", "i - 2 <= j")
        body = self.some(
            "(y[i], y[j]) = (y[j], y[i]);",
            "s += x[i] * z[j];",
            "z[i] = z[j] + 1;",
            self.one("if x[i] == x[j] { break; }", "if x[i] > 900 { j -= 1; }", "t = t * 3 + j;"),
            most=2,
        )
        steps = f"i += {self.one('1', '1', '2', '3')}; j -= {self.one('1', '1', '2', '5')};"
        return f"var i = {low}; var j = {high}; while {test} {{ {body} {steps} }} at = i * 9999 + j;"

    def rests(self) -> str:
        test = self.one("c < 5000", "c % 7 != 0", "x[c % n] > 99", "c < 90 * r", "c + d < 900", "(c + r) % 5 != 0")
        step = self.one("c = c * 2 + 1;", "c += keys[j]; d = r;", "d += c; c += r;", "c += x[c * 3];")
        turn = self.one(
            f"if {test} {{ {step} }}", f"if {test} {{ }} else {{ {step} }}", f"if {test} {{ {step} }} d += 1;"
        )
        return self.one(
            f"for j in 0..n {{ var c = x[j]; var d = 0; for r in 0..m {{ {turn} }} y[j] = c; z[j] = d; }}",
            f"for r in 0..m {{ let c = y; let d = z; let on = {self.one('c < 5000', 'c + d < 3000', 'c < 90 * r')};"
            " z = select(on, r, d); y = select(on, c * 2 + x, c); }",
        )

    def temporaries(self) -> str:
        made = self.one("sum(w[i] & k)", "sum(w[i, ..k + 1])", "maximum(w[i] * k % 99) + p[k]", "sum(w[i + k] & 5)")
        use = self.some(
            "for k in 0..7 { a[k] += e[k] * sum(e) * (w[i] - w[k]); }",
            "p = (p * 3 + e[keys[..m] % 7] + e[0]) % 999;",
            "for k in 0..7 { b[..m, k] ^= e[k] + e[6 - k] * w[i]; }",
            "if x[i] > 300 { q += e[x[..m] % 7] * e[1]; }",
            "h += f64(tabulate(m, j => sum(e * j) + e[j % 7]));",
            self.one("s += e[x[i] % 7];", "q[..7] = q[..7] * 3 + e + flip(e);", "q += e[keys[..m] / 5];"),
            most=2,
        )
        span = self.one("0..rows", "3..rows", "rows - 1..-1 by -1", "m..3")
        return f"for i in {span} {{ let e = tabulate(m / 5 - 1, k => {made}); {use} }}"

    def appends(self) -> str:
        span = self.one("0..i", "i + 1..m", "0..m", "keys[i]..m by 2", "0..i % 9 - 2")
        hit = self.one("w[i, j] > 700", "w[i, j] + e < 500", "x[i * j * 2] > 99", "w[i, j] > s")
        body = self.one(
            "out = concat(out, [i, j]);",
            "out = concat(out, [e]); t += j;",
            "y[s] = i; z[s + 1] = j; s += 2;",
            "y[s % 99] = e + j; s += keys[j];",
            "y[s] = y[s - 1] + j; s += 1;",
        )
        after = self.one("", "", "", "t += 1;", "q[i % m] = s;", "s += 1;")
        nest = f"for i in 0..rows {{ let e = x[i]; for j in {span} {{ if {hit} {{ {body} }} }} {after} }}"
        return f"var out = [5]; {nest} z = concat(z, out);"

    def survivors(self) -> str:
        steps = self.some(
            "y[e[gone]] = c[gone] + r;",
            "z[e[gone]] = r;",
            "s += sum(c[gone]);",
            "let l = c[gone]; c += len(l);",
            "let l = e[gone]; c[0] = r; t += sum(flip(l) * c[gone]);",
            "if r == 2 { c = concat(c, [1]); }",
        )
        ends = ["c = c[!gone];", self.one("e = e[!gone];", "e = e[!gone];", "e = e[!gone] + 1;", "e = e[flip(!gone)];")]
        self.chance.shuffle(ends)
        turn = f"{self.one('', 'if len(c) == 0 { break; }')} c = (c * 3 + e) % 1000; let gone = c > 700;"
        loop = f"for r in 0..{self.one('5', 'm')} {{ {turn} {steps} {' '.join(ends)} }}"
        return f"var c = x; var e = iota(n); {loop} z = concat(z, c, e);"


# Each kind of loop, and a schedule that only its parallel form has.
KINDS: list[tuple[Callable[[Writer], str], str]] = [
    (Writer.search, "reduce"),
    (Writer.prefixes, "scan"),
    (Writer.keyed, "sort"),
    (Writer.columns, ""),
    (Writer.tiles, ""),
    (Writer.sparse, ""),
    (Writer.bits, ""),
    (Writer.counters, "scatter"),
    (Writer.guesses, "front"),
    (Writer.bounded, "scan"),
    (Writer.slides, ""),
    (Writer.eliminations, ""),
    (Writer.selections, ""),
    (Writer.running, ""),
    (Writer.strands, "front"),
    (Writer.meetings, ""),
    (Writer.rests, ""),
    (Writer.temporaries, ""),
    (Writer.appends, "scan"),
    (Writer.survivors, "filter"),
]
LONG_KINDS = (Writer.search, Writer.prefixes, Writer.keyed, Writer.bits, Writer.bounded, Writer.strands)


def program_of(seed: int) -> str:
    loop = KINDS[seed % len(KINDS)][0](Writer(seed))
    return f"{START.replace('SEED', str(seed))}\n  {loop}\n  return {RESULT};\n}}\n"


class LongLoops(CommandTest):
    def compare(self, text: str, n: int, m: int, forms: list[str], keeps_errors: bool) -> set[str]:
        """Gives the schedules that the interpreter has run."""
        command = [str(BUILD / "loop_forms"), self.write("loop.hone", text), str(n), str(m), "ref", *forms]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300, check=False)
        self.assertEqual(done.returncode, 0, done.stderr + text)
        expected, *found = done.stdout.splitlines()
        self.assertRegex(expected, "^[0-9]|out of bounds|by zero|assert|empty|slice|size", text)
        for form, line in zip(forms, found, strict=True):
            # Among turns that run side by side, any that fails may be the one to report.
            if keeps_errors or "out of bounds" not in expected or "out of bounds" not in line:
                self.assertEqual(line, expected, f"as {form}, with n = {n} and m = {m}:\n{text}")
        return set(done.stderr.split())

    def test_agree_with_the_reference(self) -> None:
        start, stop = map(int, os.environ.get("HONE_RANDOM_SEEDS", "0..100").split(".."))
        seen: Counter[str] = Counter()
        for seed in range(start, stop):
            kind, schedule = KINDS[seed % len(KINDS)]
            if kind.__name__ not in os.environ.get("HONE_LOOP_KINDS", kind.__name__).split():
                continue
            text = program_of(seed)
            keeps_errors = kind is Writer.search and "t ^=" not in text
            with self.subTest(seed=seed):
                n = 33000 if kind is Writer.guesses else 4500 if kind in LONG_KINDS else 1700
                seen[kind.__name__] += schedule in self.compare(text, n, 40, FORMS, keeps_errors)
        print(seen)
        for kind, schedule in KINDS if "as-cuda" in FORMS and stop - start >= 100 else ():
            self.assertTrue(seen.get(kind.__name__, 1) or not schedule, schedule)


if __name__ == "__main__":
    unittest.main()
