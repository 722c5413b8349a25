"""What `vllm:` asks of a server that is up, and what it makes of the replies."""

import base64
import io
import itertools
import math
import socketserver
import threading
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from support.fake_vllm import CHAT, RECORDED, FakeVllm, logprob_of, recorded, replayed
from support.files import foil_task, grounding_task, image_bytes, jsonl, video_bytes, write, write_task
from support.served_checkpoints import chat_checkpoint, write_checkpoint
from vl_harness_builtin.models.vllm.model import VllmModel
from vl_harness_builtin.models.vllm.options import VllmOptions
from vl_tasks.types import Input


@pytest.fixture
def vllm():
    fake = FakeVllm(str(Path("chat").absolute()))
    with fake.listen(socketserver.ThreadingTCPServer, ("127.0.0.1", 0)) as server:
        fake.url = f"http://127.0.0.1:{server.server_address[1]}/v1"
        yield fake
        server.shutdown()


@pytest.fixture
def run(cli, vllm):
    def run(task, *flags, model=None, options=""):
        choice = f"--tasks {task} --model vllm:{model or chat_checkpoint()}"
        return cli(f"{choice} --model_args base_url={vllm.url}{options}", *flags)

    return run


def quiz(*questions, name="quiz", **keys):
    rows = [{"image": "0.png", "question": each, "answers": ["red"]} for each in questions or ["Colour?"]]
    return write_task(name, "vqa", rows, prompt="{{ question }}", metrics=["exact_match"], **keys)


def pair(caption, foil="b", **keys):
    return foil_task(rows=[{"image": "0.png", "caption": caption, "foil": foil}], **keys)


def texts(body):
    return [
        (turn["role"], *(part.get("text", "IMAGE") for part in turn["content"])) for turn in body["messages"]
    ]


def test_an_answer_is_greedy_with_its_special_tokens_and_the_exact_pixels(run, vllm):
    [line] = run(quiz(generation={"max_new_tokens": 7})).samples("quiz")
    [body] = vllm.bodies()
    assert line["output"] == " Red."
    assert texts(body) == [("user", "IMAGE", "Colour?")]
    assert (body["temperature"], body["max_tokens"], body["repetition_penalty"]) == (0, 7, 1)
    assert body["skip_special_tokens"] is body["spaces_between_special_tokens"] is False
    assert (body["ignore_eos"], body["stop_token_ids"]) == (True, [151645, 151643])
    data = base64.b64decode(body["messages"][0]["content"][0]["image_url"]["url"].partition(",")[2])
    assert Image.open(io.BytesIO(data)).tobytes() == Image.open("0.png").tobytes()


def test_a_conversation_keeps_its_turns_and_leaves_a_begun_reply_open(run, vllm):
    write("shots.jsonl", jsonl([{"question": "Sky?", "answers": ["blue"]}]))
    run(quiz(system="Be brief.", reply_start="It is", fewshot={"n": 1, "dataset": "shots.jsonl"})).succeeded()
    [body] = vllm.bodies()
    assert [turn[0] for turn in texts(body)] == ["system", "user", "assistant", "user", "assistant"]
    assert texts(body)[-1] == ("assistant", "It is")
    assert (body["continue_final_message"], body["add_generation_prompt"]) == (True, False)


def test_the_checkpoints_penalty_applies_as_with_hf_but_not_its_sampling(run, vllm):
    model = chat_checkpoint(do_sample=True, temperature=0.7, top_p=0.8, repetition_penalty=1.05)
    run(quiz(), model=model).succeeded()
    run(
        quiz("A?", "B?"), "--gen_kwargs", "do_sample=true,top_p=0.5,repetition_penalty=1.2", model=model
    ).succeeded()
    greedy, first, second = vllm.bodies()
    assert (greedy["temperature"], greedy["repetition_penalty"]) == (0, 1.05)
    assert [first[name] for name in ("temperature", "top_p", "top_k", "repetition_penalty")] == [
        0.7,
        0.5,
        50,
        1.2,
    ]
    assert first["seed"] != second["seed"]


