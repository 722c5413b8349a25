"""A package of its own adds a transformers family, by hook and subclass."""

import re
import sys

import pytest

from support.conversations import Plain, question_task, turn
from support.files import foil_task, grounding_task, write
from vl_tasks import evaluate

HOOKS = """
from vl_harness_builtin.models.hf import Family
from vl_tasks import hookimpl
from vl_tasks.model import Dialect
from vl_tasks.types import Parsed

@hookimpl
def vl_model_families():
    return {{
        "{name}": Family(
            adapter="{adapter}", protocols=["generate", "score"], uses_chat_template=True, dialect="polite", {serves}
        ),
        "{name} of another model plugin": object(),
    }}

@hookimpl
def vl_dialects():
    prompts = {{"vqa": "Please: {{{{ question }}}}", "grounding": "Please find {{{{ expression }}}}"}}
    return {{"polite": Dialect(parser=lambda text, frame: Parsed(text=text), prompts=prompts)}}
"""
ADAPTER = """
from vl_harness_builtin.models.hf import Chat

class Polite(Chat):
    def prompt_text(self, turns):
        return super().prompt_text(turns) + "Gladly"
"""
ROWS = [{"image": "0.png", "question": "a cat?"}]


@pytest.fixture
def add_family(install):
    def add(name="polite", serves="model_types=['llava']", adapter="polite_adapter:Polite"):
        hooks = HOOKS.format(name=name, serves=serves, adapter=adapter)
        site = install("polite-family", {"vl_harness": {"polite": "polite_family"}}, hooks)
        return write(site / "polite_adapter.py", ADAPTER)

    yield add
    sys.modules.pop("polite_adapter", None)


def run(model, **options):
    task = question_task("asked", ROWS, system="Be brief.")
    results = evaluate(model, task, **options)
    return results["samples"]["asked"][0]["output"], results["requests"]["asked"]["computed"]


def polite_reply(reference):
    turns = [turn("system", "Be brief."), turn("user", "0.png", "a cat?")]
    reply = reference.reply([*turns, turn("assistant", "Gladly")])
    assert reply != reference.reply(turns)
    return reply


@pytest.mark.parametrize(
    "family",
    [
        {},
        {"serves": "architectures=['LlavaForConditionalGeneration']"},
        {"name": "chat", "serves": ""},
    ],
    ids=["by model type", "by architecture", "by a built-in name"],
)
def test_a_third_partys_family_serves_its_checkpoints_and_reuses_no_built_in_answer(
    checkpoint, add_family, family
):
    folder = checkpoint("llava")
    assert run(f"hf:{folder}")[1] == 1
    add_family(**family)
    reference = Plain(folder)
    expected = polite_reply(reference)
    assert [run(f"hf:{folder}") for _ in range(2)] == [(expected, 1), (expected, 0)]
    assert run(reference.network, model_args={"processor": reference.processor})[0] == expected


def test_built_in_answers_stay_cached_and_a_changed_adapter_reuses_none(checkpoint, add_family):
    model = f"hf:{checkpoint('llava')}"
    built_in, _ = run(model)
    source = add_family()
    assert run(model, model_args="family=chat") == (built_in, 0)
    assert run(model)[1] == 1
    source.write_text(ADAPTER + "# changed\n")
    assert run(model)[1] == 1


@pytest.mark.parametrize(("name", "arguments"), [("llava", ""), ("idefics3", "dialect=polite")])
def test_a_third_partys_dialect_brings_its_prompts(checkpoint, add_family, name, arguments):
    add_family()
    task = grounding_task(generation={"max_new_tokens": 1})
    [line] = evaluate(f"hf:{checkpoint(name)}", task, model_args=arguments, limit=1)["samples"]["boxes"]
    assert (line["details"]["prompt"], line["details"]["parser"]) == ("Please find thing 0", "polite")


def test_a_third_partys_family_imports_no_torch_in_a_cached_rerun(cli, child, checkpoint, add_family):
    add_family()
    task = question_task("asked", ROWS, system="Be brief.")
    command = f"--tasks {task} --model hf:{checkpoint('llava')} --device cpu"
    cli(command).succeeded()
    rerun = child(command, launcher=("-X", "importtime", "-m", "vl_tasks"))
    assert rerun.results()["requests"]["asked"]["computed"] == 0
    assert not re.search(r"\| +(torch|transformers)$", rerun.err, re.MULTILINE)


@pytest.mark.parametrize(
    ("adapter", "phrase", "status"),
    [("nowhere.adapter:Polite", "no such module", 2), ("polite_adapter:Rude", "cannot be imported", 1)],
)
def test_an_adapter_that_does_not_exist_is_named(cli, checkpoint, add_family, adapter, phrase, status):
    add_family(adapter=adapter)
    outcome = cli(f"--tasks {foil_task()} --model hf:{checkpoint('llava')}")
    outcome.failed_with("family 'polite'", phrase, status=status)


def test_two_families_for_one_checkpoint_need_a_choice(cli, checkpoint, add_family, install):
    add_family()
    rival = HOOKS.format(name="rival", serves="model_types=['llava']", adapter="polite_adapter:Polite")
    install("rival-family", {"vl_harness": {"rival": "rival_family"}}, rival.rpartition("@hookimpl")[0])
    cli(f"--tasks {foil_task()} --model hf:{checkpoint('llava')}").failed_with(
        "polite and rival", "family=NAME"
    )
