"""Finds a function's syntax tree, and which of its names are live where."""

import ast
import dis
import functools
import linecache
import re
import sys
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from .translation import Refusal

Definition = ast.FunctionDef | ast.Lambda
COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp)


def fingerprint(code: types.CodeType) -> list[object]:
    """What stays the same when source is compiled in other company, as a notebook's cells are."""
    found: list[object] = [code.co_varnames]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, types.CodeType):
            found += fingerprint(step.argval)
        elif step.opname.startswith(("BINARY", "INPLACE", "UNARY", "COMPARE")):
            found.append((step.opname, step.argrepr))
        elif step.opname.startswith(("LOAD", "STORE", "RETURN_CONST")) and not isinstance(step.argval, frozenset):
            found.append(repr(step.argval))
    return found


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield inner
            yield from codes_in(inner)


def mangle(node: ast.AST, owner: str) -> None:
    """In a class, `__name` stands for `_Class__name`."""
    for inner in ast.iter_child_nodes(node):
        field = {ast.Attribute: "attr", ast.Name: "id", ast.arg: "arg"}.get(type(inner), "")
        name = getattr(inner, field, "")
        if owner and name.startswith("__") and not name.endswith("__"):
            setattr(inner, field, f"_{owner}{name}")
        mangle(inner, inner.name.lstrip("_") if isinstance(inner, ast.ClassDef) else owner)


