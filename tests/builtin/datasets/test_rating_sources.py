"""The rated and multilingual benchmarks, from copies of their sources' layouts."""

from pathlib import Path

import pytest

from support import sources
from support.files import write


@pytest.mark.slow
def test_every_task_runs_from_its_source_and_its_text_survives(child, server):
    sources.coco(server), sources.ratings(server)
    write("mine/flickr30k/flickr30k-images/7.jpg", sources.PHOTO)
    command = "--tasks flickr8k_expert,flickr8k_cf,composite,vicr,xvnli,marvl --model random --data_dir mine"
    child(command, **server.environment).failed_with("openreview.net", "mine/vicr/VICR")
    table = "\ufeffimage,caption,subset,num_ratings,ratings,rating_2,rating_3,rating_4,rating_5,rating_6,rating_7\n"
    for split in ("train", "val", "test"):
        table += f"http://x/val2014/COCO_val2014_000000000139.jpg,a cat,{split},3,4,3,5,,,,\n"
    write("mine/vicr/VICR.csv", table)

    outcome = child(command, **server.environment)
    assert len(outcome.results()["counts"]) == 16
    assert server.foreign == []
    assert [line["target"] for line in outcome.samples("flickr8k_expert")] == [[1, 1, 2], [3, 2, 2]]
    assert [line["target"] for line in outcome.samples("flickr8k_cf")] == [[1], [0.333]]
    assert [line["target"] for line in outcome.samples("composite")] == [[4.5], [2]] * 3
    assert outcome.samples("vicr_test")[0]["target"] == [4, 3, 5]
    assert "قطة entailment" in Path("out/samples/xvnli_ar.jsonl").read_text(encoding="utf-8")
    assert "இரண்டு படங்கள் 兩張圖" in Path("out/samples/marvl_ta.jsonl").read_text(encoding="utf-8")
    assert "83.3" in outcome.out
