"""Differentiates each form of the language, once and twice, in both modes."""

import unittest

from support.derivatives import NAMED, DerivativeTest, inputs

UNARY = "exp exp2 expm1 sin cos tan tanh sinh cosh asinh atan erf erfc abs floor sign trunc cbrt lgamma"
POSITIVE = "sqrt rsqrt log log2 log10 log1p"
BOUNDED = "asin acos atanh erfinv"
COMPLEX = f"{POSITIVE} exp exp2 expm1 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh conj sign"

SCALARS = [
    *(f"{name}(2 * x) * x" for name in UNARY.split()),
    *(f"{name}(x * x + 0.1)" for name in POSITIVE.split()),
    *(f"{name}(0.9 * tanh(x))" for name in BOUNDED.split()),
    "acosh(x * x + 1.5)",
    "atan2(u, v) + hypot(u, v) + copysign(u, v) + pow(u * u + 1, v) + u / v + fma(u, v, u) + u % v + mod(u, v)",
    "min(u, v) * max(u, a) + clamp(u, -0.3, b * b) + u ** 2 + u ** 3 + (u * u + 1) ** -1.5 + 2 ** u",
    "f64(f32(1.5)) * u + f64(i64(3 * u)) * v",
    *(f"let z = {name}(complex(u, v)); z.re * z.im + z.re" for name in COMPLEX.split()),
    "let (z, y) = (complex(u, v), complex(v, a)); let q = z / y + z ** y + z ** 2 + 2 / z; abs(q) + angle(q)",
    "let z = complex(x, w) @ transpose(complex(w, x)); (z * sum(z) + prod(z[0])).im",
]

INDEXING = [
    "u[1..] * v[..m - 1]",
    "u[.. by 2] * v[.. by -2] + u[0]",
    "x[keys % n] * x[.., keys][0]",
    "x[.., 1] * x[.., 2] + a",
    "transpose(x) * u[.., new] * x[.., 0]",
    "reshape(x, m, n) * transpose(x)",
    "reshape(x * x, -1)[3..] * a",
    "reshape(reshape(x, -1)[..6], 2, 3) ** 2",
    "concat(u * v, [a, b * a], x[.., 0]) ** 2",
    "stack(u, v * u, axis=1) ** 2",
    "flip(x) * roll(x, 2) + roll(x, -1, axis=0) * roll(x, keys[0], axis=1)",
    *(f'pad(x, (1, 2), mode="{mode}") ** 2' for mode in ["constant", "edge", "wrap", "reflect", "symmetric"]),
    "tabulate(m, i => u[max(i - 1, 0)] * u[min(i + 2, m - 1)] * u[clamp(i + 1, 0, m - 1)])",
    "tabulate(m, i => u[(i + 1) % m] * u[(i + m - 1) % m] * v[mod(1 - i, m)])",
    "tabulate(m, i => u[i == 0 ? m - 1 : i - 1] * u[i + 1 < m ? i + 1 : 0] * v[i < 1 ? 1 - i : i - 1])",
    "tabulate(m, i => (i > 0 ? u[i - 1] : 0) * (i < m - 1 ? u[i + 1] : a))",
    "tabulate(2 * m, i => u[i / 2] * v[i % m])",
    "tabulate(min(n, m), i => x[i, i] * x[n - 1 - i, i])",
    "let flat = reshape(x, -1) ** 2; tabulate(m, n, (j, i) => flat[i * m + j] * flat[j + 1])",
    "tabulate(m - 2, i => dot(u[i..i + 3], v[..3]))",
    "let k = n - 1; tabulate(m - k, i => dot(u[i..i + k], v[..k]))",
    "tabulate((m - n) / 2, i => sum(tabulate(n, k => u[2 * i + k] * x[k, 0])))",
    "tabulate(n - 1, m - 2, (i, j) => sum(x[i..i + 2, j..j + 3] * w[..2, ..3] * x[..2, ..3]))",
    "tabulate(m, i => sum(u[..i] * v[m - i..]))",
    "tabulate(m, i => sum(u[..keys[i]] ** 2) * v[i])",
    "tabulate(m, i => [a, u[i] * b, 2][keys[i] % 3] ** 2)",
    "x[x > 0] ** 2",
    "filter(u * v, e => e < 0.1) * a",
    "sort(u * v) * v",
    "sort(x, axis=0) ** 2",
    "top_k(u * u, 3).0",
    "let order = argsort(u); v[order] * u",
    "sort(tabulate(m, i => (keys[i], u[i]))).1 ** 2",
]

