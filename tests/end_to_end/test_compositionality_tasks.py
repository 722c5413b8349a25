"""The built-in compositionality tasks, from copies of their upstream layouts and on the real annotations."""

import json
import math
import os

import pytest

from support import fakes
from support.files import image_bytes, parquet_bytes
from support.hub import Hub, files_of_configs
from vl_tasks import evaluate

SUGARCREPE = (
    "https://raw.githubusercontent.com/RAIVNLab/sugar-crepe/0047054b243992f0fad63d6f64f7544862daf846/data"
)
PLUS = "https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data"
PLUS_PARTS = ("replace_att", "replace_obj", "replace_rel", "swap_att", "swap_obj")
PARTS = ("add_att", "add_obj", *PLUS_PARTS)
WINOGROUND = "facebook/winoground"
IS_THOROUGH = bool(os.environ.get("VL_HARNESS_TEST_ALL"))
HUB_ROWS = 1000 if IS_THOROUGH else 48
CHANCES = {
    "winoground": 1 / 6,
    "aro_relation_pooled": 1 / 2,
    "aro_attribution_pooled": 1 / 2,
    "aro_coco_order": 1 / 5,
    "aro_flickr_order": 1 / 5,
    "naturalbench": 1 / 16,
}


def headline(scores):
    return next(value for name, value in scores.items() if name.endswith(",none"))


def mirror_sugarcrepe(server, count=6):
    """Every part has the same photos, and each next part has one more row."""
    for more, part in enumerate(PARTS):
        items = [
            {"filename": f"{n % count:012}.jpg", "caption": f"Cats {n}. \n", "negative_caption": f"Dog {n}."}
            for n in range(count + more)
        ]
        server.mirror(f"{SUGARCREPE}/{part}.json", json.dumps(dict(enumerate(items))).encode())
        longer = [{"id": n, **item, "caption2": f"Kittens {n}."} for n, item in enumerate(items)]
        server.mirror(f"{PLUS}/{part}.json", json.dumps(longer).encode())
    for n in range(count):
        server.mirror(
            f"http://images.cocodataset.org/val2017/{n:012}.jpg", image_bytes(n, (8 + n, 8), "JPEG")
        )


def hub_of_the_others():
    pictures = [{"bytes": image_bytes(n, (8, 8)), "path": f"{n}.png"} for n in range(4)]

    def genome(n):
        return {"image": pictures[n % 4], "true_caption": f"a on b {n}", "false_caption": f"b on a {n}"}

    def relation(n):
        return genome(n) | {"relation_name": ("on", "behind", "near")[n % 3]}

    def order(n):
        shuffles = {f"hard_text_{k}": f"{k} b a {n}" for k in range(1, 5)}
        return {"images": pictures[n % 4], "correct_caption": f"a b {n}", **shuffles}

    def winoground(n):
        captions = {"caption_0": f"a b {n}", "caption_1": f"b a {n}"}
        return {"id": n, "image_0": pictures[0], "image_1": pictures[1], **captions}

    def natural(n):
        kind, answers = ("yes_no", ("Yes", "No")) if n % 2 else ("multiple_choice", "AB")
        row = {"Index": n, "Image_0": pictures[0], "Image_1": pictures[1], "Question_Type": kind}
        row |= {f"Question_{q}": f"Is it {q} {n}?" for q in range(2)}
        return row | {f"Image_{i}_Question_{q}": answers[i != q] for i in range(2) for q in range(2)}

    hub = Hub()
    for name, commit, split, row in (
        (WINOGROUND, "b400e173549071916ad1b3d449293bc8d8b4b763", "test", winoground),
        ("mteb/ARO-Visual-Relation", "53c1115ab5871ab33b09d5bb8856236d46bdaf2d", "test", relation),
        ("mteb/ARO-Visual-Attribution", "25fe9b460426ff67cdb0608a737c94f8f49a901e", "test", genome),
        ("mteb/ARO-COCO-order", "53c20afc02a87fed8c0245dde2e00f054da4b861", "test", order),
        ("mteb/ARO-Flickr-Order", "e5d7f3502345b2c398a6645b4d09b44e650287bf", "test", order),
        ("BaiqiL/NaturalBench", "a" * 40, "train", natural),
    ):
        content = parquet_bytes([row(n) for n in range(HUB_ROWS)])
        hub.put_dataset(name, commit, files_of_configs({("default", split): content}))
    hub.gated[WINOGROUND] = ["hf_accepted"]
    return hub


