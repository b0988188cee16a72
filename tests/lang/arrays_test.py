"""Holds subscripts, broadcasting, axes and the array functions against NumPy, over random shapes."""

import json
import os
import random
import re
import subprocess
import unittest
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from support.command import HONE, SLOW, CommandTest

Array = Any
# Hone's statements, which end in `let r = ...;` or change `a`, their arguments, and NumPy's result.
Case = tuple[str, dict[str, Array], Array]
TYPES = {"float64": "f64", "int64": "i64", "int32": "i32", "uint8": "u8", "bool": "bool"}
SEED = int(os.environ.get("HONE_SEED", "0"))


def shape_of(draw: random.Random, least_rank: int = 1, least_size: int = 0) -> tuple[int, ...]:
    rank = draw.choice([rank for rank in (1, 1, 2, 2, 2, 3, 3, 4, 6) if rank >= least_rank])
    sizes = [size for size in ((0, 1, 1, 2, 3, 3, 4, 5, 7, 9) if rank < 4 else (1, 2, 2, 3)) if size >= least_size]
    return tuple(draw.choice(sizes) for _ in range(rank))


def numbers(draw: random.Random, shape: tuple[int, ...], dtype: str = "float64", low: int = -9, high: int = 9) -> Array:
    return np.array([draw.randint(low, high) for _ in range(int(np.prod(shape)))]).astype(dtype).reshape(shape)


def slice_of(draw: random.Random, size: int) -> tuple[str, slice]:
    step = draw.choice([1, 1, 1, 2, 3, 6, -1, -2, -5])
    low, high = sorted(draw.randint(0, size) for _ in range(2))
    ends: list[int | None] = [low, high] if step > 0 else [high - 1, low - 1]
    ends = [None if draw.random() < 0.3 else end for end in ends]
    words = ["" if end is None else draw.choice([str(end), f"end - {size - end}"]) for end in ends]
    # For NumPy, -1 is the last element.
    numpy = slice(0, 0) if ends[0] == -1 else slice(ends[0], None if ends[1] == -1 else ends[1], step)
    return "..".join(words) + ("" if step == 1 else f" by {step}"), numpy


def subscripts(draw: random.Random, a: Array, args: dict[str, Array]) -> tuple[str, tuple[Any, ...]]:
    words: list[str] = []
    items: list[Any] = []
    picked = draw.choice([None, None, (3,), (2, 2), (0,), "mask"])
    axis = 0
    while axis < a.ndim and (not items or draw.random() < 0.85):
        size, kind, name = a.shape[axis], draw.random(), f"i{axis}"
        item: Any
        if kind < 0.12 and a.ndim < 5 and words.count("new") < 2:
            words.append("new")
            items.append(None)
            continue
        if kind < 0.3 and size:
            item = draw.randrange(size)
            word = draw.choice([str(item), f"end - {size - item}"])
        elif kind < 0.7 and picked == "mask":
            item = args[name] = numbers(draw, a.shape[axis : axis + draw.randint(1, 3)], "bool", 0, 1)
            word, picked = name, None
            axis += item.ndim - 1
        elif kind < 0.7 and isinstance(picked, tuple) and size:
            item = args[name] = numbers(draw, picked[draw.randrange(len(picked)) :], "int32", 0, size - 1)
            word = name
        else:
            word, item = slice_of(draw, size)
        words.append(word)
        items.append(item)
        axis += 1
    return ", ".join(words), tuple(items)


def reads(draw: random.Random) -> Case:
    args = {"a": numbers(draw, shape_of(draw))}
    text, items = subscripts(draw, args["a"], args)
    result = args["a"][items]
    if not np.ndim(result) or draw.random() < 0.6:
        return f"let r = a[{text}];", args, result
    second, again = slice_of(draw, len(result))
    return f"let r = a[{text}][{second}];", args, result[again]


def writes(draw: random.Random) -> Case:
    args = {"a": numbers(draw, shape_of(draw))}
    text, items = subscripts(draw, args["a"], args)
    result, op = args["a"].copy(), draw.choice(["=", "=", "+="])
    shape = result[items].shape
    args["v"] = numbers(draw, shape[draw.choice([0, 0, 1, 9]) :], low=10, high=99)
    result[items] = args["v"] + (result[items] if op == "+=" else 0)
    return f"var r = a; r[{text}] {op} v;", args, result


def broadcasts(draw: random.Random) -> Case:
    shape = shape_of(draw)
    args, operands, arrays = {}, [], []
    for name in "abc":
        own = shape[draw.randint(0, len(shape)) :]
        kept = [draw.random() < 0.7 for _ in own]
        args[name] = numbers(draw, tuple(size for size, keeps in zip(own, kept, strict=True) if keeps))
        words = ", ".join(".." if keeps else "new" for keeps in kept)
        operands.append(f"{name}[{words}]" if any(kept) else name)
        arrays.append(args[name][tuple(slice(None) if keeps else None for keeps in kept)] if any(kept) else args[name])
    a, b, c = arrays
    text, result = draw.choice(
        [
            ("{} * {} - {}", a * b - c),
            ("select({} > 0, {}, {})", np.where(a > 0, b, c)),
            ("-hypot({}, {}) ** 2 + 2 ** {}", -(np.hypot(a, b) ** 2) + 2**c),
            ("i64({}) ** i64(abs({})) + i64({}) ** 3", a.astype(int) ** abs(b).astype(int) + c.astype(int) ** 3),
        ]
    )
    return f"let r = {text.format(*operands)};", args, result


