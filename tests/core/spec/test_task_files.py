"""Short forms under `include`, names that a built-in has too, and the limits of templates and task files."""

import time

import jinja2
import pytest

from support import fakes
from support.files import foil_rows, foil_task, grounding_task, image_bytes, jsonl, write, write_yaml
from vl_tasks import evaluate


def config_of(file, **options):
    [config] = evaluate(fakes.saying(), file, **options)["configs"].values()
    return config


def rows_scored(file, **options):
    [lines] = evaluate("random", file, **options)["samples"].values()
    return len(lines)


def test_a_short_dataset_merges_and_its_path_starts_at_its_own_file():
    foil_task()
    write("base.yaml", "task: base\nkind: foil\ndataset: pairs.jsonl\n")
    condition = "caption != 'caption 0'"
    assert (
        rows_scored(
            write("sub/t.yaml", f'include: ../base.yaml\ntask: t\ndataset: {{filter: "{condition}"}}')
        )
        == 2
    )
    assert rows_scored("base.yaml", task_args={"dataset.filter": condition}) == 2


def test_a_short_prompt_and_parser_merge():
    grounding_task(prompt="Find {{ expression }}", parser="xyxy_1000")
    config = config_of(
        write("t.yaml", "include: boxes.yaml\ntask: t\nprompt: {florence2: x}\nparser: {options: {}}")
    )
    assert config["prompt"] == {"default": "Find {{ expression }}", "florence2": "x"}
    assert config["parser"] == {"name": "xyxy_1000"}


@pytest.mark.parametrize(("base", "expected"), [("path: absent.jsonl, ", 3), ("", 1)])
def test_a_short_dataset_replaces_one_with_a_file_and_completes_one_without(base, expected):
    foil_task()
    write("sub/_base.yaml", f"kind: foil\ndataset: {{{base}filter: \"foil == 'foil 1'\"}}\n")
    assert (
        rows_scored(write("t.yaml", "include: sub/_base.yaml\ntask: t\ndataset: pairs.jsonl\n")) == expected
    )


def test_a_replaced_list_of_folders_starts_at_the_including_file():
    write("sub/rows.jsonl", jsonl(foil_rows(1)))
    write("pictures/0.png", image_bytes())
    write("sub/_base.yaml", "kind: foil\ndataset: {path: rows.jsonl, media_root: [{path: absent}]}\n")
    assert (
        rows_scored(write("t.yaml", "include: sub/_base.yaml\ntask: t\ndataset: {media_root: [pictures]}"))
        == 1
    )


def test_a_suffix_may_be_in_capitals():
    foil_task()
    write("BASE.Yml", "kind: foil\ndataset: pairs.jsonl\n")
    write("mine/T.YAML", "include: ../BASE.Yml\ntask: t\n")
    assert rows_scored("mine/T.YAML") == rows_scored("t", include_path="mine") == 3


@pytest.mark.slow
def test_a_users_task_wins_over_a_built_in_one_except_in_built_in_groups(cli):
    def versions(flags):
        return cli(flags).results()["versions"]

    write("mine/z.yaml", "include: demo_grounding\ntask: demo_grounding\nversion: mine\n")
    write("mine/a.yaml", "include: demo_grounding\ntask: derived\n")
    command = "run --model random --include_path mine --limit 2 --tasks"
    assert versions(f"{command} demo_grounding,derived") == {"demo_grounding": "mine", "derived": "mine"}
    assert "takes the place of the built-in" in cli("validate mine/z.yaml").succeeded().err
    assert versions(f"{command} demo --predict_only")["demo_grounding"] == 1
    cli(f"{command} demo,demo_grounding").failed_with("defined by both")


@pytest.mark.parametrize("name", ["x" * 300, "a\0b", "~no_such_user/t"], ids=["long", "nul", "home"])
def test_a_name_that_no_file_can_have_is_refused(cli, name):
    for keys in (
        {"task": "t", "include": f"{name}.yaml"},
        {"group": "t", "tasks": [f"{name}.yaml"], "aggregate": "none"},
    ):
        cli("validate", write_yaml("t", **keys)).failed_with("t.yaml", "no such file")