REDUCTIONS = [
    "x @ transpose(x * w)",
    "tanh(tanh(x @ transpose(x) + x[.., 0]) @ x + u)",
    'einsum("ij,kj,kl->il", x, w * x, x)',
    "outer(u, v) @ u",
    "sum(x * x, axis=0) * mean(x, axis=0) + variance(x, axis=0) + stddev(x)",
    "let e = exp(x - maximum(x, axis=1, keepdims=true)); e / sum(e, axis=1, keepdims=true)",
    "tabulate(n, i => { let e = exp(x[i] * a); return e / sum(e); })",
    "tabulate(n, i => { let h = tanh(x @ x[i]); let g = h * maximum(h); return dot(g, x @ v); })",
    "tabulate(n, n, (i, j) => j <= i ? dot(x[i], x[j]) : -a)",
    "sum(tabulate(n, n, (i, j) => i == j ? 0 : rsqrt(sum((x[i] - x[j]) ** 2))))",
    "tabulate(m, i => sum(tabulate(m, j => (u[j] - u[i]) * rsqrt((u[j] - u[i]) ** 2 + (v[j] - v[i]) ** 2 + 0.1))))",
    "tabulate(n, i => minimum(tabulate(m, j => (x[i, j] - u[j] * 2) ** 2)))",
    "prod(x + 1) + minimum(x) * maximum(u)",
    "prod(x, axis=0)",
    "cumsum(x) * cumsum(x, axis=1)[0, 2]",
    "scan(u, a, (p, q) => p * q)",
    "scan(u, -9, max) * v",
    "scan(x, 1, (p, q) => p * q, axis=1)",
    "reduce(u, 0, (p, q) => p + q + a * p * q)",
    "scan(u, 0, (p, q) => p + q + a * p * q)",
    "reduce(u, -inf, (p, q) => p == -inf ? q : q == -inf ? p : max(p, q) + log1p(exp(-abs(p - q))))",
    "scan(map(u, v, (p, q) => (p, q)), (1, 0), (p, q) => (p.0 * q.0, q.0 * p.1 + q.1)).1",
    "scan(complex(u, v), complex(a, b), (p, q) => p * q).im",
    "scan(map(keys, u, (k, e) => (k < 2, e)), (false, 0), (p, q) => (p.0 | q.0, q.0 ? q.1 : p.1 + q.1)).1 * v",
    "reduce(map(u, v, (p, q) => (p, q)), (-inf, 0), (p, q) => p.0 < q.0 ? q : p).1 ** 2",
    """let t = (p, q) => (p.0 * q.0 + p.1 * q.2, p.0 * q.1 + p.1 * q.3, p.2 * q.0 + p.3 * q.2, p.2 * q.1 + p.3 * q.3);
    let s = scan(tabulate(m, i => ((u[i], v[i], a, b), (v[i], a, u[i], b))), ((1, 0, 0, 1), (1, 0, 0, 1)),
                 (p, q) => (t(p.0, q.0), t(p.1, q.1))); return weighed(map(s, e => e.0.1 * e.1.2));""",
    "fold(x, a, (s, e) => sin(s) + e * s)",
    "scatter(u, keys, v * v) ** 2",
    "scatter(u, keys, v * v, (p, q) => p + q) ** 2",
    "scatter(u, keys, v, max) ** 2",
    "scatter(u, keys, v, (p, q) => sin(p) * q)",
    "var y = x; y[1, keys] = u * v; y[y < 0] *= a; y * x",
    "var y = x; y[1.., 1..3] = x[..n - 1, ..2] ** 2; y[0] += v * a; y[.., .. by 2] *= b; y[2, 2] = a * b; y * y",
]

