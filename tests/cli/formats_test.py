"""NumPy's files, compressed ones, those that Hone does not read, and the limits on them all."""

import bz2
import gzip
import lzma
import os
import resource
import subprocess
import sys
import unittest
import zipfile
from functools import partial

import ml_dtypes
import numpy as np
from support.command import HONE
from support.formats import ROW, SAME, VECTOR, FormatTest

ROWS = '[{"x":0.5,"y":1700000000123456789},{"x":-3,"y":2}]'
X, Y = np.array([0.5, -3]), np.array([1700000000123456789, 2])
NESTED = """
struct Vec { x: f32, y: f32 }
struct Body { at: Vec, id: u8 }
struct Model { weights: f64[_, _], bias: f64 }
fn bodies(b: Body[h, w]) -> Body[h, w] { return b; }
fn model(m: Model) -> Model { return m; }
fn pair(p: (f64[_], i64)) -> (f64[_], i64) { return p; }
"""
SANITIZED = b"__asan_init" in HONE.read_bytes()


class Npy(FormatTest):
    def test_every_type_in_both_byte_orders(self) -> None:
        for code in ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]:
            for order in "<>":
                array = np.array([[0, 1, -1], [100, -100, 7]]).astype(order + code)
                self.assert_same(self.loaded(self.save(array)), array)

    def test_versions_orders_and_shapes(self) -> None:
        shapes = [(), (0,), (3, 0), (5,), (2, 3), (2, 3, 4), (2, 3, 4, 5)]
        for i, shape in enumerate(shapes):
            array = np.arange(np.prod(shape), dtype="f4").reshape(shape)
            for stored in [array, array.copy(order="F")]:
                self.assert_same(self.loaded(self.save(stored, (i % 3 + 1, 0))), array)

    def test_halves_widen(self) -> None:
        halves = np.arange(2**16, dtype="u2").view("f2")
        self.assert_same(self.loaded(self.save(halves)), halves.astype("f4"))

    def test_halves_keep_every_value_through_text(self) -> None:
        for name, dtype in [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)]:
            function, every = f"(x: {name}[n]) => x", np.arange(2**16, dtype="u2").view(dtype)
            np.save(self.folder / "x.npy", every)
            self.hone("run", "-e", function, "x.npy", "-o", "y.json")
            self.hone("run", "-e", function, "y.json", "-o", "z.npy")
            np.testing.assert_array_equal(np.load(self.folder / "z.npy").view(dtype).astype("f4"), every.astype("f4"))
        self.assertEqual(self.value("(x: f16[n]) => x", "[0.1,1e-7,65504]"), [0.1, 1e-7, 65504])
        self.refused("does not fit", "run", "-e", "(x: f16[n]) => x", "[70000]")
        self.refused("does not fit in f16", "run", "-e", "(x: f16[n]) => x * 1e5", "[1]")

    def test_conversion(self) -> None:
        for name, values, lossy in [
            ("f32", [0.5, np.nan, np.inf], False),
            ("f32", [0.1], True),
            ("f32", [2**24 + 1], True),
            ("f64", [2**53 + 1], True),
            ("f64", [-(2**63)], False),
            ("u8", [255.0, -0.0], False),
            ("i8", [-128, 127], False),
            ("i32", [True], False),
            ("bool", [0, 1], False),
        ]:
            done = self.hone("run", "-e", f"(x: {name}[n]) => x", self.save(values), "-o", "out.npy")
            self.assertEqual("lost precision" in done.stderr, lossy, (name, values))
            got = np.load(self.folder / "out.npy")
            np.testing.assert_array_equal(got, np.array(values).astype(got.dtype))

    def test_values_that_do_not_fit(self) -> None:
        misfits = [("u8", 256), ("u64", -1), ("i8", -129), ("i32", 0.5), ("i64", np.nan), ("i64", 2.0**63)]
        for name, value in [*misfits, ("f32", 1e300), ("bool", 2)]:
            self.refused(
                f"at [0,1] does not fit {name}", "run", "-e", f"(x: {name}[h, w]) => x", self.save([[0, value]])
            )

    def test_refusals(self) -> None:
        for cause, array in [
            ("complex numbers, but the parameter", [1j]),
            ("strings", ["a"]),
            ("objects", [None]),
            ("at most 8 axes", np.zeros((1,) * 9)),
            ("the parameter has rank 1", [[1.0]]),
        ]:
            self.refused(cause, "run", "-e", VECTOR, self.save(array))
        good = (self.folder / self.save([1.0, 2.0])).read_bytes()
        for cause, content in [
            ("cut short", good[:-1]),
            ("damaged", good[:40]),
            ("damaged", good.replace(b"shape", b"shope")),
            ("too large", good.replace(b"(2,), }" + b" " * 20, b"(" + b"9" * 21 + b",), }")),
            ("version 9", good[:6] + b"\x09" + good[7:]),
            ("not an .npy", b""),
            ("bad.npy: ", b"PK\x03\x04"),
        ]:
            self.refused(cause, "run", "-e", VECTOR, self.write("bad.npy", content))


