"""Drives the profile viewer in headless Chromium, and lints its scripts. Runs only with HONE_SLOW=1.

The timeline is checked through the pixels of its canvas, so these tests see what a user sees.
"""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import unittest
from typing import Any

from support.command import ROOT, SLOW, CommandTest

if not SLOW:
    print("skipped: the browser tests run with HONE_SLOW=1")
    sys.exit(77)

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

PAGE = ROOT / "viewer/index.html"
H100 = ROOT / "tests/cases/profile/numleanopencl_h100.txt"
HEADER = next(line for line in H100.read_text().splitlines() if line.startswith("idx,")) + ",sources,gb_per_s,detail"
HOSTILE = '<img src=x onerror="document.title=1">, "b"\n</script><!-- &amp; \\ é'

# The runs of the canvas's columns that hold a colour of the legend, as [first x, last x, a y]. A label may
# hide the top of its bar.
FIND_COLOUR = """
const name = arguments[0];
const item = [...document.querySelectorAll("#legend li")].find((entry) => entry.textContent === name);
const colour = getComputedStyle(item.firstChild).backgroundColor.match(/\\d+/g).map(Number);
const canvas = document.querySelector("canvas");
const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
const runs = [];
for (let x = 0; x < width; x++) {
  let y = 0;
  while (y < height && ![...colour, 255].every((part, i) => data[4 * (y * width + x) + i] === part)) y++;
  const last = runs[runs.length - 1];
  if (y < height && last && last[1] === x - 1 && Math.abs(last[2] - y) < 14) last[1] = x;
  else if (y < height) runs.push([x, x, y]);
}
return runs;
"""

# Sends text to an element as a paste, or as a dropped file.
TRANSFER = """
const [target, how, text] = arguments;
const data = new DataTransfer();
const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
if (how === "paste") data.setData("text/plain", text);
else data.items.add(new File([text], "dropped.csv"));
target.dispatchEvent(how === "paste" ? new ClipboardEvent(how, options) : new DragEvent(how, options));
"""


