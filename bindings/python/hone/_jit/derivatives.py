"""`hone.grad` and `hone.value_and_grad`: the function becomes a lambda, which Hone differentiates."""

from collections.abc import Callable
from typing import Any

from .attributes import call
from .code import Line
from .containers import is_dict, is_list, static_items
from .elementwise import text_of
from .known import handles, primitive
from .lookup import get_item
from .maps import lambda_body
from .translation import Refusal, tr
from .values import Array, Dict, List, Native, array, constant, described, dtype_of, is_number, present, shape_of


def rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same tuples, lists and dicts, with other leaves."""
    value = present(value)
    if is_dict(value):
        return Dict({key: rebuilt(get_item(value, key), change) for key in static_items(value)})
    if isinstance(value, tuple) or is_list(value):
        items = [rebuilt(item, change) for item in static_items(value)]
        return List(items, tr.site) if is_list(value) else getattr(value, "_make", tuple)(items)
    return change(value)


def leaves_of(value: Any) -> list[Any]:
    leaves: list[Any] = []
    rebuilt(value, leaves.append)
    return leaves


def members(name: str, like: list[Any]) -> list[Any]:
    """Those of a Hone value that has the form of these leaves."""
    return [array(f"{name}.{k}" if len(like) > 1 else name, dtype_of(x), shape_of(x)) for k, x in enumerate(like)]


def joined_text(values: list[Any]) -> str:
    texts = ", ".join(map(text_of, values))
    return texts if len(values) == 1 else f"({texts})"


def own_copy(value: Any) -> Any:
    """The arguments stay as they are, whatever the function does to them."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(own_copy, value))
    return array(text_of(value), value.dtype, value.shape) if isinstance(value, Array) else value


def is_inexact(value: Any) -> bool:
    return (isinstance(value, Array) or is_number(value)) and dtype_of(value).kind in "fc"


def value_and_slopes(function: Any, places: tuple[int, ...], arguments: Any, named: Any) -> tuple[Any, Any]:
    """The gradients are those of the arguments at these places."""
    chosen = tuple(arguments[k] for k in places)
    leaves, name = leaves_of(chosen), tr.name("x")
    if not leaves or not all(map(is_inexact, leaves)):
        wrong = next((described(x) for x in leaves if not is_inexact(x)), "nothing")
        raise Refusal(f"a derivative is taken with respect to floats, not {wrong}")

    def run() -> Any:
        fresh, given = iter(members(name, leaves)), list(map(own_copy, arguments))
        for k, value in zip(places, rebuilt(chosen, lambda _: next(fresh)), strict=True):
            given[k] = value
        result = call(function, *given, **{key: own_copy(value) for key, value in named.items()})
        if not (is_number(result) and dtype_of(result).kind == "f"):
            raise Refusal(f"a gradient is of a function that gives one float, not {described(result)}")
        return result

    body: list[Line] = []
    found = lambda_body(body, "derivative", run)[0]
    with tr.inside(body):
        tr.emit(f"return {text_of(found)};")
    inner = tr.emit(f"{name} => {{", name=tr.name("f"), body=body, end="};").name
    both = tr.let(f"value_and_grad({inner})({joined_text(leaves)})")
    slopes = iter(members(f"{both}.1", leaves))
    return array(f"{both}.0", dtype_of(found), ()), rebuilt(chosen, lambda _: next(slopes))


@primitive
def differentiate(function: Any, argnums: Any, has_aux: Any, with_value: Any, /, *arguments: Any, **named: Any) -> Any:
    argnums = constant(argnums, "`argnums`")
    places = (argnums,) if isinstance(argnums, int) else tuple(argnums)
    if not all(0 <= k < len(arguments) for k in places):
        raise Refusal(f"argnums={argnums}, but there are {len(arguments)} positional arguments")
    first = Native("loss", lambda *given, **more: get_item(call(function, *given, **more), 0))
    value, slopes = value_and_slopes(first if has_aux else function, places, arguments, named)
    slopes = slopes[0] if isinstance(argnums, int) else slopes
    if has_aux:
        aux = get_item(call(function, *map(own_copy, arguments), **named), 1)
        return ((value, aux), slopes) if with_value else (slopes, aux)
    return (value, slopes) if with_value else slopes


def derivative(with_value: bool) -> Any:
    def make(function: Any, argnums: Any = 0, has_aux: Any = False) -> Native:
        def run(*arguments: Any, **named: Any) -> Any:
            return differentiate(function, argnums, has_aux, with_value, *arguments, **named)

        return Native("grad", run, sources=(function,))

    return make


handles("hone.grad")(derivative(False))
handles("hone.value_and_grad")(derivative(True))


@handles("hone.stop_gradient")
def stop_gradient(value: Any) -> Any:
    return rebuilt(
        value, lambda x: array(f"stop_gradient({text_of(x)})", dtype_of(x), shape_of(x)) if is_inexact(x) else x
    )
