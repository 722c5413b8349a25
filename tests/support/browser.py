"""A real browser, and the viewer on a port of its own."""

import os
import shutil
import threading
from contextlib import contextmanager

import pytest
from PIL import Image

from support import fakes
from support.files import write_task
from vl_tasks import evaluate
from vl_tasks._viewer.library import Library
from vl_tasks._viewer.server import Viewer
from vl_tasks._viewer.task_data import DataPlaces

HOSTILE = '</dd><script>document.title="x"</script><img src=x onerror=alert(1)> & "$_{}\\input{a}%|*b*[c](d)'

_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
)


def open_browser():
    program, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (program and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in [*_FLAGS.split(), "window-size=1200,1600", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@contextmanager
def viewing(*runs, **places):
    """Gives the address, without its last slash."""
    with Viewer(Library(runs, DataPlaces(**places)), 0) as viewer:
        threading.Thread(target=viewer.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield viewer.url.removesuffix("/")
        finally:
            viewer.shutdown()


def place_in(photo, element, width=200):
    """Where the browser has drawn the element, in the pixels of a photo of this width."""
    outer, inner = (
        e.parent.execute_script("return arguments[0].getBoundingClientRect()", e) for e in (photo, element)
    )
    factor = width / outer["width"]
    return [
        factor * (inner[side] - outer[origin])
        for side, origin in zip(("left", "top", "right", "bottom"), ("left", "top") * 2, strict=True)
    ]


class Tab:
    """The viewer as a user meets it."""

    def __init__(self, browser, url):
        self.browser = browser
        browser.get_log("browser")
        browser.get(url)

    def find(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return [each.text for each in self.find(selector)]

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 60, 0.02).until(lambda _: condition())

    def choose(self, name, value):
        self.changing(self.find(f'[name="{name}"] option[value="{value}"]')[0].click)

    def press(self, *keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.browser).send_keys(*keys).perform()

    def changing(self, action):
        """Does something that leads to other results, and waits for them."""
        before = self.find("#results")
        action()
        self.until(lambda: self.find("#results") not in ([], before) and not self.find("#pending"))
        self.until(lambda: self.browser.execute_script("return document.readyState") == "complete")


def run_masks_on_a_turned_photo(folder):
    """Upright, the true mask is the top left quarter, and the predicted one the bottom right."""
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 200), "black").save("turned.jpg", exif=exif)
    row = {"image": "turned.jpg", "expression": "it", "mask": [[0, 0, 100, 0, 100, 50, 0, 50]]}
    task = write_task("masks", "referring_segmentation", [row], prompt="it")
    evaluate(fakes.saying("[0.5, 0.5, 1, 0.5, 1, 1, 0.5, 1]"), task, output_path=folder)
