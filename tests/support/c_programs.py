"""Compiles and runs C programs as a user of the built library would, for tests."""

import subprocess
from pathlib import Path

from support.command import BUILD, ROOT, CommandTest

STRICT = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def cmake_setting(name: str) -> str:
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    return next(line.split("=", 1)[1] for line in lines if line.startswith(f"{name}:"))


class ProgramTest(CommandTest):
    def compile(self, *words: str | Path, compiler: str = "") -> None:
        command = [compiler or cmake_setting("CMAKE_C_COMPILER"), *STRICT, *words, "-lm"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr[:4000])

    def compile_with_library(self, *words: str) -> None:
        sanitizers = cmake_setting("HONE_SANITIZE")
        flags = [f"-fsanitize={sanitizers}"] if sanitizers else []
        self.compile(*flags, f"-I{ROOT}/include", *words, BUILD / "libhone.a", "-pthread", "-ldl")

    def output_of(self, program: str | Path, *words: str | Path) -> list[str]:
        command = [self.folder / program, *words]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=120, check=False
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout.splitlines()
