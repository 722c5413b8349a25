"""How long a user of `vl-harness view` waits, in Chromium, with one run and with two of 200,000 questions each."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from selenium import webdriver

from scale import QUESTIONS, write_task

LIMIT_SECONDS = 1
_COMMAND = [sys.executable, "-m", "vl_tasks"]
# Does something in the page, and answers once other results are there and their photos are decoded.
_AFTER = """
const [change, done] = arguments, before = document.getElementById("results");
const field = document.querySelector(`[name="${change[0]}"]`);
field.value = change[1];
field.form.requestSubmit();
new MutationObserver(() => {
  if (document.getElementById("results") === before) return;
  Promise.all([...document.images].map((each) => each.decode())).then(done);
}).observe(document.body, { childList: true, subtree: true });
"""


def write_runs(folder: Path, rows: int) -> None:
    """Two runs of the random model, with a slice for each last digit of the question."""
    task, _ = write_task(folder, rows / QUESTIONS)
    task.write_text(task.read_text() + "group_by: {digit: '{{ question[-2] }}'}\n")
    for seed, name in enumerate("ab"):
        flags = ["--tasks", task, "--model", "random", "--seed", str(seed), "--output_path", folder / name]
        subprocess.run([*_COMMAND, *flags, "--no_cache"], check=True, capture_output=True)


def open_browser() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("google-chrome") or ""
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    for flag in [*flags, "window-size=1400,1000", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def steps(browser: webdriver.Chrome, runs: list[Path]) -> Iterator[tuple[str, float]]:
    """Each step follows the last at once, so the server has no time to work ahead."""
    start = time.perf_counter()
    with subprocess.Popen(
        [*_COMMAND, "view", *runs, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout is not None
            [url] = re.findall(r"http://\S+/", server.stdout.readline())
            yield "the command prints its address", time.perf_counter() - start
            yield "the table of scores", seconds_of(lambda: browser.get(url))
            yield "the first page of samples", seconds_of(lambda: browser.get(f"{url}samples"))
            counts = [_count(browser)]
            filters = {"wrong answers": ("is", "wrong"), "and one slice": ("by.digit", "7")}
            filters |= {"and flipped": ("flip", "any")} if len(runs) > 1 else {}
            for name, change in (filters | {"and a search": ("q", "Thing 1")}).items():
                yield name, seconds_of(lambda: browser.execute_async_script(_AFTER, change))  # noqa: B023
                counts.append(_count(browser))
                assert 0 < counts[-1] < counts[-2], counts
            link = browser.find_element("css selector", ".card a").get_attribute("href") or ""
            yield "one sample", seconds_of(lambda: browser.get(link))
        finally:
            server.terminate()


def _count(browser: webdriver.Chrome) -> int:
    """How many rows pass, once the page is seen to show them with their photos."""
    count = int(browser.find_element("css selector", "#count b").text.replace(",", ""))
    loaded = browser.execute_script("return [...document.images].filter((each) => each.naturalWidth).length")
    assert loaded == min(count, 24), loaded
    return count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--folder", type=Path, help="keeps the runs, and uses those that are there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)).absolute()
        if not (folder / "b/report.html").exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_runs(folder, arguments.rows)
        with open_browser() as browser:
            browser.get((folder / "a/report.html").as_uri())  # the browser's own start is not counted
            one, two = (dict(steps(browser, [folder / name for name in names])) for names in ("a", "ab"))
    print("| Seconds for | One run | Two runs |\n|---|--:|--:|")
    for step, seconds in two.items():
        print(f"| {step} | {f'{one[step]:.2f}' if step in one else ''} | {seconds:.2f} |")
    slowest = max(seconds for each in (one, two) for seconds in list(each.values())[1:])
    sys.exit(f"A page took {slowest:.2f} seconds." if slowest >= LIMIT_SECONDS else 0)
