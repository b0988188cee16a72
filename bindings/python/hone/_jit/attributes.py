"""Attributes and methods of arrays, numbers, containers, modules and the caller's objects."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels import Ids, Kernel
from . import lists, lookup
from .cells import get_cell, has_cell, set_cell, set_entry, settled
from .containers import as_python, is_dict, is_list, static_items
from .elementwise import folded
from .inputs import PACKAGES
from .integers import ONE, equal
from .kinds import Number
from .translation import Raises, Refusal, Restart, tr
from .typecodes import PYTHON, class_of
from .values import (
    UNBOUND,
    Array,
    Dict,
    Either,
    Entries,
    Form,
    Instance,
    List,
    Native,
    Object,
    Text,
    Value,
    class_member,
    constant,
    described,
    dtype_of,
    example_of,
    integer,
    integers,
    is_constant,
    is_mixed,
    is_number,
    is_python,
    present,
    shape_of,
    types_of,
)

# The methods of an array that do what NumPy's functions of these names do.
AS_FUNCTIONS = """all any argmax argmin argpartition argsort choose clip cumprod cumsum diagonal dot max mean min
nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes take trace var put copy astype""".split()  # noqa: SIM905


def call(function: Any, *arguments: Any, **named: Any) -> Any:
    from .calls import call

    return call(function, list(arguments), named)


def bound(name: str, function: Any, owner: Any) -> Native:
    return Native(name, functools.partial(call, function, owner), sources=(owner,))


def method(name: str, function: Callable[..., Any], owner: Any) -> Native:
    return Native(name, functools.partial(function, owner), sources=(owner,))


def array_item(value: Any, *index: Any) -> Any:
    if index:
        return as_python(lookup.get_item(call(np.ravel, value) if len(index) == 1 else value, index))
    if isinstance(value, Array) and not equal(value.size, ONE):
        tr.require(f"i64({value.size}) == 1", ValueError, "can only convert an array of size 1 to a Python scalar")
    return as_python(lookup.get_item(value, (0,) * value.ndim) if isinstance(value, Array) else value)


def array_list(value: Any) -> Any:
    if not isinstance(value, Array):
        return as_python(value)
    wide = np.dtype(type(value.dtype.type(0).item()))
    if value.dtype == np.uint64:
        raise Refusal("`tolist` of uint64 is not supported")
    return lists.vector_of([value], Form(False, value.ndim - 1, [(Number(wide, True), value.ndim - 1)]), tr.site)


def flat_of(value: Any) -> Native:
    from .numpy import library, shapes

    return Native(
        "flat",
        get=lambda key: lookup.get_item(shapes.flattened(value), key),
        put=lambda key, new: call(library.put_flat, value, key, new),
        sources=(value,),
    )


def conjugate(value: Any) -> Any:
    """Unlike the function, the method gives a real array itself."""
    return as_python(call(np.conjugate, value), is_python(value)) if dtype_of(value).kind == "c" else value


def one_or_all(parts: tuple[Any, ...]) -> Any:
    return parts[0] if len(parts) == 1 else parts or None


def array_attribute(value: Any, name: str) -> Any:
    from .indexing import assign
    from .numpy import shapes

    shape, dtype = shape_of(value), dtype_of(value)
    properties: dict[str, Callable[[], Any]] = {
        "shape": lambda: integers(shape),
        "ndim": lambda: len(shape),
        "size": lambda: integer(value.size) if shape else 1,
        "dtype": lambda: dtype,
        "itemsize": lambda: dtype.itemsize,
        "nbytes": lambda: integer(value.size * dtype.itemsize) if shape else dtype.itemsize,
        "strides": lambda: shapes.strides(value),
        "T": lambda: call(np.transpose, value),
        "mT": lambda: call(np.swapaxes, value, -1, -2),
        "real": lambda: call(np.real, value),
        "imag": lambda: call(np.imag, value),
        "flat": lambda: flat_of(value),
    }
    methods: dict[str, Callable[..., Any]] = {
        "reshape": lambda x, *sizes, **named: call(np.reshape, x, one_or_all(sizes), **named),
        "transpose": lambda x, *axes: call(np.transpose, x, one_or_all(axes)),
        "flatten": shapes.flattened,
        "copy": lambda x, order="C": call(np.copy, x, order),
        "astype": shapes.astype,
        "view": shapes.view_as,
        "fill": assign,
        "sort": lambda x, *rest, **named: assign(x, call(np.sort, x, *rest, **named)),
        "compress": lambda x, condition, axis=None: call(np.compress, condition, x, axis),
        "is_integer": lambda x: as_python(call(np.equal, call(np.remainder, x, 1), 0)),
        "item": array_item,
        "tolist": array_list,
        "bit_length": lambda x: as_python(call(shapes.bit_length, x)),
        "bit_count": lambda x: as_python(call(np.bitwise_count, x)),
        "conj": conjugate,
        "conjugate": conjugate,
    }
    if not hasattr(np.ndarray if shape else example_of(value), name):
        raise Raises(AttributeError, f"{described(value)} has no attribute {name!r}")
    if name in properties:
        return properties[name]()
    if name in methods or name in AS_FUNCTIONS:
        return method(name, methods[name], value) if name in methods else bound(name, getattr(np, name), value)
    raise Refusal(f"`.{name}` of an array or a number is not supported")


def rearrange(target: Any, change: Callable[[Any], Any]) -> None:
    """Replaces a list's items by as many others."""
    from .python_library import overwrite

    call(overwrite, target, change(target))


