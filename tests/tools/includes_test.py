"""Runs tools/includes.py on a small tree, with one fault at a time."""

import subprocess
import sys
import unittest

from support.command import ROOT, CommandTest

PAGE = "docs/architecture.md"
TABLE = """| folder of `src/` | job | may include |
|---|---|---|
| `low` | is below | low/inner |
| `low/inner` | shares its parent's headers | low |
| `high`, `high/inner` | are above | low, include |
"""


def header(guard: str, *included: str) -> str:
    return f"#ifndef {guard}\n#define {guard}\n" + "".join(f"#include {name}\n" for name in included) + "#endif\n"


TREE = {
    PAGE: TABLE,
    "include/hone.h": "",
    "src/low/a.h": header("HONE_LOW_A_H", "<stdio.h>"),
    "src/low/a.c": '#include "low/inner/b.h"\n',
    "src/low/inner/b.h": header("HONE_LOW_INNER_B_H", '"low/a.h"'),
    "src/high/c.h": header("HONE_HIGH_C_H", '"low/a.h"', '"hone.h"'),
    "src/high/inner/d.c": '#include "low/a.h"\n',
}


class Includes(CommandTest):
    def findings(self, changes: dict[str, str]) -> str:
        for name, text in (TREE | changes).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self.write(name, text)
        done = subprocess.run([sys.executable, ROOT / "tools/includes.py", self.folder], capture_output=True, text=True)
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        return done.stderr

    def test_a_tree_that_follows_the_table_passes(self) -> None:
        self.assertEqual(self.findings({}), "")

    def test_an_include_that_the_table_lacks(self) -> None:
        for name, folder in [('"high/c.h"', "high"), ('"../high/c.h"', "high"), ("<hone.h>", "include")]:
            found = self.findings({"src/low/a.c": f"\n#include {name}\n"})
            self.assertEqual(found, f"src/low/a.c:2: {PAGE} does not let low include {folder}\n")

    def test_a_folder_without_a_row(self) -> None:
        self.assertIn("no row for src/low/other", self.findings({"src/low/other/e.c": ""}))

    def test_a_row_without_a_folder(self) -> None:
        self.assertIn("src/gone, which has no files", self.findings({PAGE: TABLE + "| `gone` | none | |\n"}))

    def test_a_cycle_through_subfolders(self) -> None:
        table = TABLE.replace("headers | low |", "headers | low, high/inner |")
        self.assertRegex(self.findings({PAGE: table}), "a cycle: (low -> high -> low|high -> low -> high)")

    def test_a_cycle_of_headers(self) -> None:
        found = self.findings({"src/low/a.h": header("HONE_LOW_A_H", '"low/inner/b.h"')})
        self.assertIn("the headers form a cycle", found)

    def test_a_stale_or_missing_guard(self) -> None:
        for text in [header("HONE_OLD_A_H"), "", "#ifndef HONE_LOW_A_H\n#define HONE_LOW_B_H\n#endif\n"]:
            self.assertIn("guard must be HONE_LOW_A_H", self.findings({"src/low/a.h": text}))


if __name__ == "__main__":
    unittest.main()
