"""NumPy's and Python's generators, which draw the same numbers as the real ones. They are translated, never run."""

import math
import random
from typing import Any

import numpy as np

from .creation import one_of, static
from .generators import HAS_SPARE, SPARE, USED, WORDS, first_state, ziggurat

LOW = 0xFFFFFFFF
SHIFT = 397
# The halves of PCG64's multiplier.
HIGH_FACTOR, LOW_FACTOR = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)


def drawn(draw: Any, dtype: Any, size: Any, *parameters: Any) -> Any:
    """One draw for each element, in order."""
    if size is None and sum([np.ndim(x) for x in parameters]) == 0:
        return draw(*parameters)
    shape = np.broadcast_shapes(*[np.shape(x) for x in parameters]) if size is None else size
    sizes = (shape,) if np.ndim(shape) == 0 else tuple(shape)
    lines = [np.broadcast_to(x, sizes).flatten() if np.ndim(x) else x for x in parameters]
    values = np.empty(math.prod(sizes), dtype)
    for k in range(len(values)):
        values[k] = draw(*[x[k] if np.ndim(x) else x for x in lines])
    return values.reshape(sizes)


def real(x: Any) -> Any:
    return np.asarray(x, float) if np.ndim(x) else float(x)


def not_negative(x: Any) -> Any:
    if np.any(np.signbit(real(x)) & ~np.isnan(real(x))):
        raise ValueError("a parameter of the distribution is negative")
    return real(x)


def common_size(size: Any, *parameters: Any) -> Any:
    if sum([np.ndim(x) for x in parameters]) == 0:
        return size
    shape = np.broadcast_shapes(*[np.shape(x) for x in parameters])
    return shape if size is None else np.broadcast_to(np.empty(shape, bool), size).shape


def high_product(a: Any, b: Any) -> Any:
    """The upper half of the product of two uint64s."""
    middle = (a >> 32) * (b & LOW) + ((a & LOW) * (b & LOW) >> 32)
    return (a >> 32) * (b >> 32) + (middle >> 32) + ((a & LOW) * (b >> 32) + (middle & LOW) >> 32)


def twister_word(state: Any) -> Any:
    used = state[USED]
    k = used & 1023 if used < WORDS else (used - WORDS) & 1023
    word = state[k]
    if used >= WORDS:
        pair = word & 0x80000000 | state[(k + 1 if k < WORDS - 1 else 0) & 1023] & 0x7FFFFFFF
        word = (
            state[(k + SHIFT if k < WORDS - SHIFT else k + SHIFT - WORDS) & 1023] ^ pair >> 1 ^ (pair & 1) * 0x9908B0DF
        )
        state[k] = word
    state[USED] = used + 1 if used < 2 * WORDS - 1 else WORDS
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


def twister_fraction(state: Any) -> Any:
    high = twister_word(state) >> 5
    return float(high << 26 | twister_word(state) >> 6) * 2.0**-53


