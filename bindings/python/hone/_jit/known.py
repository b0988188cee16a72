"""The table of the library functions that can be translated.

A handler is either a *primitive*, which gets the arguments' values and emits Hone source, or a function in one of the
modules whose names end in `library`, which is plain NumPy code and is translated as a user's would be.
"""

import importlib
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
MODULES = ["python_builtins", "python_library", "tables_library", "derivatives", "kernels", "reporting"]
MODULES += [f"numpy.{x}" for x in ["creation", "shapes", "reductions", "products", "algebra", "library", "generators"]]
MODULES += [f"numpy.{x}_library" for x in ["math", "algebra", "eigen", "singular", "statistics", "image", "scipy"]]


class Handlers:
    def __init__(self) -> None:
        self.by_name: dict[str, dict[str, Any]] = {}
        self.by_identity: dict[int, Any] = {}
        self.primitives: set[Any] = set()
        self.is_loaded = False

    def find(self, function: Any) -> Any:
        if not self.is_loaded:
            for name in MODULES:
                importlib.import_module(f"{__package__}.{name}")
            self.is_loaded = True
        # A module such as SciPy's counts once the user has imported it.
        for module in [name for name in self.by_name if name in sys.modules]:
            for name, handler in self.by_name[module].items():
                if (found := getattr(sys.modules[module], name, None)) is not None:
                    self.by_identity[id(found)] = handler
            self.by_name.pop(module, None)
        return self.by_identity.get(id(function), function if function in self.primitives else None)


HANDLERS = Handlers()


def handles(*names: str) -> Callable[[F], F]:
    """For functions such as "numpy.linalg.solve". A name without a module is NumPy's."""

    def register(handler: F) -> F:
        for name in names:
            module, _, last = name.rpartition(".")
            HANDLERS.by_name.setdefault(module or "numpy", {})[last] = handler
        return handler

    return register


def primitive(handler: F) -> F:
    """For one that only the library calls."""
    HANDLERS.primitives.add(handler)
    return handler


def is_library(function: Any) -> bool:
    module = function.__globals__.get("__name__", "") if isinstance(function, types.FunctionType) else ""
    return module.startswith(f"{__package__}.") and module.endswith("library")


def qualified_name(function: Any) -> str:
    module = getattr(function, "__module__", None) or "numpy"
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", type(function).__name__)
    public = module.partition("._")[0]
    if isinstance(getattr(function, "__self__", None), set | dict | list):
        return name
    return name if module == "builtins" else f"{public}.{name}"
