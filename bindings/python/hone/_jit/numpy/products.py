"""Products of matrices and other contractions."""

import string
from typing import Any

import numpy as np

from ..containers import as_array, static_items
from ..elementwise import broadcast_shape, fitted, folded, text_of, universal
from ..integers import Int
from ..known import handles
from ..operators import store_result
from ..translation import Refusal
from ..values import BOOL, I64, Array, DType, array, constant, dtype_of, is_number, shape_of, type_name
from .arguments import axis_from, dtype_from, numpy_value, require_axes, require_same


def contracted(form: str, operands: list[Any], dtype: DType, shape: tuple[Int, ...]) -> Any:
    text = form.format(*(text_of(x, I64 if dtype == BOOL else dtype) for x in operands))
    # An integer total wraps only when it is converted.
    return array(
        f"{text} != 0" if dtype == BOOL else f"{type_name(dtype)}({text})" if dtype.kind in "iu" else text, dtype, shape
    )


@handles("matmul", "numpy.linalg.matmul")
def matmul(x1: Any, x2: Any) -> Any:
    a, b = (require_axes(as_array(x), 1, "matmul") for x in (x1, x2))
    require_same(a.shape[-1], b.shape[-min(b.ndim, 2)], "matmul")
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    operands = [fitted(x, (*batch, *x.shape[-2:])) for x in (a, b)]
    return contracted("{} @ {}" if shape else "dot({}, {})", operands, np.result_type(a.dtype, b.dtype), shape)


def output_of(inputs: list[str]) -> str:
    letters = "".join(inputs).replace("...", "")
    return "..." * any("..." in term for term in inputs) + "".join(sorted(x for x in letters if letters.count(x) == 1))


@handles("einsum")
def einsum(subscripts: Any, *operands: Any, optimize: Any = False, dtype: Any = None) -> Any:
    if not isinstance(subscripts, str):
        raise Refusal("`einsum` needs its subscripts as a string")
    values = [numpy_value(x) for x in operands]
    folded(np.einsum, subscripts, *(np.ones((1,) * len(shape_of(x))) for x in values))
    left, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    output = output if arrow else output_of(terms)
    extra = [len(shape_of(x)) - len(term.replace("...", "")) for x, term in zip(values, terms, strict=True)]
    spare = "".join([x for x in string.ascii_letters if x not in subscripts][: max(extra)])
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, extra, strict=True)]
    output = output.replace("...", spare)
    sizes: dict[str, tuple[Int, ...]] = {}
    for value, term in zip(values, terms, strict=True):
        for letter, size in zip(term, shape_of(value), strict=True):
            sizes[letter] = broadcast_shape(sizes.get(letter, ()), (size,))
    dtype = dtype_from(dtype, np.result_type(*map(dtype_of, values)))
    pairs = [
        (term, stretched(x, tuple(sizes[k][0] for k in term))) for x, term in zip(values, terms, strict=True) if term
    ]
    result: Any = dtype.type(1)
    if pairs:
        form = f'einsum("{",".join(term for term, _ in pairs)}->{output}", {", ".join("{}" for _ in pairs)})'
        result = contracted(form, [x for _, x in pairs], dtype, tuple(sizes[k][0] for k in output))
    for factor in filter(is_number, values):
        result = universal(np.multiply, [result, factor], dtype)
    if isinstance(result, Array) and len(values) == 1 and set(output) == set(terms[0]):
        from .shapes import maybe_copied

        return maybe_copied(text_of(result), result.shape, values[0])
    return result


def stretched(value: Array, shape: tuple[Int, ...]) -> Any:
    from ..elementwise import broadcast_text

    return value if value.shape == shape else array(broadcast_text(value, shape), value.dtype, shape)


@handles("tensordot", "numpy.linalg.tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = numpy_value(a), numpy_value(b)
    m, n = len(shape_of(a)), len(shape_of(b))
    if is_number(axes):
        count = constant(axes, "`axes`")
        axes = tuple(range(-count, 0)), tuple(range(count))
    sides = [[side] if is_number(side) else static_items(side) for side in static_items(axes)]
    left, right = list(string.ascii_letters[:m]), list(string.ascii_letters[m : m + n])
    for i, j in folded(list, zip(*sides, strict=True)):
        i, j = axis_from(i, m), axis_from(j, n)
        require_same(a.shape[i], b.shape[j], "shape-mismatch for sum")
        right[j] = left[i]
    output = [x for x in left + right if (left + right).count(x) == 1]
    return einsum(f"{''.join(left)},{''.join(right)}->{''.join(output)}", a, b)


@handles("dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    if out is not None:
        store_result(out, dot(a, b), "dot")
        return out
    a, b = numpy_value(a), numpy_value(b)
    if is_number(a) or is_number(b):
        return universal(np.multiply, [a, b])
    return matmul(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))