def insert(target: Any, index: Any, value: Any) -> None:
    from .python_library import insert as by_loop

    target = lists.changeable(target, [value])
    if isinstance(target, List) and is_constant(index):
        target.items.insert(index, value)
    else:
        call(by_loop, target, index, value)


def dict_get(mapping: Any, key: Any, default: Any = None) -> Any:
    from .expressions import choose

    return choose(lookup.contains(mapping, key), lambda: lookup.get_item(mapping, key), lambda: default)


def dict_pop(mapping: Any, key: Any, *default: Any) -> Any:
    is_own = isinstance(mapping, Dict) and not mapping.refusal
    if is_own and is_constant(key) and tr.is_certain(mapping.born) and not has_cell(mapping, key):
        return folded(mapping.items.pop, key, *default)
    if is_own and mapping.site:
        raise Restart(("table", mapping.site))
    raise Refusal("an entry cannot be taken out of this dict")


def dict_update(mapping: Any, /, *others: Any, **named: Any) -> None:
    for key, value in call(dict, *others, **named).items.items():
        lookup.set_item(mapping, key, value)


def dict_default(mapping: Any, key: Any, default: Any = None) -> Any:
    if lookup.key_for(mapping, key, default) not in static_items(mapping):
        lookup.set_item(mapping, key, default)
    return lookup.get_item(mapping, key)


def entries_view(mapping: Any, at: Callable[[Any], Any]) -> Entries:
    view = Entries(map(at, static_items(mapping)))
    view.owner, view.at = mapping, at
    return view


def container_attribute(value: Any, name: str) -> Any:
    from . import python_library

    methods: dict[str, Callable[..., Any]] = {}
    if is_dict(value):
        methods = {
            "keys": lambda x: entries_view(x, lambda key: key),
            "values": lambda x: entries_view(x, lambda key: lookup.get_item(x, key)),
            "items": lambda x: entries_view(x, lambda key: (key, lookup.get_item(x, key))),
            "copy": lambda x: Dict({key: lookup.get_item(x, key) for key in static_items(x)}),
            "get": dict_get,
            "pop": dict_pop,
            "update": dict_update,
            "setdefault": dict_default,
        }
    elif name in ("index", "count"):
        return bound(name, getattr(python_library, name), value)
    elif is_list(value):
        methods = {
            "append": lists.append,
            "extend": lists.extend,
            "pop": lists.pop,
            "popleft": lambda x: lists.pop(x, 0),
            "appendleft": lambda x, item: insert(x, 0, item),
            "copy": lists.copied_list,
            "insert": insert,
            "remove": lambda x, item: call(python_library.remove, x, item),
            "reverse": lambda x: rearrange(x, lambda y: lookup.get_item(y, slice(None, None, -1))),
            "sort": lambda x, **named: rearrange(x, lambda y: call(sorted, y, **named)),
        }
    if name not in methods:
        raise Refusal(f"`.{name}` of {described(value)} is not supported")
    return method(name, methods[name], value)


def object_attribute(owner: Object, name: str) -> Any:
    if isinstance(owner.actual, Kernel) and name == "over":
        from .kernels import launcher

        return Native(name, lambda *threads: launcher(object_attribute(owner, "body"), threads))
    if has_cell(owner, name):
        return settled(get_cell(owner, name), name)
    found = tr.inputs.attribute(owner, name)
    is_own = name in getattr(owner.actual, "__dict__", ())
    raw = class_member(type(owner.actual), name)
    if isinstance(raw, property):
        return call(tr.inputs.attribute(found, "fget"), owner)
    return bound(name, found, owner) if isinstance(raw, types.FunctionType) and not is_own else found


