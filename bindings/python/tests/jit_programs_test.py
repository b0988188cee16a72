"""Holds whole programs, in the styles that people write, against NumPy."""

import heapq
import itertools
import math
import unittest
from bisect import bisect_left
from collections import deque, namedtuple
from dataclasses import dataclass

import numpy as np
from jit_support import AgainstNumPy, floats, whole

V, M = floats(9), floats(5, 6)
State = namedtuple("State", "position velocity")


def quicksort(a):
    stack = [(0, len(a) - 1)]
    while stack:
        low, high = stack.pop()
        if low >= high:
            continue
        pivot, i = a[high], low
        for j in range(low, high):
            if a[j] < pivot:
                a[i], a[j] = a[j], a[i]
                i += 1
        a[i], a[high] = a[high], a[i]
        stack.append((low, i - 1))
        stack.append((i + 1, high))


def bisect(a, x):
    low, high = 0, len(a) - 1
    while low <= high:
        middle = (low + high) // 2
        if a[middle] == x:
            return middle
        elif a[middle] < x:
            low = middle + 1
        else:
            high = middle - 1
    return -1


def edit_distance(s, t):
    previous = np.arange(len(t) + 1)
    current = np.zeros_like(previous)
    for i, a in enumerate(s, 1):
        current[0] = i
        for j, b in enumerate(t, 1):
            current[j] = min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a != b))
        previous, current = current, previous
    return previous[-1]


def primes(n):
    sieve = np.ones(n + 1, dtype=bool)
    sieve[:2] = False
    for p in range(2, int(n**0.5) + 1):
        if sieve[p]:
            sieve[p * p :: p] = False
    slow = [k for k in range(2, n + 1) if all(k % d for d in range(2, k))]
    return np.nonzero(sieve)[0], slow


def collatz(limit):
    best, longest = None, 0
    for start in range(1, limit):
        n, steps = start, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        if best is None or steps > longest:
            best, longest = start, steps
    return best, longest


def breadth_first(edges, source):
    distance = np.full(len(edges), -1)
    distance[source] = 0
    queue = deque([source])
    while len(queue) > 0:
        u = queue.popleft()
        for v in np.flatnonzero(edges[u]):
            if distance[v] < 0:
                distance[v] = distance[u] + 1
                queue.append(v)
    return distance


def shortest_paths(weights):
    distance, heap, order = np.full(len(weights), np.inf), [(0.0, 0)], []
    while heap:
        d, u = heapq.heappop(heap)
        if d < distance[u]:
            distance[u] = d
            order.append(u)
            for v, w in enumerate(weights[u]):
                heapq.heappush(heap, (d + w, v))
    return distance, order.pop(2), order.pop(0), order, bisect_left(np.sort(distance), 0.5)


def components(pairs, n):
    parent = np.arange(n)

    def find(x):
        while parent[x] != x:
            parent[x] = parent[parent[x]]
            x = parent[x]
        return x

    for a, b in pairs:
        parent[find(a)] = find(b)
    return np.array([find(k) for k in range(n)])


def conjugate_gradients(apply, b, tolerance=1e-10, most=50):
    x = np.zeros_like(b)
    r = b - apply(x)
    p = r.copy()
    old = r @ r
    history = []
    for turn in range(most):  # noqa: B007
        q = apply(p)
        alpha = old / (p @ q)
        x += alpha * p
        r -= alpha * q
        new = r @ r
        history.append(math.sqrt(new))
        if history[-1] < tolerance:
            break
        p = r + new / old * p
        old = new
    else:
        raise ArithmeticError(f"no convergence in {most} turns: {old:.1e}")
    return x, turn, np.array(history)


def eliminate(a, b):
    n = len(b)
    a = np.hstack([a.astype(float), b.reshape(-1, 1)])
    for k in range(n):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        if a[pivot, k] == 0:
            raise ValueError("singular")
        a[[k, pivot]] = a[[pivot, k]]
        a[k + 1 :] -= np.outer(a[k + 1 :, k] / a[k, k], a[k])
    x = np.zeros(n)
    for k in reversed(range(n)):
        x[k] = (a[k, -1] - a[k, k + 1 : n] @ x[k + 1 :]) / a[k, k]
    return x


def runge_kutta(f, y, h, steps, *args):
    path = [y]
    for _ in range(steps):
        k1 = f(y, *args)
        k2 = f(y + h / 2 * k1, *args)
        k3 = f(y + h / 2 * k2, *args)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(y + h * k3, *args))
        path.append(y)
    return np.stack(path)


