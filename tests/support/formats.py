"""What the tests of file formats share."""

import importlib
import io
from typing import Any

import numpy as np
from support.command import CommandTest

SAME = "x => x"
MATRIX = "(x: f64[h, w]) => x"
VECTOR = "(x: f64[n]) => x"
ROW = "struct Row { x: f64, y: i64 }\nfn rows(t: Row[n]) -> Row[n] { return t; }\n"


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

    def require_encodings(self) -> None:
        done = self.hone("run", "-e", SAME, self.write("zero.csv", b"\1\0\2"), status=2)
        if "no support" in done.stderr:
            self.skipTest(done.stderr)

    def library(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except ImportError:
            self.skipTest(f"{name} is not installed")

    def run_rows(self, word: str, *more: str) -> str:
        """What a function of an array of structs, with the fields `x: f64` and `y: i64`, prints."""
        return self.hone("run", self.write("rows.hone", ROW), "rows", word, *more).stdout.strip()

    def notes(self, word: str, function: str = SAME) -> str:
        return self.hone("run", "-e", function, word).stderr
