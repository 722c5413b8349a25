"""The turns that `openai:` sends."""

import base64
import io

import pytest
from PIL import Image

from support.chat_server import ChatServer, completion
from support.files import grounding_task, image_bytes, jsonl, video_bytes, write, write_task


@pytest.fixture
def api(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def turns(seen):
    """Each turn's role and content, with a decoded image for each data URL."""

    def decoded(part):
        if part["type"] == "text":
            return part["text"]
        return Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2])))

    return [
        (
            turn["role"],
            turn["content"] if isinstance(turn["content"], str) else [*map(decoded, turn["content"])],
        )
        for turn in seen.body["messages"]
    ]


def sizes(seen):
    return [
        (role, content if isinstance(content, str) else [getattr(part, "size", part) for part in content])
        for role, content in turns(seen)
    ]


def quiz(row, **keys):
    task = write_task("quiz", "vqa", [{"answers": ["a"], **row}], prompt="{{ question }}", **keys)
    return f"--tasks {task} --model openai:m"


def like_vllm(body):
    """A reply that is left open has no end of turn, and no new turn after it."""
    is_open = body.get("continue_final_message") and body.get("add_generation_prompt") is False
    return completion("a", prompt_tokens=9 if is_open else 13)


@pytest.mark.parametrize("dialect", ["default", "qwen2_5_vl"])
def test_a_system_turn_an_example_and_placed_images_arrive_in_order(cli, api, dialect):
    for name, width in {"a.png": 56, "b.png": 84, "c.png": 112}.items():
        write(name, image_bytes(size=(width, 56)))
    write("train.jsonl", jsonl([{"images": ["c.png"], "question": "What?", "answers": ["tiles"]}]))
    row = {"images": ["a.png", "b.png"], "question": "Is <image 2> like <image 1>?"}
    command = quiz(row, system="Be brief.", fewshot={"n": 1, "dataset": "train.jsonl"})
    api.reply = lambda _: completion("[1, 2, 3, 4]")
    cli(command, "--model_args", f"dialect={dialect}").succeeded()
    assert sizes(*api.seen) == [
        ("system", "Be brief."),
        ("user", [(112, 56), "What?"]),
        ("assistant", "tiles"),
        ("user", ["Is ", (84, 56), " like ", (56, 56), "?"]),
    ]


def test_a_question_without_an_image_is_plain_text(cli, api):
    cli(quiz({"question": "Why?"})).succeeded()
    assert turns(*api.seen) == [("user", "Why?")]


def test_a_video_is_sent_as_the_frames_that_the_task_chose(cli, api):
    write("clip.mp4", video_bytes([40, 120, 200]))
    cli(quiz({"video": "clip.mp4", "question": "Why?"}, frames=3)).succeeded()
    [(_, (*frames, text))] = turns(*api.seen)
    assert [frame.getpixel((40, 40))[0] for frame in frames] == pytest.approx([40, 120, 200], abs=3)
    assert text == "Why?"


def test_resized_pixels_are_those_of_the_questions_image(cli, api):
    write("example.png", image_bytes(size=(560, 560)))
    write("train.jsonl", jsonl([{"image": "example.png", "expression": "e", "box": [1, 2, 30, 40]}]))
    row = {"image": "q.png", "expression": "thing", "box": [0, 0, 100, 50]}
    task = grounding_task(rows=[row], fewshot={"n": 1, "dataset": "train.jsonl", "reply": "There."})
    api.reply = lambda _: completion('{"bbox_2d": [0, 0, 98, 56]}')
    [line] = cli(f"--tasks {task} --model openai:m --model_args dialect=qwen2_5_vl").samples("boxes")
    assert sizes(*api.seen)[-1][1][0] == (196, 112)
    assert line["prediction"] == pytest.approx([0, 0, 100, 50])


def test_a_server_that_shows_that_it_continues_gets_the_begun_reply(cli, api):
    api.reply = like_vllm
    cli(quiz({"question": "Why?"}, reply_start="Since")).succeeded()
    assert turns(api.seen[-1]) == [("user", "Why?"), ("assistant", "Since")]
    assert (
        api.seen[-1].body.items() >= {"continue_final_message": True, "add_generation_prompt": False}.items()
    )


@pytest.mark.parametrize(
    "reply",
    [
        completion("a"),
        (200, {}, {"choices": completion("a")[2]["choices"]}),
        (400, {}, {"error": {"message": "Unrecognized request argument supplied: continue_final_message"}}),
    ],
    ids=["ignores the field", "counts no tokens", "refuses the field"],
)
def test_a_server_that_may_not_continue_is_asked_no_row(cli, api, reply):
    api.reply = lambda _: reply
    cli(quiz({"question": "Why?"}, reply_start="Since"), "--count_failures").failed_with(
        "continues_replies=true"
    )
    assert all("Why?" not in str(each.body) for each in api.seen)


def test_the_user_may_declare_whether_the_server_continues(cli, api):
    command = quiz({"question": "Why?"}, reply_start="Since")
    cli(command, "--model_args", "continues_replies=false").failed_with("does not take a begun reply")
    cli(command, "--model_args", "continues_replies=true").succeeded()
    assert len(api.seen) == 1
