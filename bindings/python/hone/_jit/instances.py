"""Objects of the user's plain classes that are made inside the compiled function."""

import dataclasses
import inspect
import types
from typing import Any

from .attributes import bound, call
from .cells import entries, set_entry
from .translation import Raises, Refusal, tr
from .values import Instance, Native, Object, class_member, described, stood_for

HOOKS = ("__new__", "__setattr__", "__getattr__", "__getattribute__", "__del__")


def is_plain(kind: type) -> bool:
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    hooks = [name for name in HOOKS if not (is_frozen and name == "__setattr__")]
    return type(kind) is type and not any(class_member(kind, name) for name in hooks)


def method_of(owner: Any, name: str) -> Any:
    """The special method of an instance or of a caller's object, if it has one in Python."""
    kind = owner.kind if isinstance(owner, Instance) else type(owner.actual) if isinstance(owner, Object) else None
    found = kind and class_member(kind, name)
    if not isinstance(found, types.FunctionType):
        return None
    return bound(name, tr.inputs.take(found, f"{tr.inputs.held(kind)}.{name}", name), owner)


def parents_of(kind: Any, owner: Any) -> Native:
    """`super(kind, owner)`. Its `get` gives a method by name."""
    if not isinstance(owner, Instance | Object):
        raise Refusal("`super` is supported only in an object's methods")
    order = (owner.kind if isinstance(owner, Instance) else type(owner.actual)).__mro__

    def method(name: str) -> Any:
        base = next((base for base in order[order.index(kind) + 1 :] if name in vars(base)), None)
        if base is object and name == "__init__":
            return Native(name, lambda: None)
        if base is None or not isinstance(found := vars(base)[name], types.FunctionType):
            raise Refusal(f"`super().{name}` is not a plain method")
        return bound(name, tr.inputs.take(found, f"{tr.inputs.held(base)}.{name}", name), owner)

    return Native("super", get=method, sources=(owner,))


def construct(kind: type, arguments: list[Any], named: dict[str, Any]) -> Instance:
    made = Instance({}, kind=kind)
    start = class_member(kind, "__init__")
    if not (dataclasses.is_dataclass(kind) and start.__code__.co_filename == "<string>"):
        if start:
            call(method_of(made, "__init__"), *arguments, **named)
        return made
    try:
        given = inspect.signature(kind).bind(*arguments, **named).arguments
    except TypeError as error:
        raise Raises(TypeError, str(error)) from None
    for field in dataclasses.fields(kind):
        if field.name in given or field.default_factory is not dataclasses.MISSING:
            factory = (
                None
                if field.name in given
                else tr.inputs.take(field.default_factory, tr.inputs.held(field.default_factory), "make")
            )
            set_entry(made, field.name, call(factory) if factory else given[field.name])
    if finish := method_of(made, "__post_init__"):
        call(finish)
    return made


def instance_attribute(owner: Instance, name: str) -> Any:
    if name in (own := entries(owner)):
        return own[name]
    found, path = class_member(owner.kind, name), f"{tr.inputs.held(owner.kind)}.{name}"
    if isinstance(found, property):
        return call(tr.inputs.take(found.fget, f"{path}.fget", name), owner)
    if not hasattr(owner.kind, name) and hasattr(stood_for(owner.kind), name):
        raise Refusal(f"`.{name}` of {described(owner)} is not supported")
    if not hasattr(owner.kind, name) or isinstance(found, types.MemberDescriptorType):
        raise Raises(AttributeError, f"{owner.kind.__name__!r} object has no attribute {name!r}")
    return method_of(owner, name) or tr.inputs.take(getattr(owner.kind, name), path, name)


def require_assignable(kind: type, name: str) -> None:
    member = class_member(kind, name)
    if class_member(kind, "__setattr__") not in (None, class_member(types.SimpleNamespace, "__setattr__")) or (
        hasattr(member, "__set__") and not isinstance(member, types.MemberDescriptorType)
    ):
        raise Refusal(f"assigning to `.{name}` of a {kind.__name__} runs code of its class, which is not supported")


def revived(kind: type, attributes: dict[str, Any]) -> Any:
    made: Any = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(made, name, value)
    return made
