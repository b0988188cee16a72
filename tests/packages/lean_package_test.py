"""Requires the Lean package from a git URL, then runs its manual's first example, its tests and its examples."""

import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from support.command import BUILD, ROOT, SLOW
from support.packages import first_block, publish, run

VERSION = (ROOT / "bindings/lean/lean-toolchain").read_text().strip().partition(":v")[2]
TOOLCHAIN = BUILD / f"lean-{VERSION}"


class LeanPackage(unittest.TestCase):
    def test_required_package(self) -> None:
        environment = {
            **os.environ,
            "PATH": f"{os.environ['PATH']}{os.pathsep}{TOOLCHAIN / 'bin'}",
            "HONE_DEVICE": "cpu",
            # Optimising would take most of this test's time.
            "CMAKE_BUILD_TYPE": "None",
        }
        if not shutil.which("lake", path=environment["PATH"]):
            run("micromamba", "create", "-y", "-p", TOOLCHAIN, "-c", "conda-forge", f"lean4={VERSION}", folder=BUILD)
        with tempfile.TemporaryDirectory() as scratch:
            project = Path(scratch, "first")
            project.mkdir()
            url = publish(Path(scratch, "repository"))
            example = first_block("lean.md", "lean")
            (project / "lakefile.toml").write_text(first_block("lean.md", "toml").replace("URL", url))
            (project / "Main.lean").write_text(example)
            shutil.copy(ROOT / "bindings/lean/lean-toolchain", project)

            def lake(*words: str) -> str:
                return run("lake", "--quiet", *words, folder=project, environment=environment)

            lake("build", "--wfail", "first", "hone/tests", "hone/oscillator", "hone/profile", "hone/bench")
            self.assertEqual(lake("exe", "first").splitlines(), re.findall(r"  -- (.*)", example))
            # PoCL takes minutes to build these kernels, so `opencl` runs only where it is asked for.
            for device in os.environ.get("HONE_TEST_DEVICES", "ref cpu").split():
                with self.subTest(device):
                    self.assertIn("all tests passed", lake("exe", "hone/tests", device))
            self.assertIn("with 0 copies", lake("exe", "hone/oscillator"))
            lake("exe", "hone/profile", "10000", "3")
            self.assertIn("mark/computed", (project / "profile.csv").read_text())


if __name__ == "__main__":
    if not SLOW:
        print("skipped: needs HONE_SLOW=1")
    elif shutil.which("lake") or TOOLCHAIN.exists() or shutil.which("micromamba"):
        unittest.main()
    else:
        print("skipped: needs Lean's lake, or micromamba to install it")
    sys.exit(77)