def row(label: str, times: tuple[float, ...], kind: str = "device", size: int = 0, **detail: Any) -> list[Any]:
    """An event without its index; `times` are queued, submit, start and end, or only the last two."""
    queued, submit, start, end = times if len(times) == 4 else (times[0], times[0], *times)
    sources = detail.pop("sources", "")
    spans = [submit - queued, start - submit, end - start, queued, submit, submit - queued]
    extra = [sources, "", json.dumps(detail) if detail else ""]
    return [kind, label, size // 4, size, queued, submit, start, end, *spans, *extra]


def capture(rows: list[list[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([index, *fields] for index, fields in enumerate(rows))
    return f"{HEADER}\n{out.getvalue()}"


LINES = ["  let y = 2 * x;", "  return y + 1;"]
COPY_LINES = ["z[0] = 1;", "var z = y;"]
SMALL = capture(
    [
        row("profile/start", (0, 0), format=1, device="cuda:0", hardware="A card", peak_gb_per_s=100),
        row("write/input", (0, 100), size=1000000),
        row("compile/scale", (100, 300), "host"),
        row("kernel/scale", (300, 350, 450, 550), size=5000000, sources="a.hone:3;a.hone:4", lines=LINES),
        row("kernel/scale", (600, 750), size=5000000, sources="a.hone:3;a.hone:4"),
        row("mark/scaled", (760, 760)),
        row("kernel/total", (800, 850), size=4000000, sources="a.hone:9"),
        row("copy/change", (960, 1000), size=2000000, sources="a.hone:7;a.hone:6", forced=True, lines=COPY_LINES),
    ]
)


def tool(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not installed; see the `slow` lines of packages.txt")
    return path


class Scripts(unittest.TestCase):
    def test_lint(self) -> None:
        command = [tool("eslint"), "-f", "unix", "--no-eslintrc", "-c", "tests/viewer/eslintrc.json", "viewer", "bench"]
        # A Node.js that is not Debian's does not look where Debian's eslint keeps its modules.
        self.assertEqual(subprocess.call(command, cwd=ROOT, env={"NODE_PATH": "/usr/share/nodejs", **os.environ}), 0)

    def test_types(self) -> None:
        self.assertEqual(subprocess.call([tool("tsc"), "-p", "tests/viewer"], cwd=ROOT), 0)


class Viewer(CommandTest):
    browser: webdriver.Chrome

    @classmethod
    def setUpClass(cls) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = tool("chromium")
        for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1400,1000"):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        cls.browser = webdriver.Chrome(options, webdriver.ChromeService(tool("chromedriver")))
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self) -> None:
        super().setUp()
        self.browser.get(PAGE.as_uri())

    def tearDown(self) -> None:
        # A script's error, a missing file and any attempt to use the network all end up here.
        self.assertEqual(self.browser.execute("getLog", {"type": "browser"})["value"], [])

    def find(self, selector: str) -> WebElement:
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def script(self, source: str, *arguments: Any) -> Any:
        """Runs JavaScript once the page has drawn what it had pending."""
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        return self.browser.execute_script(source, *arguments)

    def text(self, selector: str) -> str:
        return str(self.script("return arguments[0].textContent", self.find(selector)))

    def wait_for(self, selector: str, part: str) -> None:
        WebDriverWait(self.browser, 60, 0.05).until(lambda _: part in self.text(selector))

    def send(self, text: str, how: str = "paste", target: str = "body") -> None:
        self.script(TRANSFER, self.find(target), how, text)

    def cells(self, rows: str) -> list[list[str]]:
        source = (
            "return [...document.querySelectorAll(arguments[0])].map((r) => [...r.cells].map((c) => c.textContent))"
        )
        return list(self.script(source, rows))

    def column(self, table: str, index: int) -> list[str]:
        return [cells[index] for cells in self.cells(f"#{table} tbody tr")]

    def selected(self) -> list[str]:
        return [cells[0] for cells in self.cells('#events tr[aria-selected="true"]')]

    def sort_by(self, table: str, title: str) -> None:
        self.browser.find_element(By.XPATH, f'//*[@id="{table}"]//th[.="{title}"]').click()

    def bars(self, legend: str) -> list[list[int]]:
        return list(self.script(FIND_COLOUR, legend))

    def pointer_at(self, x: int, y: int) -> ActionChains:
        canvas = self.find("canvas")
        from_centre = (x - canvas.size["width"] // 2, y - canvas.size["height"] // 2)
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(canvas, *from_centre)

    def drag(self, start: int, end: int) -> None:
        self.pointer_at(start, 40).click_and_hold().move_by_offset(end - start, 0).release().perform()

    def shown(self) -> list[int]:
        """The interval that the timeline shows, in whole microseconds."""
        return [round(time) for time in self.script("const s = viewer.timeline.shownTimes(); return [s.from, s.to]")]

    def assert_shows(self, start: int, end: int) -> None:
        shown = self.shown()
        self.assertLessEqual(max(abs(shown[0] - start), abs(shown[1] - end)), 3, shown)

    def test_opens_the_released_capture_whole(self) -> None:
        self.find("#file").send_keys(str(ROOT / "tests/store/released/profile.csv"))
        self.wait_for("#count", "11 events")
        rows = {cells[1]: " ".join(cells) for cells in self.cells("#events tbody tr")}
        self.assertIn("8.32 GB/s", rows["copy/copied"])
        self.find("#totals-tab").click()
        self.browser.find_element(By.XPATH, '//*[@id="totals"]//td[.="kernel/copied"]').click()
        self.assertEqual(self.text("#details .source"), "39  return (x, y, sum(x * y));")

    def test_opens_numleanopencl_capture_as_it_is(self) -> None:
        self.find("#file").send_keys(str(H100))
        self.wait_for("#count", "35 events")
        self.assertFalse(self.find("#welcome").is_displayed())
        upload = [
            "1",
            "write/ofArray",
            "device",
            "715.311 ms",
            "200 µs",
            "5.44 µs",
            "3.91 ms",
            "",
            "26.2 MB",
            "6.71 GB/s",
        ]
        self.assertEqual(self.cells("#events tbody tr")[1], upload)
        for fact in ("2.24 s", "19 launches", "10.6 ms78.6 MB", "79.1 ms", "3 functions"):
            self.assertIn(fact, self.text("#summary"))

    def test_takes_pasted_typed_and_dropped_captures(self) -> None:
        self.send("\ufeff" + SMALL.replace("\n", "\r\n"))
        self.assertEqual(self.text("#count"), "8 events")
        self.assertEqual(self.text("#capture-device"), "cuda:0 · A card · peak 100 GB/s")
        self.send(H100.read_text(), "drop")
        self.wait_for("#capture-name", "dropped.csv")
        self.assertEqual(self.text("#count"), "35 events")
        self.find("#paste").click()
        self.find("#pasted").send_keys(capture([row("kernel/typed", (0, 1))]))
        self.find("#load-pasted").click()
        self.assertEqual(self.column("events", 1), ["kernel/typed"])
        self.assertFalse(self.find("#paste-dialog").is_displayed())

    def test_each_phase_has_its_colour_and_its_place(self) -> None:
        self.send(SMALL)
        transfers = self.bars("Transfers")
        left, right = transfers[0][0], transfers[-1][1]
        expected = {
            "Transfers": [0, 100, 960, 1000],
            "Host compilation": [100, 300],
            "Queue delay": [300, 350],
            "Device wait": [350, 450],
            "Execution": [450, 550, 600, 750, 800, 850],
        }
        for legend, times in expected.items():
            drawn = [round(100 * (x - left) / (right - left)) * 10 for bar in self.bars(legend) for x in bar[:2]]
            self.assertEqual(drawn, times, legend)

    def test_kernels_of_one_function_get_a_lane_each(self) -> None:
        self.send(capture([row("kernel/main", (10 * i, 10 * i + 5), sources=f"a.hone:{i % 2}") for i in range(3)]))
        first, second, third = (y for _, _, y in self.bars("Execution"))
        self.assertEqual(first, third)
        self.assertGreater(second, first)

    def test_sorts_by_a_column_both_ways(self) -> None:
        self.send(SMALL)
        self.sort_by("events", "Duration")
        self.assertEqual(self.column("events", 0), list("24136705"))
        self.sort_by("events", "Duration")
        self.assertEqual(self.column("events", 0), list("05761342"))
        self.sort_by("events", "Label")
        self.assertEqual(self.column("events", 1), sorted(self.column("events", 1)))
        self.assertEqual(self.text('#events [aria-sort="ascending"]'), "Label")

    def test_timeline_selects_in_the_table(self) -> None:
        self.send(SMALL)
        x, _, y = self.bars("Execution")[1]
        self.pointer_at(x + 9, y + 5).perform()
        self.assertEqual(self.text("#tooltip"), "kernel/scale\n150 µs")
        self.find("#totals-tab").click()
        self.pointer_at(x + 9, y + 5).click().perform()
        self.assertEqual(self.selected(), ["4"])
        self.assertTrue(self.find("#events").is_displayed())
        x, _, y = self.bars("Device wait")[0]
        self.pointer_at(x + 9, y + 1).click().perform()
        self.assertEqual(self.selected(), ["3"])
        self.pointer_at(x - 200, y).click().perform()
        self.assertEqual(self.selected(), [])

    def test_table_selects_in_the_timeline(self) -> None:
        self.send(SMALL)
        x, _, y = self.bars("Execution")[2]
        above = (
            f"return [...document.querySelector('canvas').getContext('2d').getImageData({x + 9}, {y - 1}, 1, 1).data]"
        )
        plain = self.script(above)
        self.find("#events tbody tr:nth-child(7)").click()
        self.assertNotEqual(self.script(above), plain)
        self.assertEqual(self.text("#details h2"), "kernel/total")
        self.find("#events").send_keys(Keys.ARROW_UP)
        self.assertEqual(self.selected(), ["5"])
        self.assertEqual(self.script(above), plain)

    def test_selection_comes_into_view(self) -> None:
        self.send(SMALL)
        ActionChains(self.browser).double_click(self.find("#events tbody tr:nth-child(7)")).perform()
        self.assert_shows(775, 875)
        self.assertEqual(self.bars("Host compilation"), [])
        self.find("#events tbody tr:nth-child(3)").click()
        self.assertEqual(len(self.bars("Host compilation")), 1)
        self.send(capture([row(f"kernel/k{i}", (i, i + 1)) for i in range(300)]))
        self.find("#events").send_keys(Keys.END)
        self.assertEqual(self.selected(), ["299"])
        self.assertGreater(self.bars("Execution")[0][0], 1200)

    def test_zooms_by_dragging_and_back(self) -> None:
        self.send(SMALL)
        whole = self.bars("Execution")
        self.assertFalse(self.find("#reset-zoom").is_enabled())
        self.drag(whole[0][0], whole[1][1])
        self.assert_shows(450, 750)
        self.assertEqual(len(self.bars("Execution")), 2)
        self.find("#reset-zoom").click()
        self.assertEqual(self.bars("Execution"), whole)
        self.drag(whole[2][1], whole[1][0])
        self.assert_shows(600, 850)
        self.pointer_at(600, 10).double_click().perform()
        self.assertEqual(self.bars("Execution"), whole)
        self.assertEqual(self.text("#range"), "0.00 ms to 1.00 ms (1.00 ms)")

    def test_wheel_zooms_and_pans(self) -> None:
        self.send(SMALL)
        origin = ScrollOrigin.from_element(self.find("canvas"))
        ActionChains(self.browser).key_down(Keys.CONTROL).scroll_from_origin(origin, 0, -208).key_up(
            Keys.CONTROL
        ).perform()
        start, end = self.shown()
        self.assertAlmostEqual(end - start, 500, delta=3)
        ActionChains(self.browser).scroll_from_origin(origin, 5000, 0).perform()
        self.assert_shows(500, 1000)

    def test_filters_by_kind_and_label(self) -> None:
        self.send(SMALL)
        self.find('[value="host"]').click()
        self.assertEqual(self.column("events", 1), ["compile/scale"])
        self.assertEqual(self.bars("Execution"), [])
        self.find('[value="device"]').click()
        self.assertEqual(self.text("#count"), "7 of 8 events")
        self.assertEqual(self.bars("Host compilation"), [])
        self.find("#label-filter").send_keys("L/SCALE")
        self.assertEqual(self.column("events", 0), ["3", "4"])
        self.assertEqual(len(self.bars("Execution")), 2)
        self.find('[value="all"]').click()
        self.find("#label-filter").send_keys(Keys.HOME, Keys.DELETE)
        self.assertEqual(self.column("events", 0), ["2", "3", "4", "5"])
        self.find("#label-filter").send_keys("(.*")
        self.assertEqual(self.text("#count"), "0 of 8 events")

    def test_compresses_idle_gaps(self) -> None:
        self.send(capture([row("kernel/a", (0, 10)), row("kernel/b", (1e6, 1e6 + 30))]))
        self.assertLess(max(last - first for first, last, _ in self.bars("Execution")), 3)
        self.find("#compress").click()
        a, b = self.bars("Execution")
        self.assertAlmostEqual((b[1] - b[0]) / (a[1] - a[0]), 3, delta=0.05)
        self.assertLess(b[0] - a[1], 40)
        self.drag((a[0] + a[1]) // 2, (b[0] + b[1]) // 2)
        self.assert_shows(5, 1000015)
        self.find("#compress").click()
        self.assert_shows(5, 1000015)

    def test_totals_and_source_lines(self) -> None:
        self.send(SMALL)
        self.assertIn("Forced copies140.0 µs · 2.00 MB", self.text("#summary"))
        self.find("#events tbody tr:nth-child(8)").click()
        self.assertIn("Changed in a.hone7z[0] = 1;Shared in a.hone6var z = y;", self.text("#details"))
        self.find("#totals-tab").click()
        scale = ["kernel/scale", "a.hone:3, 4", "2", "250 µs", "39%", "125 µs", "40.0 GB/s", "40%"]
        self.assertEqual(self.cells("#totals tbody tr")[0], scale)
        self.assertEqual(self.column("totals", 3), ["250 µs", "200 µs", "100 µs", "50.0 µs", "40.0 µs"])
        self.assertEqual(self.column("totals", 7), ["40%", "", "", "80%", "100%"])
        self.find("#totals tbody tr").click()
        self.assertEqual(self.text("#details .source"), "3  let y = 2 * x;4  return y + 1;")

    def test_compares_two_captures(self) -> None:
        self.send(SMALL)
        self.find("#comparison-tab").click()
        earlier = self.folder / "earlier.csv"
        earlier.write_text(capture([row("kernel/scale", (0, 500), sources="a.hone:1"), row("kernel/old", (500, 600))]))
        self.find("#baseline-file").send_keys(str(earlier))
        self.wait_for("#verdict", "600 µs in earlier.csv and take 300 µs now (\u221250%)")
        self.find("#label-filter").send_keys("kernel/")
        expected = [
            ["kernel/total", "0", "1", "", "50.0 µs", "+50.0 µs", "new"],
            ["kernel/old", "1", "0", "100 µs", "", "\u2212100 µs", "gone"],
            ["kernel/scale", "1", "2", "500 µs", "250 µs", "\u2212250 µs", "\u221250%"],
        ]
        self.assertEqual(self.cells("#changes tbody tr"), expected)
        self.find("#changes tbody tr:nth-child(3)").click()
        self.assertRegex(self.text("#details"), r"In pasted text.*250 µs.*In earlier\.csv.*500 µs")
        self.find("#swap").click()
        self.assertEqual(self.text("#capture-name"), "earlier.csv")
        self.assertEqual(self.column("changes", 6), ["+100%", "new", "gone"])
        self.send(earlier.read_text(), "drop", "#changes")
        self.wait_for("#verdict", "in dropped.csv and take 600 µs now (0.0%)")

    def check_hostile_text(self) -> None:
        self.find("#events tbody tr").click()
        self.assertEqual(self.column("events", 1), [f"kernel/{HOSTILE}", "=1+1", "__proto__"])
        self.assertEqual(self.text("#details h3"), f"={HOSTILE};")
        self.assertEqual(self.text("#details .source"), f"1{HOSTILE}")
        x, _, y = self.bars("Execution")[0]
        self.pointer_at(x + 9, y + 5).perform()
        self.assertIn(HOSTILE, self.text("#tooltip"))
        self.find("#totals-tab").click()
        self.assertEqual(self.column("totals", 0)[0], f"kernel/{HOSTILE}")
        self.assertEqual(self.browser.find_elements(By.TAG_NAME, "img"), [])

    @staticmethod
    def hostile_capture() -> str:
        place = f"={HOSTILE};:1"
        first = row(f"kernel/{HOSTILE}", (0, 9), sources=f"'{place}", lines=[HOSTILE])
        return capture([first, row("'=1+1", (9, 10), "host"), row("__proto__", (10, 11), "host")])

    def test_labels_and_source_stay_text(self) -> None:
        self.send(self.hostile_capture())
        self.check_hostile_text()

    def test_page_of_hone_view_stands_alone(self) -> None:
        self.hone("view", self.write("hostile.csv", self.hostile_capture()), str(H100), "-o", "page.html")
        self.browser.get((self.folder / "page.html").as_uri())
        self.assertIn("547 µs in numleanopencl_h100.txt", self.text("#verdict"))
        self.find("#events-tab").click()
        self.check_hostile_text()

    def test_page_of_a_run_shows_its_source(self) -> None:
        function = "x => x * 2 /* </script><b> */"
        self.hone("run", "-e", function, "[1]", "--device", "cpu", "--profile", "page.html")
        self.browser.get((self.folder / "page.html").as_uri())
        self.find("#label-filter").send_keys("kernel/")
        self.find("#events tbody tr").click()
        self.assertEqual(self.text("#details .source"), f"1{function}")

    def test_broken_capture_names_its_line(self) -> None:
        self.send(SMALL)
        good = capture([row("kernel/two\nlines", (0, 1)), row("kernel/b", (5, 7))])
        cases = {
            "line 1: not a capture": "hello",
            "line 2: column 4 of the header": "preamble\n" + good.replace("work_items", "items"),
            "line 4: expected 18 fields, found 13": good[:-8],
            'line 4: start_us is "0x5"': good.replace("5,5,5,7", "5,5,0x5,7"),
            'line 4: bytes is "-1"': good.replace("b,0,0", "b,0,-1"),
            "line 4: the event ends at 4": good.replace("5,5,5,7", "5,5,5,4"),
            'line 4: kind is "gpu"': good.replace("1,device", "1,gpu"),
            "line 4: a quoted field is never closed": good.replace("kernel/b", '"kernel/b'),
            "line 2: expected a comma": good.replace('lines"', 'lines"x'),
            "line 4: detail is not a JSON object": good[:-1] + "{\n",
            "line 2: the capture has format 2": capture([row("profile/start", (0, 0), format=2)]),
        }
        for message, text in cases.items():
            self.send(text)
            self.assertIn(message, self.find("#error").text)
            self.assertEqual(self.text("#count"), "8 events")
        self.send(capture([]))
        self.assertFalse(self.find("#error").is_displayed())
        self.assertEqual(self.text("#count"), "0 events")

    def test_work_of_a_frame_does_not_grow_with_100000_events(self) -> None:
        large = self.folder / "large.csv"
        times = [(20 * i, 20 * i + 2, 20 * i + 5, 20 * i + 6 + i * 7 % 11) for i in range(100000)]
        large.write_text(capture([row(f"kernel/k{i % 5}", four, size=4096) for i, four in enumerate(times)]))
        self.find("#file").send_keys(str(large))
        self.wait_for("#count", "100,000 events")
        count_rectangles = """
            const { pen } = viewer.timeline;
            let count = 0;
            pen.fillRect = () => count++;
            viewer.timeline.draw();
            delete pen.fillRect;
            viewer.timeline.draw();
            return count;"""
        self.find("#compress").click()
        for _ in range(4):
            self.assertLess(self.script(count_rectangles), 5 * 3 * 1400 / 2)  # lanes, phases, pixels
            self.drag(700, 850)
        x, _, y = self.bars("Execution")[3]
        self.pointer_at(x + 1, y + 5).click().perform()
        start, end = self.shown()
        self.assertTrue(start - 20 <= 20 * int(self.selected()[0]) <= end)
        self.script("arguments[0].scrollTop = 1e9", self.find("#events"))
        self.assertEqual(self.column("events", 0)[-1], "99999")
        self.sort_by("events", "Duration")
        self.assertEqual(self.column("events", 6)[0], "11.0 µs")
        self.assertLess(self.script("return document.querySelectorAll('*').length"), 1000)


if __name__ == "__main__":
    unittest.main()