class Structured(FormatTest):
    def test_fields_are_found_by_name(self) -> None:
        for dtype in [
            np.dtype([("x", "f8"), ("y", "i8")]),
            np.dtype([("y", ">i8"), ("name", "U3"), (("a title", "x"), "f2")]),
            np.dtype([("flag", "?"), ("x", "f4"), ("y", "u8")], align=True),
        ]:
            table = np.zeros(2, dtype)
            table["x"], table["y"] = X, Y
            self.assertEqual(self.run_rows(self.save(table)), ROWS)
            self.assertEqual(self.value(VECTOR, "in.npy:x"), [0.5, -3])
        self.refused("would be rounded", "run", "-e", SAME, "in.npy:x,y")
        self.refused("no `z`, only flag, x, y", "run", "-e", SAME, "in.npy:z")
        self.refused("a plain array cannot hold", "run", "rows.hone", "rows", self.save(X))

    def test_nested_fields_and_subarrays(self) -> None:
        grid = np.zeros((2, 3), [("at", [("x", "f4"), ("y", "f4")]), ("id", "u1")], order="F")
        grid["id"], grid["at"]["y"] = np.arange(6).reshape(2, 3), 0.5
        self.hone("run", self.write("n.hone", NESTED), "bodies", self.save(grid), "-o", "out.npy")
        got = np.load(self.folder / "out.npy")
        self.assert_same(got["id"], grid["id"])
        self.assert_same(got["at.y"], grid["at"]["y"])
        self.hone("run", "n.hone", "bodies", "out.npy", "-o", "again.npy")
        self.assert_same(np.load(self.folder / "again.npy"), got)
        table = np.array([(1, [1, 2, 3]), (2, [4, 5, 6])], [("id", "i2"), ("at", "f4", 3)])
        self.assert_same(self.loaded(self.save(table) + ":at"), table["at"])

    def test_times_are_counts(self) -> None:
        self.assert_same(self.loaded(self.save(Y.astype("datetime64[ns]"))), Y)
        self.refused("NaT", "run", "-e", SAME, self.save(np.array(["NaT"], "datetime64[s]")))


class Archives(FormatTest):
    def setUp(self) -> None:
        super().setUp()
        self.require(".npz")

    def test_npz_in(self) -> None:
        for save in [np.savez, np.savez_compressed]:
            save(self.folder / "in.npz", y=Y, größe=X * 2, x=X, names=np.array(["a"]))
            self.assertEqual(self.run_rows("in.npz"), ROWS)
            self.assert_same(self.loaded("in.npz:y"), Y)
            self.assert_same(self.loaded("in.npz:x,größe"), np.stack([X, X * 2], 1))
        self.refused("in.npz:NAME; it holds 4: y, größe, x, names", "run", "-e", SAME, "in.npz")
        self.refused("cut short", "run", "-e", SAME, self.write("cut.npz", (self.folder / "in.npz").read_bytes()[:200]))
        np.savez(self.folder / "in.npz", np.rec.fromarrays([X, Y], names="x,y"))
        self.assertEqual(self.run_rows("in.npz"), ROWS)
        np.savez(self.folder / "in.npz", x=X, y=[1])
        self.refused("differ in length", "run", "rows.hone", "rows", "in.npz")
        np.savez(self.folder / "in.npz", np.eye(2, dtype="f4"))
        self.assert_same(self.loaded("in.npz"), np.eye(2, dtype="f4"))

    def test_npz_out(self) -> None:
        np.savez(self.folder / "in.npz", weights=np.eye(2), bias=0.5)
        self.hone("run", self.write("n.hone", NESTED), "model", "in.npz", "-o", "out.npz")
        with np.load(self.folder / "out.npz") as got:
            self.assertEqual({name: got[name].tolist() for name in got}, {"weights": [[1, 0], [0, 1]], "bias": 0.5})
        np.savez(self.folder / "in.npz", X, 7)
        self.assertEqual(self.hone("run", "n.hone", "pair", "in.npz", "-o", "out.npz").stdout, "")
        with np.load(self.folder / "out.npz") as got:
            self.assertEqual({name: got[name].tolist() for name in got}, {"arr_0": [0.5, -3], "arr_1": 7})

    def test_compressed_files(self) -> None:
        table = b"a,b\n1.5,2\n" + b"3,4\n" * 30000
        for ending, codec in [("gz", gzip), ("bz2", bz2), ("xz", lzma)]:
            packed = codec.compress(table)
            self.assertEqual(self.value("x => sum(x)", self.write(f"t.csv.{ending}", packed) + ":a"), 90001.5)
            self.refused("cut short", "run", "-e", SAME, self.write(f"t.csv.{ending}", packed[:-20]))
            self.hone("run", "-e", SAME, "[[1.0,2]]", "-o", f"out.csv.{ending}")
            self.assertEqual(codec.decompress((self.folder / f"out.csv.{ending}").read_bytes()), b"1.0,2.0\n")
        for name in ["out.npy.zst", "out.json.zip"]:
            self.hone("run", "-e", SAME, "[1,2]", "-o", name)
            self.assertEqual(self.value(SAME, name), [1, 2])
        with zipfile.ZipFile(self.folder / "out.json.zip") as archive:
            self.assertEqual(archive.read("out.json"), b"[1,2]\n")
        self.assertEqual(self.value(SAME, self.write("two.gz", gzip.compress(b"1\n") + gzip.compress(b"2\n"))), [1, 2])

    def test_damage_is_found(self) -> None:
        packed = gzip.compress(b"1\n2\n3\n", compresslevel=0)
        self.refused("damaged", "run", "-e", SAME, self.write("t.csv.gz", packed.replace(b"\n2\n", b"\n7\n")))
        np.savez(self.folder / "in.npz", np.array([1234.5]))
        changed = (self.folder / "in.npz").read_bytes().replace(np.float64(1234.5).tobytes(), bytes(8))
        self.refused("damaged", "run", "-e", SAME, self.write("in.npz", changed))

    def test_the_limit_holds_for_what_is_unpacked(self) -> None:
        self.refused(
            "larger than the limit", "run", "-e", SAME, self.write("t.json.gz", gzip.compress(b" " * 2**20) * 257)
        )

    def test_other_formats_are_named(self) -> None:
        self.require_encodings()
        with zipfile.ZipFile(self.folder / "t.xlsx", "w") as book:
            book.writestr("[Content_Types].xml", "<Types/>")
            book.writestr("xl/workbook.xml", "<workbook/>")
        for name, word in [
            ("Excel", "t.xlsx"),
            ("Parquet", self.write("t.parquet", b"PAR1\x15\0\x15")),
            ("R data", self.write("t.rds", gzip.compress(b"X\n\0\0\0\3"))),
            ("Hierarchical Data Format", self.write("t.dat", b"\x89HDF\r\n\x1a\n" + bytes(99))),
            ("GIF", self.write("t.png", b"GIF89a\1\0\1\0" + bytes(20))),
            ("HTML", self.write("t.csv", "<!DOCTYPE html>\n<html><body>404</body></html>\n")),
        ]:
            self.refused(name, "run", "-e", SAME, word)
        self.refused("HDF5 file, which Hone does not write", "run", "-e", SAME, "1", "-o", "t.h5")


