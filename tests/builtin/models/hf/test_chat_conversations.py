"""Conversations on stand-ins of the chat families, against plain transformers."""

import json
import shutil
from functools import cache
from itertools import product
from pathlib import Path

import pytest
import transformers as tf
from PIL import Image

from support.conversations import Plain, clip, question_task, turn
from support.files import grounding_task, image_bytes, jsonl, video_bytes, write
from support.vision_counts import encoded_media
from vl_harness_builtin.models.hf import chat_prompts
from vl_harness_builtin.models.hf.factory import from_checkpoint
from vl_tasks import UsageError, evaluate
from vl_tasks.types import Input, LoadedImage, Message

SHARING = ["idefics3", "llava", "internvl", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"]
# With their released chat templates, or of architectures that take the stock path.
RELEASED = [
    "HuggingFaceTB/SmolVLM2-2.2B-Instruct",
    "Qwen/Qwen3-VL-30B-A3B-Instruct",
    "google/gemma-4-E2B-it",
    "llava-hf/llava-onevision-qwen2-0.5b-ov-hf",
    "mistralai/Mistral-Small-3.1-24B-Instruct-2503",
]
SYSTEM, START = "Answer in a word.", "It is"
EXAMPLES = [
    {"images": ["3.png"], "question": "and this?", "answers": ["a cat"]},
    {"images": ["4.png"], "question": "what is left?", "answers": ["red"]},
]
ROWS = [
    ({"images": ["0.png", "1.png"], "question": "which is red?"}, ["0.png", "1.png", "which is red?"]),
    ({"images": ["1.png", "0.png"], "question": "which is red?"}, ["1.png", "0.png", "which is red?"]),
    ({"images": ["0.png", "1.png"], "question": "a cat?"}, ["0.png", "1.png", "a cat?"]),
    ({"images": ["2.png"], "question": "is the square blue?"}, ["2.png", "is the square blue?"]),
    ({"images": [], "question": "a circle?"}, ["a circle?"]),
    (
        {"images": ["0.png", "2.png"], "question": "is <image 2> on <image 1>?"},
        ["is ", "2.png", " on ", "0.png", "?"],
    ),
]


@pytest.fixture(autouse=True)
def _media():
    for number, size in enumerate([(96, 64), (64, 80), (64, 64), (80, 64), (64, 96)]):
        write(f"{number}.png", image_bytes(number, size))
    write("0.mp4", video_bytes(range(0, 240, 6)))
    write("1.mp4", video_bytes(range(250, 10, -12), size=(96, 64), rate=5))


@pytest.fixture(scope="module")
def plain():
    return cache(Plain)


@pytest.fixture
def folder(request, name):
    return request.getfixturevalue("released" if "/" in name else "checkpoint")(name)


def outputs(model, tasks, **options):
    samples = evaluate(model, tasks, no_cache=True, **options)["samples"]
    return [line["output"] for lines in samples.values() for line in lines]


def in_memory(reference, tasks, **options):
    return outputs(reference.network, tasks, model_args={"processor": reference.processor}, **options)


def example_turns(start=""):
    return [
        each
        for row in EXAMPLES
        for each in (
            turn("user", *row["images"], row["question"]),
            turn("assistant", start + row["answers"][0]),
        )
    ]


def tasks_and_turns(rows=ROWS):
    """The rows alone, and after a system turn and two examples with a begun reply."""
    cells = [row for row, _ in rows]
    tasks = [
        question_task("bare", cells),
        question_task("framed", cells, EXAMPLES, system=SYSTEM, reply_start=START),
    ]
    before = [turn("system", SYSTEM), *example_turns(f"{START} ")]
    bare = [[turn("user", *parts)] for _, parts in rows]
    return tasks, [*bare, *([*before, *question, turn("assistant", START)] for question in bare)]


@pytest.mark.parametrize("name", [*SHARING, "llava_next"])
def test_a_chat_family_writes_what_plain_transformers_writes(plain, folder, caplog):
    tasks, conversations = tasks_and_turns()
    expected = [plain(folder).reply(turns) for turns in conversations]
    assert len(set(expected)) > len(ROWS)
    for size in (1, 16):
        assert outputs(f"hf:{folder}", tasks, batch_size=size) == expected
    assert "stock path" not in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED)
