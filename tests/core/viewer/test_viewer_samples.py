"""What the viewer shows of a row: its pictures and its conversation, also of old runs and without their data."""

import base64
import io
import shutil
from pathlib import Path

import pytest
from PIL import Image

from conftest import ROOT
from support import fakes
from support.browser import viewing
from support.files import (
    grounding_rows,
    grounding_task,
    image_bytes,
    jsonl,
    parquet_bytes,
    video_bytes,
    write,
    write_task,
    write_yaml,
)
from support.viewer_pages import get
from vl_tasks import evaluate

GONE = "Some images are not on this machine"
TRUE_BOX = r'<rect class="true" (x=.*?)>'
BOX = 'x="10.0" y="20.0" width="30.0" height="40.0"'


def page_of(run, path="/samples", places=None, **query):
    with viewing(run, **places or {}) as url:
        page = get(url, path, **query)
        assert page.status == 200, page.notices
        return page, [photo.getpixel((5, 5)) for photo in page.photos]


def corner_of(content):
    return pytest.approx(Image.open(io.BytesIO(content)).getpixel((5, 5)), abs=4)


def chatting(answer="a"):
    model = fakes.saying(answer)
    model.accepts = ("system", "earlier_turns", "several_images", "placed_images", "reply_start", "video")
    return model


def sent(item):
    """As `Page.turns` gives them, with `None` for an image."""
    return [
        (turn.role, *(part if isinstance(part, str) else None for part in turn.parts))
        for turn in item.conversation
    ]


def test_the_conversation_is_the_one_that_the_model_got():
    for name in "abc":
        write(f"{name}.png", image_bytes(name))
    write("shots.jsonl", jsonl([{"images": ["c.png"], "question": "And this?", "answers": ["c"]}]))
    row = {"images": ["a.png", "b.png"], "question": "Is <image 2> like <image 1>?", "answers": ["a"]}
    keys = {"system": "Be brief.", "reply_start": "Answer:", "fewshot": {"n": 1, "dataset": "shots.jsonl"}}
    model = chatting("<think>Well.</think> a")
    evaluate(model, write_task("quiz", "vqa", [row], prompt="{{ question }}", **keys), output_path="out")
    page, _ = page_of("out", "/sample", id=0)
    assert page.turns() == [
        ("system", "Be brief."),
        ("user", "c.png", "And this?"),
        ("assistant", "Answer: c"),
        ("user", "Is ", "b.png", " like ", "a.png", "?"),
        ("assistant, begun", "Answer:"),
    ]
    assert [turn[1:] for turn in sent(model.inputs[0])] == [
        tuple(None if part.endswith(".png") else part for part in turn[1:]) for turn in page.turns()
    ]
    assert page.all(r'Reasoning</summary><div class="text"[^>]*>(.*?)</div>') == ["<think>Well.</think> "]
    assert page.all(r'class="text answer"[^>]*>(.*?)</div>') == ["a"]
    assert "Put together" not in page.text


def test_each_rotation_of_a_question_is_shown_with_its_reply_also_in_chunks(monkeypatch):
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 2)
    rows = [
        {
            "image": f"{n % 2}.png",
            "question": f"Which {n}?",
            "choices": ["x", "y", "z"][: 2 + n % 2],
            "answer": "A",
        }
        for n in range(5)
    ]
    model = fakes.saying(lambda item: f"reply to {item.prompt}")
    evaluate(model, write_task("turning", "multiple_choice", rows, circular=True), output_path="out")
    asked = [item.prompt for item in model.inputs if "Which 3?" in item.prompt]
    assert (len(asked), len(model.inputs)) == (3, 12)
    turns = page_of("out", "/sample", id=3)[0].turns()
    assert sorted(turns[::2]) == sorted(("user", "1.png", prompt) for prompt in asked)
    assert turns[1::2] == [("reply", f"reply to {turn[2]}") for turn in turns[::2]]


def test_a_model_without_vision_is_shown_to_have_got_no_image():
    model = fakes.saying("a")
    model.uses_images = False
    row = {"image": "a.png", "question": "What?", "answers": ["a"]}
    evaluate(model, write_task("quiz", "vqa", [row], prompt="{{ question }}"), output_path="out")
    page, corners = page_of("out", "/sample", id=0)
    assert page.turns() == [("user", "What?")]
    assert corners == [corner_of(image_bytes("a.png"))]


def test_a_video_shows_the_frames_that_were_sent():
    write("clip.mp4", video_bytes([40] * 4 + [200] * 4))
    row = {"video": "clip.mp4", "question": "What?", "answers": ["a"]}
    evaluate(chatting(), write_task("film", "vqa", [row], frames=2), output_path="out")
    with viewing("out") as url:
        [address] = get(url, "/sample", id=0).all(r'<img src="(.*?)"')
        frames = Image.open(io.BytesIO(get(url, address).content)).convert("L")
    assert frames.size == (128, 48)
    assert [frames.getpixel((x, 40)) for x in (40, 104)] == pytest.approx([40, 200], abs=6)


def test_embedded_images_of_one_name_are_told_apart():
    rows = [
        row | {"image": {"bytes": image_bytes(n), "path": "image.png"}}
        for n, row in enumerate(grounding_rows(3))
    ]
    write("rows.parquet", parquet_bytes(rows))
    task = write_yaml("boxes", task="boxes", kind="grounding", dataset="rows.parquet", box_format="xyxy")
    evaluate("random", task, output_path="out")
    Path("rows.parquet").unlink()
    assert page_of("out")[1] == [corner_of(image_bytes(n)) for n in range(3)]


