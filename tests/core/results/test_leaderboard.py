"""`report` for a paper: its columns, labels and marks, its LaTeX, and the plot of score against step."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy.stats import ttest_rel

from support import fakes
from support.files import grounding_rows, grounding_task, write, write_yaml
from vl_tasks import Metric, compare, evaluate, hookimpl
from vl_tasks._results.latex import for_latex

ROWS = 20
SVG = "{http://www.w3.org/2000/svg}"


def run(folder, right, name=None, tasks=("boxes",), **options):
    """A model that gets the first `right` rows right."""
    files = [grounding_task(task, grounding_rows(ROWS), prompt="{{ expression }}") for task in tasks]
    model = type(name or folder, (fakes.Recording,), {})(
        lambda item: fakes.RIGHT_BOX * (int(item.prompt.split()[-1]) < right), "generate"
    )
    return evaluate(model, files, output_path=folder, **options)


def text(suffix):
    return Path(f"leaderboard/leaderboard.{suffix}").read_text("utf-8-sig")


def lines():
    return list(csv.DictReader(io.StringIO(text("csv"))))


def test_the_best_is_bold_and_those_not_significantly_below_are_underlined(cli):
    for folder, right in (("far", 8), ("best", 16), ("near", 14)):
        run(folder, right)
    cli("report far best near").succeeded()
    best, near, far = ([float(n < right) for n in range(ROWS)] for right in (16, 14, 8))
    holm = [ttest_rel(best, near).pvalue, 2 * ttest_rel(best, far).pvalue]
    assert [line["model"] for line in lines()] == ["best", "near", "far"]
    assert [float(line["corrected_p_value"]) for line in lines()[1:]] == pytest.approx(holm)
    for suffix, cells in {
        "tex": (r"& \vlbest{80.0}", r"& \vlnear{70.0}", "& 40.0"),
        "md": (" **80.0** ", " _70.0_ ", " 40.0 "),
        "html": ("<b>80.0</b>", "<u>70.0</u>", '">40.0<'),
    }.items():
        assert all(cell in text(suffix) for cell in cells), text(suffix)


def test_a_score_that_cannot_be_tested_says_so(cli):
    run("a", 16), run("b", 15)
    shutil.rmtree("b/samples")
    outcome = cli("report a b").succeeded()
    assert "b is not tested against the best" in outcome.err
    assert " 75.0¶ " in outcome.out


def test_a_score_that_no_other_can_be_held_against_is_not_the_best(cli):
    run("a", 2), run("b", 16, gen_kwargs="max_new_tokens=9")
    outcome = cli("report a b").succeeded()
    assert " 10.0 " in outcome.out
    assert " 80.0† " in outcome.out
    assert r"\vlbest{10.0}" not in text("tex")
    assert "<b>10.0" not in text("html")


def test_samples_that_precision_has_sized_are_ranked_and_joined(cli):
    task = grounding_task(rows=grounding_rows(400), prompt="{{ expression }}")
    for step, share in enumerate((0, 5, 10)):
        model = fakes.saying(lambda item, share=share: fakes.RIGHT_BOX * (int(item.prompt[-1]) < share))
        evaluate(model, task, precision=7, step=step, output_path=f"s{step}")
    rows = [json.loads(Path(f"s{step}/results.json").read_text())["n-samples"]["boxes"] for step in (0, 1)]
    assert rows[0]["effective"] < rows[1]["effective"]
    cli("report s0 s1 s2").succeeded()
    assert [line["rank"] for line in lines()] == ["3", "2", "1"]
    [tested] = compare("s2", "s1")["comparisons"]
    assert float(lines()[1]["corrected_p_value"]) == pytest.approx(tested["p_value"])
    assert [len(each.get("points").split()) for each in plot().iter(f"{SVG}polyline")] == [3]

    evaluate(model, task, precision=7, gen_kwargs="max_new_tokens=9", output_path="unlike")
    cli("report s1 unlike --keep_order").succeeded()
    assert [line["rank"] for line in lines()] == ["1", ""]


def test_a_small_error_keeps_its_digits_and_the_lowest_is_best(cli):
    def error(predictions, _):
        return [0.001 if each else 0.041 for each in predictions]

    class Plugin:
        @hookimpl
        def vl_metrics(self):
            options = {"higher_is_better": False, "table_scale": 1}
            return [Metric(name="error", kinds=["grounding"], compute=error, **options)]

    for folder, right in (("far", 0), ("best", 15)):
        run(folder, right, plugins=[Plugin()], task_args="metrics=error")
    outcome = cli("report far best").succeeded()
    assert " **0.0110** " in outcome.out
    assert " 0.0410 " in outcome.out


def test_columns_rows_and_labels_are_as_asked(cli):
    run("a", 5, tasks=("one", "two")), run("b", 9, tasks=("one", "two"))
    flags = "report a b --tasks two,one --metric mean_iou --metric accuracy@0.5 --keep_order --labels"
    cli(flags, "Base", "--labels", "Ours, large").succeeded()
    assert [(line["model"], line["task"], line["metric"]) for line in lines()] == [
        (model, task, metric)
        for model in ("Base", "Ours, large")
        for task in ("two", "one")
        for metric in ("mean_iou", "accuracy@0.5")
    ]
    cli("report a b --labels", "Base, Ours").succeeded()
    assert [(line["model"], line["value"]) for line in lines()[::2]] == [("Ours", "0.45"), ("Base", "0.25")]
    cli("report a b --labels x").failed_with("each of the 2 runs, not 1")
    cli("report a b --labels x,x").failed_with("'x' is given to more than one")
    cli("report a b --metric mean_iuo").failed_with("Did you mean 'mean_iou'")
    cli("report a --tasks one").succeeded()
    assert "one" in Path("leaderboard/leaderboard.md").read_text()
    assert "two" not in Path("leaderboard/leaderboard.md").read_text()


def test_a_metric_that_a_groups_mean_lacks_is_shown_for_its_members(cli):
    tasks = [
        grounding_task("one", metrics=["accuracy@0.5", "mean_iou"]),
        grounding_task(metrics=["accuracy@0.5"]),
    ]
    evaluate("random", write_yaml("all", group="all", tasks=tasks, aggregate="mean"), output_path="a")
    for metric, expected in (("accuracy@0.5", ["all"]), ("mean_iou", ["one"])):
        cli(f"report a --metric {metric}").succeeded()
        assert [line["task"] for line in lines()] == expected


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, as in Debian's texlive-latex-base")
def test_the_latex_compiles_whatever_the_names(cli):
    run("a", 16), run("b", 15), run("c", 2, limit=5)
    everything = "".join(map(chr, [*range(1, 0x250), *range(0x391, 0x3CA)]))
    labels = [r"[1] \input{x} 100% $_^&#~ --a", "* 通义 🙂 β=0.1 Müller → ą", everything]
    cli("report a b c", *(f"--labels={label}" for label in labels)).succeeded()
    paper = r"""\documentclass{article}
