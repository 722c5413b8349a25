"""UNITE's benchmarks, from copies of their sources' layouts."""

import pytest

from support import sources
from support.files import image_bytes, write


@pytest.mark.slow
def test_every_task_of_the_unite_group_runs_from_its_source_and_a_constant_model_scores_zero(
    child, server, checkpoint
):
    for mirror in (
        sources.coco,
        sources.flickr30k,
        sources.align_sets,
        sources.long_captions,
        sources.videos,
        sources.mmeb,
    ):
        mirror(server)
    for n in (1, 2):
        write(f"mine/sharegpt4v/sam/images/sa_{n}.jpg", image_bytes(n, format="JPEG"))
    outcome = child("--tasks unite --model constant --data_dir mine", **server.environment)
    results = outcome.results()
    assert len(results["counts"]) == 48
    assert server.foreign == []
    assert {scores["precision@1,none"] for name, scores in results["results"].items() if "mmeb" in name} == {
        0
    }
    assert results["facts"]["mmeb_cirr"]["distinct_candidates"] == 3
    assert outcome.out.count("mmeb_cirr") == 1
    assert outcome.samples("sharegpt4v")[1]["inputs"]["captions"] == ["One {2}. Two."]
    assert [line["id"] for line in outcome.samples("docci")] == ["test_00000", "test_00001"]

    command = f"--tasks urban1k,msvd,webvid_covr,mmeb_oven --model hf:{checkpoint('clip')} --output_path clip"
    assert child(command, **server.environment).results("clip")["counts"]["urban1k"]["truncated"] == 2
