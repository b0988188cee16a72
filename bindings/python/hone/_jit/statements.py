"""Translates statements."""

import ast
import functools
import importlib.util
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from . import flow
from .attributes import get_attribute, set_attribute
from .cells import entries, set_name
from .code import Line, Place, enclosed
from .containers import is_dict, is_list, iteration, length, range_of, static_items, unpacked
from .expressions import closure_of, condition, conjunction, evaluate, is_unchanged, subscript, used_up
from .flow import Loop, Target
from .indexing import put
from .instances import method_of
from .integers import LONGEST, ONE, ZERO, Int, atom_of, combined, holds
from .lists import new_list
from .lookup import set_item
from .memory import step_text
from .mixed import by_type
from .operators import both, compare, in_place, negated, truth
from .recursion import jumps_out
from .syntax import Liveness, assigned_in
from .translation import Raises, Refusal, Restart, tr
from .unwinding import leave_by
from .values import (
    UNBOUND,
    Array,
    Dict,
    Either,
    Entries,
    Instance,
    Native,
    Scalar,
    Sequence,
    Stream,
    Vector,
    constant,
    integer,
    is_integer,
    is_stand_in,
    not_none,
    present,
    watched,
)

CHANGED_LIST = "the rest of a list cannot be changed while a loop runs over it; use a `while` with an index"


@dataclass(eq=False)
class Frame:
    """A call that is being inlined."""

    name: str
    file: str | None
    """None in the translator's own library, whose lines count as the caller's."""
    liveness: Liveness
    outer: Callable[[str], Any]
    """Gives the values of the names that are not its own."""
    caller: Place | None
    site: object
    mark: int
    values: dict[str, Any] = field(default_factory=dict)
    parent: "Frame | None" = None
    """Where it was defined, if that is in the translated code."""
    recursions: int = 0
    """How many calls of the same function have been inlined in it."""
    step: int = field(default_factory=lambda: tr.steps)
    statement: ast.stmt | None = None
    """The innermost that is being translated."""
    receiver: Any = None
    """Its first argument, for `super()`."""
    held: list[Any] = field(default_factory=list)
    """What its open loops run over."""
    targets: list[Target] = field(default_factory=list)
    jumps: list[tuple[Callable[[], None], Callable[[], None]]] = field(default_factory=list)
    """`break` and `continue`, for each open loop."""

    def go_to(self, node: ast.stmt | ast.expr) -> None:
        tr.site = node, self.site
        if self.file is not None:
            tr.place = Place(self.file, node.lineno, self.name, self.caller)


