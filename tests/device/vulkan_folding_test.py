"""What a Vulkan driver or the GLSL compiler can work out ahead of time must not change a program's meaning."""

import os
import sys
import unittest

from support.command import BUILD, SLOW, CommandTest

DEVICES = [name for name in os.environ.get("HONE_TEST_DEVICES", "vulkan").split() if name.startswith("vulkan")]
KINDS = ["f32", "f64"] if SLOW else ["f32"]
FLOATS = "[NaN,Infinity,-Infinity,0,-0.0,1,-1,0.1,-2.5,3e38,16777217]"
INTEGERS = "[0,1,-1,127,255,16777217,-16777217,2147483647,4294967295,9007199254740993,9223372036854775807]"
CONSTANTS = ["zero", "-zero", "one", "-one", "(one + one)", "(one / zero)", "(-one / zero)", "(zero / zero)"]
BINARY = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "min({}, {})", "max({}, {})"]
COMPARISONS = ["T({} < {})", "T({} <= {})", "T({} == {})", "T({} != {})"]

DEAD_CODE = """
kernel tiles(x: i64[n], out: mut i64[n]) {
  shared tile: i64[4];
  shared bytes: u8[4];
  tile[thread.x] = x[thread.x];
  bytes[thread.x] = 1;
  barrier();
  atomic_add(bytes[0], 1);
  barrier();
  if x[0] > 5 { tile[4] = tile[-1]; atomic_add(tile[1000], 1); atomic_add(bytes[64], bytes[-8]); }
  out[thread.x] = tile[thread.x];
}
fn in_block(x: i64[n]) -> i64[n] { var out = x; launch tiles(x, out) grid(1) block(4); return out; }
fn in_thread(x: i64[n]) -> i64[n] {
  return map(x, v => {
    var c = fill(2, v);
    if v > 5 { c[2] = c[-1] + c[1 << 40] + v / 0 + v % 0 + (v << 64); }
    for k in 0..4 { if k < 2 && v < 5 { c[k] += k; } }
    c[v % 2] += v;
    return c[v % 2];
  });
}
"""


class FoldingTest(CommandTest):
    def agree(self, source: str, entry: str, argument: str) -> None:
        program = self.write("program.hone", source)
        expected = self.hone("run", program, entry, argument).stdout
        for device in DEVICES:
            self.assertEqual(self.hone("run", program, entry, argument, "--device", device).stdout, expected)

    def agree_on_each(self, taken: str, given: str, expressions: list[str], argument: str) -> None:
        """Each expression of `v`, where T stands for its type."""
        body = f"let zero = T(0); let one = T(1); return [{', '.join(expressions)}];".replace("T(", f"{given}(")
        source = f"fn main(x: {taken}[n]) -> {given}[n, {len(expressions)}] {{ return map(x, v => {{ {body} }}); }}"
        program = self.write("program.hone", source)

        def columns(device: str) -> dict[str, tuple[str, ...]]:
            rows = self.hone("run", program, argument, "--device", device).stdout.strip("[]\n").split("],[")
            return dict(zip(expressions, zip(*(row.split(",") for row in rows), strict=True), strict=True))

        expected = columns("ref")
        for device in DEVICES:
            found = columns(device)
            self.assertEqual({e: (found[e], expected[e]) for e in expressions if found[e] != expected[e]}, {}, taken)

    def test_constant_operands(self) -> None:
        pairs = [pair for c in CONSTANTS for pair in [("v", c), (c, "v")]]
        for kind in KINDS:
            self.agree_on_each(kind, kind, [f.format(*pair) for f in BINARY + COMPARISONS for pair in pairs], FLOATS)

    def test_related_operands(self) -> None:
        pairs = [
            ("v", "v"),
            ("v", "-v"),
            ("-v", "v"),
            ("v", "abs(v)"),
            ("T(v > 0)", "v"),
            ("v", "(v < 0 ? zero : one)"),
        ]
        expressions = [form.format(*pair) for form in BINARY + COMPARISONS for pair in pairs]
        expressions += ["v + one - one", "one / (one / v)", "sqrt(v * v)", "sqrt(v) * sqrt(v)", "-(v - one)"]
        expressions += ["min(max(v, zero), one)", "fma(v, zero, one)", "fma(zero, one, v)", "v % zero", "pow(v, zero)"]
        expressions += ["v < zero ? -v : v", "v < one ? v : one", "v > one ? v : one", "v - floor(v)", "T(!(v < one))"]
        for kind in KINDS:
            self.agree_on_each(kind, kind, expressions, FLOATS)

    def test_constants_that_only_the_driver_finds(self) -> None:
        source = """fn main(x: f32[n]) -> f32[n, 2] {
          return map(x, v => {
            var product = v;
            var quotient = v;
            var left = 3.0;
            for k in 0..3 { left -= 1; product *= f32(k); quotient /= left; }
            return [product, quotient];
          });
        }"""
        self.agree(source, "main", FLOATS)

    def test_conversions_round(self) -> None:
        integers = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]
        trips = [f"T({whole}({real}({whole}(v))))" for whole in integers for real in ["f32", "f64"]]
        self.agree_on_each("i64", "i64", [*trips, "T(f32(v) == f32(v - 1))", "T(f64(f32(v)))"], INTEGERS)
        trips = [f"T({middle}({real}(v)))" for middle in [*integers, "f32", "bool"] for real in ["f32", "f64"]]
        self.agree_on_each("f64", "f64", trips, FLOATS)

    def test_code_that_is_never_reached_compiles(self) -> None:
        for entry in ["in_block", "in_thread"]:
            self.agree(DEAD_CODE, entry, "[0,1,2,3]")


if __name__ == "__main__":
    if not DEVICES or not (BUILD / "libhone_glsl.so").exists():
        print("skipped: Hone was built without Vulkan, or HONE_TEST_DEVICES leaves it out")
        sys.exit(77)
    unittest.main()
