"""`compare` tests paired differences, and refuses runs that cannot be compared."""

import json
from pathlib import Path

import numpy
import pytest
from scipy import stats

from support import fakes
from support.files import (
    grounding_rows,
    grounding_task,
    image_bytes,
    write,
    write_yaml,
)
from vl_tasks import evaluate
from vl_tasks._stats.differences import holm


def run_right_on(folder, right, tasks, **options):
    model = fakes.saying(lambda item: fakes.RIGHT_BOX if int(item.prompt) in right else "[0.9, 0.9, 1, 1]")
    evaluate(model, tasks, output_path=folder, **options)


def numbered_task(name="boxes", per_image=1, **keys):
    rows = [row | {"expression": str(n)} for n, row in enumerate(grounding_rows(40, per_image))]
    return grounding_task(name, rows, **{"prompt": "{{ expression }}"} | keys)


@pytest.mark.parametrize("per_image", [1, 4])
def test_compare_is_the_paired_t_test_over_images_and_lists_what_flipped(cli, per_image):
    first, second = set(range(12)), set(range(2, 30))
    run_right_on("a", first, numbered_task(per_image=per_image))
    run_right_on("b", second, "boxes.yaml")
    outcome = cli("compare a b --output_path c.json").succeeded()
    [record] = json.loads(Path("c.json").read_text())["comparisons"]
    by_image = (numpy.isin(range(40), [*each]).reshape(-1, per_image).mean(1) for each in (second, first))
    reference = stats.ttest_rel(*by_image)
    assert record["p_value"] == pytest.approx(reference.pvalue)
    assert record["interval"] == pytest.approx(list(reference.confidence_interval()))
    assert {flip["id"] for flip in record["flips"]} == first ^ second
    assert "18 / 2" in outcome.out
    assert "id 0: 1 -> 0" in outcome.out
    assert ("B is better" in outcome.out) == (reference.pvalue < 0.05)


def test_holms_correction_gives_the_textbook_values_and_skips_undefined_ones():
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.03, 0.06, None, 0.06, 0.02])


def test_a_group_is_compared_by_its_mean_and_all_lines_are_corrected_together(cli):
    group = write_yaml("both", group="both", tasks=[numbered_task("x"), numbered_task("y")], aggregate="mean")
    run_right_on("a", range(10), group)
    run_right_on("b", range(15), group)
    cli("compare a b --metric mean_iou --output_path c.json").succeeded()
    x, _, both = json.loads(Path("c.json").read_text())["comparisons"]
    assert (both["task"], both["difference"]) == ("both", pytest.approx(5 / 40))
    assert both["p_value"] == pytest.approx(x["p_value"])  # y is a copy of x, and adds no evidence
    assert [each["corrected_p_value"] for each in (x, both)] == pytest.approx([3 * x["p_value"]] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "options", "phrases"),
    [
        (None, {"limit": 30}, ["one has 40 rows and the other 30", "ids 30, 31"]),
        (lambda: numbered_task(box_format="xywh"), {}, ["id 0 has the target [10.0, 20.0, 40.0, 60.0]"]),
        (lambda: write("7.png", image_bytes("another")), {}, ["other contents"]),
        (lambda: numbered_task(version=2), {}, ["'version' is the default in one, and 2"]),
        (lambda: numbered_task(prompt="0{{ expression }}"), {}, ["'prompt'"]),
        (None, {"gen_kwargs": "num_beams=3"}, ["'generation.num_beams'", "--ignore"]),
    ],
)
def test_runs_with_other_data_or_another_protocol_are_refused_with_the_difference(
    cli, change, options, phrases
):
    run_right_on("a", range(9), numbered_task())
    if change:
        change()
    run_right_on("b", range(9), "boxes.yaml", **options)
    cli("compare a b").failed_with("cannot be compared", *phrases)
    assert cli("compare a b --ignore generation,prompt,version").status == (0 if "'" in phrases[0] else 2)


def test_compare_refuses_what_is_no_run_and_samples_that_are_not_the_scored_ones(cli):
    for folder in "ab":
        run_right_on(folder, range(9), numbered_task())
    cli("compare a").failed_with("two runs")
    cli("compare a nowhere").failed_with("nowhere is not the output folder")
    cli("compare a b --metric mean_io").failed_with("'mean_iou'")
    path = Path("b/samples/boxes.jsonl")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[1:]))
    cli("compare a b").failed_with("is not what")
