"""Opens the profile, tunings and checkpoints in released/, which commit 0f41a89 wrote."""

import json
import re
import shutil
import unittest

import numpy as np
from support.command import BUILD, ROOT, CommandTest

RELEASED = ROOT / "tests/store/released"
# Every parameter that format 1 has, with the least and the greatest of its values.
PARAMETERS = {
    "stencil_depth": (1, 64),
    "stencil_columns": (80, 8192),
    "stencil_rows": (8, 128),
    "stencil_items": (1, 16),
    "stencil_stretch": (4, 64),
    "tile_rows": (2, 14),
    "tile_panels": (1, 32),
    "tile_bands": (2, 64),
    "tile_side": (4, 8),
    "tile_step": (8, 32),
    "rows_together": (1, 8),
    "map_block": (32, 512),
    "map_items": (1, 8),
    "reduce_blocks": (1, 32),
    "reduce_groups": (1, 8),
    "tasks_per_core": (1, 16),
    "task_work": (8192, 524288),
}


def facts(tuning: str) -> list[str]:
    return sorted(line for line in tuning.splitlines() if not line.startswith(("#", "device")))


class Released(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(RELEASED, self.folder, dirs_exist_ok=True)
        self.environment |= {"HONE_DEVICE": "cpu", "HONE_TUNING": str(self.folder / "tunings")}

    def results(self, *words: str) -> list[object]:
        return [json.loads(line) for line in self.hone("run", *words).stdout.splitlines()]

    def install(self, tuning: str) -> str:
        """Stores it as this machine's, and gives its path. Only the device differs from what was written."""
        self.hone("tune", self.write("empty.hone", "fn main() -> i64 { return 0; }"), "--budget", "5")
        sample = next((self.folder / "tunings").iterdir())
        (device,) = re.findall(r"(?m)^device .*", sample.read_text())
        (program,) = re.findall(r"(?m)^program (.*)", tuning)
        return self.write(f"tunings/{program}{sample.name[16:]}", re.sub(r"(?m)^device .*", device, tuning))

    def test_the_profile_is_viewed_whole(self) -> None:
        self.hone("view", "profile.csv")
        page = (self.folder / "profile.html").read_text()
        (capture,) = json.loads(page.split('type="application/json">')[1].split("</script>")[0])
        self.assertEqual(capture["text"], (RELEASED / "profile.csv").read_text())

    def test_choices_and_schedules_apply_and_outlast_another_tuning(self) -> None:
        stored = (RELEASED / "program.tuning").read_text()
        self.assertEqual(self.results("program.hone", "chosen"), [200000, 300000])
        path = self.install(stored)
        self.assertEqual(self.results("program.hone", "chosen"), [3, 1])
        self.hone("tune", "program.hone", "churn", "1", "1", "--budget", "5")
        kept = [line for line in facts((self.folder / path).read_text()) if "churn" not in line]
        self.assertEqual(kept, facts(stored))

    def test_every_parameter_is_still_taken(self) -> None:
        words = ["program.hone", "heat", "random:f32[40,300]", "9"]
        expected = self.results(*words, "--device", "ref")
        stored = re.sub(r"(?m)^(schedule .*|end)\n", "", (RELEASED / "program.tuning").read_text())
        for end in range(2):
            lines = [f"schedule heat {name} {values[end]}\n" for name, values in PARAMETERS.items()]
            self.install(stored + "".join(lines) + "end\n")
            np.testing.assert_allclose(self.results(*words), expected, rtol=1e-5)

    @unittest.skipUnless(any(BUILD.glob("libhone_check.*")), "built without Z3")
    def test_the_filling_applies(self) -> None:
        stored = (RELEASED / "sketch.tuning").read_text()
        self.install(stored)
        self.assertEqual(self.results("sketch.hone", "5"), [45])
        # A search would find the same, so this shows that the file was read.
        self.install(stored.replace("\nend\n", "\n"))
        self.refused("tunings/", "run", "sketch.hone", "5")

    def test_checkpoints_resume_with_all_their_variables(self) -> None:
        words = ["program.hone", "evolve", "random:f64[5,2]", "[1,2,3,4,250]", "6"]
        resumed = self.hone("run", "--distribute", *words, "--resume", "evolve.state")
        self.assertEqual(resumed.stdout, self.hone("run", *words).stdout)
        self.assertEqual(re.findall(r"(?m)^turn (\d)", resumed.stderr), ["3", "4", "5"])
        words = ["program.hone", "heat", "random:f32[6,3]", "45"]
        resumed_heat = self.results("--distribute", *words, "--resume", "heat.state")
        np.testing.assert_allclose(resumed_heat, self.results(*words), rtol=1e-6)
        self.refused("from turn", "run", "--distribute", *words[:3], "5", "--resume", "heat.state", status=1)


if __name__ == "__main__":
    unittest.main()
