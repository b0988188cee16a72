"""Hone's functions as PyTorch's custom operator `hone::call`."""

from collections.abc import Sequence
from typing import Any

import torch

from . import _direct
from ._operators import Operator, by_key, form_of, operator_for

ADAPTER = _direct.adapter_named("torch")


@torch.library.custom_op("hone::call", mutates_args=())
def operate(key: str, arrays: Sequence[torch.Tensor], bits: Sequence[int]) -> list[torch.Tensor]:
    operator: Operator = by_key[key]
    result = _direct.call(operator.function, (*arrays, *operator.scalars(bits)), {}, {}, is_operator=True)
    if result is NotImplemented:
        operator.forms(list(map(form_of, arrays)), bits)
        places = ", ".join(sorted({str(array.device) for array in arrays}))
        raise ValueError(f"a function on {operator.function._context.device.name} cannot take tensors on {places}")
    return list(result) if operator.results > 1 else [result]


@operate.register_fake
def shapes(key: str, arrays: Sequence[torch.Tensor], bits: Sequence[int]) -> list[torch.Tensor]:
    like = next((array for array in arrays if array.is_cuda), arrays[0])
    forms = by_key[key].forms(list(map(form_of, arrays)), list(map(int, bits)))
    return [like.new_empty(shape, dtype=ADAPTER.dtypes[code]) for code, shape in forms]


def remember(ctx: Any, inputs: Any, output: list[torch.Tensor]) -> None:
    key, arrays, ctx.bits = inputs
    ctx.operator = by_key[key]
    ctx.inputs = [k for k, array in enumerate(arrays) if array.requires_grad]
    ctx.outputs = [k for k, array in enumerate(output) if array.is_floating_point()]
    ctx.save_for_backward(*arrays)


def backward(ctx: Any, cotangents: list[torch.Tensor]) -> Any:
    arrays, derived = ctx.saved_tensors, ctx.operator.cotangent(ctx.inputs, ctx.outputs)
    found = operate(derived.key, [*arrays, *(cotangents[k] for k in ctx.outputs)], ctx.bits)
    slopes = {k: slope.to(arrays[k].device) for k, slope in zip(ctx.inputs, found, strict=True)}
    # An empty list counts as one of tensors.
    return None, [slopes.get(k) for k in range(len(arrays))], None if ctx.bits else []


def batched(_: Any, axes: Any, key: str, arrays: Sequence[torch.Tensor], bits: Sequence[int]) -> Any:
    mapped = [k for k, axis in enumerate(axes[1]) if axis is not None]
    moved = [array if axis is None else array.movedim(axis, 0) for array, axis in zip(arrays, axes[1], strict=True)]
    results = operate(by_key[key].batched(mapped).key, moved, bits)
    return results, [0] * len(results)


operate.register_autograd(backward, setup_context=remember)
operate.register_vmap(batched)


def call(function: Any, arguments: Sequence[Any]) -> Any:
    operator, arrays, bits, build = operator_for(function, arguments)
    return build(iter(operate(operator.key, [torch.as_tensor(array) for array in arrays], bits)))
