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
from support.files import image_bytes, zip_bytes
from train_small_florence2 import build_tokenizer
from vl_tasks import evaluate

VALSE = "https://raw.githubusercontent.com/Heidelberg-NLP/VALSE/2152d90d4aecd11f7f74cf03420abcb63efff9c5/data"
VISUAL7W = "http://vision.stanford.edu/yukezhu/visual7w_images.zip"
SWIG = "https://swig-data-weights.s3.us-east-2.amazonaws.com/images_512.zip"
VISDIAL = "https://www.dropbox.com/s/twmtutniktom7tu/VisualDialog_val2018.zip?dl=1"
PARTS = {
    "existence": 505,
    "plurals": 851,
    "counting-hard": 868,
    "counting-small-quant": 900,
    "counting-adversarial": 691,
    "relations": 535,
    "action-replacement": 648,
    "actant-swap": 949,
    "coreference-standard": 708,
    "coreference-hard": 104,
    "foil-it": 943,
}


def mirror_valse(server, files, photo=None):
    """Serves each part's JSON, and a drawn picture wherever upstream has a photo that it names."""
    archives, picture = (
        {VISUAL7W: {}, SWIG: {}, VISDIAL: {}},
        photo or image_bytes(size=(16, 16), format="JPEG"),
    )
    for part, content in files.items():
        server.mirror(f"{VALSE}/{part}.json", content)
        for item in json.loads(content).values():
            name = item["image_file"]
            if item["dataset"] == "visual7w":
                archives[VISUAL7W][f"images/{name}"] = picture
            elif item["dataset"] == "SWiG":
                archives[SWIG][f"images_512/{name}"] = picture
            elif name.startswith("VisualDialog"):
                archives[VISDIAL][f"VisualDialog_val2018/{name}"] = picture
            else:
                folder = name.split("_")[1] if name.startswith("COCO") else "val2017"
                server.mirror(f"http://images.cocodataset.org/{folder}/{name}", picture)
    for url, members in archives.items():
        server.mirror(url, zip_bytes(members))


def small_valse():
    images = [
        ("visual7w", "v7w_1.jpg"),
        ("SWiG", "exercising_255.jpg"),
        ("coco2017", "000000000009.jpg"),
        ("VisDial_v1.0", "COCO_train2014_000000000009.jpg"),
        ("VisDial_v1.0", "COCO_val2014_000000000009.jpg"),
        ("VisDial_v1.0", "VisualDialog_val2018_000000000009.jpg"),
    ]
    items = {
        f"item_{n}_{votes}": {
            "dataset": dataset,
            "image_file": name,
            "caption": f"There are {n} cats.",
            "foil": f"There are {n + 1} cats.",
            "classes_foil": [n] if n % 2 else True,
            "mturk": {"caption": votes, "foil": 3 - votes, "other": 0},
        }
        for n, (dataset, name) in enumerate(images)
        for votes in (1, 2)
    }
    return dict.fromkeys(PARTS, json.dumps(items).encode())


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
