"""The command line: arguments, results, exit statuses, `hone test`, and outputs that survive failures."""

import json
import os
import pty
import resource
import select
import signal
import subprocess
import unittest

from support.command import HONE, CommandTest

PROGRAM = """
struct Point { x: f32, y: i32 }
fn main(x: f32[n]) -> f32 { return sum(x); }
fn pair(a: i32, b: f64[n]) -> (i32, f64[n]) { return (a + 1, b / 3); }
fn at(x: i32[n], i: i64) -> i32 { return x[i]; }
fn moved(p: Point, t: (f32, i32)) -> Point { let (dx, dy) = t; return Point(p.x + dx, p.y + dy); }
fn all_moved(ps: Point[n]) -> Point[n] { return map(ps, p => Point(p.x + 1, p.y + 1)); }
fn scaled<T>(x: T[n], k: T) -> T[n] { return x * k; }
fn spin(n: i64) -> i64 { var v = 1; for i in 0..n { v = v * v + i; } return v; }
"""


class ProgramTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("p.hone", PROGRAM)

    def lines(self, *words: str) -> list[str]:
        return self.hone("run", "p.hone", *words).stdout.splitlines()


class Usage(ProgramTest):
    def test_help_and_version(self) -> None:
        self.assertRegex(self.hone("--version").stdout, r"^hone \d+\.\d+\.\d+\n$")
        for name in ["run", "test", "emit", "devices"]:
            self.assertIn(name, self.hone("--help").stdout)
            self.assertIn(f"usage: hone {name}", self.hone(name, "--help").stdout)

    def test_wrong_calls(self) -> None:
        self.refused("usage")
        self.refused("no command", "walk")
        self.refused("hone run p.hone", "p.hone")
        self.refused("give a file", "run")
        self.refused("no option --fast", "run", "p.hone", "--fast")
        self.refused("no option --target", "run", "p.hone", "--target", "c")
        self.refused("needs a value", "run", "p.hone", "-o")
        self.refused("twice", "run", "p.hone", "--device=ref", "--device", "ref")
        self.refused("absent.hone", "run", "absent.hone")
        self.refused("takes 2 arguments (a: i32", "run", "p.hone", "pair", "1")
        self.refused("`piar` is neither JSON nor a file", "run", "p.hone", "piar")
        self.refused("no function `f`", "run", self.write("empty.hone", ""), "f")

    def test_devices(self) -> None:
        self.assertRegex(self.hone("devices").stdout, r"(?m)^ref .*\(default\)$")
        self.assertRegex(self.hone("devices").stdout, r"(?m)^cpu ")
        self.assertRegex(self.hone("devices").stdout, r"(?m)^cuda:0 |the device cuda\S* is not available: .")
        self.refused("abacus", "run", "p.hone", "[1]", "--device", "abacus")
        self.environment["HONE_DEVICE"] = "abacus"
        self.refused("abacus", "run", "p.hone", "[1]")
        self.assertEqual(self.lines("[1,2]", "--device", "cpu", "--exact"), ["3"])

    def test_errors_show_their_place(self) -> None:
        failed = self.hone("run", "p.hone", "at", "[1,2]", "2", status=1)
        self.assertRegex(failed.stderr, r"^p\.hone:5:\d+: error: .*bounds.*\nfn at.*\n *\^\n$")
        self.refused("bad.hone:2:", "run", self.write("bad.hone", "fn main() -> i32 {\n  return 1.5;\n}"))

    def test_emit(self) -> None:
        for target, word in [("ir", "f32"), ("c", "float"), ("cuda", "__global__"), ("opencl", "kernel")]:
            self.assertIn(word, self.hone("emit", "p.hone", "main", "--target", target).stdout)
        self.assertIn("f64", self.hone("emit", "p.hone", "scaled", "random:f64[1]", "2", "--target", "ir").stdout)
        self.refused("--target", "emit", "p.hone", "main")
        self.refused("cobol", "emit", "p.hone", "main", "--target", "cobol")

    def test_source_as_editors_save_it(self) -> None:
        source = "\ufeff// größer\r\n// test: main -> 1.5\r\nfn main() -> f32 {\r\n\treturn 1.5;\r\n}\r\n"
        self.environment["LC_ALL"] = "de_DE.UTF-8"
        self.assertEqual(self.hone("run", self.write("my program.hone", source)).stdout, "1.5\n")
        self.assertEqual(self.hone("test", "my program.hone").stdout, "1 passed, 0 failed\n")


