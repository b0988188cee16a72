"""`hone check`: its verdicts on tests/check, that counterexamples reproduce, and the command's own behaviour."""

import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

from support.command import BUILD, HONE, ROOT, SLOW, CommandTest

KERNELS = sorted(ROOT.glob("tests/check/kernels/*.hone"))
OTHERS = [*sorted(ROOT.glob("tests/check/language/*.hone")), *sorted(ROOT.glob("tests/cases/check/*.hone"))]
TUNED = sorted(ROOT.glob("tests/check/tuned/*.hone"))
QUICK_TUNED = {"reduce_fast", "reduce_twopass", "blelloch_oneblock", "online_neginf", "flash_noscale", "padded_fast"}
QUICK_TUNED |= {"compact_fast", "shuffle_sum", "quad_sum", "strided_rows", "columns", "double_buffered", "prefetched"}
QUICK_TUNED |= {
    "split_k",
    "online_log",
    "carried_scan",
    "by_ballot",
    "by_flags",
    "by_peak",
    "masked",
    "three_kernels",
    "two_passes",
    "flat_cells",
    "narrow",
    "welford",
    "massless_padding",
}
SAFETY = ["bounds", "race", "barrier", "init", "assert", "division", "requires"]
# Sanitizers and a busy machine must not turn a verdict into `unknown`.
PATIENCE = ["--timeout", "100"]


def claims(path: Path) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for entry, name, verdict in re.findall(r"// check: (\w+) (\w+) (\w+)", path.read_text()):
        found.setdefault(entry, {})[name] = verdict
    return found


