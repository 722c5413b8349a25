"""The built-in compositionality tasks, from copies of their upstream layouts and on the real annotations."""

import math
import os

import pytest

from support import fakes
from support.compositionality_sources import (
    PARTS,
    PLUS_PARTS,
    WINOGROUND,
    hub_of_the_others,
    mirror_sugarcrepe,
)
from vl_tasks import evaluate

IS_THOROUGH = bool(os.environ.get("VL_HARNESS_TEST_ALL"))
HUB_ROWS = 400 if IS_THOROUGH else 48  # Winoground has 400, and a source with more is refused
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
    hub = hub_of_the_others(HUB_ROWS)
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
