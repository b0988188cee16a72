"""The extension module, from bindings/python/native. A call gives NotImplemented where Python's code must make it."""

from collections.abc import Callable
from typing import Any

class Caller:
    def __init__(
        self, context: int, source: bytes, codes: bytes, lock: Any, state: list[bool], convert: Callable[[bytes], Any]
    ) -> None: ...
    def run(self, arguments: tuple[Any, ...], targets: tuple[Any, ...] | None, stream: int | None, adopted: int) -> Any:
        """For one who holds the lock. With targets, it gives the tuple of the leaves that have none."""

    def hurry(
        self, arguments: tuple[Any, ...], targets: tuple[Any, ...] | None = None, stream: int | None = None
    ) -> Any:
        """The same, but it takes the lock, and gives up if that is held or the call takes long."""

    def forms(self, arguments: tuple[Any, ...]) -> tuple[int, list[tuple[int, tuple[int, ...]]]]:
        """The address of the result's type, and each leaf's dtype and shape."""

def configure(*helpers: Any) -> None: ...
def xla_target(is_cuda: bool) -> Any: ...
