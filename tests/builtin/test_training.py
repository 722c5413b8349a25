"""What a training loop holds, evaluated in memory: wrapped networks, a real `Trainer`, and two ranks."""

import copy
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import torch
import transformers as tf

from conftest import ROOT
from support.files import foil_rows, foil_task, grounding_task, write_yaml
from support.trackers import tensorboard_scalars, wandb_runs
from support.training import SCORE, clip_trainer, clip_with_dropout
from vl_harness_builtin.training import SuiteCallback
from vl_tasks import HarnessError, Suite, UsageError, evaluate

pytestmark = pytest.mark.slow


@pytest.fixture
def clip(checkpoint):
    return clip_with_dropout(checkpoint("clip")).train()


@pytest.fixture
def processor(checkpoint):
    return tf.AutoProcessor.from_pretrained(checkpoint("clip"))


@pytest.fixture
def process_group(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/group", rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


def outputs(results):
    """The similarity of each caption and foil, which tells apart weights that a score would not."""
    return numpy.array(
        [[line["output"]["caption"], line["output"]["foil"]] for line in results["samples"]["pairs"]]
    )


def with_lora(network, targets):
    import peft

    config = peft.LoraConfig(target_modules=targets, init_lora_weights=False, lora_dropout=0.5)
    return peft.get_peft_model(network, config)


def state_of(network):
    return (
        [module.training for module in network.modules()],
        [(each.requires_grad, each.device, each.dtype, each.sum().item()) for each in network.parameters()],
        [random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()],
    )


def never_compiles(*_):
    pytest.fail("an evaluation compiled something")


def test_a_wrapped_network_scores_as_its_merged_checkpoint(clip, processor, process_group):
    task, tuned = foil_task(), with_lora(clip, ["q_proj", "v_proj"])
    copy.deepcopy(tuned).merge_and_unload().save_pretrained("merged")
    processor.save_pretrained("merged")
    expected = outputs(evaluate("hf:merged", task))
    suite = Suite(task, model_args={"processor": processor})
    with tuned.disable_adapter():
        assert outputs(suite.run(tuned)) != pytest.approx(expected, abs=1e-3)

    clip.text_model.encoder.compile(backend=never_compiles)
    distributed = torch.nn.parallel.DistributedDataParallel(tuned)
    for wrapped in (tuned, torch.nn.DataParallel(tuned), torch.compile(distributed, backend=never_compiles)):
        before = state_of(wrapped)
        assert outputs(suite.run(wrapped, all_ranks=True)) == pytest.approx(expected, abs=1e-5)
        assert state_of(wrapped) == before


def test_evaluate_unwraps_too(clip, processor):
    options = {"tasks": foil_task(), "model_args": {"processor": processor}}
    assert evaluate(torch.nn.DataParallel(clip), **options)["samples"] == evaluate(clip, **options)["samples"]


def test_changed_weights_give_new_answers(clip, processor):
    suite = Suite(foil_task(), model_args={"processor": processor})
    before = outputs(suite.run(clip))
    clip.visual_projection.weight.data.neg_()
    assert outputs(suite.run(clip)) == pytest.approx(-before, abs=1e-6)


def test_the_callers_autocast_reaches_neither_the_scores_nor_the_cache(clip, processor, checkpoint):
    task, saved = foil_task(), f"hf:{checkpoint('clip')}"
    suite = Suite(task, model_args={"processor": processor})
    expected = outputs(suite.run(clip))
    with torch.autocast("cpu", torch.bfloat16):
        assert outputs(suite.run(clip)) == pytest.approx(expected, abs=1e-6)
        Suite(task).run(saved)
        assert torch.is_autocast_enabled("cpu")
    assert outputs(evaluate(saved, task)) == pytest.approx(expected, abs=1e-6)


def test_answers_that_evaluate_rounds_under_autocast_serve_no_plain_run(checkpoint):
    task, saved = foil_task(), f"hf:{checkpoint('clip')}"
    expected = outputs(evaluate(saved, task, no_cache=True))
    with torch.autocast("cpu", torch.bfloat16):
        rounded = evaluate(saved, task)
    assert outputs(rounded) != pytest.approx(expected, abs=1e-6)
    assert rounded["model"]["settings"]["autocast"] == {"cpu": "torch.bfloat16"}
    assert outputs(evaluate(saved, task)) == pytest.approx(expected, abs=1e-6)


def test_a_network_in_mixed_precision_never_answers_with_its_earlier_weights(clip, processor):
    layer = clip.visual_projection
    layer.forward = torch.autocast("cpu", torch.bfloat16)(layer.forward)
    suite = Suite(foil_task(), model_args={"processor": processor})
    with torch.autocast("cpu", torch.bfloat16):
        before = outputs(suite.run(clip))
        layer(torch.ones(layer.in_features))  # as a training step would
        layer.weight.data.neg_()
        assert outputs(suite.run(clip)) == pytest.approx(-before, abs=1e-6)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_leaves_everything_as_it_was(clip, processor, error):
    def fail(*_):
        torch.rand(1), random.random(), numpy.random.rand()
        clip.requires_grad_(False)
        raise error

    clip.vision_model.eval().requires_grad_(False)
    clip.visual_projection.register_forward_hook(fail)
    suite, before = Suite(foil_task(), model_args={"processor": processor}), state_of(clip)
    with pytest.raises((HarnessError, error)):
        suite.run(clip)
    assert state_of(clip) == before


def test_sampled_decoding_leaves_nothing_in_a_chat_model(checkpoint):
    folder = checkpoint("qwen2_vl")
    network = tf.AutoModelForImageTextToText.from_pretrained(folder)
    network.activation_checkpointing_enable()
    tuned = with_lora(network, ["q_proj"]).train()
    tuned.save_pretrained("adapter")
    options = {"tasks": grounding_task(), "gen_kwargs": "max_new_tokens=4,do_sample=true,top_k=50"}
    suite, before = (
        Suite(**options, model_args={"processor": tf.AutoProcessor.from_pretrained(folder)}),
        state_of(tuned),
    )
    samples = suite.run(tuned)["samples"]
    assert state_of(tuned) == before
    assert network.model.rope_deltas is None  # the next pass on embeddings would take its positions from it
    assert samples == evaluate("hf:adapter", **options)["samples"]


def test_a_task_that_fine_tunes_works_on_a_copy_even_without_gradients(clip, processor):
    train = {"dataset": {"options": {"series": "training", "count": 8}}}
    recipe = {"steps": 1, "batch_size": 4}
    task = write_yaml(
        "tuned",
        include="demo_retrieval",
        task="tuned",
        kind="fine_tuned_retrieval",
        train=train,
        recipe=recipe,
    )
    options = {"limit": 8, "model_args": {"processor": processor}}
    expected = evaluate(clip, task, **options)["samples"]
    suite, before = Suite(task, **options), state_of(clip)
    with torch.inference_mode():
        assert suite.run(clip)["samples"] == expected
    assert state_of(clip) == before


def test_the_examples_of_the_guide_run(checkpoint, cli, install):
    pytest.importorskip("tensorboard")
    page = (ROOT / "docs/guide/training.md").read_text()
    *steps, plugin = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    Path("my-clip").symlink_to(checkpoint("clip"))
    trainer = clip_trainer(checkpoint("clip"), eval_strategy="steps", eval_steps=6)
    exec("\n".join(steps), {"trainer": trainer})
    score = "demo_foil_colour/pairwise_accuracy"
    assert [step for step, _ in tensorboard_scalars("runs", score)] == [0, 100, 100]
    assert len(logged(trainer, f"eval_{score}")) == 1

    install("csv-tracker", {"vl_harness": {"csv": "csv_tracker"}}, plugin)
    cli(f"--tasks {foil_task()} --model random --step 3 --tracker csv:path=mine.csv").succeeded()
    assert f"3,{SCORE}," in Path("mine.csv").read_text()


def test_an_adapter_that_acts_on_the_prompt_is_refused(checkpoint):
    import peft

    config = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    tuned = peft.get_peft_model(tf.AutoModelForCausalLM.from_pretrained(checkpoint("gpt2")), config)
    with pytest.raises(UsageError, match="PROMPT_TUNING adapter that acts on the prompt"):
        Suite(foil_task()).run(tuned, model_args={"processor": None})


def test_sharded_weights_are_refused(clip, processor, process_group):
    from torch.distributed.fsdp import fully_shard

    fully_shard(clip.text_model, mesh=torch.distributed.init_device_mesh("cpu", (1,)))
    with pytest.raises(UsageError, match="sharded"):
        Suite(foil_task(), model_args={"processor": processor}).run(clip)


def test_an_open_clip_network_scores_as_its_checkpoint(checkpoint):
    open_clip = pytest.importorskip("open_clip")
    name, task = f"local-dir:{checkpoint('open_clip')}", foil_task()
    network, for_training, for_evaluation = open_clip.create_model_and_transforms(
        name, force_patch_dropout=0.5
    )
    expected = outputs(evaluate(f"open_clip:{name}", task))
    options = {"tokenizer": open_clip.get_tokenizer(name)}
    suite, before = Suite(task, model_args=options), state_of(network.train())
    assert outputs(suite.run(torch.nn.DataParallel(network))) == pytest.approx(expected, abs=1e-6)
    alone = evaluate(network, task, model_args=options | {"preprocess": for_evaluation})
    assert outputs(alone) == pytest.approx(expected, abs=1e-6)
    assert state_of(network) == before
    with pytest.raises(UsageError, match="random step"):
        suite.run(network, model_args={"preprocess": for_training})
    with pytest.raises(UsageError, match="'tokenizer' is required"):
        Suite(task).run(network)

    tuned = with_lora(network, ["c_fc"])
    adapted = outputs(suite.run(tuned))
    assert adapted != pytest.approx(expected, abs=1e-3)
    assert adapted == pytest.approx(outputs(suite.run(tuned.merge_and_unload())), abs=1e-5)


def logged(trainer, name):
    return [(entry["step"], entry[name]) for entry in trainer.state.log_history if name in entry]


@pytest.mark.usefixtures("_offline_wandb")
def test_a_trainer_logs_each_score_and_learns_as_it_would_without(checkpoint):
    pytest.importorskip("tensorboard")
    pytest.importorskip("wandb")
    evaluating = {"eval_strategy": "steps", "eval_steps": 2}
    plain = clip_trainer(checkpoint("clip"), **evaluating)
    plain.train()

    task = foil_task()
    with Suite(
        task, tracker="tensorboard:log_dir=board", wandb_args="project=trial", output_path="out"
    ) as suite:
        Path("pairs.jsonl").unlink()  # so that no evaluation can read it again
        trainer = clip_trainer(checkpoint("clip"), **evaluating, metric_for_best_model=SCORE)
        trainer.add_callback(SuiteCallback(suite))
        trainer.train()

    assert len(set(logged(plain, "loss"))) == 6
    assert logged(trainer, "loss") == logged(plain, "loss")
    assert all(map(torch.equal, trainer.model.parameters(), plain.model.parameters()))
    scores = logged(trainer, f"eval_{SCORE}")
    assert [step for step, _ in scores] == [2, 4, 6]
    assert trainer.state.best_metric == max(score for _, score in scores)
    assert numpy.array(tensorboard_scalars("board", SCORE)) == pytest.approx(numpy.array(scores))
    [(run, rows)] = wandb_runs(".")
    assert (run.project, [(row["train/global_step"], row[SCORE]) for row in rows]) == ("trial", scores)

    trainer.save_model("last")
    last = evaluate("hf:last", foil_task(), output_path="saved")
    assert last["results"]["pairs"]["pairwise_accuracy,none"] == scores[-1][1]
    folders = ("out/step-2", "out/step-6", "saved")
    first, final, saved = (Path(each, "samples/pairs.jsonl").read_text() for each in folders)
    assert first != final == saved


def test_a_trainer_without_evaluations_reports_the_scores_itself(checkpoint, monkeypatch):
    pytest.importorskip("tensorboard")
    monkeypatch.setenv("TENSORBOARD_LOGGING_DIR", "board")
    trainer = clip_trainer(checkpoint("clip"), report_to="tensorboard")
    trainer.add_callback(SuiteCallback(Suite(foil_task()), trainer, every_steps=4))
    trainer.train()
    assert [step for step, _ in tensorboard_scalars("board", f"eval/{SCORE}")] == [4, 6]
    assert [step for step, _ in logged(trainer, "loss")] == [1, 2, 3, 4, 5, 6]


def test_several_evaluation_sets_run_the_suite_once_but_a_later_call_runs_it_anew(checkpoint):
    trainer = clip_trainer(checkpoint("clip"), eval_strategy="steps", eval_steps=6)
    trainer.eval_dataset = dict.fromkeys(("a", "b"), trainer.eval_dataset)
    trainer.add_callback(SuiteCallback(Suite(foil_task(), output_path="out")))
    trainer.train()
    assert [path.name for path in Path("out").iterdir()] == ["step-6"]
    trainer.model.visual_projection.weight.data.neg_()
    assert trainer.evaluate()[f"eval_{SCORE}"] == pytest.approx(1 - logged(trainer, f"eval_{SCORE}")[0][1])


@pytest.mark.parametrize(
    ("task", "options", "phrase"),
    [(foil_task, {}, "never run"), (grounding_task, {"every_steps": 5}, "cannot run")],
)
def test_a_callback_that_cannot_work_stops_the_trainer_before_its_first_step(
    checkpoint, task, options, phrase
):
    trainer = clip_trainer(checkpoint("clip"))
    trainer.add_callback(SuiteCallback(Suite(task()), **options))
    with pytest.raises(UsageError, match=phrase):
        trainer.train()
    assert trainer.state.global_step == 0


def test_two_ranks_share_the_work_and_survive_an_error_of_one(child):
    foil_task(rows=foil_rows(12))

    def start(rank):
        place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
        loop = ROOT / "tests/support/two_rank_loop.py"
        child("pairs.yaml", launcher=[str(loop)], GLOO_SOCKET_IFNAME="lo", **place).succeeded()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start, "01"))
    first, second = (json.loads(Path(f"rank{rank}.json").read_text()) for rank in range(2))
    assert first["own_mean"] != second["own_mean"]
    assert first["shared"]["results"] == second["shared"]["results"] == first["alone"]["results"]
    assert outputs(first["shared"]) == pytest.approx(outputs(first["alone"]), abs=1e-6)
    assert outputs(second["alone"]) != pytest.approx(outputs(first["alone"]), abs=1e-3)
    assert first["images"] + second["images"] == 12
    assert min(first["images"], second["images"]) > 0
    assert "a fault on one rank" in first["error"]
    assert "a fault on one rank" in second["error"]
    assert [path.name for path in Path("out").iterdir()] == ["step-1"]
