"""Hone's functions as a primitive of JAX, which XLA calls through its foreign function interface."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from . import _native
from ._direct import NAMES
from ._operators import Operator, form_of, operator_for

primitive = Primitive("hone")
primitive.multiple_results = True


def shapes(*arrays: Any, operator: Operator, bits: tuple[int, ...]) -> list[Any]:
    forms = operator.forms(list(map(form_of, arrays)), bits)
    return [jax.core.ShapedArray(shape, jnp.dtype(NAMES[code])) for code, shape in forms]


def lowered(context: Any, *operands: Any, operator: Operator, bits: tuple[int, ...]) -> Any:
    context.module_context.add_keepalive(operator)
    numbers = [
        (operator.arrays + k, code, word) for k, (code, word) in enumerate(zip(operator.numbers, bits, strict=True))
    ]
    attributes = {"context": np.int64(operator.function._context.pointer()), "numbers": np.array(numbers, "i8").ravel()}
    return jax.ffi.ffi_lowering("hone")(context, *operands, **attributes, source=operator.source)


def is_float(value: Any) -> bool:
    return bool(jnp.issubdtype(value.dtype, jnp.floating))


def zero_like(value: Any) -> Any:
    return ad.Zero(jax.core.ShapedArray(value.shape, value.dtype if is_float(value) else jax.dtypes.float0))


def forward(arrays: Any, tangents: Any, *, operator: Operator, bits: tuple[int, ...]) -> Any:
    results = primitive.bind(*arrays, operator=operator, bits=bits)
    inputs = tuple(k for k, tangent in enumerate(tangents) if type(tangent) is not ad.Zero and is_float(arrays[k]))
    outputs = tuple(k for k, result in enumerate(results) if is_float(result))
    found = {}
    if inputs and outputs:
        derived = operator.tangent(inputs, outputs)
        found = dict(
            zip(
                outputs,
                primitive.bind(*arrays, *(tangents[k] for k in inputs), operator=derived, bits=bits),
                strict=True,
            )
        )
    return results, [found[k] if k in found else zero_like(result) for k, result in enumerate(results)]


def transposed(cotangents: Any, *arrays: Any, operator: Operator, bits: tuple[int, ...]) -> list[Any]:
    """The operator is linear in the undefined arrays, so this is its derivative anywhere, such as at zero."""
    inputs = [k for k, array in enumerate(arrays) if ad.is_undefined_primal(array)]
    known = [jnp.zeros(x.aval.shape, x.aval.dtype) if k in inputs else x for k, x in enumerate(arrays)]
    outputs = [k for k, cotangent in enumerate(cotangents) if type(cotangent) is not ad.Zero]
    if not outputs:
        return [None] * len(arrays)
    if operator.linear:
        parent, varied, results = operator.linear
        derived = parent.cotangent([varied[k - parent.arrays] for k in inputs], [results[k] for k in outputs])
        known = known[: parent.arrays]
    else:
        derived = operator.cotangent(inputs, outputs)
    found = dict(
        zip(inputs, primitive.bind(*known, *(cotangents[k] for k in outputs), operator=derived, bits=bits), strict=True)
    )
    return [found.get(k) for k in range(len(arrays))]


def batched(arrays: Any, axes: Any, *, operator: Operator, bits: tuple[int, ...]) -> Any:
    moved = [array if axis is None else jnp.moveaxis(array, axis, 0) for array, axis in zip(arrays, axes, strict=True)]
    derived = operator.batched([k for k, axis in enumerate(axes) if axis is not None])
    return primitive.bind(*moved, operator=derived, bits=bits), [0] * operator.results


primitive.def_abstract_eval(shapes)
primitive.def_impl(jax.jit(primitive.bind, static_argnames=["operator", "bits"]))
mlir.register_lowering(primitive, lowered)
ad.primitive_jvps[primitive] = forward
ad.primitive_transposes[primitive] = transposed
batching.primitive_batchers[primitive] = batched
jax.ffi.register_ffi_target("hone", _native.xla_target(False), platform="cpu")
jax.ffi.register_ffi_target("hone", _native.xla_target(True), platform="CUDA")


def call(function: Any, arguments: Sequence[Any]) -> Any:
    operator, arrays, bits, build = operator_for(function, arguments)
    # JAX would make floats and integers of 32 bits of NumPy's arrays.
    if wide := next((x.dtype for x in arrays if jax.dtypes.canonicalize_dtype(x.dtype) != x.dtype), None):
        raise TypeError(f"JAX has no {wide} unless `jax_enable_x64` is set")
    results = primitive.bind(*arrays, operator=operator, bits=tuple(bits))
    return build(x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) for x in results)
