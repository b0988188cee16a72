"""Spreads tuples, dicts and sparse matrices into their leaves, so that a call with them can stay on a GPU's stream."""

from typing import Any

from . import _sparse
from ._call import member_names
from ._library import SCALAR, STRUCT, TUPLE, Type


class Spread:
    """`source` is a function of the `leaves` that puts the arguments together again, and calls `callee` with them."""

    def __init__(self, callee: str, arguments: tuple[Any, ...], types: list[Type | None]) -> None:
        self.leaves: list[Any] = []
        self.parameters: list[str] = []
        given = [self.term(x, types[k] if k < len(types) else None) for k, x in enumerate(arguments)]
        self.source = f"({', '.join(self.parameters)}) => {callee}({', '.join(given)})"

    def term(self, given: Any, wanted: Type | None) -> str:
        if wanted and wanted.kind == STRUCT:
            names = member_names(wanted)
            fields = _sparse.fields_of(given) if _sparse.is_sparse(given) else given
            if isinstance(fields, dict) and set(fields) == set(names):
                return wanted.name.decode() + self.members([fields[name] for name in names], wanted)
        if (
            type(given) is tuple
            and len(given) > 1
            and (not wanted or (wanted.kind == TUPLE and wanted.count == len(given)))
        ):
            return self.members(list(given), wanted)
        name = f"leaf_{len(self.leaves)}"
        self.leaves.append(given)
        self.parameters.append(f"{name}: {wanted.name.decode()}" if wanted and wanted.kind == SCALAR else name)
        return name

    def members(self, given: list[Any], wanted: Type | None) -> str:
        terms = [self.term(member, wanted.members[k][0] if wanted else None) for k, member in enumerate(given)]
        return f"({', '.join(terms)})"