def nested(step):
    return (
        "{% set n = namespace(v='ab') %}{% for _ in range(99) %}{% set n.v = "
        + step
        + " %}{% endfor %}{{ n.v }}"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        "{{ 'a' | center(width=8000000000) }}",
        "{{ expression.rjust(8000000000) }}",
        "{{ expression['zfill'](8000000000) }}",
        "{{ 'a\nb' | indent(8000000000) }}",
        "{{ '\t'.expandtabs(2000000000) }}",
        "{{ '%2000000000s' % expression }}",
        "{{ '%*s' | format(2000000000, expression) }}",
        "{{ '{:>8000000000}'.format(expression) }}",
        "{{ '{:>{}}'.format(expression, '8000000000') }}",
        "{{ [1] | batch(8000000000, 0) | list }}",
        "{{ [1] | slice(8000000000) | list }}",
        "{{ [1] | tojson(8000000000) }}",
        "{{ (1).to_bytes(8000000000, 'big') }}",
        "{{ ('a' * 99999) | replace('a', 'b' * 99999) }}",
        "{{ ('a' * 99999).translate({97: 'b' * 99999}) }}",
        "{{ ('a' * 99999) | wordwrap(1, wrapstring='b' * 99999) }}",
        "{{ range(99999) | join('b' * 99999) }}",
        "{{ ('b' * 99999).join(range(99999) | map('string')) }}",
        "{{ (['b' * 99999] * 99999) | join }}",
        "{{ ([[1]] * 999999) | sum(start=[]) }}",
        "{{ range(99999) | map('center', 9999999) | list }}",
        "{% set s = 'a' * 999999 %}{% set t %}{% for _ in range(99999) %}{{ s }}{% endfor %}{% endset %}",
        "{% set n = namespace(v=9) %}{% for _ in range(99) %}{% set n.v = n.v * n.v %}{% endfor %}",
        nested("n.v ~ n.v"),
        nested("n.v + n.v"),
        nested("[n.v, n.v]"),
        nested("dict(a=n.v, b=n.v)"),
        "{% for a in range(99999) %}{% for b in expression * 9999 %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    ],
)
def test_a_template_past_a_limit_is_refused_quickly(cli, monkeypatch, template):
    monkeypatch.setattr("vl_tasks._base.time_limit.MAX_SECONDS", 0.2)
    task, start = grounding_task(prompt=template), time.process_time()
    cli(f"--tasks {task} --model random").failed_with("boxes.yaml", "prompt", "limit")
    assert time.process_time() - start < 3


@pytest.mark.parametrize("key", ["filter", "columns"])
def test_filters_and_columns_have_the_same_limits(cli, key):
    huge = "foil | center(8000000000)"
    keys = {"dataset": {"filter": huge}} if key == "filter" else {"columns": {"caption": f"{{{{ {huge} }}}}"}}
    cli("validate", foil_task(**keys)).failed_with("pairs.yaml", key, "limit")


@pytest.mark.parametrize(
    "template",
    [
        "{{ expression | center(12) ~ 1 ~ none }}|{{ '%5s %03d' % (expression, 7) }}|{{ 7 % 4 + 2 ** -1 * 3 }}",
        "{{ '{:>9} {x}'.format(expression, x=2) }} {{ '-'.join(expression | map('upper')) }} {{ [1] + [2] }}",
        "{% for a, b in [(1, 2), (3, 4)] %}{{ loop.cycle('x', 'y') }}{{ [a, b] | sum }}{{ 'ab'.upper() }}{% endfor %}",
        "{% macro m(a) %}<{{ a }}>{% endmacro %}{% set t %}{{ m(expression) }}{% endset %}{{ t | replace('<', '') }}",
        "{{ '' | default({'a': [1]}, true) | tojson }} {{ expression.split() | batch(3, '') | list }}",
        "{% filter indent(2, true) %}{{ (expression * 30000) | wordwrap(79) | length }}{% endfilter %}",
    ],
)
def test_the_limits_change_no_ordinary_template(template):
    model = fakes.saying()
    evaluate(model, grounding_task(prompt=template), limit=1)
    assert model.inputs[0].prompt == jinja2.Template(template).render(expression="thing 0")


@pytest.mark.parametrize(
    "text",
    [
        f"a: &a {'x' * 500_000}\nb: [{', '.join(['*a'] * 500)}]",
        f"description: {'x' * 500_000}\nexpand: {{v: {list(range(500))}}}",
        f"description: '{'${v}' * 20_000}'\nexpand: {{v: [{'x' * 20_000}]}}",
    ],
    ids=["aliases", "copies", "variables"],
)
def test_a_small_file_that_stands_for_too_much_text_is_refused(cli, text):
    cli("validate", write("t.yaml", f"task: t\n{text}\n")).failed_with("t.yaml", "100,000,000 characters")


@pytest.mark.parametrize(("depth", "status"), [(40, 0), (60, 2)])
def test_groups_that_repeat_their_members_are_read_once_and_only_so_deep(cli, depth, status):
    file = foil_task()
    for level in range(depth):
        file = write_yaml(f"g{level}", group=f"g{level}", tasks=[file, file], aggregate="none")
    assert cli("validate", file).status == status
