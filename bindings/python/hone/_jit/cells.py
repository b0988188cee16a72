"""Mutable places other than arrays: a dict's entries, an object's attributes and `nonlocal` variables.

Each that is assigned becomes a *cell*, which branches and loops treat as one more variable.
"""

from dataclasses import dataclass
from typing import Any

from .translation import Refusal, Restart, tr
from .values import UNBOUND, Dict, Maybe, Object, Unusable

GONE = Unusable("it belongs to a call or a branch that has ended")


@dataclass
class Cell:
    name: str
    """Among the variables. It starts with `@`."""
    owner: Any
    key: Any
    first: Any
    born: int


def identity(owner: Any, key: Any) -> tuple[int, Any]:
    return id(owner.actual if isinstance(owner, Object) else owner), key


def has_cell(owner: Any, key: Any) -> bool:
    tr.reads.append((identity(owner, key), owner))
    return identity(owner, key) in tr.all_cells


def get_cell(owner: Any, key: Any) -> Any:
    cell = tr.all_cells[identity(owner, key)]
    return tr.cells.get(cell.name, cell.first)


def set_cell(owner: Any, key: Any, value: Any, first: Any, born: int) -> Cell:
    """`first` is its value until now, if this makes the cell."""
    for construct in tr.constructs:
        if construct.kind in ("lambda", "kernel") and born <= construct.mark:
            if construct.kind == "lambda" and construct.site and ("loop", construct.site) not in tr.lessons:
                raise Restart(("loop", construct.site))
            raise Refusal("a function that is mapped, differentiated or launched cannot assign to what is outside it")
    cell = tr.all_cells.setdefault(identity(owner, key), Cell(f"@{len(tr.all_cells)}", owner, key, first, born))
    tr.cells = tr.cells | {cell.name: value}
    tr.note_write(identity(owner, key), born)
    tr.escaped.append(cell.first)
    return cell


def cells_in(edges: list[dict[str, Any]], mark: int) -> dict[str, Any]:
    """The first values of those that some of the edges have, and that are older than the mark."""
    found = {}
    for cell in tr.all_cells.values():
        if any(cell.name in values for values in edges):
            if cell.born <= mark:
                found[cell.name] = cell.first
            else:
                cell.first = GONE
    return found


def resume(values: dict[str, Any]) -> dict[str, Any]:
    """Takes the cells out of an edge's values."""
    tr.cells = {name: value for name, value in values.items() if name.startswith("@")}
    return {name: value for name, value in values.items() if not name.startswith("@")}


def settled(value: Any, key: Any) -> Any:
    if isinstance(value, Unusable) or (isinstance(value, Maybe) and value.absent is UNBOUND):
        raise Refusal(f"`{key}` has no one type: {getattr(value, 'reason', 'it is not set on every path')}")
    return value


def entries(mapping: Dict) -> dict[Any, Any]:
    """As they are now."""
    found = {key: get_cell(mapping, key) if has_cell(mapping, key) else x for key, x in mapping.items.items()}
    return {key: settled(value, key) for key, value in found.items() if value is not UNBOUND}


def set_entry(mapping: Dict, key: Any, value: Any) -> None:
    if mapping.refusal:
        raise Refusal(mapping.refusal)
    if has_cell(mapping, key) or not tr.is_certain(mapping.born):
        set_cell(mapping, key, value, mapping.items.setdefault(key, UNBOUND), mapping.born)
    else:
        mapping.items[key] = value
        tr.note_write(identity(mapping, key), mapping.born)
        tr.escaped.append(value)


def set_name(frame: Any, name: str, value: Any) -> None:
    while frame and name not in frame.liveness.locals:
        frame = frame.parent
    if frame is None:
        raise Refusal(f"the function cannot assign to `{name}`, which is outside the compiled code; return the value")
    if name in frame.liveness.shared:
        set_cell(frame, name, value, frame.values.get(name, UNBOUND), frame.mark + 1)
    else:
        frame.values[name] = value
        tr.note_write(identity(frame, name), frame.mark + 1)
