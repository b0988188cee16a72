"""`hone build`: its C is compiled, called through its header, and held to the cases' expectations."""

import ctypes
import json
import os
import re
import shutil
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from support.c_programs import ProgramTest
from support.command import ROOT, SLOW

DTYPES = {"float": "float32", "double": "float64", "bool": "bool"}
PARAMETER = re.compile(r"(const )?(\w+) (\**)(\w+)(?:, int64_t \w+\[(\d)\])?(?: /\* \[(.*)\] \*/)?,")
CASES = sorted((ROOT / "tests/cases/run").glob("*.hone"))

PROGRAM = """
import "parts/scale.hone";
struct Body { at: f32, mass: u8 }
fn heavier(bodies: Body[n], by_how_much: u8) -> (Body[n], f64) {
  return (map(bodies, b => Body(scaled(b.at), b.mass + by_how_much)), f64(n) / 4);
}
fn positive(x: i16[n]) -> i16[_] { return filter(x, v => v > 0); }
fn pick(x: f32[n], int: i64) -> f32 { return x[int]; }
fn trade(x: i32[n], y: i32[n]) -> (i32[n], i32[n]) { return (tabulate(n, i => y[n - 1 - i]), x); }
fn any_type<T>(x: T) -> T { return x; }
"""

CALLER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "my_program.h"
#ifdef HONE_H
#define CALL(function, ...) my_program_##function(ctx, __VA_ARGS__, error)
#else
#define CALL(function, ...) my_program_##function(__VA_ARGS__, error)
#endif
int main(void) {
#ifdef HONE_H
  hone_ctx *ctx = my_program_open(NULL);
#endif
  char error[HONE_BUILT_ERROR_SIZE];
  float at[2], picked;
  uint8_t mass[2];
  double quarter;
  int16_t *kept;
  int64_t shape[1];
  if (CALL(heavier, 2, (float[]){1, 2}, (uint8_t[]){3, 255}, 2, at, mass, &quarter)) return puts(error);
  if (CALL(positive, 4, (int16_t[]){5, -6, 7, 0}, &kept, shape)) return puts(error);
  printf("%g %g %d %d %g; %d: %d %d\n", at[0], at[1], mass[0], mass[1], quarter, (int)shape[0], kept[0], kept[1]);
  free(kept);
  int32_t x[] = {1, 2, 3}, y[] = {4, 5, 6};
  if (CALL(trade, 3, x, y, x, y) || x[0] != 6 || x[2] != 4 || y[0] != 1 || y[2] != 3) return puts("in place");
  if (CALL(trade, 2, x, y, x, x + 1) != 2) return puts("overlapping results");
  printf("%d %.44s\n", CALL(pick, 2, at, -9, &picked), error);
  printf("%d %s\n", CALL(pick, -2, at, 0, &picked), error);
  printf("%d %s\n", CALL(pick, 2, NULL, 0, &picked), error);
#ifdef HONE_H
  printf("%d compiles\n", (int)hone_get_stats(ctx).compiles);
  hone_close(ctx);
#endif
  return 0;
}
"""


@dataclass
class Parameter:
    name: str
    dtype: np.dtype[Any]
    is_result: bool
    sizes: list[str]
    allocated_rank: int


def read_header(text: str) -> dict[str, list[Parameter]]:
    return {
        function: [
            Parameter(
                name,
                np.dtype(DTYPES.get(c_type, c_type.removesuffix("_t"))),
                bool(stars) and not const,
                sizes.split(", ") if sizes else [],
                int(rank or 0),
            )
            for const, c_type, stars, name, rank, sizes in PARAMETER.findall(parameters)
        ]
        for function, parameters in re.findall(r"int (\w+)\((.*?)char \*error\);", text, re.DOTALL)
    }


def call(function: Any, parameters: list[Parameter], given: dict[str, Any]) -> list[np.ndarray] | str | None:
    """The results or the message; None where the arguments' shapes are ones that the signature cannot express."""
    values: dict[str, Any] = {}
    for p in (p for p in parameters if p.name in given):
        values[p.name] = np.array(given[p.name], p.dtype)
        shape = (values[p.name].shape + (0, 0, 0))[: len(p.sizes)]
        for size, found in zip(p.sizes, shape, strict=True):
            if int(size if size.isdigit() else values.setdefault(size, np.array(found))) != found:
                return None
    args: list[Any] = []
    results: list[Any] = []
    for p in parameters:
        if p.allocated_rank:
            results.append((ctypes.c_void_p(), (ctypes.c_int64 * p.allocated_rank)(), p.dtype))
            args += [ctypes.byref(results[-1][0]), results[-1][1]]
        elif p.is_result:
            sizes = [int(size if size.isdigit() else values[size]) for size in p.sizes]
            if not all(0 <= size < 1 << 28 for size in sizes):
                return None
            results.append(np.zeros(sizes, p.dtype))
            args.append(ctypes.c_void_p(results[-1].ctypes.data))
        elif p.sizes:
            args.append(ctypes.c_void_p(values[p.name].ctypes.data))
        else:
            args.append(np.ctypeslib.as_ctypes_type(p.dtype)(values[p.name].item()))
    error = ctypes.create_string_buffer(512)
    if function(*args, error):
        return error.value.decode()
    for i, result in enumerate(results):
        if isinstance(result, tuple):
            address, shape, dtype = result
            content = ctypes.string_at(address, int(np.prod(shape)) * dtype.itemsize)
            results[i] = np.frombuffer(content, dtype).reshape(list(shape))
            ctypes.CDLL(None).free(address)
    return results


