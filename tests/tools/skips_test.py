"""Runs tools/skips.py on the log of a small CTest project."""

import subprocess
import sys
import unittest

from support.command import ROOT, CommandTest

PYTHON_TEST = """
import sys, unittest
class Test(unittest.TestCase):
    def test_what_is_skipped(self): self.skipTest(sys.argv[-1])
unittest.main(argv=sys.argv[:-1])
"""


class Skips(CommandTest):
    def verdict(self, *command: str, ci: str = "true") -> int:
        words = " ".join(f"[=[{word}]=]" for word in command)
        self.write("CTestTestfile.cmake", f"add_test(first true)\nadd_test(second {words})\n")
        subprocess.run(["ctest"], cwd=self.folder, capture_output=True, check=False)
        checker = [sys.executable, ROOT / "tools/skips.py", self.folder]
        done = subprocess.run(checker, env={**self.environment, "CI": ci}, capture_output=True, text=True, check=False)
        self.assertEqual(done.stderr, "")
        return done.returncode

    def test_only_a_missing_gpu_excuses(self) -> None:
        script = [sys.executable, self.write("t.py", PYTHON_TEST)]
        for status, command in [
            (0, ["echo", "3 passed, 0 failed"]),
            (0, ["echo", "skipped: this machine has no CUDA device"]),
            (0, [*script, "-v", "needs a GPU"]),
            (0, ["printf", "skipped: needs a GPU\n[  SKIPPED ] t\n[  SKIPPED ] t\n"]),
            (1, ["echo", "skipped: NVRTC is not installed"]),
            (1, ["echo", "3 passed, 0 failed, 2 skipped"]),
            (1, ["echo", "[  SKIPPED ] t"]),
            (1, [*script, "-v", "needs JAX"]),
            (1, [*script, "needs a GPU"]),
        ]:
            self.assertEqual(self.verdict(*command), status, command)
        self.assertEqual(self.verdict("echo", "skipped: needs JAX", ci=""), 0)


if __name__ == "__main__":
    unittest.main()