def test_sugarcrepe_gives_the_mean_of_its_parts_and_the_pooled_figure(server):
    mirror_sugarcrepe(server)
    model = fakes.scoring(lambda item: item.text.startswith("Cats") == (int(item.text.split()[1][:-1]) < 3))
    results = evaluate(model, "sugarcrepe,sugarcrepe_pp")
    scores, sizes = results["results"], range(6, 13)
    assert headline(scores["sugarcrepe"]) == pytest.approx(sum(3 / size for size in sizes) / 7)
    assert headline(scores["sugarcrepe_pooled"]) == pytest.approx(21 / sum(sizes))
    assert [results["n-samples"][name]["original"] for name in ("sugarcrepe", "sugarcrepe_pp")] == [
        7511,
        4757,
    ]
    assert all(item.text == item.text.strip() for item in model.inputs)
    assert sorted(results["left_out"]) == [f"sugarcrepe_pp_text_{part}" for part in PLUS_PARTS]
    # The parts share their photos, so the mean is hardly more certain than a part.
    errors = [scores[f"sugarcrepe_{part}"]["pairwise_accuracy_stderr,none"] for part in PARTS]
    assert scores["sugarcrepe"]["pairwise_accuracy_stderr,none"] > 0.9 * sum(errors) / 7
    assert server.foreign == []


def test_a_constant_scorer_gets_nothing_on_sugarcrepe(server):
    mirror_sugarcrepe(server)
    scores = evaluate(fakes.Constant(), "sugarcrepe,sugarcrepe_pp")["results"]
    assert [headline(each) for each in scores.values()] == [0] * 21


@pytest.mark.slow
def test_the_hubs_tasks_run_from_an_empty_cache_with_random_at_chance_and_a_constant_at_zero(child, tmp_path):
    hub = hub_of_the_others()
    variables = hub.environment | {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "0"}
    try:
        child("--tasks winoground --model random", **variables).failed_with(WINOGROUND, "hf auth login")
        outcome = child(
            "--tasks winoground,aro,naturalbench --model random", **variables, HF_TOKEN="hf_accepted"
        )
    finally:
        hub.close()
    results = outcome.results()
    assert hub.foreign == []
    assert "left out" not in outcome.err
    for name, chance in CHANCES.items():
        assert next(iter(results["chance"][name].values())) == pytest.approx(chance), name
        error = math.sqrt(chance * (1 - chance) / HUB_ROWS)
        assert headline(results["results"][name]) == pytest.approx(chance, abs=3 * error), name
    assert 0 < results["results"]["aro_relation_pooled"]["mean_over_types,none"] < 1
    assert results["results"]["aro_attribution_pooled"].get("mean_over_types,none") is None  # it has no types
    assert outcome.samples("naturalbench")[1]["details"]["prompt"] == "Is it 0 1?Please answer Yes or No."

    constant = fakes.scoring(lambda _: -1)
    constant.generate = lambda batch: ["Yes, A"] * len(batch)
    scores = evaluate(constant, list(CHANCES), skip_missing=True, limit=8)["results"]
    assert [headline(scores[name]) for name in CHANCES] == [0] * len(CHANCES)


def test_the_two_sugarcrepe_pp_rows_that_equal_their_foil_are_ties(shared):
    results = evaluate("random", "sugarcrepe_pp_text_swap_obj", data_dir=shared / "data")
    lines = results["samples"]["sugarcrepe_pp_text_swap_obj"]
    same = {line["id"]: line["scores"]["accuracy"] for line in lines if line["counts"].get("equal_to_foil")}
    assert (len(lines), same) == (245, {2: 0, 8: 0})


@pytest.mark.skipif(not IS_THOROUGH, reason="needs VL_HARNESS_TEST_ALL=1")
def test_random_is_at_chance_on_the_real_rows_of_sugarcrepe(shared):
    results = evaluate("random", "sugarcrepe,sugarcrepe_pp", data_dir=shared / "data", skip_missing=True)
    for prefix, parts, count, chance in (
        ("sugarcrepe", PARTS, 426, 1 / 2),
        ("sugarcrepe_pp", PLUS_PARTS, 256, 1 / 3),
        ("sugarcrepe_pp_text", PLUS_PARTS, 4757, 1 / 3),
    ):
        names = [f"{prefix}_{part}" for part in parts]
        wins = [next(iter(line["scores"].values())) for name in names for line in results["samples"][name]]
        assert len(wins) == count
        assert sum(wins) / count == pytest.approx(chance, abs=3 * math.sqrt(chance * (1 - chance) / count))
        assert [*results["chance"][names[0]].values()] == pytest.approx([chance])
