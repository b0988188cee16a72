"""Calls: Python functions are inlined, and those of libraries are looked up."""

import ast
import builtins
import functools
import inspect
import sys
import types
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._function import Function
from . import flow
from .attributes import get_attribute
from .boxes import is_boxed
from .containers import as_array, typed_array
from .elementwise import TEMPLATES, folded
from .expressions import either, entries_of, look_up, usable
from .inputs import is_generator, is_provided
from .instances import construct, is_plain, method_of, parents_of
from .known import HANDLERS, is_library, qualified_name
from .mixed import alike_operands, by_type, is_undecided
from .operators import store_result
from .recursion import without_recursion
from .reporting import is_logging, log
from .statements import Frame, run_block
from .syntax import Definition, body_of, definition_of, liveness_of
from .translation import Construct, Raises, Refusal, Restart, tr
from .typecodes import dtype_for
from .values import (
    Array,
    Closure,
    Dict,
    Either,
    Maybe,
    Native,
    Object,
    Text,
    Value,
    described,
    is_constant,
    is_mixed,
    is_number,
    is_stand_in,
    not_none,
    present,
    types_of,
)

MOST_DEPTH = 24
MOST_RECURSIONS = 512
MOST_WRITTEN_OUT = 30_000
"""Lines, with those of the attempts at its loops."""
# Past these, the arguments decide its branches, and a stack is tried before more of it is written out.
FEW_LEVELS, FEW_RECURSIONS = 5, 32
# Functions of constants that are simply called.
PURE_PACKAGES = {"math", "cmath", "_operator"}
PURE = (
    np.dtype,
    np.finfo,
    np.iinfo,
    np.issubdtype,
    np.promote_types,
    np.can_cast,
    str,
    repr,
    ord,
    chr,
    bin,
    hex,
    format,
)
# How functions treat a number or an array whose type depends on the data.
SHAPE_ONLY = {"ndim", "shape", "size", "isscalar", "len"}
CONVERTING = {"array", "asarray", "asanyarray"}
FROM_SIZES = {"zeros", "ones", "empty", "ndarray", "arange", "eye", "identity", "tri", "indices", "ndindex"}
TAKE_EITHER = {"abs", "callable", "hasattr", "isinstance", "print", "type", "bool"}
TAKE_NONE = {"bool", "callable", "getattr", "hasattr", "isinstance", "numpy.isscalar", "print", "type"}


def parameters_of(
    node: Definition, arguments: list[Any], named: dict[str, Any], default: Callable[[str], Any]
) -> dict[str, Any]:
    spec, name = node.args, getattr(node, "name", "<lambda>")
    positional = [x.arg for x in (*spec.posonlyargs, *spec.args)]
    keywords = [x.arg for x in (*spec.args, *spec.kwonlyargs)]
    values = dict(zip(positional, arguments, strict=False))
    if spec.vararg:
        values[spec.vararg.arg] = tuple(arguments[len(positional) :])
    elif len(arguments) > len(positional):
        raise Raises(
            TypeError, f"{name}() takes {len(positional)} positional arguments but {len(arguments)} were given"
        )
    rest = {key: value for key, value in named.items() if key not in keywords}
    if spec.kwarg:
        values[spec.kwarg.arg] = Dict(rest)
    elif rest:
        raise Raises(TypeError, f"{name}() got an unexpected keyword argument {next(iter(rest))!r}")
    optional = positional[len(positional) - len(spec.defaults) :]
    optional += [x.arg for x, given in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if given]
    for key in dict.fromkeys(positional + keywords):
        if key in named and key in keywords:
            if key in values:
                raise Raises(TypeError, f"{name}() got multiple values for argument {key!r}")
            values[key] = named[key]
        elif key not in values:
            if key not in optional:
                raise Raises(TypeError, f"{name}() missing required argument: {key!r}")
            values[key] = default(key)
    return values


def prefers_stacks() -> bool:
    """Kernels, derivatives and the checker do better with the calls written out."""
    is_plain = all(x.kind != "kernel" and x.site != "derivative" for x in tr.constructs)
    return is_plain and not tr.is_for_checker and not tr.inputs.may_be_differentiated


def note_recursion(node: Definition) -> None:
    """If the call that is being translated is one that stacks could stand for."""
    site: Any = tr.site
    callee, first = getattr(site[0], "func", None), [x.arg for x in node.args.args[:1]]
    is_method = isinstance(callee, ast.Attribute) and [getattr(callee.value, "id", None)] == first
    is_global = isinstance(callee, ast.Name) and callee.id not in liveness_of(node).locals
    if (is_method or is_global) and isinstance(node, ast.FunctionDef) and tr.frames[-1].liveness is liveness_of(node):
        tr.recursion = node, callee