class Limits(FormatTest):
    def test_huge_files_are_refused_unread(self) -> None:
        for name in ["huge.csv", "huge.json"]:
            os.truncate(self.folder / self.write(name, ""), 2**40)
            self.refused("larger than the limit", "run", "-e", SAME, name)

    @unittest.skipIf(SANITIZED, "AddressSanitizer cannot start under a cap on memory")
    def test_memory_cap(self) -> None:
        os.truncate(self.folder / self.write("huge.npy", ""), 2**32)
        for word, status, cause in [("huge.npy", 2, "allocate memory"), ("random:f64[999999999]", 1, "out of memory")]:
            cap = partial(resource.setrlimit, resource.RLIMIT_AS, (2**29, 2**29))
            self.assertIn(cause, self.hone("run", "-e", SAME, word, status=status, preexec_fn=cap).stderr)

    def peak_bytes(self, *words: str) -> int:
        # A child's peak starts at its parent's size, so a small process stands between.
        measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
        command = [
            sys.executable,
            "-c",
            measure + "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)",
            HONE,
            "run",
            *words,
        ]
        printed = subprocess.check_output(command, cwd=self.folder, env=self.environment)
        return int(printed.split()[-1]) * (1 if sys.platform == "darwin" else 1024)

    @unittest.skipIf(SANITIZED, "AddressSanitizer takes memory of its own")
    def test_memory_is_the_file_and_twice_the_result(self) -> None:
        self.write("rows.hone", ROW)
        base, rows = self.peak_bytes("-e", "x => len(x)", self.write("t.csv", "1,2\n")), 500_000
        for name, content, function, result in [
            ("t.csv", "x,y\n" + "1,2\n" * rows, "x => len(x)", 16 * rows),
            ("t.csv", "x,y\n" + "1,2\n" * rows + "1.5,2\n", "(t: Row[n]) => len(t)", 16 * rows),
            ("t.csv", "1," * 4 * rows + "1", "(x: f32[n]) => len(x)", 16 * rows),
            ("t.json", "[" + "[1,2]," * rows + "[1.5,2]]", "x => len(x)", 16 * rows),
            ("t.json", "[" + '{"x":1,"y":2},' * rows + '{"x":1,"y":2}]', "(t: Row[n]) => len(t)", 16 * rows),
        ]:
            peak = self.peak_bytes("-e", function, "rows.hone", self.write(name, content))
            self.assertLess(peak - base, len(content) + 2 * result + 2**21, content[:20])


if __name__ == "__main__":
    unittest.main()
