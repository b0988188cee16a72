"""`hone.jit` and its derivatives. The translator is imported when it is first needed."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

from ._function import Function

if TYPE_CHECKING:
    from ._jit.function import Jit


@overload
def jit(function: Callable[..., Any], /, *, device: str | None = None, exact: bool = False) -> "Jit": ...
@overload
def jit(*, device: str | None = None, exact: bool = False) -> Callable[[Callable[..., Any]], "Jit"]: ...
def jit(function: Any = None, /, *, device: str | None = None, exact: bool = False) -> Any:
    """Compiles a function that uses NumPy, from its source, when it is called.

    The default device is the GPU that holds the arguments, else $HONE_DEVICE, else `auto`.
    """
    from ._jit.function import Jit

    if function is None:
        return lambda later: jit(later, device=device, exact=exact)
    if not callable(function):
        raise TypeError(
            f"hone.jit takes a function, not {type(function).__name__}; name the device, as in `device='cpu'`"
        )
    return Jit(function, device, exact)


def derivative(function: Callable[..., Any], argnums: int | tuple[int, ...], has_aux: bool, with_value: bool) -> Any:
    from ._jit.derivatives import differentiate
    from ._jit.function import Jit

    if isinstance(function, Function) and not has_aux:
        return function._derivative(argnums, with_value)
    device, exact = (function._device, function._exact) if isinstance(function, Jit) else (None, False)
    return Jit(functools.partial(differentiate, function, argnums, has_aux, with_value), device, exact, like=function)


def grad(function: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False) -> "Jit":
    """The compiled gradient of a function that gives one float, in the form of the arguments that `argnums` names.

    With `has_aux`, the function gives a pair, whose second member comes back beside the gradient.
    """
    return derivative(function, argnums, has_aux, False)  # type: ignore[no-any-return]


def value_and_grad(function: Callable[..., Any], argnums: int | tuple[int, ...] = 0, has_aux: bool = False) -> "Jit":
    """Like `grad`, but its result is the pair of the function's and the gradient."""
    return derivative(function, argnums, has_aux, True)  # type: ignore[no-any-return]


def stop_gradient(value: Any) -> Any:
    """The value, which a derivative takes for a constant."""
    return value
