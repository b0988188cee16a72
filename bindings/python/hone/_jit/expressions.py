"""Translates expressions."""

import ast
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels import Kernel
from . import flow
from .attributes import get_attribute
from .boxes import is_boxed, result_of
from .cells import get_cell, has_cell, set_name
from .code import flattened
from .containers import as_python, is_dict, iteration, static_items
from .elementwise import folded, text_of, universal
from .instances import method_of
from .integers import combined, is_below
from .lists import FEW_TURNS, mapped, new_list
from .lookup import get_item, new_dict
from .mixed import by_type
from .operators import BINARY, binary, compare, negated, truth, unary
from .syntax import named_in
from .translation import Raises, Refusal, tr
from .values import (
    BOOL,
    UNBOUND,
    Array,
    Closure,
    Either,
    Maybe,
    Native,
    Object,
    Scalar,
    Sequence,
    Text,
    Unusable,
    dtype_of,
    is_constant,
    is_python,
    not_none,
    streamed,
)

RESULT = "#result"


def usable(value: Any, name: str) -> Any:
    message = f"cannot access local variable {name!r} where it is not associated with a value"
    if value is UNBOUND:
        raise Raises(UnboundLocalError, message)
    if isinstance(value, Maybe) and value.absent is UNBOUND:
        tr.require(value.flag, UnboundLocalError, message)
        value = value.value
    inner = value.value if isinstance(value, Maybe) else value
    for part in inner if isinstance(inner, tuple) else [inner]:
        if isinstance(part, Scalar) and part.box in tr.sharing.spoilt:
            raise Refusal(f"`{name}` is a view without axes of an array that has been changed; take a `.copy()` of it")
        if isinstance(part, Unusable):
            raise Refusal(f"{f'`{name}`' if name.isidentifier() else 'the result'} has no one type: {part.reason}")
    return value


def look_up(frame: Any, name: str) -> Any:
    if has_cell(frame, name):
        return usable(get_cell(frame, name), name)
    return usable(frame.values.get(name, UNBOUND), name) if name in frame.liveness.locals else frame.outer(name)


def decided(test: Any) -> Any:
    """A user's test of sizes is left to the program, unless its two sides have turned out not to fit together."""
    if isinstance(test, Scalar) and test.hint:
        tr.could_decide = True
        is_own = tr.frames[-1].file is None and not tr.is_general
        if is_own or "decide" in tr.lessons:
            tr.inputs.assume(f"{test.hint.python} == {test.hint.value}", is_about_sizes=is_own)
            return bool(test.hint.value)
    return test


