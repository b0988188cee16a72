"""Dicts and sets whose keys are computed at run time, as hash tables in lists. They are translated, never run."""

import collections.abc
from typing import Any

import numpy as np

from .known import handles
from .python_builtins import integer_list, key_array, number_key, refuse

END, REMOVED = -1, -2
UNORDERED = "this set's items are in an order that only Python knows; use `sorted`"


def hash_of(key: Any) -> Any:
    """Numbers that are equal have one hash, whatever their types."""
    total = np.uint64(0)
    for part in key if isinstance(key, tuple) else (key,):
        total ^= (np.float64(number_key(part)) + 0.0).view(np.uint64)
        total = (total ^ total >> 32) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(total >> 24)


def members(items: Any) -> Any:
    """For one to whom their order does not matter."""
    own = items
    return own.left_of(own.order) if isinstance(items, set) else own


class Keys:
    """In the order of their arrival. Those with one hash are chained by `links`, from an item of `heads`."""

    def __init__(self) -> None:
        self.order: Any = []
        self.links = integer_list()
        self.heads = integer_list(END)
        self.count = integer_list(0)

    def place(self, key: Any) -> Any:
        k = self.heads[hash_of(key) & len(self.heads) - 1]
        while k >= 0 and self.order[k] != key:
            k = self.links[k]
        return k

    def admit(self, key: Any) -> None:
        for part in key if isinstance(key, tuple) else (key,):
            if np.isnan(part):
                raise NotImplementedError("NaN cannot be a key, since Python tells such keys apart by their identity")
        self.order.append(key)
        self.links.append(END)
        self.count[0] += 1
        first = len(self.order) - 1
        if len(self.order) > len(self.heads):
            first = 0
            for k in range(len(self.heads)):
                self.heads[k] = END
                self.heads.append(END)
        for k in range(first, len(self.order)):
            if self.links[k] != REMOVED:
                slot = hash_of(self.order[k]) & len(self.heads) - 1
                self.links[k], self.heads[slot] = self.heads[slot], k

    def unlink(self, key: Any) -> Any:
        slot = hash_of(key) & len(self.heads) - 1
        before, k = END, self.heads[slot]
        while k >= 0 and self.order[k] != key:
            before, k = k, self.links[k]
        if k >= 0:
            if before >= 0:
                self.links[before] = self.links[k]
            else:
                self.heads[slot] = self.links[k]
            self.links[k] = REMOVED
            self.count[0] -= 1
        return k

    def left_of(self, items: Any) -> Any:
        return [items[k] for k in range(len(items)) if self.links[k] != REMOVED]

    def __len__(self) -> Any:
        return self.count[0]

    def __contains__(self, key: Any) -> Any:
        return self.place(key) >= 0

    def __delitem__(self, key: Any) -> None:
        if self.unlink(key) < 0:
            raise KeyError(key)


class Set(Keys):
    STANDS_FOR = set
    KEPT = ("order", "links")

    @staticmethod
    def revive(order: Any, links: Any) -> Any:
        return {key for key, link in zip(order, links, strict=True) if link != REMOVED}

    def __iter__(self) -> Any:
        """Python's table has over 5/3 places for each key, and at least 8. Integers below that are in their own."""
        keys, room = key_array(self.order), 8
        if keys.ndim > 1 or keys.dtype.kind not in "biu":
            refuse(UNORDERED)
        while 3 * room <= 5 * len(keys):
            room *= 2
        if len(self) != len(keys) or np.any((keys < 0) | (keys >= room)):
            raise NotImplementedError(UNORDERED)
        return map(self.unchanged(len(keys)), np.argsort(keys))

    def unchanged(self, count: Any) -> Any:
        def at(k: Any) -> Any:
            self.check_size(count)
            if len(self.order) != count:
                raise NotImplementedError(UNORDERED)
            return self.order[k]

        return at

    def check_size(self, count: Any) -> None:
        if len(self) != count:
            raise RuntimeError("Set changed size during iteration")

    def add(self, key: Any) -> None:
        if self.place(key) < 0:
            self.admit(key)

    def update(self, keys: Any) -> None:
        for key in members(keys):
            self.add(key)

    def discard(self, key: Any) -> None:
        self.unlink(key)

    def remove(self, key: Any) -> None:
        del self[key]

    def copy(self) -> Any:
        return new_set(self)

    def __or__(self, other: Any) -> Any:
        return new_set(members(self) + list(members(other)))

    def __and__(self, other: Any) -> Any:
        return new_set([key for key in members(other) if key in self])

    def __sub__(self, other: Any) -> Any:
        """As in Python, whose order it may keep, some keys are taken out of a copy."""
        made = self.copy()
        made -= other
        return made

    union, intersection, difference = __or__, __and__, __sub__

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __isub__(self, other: Any) -> Any:
        for key in members(other):
            self.unlink(key)
        return self

    def __iand__(self, other: Any) -> Any:
        return self.__isub__(self.difference(other))