def bind(target: ast.expr, value: Any) -> None:
    frame = tr.frames[-1]
    if isinstance(target, ast.Name):
        name = value.buffer.name if isinstance(value, Array) else value.text if isinstance(value, Scalar) else ""
        if name.isalnum() and frame.file is not None:
            tr.labels.setdefault(name, target.id)
        set_name(frame, target.id, value)
    elif isinstance(target, ast.Tuple | ast.List):
        star = next((k for k, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
        items = unpacked(value, len(target.elts)) if star is None else static_items(value)
        if star is not None:
            end = len(items) - len(target.elts) + star + 1
            if end < star:
                raise Raises(ValueError, "not enough values to unpack")
            items[star:end] = [new_list(items[star:end])]
        for part, member in zip(target.elts, items, strict=True):
            bind(part.value if isinstance(part, ast.Starred) else part, member)
    elif isinstance(target, ast.Subscript):
        container, key = not_none(evaluate(target.value)), evaluate(target.slice)
        frame.go_to(target)
        store(container, key, value)
    else:
        assert isinstance(target, ast.Attribute)
        set_attribute(present(evaluate(target.value)), target.attr, value)


def store(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, Either) or (isinstance(container, Array) and isinstance(value, Either)):
        by_type(
            lambda x, y: store(x, key, y), container, value, only=lambda k: isinstance((container, value)[k], Either)
        )
    elif isinstance(container, Array):
        put(container, key, value)
    elif isinstance(container, Native) and container.put:
        container.put(key, value)
    elif setter := method_of(container, "__setitem__"):
        setter.call(key, value)
    else:
        set_item(container, key, value)


def run_assign(node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        is_unpacked = len(targets) == 1 and isinstance(targets[0], ast.Tuple | ast.List)
        value = used_up(node.value) if is_unpacked else evaluate(node.value)
        for target in targets:
            bind(target, value)


def run_update(node: ast.AugAssign) -> None:
    target = node.target
    owner = None if isinstance(target, ast.Name) else not_none(evaluate(target.value))
    key = evaluate(target.slice) if isinstance(target, ast.Subscript) else None
    by_type(lambda own: update(node, own, key), owner)


def update(node: ast.AugAssign, owner: Any, key: Any) -> None:
    target, frame = node.target, tr.frames[-1]
    frame.go_to(node)
    if isinstance(target, ast.Name):
        old = evaluate(target)
    else:
        old = subscript(owner, key) if isinstance(target, ast.Subscript) else get_attribute(owner, target.attr)
    if isinstance(old, Scalar) and old.box and isinstance(owner, Array):
        old = replace(old, is_boxed=False, box=None)
    operand = evaluate(node.value)
    frame.go_to(node)
    is_copy = isinstance(owner, Array) and isinstance(old, Array) and old.buffer.root is not owner.buffer.root
    new = in_place(type(node.op), old, operand, is_copy)
    if isinstance(target, ast.Name):
        bind(target, new)
    elif new is old and not is_copy and not isinstance(owner, tuple | Native):
        return
    elif isinstance(target, ast.Subscript):
        store(owner, key, new)
    elif new is not old:
        set_attribute(owner, target.attr, new)


def run_if(node: ast.If) -> None:
    test = condition(node.test)
    if not isinstance(test, Scalar):
        run_block(node.body if test else node.orelse)
        return
    tr.frames[-1].go_to(node)
    sides = lambda: run_block(node.body), lambda: run_block(node.orelse)
    flow.branch(test, sides, tr.frames[-1].liveness.after[node])


def run_scope(run: Callable[[Callable[[], None]], None], live: set[str]) -> None:
    """`run` gets a function that jumps to the end."""
    frame = tr.frames[-1]

    def inside(target: Target) -> dict[str, Any]:
        frame.targets.append(target)
        try:
            run(lambda: target.jump(frame.values))
        finally:
            frame.targets.pop()
        return frame.values

    frame.values = flow.scope(inside, live)


def run_turn(node: ast.For | ast.While, leave: Callable[[], None], go_on: Callable[[], None]) -> None:
    jumps = tr.frames[-1].jumps
    jumps.append((leave, go_on))
    try:
        run_block(node.body)
    finally:
        jumps.pop()


def run_unrolled_turn(node: ast.For, value: Any, leave: Callable[[], None]) -> None:
    bind(node.target, value)
    run_scope(lambda go_on: run_turn(node, leave, go_on), tr.frames[-1].liveness.at_head[node])


assigned_by = functools.lru_cache(4096)(assigned_in)


def new_loop(node: ast.For | ast.While, site: object, runs_once: bool) -> Loop:
    liveness = tr.frames[-1].liveness
    live = liveness.at_head[node] | (set() if node.orelse else liveness.after[node])
    return Loop(site, live, live - liveness.in_turn[node], set(assigned_by(node)), runs_once)


def run_counted(node: ast.For, items: Sequence, site: object, leave: Callable[[], None]) -> None:
    frame = tr.frames[-1]
    # Over a list that the loop lengthens or shortens, each turn first asks whether there is another item.
    is_open = ("resized", site) in tr.lessons
    start, stop, step = items.bounds or (ZERO, Int(LONGEST) if is_open else items.size, ONE)
    loop = new_loop(node, site, False)
    # An assumption is worth its guard only if a variable or its memory depends on it.
    matters = any(
        name in loop.unread or isinstance(frame.values.get(name), Array) for name in loop.assigned & loop.live
    )
    loop.runs_once, loop.turns = matters and not is_open and holds(items.size - 1), stop if is_open else items.size

    def turn(line: Line, enter: Callable[[], None]) -> None:
        enter()
        name = tr.name(node.target.id if isinstance(node.target, ast.Name) and items.bounds else "i")
        tr.types[name] = "i64"
        by = (
            ""
            if step == ONE
            else f" by -{enclosed(step_text(-step))}"
            if items.is_downward
            else f" by {step_text(step)}"
        )
        line.text = f"for {name} in {start}..{stop}{by} {{"
        low, high = (stop + 1, start) if items.is_downward else (start, stop - 1)
        reach = combined("max({}, {})", max, start.reach, stop.reach)
        index = atom_of(name, lows=[low], highs=[high], reach=reach, loop=site if items.size.hint else None)
        frame.go_to(node)
        if is_open:
            is_past = compare(ast.GtE, integer(index), length(frame.held[-1]))
            flow.branch(is_past, (lambda: loop.leave("break"), lambda: None), None)
        bind(node.target, integer(index) if items.bounds else items.at(index))
        run_turn(node, leave if node.orelse else lambda: loop.leave("break"), lambda: loop.leave("continue"))

    resized = loop.run(turn).resized
    if not is_open and any(isinstance(x, Vector) and not x.prefix and resized & {*x.slots} for x in items.sources):
        if isinstance(frame.held[-1], Vector):
            raise Restart(("resized", site))
        frame.go_to(node)
        raise Refusal(CHANGED_LIST)


def without_first(items: Sequence) -> Sequence:
    if items.bounds:
        return range_of(items.bounds[0] + items.bounds[2], *items.bounds[1:])
    return Sequence(items.size - 1, lambda k: items.at(k + 1), sources=items.sources)


def run_for(node: ast.For) -> None:
    frame = tr.frames[-1]
    source = evaluate(node.iter)
    frame.go_to(node)
    site, items = tr.site, iteration(source)
    if isinstance(items, Sequence) and (("unroll", site) in tr.lessons or items.size in (ZERO, ONE)):
        count, at = len(static_items(range_of(ZERO, items.size, ONE), "the number of turns")), items.at
    else:
        count, at = (len(items), lambda k: items[k.constant]) if isinstance(items, list) else (-1, items.at)

    lists, mapping = watched(source), source.owner if isinstance(source, Entries) else source
    if isinstance(source, Entries):
        keys = static_items(mapping)
        at = lambda k: source.at(keys[k.constant])  # noqa: E731
    may_stop = any(isinstance(x, ast.Break | ast.Return) for x in ast.walk(node))
    if isinstance(source, Stream) and source.has_effects and (frame.file or may_stop):
        raise Refusal("making this iterator's items changes something; make a list of it, or do that in the loop")
    is_table = isinstance(source, Instance) and is_stand_in(source.kind) and hasattr(source.kind, "check_size")
    size = method_of(source, "__len__").call() if is_table else None

    def run(leave: Callable[[], None]) -> None:
        for k in range(count):
            run_unrolled_turn(node, at(Int(k)), leave)
            if type(mapping) is Dict and len(entries(mapping)) != count:
                raise Raises(RuntimeError, "dictionary changed size during iteration")
            for own, old, is_reversed in lists:
                later = slice(-k - 1) if is_reversed else slice(k + 1, None)
                if len(own.items) != len(old) or not all(map(operator.is_, own.items[later], old[later])):
                    frame.go_to(node)
                    raise Refusal(CHANGED_LIST)
        if count < 0 and isinstance(items, Sequence):
            is_peeled = (
                ("peel", site) in tr.lessons
                and ("resized", site) not in tr.lessons
                and holds(items.size - 1, insists=True)
            )
            if is_peeled:
                run_unrolled_turn(node, at(ZERO), leave)
            run_counted(node, without_first(items) if is_peeled else items, site, leave)
        if is_table and (node.orelse or not any(map(jumps_out, node.body))):
            method_of(source, "check_size").call(size)
        run_block(node.orelse)

    frame.held.append(source)
    try:
        run_scope(run, frame.liveness.after[node])
    finally:
        frame.held.pop()
    if isinstance(source, Stream):
        frame.go_to(node)
        source.require_unchanged()


def run_while(node: ast.While) -> None:
    frame, site = tr.frames[-1], tr.site
    is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)

    def run(leave: Callable[[], None]) -> None:
        def skip() -> None:
            run_block(node.orelse)
            leave()

        if ("peel", site) in tr.lessons:
            first = condition(node.test)
            if isinstance(first, Scalar) and not first.hint:
                flow.branch(negated(first), (skip, lambda: None), None)
            elif not constant(first, "the condition"):
                skip()
            run_scope(
                lambda go_on: run_turn(node, leave, go_on), frame.liveness.at_head[node] | frame.liveness.after[node]
            )
        loop = new_loop(node, site, is_endless)
        loop.is_endless = is_endless
        loop.assigned |= assigned_in(node.test)

        def turn(line: Line, enter: Callable[[], None]) -> None:
            line.text, line.test, body = "true", None, tr.block
            head: list[Line] = []
            tr.emit("", body=head)
            tr.block = head
            line.test = []
            enter()
            before, sharing = frame.values | tr.cells, tr.sharing
            test = condition(node.test)
            is_plain = is_unchanged(before) and sharing == tr.sharing and flow.leads_to(head, tr.block)
            if isinstance(test, Scalar) and is_plain:
                line.text, line.test, body[0].body, tr.block = test.text, head, [], body
                tr.facts += test.if_true
            elif isinstance(test, Scalar):
                flow.branch(negated(test), (lambda: loop.leave("break"), lambda: None), None)
            elif not test:
                loop.leave("break")
            run_turn(node, leave if node.orelse else lambda: loop.leave("break"), lambda: loop.leave("continue"))

        loop.run(turn)
        run_block(node.orelse)

    run_scope(run, frame.liveness.after[node])


def run_return(node: ast.Return) -> None:
    value = evaluate(node.value) if node.value else None
    tr.frames[-1].go_to(node)
    tr.frames[-1].targets[0].jump({"": value})


def run_raise(node: ast.Raise) -> None:
    call = node.exc if isinstance(node.exc, ast.Call) else None
    kind = evaluate(call.func if call else node.exc) if node.exc else None
    if not (isinstance(kind, type) and issubclass(kind, BaseException)) or (call and call.keywords):
        raise Refusal("`raise` must be followed by an exception's class, and its arguments")
    arguments = tuple(evaluate(argument) for argument in call.args) if call else ()
    tr.frames[-1].go_to(node)
    leave_by(kind, arguments)


def run_assert(node: ast.Assert) -> None:
    def fail() -> None:
        arguments = (evaluate(node.msg),) if node.msg else ()
        tr.frames[-1].go_to(node)
        leave_by(AssertionError, arguments)

    test = condition(node.test) if __debug__ else True
    if isinstance(test, Scalar):
        flow.branch(negated(test), (fail, lambda: None), None)
    elif not test:
        fail()


def run_with(node: ast.With) -> None:
    for part in node.items:
        manager = evaluate(part.context_expr)
        if not (isinstance(manager, Native) and manager.name == "errstate") or part.optional_vars:
            raise Refusal("`with` is supported only for `np.errstate`")
    run_block(node.body)


def imported(name: str, member: str | None = None) -> Any:
    try:
        module = __import__(name, fromlist=[member]) if member else importlib.import_module(name)
    except ImportError as error:
        raise Raises(type(error), str(error)) from None
    if member and not hasattr(module, member):
        raise Raises(ImportError, f"cannot import name {member!r} from {name!r}")
    return module


def run_import(node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        if isinstance(node, ast.Import):
            module = imported(alias.name)
            value = module if alias.asname else importlib.import_module(alias.name.partition(".")[0])
        else:
            package = tr.frames[-1].outer("__package__") if node.level else None
            if node.level and not package:
                raise Raises(ImportError, "attempted relative import with no known parent package")
            name = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            value = get_attribute(imported(name, alias.name), alias.name)
        tr.frames[-1].values[alias.asname or alias.name.partition(".")[0]] = value


def run_definition(node: ast.FunctionDef) -> None:
    from .calls import call

    value = closure_of(node)
    for decorator in reversed(node.decorator_list):
        value = call(evaluate(decorator), [value], {})
    tr.frames[-1].values[node.name] = value


def matches(pattern: ast.pattern, subject: Any) -> Any:
    if isinstance(pattern, ast.MatchValue):
        return truth(compare(ast.Eq, subject, evaluate(pattern.value)))
    if isinstance(pattern, ast.MatchSingleton):
        return compare(ast.Is, subject, pattern.value)
    if isinstance(pattern, ast.MatchOr):
        return negated(functools.reduce(both, [negated(matches(option, subject)) for option in pattern.patterns]))
    if not isinstance(pattern, ast.MatchAs) or pattern.name or pattern.pattern:
        raise Refusal("`match` is supported only with constants and `_` as its patterns")
    return True


def run_match(node: ast.Match) -> None:
    subject = evaluate(node.subject)

    def from_on(k: int) -> None:
        if k == len(node.cases):
            return
        case = node.cases[k]
        test = conjunction(matches(case.pattern, subject), lambda: condition(case.guard) if case.guard else True)
        sides = lambda: run_block(case.body), lambda: from_on(k + 1)
        flow.branch(test, sides, tr.frames[-1].liveness.after[node]) if isinstance(test, Scalar) else sides[not test]()

    from_on(0)


def run_delete(node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name):
            tr.frames[-1].values[target.id] = UNBOUND
            continue
        items, index = (
            map(evaluate, (target.value, target.slice)) if isinstance(target, ast.Subscript) else (None, None)
        )
        if own := method_of(items, "__delitem__"):
            own.call(index)
        elif is_dict(items) or (is_list(items) and is_integer(index)):
            get_attribute(items, "pop").call(index)
        else:
            raise Refusal("`del` is supported only for names, and for one item of a list or a dict")


def run_global(node: ast.Global | ast.Nonlocal) -> None:
    if changed := sorted(tr.frames[-1].liveness.locals & set(node.names)):
        raise Refusal(f"the function cannot assign to `{changed[0]}`, which is not its own; return the value")


def run_try(node: ast.Try) -> None:
    from . import catching

    catching.run_try(node)


STATEMENTS: dict[type, Callable[[Any], Any]] = {
    ast.Assign: run_assign,
    ast.AnnAssign: run_assign,
    ast.AugAssign: run_update,
    ast.Expr: lambda node: evaluate(node.value),
    ast.If: run_if,
    ast.For: run_for,
    ast.While: run_while,
    ast.Break: lambda _: tr.frames[-1].jumps[-1][0](),
    ast.Continue: lambda _: tr.frames[-1].jumps[-1][1](),
    ast.Return: run_return,
    ast.Raise: run_raise,
    ast.Assert: run_assert,
    ast.With: run_with,
    ast.Try: run_try,
    ast.Match: run_match,
    ast.Import: run_import,
    ast.ImportFrom: run_import,
    ast.FunctionDef: run_definition,
    ast.Delete: run_delete,
    ast.Global: run_global,
    ast.Nonlocal: run_global,
    ast.Pass: lambda _: None,
}


def run_statement(node: ast.stmt, names: list[str]) -> None:
    """Once for each type of the arrays that have those names."""
    frame = tr.frames[-1]
    frame.go_to(node)
    frame.statement = node
    if not names:
        STATEMENTS[type(node)](node)
        return
    name, value = names[0], frame.values.get(names[0])

    def run(own: Any) -> None:
        frame.values[name] = own
        run_statement(node, names[1:])
        if frame.values.get(name) is own:
            frame.values[name] = value

    by_type(run, value) if isinstance(value, Either) else run_statement(node, names[1:])


def run_block(body: list[ast.stmt]) -> None:
    for node in body:
        if type(node) not in STATEMENTS:
            tr.frames[-1].go_to(node)
            raise Refusal(f"`{ast.unparse(node).split()[0].rstrip(':')}` is not supported")
        run_statement(node, tr.lessons.get(("by type", node), []))