def constant_attribute(value: Any, name: str) -> Any:
    if isinstance(value, Ids):
        from .kernels import thread_id

        return thread_id(value.name, name)
    if not hasattr(value, name):
        raise Raises(AttributeError, f"{getattr(value, '__name__', described(value))} has no attribute {name!r}")
    found = getattr(value, name)
    if isinstance(value, np.ufunc) and name in ("reduce", "accumulate", "outer", "at", "reduceat"):
        from .numpy import reductions

        return method(name, getattr(reductions, f"ufunc_{name}"), value)
    if isinstance(value, str) and name == "format":
        return Native(name, lambda *parts, **named: Text(lambda x, y: value.format(*x, **y), (parts, Dict(named))))
    if isinstance(value, types.ModuleType | type):
        package = (value.__name__ if isinstance(value, types.ModuleType) else value.__module__).partition(".")[0]
        return found if package in PACKAGES else tr.inputs.take(found, f"{tr.inputs.held(value)}.{name}", name)
    if isinstance(found, types.BuiltinMethodType):
        return Native(name, lambda *parts: folded(found, *constant(parts, f"an argument of `{name}`")))
    return found


def undecided_attribute(value: Any, name: str) -> Any:
    """Of a number or an array whose type depends on the data."""
    from .mixed import by_type

    if name == "dtype" and is_mixed(value):
        own = [x for x in types_of(value) if class_of(x) not in PYTHON]
        if len(own) != 1:
            raise Refusal("the dtype of this number depends on the data")
        return np.dtype(own[0])
    if name in ("dtype", "flat"):
        return get_attribute(present(value), name)
    if callable(getattr(np.ndarray, name, None) or getattr(float, name, None) or getattr(int, name, None)):
        return Native(
            name, lambda *given, **named: by_type(lambda x: call(get_attribute(x, name), *given, **named), value)
        )
    return by_type(lambda x: get_attribute(x, name), value)


def get_attribute(value: Any, name: str) -> Any:
    if isinstance(value, Either) or is_mixed(value):
        return undecided_attribute(value, name)
    if isinstance(value, Array) or (is_number(value) and (not is_constant(value) or name in AS_FUNCTIONS)):
        return array_attribute(value, name)
    if isinstance(value, tuple) and name in getattr(value, "_fields", ()):
        return getattr(value, name)
    if isinstance(value, tuple) and hasattr(value, "_fields") and name == "_replace":
        return Native(name, value._replace, sources=(value,))  # type: ignore[attr-defined]
    if isinstance(value, tuple) or is_list(value) or is_dict(value):
        return container_attribute(value, name)
    if isinstance(value, Instance):
        from .instances import instance_attribute

        return instance_attribute(value, name)
    if isinstance(value, Object):
        return object_attribute(value, name)
    if isinstance(value, Native) and value.name == "super" and value.get:
        return value.get(name)
    if isinstance(value, Value):
        raise Refusal(f"`.{name}` of {described(value)} is not supported")
    return constant_attribute(value, name)


def set_attribute(owner: Any, name: str, value: Any) -> None:
    from .indexing import assign
    from .instances import require_assignable

    kind = owner.kind if isinstance(owner, Instance) else type(getattr(owner, "actual", None))
    if isinstance(member := class_member(kind, name), property) and member.fset:
        call(tr.inputs.take(member.fset, f"{tr.inputs.held(kind)}.{name}.fset", name), owner, value)
    elif isinstance(owner, Instance):
        require_assignable(owner.kind, name)
        set_entry(owner, name, value)
    elif isinstance(owner, Object) and not is_dict(owner) and not is_list(owner):
        require_assignable(type(owner.actual), name)
        tr.inputs.test(f"hasattr({owner.path}, {name!r}) == {hasattr(owner.actual, name)}")
        set_cell(owner, name, value, object_attribute(owner, name) if hasattr(owner.actual, name) else UNBOUND, 0)
    elif isinstance(owner, Array) and name in ("real", "imag"):
        assign(get_attribute(owner, name), value)
    elif isinstance(owner, Array) and name == "flat":
        flat_of(owner).put(slice(None), value)  # type: ignore[misc]
    elif isinstance(owner, Array) and name == "shape":
        if owner.buffer.root.is_input or not tr.is_certain(owner.buffer.born):
            raise Refusal("`.shape` can be assigned only where the array is made; use `reshape`")
        vars(owner).update(vars(call(np.reshape, Array(owner.buffer, owner.starts, owner.axes), value)))
    else:
        raise Refusal(f"assigning to `.{name}` of {described(owner)} is not supported")