class Table(Keys):
    STANDS_FOR: type = dict
    KEPT: tuple[str, ...] = ("order", "links", "stored")

    @staticmethod
    def revive(*lists: Any) -> Any:
        return {key: value for key, link, value in zip(*lists, strict=True) if link != REMOVED}

    def __init__(self) -> None:
        Keys.__init__(self)
        self.stored: Any = []

    def missing(self, key: Any) -> Any:
        raise KeyError(key)

    def __getitem__(self, key: Any) -> Any:
        k = self.place(key)
        return self.stored[k] if k >= 0 else self.missing(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        k = self.place(key)
        if k >= 0:
            self.stored[k] = value
        else:
            self.stored.append(value)
            self.admit(key)

    def __iter__(self) -> Any:
        return self.walk(lambda k: self.order[k])

    def check_size(self, count: Any) -> None:
        if len(self) != count:
            raise RuntimeError("dictionary changed size during iteration")

    def walk(self, at: Any) -> Any:
        """Each entry is read when its turn comes."""
        count, admitted = len(self), len(self.order)

        def checked(k: Any) -> Any:
            self.check_size(count)
            if len(self.order) != admitted:
                raise NotImplementedError("a dict's keys cannot be replaced while a loop runs over it")
            return at(k)

        return map(checked, self.left_of(range(admitted)))

    def get(self, key: Any, default: Any = None) -> Any:
        k = self.place(key)
        return self.stored[k] if k >= 0 else default

    def setdefault(self, key: Any, default: Any) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: Any, *default: Any) -> Any:
        k = self.unlink(key)
        return self.stored[k] if k >= 0 else default[0] if default else Table.missing(self, key)

    def copy(self) -> Any:
        if self.STANDS_FOR is not dict:
            refuse("only a plain dict can be copied")
        return new_table(self.items())

    def keys(self) -> Any:
        return View(self, lambda k: self.order[k])

    def values(self) -> Any:
        return View(self, lambda k: self.stored[k])

    def items(self) -> Any:
        return View(self, lambda k: (self.order[k], self.stored[k]))


class View:
    STANDS_FOR = collections.abc.MappingView

    def __init__(self, table: Any, at: Any) -> None:
        self.table, self.at = table, at

    def __len__(self) -> Any:
        return len(self.table)

    def check_size(self, count: Any) -> None:
        self.table.check_size(count)

    def __iter__(self) -> Any:
        return self.table.walk(self.at)


class DefaultTable(Table):
    STANDS_FOR = collections.defaultdict
    KEPT = ("default_factory", *Table.KEPT)
    default_factory: Any

    @staticmethod
    def revive(*parts: Any) -> Any:
        return collections.defaultdict(parts[0], Table.revive(*parts[1:]))

    def missing(self, key: Any) -> Any:
        self[key] = self.default_factory()
        return self.stored[-1]


class Counts(Table):
    STANDS_FOR = collections.Counter

    @staticmethod
    def revive(*lists: Any) -> Any:
        return collections.Counter(Table.revive(*lists))

    def missing(self, key: Any) -> Any:
        return 0

    def __delitem__(self, key: Any) -> None:
        self.unlink(key)

    def most_common(self, n: Any = None) -> Any:
        pairs = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
        return pairs if n is None else pairs[: max(n, 0)]


def new_table(pairs: Any) -> Any:
    table = Table()
    for key, value in pairs:
        table[key] = value
    return table


def looked_up(keys: Any, values: Any, key: Any) -> Any:
    """In a dict that is not changed."""
    if key not in keys:
        raise KeyError(key)
    return values[sum([k * int(key == keys[k]) for k in tuple(range(len(keys)))])]


def has_key(keys: Any, key: Any) -> Any:
    """Among the sorted keys of a dict or set of the caller's, of which there is at least one."""
    return keys[min(np.searchsorted(keys, key), len(keys) - 1)] == key


def value_at(keys: Any, values: Any, key: Any) -> Any:
    if not has_key(keys, key):
        raise KeyError(key)
    return values[np.searchsorted(keys, key)]


@handles("builtins.set")
def new_set(iterable: Any = ()) -> Any:
    made = Set()
    made.update(iterable)
    return made


@handles("collections.defaultdict")
def new_default_table(default_factory: Any) -> Any:
    made = DefaultTable()
    made.default_factory = default_factory
    return made


@handles("collections.Counter")
def new_counts(iterable: Any = ()) -> Any:
    if isinstance(iterable, dict):
        refuse("a Counter cannot be made from a dict")
    made = Counts()
    for key in iterable:
        made[key] += 1
    return made