def inline(
    node: Definition, file: str | None, outer: Callable[[str], Any], values: dict[str, Any], parent: Any = None
) -> Any:
    name = getattr(node, "name", "<lambda>")
    if spelling := tr.lessons.get(("stack", node)):
        node = without_recursion(node, spelling)
        # Its calls of itself are gone, and with them the guard's test of that name.
        if isinstance(spelling, ast.Name) and isinstance(callee := outer(spelling.id), Object):
            tr.inputs.test(f"{callee.path} is {tr.inputs.held(callee.actual)}")
    if own := [frame for frame in tr.frames if frame.liveness is liveness_of(node)]:
        own[0].recursions += 1
        if spelling:
            raise Refusal("it also calls itself in a comprehension or through another function")
        if len(own) > FEW_LEVELS and tr.could_decide and "decide" not in tr.lessons:
            raise Restart("decide")
        if own[0].recursions > FEW_RECURSIONS and "write out" not in tr.lessons and prefers_stacks():
            note_recursion(node)
            if tr.recursion:
                raise Refusal(f"`{name}` calls itself often")
        if tr.steps - own[0].step > MOST_WRITTEN_OUT:
            note_recursion(node)
            raise Refusal(f"`{name}` calls itself, and is too long to be written out for each call")
        if len(own) > MOST_DEPTH or own[0].recursions > MOST_RECURSIONS:
            note_recursion(node)
            how = (
                ", to a depth that is not a small constant"
                if len(own) > MOST_DEPTH
                else f" more than {MOST_RECURSIONS} times"
            )
            raise Refusal(f"`{name}` calls itself{how}")
    place, site = tr.place, tr.site
    caller = place if any(frame.file for frame in tr.frames) else None
    # What one call of a recursion has taught holds for the others. In a kernel, a site also names a shared array.
    origin = own[0].site if own and file and not tr.within("kernel") else site
    frame = Frame(name, file, liveness_of(node), outer, caller, origin, Construct("call").mark, values, parent)
    frame.receiver = next(iter(values.values()), None)

    def run(target: flow.Target) -> dict[str, Any]:
        frame.targets.append(target)
        run_block(body_of(node))
        return {"": None}

    tr.frames.append(frame)
    try:
        result = flow.scope(run, {""}, keeps_all=True)[""]
    finally:
        tr.frames.pop()
    tr.place, tr.site = place, site
    return usable(result, "")


def global_of(function: Object, name: str) -> Any:
    actual, inputs = function.actual, tr.inputs
    if name in actual.__code__.co_freevars:
        k = actual.__code__.co_freevars.index(name)
        try:
            found = actual.__closure__[k].cell_contents
        except ValueError:
            inputs.test("False")
            raise Raises(NameError, f"cannot access free variable {name!r}, which has no value") from None
        return inputs.take(found, f"{function.path}.__closure__[{k}].cell_contents", name)
    space = inputs.held(actual.__globals__)
    if name in actual.__globals__:
        return inputs.take(actual.__globals__[name], f"{space}[{name!r}]", name)
    inputs.assume(f"{name!r} not in {space}", is_about_sizes=False)
    if not hasattr(builtins, name):
        raise Raises(NameError, f"name {name!r} is not defined")
    return getattr(builtins, name)


def default_of(function: Any, name: str) -> tuple[Any, str]:
    """A parameter's default, and the way to it from the function."""
    if name in (function.__kwdefaults__ or {}):
        return function.__kwdefaults__[name], f"__kwdefaults__[{name!r}]"
    k = function.__code__.co_varnames.index(name) - function.__code__.co_argcount
    return function.__defaults__[k], f"__defaults__[{k}]"


def call_python(function: Object, arguments: list[Any], named: dict[str, Any]) -> Any:
    actual, inputs = function.actual, tr.inputs
    code = actual.__code__
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Refusal(f"`{code.co_name}` is a generator or a coroutine, which is not supported")
    if function.path not in inputs.called:
        inputs.called.add(function.path)
        inputs.test(f"{function.path}.__code__ is {inputs.held(code)}")
        if not inputs.is_fixed_function(function.path):
            inputs.test(f"{function.path}.__globals__ is {inputs.held(actual.__globals__)}")

    def default(name: str) -> Any:
        value, way = default_of(actual, name)
        return inputs.take(value, f"{function.path}.{way}", name)

    is_own = is_library(actual)
    node = definition_of(actual, is_own)
    values = parameters_of(node, arguments, named, default)
    return inline(node, None if is_own else code.co_filename, functools.partial(global_of, function), values)