@functools.lru_cache(32)
def parsed(text: str) -> tuple[ast.Module, dict[int, list[Definition]]]:
    """The tree, and its functions by their first lines."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(text)
    if re.search(r"\b__\w*[^\W_]_?\b", text):
        mangle(tree, "")
    by_line: dict[int, list[Definition]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            by_line.setdefault(first, []).append(node)
    return tree, by_line


@functools.lru_cache(32)
def compiled(text: str) -> list[types.CodeType]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return list(codes_in(compile(parsed(text)[0], "", "exec", flags, dont_inherit=True)))


def source_of(function: types.FunctionType) -> str:
    name = function.__code__.co_filename
    lines = linecache.getlines(name, function.__globals__)
    if not lines and name == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    return "".join(lines)


def is_same_lambda(node: Definition, code: types.CodeType) -> bool:
    """Compiled alone, it has globals where it had captured values, which the fingerprint does not tell apart."""
    own = next(codes_in(compile(ast.Expression(node), "", "eval"))) if isinstance(node, ast.Lambda) else code
    return fingerprint(own) == fingerprint(code)


def search(function: types.FunctionType, is_trusted: bool) -> Definition | None:
    code, text = function.__code__, source_of(function)
    try:
        nodes = [
            x for x in parsed(text)[1].get(code.co_firstlineno, []) if getattr(x, "name", "<lambda>") == code.co_name
        ]
        # pytest rewrites the assertions of its files.
        if nodes and not is_trusted and "@pytest_ar" not in code.co_names:
            twins = [other for other in compiled(text) if other.co_firstlineno == code.co_firstlineno]
            if fingerprint(code) not in map(fingerprint, twins):
                return None
    except SyntaxError:
        return None
    return next((node for node in nodes if len(nodes) == 1 or is_same_lambda(node, code)), None)


definitions: dict[tuple[str, types.CodeType], Definition] = {}


def definition_of(function: types.FunctionType, is_trusted: bool = False) -> Definition:
    code = function.__code__
    key = code.co_filename, code
    if key not in definitions:
        node = search(function, is_trusted)
        if node is None:
            linecache.checkcache(code.co_filename)
            node = search(function, is_trusted)
        if node is None:
            why = "has changed since it was loaded" if source_of(function) else "is not in a file or a notebook"
            raise Refusal(f"the source of `{code.co_name}` {why}")
        definitions[key] = node
    return definitions[key]


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those below it, but not those of inner functions."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (ast.FunctionDef, ast.Lambda, *COMPREHENSIONS)):
            yield from own_nodes(child)


def assigned_in(*nodes: ast.AST) -> set[str]:
    names = set()
    for node in (inner for outer in nodes for inner in own_nodes(ast.Module([outer], []))):  # type: ignore[list-item]
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.ExceptHandler) and node.name:
            names.add(node.name)
        elif isinstance(node, ast.FunctionDef | ast.alias):
            names.add(getattr(node, "asname", None) or node.name.partition(".")[0])
        elif isinstance(node, COMPREHENSIONS):
            names |= named_in(node)
    return names


def named_in(comprehension: ast.AST) -> set[str]:
    """The targets of its `:=`, which belong to the function around it."""
    return {node.target.id for node in ast.walk(comprehension) if isinstance(node, ast.NamedExpr)}


def read_in(node: ast.AST) -> set[str]:
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Load)}
    return names | {node.target.id} if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name) else names


@dataclass
class Liveness:
    """For each branch and loop, the names whose values may be read later."""

    locals: set[str]
    captured: set[str]
    shared: set[str] = field(default_factory=set)
    """Its own names that an inner function assigns."""
    foreign: set[str] = field(default_factory=set)
    """Those that it declares `nonlocal`."""
    after: dict[ast.stmt, set[str]] = field(default_factory=dict)
    at_head: dict[ast.stmt, set[str]] = field(default_factory=dict)
    in_turn: dict[ast.stmt, set[str]] = field(default_factory=dict)
    reads: dict[ast.AST, set[str]] = field(default_factory=dict)

    def read(self, node: ast.AST) -> set[str]:
        if node not in self.reads:
            self.reads[node] = read_in(node) & self.locals
        return self.reads[node]

    def before(self, body: list[ast.stmt], live: set[str], jumps: dict[type, set[str]]) -> set[str]:
        for node in reversed(body):
            live = self.after[node] = live | self.captured
            if isinstance(node, ast.If):
                live = (
                    self.read(node.test) | self.before(node.body, live, jumps) | self.before(node.orelse, live, jumps)
                )
            elif isinstance(node, ast.For | ast.While):
                live = self.before_loop(node, live, jumps)
            elif isinstance(node, ast.With):
                live = self.before(node.body, live, jumps).union(*map(self.read, node.items))
            elif isinstance(node, ast.Match):
                tests = [self.read(x) for case in node.cases for x in (case.pattern, case.guard) if x]
                bodies = [self.before(case.body, live, jumps) for case in node.cases]
                live = live.union(self.read(node.subject), *tests, *bodies)
            elif isinstance(node, ast.Try):
                live = self.before_try(node, live, jumps)
            elif isinstance(node, ast.Break | ast.Continue | ast.Return | ast.Raise):
                live = jumps.get(type(node), set()) | self.read(node)
            elif isinstance(node, ast.Assign):
                live = live - assigned_in(*node.targets) | self.read(node)
            else:
                live = live | self.read(node)
        return live | self.captured

    def before_try(self, node: ast.Try, live: set[str], jumps: dict[type, set[str]]) -> set[str]:
        """What a handler needs is live all through the body."""
        ending, captured = self.before(node.orelse, live, jumps), self.captured
        self.captured = captured.union(*(self.before(x.body, live, jumps) | self.read(x) for x in node.handlers))
        live, self.captured = self.before(node.body, ending, jumps), captured
        return live

    def before_loop(self, node: ast.For | ast.While, live: set[str], jumps: dict[type, set[str]]) -> set[str]:
        ending = self.before(node.orelse, live, jumps)
        own = assigned_in(node.target) if isinstance(node, ast.For) else set()
        test = self.read(node.target if isinstance(node, ast.For) else node.test)
        is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value
        head = self.at_head.get(node, set()) | test | (set() if is_endless else ending)
        while True:
            turn = self.before(node.body, head, {ast.Break: live, ast.Continue: head}) - own | test
            if turn <= head:
                break
            head = head | turn
        self.at_head[node], self.in_turn[node] = head, turn
        return head | self.read(node.iter) if isinstance(node, ast.For) else head


def body_of(node: Definition) -> list[ast.stmt]:
    return node.body if isinstance(node, ast.FunctionDef) else [ast.copy_location(ast.Return(node.body), node.body)]


@functools.lru_cache(4096)
def liveness_of(node: Definition) -> Liveness:
    body = body_of(node)
    names = assigned_in(*body) | {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
    foreign = {name for x in own_nodes(node) if isinstance(x, ast.Nonlocal) for name in x.names}
    names -= foreign
    inner = [x for part in body for x in ast.walk(part) if isinstance(x, ast.FunctionDef | ast.Lambda)]
    liveness = Liveness(
        names, {name for function in inner for name in read_in(function) - liveness_of(function).locals} & names
    )
    liveness.foreign, liveness.shared = foreign, names & {name for x in inner for name in liveness_of(x).foreign}
    liveness.shared |= names & {name for x in own_nodes(node) if isinstance(x, COMPREHENSIONS) for name in named_in(x)}
    liveness.before(body, set(), {})
    return liveness