class Arguments(ProgramTest):
    def test_entry_and_tuple_results(self) -> None:
        self.assertEqual(self.lines("[0.5, 2]"), ["2.5"])
        self.assertEqual(self.lines("pair", "-7", "[1,NaN,-Infinity]"), ["-6", "[0.3333333333333333,NaN,-Infinity]"])
        self.assertEqual(self.lines("-e", "x => main(f32(x)) * 2", "[1,2.0]"), ["6"])

    def test_untyped_json_loses_no_digits(self) -> None:
        self.assertEqual(self.value("x => x / 2", "[7]"), [3])
        self.assertEqual(self.value("x => x / 3", "[1,2.5]"), [1 / 3, 2.5 / 3])
        self.assertEqual(self.value("x => x / 3", "0.1"), 0.1 / 3)
        self.assertEqual(self.value("x => x / 3", self.write("x.json", "[0.1]")), [0.1 / 3])
        self.assertEqual(self.value("max", "0.123456789012", "0"), 0.123456789012)
        self.assertEqual(self.value("(k, x) => k + 0 * x", "0.123456789012", "random:f32[1]"), [0.12345679])
        self.assertEqual(self.value("(k, x) => k + 0 * x", "0.123456789012", "[1.0]"), [0.123456789012])
        self.assertEqual(self.value("x => !x", "[[true],[false]]"), [[False], [True]])
        self.assertEqual(self.value("dot", "[1,2]", "[3,4]"), 11)
        self.assertEqual(self.lines("scaled", "[0.5]", "-3"), ["[-1.5]"])

    def test_whole_numbers_are_exact(self) -> None:
        self.assertEqual(self.value("(x: u64) => x", "18446744073709551615"), 2**64 - 1)
        self.assertEqual(
            self.value("(x: i64[n]) => x", "[-9223372036854775808,9007199254740993.0,1e3,1200e-2,0e99]"),
            [-(2**63), 2**53 + 1, 1000, 12, 0],
        )
        misfits = [("u64", "18446744073709551616"), ("u8", "-1"), ("i8", "128"), ("i32", "1.5"), ("i64", "1e-1")]
        for name, word in [*misfits, ("i32", "NaN"), ("f32", "1e39"), ("bool", "1"), ("i32", "true")]:
            self.refused(f"{word} does not fit {name}", "run", "-e", f"(x: {name}) => x", word)

    def test_bad_json(self) -> None:
        for cause, word in [("column 4", "[1 2]"), ("the end", "[1,"), ("rank 1", "3"), ("nested", "[" * 9999)]:
            self.refused(cause, "run", "p.hone", word)
        self.refused("rows differ", "run", "-e", "x => x", "[[1,2],[3]]")
        self.refused("at most 8 axes", "run", "-e", "x => x", "[" * 9 + "1" + "]" * 9)

    def test_structs(self) -> None:
        self.assertEqual(self.lines("moved", '{"y":2,"x":0.5}', "[1,1]"), ['{"x":1.5,"y":3}'])
        self.assertEqual(self.lines("all_moved", '[[1,2],{"x":3,"y":4}]'), ['[{"x":2,"y":3},{"x":4,"y":5}]'])
        self.refused("an object with x, y", "run", "p.hone", "moved", '{"x":1,"z":2}', "[1,1]")
        self.lines("all_moved", self.write("in.csv", "name,y,x\na,1,0.5\n"), "-o", "out.csv")
        self.assertEqual((self.folder / "out.csv").read_text(), "x,y\n1.5,2\n")

    def test_random(self) -> None:
        words = ["run", "-e", "(a, b) => (a, b)", "random:f32[30,40]", "random:f32[30,40]"]
        printed = self.hone(*words).stdout
        self.assertEqual(printed, self.hone(*words).stdout)
        first, second = ([v for row in json.loads(line) for v in row] for line in printed.splitlines())
        self.assertNotEqual(first, second)
        self.assertTrue(len(first) == 1200 and min(first) >= 0 and max(first) < 1)
        self.assertAlmostEqual(sum(first) / 1200, 0.5, delta=0.05)
        self.assertEqual(set(self.value("x => x", "random:i8[5000]")), set(range(128)))
        for word in ["random:f8[2]", "random:f32[2", "random:f32[]", "random:f32[1,1,1,1,1,1,1,1,1]"]:
            self.refused("as in random:", "run", "-e", "x => x", word)
        self.refused("negative", "run", "-e", "x => x", "random:f32[-1]")
        self.refused("too large", "run", "-e", "x => x", "random:f32[99999999999,99999999999]")

    def test_standard_input(self) -> None:
        for content in ["[1,2]", "1\n2\n", "1\n2\n" + "0\n" * 5000]:
            self.assertEqual(self.hone("run", "p.hone", "-", input=content).stdout, "3\n")