def call_library(function: Any, arguments: list[Any], named: dict[str, Any]) -> Any:
    node = definition_of(function, is_trusted=True)
    values = parameters_of(node, arguments, named, lambda name: default_of(function, name)[0])
    space = function.__globals__
    return inline(node, None, lambda name: space[name] if name in space else getattr(builtins, name), values)


def call_object(callee: Object, arguments: list[Any], named: dict[str, Any]) -> Any:
    from .numpy.library import by_loops, vectorized

    actual, part = callee.actual, functools.partial(get_attribute, callee)
    if isinstance(actual, types.FunctionType) and is_logging(actual):
        tr.inputs.test(f"{callee.path} is {tr.inputs.held(actual)}")
        log(actual, arguments, named)
        return None
    if isinstance(actual, types.FunctionType):
        return call_python(callee, arguments, named)
    if isinstance(actual, Function):
        raise Refusal("a function from Hone source cannot be called in a compiled Python function")
    if isinstance(actual, types.MethodType):
        return call(part("__func__"), [part("__self__"), *arguments], named)
    if isinstance(actual, functools.partial):
        return call(part("func"), [*part("args"), *arguments], entries_of(part("keywords")) | named)
    if isinstance(actual, np.vectorize) and not actual.signature and not actual.excluded:
        return call(vectorized, [part("pyfunc"), part("otypes"), *arguments], named)
    if type(actual).__name__ == "DUFunc" and not named:
        # Numba's `vectorize`. It is frozen if it was given signatures.
        loops = tuple(actual.types) if actual._frozen else ()
        tr.inputs.test(f"{callee.path} is {tr.inputs.held(actual)}")
        return call(by_loops, [get_attribute(part("_dispatcher"), "py_func"), loops, *arguments], {})
    # Hone's and Numba's compiled functions have the original under this name.
    if hasattr(actual, "py_func"):
        return call(part("py_func"), arguments, named)
    if isinstance(inspect.getattr_static(actual, "__call__", None), types.FunctionType):
        return call(part("__call__"), arguments, named)
    raise Refusal(f"{described(callee)} cannot be called in a compiled function")


@functools.cache
def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


@functools.cache
def check_form(function: Callable[..., Any], count: int, *names: str) -> None:
    signature_of(function).bind(*range(count), **dict.fromkeys(names))


def call_handler(name: str, handler: Any, arguments: list[Any], named: dict[str, Any]) -> Any:
    try:
        check_form(handler, len(arguments), *named)
    except TypeError as error:
        raise Refusal(f"this form of `{name}` is not supported: {error}") from None
    if is_library(handler) and handler not in HANDLERS.primitives:
        return call_library(handler, arguments, named)
    # Where None is a choice, such as for an axis, each answer has its own call.
    parameters = signature_of(handler).parameters
    defaults = [x.default for x in parameters.values() if x.kind < x.VAR_POSITIONAL]
    for k, value in enumerate(arguments):
        if isinstance(value, Maybe) and (name in TAKE_NONE or defaults[k : k + 1] == [None]):
            return either(
                value, lambda x, k=k: call_handler(name, handler, [*arguments[:k], x, *arguments[k + 1 :]], named)
            )
    for key, value in named.items():
        if isinstance(value, Maybe) and key in parameters and parameters[key].default is None:
            return either(value, lambda x, key=key: call_handler(name, handler, arguments, named | {key: x}))
    return handler(*map(not_none if name in TAKE_EITHER else present, arguments), **named)


def normal_method(callee: Any) -> Any:
    """What stands for a method of `scipy.stats.norm`."""
    from .numpy.scipy_library import NORMAL

    is_normal = getattr(callee, "__self__", None) is getattr(sys.modules.get("scipy.stats"), "norm", ...)
    return NORMAL.get(callee.__name__) if is_normal else None


def undecided_in(callee: Any, arguments: list[Any], named: dict[str, Any]) -> tuple[list[Any], list[int]]:
    """All arguments of one of NumPy's functions, and the places of those for each of whose types it is called apart."""
    name, given = callee.__name__, [*arguments, *named.values()]
    if name in SHAPE_ONLY:
        return given, [k for k, x in enumerate(given) if isinstance(x, Either)]
    is_converted = named.get("dtype", arguments[1] if len(arguments) > 1 else None) is not None and name in CONVERTING
    first = -1 if name in FROM_SIZES else 1 if name == "full" else 0
    given = given if is_converted else [typed_array(x, k == first) for k, x in enumerate(given)]
    places = [k for k, x in enumerate(given) if is_undecided(x)]
    if places and (isinstance(callee, np.ufunc) or callee is np.where):
        alike = None if named.keys() - {"out"} else alike_operands(callee, given[: len(arguments)])
        return (given, places) if alike is None else (alike + given[len(alike) :], [])

    def matters(k: int) -> bool:
        if not is_mixed(given[k]) or is_converted:
            return not is_mixed(given[k])
        dtypes = set(map(dtype_for, types_of(given[k])))
        return len(dtypes) > 1 and (k == first or any(dtype.kind in "fc" for dtype in dtypes)) or name == "result_type"

    return given, list(filter(matters, places))


