"""Python's functions that are loops or formulas. They are translated, never run."""

import itertools
import math
from typing import Any

import numpy as np

from .known import handles
from .numpy.creation import static
from .python_builtins import choices, extreme, key_array, natural_log, stream
from .tables_library import members

TIED = "items of the set have equal keys, and are in an order that only Python knows; use `sorted` on the set first"


def extend(target: Any, items: Any) -> None:
    for item in items:
        target.append(item)  # noqa: PERF402


def overwrite(target: Any, items: Any) -> None:
    for k, item in enumerate(items):
        target[k] = item


def insert(target: Any, index: Any, item: Any) -> None:
    size = len(target)
    place = min(index, size) if index >= 0 else max(index + size, 0)
    target.append(item)
    for k in range(size, place, -1):
        target[k] = target[k - 1]
    target[place] = item


def contains(items: Any, value: Any) -> Any:
    return any(item == value for item in items)


def are_equal(a: Any, b: Any) -> Any:
    return len(a) == len(b) and all(a[k] == b[k] for k in range(len(a)))


def index(items: Any, value: Any) -> Any:
    for k, item in enumerate(items):
        if item == value:
            return k
    raise ValueError("the value is not in the list")


def remove(items: Any, value: Any) -> None:
    items.pop(index(items, value))


def count(items: Any, value: Any) -> Any:
    return sum([int(item == value) for item in items])


