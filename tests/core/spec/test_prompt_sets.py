"""A task's named prompt sets: which one is asked, what it brings, and how the record and `compare` treat it."""

from types import SimpleNamespace

import pytest

import vl_tasks
from support.fakes import saying
from support.files import write, write_task, write_yaml
from vl_harness_builtin.kinds.vqa.kind import Vqa

SETS = {
    "short": "{{ question }} Be brief.",
    "official": "{{ question }} Officially.",
    "long": {
        "prompt": "{{ hint }} {{ question }}",
        "system": "Think.",
        "reply_start": "So",
        "generation": {"max_new_tokens": 99, "num_beams": 2},
    },
}


def quiz(name="quiz", **keys):
    rows = [{"image": "0.png", "question": "Why?", "hint": "Look.", "answers": ["a"]}]
    usual = {"prompt_sets": SETS, "metrics": ["exact_match"], "generation": {"max_new_tokens": 8}}
    return write_task(name, "vqa", rows, **{key: value for key, value in (usual | keys).items() if value})


def chat_model(identity=None):
    model = saying("a", identity)
    model.accepts = ("system", "reply_start")
    return model


def asked(task, model=None, **flags):
    """The texts of the turns, and the settings."""
    model = model or chat_model()
    vl_tasks.evaluate(model, task, **flags)
    [item] = model.inputs
    return [turn.text for turn in item.conversation], dict(item.settings)


def test_the_default_is_the_official_set_or_else_the_first():
    assert asked(quiz()) == (["Why? Officially."], {"max_new_tokens": 8})
    assert asked(quiz(prompt_sets={"z": "Z", "a": "A"}))[0] == ["Z"]


def test_a_set_brings_its_turns_its_settings_and_its_columns():
    assert asked(quiz(), task_args="prompt_set=long") == (
        ["Think.", "Look. Why?", "So"],
        {"max_new_tokens": 99, "num_beams": 2},
    )


def test_validate_shows_a_sets_prompt_and_data_takes_the_same_flag(cli):
    assert "Look. Why?" in cli(f"validate {quiz()} --task_args prompt_set=long").succeeded().out
    cli("data quiz.yaml --task_args prompt_set=absent").failed_with("absent")


def test_flags_win_over_a_set():
    flags = {"system_instruction": "Mine.", "gen_kwargs": "max_new_tokens=5"}
    assert asked(quiz(), task_args="prompt_set=long,reply_start=null", **flags) == (
        ["Mine.", "Look. Why?"],
        {"max_new_tokens": 5, "num_beams": 2},
    )


@pytest.mark.parametrize("base", [{}, {"prompt_set": "long"}])
def test_a_prompt_on_top_of_an_include_wins_until_a_flag_names_a_set(cli, base):
    mine = write_yaml("mine", include=quiz(**base), task="mine", prompt="{{ question }} Mine.")
    assert asked(mine)[0] == ["Why? Mine."]
    assert asked(mine, task_args="prompt_set=short")[0] == ["Why? Be brief."]
    assert "custom prompt" in cli(f"--tasks {mine} --model random").succeeded().out


def test_a_file_that_chooses_a_set_keeps_its_own_settings():
    mine = write_yaml("mine", include=quiz(), task="mine", prompt_set="long", generation={"num_beams": 3})
    assert asked(mine)[1] == {"max_new_tokens": 99, "num_beams": 3}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.txt", "{{ hint }} Go.\n"),
        ("mine.yaml", "prompt: '{{ hint }} Go.'"),
        ("mine.yaml", "other: x\nquiz: '{{ hint }} Go.'"),
    ],
)
@pytest.mark.parametrize("sets", [SETS, None])
def test_a_users_file_is_asked_and_recorded_with_its_content(cli, name, content, sets):
    write(f"sets/{name}", content)
    outcome = cli(f"--tasks {quiz(prompt_sets=sets)} --model random --task_args prompt_set=sets/{name}")
    assert outcome.samples("quiz")[0]["details"]["prompt"] == "Look. Go."
    config = outcome.results()["configs"]["quiz"]
    assert config["prompt_set"] == name
    assert config["prompt_sets"] == {name: {"prompt": {"default": "{{ hint }} Go."}}}
    assert f"prompt set {name}" in outcome.out


