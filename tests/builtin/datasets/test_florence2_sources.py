"""The `florence2` group, from small copies of its sources and from the real samples."""

import json
from pathlib import Path

import pytest

from support import sources
from support.files import write
from vl_tasks import evaluate


@pytest.mark.slow
def test_every_task_runs_from_its_source(child, server, checkpoint):
    for mirror in (
        sources.coco,
        sources.flickr30k,
        sources.flickr30k_entities,
        sources.vqav2,
        sources.ade20k,
        sources.refcoco,
    ):
        mirror(server)
    command = "--tasks florence2,flickr30k_entities_val --limit 2 --model"
    child(f"{command} random", **server.environment).failed_with(
        "DenotationGraph", "DIR/flickr30k/flickr30k-images"
    )
    write("mine/flickr30k/flickr30k-images/7.jpg", sources.PHOTO)

    outcome = child(f"{command} random --data_dir mine", **server.environment)
    results = outcome.results()
    assert len(results["counts"]) == 27
    assert {results["n-samples"][name]["effective"] for name in results["counts"]} == {2}
    assert results["left_out"] == {}
    assert server.foreign == []
    for task in ("coco_caption_karpathy", "coco_caption_val2017", "flickr30k_caption"):
        assert outcome.samples(task)[0]["target"] == sources.SENTENCES
    assert outcome.samples("coco_caption_karpathy")[0]["id"] == 139
    assert [len(line["target"]["objects"]) for line in outcome.samples("coco_instance_segmentation")] == [
        2,
        0,
    ]
    assert outcome.samples("vqav2_val")[1]["target"] == {"answers": ["2"] * 10, "answer_type": "number"}
    dogs = outcome.samples("flickr30k_entities_test")[1]
    assert (
        dogs["inputs"].items()
        >= {"caption": "A man walks two dogs in a park .", "phrase": "two dogs", "start": 12}.items()
    )
    assert dogs["target"] == [[10, 20, 40, 60], [100, 20, 140, 60]]
    assert list(outcome.samples("ade20k")[0]["target"]["masks"]) == ["2"]

    assert results["results"]["vqav2_testdev"] == {"alias": "vqav2_testdev"}
    submission = json.loads(Path("out/submissions/vqav2_testdev.json").read_text())
    assert [(each["question_id"], bool(each["answer"])) for each in submission] == [
        (139000, 1),
        (139001, 1),
        (139002, 0),
    ]

    flags = "--data_dir mine --gen_kwargs max_new_tokens=6 --output_path florence"
    florence = child(f"{command} hf:{checkpoint('florence2')} {flags}", **server.environment)
    assert list(florence.results("florence")["left_out"]) == ["ade20k"]
    assert florence.samples("coco_detection", "florence")[0]["details"]["prompt"] == "<OD>"


def test_only_phrases_with_a_box_are_items(server):
    sources.flickr30k_entities(server)
    write("mine/flickr30k/flickr30k-images/7.jpg", sources.PHOTO)
    results = evaluate("random", "flickr30k_entities_test", data_dir="mine")
    assert [line["inputs"]["phrase"] for line in results["samples"]["flickr30k_entities_test"]] == [
        "A man",
        "two dogs",
        "a man",
    ]
    assert results["requests"]["flickr30k_entities_test"] == {"computed": 2, "reused": 1}


@pytest.mark.slow
def test_the_real_samples_load(shared):
    expected = {
        "coco_caption_karpathy": 22,
        "coco_caption_val2017": 182,
        "flickr30k_caption": 20,
        "coco_instance_segmentation": 150,
        "refcoco_seg": 59,
        "refcoco_plus_seg": 59,
        "refcocog_seg": 24,
        "vqav2_val": 23,
        "ade20k": 3,
    }
    results = evaluate("random", list(expected), data_dir=shared / "data", skip_missing=True)
    assert {name: results["n-samples"][name]["effective"] for name in expected} == expected
    assert results["samples"]["ade20k"][0]["target"]["classes"] == 150
