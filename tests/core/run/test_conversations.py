"""What a model is sent for rows with several images, a video or none, and for a task's own turns."""

import json
from pathlib import Path

import pytest
from PIL import Image

import vl_tasks
from support.fakes import saying
from support.files import jsonl, video_bytes, write, write_yaml
from vl_tasks.kind import Answer, Column, Kind, Prediction, as_text
from vl_tasks.metric import Metric
from vl_tasks.types import LoadedImage, Request

EVERYTHING = (
    "no_image",
    "several_images",
    "placed_images",
    "video",
    "system",
    "earlier_turns",
    "reply_start",
)
COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "grey": (128, 128, 128)}
EXAMPLES = [
    {"image": "green.png", "question": "First?", "answers": ["no", "yes", "yes"]},
    {"image": "blue.png", "question": "Second?", "answers": "two"},
    {"image": "blue.png", "question": "Third?", "answers": "three"},
]


@pytest.fixture(autouse=True)
def _pictures(_isolated):
    for name, colour in COLOURS.items():
        Image.new("RGB", (8, 8), colour).save(f"{name}.png")
    write("examples.jsonl", jsonl(EXAMPLES))


def talker(answer="red", accepts=EVERYTHING, identity=None):
    model = saying(answer, identity)
    model.accepts = accepts
    return model


def quiz(*rows, name="quiz", **keys):
    write(f"{name}.jsonl", jsonl({"question": "Which?", "answers": "red"} | row for row in rows))
    keys = {"task": name, "kind": "vqa", "dataset": f"{name}.jsonl", "prompt": "{{ question }}"} | keys
    write(f"{name}.yaml", json.dumps(keys))
    return f"{name}.yaml"


def spelt(part):
    if isinstance(part, str):
        return part
    if isinstance(part, LoadedImage):
        return next(f"[{name}]" for name, colour in COLOURS.items() if colour == part.image.getpixel((0, 0)))
    return f"[{len(part.frames)} frames]"


def turns(item):
    return [f"{turn.role}: {''.join(map(spelt, turn.parts))}" for turn in item.conversation]


def sent(task, **arguments):
    model = talker()
    vl_tasks.evaluate(model, task, **arguments)
    return sorted(map(turns, model.inputs))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"images": ["green.png", "red.png"]}, "[green][red]Which?"),
        ({"images": '["red.png", "green.png"]'}, "[red][green]Which?"),
        ({"images": "red.png"}, "[red]Which?"),
        ({"images": []}, "Which?"),
        ({"image": None}, "Which?"),
        ({}, "Which?"),
        ({"images": ["red.png", "blue.png"], "question": "Is <image 2> <image 1>?"}, "Is [blue] [red]?"),
        ({"images": ["red.png", "blue.png"], "question": "Is <image 1> here?"}, "[blue]Is [red] here?"),
        ({"images": ["red.png"], "question": "<image 1> or <image 1>?"}, "[red] or <image 1>?"),
        ({"image": "red.png", "question": "Is <image 1> red?"}, "[red]Is <image 1> red?"),
        ({"image": "red.png", "video": "episode 4"}, "[red]Which?"),
    ],
)
def test_images_come_first_unless_the_text_places_them(row, expected):
    assert sent(quiz(row)) == [[f"user: {expected}"]]


def test_empty_cells_of_several_columns_are_left_out_and_a_marker_counts_the_columns():
    write(
        "rows.csv",
        "a,b,c,question,answers\nred.png,,blue.png,Is <image 3> red?,no\n,green.png, ,Which?,no\n,,,Why?,no\n",
    )
    task = quiz(dataset="rows.csv", columns={"images": ["a", "b", "c"]})
    assert sent(task) == [["user: Why?"], ["user: [green]Which?"], ["user: [red]Is [blue] red?"]]


@pytest.mark.parametrize("images", [["red.png"], ["red.png", None, "blue.png"], []])
def test_a_marker_without_its_image_is_refused_before_weights_load(images):
    model, task = talker(), quiz({"id": "odd", "images": images, "question": "And <image 2>?"})
    with pytest.raises(vl_tasks.UsageError, match=r"id odd.*<image 2>"):
        vl_tasks.evaluate(model, task)
    assert model.loads == 0