class BuildTest(ProgramTest):
    def build_program(self, *options: str) -> None:
        """Builds PROGRAM into out/c, and then removes its source."""
        (self.folder / "parts").mkdir(exist_ok=True)
        self.write("parts/scale.hone", "fn scaled(v: f32) -> f32 { return 10 * v; }")
        self.write("caller.c", CALLER)
        done = self.hone("build", self.write("my-program.hone", PROGRAM), "-o", "out/c", *options)
        self.assertIn("`any_type` is left out", done.stderr)
        shutil.rmtree(self.folder / "parts")
        (self.folder / "my-program.hone").unlink()

    def check_answers(self, lines: list[str]) -> None:
        self.assertEqual(lines[0], "10 20 5 1 0.5; 2: 5 7")
        self.assertRegex(lines[1], r"^1 my-program.hone:8:\d+: error: index -9")
        self.assertRegex(lines[2], "^2 .*negative size")
        self.assertRegex(lines[3], "^2 .*NULL")

    def test_plain_c_needs_nothing_else(self) -> None:
        self.build_program()
        self.hone("build", self.write("other.hone", "fn half(x: f32[n]) -> f32[n] { return x / 2; }"), "-o", "out/c")
        sources = ["caller.c", "out/c/my_program.c", "out/c/other.c"]
        for compiler in filter(None, map(shutil.which, ["gcc", "clang"])):
            self.compile("-Iout/c", *sources, "-o", "caller", compiler=compiler)
            self.check_answers(self.output_of("caller"))

    def test_a_gpu_build_holds_its_kernels(self) -> None:
        listed = os.environ.get("HONE_TEST_DEVICES", "opencl" + " cuda" * ("cuda:" in self.hone("devices").stdout))
        for device in (name for name in listed.split() if name not in ("ref", "cpu")):
            self.build_program("--device", device)
            self.compile_with_library("-Iout/c", "caller.c", "out/c/my_program.c", "-o", "caller")
            self.environment["HONE_CACHE"] = str(self.folder / f"empty cache for {device}")
            lines = self.output_of("caller")
            self.check_answers(lines)
            self.assertEqual(lines[-1], "0 compiles")

    def check_case(self, path: Path) -> int:
        """Gives the number of expectations that could be put to the built code."""
        source = path.read_text()
        self.hone("build", str(path), "-o", ".")
        self.compile("-O1" if SLOW else "-O0", "-shared", "-fPIC", f"{path.stem}.c", "-o", f"{path.stem}.so")
        library = ctypes.CDLL(str(self.folder / f"{path.stem}.so"))
        header = read_header((self.folder / f"{path.stem}.h").read_text())
        checked = 0
        for line in re.finditer(r"^// test: (\w+)(.*?) (->|~>) (.*)", source, re.MULTILINE):
            entry, args, arrow, expected = line.groups()
            parameters = header.get(f"{path.stem}_{entry}", [])
            declared = re.search(rf"fn {entry}\((.*?)\) ->", source, re.DOTALL)
            names = re.findall(r"(\w+):", declared[1]) if declared else []
            if not parameters or "{" in line[0] or not set(names) <= {p.name for p in parameters}:
                continue
            given = dict(zip(names, map(json.loads, args.split()), strict=True))
            found = call(library[f"{path.stem}_{entry}"], parameters, given)
            with self.subTest(line[0][:80]):
                if found is not None and expected.startswith("error "):
                    self.assertIsInstance(found, str)
                    self.assertIn(expected.removeprefix("error "), found)
                elif found is not None:
                    self.assertIsInstance(found, list)
                    if len(found) != len(expected.split()):
                        continue  # a member is itself a tuple
                    for result, word in zip(found, expected.split(), strict=True):
                        self.compare(np.asarray(result), json.loads(word), arrow)
            checked += found is not None
        return checked

    def compare(self, found: np.ndarray, expected: Any, arrow: str) -> None:
        wanted = np.array(expected, found.dtype)
        self.assertEqual(found.shape[: wanted.ndim], wanted.shape)
        if arrow == "~>":
            np.testing.assert_allclose(found.ravel(), wanted.ravel(), rtol=1e-5, atol=1e-5)
        else:
            np.testing.assert_array_equal(found.ravel(), wanted.ravel())

    def test_built_code_meets_the_expectations(self) -> None:
        paths = CASES if SLOW else [path for path in CASES if path.stem in ("arrays", "kernels", "numbers", "values")]
        for path in [*paths, ROOT / "bench/workloads.hone"]:
            if "print(" not in path.read_text():
                self.assertGreater(self.check_case(path), 0, path)

    def test_refusals(self) -> None:
        fine = self.write("fine.hone", "fn one() -> i64 { return 1; }")
        self.refused("-o is missing", "build", fine)
        self.refused("interpreter", "build", fine, "-o", "out", "--device", "ref")
        self.refused("fine.hone", "build", fine, "-o", "fine.hone/out")
        self.refused(
            "no function to build", "build", self.write("generic.hone", "fn f<T>(x: T) -> T { return x; }"), "-o", "out"
        )
        noisy = self.write("noisy.hone", "fn f(x: i64) -> i64 {\nprint(x);\nreturn x; }")
        self.refused("noisy.hone:2:", "build", noisy, "-o", "out")
        self.assertFalse((self.folder / "out").exists())


if __name__ == "__main__":
    unittest.main()
