"""Translates Python functions to Hone's lambdas, which make an array's elements or are differentiated."""

from collections.abc import Callable
from typing import Any

from .code import Line
from .containers import as_array, is_list
from .elementwise import text_of
from .flow import leads_to, scope
from .integers import ZERO, Int, atom_of, size_of
from .translation import Jump, Refusal, Restart, tr
from .values import Array, array, described, dtype_of, is_number, present, shape_of, sizes_text


def lambda_body(body: list[Line], site: object, run: Callable[[], Any]) -> tuple[Any, int]:
    """Gives the result, whose names are in scope at the end of the body, and the mark of the start."""
    sharing, cells = tr.sharing, tr.cells
    with tr.function(body, "lambda", site) as construct:
        try:
            result = scope(lambda _: {"": run()}, {""}, keeps_all=True)[""]
        except Jump:
            if site not in (None, "derivative") and ("loop", site) not in tr.lessons:
                raise Restart(("loop", site)) from None
            failure = next((line.failure for line in reversed(tr.block) if line.failure), None)
            raise Refusal(f"this always fails{f': {failure.arguments([0] * 5)[0]}' if failure else ''}") from None
        assert leads_to(body, tr.block)
    tr.sharing, tr.cells = sharing, cells
    return result, construct.mark


def tabulated(shape: tuple[Int, ...], at: Callable[..., Any], site: object = None) -> tuple[Any, Any]:
    """The array of `at(index…)`, or a tuple of them; and one element, for its type."""
    names = [tr.name("i") for _ in shape]
    tr.types |= dict.fromkeys(names, "i64")
    body: list[Line] = []
    texts: list[str] = []
    prints, mark = len(tr.prints), tr.serial - len(names)

    def run() -> Any:
        indices = [
            atom_of(x, lows=[ZERO], highs=[n - 1], reach=n.reach, loop=site if n.hint else None)
            for x, n in zip(names, shape, strict=True)
        ]
        value = present(at(*indices))
        members = tuple(
            as_array(x) if is_list(x) else present(x) for x in (value if isinstance(value, tuple) else [value])
        )
        if not members or not all(isinstance(x, Array) or is_number(x) for x in members) or len(tr.prints) > prints:
            if site and ("loop", site) not in tr.lessons:
                raise Restart(("loop", site))
            raise Refusal(f"the function must give a number or an array, but gives {described(value)}")
        return members if isinstance(value, tuple) else members[0]

    found = lambda_body(body, site, run)[0]
    members = found if isinstance(found, tuple) else (found,)
    with tr.inside(body):
        texts = [text_of(member) for member in members]
        tr.emit(f"return {texts[0] if len(texts) == 1 else '(' + ', '.join(texts) + ')'};")
    head = f"tabulate({sizes_text(shape)}, ({', '.join(names)}) => {{"
    name = str(tr.emit(head, name=tr.name(), body=body, end="});").name)
    results = []
    for k, member in enumerate(members):
        text = name if len(members) == 1 else f"{name}.{k}"
        inner = [
            size if size.born <= mark else size_of(f"len({text}, axis={axis})")
            for axis, size in enumerate(shape_of(member), len(shape))
        ]
        results.append(array(text, dtype_of(member), (*shape, *inner)))
    return tuple(results) if isinstance(found, tuple) else results[0], found