class Outputs(ProgramTest):
    def test_each_output_takes_a_member(self) -> None:
        self.assertEqual(self.lines("pair", "1", "[3]", "-o", "a.json"), ["[1]"])
        self.assertEqual((self.folder / "a.json").read_text(), "2\n")
        self.refused("2 -o options", "run", "p.hone", "[1]", "-o", "b.json", "-o", "c.json")
        self.refused("named by two", "run", "p.hone", "pair", "1", "[3]", "-o", "b.json", "-o", "./b.json")
        self.refused("known endings", "run", "p.hone", "[1]", "-o", "b.xyz")
        self.refused("absent/", "run", "p.hone", "[1]", "-o", "absent/b.npy")
        self.assertEqual(sorted(os.listdir(self.folder)), ["a.json", "p.hone"])

    def test_replacing_keeps_links_and_modes(self) -> None:
        (self.folder / self.write("real.json", "old")).chmod(0o640)
        (self.folder / "link.json").symlink_to("real.json")
        self.lines("[4]", "-o", "link.json")
        self.assertEqual((self.folder / "real.json").read_text(), "4.0\n")
        self.assertEqual((self.folder / "real.json").stat().st_mode & 0o777, 0o640)

    def assert_old_file_kept(self) -> None:
        self.assertEqual((self.folder / "out.json").read_text(), "old")
        self.assertEqual(sorted(os.listdir(self.folder)), ["out.json", "p.hone"])

    def test_failures_keep_the_old_file(self) -> None:
        def limit_file_size() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.write("out.json", "old")
        self.hone("run", "p.hone", "at", "[1]", "5", "-o", "out.json", status=1)
        done = self.hone("run", "-e", "iota", "9999", "-o", "out.json", status=1, preexec_fn=limit_file_size)
        self.assertIn("cannot write out.json", done.stderr)
        self.assert_old_file_kept()
        with open("/dev/full", "w") as full:
            self.assertIn("standard output", self.hone("run", "p.hone", "[1]", status=1, stdout=full).stderr)

    def test_all_outputs_or_none(self) -> None:
        self.write("out.json", "old")
        words = ["run", "-e", "x => (x, x)", "[[[1]]]", "-o", "out.json"]
        self.refused("at most two axes", *words, "-o", "second.csv")
        with open("/dev/full", "w") as full:
            self.hone(*words, status=1, stdout=full)
        self.assert_old_file_kept()
        reader, writer = os.pipe()
        os.close(reader)
        self.hone(*words, status=-signal.SIGPIPE, stdout=writer)
        os.close(writer)
        self.assertEqual((self.folder / "out.json").read_text(), "[[[1]]]\n")

    def test_a_failed_rename_puts_the_old_files_back(self) -> None:
        self.write("out.json", "old")
        os.mkfifo(self.folder / "pipe.json")
        words = [str(HONE), "run", "-e", "n => (n, n, n, iota(n))", "99999"]
        outputs = ["-o", "blocked.json", "-o", "out.json", "-o", "new.json", "-o", "pipe.json"]
        with (
            subprocess.Popen(
                words + outputs, cwd=self.folder, env=self.environment, stderr=subprocess.DEVNULL
            ) as process,
            open(self.folder / "pipe.json") as pipe,
        ):
            (self.folder / "blocked.json").mkdir()
            pipe.read()
        self.assertEqual(process.returncode, 1)
        (self.folder / "blocked.json").rmdir()
        (self.folder / "pipe.json").unlink()
        self.assert_old_file_kept()

    def test_interrupted_write_keeps_the_old_file(self) -> None:
        self.write("out.json", "old")
        words = [str(HONE), "run", "-e", "x => x", "random:f64[5000000]", "-o", "out.json"]
        with subprocess.Popen(words, cwd=self.folder, env=self.environment) as process:
            while len(os.listdir(self.folder)) == 2 and process.poll() is None:
                select.select([], [], [], 0.005)
            process.terminate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assert_old_file_kept()

    def on_terminal(self, until: bytes, *words: str) -> tuple[bytes, int]:
        """What the command shows on a terminal, where Ctrl-C is typed when `until` appears, and its status."""
        child, terminal = pty.fork()
        if child == 0:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.chdir(self.folder)
            os.execve(HONE, [str(HONE), *words], {**self.environment, "TERM": "xterm"})
        shown = b""
        try:
            while until not in shown and select.select([terminal], [], [], 60)[0]:
                shown += os.read(terminal, 4096)
            os.write(terminal, b"\x03")
        except OSError:
            pass  # The command has ended.
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.close(terminal)
        return shown, status

    def test_terminal_shortens_arrays(self) -> None:
        shown, status = self.on_terminal(b"never", "run", "-e", "iota", "1000")
        self.assertIn(b"[0,1,2, ... ,997,998,999]", shown)
        self.assertEqual(status, 0)
        self.assertEqual(self.value("iota", "1000"), list(range(1000)))

    def test_terminal_shows_progress_and_ctrl_c_stops(self) -> None:
        shown, status = self.on_terminal(b"Ctrl-C stops", "run", "p.hone", "spin", str(10**15), "--device", "cpu")
        self.assertIn(b"running on cpu", shown)
        self.assertEqual(status, -signal.SIGINT)


