"""Finds a Chromium for the console's tests. Run as a program, it downloads one if there is none."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

from playwright.sync_api import sync_playwright

NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"]
ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
MISSING = (
    "The console's browser tests are SKIPPED, because no Chromium was found. "
    "Install chromium, or set CHROMIUM to its path."
)
DOWNLOAD_SECONDS = 600


def find_chromium(playwright):
    given = os.environ.get("CHROMIUM")
    places = [given] if given else [*NAMES, ON_MACOS, playwright.chromium.executable_path]
    return next(filter(None, map(shutil.which, places)), None)


def main():
    with sync_playwright() as playwright:
        if not (find_chromium(playwright) or os.environ.get("CHROMIUM")):
            print("No Chromium was found, so Playwright will download one.", flush=True)
            command = [sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]
            with suppress(subprocess.TimeoutExpired):
                subprocess.run(command, timeout=DOWNLOAD_SECONDS, check=False)
        return None if find_chromium(playwright) else MISSING


if __name__ == "__main__":
    sys.exit(main())
