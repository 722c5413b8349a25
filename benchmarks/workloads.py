"""What is compared with what. On one core most peers run for about a minute, and bare passes for half of one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from inputs import QUESTIONS, SIGLIP, Inputs
from timing import Contender

_SCRIPTS = Path(__file__).resolve().parent / "contenders"
_RECALLS = [f"{direction}_recall@{k}" for direction in ("t2i", "i2t") for k in (1, 5)]
_FLORENCE2_TOKENS = 12


@dataclass(frozen=True)
class Rival:
    name: str
    contender: Contender
    target: float
    """Its time over ours."""
    clock: str = "whole"
    package: str = "transformers"


Workload = tuple[Contender, list[Rival]]


def ours(task: Path, model: object, field: str | None, processes: int = 1) -> Contender:
    """Its answers are that field of each sample, or else the recalls."""

    def read(folder: Path) -> dict[str, Any]:
        results = json.loads((folder / "out/results.json").read_bytes())
        with (folder / f"out/samples/{task.stem}.jsonl").open() as lines:
            scores = results["results"][task.stem]
            answers: Any = (
                [json.loads(line)[field] for line in lines]
                if field
                else {name: scores[f"{name},none"] for name in _RECALLS}
            )
        return {"answers": answers, "loaded_date": results["model_loaded_date"]}

    flags = ["--tasks", task, "--model", model, "--output_path", "out", "--num_processes", processes]
    return Contender(["-m", "vl_tasks", *flags], read, cores=processes)


def _script(name: str, model: Path, task: Path) -> Contender:
    return Contender([_SCRIPTS / "with_transformers.py", name, model, task.with_suffix(".jsonl"), "out.json"])


def smolvlm(photos: int, questions: int, target: float, inputs: Inputs) -> Workload:
    from datasets import Dataset, Image

    name = f"questions_{questions}"
    rows = [
        {"image": str(path), "question": QUESTIONS[(number + each) % len(QUESTIONS)], "answers": "yes"}
        for number, path in enumerate(inputs.photos(photos))
        for each in range(questions)
    ]
    keys = {"prompt": "{{ question }}", "generation": {"max_new_tokens": 8}, "metrics": ["exact_match"]}
    task, folder = inputs.task(name, rows, kind="vqa", **keys), inputs.folder / "lmms_tasks"
    Dataset.from_list(rows).cast_column("image", Image()).to_parquet(folder / f"{name}.parquet")
    theirs = {
        "task": name,
        "dataset_path": "parquet",
        "dataset_kwargs": {"data_files": {"test": str(folder / f"{name}.parquet")}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_visual": "image",
        "doc_to_text": "question",
        "doc_to_target": "answers",
        "generation_kwargs": {"max_new_tokens": 8, "do_sample": False},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / f"{name}.yaml").write_text(json.dumps(theirs))

    def read(output: Path) -> dict[str, Any]:
        lines = next(output.rglob("*samples*.jsonl")).read_text().splitlines()
        return {"answers": [json.loads(line)["filtered_resps"].strip() for line in lines]}

    def lmms_eval(batch_size: int) -> Rival:
        flags = ["--model", "corrected", "--model_args", f"pretrained={inputs.smolvlm},device_map=cpu"]
        flags += ["--device", "cpu", "--include_path", str(folder), "--tasks", name, "--log_samples"]
        command = [_SCRIPTS / "with_lmms_eval.py", *flags, "--output_path", "out", "--batch_size", batch_size]
        return Rival(
            f"lmms-eval, batch size {batch_size}", Contender(command, read), target, package="lmms_eval"
        )

    return ours(task, f"hf:{inputs.smolvlm}", "prediction"), [*map(lmms_eval, inputs.lmms_batch_sizes)]


def florence2(inputs: Inputs) -> Workload:
    rows = [
        {
            "image": path,
            "expression": " ".join(captions[n % 5].split()[n // 5 * 3 :][: 2 + n % 4]),
            "box": [1, 1, 9, 9],
        }
        for path, captions in inputs.photos(2).items()
        for n in range(7)
    ]
    length = {"max_new_tokens": _FLORENCE2_TOKENS, "min_new_tokens": _FLORENCE2_TOKENS}
    task = inputs.task("expressions", rows, kind="grounding", box_format="xyxy", generation=length)
    return ours(task, f"hf:{inputs.florence2}", "output"), [
        Rival("the model card's loop", _script("florence2_loop", inputs.florence2, task), 2.8),
        Rival("bare passes", _script("florence2_bare", inputs.florence2, task), 1 / 1.1, "after_loading"),
    ]


def _retrieval(inputs: Inputs, photos: int) -> Path:
    rows = [{"image": path, "captions": captions} for path, captions in inputs.photos(photos).items()]
    return inputs.task(f"retrieval_{photos}", rows, kind="retrieval")


def _clip_benchmark(inputs: Inputs, model: Path, photos: int, target: float) -> Rival:
    root = inputs.folder / f"coco_{photos}"
    root.mkdir(exist_ok=True)
    if not (root / "val2014").exists():  # without it, clip-benchmark would download COCO
        (root / "val2014").symlink_to(inputs.coco / "val2017")
    chosen = list(inputs.photos(photos).items())
    captions = [{"image_id": n, "caption": text} for n, (_, texts) in enumerate(chosen) for text in texts]
    annotations = {
        "images": [{"id": n, "file_name": path.name} for n, (path, _) in enumerate(chosen)],
        "annotations": [each | {"id": n} for n, each in enumerate(captions)],
    }
    (root / "captions.json").write_text(json.dumps(annotations))

    def read(folder: Path) -> dict[str, Any]:
        metrics = json.loads((folder / "out.json").read_bytes())["metrics"]
        names = (name.replace("t2i", "image_retrieval").replace("i2t", "text_retrieval") for name in _RECALLS)
        return {"answers": {ours: metrics[theirs] for ours, theirs in zip(_RECALLS, names, strict=True)}}

    flags = (
        "eval --model_type hf --model any --dataset mscoco_captions --task zeroshot_retrieval --recall_k 1 5"
    )
    flags += " --batch_size 16 --num_workers 0 --no_amp --output out.json"
    places = ["--pretrained", model, "--dataset_root", root, "--annotation_file", root / "captions.json"]
    command = [_SCRIPTS / "with_clip_benchmark.py", *flags.split(), *places]
    return Rival("clip-benchmark", Contender(command, read), target, package="clip_benchmark")


def clip(inputs: Inputs) -> Workload:
    return ours(_retrieval(inputs, 100), f"hf:{inputs.clip}", None), [
        _clip_benchmark(inputs, inputs.clip, 100, 2.2)
    ]


def siglip(inputs: Inputs) -> Workload:
    task = _retrieval(inputs, 24)
    mteb = Contender([_SCRIPTS / "with_mteb.py", SIGLIP, task.with_suffix(".jsonl"), "out.json"])
    rivals = [_clip_benchmark(inputs, inputs.siglip, 24, 1), Rival("mteb", mteb, 1.8, package="mteb")]
    return ours(task, f"hf:{SIGLIP}", None), rivals


def against_bare_passes(name: str, photos: int, inputs: Inputs) -> Workload:
    task, model = _retrieval(inputs, photos), getattr(inputs, name)
    bare = Rival("bare passes", _script("embedding_bare", model, task), 1 / 1.1, "after_loading")
    return ours(task, f"hf:{model}", None), [bare]


def processes(inputs: Inputs) -> Workload:
    task, model = _retrieval(inputs, 32), f"hf:{inputs.siglip}"
    return ours(task, model, None, processes=2), [
        Rival("one process", ours(task, model, None), 1.7, "after_loading")
    ]


def start_up(arguments: list[str], _: Inputs) -> Workload:
    def silent(*command: str) -> Contender:
        return Contender(command, lambda _: {"answers": None})

    theirs = silent("-m", "lmms_eval", "tasks", "list")
    return silent("-m", "vl_tasks", *arguments), [
        Rival("lmms-eval's task list", theirs, 20, package="lmms_eval")
    ]


WORKLOADS: dict[str, Callable[[Inputs], Workload]] = {
    "smolvlm_5": partial(smolvlm, 20, 5, 4),
    "smolvlm_1": partial(smolvlm, 20, 1, 1.2),
    "florence2": florence2,
    "clip": clip,
    "siglip": siglip,
    "clip_bare": partial(against_bare_passes, "clip", 104),
    "siglip_bare": partial(against_bare_passes, "siglip", 20),
    "processes": processes,
    "list": partial(start_up, ["list", "tasks"]),
    "help": partial(start_up, ["--help"]),
}