def reductions(draw: random.Random) -> Case:
    names = {"minimum": "min", "maximum": "max", "variance": "var", "stddev": "std"}
    name = draw.choice([*names, "sum", "sum", "prod", "mean", "any", "all", "argmin", "argmax", "reduce", "fold"])
    shape = shape_of(draw, least_size=name not in ("sum", "prod", "any", "all", "reduce", "fold"))
    if name in ("any", "all"):
        a = numbers(draw, shape, "bool", 0, 2)
    else:
        a = numbers(
            draw,
            shape,
            *draw.choice(
                [("float64", -1, 1), ("int32", -1, 1)] if name == "prod" else [("float64", -9, 9), ("uint8", 0, 255)]
            ),
        )
    axis: Any = draw.choice([None, draw.randrange(-a.ndim, a.ndim), draw.randrange(a.ndim), (0, -1)])
    if axis == (0, -1) and (a.ndim < 2 or name.startswith("arg")):
        axis = 0
    keeps = draw.random() < 0.4
    options = ("" if axis is None else f", axis={axis}") + (", keepdims=true" if keeps else "")
    if name in ("reduce", "fold"):
        return f"let r = {name}(f64(a), 5, (p, q) => p + q{options});", {"a": a}, 5.0 + a.sum(axis, keepdims=keeps)
    result = getattr(np, names.get(name, name))(a, axis=axis, keepdims=keeps)
    return f"let r = {name}(a{options});", {"a": a}, result.astype(int) if result.dtype == np.uint64 else result


