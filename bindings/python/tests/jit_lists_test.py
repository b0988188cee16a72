"""Tests lists of lists that differ in length."""

import collections
import unittest

import hone
import numpy as np
from jit_support import DEVICE, AgainstNumPy, floats, whole


class Ragged(AgainstNumPy):
    def test_rows_that_grow(self) -> None:
        def neighbours(edges, n):
            rows = [[] for _ in range(n)]
            for k, (a, b) in enumerate(edges):
                rows[a].append((b, k / 2))
                rows[b].append((a, k / 2))
            return rows, [sum(weight for _, weight in row) for row in rows]

        def means(x, labels):
            groups = collections.defaultdict(list)
            for k, label in enumerate(labels):
                groups[int(label)].append(k)
            return groups, [x[group].mean() for group in groups.values()]

        self.agree(neighbours, (whole(30, 2, below=4), 5), (whole(0, 2), 2), (whole(3, 2), 1))
        self.agree(means, (floats(9), whole(9, below=3)))

    def test_rows_that_are_made_apart(self) -> None:
        def pascal(n):
            rows = [[1]]
            for _ in range(n):
                rows.append([1] + [a + b for a, b in zip(rows[-1], rows[-1][1:], strict=False)] + [1])
            return rows, rows[1:], rows[-1] == [1, 2, 1]

        def table(n):
            rows = []
            for i in range(n):
                row = []
                for j in range(3):
                    row.append(i * j / 2 if j else 0)
                rows.append(row)
            return np.array(rows), [[j for j in range(i) if j % 2] for i in range(n)]

        self.agree(pascal, 4, 2, 0)
        self.agree(table, 4)

    def test_a_row_is_one_list_by_all_its_names(self) -> None:
        def towers(moves):
            pegs = [[0, 1, 2] for _ in range(len(moves))]
            first = pegs[0]
            for a, b in moves:
                source = pegs[a] if pegs[a] else pegs[b]
                pegs[b].append(source.pop(0))
                pegs[a], pegs[b] = pegs[b], pegs[a]
            pegs[1] = first
            first[-1] += 10
            pegs[1].sort(reverse=True)
            return pegs.pop(), pegs, first

        def stale(n):
            rows, row = [[] for _ in range(n)], list(range(n))
            rows[n - 1] = row
            row.append(5)
            return rows

        def copied(n):
            rows = [[] for _ in range(n)]
            others = list(rows)
            rows[n - 1].append(1)
            return others

        def twice(n):
            row = [0] * n
            rows = [row, row]
            rows.append([1] * n) if n else None
            rows[n - 1][0] = 5
            return rows

        self.agree(towers, whole(6, 2, below=3))
        for function in (stale, copied, twice):
            self.assertRaises(hone.RefusedError, hone.jit(function, device=DEVICE), 2)

    def test_the_callers_rows(self) -> None:
        def walk(graph, start):
            total, at = 0.0, start
            while graph[at]:
                at, weight = graph[at][-1]
                total += weight
            return total

        def grouped(groups, labels, other):
            for k in range(len(labels)):
                groups[labels[k]].append(k)
                groups[labels[k]][0] += 10
            groups[0], groups[-1] = groups[-1], groups[0]
            return len(other)

        self.agree(walk, ([[(1, 0.5), (2, 1.5)], [], [(1, 2.0)]], 0))
        labels, row = whole(9, below=3), [1]
        self.agree(grouped, ([[5], [], [6, 7]], labels, [1]), ([[], [], []], labels, [1]))
        groups = [row, [], []]
        compiled = hone.jit(grouped, device=DEVICE)
        compiled(groups, 0 * labels[:1], [1])
        self.assertEqual((row, groups[2] is row), ([11, 0], True))
        for arguments in (([row, row, []], labels, [1]), ([row, [], []], labels, row)):
            self.assertRaises(hone.RefusedError, compiled, *arguments)

    def test_deeper_lists_are_even(self) -> None:
        def cube(n):
            planes = []
            for i in range(n):
                planes.append([[k for k in range(n) if k != j] for j in range(i + 1) if j == i])
            return planes

        def paths(n):
            steps = []
            for k in range(n):
                steps.append([(k, 1), (k, 2)])
            return np.eye(n)[steps[n - 1][1]], steps

        self.agree(cube, 3)
        self.agree(paths, 3)


if __name__ == "__main__":
    unittest.main()
