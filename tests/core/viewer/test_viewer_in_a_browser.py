"""`vl-harness view`, by mouse and by keyboard."""

import io

import pytest
from PIL import Image
from selenium.webdriver import Keys

from support import fakes
from support.browser import HOSTILE, Tab, open_browser, place_in, run_masks_on_a_turned_photo, viewing
from support.files import grounding_rows, grounding_task
from vl_tasks import evaluate

ELSEWHERE = "[0.5, 0.1, 0.9, 0.7]"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def pair():
    """Of 30 rows, A has the even ones right, and B those under 10."""
    rows = [row | {"third": n % 3} for n, row in enumerate(grounding_rows(30, per_image=10))]
    task = grounding_task(rows=rows, prompt="{{ expression }}", group_by=["third"])
    for folder, right in (("a", range(0, 30, 2)), ("b", range(10))):
        model = fakes.saying(
            lambda i, right=right: fakes.RIGHT_BOX if int(i.prompt[6:]) in right else ELSEWHERE
        )
        evaluate(model, task, output_path=folder)
    with viewing("a", "b") as url:
        yield url


def ids(tab):
    return [int(text.removeprefix("id ")) for text in tab.texts(".card .step")]


def test_from_the_table_to_a_flipped_sample_whose_boxes_lie_where_they_belong(browser, pair):
    tab = Tab(browser, pair)
    assert tab.texts("#scores td b")[:2] == ["50.00", "33.33"]
    tab.changing(tab.find("#scores a")[0].click)
    assert tab.texts("#count, .bar .flip") == ["30 of 30 rows", "5 better in B", "10 worse in B"]
    tab.choose("is", "wrong")
    assert ids(tab) == list(range(1, 30, 2))
    tab.choose("flip", "any")
    tab.choose("by.third", "0")
    assert ids(tab) == [3, 9]

    tab = Tab(browser, browser.current_url)
    assert ids(tab) == [3, 9]
    tab.changing(tab.find(".card")[1].click)
    assert tab.texts("h1, .verdict") == ["id 9 better in B", "wrong", "right"]
    for run, box in (("a", [100, 10, 180, 70]), ("b", [10, 20, 40, 60])):
        image, true, predicted = tab.find(f"#run-{run} :is(image, rect)")
        assert place_in(image, true) == pytest.approx([10, 20, 40, 60], abs=1)
        assert place_in(image, predicted) == pytest.approx(box, abs=1)
    assert tab.texts(".turn .text, .output") == ["thing 9", ELSEWHERE, "thing 9", fakes.RIGHT_BOX]
    asked = browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(name.startswith(f"{pair}/") for name in asked)
    assert browser.get_log("browser") == []


def test_the_filters_follow_the_metric(browser):
    task = grounding_task()
    evaluate(fakes.saying(), task, output_path="a")
    evaluate(fakes.saying(ELSEWHERE), task, task_args="metrics=mean_iou", output_path="b")
    with viewing("a", "b") as url:
        tab = Tab(browser, f"{url}/samples")
        assert tab.find("[name=flip]") == []
        tab.choose("metric", "mean_iou")
        tab.choose("flip", "worse")
        assert ids(tab) == [0, 1, 2, 3]


def test_the_keyboard_alone_searches_opens_steps_and_goes_back(browser, pair):
    tab = Tab(browser, f"{pair}/samples")
    tab.changing(lambda: tab.press("n"))
    assert ids(tab) == list(range(24, 30))
    tab.changing(lambda: tab.press("/", "THING 2", Keys.ENTER))
    assert ids(tab) == [2, *range(20, 30)]
    tab.changing(lambda: tab.press(Keys.ESCAPE, "jjjk", Keys.ENTER))
    tab.press("1")
    tab.changing(lambda: tab.press("j"))
    assert tab.texts("h1") == ["id 21"]
    assert [each.is_displayed() for each in tab.find("#run-a rect")] == [False, True]
    tab.changing(lambda: tab.press("1", Keys.ESCAPE))
    tab.until(lambda: browser.switch_to.active_element.text == "id 21")
    tab.changing(lambda: tab.press("/", Keys.DELETE, Keys.ENTER))
    tab.changing(browser.back)
    assert (len(ids(tab)), tab.find("#search")[0].get_property("value")) == (11, "THING 2")


def test_users_text_stays_text_and_nothing_leaves_a_narrow_window(browser):
    row = grounding_rows(1)[0] | {"id": HOSTILE, "expression": HOSTILE + "w" * 200, "part": HOSTILE}
    task = grounding_task(rows=[row], group_by=["part"])
    for folder in "ab":
        model = type(HOSTILE, (fakes.Recording,), {})(lambda _: HOSTILE + "\ud800", "generate")
        evaluate(model, task, output_path=folder)
    screen = {"width": 360, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        with viewing("a", "b") as url:
            tab = Tab(browser, url)
            for link in (".slices a", ".card .step", None):
                assert HOSTILE in tab.texts("main")[0]
                assert tab.find("main script, img[onerror]") == []
                assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
                if link:
                    tab.changing(lambda link=link: tab.find(link)[0].send_keys(Keys.ENTER))
            assert tab.texts("h1") == [f"id {HOSTILE}"]
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_masks_are_painted_on_the_upright_photo(browser):
    run_masks_on_a_turned_photo("out")
    with viewing("out") as url:
        png = Tab(browser, f"{url}/sample?id=0").find(".photo")[0].screenshot_as_png
    shot = Image.open(io.BytesIO(png)).convert("RGB")
    true, neither, predicted = (
        shot.getpixel((x * shot.width // 4, y * shot.height // 4)) for x, y in ((1, 1), (3, 1), (3, 3))
    )
    assert true[2] > 100 > true[0]
    assert predicted[0] > 100 > predicted[2]
    assert max(neither) < 20
