"""Lists and K=V flags merge. Of any other flag the last value is used, with a warning."""

from pathlib import Path

import pytest

from support.files import foil_task, grounding_task, write
from vl_tasks._cli import main


def test_lists_and_pairs_merge(cli):
    write("one/a.yaml", f"include: ../{grounding_task()}\ntask: a\n")
    write("two/b.yaml", "include: ../boxes.yaml\ntask: b\n")
    outcome = cli(
        "run --model random --tasks a --include_path one --tasks=b,boxes.yaml --include-path two "
        "--gen_kwargs max_new_tokens=7 --task_args version=3 --task_args description=mine",
        *("--gen-kwargs", '{"num_beams": 2}'),
    )
    results = outcome.results()
    assert list(results["results"]) == ["a", "b", "boxes"]
    assert results["config"]["gen_kwargs"] == {"max_new_tokens": 7, "num_beams": 2}
    assert results["config"]["task_args"] == {"version": 3, "description": "mine"}
    assert "is used" not in outcome.err


def test_the_last_value_of_a_flag_or_key_is_used_with_a_warning(cli):
    outcome = cli(
        f"--tasks {foil_task()} --model absent --model random --limit 1 --limit 2 "
        "--task_args version=1,description=kept --task_args version=2"
    )
    config = outcome.results()["config"]
    assert (config["limit"], config["task_args"]) == (2, {"version": 2, "description": "kept"})
    for phrase in (
        "--model is given 2 times",
        "--limit is given 2 times",
        "'version' is given more than once",
    ):
        assert phrase in outcome.err


def test_compare_merges_its_lists(cli):
    tasks = ",".join(grounding_task(name) for name in ("first", "second", "third"))
    cli(f"--tasks {tasks} --model random --output_path a").succeeded()
    cli(
        f"--tasks {tasks} --model random --output_path b --task_args prompt=x --gen_kwargs num_beams=2"
    ).succeeded()
    out = cli("compare a b --tasks first --tasks second --ignore prompt --ignore generation").succeeded().out
    assert ("first" in out, "second" in out, "third" in out) == (True, True, False)


@pytest.mark.parametrize(
    "command", ["list", "schema", "validate pairs.yaml", "data pairs.yaml", "new task t"]
)
def test_every_command_warns(cli, command):
    foil_task()
    assert (
        "--verbosity is given 2 times" in cli(f"{command} --verbosity error --verbosity info").succeeded().err
    )


def test_a_faulty_pair_in_an_earlier_flag_is_an_error(cli):
    cli("--tasks demo --model random --model_args oops --model_args seed=1").failed_with("KEY=VALUE")
    assert not Path("out").exists()


@pytest.mark.parametrize("flags", [["--\x1b[2J"], ["--tasks", "\x1b]0;x\x07\x9b2J", "--model", "random"]])
def test_control_characters_in_a_message_are_escaped(capsys, flags):
    assert main(flags) == 2
    err = capsys.readouterr().err
    assert "\\x1b" in err
    assert not {"\x1b", "\x07", "\x9b"} & set(err)
