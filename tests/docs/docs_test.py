"""Runs the manual's `console` blocks, with the programs that its pages show, and follows its links."""

import os
import re
import subprocess
import unittest

from support.command import BUILD, ROOT, SLOW, CommandTest

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SKETCH_PAGES = [ROOT / "docs/synthesis.md", ROOT / "docs/stencils.md"]
HAS_PROVER = any(BUILD.glob("libhone_check.*"))


class Manual(CommandTest):
    def test_commands_print_what_is_shown(self) -> None:
        environment = {**self.environment, "HONE_DEVICE": "cpu", "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}
        commands = []
        for page in [
            ROOT / "README.md",
            ROOT / "docs/command.md",
            ROOT / "docs/speed.md",
            *(SKETCH_PAGES if HAS_PROVER else []),
        ]:
            text = page.read_text()
            for program, name in re.findall(r"(?ms)^```hone\n(// (\w+\.hone)\n.*?)^```", text):
                self.write(name, program)
            for block in re.findall(r"(?ms)^```console\n(.*?)^```", text):
                commands += re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block)
        self.assertGreater(len(commands), 10)
        for command, shown in commands:
            with self.subTest(command):
                done = subprocess.run(
                    command, shell=True, cwd=self.folder, env=environment, capture_output=True, text=True
                )
                if "this build has no support" in done.stderr:
                    self.skipTest(done.stderr)
                self.assertEqual((done.returncode, done.stdout + done.stderr), (0, shown))

    @unittest.skipUnless(SLOW, "needs HONE_SLOW=1")
    def test_examples_and_the_demo_make_their_pictures(self) -> None:
        self.environment["HONE_DEVICE"] = "cpu"
        for name in ["demo", "examples"]:
            (self.folder / name).symlink_to(ROOT / name)
        for command in re.findall(r"`hone (run [^`]*)`", (ROOT / "docs/examples.md").read_text()):
            self.hone(*command.split())
        demo = [str(BUILD / "demo"), "demo/heat.hone", "demo.png", "profile.html"]
        self.assertIn(b"GB/s", subprocess.check_output(demo, cwd=self.folder, env=self.environment))
        self.assertEqual(len(list(self.folder.glob("*.png"))), 8)

    def test_the_numerical_library_does_what_is_shown(self) -> None:
        for name in ["fft", "linalg", "sparse", "random", "signal", "segments"]:
            with self.subTest(name):
                program = re.findall(r"(?ms)^```hone\n(.*?)^```", (ROOT / f"docs/{name}.md").read_text())[0]
                self.hone("test", self.write("page.hone", program), "--device", "ref")

    def test_links_lead_somewhere(self) -> None:
        for page in PAGES:
            prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
            for target in re.findall(r"\]\(([\w./-]+)[#)]", prose):
                with self.subTest(page=page.name, target=target):
                    self.assertTrue((page.parent / target).exists())


if __name__ == "__main__":
    unittest.main()
