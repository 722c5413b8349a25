"""`load_run`, `compare` and `--save_embeddings`."""

import json
import shutil
from pathlib import Path

import numpy
import pandas
import pytest
from PIL import Image

from support import fakes
from support.files import (
    foil_rows,
    foil_task,
    grounding_rows,
    grounding_task,
    image_bytes,
    jsonl,
    video_bytes,
    write,
    write_task,
)
from vl_tasks import UsageError, compare, evaluate, load_run

RELEASED = Path(__file__).resolve().parents[2] / "released/v1"


def test_a_metric_that_cannot_be_compared_is_not_offered_in_its_own_place():
    evaluate("random", [grounding_task(), foil_task()], output_path="a")
    evaluate("random", [grounding_task(metrics=["accuracy@0.5"]), foil_task()], output_path="b")
    with pytest.raises(UsageError, match="no task has a value of 'mean_iou' in both runs"):
        compare("a", "b", metric="mean_iou")
    with pytest.raises(UsageError, match=r"Choose from: .*pairwise_accuracy"):
        compare("a", "b", tasks="pairs", metric="mean_iou")


def test_a_run_loads_as_data_frames():
    task = grounding_task(prompt="{{ expression }}", group_by=["expression"])
    model = fakes.saying(lambda item: fakes.RIGHT_BOX if item.prompt < "thing 3" else "no idea")
    evaluate(model, task, output_path="out")
    run = load_run("out")
    assert run.results == json.loads(Path("out/results.json").read_text())
    samples = run.samples("boxes")
    assert samples["scores.accuracy@0.5"].tolist() == [1, 1, 1, 0]
    assert samples["counts.unparsed"].tolist() == [0, 0, 0, 1]
    assert samples.loc[3, ["id", "inputs.expression", "output"]].tolist() == [3, "thing 3", "no idea"]
    score = run.scores().iloc[0]
    assert score[["task", "metric", "value", "rows"]].tolist() == ["boxes", "accuracy@0.5", 0.75, 4]
    assert [score["low"], score["high"]] == run.results["intervals"]["boxes"]["accuracy@0.5"]
    with pytest.raises(UsageError, match="Did you mean 'boxes'"):
        run.samples("box")
    with pytest.raises(UsageError, match="--save_embeddings"):
        run.embeddings("boxes")


def test_a_released_run_loads():
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    assert set(load_run("run").samples()["task"]) == {"pairs", "boxes"}


def test_compare_returns_what_the_command_writes(cli):
    task = grounding_task(rows=grounding_rows(6))
    evaluate(fakes.saying(), task, output_path="a")
    evaluate(fakes.saying("no"), task, output_path="b")
    cli("compare a b --metric mean_iou --output_path c.json").succeeded()
    written = json.loads(Path("c.json").read_text())
    assert written["comparisons"][0]["difference"] == pytest.approx(-1)
    assert compare("a", "b", metric="mean_iou") == written
    assert compare([load_run("a"), Path("b")], metric="mean_iou", tasks=["boxes"]) == written
    with pytest.raises(UsageError, match="two runs"):
        compare("a")


def embedder():
    return fakes.embedding(lambda item: [len(item.text), 1, 2] if item.text else item.image.getpixel((0, 0)))


def corner(name):
    with Image.open(name) as image:
        return list(image.getpixel((0, 0)))


