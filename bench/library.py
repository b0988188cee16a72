#!/usr/bin/env python3
"""Times the numerical library beside SciPy on the CPU, or beside CuPy and PyTorch on an NVIDIA GPU."""

import argparse
import importlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hone
import numpy as np

Array = Any
RUNS, SECONDS = 11, 0.4


@dataclass
class Work:
    function: str
    arguments: list[Array]
    peer_name: str
    peer: Callable[[], Array]
    target: float | None


class Bench:
    """Each public method is one row. Its inputs are on the device, and `scale` multiplies their first size."""

    def __init__(self, device: str, scale: float, one_core: bool = False) -> None:
        self.is_gpu, self.scale, self.one_core = device == "cuda", scale, one_core
        self.xp: Any = importlib.import_module("cupy" if self.is_gpu else "numpy")
        self.draw = self.xp.random.default_rng(0)

    def _scipy(self, name: str) -> Any:
        return importlib.import_module(f"{'cupyx.' * self.is_gpu}scipy.{name}")

    def _numbers(self, dtype: str, first: int, *others: int) -> Array:
        return self.draw.random((max(1, round(first * self.scale)), *others), dtype=dtype) - 0.5

    def _fourier(self, function: str, peer: str, *shape: int) -> Work:
        re, im = self._numbers("f4", *shape), self._numbers("f4", *shape)
        z, call = (re + 1j * im).astype("c8"), getattr(self._scipy("fft"), peer)
        if self.is_gpu:
            return Work(function, [re, im], "cuFFT", lambda: call(z), 1.3)
        return Work(function, [re, im], "SciPy", lambda: call(z, workers=1 if self.one_core else -1), 1.0)

    def fft_batch(self) -> Work:
        return self._fourier("transform", "fft", 65536, 1024)

    def fft_long(self) -> Work:
        return self._fourier("transform", "fft", 1 << 24)

    def fft_square(self) -> Work:
        return self._fourier("transform2", "fft2", 4096, 4096)

    def _convolution(self, n: int, m: int) -> Work:
        x, h, signal = self._numbers("f4", n), self._numbers("f4", m), self._scipy("signal")
        return Work("convolution", [x, h], "CuPy" if self.is_gpu else "SciPy", lambda: signal.fftconvolve(x, h), 0.8)

    def convolution_equal(self) -> Work:
        return self._convolution(1 << 22, 1 << 22)

    def convolution_short(self) -> Work:
        return self._convolution(1 << 24, 1000)

    def _matrix(self, diagonal: float) -> Array:
        n = max(1, round(4096 * self.scale))
        return self._numbers("f8", 4096, n) + diagonal * self.xp.eye(n)

    def _dense(
        self, function: str, arguments: list[Array], on_cpu: Callable[..., Array], on_gpu: Callable[..., Array]
    ) -> Work:
        if not self.is_gpu:
            return Work(function, arguments, "LAPACK", lambda: on_cpu(self._scipy("linalg"), *arguments), 1.5)
        torch = importlib.import_module("torch")
        tensors = [torch.from_dlpack(a) for a in arguments]
        return Work(function, arguments, "PyTorch", lambda: on_gpu(torch.linalg, *tensors), 1.5)

    def cholesky(self) -> Work:
        a = self._matrix(100)
        return self._dense(
            "factor",
            [a + a.T],
            lambda s, a: s.cholesky(a.T, lower=True, check_finite=False),
            lambda t, a: t.cholesky(a),
        )

    def solve(self) -> Work:
        return self._dense(
            "solved",
            [self._matrix(0), self._numbers("f8", 4096)],
            lambda s, a, b: s.lu_solve(s.lu_factor(a.T, check_finite=False), b, 1, check_finite=False),
            lambda t, a, b: t.solve(a, b),
        )

    def _triangular(self, b: Array) -> Work:
        return self._dense(
            "substituted",
            [self._matrix(100), b],
            lambda s, a, b: s.solve_triangular(a, b, lower=True, check_finite=False),
            lambda t, a, b: t.solve_triangular(a, b.reshape(len(a), -1), upper=False).reshape(b.shape),
        )

    def triangular_vector(self) -> Work:
        return self._triangular(self._numbers("f8", 4096))

    def triangular_matrix(self) -> Work:
        return self._triangular(self._matrix(0))

    def small_solves(self) -> Work:
        a, b = self._numbers("f8", 100_000, 8, 8), self._numbers("f8", 100_000, 8, 1)
        work = self._dense("solved", [a, b], lambda _, a, b: np.linalg.solve(a, b), lambda t, a, b: t.solve(a, b))
        work.peer_name, work.target = ("PyTorch", 0.5) if self.is_gpu else ("NumPy", 0.3)
        return work

    def _sparse(self, lengths: Array, reach: int) -> Work:
        """Each row's columns lie within `reach` after its diagonal."""
        xp, n = self.xp, len(lengths)
        indptr = xp.concatenate([xp.zeros(1, "i4"), xp.cumsum(lengths).astype("i4")])
        rows = xp.searchsorted(indptr, xp.arange(int(indptr[-1])), "right") - 1
        places = xp.sort(rows * n + (rows + self.draw.integers(0, reach, len(rows))) % n)
        a = self._scipy("sparse").csr_matrix((self.draw.random(len(rows)), (places % n).astype("i4"), indptr), (n, n))
        x = self.draw.random(n)
        return Work(
            "product", [a, x], *(("cuSPARSE", lambda: a @ x, 1.0) if self.is_gpu else ("SciPy", lambda: a @ x, 0.5))
        )

    def _rows(self) -> int:
        return round((4_000_000 if self.is_gpu else 1_000_000) * self.scale)

    def sparse_even(self) -> Work:
        return self._sparse(self.xp.full(self._rows(), 16), 1000)

    def sparse_skewed(self) -> Work:
        n = self._rows()
        return self._sparse(self.xp.minimum(1 / self.draw.random(n), n // 4).astype("i8"), n)

    def _sort(
        self, function: str, arguments: list[Array], on_cpu: Callable[..., Array], on_gpu: Callable[..., Array]
    ) -> Work:
        work = self._dense(
            function, arguments, lambda _, *arrays: on_cpu(*arrays), lambda _, *tensors: on_gpu(*tensors)
        )
        work.peer_name, work.target = ("PyTorch", 1.15) if self.is_gpu else ("NumPy", None)
        return work

    def sort_pairs(self) -> Work:
        """PyTorch's sort is CUB's, of the keys with their places."""
        keys = (self._numbers("f8", 1 << (26 if self.is_gpu else 22)) * 2**32).astype("i4")
        places = self.xp.arange(len(keys), dtype="i4")
        return self._sort(
            "sorted_pairs",
            [keys, places],
            lambda k, _: np.argsort(k, kind="stable"),
            lambda k, _: k.sort(stable=True)[1],
        )

    def _sort_rows(self, length: int) -> Work:
        keys = self._numbers("f4", (1 << (26 if self.is_gpu else 24)) // length, length)
        return self._sort("sorted", [keys], np.sort, lambda k: k.sort()[0])

    def sort_short_rows(self) -> Work:
        return self._sort_rows(1024)

    def sort_long_rows(self) -> Work:
        return self._sort_rows(65536)


ROWS = [name for name in vars(Bench) if not name.startswith("_")]


def measure(call: Callable[[], Any], wait: Callable[[], None], one_core: bool) -> tuple[Any, float, float]:
    """The result, and the milliseconds of the median call and of the first. On one core, the least processor time."""
    times: list[float] = []
    busy: list[float] = []
    while len(times) < 3 or (len(times) <= RUNS and sum(times[1:]) < SECONDS):
        result = None
        wait()
        start, spent = time.perf_counter(), time.process_time()
        result = call()
        wait()
        times.append(time.perf_counter() - start)
        busy.append(time.process_time() - spent)
    return result, 1e3 * (min(busy[1:]) if one_core else statistics.median(times[1:])), 1e3 * times[0]


def compare(name: str, bench: Bench, program: hone.Program) -> bool:
    """Prints a row, and says whether the results agree."""
    xp, work = bench.xp, getattr(bench, name)()
    wait = xp.cuda.Device().synchronize if bench.is_gpu else lambda: None
    function = program[work.function]
    ours, our_time, first = measure(lambda: function(*work.arguments), wait, bench.one_core)
    theirs, their_time, _ = measure(work.peer, wait, bench.one_core)
    if isinstance(ours, tuple):
        ours = ours[0] + 1j * ours[1] if ours[0].dtype.kind == "f" else ours[1]
    theirs = xp.from_dlpack(theirs)
    agree = bool(abs(ours - theirs).max() <= (1e-5 if ours.real.dtype == "f4" else 1e-7) * abs(theirs).max())
    ratio = f"{our_time / their_time:.2f}" if agree else "results differ"
    peer = f"{their_time:.3f} {work.peer_name}"
    print(f"| {name} | {our_time:.3f} | {peer} | {ratio} | {work.target or ''} | {first:.0f} |", flush=True)
    return agree


def parse_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """The parser's own, and `--one-core`."""
    parser.add_argument("--one-core", action="store_true", help="times one thread, by its least processor time")
    options = parser.parse_intermixed_args()
    if options.one_core and not os.environ.get("HONE_THREADS") == os.environ.get("OPENBLAS_NUM_THREADS") == "1":
        parser.error("--one-core needs HONE_THREADS=1 and OPENBLAS_NUM_THREADS=1")
    return options


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(ROWS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the first size of each input")
    parser.add_argument("--cache", help="a folder of compiled kernels to use, in place of an empty one")
    parser.add_argument("--profile", action="store_true", help="also prints where Hone's time goes")
    options = parse_options(parser)
    if unknown := [name for name in options.names if name not in ROWS]:
        parser.error(f"no work named {', '.join(unknown)}")
    bench, agree = Bench(options.device, options.scale, options.one_core), True
    print(
        "| work | Hone, ms | peer, ms | ratio | target | Hone's first call, ms |\n|---|---|---|---|---|---|", flush=True
    )
    with tempfile.TemporaryDirectory() as cache:
        os.environ["HONE_CACHE"] = options.cache or cache
        for name in options.names or ROWS:
            with hone.load(Path(__file__).with_suffix(".hone"), options.device) as program:
                agree &= compare(name, bench, program)
                if options.profile:
                    work = getattr(bench, name)()
                    with program.profile as profile:
                        program[work.function](*work.arguments)
                    print(profile.text())
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