class Expectations(CommandTest):
    def test_met(self) -> None:
        comments = [
            "test: pair 1 [3,NaN] -> 2 [1,NaN]",
            "test: main [1000.001] ~> 1000",
            "test: main [0.000001] ~> 0",
            "test: main [0.1] -> 0.100000001",
            "test: pair 1 [3e-9,1e-15] ~> 2 [1e-9,0]",
            "Test that a -> b, and check it",
            "// test: main [1] -> 2",
            'test: moved [1,1] [1,1] -> {"x":2,"y":2}',
            "test: at [1] 1 -> error bounds",
        ]
        source = PROGRAM + "".join(f"// {comment}\n" for comment in comments) + "/* // test: main [1] -> 2 */"
        self.assertEqual(self.hone("test", self.write("t.hone", source)).stdout, "7 passed, 0 failed\n")

    def test_unmet(self) -> None:
        for comment, cause in [
            ("test: main [1] -> 2", "got 1"),
            ("test: main [1.000001] -> 1", "got 1.000001"),
            ("test: main [1.0001] ~> 1", "got 1.0001"),
            ("test: main [NaN] ~> 1", "got NaN"),
            ("test: main [0] ~> 0.000009", "got 0"),
            ("test: main [0.001005] ~> 0.001", "got 0.001005"),
            ("test: pair 1 [3e-9,3e-9] ~> 2 [1e-9,0]", "got 2 [1e-9,1e-9]"),
            ("test: main [NaN] -> null", "got NaN"),
            ("test: main [1] ~> Infinity", "got 1"),
            ("test: main [1] -> [1]", "got 1"),
            ("test: pair 1 [3] -> 2", "got 2 [1]"),
            ("test: pair 1 [3] -> 2 [1,1]", "got 2 [1]"),
            ("test: main [1] -> error bounds", "expected an error"),
            ("test: at [1] 1 -> error return", "with `return`"),
            ("test: at [1] -> error argument", "expected a run-time error"),
            ("test: at [1] 1 -> 1", "bounds"),
            ("error: 3", "accepted"),
        ]:
            with self.subTest(comment):
                done = self.hone("test", self.write("t.hone", f"// {comment}{PROGRAM}"), status=1)
                self.assertEqual(done.stdout, "0 passed, 1 failed\n")
                self.assertTrue(done.stderr.startswith("t.hone:1:1: error: "))
                self.assertIn(cause, done.stderr)

    def test_typos_do_not_pass(self) -> None:
        self.refused("nothing was tested", "test", self.write("none.hone", "// a test of main" + PROGRAM))
        good = "// test: main [1] -> 1\n"
        self.hone("test", "none.hone", self.write("good.hone", good + PROGRAM))
        typos = [
            f"{label} main [1] -> 2" for label in ["tset:", "tests:", "Test:", "test :", "test", "tst:", "/ test:"]
        ]
        for typo in [*typos, "chek: main equal proved", "eror: 3", "Synth: none"]:
            done = self.hone("test", self.write("t.hone", f"{good}//{typo}{PROGRAM}"), status=2)
            self.assertIn("t.hone:2:1: error: this comment looks like an expectation", done.stderr)

    def test_refusals(self) -> None:
        broken = "\nfn f() -> i32 { return true; }"
        self.hone("test", self.write("right.hone", "// error: 2" + broken))
        self.hone("test", self.write("wrong.hone", "// error: 1" + broken), status=1)
        self.hone("test", self.write("arrow.hone", "// test: main [1] 1" + PROGRAM), status=2)
        done = self.hone("test", self.write("broken.hone", broken), "right.hone", status=2)
        self.assertEqual(done.stdout, "1 passed, 1 failed\n")


if __name__ == "__main__":
    unittest.main()
