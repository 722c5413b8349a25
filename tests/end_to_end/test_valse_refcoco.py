"""The built-in tasks, from copies of their upstream layouts and on the real annotations."""

import gzip
import io
import json

import pytest
import torch
import transformers as tf
from PIL import Image

from stand_ins import read_files, write_stand_in
from support import fakes, sources
from support.valse_source import PARTS, mirror_valse, small_valse
from train_small_florence2 import build_tokenizer
from vl_tasks import evaluate


def test_the_headline_command_fetches_everything_by_itself(child, server, checkpoint):
    mirror_valse(server, small_valse())
    sources.refcoco(server)
    command = f"--tasks valse,refcoco,refcoco_plus,refcocog --model hf:{checkpoint('florence2')}"
    outcome = child(f"{command} --gen_kwargs max_new_tokens=8", **server.environment)
    sizes = outcome.results()["n-samples"]
    assert [sizes[name]["effective"] for name in ("valse", "refcoco", "refcoco_plus", "refcocog")] == [
        66,
        24,
        24,
        16,
    ]
    assert [sizes[name]["original"] for name in ("valse", "refcoco", "refcoco_plus", "refcocog")] == [
        7702,
        21586,
        21373,
        14498,
    ]
    line = outcome.samples("refcocog_test")[3]
    assert (line["id"], line["target"]) == (111, [10, 20, 40, 60])
    assert line["details"]["prompt"] == "<CAPTION_TO_PHRASE_GROUNDING>thing 1 1"
    assert server.foreign == []

    server.requests.clear()
    again = child("score --tasks valse,refcoco --predictions out --output_path again", **server.environment)
    assert again.results("again")["results"].items() <= outcome.results()["results"].items()
    assert server.requests == []


@pytest.mark.slow
def test_the_headline_command_equals_transformers_at_florence2s_full_size(child, shared, model_hub, tmp_path):
    released = shared / "data/checkpoints/florence-community"
    files = read_files(released / "Florence-2-base") | read_files(released / "Florence-2-base-ft")
    folder = write_stand_in(
        files,
        tmp_path / "florence",
        shrunk=False,
        dtype=torch.float16,
        tokenizer=build_tokenizer(),
        gain=None,
    )
    photos = [path.read_bytes() for path in sorted((shared / "data/coco/val2017").iterdir())[:2]]
    model_hub.put_model("florence-community/Florence-2-base-ft", folder)
    mirror_valse(model_hub, small_valse(), photos[0])
    sources.refcoco(model_hub, photos)
    outcome = child(
        "--tasks valse,refcoco --model hf:florence-2 --limit 2 --gen_kwargs max_new_tokens=6",
        **model_hub.variables,
    )
    assert [outcome.results()["n-samples"][name]["effective"] for name in ("valse", "refcoco")] == [22, 6]
    assert model_hub.foreign == []
    assert "stock path" not in outcome.err

    model = tf.Florence2ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    processor, image = tf.AutoProcessor.from_pretrained(folder), Image.open(io.BytesIO(photos[0]))
    for line in outcome.samples("refcoco_val"):
        inputs = processor(text=line["details"]["prompt"], images=image, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=6, num_beams=3)
        assert [line["output"]] == processor.batch_decode(ids, skip_special_tokens=False)
    line = outcome.samples("valse_plurals")[0]
    labels = processor.tokenizer(line["inputs"]["caption"], return_tensors="pt").input_ids
    with torch.no_grad():
        logits = model(**processor(text="<CAPTION>", images=image, return_tensors="pt"), labels=labels).logits
    loss = torch.nn.functional.cross_entropy(logits[0, 1:], labels[0, 1:])
    assert line["output"]["caption"] == pytest.approx(-loss.item(), abs=1e-5)


def test_a_matching_model_reports_all_of_valses_metrics(cli, server, released):
    mirror_valse(server, small_valse())
    outcome = cli(f"--tasks valse --model hf:{released('dandelin/vilt-b32-finetuned-coco')}")
    chances = [line["output"]["match_probability"] for line in outcome.samples("valse_plurals")]
    p_c = sum(each["caption"] > 0.5 for each in chances) / len(chances)
    p_f = sum(each["foil"] < 0.5 for each in chances) / len(chances)
    results = outcome.results()["results"]
    expected = {"p_c": p_c, "p_f": p_f, "accuracy": (p_c + p_f) / 2, "min_pc_pf": min(p_c, p_f)}
    assert {name: results["valse_plurals"][f"{name},none"] for name in expected} == pytest.approx(expected)
    assert all(
        results["valse"][f"{name},none"] is not None for name in ("pairwise_accuracy", "auroc", *expected)
    )


def test_every_real_valse_item_finds_its_image_upstream(server, shared):
    files = {}
    for path in (shared / "data" / "valse" / "data").iterdir():
        files[path.name.split(".")[0]] = (
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        )
    mirror_valse(server, files)
    results = evaluate(fakes.scoring(), "valse")
    names = {f"valse_{part.replace('-', '_')}": count for part, count in PARTS.items()}
    assert {name: results["n-samples"][name]["effective"] for name in names} == names
    assert not any(results["partial"].values())
    scores = [results["results"][name]["pairwise_accuracy,none"] for name in names]
    assert results["results"]["valse"]["pairwise_accuracy,none"] == pytest.approx(sum(scores) / 11)


def test_the_local_refcoco_layout_has_one_item_for_each_sentence(cli, shared):
    outcome = cli("--tasks refcoco,refcoco_plus,refcocog --model random --data_dir", shared / "data")
    results = outcome.results()
    assert [results["n-samples"][name]["effective"] for name in results["counts"]] == [
        21,
        12,
        26,
        24,
        11,
        24,
        15,
        9,
    ]
    assert all(results["partial"].values())
    assert "has only 21 of the task's 10834 rows" in outcome.err
    x, y, w, h = json.loads((shared / "data" / "refcoco" / "refcoco+_testB.json").read_text())[0]["bbox"]
    assert outcome.samples("refcoco_plus_testB")[0]["target"] == [x, y, x + w, y + h]


def test_a_small_florence2_runs_the_rows_at_hand(cli, shared, checkpoint):
    command = f"--tasks valse,refcoco --model hf:{checkpoint('florence2')} --skip_missing --gen_kwargs max_new_tokens=8"
    results = cli(f"{command} --data_dir", shared / "data").results()
    assert [results["n-samples"][name]["effective"] for name in ("valse", "refcoco")] == [118, 59]
    assert len(results["left_out"]) == 7
    assert results["partial"]["valse"]
