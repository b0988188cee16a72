"""Checks `hone run --profile`, `hone view` and the profiling example, through the files that they write."""

import csv
import json
import re
import subprocess
import unittest

from support.command import BUILD, ROOT, CommandTest

H100 = ROOT / "tests/cases/profile/numleanopencl_h100.txt"
COLUMNS = next(line for line in H100.read_text().splitlines() if line.startswith("idx,")).split(",")
PROGRAM = """fn triple(x: f32[n]) -> f32[n] {
  let doubled = 2 * x; // "</script>, =1
  return doubled + x;
}
"""


class Profile(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["HONE_DEVICE"] = "cpu"
        (self.folder / "a.hone").write_text(PROGRAM)

    def example(self, *words: str, status: int = 0) -> str:
        command = [str(BUILD / "examples/profile"), *words]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def rows(self, name: str) -> list[dict[str, str]]:
        with (self.folder / name).open(newline="") as stream:
            reader = csv.DictReader(stream)
            self.assertEqual(reader.fieldnames, [*COLUMNS, "sources", "gb_per_s", "detail"])
            return list(reader)

    def embedded(self, name: str) -> list[dict[str, str]]:
        page = (self.folder / name).read_text()
        self.assertEqual(re.findall(r'(?:src|href)="(?!data:)[^"]*', page), [])
        self.assertEqual(page.count("</script"), page.count("<script"))
        return list(json.loads(page.split('type="application/json">')[1].split("</script>")[0]))

    def test_run_writes_a_capture_and_a_summary(self) -> None:
        done = self.hone("run", "a.hone", "triple", "[1,2]", "--profile", "p.csv")
        self.assertEqual(json.loads(done.stdout), [3, 6])
        self.assertRegex(done.stderr, r"kernel/triple +1 .* a\.hone:2,3\n")
        self.assertRegex(done.stderr, r"measured peak [\d.]+ GB/s")
        self.assertIn("Forced copies: 0", done.stderr)
        rows = self.rows("p.csv")
        self.assertEqual(json.loads(rows[0]["detail"])["format"], 1)
        (kernel,) = (row for row in rows if row["label"].startswith("kernel/"))
        self.assertEqual(
            [kernel[name] for name in ("label", "sources", "bytes")], ["kernel/triple", "a.hone:2;a.hone:3", "16"]
        )
        self.assertEqual(json.loads(kernel["detail"])["lines"], PROGRAM.splitlines()[1:3])

    def test_the_variants_that_a_run_reaches_are_compiled_at_once(self) -> None:
        source = """fn main(a: f32[n, n], k: i64) -> f32[n, n] {
          let b = k > 0 ? a @ a : a;
          return k > 1 ? (b + 1) @ transpose(a) : b;
        }"""
        (self.folder / "b.hone").write_text(source)
        self.hone("run", "b.hone", "random:f32[64,64]", "2", "-o", "b.npy", "--profile", "p.csv")
        labels = [row["label"] for row in self.rows("p.csv")]
        self.assertEqual(labels.count("kernel/main"), 2)
        self.assertNotIn("compile/main", labels[labels.index("kernel/main") :])

    def test_files_are_host_rows(self) -> None:
        (self.folder / "in.json").write_text("[1,2,3]")
        self.hone("run", "a.hone", "triple", "in.json", "-o", "out.npy", "--profile", "p.csv")
        labels = [row["label"] for row in self.rows("p.csv") if row["kind"] == "host"]
        self.assertEqual(
            [label for label in labels if not label.startswith("compile/")], ["read/in.json", "write/out.npy"]
        )

    def test_a_file_name_is_no_formula(self) -> None:
        name = '=a,"b".hone'
        (self.folder / name).write_text(PROGRAM)
        self.hone("run", name, "triple", "[1]", "--profile", "p.csv")
        self.assertIn(f"'{name}:2;{name}:3", [row["sources"] for row in self.rows("p.csv")])

    def test_chrome_trace(self) -> None:
        self.hone("run", "a.hone", "triple", "[1,2]", "--profile", "p.json")
        events = json.loads((self.folder / "p.json").read_text())["traceEvents"]
        tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
        slices = {event["name"]: event for event in events if event["ph"] == "X"}
        compiling, kernel = slices["compile/triple"], slices["kernel/triple"]
        self.assertEqual((tracks[compiling["tid"]], tracks[kernel["tid"]]), ("host", "cpu"))
        self.assertLessEqual(compiling["ts"] + compiling["dur"], kernel["ts"])
        self.assertEqual(kernel["args"]["sources"], "a.hone:2;a.hone:3")

    def test_a_bad_path_is_refused_before_the_run(self) -> None:
        done = self.hone("run", "a.hone", "triple", "[1]", "--profile", "missing/p.csv", status=2)
        self.assertEqual(done.stdout, "")
        done = self.hone("run", "a.hone", "triple", "[1]", "-o", "p.csv", "--profile", "p.csv", status=2)
        self.assertIn("p.csv", done.stderr)

    def test_view_holds_the_captures_unchanged(self) -> None:
        self.hone("run", "a.hone", "triple", "[1]", "--profile", "p.csv")
        self.assertEqual(self.hone("view", "p.csv").stdout, "p.html\n")
        own = {"name": "p.csv", "text": (self.folder / "p.csv").read_text()}
        self.assertEqual(self.embedded("p.html"), [own])
        self.hone("view", "p.csv", str(H100), "-o", "both.html")
        self.assertEqual(self.embedded("both.html"), [own, {"name": H100.name, "text": H100.read_text()}])
        self.assertIn("overwrite", self.hone("view", "p.csv", "-o", "./p.csv", status=2).stderr)

    def test_view_keeps_the_page_valid_utf8(self) -> None:
        (self.folder / "p.csv").write_bytes(b"\xff \xed\xa0\x80 \xc3\xa9 \xf0\x9f\x98\x80 \0\n" + H100.read_bytes())
        self.hone("view", "p.csv")
        self.assertEqual(self.embedded("p.html")[0]["text"].split("\n")[0], "\ufffd \ufffd\ufffd\ufffd é \U0001f600 \0")

    def test_view_names_the_broken_line(self) -> None:
        good = H100.read_text()
        cases = {
            ":1:1: error: not a CSV capture": "hello",
            ":7:1: error: column 5 of the header must be bytes": good.replace(",bytes,", ",size,"),
            ":9:1: error: start_us is not a time": good.replace("715311.200", "7e"),
            ":9:1: error: the event ends before it starts": good.replace("719219.840", "1"),
            ":13:1: error: kind must be": good.replace("5,host", "5,"),
            ":13:1: error: a quoted field is never closed": good.replace("compile/blas1", '"a'),
            ":13:1: error: expected a comma": good.replace("compile/blas1", '"a"b'),
            ":43:1: error: expected 15 fields, found 14": good.replace("compile/blas1", '"a""\n"').rstrip()[:-6],
        }
        for message, text in cases.items():
            (self.folder / "bad.csv").write_text(text)
            self.assertIn("bad.csv" + message, self.hone("view", "bad.csv", status=2).stderr)
        self.assertFalse((self.folder / "bad.html").exists())

    def test_example_marks_each_stage(self) -> None:
        first = self.example("1000", "2")
        rows = self.rows("profile.csv")
        stages = [row["label"] for row in rows if row["label"].startswith(("mark/", "kernel/"))]
        expected = ["mark/uploaded", "kernel/ramp", "mark/scaled", *["kernel/smooth"] * 8, "mark/smoothed"]
        self.assertEqual(stages[:12], expected)
        self.assertEqual(stages[-2:], ["mark/blended", "mark/read"])
        self.assertRegex(first, r"Forced copies: 1\n  1 in copy/hone_set, 4.00 kB in .*, at profile\.c:\d+,\d+\n")
        second = self.example("1000", "3", "p.html")
        self.assertNotEqual(first.splitlines()[0], second.splitlines()[0])
        self.assertIn("mark/read", self.embedded("p.html")[0]["text"])
        self.example("0", status=2)


if __name__ == "__main__":
    unittest.main()
