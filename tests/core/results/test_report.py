"""`report.html` in a real browser, and the leaderboard in its four formats."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from conftest import ROOT
from support import fakes
from support.browser import HOSTILE, open_browser, place_in, run_masks_on_a_turned_photo, viewing
from support.every_kind import write_tasks
from support.files import foil_task, grounding_rows, grounding_task, write, write_task, write_yaml
from support.viewer_pages import get
from vl_tasks import evaluate


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


def show(browser, path):
    """Moved first, so that it can lean on no file beside it."""
    browser.get(Path(shutil.copy(path, "alone.html")).absolute().as_uri())
    browser.execute_script("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser.get_log("browser") == []
    return lambda selector: browser.find_elements("css selector", selector)


def test_boxes_lie_where_they_belong_and_the_worst_sample_is_first(browser):
    answers = {
        "thing 0": fakes.RIGHT_BOX,
        "thing 1": "[0.5, 0.1, 0.9, 0.7]",
        "thing 2": "[0.05, 0.2, 0.2, 0.5]",
    }
    task = grounding_task(rows=grounding_rows(3), prompt="{{ expression }}")
    evaluate(fakes.saying(lambda item: answers[item.prompt]), task, output_path="out")
    find = show(browser, "out/report.html")
    assert [each.text for each in find(".card b")] == ["id 1", "id 2", "id 0"]
    assert place_in(find("image")[0], find("rect.true")[0]) == pytest.approx([10, 20, 40, 60], abs=1)
    assert place_in(find("image")[0], find("rect.predicted")[0]) == pytest.approx([100, 10, 180, 70], abs=1)
    find("#show-true")[0].click()
    assert (find("rect.true")[0].is_displayed(), find("rect.predicted")[0].is_displayed()) == (False, True)


def test_masks_are_painted_on_the_upright_photo(browser):
    run_masks_on_a_turned_photo("out")
    shot = Image.open(io.BytesIO(show(browser, "out/report.html")(".photo")[0].screenshot_as_png)).convert(
        "RGB"
    )
    assert shot.width / shot.height == pytest.approx(2, abs=0.05)
    true, neither, predicted = (
        shot.getpixel((x * shot.width // 4, y * shot.height // 4)) for x, y in ((1, 1), (3, 1), (3, 3))
    )
    assert true[2] > 100 > true[0]
    assert predicted[0] > 100 > predicted[2]
    assert max(neither) < 20


@pytest.mark.slow
def test_every_kind_shows_its_scores_and_photos_and_a_group_its_chart(browser):
    parts = [foil_task(f"valse_like_{part}") for part in ("existence", "plurals")]
    group = write_yaml("group", group="valse_like", tasks=parts, aggregate="mean")
    results = evaluate("random", [*write_tasks(), group], output_path="out")
    find = show(browser, "out/report.html")
    for task in results["counts"].keys() - {"paraphrase"}:  # it asks about texts alone
        assert find(f"#{task} .photo, #{task} .hits img"), task
    low, high = results["intervals"]["foil"]["auroc"]
    assert f"{100 * low:.1f} to {100 * high:.1f}" in find("#scores")[0].text
    assert all(word in find(".chart")[0].text for word in ("valse_like", "existence", "plurals"))
    assert_the_viewer_draws_the_same(results["counts"])


def assert_the_viewer_draws_the_same(tasks):
    """First from the run's side files, and then from the data, as for a run of an earlier release."""
    report = Path("out/report.html").read_text()
    shapes = ('<rect class="true"', '<rect class="predicted"', "<circle", 'class="mask true"')
    for _ in range(2):
        with viewing("out") as url:
            for task in tasks:
                page, reported = (
                    get(url, "/samples", task=task),
                    report.split(f'id="{task}"')[1].split(" id=")[0],
                )
                assert page.notices == [], task
                assert [page.text.count(each) for each in shapes] == [
                    reported.count(each) for each in shapes
                ], task
                assert ('class="photo"' in page.text) == ('class="photo"' in reported), task
                assert get(url, "/sample", task=task, id=page.ids[0]).status == 200, task
        shutil.rmtree("out/media", ignore_errors=True)
        shutil.rmtree("out/requests", ignore_errors=True)