class Distributions:
    """What NumPy's two kinds of generator do alike."""

    state: Any
    fraction: Any
    word: Any
    long_word: Any
    gauss: Any
    decay: Any
    up_to: Any

    def masked(self, most: Any) -> Any:
        """An int64 up to that one, by rejection. The largest of them count as unsigned."""
        bound, value = np.uint64(np.int64(most)), np.uint64(0)
        mask = bound
        for shift in (1, 2, 4, 8, 16, 32):
            mask |= mask >> shift
        while bound:
            value = (np.uint64(self.word()) if bound <= LOW else self.long_word()) & mask
            if value <= bound:
                break
        return np.int64(value)

    def between(self, low: Any, high: Any, size: Any, dtype: Any, endpoint: Any) -> Any:
        kind = np.dtype(dtype)
        one_of(kind.name, "int64", "int32", "uint32")
        first, end = (0, low) if high is None else (low, high)
        first, last = np.asarray(first).astype(np.int64), np.asarray(end).astype(np.int64) - (0 if endpoint else 1)
        is_empty = size is not None and np.prod(size) == 0
        if np.any((last < first) | (first < np.iinfo(kind).min) | (last > np.iinfo(kind).max)) and not is_empty:
            raise ValueError("low >= high, or a bound does not fit the type")
        values = drawn(lambda a, b: kind.type(a + self.up_to(b - a)), kind, size, first, last)
        return int(values) if dtype is int and size is None and np.ndim(values) == 0 else values

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        if not np.all(np.isfinite(real(high) - real(low))):
            raise OverflowError("high - low range exceeds valid bounds")
        return real(low) + (real(high) - real(low)) * drawn(self.fraction, float, common_size(size, low, high))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return real(loc) + not_negative(scale) * drawn(self.gauss, float, common_size(size, loc, scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return real(np.exp(self.normal(mean, sigma, size)))

    def standard_normal(self, size: Any = None) -> Any:
        return drawn(self.gauss, float, size)

    def standard_exponential(self, size: Any = None) -> Any:
        return drawn(self.decay, float, size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return not_negative(scale) * drawn(self.decay, float, common_size(size, scale))

    def one_gamma(self, shape: Any) -> Any:
        """Marsaglia and Tsang's method from 1 on."""
        if shape in (0, 1):
            return self.decay() if shape else 0.0
        while shape < 1:
            u, v = self.fraction(), self.decay()
            y = 0.0 if u <= 1 - shape else -np.log((1 - u) / shape)
            x = np.power(u if u <= 1 - shape else 1 - shape + shape * y, 1 / shape)
            if x <= v + y:
                return float(x)
        b = shape - 1 / 3
        while True:
            x = self.gauss()
            v = 1 + 1 / np.sqrt(9 * b) * x
            if not v <= 0:
                u, v = self.fraction(), v * v * v
                if u < 1 - 0.0331 * (x * x) * (x * x) or np.log(u) < 0.5 * x * x + b * (1 - v + np.log(v)):
                    return float(b * v)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return not_negative(scale) * drawn(self.one_gamma, float, common_size(size, shape, scale), not_negative(shape))

    def one_poisson(self, mean: Any) -> Any:
        """From 10 on, Hörmann's transformed rejection."""
        if mean < 10:
            count, product = -1, 1.0
            while mean and product > np.exp(-mean):
                count, product = count + 1, product * self.fraction()
            return max(count, 0)
        b = 0.931 + 2.53 * np.sqrt(mean)
        a = -0.059 + 0.02483 * b
        while True:
            u, v = self.fraction() - 0.5, self.fraction()
            gap = 0.5 - abs(u)
            k = np.floor((2 * a / gap + b) * u + mean + 0.43)
            if gap >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
                return int(k)
            if k >= 0 and not (gap < 0.013 and v > gap):
                height = np.log(v) + np.log(1.1239 + 1.1328 / (b - 3.4)) - np.log(a / (gap * gap) + b)
                if height <= -mean + k * np.log(mean) - math.lgamma(k + 1):
                    return int(k)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        if not np.all((real(lam) >= 0) & (real(lam) < 9.2e18)):
            raise ValueError("lam is negative, NaN or too large")
        return drawn(self.one_poisson, np.int64, size, real(lam))

    def inverted_binomial(self, n: Any, chance: Any) -> Any:
        p = min(chance, 1 - chance)
        if p * n > 30:
            raise NotImplementedError("`binomial` is supported where the rarer outcome's mean is at most 30")
        first, bound = np.exp(n * np.log(1 - p)), int(min(n, n * p + 10 * np.sqrt(n * p * (1 - p) + 1)))
        while True:
            count, mass, u = 0, first, self.fraction()
            while u > mass and count <= bound:
                count, u = count + 1, u - mass
                mass = (n - count + 1) * p * mass / (count * (1 - p))
            if count <= bound:
                return count if chance <= 0.5 else int(n) - count

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        if not np.all((real(p) >= 0) & (real(p) <= 1) & (np.asarray(n) >= 0)):
            raise ValueError("n is negative, or p is not within 0 and 1")
        return drawn(self.one_binomial, np.int64, size, n if np.ndim(n) else int(n), real(p))

    def one_binomial(self, n: Any, p: Any) -> Any:
        return self.inverted_binomial(n, p)

    def shuffle(self, x: Any) -> None:
        if isinstance(x, np.ndarray) and x.ndim > 1:
            x[...] = x[self.permutation(len(x))]
            return
        for i in range(len(x) - 1, 0, -1):
            j = self.masked(i)
            x[i], x[j] = x[j], x[i]

    def permutation(self, x: Any) -> Any:
        order = np.arange(len(x) if np.ndim(x) else x)
        self.shuffle(order)
        return np.asarray(x)[order] if np.ndim(x) else order

    def distinct(self, count: Any, size: Any) -> Any:
        return self.permutation(count)[:size].copy()

    def choice(self, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        count = len(a) if np.ndim(a) else a
        if p is not None:
            one_of(replace, True)
            sums = np.cumsum(real(p))
            if np.ndim(p) != 1 or np.any(real(p) < 0):
                raise ValueError("the probabilities must have one axis, and not be negative")
            if len(sums) != count or not abs(sums[-1] - 1) <= np.sqrt(np.finfo(np.result_type(np.asarray(p), 1.0)).eps):
                raise ValueError("the probabilities must be as many as the choices, and sum to 1")
            places = np.searchsorted(sums / sums[-1], drawn(self.fraction, float, size), "right")
        elif static(replace):
            places = self.between(0, count, size, np.int64, False)
        else:
            wanted = 1 if size is None else np.prod(size)
            if wanted > count:
                raise ValueError("Cannot take a larger sample than the population without replacement")
            places = self.distinct(count, wanted).reshape(() if size is None else size)
        return np.asarray(a)[places] if np.ndim(a) else places if np.ndim(places) else int(places)


class Twister(Distributions):
    STANDS_FOR = np.random.RandomState

    def word(self) -> Any:
        return twister_word(self.state)

    def long_word(self) -> Any:
        high = np.uint64(self.word())
        return high << 32 | np.uint64(self.word())

    def fraction(self) -> Any:
        return twister_fraction(self.state)

    def up_to(self, most: Any) -> Any:
        return self.masked(most)

    def gauss(self) -> Any:
        """Marsaglia's polar method, which makes two at a time."""
        state = self.state
        state[HAS_SPARE] ^= 1
        if not state[HAS_SPARE]:
            return float(state[SPARE].view(np.float64))
        while True:
            x, y = 2 * self.fraction() - 1, 2 * self.fraction() - 1
            square = np.float64(x * x + y * y)
            if 0 < square < 1:
                break
        factor = np.sqrt(-2 * np.log(square) / square)
        state[SPARE] = (factor * x).view(np.int64)
        return float(factor * y)

    def decay(self) -> Any:
        return float(-np.log(1 - self.fraction()))

    def seed(self, seed: Any) -> None:
        if np.ndim(seed):
            self.state[:] = first_state(np.random.RandomState, seed)
            return
        if not 0 <= seed <= LOW:
            raise ValueError("Seed must be between 0 and 2**32 - 1")
        word = np.int64(seed)
        for k in range(WORDS):
            self.state[k] = word
            word = 1812433253 * (word ^ word >> 30) + k + 1 & LOW
        self.state[USED], self.state[HAS_SPARE] = WORDS, 0

    def random(self, size: Any = None) -> Any:
        return drawn(self.fraction, float, size)

    random_sample = random

    def choice(self, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        if np.ndim(a) > 1:
            raise ValueError("a must be 1-dimensional")
        return Distributions.choice(self, a, size, replace, p)

    def rand(self, *sizes: Any) -> Any:
        return drawn(self.fraction, float, sizes or None)

    def randn(self, *sizes: Any) -> Any:
        return drawn(self.gauss, float, sizes or None)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self.between(low, high, size, dtype, False)


class Modern(Distributions):
    """PCG64's state is two words each for its number and its increment, and a spare half word after its flag."""

    STANDS_FOR = np.random.Generator

    def long_word(self) -> Any:
        state = self.state
        low = state[1] * LOW_FACTOR + state[3]
        high = state[0] * LOW_FACTOR + state[1] * HIGH_FACTOR + high_product(state[1], LOW_FACTOR)
        high += state[2] + np.uint64(low < state[3])
        state[0], state[1] = high, low
        mixed, turn = high ^ low, high >> 58
        return mixed >> turn | mixed << (-turn & 63)

    def word(self) -> Any:
        state = self.state
        state[4] ^= 1
        if not state[4]:
            return state[5]
        both = self.long_word()
        state[5] = both >> 32
        return both & LOW

    def fraction(self) -> Any:
        return float(np.int64(self.long_word() >> 11)) * 2.0**-53

    def up_to(self, most: Any) -> Any:
        """Lemire's method."""
        count = np.uint64(np.int64(most)) + 1
        if count == 1:
            return np.int64(0)
        while count - 1 <= LOW:
            product = self.word() * count
            if product & LOW >= count or product & LOW >= (LOW + 1 - count) % count:
                return np.int64(product >> 32)
        while True:
            word = self.long_word()
            if count == 0 or word * count >= -count % count:
                return np.int64(high_product(word, count) if count else word)

    def gauss(self) -> Any:
        layers = ziggurat(True)
        while True:
            word = self.long_word()
            k, size = np.int64(word & 255), np.int64(word >> 9 & (1 << 52) - 1)
            x = float(np.where(word & 256, -size, size) * layers[k, 1])
            if size < layers[k, 0]:
                return x
            edge = layers[-1, 1] * 2.0**52
            while k == 0:
                beyond = -np.log1p(-self.fraction()) / edge
                if -2 * np.log1p(-self.fraction()) > beyond * beyond:
                    return float(-(edge + beyond) if size & 256 else edge + beyond)
            if (layers[k - 1, 2] - layers[k, 2]) * self.fraction() + layers[k, 2] < np.exp(-0.5 * x * x):
                return x

    def decay(self) -> Any:
        layers = ziggurat(False)
        while True:
            word = self.long_word()
            k, size = np.int64(word >> 3 & 255), np.int64(word >> 11)
            x = float(size * layers[k, 1])
            if size < layers[k, 0]:
                return x
            u = self.fraction()
            if k == 0:
                return float(layers[-1, 1] * 2.0**53 - np.log1p(-u))
            if (layers[k - 1, 2] - layers[k, 2]) * u + layers[k, 2] < np.exp(-x):
                return x

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        if np.all(np.isfinite(real(high) - real(low))):
            not_negative(real(high) - real(low))
        return Distributions.uniform(self, low, high, size)

    def one_binomial(self, n: Any, p: Any) -> Any:
        return self.inverted_binomial(n, p) if n and p else 0

    def distinct(self, count: Any, size: Any) -> Any:
        """The end of a shuffle for many out of many, and else Floyd's sample."""
        if count > 10000 and size > count // 50:
            places, stop = np.arange(count), max(count - size, 1)
        else:
            places, stop, is_taken = np.empty(size, np.int64), 1, np.zeros(count, bool)
            for k in range(size):
                place = self.up_to(count - size + k)
                places[k] = count - size + k if is_taken[place] else place
                is_taken[places[k]] = True
        for i in range(len(places) - 1, stop - 1, -1):
            j = self.up_to(i)
            places[i], places[j] = places[j], places[i]
        return places[len(places) - size :].copy()

    def random(self, size: Any = None, dtype: Any = np.float64) -> Any:
        if one_of(np.dtype(dtype).name, "float64", "float32") == "float32":
            return drawn(lambda: float(self.word() >> 8) * 2.0**-24, dtype, size)
        return drawn(self.fraction, float, size)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: Any = False
    ) -> Any:
        return self.between(low, high, size, dtype, endpoint)


class Standard:
    STANDS_FOR = random.Random
    state: Any

    def seed(self, a: Any) -> None:
        self.state[:] = first_state(random.Random, a)

    def random(self) -> Any:
        return twister_fraction(self.state)

    def uniform(self, a: Any, b: Any) -> Any:
        return a + (b - a) * self.random()

    def getrandbits(self, k: Any) -> Any:
        if k < 0:
            raise ValueError("number of bits must be non-negative")
        if k > 63:
            raise OverflowError("this Python integer needs more than 63 bits")
        value = np.int64(0)
        for done in range(0, k, 32):
            value |= twister_word(self.state) >> max(done + 32 - k, 0) << done
        return int(value)

    def below(self, count: Any) -> Any:
        while True:
            value = self.getrandbits(int(count).bit_length())
            if value < count:
                return value

    def randrange(self, start: Any, stop: Any = None, step: Any = 1) -> Any:
        options = range(start) if stop is None else range(start, stop, step)
        if len(options) == 0:
            raise ValueError("empty range for randrange()")
        return options[self.below(len(options))]

    def randint(self, a: Any, b: Any) -> Any:
        return self.randrange(a, b + 1)

    def choice(self, seq: Any) -> Any:
        if len(seq) == 0:
            raise IndexError("Cannot choose from an empty sequence")
        return seq[self.below(len(seq))]

    def choices(self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: Any = 1) -> Any:
        n = len(population)
        if weights is None and cum_weights is None:
            return [population[math.floor(self.random() * n)] for _ in range(k)]
        if weights is not None and cum_weights is not None:
            raise TypeError("Cannot specify both weights and cumulative weights")
        ends = np.cumsum(np.array(weights, float)) if cum_weights is None else np.array(cum_weights, float)
        if len(ends) != n or not 0 < ends[-1] < math.inf:
            raise ValueError("there must be a weight for each item, and their total must be positive and finite")
        return [population[np.searchsorted(ends[:-1], self.random() * ends[-1], "right")] for _ in range(k)]

    def shuffle(self, x: Any) -> None:
        for i in range(len(x) - 1, 0, -1):
            j = self.below(i + 1)
            x[i], x[j] = x[j], x[i]

    def sample(self, population: Any, k: Any) -> Any:
        """Python draws from a shrinking pool where that takes less memory than a set of those that it has drawn."""
        n = len(population)
        if not 0 <= k <= n:
            raise ValueError("Sample larger than population or is negative")
        uses_pool = n <= 21 + (4.0 ** math.ceil(math.log(k * 3, 4)) if k > 5 else 0)
        pool, places = np.arange(n if uses_pool else 0), np.empty(k, np.int64)
        seen: Any = set()
        for i in range(k):
            j = self.below(n - i if uses_pool else n)
            while j in seen:
                j = self.below(n)
            if uses_pool:
                places[i], pool[j] = pool[j], pool[n - i - 1]
            else:
                places[i] = j
                seen.add(j)
        return [population[j] for j in places]

    def gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        """Box and Muller's method, which makes two at a time."""
        state = self.state
        z = state[SPARE].view(np.float64)
        state[HAS_SPARE] ^= 1
        if state[HAS_SPARE]:
            angle = self.random() * math.tau
            radius = np.sqrt(-2 * np.log(1 - self.random()))
            z, state[SPARE] = np.cos(angle) * radius, (np.sin(angle) * radius).view(np.int64)
        return mu + float(z) * sigma

    def normalvariate(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        """Kinderman and Monahan's ratio of uniforms."""
        while True:
            u, v = self.random(), 1 - self.random()
            z = 4 * math.exp(-0.5) / math.sqrt(2) * (u - 0.5) / v
            if z * z / 4 <= -np.log(v):
                return mu + z * sigma

    def expovariate(self, lambd: Any = 1.0) -> Any:
        return float(-np.log(1 - self.random())) / lambd