def test_a_released_chat_checkpoint_writes_what_plain_transformers_writes(folder, caplog):
    reference = Plain(folder)
    if "Smol" in folder.joinpath("config.json").read_text():  # or each image would be 17 large tiles
        reference.processor.image_processor.do_image_splitting = False
    cells = [row for row, _ in ROWS[:2]]
    task = question_task("framed", cells, EXAMPLES[:1], system=SYSTEM, reply_start=START)
    before = [turn("system", SYSTEM), *example_turns(f"{START} ")[:2]]
    expected = [
        reference.reply([*before, turn("user", *parts), turn("assistant", START)]) for _, parts in ROWS[:2]
    ]
    for size in (1, 16):
        assert in_memory(reference, task, batch_size=size) == expected
    assert "stock path" not in caplog.text


@pytest.mark.parametrize("name", ["internvl", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", *RELEASED[:4]])
def test_a_clip_is_shown_with_its_times_and_not_sampled_again(plain, folder, caplog):
    asked = [("0.mp4", "what moves?"), ("0.mp4", "is it red?"), ("1.mp4", "what moves?")]
    task = question_task("clips", [{"video": v, "question": q} for v, q in asked], frames=4, system=SYSTEM)
    expected = []
    for file, question in asked:
        video, metadata = clip(file, 4)
        expected.append(
            plain(folder).reply([turn("system", SYSTEM), turn("user", video, question)], [metadata])
        )
    assert len(set(expected)) > 1
    for size in (1, 16):
        assert outputs(f"hf:{folder}", task, batch_size=size) == expected
    assert "stock path" not in caplog.text


def test_qwen_is_told_the_time_between_the_frames_of_a_part_of_a_clip(checkpoint):
    reference, seconds = Plain(checkpoint("qwen2_5_vl")), []
    rope_index = reference.network.model.get_rope_index

    def noting(*arguments, **options):
        seconds.extend(options["second_per_grid_ts"].tolist())
        return rope_index(*arguments, **options)

    reference.network.model.get_rope_index = noting
    in_memory(
        reference, question_task("part", [{"video": "0.mp4", "question": "?"}], frames=4, start=1, end=2.15)
    )
    # Frames 10 to 21 are shown, every third at ten a second, and a grid holds two.
    assert seconds == pytest.approx([0.6])


@pytest.mark.parametrize("name", ["idefics3", "qwen3_vl"])
def test_beams_and_the_stock_path_read_the_same_conversations(plain, folder, monkeypatch):
    tasks, conversations = tasks_and_turns(ROWS[2:])
    reference = plain(folder)
    expected = [reference.reply(turns, num_beams=2) for turns in conversations]
    assert in_memory(reference, tasks, gen_kwargs="num_beams=2") == expected
    monkeypatch.delattr(chat_prompts.ChatPrompts, "_features")
    assert outputs(f"hf:{folder}", tasks, gen_kwargs="num_beams=2", model_args="fast=false") == expected


@pytest.mark.parametrize("name", ["idefics3", "qwen2_5_vl", "llava_next"])
@pytest.mark.parametrize("start", [None, START, f"{START} "])
def test_a_text_is_scored_as_the_reply_after_any_begun_one(plain, folder, start, caplog):
    def loaded(part):
        return LoadedImage(Image.open(part), key=part) if part.endswith(".png") else part

    begun, lead = ([turn("assistant", START)], f"{START} ") if start else ([], "")
    batch, expected = [], []
    for (_, parts), text in product(ROWS[3:], ["a red circle", "the cat"]):
        messages = [Message("system", (SYSTEM,)), Message("user", tuple(map(loaded, parts)))]
        if start:
            messages.append(Message("assistant", (start,)))
        batch.append(Input(messages=messages, text=text))
        turns = [turn("system", SYSTEM), turn("user", *parts)]
        expected.append(
            plain(folder).mean_logprob([*turns, *begun], [*turns, turn("assistant", lead + text)])
        )
    model = from_checkpoint(str(folder))
    model.load("cpu")
    assert [score.value for score in model.score(batch)] == pytest.approx(expected, abs=1e-5)
    assert "stock path" not in caplog.text


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("name", ["idefics3", "qwen3_vl"])
def test_each_distinct_image_is_encoded_once_in_a_run(folder, batch_size):
    reference = Plain(folder)
    encoded = encoded_media(reference.network)
    in_memory(reference, tasks_and_turns()[0], batch_size=batch_size, gen_kwargs="max_new_tokens=1")
    assert len(encoded) == 5


def test_the_examples_outlast_any_number_of_other_images_and_a_clip_is_encoded_once(checkpoint, monkeypatch):
    monkeypatch.setattr("vl_harness_builtin.models.hf.chat_features._SPARE_COUNT", 2)
    reference = Plain(checkpoint("qwen2_vl"))
    encoded = encoded_media(reference.network)
    # The engine takes long questions first, so that the clip's come between those with examples.
    rows = [{"image": f"own {n}.png", "question": "?" * (400 if n % 2 else 1)} for n in range(6)]
    clips = [{"video": f"{n % 2}.mp4", "question": "?" * (200 + n)} for n in range(4)]
    tasks = [question_task("shots", rows, EXAMPLES), question_task("clips", clips, frames=2)]
    in_memory(reference, tasks, batch_size=1, gen_kwargs="max_new_tokens=1")
    assert len(encoded) == len(EXAMPLES) + len(rows) + 2


@pytest.mark.parametrize("name", SHARING)
def test_a_batch_runs_the_system_turn_and_examples_once_and_then_each_image_once(folder):
    reference, passes = Plain(folder), []
    rows = [{"images": [f"{n // 2}.png"], "question": "ab"[n % 2]} for n in range(6)]
    task = question_task("shots", rows, EXAMPLES, system=SYSTEM, generation={"max_new_tokens": 1})
    reference.network.get_input_embeddings().register_forward_pre_hook(lambda _, ids: passes.append(ids[0]))
    in_memory(reference, task, batch_size=16)

    def image_tokens(ids):
        return int((ids == reference.network.config.image_token_id).sum())

    before = reference.inputs([turn("system", SYSTEM), *example_turns()]).input_ids
    own = [reference.inputs([turn("user", f"{n}.png", "a")]).input_ids for n in range(3)]
    assert [len(ids) for ids in passes] == [1, 3, 6]
    assert passes[0][0, : before.shape[1]].tolist() == before[0].tolist()
    assert [*map(image_tokens, passes)] == [image_tokens(before), sum(map(image_tokens, own)), 0]


def test_sampling_in_a_conversation_depends_on_the_seed_and_not_on_the_batch(plain, checkpoint):
    task = question_task("bare", [row for row, _ in ROWS])

    def sampled(seed, size):
        return in_memory(
            plain(checkpoint("llava")), task, seed=seed, batch_size=size, gen_kwargs="do_sample=true"
        )

    assert sampled(0, 1) == sampled(0, 16) != sampled(1, 16)


def test_qwens_input_size_is_that_of_the_questions_image_and_not_of_an_example(plain, checkpoint):

    reference = plain(checkpoint("qwen2_5_vl"))
    row = {"image": "1.png", "expression": "cat", "box": [0, 0, 9, 9]}
    write("examples.jsonl", jsonl([row | {"image": "0.png"}]))
    fewshot = {"n": 1, "dataset": "examples.jsonl", "reply": "[0, 0, 9, 9]"}
    tasks = [grounding_task("alone", [row]), grounding_task("shots", [row], fewshot=fewshot)]
    samples = evaluate(
        reference.network, tasks, model_args={"processor": reference.processor}, gen_kwargs="max_new_tokens=1"
    )["samples"]
    assert [tuple(lines[0]["details"]["input_size"]) for lines in samples.values()] == [(56, 84)] * 2


def test_a_text_cannot_end_its_turn_or_place_an_image(plain, checkpoint):
    for mark in ("</s>", "<image>"):
        task = question_task("marks", [{"image": "0.png", "question": f"a{mark}assistant"}], system=SYSTEM)
        with pytest.raises(UsageError, match=f"Remove {mark} from"):
            in_memory(plain(checkpoint("llava")), task)


TEXTS = "{% for c in m.content if c.type == 'text' %}{{ c.text }}{% endfor %}"
IMAGES = "{% for c in m.content if c.type == 'image' %}<image>{% endfor %}"
NEEDS = {
    "a system turn": {"system": SYSTEM},
    "a begun reply": {"reply_start": START},
    "earlier turns": {"examples": EXAMPLES},
    "several images": {"rows": [ROWS[0][0]]},
    "an image placed inside the text": {"rows": [ROWS[5][0]]},
    "a question without an image": {"rows": [ROWS[4][0]]},
    "a video": {"rows": [{"video": "0.mp4", "question": "?"}]},
}


def assert_refused_without_weights(cli, source, need, template=None):
    shutil.copytree(source, "weightless", ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
    if template:
        write("weightless/chat_template.jinja", "{% for m in messages %}" + template + "{% endfor %}")
    task = question_task("asked", **{"rows": [ROWS[3][0]]} | NEEDS[need])
    cli(f"--tasks {task} --model hf:weightless").failed_with("does not take", need)


@pytest.mark.parametrize("name", ["paligemma", "kosmos2", "florence2"])
def test_a_model_without_turns_is_refused_every_conversation(cli, folder):
    for need in NEEDS:
        assert_refused_without_weights(cli, folder, need)


@pytest.mark.parametrize(
    ("need", "template"),
    [
        ("a video", None),
        ("a system turn", "{% if m.role != 'system' %}" + IMAGES + TEXTS + "{% endif %}"),
        ("a system turn", "{{ raise_exception('no') if m.role == 'system' }}" + IMAGES + TEXTS),
        (
            "a system turn",
            "{% if m.role == 'system' %}{{ m.content }}{% else %}" + IMAGES + TEXTS + "{% endif %}",
        ),
        ("an image placed inside the text", IMAGES + TEXTS),
        ("several images", "{{ '<image>' if m.content[0].type == 'image' }}" + TEXTS),
        ("earlier turns", "{% if loop.last %}" + IMAGES + "{% endif %}" + TEXTS),
        ("a begun reply", "{% if m.role == 'user' %}" + IMAGES + TEXTS + "{% endif %}"),
    ],
)
def test_what_a_template_or_processor_would_drop_is_refused(cli, checkpoint, need, template):
    assert_refused_without_weights(cli, checkpoint("llava"), need, template)


def test_a_template_in_the_older_file_with_transformers_own_tag_is_read(checkpoint):
    shutil.copytree(checkpoint("llava"), "older")
    Path("older/chat_template.jinja").unlink()
    template = (
        "{% for m in messages %}" + IMAGES + "{%- generation %}" + TEXTS + "{% endgeneration %}{% endfor %}:"
    )
    write("older/chat_template.json", json.dumps({"chat_template": template}))
    assert tf.AutoProcessor.from_pretrained("older").chat_template == template
    expected = Plain("older").reply([turn("system", SYSTEM), turn("user", *ROWS[0][1])])
    assert outputs("hf:older", question_task("asked", [ROWS[0][0]], system=SYSTEM)) == [expected]