@pytest.mark.parametrize(
    ("own", "asked", "said"),
    [
        ({}, {"num_beams": 3}, "the task sets num_beams=3"),
        ({}, {"no_repeat_ngram_size": 3}, "the task sets no_repeat_ngram_size=3"),
        ({"num_beams": 4}, {}, "the checkpoint sets num_beams=4"),
        ({"suppress_tokens": [5]}, {}, "the checkpoint sets suppress_tokens"),
    ],
)
def test_a_setting_that_vllm_lacks_is_refused_before_any_request(run, vllm, own, asked, said):
    run(quiz(generation=asked), model=chat_checkpoint(**own)).failed_with(said)
    assert not vllm.seen


def test_the_user_can_go_without_the_checkpoints_beams(run):
    run(quiz(), "--gen_kwargs", "num_beams=1", model=chat_checkpoint(num_beams=4)).succeeded()


@pytest.mark.parametrize("model_type", ["florence2", "kosmos-2", "align"])
def test_a_checkpoint_that_vllm_cannot_run_as_hf_does_is_refused(run, model_type):
    run(quiz(), model=chat_checkpoint(model_type)).failed_with(f"({model_type}) is none of those", "Run hf:")


def test_a_video_is_refused_rather_than_sent_as_images(run, vllm):
    write("clip.mp4", video_bytes([0, 100]))
    task = write_task(
        "clips", "vqa", [{"video": "clip.mp4", "question": "What?", "answers": ["a"]}], frames=2
    )
    run(task).failed_with("a video")
    assert not vllm.seen


def test_the_real_servers_replies_give_what_hf_gives_for_smolvlm(run, vllm):
    vllm.name = RECORDED["chat"]["server"]
    vllm.replies = {path: partial(replayed, path) for path in vllm.replies}
    Image.new("RGB", (8, 8), "red").save("0.png")
    question = quiz("What colour is it? Answer with one word.", generation={"max_new_tokens": 8})
    tasks = f"{question},{pair('A red café.', 'Blue.', prompt='Describe it.')}"
    outcome = run(tasks, model=chat_checkpoint(eos_token_id=49279), options=f",served_name={vllm.name}")
    [answered], [scored] = outcome.samples("quiz"), outcome.samples("pairs")
    # From hf:smolvlm, in float32 and with do_image_splitting=false.
    assert answered["output"] == " Red."
    assert scored["output"] == pytest.approx({"caption": -6.238662, "foil": -6.187562}, abs=1e-4)


def test_a_text_is_scored_after_a_begun_reply_and_a_space(run, vllm):
    rows = [{"image": "0.png", "question": "Which?", "choices": ["cat", "horse"], "answer": "A"}]
    keys = {"method": "likelihood", "likelihood": "sum", "reply_start": "Answer: "}
    [line] = run(write_task("quiz", "multiple_choice", rows, **keys)).samples("quiz")
    assert sorted(texts(body)[-1][1] for body in vllm.bodies()) == ["Answer: cat", "Answer: horse"]
    assert line["output"] == pytest.approx([sum(map(logprob_of, text)) for text in (" cat", " horse")])


@pytest.mark.parametrize(
    ("opening", "before_a_reply"), [("Assistant: <think>\n", ""), ("Assistant:", "<think></think>")]
)
def test_a_template_with_a_reasoning_block_gives_no_likelihoods(run, vllm, opening, before_a_reply):
    vllm.opening, vllm.before_a_reply = opening, before_a_reply
    run(pair("a")).failed_with("cannot give the likelihood", "with hf")


def test_a_prompt_that_does_not_end_in_the_text_gives_no_likelihood(run, vllm):
    vllm.replies[CHAT] = lambda _: recorded("likelihood")
    outcome = run(pair("a"))
    assert outcome.status != 0
    assert "has no tokens of its own" in outcome.err


def answer(vllm, **settings):
    model = VllmModel(chat_checkpoint(), options=VllmOptions(base_url=vllm.url))
    model.load("cpu")
    return model.generate([Input(prompt="Colour?", settings=settings)])[0]


def test_an_answer_after_an_open_think_tag_is_reasoning_until_it_closes_that(vllm):
    assert not answer(vllm).is_all_reasoning
    vllm.opening = "Assistant: <think>\n"
    assert answer(vllm).is_all_reasoning
    vllm.say("Hm.</think>Red")
    assert not answer(vllm).is_all_reasoning