def test_a_misnamed_column_of_images_is_no_row_without_media(cli):
    cli(f"--tasks {quiz({'photo': 'red.png'})} --model random").failed_with("columns: {image: photo}")
    assert sent(quiz({"photo": "red.png"}, columns={"image": []})) == [["user: Which?"]]


def test_a_video_arrives_with_the_times_of_its_frames():
    write("clip.mp4", video_bytes(range(0, 200, 10), rate=10))
    model = talker()
    vl_tasks.evaluate(model, quiz({"video": "clip.mp4"}, frames=4))
    [[clip, question]] = [turn.parts for turn in model.inputs[0].conversation]
    assert (question, clip.indices, clip.frame_count) == ("Which?", [2, 7, 12, 17], 20)
    assert [*clip.times, clip.duration] == pytest.approx([0.2, 0.7, 1.2, 1.7, 2])
    assert [frame.getpixel((40, 40))[0] for frame in clip.frames] == pytest.approx([20, 70, 120, 170], abs=3)


def test_the_system_turn_the_examples_and_the_begun_reply_frame_the_question():
    fewshot = {"n": 2, "dataset": "examples.jsonl"}
    task = quiz({"image": "red.png"}, system="Be brief.", reply_start="Answer:", fewshot=fewshot)
    model = talker(" red")
    results = vl_tasks.evaluate(model, task)
    assert turns(model.inputs[0]) == [
        "system: Be brief.",
        *("user: [green]First?", "assistant: Answer: yes"),
        *("user: [blue]Second?", "assistant: Answer: two"),
        *("user: [red]Which?", "assistant: Answer:"),
    ]
    assert results["results"]["quiz"]["exact_match,none"] == 1
    assert (results["n-shot"]["quiz"], results["facts"]["quiz"]["examples"]) == (2, [0, 1])


def test_flags_set_the_system_turn_and_the_number_of_examples(cli):
    task = quiz({"image": "red.png"}, system="Old.", fewshot={"n": 2, "dataset": "examples.jsonl"})
    assert sent(task, system_instruction="New, and a=b.", num_fewshot=1) == [
        ["system: New, and a=b.", "user: [green]First?", "assistant: yes", "user: [red]Which?"]
    ]
    assert sent(task, system_instruction="", num_fewshot=0) == [["user: [red]Which?"]]
    results = cli(f"--tasks {task} --model random --num_fewshot 3 --system_instruction", "A, b=c").results()
    assert (results["n-shot"]["quiz"], results["configs"]["quiz"]["system"]) == (3, "A, b=c")


def test_no_examples_change_nothing_in_a_task_that_has_none():
    task = quiz({"image": "red.png"})
    plain, flagged = (vl_tasks.evaluate(saying(), task, num_fewshot=count) for count in (None, 0))
    assert plain["configs"] == flagged["configs"]


def test_a_template_writes_the_examples_replies():
    fewshot = {"n": 1, "dataset": "examples.jsonl", "reply": "It is {{ answers[0] }}."}
    assert sent(quiz({"image": "red.png"}, fewshot=fewshot))[0][1] == "assistant: It is no."


def test_a_row_is_never_its_own_example():
    found = sent(quiz(*EXAMPLES, fewshot={"n": 1, "dataset": "quiz.jsonl"}))
    assert [(each[0], each[-1]) for each in found] == [
        ("user: [blue]Second?", "user: [green]First?"),
        ("user: [green]First?", "user: [blue]Second?"),
        ("user: [green]First?", "user: [blue]Third?"),
    ]


