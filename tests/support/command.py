"""Runs the built `hone` command in a scratch folder, for tests."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HONE_BUILD", ROOT / "build")).resolve()
HONE = BUILD / "hone"
SLOW = os.environ.get("HONE_SLOW") == "1"


class CommandTest(unittest.TestCase):
    """Each test has an empty folder with a space in its name, and the default device is `ref`."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="hone test ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.environment = {**os.environ, "HONE_DEVICE": "ref"}

    def write(self, name: str, content: str | bytes) -> str:
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def hone(self, *words: str, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
        done = subprocess.run([HONE, *words], cwd=self.folder, env=self.environment, errors="replace", **options)
        self.assertEqual(done.returncode, status, f"{words}: {done.stdout} {done.stderr}")
        return done

    def value(self, function: str, *words: str) -> Any:
        """The one result of `hone run -e`."""
        return json.loads(self.hone("run", "-e", function, *words).stdout)

    def refused(self, cause: str, *words: str, status: int = 2) -> None:
        done = self.hone(*words, status=status)
        self.assertIn(cause, done.stderr)
        self.assertEqual(done.stdout, "")
