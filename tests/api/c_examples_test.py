"""The C programs in the docs and in examples/ do what they say."""

import os
import re
import shutil
import subprocess
import time
import unittest
import wave

import numpy as np
from support.c_programs import ProgramTest
from support.command import BUILD, ROOT

SYNTH = ROOT / "examples/synth.hone"
# A program is a C block with `main`, and then a text block with its output.
PROGRAM = re.compile(r"```c\n((?:(?!```).)*int main.*?)```\s*```text\n(.*?)```", re.DOTALL)


class ExamplesTest(ProgramTest):
    def test_the_tutorial_s_programs_print_what_it_shows(self) -> None:
        page = (ROOT / "docs/c-tutorial.md").read_text()
        programs = PROGRAM.findall(page)
        self.assertEqual(len(programs), page.count("int main"))
        self.environment["HONE_DEVICE"] = "cpu"
        for source, output in programs:
            with self.subTest(output):
                self.compile_with_library(self.write("example.c", source), "-o", "example")
                self.assertEqual(self.output_of("example"), output.splitlines())

    def test_the_build_page_s_program_prints_what_it_shows(self) -> None:
        page = (ROOT / "docs/building-ahead.md").read_text()
        self.hone("build", self.write("sound.hone", page.split("```hone\n")[1].split("```")[0]), "-o", "out")
        [(source, output)] = PROGRAM.findall(page)
        self.compile(self.write("main.c", source), "out/sound.c", "-o", "main")
        self.assertEqual(self.output_of("main"), output.splitlines())

    def test_the_header_serves_c_plus_plus(self) -> None:
        compiler = shutil.which("g++") or shutil.which("clang++")
        if not compiler:
            self.skipTest("no C++ compiler is installed")
        source = '#include <hone.h>\nhone_value f(hone_value x) { return hone_apply("dot", hone_share(x), x); }'
        flags = ["-std=c++11", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}/include"]
        subprocess.run([compiler, *flags, self.folder / self.write("use.cpp", source)], check=True)

    def example(self, name: str) -> str:
        if not (BUILD / "examples" / name).exists():
            self.skipTest(f"{name} was left out of the build, for want of its library")
        return str(BUILD / "examples" / name)

    def test_the_synthesiser_renders_its_tune(self) -> None:
        self.output_of(self.example("synth_wav"), SYNTH, "tune.wav")
        with wave.open(str(self.folder / "tune.wav")) as file:
            self.assertEqual((file.getframerate(), file.getnframes()), (48000, 5 * 48000))
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        first_note = np.abs(np.fft.rfft(samples[:8000], 48000))
        self.assertAlmostEqual(int(first_note.argmax()), 110, delta=1)
        self.assertTrue(0.1 < np.abs(samples).max() < 0.99)
        # After the last note only the delay sounds: the same again every quarter of a second, at 0.4 of the level.
        np.testing.assert_allclose(samples[-12000:], 0.4 * samples[-24000:-12000], atol=1e-4)
        self.assertGreater(np.abs(samples[-12000:]).max(), 1e-3)

    def test_the_synthesiser_plays_through_jack(self) -> None:
        client = self.example("synth_jack")
        if not shutil.which("jackd"):
            self.skipTest("jackd is not installed")
        name = f"hone_test_{os.getpid()}"
        self.environment |= {"JACK_DEFAULT_SERVER": name, "JACK_NO_AUDIO_RESERVATION": "1"}
        command = ["jackd", "--no-realtime", "--name", name, "-d", "dummy", "-r", "48000", "-p", "1024"]
        with (self.folder / "jackd.log").open("w") as log:
            server = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)
        for _ in range(100):
            done = subprocess.run(
                [client, SYNTH, "1"], env=self.environment, capture_output=True, text=True, timeout=60, check=False
            )
            if "no JACK server" not in done.stderr or server.poll() is not None:
                break
            time.sleep(0.1)
        played = re.search(r"played (\d+) samples with a peak of (\S+)", done.stdout)
        assert played, done.stderr + (self.folder / "jackd.log").read_text()
        self.assertGreater(int(played[1]), 4096)
        self.assertTrue(0.05 < float(played[2]) < 1)


if __name__ == "__main__":
    unittest.main()
