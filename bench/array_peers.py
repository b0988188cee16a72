"""The workloads, as users of NumPy, PyTorch, JAX and CuPy write them. Each makes inputs and gives the timed call."""

from typing import Any

from libraries import Array, Call, Library, Torch


def keep_border(lib: Library, u: Array, inner: Array) -> Array:
    """`inner` (full size) inside, `u` on the outermost cells."""
    inside = True
    for axis, n in enumerate(u.shape):
        i = lib.iota(n).reshape([n if a == axis else 1 for a in range(u.ndim)])
        inside = (i > 0) & (i < n - 1) & inside
    return lib.xp.where(inside, inner, u)


def neighbours(lib: Library, u: Array, mode: str = "constant") -> Array:
    padded, middle = lib.pad(u, mode), slice(1, -1)
    parts = [
        padded[tuple(side if a == axis else middle for a in range(u.ndim))]
        for axis in range(u.ndim)
        for side in (slice(None, -2), slice(2, None))
    ]
    return sum(parts[1:], parts[0])


def copy(lib: Library, n: int) -> Call:
    return lib.bind(lambda x: x + 1.0, lib.floats(n))


def axpy(lib: Library, n: int) -> Call:
    return lib.bind(lambda x, y: 2.0 * x + y, lib.floats(n), lib.floats(n))


def chain(lib: Library, n: int) -> Call:
    def f(x: Array, y: Array) -> Array:
        i = lib.iota(n)
        for _ in range(8):
            x = x * 0.5
        x = x * lib.f32(i) + x
        x = x * 1.0001 + lib.f32(i & 7)
        for _ in range(8):
            y = y + x
        return y + 0.25 * x

    return lib.bind(f, lib.floats(n), lib.floats(n))


def chain_small(lib: Library, n: int) -> Call:
    """1,000 calls; the figure is their total. As in Hone's run, only the last result is kept."""
    once = chain(lib, n)

    def run() -> Array:
        for _ in range(999):
            once()
        return once()

    return run


def market(lib: Library, n: int) -> tuple[Array, Array, Array]:
    return 5 + 25 * lib.floats(n), 1 + 99 * lib.floats(n), 0.25 + 9.75 * lib.floats(n)


def prices(xp: Any, erf: Any, spot: Array, strike: Array, years: Array) -> tuple[Array, Array]:
    def normal(d: Array) -> Array:
        return 0.5 * (1.0 + erf(d * 0.70710678))

    spread = 0.3 * xp.sqrt(years)
    d = (xp.log(spot / strike) + 0.065 * years) / spread
    discounted = strike * xp.exp(-0.02 * years)
    call = spot * normal(d) - discounted * normal(d - spread)
    return call, call - spot + discounted


def blackscholes(lib: Library, n: int) -> Call:
    return lib.bind(lambda spot, strike, years: prices(lib.xp, lib.erf, spot, strike, years), *market(lib, n))


def total(lib: Library, n: int) -> Call:
    return lib.bind(lambda x: x.sum(), lib.floats(n))


def dot(lib: Library, n: int) -> Call:
    return lib.bind(lambda x, y: lib.xp.dot(x, y), lib.floats(n), lib.floats(n))


def scan(lib: Library, n: int) -> Call:
    return lib.bind(lambda x: lib.xp.cumsum(x, 0), lib.floats(n))


def select(lib: Library, n: int) -> Call:
    x = lib.floats(n)
    if type(lib) is Library:
        return lambda: x.compress(x > 0.5)  # several times faster than NumPy's indexing by a mask
    return lambda: x[x > 0.5]


def histogram(lib: Library, n: int) -> Call:
    return lib.bind(lambda keys: lib.count(keys, 256), lib.keys(256, n))


def sort(lib: Library, n: int) -> Call:
    return lib.bind(lib.xp.sort, lib.keys(2**31 - 1, n))


def softmax(lib: Library, rows: int) -> Call:
    return lib.bind(lambda x: lib.softmax(x), lib.floats(rows, 4096))


def nbody(lib: Library, n: int) -> Call:
    def f(x: Array, y: Array, z: Array, mass: Array) -> tuple[Array, Array, Array]:
        dx, dy, dz = (a[None, :] - a[:, None] for a in (x, y, z))
        r = lib.rsqrt(dx * dx + dy * dy + dz * dz + 0.01)
        w = mass[None, :] * r * r * r
        return (w * dx).sum(1), (w * dy).sum(1), (w * dz).sum(1)

    return lib.bind(f, *(lib.floats(n) for _ in range(4)))


def matmul(lib: Library, n: int) -> Call:
    return lib.bind(lambda a, b: a @ b, lib.floats(n, n), lib.floats(n, n))


def jacobi2d(lib: Library, n: int) -> Call:
    return lib.repeat(lambda u: keep_border(lib, u, 0.2 * (u + neighbours(lib, u))), min(64, n), lib.floats(n, n))


def heat3d(lib: Library, n: int) -> Call:
    def step(u: Array) -> Array:
        return keep_border(lib, u, 0.4 * u + 0.1 * neighbours(lib, u))

    return lib.repeat(step, min(32, n), lib.floats(n, n, n))


def cg(lib: Library, n: int) -> Call:
    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, r, p, residual = state
        q = 4.0 * p - neighbours(lib, p)
        alpha = residual / (p * q).sum()
        x, r = x + alpha * p, r - alpha * q
        new = (r * r).sum()
        return x, r, r + (new / residual) * p, new

    b = lib.floats(n, n)
    return lib.repeat(step, min(200, n), (b * 0, b, b + 0, (b * b).sum()))


def blur(lib: Library, n: int) -> Call:
    def step(u: Array) -> Array:
        padded = lib.pad(u, "edge")
        rows = padded[:, :-2] + 2.0 * padded[:, 1:-1] + padded[:, 2:]
        return 0.0625 * (rows[:-2] + 2.0 * rows[1:-1] + rows[2:])

    return lib.repeat(step, min(32, n), lib.floats(n, n))


def wave(lib: Library, n: int) -> Call:
    def step(state: tuple[Array, Array], speed: Array) -> tuple[Array, Array]:
        u, before = state
        # torch.compile fuses a roll, but not a circular pad.
        if isinstance(lib, Torch):
            around = u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1)
        else:
            around = neighbours(lib, u, "wrap")
        return 2.0 * u - before + speed * (around - 4.0 * u), u

    start = lib.floats(n, n)
    return lib.repeat(step, min(32, n), (start, start + 0), 0.125 + 0.25 * lib.floats(n, n))


def layernorm(lib: Library, rows: int) -> Call:
    return lib.bind(lambda *args: lib.layernorm(*args), lib.floats(rows, 1024), lib.floats(1024), lib.floats(1024))


def kmeans(lib: Library, n: int) -> Call:
    def f(points: Array, centres: Array) -> Array:
        nearest = ((centres * centres).sum(1) - points @ (2.0 * centres).T).argmin(1)
        members = lib.f32(nearest[:, None] == lib.iota(32))
        return members.T @ points / members.sum(0).clip(1, None)[:, None]

    return lib.bind(f, lib.floats(n, 8), lib.floats(32, 8))


def recurrence(lib: Library, n: int) -> Call:
    return lib.bind(lambda a, b: lib.recurrence(a, b), 1 - lib.floats(n) / 128, lib.floats(n))
