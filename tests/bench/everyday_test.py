"""Runs the everyday programs beside JAX at a small scale, for their results and not their times."""

import re
import shutil
import subprocess
import sys
import unittest

from support.command import BUILD, ROOT, SLOW, CommandTest


class Everyday(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        package = shutil.copytree(ROOT / "bindings/python/hone", self.folder / "hone")
        for library in [BUILD / "libhone.so", *BUILD.glob("py/hone/_native*.so")]:
            shutil.copy(library, package)
        for script in ["everyday.py", "beside_jax.py"]:
            shutil.copy(ROOT / "bench" / script, self.folder)
        self.source = (ROOT / "bench/everyday.hone").read_text()

    def ratios(self, source: str, *names: str, status: int = 0) -> dict[str, str]:
        self.write("everyday.hone", source)
        words = [sys.executable, "everyday.py", "cpu", "--scale", "0.013", *names]
        done = subprocess.run(words, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        rows = [line.split("|") for line in done.stdout.splitlines()[2:]]
        return {row[1].strip(): row[4].strip() for row in rows}

    def test_every_program_agrees_with_jax(self) -> None:
        self.assertEqual(list(self.ratios(self.source)), [*re.findall(r"(?m)^fn (\w+)", self.source), "geometric mean"])

    def test_a_wrong_result_has_no_ratio(self) -> None:
        wrong = self.source.replace("for s in 0..n", "for s in 1..n")
        self.assertEqual(self.ratios(wrong, "gram", status=1), {"gram": "results differ"})


if __name__ == "__main__":
    if not SLOW:
        print("skipped: needs HONE_SLOW=1")
        sys.exit(77)
    unittest.main()
