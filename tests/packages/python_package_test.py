"""Builds the Python package's wheel from a git URL, installs it, and runs the manual's examples and its own tests."""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support.command import BUILD, ROOT, SLOW
from support.packages import first_block, publish, run


class PythonPackage(unittest.TestCase):
    def test_installed_package(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            url = f"git+{publish(folder / 'repository')}#subdirectory=bindings/python"
            # Optimising would take most of this test's time.
            options = ["--no-deps", "--config-settings=cmake.build-type=None"]
            run(sys.executable, "-m", "pip", "wheel", *options, url, folder=folder)
            (wheel,) = folder.glob("hone-*-cp310-abi3-*.whl")
            run(sys.executable, "-m", "pip", "install", "--no-deps", "--target=packages", wheel.name, folder=folder)
            # With an empty cache, each device needs its compiler.
            environment = {**os.environ, "PYTHONPATH": str(folder / "packages"), "HONE_CACHE": str(folder / "cache")}
            jit_page = "".join(re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/jit.md").read_text()))
            for example in (first_block("python.md", "python"), first_block("../README.md", "python"), jit_page):
                printed = run(sys.executable, "-c", example, folder=folder, environment=environment)
                self.assertEqual(printed.splitlines(), re.findall(r"print.*  # (.*)", example))
            self.assertTrue((folder / "packages/hone/py.typed").exists())
            tests = ["discover", "-v", "-s", str(ROOT / "bindings/python/tests"), "-p", "*_test.py"]
            # What they print, with their skips, goes into this test's own output.
            subprocess.run([sys.executable, "-m", "unittest", *tests], cwd=folder, env=environment, check=True)
            with_mock = {**environment, "LD_LIBRARY_PATH": str(BUILD / "mock")}
            subprocess.run(
                [sys.executable, ROOT / "bindings/python/tests/streams_on_mock.py", "-v"], env=with_mock, check=True
            )
            with self.subTest("PyTorch"):
                python = sys.executable if importlib.util.find_spec("torch") else BUILD / "pytorch/bin/python"
                if not Path(python).exists():
                    self.skipTest("needs PyTorch, or micromamba to install it")
                script = ROOT / "bindings/python/tests/pytorch_on_host.py"
                subprocess.run([python, script, "-v"], cwd=folder, env=environment, check=True)


if __name__ == "__main__":
    if not SLOW:
        print("skipped: needs HONE_SLOW=1")
        sys.exit(77)
    unittest.main()