def call_known(callee: Any, arguments: list[Any], named: dict[str, Any]) -> Any:
    from .numpy.reductions import call_ufunc

    if callee is slice:
        return folded(slice, *arguments, **named)
    if (callee is str or callee is repr) and arguments and isinstance(arguments[0], Maybe):
        return Text(callee, (arguments[0],))
    if callee is super:
        return parents_of(*arguments or (tr.frames[-1].outer("__class__"), tr.frames[-1].receiver))
    name = callee.__name__ if is_library(callee) else qualified_name(callee)
    handler = HANDLERS.find(callee)
    is_fixed = is_constant((*arguments, *named.values()))
    if is_fixed and (any(callee is x for x in PURE) or str(getattr(callee, "__module__", "")) in PURE_PACKAGES):
        result = folded(callee, *arguments, **named)
        if is_number(result) or not handler:
            return result
    arguments = [
        not_none(x) if isinstance(x, Maybe) and isinstance(x.value, Either) and name not in TAKE_NONE else x
        for x in arguments
    ]
    if isinstance(callee, np.ufunc) or (handler and name.startswith(("numpy.", "scipy."))) or callee is len:
        given, matter = undecided_in(callee, arguments, named)
        arguments, named = given[: len(arguments)], dict(zip(named, given[len(arguments) :], strict=True))
        if matter:
            count, keys = len(arguments), list(named)
            return by_type(
                lambda *own: call_known(callee, list(own[:count]), dict(zip(keys, own[count:], strict=True))),
                *given,
                only=matter.__contains__,
            )
    if isinstance(callee, np.ufunc) and (handler or callee.__name__ in TEMPLATES):
        return call_ufunc(
            callee, handler and (lambda *given: call_handler(name, handler, list(given), {})), arguments, named
        )
    if handler and name.startswith("numpy") and (out := named.pop("out", None)) is not None:
        store_result(present(out), as_array(call_handler(name, handler, arguments, named)), name)
        return out
    if handler or is_library(callee):
        return call_handler(name, handler or callee, arguments, named)
    if isinstance(callee, type) and issubclass(callee, np.generic) and len(arguments) == 1:
        made = call(np.asarray if isinstance(arguments[0], Array | Either) else np.array, arguments, {"dtype": callee})
        return replace(made, is_boxed=False) if is_boxed(made) else made
    if isinstance(callee, type) and issubclass(callee, tuple) and hasattr(callee, "_fields"):
        return folded(callee, *arguments, **named)
    if (own := normal_method(callee)) is not None:
        return call(own, arguments, named)
    if name == "numba.misc.special.prange":
        return call(range, arguments, named)
    if is_generator(getattr(callee, "__self__", None)):
        owner = tr.inputs.take(callee.__self__, tr.inputs.held(callee.__self__), "generator")
        return call(get_attribute(owner, callee.__name__), arguments, named)
    if isinstance(callee, type) and is_plain(callee) and (is_stand_in(callee) or not is_provided(callee)):
        return construct(callee, arguments, named)
    raise Refusal(f"`{name}` is not supported")


def call(callee: Any, arguments: list[Any], named: dict[str, Any]) -> Any:
    callee = present(callee)
    if isinstance(callee, Closure):
        values = parameters_of(callee.node, arguments, named, callee.defaults.__getitem__)
        return inline(callee.node, callee.frame.file, functools.partial(look_up, callee.frame), values, callee.frame)
    if isinstance(callee, Object):
        return call_object(callee, arguments, named)
    if isinstance(callee, Native) and callee.call:
        try:
            inspect.signature(callee.call).bind(*arguments, **named)
        except TypeError as error:
            raise Refusal(f"this form of `{callee.name}` is not supported: {error}") from None
        return callee.call(*arguments, **named)
    if own := method_of(callee, "__call__"):
        return call(own, arguments, named)
    if isinstance(callee, Value) or not callable(callee):
        raise Raises(TypeError, f"{described(callee)} is not callable")
    return call_known(callee, arguments, named)
