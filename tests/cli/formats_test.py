"""Files as NumPy, spreadsheets, Pillow and Python's wave module save them, in and out of the command."""

import io
import os
import resource
import struct
import unittest
import wave
from functools import partial
from typing import Any

import numpy as np
from support.command import HONE, CommandTest

SAME = "x => x"
MATRIX = "(x: f64[h, w]) => x"
VECTOR = "(x: f64[n]) => x"


class FormatTest(CommandTest):
    def save(self, array: Any, version: tuple[int, int] | None = None) -> str:
        content = io.BytesIO()
        np.lib.format.write_array(content, np.asanyarray(array), version)
        return self.write("in.npy", content.getvalue())

    def loaded(self, word: str, function: str = SAME) -> Any:
        self.hone("run", "-e", function, word, "-o", "out.npy")
        return np.load(self.folder / "out.npy")

    def assert_same(self, got: Any, expected: Any) -> None:
        self.assertEqual((got.dtype, got.shape), (expected.dtype.newbyteorder("="), expected.shape))
        np.testing.assert_array_equal(got, expected)

    def require(self, ending: str) -> None:
        done = self.hone("run", "-e", SAME, f"absent{ending}", status=2)
        if "no support" in done.stderr:
            self.skipTest(done.stderr)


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
            ("complex", [1j]),
            ("strings", ["a"]),
            ("objects", [None]),
            ("records", np.zeros(1, "i4,f4")),
            ("at most 4 axes", np.zeros((1,) * 5)),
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
            (".npz", b"PK\x03\x04"),
        ]:
            self.refused(cause, "run", "-e", VECTOR, self.write("bad.npy", content))


