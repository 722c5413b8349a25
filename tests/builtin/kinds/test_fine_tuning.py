"""Fine-tuning learns, resumes, and touches no other task."""

from pathlib import Path

import pytest
import torch
import transformers as tf
from PIL import Image, ImageOps
from safetensors.torch import load_file

from support.digits import digits_task
from support.files import image_bytes, jsonl, write, write_yaml
from support.machines import on_two_machines
from vl_harness_builtin.datasets.scenes import make_scene
from vl_harness_builtin.kinds.fine_tuning.trainer import Trainer
from vl_tasks import HarnessError, UsageError, evaluate

pytestmark = pytest.mark.slow

FAST = {"optimizer": "adamw", "learning_rate": 0.003, "batch_size": 64}
UPRIGHT = {"min_crop": 1, "flip": False}


def test_fine_tuning_beats_the_frozen_model_at_classification(checkpoint):
    recipe = FAST | UPRIGHT | {"head_steps": 10, "steps": 400}
    tasks = [digits_task("linear_probe"), digits_task("fine_tuned_classification", recipe=recipe)]
    results = evaluate(f"hf:{checkpoint('clip')}", tasks)["results"]
    frozen, tuned = (results[name]["top1,none"] for name in ("linear_probe", "fine_tuned_classification"))
    print("classification", frozen, tuned)
    assert tuned > frozen + 0.1


def scenes_task(kind="fine_tuned_retrieval", count=40, name="tuned", **recipe):
    base = "demo_retrieval" if kind == "fine_tuned_retrieval" else "demo_classification"
    train = {"dataset": {"options": {"series": "training", "count": count}}}
    extra = {} if kind == "fine_tuned_retrieval" else {"templates": None}
    return write_yaml(name, include=base, task=name, kind=kind, train=train, recipe=recipe, **extra)


def small_scenes(count):
    """At the size that the model sees, so that no step spends its time on decoding and shrinking them."""
    scenes = [make_scene("training", index) for index in range(count)]
    for index, scene in enumerate(scenes):
        ImageOps.cover(scene.image, (32, 32)).save(f"{index}.png")
    rows = ({"image": f"{index}.png", "captions": scene.caption} for index, scene in enumerate(scenes))
    return {"path": str(write("scenes.jsonl", jsonl(rows))), "format": "jsonl", "options": None}


def test_fine_tuning_beats_the_frozen_model_at_retrieval_and_leaks_into_no_other_task(checkpoint):
    model, metrics = f"hf:{checkpoint('clip')}", {"metrics": ["t2i_recall@10", "i2t_recall@10"]}
    options = {"task_args": metrics, "batch_size": FAST["batch_size"]}  # a step in parts is encoded twice
    train, recipe = {"dataset": small_scenes(600)}, FAST | {"steps": 200}
    tuned = write_yaml(
        "tuned",
        include="demo_retrieval",
        task="tuned",
        kind="fine_tuned_retrieval",
        train=train,
        recipe=recipe,
    )
    frozen = evaluate(model, "demo_retrieval", no_cache=True, **options)
    results = evaluate(model, [tuned, "demo_retrieval"], **options)
    print("retrieval", frozen["results"], results["results"]["tuned"])
    for name in metrics["metrics"]:
        assert (
            results["results"]["tuned"][f"{name},none"]
            > frozen["results"]["demo_retrieval"][f"{name},none"] + 0.3
        )
    assert results["samples"]["demo_retrieval"] == frozen["samples"]["demo_retrieval"]
    assert results["facts"]["tuned"]["tuned_fingerprint"] not in (None, results["model"]["fingerprint"])
    assert evaluate(model, "demo_retrieval", **options)["samples"] == frozen["samples"]


def test_a_model_in_memory_is_not_changed(checkpoint):
    model, processor = (
        tf.AutoModel.from_pretrained(checkpoint("clip")),
        tf.AutoProcessor.from_pretrained(checkpoint("clip")),
    )
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    evaluate(model, scenes_task(steps=2, **FAST), model_args={"processor": processor})
    assert all(torch.equal(before[name], tensor) for name, tensor in model.state_dict().items())


def tuned_weights(cache):
    [path] = Path(cache).glob("tuned/v1/*.safetensors")
    return load_file(path)


SMALL = {
    "fine_tuned_retrieval": {"steps": 7},
    "fine_tuned_classification": {"head_steps": 3, "steps": 4, "head_learning_rate": 0.1},
}


