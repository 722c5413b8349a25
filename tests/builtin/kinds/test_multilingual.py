"""XVNLI, MaRVL and translated tasks."""

import json
import random
from pathlib import Path

import numpy
import pytest

from support import fakes, sources
from support.files import foil_task, jsonl, read_jsonl, write, write_task
from vl_tasks import UsageError, evaluate, score


def test_ordered_captions_count_every_comparison_and_a_tie_is_wrong():
    scored = [
        ("a.png", "yes", 5),
        ("a.png", "yes", 2),
        ("a.png", "maybe", 3),
        ("a.png", "no", 2),
        ("b.png", "no", 9),
    ]
    rows = [{"image": image, "label": label, "caption": f"{label} {value}"} for image, label, value in scored]
    task = write_task("t", "ordered_captions", rows, order=["yes", "maybe", "no"])
    results = evaluate(fakes.scoring(lambda item: int(item.text[-1])), task)
    assert [results["results"]["t"][f"{name},none"] for name in results["chance"]["t"]] == [
        1 / 2,
        3 / 5,
        1 / 2,
    ]
    assert results["counts"]["t"]["ties"] == 2


def test_image_pairs_leave_an_incomplete_group_out_of_the_second_task():
    scored = [
        ("c", True, [1, 5]),
        ("c", True, [2, 3]),
        ("c", False, [4, 9]),
        ("c", False, [0, 0]),
        ("d", True, [1, 1]),
        ("d", False, [0, 9]),
    ]
    rows = [
        {"left_image": "l", "right_image": "r", "caption": text, "label": label} for text, label, _ in scored
    ]
    write("p.jsonl", jsonl({"id": n, "output": each[2]} for n, each in enumerate(scored)))
    results = score(write_task("t", "image_pairs", rows), "p.jsonl")
    assert [results["results"]["t"][f"{name},none"] for name in results["chance"]["t"]] == [4 / 5, 0, 2 / 5]
    assert results["counts"]["t"]["groups_not_two_and_two"] == 1


@pytest.mark.parametrize("group", ["xvnli", "marvl"])
def test_random_scores_land_on_the_stated_chance_levels(shared, monkeypatch, group):
    monkeypatch.setattr("vl_tasks._stats.estimates.RESAMPLES", 2)
    rounds = []
    for seed in range(40):
        for path in (shared / "data" / group).rglob("*.jsonl"):
            language = path.parent.name if group == "xvnli" else path.stem[-2:]
            rows = [row for row in read_jsonl(path) if row.get("gold_label") != "-"]

            # As from a model: an image and a text have one score, wherever they meet.
            def value(*pair, seed=seed):
                return random.Random(str((seed, *pair))).random()

            lines = [
                {"id": n, "output": value(row["Flikr30kID"], row["sentence2"])}
                if group == "xvnli"
                else {
                    "id": row["id"],
                    "output": [value(row[side], row["caption"]) for side in ("left_img", "right_img")],
                }
                for n, row in enumerate(rows)
            ]
            write(f"random/{group}_{language}.jsonl", jsonl(lines))
        results = score(group, "random", data_dir=shared / "data")
        rounds.append([results["results"][group][f"{name},none"] for name in results["chance"][group]])
    print(group, numpy.mean(rounds, 0))
    errors = numpy.std(rounds, 0) / len(rounds) ** 0.5
    assert (abs(numpy.mean(rounds, 0) - list(results["chance"][group].values())) < 3 * errors).all()
    assert errors.max() < 0.01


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


def translated(language, *ids):
    return [
        {"id": n, "language": language, "caption": f"{language} {n}", "foil": f"{language} 0"} for n in ids
    ]


def test_a_file_of_translations_makes_a_group_by_language(cli):
    write("tr.jsonl", jsonl(translated("de", 0, 1, 2) + translated("ta", 1, 2)))
    outcome = cli(f"--tasks {foil_task(translations='tr.jsonl')} --model random")
    results = outcome.results()
    assert results["group_subtasks"] == {"pairs": ["pairs_de", "pairs_ta"]}
    assert results["machine_translated"]["pairs"] == ["de", "ta"]
    assert [results["partial"][name] for name in ("pairs_de", "pairs_ta")] == [False, True]
    assert results["counts"]["pairs_de"]["equal_to_foil"] == 1
    assert [line["inputs"]["caption"] for line in outcome.samples("pairs_ta")] == ["ta 1", "ta 2"]
    assert outcome.out.count("machine-translated") == 3


