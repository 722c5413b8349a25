"""Our tasks and models inside the real lmms-eval and lm-eval, and lmms-eval's models in ours."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.doc_stand_ins import host_with_one_task
from support.files import foil_task, grounding_task, image_bytes, parquet_bytes, read_jsonl, write, write_yaml
from vl_tasks import UsageError, evaluate

TASKS = ["valse_relations", "refcoco_val"]


@pytest.fixture
def rows(shared):
    return f"--limit 6 --data_dir {shared / 'data'} --skip_missing"


def host(command, model, arguments, tasks, *more):
    """The host's results, and its samples by task."""
    done = subprocess.run(
        [
            *(Path(sys.executable).with_name(command), *["run"] * (command != "lmms-eval")),
            *("--model", model, "--model_args", arguments, "--device", "cpu", "--tasks", ",".join(tasks)),
            *("--include_path", "export", "--output_path", "host", "--log_samples", *more),
        ],
        env=os.environ | {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "disabled", "HF_DATASETS_CACHE": "datasets"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    files = list(Path("host").rglob("*results*.json"))
    assert files, done.stdout[-3000:] + done.stderr[-3000:]  # lmms-eval exits with 0 after a failure
    samples = {task: read_jsonl(next(Path("host").rglob(f"*samples_{task}*.jsonl"))) for task in tasks}
    return json.loads(files[0].read_bytes())["results"], samples


def leave_out_its_own_tasks(package, monkeypatch):
    """Another test runs the same host as it is installed."""
    host_with_one_task(package, Path("hosts"))
    monkeypatch.setenv("PYTHONPATH", str(Path("hosts").absolute()), prepend=os.pathsep)


def assert_equal_to_ours(hosted, outcome, tasks, tolerance=1e-12):
    results, samples = hosted
    for task in tasks:
        metrics = [
            name for name in outcome.results()["intervals"][task] if f"{name},none" in results[f"vl_{task}"]
        ]
        assert len(metrics) >= 2
        for name in metrics:
            assert results[f"vl_{task}"][f"{name},none"] == outcome.results()["results"][task][f"{name},none"]
        for theirs, ours in zip(samples[f"vl_{task}"], outcome.samples(task), strict=True):
            said, output = theirs[metrics[0]]["output"], ours["output"]
            if isinstance(output, str):
                assert said.strip() == output.strip()
            else:
                assert said == pytest.approx([output["caption"], output["foil"]], abs=tolerance)


def install_back_end(install, name, style, source):
    manifest = (
        "from lmms_eval.models.registry_v2 import ModelManifest\n"
        f"MANIFEST = ModelManifest(model_id='{name.lower()}', {style}_class_path='back_end.{name}')"
    )
    install("back-end-manifest", {"lmms_eval.models": {"entry": "back_end_manifest:MANIFEST"}}, manifest)
    return install("back-end", {}, source)


def own_task(name, rows, **keys):
    """A task in the hosts' own terms."""
    from datasets import Dataset, Image

    Dataset.from_list(rows).cast_column("image", Image()).to_parquet(f"export/{name}.parquet")
    files = {"data_files": {"test": str(Path(f"export/{name}.parquet").absolute())}}
    write_yaml(
        f"export/{name}", task=name, dataset_path="parquet", dataset_kwargs=files, test_split="test", **keys
    )


QUESTIONS = [
    {"image": {"bytes": image_bytes(n % 2)}, "question": f"What is {n}?", "answer": "a"} for n in range(3)
]
EXACT_MATCH = [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}]


def our_answers(model):
    write("q.parquet", parquet_bytes(QUESTIONS))
    keys = {"dataset": "q.parquet", "columns": {"answers": "answer"}, "generation": {"max_new_tokens": 6}}
    task = write_yaml("q", task="q", kind="vqa", prompt="{{ question }}", **keys)
    return [line["prediction"] for line in evaluate(model, task, no_cache=True)["samples"]["q"]]


@pytest.mark.slow
def test_florence2_runs_in_stock_lmms_eval_on_our_tasks_and_on_its_own(cli, rows, checkpoint):
    model = f"hf:{checkpoint('florence2')}"
    choice = f"--tasks {','.join(TASKS)} --model {model} --gen_kwargs max_new_tokens=8 {rows}"
    cli(f"export {choice} --to lmms-eval --output_path export").succeeded()
    settings = {"max_new_tokens": 6, "temperature": 0, "top_p": 1.0, "until": []}
    keys = {"doc_to_visual": "image", "doc_to_text": "question", "doc_to_target": "answer"}
    own_task(
        "own",
        QUESTIONS,
        output_type="generate_until",
        generation_kwargs=settings,
        metric_list=EXACT_MATCH,
        **keys,
    )
    hosted = host(
        "lmms-eval", "vl_harness", f"model={model},no_cache=true", ["own", *(f"vl_{t}" for t in TASKS)]
    )
    assert_equal_to_ours(hosted, cli(choice), TASKS, tolerance=1e-5)
    assert [line["filtered_resps"] for line in hosted[1]["own"]] == our_answers(model)


@pytest.mark.slow
def test_a_back_end_of_lmms_eval_scores_alike_there_and_here(child, rows, checkpoint, install, monkeypatch):
    # The stock class cannot score with transformers 5, so a made-up loss stands in for that one method.
    source = """
from lmms_eval.models.simple.llava_hf import LlavaHf

class Patched(LlavaHf):
    def loglikelihood(self, requests):
        arguments = (request.args for request in requests)
        return [
            (sum(text.encode()) % visuals(self.task_dict[task][split][doc])[0].width / 7, False)
            for _, text, visuals, doc, task, split in arguments
        ]
"""
    monkeypatch.setenv(
        "PYTHONPATH", str(install_back_end(install, "Patched", "simple", source)), prepend=os.pathsep
    )
    folder = shutil.copytree(checkpoint("llava"), Path("llava").absolute())
    write(folder / "chat_template.jinja", "{% for turn in messages %}{{ turn.content }} {% endfor %}")
    arguments = f"pretrained={folder},device_map=cpu"
    choice = f"--tasks {','.join(TASKS)} --model lmms:patched --model_args {arguments}"
    choice += f" --gen_kwargs max_new_tokens=8 {rows}"
    child(f"export {choice} --to lmms-eval --output_path export").succeeded()
    ours = child(choice)
    leave_out_its_own_tasks("lmms_eval", monkeypatch)
    hosted = host("lmms-eval", "patched", arguments, [f"vl_{t}" for t in TASKS])
    assert_equal_to_ours(hosted, ours, TASKS)
    assert "Postprocess" not in ours.out


@pytest.mark.slow
def test_a_chat_back_end_gets_the_image_and_a_cut_off_one_is_still_refused(child, install):
    source = """
from lmms_eval.api.model import lmms
from lmms_eval.protocol import ChatMessages

class Echo(lmms):
    is_simple = False
    loglikelihood = generate_until_multi_round = None

    def generate_until(self, requests):
        answers = []
        for _, to_messages, settings, doc_id, task, split in (request.args for request in requests):
            turn = ChatMessages(messages=to_messages(self.task_dict[task][split][doc_id]))
            answers.append(f"{turn.extract_media()[0][0].size} {turn.messages[0].content[1].text}")
        return answers
"""
    install_back_end(install, "Echo", "chat", source)
    task = grounding_task(prompt="{{ expression }}")
    write("3.png", image_bytes(format="JPEG")[:-400])
    command = f"--tasks {task} --model lmms:echo --batch_size 1"
    child(command).failed_with("3.png", "truncated")
    outcome = child(f"{command} --limit 3")
    assert [line["output"] for line in outcome.samples("boxes")] == [
        f"(200, 100) thing {n}" for n in range(3)
    ]
    assert outcome.results()["requests"]["boxes"]["computed"] == 0


@pytest.mark.slow
def test_our_models_run_in_lm_eval_on_our_tasks_and_on_its_own(cli, rows):
    choice = f"--tasks {','.join(TASKS)} --model random {rows}"
    cli(f"export {choice} --to lm-eval --output_path export").succeeded()
    keys = {"doc_to_image": ["image"], "doc_to_text": "<image>{{ question }}", "doc_to_target": "answer"}
    own_task("own", QUESTIONS, output_type="generate_until", metric_list=EXACT_MATCH, **keys)
    hosted = host(
        "vl-harness-lm-eval", "vl_harness", "model=random,no_cache=true", ["own", *(f"vl_{t}" for t in TASKS)]
    )
    ours = cli(choice)
    assert ours.results()["results"]["refcoco_val"]["mean_iou,none"] > 0
    assert_equal_to_ours(hosted, ours, TASKS)
    assert len({line["filtered_resps"][0] for line in hosted[1]["own"]}) == 3


@pytest.mark.slow
def test_lm_evals_own_language_model_gives_our_summed_likelihoods(cli, rows, checkpoint, monkeypatch):
    choice = f"--tasks valse_relations --model hf:{checkpoint('gpt2')} --task_args likelihood=sum {rows}"
    cli(f"export {choice} --to lm-eval --output_path export").succeeded()
    leave_out_its_own_tasks("lm_eval", monkeypatch)
    hosted = host("lm-eval", "hf", f"pretrained={checkpoint('gpt2')},dtype=float32", ["vl_valse_relations"])
    assert_equal_to_ours(hosted, cli(choice), ["valse_relations"], tolerance=1e-4)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--tasks demo_retrieval", "needs a model that can embed"),
        ("--tasks demo_detection", "token probabilities"),
        ("--tasks demo_instance_segmentation", "second round"),
        ("--tasks vqav2_testdev", "no targets"),
        ("--tasks demo_grounding --task_args parser=qwen2_5_vl", "resized input"),
    ],
)
def test_a_task_that_a_host_cannot_express_is_refused_with_the_reason(cli, arguments, reason):
    cli(f"export {arguments} --to lm-eval").failed_with("cannot be exported", reason)
    assert not list(Path().iterdir())


def test_a_group_exports_the_members_that_it_can_and_no_foreign_folder_is_used(cli):
    outcome = cli("export --tasks demo --to lmms-eval --limit 2").succeeded()
    assert outcome.out.split() == [
        f"vl_demo{each}" for each in ("_foil_colour", "_foil_shape", "_grounding", "_caption", "")
    ]
    write("mine/notes.txt", "")
    cli("export --tasks demo --to lmms-eval --output_path mine").failed_with("Choose another folder")


@pytest.mark.slow
def test_a_model_refuses_an_export_that_has_another_models_prompts(cli, checkpoint):
    import pyarrow.parquet

    from vl_tasks.hosting import HostedModel, HostQuestion

    cli(f"export --tasks {foil_task()} --to lm-eval --output_path export").succeeded()
    row = pyarrow.parquet.read_table("export/vl_pairs.parquet").to_pylist()[0]
    with pytest.raises(UsageError, match="Export it again with --model hf:"):
        HostedModel(f"hf:{checkpoint('florence2')}").score(
            [HostQuestion("", "", list, row)], ["caption 0"], {}
        )