def test_a_failed_retrieval_shows_what_was_found_instead(browser):
    rows = [{"image": f"{n}.png", "captions": f"text {n}"} for n in range(4)]
    task = write_task("search", "retrieval", rows)
    vectors = {"text 0": [0.1, 0.2, 0.9, 0.5]} | {f"text {n}": [k == n for k in range(4)] for n in (1, 2, 3)}
    pictures = [Image.open(row["image"]).tobytes() for row in rows]
    model = fakes.embedding(
        lambda i: vectors[i.text] if i.text else [i.image.tobytes() == each for each in pictures]
    )
    evaluate(model, task, output_path="out")
    find = show(browser, "out/report.html")
    assert [each.get_attribute("alt") for each in find(".card:first-child .hits img")] == [
        "2.png",
        "3.png",
        "1.png",
    ]


def test_captions_answers_and_names_stay_text_in_both_pages(browser, cli):
    row = grounding_rows(1)[0] | {"id": HOSTILE[:50], "expression": HOSTILE}
    model = type(HOSTILE, (fakes.Recording,), {})(lambda _: HOSTILE + "\ud800", "generate")
    evaluate(model, grounding_task(rows=[row], description=HOSTILE), output_path="out")
    cli("report out --output_path board").succeeded()
    for page, count in (("out/report.html", 6), ("board/leaderboard.html", 1)):
        find = show(browser, page)
        assert (find("script"), find("img")) == ([], [])
        assert find("body")[0].text.count(HOSTILE) == count


def test_a_card_has_its_prompt_and_both_ends_of_a_long_raw_output(browser):
    output = f"<think>first {'hmm ' * 1000}last</think>{fakes.RIGHT_BOX}"
    task = grounding_task(rows=grounding_rows(1), prompt="Find {{ expression }}.")
    evaluate(fakes.saying(output), task, output_path="out")
    prompt, raw = (each.text for each in show(browser, "out/report.html")(".exchange div"))
    assert prompt == "Find thing 0."
    assert raw == f"{output[:600]}\n… {len(output) - 1200:,} more characters …\n{output[-600:]}"


def test_compare_writes_a_page_with_its_table_and_the_samples_that_changed(browser, cli):
    rows = [row | {"side": "odd" if n % 2 else HOSTILE} for n, row in enumerate(grounding_rows(4))]
    task = grounding_task(rows=rows, prompt="{{ expression }}", group_by=["side"])
    for folder, right in (("a", "01"), ("b", "023")):
        model = fakes.saying(lambda i, right=right: fakes.RIGHT_BOX if i.prompt[-1] in right else HOSTILE)
        evaluate(model, task, output_path=folder)
    cli("compare a b --output_path both").succeeded()
    cli("compare a b --output_path page.html").succeeded()
    assert Path("page.html").read_bytes() == Path("both/comparison.html").read_bytes()
    assert Path("both/comparison.json").is_file()
    find = show(browser, "page.html")
    assert [each.text for each in find("td")[:5]] == ["boxes", "accuracy@0.5", "50.00", "75.00", "+25.00"]
    assert f"side: {HOSTILE}" in find("table")[1].text
    assert [each.text for each in find(".card > b")] == ["id 1", "id 2", "id 3"]
    assert [each.text for each in find(".card > mark")] == ["worse in B", "better in B", "better in B"]
    assert [each.text for each in find(".exchange div")[:4]] == [
        "thing 1",
        fakes.RIGHT_BOX,
        "thing 1",
        HOSTILE,
    ]
    assert place_in(find("image")[0], find("rect.predicted")[0]) == pytest.approx([10, 20, 40, 60], abs=1)
    assert find("script") == []