@pytest.mark.parametrize(
    ("records", "phrase"),
    [
        (translated("de", 0, 77), "no rows with the ids 77"),
        (translated("de", 0, 0), "row 2: the id '0' is repeated"),
        (translated("../x", 0), "row 1 needs"),
        ([{"id": 0, "language": "de", "caption": "x"}], "id 0 in de: it has no 'foil'"),
        ([translated("de", 0)[0] | {"original": "another"}], "it translates 'another'"),
    ],
)
def test_translations_that_do_not_fit_are_refused(records, phrase):
    with pytest.raises(UsageError, match=phrase):
        evaluate("random", foil_task(), task_args={"translations": str(write("tr.jsonl", jsonl(records)))})


@pytest.mark.slow
def test_translate_into_german_with_t5(cli):
    task = foil_task(rows=[{"image": "a.png", "caption": "The house is small.", "foil": "The house is big."}])
    command = f"translate --tasks {task} --model google-t5/t5-small --languages"
    cli(command, "ta").failed_with("unknown language 'ta'", "de, fr, ro")
    cli(command, "de").succeeded()
    assert json.loads(Path("translations.jsonl").read_text())["caption"] == "Das Haus ist klein."
    cli(command, "de").failed_with("does not exist yet")
    outcome = cli(f"--tasks {task} --model random --task_args translations=translations.jsonl")
    assert outcome.samples("pairs_de")[0]["inputs"]["foil"] == "Das Haus ist groß."


@pytest.mark.slow
def test_t5_translates_with_the_beams_that_its_checkpoint_asks_for(cli):
    import transformers as tf

    name, text = "google-t5/t5-small", "a woman sits on a bench holding a guitar. is this in a park? yes."
    task = foil_task(rows=[{"image": "a.png", "caption": text, "foil": "The house is big."}])
    cli(f"translate --tasks {task} --model {name} --languages de").succeeded()
    tokenizer, network = (
        tf.AutoTokenizer.from_pretrained(name),
        tf.AutoModelForSeq2SeqLM.from_pretrained(name),
    )
    inputs = tokenizer(f"translate English to German: {text}", return_tensors="pt")
    [ids] = network.generate(**inputs, num_beams=4, early_stopping=True, max_new_tokens=256)
    expected = tokenizer.decode(ids, skip_special_tokens=True)
    assert json.loads(Path("translations.jsonl").read_text())["caption"] == expected


@pytest.mark.slow
def test_a_multilingual_text_encoder_with_a_separate_image_model(checkpoint):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(str(checkpoint("clip"))).save("images")
    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", truncate_dim=32).save("texts")
    task = foil_task(rows=[{"image": "a.png", "caption": "قطة", "foil": "猫"}])
    scores = evaluate("st:texts", task, model_args="image_model=images")["samples"]["pairs"][0]["output"]
    assert scores["caption"] != scores["foil"]


@pytest.mark.slow
def test_open_clip_with_an_xlm_roberta_text_tower():
    import open_clip
    import torch
    import transformers as tf
    from PIL import Image

    # Byte-level, so that any script has tokens, and with XLM-R's ids for the special ones.
    tokenizer = tf.AutoTokenizer.from_pretrained("facebook/bart-large-cnn")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    tf.XLMRobertaModel(tf.XLMRobertaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained("clip")
    tokenizer.save_pretrained("clip")
    text = {"hf_model_name": "clip", "hf_tokenizer_name": "clip", "hf_pooler_type": "mean_pooler"}
    vision = {"image_size": 32, "patch_size": 16, "layers": 1, "width": 64}
    config = {"embed_dim": 8, "vision_cfg": vision, "text_cfg": text}
    network = open_clip.CustomTextCLIP(**config).eval()
    Path("clip/model.safetensors").unlink()
    torch.save(network.state_dict(), "clip/open_clip_pytorch_model.bin")
    write("clip/open_clip_config.json", json.dumps({"model_cfg": config}))

    texts = ["قطة صغيرة", "猫" * 100]
    task = foil_task(rows=[{"image": "a.png", "caption": texts[0], "foil": texts[1]}])
    results = evaluate("open_clip:local-dir:clip", task)
    pixels = open_clip.image_transform(32, is_train=False)(Image.open("a.png"))
    ids = tokenizer(texts, padding=True, truncation=True, max_length=77, return_tensors="pt").input_ids
    with torch.no_grad():
        cosines = network.encode_text(ids, normalize=True) @ network.encode_image(pixels[None], True)[0]
    output = results["samples"]["pairs"][0]["output"]
    assert [output["caption"], output["foil"]] == pytest.approx(cosines.tolist(), abs=1e-5)
    assert results["counts"]["pairs"]["truncated"] == 1