@handles("builtins.sum")
def total(iterable: Any, /, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


@handles("math.prod")
def product(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


@handles("builtins.any")
def any_of(iterable: Any) -> Any:
    return bool(iterable.any()) if isinstance(iterable, np.ndarray) and iterable.ndim == 1 else any(x for x in iterable)


@handles("builtins.all")
def all_of(iterable: Any) -> Any:
    return bool(iterable.all()) if isinstance(iterable, np.ndarray) and iterable.ndim == 1 else all(x for x in iterable)


def best(given: Any, key: Any, default: Any, is_least: bool) -> Any:
    items = (
        given if len(given) > 1 else given[0] if isinstance(given[0], np.ndarray | tuple) else list(members(given[0]))
    )
    if len(items) == 0:
        if default is ...:
            raise ValueError("the sequence is empty")
        return default
    found = items[0]
    if key is None:
        for item in items[1:]:
            found = extreme(found, item, is_least)
        return found
    score, is_tied = key(found), False
    for item in items[1:]:
        other = key(item)
        if other < score if is_least else other > score:
            found, score, is_tied = item, other, False
        elif isinstance(given[0], set) and other == score:
            is_tied = True
    if isinstance(given[0], set) and is_tied:
        raise NotImplementedError(TIED)
    return found


@handles("builtins.min")
def least(*given: Any, key: Any = None, default: Any = ...) -> Any:
    return best(given, key, default, True)


@handles("builtins.max")
def most(*given: Any, key: Any = None, default: Any = ...) -> Any:
    return best(given, key, default, False)


@handles("builtins.sorted")
def in_order(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(members(iterable))
    keys = key_array(items if key is None else [key(item) for item in items])
    keys = keys[::-1] if reverse else keys
    order = np.argsort(keys) if keys.ndim == 1 else np.lexsort(keys.T[::-1])
    if isinstance(iterable, set) and key is not None:
        ties = keys[order[1:]] == keys[order[:-1]]
        if np.any(ties if ties.ndim == 1 else ties.all(1)):
            raise NotImplementedError(TIED)
    return [items[k] for k in (len(items) - 1 - order[::-1] if reverse else order)]


@handles("builtins.filter")
def filtered(function: Any, iterable: Any) -> Any:
    return stream(lambda: [item for item in iterable if (item if function is None else function(item))])


@handles("functools.reduce")
def folded(function: Any, iterable: Any, *initial: Any) -> Any:
    items = iterable if initial or isinstance(iterable, np.ndarray) else list(iterable)
    result = initial[0] if initial else items[0]
    for item in items if initial else items[1:]:
        result = function(result, item)
    return result


@handles("itertools.chain")
def chain(*iterables: Any) -> Any:
    return stream(lambda: [item for iterable in iterables for item in iterable])


@handles("itertools.pairwise")
def pairwise(iterable: Any) -> Any:
    items = iterable if isinstance(iterable, np.ndarray | tuple | range) else list(iterable)
    return zip(items[:-1], items[1:], strict=True)


@handles("builtins.round")
def rounded(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return int(number) if isinstance(number, int | np.integer | np.bool_) else int(np.rint(number))
    if isinstance(number, np.generic):
        return np.round(number, ndigits)
    if isinstance(number, int):
        return number if ndigits >= 0 else int(np.round(number, ndigits))
    if not 0 <= ndigits <= 22:
        raise NotImplementedError("`round` of a float is supported for 0 to 22 digits")
    # Python rounds the exact product. So what the float product lost decides a tie.
    scale = 10.0**ndigits
    scaled = number * scale
    (a, b), (c, d) = halves(number), halves(scale)
    lost = a * c - scaled + a * d + b * c + b * d
    nearest = np.rint(scaled + 0.25 * np.sign(lost) if scaled - np.floor(scaled) == 0.5 else scaled)
    return float(nearest / scale) if abs(scaled) < 2.0**52 else number


def halves(x: Any) -> Any:
    high = ((np.float64(x).view(np.int64) + (1 << 26)) >> 27 << 27).view(np.float64)
    return high, x - high


def modular_inverse(base: Any, mod: Any) -> Any:
    a, b, x, y = base % abs(mod), abs(mod), 1, 0
    while b:
        a, b, x, y = b, a % b, y, x - a // b * y
    if a != 1:
        raise ValueError("base is not invertible for the given modulus")
    return x


@handles("builtins.pow")
def power(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    if exp < 0:
        base, exp = modular_inverse(base, mod), -exp
    result, base = 1 % mod, base % mod
    while exp:
        if exp & 1:
            result = result * base % mod
        base, exp = base * base % mod, exp >> 1
    return result


@handles("math.log")
def log(x: Any, base: Any = None) -> Any:
    return natural_log(x) if base is None else natural_log(x) / natural_log(base)


@handles("math.hypot")
def hypot(*coordinates: Any) -> Any:
    length = abs(float(coordinates[0]))
    for x in coordinates[1:]:
        length = float(np.hypot(length, float(x)))
    return length


@handles("math.dist")
def dist(p: Any, q: Any) -> Any:
    return float(np.linalg.norm(np.asarray(p, float) - np.asarray(q, float)))


@handles("math.gcd")
def gcd(*integers: Any) -> Any:
    a = 0
    for other in integers:
        b = abs(int(other))
        while b:
            a, b = b, a % b
    return a


@handles("math.lcm")
def lcm(a: Any, b: Any) -> Any:
    return abs(int(a) // max(gcd(a, b), 1) * int(b))


@handles("math.isqrt")
def isqrt(n: Any) -> Any:
    root = int(math.sqrt(n))
    return root - 1 if root > 0 and root > n // root else root + 1 if root + 1 <= n // (root + 1) else root


@handles("math.factorial")
def factorial(n: Any) -> Any:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    return math.prod(range(2, n + 1))


@handles("math.comb")
def comb(n: Any, k: Any) -> Any:
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    ways = int(k <= n)
    for i in range(min(k, n - k)):
        ways = ways * (int(n) - i) // (i + 1)
    return ways


@handles("math.perm")
def perm(n: Any, k: Any) -> Any:
    return comb(n, k) * factorial(min(k, n))


@handles("math.frexp")
def frexp(x: Any) -> Any:
    fraction, exponent = np.frexp(float(x))
    return float(fraction), int(exponent)


@handles("math.gamma")
def gamma(x: Any) -> Any:
    size = math.exp(math.lgamma(x))
    if x == math.floor(x) and x < 15:
        return float(np.rint(size))
    return -size if x < 0 and math.floor(x) % 2 else size


@handles("math.isclose")
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = float(a), float(b)
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@handles("math.modf")
def modf(x: Any) -> Any:
    fraction, whole = np.modf(float(x))
    return float(fraction), float(whole)


@handles("math.ldexp")
def ldexp(x: Any, i: Any) -> Any:
    return float(np.ldexp(float(x), i))


@handles("itertools.accumulate")
def accumulated(iterable: Any, func: Any = None) -> Any:
    return stream(lambda: running_totals(iterable, func))


def running_totals(iterable: Any, func: Any) -> Any:
    totals: list[Any] = []
    for item in iterable:
        totals.append(item if not totals else totals[-1] + item if func is None else func(totals[-1], item))
    return totals


@handles("itertools.combinations")
def combinations(iterable: Any, r: Any) -> Any:
    items = iterable if isinstance(iterable, np.ndarray | range) else list(iterable)
    return stream(lambda: subsets(items, r))


def subsets(items: Any, r: Any) -> Any:
    n = len(items)
    if static(r) not in (2, 3):
        return [tuple([items[k] for k in places]) for places in choices(n, r, itertools.combinations)]
    if static(r) == 3:
        return [(items[i], items[j], items[k]) for i in range(n) for j in range(i + 1, n) for k in range(j + 1, n)]
    return [(items[i], items[j]) for i in range(n) for j in range(i + 1, n)]


@handles("itertools.combinations_with_replacement")
def combinations_with_replacement(iterable: Any, r: Any) -> Any:
    items = tuple(iterable)
    every = choices(len(items), r, itertools.combinations_with_replacement)
    return stream(lambda: [tuple([items[k] for k in places]) for places in every])


@handles("itertools.permutations")
def permutations(iterable: Any, r: Any = None) -> Any:
    items = tuple(iterable)
    every = choices(len(items), len(items) if r is None else r, itertools.permutations)
    return stream(lambda: [tuple([items[k] for k in places]) for places in every])


@handles("heapq.heappush")
def heappush(heap: Any, item: Any) -> None:
    heap.append(item)
    k = len(heap) - 1
    while k > 0 and item < heap[(k - 1) // 2]:
        heap[k] = heap[(k - 1) // 2]
        k = (k - 1) // 2
    heap[k] = item


def sink(heap: Any, k: Any, item: Any) -> None:
    while 2 * k + 1 < len(heap):
        child = 2 * k + 2 if 2 * k + 2 < len(heap) and not heap[2 * k + 1] < heap[2 * k + 2] else 2 * k + 1
        if item < heap[child]:
            break
        heap[k] = heap[child]
        k = child
    heap[k] = item


@handles("heapq.heappop")
def heappop(heap: Any) -> Any:
    first, last = heap[0], heap.pop()
    if heap:
        sink(heap, 0, last)
    return first


@handles("heapq.heapify")
def heapify(heap: Any) -> None:
    for k in reversed(range(len(heap) // 2)):
        sink(heap, k, heap[k])


def bisected(a: Any, x: Any, low: Any, high: Any, is_left: bool) -> Any:
    high = len(a) if high is None else high
    while low < high:
        middle = low + (high - low) // 2
        if a[middle] < x if is_left else not x < a[middle]:
            low = middle + 1
        else:
            high = middle
    return low


@handles("bisect.bisect_left")
def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    return bisected(a, x, lo, hi, True)


@handles("bisect.insort_right")
def insort(a: Any, x: Any) -> None:
    a.insert(bisected(a, x, 0, None, False), x)


@handles("bisect.bisect_right")
def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    return bisected(a, x, lo, hi, False)