@pytest.mark.parametrize("stop_at", [3, 6])
@pytest.mark.parametrize("kind", SMALL)
def test_an_interrupted_fine_tuning_resumes_to_the_same_weights(checkpoint, monkeypatch, kind, stop_at):
    task, model = (
        scenes_task(kind, **SMALL[kind], batch_size=16, checkpoint_every=1),
        f"hf:{checkpoint('clip')}",
    )
    whole = evaluate(model, task, cache_dir="whole", limit=45)
    taken, step = [], Trainer._step

    def counted(trainer, optimiser, stage, number, examples):
        taken.append(number)
        if taken == list(range(stop_at + 1)):
            raise KeyboardInterrupt
        step(trainer, optimiser, stage, number, examples)

    monkeypatch.setattr(Trainer, "_step", counted)
    with pytest.raises(KeyboardInterrupt):
        evaluate(model, task, cache_dir="cut", limit=45)
    assert evaluate(model, task, cache_dir="cut", limit=45)["samples"] == whole["samples"]
    assert taken == [*range(stop_at + 1), *range(stop_at, 7)]
    assert all(map(torch.equal, tuned_weights("cut").values(), tuned_weights("whole").values()))
    assert evaluate(model, task, cache_dir="cut", limit=45)["requests"]["tuned"]["computed"] == 0
    assert evaluate(model, task, cache_dir="cut", limit=45, seed=1)["facts"] != whole["facts"]


def test_parts_processes_and_machines_do_not_change_the_weights(checkpoint, child):
    """Both kinds share each run, since starting the processes is most of the cost."""
    recipe = {"batch_size": 15, "optimizer": "sgd", "learning_rate": 0.01}
    tasks = ",".join(scenes_task(kind, name=kind, **SMALL[kind], **recipe) for kind in SMALL)
    model = f"hf:{checkpoint('clip')}"

    def weights_in(cache):
        """By the size of their file, which only the classifier's head sets apart."""
        paths = sorted(Path(cache).glob("tuned/v1/*.safetensors"), key=lambda path: path.stat().st_size)
        return dict(zip(SMALL, map(load_file, paths), strict=True))

    def tuned(cache, **arguments):
        samples = evaluate(model, tasks, cache_dir=cache, **arguments)["samples"]
        return weights_in(cache), samples

    (one, samples), start = tuned("one"), load_file(checkpoint("clip") / "model.safetensors")
    runs = [tuned(f"many{processes}", batch_size=3, num_processes=processes) for processes in (2, 3)]
    first, second = on_two_machines(child, f"--tasks {tasks} --model {model} --batch_size 3")
    second.succeeded()
    runs.append((weights_in("cache0"), {kind: first.samples(kind, "out0") for kind in SMALL}))
    for kind in SMALL:
        for many, theirs in runs:
            assert [line["prediction"] for line in theirs[kind]] == [
                line["prediction"] for line in samples[kind]
            ]
            for name in (name for name in one[kind] if name.startswith("model.")):
                torch.testing.assert_close(many[kind][name], one[kind][name], atol=2e-6, rtol=1e-4)
        change = one[kind]["model.network.visual_projection.weight"] - start["visual_projection.weight"]
        assert change.abs().max() > 1e-5


def test_a_contrastive_step_is_that_of_transformers_own_loss(checkpoint):
    rows = [{"image": f"{n}.png", "captions": f"caption {n}"} for n in range(7)]
    for row in rows:
        write(row["image"], image_bytes(row["image"]))
    write("train.jsonl", jsonl(rows[:6])), write("test.jsonl", jsonl(rows[6:]))
    recipe = {"steps": 1, "optimizer": "sgd", "learning_rate": 0.1, "weight_decay": 0}
    task = write_yaml(
        "t",
        task="t",
        kind="fine_tuned_retrieval",
        dataset="test.jsonl",
        train={"dataset": "train.jsonl"},
        recipe=recipe,
    )
    evaluate(f"hf:{checkpoint('clip')}", task, cache_dir="cache", batch_size=4)
    model, processor = (
        tf.AutoModel.from_pretrained(checkpoint("clip")),
        tf.AutoProcessor.from_pretrained(checkpoint("clip")),
    )
    texts, images = [row["captions"] for row in rows[:6]], [Image.open(row["image"]) for row in rows[:6]]
    model(
        **processor(text=texts, images=images, return_tensors="pt", padding=True), return_loss=True
    ).loss.backward()
    ours = tuned_weights("cache")
    for name, parameter in model.named_parameters():
        torch.testing.assert_close(ours[f"model.network.{name}"], (parameter - 0.1 * parameter.grad).detach())


@pytest.mark.parametrize("name", ["siglip", "siglip2", "align", "open_clip"])
def test_every_dual_encoder_can_be_tuned(checkpoint, name):
    model = f"open_clip:local-dir:{checkpoint(name)}" if name == "open_clip" else f"hf:{checkpoint(name)}"
    lines = evaluate(model, [scenes_task(steps=3, precision="bfloat16", **FAST), "demo_retrieval"])["samples"]
    assert [line["output"] for line in lines["tuned"]] != [line["output"] for line in lines["demo_retrieval"]]


def test_divergence_fails_the_run_and_an_untrainable_model_is_refused(checkpoint):
    with pytest.raises(HarnessError, match="diverged"):
        evaluate(f"hf:{checkpoint('clip')}", scenes_task(steps=9, optimizer="sgd", learning_rate=1e30))
    with pytest.raises(UsageError, match="needs a model that can be fine-tuned"):
        evaluate("random", scenes_task())