def rearrangements(draw: random.Random) -> Case:
    a = numbers(draw, shape_of(draw))
    b, axis, shift = a + 20, draw.randrange(-a.ndim, a.ndim), draw.randint(-11, 11)
    order, k = draw.sample(range(a.ndim), a.ndim), draw.randint(0, a.shape[axis])
    widths = tuple((draw.randint(0, 4 // a.ndim), draw.randint(0, 6 // a.ndim)) for _ in a.shape)
    mode: Any = draw.choice(["edge", "wrap", "reflect", "symmetric"]) if a.size else "constant"
    ranked = np.take(np.argsort(-a, axis, kind="stable"), np.arange(k), axis)
    side: Any = draw.choice(["left", "right"])
    forms: dict[str, Callable[[], Array]] = {
        f"cumsum(a, axis={axis})": lambda: np.cumsum(a, axis),
        "cumsum(i32(a) * 200000000)": lambda: np.cumsum(a.astype(int) * 200000000),
        f"scan(a, 0, max, axis={axis})": lambda: np.maximum.accumulate(np.maximum(a, 0), axis),
        "sort(a)": lambda: np.sort(a),
        f"argsort(a, axis={axis})": lambda: np.argsort(a, axis, kind="stable"),
        f"top_k(a, {k}, axis={axis}).1": lambda: ranked,
        f"top_k(a, {k}, axis={axis}).0": lambda: np.take_along_axis(a, ranked, axis),
        f"concat(a, b, a, axis={axis})": lambda: np.concatenate([a, b, a], axis),
        f"stack(a, b, axis={axis})": lambda: np.stack([a, b], axis),
        f"concat([a, b], axis={axis})": lambda: np.concatenate([a, b], axis),
        "stack([a, b], axis=-1)": lambda: np.stack([a, b], -1),
        "flip(a)": lambda: np.flip(a),
        f"flip(a, axis={axis})": lambda: np.flip(a, axis),
        f"roll(a, {shift})": lambda: np.roll(a, shift),
        f"roll(a, len(a) + {shift}, axis={axis})": lambda: np.roll(a, len(a) + shift, axis),
        f"transpose(a, {str(order)[1:-1]})": lambda: np.transpose(a, order),
        "transpose(a)": lambda: a.T,
        "reshape(a, -1, 1)": lambda: a.reshape(a.size, 1),
        f"pad(a, {str(widths).replace(',)', ')')}, constant_values=7)": lambda: np.pad(a, widths, constant_values=7),
        f'pad(a, {json.dumps(widths)}, mode="{mode}")': lambda: np.pad(a, widths, mode),
        "pad(a, 1)": lambda: np.pad(a, 1),
        f"linspace(-1, 2.5, len(a, axis={axis}))": lambda: np.linspace(-1, 2.5, a.shape[axis]),
        "linspace(0, 1, len(a), endpoint=false)": lambda: np.linspace(0, 1, len(a), endpoint=False),
        f'searchsorted(sort(reshape(a, -1)), b - 19, side="{side}")': lambda: np.searchsorted(
            np.sort(a, None), b - 19, side
        ),
    }
    form = draw.choice(list(forms))
    return f"let r = {form};", {"a": a, "b": b}, forms[form]()


def products(draw: random.Random) -> Case:
    sizes = {label: draw.choice([0, 1, 2, 2, 3, 3, 5]) for label in "ijklmb"}
    of_matmul = ["k@k", "ik@k", "k@kj", "ik@kj", "bik@kj", "ik@bkj", "bik@bkj", "mbik@bkj", "k@bkj", "i*j", "ik*j"]
    of_two = ["ij,jk", "ij,jk->ki", "ii", "ii->i", "ij->", "ji", "i,j->ij", "bij,bjk->bik", "...j,jk->...k"]
    form = draw.choice([*of_matmul, *of_two, "ij,jk,kl->il", "ij,kl,jk", "i,ij,j", "ij,jk,kl,lm->mi", "ij,ij,ij->j"])
    operands = re.split("[@*,]", form.replace("...", "mb").split("->")[0])
    dtype = draw.choice(["float64", "float64", "int32"])
    args = {
        name: numbers(draw, tuple(sizes[label] for label in labels), dtype)
        for name, labels in zip("abcd", operands, strict=False)
    }
    if "@" in form:
        return "let r = a @ b;", args, args["a"] @ args["b"]
    if "*" in form:
        return "let r = outer(a, b);", args, np.outer(*args.values())
    return f'let r = einsum("{form}", {", ".join(args)});', args, np.einsum(form, *args.values())


def declared(array: Array) -> str:
    return TYPES[array.dtype.name] + (f"[{', '.join('_' * array.ndim)}]" if array.ndim else "")


def flat(array: Array) -> str:
    return json.dumps(np.ravel(array).tolist(), separators=(",", ":"))


def function(number: int, case: Case) -> str:
    """Arrays travel flat, with their sizes apart, since JSON cannot tell those of an empty one."""
    statements, args, result = case
    result = np.asarray(result)
    parameters, words, lines = [], [], []
    for name, array in args.items():
        parameters.append(f"{name}_flat: {declared(np.ravel(array))}, {name}_sizes: i64[_]")
        words += [flat(array), flat(np.array(array.shape, int))]
        sizes = ", ".join(f"{name}_sizes[{axis}]" for axis in range(array.ndim))
        lines.append(f"let {name} = " + (f"reshape({name}_flat, {sizes});" if sizes else f"{name}_flat[0];"))
    sizes = ", ".join(f"len(r, axis={axis})" for axis in range(result.ndim))
    words += ["~>" if result.dtype == float else "->", flat(result), flat(np.array(result.shape, int))]
    return (
        f"// test: case{number} {' '.join(words)}\n"
        f"fn case{number}({', '.join(parameters)}) -> ({declared(np.ravel(result))}, i64[_]) {{\n  {' '.join(lines)}\n"
        f"  {statements}\n  return ({'reshape(r, -1)' if sizes else '[r]'}, [{sizes}]);\n}}\n"
    )


def devices() -> Iterator[tuple[str, int]]:
    """Each device with its number of cases of each kind, since compiling takes the time."""
    for device in os.environ.get("HONE_TEST_DEVICES", "ref cpu opencl" if SLOW else "ref cpu").split():
        yield device, {"ref": 250, "cpu": 4}.get(device, 1) * (4 if SLOW else 1)


class AgainstNumPy(CommandTest):
    def agrees(self, kind: Callable[[random.Random], Case]) -> None:
        for device, count in devices():
            draw = random.Random(f"{SEED} {device} {kind.__name__}")
            functions = [function(i, kind(draw)) for i in range(int(os.environ.get("HONE_CASES", count)))]
            self.write("cases.hone", "\n".join(functions))
            with self.subTest(device):
                command = [str(HONE), "test", "cases.hone", "--device", device]
                done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
                failed = [functions[int(i)] for i in re.findall(r"// test: case(\d+)", done.stderr)[:3]]
                self.assertEqual(done.returncode, 0, done.stderr[:1500] + "".join(failed))

    def test_reading_places(self) -> None:
        self.agrees(reads)

    def test_assigning_to_places(self) -> None:
        self.agrees(writes)

    def test_broadcasting(self) -> None:
        self.agrees(broadcasts)

    def test_reductions_along_axes(self) -> None:
        self.agrees(reductions)

    def test_scans_sorts_and_rearrangements(self) -> None:
        self.agrees(rearrangements)

    def test_products(self) -> None:
        self.agrees(products)

    def test_floor_division_is_not_taken_for_a_comment(self) -> None:
        for function in ["x => x//2", "x => x // x", "x => sum(x) // len(x) + 1"]:
            self.refused("`//` starts a comment", "run", "-e", function, "[4]")
        for function in ["x => x // 2 is left out", "x => x // unchanged", "x => x //"]:
            self.assertEqual(self.value(function, "[4]"), [4])


if __name__ == "__main__":
    unittest.main()