def test_without_its_image_a_row_has_the_reports_copy_or_its_boxes_on_an_empty_frame():
    evaluate(fakes.saying(), grounding_task(rows=grounding_rows(24, per_image=8)), output_path="out")
    Path("0.png").unlink()
    write("1.png", image_bytes("another picture"))
    page, corners = page_of("out")
    assert corners == [corner_of(image_bytes("2.png"))] * 8
    copies = [base64.b64decode(each) for each in page.all(r'base64,(.*?)"')]
    assert [Image.open(io.BytesIO(each)).getpixel((5, 5)) for each in copies[::8]] == [
        corner_of(image_bytes(name)) for name in ("0.png", "1.png")
    ]
    shutil.rmtree("out/gallery")
    page, _ = page_of("out")
    assert (page.text.count('class="frame"'), page.all(TRUE_BOX)) == (16, [BOX] * 24)
    assert GONE in page.notices[0]


def test_data_that_has_moved_is_found_with_the_run_or_by_data_dir(monkeypatch, tmp_path):
    evaluate("random", grounding_task(), output_path="results/out")
    monkeypatch.chdir(tmp_path)
    Path("work").rename("moved")
    expected = [corner_of(image_bytes(f"{n}.png")) for n in range(4)]
    assert page_of("moved/results/out")[1] == expected
    Path("moved/results/out").rename("out")
    assert page_of("out")[1] == []
    assert page_of("out", places={"data_dir": tmp_path / "moved"})[1] == expected


def test_nothing_is_fetched(server, cache_dir):
    server.files["/a.png"] = image_bytes()
    write("rows.jsonl", jsonl([grounding_rows(1)[0] | {"image": f"{server.url}/a.png"}]))
    task = write_yaml("boxes", task="boxes", kind="grounding", dataset="rows.jsonl", box_format="xyxy")
    evaluate("random", task, output_path="out")
    assert page_of("out")[1] == [corner_of(image_bytes())]
    shutil.rmtree(cache_dir)
    server.requests.clear()
    assert GONE in page_of("out")[0].notices[0]
    assert server.requests == []


def test_released_runs_open_with_their_photos_and_without_their_plugin():
    shutil.copytree(ROOT / "tests/released/v1", "old")
    page, corners = page_of("old/run", task="boxes")
    assert corners == [corner_of(Path(f"old/{n}.png").read_bytes()) for n in range(2)]
    assert (page.all(TRUE_BOX), page.notices) == ([BOX] * 2, [])
    page, _ = page_of("old/run", "/sample", task="boxes", id=1)
    assert (page.turns(), "Put together" in page.text) == ([("user", "1.png", "Find thing 1")], True)
    with viewing("old/shop/skill_3", "old/shop/skill_5") as url:
        assert get(url, "/").status == 200
        assert len(get(url, "/samples", task="pairs_de").photos) == len(
            get(url, "/samples", task="pairs_de").ids
        )
        page = get(url, "/samples", task="lengths")
        assert page.ids
        assert any("is not installed" in notice for notice in page.notices)


def test_side_files_of_an_earlier_run_of_the_task_are_not_believed():
    evaluate(chatting(), grounding_task(system="Old."), output_path="old")
    evaluate(chatting(), grounding_task(system="New."), output_path="out")
    shutil.copy("old/requests/boxes.jsonl", "out/requests")
    assert page_of("out", "/sample", id=0)[0].turns()[0] == ("system", "New.")


PLUGIN = """
from vl_tasks import hookimpl, kind
from vl_tasks.metric import Metric
from vl_tasks.types import Region

class Marked(kind.GenerationKind):
    default_prompt = "Name it."
    default_metrics = ("same",)
    columns = {"image": kind.Column(is_image=True), "box": kind.Column(kind.as_four_numbers, is_target=True)}

    def predict(self, sample, answer, parse):
        return kind.Prediction(answer.output)

    def target(self, sample, answer):
        return "it"

    def report_pictures(self, sample, line):
        box = sample.values.get("box")
        return [kind.Picture(sample["image"], true=[Region(box=box)] if box else [])]

    def report_fields(self, sample, line):
        return {"shouted": line["output"].upper(), "share": 1 / sample.id}

@hookimpl
def vl_kinds():
    return {"marked": Marked}

@hookimpl
def vl_metrics():
    return [Metric(name="same", kinds=["marked"], compute=lambda ours, true: [*map(str.__eq__, ours, true)])]
"""


def test_a_third_partys_kind_gets_the_columns_that_lines_lack_and_its_fault_costs_only_a_field(install):
    install("marks", {"vl_harness": {"marks": "marks"}}, PLUGIN)
    evaluate(fakes.saying("it"), write_task("own", "marked", grounding_rows(2)), output_path="out")
    page, corners = page_of("out", **{"is": "right"})
    assert (page.all(TRUE_BOX), len(corners)) == ([BOX] * 2, 2)
    assert page.all(r"<dt>(?:answer|shouted)</dt><dd[^>]*>(.*?)</dd>") == ["it", "IT"]
    assert "report_fields failed: ZeroDivisionError" in page.notices[0]
