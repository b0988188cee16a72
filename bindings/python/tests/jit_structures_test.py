"""Tests what compiled functions do with more than arrays: the caller's lists, dicts and sets, and deep recursions."""

import collections
import itertools
import math
import sys
import types
import unittest

import hone
import numpy as np
from jit_support import DEVICE, AgainstNumPy, disagreement, floats, whole


class Lists(AgainstNumPy):
    def test_the_callers_lists_change(self) -> None:
        def bubble(items, same):
            for _ in range(len(items)):
                for j in range(len(items) - 1):
                    if items[j] > items[j + 1]:
                        items[j], items[j + 1] = items[j + 1], items[j]
            return items, same[0]

        def fit(model, x):
            for k in range(len(x)):
                model.losses.append(x[k] ** 2)
                if len(model.losses) > 3 and model.losses[-1] > model.losses[-2]:
                    break
                for layer in range(len(model.weights)):
                    model.weights[layer] = model.weights[layer] * x[k]

        items, weights = [3, 1, 2, 5, 4], [floats(2, 3), floats(3)]
        self.agree(bubble, (items, items), (items, [9]), ([2.5, 1.0], [9]))
        self.agree(fit, *((types.SimpleNamespace(losses=list(floats(n)), weights=weights), floats(6)) for n in (0, 2)))
        self.assertIs(hone.jit(bubble, device=DEVICE)(items, [1])[0], items)

    def test_a_list_that_only_grows_is_not_read(self) -> None:
        history = []
        remember = hone.jit(lambda x: history.append(x * 2), device=DEVICE)
        sources = {remember(np.full(2, k)) or remember.source() for k in range(3)}
        self.assertEqual((len(sources), np.array(history).tolist()), (1, [[0, 0], [2, 2], [4, 4]]))

    def test_long_lists_dicts_and_sets_are_packed(self) -> None:
        def graph(neighbours, edges, rows, weights, marked):
            total = np.array(edges).sum(0)
            for u, length in edges:
                for v in neighbours[u]:
                    total += weights.get(v, 0.5) * length * rows[v].sum(0) + (v in marked)
            return total, np.concatenate(rows)

        def given(n):
            ragged = [whole(k % 4, below=n, seed=k).tolist() for k in range(n)]
            rows = [floats(k % 3, 2) for k in range(n)]
            return ragged, [(k // 2, k / 3) for k in range(n)], rows, {k: k / 7 for k in range(n, 0, -2)}, {1, n // 2}

        def clears(rows, first):
            first[:] = 0
            return sum([row.sum() for row in rows])

        rows = list(floats(17, 2))
        self.agree(graph, given(300), given(20))
        self.agree(clears, (rows, floats(2)), (rows, rows[3]))

    def test_lists_of_arrays(self) -> None:
        def refine(points, steps):
            for _ in range(steps):
                new = []
                for i, p in enumerate(points[:-1]):
                    new.append(p)
                    new.append((p + points[i + 1]) / 2)
                points = new
            return points

        def batches(x, n):
            return np.concatenate([x - x.mean() for x in [x[i : i + n] for i in range(0, len(x), n)]])

        def halves(n):
            queue = [n]
            for k in queue:
                if k > 1:
                    queue.extend((k // 2, k - k // 2))
                elif len(queue) > 30:
                    break
            else:
                return queue
            return queue[::-1]

        self.agree(halves, 5, 40)
        self.agree(refine, (list(floats(3, 2)), 2))
        self.agree(batches, (floats(9), 4), (floats(9), 2))


class Scratch(AgainstNumPy):
    def test_a_loop_with_lists_is_one_kernel(self) -> None:
        def smaller_before(x, copies):
            stack, found = [], []
            for v in x:
                while stack and stack[-1] >= v:
                    stack.pop()
                for _ in range(copies + (len(found) > 0 and found[-1] < 0)):
                    found.append(stack[-1] if stack else -1)
                stack.append(v)
                x[0] += 1
            return np.array(found)

        compiled, x = hone.jit(smaller_before, device="cpu"), np.cumsum(whole(500, low=-5))
        self.assertIsNone(disagreement(smaller_before, compiled, (x, 1)))
        self.assertNotIn("the host starts each turn", compiled.explain(x, 1))
        # More than the first guess has room for.
        self.assertEqual(
            np.bincount(compiled(x := np.array([7, 9]), 1 << 21) + 1)[[0, 8]].tolist(), [1 << 21, (1 << 21) + 1]
        )
        self.assertEqual(x[0], 9)


class Tables(AgainstNumPy):
    def test_dicts_and_sets(self) -> None:
        def tables(x):
            sums, counts, places, seen = collections.defaultdict(float), collections.Counter(x), {}, {1, 2}
            for i, v in enumerate(x):
                sums[v % 3, i % 2] += v / 2
                places[v] = places.get(v, 0) + i
                seen.add(int(v))
                if i % 4 == 0 and 3.0 in places:
                    del places[3]
                    seen.discard(2)
            best = max(places, key=places.get)
            return sums, counts.most_common(2), list(places.items()), seen, sorted(seen), best, len(places)

        self.agree(tables, whole(40, low=-9), whole(1))
        self.agree(lambda x: ({v: -v for v in x}, len({v > 0 for v in x}), {0.0: 1, 1: 2}[x[0] * 0]), floats(20))
        self.agree(lambda x: {v: 1 for v in x}[9.0], floats(20), raises=True)
        self.agree(lambda x: list(set(x)), whole(5, below=8), whole(40, below=30), whole(0))
        unordered = hone.jit(lambda x: list(set(x)), device=DEVICE)
        self.assertRaisesRegex(hone.RefusedError, "use `sorted`", unordered, floats(3))
        self.assertRaisesRegex(NotImplementedError, "use `sorted`", unordered, np.array([8, 1]))


def quicksort(a, low, high):
    if low < high:
        i = low
        for j in range(low, high + 1):
            if a[j] <= a[high]:
                a[i], a[j] = a[j], a[i]
                i += 1
        quicksort(a, low, i - 2)
        quicksort(a, i, high)


def queens(row, columns, rising, falling):
    n, total = len(columns), 0
    for c in range(n):
        if columns[c] or rising[row + c] or falling[row - c]:
            continue
        columns[c] = rising[row + c] = falling[row - c] = True
        total += 1 if columns.all() else queens(row + 1, columns, rising, falling)
        columns[c] = rising[row + c] = falling[row - c] = False
    return total


def area(f, a, b, whole=0.0, error=1e-2):
    middle = (a + b) / 2
    left, right = (middle - a) * (f(a) + f(middle)) / 2, (b - middle) * (f(middle) + f(b)) / 2
    if abs(left + right - whole) < error:
        return left + right
    return area(f, a, middle, left, error / 2) + area(f, middle, b, error=error / 2, whole=right)


def has_path(starts, ends, seen, u, goal):
    seen[u] = True
    for v in ends[starts[u] : starts[u + 1]]:
        if v == goal or (not seen[v] and has_path(starts, ends, seen, v, goal)):
            break
    else:
        return False
    return True


class Forest:
    def __init__(self, n):
        self.parents = np.arange(n)

    def root(self, x):
        if self.parents[x] != x:
            self.parents[x] = self.root(self.parents[x])
        return self.parents[x]


class Recursions(AgainstNumPy):
    def test_the_data_decide_the_depth(self) -> None:
        def join(edges):
            forest = Forest(10)
            for a, b in edges:
                forest.parents[forest.root(a)] = forest.root(b)
            return forest.parents

        def flood(grid):
            size = 0

            def fill(i, j):
                nonlocal size
                if 0 <= i < len(grid) and 0 <= j < len(grid) and grid[i, j]:
                    grid[i, j] = 0
                    size += 1
                    for a, b in [(0, 1), (1, 0), (-1, 0), (0, -1)]:
                        fill(i + a, j + b)

            fill(*np.unravel_index(grid.argmax(), grid.shape))
            return size

        self.agree(quicksort, (floats(30), 0, 29), (floats(3), 0, 3))
        self.agree(lambda n: queens(0, np.zeros(n, bool), np.zeros(2 * n, bool), np.zeros(2 * n, bool)), 5)
        self.agree(lambda b: area(math.sin, 0.0, b), 2.0)
        self.agree(has_path, *((np.arange(0, 18, 2), whole(16, below=7), np.zeros(8, bool), 0, k) for k in (1, 7)))
        self.agree(join, whole(8, 2))
        self.agree(flood, whole(5, 5, below=3))

    def test_halves_of_halves(self) -> None:
        def place(a, v):
            if len(a) < 2:
                return 0
            m = len(a) // 2
            return m + place(a[m:], v) if a[m] <= v else place(a[:m], v)

        self.agree(place, (np.sort(floats(9)), 0.1), (np.sort(floats(900)), 0.1))

    def test_one_without_end(self) -> None:
        def chase(links, k):
            return k if links[k] < 0 else chase(links, links[k])

        self.assertRaises(RecursionError, hone.jit(chase, device="cpu"), np.array([1, 0]), 0)


class Meanings(AgainstNumPy):
    def test_bounds_end_with_their_branch(self) -> None:
        def signs(x):
            return [1 if int(v) >= 0 and int(v) >> 1 > 9 else 2 if int(v) >> 1 < 0 else 3 for v in x]

        self.agree(signs, np.array([40, 3, -7]))

    def test_a_sum_with_the_greatest_integer_does_not_wrap(self) -> None:
        def least(x, best):
            for v in x:
                best = min(best, int(v))
            return best + 1

        empty, full = np.zeros(0, int), np.array([sys.maxsize])
        self.assertRaises(OverflowError, hone.jit(least, device=DEVICE), empty, sys.maxsize)
        self.assertRaises(OverflowError, hone.jit(lambda x: least(x, sys.maxsize), device=DEVICE), empty)
        self.assertRaises(OverflowError, hone.jit(lambda x: int(x[0]) + 1, device=DEVICE), full)

    def test_an_array_of_integers_is_one_in_the_first_turn(self) -> None:
        def shrink(y):
            while y.sum() > 1:
                z = np.zeros_like(y)
                z[:] = y / 3
                y = z * 1.5
            return y

        self.agree(shrink, whole(4, low=1))

    def test_an_attribute_may_come_to_hide_a_method(self) -> None:
        plain, other = Forest(3), Forest(3)
        vars(other)["root"] = abs
        self.agree(lambda forest: forest.root(-2), plain, other)

    def test_a_size_is_negative_where_its_array_is_not_made(self) -> None:
        self.agree(lambda k: np.ones(k - 1) if k > 1 else None, 0, 3)

    def test_short_calls_change_their_arguments(self) -> None:
        def step(x):
            x += 1
            return x.sum(), x * 2

        compiled, x = hone.jit(step, device="ref"), np.zeros(4)
        totals = [compiled(view)[0] for view in (x, x, x, x[::2], x, x)]
        self.assertEqual((totals, x.tolist()), ([4, 8, 12, 8, 18, 22], [6, 5, 6, 5]))
        x.flags.writeable = False
        self.assertRaisesRegex(ValueError, "read-only", compiled, x)

    def test_statements(self) -> None:
        def mixed(x, mode):
            total = 0.0
            sums = [(total := total + v) for v in x]
            for i in itertools.count(-2):
                step = 1 if x[i] > 0 else -1
                match mode:
                    case 1:
                        if i > 2:
                            break
                        total += sum(x[j] for j in range(2, 2 + 2 * step, step))
            return sums, total, [2**-k + 0.0 for k in range(len(x))]

        def reverse(a, turns):
            source, target = a, np.empty_like(a)
            for _ in range(turns):
                target[:] = source[::-1]
                source, target = target, source
            return source is a

        self.agree(mixed, (floats(5), 1))
        self.agree(reverse, (floats(3), 1), (floats(3), 2))
        x = floats(2)
        self.agree(lambda a, b: a is b, (x, x), (x, x + 0))


if __name__ == "__main__":
    unittest.main()