def lorenz(state, sigma, rho):
    x, y, z = state
    return np.array([sigma * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z])


def k_means(points, k, turns):
    centres = points[:k].copy()
    for _ in range(turns):
        labels = np.linalg.norm(points[:, None] - centres[None], axis=2).argmin(axis=1)
        moved = np.array([points[labels == c].mean(axis=0) for c in range(k)])
        if np.allclose(moved, centres):
            break
        centres = moved
    return centres, labels


def train(layers, x, y, options):
    losses = []
    for _ in range(options["epochs"]):
        outputs = [x]
        for w, b in layers:
            outputs.append(np.tanh(outputs[-1] @ w + b))
        error = outputs[-1] - y
        losses.append(float((error**2).mean()))
        for k in range(len(layers) - 1, -1, -1):
            w, b = layers[k]
            delta = error * (1 - outputs[k + 1] ** 2)
            error = delta @ w.T
            w -= options["rate"] * outputs[k].T @ delta
            b -= options["rate"] * delta.sum(0)
    return {"losses": losses, "last": losses[-1]}


def life(board, steps):
    for _ in range(steps):
        around = sum(np.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j)
        board = (around == 3) | (board & (around == 2))
    return board


def waves(old, now, steps):
    new = np.zeros_like(now)
    for _ in range(steps):
        new[1:-1] = 2 * now[1:-1] - old[1:-1] + 0.25 * (now[2:] - 2 * now[1:-1] + now[:-2])
        old, now, new = now, new, old
    return now


def viterbi(start, moves, emissions, seen):
    score = start + emissions[:, seen[0]]
    back = np.zeros((len(seen), len(start)), np.int32)
    for t in range(1, len(seen)):
        options = score[:, None] + moves
        back[t], score = options.argmax(0), options.max(0) + emissions[:, seen[t]]
    path = [int(score.argmax())]
    for t in range(len(seen) - 1, 0, -1):
        path.append(int(back[t, path[-1]]))
    return path[::-1]