@pytest.mark.parametrize(
    ("choice", "content", "phrases"),
    [
        ("shrot", "", ["quiz", "shrot", "short"]),
        ("absent.yaml", "", ["no such file", "absent.yaml"]),
        ("s.yaml", "promt: x", ["s.yaml", "neither the key 'prompt'"]),
        ("s.yaml", "prompt: x\nsytem: y", ["s.yaml:2", "system"]),
        ("s.yaml", "prompt: '{{ answers }}'", ["s.yaml:1", "would show the model its target"]),
        ("s.yaml", "prompt: '{{ absent }}'", ["absent"]),
        ("s.txt", "\n", ["s.txt is empty"]),
        ("short,prompt=x", "", ["both give the prompt"]),
    ],
)
def test_a_faulty_choice_is_refused(cli, choice, content, phrases):
    write("s.yaml", content), write("s.txt", content)
    cli(f"--tasks {quiz()} --model random --task_args prompt_set={choice}").failed_with(*phrases)


def test_every_task_that_lacks_the_set_is_named(cli):
    tasks = [quiz(), quiz("few", prompt_sets={"official": "x"}), quiz("plain", prompt_sets=None)]
    outcome = cli(f"--tasks {','.join(tasks)} --model random --task_args prompt_set=short")
    outcome.failed_with("few: ", "plain has no prompt sets")
    assert "quiz" not in outcome.err


def test_a_model_with_its_own_prompt_keeps_it_unless_a_set_is_named():
    def tuned():
        model = chat_model()
        model.prompts = {"vqa": "answer en {{ question }}"}
        return model

    assert asked(quiz(), tuned())[0] == ["answer en Why?"]
    assert vl_tasks.evaluate(tuned(), quiz())["facts"]["quiz"]["prompt_set"]["model_prompt"]
    assert asked(quiz(), tuned(), task_args="prompt_set=official")[0] == ["Why? Officially."]


def test_a_template_for_one_dialect_stands_beside_the_default_set():
    task, model = quiz(prompt={"paligemma": "answer de {{ question }}"}), chat_model()
    model.dialect = "paligemma"
    assert (asked(task)[0], asked(task, model)[0]) == (["Why? Officially."], ["answer de Why?"])


def test_published_figures_show_only_under_their_own_set():
    figure = {"model": "org/m", "source": "a card"}
    published = [
        figure | {"scores": {"exact_match": 0.1}},
        figure | {"scores": {"exact_match": 0.2}, "task_args": {"prompt_set": "short"}},
    ]

    def shown(task_args, **keys):
        model = chat_model({"checkpoint": "org/m"})
        results = vl_tasks.evaluate(model, quiz(published=published, **keys), task_args=task_args)
        return results["published"]["quiz"].get("exact_match", {}).get("value")

    choices = ("", "prompt_set=official", "prompt_set=short", "prompt_set=long")
    assert [shown(each) for each in choices] == [0.1, 0.1, 0.2, None]
    assert shown("prompt_set=official", prompt_set="long") is None


def test_runs_under_two_sets_are_compared_only_on_request(cli):
    command = f"--tasks {quiz()} --model random --output_path"
    assert "prompt set" not in cli(command, "a").succeeded().out
    cli(command, "b", "--task_args", "prompt_set=long", "--seed", "1").succeeded()
    cli("compare a b").failed_with("'prompt_set' is 'official' in one, and 'long' in the other")
    cli("compare a b --ignore prompt_set").succeeded()
    assert "another protocol" in cli("report a b").succeeded().out


def test_saved_answers_are_not_recorded_under_another_set(cli):
    first = cli(f"--tasks {quiz()} --model random --task_args prompt_set=long --output_path a").results("a")
    cli("score --tasks quiz.yaml --predictions a").failed_with("--task_args prompt_set=long")
    again = cli("score --tasks quiz.yaml --predictions a --task_args prompt_set=long").results()
    assert again["facts"]["quiz"]["prompt_set"] == first["facts"]["quiz"]["prompt_set"]


def test_a_recorded_config_is_a_task_file_that_asks_the_same():
    config = vl_tasks.evaluate(chat_model(), quiz(), task_args="prompt_set=long")["configs"]["quiz"]
    assert asked(write_yaml("again", **config)) == asked("quiz.yaml", task_args="prompt_set=long")


def test_a_kind_that_has_options_of_these_names_keeps_them():
    class Older(Vqa):
        class Options(Vqa.Options):
            prompt_set: int = 0
            prompt_sets: int = 0
            grader: str = ""
            group_by: int = 0

    plugin = SimpleNamespace(vl_kinds=vl_tasks.hookimpl(lambda: {"older": Older}))
    own = {"prompt_set": 1, "prompt_sets": 2, "grader": "https://mine", "group_by": 3}
    rows = [{"image": "0.png", "question": "Why?", "answers": ["a"]}]
    task = write_task("old", "older", rows, prompt="Q", **own)
    config = vl_tasks.evaluate(saying("a"), task, plugins=[plugin])["configs"]["old"]
    assert config.items() >= own.items()
