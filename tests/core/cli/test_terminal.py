"""What the commands show on a terminal, where a line that is too long would be cut anywhere."""

import fcntl
import io
import logging
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from support import fakes
from support.files import grounding_rows, grounding_task, write_yaml
from vl_tasks import evaluate
from vl_tasks._base import progress
from vl_tasks._cli import main
from vl_tasks._registry import Registry
from vl_tasks._results import results
from vl_tasks._results.narrow_table import narrow_table
from vl_tasks._run.settings import open_catalog


@pytest.fixture
def on_terminal(cli, monkeypatch):
    """The command's output on 80 columns."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        printed = cli(*arguments).succeeded().out
        assert max(map(len, printed.splitlines())) <= 80, printed
        return printed

    return run


def words(text):
    return set(re.split(r"[\s|:,()]+", text))


def longest_names():
    registry = Registry()
    metrics = (each.example for kind in registry.kinds for each in registry.metrics_of(kind).values())
    return max(open_catalog(registry, None).entries, key=len), max(metrics, key=len)


def test_run_compare_and_report_print_the_longest_built_in_names_whole(on_terminal, cli, monkeypatch):
    name, long_metric = longest_names()
    # No task has both, so the metric is given to this one under its own name.
    record = results._task_record

    def with_long_metric(result, *others):
        task = record(result, *others)
        task.metrics[long_metric] = task.metrics["mean_iou"]
        for line in result.lines:
            line["scores"][long_metric] = line["scores"]["mean_iou"]
        return task

    monkeypatch.setattr(results, "_task_record", with_long_metric)
    rows = grounding_rows(12)
    group = write_yaml("all", group="all", tasks=[grounding_task(name, rows)], aggregate="none")
    for seed in "012":
        flags = f"--tasks {group} --model random --blind --limit 10 --seed {seed} --output_path run{seed}"
        narrow = on_terminal(flags)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: False)
    assert {name, f"{name}_blind", long_metric} <= words(narrow)
    assert {word for word in words(cli(flags).out) if word.strip("-")} <= words(narrow)

    for command in ("compare run0 run1", f"compare run0 run1 run2 --metric {long_metric}"):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: False)
        wide = cli(command).succeeded().out
        narrow = on_terminal(command)
        assert {word for word in words(wide) if word.strip("-")} <= words(narrow)
        assert all(interval in narrow for interval in re.findall(r"[-+][\d.]+ to [-+][\d.]+", wide))
        assert f"{name}_blind" in words(narrow)
    assert {name, long_metric} <= words(on_terminal(f"report run0 run1 --metric {long_metric},mean_iou"))


def test_the_list_has_every_name_whole(on_terminal):
    assert set(open_catalog(Registry(), None).entries) <= words(on_terminal("list tasks"))


@pytest.mark.slow
def test_a_real_terminal_gets_no_line_that_it_would_cut():
    name = longest_names()[0]
    task = grounding_task(name, group_by=["expression"])
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    variables = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "WARM_START")}
    command = [sys.executable, "-m", "vl_tasks", "--tasks", task, "--model", "random", "--output_path", "out"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(command, env=variables | {"TERM": "xterm"}, **streams) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which is how a terminal ends
            while part := os.read(reader, 4096):
                shown += part
    os.close(reader)
    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode())
    assert process.returncode == 0, text
    assert [
        line for line in text.splitlines() if len(line) > 80 and " " in line
    ] == []  # a path may be longer
    assert {name, "accuracy@0.5"} <= words(text)
    assert "left in the run" in text
    assert "…" not in text


CELLS = st.lists(st.text("ab_@.中", min_size=1, max_size=14), max_size=3).map(" ".join)


@settings(max_examples=40)
@given(st.lists(st.lists(CELLS, min_size=5, max_size=5), min_size=1, max_size=4), st.integers(40, 120))
def test_any_table_keeps_its_words_within_the_width(rows, width):
    header = ["Task", "Metric", "Value", "95% interval", "Notes"]
    for numeric in (header[2:4], header[2:], ()):
        lines = narrow_table(header, rows, numeric, width)
        assert max(map(cell_len, lines), default=0) <= width
        assert words(" ".join(cell for row in rows for cell in row)) - {""} <= words("\n".join(lines))


def test_a_message_is_wrapped_between_words(monkeypatch):
    screen = io.StringIO()
    monkeypatch.setattr(progress, "_stderr", lambda: Console(file=screen, force_terminal=True, width=30))
    progress.log_to_stderr(logging.INFO)
    progress.log.info("The scores of a_task_with_a_long_name are saved")
    assert screen.getvalue() == "The scores of\na_task_with_a_long_name are\nsaved\n"


@pytest.mark.parametrize("chunk_rows", [2, 100])
def test_the_time_left_is_that_of_all_tasks(monkeypatch, caplog, chunk_rows):
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", chunk_rows)
    now = [0]

    def slowly(item):
        now[0] += 20
        return fakes.RIGHT_BOX

    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    rows = grounding_rows(6)
    tasks = [
        grounding_task("first", rows[:2]),
        grounding_task("second", rows[2:]),
        grounding_task("same", rows[:2]),
    ]
    with caplog.at_level(logging.INFO, "vl_tasks"):
        evaluate(fakes.saying(slowly), tasks, batch_size=1)
    assert re.findall(r"about (\S+) left in the run", caplog.text) == [
        f"0:{seconds // 60:02}:{seconds % 60:02}" for seconds in range(100, -1, -20)
    ]


def listed(cli, flags):
    return [
        line.split("|")[1].strip() for line in cli(f"list tasks {flags}").succeeded().out.splitlines()[2:]
    ]


def test_the_list_takes_a_word_a_wildcard_and_a_kind(cli):
    assert listed(cli, "demo_foil_*") == listed(cli, "MO_FOIL") == ["demo_foil_colour", "demo_foil_shape"]
    assert listed(cli, "--kind grounding demo") == ["demo_grounding"]
    assert "No tasks match" in cli("list tasks zzzz").succeeded().err
    cli("list tasks --kind gronding").failed_with("Did you mean 'grounding'")
    cli("list kinds --model random").failed_with("list tasks")


def test_the_list_has_the_tasks_that_a_model_can_run(cli, install):
    install("constant-model", {"vl_harness.models": {"constant": "support.fakes:Constant"}})
    names = listed(cli, "demo --model constant")
    assert "demo_foil_colour" in names
    assert "demo_grounding" not in names
    cli("--tasks demo_grounding --model constant").failed_with("cannot run")
    assert listed(cli, "demo --model random") == listed(cli, "demo")


def test_an_unknown_task_gets_a_few_near_names(cli):
    near = cli("--tasks demo_foil --model random").err
    assert sorted(re.findall(r"'(demo_foil_\w+)'", near)) == ["demo_foil_colour", "demo_foil_shape"]
    assert cli("--tasks qqqq --model random").err == (
        "error: unknown task 'qqqq'. `vl-harness list tasks WORD` searches the names.\n"
    )


@pytest.mark.slow
def test_the_bare_command_says_what_to_try(cli, capsys):
    assert main([]) == 0
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 80
    first = re.search(r"^  vl-harness (.*)", printed, re.MULTILINE)[1]
    cli(first, "--limit", "2").succeeded()
    assert Path("out/report.html").exists()