def choose(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    test = decided(test)
    if not isinstance(test, Scalar):
        return if_true() if test else if_false()
    frame = tr.frames[-1]

    def side(run: Callable[[], Any]) -> Callable[[], None]:
        def keep() -> None:
            value = run()
            frame.values[RESULT] = value

        return keep

    flow.branch(test, (side(if_true), side(if_false)), None)
    return usable(frame.values.pop(RESULT), "")


def either(value: Maybe, run: Callable[..., Any]) -> Any:
    """`run` of the value where there is one, and else of None."""
    return choose(Scalar(value.flag, BOOL, True), lambda: run(value.value), lambda: run(None))


def is_unchanged(before: dict[str, Any]) -> bool:
    """Of the variables and cells."""
    now = tr.frames[-1].values | tr.cells
    return now.keys() == before.keys() and all(now[name] is before[name] for name in now)


def conjunction(first: Any, rest: Callable[[], Any]) -> Any:
    """`first and rest()` of bools, with what it tells about integers."""
    first = decided(first)
    if not isinstance(first, Scalar):
        return rest() if first else False
    block, start, mark = tr.block, len(tr.block), tr.serial
    values = tr.frames[-1].values | tr.cells
    seen: list[tuple[Any, bool]] = []

    def right() -> Any:
        seen.append((rest(), not flattened(block[start + 1].body or []) and is_unchanged(values)))
        return seen[0][0]

    result = choose(first, right, lambda: False)
    if not seen or not isinstance(result, Scalar):
        return result
    second, is_plain = seen[0]
    if is_plain and isinstance(second, Scalar) and tr.block is block:
        del block[start:]
        hint = combined("{} and {}", lambda a, b: a and b, first.hint, second.hint)
        return Scalar(f"({first.text} && {second.text})", BOOL, True, if_true=first.if_true + second.if_true, hint=hint)
    more = [fact for fact in getattr(second, "if_true", ()) if fact.born <= mark]
    return Scalar(text_of(result), BOOL, True, if_true=(*first.if_true, *more))


def condition(node: ast.expr) -> Any:
    """The truth of the expression, which needs no common type for the operands of `and` and `or`."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return negated(condition(node.operand))
    if not isinstance(node, ast.BoolOp):
        value = evaluate(node)
        tr.frames[-1].go_to(node)
        return decided(truth(value))
    sense = (lambda test: test) if isinstance(node.op, ast.And) else negated

    def from_on(k: int) -> Any:
        test = sense(condition(node.values[k]))
        return test if k == len(node.values) - 1 else conjunction(test, lambda: from_on(k + 1))

    return sense(from_on(0))


def of_logic(node: ast.BoolOp, k: int = 0) -> Any:
    value = evaluate(node.values[k])
    if k == len(node.values) - 1:
        return value
    sides = [lambda: of_logic(node, k + 1), lambda: value]
    return choose(truth(value), *(sides if isinstance(node.op, ast.And) else [lambda: not_none(value), sides[0]]))


def of_comparison(node: ast.Compare) -> Any:
    def from_on(left: Any, k: int) -> Any:
        other = node.comparators[k]
        is_choice = isinstance(other, ast.Set) and isinstance(node.ops[k], ast.In | ast.NotIn)
        right = tuple(items_of(other, other.elts)) if isinstance(other, ast.Set) and is_choice else evaluate(other)
        tr.frames[-1].go_to(node)
        result = compare(type(node.ops[k]), left, right)
        return result if k == len(node.ops) - 1 else conjunction(truth(result), lambda: truth(from_on(right, k + 1)))

    return from_on(evaluate(node.left), 0)


def after(node: ast.expr, *operands: ast.expr) -> list[Any]:
    """The operands' values, with the place back at the node."""
    values = [evaluate(operand) for operand in operands]
    tr.frames[-1].go_to(node)
    return values


def items_of(node: ast.expr, parts: list[ast.expr]) -> list[Any]:
    items = []
    for part in parts:
        items += static_items(used_up(part.value)) if isinstance(part, ast.Starred) else [evaluate(part)]
    tr.frames[-1].go_to(node)
    return items


def entries_of(mapping: Any) -> dict[Any, Any]:
    if not is_dict(mapping):
        raise Refusal("`**` needs a dict")
    return {key: get_item(mapping, key) for key in static_items(mapping)}


def of_dict(node: ast.Dict) -> Any:
    pairs: list[tuple[Any, Any]] = []
    for key, value in zip(node.keys, node.values, strict=True):
        pairs += [(evaluate(key), evaluate(value))] if key else entries_of(evaluate(value)).items()
    tr.frames[-1].go_to(node)
    return new_dict(pairs)


def of_set(node: ast.Set | ast.SetComp) -> Any:
    from .calls import call

    items = tuple(items_of(node, node.elts)) if isinstance(node, ast.Set) else of_comprehension(node)
    tr.frames[-1].go_to(node)
    return call(set, [items], {})


def subscript(container: Any, key: Any) -> Any:
    from .numpy.creation import index_trick

    container = not_none(container)
    if isinstance(container, Either):
        return by_type(lambda x: subscript(x, key), container)
    if isinstance(container, Native) and container.get:
        return container.get(key)
    if isinstance(container, Object) and isinstance(container.actual, Kernel):
        from .kernels import configured

        return configured(get_attribute(container, "body"), key)
    if getter := method_of(container, "__getitem__"):
        return getter.call(key)
    if any(container is trick for trick in (np.mgrid, np.ogrid, np.r_, np.c_, np.s_)):
        return index_trick(container, key)
    if is_constant(container) and is_constant(key):
        return folded(lambda: container[key])
    return get_item(container, key)


def of_call(node: ast.Call) -> Any:
    from .calls import call

    function = evaluate(node.func)
    if node.args and isinstance(node.args[0], ast.GeneratorExp) and any(function is f for f in (any, all, next)):
        return of_comprehension(node.args[0], function.__name__, node.args[1:])
    arguments = []
    for part in node.args:
        if isinstance(part, ast.GeneratorExp) and not uses_up(function):
            arguments.append(streamed(functools.partial(used_up, part)))
        else:
            arguments += items_of(node, [as_list(part)])
    named: dict[str, Any] = {}
    for keyword in node.keywords:
        value = evaluate(keyword.value)
        named |= {keyword.arg: value} if keyword.arg else entries_of(value)
    tr.frames[-1].go_to(node)
    result = call(function, arguments, named)
    if tr.frames[-1].file is None:
        return result
    if isinstance(function, Native) and function.sources and isinstance(function.sources[0], Array | Scalar):
        owner = function.sources[0]
        return result_of(function.name, result, owner) if isinstance(owner, Array) or is_boxed(owner) else result
    is_numpy = getattr(function, "__module__", None) == "numpy" and is_constant(function) and arguments
    return result_of(function.__name__, result, arguments[0]) if is_numpy else result


def uses_up(function: Any) -> bool:
    """Whether it takes all the items of an iterator at once."""
    return any(
        function is f for f in (sum, min, max, sorted, list, tuple, set, dict, math.prod, math.fsum, np.fromiter)
    )


@functools.lru_cache(4096)
def as_list(node: ast.expr) -> ast.expr:
    return (
        ast.copy_location(ast.ListComp(node.elt, node.generators), node) if isinstance(node, ast.GeneratorExp) else node
    )


def used_up(node: ast.expr) -> Any:
    """Where all its items are taken at once, a generator is as good as a list."""
    return evaluate(as_list(node))


# What a comprehension does before its loops, for each item, and after them.
FORMS = {
    "list": ("_all = []", "_all.append(ITEM)", "return _all"),
    "dict": ("_all = {}", "_all[KEY] = ITEM", "return _all"),
    "any": ("pass", "if ITEM: return True", "return False"),
    "all": ("pass", "if not ITEM: return False", "return True"),
    "next": ("pass", "return ITEM", "return _default"),
    "next!": ("pass", "return ITEM", "raise StopIteration"),
    "item": ("pass", "return ITEM", "pass"),
}


@functools.lru_cache(4096)
def as_function(node: Any, form: str) -> ast.FunctionDef:
    """It takes the first iterable, or for the form "item" one of its items."""
    first, each, last = FORMS[form]
    function = ast.parse(f"def comprehension(_items, _default=None):\n {first}\n {each}\n {last}").body[0]
    assert isinstance(function, ast.FunctionDef)
    for part in ast.walk(function):
        ast.copy_location(part, node)
    given = {"ITEM": node.value, "KEY": node.key} if form == "dict" else {"ITEM": node.elt}

    class Fill(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> Any:
            return given.get(name.id, name)

    inner = Fill().visit(function.body[1])
    items = ast.copy_location(ast.Name("_items", ast.Load()), node)
    for k, generator in reversed(list(enumerate(node.generators))):
        for test in reversed(generator.ifs):
            inner = ast.copy_location(ast.If(test, [inner], []), node)
        if form == "item":
            function.body[0] = ast.copy_location(ast.Assign([generator.target], items), node)
        else:
            inner = ast.copy_location(ast.For(generator.target, generator.iter if k else items, [inner], []), node)
    function.body[1] = inner
    function.body.insert(0, ast.copy_location(ast.Nonlocal(sorted(named_in(node))), node))
    return function


def of_comprehension(node: Any, form: str = "list", more: list[ast.expr] | None = None) -> Any:
    from .calls import call

    source, *rest = after(node, node.generators[0].iter, *(more or []))
    frame, site = tr.frames[-1], tr.site
    form = "dict" if isinstance(node, ast.DictComp) else "next!" if form == "next" and not rest else form
    is_map = form == "list" and len(node.generators) == 1 and not node.generators[0].ifs
    if (is_map and ("loop", site) not in tr.lessons) or form == "dict":
        items = iteration(source)
        makes_lists = is_map and any(
            isinstance(x, ast.List | ast.ListComp) for x in (node.elt, getattr(node.elt, "left", None))
        )
        is_map = is_map and ("unroll", site) not in tr.lessons
        if (
            is_map
            and isinstance(items, Sequence)
            and (items.size.terms or items.size.constant > FEW_TURNS or makes_lists)
        ):
            function = Closure(as_function(node, "item"), frame, {"_default": None})
            return mapped(items.size, lambda k: call(function, [items.at(k)], {}), site)
        # A dict of few arrays is best unrolled, since they may differ in shape.
        is_long = form == "dict" and isinstance(items, Sequence) and not is_below(items.size.hint, FEW_TURNS + 1)
        source = items if is_long else tuple(static_items(items))
    return call(Closure(as_function(node, form), frame, {"_default": None}), [source, *rest], {})


def closure_of(node: ast.FunctionDef | ast.Lambda) -> Closure:
    positional = [*node.args.posonlyargs, *node.args.args]
    pairs = [*zip(reversed(positional), reversed(node.args.defaults), strict=False)]
    pairs += [(name, value) for name, value in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True) if value]
    return Closure(node, tr.frames[-1], {name.arg: evaluate(value) for name, value in pairs})


def text_from(make: Callable[..., str], *parts: Any) -> Any:
    return folded(make, *parts) if is_constant(parts) else Text(make, parts)


def of_field(node: ast.FormattedValue) -> Any:
    convert = {-1: lambda x: x, ord("s"): str, ord("r"): repr, ord("a"): ascii}[node.conversion]
    parts = evaluate(node.value), evaluate(node.format_spec) if node.format_spec else ""
    return text_from(lambda value, spec: format(convert(value), spec), *parts)


def of_named(node: ast.NamedExpr) -> Any:
    value = evaluate(node.value)
    set_name(tr.frames[-1], node.target.id, value)
    return value


def deferred(node: ast.expr) -> Any:
    """The tree of the operations whose low bits depend only on their operands' low bits, with values as leaves."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.BitXor | ast.BitOr):
        operands = [deferred(node.left), deferred(node.right)]
        are_integers = all(isinstance(x, list) or (is_python(x) and dtype_of(x).kind == "i") for x in operands)
        if are_integers and not all(type(x) is int for x in operands):
            return [node, *operands]
        tr.frames[-1].go_to(node)
        return binary(type(node.op), *(computed(x) for x in operands))
    return evaluate(node)


def computed(tree: Any, wraps: bool = False) -> Any:
    if not isinstance(tree, list):
        return (tree + (1 << 63)) % (1 << 64) - (1 << 63) if wraps and type(tree) is int else tree
    node, *operands = tree
    a, b = (computed(x, wraps) for x in operands)
    tr.frames[-1].go_to(node)
    return universal(BINARY[type(node.op)][1], [a, b]) if wraps else binary(type(node.op), a, b)


def of_operator(node: ast.BinOp) -> Any:
    if not isinstance(node.op, ast.BitAnd | ast.Mod):
        return binary(type(node.op), *after(node, node.left, node.right))
    tree, right = deferred(node.left), evaluate(node.right)
    # A mask lets Python's integers wrap on the way to it, as hashes and generators need.
    mask = (
        right
        if isinstance(node.op, ast.BitAnd) or type(right) is not int
        else right - 1
        if not right & (right - 1)
        else -1
    )
    wraps = isinstance(tree, list) and type(mask) is int and 1 << 15 <= mask < 1 << 63
    left = computed(tree, wraps)
    tr.frames[-1].go_to(node)
    return binary(ast.BitAnd, as_python(left), mask) if wraps else binary(type(node.op), left, right)


def of_generator(node: ast.GeneratorExp) -> Any:
    made = streamed(functools.partial(used_up, node))
    if made.has_effects:
        raise Refusal("making this generator's items changes something; make it a list")
    return made


def of_constant(node: ast.Constant) -> Any:
    return node.value


EXPRESSIONS: dict[type, Callable[[Any], Any]] = {
    ast.Constant: of_constant,
    ast.Name: lambda node: look_up(tr.frames[-1], node.id),
    ast.Tuple: lambda node: tuple(items_of(node, node.elts)),
    ast.List: lambda node: new_list(items_of(node, node.elts)),
    ast.Dict: of_dict,
    ast.Set: of_set,
    ast.SetComp: of_set,
    ast.BinOp: of_operator,
    ast.UnaryOp: lambda node: unary(type(node.op), *after(node, node.operand)),
    ast.BoolOp: of_logic,
    ast.Compare: of_comparison,
    ast.IfExp: lambda node: choose(condition(node.test), lambda: evaluate(node.body), lambda: evaluate(node.orelse)),
    ast.Subscript: lambda node: subscript(*after(node, node.value, node.slice)),
    ast.Slice: lambda node: slice(*(x and evaluate(x) for x in (node.lower, node.upper, node.step))),
    ast.Attribute: lambda node: get_attribute(not_none(after(node, node.value)[0]), node.attr),
    ast.Call: of_call,
    ast.Lambda: closure_of,
    ast.ListComp: of_comprehension,
    ast.DictComp: of_comprehension,
    ast.GeneratorExp: of_generator,
    ast.JoinedStr: lambda node: text_from(lambda *parts: "".join(parts), *map(evaluate, node.values)),
    ast.FormattedValue: of_field,
    ast.NamedExpr: of_named,
}


def evaluate(node: ast.expr) -> Any:
    if not isinstance(node, ast.Constant):
        tr.frames[-1].go_to(node)
    if type(node) not in EXPRESSIONS:
        raise Refusal(f"`{ast.unparse(node)}` is not supported")
    return EXPRESSIONS[type(node)](node)
