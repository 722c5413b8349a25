"""ALIGN's benchmarks, from copies of their sources' layouts."""

import pytest

from support import sources


@pytest.mark.slow
def test_every_task_of_the_align_group_runs_from_its_source(child, server, checkpoint):
    for mirror in (sources.coco, sources.flickr30k, sources.align_sets):
        mirror(server)
    model = f"--model hf:{checkpoint('clip')} --task_args"
    outcome = child(f"--tasks align {model} recipe.steps=2,recipe.head_steps=2", **server.environment)
    results = outcome.results()
    assert len(results["counts"]) == 24
    assert results["left_out"] == {}
    assert server.foreign == []
    assert outcome.samples("food101")[0]["details"]["class_name"] in ("apple pie", "Bengal")
    assert [
        results["facts"][name]["training_rows"] for name in ("pets_probe", "coco_retrieval_finetune")
    ] == [10, 12]
    assert [len(outcome.samples(name)[0]["inputs"]["captions"]) for name in ("coco_retrieval", "cxc")] == [
        5,
        4,
    ]
    assert results["results"]["cxc"]["i2i_recall@1,none"] == 1
