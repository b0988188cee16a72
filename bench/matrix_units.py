#!/usr/bin/env python3
"""Times products and attention beside PyTorch's on an NVIDIA GPU, and measures both sides' errors against f64."""

import argparse
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import hone
from library import measure

torch: Any = importlib.import_module("torch")
Tensor = Any
Shape = tuple[int, ...]


@dataclass
class Work:
    function: str
    dtype: Any
    shapes: list[Shape]
    peer: Callable[..., Tensor]
    compiled: bool = False


def product(dtype: Any, n: int, depth: int, m: int) -> Work:
    function = "half_product" if dtype == torch.bfloat16 else "product"
    return Work(function, dtype, [(n, depth), (depth, m)], torch.matmul)


def attention(dtype: Any, shape: Shape, function: str = "attention") -> Work:
    peer = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=function == "causal_attention")
    return Work(function, dtype, [shape] * 3, peer)


def layer(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.gelu(x @ w + bias, approximate="tanh")


WORKS = {
    "f64": product(torch.float64, 4096, 4096, 4096),
    "f64_odd": product(torch.float64, 7000, 7001, 6999),
    "f64_small": product(torch.float64, 2000, 2600, 2300),
    "f32": product(torch.float32, 4096, 4096, 4096),
    "bf16": product(torch.bfloat16, 8192, 8192, 8192),
    "bf16_odd": product(torch.bfloat16, 4097, 4099, 4101),
    "bf16_small": product(torch.bfloat16, 4096, 4096, 4096),
    "layer": Work("layer", torch.bfloat16, [(8192, 8192), (8192, 8192), (8192,)], layer, compiled=True),
    "attention": attention(torch.bfloat16, (8, 16, 4096, 128)),
    "causal": attention(torch.bfloat16, (8, 16, 4096, 128), "causal_attention"),
    "attention_f32_weights": attention(torch.bfloat16, (8, 16, 4096, 128), "attention_in_f32"),
    "attention_small": attention(torch.bfloat16, (8, 16, 2048, 64)),
    "attention_f32": attention(torch.float32, (8, 16, 1024, 64)),
}


def compare(name: str, program: hone.Program) -> None:
    work = WORKS[name]
    arguments = [torch.randn(shape, dtype=work.dtype, device="cuda") for shape in work.shapes]
    peer = torch.compile(work.peer) if work.compiled else work.peer
    ours, our_time, _ = measure(partial(program[work.function], *arguments), torch.cuda.synchronize, False)
    theirs, their_time, _ = measure(partial(peer, *arguments), torch.cuda.synchronize, False)
    # The scores of every batch would not fit in f64.
    part = slice(1) if ours.ndim == 4 else slice(None)
    exact = work.peer(*(argument[part].double() for argument in arguments))
    errors = " | ".join(f"{(result[part] - exact).norm() / exact.norm():.2e}" for result in (ours, theirs))
    print(f"| {name} | {our_time:.3f} | {their_time:.3f} | {our_time / their_time:.2f} | {errors} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(WORKS)}; all by default")
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in WORKS]:
        parser.error(f"no work named {', '.join(unknown)}")
    print("| work | Hone, ms | peer, ms | ratio | Hone's error | the peer's |\n|---|---|---|---|---|---|", flush=True)
    with hone.load(Path(__file__).with_suffix(".hone"), "cuda") as program:
        for name in names or WORKS:
            compare(name, program)
    return 0


if __name__ == "__main__":
    sys.exit(main())