def test_token_probabilities_leave_the_end_token_out(vllm):
    tokens = RECORDED["chat_logprobs"]["body"]["choices"][0]["logprobs"]["content"]
    assert answer(vllm, token_logprobs=True).token_logprobs == [
        (0, tokens[0]["logprob"]),
        (4, tokens[1]["logprob"]),
    ]


def test_a_start_token_is_added_unless_the_template_writes_it(vllm):
    for vllm.start_token in ([1], [ord("U")], []):
        answer(vllm)
    assert [body["add_special_tokens"] for body in vllm.bodies()] == [True, False, False]


def test_an_answer_may_end_at_the_tasks_limit_but_not_at_the_servers(run, vllm):
    vllm.replies[CHAT] = lambda _: recorded("chat_cut")
    assert answer(vllm, max_new_tokens=1).truncated
    outcome = run(quiz(generation={"max_new_tokens": 9}))
    assert outcome.status != 0
    assert "after 1 of 9 tokens" in outcome.err


@pytest.mark.parametrize("task", [quiz, partial(pair, "a")])
def test_what_a_stopping_server_breaks_off_is_neither_scored_nor_cached(run, vllm, monkeypatch, task):
    def broken_off(body):
        status, reply = vllm.complete(body)
        reply["choices"][0]["finish_reason"], reply["choices"][0]["message"]["content"] = "abort", " R"
        return status, reply | {"prompt_logprobs": None}

    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.0001)
    vllm.replies[CHAT] = broken_off
    run(task(), "--count_failures").failed_with("an answer that it broke off", status=1)
    vllm.replies[CHAT] = vllm.complete
    assert "computed, 0 reused" in run(task()).succeeded().err


def test_a_prompt_that_is_too_long_fails_its_row_alone_in_the_servers_words(run, vllm):
    vllm.replies[CHAT] = lambda body: recorded("too_long" if "Long?" in texts(body)[0] else "chat")
    outcome = run(quiz("Long?", "A?", "B?"))
    assert "maximum context length is 1024" in outcome.err
    assert len(vllm.bodies()) == 3


@pytest.mark.parametrize(
    ("task", "token"),
    [
        (lambda: quiz("a <|image_pad|>"), "<|image_pad|>"),
        (lambda: quiz("a <|im_end|>", system="Be brief."), "<|im_end|>"),
        (lambda: pair("a <|box_start|>", "b <|box_start|>"), "<|box_start|>"),
    ],
)
def test_a_text_is_never_read_as_markup(run, vllm, task, token):
    outcome = run(task())
    assert outcome.status != 0
    assert f"Remove {token}" in outcome.err
    assert not vllm.bodies()


def test_qwens_pixel_boxes_are_read_at_the_size_that_the_server_saw(run, vllm):
    task, model = (
        grounding_task(rows=[{"image": "0.png", "expression": "it", "box": [0, 0, 100, 50]}]),
        chat_checkpoint("qwen2_5_vl"),
    )
    width, height = 140, 56  # what transformers' smart_resize makes of 200 by 100 within 10,000 pixels
    vllm.image_tokens = width * height // 28**2
    vllm.say(f'[{{"bbox_2d": [0, 0, {width // 2}, {height // 2}]}}]')
    run(task, model=model).failed_with("wrong scale", "max_pixels=12845056")
    [line] = run(task, model=model, options=",max_pixels=10000").samples("boxes")
    assert line["prediction"] == pytest.approx([0, 0, 100, 50])


@pytest.mark.parametrize(
    ("config", "short"),
    [
        ({"model_type": "siglip"}, [ord("A"), 2, *[1] * 62]),
        ({"model_type": "siglip", "text_config": {"vocab_size": 256_000}}, [ord("a"), 2, *[1] * 62]),
        ({"model_type": "clip", "text_config": {"max_position_embeddings": 64}}, [ord("A"), 2]),
    ],
)
def test_a_dual_encoder_gets_its_texts_as_in_training(run, vllm, config, short):
    model = write_checkpoint("chat", config=config, tokenizer_config={"pad_token": "</s>"})
    [line] = run(pair("A", "b" * 64), model=model).samples("pairs")
    bodies = vllm.bodies("/v1/embeddings")
    assert sorted(body["input"] for body in bodies if "input" in body) == [short, [*[ord("b")] * 63, 2]]
    assert [body["use_activation"] for body in bodies] == [False] * 3
    text, image = (RECORDED[name]["body"]["data"][0]["embedding"] for name in ("embed_text", "embed_image"))
    cosine = sum(a * b for a, b in zip(text, image, strict=True)) / math.hypot(*text) / math.hypot(*image)
    assert line["output"]["caption"] == pytest.approx(cosine, abs=1e-6)
    assert line["details"]["truncated"]


