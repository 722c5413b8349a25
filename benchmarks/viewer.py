"""How long a user of `vl-harness view` waits, in Chromium, with one run and with two of 200,000 questions each."""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from selenium import webdriver

from scale import QUESTIONS, write_task
from vl_tasks import Model, evaluate
from vl_tasks.types import Input

LIMIT_SECONDS = 1
_COMMAND = [sys.executable, "-m", "vl_tasks", "view", "--port", "0"]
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


class Guesser(Model):
    """Gives one of the answers that the rows have, so that some are right."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def generate(self, batch: Sequence[Input]) -> list[str]:
        return self._random.choices(["yes", "no", "2", "red", "a dog"], k=len(batch))


def write_runs(folder: Path, rows: int) -> None:
    """Two runs, sliced by each row's first true answer."""
    task, _ = write_task(folder, rows / QUESTIONS)
    for seed, name in enumerate("ab"):
        evaluate(
            Guesser(seed), task, output_path=folder / name, task_args="group_by=answers.0", no_cache=True
        )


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
    """Each step follows the last at once. A page counts as there when its photos are."""
    start = time.perf_counter()
    with subprocess.Popen([*_COMMAND, *runs], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            [url] = re.findall(r"http://\S+/", server.stdout.readline())
            yield "the command prints its address", time.perf_counter() - start
            yield "the table of scores", seconds_of(lambda: browser.get(url))
            yield "the first page of samples", seconds_of(lambda: browser.get(f"{url}samples"))
            counts = [_count(browser)]
            filters = {"wrong answers": ("is", "wrong"), "and one slice": ("by.answers.0", "red")}
            filters |= {"and flipped": ("flip", "any")} if len(runs) > 1 else {}
            for name, change in (filters | {"and a search": ("q", "Thing 1")}).items():
                yield name, seconds_of(lambda: browser.execute_async_script(_AFTER, change))  # noqa: B023
                counts.append(_count(browser))
                assert 0 < counts[-1] < counts[-2], counts
            link = browser.find_element("css selector", ".card a").get_attribute("href") or ""
            yield "one sample", seconds_of(lambda: browser.get(link))
            browser.get(f"{url}samples")
            rare = ("q", "thing 1234?")
            yield "a search of all rows", seconds_of(lambda: browser.execute_async_script(_AFTER, rare))
            assert _count(browser) == 1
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