@pytest.mark.parametrize(
    ("keys", "flags", "phrase"),
    [
        ({}, "--num_fewshot 2", "no rows to take examples from"),
        ({}, "--num_fewshot two", "--num_fewshot: expected a whole number"),
        ({"fewshot": {"n": 4, "dataset": "examples.jsonl"}}, "", "has 3 distinct rows"),
        ({"fewshot": {"n": 1, "dataset": "quiz.jsonl"}}, "", "is also an example"),
        ({"fewshot": {"n": 1, "dataset": "absent.jsonl"}}, "", "absent.jsonl"),
        ({"fewshot": {"n": 1, "dataset": "examples.jsonl", "reply": "{{ why }}"}}, "", "'why'"),
        ({"num_fewshot": 2}, "", "fewshot: {n:"),
    ],
)
def test_faulty_examples_are_named(cli, keys, flags, phrase):
    cli(f"--tasks {quiz({'image': 'red.png'}, **keys)} --model random {flags}").failed_with(phrase)


def test_a_system_turn_is_refused_where_nothing_generates(cli):
    cli("--tasks demo_foil_shape --model random --system_instruction Hello").failed_with("generate text")


@pytest.mark.parametrize(
    ("feature", "row", "keys", "words"),
    [
        ("no_image", {}, {}, "without an image"),
        ("several_images", {"images": ["red.png", "blue.png"]}, {}, "several images"),
        ("placed_images", {"images": ["red.png", "blue.png"], "question": "A <image 2>?"}, {}, "placed"),
        ("video", {"video": "clip.mp4"}, {}, "a video"),
        ("system", {"image": "red.png"}, {"system": "Hello."}, "a system turn"),
        ("reply_start", {"image": "red.png"}, {"reply_start": "A"}, "a begun reply"),
        (
            "earlier_turns",
            {"image": "red.png"},
            {"fewshot": {"n": 1, "dataset": "examples.jsonl"}},
            "examples",
        ),
    ],
)
def test_what_a_model_does_not_accept_is_refused_before_weights_load(feature, row, keys, words):
    write("clip.mp4", video_bytes([0, 50]))
    model = talker(accepts=[each for each in EVERYTHING if each != feature])
    with pytest.raises(vl_tasks.UsageError, match=words):
        vl_tasks.evaluate(model, [quiz({"image": "red.png"}, name="plain"), quiz(row, **keys)])
    assert model.loads == 0


def test_one_image_reaches_any_model_as_image_and_prompt_under_one_key():
    model = saying(identity={})
    placed = quiz({"images": [None, "blue.png"], "question": "Is <image 2> red?"}, name="placed")
    results = vl_tasks.evaluate(
        model, [quiz({"image": "red.png"}), quiz({"images": ["red.png"]}, name="list"), placed]
    )
    assert [(item.prompt, item.image.size, item.messages) for item in model.inputs] == [
        ("Which?", (8, 8), ()),
        ("Is <image 1> red?", (8, 8), ()),
    ]
    assert results["requests"]["list"] == {"computed": 0, "reused": 1}


def test_every_part_of_a_conversation_is_in_its_key():
    pair, examples = {"images": ["red.png", "blue.png"]}, {"dataset": "examples.jsonl"}
    tasks = [
        (pair, {}),
        ({"images": ["blue.png", "red.png"]}, {}),
        (pair | {"question": "Which?<image 2>"}, {}),
        (pair, {"system": "A"}),
        (pair, {"reply_start": "A"}),
        (pair, {"fewshot": examples | {"n": 1}}),
        (pair, {"fewshot": examples | {"n": 1, "reply": "A"}}),
    ]
    for computed in (1, 0):
        for row, keys in tasks:
            results = vl_tasks.evaluate(talker(identity={}), quiz(row, **keys))
            assert results["requests"]["quiz"]["computed"] == computed, keys


def test_each_image_is_decoded_once_wherever_it_stands():
    model, seen = talker(), []
    model.preprocess_ahead = lambda image: seen.append(image.getpixel((0, 0)))
    pairs = [["red.png", "grey.png"], ["grey.png", "red.png"], ["grey.png"]]
    for number in range(6):
        Image.new("RGB", (8, 8), (number, 9, 9)).save(f"{number}.png")
        pairs.append([f"{number}.png"])
    task = quiz(*({"images": pair} for pair in pairs), fewshot={"n": 2, "dataset": "examples.jsonl"})
    vl_tasks.evaluate(model, task, batch_size=1)
    assert len(seen) == len(set(seen)) == 10


