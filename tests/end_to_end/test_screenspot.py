"""The three ScreenSpot tasks: from an empty cache, on recorded points, and on rows of one's own."""

import json

import pytest

from support.files import jsonl, write, write_yaml
from support.hub import Hub
from support.screenspot_sources import TASKS, mirror_screenspot


def right_of_rows(slices):
    return {
        name: (round(each["accuracy,none"] * each["rows"]), each["rows"]) for name, each in slices.items()
    }


@pytest.mark.slow
def test_each_runs_from_an_empty_cache(child, tmp_path):
    hub = Hub()
    mirror_screenspot(hub)
    try:
        command = f"--tasks {','.join(TASKS)} --model random"
        results = child(
            command, **hub.environment, HF_HOME=str(tmp_path / "home"), HF_HUB_OFFLINE="0"
        ).results()
    finally:
        hub.close()
    assert hub.foreign == []
    for task in TASKS:
        assert results["results"][task]["accuracy,none"] == 0.5
        by_type = results["slices"][task]["ui_type" if task == "screenspot_pro" else "data_type"]
        assert right_of_rows(by_type) == {"text": (3, 3), "icon": (0, 3)}
    for task in ("screenspot", "screenspot_v2"):
        by_platform = right_of_rows(results["slices"][task]["platform"])
        assert by_platform == dict.fromkeys(["mobile", "desktop", "web"], (1, 2))


def test_recorded_points_give_the_published_counts_without_images(cli, shared):
    rows = shared / "data/recorded/screenspot_v2.dimo-gui.jsonl.gz"
    task = write_yaml("mine", task="mine", include="screenspot_v2", dataset=str(rows))
    outcome = cli(f"score --tasks {task} --predictions", rows)
    results = outcome.results()
    assert results["results"]["mine"]["accuracy,none"] == pytest.approx(1090 / 1272)
    assert right_of_rows(results["slices"]["mine"]["data_type"]) == {"text": (676, 718), "icon": (414, 554)}
    assert right_of_rows(results["slices"]["mine"]["cell"]) == {
        "mobile text": (279, 290),
        "mobile icon": (155, 211),
        "desktop text": (187, 194),
        "desktop icon": (106, 140),
        "web text": (210, 234),
        "web icon": (153, 203),
    }
    assert "another scale" not in outcome.err


def test_the_authors_own_files_have_all_slices(cli):
    row = {"id": 0, "img_filename": "pc_1.png", "bbox": [900, 50, 50, 50], "data_type": "icon"}
    rows = write("rows.jsonl", jsonl([row | {"output": [926, 94]}]))
    keys = {"box_format": "xywh", "box_scale": "pixels", "columns": {"image": "img_filename"}}
    task = write_yaml("mine", task="mine", include="screenspot_v2", dataset="rows.jsonl", **keys)
    slices = cli(f"score --tasks {task} --predictions", rows).results()["slices"]["mine"]
    assert right_of_rows(slices["platform"]) == {"desktop": (1, 1)}
    assert right_of_rows(slices["cell"]) == {"desktop icon": (1, 1)}


def pro_rows(**cells):
    row = {"image": "absent.png", "instruction": "zoom", "bbox": [1000, 500, 1040, 520], "ui_type": "icon"}
    outputs = [[1040, 520], [1041, 520], "[0.4, 0.355]"]
    rows = [row | cells | {"id": n, "output": output} for n, output in enumerate(outputs)]
    write("rows.jsonl", jsonl({key: cell for key, cell in each.items() if cell != "ABSENT"} for each in rows))


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        ({"img_size": [2560, 1440]}, {}),
        ({"img_size": "[2560, 1440]", "bbox": json.dumps([1000, 500, 1040, 520])}, {}),
        ({"img_size": "(2560,1440)", "image": None}, {}),
        ({"img_size": [2560.0, 1440.0], "image": "ABSENT", "instruction": "ABSENT"}, {}),
        ({"width": 2560, "height": 1440}, {}),
        ({"size": [2560, 1440]}, {"width": "size.0", "height": "size.1"}),
    ],
)
def test_pro_takes_sizes_and_boxes_as_they_are_written(cli, cells, columns):
    pro_rows(**cells)
    task = write_yaml("mine", task="mine", include="screenspot_pro", dataset="rows.jsonl", columns=columns)
    lines = cli(f"score --tasks {task} --predictions rows.jsonl --parser default").samples("mine")
    assert [line["scores"]["accuracy"] for line in lines] == [1, 0, 1]


def test_points_in_pixels_need_no_size_where_the_boxes_are_in_pixels(cli):
    pro_rows()
    write("p.jsonl", jsonl({"id": n, "output": each} for n, each in enumerate([[1040, 520], [9, 9], ""])))
    task = write_yaml("mine", task="mine", include="screenspot_pro", dataset="rows.jsonl")
    lines = cli(f"score --tasks {task} --predictions p.jsonl").samples("mine")
    assert [line["scores"]["accuracy"] for line in lines] == [1, 0, 0]


@pytest.mark.parametrize(
    ("include", "cells", "phrase"),
    [
        ("screenspot_pro", {}, "width and height"),
        ("screenspot_v2", {"bbox": [0.1, 0.1, 0.2, 0.2]}, "'width' and 'height'"),
        ("screenspot_pro", {"img_size": "large"}, "img_size"),
        ("screenspot_v2", {"width": 2560, "height": 1440}, "box_scale"),
    ],
)
def test_rows_that_do_not_fit_are_refused(cli, include, cells, phrase):
    pro_rows(**cells)
    task = write_yaml("mine", task="mine", include=include, dataset="rows.jsonl")
    cli(f"score --tasks {task} --predictions rows.jsonl --parser default").failed_with(phrase)
