"""Tables with a column for each number of a box, whose last two have the names of the image's sides."""

import pytest
from PIL import Image

from support.files import write, write_yaml

ROWS = "a.png,dog,0,0,200,100\na.png,cat,10,5,200,100\n"


def task(kind, header, box):
    Image.new("RGB", (800, 400)).save("a.png")
    write("rows.csv", f"image,expression,{header}\n{ROWS}")
    return write_yaml(
        "t.yaml", task="t", kind=kind, dataset="rows.csv", columns={"box": box}, box_format="xywh"
    )


@pytest.mark.parametrize("header", ["x,y,width,height", "Left,Top,Width,Height"])
def test_the_sides_of_a_box_are_not_taken_for_the_images(score, header):
    path = task("grounding", header, header.split(","))
    lines = score(path, ["[0, 0, 0.25, 0.25]", "[0, 0, 1, 1]"], "--parser", "default").samples("t")
    assert [line["prediction"] for line in lines] == [[0, 0, 200, 100], [0, 0, 800, 400]]
    assert [line["scores"]["accuracy@0.5"] for line in lines] == [1, 0]


@pytest.mark.parametrize("kind", ["grounding", "pointing"])
def test_sides_that_reach_the_box_through_a_template_are_refused(cli, kind):
    path = task(kind, "x,y,width,height", "[{{ x }}, {{ y }}, {{ width }}, {{ height }}]")
    write("p.jsonl", '{"id": 0, "output": "[0, 0, 1, 1]"}\n{"id": 1, "output": "[0, 0, 1, 1]"}\n')
    cli(f"score --tasks {path} --predictions p.jsonl --parser default").failed_with("they are the box's")


def test_a_task_without_its_box_format_is_told_the_formats(cli):
    path = write_yaml("t", task="t", kind="grounding", dataset="rows.csv")
    cli("validate", path).failed_with("'box_format' is missing. It takes one of: xyxy, xywh, cxcywh, yxyx.")
