"""Times the profile viewer in headless Chromium: python3 bench/viewer.py [EVENTS]. Needs selenium."""

import shutil
import sys
from pathlib import Path

from selenium import webdriver

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    events = int(sys.argv[1]) if len(sys.argv) > 1 else 100000
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1400,1000"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.set_script_timeout(600)
        browser.get((ROOT / "viewer/index.html").as_uri())
        source = (ROOT / "bench/viewer.js").read_text()
        print("action,median_ms,longest_ms")
        for action, median, longest in browser.execute_script(f"{source}\nreturn timeViewer({events});"):
            print(f"{action},{median:.1f},{longest:.1f}")


if __name__ == "__main__":
    main()