def test_blinding_covers_every_image_of_a_conversation():
    task = quiz({"images": ["red.png", "blue.png"]}, fewshot={"n": 1, "dataset": "examples.jsonl"})
    assert ["user: [grey]First?", "assistant: yes", "user: [grey][grey]Which?"] in sent(task, blind=True)


def test_a_failing_conversation_costs_only_its_row():
    def answer(item):
        if "bad" in item.conversation[-1].text:
            raise RuntimeError("no")
        return "red"

    rows = [{"images": ["red.png", "blue.png"], "question": each} for each in ("good", "bad")]
    rows += [{"question": each} for each in ("fine", "bad too")]
    task = quiz(*rows, system="Hello.", fewshot={"n": 1, "dataset": "examples.jsonl"})
    lines = vl_tasks.evaluate(talker(answer), task, count_failures=True)["samples"]["quiz"]
    assert [line["scores"]["exact_match"] for line in lines] == [1, 0, 1, 0]


def test_a_reply_that_is_begun_inside_reasoning_has_to_close_it():
    answers = {"ends": "hm</think>red", "rambles": "red"}
    task = quiz(*({"question": each} for each in answers), reply_start="<think>")
    lines = vl_tasks.evaluate(talker(lambda item: answers[item.conversation[0].text]), task)["samples"][
        "quiz"
    ]
    assert [line["prediction"] for line in lines] == ["red", None]


def test_saved_samples_name_their_images_and_score_again(cli):
    task = quiz({"images": ["red.png", None, "blue.png"]}, {}, reply_start="A:")
    run = vl_tasks.evaluate(talker(), task, output_path="run")
    assert run["samples"]["quiz"][0]["inputs"]["images"] == ["red.png", None, "blue.png"]
    assert cli(f"score --tasks {task} --predictions run").results()["results"] == run["results"]
    Path("quiz.jsonl").write_text(Path("quiz.jsonl").read_text().replace("blue", "green"))
    cli(f"score --tasks {task} --predictions run --output_path again").failed_with("images")


def test_validate_shows_the_turns(cli):
    task = quiz(
        {"images": ["red.png", "grey.png"]}, system="Hi.", fewshot={"n": 1, "dataset": "examples.jsonl"}
    )
    shown = cli(f"validate {task}").succeeded().out
    for text in ('system: "Hi."', '"<green.png>First?"', 'assistant: "yes"', '"<red.png><grey.png>Which?"'):
        assert text in shown


def test_a_kind_that_has_its_own_system_key_keeps_it():
    class Units(Kind):
        protocols, default_metrics = ("generate",), ("same",)
        columns = {"image": Column(is_image=True), "answers": Column(as_text, is_target=True)}

        class Options(Kind.Options):
            system: str = "imperial"

        def infer(self, samples, asking):
            found = yield [
                Request("generate", image=each["image"], prompt=self.options.system) for each in samples
            ]
            return [Answer(each.text) for each in found]

        def predict(self, sample, answer, parse):
            return Prediction(answer.output)

        def target(self, sample, answer):
            return sample["answers"]

    class Hooks:
        @vl_tasks.hookimpl
        def vl_kinds(self):
            return {"units": Units}

        @vl_tasks.hookimpl
        def vl_metrics(self):
            return [Metric(name="same", kinds=["units"], compute=lambda predictions, targets: [1])]

    model = saying()
    model.accepts = lambda anything: True  # a name that this model had before the harness gave it a meaning
    quiz({"image": "red.png"})
    task = write_yaml("units", task="units", kind="units", dataset="quiz.jsonl", system="metric")
    vl_tasks.evaluate(model, task, plugins=[Hooks()])
    assert [(item.prompt, item.messages) for item in model.inputs] == [("metric", ())]


def test_rows_that_ask_the_same_are_one_example():
    write("examples.jsonl", jsonl([EXAMPLES[0], *EXAMPLES]))
    [found] = sent(quiz({"image": "red.png"}, fewshot={"n": 2, "dataset": "examples.jsonl"}))
    assert found[:3:2] == ["user: [green]First?", "user: [blue]Second?"]
