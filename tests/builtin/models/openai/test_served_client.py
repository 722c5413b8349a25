"""Where `openai:` departs from the SDK. Each test first shows what the bare SDK does."""

import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import pytest

from support.chat_server import ChatServer, completion
from support.files import grounding_rows, grounding_task

OUT_OF_QUOTA = (
    429,
    {},
    {"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}},
)
PAGE = 200, {"Content-Type": "text/html"}, b"<html>Starting up</html>"


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def ask_bare_sdk(api, times=1, api_key="key"):
    """What the server saw of it."""
    with (
        openai.OpenAI(base_url=api.url, api_key=api_key) as sdk,
        ThreadPoolExecutor(2) as pool,
        suppress(openai.APIError),
    ):
        list(pool.map(lambda _: sdk.chat.completions.create(model="m", messages=[]), range(times)))
    seen, api.seen = api.seen, []
    return seen


def command(rows=1):
    return f"--tasks {grounding_task(rows=grounding_rows(rows))} --model openai:m"


def test_a_server_gets_nothing_that_the_environment_holds_for_another(cli, api, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: private-header")
    [bare] = ask_bare_sdk(api, api_key=None)
    assert str(bare.headers).count("private") == 4
    monkeypatch.delenv("LOCAL_KEY", raising=False)
    cli(command(), "--model_args", "api_key_env=LOCAL_KEY").succeeded()
    [ours] = api.seen
    assert "private" not in str(ours.headers)
    assert "authorization" not in ours.headers


def test_a_redirect_is_not_followed(cli, api):
    with ChatServer() as other:
        api.reply = lambda _: (307, {"Location": f"{other.url}/chat/completions"}, b"")
        ask_bare_sdk(api)
        assert len(other.seen) == 1
        cli(command()).failed_with("HTTP 307")
        assert len(other.seen) == 1


def test_a_used_up_quota_is_not_retried(cli, api):
    api.reply = lambda _: OUT_OF_QUOTA
    assert len(ask_bare_sdk(api)) == 3
    cli(command()).failed_with("exceeded your current quota")
    assert len(api.seen) == 1


def test_a_page_in_place_of_an_answer_is_retried(cli, api):
    api.reply = lambda _: PAGE
    assert len(ask_bare_sdk(api)) == 1
    cli(command(), "--model_args", "max_retries=1").failed_with("failed 2 times", "not JSON", status=1)


@pytest.mark.parametrize("reason", ["abort", "error"])
def test_an_answer_that_the_server_broke_off_is_asked_for_again(cli, api, reason):
    half = completion("[10, 2")
    half[2]["choices"][0]["finish_reason"] = reason
    api.scripted = [half]
    assert len(ask_bare_sdk(api)) == 1
    api.scripted = [half]
    assert [line["output"] for line in cli(command()).samples("boxes")] == ["a"]


def test_an_answer_that_always_ends_in_an_error_fails_only_its_row(cli, api):
    half = completion("[10, 2")
    half[2]["choices"][0]["finish_reason"] = "error"
    api.scripted = [half, half]
    outcome = cli(command(2), "--count_failures", "--model_args", "max_retries=1,concurrency=1")
    assert outcome.results()["counts"]["boxes"]["failed"] == 1


def test_all_threads_keep_to_one_retry_after(cli, api):
    def requests_during_the_wait(seen):
        return sum(0.1 < each.time - seen[0].time < 0.6 for each in seen)

    gc.collect(1)  # a collection can take as long as the wait
    api.reply = lambda _: time.sleep(0.2) or completion("a")
    api.scripted = [(429, {"Retry-After": 0.6}, {})]
    assert requests_during_the_wait(ask_bare_sdk(api, times=3)) == 1
    api.scripted = [(429, {"Retry-After": 0.6}, {})]
    cli(command(3), "--model_args", "concurrency=2").succeeded()
    del api.seen[1]  # the other thread's first request may have been under way
    assert requests_during_the_wait(api.seen) == 0


def test_a_cached_rerun_does_not_import_the_sdk(cli, api, monkeypatch):
    cli(command()).succeeded()
    monkeypatch.setitem(sys.modules, "openai", None)
    monkeypatch.setitem(sys.modules, "vl_harness_builtin.models.openai.client", None)
    assert cli(command()).results()["requests"]["boxes"] == {"computed": 0, "reused": 1}


def test_options_keep_the_form_in_which_caches_know_them(cli, api):
    options = 'revision=3,dialect=qwen2_5_vl,max_pixels=9000,extra_body={"temperature":null,"a.b":{"c":1}}'
    outcome = cli(command(), "--model_args", options)
    assert outcome.results()["model"]["settings"] == {
        "base_url": api.url,
        "name": "m",
        "revision": 3,
        "image_format": "png",
        "pixel_bounds": [3136, 9000],
        "extra_body": {"temperature": None, "a.b": {"c": 1}},
    }
    assert api.seen[0].body.keys() == {"model", "messages", "max_tokens", "a.b"}


@pytest.mark.parametrize("option", ["timeout=0", "max_retries=-1", "concurrency=a", "image_format=gif"])
def test_a_bad_option_is_named(cli, api, option):
    cli(command(), "--model_args", option).failed_with("--model_args for openai", option.partition("=")[0])
