"""Rewrites a function that calls itself as one loop with stacks, for when the data decide how deep it goes.

First each such call becomes a statement of its own, and each `for` around one a `while`. Then the body is cut into
blocks at the calls, which the loop runs. A call pushes the numbers that are still needed after it.
"""

import ast
import copy
import functools
import itertools
from typing import Any

from .containers import is_list
from .syntax import COMPREHENSIONS, assigned_in, liveness_of, own_nodes
from .translation import Refusal, tr
from .values import UNBOUND, Maybe, Native, described, is_number

MOST_DEPTH = 1 << 22
RETURN = -1


def saved(name: str) -> Any:
    """A variable that has no value yet is not missed until it is read."""
    value = tr.frames[-1].values.get(name, UNBOUND)
    value = value.value if isinstance(value, Maybe) and value.absent is UNBOUND else value
    if value is not UNBOUND and not is_number(value):
        what = "a value" if name.startswith("_hone") else f"`{name}`"
        raise Refusal(f"only numbers can be kept across such a call, and {what} is {described(value)}")
    return False if value is UNBOUND else value


def uncopied(value: Any) -> Any:
    if is_list(value):
        raise Refusal("a loop around such a call cannot run over a slice of a list that is changed")
    return value


BUILT_IN: dict[str, Any] = {"SAVED": Native("saved", saved, born=0), "UNCOPIED": Native("uncopied", uncopied, born=0)}
BUILT_IN |= {"LEN": len, "TOO_DEEP": RecursionError}


