"""Builds a program outside the checkout against an installation, the packages, and a git URL."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support.command import BUILD, ROOT, SLOW

DEVICES = os.environ.get("HONE_TEST_DEVICES", "cpu opencl vulkan").split()
DEVICES = [name for name in DEVICES if not name.startswith("vulkan") or (BUILD / "libhone_glsl.so").exists()]


class Installation(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        shutil.copytree(ROOT / "tests/packages/consumer", self.folder / "consumer")

    def output(self, *words: str | Path) -> str:
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, f"{words}: {done.stdout} {done.stderr}")
        return done.stdout

    def check_with_cmake(self, option: str) -> None:
        build = tempfile.mkdtemp(dir=self.folder)
        self.output("cmake", "-S", "consumer", "-B", build, option)
        self.output("cmake", "--build", build, "--parallel", "2", "--target", "with_shared", "with_static")
        for program in ["with_shared", "with_static"]:
            self.assertEqual(self.output(f"{build}/{program}"), "14\n")

    def check_prefix(self, prefix: Path) -> None:
        self.assertTrue((prefix / "share/man/man1/hone.1").exists())
        self.check_with_cmake(f"-DCMAKE_PREFIX_PATH={prefix}")
        description = next(prefix.rglob("hone.pc"))
        flags = shlex.split(self.output("pkg-config", "--cflags", "--libs", description))
        self.output("cc", "consumer/main.c", *flags, f"-Wl,-rpath,{description.parents[1]}", "-o", "program")
        for device in DEVICES:
            uncached = ["env", f"HONE_CACHE={os.devnull}"]
            self.assertEqual(self.output(*uncached, "./program", device), "14\n")
            words = ["run", "-e", "x => sum(x * x)", "[1,2]", "--device", device]
            self.assertEqual(self.output(*uncached, prefix / "bin/hone", *words), "5\n")

    def test_install(self) -> None:
        self.output("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.check_prefix((self.folder / "first").rename(self.folder / "moved"))

    def test_libraries_export_exactly_the_public_api(self) -> None:
        for library, table in [("libhone.so", "-D"), ("libhone.a", "-g"), ("libhone_check.so", "-D")]:
            is_prover = "check" in library
            if is_prover and not (BUILD / library).exists():
                continue
            headers = [path for path in ROOT.glob("include/*.h") if ("check" in path.name) == is_prover]
            headers = [path for path in headers if path.name != "hone_mpi.h"]
            declared = re.findall(r"(?m)^HONE_API[^;]*?(hone_\w+)\)?\(", "".join(path.read_text() for path in headers))
            exported = re.findall(r"(?m)^\w+ \w (\S+)$", self.output("nm", table, "--defined-only", BUILD / library))
            self.assertEqual(set(exported), set(declared), library)

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_packages(self) -> None:
        self.output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder, "-G", "TGZ;DEB")
        self.output("dpkg-deb", "--extract", next(self.folder.glob("*.deb")), "root")
        self.check_prefix(self.folder / "root/usr")
        tarball = next(self.folder.glob("*.tar.gz"))
        self.output("tar", "xf", tarball)
        self.check_prefix(self.folder / tarball.name.removesuffix(".tar.gz"))

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_fetch_content(self) -> None:
        shutil.copytree(ROOT, self.folder / "hone", ignore=lambda folder, names: unwanted(Path(folder), names))
        git = ["git", "-C", "hone", "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for words in ["init --initial-branch main", "add .", "commit --no-gpg-sign --message sources"]:
            self.output(*git, *words.split())
        self.check_with_cmake(f"-DHONE_URL=file://{self.folder}/hone")


def unwanted(folder: Path, names: list[str]) -> list[str]:
    return [name for name in names if name == ".git" or (folder / name / "CMakeCache.txt").exists()]


if __name__ == "__main__":
    unittest.main()