@pytest.mark.parametrize("chunk_rows", [2, 100])
def test_the_vectors_behind_cosines_are_saved_with_their_rows_and_columns(monkeypatch, chunk_rows):
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", chunk_rows)
    task = foil_task(rows=[row | {"id": f"r{n}", "foil": "a foil"} for n, row in enumerate(foil_rows())])
    plain = evaluate(embedder(), task)
    saved = evaluate(embedder(), task, output_path="out", save_embeddings=True)
    assert all(saved[key] == plain[key] for key in ("results", "requests", "samples"))
    frame = pandas.read_parquet("out/embeddings/pairs.parquet")
    assert len(frame) == 9
    assert {(row.id, row.column): row.vector.tolist() for row in frame.itertuples()} == {
        (f"r{n}", column): vector
        for n in range(3)
        for column, vector in (("image", corner(f"{n}.png")), ("caption", [9, 1, 2]), ("foil", [6, 1, 2]))
    }
    evaluate(embedder(), task, output_path="blind", save_embeddings=True, blind=True)
    assert [path.name for path in Path("blind/embeddings").iterdir()] == ["pairs.parquet"]


def test_class_prompts_have_no_id_and_a_run_without_the_flag_leaves_no_old_vectors(cli):
    rows = [{"image": f"{n}.png", "label": label} for n, label in enumerate(["cat", "horse", "cat"])]
    flags = f"--tasks {write_task('pets', 'classification', rows)} --model random"
    cli(flags, "--save_embeddings").succeeded()
    frame = load_run("out").embeddings("pets")
    images, prompts = frame[frame["id"].notna()], frame[frame["id"].isna()]
    assert images[["id", "media"]].to_numpy().tolist() == [[n, f"{n}.png"] for n in range(3)]
    assert prompts["text"].tolist() == ["a photo of a cat.", "a photo of a horse."]
    texts = numpy.stack(prompts["vector"])
    cosines = numpy.stack(images["vector"]) @ (texts.T / numpy.linalg.norm(texts, axis=1))
    assert cosines.argmax(1).tolist() == [each["classes"][0] for each in load_run("out").samples()["output"]]
    cli(flags, "--limit", "2").succeeded()
    assert not Path("out/embeddings/pets.parquet").exists()


@pytest.mark.slow
def test_a_training_image_never_gets_the_id_of_its_namesake():
    rows = [{"image": f"{n}.png", "label": "ab"[n % 2]} for n in range(10)]
    for n in range(10):
        write(f"train/{n}.png", image_bytes(n))
    write("train/rows.jsonl", jsonl(rows))
    task = write_task("probe", "linear_probe", rows, train={"dataset": "train/rows.jsonl"})
    evaluate(embedder(), task, output_path="out", save_embeddings=True)
    frame = load_run("out").embeddings("probe")
    assert frame["id"].isna().sum() == 10
    assert [(row.id, row.vector.tolist()) for row in frame.dropna(subset="id").itertuples()] == [
        (n, corner(f"{n}.png")) for n in range(10)
    ]


def test_saving_embeddings_needs_a_folder_and_a_model_that_has_some():
    with pytest.raises(UsageError, match="output_path"):
        evaluate(embedder(), foil_task(), save_embeddings=True)
    model = fakes.scoring()
    with pytest.raises(UsageError, match="gives no embeddings"):
        evaluate(model, foil_task(), save_embeddings=True, output_path="out")
    assert model.loads == 0


@pytest.mark.slow
def test_two_processes_save_the_vectors_of_one_for_videos_and_their_captions(child):
    for n in range(4):
        write(f"{n}.mp4", video_bytes([60 * n] * 4))
    rows = [{"video": f"{n}.mp4", "captions": [f"clip {n}"]} for n in range(4)]
    flags = f"--tasks {write_task('clips', 'retrieval', rows, frames=2)} --save_embeddings --batch_size 1"
    child(f"{flags} --model random --no_cache --output_path one").succeeded()
    child(f"{flags} --model random --no_cache --output_path two --num_processes 2").succeeded()
    one, two = (load_run(folder).embeddings("clips") for folder in ("one", "two"))
    pandas.testing.assert_frame_equal(one, two)
    videos, texts = (one[one["column"] == column] for column in ("video", "captions"))
    assert videos[["id", "media"]].to_numpy().tolist() == [[n, f"{n}.mp4"] for n in range(4)]
    assert texts["text"].tolist() == [f"clip {n}" for n in range(4)]
