"""What `torch.compile` records in place of a call, whose own Python code it could not trace."""

from typing import Any

import torch

from ._operators import by_key


def concrete(given: Any) -> Any:
    kinds = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
    return torch.utils._pytree.tree_map_only(tuple(kinds), lambda number: kinds[type(number)](number), given)


@torch.compiler.allow_in_graph
def traced(key: str, /, *arguments: Any, **named: Any) -> Any:
    return by_key[key]._call(concrete(arguments), concrete(named))