\begin{document}
\begin{table}\centering\input{leaderboard/leaderboard}\caption{Scores.}\end{table}
\newcommand{\vlinterval}[1]{}\input{leaderboard/leaderboard}
\end{document}"""
    write("paper.tex", paper)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Missing character" not in Path("paper.log").read_text(errors="replace")


def test_letters_keep_their_look_in_latex():
    assert for_latex("Müller β ---x") == r"M\"{u}ller $\beta$ -{}-{}-x"


def plot():
    return ElementTree.fromstring(text("svg"))


def of_class(parent, name):
    return parent.findall(f".//*[@class='{name}']")


def read_off(panel, axis, place):
    """The value at a place, by the axis's own labels."""
    first, *_, last = (
        (float(each.get(axis)), float(each.text.replace(",", ""))) for each in of_class(panel, axis)
    )
    return first[1] + (float(place) - first[0]) * (last[1] - first[1]) / (last[0] - first[0])


def test_the_plot_has_each_score_and_interval_at_its_step(cli):
    scores = {1000: 18, 50: 4, 200: 11}
    for step, right in scores.items():
        run(f"s{step}", right, name=f"hf:<run>/checkpoint-{step}", step=step)
    run("base", 10)
    cli("report s1000 base s50 s200").succeeded()
    assert [line["step"] for line in lines()] == ["50", "200", "1000", ""]
    assert [each.text for each in of_class(plot(), "legend")] == ["hf:<run>/checkpoint-*", "base"]
    [panel] = of_class(plot(), "panel")
    for step, dot, bar in zip(
        sorted(scores), panel.iter(f"{SVG}circle"), of_class(panel, "interval"), strict=True
    ):
        interval = json.loads(Path(f"s{step}/results.json").read_text())["intervals"]["boxes"]["accuracy@0.5"]
        assert read_off(panel, "x", dot.get("cx")) == pytest.approx(step, abs=0.1)
        assert read_off(panel, "y", dot.get("cy")) == pytest.approx(100 * scores[step] / ROWS, abs=0.01)
        assert [read_off(panel, "y", bar.get(end)) / 100 for end in ("y1", "y2")] == pytest.approx(
            interval, abs=1e-4
        )
    assert read_off(panel, "y", of_class(panel, "baseline")[0].get("y1")) == pytest.approx(50, abs=0.01)
    assert "&lt;run&gt;/checkpoint-*" in text("html")
    cli("report base base").succeeded()
    assert not Path("leaderboard/leaderboard.svg").exists()


@pytest.mark.parametrize(
    ("name", "legend"), [("m-{0}", "m-*"), ("v2/epoch={0}0-step={0}-loss=0.{0}", "v2/epoch=*-step=*-loss=*")]
)
def test_checkpoints_are_one_line_however_they_are_numbered(cli, name, legend):
    for step in (2, 3):
        run(f"s{step}", 5, name=name.format(step), step=step)
    cli("report s2 s3").succeeded()
    assert [each.text for each in of_class(plot(), "legend")] == [legend]


def test_each_training_is_a_line_that_joins_only_equal_rows(cli):
    folders = {f"{training}/step-{step}": step for training in "ab" for step in (0, 32)}
    for folder, step in folders.items():
        run(folder, 5, name="vit-32", step=step)
    run("a/step-64", 5, name="vit-32", step=64, limit=5)
    cli("report", *folders, "a/step-64").succeeded()
    assert [each.text for each in of_class(plot(), "legend")] == ["vit-32 (a)", "vit-32 (b)"]
    assert [len(each.get("points").split()) for each in plot().iter(f"{SVG}polyline")] == [2, 2]
    assert [each.get("fill") for each in plot().iter(f"{SVG}circle")] == [None, None, "#fff", None, None]
