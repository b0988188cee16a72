"""`try`, where no exception has to be caught while the program runs.

A handler is translated if the exception is certain when compiling. One that always raises only changes which exception
ends the call. Any other is refused, unless nothing in the body can reach it, or at run time if only a rare failure can.
"""

import ast
import re
from typing import Any

import numpy as np

from .code import Failure, Line, Place, lines_in
from .expressions import evaluate
from .statements import run_block
from .syntax import own_nodes
from .translation import Jump, Raises, Refusal, tr
from .values import Unusable, constant

# What Hone's own checks raise, and the text that may have one.
IMPLICIT = (IndexError, ValueError, np.linalg.LinAlgError)
# Handlers of these are mostly precautions, which are never run.
RARE = (np.linalg.LinAlgError, ArithmeticError)
MAY_FAIL = re.compile(r"[\[@]|\b(?!(assert|print|len|fill|[iuf]\d+)\()\w+\(|^launch")


def caught_by(handler: ast.ExceptHandler) -> Any:
    return constant(evaluate(handler.type), "an exception's class") if handler.type else BaseException


def always_raises(handler: ast.ExceptHandler) -> bool:
    jumps = [x for x in own_nodes(handler) if isinstance(x, ast.Raise | ast.Return | ast.Break | ast.Continue)]
    return jumps == handler.body[-1:] and isinstance(jumps[0], ast.Raise)


def replacement(handler: ast.ExceptHandler) -> Failure | None:
    """What a handler that always raises makes of the exception. None keeps it."""
    last = handler.body[-1]
    assert isinstance(last, ast.Raise)
    if not last.exc or (isinstance(last.exc, ast.Name) and last.exc.id == handler.name):
        return None
    kind = evaluate(last.exc.func if isinstance(last.exc, ast.Call) else last.exc)
    if not (isinstance(kind, type) and issubclass(kind, BaseException)):
        raise Refusal("`raise` must be followed by an exception's class, and its arguments")
    given = last.exc.args if isinstance(last.exc, ast.Call) else []
    texts = [x.value if isinstance(x, ast.Constant) else ast.unparse(x) for x in given]
    return Failure(kind, lambda _: tuple(texts), is_users=True)


def uncaught(handler: ast.ExceptHandler) -> Failure:
    reason = f"this has failed, and the handler at line {handler.lineno} cannot be run; test for the case with `if`"
    return Failure(NotImplementedError, lambda _: (reason,))


def guard_lines(lines: list[Line], handlers: list[tuple[ast.ExceptHandler, Any]]) -> None:
    frame = tr.frames[-1]
    rescues = [(kinds, replacement(x) if always_raises(x) else uncaught(x)) for x, kinds in handlers]
    for line in lines_in(lines):
        possible = [line.failure.kind] if line.failure else []
        for kind in [*possible, *(IMPLICIT if MAY_FAIL.search(line.text) else ())]:
            own = line.rescued(kind)
            raised = own.kind if own else kind
            handler = next((handler for handler, kinds in handlers if issubclass(raised, kinds)), None)
            if handler and not always_raises(handler) and not issubclass(raised, RARE):
                tr.place = Place(frame.file, handler.lineno, frame.name, frame.caller)
                raise Refusal(
                    f"line {line.place.line} may raise {raised.__name__} at run time, where it cannot be caught; "
                    "test for the case with `if`"
                )
        line.rescues = (*line.rescues, rescues)


def run_try(node: ast.Try) -> None:
    if node.finalbody:
        raise Refusal("`finally` is not supported")
    handlers = [(handler, caught_by(handler)) for handler in node.handlers]
    block, start, place = tr.block, len(tr.block), tr.place
    certain, was_catching = None, tr.is_catching
    tr.is_catching |= not all(map(always_raises, node.handlers))
    try:
        run_block(node.body)
    except Raises as error:
        certain = error
    except Jump:
        guard_lines(block[start:], handlers)
        raise
    finally:
        tr.is_catching = was_catching
    guard_lines(block[start:], handlers)
    if certain is None:
        run_block(node.orelse)
        return
    handler = next((handler for handler, kinds in handlers if issubclass(certain.kind, kinds)), None)
    if handler is None or (always_raises(handler) and replacement(handler) is None):
        raise certain
    tr.place = place
    if handler.name:
        tr.frames[-1].values[handler.name] = Unusable("it is an exception")
    run_block(handler.body)
