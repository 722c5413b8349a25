"""The whole path, from pixels through tokens to a score, with a model that has learned the task."""

import subprocess
import sys

import pytest
import transformers as tf

import train_small_florence2
from support.browser import Tab, open_browser, place_in, viewing
from support.microsoft_layout import save_in_microsoft_layout
from vl_harness_builtin.datasets.scenes import make_scene

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    subprocess.run([sys.executable, train_small_florence2.__file__, folder], check=True)
    return folder


def test_training_takes_grounding_on_unseen_scenes_from_nothing_to_85_percent(cli, trained, checkpoint):
    scores = cli(f"--tasks demo_grounding,demo_foil_colour --model hf:{trained}").results()["results"]
    assert scores["demo_grounding"]["accuracy@0.5,none"] >= 0.85
    assert scores["demo_foil_colour"]["pairwise_accuracy,none"] >= 0.85
    command = f"--tasks demo_grounding --model hf:{checkpoint('florence2')} --gen_kwargs max_new_tokens=16"
    assert (
        cli(f"{command} --output_path raw").results("raw")["results"]["demo_grounding"]["accuracy@0.5,none"]
        <= 0.05
    )


@pytest.mark.parametrize(
    ("task", "metric", "least"),
    [
        ("demo_caption", "bleu4", 0.8),
        ("demo_detection", "ap50", 0.8),
        ("demo_instance_segmentation", "ap50", 0.6),
        ("demo_referring_segmentation", "mean_iou", 0.6),
    ],
)
def test_the_trained_model_is_clearly_above_an_untrained_one(cli, trained, checkpoint, task, metric, least):
    assert cli(f"--tasks {task} --model hf:{trained}").results()["results"][task][f"{metric},none"] >= least
    command = f"--tasks {task} --model hf:{checkpoint('florence2')} --gen_kwargs max_new_tokens=20 --limit 20"
    assert cli(f"{command} --output_path raw").results("raw")["results"][task][f"{metric},none"] <= 0.1


def test_a_polygon_cut_by_the_token_limit_is_counted_and_scored(cli, trained):
    command = (
        f"--tasks demo_referring_segmentation --model hf:{trained} --limit 10 --gen_kwargs max_new_tokens=8"
    )
    outcome = cli(command)
    cut = [line["details"]["truncated"] for line in outcome.samples("demo_referring_segmentation")]
    assert outcome.results()["counts"]["demo_referring_segmentation"]["truncated"] == sum(cut) == 10
    assert outcome.results()["results"]["demo_referring_segmentation"]["mean_iou,none"] > 0


def test_box_confidence_equals_the_transition_scores_of_transformers(cli, trained):
    model, processor = (
        tf.AutoModelForImageTextToText.from_pretrained(trained),
        tf.AutoProcessor.from_pretrained(trained),
    )
    for line in cli(f"--tasks demo_detection --model hf:{trained} --limit 3").samples("demo_detection"):
        inputs = processor(images=make_scene("demo", line["id"]).image, text="<OD>", return_tensors="pt")
        output = model.generate(
            **inputs, max_new_tokens=128, output_scores=True, return_dict_in_generate=True
        )
        [steps] = model.compute_transition_scores(output.sequences, output.scores, output.beam_indices)
        is_location = [
            "<loc_" in token for token in processor.tokenizer.convert_ids_to_tokens(output.sequences[0, 1:])
        ]
        expected = steps[is_location].reshape(-1, 4).mean(1).exp().tolist()
        assert [each["score"] for each in line["prediction"]] == pytest.approx(expected, rel=1e-3)
        assert line["details"]["confidence"] == "location_tokens"


def test_the_trained_models_boxes_do_not_depend_on_the_batch_size(cli, trained):
    command = f"--tasks demo_grounding --model hf:{trained} --limit 32 --no_cache --batch_size"
    assert cli(command, 1).samples("demo_grounding") == cli(command, 16).samples("demo_grounding")


def test_the_trained_model_gives_the_same_samples_in_microsofts_layout(cli, trained, tmp_path):
    tasks = ["demo_grounding", "demo_caption", "demo_referring_segmentation", "demo_foil_colour"]
    microsoft = save_in_microsoft_layout(trained, tmp_path / "microsoft")
    native, converted = (
        cli(f"--tasks {','.join(tasks)} --limit 16 --model hf:{folder} --output_path {name}")
        for name, folder in (("native", trained), ("converted", microsoft))
    )
    for task in tasks[:-1]:
        assert converted.samples(task, "converted") == native.samples(task, "native")
    # Microsoft's vocabulary lacks the image token, which has its share of each softmax.
    for one, other in zip(
        converted.samples(tasks[-1], "converted"), native.samples(tasks[-1], "native"), strict=True
    ):
        assert one["output"] == pytest.approx(other["output"], abs=1e-4)


def test_the_viewer_leads_from_the_wrong_answers_to_a_flipped_samples_box(cli, trained):
    lines = {}
    for folder, flags in (("cut", "--gen_kwargs max_new_tokens=2"), ("whole", "")):
        outcome = cli(
            f"--tasks demo_grounding --model hf:{trained} --limit 12 --output_path {folder} {flags}"
        )
        lines[folder] = outcome.samples("demo_grounding", folder)
    flipped = [line for line in lines["whole"] if line["scores"]["accuracy@0.5"]]
    with open_browser() as browser, viewing("cut", "whole") as url:
        tab = Tab(browser, f"{url}/samples")
        tab.choose("is", "wrong")
        assert len(tab.find(".card")) == 12
        tab.choose("flip", "better")
        assert tab.texts(".card .step") == [f"id {line['id']}" for line in flipped]
        tab.changing(tab.find(".card")[0].click)
        line, (image, true, predicted) = flipped[0], tab.find("#run-b :is(image, rect)")
        width = line["details"]["image_size"][0]
        assert place_in(image, true, width) == pytest.approx(line["target"], abs=1)
        assert place_in(image, predicted, width) == pytest.approx(line["prediction"], abs=1)
        assert tab.texts("#run-b :is(.turn .text, .output)") == [line["details"]["prompt"], line["output"]]
