"""Pictures and sounds, against Pillow and Python's wave module."""

import os
import struct
import unittest
import wave
from typing import Any

import numpy as np
from support.formats import MATRIX, SAME, VECTOR, FormatTest


class Pictures(FormatTest):
    def setUp(self) -> None:
        super().setUp()
        self.require(".png")
        self.images = self.library("PIL.Image")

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

    def test_values_above_one_do_not_darken_the_rest(self) -> None:
        for peak in [1.02, 2, 50, np.inf]:
            colours = np.full((2, 2, 3), 0.2)
            colours[0, 0, 0] = peak
            self.assertEqual(self.picture_of(colours)[0].tolist(), [[255, 51, 51], [51, 51, 51]])
        self.assertIn("clipped 1 values to 0..1", self.hone("run", "-e", SAME, "in.npy", "-o", "out.png").stderr)
        glow = 200 * np.exp(-(np.linspace(-9, 9, 90) ** 2)).reshape(1, 30, 3)
        for levels in [glow, np.array([[[0.0, 1, 5]]])]:
            np.testing.assert_array_equal(self.picture_of(levels), levels.round())

    def test_jpeg(self) -> None:
        self.require(".jpg")
        ramp = np.fromfunction(lambda i, k, c: 3 * i + 2 * k + 30 * c, (16, 24, 3)).astype("u1")
        for pixels, options in [(ramp, {}), (ramp, {"progressive": True}), (ramp[..., 0], {})]:
            self.images.fromarray(pixels).save(self.folder / "in.jpg", **options)
            with self.images.open(self.folder / "in.jpg") as image:
                np.testing.assert_allclose(self.loaded("in.jpg"), np.array(image).astype(int), atol=2)
                np.testing.assert_allclose(self.loaded("in.jpg", MATRIX), np.array(image.convert("L")), atol=2)
            self.hone("run", "-e", SAME, self.save(pixels), "-o", "out.jpeg")
            with self.images.open(self.folder / "out.jpeg") as image:
                np.testing.assert_allclose(np.array(image).astype(int), pixels, atol=6)
        content = (self.folder / "in.jpg").read_bytes()
        self.assert_same(self.loaded(self.write("misnamed.png", content)), self.loaded("in.jpg"))
        self.refused("cut short", "run", "-e", SAME, self.write("cut.jpg", content[:-20]))
        self.refused("no alpha", "run", "-e", SAME, "[[[1,2,3,4]]]", "-o", "out.jpg")
        for orientation in range(1, 9):
            exif = self.images.Exif()
            exif[0x112] = orientation
            self.images.fromarray(ramp).save(self.folder / "in.jpg", exif=exif)
            with self.images.open(self.folder / "in.jpg") as image:
                upright = self.library("PIL.ImageOps").exif_transpose(image)
            np.testing.assert_allclose(self.loaded("in.jpg"), np.array(upright).astype(int), atol=2)

    def test_all_outputs_or_none(self) -> None:
        self.write("a.json", "old")
        self.refused("a picture is", "run", "-e", "x => (x, x, x)", "[1]", "-o", "a.json", "-o", "c.npy", "-o", "b.png")
        self.assertEqual((os.listdir(self.folder), (self.folder / "a.json").read_text()), (["a.json"], "old"))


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

    def test_rates(self) -> None:
        self.hone("run", "-e", "(x: i16[n, c]) => x", "in.wav", "-o", "slow.wav", "--rate", "8000")
        with wave.open(str(self.folder / "slow.wav")) as sound:
            self.assertEqual(sound.getframerate(), 8000)
        self.refused(
            "slow.wav has a sample rate of 8000 Hz, but in.wav has 22050",
            "run",
            "-e",
            "(a, b) => a + b",
            "in.wav",
            "slow.wav",
        )
        self.refused("whole number", "run", "-e", SAME, "in.wav", "-o", "out.wav", "--rate", "44.1")
        self.refused("needs an output that is a sound", "run", "-e", SAME, "in.wav", "--rate", "8000")

    def test_other_containers_and_their_truncation(self) -> None:
        tone = (9000 * np.sin(np.arange(200_000) / 9)).astype("i2")
        for name, start, error in [
            ("t.wav", b"RIFF", 0),
            ("t.flac", b"fLaC", 0),
            ("t.aiff", b"FORM", 0),
            ("t.ogg", b"OggS", 900),
        ]:
            self.hone("run", "-e", SAME, self.save(tone), "-o", name)
            content = (self.folder / name).read_bytes()
            self.assertTrue(content.startswith(start))
            np.testing.assert_allclose(
                self.loaded(self.write("unnamed", content), "(x: i16[n]) => x"), tone, atol=error
            )
            for length in [len(content) * 3 // 4, len(content) - 2]:
                with self.subTest(name, length=length):
                    self.refused("cut short", "run", "-e", "x => len(x)", self.write(name, content[:length]))
        self.hone("run", "-e", "n => fill(n, 0.0)", "1000000", "-o", "silence.flac")
        self.assertEqual(self.value("x => len(x)", "silence.flac"), 1000000)
        self.assertIn("clipped 1 samples", self.hone("run", "-e", SAME, "[0.5,-3]", "-o", "t.flac").stderr)
        self.assertEqual(self.value(SAME, "t.flac"), [0.5, -1])

    def test_a_stream_need_not_know_its_size(self) -> None:
        content = (self.folder / "in.wav").read_bytes()
        for size in [0xFFFFFFFF, 0x7FFFF000]:
            unknown = struct.pack("<I", size)
            streamed = content[:4] + unknown + content[8:40] + unknown + content[44:]
            self.assertEqual(self.value(VECTOR, self.write("streamed.wav", streamed)), [-0.25, 0.125])
        unfinished = content[:4] + bytes(4) + content[8:40] + bytes(4) + content[44:] * 999
        self.refused("never finished", "run", "-e", VECTOR, self.write("unfinished.wav", unfinished))


if __name__ == "__main__":
    unittest.main()