def test_the_size_does_not_grow_with_the_rows_their_texts_or_the_tasks(monkeypatch):
    def size(rows, tasks):
        own = [row | {"expression": "long " * 500} for row in grounding_rows(rows, per_image=rows // 25)]
        evaluate(
            "random", [grounding_task(f"t{n}", own) for n in range(tasks)], output_path=f"out{rows}_{tasks}"
        )
        return Path(f"out{rows}_{tasks}/report.html").stat().st_size

    small = size(25, 1)
    assert size(1000, 1) < 1.3 * small < 200_000
    monkeypatch.setattr("vl_tasks._results.page.MAX_GALLERY_BYTES", small)
    assert size(25, 8) < 2 * small


def test_a_folders_report_keeps_the_tasks_of_earlier_runs_and_can_be_written_again(cli):
    for task in (foil_task(), grounding_task()):
        cli(f"--tasks {task} --model random").succeeded()
    page = Path("out/report.html").read_text()
    assert 'id="pairs"' in page
    assert 'id="boxes"' in page
    Path("out/report.html").unlink()
    cli("report out").succeeded()
    assert Path("out/report.html").read_text() == page


def test_a_released_run_gets_a_report_and_can_be_compared(cli):
    shutil.copytree(ROOT / "tests" / "released/v1", ".", dirs_exist_ok=True)
    cli("report run").succeeded()
    assert Path("run/report.html").read_text().count('<rect class="true"') == 2
    cli("--tasks pairs.yaml,boxes.yaml --model random --seed 1").succeeded()
    assert "pairwise_accuracy" in cli("compare run out").succeeded().out


@pytest.fixture
def board(cli):
    task = grounding_task(prompt="{{ expression }}")
    for folder, name, right, limit in (
        ("a", "=cmd|'x'!A1", 1, None),
        ("b", HOSTILE, 3, None),
        ("c", "Lucky", 2, 2),
    ):
        model = type(name, (fakes.Recording,), {})(
            lambda item, right=right: fakes.RIGHT_BOX * (int(item.prompt[-1]) < right), "generate"
        )
        evaluate(model, task, output_path=folder, limit=limit)
    printed = cli("report a b c").succeeded().out
    files = {path.suffix[1:]: path.read_text(encoding="utf-8-sig") for path in Path("leaderboard").iterdir()}
    assert files["md"] == printed
    return files


def test_the_leaderboard_ranks_only_what_can_be_compared(board):
    rows = list(csv.DictReader(io.StringIO(board["csv"])))
    assert [(row["value"], row["rank"]) for row in rows] == [("0.75", "1"), ("0.25", "2"), ("1.0", "")]
    assert "partial" in rows[2]["notes"]
    assert "**75.0**" in board["md"]
    assert "100.0\\*†" in board["md"]
    assert r"\vlbest{75.0}" in board["tex"]


def test_names_stay_text_in_csv_markdown_and_latex(board):
    from markdown_it import MarkdownIt

    assert [row[0] for row in csv.reader(io.StringIO(board["csv"]))][1:3] == [HOSTILE, "'=cmd|'x'!A1"]
    tokens = MarkdownIt().enable("table").parse(board["md"])
    assert [("text", HOSTILE)] in [
        [(c.type, c.content) for c in token.children] for token in tokens if token.children
    ]
    assert r'\& "\$\_\{\}\textbackslash{}input\{a\}\%\textbar{}' in board["tex"]
    assert {
        line.replace(r"\&", "").count("&") for line in board["tex"].splitlines() if line.endswith(r"\\")
    } == {1}


def test_a_damaged_or_later_results_file_is_named(cli):
    write("a/results.json", "{")
    write("b/results.json", json.dumps({"format_version": 99, "model_name": "m"}))
    cli("report a").failed_with("a/results.json", "damaged")
    cli("report b").failed_with("later release")


def test_the_leaderboard_leaves_out_blind_twins_and_undefined_headlines(cli):
    task = write_task("asked", "vqa", [{"image": "a.png", "question": "?", "answers": "yes"}])
    group = write_yaml("all", group="all", tasks=[task], aggregate="mean")
    evaluate(fakes.saying("no"), group, output_path="a", blind=True)
    evaluate(fakes.saying("yes"), group, output_path="b")
    header, _, best, *_ = cli("report a b").succeeded().out.splitlines()
    assert header.replace(" ", "") == "|Model|all(exact_match)|"
    assert "(b)" in best