class Tables(FormatTest):
    def test_spellings_of_one_table(self) -> None:
        clean = "a,b\n1.5,-2\n1234.25,4\n"
        spellings: list[str | bytes] = [
            clean,
            "1.5,-2\n1234.25,4",
            clean.replace("\n", "\r\n"),
            clean.replace("\n", "\r"),
            clean.replace(",", "\t"),
            clean.replace(",", "   "),
            clean.replace(",", " ,\t"),
            clean.replace(",", "|"),
            clean.replace(",", ";"),
            clean.replace(",", ";").replace(".", ","),
            clean.replace(",", "\t").replace(".", ","),
            clean.replace("\n", ",\n"),
            clean.replace("\n", "\n\n,\n"),
            clean.encode("utf-8-sig"),
            clean.encode("utf-16"),
            clean.encode("utf-16-be"),
            ("größe" + clean).encode("latin-1"),
            "Sales, 2024, all regions\n\n" + clean,
            "Sales 2024,\n" + clean,
            "2024-01-05\n" + clean,
            "# a,b\n1.5,-2\n# a remark, 7\n1234.25,4\n",
            '"a ""1""","b\nc"\n"1.5","\u22122"\n"1,234.25","+4e0"\n',
            "sep=;\na;b\n1,5;-2\n1.234,25;4\n",
            "a;b\n1,5;-2\n1\u00a0234,25;4\n",
            ",a,b\n0,1.5,-2\n1,1234.25,4\n",
            ",,\n,a,b\n,1.5,-2\n,1234.25,4\n",
        ]
        for content in spellings:
            with self.subTest(content):
                self.assertEqual(self.value(MATRIX, self.write("t.csv", content)), [[1.5, -2], [1234.25, 4]])

    def test_columns(self) -> None:
        self.write("t.csv", 'Price\nname,Price,2024,note\nBob,1.5,7,\n"Eve, Dr",2,8,late\n')
        self.assertEqual(self.value(VECTOR, "t.csv:price"), [1.5, 2])
        self.assertEqual(self.value(MATRIX, "t.csv:2024,Price"), [[7, 1.5], [8, 2]])
        self.assertEqual(self.value(VECTOR, "t.csv:3"), [7, 8])
        self.refused("no column `cost`", "run", "-e", VECTOR, "t.csv:cost")
        self.refused("two columns are named", "run", "-e", VECTOR, self.write("u.csv", "a,a\n1,2\n") + ":a")
        self.refused("t.csv:NAME; its columns are a, b", "run", "-e", VECTOR, self.write("t.csv", "a,b\n1,2\n3,4\n"))

    def test_own_types_and_shapes(self) -> None:
        for content, expected in [
            ("1\n9007199254740993\n", np.array([1, 2**53 + 1])),
            ("x\n1\n0.1\nNaN\n-inf\n", np.array([1, 0.1, np.nan, -np.inf])),
            ("TRUE,false\n", np.array([[True, False]])),
            ("x\n", np.zeros(0)),
        ]:
            self.assert_same(self.loaded(self.write("t.csv", content)), expected)
        self.assertEqual(self.value(VECTOR, self.write("t.csv", "1,2,3\n")), [1, 2, 3])
        self.assertEqual(self.value("(x: i32) => x", self.write("t.csv", "n\n5\n")), 5)

    def test_what_is_skipped_is_noted(self) -> None:
        for note, content in [
            ("t.csv:1: skipped this line as a title", "Report\na,b\n1,2\n"),
            ("t.csv:3: skipped empty lines", "a\n1\n\n2\n"),
            ("skipped 1 empty columns", "1,,2\n"),
            ("numbers the rows", ",a\n0,5\n1,6\n"),
        ]:
            self.assertIn(note, self.hone("run", "-e", SAME, self.write("t.csv", content)).stderr)

    def test_doubtful_tables_are_refused(self) -> None:
        for cause, content in [
            ("t.csv:3: this row has 1 values", "a,b\n1,2\n3\n4,5\n"),
            ("t.csv:1: this row has 2 values", "1,2\n3,4,5\n6,7,8\n"),
            ("t.csv:2: column `b` is empty", "a,b,c\n1,,3\n"),
            ("t.csv:2: column `b` is empty", "a,b\n1,\n2,\n"),
            ("t.csv:1: `NA`", "NA\n1\n2\n"),
            ("t.csv:1: `$5`", "$5\n1\n2\n"),
            ("`x` in column 2 is not a number", "1,x\n2,3\n"),
            ("`5%`", "a,b\n5%,1\n"),
            ("one number or two", "price\n1,5\n2,25\n"),
            ("one number or two", "1,05\n2,25\n"),
            ("decimals or group thousands", 'a,b\n"1,234",5\n'),
            ("decimals or group thousands", "a;b\n1.234;5\n"),
            ("has a decimal comma", "a;b\n1,5;2.5\n"),
            ("not a number", "1,5 200,5\n"),
            ("never closed", 'a,b\n1,"2\n'),
            ("looks like a sum", "a,b\n1,2\nTotal,2\n"),
            ("it is empty", "\n"),
            ("a name or a damaged number", "level\nabout 1.5\n2\n3\n"),
            ("not a number", "level\n\uff11\n2\n"),
            ("no numbers", "a,b\nc,d\n"),
            ("not a text file", "1,2\n\0\0\0"),
        ]:
            with self.subTest(content):
                self.refused(cause, "run", "-e", MATRIX, self.write("t.csv", content))
        self.refused(
            "t.csv:2: 300 in column 1 does not fit u8", "run", "-e", "(x: u8[n]) => x", self.write("t.csv", "1\n300")
        )

    def test_round_trips(self) -> None:
        array = np.random.default_rng(1).normal(size=(5, 2)) * 1e9 ** np.arange(-2, 3)[:, None]
        for ending, delimiter in [("csv", ","), ("tsv", "\t"), ("txt", " ")]:
            self.hone("run", "-e", SAME, self.save(array), "-o", f"t.{ending}")
            self.assert_same(np.loadtxt(self.folder / f"t.{ending}", delimiter=delimiter), array)
            self.assert_same(self.loaded(f"t.{ending}"), array)
            np.savetxt(self.folder / f"t.{ending}", array, delimiter=delimiter, header="a b")
            self.assert_same(self.loaded(f"t.{ending}"), array)
        self.refused("at most two axes", "run", "-e", SAME, "[[[1]]]", "-o", "t.csv")


class Limits(FormatTest):
    def test_huge_files_are_refused_unread(self) -> None:
        for name in ["huge.csv", "huge.json"]:
            os.truncate(self.folder / self.write(name, ""), 2**40)
            self.refused("larger than the limit", "run", "-e", SAME, name)

    @unittest.skipIf(b"__asan_init" in HONE.read_bytes(), "AddressSanitizer cannot start under a cap on memory")
    def test_memory_cap(self) -> None:
        os.truncate(self.folder / self.write("huge.npy", ""), 2**32)
        for word, status, cause in [("huge.npy", 2, "allocate memory"), ("random:f64[999999999]", 1, "out of memory")]:
            cap = partial(resource.setrlimit, resource.RLIMIT_AS, (2**29, 2**29))
            self.assertIn(cause, self.hone("run", "-e", SAME, word, status=status, preexec_fn=cap).stderr)