class CheckTest(CommandTest):
    def findings(self, *words: str) -> dict[str, Any]:
        command: list[str | Path] = [HONE, "check", *words, "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=200)
        found = {finding["property"]: finding for finding in map(json.loads, done.stdout.splitlines())}
        verdicts = {finding["verdict"] for finding in found.values()}
        self.assertEqual(
            done.returncode, 1 if "refuted" in verdicts else 3 if "unknown" in verdicts else 0, done.stderr
        )
        return found

    def shell(self, command: str) -> subprocess.CompletedProcess[str]:
        environment = {**self.environment, "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(command, shell=True, cwd=self.folder, env=environment, capture_output=True, text=True)

    def reproduce(self, finding: dict[str, Any]) -> None:
        example = finding["counterexample"]
        if example["command"].startswith("hone check"):
            return
        runs = [self.shell(command) for command in example["command"].split("; ")]
        if runs[0].returncode:
            self.assertEqual(runs[0].returncode, 1, runs[0].stderr)
            self.assertIn(example["message"], runs[0].stderr)
        else:
            self.assertEqual((finding["property"], runs[1].returncode), ("equal", 0))
            self.assertNotEqual(runs[0].stdout, runs[1].stdout)

    def meets(self, path: Path, entry: str, wanted: dict[str, str]) -> dict[str, Any]:
        found = self.findings(str(path), entry, *PATIENCE)
        for name, verdict in wanted.items():
            self.assertIn(
                found[name]["verdict"], [verdict, "proved"] if verdict == "bounded" else [verdict], found[name]
            )
        for finding in found.values():
            if finding["verdict"] == "refuted":
                self.reproduce(finding)
        return found


class Verdicts(CheckTest):
    def test_kernels(self) -> None:
        entries = [(path, entry, wanted) for path in KERNELS for entry, wanted in claims(path).items()]
        faulty = [wanted for _, _, wanted in entries if "refuted" in wanted.values()]
        self.assertGreaterEqual(min(len(faulty), len(entries) - len(faulty)), 20)
        for path, entry, wanted in entries[:: 1 if SLOW else 3]:
            with self.subTest(entry):
                found = self.meets(path, entry, wanted)
                if "refuted" not in wanted.values():
                    self.assertEqual([name for name in SAFETY if found[name]["verdict"] != "proved"], [])

    def test_language(self) -> None:
        entries = [(path, entry, wanted) for path in OTHERS for entry, wanted in claims(path).items()]
        for path, entry, wanted in entries[:: 1 if SLOW else 2]:
            with self.subTest(entry):
                self.meets(path, entry, wanted)

    def test_tuned_kernels(self) -> None:
        entries = [(path, entry, wanted) for path in TUNED for entry, wanted in claims(path).items()]
        for path, entry, wanted in entries:
            if SLOW or entry in QUICK_TUNED:
                with self.subTest(entry):
                    verdict = self.meets(path, entry, wanted)["equal"]["verdict"]
                    self.assertNotIn(verdict, ["proved", "bounded"] if path.stem == "wrong" else ["refuted"])

    def test_miscounted_places_are_not_proved_safe(self) -> None:
        source = (ROOT / "tests/check/tuned/styles.hone").read_text()
        source = source[source.index("fn large(") :]
        flag = "flags[global.x] == 1"
        for right, wrong in [
            ("ends[global.x] - 1", "ends[global.x]"),
            (flag, f"({flag} || global.x == 1 << 35)"),
            (flag, "!(x[global.x] <= 0.5)"),  # which differs only for NaN
            ("var y = fill(n, 0.0)", "var y = fill(min(n, 1 << 35), 0.0)"),
        ]:
            with self.subTest(wrong):
                self.assertIn(right, source)
                path = self.write("a.hone", source.replace(right, wrong))
                self.assertNotEqual(self.findings(path, "by_flags", "--timeout", "4")["bounds"]["verdict"], "proved")

    def test_the_tile_kernel_of_attention(self) -> None:
        source = (ROOT / "examples/attention.hone").read_text()
        source = source.replace("m > 0 implements", "m > 0 && subgroup_size == 32 implements")
        found = self.findings(self.write("right.hone", source), "by_tiles", "--timeout", "150")
        self.assertEqual({finding["verdict"] for finding in found.values()}, {"proved"})
        bugs = [("superstep { tile_store", "{ tile_store", "race"), ("mass * fade", "mass", "equal")]
        for right, wrong, name in bugs if SLOW else []:
            found = self.findings(self.write("wrong.hone", source.replace(right, wrong)), "by_tiles", *PATIENCE)
            self.assertEqual(found[name]["verdict"], "refuted")

    def test_blas_is_safe(self) -> None:
        functions = ["asum", "nrm2", "iamax", "scal", "axpy", "swap", "rot"]
        calls = ["x", "x", "x", "a, x", "a, x, y", "x, y", "x, y, a, a"]
        body = "".join(f"  let {name}_result = {name}({call});\n" for name, call in zip(functions, calls, strict=True))
        source = f'import "std:blas";\nfn main(a: f32, x: f32[n], y: f32[n]) -> f32 {{\n{body}  return a;\n}}\n'
        self.hone("check", self.write("blas.hone", source))


class Command(CheckTest):
    def test_a_race_names_both_threads(self) -> None:
        example = self.findings(str(ROOT / "tests/cases/check/faults.hone"), "across_blocks")["race"]["counterexample"]
        self.assertEqual(
            [(t["block"][0], t["does"], t["line"]) for t in example["threads"]], [(1, "store", 25), (0, "store", 26)]
        )
        self.assertEqual(len(example["inputs"]["x"]), 16)

    def test_bounded_lists_sizes_that_cross_the_block(self) -> None:
        source = (ROOT / "tests/cases/check/refinements.hone").read_text() + (
            "fn shifted_sum(x: u32[n]) -> u32 { return reduce(x, 0xffffffff, (a, b) => a + b + 1); }\n"
            "fn main(x: u32[n]) -> u32 implements shifted_sum {\n"
            "  var parts = fill(cdiv(n, 64), u32(0));\n"
            "  launch block_reduce(x, parts, 0xffffffff, (a, b) => a + b + 1) grid(len(parts)) block(64);\n"
            "  return shifted_sum(parts);\n"
            "}\n"
        )
        equal = self.findings(self.write("a.hone", source), "main", *PATIENCE)["equal"]
        self.assertEqual(equal["verdict"], "bounded")
        self.assertIn("an operator that makes no sum", equal["reason"])
        self.assertLessEqual({*range(49), 63, 64, 65, 129}, {size["n"] for size in equal["sizes"]})

    def test_structs_and_odd_paths_reproduce(self) -> None:
        source = (
            "struct P { at: i32, rest: (f32, bool) }\n"
            "fn main(p: P[n], m: u8[h, w], one: P) -> i32 requires n > 1 && w == 3 { return p[h].at / one.at; }\n"
        )
        found = self.findings(self.write("it's here.hone", source))
        for name in ["bounds", "division"]:
            self.reproduce(found[name])

    def test_what_cannot_be_checked_says_why(self) -> None:
        source = (
            "fn never(n: i64) -> i64 requires n < n { return 1 / n; }\nfn generic<T>(x: T[n]) -> T { return x[0]; }\n"
        )
        path = self.write("a.hone", source)
        for entry, reason in [("never", "contradictory"), ("generic", "callers")]:
            for finding in self.findings(path, entry).values():
                self.assertIn(reason, finding["reason"])

    def test_a_fault_past_all_runs_names_its_access_and_size(self) -> None:
        reason = self.findings(str(ROOT / "tests/check/language/safety.hone"), "wide_index")["bounds"]["reason"]
        self.assertRegex(reason, "index at line 8, column 60 .* n = 2147483649")

    def test_a_counterexample_names_the_choices(self) -> None:
        found = self.findings(str(ROOT / "tests/check/language/limits.hone"), "second_choice")
        self.assertEqual(found["equal"]["counterexample"]["choices"], "FACTOR = 2")

    def test_the_time_limit_ends_a_hard_query(self) -> None:
        source = (
            "fn spec(a: u64, b: u64) -> u64 requires b > 0 { return a; }\n"
            "fn main(a: u64, b: u64) -> u64 implements spec { return b == 0 ? a : a / b * b + a % b; }\n"
            "fn endless(x: i64) -> i64 { var y = x; while y != y + 1 { y += 2; } return 1 / y; }\n"
        )
        path = self.write("a.hone", source)
        self.assertNotEqual(self.findings(path, "main", "--timeout", "0.3")["equal"]["verdict"], "refuted")
        self.assertNotEqual(self.findings(path, "endless", "--timeout", "0.3")["division"]["verdict"], "refuted")

    def test_wrong_calls(self) -> None:
        path = self.write("a.hone", "fn main() -> i64 { return 1; }\n")
        self.refused("no function named `other`", "check", path, "other")
        self.refused("missing.hone", "check", "missing.hone")
        self.refused("positive number", "check", path, "--timeout", "soon")
        self.refused("b.hone:1:", "check", self.write("b.hone", "fn main( {"))
        self.refused("nothing was checked", "check", self.write("c.hone", "const A = 1;"), status=3)

    def test_comments_of_hone_test(self) -> None:
        main = "fn main(x: f32[n]) -> f32 { return x[0]; }\n"
        self.hone("test", self.write("a.hone", f"// check: main bounds refuted\n// check: main race bounded\n{main}"))
        for comment, status, words in [
            ("main bounds proved", 1, "expected proved, but got refuted"),
            ("main speed proved", 2, "no property"),
            ("main bounds maybe", 2, "VERDICT"),
            ("main equal proved", 2, "implements no"),
        ]:
            self.assertIn(
                words, self.hone("test", self.write("b.hone", f"// check: {comment}\n{main}"), status=status).stderr
            )

    def test_the_manual_shows_what_is_printed(self) -> None:
        source = ""
        for kind, block in re.findall(
            r"(?ms)^```(hone|diff|console)\n(.*?)^```", (ROOT / "docs/checking.md").read_text()
        ):
            if kind == "hone":
                source += block
            elif kind == "diff":
                old, new = ("".join(re.findall(rf"(?m)^[ {sign}](.*\n)", block)) for sign in "-+")
                self.assertIn(old, source)
                source = source.replace(old, new)
            else:
                self.write("total.hone", source)
                command, shown = block[2:].split("\n", 1)
                done = self.shell(command)
                self.assertEqual(done.stdout + done.stderr, shown)


if __name__ == "__main__":
    if "no prover" in subprocess.run([HONE, "check", "none.hone"], capture_output=True, text=True).stderr:
        print("skipped: built without Z3")
        sys.exit(77)
    unittest.main()