def radix_two(x):
    n = len(x)
    x = x.astype(complex).reshape(1, n)
    while x.shape[0] < n:
        even, odd = x[:, : x.shape[1] // 2], x[:, x.shape[1] // 2 :]
        factor = np.exp(-1j * np.pi * np.arange(x.shape[0]) / x.shape[0])[:, None]
        x = np.vstack([even + factor * odd, even - factor * odd])
    return x.ravel()


def multigrid(u, f, levels):
    u[1:-1] = (u[:-2] + u[2:] + f[1:-1]) / 2
    if levels > 1:
        rest = np.zeros_like(u)
        rest[1:-1] = f[1:-1] + u[:-2] - 2 * u[1:-1] + u[2:]
        coarse = multigrid(np.zeros(len(u) // 2 + 1), 4 * rest[::2], levels - 1)
        u[::2] += coarse
        u[1::2] += (coarse[:-1] + coarse[1:]) / 2
    return u


def tiled(a, size):
    out = np.empty(a.shape[::-1])
    for i, j in itertools.product(range(0, a.shape[0], size), range(0, a.shape[1], size)):
        out[j : j + size, i : i + size] = a[i : i + size, j : j + size].T
    for at in np.ndindex(out.shape):
        out[at] += sum(at)
    return out


def hashed(data):
    h, state = np.uint32(2166136261), 1
    for byte in data:
        h = (h ^ byte) * np.uint32(16777619)
        state = ((state * 1103515245 + int(byte)) & 0x7FFFFFFF) * 6364136223846793005 % 2**40
    return h, state


@dataclass
class Spring:
    stiffness: float
    anchors: np.ndarray

    @property
    def period(self):
        return 2 * math.pi / math.sqrt(self.stiffness)

    def force(self, x):
        return -self.stiffness * (x - self.anchors)


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)


class World:
    def __init__(self, u):
        self.u, self.time = u, 0.0

    def step(self, h):
        self.u = self.u + h * np.roll(self.u, 1)
        self.time += h


def leapfrog(spring, state, steps):
    h = spring.period / 20
    for _ in range(steps):
        velocity = state.velocity + h * spring.force(state.position)
        state = State(state.position + h * velocity, velocity)
    return state


class Programs(AgainstNumPy):
    def test_algorithms(self) -> None:
        self.agree(quicksort, V, whole(20), V[:0])
        self.agree(bisect, (np.arange(0, 20, 2), 6), (np.arange(0, 20, 2), 7), (np.arange(0), 1))
        self.agree(edit_distance, (whole(8, below=3), whole(6, below=3)), (whole(0), whole(3)))
        self.agree(primes, 40, 1)
        self.agree(collatz, 30, 1)
        self.agree(breadth_first, (whole(8, 8) < 2, 0))
        self.agree(shortest_paths, abs(floats(6, 6)))
        self.agree(components, (whole(6, 2), 10), (whole(6, 2), 3))
        self.agree(viterbi, (V[:5], M[:, :5], M, whole(7, below=6)))
        self.agree(tiled, (M, 2), (M, 4))
        self.agree(hashed, whole(30, below=256).astype("u1"))

    def test_numerical_methods(self) -> None:
        a = M @ M.T + np.eye(5)
        self.agree(lambda a, b, most: conjugate_gradients(lambda x: a @ x, b, most=most), (a, V[:5], 20), (a, V[:5], 2))
        self.agree(eliminate, (a, V[:5]), (0 * a, V[:5]))
        self.agree(lambda y, n: runge_kutta(lorenz, y, 0.01, n, 10, 28.0), (V[:3], 9), (V[:3], 0), (V[:4], 1))
        self.agree(waves, *((V, V / 2, steps) for steps in (4, 0, 2, 3)))
        self.agree(radix_two, V[:8])
        self.agree(multigrid, (V, V / 3, 3))
        self.agree(leapfrog, (Spring(2.0, V), State(V * 2, V * 0), 5))
        self.agree(life, (whole(6, 6) < 4, 3))

    def test_learning(self) -> None:
        self.agree(k_means, (floats(20, 2), 3, 10), (floats(20, 2), 3, 0))
        layers = [(floats(6, 4), floats(4)), (floats(4, 2), floats(2))]
        self.agree(train, (layers, M, floats(5, 2), {"epochs": 3, "rate": 0.1}))


class Meaning(AgainstNumPy):
    def test_slices_are_clipped_and_indices_wrap(self) -> None:
        bounds = [-12, -9, -3, 0, 2, 9, 12]
        calls = [(V, a, b, step) for a in bounds for b in bounds for step in (1, 2, -1, -3)]
        self.agree(lambda v, a, b, step: (v[a:b:step] + 0, v[a:b][::step][1:] + 0, v[::-1][a:b:step] + 0), *calls)
        self.agree(lambda v, k: [v[k[i] : k[j]].sum() for i in range(7) for j in range(7)], (V, np.array(bounds)))
        self.agree(lambda v, k: (v[k], v[2:5][k]), *((V, k) for k in (0, -1, 2, 3, -3, -4, 9, -10)))
        self.agree(lambda v, k: (v[k], 1)[1], (V, 8), (V, 9))
        self.agree(lambda v: [v[i - 1] for i in range(len(v))], V)

    def test_any_axis_of_size_one_stretches(self) -> None:
        def mixed(a, b):
            a[...] = a * b[a[:, 0] > -9][:1]
            return a + b

        shapes = [(3, 4), (1, 4), (3, 1), (1, 1), (2, 4), (3, 0)]
        self.agree(lambda a, b: a - b, *((floats(*p), floats(*q, seed=1)) for p in shapes for q in shapes))
        self.agree(mixed, *((floats(3, 4), floats(*q)) for q in shapes))
        self.agree(lambda v, t: v[v > t] + v[:3], (np.arange(5.0), 3), (np.arange(5.0), 1), (np.arange(5.0), 0))

    def test_views_alias(self) -> None:
        def views(m):
            row, turned, flat, copy = m[1], m.T, m.reshape(-1), m[2].copy()
            row.conj()[...] *= 2
            turned[0, ::2] = 5
            flat[7:10] += row[:3]
            m[:, 1:] += m[:, :-1]
            m[::-1, None, 2] = turned[3][:, None]
            for line in m:
                line -= line.mean()
            return row.sum(), flat[::4] + 0, copy, turned

        def chosen(a, b, c):
            x = a if c[0] > 0 else b
            x[0] = 9
            a += 1
            row = b[1:] if c[1] > 0 else b[:-1]
            row += x[0]
            return x.sum() + a.sum() + b.sum()

        def rebound(a, n):
            b = a
            for _ in range(n):
                b[0] += 1
                b = b * 2
            b[1] = 7
            return a + b

        self.agree(views, M)
        self.agree(chosen, *((V, V / 2, np.array(c)) for c in itertools.product((0, 1), repeat=2)))
        self.agree(rebound, (V, 2), (V, 0), (V, 1))
        self.agree(lambda a, b: np.add(a[1:], b[:-1], out=a[1:]).sum() + b.sum(), (V, V))

    def test_jumps(self) -> None:
        def search(m, limit):
            for i, row in enumerate(m):
                for j in (0, 2, 4):
                    if row[j] < 0:
                        continue
                    if row[j] > limit:
                        if i == 0:
                            break
                        return i, j
                else:
                    row[1] = 0
            return -1, -1

        def until(x):
            while True:
                half = x / 2
                if (size := abs(half).max()) < 0.1:
                    break
                x = half
            return half, size

        def unbound(v):
            for x in v:
                if x > 1:
                    found = x
            return found

        self.agree(search, *((M, limit) for limit in (0.0, 0.5, 1.2, 9.0)))
        self.agree(until, V)
        self.agree(unbound, V + 2, V * 0)
        self.agree(
            lambda v: (next((i for i, x in enumerate(v) if x > 0), -1), v[0] > 0 and v[1] < 1 or v[2] > 0), V, -abs(V)
        )

    def test_lists(self) -> None:
        def knapsack(weights, room):
            best = [[0] * (room + 1) for _ in range(len(weights) + 1)]
            for i, weight in enumerate(weights, 1):
                for c in range(room + 1):
                    best[i][c] = max(best[i - 1][c], best[i - 1][c - weight] + i if weight <= c else -1)
            return best[-1][-1], best[1] + [7], best

        def pascal(n):
            row = [1]
            for _ in range(n):
                row = [1] + [a + b for a, b in itertools.pairwise(row)] + [1]
                row[0] *= 1
            return row

        def early(v):
            def note(found, x):
                if x < 0:
                    return
                found.append(x)

            found = [v[0]]
            note(found, v[1])
            for k in (2, 3):
                if v[k] < 0:
                    continue
                found.append(v[k])
            if v[4] < 0:
                return found
            found.append(v[4])
            return found

        self.agree(knapsack, (whole(5, below=5), 6))
        self.agree(pascal, 5, 0)
        self.agree(early, V, -V)
        self.agree(
            lambda m: (m.tolist(), max((x, k) for k, x in enumerate(m.flat)), list(itertools.accumulate(m[0]))), M
        )
        self.agree(lambda k: sum(a * b for a, b in itertools.combinations(k, 2)) + max(k[0], -1), whole(5).astype("u1"))

    def test_objects_and_dicts(self) -> None:
        def simulate(world, settings, steps):
            report, where = {"peak": 0 * world.u[0]}, Point(0.0, 0.0)
            for _ in range(steps):
                world.step(settings["h"])
                where = where + Point(world.u[0], 1)
                if world.u[0] > report["peak"]:
                    report["peak"], settings["h"] = world.u[0], settings["h"] / 2
            report["state"] = "late" if world.time > 0.2 else "early"
            return report, report["state"] == "late", (where.x + world.u[0], where.y), world.u, world.time

        def counted(v, kind):
            calls = 0

            def square(x):
                nonlocal calls
                calls += x > 0
                return x * x

            match kind:
                case 0 | 1:
                    total = sum(square(x) for x in v)
                case _:
                    total = v[0]
            return total, calls + v.argmax(), kind in {1, 2}

        self.agree(simulate, (World(V), {"h": 0.1}, 4), (World(-V), {"h": 0.1}, 4))
        self.agree(counted, (V, 1), (V, 2))

    def test_variables_change_type(self) -> None:
        def totals(m):
            total, rows, last = 0, 0, None
            for row in m:
                total += row[0]
                rows = rows + row
                if last is not None:
                    total += (row - last).sum()
                last = row
            return total, rows

        def options(x, axis, keeps):
            if x.shape[0] > 3:
                return x.sum(axis, keepdims=keeps)
            return x, axis

        self.agree(totals, M, M.astype("f4"), whole(3, 2))
        self.agree(options, (M, 0, True), (M, 1, False), (M[:2], 1, False))


if __name__ == "__main__":
    unittest.main()