def filled(text: str, like: ast.AST, **parts: Any) -> list[Any]:
    """The statements of the text, at the node's line, with the parts for their names."""
    given = {name: ast.Constant(value) for name, value in BUILT_IN.items()} | parts
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, like)

    class Fill(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> Any:
            return given.get(name.id, name)

        def visit_Expr(self, line: ast.Expr) -> Any:
            found = given.get(getattr(line.value, "id", ""))
            return found if isinstance(found, list) else self.generic_visit(line)

    return Fill().visit(tree).body  # type: ignore[no-any-return]


class Rewriting:
    def __init__(self, function: ast.FunctionDef, callee: ast.expr) -> None:
        self.function, self.callee = function, callee
        self.names = (f"_hone{k}" for k in itertools.count())
        self.blocks: list[list[ast.stmt]] = []
        self.stacks: list[str] = []
        self.entered: set[int] = set()
        self.foreign = liveness_of(function).foreign

    def is_call(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and ast.dump(node.func) == ast.dump(self.callee)

    def calls_in(self, node: ast.AST) -> list[Any]:
        return [x for x in (node, *own_nodes(node)) if self.is_call(x)]

    def is_cut(self, node: ast.AST) -> bool:
        return any(self.is_call(x) or isinstance(x, ast.Return) for x in (node, *own_nodes(node)))

    def may_change(self, owner: ast.expr) -> bool:
        """Whether the function assigns to its items or calls its methods."""
        return any(
            ast.dump(x.value) == ast.dump(owner)
            for x in own_nodes(self.function)
            if isinstance(x, ast.Attribute) or (isinstance(x, ast.Subscript) and not isinstance(x.ctx, ast.Load))
        )

    def kept(self, value: Any, lines: list[ast.stmt]) -> Any:
        """An expression that a later call does not change."""
        if isinstance(value, ast.Constant) or (isinstance(value, ast.Name) and value.id not in self.foreign):
            return value
        return self.named(value, lines)

    def named(self, value: ast.expr, lines: list[ast.stmt]) -> Any:
        lines += filled(f"{(name := next(self.names))} = VALUE", value, VALUE=value)
        return filled(name, value)[0].value

    def hoisted(self, node: Any, lines: list[ast.stmt]) -> Any:
        """The expression, once `lines` have made its calls."""
        if not self.calls_in(node):
            return node
        if isinstance(node, ast.IfExp | ast.BoolOp):
            name = next(self.names)
            if isinstance(node, ast.IfExp):
                text, sides = f"if A: {name} = B\nelse: {name} = C", [node.test, node.body, node.orelse]
            else:
                first, *rest = node.values
                text = f"{name} = A\nif {'not' * isinstance(node.op, ast.Or)} {name}: {name} = B"
                sides = [first, ast.copy_location(ast.BoolOp(node.op, rest), node) if rest[1:] else rest[0]]
            lines += self.separated(filled(text, node, **dict(zip("ABC", sides, strict=False))))
            return filled(name, node)[0].value
        if isinstance(node, (*COMPREHENSIONS, ast.Lambda)) or len(getattr(node, "ops", ())) > 1:
            raise Refusal("such a call cannot stand in a comprehension, a lambda or a chain of comparisons")
        parts = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr | ast.keyword)]
        last = max((k for k, part in enumerate(parts) if self.calls_in(part)), default=-1)
        new = {}
        for k, part in enumerate(parts[: last + 1]):
            value = self.hoisted(part.value if isinstance(part, ast.keyword) else part, lines)
            value = value if k == last or part is getattr(node, "func", None) else self.kept(value, lines)
            new[id(part)] = ast.keyword(part.arg, value) if isinstance(part, ast.keyword) else value
        node = copy.copy(node)
        for field, old in ast.iter_fields(node):
            setattr(node, field, [new.get(id(x), x) for x in old] if isinstance(old, list) else new.get(id(old), old))
        return self.named(node, lines) if self.is_call(node) else node

    def fixed(self, node: Any, lines: list[ast.stmt]) -> Any:
        """An expression for the same object, which can be evaluated again. Only its numbers are computed here."""
        if isinstance(node, ast.Name | ast.Attribute | ast.Constant | None):
            return node
        if isinstance(node, ast.Slice):
            parts = [part and self.named(part, lines) for part in (node.lower, node.upper, node.step)]
            return ast.copy_location(ast.Slice(*parts), node)
        if isinstance(node, ast.Tuple | ast.List):
            items = [
                (self.named if isinstance(x, ast.Subscript | ast.Attribute) else self.fixed)(x, lines)
                for x in node.elts
            ]
            return ast.copy_location(ast.Tuple(items, ast.Load()), node)
        if isinstance(node, ast.Subscript):
            index = self.named(node.slice, lines) if isinstance(node.slice, ast.Name) else self.fixed(node.slice, lines)
            is_copy = isinstance(index, ast.Slice) and self.may_change(node.value)
            return filled("UNCOPIED(A)[B]" if is_copy else "A[B]", node, A=self.fixed(node.value, lines), B=index)[
                0
            ].value
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "range":
            return ast.copy_location(ast.Call(node.func, [self.named(x, lines) for x in node.args], []), node)
        return self.named(node, lines)

    def as_while(self, node: ast.For) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        items, k = self.fixed(node.iter, lines), next(self.names)
        if {x.id for x in ast.walk(items) if isinstance(x, ast.Name)} & assigned_in(node):
            raise Refusal("a loop around such a call cannot assign to the name of what it runs over")
        text = f"{k} = 0\nwhile {k} < LEN(ITEMS):\n TARGET = ITEMS[{k}]\n {k} += 1\n BODY\nelse:\n REST"
        return lines + filled(text, node, ITEMS=items, TARGET=node.target, BODY=node.body, REST=node.orelse)

    def separated(self, body: list[Any]) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        for node in body:
            if not self.is_cut(node):
                lines.append(node)
            elif isinstance(node, ast.For):
                lines += self.separated(self.as_while(node))
            elif isinstance(node, ast.While) and self.calls_in(node.test) and not node.orelse:
                lines += self.separated(filled("while True:\n if not A: break\n B", node, A=node.test, B=node.body))
            elif isinstance(node, ast.If) or (isinstance(node, ast.While) and not self.calls_in(node.test)):
                parts = self.hoisted(node.test, lines), self.separated(node.body), self.separated(node.orelse)
                lines.append(ast.copy_location(type(node)(*parts), node))
            elif isinstance(node, ast.AugAssign):
                target = copy.copy(self.fixed(node.target, lines))
                target.ctx = ast.Load()
                value = ast.copy_location(ast.BinOp(self.named(target, lines), node.op, node.value), node)
                place = node.target if isinstance(target, ast.Name) else target
                lines += self.separated(filled("A = B", node, A=place, B=value))
            elif isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return):
                node = copy.copy(node)
                node.value = node.value and self.hoisted(node.value, lines)
                lines.append(node)
            else:
                raise Refusal(f"it cannot call itself or return within `{ast.unparse(node).split()[0].rstrip(':')}`")
        return lines

    def arguments_of(self, call: ast.Call) -> dict[str, ast.expr]:
        spec = self.function.args
        names = [x.arg for x in (*spec.posonlyargs, *spec.args)]
        given = [self.callee.value] if isinstance(self.callee, ast.Attribute) else []
        usual = {x: y for x, y in zip(names[::-1], spec.defaults[::-1], strict=False) if isinstance(y, ast.Constant)}
        found = usual | dict(zip(names, given + call.args, strict=False)) | {x.arg: x.value for x in call.keywords}
        if spec.vararg or spec.kwarg or spec.kwonlyargs or found.keys() != set(names):
            raise Refusal("such a call must give each parameter, unless its default is a literal")
        return {x: found[x] for x in names if getattr(found[x], "id", None) != x}

    def block(self) -> int:
        self.blocks.append([])
        return len(self.blocks) - 1

    def cut(self, body: list[Any], at: int, then: int, loop: tuple[int, int], live: Any, varying: set[str]) -> None:
        """Adds the statements to the block `at`, and goes on with `then`. `loop` is for `break` and `continue`."""

        def go(to: int) -> list[ast.stmt]:
            self.entered.add(to)
            return filled(f"_hone_at = {to}", body[-1] if body else self.function)

        for node in body:
            lines = self.blocks[at]
            if isinstance(node, ast.Break | ast.Continue):
                then = loop[isinstance(node, ast.Continue)]
                break
            if isinstance(node, ast.Return):
                lines += filled(f"_hone_result = A\n_hone_at = {RETURN}", node, A=node.value or ast.Constant(None))
                return
            if isinstance(node, ast.Assign) and self.is_call(node.value):
                at, given = self.block(), self.arguments_of(node.value)  # type: ignore[arg-type]
                kept = sorted(live[node] & varying - assigned_in(node))
                self.stacks += [f"_hone_stack{at}"] * bool(kept)
                push = f"_hone_stack{at}.append(({''.join(f'SAVED({x!r}), ' for x in kept)}))\n" * bool(kept)
                bind = f"{', '.join(given)}, = {', '.join(f'A{k}' for k in range(len(given)))},\n" * bool(given)
                parts = {f"A{k}": value for k, value in enumerate(given.values())}
                lines += filled(f"{push}{bind}_hone_returns.append({at})\n_hone_at = 0", node, **parts)
                pop = f"{', '.join(kept)}, = _hone_stack{at}.pop()\n" * bool(kept)
                self.blocks[at] += filled(f"{pop}A = _hone_result", node, A=node.targets[0])
            elif isinstance(node, ast.If | ast.While) and (self.is_cut(node) or jumps_out(node)):
                head, first, other, after = (self.block() if k or isinstance(node, ast.While) else at for k in range(4))
                lines += go(head) * (head != at)
                self.blocks[head] += filled("if A: B\nelse: C", node, A=node.test, B=go(first), C=go(other))
                end, inner = (after, loop) if isinstance(node, ast.If) else (head, (after, head))
                self.cut(node.body, first, end, inner, live, varying)
                self.cut(node.orelse, other, after, loop, live, varying)
                if (at := after) not in self.entered:
                    return
            else:
                lines.append(node)
        self.blocks[at] += filled("_hone_result = None", self.function) * (then == RETURN) + go(then)