LOOPS = [
    "if a > b { return weighed(u * v); } return weighed(exp(v));",
    "var y = u; if a < 9 { y = y * v; y[0] = a; } else { y = v; } y * y",
    "var y = u; if a < 9 { y = concat(y, v * y); } y * y",
    "map(u, v, (p, q) => p > 0 ? sqrt(p) * q : q > 0 ? log(q) : p * q)",
    "var s = a; for i in 0..m { s = sin(s * u[i]) + b; } s",
    "var s = a; for i in m - 1..0 by -2 { s = s * u[i] + v[keys[i]]; } s",
    "var s = a; for i in i32(1)..i32(m) by 3 { s = s * u[i] + f64(i); } s",
    "var s = a; for i in m..keys[0] { s = s * log(b * 0); } s * s",
    "var s = a; for i in 0..m { if u[i] > 0.8 { break; } if v[i] < -0.5 { continue; } s = s * u[i] + v[i]; } s",
    "var s = a; for i in 0..m { s = s * u[i] + 1; if i > 3 { return s * b; } } return s;",
    "var s = a * a + 2; while abs(s * s - b * b - 1) > 1e-13 { s = (s + (b * b + 1) / s) / 2; } s",
    "map(u, e => { var s = e * e + 1; while s < 30 { s = s * 1.7 + a * a; } return s; })",
    "map(u, e => { var (s, k) = (e, 0); while s < 2 && k < 9 { s += v[k % m] ** 2 + 0.2; k += 1; } return s; })",
    "var y = u; for i in 1..m { y[i] = sin(y[i - 1] * y[i]) + a; } y",
    "var y = fill(m, 0.0); for i in 2..m { y[i] = a * y[i - 1] + b * y[i - 2] + u[i]; } y",
    "var y = u; for i in 3..m { y[i] += dot(y[i - 3..i], v[..3]); } y",
    "var y = u; var i = 1; while i < m && y[i - 1] < 5 { y[i] *= y[keys[i]]; i += 1; } y",
    "var y = x; for i in 1..n { y[i] = tanh(y[i - 1] * y[i]) + roll(y[i - 1], 1); } y",
    "var y = x; for i in 1..n { for j in 1..m { y[i, j] += a * min(y[i - 1, j], y[i, j - 1]) * y[i - 1, j - 1]; } } y",
    "var y = x; for i in 1..n { for j in 1..i + 1 { if w[i, j] > -0.5 { y[i, j] *= y[i - 1, j] + y[i, j - 1]; } } } y",
    """var y = x[.., ..n] + tabulate(n, n, (i, j) => i == j ? 4.0 : 0);
    for k in 0..n { for i in k + 1..n { y[i, k] /= y[k, k];
      for j in k + 1..n { y[i, j] -= y[i, k] * y[k, j]; } } } y""",
    "var y = u; for i in 0..n { y[i] = (y[i] - dot(x[i, ..i], y[..i])) / (x[i, i] + 3); } y",
    "var y = x; for i in 0..n { for j in 0..m { y[i, j] = sin(x[i, j]) * u[j]; } } y",
    "var y = fill(n, n, 0.0); for i in 0..n { for k in 0..m { for j in 0..n { y[i, j] += x[i, k] * x[j, k]; } } } y",
    "var (s, top) = (0.0, -9.0); for i in 0..m { s += u[i] * v[i]; if u[i] > top { top = u[i]; } } s * top",
    "var y = v; for i in 0..m { y[keys[i]] += u[i] * u[i]; } y * y",
    "var y = [a]; for i in 0..m { if u[i] > 0 { y = concat(y, [u[i] * y[len(y) - 1]]); } } y",
    "var y = u; while len(y) > 1 { y = y[1..] * sin(y[..len(y) - 1]) + b; } y",
    "var y = u; for t in 0..36 { y[1..m - 1] += a / 5 * (y[..m - 2] - 2 * y[1..m - 1] + y[2..]) * v[1..m - 1]; } y",
    "var h = x[.., 0]; for t in 0..m { h = tanh(x[.., ..n] @ h + x[.., t]); } h",
    """var (now, old, seen) = (x, x, fill(m, 2, 0.0));
    for t in 0..m {
      let next = tabulate(n, m, (i, j) => i == 0 || j == 0 || i == n - 1 || j == m - 1 ? 0
        : 2 * now[i, j] - old[i, j] + 0.1 * x[i, j] ** 2
          * (now[i - 1, j] + now[i + 1, j] + now[i, j - 1] - 3 * now[i, j]));
      (old, now) = (now, next); now[1, 2] += u[t]; seen[t] = now[2, 1..3];
    } seen""",
    "tabulate(n, i => { var s = a; for t in 0..m { s = sin(s) * x[i, t] + u[t] * v[0]; } return s; })",
    "tabulate(n, i => { var s = a; for t in 0..50 * m { s = sin(s) * x[i, t % m] + 0.1 * b; } return s; })",
    "tabulate(n, i => { var h = x[.., i]; for t in 0..m { h = tanh(x[.., ..n] @ h * u[t]); } return h; })",
    "tabulate(n, i => { var y = x[i]; for t in 1..m { y[t] = y[t] * y[t - 1] + v[t]; } return y; })",
    "tabulate(n, i => { var s = a; for t in 0..m { s = sin(s + dot(u[..t], x[i, ..t])); } return s; })",
    "tabulate(n, i => { var s = a; for t in 0..i { s = s * sum(cumsum(u[..i] * s) ** 2) + 1; } return s; })",
    "tabulate(m, i => { let y = exp(u[..keys[i] + 1] * a); return sum(y * cumsum(y) * v[..len(y)]); })",
    "var s = a; for i in 0..n { for j in 0..m { for k in 0..keys[j] { s = sin(s + x[i, k]); } } } s",
    "tabulate(m, i => grad(p => sin(p * u[i]) * p)(v[i]))",
    "grad(p => sum(p * grad(q => sum(p * q * q * v))(u)))(v * a)",
]


class FormsTest(DerivativeTest):
    def check_all(self, bodies: list[str], compiled: int) -> None:
        """Unless devices are named, the CPU gets one of each so many, and a third are differentiated twice."""
        for place, body in enumerate(bodies):
            with self.subTest(body):
                self.define(body)
                self.check_first(inputs(4, 9), NAMED or ["cpu"] * (place % compiled == compiled // 2))
                if NAMED or place % 3 == 0:
                    self.check_second(inputs(3, 6, 1))

    def test_scalar_functions(self) -> None:
        self.check_all(SCALARS, 120)

    def test_indexing(self) -> None:
        self.check_all(INDEXING, 40)

    def test_reductions_scans_and_scatters(self) -> None:
        self.check_all(REDUCTIONS, 40)

    def test_branches_and_loops(self) -> None:
        self.check_all(LOOPS, 62)


if __name__ == "__main__":
    unittest.main()