class Pictures(FormatTest):
    def setUp(self) -> None:
        super().setUp()
        self.require(".png")
        try:
            from PIL import Image
        except ImportError:
            self.skipTest("Pillow is not installed")
        self.images = Image

    def picture_of(self, array: Any) -> Any:
        self.hone("run", "-e", SAME, self.save(array), "-o", "out.png")
        with self.images.open(self.folder / "out.png") as image:
            return np.array(image)

    def test_round_trips(self) -> None:
        for shape, code in [((3, 5), "u1"), ((3, 5), "u2"), ((3, 5, 2), "u1"), ((3, 5, 3), "u1"), ((3, 5, 4), "u1")]:
            pixels = np.random.default_rng(2).integers(2**16, size=shape).astype(code)
            self.images.fromarray(pixels).save(self.folder / "in.png")
            self.assert_same(self.loaded("in.png"), pixels)
            np.testing.assert_array_equal(self.picture_of(pixels), pixels)

    def test_palettes_and_grey(self) -> None:
        colours = self.images.fromarray(np.random.default_rng(3).integers(256, size=(4, 6, 3), dtype="u1")).quantize(8)
        colours.save(self.folder / "in.png")
        self.assert_same(self.loaded("in.png"), np.array(colours.convert("RGB")))
        np.testing.assert_allclose(self.loaded("in.png", MATRIX), np.array(colours.convert("L")), atol=1)

    def test_floats(self) -> None:
        lightness = self.picture_of(np.linspace(-5, 5, 50).reshape(1, 50)) @ [0.299, 0.587, 0.114]
        self.assertTrue(np.all(np.diff(lightness) > 0))
        self.assertEqual(self.picture_of([[np.nan, 1]])[0, 0].tolist(), [128] * 3)
        self.assertEqual(self.picture_of([[[0, 0.2, 1]]]).tolist(), [[[0, 51, 255]]])
        self.assertEqual(self.picture_of([[[-3, 51.2, 300]]]).tolist(), [[[0, 51, 255]]])

    def test_refusals(self) -> None:
        self.picture_of(np.eye(9))
        self.refused("cut short", "run", "-e", SAME, self.write("in.png", (self.folder / "out.png").read_bytes()[:60]))
        self.refused("in.png: PNG error", "run", "-e", SAME, self.write("in.png", "just some text"))
        self.refused("but the result is i64[2]", "run", "-e", SAME, "[1,2]", "-o", "out.png")


class Sound(FormatTest):
    def setUp(self) -> None:
        super().setUp()
        self.require(".wav")
        self.samples = struct.pack("<4h", 16384, -32768, 0, 8192)
        with wave.open(str(self.folder / "in.wav"), "wb") as sound:
            sound.setparams((2, 2, 22050, 0, "NONE", ""))
            sound.writeframes(self.samples)

    def test_reading(self) -> None:
        self.assert_same(self.loaded("in.wav"), np.array([[0.5, -1], [0, 0.25]], "f4"))
        self.assertEqual(self.value(VECTOR, "in.wav"), [-0.25, 0.125])
        self.refused("not as u8", "run", "-e", "(x: u8[n]) => x", "in.wav")
        self.refused("cannot read it as sound", "run", "-e", SAME, self.write("bad.wav", "RIFF"))

    def test_writing_keeps_the_rate(self) -> None:
        self.hone("run", "-e", "(x: i16[n, c]) => x", "in.wav", "-o", "out.wav")
        with wave.open(str(self.folder / "out.wav")) as sound:
            self.assertEqual((sound.getframerate(), sound.readframes(9)), (22050, self.samples))
        self.hone("run", "-e", SAME, "[0.1,-2.5]", "-o", "out.wav")
        self.assertEqual(self.value(SAME, "out.wav"), [0.1, -2.5])
        self.refused("but the result is i64[1]", "run", "-e", SAME, "[1]", "-o", "out.wav")


if __name__ == "__main__":
    unittest.main()