def jumps_out(node: ast.AST) -> bool:
    """Whether it has a `break` or `continue` of a loop around it."""
    inner = node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Break | ast.Continue) or any(map(jumps_out, inner))


MACHINE = f"""
_hone_at = 0
_hone_returns = []
while True:
    BLOCKS
    if _hone_at == {RETURN}:
        if not _hone_returns:
            return _hone_result
        _hone_at = _hone_returns.pop()
    if LEN(_hone_returns) > {MOST_DEPTH}:
        raise TOO_DEEP("maximum recursion depth exceeded")
"""


@functools.lru_cache(256)
def without_recursion(function: ast.FunctionDef, callee: ast.expr) -> ast.FunctionDef:
    """`callee` is what it calls itself by: a name, or a method of its first parameter."""
    if any(isinstance(x, ast.FunctionDef | ast.Lambda) for x in own_nodes(function)):
        raise Refusal("it cannot have inner functions")
    work, result = Rewriting(function, callee), copy.copy(function)
    result.body = work.separated(function.body)
    varying = assigned_in(*result.body).union(*map(work.arguments_of, work.calls_in(result))) - work.foreign
    work.cut(result.body, work.block(), RETURN, (RETURN, RETURN), liveness_of(result).after, varying)
    blocks = [filled(f"if _hone_at == {k}: A", function, A=lines)[0] for k, lines in enumerate(work.blocks) if lines]
    result = copy.copy(function)
    result.body = filled("".join(f"{name} = []\n" for name in work.stacks) + MACHINE, function, BLOCKS=blocks)
    return result