def test_a_text_only_model_answers_without_the_image(run, vllm):
    config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
    run(
        quiz(), model=write_checkpoint("chat", config=config, tokenizer_config={"chat_template": "a"})
    ).succeeded()
    assert [texts(body) for body in vllm.bodies()] == [[("user", "Colour?")]]


def test_a_server_of_another_checkpoint_is_refused_unless_the_user_names_its_model(run, vllm):
    vllm.name = "other"
    run(quiz()).failed_with("serves other", "served_name=NAME")
    run(quiz(), options=",served_name=other").succeeded()


def test_a_cached_rerun_asks_the_server_nothing(run, vllm):
    first = run(quiz()).results()["results"]
    vllm.seen.clear()
    assert run(quiz()).results()["results"] == first
    assert not vllm.seen


@pytest.mark.parametrize("option", ["dtype=float32", "do_image_splitting=false", "max_pixels=1000"])
def test_an_option_that_a_running_server_would_ignore_is_refused(run, option):
    run(quiz(), options=f",{option}").failed_with(option.partition("=")[0])


def test_the_requests_of_all_tasks_are_under_way_together(run, vllm):
    everyone = threading.Barrier(4, timeout=20)
    vllm.replies[CHAT] = lambda body: (everyone.wait(), vllm.complete(body))[1]
    run(f"{quiz('A?', 'B?')},{pair('a')}").succeeded()
    assert len(vllm.bodies()) == 4


def test_an_images_requests_are_sent_together_across_tasks(run, vllm):
    for number in range(3):
        write(f"{number}.png", image_bytes(number))
    tasks = [
        write_task(
            name,
            "vqa",
            [{"image": f"{n % 3}.png", "question": f"{name} {n}", "answers": ["a"]} for n in range(6)],
        )
        for name in ("one", "two")
    ]
    run(",".join(tasks), options=",concurrency=1").succeeded()
    images = [body["messages"][0]["content"][0] for body in vllm.bodies()]
    assert images == [images[0]] * 4 + [images[4]] * 4 + [images[8]] * 4


@pytest.mark.parametrize(("images", "questions", "copies_for_each"), [(4, 3, 1), (1, 40, 2)])
def test_an_image_is_encoded_by_one_gpu_unless_the_other_would_idle(
    run, vllm, images, questions, copies_for_each
):
    rows = [
        {"image": f"{n % images}.png", "question": f"{n}?", "answers": ["a"]}
        for n in range(images * questions)
    ]
    everyone = threading.Barrier(len(rows), timeout=20)
    vllm.replies[CHAT] = lambda body: (everyone.wait(), vllm.complete(body))[1]
    run(write_task("quiz", "vqa", rows), options=",data_parallel_size=2").succeeded()
    encodings = {(rank, str(body["messages"][0]["content"][0])) for rank, body in vllm.ranks}
    assert len(encodings) == images * copies_for_each
    assert sorted(rank for rank, _ in encodings) == sorted("01" * (len(encodings) // 2))


def test_a_question_costs_one_request_and_an_image_one_encoding(run, vllm, monkeypatch):
    encoded = []
    monkeypatch.setattr(VllmModel, "preprocess_ahead", lambda _, image: encoded.append(image) or "data:,")
    rows = [{"image": f"{n % 14}.png", "question": f"{n}?", "answers": ["a"]} for n in range(70)]
    under_way = threading.Barrier(64, timeout=20)
    arrivals = itertools.count()
    vllm.replies[CHAT] = lambda body: (next(arrivals) < 64 and under_way.wait(), vllm.complete(body))[1]
    run(write_task("quiz", "vqa", rows)).succeeded()
    assert (len(vllm.bodies()), len(vllm.seen), len(encoded)) == (70, 74, 14)
    assert {body["messages"][0]["content"][0]["image_url"]["url"] for body in vllm.bodies()} == {"data:,"}
    assert {rank for rank, _ in vllm.ranks} == {None}
