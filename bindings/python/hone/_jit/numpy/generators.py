"""Generators of random numbers. A state is an array, which a call takes from the real generator and gives back."""

import functools
import math
import random
from typing import Any

import numpy as np

from ..attributes import call, get_attribute
from ..containers import static_items
from ..known import handles, primitive
from ..translation import Raises, Refusal, tr
from ..values import Instance, Object, constant, form_of, is_integer, stood_for

# The Mersenne Twister's state is its words, how many have been used, and a spare normal deviate after its flag.
WORDS = 624
USED, HAS_SPARE, SPARE = WORDS, WORDS + 1, WORDS + 2
LAYERS = 256


def twister_state(words: Any, used: int, spare: float | None) -> Any:
    rest = used, spare is not None, np.float64(spare or 0).view(np.int64)
    return np.append(np.asarray(words, np.int64), np.array(rest, np.int64))


def state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        _, words, spare = generator.getstate()
        return twister_state(words[:WORDS], words[WORDS], spare)
    if isinstance(generator, np.random.RandomState):
        state: Any = generator.get_state(legacy=False)
        if state["bit_generator"] != "MT19937":
            raise ValueError("a RandomState must have its usual bits")
        return twister_state(
            state["state"]["key"], state["state"]["pos"], state["gauss"] if state["has_gauss"] else None
        )
    state = generator.state
    words = [half for name in ("state", "inc") for half in divmod(state["state"][name], 1 << 64)]
    return np.array([*words, state["has_uint32"], state["uinteger"]], np.uint64)


def restore(generator: Any, state: Any) -> None:
    numbers = state.tolist()
    if isinstance(generator, np.random.PCG64):
        own: Any = {"state": numbers[0] << 64 | numbers[1], "inc": numbers[2] << 64 | numbers[3]}
        generator.state = {"bit_generator": "PCG64", "state": own, "has_uint32": numbers[4], "uinteger": numbers[5]}
        return
    words, used = numbers[:WORDS], numbers[USED]
    spare = float(state[SPARE].view(np.float64)) if numbers[HAS_SPARE] else 0.0
    if used > WORDS:
        # Words are made one at a time here, and all at once there. Any 624 in a row give those that follow.
        used, twister = used - WORDS, random.Random(0)
        twister.setstate((3, (*words[used:], *words[:used], WORDS), None))
        twister.getrandbits(1)
        words[used:] = twister.getstate()[1][: WORDS - used]
    if isinstance(generator, random.Random):
        generator.setstate((3, (*words, used), spare if numbers[HAS_SPARE] else None))
    else:
        generator.set_state(("MT19937", words, used, numbers[HAS_SPARE], spare))


def stand_in(kind: type, state: Any) -> Instance:
    from .random_library import Modern, Standard, Twister

    own = Standard if kind is random.Random else Twister if kind is np.random.RandomState else Modern
    return Instance({"state": state}, kind=own)


def borrowed_generator(owner: Object) -> Instance:
    """For one of the caller's, which may be first met anywhere but has been there from the start."""
    inputs = tr.inputs
    try:
        state = inputs.take(state_of(owner.actual), f"{inputs.held(state_of)}({owner.path})", "state")
    except ValueError as error:
        raise Refusal(str(error)) from None
    made = inputs.borrowed[id(owner.actual)] = stand_in(type(owner.actual), state)
    made.born = 0
    inputs.changes.append((owner, state, restore))
    return made


def seeded(kind: Any, *seed: int, is_sequence: bool) -> Any:
    return state_of(kind(list(seed) if is_sequence else seed[0]))


@primitive
def first_state(kind: Any, seed: Any) -> Any:
    """The guard makes it, with the real generator."""
    is_sequence = not is_integer(seed)
    hints = [form_of(x).hint for x in (static_items(seed) if is_sequence else [seed])]
    given = [hint for hint in hints if hint]
    if len(given) < len(hints):
        constant(seed, "this seed")
    make = functools.partial(seeded, kind, is_sequence=is_sequence)
    try:
        state = make(*(hint.value for hint in given))
    except ValueError as error:
        tr.inputs.assume(" and ".join(f"{x.python} == {x.value}" for x in given), is_about_sizes=False)
        raise Raises(ValueError, str(error)) from None
    return call(np.copy, tr.inputs.take(state, f"{tr.inputs.held(make)}({', '.join(x.python for x in given)})", "seed"))


def new_generator(kind: Any, seed: Any) -> Any:
    if seed is None:
        # All that have no seed are as good as one, which each call makes anew.
        return tr.inputs.take(kind(), f"{tr.inputs.held(kind)}()", "generator")
    return stand_in(kind, first_state(kind, seed))


@handles("numpy.random.default_rng")
def default_rng(seed: Any = None) -> Any:
    if isinstance(seed, Instance) and stood_for(seed.kind) is np.random.Generator:
        return seed
    return new_generator(np.random.PCG64, seed)


handles("numpy.random.RandomState")(lambda seed=None: new_generator(np.random.RandomState, seed))
handles("random.Random")(lambda x=None: new_generator(random.Random, x))


def global_method(name: str) -> Any:
    def run(*arguments: Any, **named: Any) -> Any:
        owner: Any = getattr(np.random.rand, "__self__")  # noqa: B009
        return call(get_attribute(tr.inputs.take(owner, tr.inputs.held(owner), "generator"), name), *arguments, **named)

    return run


handles("numpy.random.seed")(global_method("seed"))
handles("numpy.random.ranf", "numpy.random.sample")(global_method("random"))


@functools.cache
def layers(is_normal: bool) -> Any:
    """Marsaglia and Tsang's ziggurat: each layer's bound for accepting at once, its scale, and its edge's density."""
    edge, scale = (3.6541528853610088, 2.0**52) if is_normal else (7.69711747013104972, 2.0**53)
    height = math.exp(-edge * edge / 2 if is_normal else -edge)
    area = edge * height + (math.sqrt(math.pi / 2) * math.erfc(edge / math.sqrt(2)) if is_normal else height)
    table = np.zeros((LAYERS, 3))
    table[0] = edge * height / area * scale, area / height / scale, 1
    table[-1, 1:] = edge / scale, height
    for k in range(LAYERS - 2, 0, -1):
        height += area / edge
        outer, edge = edge, math.sqrt(-2 * math.log(height)) if is_normal else -math.log(height)
        table[k + 1, 0], table[k, 1:] = edge / outer * scale, (edge / scale, height)
    return table


@primitive
def ziggurat(is_normal: bool) -> Any:
    return tr.inputs.take(layers(is_normal), tr.inputs.held(layers(is_normal)), "layers")
