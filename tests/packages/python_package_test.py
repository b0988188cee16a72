"""Installs the Python package from a git URL, then runs its manual's first example and its own tests."""

import os
import re
import sys
import tempfile
import unittest
from pathlib import Path

from support.command import ROOT, SLOW
from support.packages import first_block, publish, run


class PythonPackage(unittest.TestCase):
    def test_installed_package(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            url = f"git+{publish(folder / 'repository')}#subdirectory=bindings/python"
            # Optimising would take most of this test's time.
            options = ["--no-deps", "--target=packages", "--config-settings=cmake.build-type=None"]
            run(sys.executable, "-m", "pip", "install", *options, url, folder=folder)
            # With an empty cache, each device needs its compiler.
            environment = {**os.environ, "PYTHONPATH": str(folder / "packages"), "HONE_CACHE": str(folder / "cache")}
            example = first_block("python.md", "python")
            printed = run(sys.executable, "-c", example, folder=folder, environment=environment)
            self.assertEqual(printed.splitlines(), re.findall(r"  # (.*)", example))
            self.assertTrue((folder / "packages/hone/py.typed").exists())
            tests = ["discover", "-v", "-s", str(ROOT / "bindings/python/tests"), "-p", "*_test.py"]
            run(sys.executable, "-m", "unittest", *tests, folder=folder, environment=environment)


if __name__ == "__main__":
    if not SLOW:
        print("skipped: needs HONE_SLOW=1")
        sys.exit(77)
    unittest.main()
