"""`hone.kernel`: the function becomes a Hone kernel, whose parameters are whatever its body reads from outside."""

from typing import Any

from .attributes import call
from .code import Line, names_in
from .flow import attempt
from .indexing import basic, parts_of, stored
from .integers import ONE, ZERO, Int, atom_of, fixed, pinned
from .known import handles, primitive
from .memory import contents, note_write, share_write, subscripted, subscripts
from .numpy.arguments import dtype_from, sizes_from
from .translation import Construct, Refusal, Sharing, tr
from .values import Array, Buffer, Native, Scalar, integer, sizes_text, type_name, whole

MOST_THREADS = 1024


def current(what: str) -> Construct:
    if not (kernel := tr.within("kernel")):
        raise Refusal(f"`hone.{what}` can be used only in a `hone.kernel`")
    return kernel


def thread_id(name: str, axis: str) -> Any:
    current(name)
    if axis not in ("x", "y", "z"):
        raise Refusal(f"`hone.{name}` has `.x`, `.y` and `.z`")
    reach = fixed(MOST_THREADS) if name in ("thread", "block_size") else None
    return integer(atom_of(f"{name.removesuffix('_id')}.{axis}", lows=[ONE if "size" in name else ZERO], reach=reach))


@handles("hone.shared")
def shared(shape: Any, dtype: Any = float) -> Any:
    kernel, dtype = current("shared"), dtype_from(dtype)
    sizes = tuple(Int(pinned(size, "the shape of a shared array")) for size in sizes_from(shape))
    if (tr.site, sizes, dtype) not in kernel.shared:
        kernel.shared[tr.site, sizes, dtype] = Buffer(tr.name(), dtype, sizes, kernel.mark + 1), tr.place
    return whole(kernel.shared[tr.site, sizes, dtype][0])


@handles("hone.barrier")
def barrier() -> None:
    current("barrier")
    tr.emit("barrier();")
    tr.forget()


def atomic(name: str, count: int) -> Any:
    def run(array: Any, index: Any, *values: Any) -> Any:
        current(name)
        parts = parts_of(array, index) if isinstance(array, Array) and not array.buffer.lens else [None]
        if len(values) != count or not all(isinstance(part, Int) for part in parts):
            raise Refusal(
                f"`hone.{name}` takes an array, the index of one element, and {count} number{'s' * (count - 1)}"
            )
        place = basic(array, parts)
        texts = [subscripted(contents(place.buffer), subscripts(place)), *(stored(x, place, ())[0] for x in values)]
        old = tr.name("old")
        tr.emit(f"let {old} = {name}({', '.join(texts)});")
        note_write(place.buffer)
        return Scalar(old, place.dtype)

    return run


for word in ("add", "min", "max", "exchange", "cas"):
    handles(f"hone.atomic_{word}")(atomic(f"atomic_{word}", 2 if word == "cas" else 1))


@primitive
def launch(function: Any, grid: Any, block: Any, /, *arguments: Any, **named: Any) -> None:
    """Without a block, `grid` counts threads."""
    if tr.within("kernel"):
        raise Refusal("a kernel cannot launch another")
    sides = [sizes_text(sizes_from(sizes)) for sizes in (grid, block) if sizes is not None]
    body: list[Line] = []
    place, sharing, cells, tr.sharing = tr.place, tr.sharing, tr.cells, Sharing()
    with tr.function(body, "kernel") as kernel:
        attempt(lambda: call(function, *arguments, **named))
    tr.place, tr.sharing, tr.cells = place, sharing, cells
    written = sorted((x for x in kernel.written if x.born <= kernel.mark), key=lambda buffer: buffer.name)
    free = [name for name in names_in(body) if name[0] == "p" or int(name[1:]) <= kernel.mark]
    changed = {buffer.name for buffer in written}
    parameters = ", ".join(f"{name}: {'mut ' * (name in changed)}{tr.types[name]}" for name in free)
    name = tr.name(getattr(getattr(function, "actual", None), "__name__", "kernel"))
    tiles = [
        Line(f"shared {x.name}: {type_name(x.dtype)}[{sizes_text(x.shape)}];", at) for x, at in kernel.shared.values()
    ]
    tr.declarations[name] = Line(f"kernel {name}({parameters}) {{", place, body=tiles + body)
    shape = f"over({sides[0]})" if block is None else f"grid({sides[0]}) block({sides[1]})"
    tr.emit(f"launch {name}({', '.join(free)}) {shape};")
    for buffer in written:
        share_write(buffer)


def launcher(function: Any, grid: Any, block: Any = None) -> Native:
    return Native("launch", lambda *arguments, **named: launch(function, grid, block, *arguments, **named))


def configured(function: Any, key: Any) -> Native:
    if not isinstance(key, tuple) or len(key) != 2:
        raise Refusal("a kernel is launched as in `kernel[grid, block](…)` or `kernel.over(threads)(…)`")
    return launcher(function, *key)
