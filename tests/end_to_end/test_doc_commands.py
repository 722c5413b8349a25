"""Every command of the README and the docs runs, page by page, and prints what its page shows.

`support/doc_pages.py` says how a page is read, and `support/doc_stand_ins.py` what stands in for models and data.
An output is not compared if a stand-in went into it.
"""

import sys
from contextlib import ExitStack
from functools import cache

import pytest

from support.chat_server import ChatServer
from support.doc_pages import PAGES, Command, is_shown_in, name_of, steps_of
from support.doc_reader import Reader
from support.doc_stand_ins import FAMILIES, HUB_TOKEN, brief_copy, dataset_hosts

NOT_RUN = {
    "make test": "it runs this test",
    "make demo": "it makes an environment of gigabytes; test_wheel.py runs the demo's tasks",
    "pip install .": "it would change the tests' environment; test_wheel.py installs the wheel",
    "pip install pytest": "it is installed",
    "python -m venv ~/vllm && ~/vllm/bin/pip install vllm": "vLLM takes gigabytes",
    "#SBATCH": "it needs a Slurm cluster",
}


def excuse_of(step):
    """Its key in `NOT_RUN`, if it has one."""
    if not isinstance(step, Command):
        return None
    key = "#SBATCH" if "\n#SBATCH" in step.line else step.line
    return key if key in NOT_RUN else None


def has_commands(page):
    return any(mark in page.read_text() for mark in ("```sh", "```bash", "```console"))


@pytest.fixture(scope="module")
def hub():
    hub = dataset_hosts()
    yield hub
    hub.close()


@pytest.fixture(scope="module")
def model(checkpoint, tmp_path_factory):
    checkpoint("florence2")  # it needs BART's tokenizer, which `hub` does not have
    folder = tmp_path_factory.mktemp("models")
    return cache(lambda name: brief_copy(checkpoint(FAMILIES[name]), folder / FAMILIES[name]))


@pytest.fixture
def _only_loopback(hub, tmp_path, monkeypatch):
    """All downloads go to `hub`. Hugging Face's libraries have read their variables on import."""
    import datasets
    import huggingface_hub

    home = tmp_path / "huggingface"
    variables = {
        "no_proxy": "127.0.0.1",
        "NO_PROXY": "127.0.0.1",
        "HF_HUB_OFFLINE": "0",
        "HF_TOKEN": HUB_TOKEN,
    }
    for name, value in (hub.environment | variables | {"HF_HOME": str(home)}).items():
        monkeypatch.setenv(name, value)
    files = "/{repo_id}/resolve/{revision}/"
    for module, name, value in (
        (huggingface_hub.constants, "ENDPOINT", hub.url),
        (huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + files + "{filename}"),
        (huggingface_hub.constants, "HF_HUB_CACHE", str(home / "hub")),
        (huggingface_hub.constants, "HF_HUB_OFFLINE", False),
        (datasets.config, "HF_ENDPOINT", hub.url),
        (datasets.config, "HF_DATASETS_CACHE", home / "datasets"),
        (datasets.config, "HF_HUB_OFFLINE", False),
    ):
        monkeypatch.setattr(module, name, value)
    huggingface_hub.close_session()  # its client has the proxies of the time when it was made
    yield
    huggingface_hub.close_session()


@pytest.fixture
def reader(hub, model, install, monkeypatch, capsys, _only_loopback, _offline_wandb):
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("vl_tasks._viewer.server.Viewer.serve_forever", press_ctrl_c)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # a page may replace a module within a second
    with ExitStack() as servers:
        chat_server = servers.enter_context(ChatServer())
        variables = {"OPENAI_BASE_URL": chat_server.url, "OPENAI_API_KEY": "none", "COLUMNS": "100"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        reader = Reader(hub, chat_server, model, install, monkeypatch, capsys, servers)
        yield reader
        reader.forget_plugins()


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(has_commands, PAGES)), ids=name_of)
def test_a_pages_commands_run_in_order(page, reader):
    for step in steps_of(page.read_text()):
        if not excuse_of(step):
            reader.take(step)


def test_each_excuse_is_for_a_command_of_the_docs():
    excused = {excuse_of(step) for page in PAGES for step in steps_of(page.read_text())}
    assert excused - {None} == set(NOT_RUN)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("```sh\nrsync runs elsewhere\n```", "No test can run this"),
        ("```sh\nvl-harness list nothing\n```", "nothing"),
        ("```console\n$ vl-harness list parsers\nnot printed\n```", "florence2"),
        ("```text\nvl-harness list parsers\n```", "belong in an sh or console block"),
    ],
)
def test_a_faulty_page_fails(block, message, reader):
    with pytest.raises(AssertionError, match=message):
        reader.take(*steps_of(block))


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("| a |  1 |\n...\nc\n", True),
        ("...\nb\n\nc\n", True),
        ("| a | 1 |\nc\n", False),
        ("c\n...\nb\n", False),
        ("| a | 2 |\n", False),
        ("a\n", False),
    ],
)
def test_shown_lines_are_whole_and_in_order(shown, is_right):
    assert is_shown_in(shown, "| a | 1 |\nb\nc\n") == is_right
